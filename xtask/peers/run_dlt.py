"""Moves `lineitem` with dlt: run_dlt.py FROM TO STATE_FOLDER COLUMNS."""

import shutil
import sys
from typing import Any

import dlt
import pyarrow as pa
from pyarrow import csv

TYPES = {
    "bigint": pa.int64(),
    "integer": pa.int32(),
    "decimal(15,2)": pa.decimal128(15, 2),
    "text": pa.string(),
    "date": pa.date32(),
}


def file_rows(path: str, columns: str) -> Any:
    declared = (column.split() for column in columns.split(", "))
    types = csv.ConvertOptions(column_types={name: TYPES[kind] for name, kind in declared})
    return iter(csv.open_csv(path, csv.ReadOptions(block_size=8 << 20), convert_options=types))


def table_rows(url: str) -> Any:
    from dlt.sources.sql_database import sql_table

    return sql_table(
        url.replace("postgresql:", "postgresql+psycopg2:"),
        "lineitem",
        backend="connectorx",
        backend_kwargs={"conn": url, "return_type": "arrow_stream"},
        chunk_size=100_000,
        reflection_level="full_with_precision",
    )


def main(source: str, target: str, state: str, columns: str) -> None:
    shutil.rmtree(state, ignore_errors=True)
    rows = table_rows(source) if "://" in source else file_rows(source, columns)
    login = target.replace("@", ":unused@")  # It insists on a password.
    place = dlt.destinations.postgres(login) if "://" in target else dlt.destinations.filesystem(target)
    pipeline = dlt.pipeline("bench", destination=place, dataset_name="public", pipelines_dir=state)
    pipeline.run(rows, table_name="lineitem", loader_file_format="csv", write_disposition="replace")


if __name__ == "__main__":
    main(*sys.argv[1:])
