"""Hashes that show whether saved groups still have the values that were matched."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_profiler.sources.rows import Rows


def row_digest(table: Rows, positions: Sequence[int], key_text: Column) -> Column:
    """Hash a row's key and its values in these columns. It goes by their texts, since a file may change their types."""
    texts = [F.expr(table.as_text(position)) for position in positions]
    # Spark's hash passes over a NULL, so a value that moved to the next column would go unnoticed.
    return F.xxhash64(key_text, *texts, *(text.isNull() for text in texts))


def checksum(digest: Column) -> Column:
    """Aggregate the digests of rows that have unique keys, in any order."""
    return F.coalesce(F.bit_xor(digest), F.lit(0))
