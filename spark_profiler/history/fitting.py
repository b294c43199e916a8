"""Fitting a batch to the columns of the earlier ones, without changing a value. Each CSV file has its own types."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.casts import lossless_cast_sql
from spark_profiler.engine.columns import column_type
from spark_profiler.engine.common_types import wider_type
from spark_profiler.engine.sort_keys import key_dtype
from spark_profiler.model.columns import NUMBERS, Column, ColumnType, Kind
from spark_profiler.model.errors import DataError
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source

_ADVICE = "make it like them, or append under another name"


def fit_types(batch: Source, stored: Sequence[Column], schema: T.StructType, title: str) -> Source:
    """Return the batch in types that go with the states of the `stored` columns, whose table has this `schema`.

    The batch must be repeatable. `title` is what errors call it.
    """
    profiled = {column.path[0] for column in stored}
    earlier = {field.name: field.dataType for field in schema if field.name in profiled}
    texts = [name for name in batch.frame.columns if earlier.get(name) == T.StringType()]
    rows = Rows(batch.as_text(texts))
    values, changed = list(map(F.col, rows.aliases)), {}
    for position, name in enumerate(rows.names):
        own = rows.frame.schema[position].dataType
        wanted = shared_type(earlier.get(name, own), own)
        if wanted.simpleString() == own.simpleString() or rows.names.count(name) > 1:
            continue
        values[position], changed[position] = F.lit(None).cast(wanted), wanted
        if column_type(own).kind in NUMBERS and column_type(wanted).kind in NUMBERS:
            values[position] = F.expr(lossless_cast_sql(rows.aliases[position], column_type(own), column_type(wanted)))
    if not changed:
        return rows.source
    is_lost = (F.col(rows.aliases[position]).isNotNull() & values[position].isNull() for position in changed)
    (losses,) = rows.frame.agg(*map(F.count_if, is_lost)).collect()
    for (position, wanted), lost in zip(changed.items(), losses, strict=True):
        if lost:
            raise DataError(
                f"{title} has {rows.names[position]!r} as {rows.type(position).name}, and {lost:,} of its values do not"
                f" fit the {wanted.simpleString()} of the earlier batches; {_ADVICE}."
            )
    fitted = rows.frame.select(*values).toDF(*rows.names)
    return batch.replace(frame=fitted, raw=None, is_bare_scan=False, why_not_direct="the batch has other types")


def shared_type(stored: T.DataType, own: T.DataType) -> T.DataType:
    """Return a type that holds the values of both, if the stored state serves for it, and otherwise the stored one."""
    wider = own if stored == T.NullType() else wider_type(stored, own)
    return wider if wider and has_same_states(column_type(stored), column_type(wider)) else stored


def has_same_states(stored: ColumnType, wider: ColumnType) -> bool:
    """Whether a state that was made for one type is also that of the same values in the other."""
    if stored.name in (wider.name, "void"):
        return True
    if stored.kind is wider.kind is Kind.DECIMAL:
        return stored.scale == wider.scale and key_dtype(stored) == key_dtype(wider)
    return stored.kind is wider.kind is Kind.INTEGER


def in_stored_order(plans: Mapping[int, ColumnPlan], stored: Sequence[Column], title: str) -> dict[int, ColumnPlan]:
    """Return the plans in the order of the stored states. They must be for the same columns."""
    positions = {plan.column.name: position for position, plan in plans.items()}
    known = {column.name for column in stored}
    if new := [name for name in positions if name not in known]:
        raise DataError(f"{title} has the column {new[0]!r}, which the earlier batches lack; {_ADVICE}.")
    ordered = {}
    for column in stored:
        if column.name not in positions:
            raise DataError(f"{title} lacks the column {column.name!r} of the earlier batches; {_ADVICE}.")
        plan = plans[positions[column.name]]
        if not has_same_states(column.type, own := plan.column.type):
            raise DataError(
                f"{title} has {column.name!r} as {own.name}, and the earlier batches as {column.type.name}; {_ADVICE}."
            )
        nullable = column.nullable or plan.column.nullable
        ordered[positions[column.name]] = replace(plan, column=replace(plan.column, nullable=nullable))
    return ordered
