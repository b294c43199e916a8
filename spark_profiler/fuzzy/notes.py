"""A result's note of how it was made. It lies in a column's metadata, which Delta and Parquet keep."""

from collections.abc import Mapping
from typing import Any

import msgspec
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_KEY = "spark_profiler"


def with_note(rows: DataFrame, column: str, note: Mapping[str, object]) -> DataFrame:
    metadata, names = {_KEY: msgspec.json.encode(note).decode()}, rows.columns
    columns = (F.col(f"c{p}").alias(n, metadata=metadata) if n == column else f"c{p}" for p, n in enumerate(names))
    return rows.toDF(*(f"c{position}" for position in range(len(names)))).select(*columns).toDF(*names)


def note_of(rows: DataFrame, column: str) -> dict[str, Any]:
    notes = (field.metadata.get(_KEY) for field in rows.schema.fields if field.name == column)
    return msgspec.json.decode(next(notes, None) or "{}")
