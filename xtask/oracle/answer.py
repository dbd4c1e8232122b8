"""Answers SQL with DuckDB: one JSON string for each line in, one JSON object for each line out."""

import json
import sys
from typing import Any

import duckdb  # type: ignore[import-not-found, unused-ignore]


def answer(connection: Any, sql: str) -> dict[str, Any]:
    """The rows with every value cast to text, and which columns hold floats."""
    result = connection.sql(sql)
    if result is None:
        return {"floats": [], "rows": []}
    floats = [str(kind) in ("DOUBLE", "FLOAT") for kind in result.types]
    texts = ", ".join(f"CAST(#{at + 1} AS VARCHAR)" for at in range(len(floats)))
    return {"floats": floats, "rows": result.project(texts).fetchall()}


def main() -> None:
    connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    for line in sys.stdin:
        try:
            reply = answer(connection, json.loads(line))
        except duckdb.Error as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
