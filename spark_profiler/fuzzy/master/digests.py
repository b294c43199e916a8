"""Hashes that show whether saved groups still have the values that were matched. Results store them, so they stay."""

from collections.abc import Sequence

from spark_profiler.sources.rows import Rows


def values_digest_sql(table: Rows, positions: Sequence[int]) -> str:
    """Hash a row's values in these columns. It goes by their texts, since a file may change their types."""
    texts = [table.as_text(position) for position in positions]
    # Spark's hash passes over a NULL, so a value that moved to the next column would go unnoticed.
    return f"xxhash64({', '.join([*texts, *(f'({text}) IS NULL' for text in texts)])})"


def entry_sql(key: str, value: str) -> str:
    """Hash a row's key with a value. A checksum is the exclusive or of such entries, so their order does not count."""
    return f"xxhash64({key}, {value})"


def checksum_sql(key: str, value: str) -> str:
    """Aggregate the rows that have a value, which must have unique keys."""
    return f"coalesce(bit_xor(if({value} IS NULL, NULL, {entry_sql(key, value)})), 0L)"
