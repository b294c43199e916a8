"""Merging rows into a Delta table by their key."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.names import quote_name
from spark_profiler.model.columns import ColumnName, join_names
from spark_profiler.model.errors import DataError
from spark_profiler.sinks.delta.schemas import is_inferred
from spark_profiler.sinks.retries.keys import IdempotencyKey
from spark_profiler.sinks.retries.tables import merge_condition
from spark_profiler.sources.rows import Rows


def merge(rows: DataFrame, table: str, key: Sequence[str], retry_key: IdempotencyKey | None) -> None:
    """`table` is quoted. NULL equals NULL, or each merge would add such a row again."""
    spark, view, names = rows.sparkSession, unique_prefix(), list(map(quote_name, rows.columns))
    recorded = f" AND {merge_condition(retry_key, f'new.{quote_name(key[0])}')}" if retry_key else ""
    rows.createTempView(view)
    try:
        spark.sql(
            f"MERGE INTO {table} old USING {view} new"
            f" ON {' AND '.join(f'old.{name} <=> new.{name}' for name in map(quote_name, key))}"
            f" WHEN MATCHED THEN UPDATE SET {', '.join(f'old.{name} = new.{name}' for name in names)}"
            f" WHEN NOT MATCHED{recorded} THEN"
            f" INSERT ({', '.join(names)}) VALUES ({', '.join(f'new.{name}' for name in names)})"
        )
    finally:
        spark.catalog.dropTempView(view)


def check_key(rows: Rows, key: Sequence[ColumnName]) -> None:
    """Delta refuses a repeated key only where it matches a row, and would insert it twice."""
    groups = rows.frame.groupBy(*(rows.aliases[position] for position in rows.plain_positions(key))).count()
    if repeated := groups.where("count > 1").count():
        raise DataError(
            f"{repeated:,} of the values of {join_names(key)} are on several rows, so a merge cannot tell which"
            " counts; quarantine them with a key rule."
        )


def check_key_scale(rows: Rows, key: Sequence[ColumnName], table: DataFrame) -> None:
    """Each CSV file gets its own types, so tonight's item 1.10 would silently replace last night's 1.1."""
    stored = {field.name.casefold(): field for field in table.schema}
    for position in rows.positions(key):
        name, ours = rows.names[position], rows.frame.schema[position].dataType
        theirs = stored.get(name.casefold())
        if not (theirs and is_inferred(theirs) and rows.source.inferences[position]):
            continue
        scales = {kind.scale for kind in (ours, theirs.dataType) if isinstance(kind, T.DecimalType)}
        if len(scales) > 1:
            raise DataError(
                f"The key {name!r} has another number of decimals than in the table, so 1.10 would match 1.1; if it"
                " holds codes, read it with text_columns into a column of text, and otherwise convert it first."
            )
