"""Hashes that show whether saved groups still have the values that were matched."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_profiler.sources.rows import Rows


def values_digest(table: Rows, positions: Sequence[int]) -> Column:
    """Hash a row's values in these columns. It goes by their texts, since a file may change their types."""
    texts = [F.expr(table.as_text(position)) for position in positions]
    # Spark's hash passes over a NULL, so a value that moved to the next column would go unnoticed.
    return F.xxhash64(*texts, *(text.isNull() for text in texts))


def checksum(key_text: Column, value: Column) -> Column:
    """Aggregate the rows that have a value, which must have unique keys, in any order."""
    return F.coalesce(F.bit_xor(F.when(value.isNotNull(), F.xxhash64(key_text, value))), F.lit(0))
