"""Writes one lake of the benchmark with the formats' own Python writers: lakes.py LAKES NAME."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.typedef import EMPTY_DICT, Properties

COMMITS = 50
FILES_PER_COMMIT = 100
ROWS_PER_FILE = 1000
BUCKET = "s3://lakes"

Writer = Callable[[Path, str, Iterable[pa.Table], str | None], None]


class BucketOnDisk(PyArrowFileIO):
    """Puts the bucket's objects in the folder from which the benchmark serves them."""

    @staticmethod
    def parse_location(location: str, properties: Properties = EMPTY_DICT) -> tuple[str, str, str]:
        return "file", "", str(Path(sys.argv[1]).resolve()) + location.removeprefix(BUCKET)


def delta(lake: Path, name: str, commits: Iterable[pa.Table], partition: str | None) -> None:
    for rows in commits:
        write_deltalake(lake / name, rows, mode="append", partition_by=partition)


def iceberg(lake: Path, name: str, commits: Iterable[pa.Table], partition: str | None) -> None:
    # An Iceberg table records where its files are, so the bucket needs tables of its own.
    in_bucket = lake.name.endswith("-s3")
    root = f"{BUCKET}/{lake.name}" if in_bucket else lake.as_uri()
    settings = {"py-io-impl": f"{__name__}.BucketOnDisk"} if in_bucket else {}
    catalog = SqlCatalog("bench", uri=f"sqlite:///{lake}/_catalog.db", warehouse=root, **settings)
    catalog.create_namespace_if_not_exists("bench")
    table = None
    for rows in commits:
        if table is None:
            table = catalog.create_table(("bench", name), rows.schema, location=f"{root}/{name}")
            if partition:
                with table.update_spec() as spec:
                    spec.add_identity(partition)
        table.append(rows)
    assert table is not None
    # The peers are told the current metadata file, as a catalog would tell them.
    (lake / name / "_current").write_text(table.metadata_location.rsplit("/", 1)[1])


def events(first: int, count: int) -> pa.Table:
    ids = range(first, first + count)
    id_column = pa.array(ids, pa.int64())
    return pa.table(
        {
            "id": id_column,
            "day": pc.divide(id_column, ROWS_PER_FILE).cast(pa.int32()),
            "category": [f"category {i * 7919 % 1009 % 20}" for i in ids],
            "amount": [i * 104729 % 100003 / 100 for i in ids],
        }
    )


def event_commits() -> Iterator[pa.Table]:
    size = FILES_PER_COMMIT * ROWS_PER_FILE
    return (events(commit * size, size) for commit in range(COMMITS))


def many_tables(lake: Path) -> None:
    for at in range(2000):
        schema = lake / f"catalog{at // 200}" / f"db{at // 40 % 5}" / f"schema{at // 10 % 4}"
        delta(schema, f"table{at}", [events(at * 100, 100)], None)


def tpch(lake: Path, file_format: str, *options: str) -> None:
    program = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([program, file_format, "-s", "1", f"--output-dir={lake}", *options], check=True)


def tpch_from_parquet(lake: Path, write: Writer) -> None:
    for file in sorted(lake.with_name("tpch-parquet").glob("*.parquet")):
        write(lake, file.stem, [pq.read_table(file)], None)


def build(lake: Path) -> None:
    match lake.name.removesuffix("-s3"):
        case "many-delta":
            many_tables(lake)
        case "files-delta":
            delta(lake, "events", event_commits(), "day")
        case "files-iceberg":
            iceberg(lake, "events", event_commits(), "day")
        case "tpch-parquet":
            tpch(lake, "parquet")
        case "tpch-delta":
            tpch_from_parquet(lake, delta)
        case "tpch-iceberg":
            tpch_from_parquet(lake, iceberg)
        case "lineitem-csv":
            tpch(lake, "csv", "--tables=lineitem")
        case unknown:
            sys.exit(f"there is no lake `{unknown}`")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve() / sys.argv[2]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    build(folder)
