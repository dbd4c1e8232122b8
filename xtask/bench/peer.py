"""Times one query on a peer: peer.py ENGINE FORMAT ROOT FOLDER RUNS files|memory SQL.

ROOT is the lake's path or URL, and FOLDER the same lake on disk. Like `lakeql --timer`, it prints
each result as CSV and each time on standard error. The first time includes finding and binding the
tables; starting Python, importing the engine and printing are never timed.
"""

import csv
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SECONDS_ALLOWED = 120

Rows = Callable[[], Iterable[Sequence[Any]]]
Run = Callable[[], Rows]
# Binds the tables, each a name and a path, and returns what runs the query.
Bind = Callable[[dict[str, str]], Run]


@dataclass
class Job:
    format: str
    root: str
    folder: Path
    in_memory: bool
    sql: str

    @property
    def endpoint(self) -> str | None:
        return os.environ["AWS_ENDPOINT_URL"] if self.root.startswith("s3://") else None

    def tables(self) -> dict[str, str]:
        """The tables that the query mentions, found as a user without a catalog would."""
        words = set(re.findall(r"\w+", self.sql))
        if self.format == "delta":
            paths = []
            for folder, folders, _ in os.walk(self.folder):
                # Asked by name, so that a table's partitions are never listed.
                logs = {name for name in folders if os.path.isdir(f"{folder}/{name}/_delta_log")}
                folders[:] = set(folders) - logs
                paths += [Path(folder, name) for name in logs & words]
        else:
            paths = [path for path in self.folder.iterdir() if path.stem in words]
        return {path.stem: self.location(path) for path in paths}

    def location(self, path: Path) -> str:
        if self.format == "iceberg":
            path = path / "metadata" / (path / "_current").read_text()
        return f"{self.root}/{path.relative_to(self.folder)}"


def duckdb_peer(job: Job) -> Bind:
    import duckdb
    from duckdb_setup import connect

    keep_rows = "execute" if duckdb.__version__.startswith("1.") else "materialize"
    needs = {"delta": ["delta"], "iceberg": ["avro", "iceberg"]}.get(job.format, [])
    database = connect(*(["httpfs"] if job.endpoint else []), *needs)
    database.execute("SET parquet_metadata_cache = true")
    if job.endpoint:
        database.execute(
            f"""CREATE SECRET (TYPE s3, URL_STYLE 'path', USE_SSL false,
            ENDPOINT '{job.endpoint.removeprefix("http://")}', REGION '{os.environ["AWS_REGION"]}',
            KEY_ID '{os.environ["AWS_ACCESS_KEY_ID"]}',
            SECRET '{os.environ["AWS_SECRET_ACCESS_KEY"]}')"""
        )
        database.execute("SET enable_http_metadata_cache = true")

    def bind(tables: dict[str, str]) -> Run:
        for name, path in tables.items():
            path = path.replace("'", "''")
            function = {"csv": "read_csv"}.get(job.format, f"{job.format}_scan")
            if job.format == "delta" and not job.in_memory:
                database.execute(f"ATTACH '{path}' AS {name} (TYPE delta, PIN_SNAPSHOT true)")
            else:
                kind = "TABLE" if job.in_memory else "VIEW"
                database.execute(f"CREATE {kind} {name} AS FROM {function}('{path}')")
        return lambda: getattr(database.sql(job.sql), keep_rows)().fetchall

    return bind


def polars_peer(job: Job) -> Bind:
    import polars as pl

    settings = {}
    if job.format == "delta":
        import deltalake  # noqa: F401
    if job.format == "iceberg":
        import polars_iceberg  # noqa: F401
        import pyiceberg.io.pyarrow
        import pyiceberg.table  # noqa: F401

        if job.endpoint:
            settings = {
                "s3.endpoint": job.endpoint,
                "s3.region": os.environ["AWS_REGION"],
                "s3.access-key-id": os.environ["AWS_ACCESS_KEY_ID"],
                "s3.secret-access-key": os.environ["AWS_SECRET_ACCESS_KEY"],
            }
    scans: dict[str, Callable[[str], Any]] = {
        "csv": lambda path: pl.scan_csv(path, try_parse_dates=True),
        "parquet": pl.scan_parquet,
        "delta": pl.scan_delta,
        "iceberg": lambda path: pl.scan_iceberg(path, storage_options=settings or None),
    }

    def bind(tables: dict[str, str]) -> Run:
        frames = {name: scans[job.format](path) for name, path in tables.items()}
        if job.in_memory:
            frames = {name: frame.collect() for name, frame in frames.items()}
        query = pl.SQLContext(frames).execute(job.sql)
        return lambda: query.collect().rows

    return bind


def datafusion_peer(job: Job) -> Bind:
    import datafusion
    from datafusion.object_store import AmazonS3

    context = datafusion.SessionContext()
    if job.endpoint:
        store = AmazonS3(
            job.root.split("/")[2],
            region=os.environ["AWS_REGION"],
            access_key_id=os.environ["AWS_ACCESS_KEY_ID"],
            secret_access_key=os.environ["AWS_SECRET_ACCESS_KEY"],
            endpoint=job.endpoint,
            allow_http=True,
        )
        context.register_object_store("s3://", store)

    def run() -> Rows:
        batches = context.sql(job.sql).collect()
        columns = ([column.to_pylist() for column in batch.columns] for batch in batches)
        return lambda: (row for batch in columns for row in zip(*batch, strict=True))

    def bind(tables: dict[str, str]) -> Run:
        for name, path in tables.items():
            frame = context.read_csv(path) if job.format == "csv" else context.read_parquet(path)
            context.register_view(name, frame.cache() if job.in_memory else frame)
        return run

    return bind


def main() -> None:
    engine, table_format, root, folder, runs, storage, sql = sys.argv[1:]
    job = Job(table_format, root, Path(folder), storage == "memory", sql)
    peers = {"duckdb": duckdb_peer, "polars": polars_peer, "datafusion": datafusion_peer}
    signal.alarm(SECONDS_ALLOWED)
    bind = peers[engine](job)
    started = time.perf_counter()
    run = bind(job.tables())
    for _ in range(int(runs)):
        rows = run()
        print(f"time: {time.perf_counter() - started:.6f} s", file=sys.stderr)
        csv.writer(sys.stdout).writerows([["heading"], *rows()])
        started = time.perf_counter()


if __name__ == "__main__":
    main()
