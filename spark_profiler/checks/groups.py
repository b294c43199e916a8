"""Rules that must hold in every group."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.counting import Count
from spark_profiler.engine.casts import comparable_type, lossless_cast_sql, text_sql
from spark_profiler.model.columns import Column, Kind
from spark_profiler.model.groups import MOST_GROUPS, too_many_groups
from spark_profiler.model.verdicts import EXAMPLES, Example, Outcome

By = Sequence[tuple[int, Column]]
"""The columns, which a frame has as s0 and on by their positions."""


class Group(NamedTuple):
    """`key` is the value of `key_of` on its rows. `counts` go by the name of a rule."""

    key: str
    label: str
    rows: int
    counts: Mapping[str, Count]


def key_of(by: By, name: Callable[[int], str] = "s{}".format) -> Expression:
    """As text, an hour at the end of summer time would be two."""
    cells = (f"unix_micros({name(p)})" if c.type.kind is Kind.TIMESTAMP else _plain(name(p), c) for p, c in by)
    return F.to_json(F.array(*(F.expr(f"hex(binary(string({cell})))") for cell in cells)))


def count_groups(
    frame: DataFrame, by: By, conditions: Mapping[str, Expression], values: Mapping[str, str]
) -> list[Group]:
    """As `count_rows` does for all rows."""
    sums = [F.count(F.when(condition, 1)) for condition in conditions.values()]
    sums += (F.count(values.get(name, "*")) for name in conditions)
    keys = (F.expr(_plain(f"s{position}", column)).alias(f"g{position}") for position, column in by)
    counted = frame.groupBy(*keys).agg(F.count("*").alias("n"), *(one.alias(f"n{n}") for n, one in enumerate(sums)))
    label = F.concat_ws(", ", *(F.expr(f"coalesce({text_sql(f'g{p}', column.type)}, 'NULL')") for p, column in by))
    figures = counted.columns[len(by) :]
    rows = counted.select(key_of(by, "g{}".format), label.cast("binary"), *figures).limit(MOST_GROUPS + 1).collect()
    if len(rows) > MOST_GROUPS:
        raise too_many_groups(MOST_GROUPS)
    return [
        Group(
            key,
            bytes(text).decode(errors="backslashreplace"),
            size,
            dict(zip(conditions, map(Count, found, found[len(conditions) :]), strict=True)),
        )
        for key, text, size, *found in rows
    ]


def in_every_group(outcomes: Sequence[tuple[str, int, Outcome]]) -> Outcome:
    """From each group's label, rows and outcome. Its `figure` is the number of groups that fail."""
    failed = sorted((one for one in outcomes if one[2].failed), key=lambda one: (-one[1], one[0]))
    first, groups = outcomes[0][2], f"{len(outcomes):,} group{'s' * (len(outcomes) != 1)}"
    found = "; ".join(f"{label}: {outcome.found}" for label, _, outcome in failed[:EXAMPLES])
    return replace(
        first,
        passed=not failed,
        expected=f"{first.expected}, in each group",
        found=f"{len(failed):,} of {groups} fail. {found}" + "; ..." * (len(failed) > EXAMPLES)
        if failed
        else f"met in all {groups}",
        figure=len(failed),
        violations=None if first.violations is None else sum(one.violations or 0 for *_, one in outcomes),
        count=None if first.count is None else sum(one.count or 0 for *_, one in outcomes),
        examples=tuple(Example(label, rows) for label, rows, _ in failed[:EXAMPLES]),
        shows_data=bool(failed),  # a group is named by its value
    )


def _plain(name: str, column: Column) -> str:
    return (
        f"{name} + 0.0F"
        if column.type.kind is Kind.FLOAT
        else lossless_cast_sql(name, column.type, comparable_type(column.type))
    )
