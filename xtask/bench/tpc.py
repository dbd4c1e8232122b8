"""Writes what DuckDB's TPC extensions generate: tpc.py queries|tpcds-parquet FOLDER."""

import sys
from pathlib import Path

from duckdb_setup import connect


def write_queries(folder: Path) -> None:
    database = connect("tpch", "tpcds")
    for suite in ("tpch", "tpcds"):
        (folder / suite).mkdir(exist_ok=True)
        for number, query in database.sql(f"FROM {suite}_queries()").fetchall():
            (folder / suite / f"q{number:02}.sql").write_text(query)


def write_tpcds(folder: Path) -> None:
    database = connect("tpcds")
    database.execute("CALL dsdgen(sf = 1)")
    for (table,) in database.sql("SHOW TABLES").fetchall():
        database.table(table).write_parquet(str(folder / f"{table}.parquet"))


if __name__ == "__main__":
    target = Path(sys.argv[2])
    target.mkdir(parents=True, exist_ok=True)
    {"queries": write_queries, "tpcds-parquet": write_tpcds}[sys.argv[1]](target)
