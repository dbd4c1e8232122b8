"""Writes Iceberg tables into a catalog, and saves the rows that PyIceberg reads from them.

Usage: write_tables.py create|change PROPERTIES_AS_JSON FOLDER
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.transforms import BucketTransform, DayTransform
from pyiceberg.types import StringType

START = datetime(2024, 2, 28, tzinfo=UTC)


def orders(ids: range) -> pa.Table:
    return pa.table(
        {
            "id": list(ids),
            "at": [START + timedelta(hours=at) for at in ids],
            "total": pa.array([Decimal(at) / 4 for at in ids], pa.decimal128(10, 2)),
            "note": [None if at % 5 == 0 else f"é {at}" for at in ids],
            "lines": [[{"sku": "a", "count": at}] * (at % 3) for at in ids],
        }
    )


def create(catalog: Catalog) -> None:
    catalog.create_namespace("sales")
    catalog.create_namespace("crm")
    catalog.create_table("crm.nobody", pa.schema([("id", pa.int64())]))
    table = catalog.create_table("sales.orders", orders(range(3)).schema)
    table.append(orders(range(20)))
    with table.update_spec() as spec:
        spec.add_field("at", DayTransform())
        spec.add_field("id", BucketTransform(2))
    table.append(orders(range(20, 100)))


def change(catalog: Catalog) -> None:
    table = catalog.load_table("sales.orders")
    table.delete("id >= 10 and id < 30")
    table.append(orders(range(100, 110)))
    with table.update_schema() as schema:
        schema.rename_column("total", "amount")
        schema.delete_column("note")
    with table.update_schema() as schema:
        schema.add_column("note", StringType())


def main() -> None:
    step, properties, folder = sys.argv[1:]
    catalog = load_catalog("ice", **json.loads(properties))
    {"create": create, "change": change}[step](catalog)
    for name in ["crm.nobody", "sales.orders"]:
        rows = catalog.load_table(name).scan().to_arrow()
        pq.write_table(rows, Path(folder) / f"ice.{name}.parquet")


if __name__ == "__main__":
    main()
