"""The rows that break a key, a dependency or an inclusion. Values are compared as the profile compares them."""

from collections.abc import Sequence

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.discovery.rows import plain_values
from spark_profiler.engine.casts import comparable_type, lossless_cast_sql
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.functions import folded
from spark_profiler.engine.joins import measured
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Column, ColumnType, Kind, resolve_columns
from spark_profiler.model.requests import Ignored
from spark_profiler.model.rules import Dependency, Inclusion, TableRule
from spark_profiler.profiling.table_planning import shared_form


def with_offenders(
    frame: DataFrame,
    rows: DataFrame,
    rule: TableRule,
    columns: Sequence[tuple[int, Column]],
    superset: DataFrame,
    flag: str,
    run: Run,
    spares_a_tie: bool = False,
) -> DataFrame:
    """`frame` with the column `flag`, which is true where the rule is broken and NULL elsewhere.

    It and the plain `rows` have the rule's `columns` as s0 and on, by position. The offending values are kept, so
    a later change to the superset changes nothing. With `spares_a_tie`, the least of a dependency's tied values is
    right, as in a profile.
    """
    names = [f"{flag}_{number}" for number in range(len(columns))]
    forms, known = [comparable_type(column.type) for _, column in columns], None
    if isinstance(rule, Inclusion):
        theirs, wanted = Columns(superset.schema), rule.superset_columns or rule.columns
        positions = resolve_columns(theirs.all, wanted, "the superset")
        others = [(positions[name], theirs.all[positions[name]]) for name in wanted]
        forms = [shared_form(one, other, rule.ignore) for (_, one), (_, other) in zip(columns, others, strict=True)]
        values = plain_values(superset, theirs, set(positions.values()))
        known = values.select(*_keys(others, forms, rule.ignore)).toDF(*names)
    keys = _keys(columns, forms, rule.ignore)
    counts = rows.select(*keys).toDF(*names).groupBy(*names).count()
    if known is not None:
        is_filled = " AND ".join(f"{name} IS NOT NULL" for name in names)
        offending = counts.where(is_filled).join(known, names, "left_anti")
    elif isinstance(rule, Dependency):
        # Where two values tie for the most common, neither can be trusted.
        order = [F.desc("count"), *[F.asc_nulls_last(names[-1])] * spares_a_tie]
        rank = F.count("*").over(Window.partitionBy(*names[:-1]).orderBy(*order))
        offending = counts.withColumn("rank", rank).where("rank > 1")
    else:
        offending = counts.where("count > 1")
    marks = measured(run.copy(offending.select(*names, F.lit(True).alias(flag)), is_returned=True))
    own = [f"{name}_own" for name in names]
    keyed = frame.withColumns(dict(zip(own, keys, strict=True)))
    is_same = [F.col(one).eqNullSafe(F.col(other)) for one, other in zip(own, names, strict=True)]
    return keyed.join(marks, is_same, "left").drop(*own, *names)


def _keys(columns: Sequence[tuple[int, Column]], forms: Sequence[ColumnType], ignore: Ignored) -> list[Expression]:
    keys = []
    for (position, column), form in zip(columns, forms, strict=True):
        value = F.expr(lossless_cast_sql(f"s{position}", column.type, form, ignore))
        keys.append(folded(value, ignore) if ignore and form.kind is Kind.TEXT else value)
    return keys
