"""Opens DuckDB with extensions from their Python packages, so that it downloads nothing."""

from importlib.resources import files
from pathlib import Path

import duckdb


def connect(*extensions: str) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in extensions:
        package = Path(str(files(f"duckdb_extension_{name}")))
        database.load_extension(str(next(package.rglob(f"{name}.duckdb_extension"))))
    return database
