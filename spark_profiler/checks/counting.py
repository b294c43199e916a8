"""The scans that count for all predicates at once: in the table, in its groups, and by value for the examples."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.checks.evaluation import MeasuredGroup
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.casts import comparable_type, lossless_cast_sql, text_sql
from spark_profiler.engine.expressions import any_of
from spark_profiler.model.columns import Column, ColumnName, Kind
from spark_profiler.model.groups import MOST_GROUPS, too_many_groups
from spark_profiler.model.verdicts import EXAMPLES, Example

_SHOWN_CHARACTERS = 100


class _Counts:
    """The aggregates that some rules need, and the way back from their row of results."""

    def __init__(self, table: CheckedTable, names: Sequence[str]) -> None:
        predicates = {name: table.plan.predicates[name] for name in names if name in table.conditions}
        self._names = names
        self._hits = {name: f"hits{number}" for number, name in enumerate(predicates)}
        self._totals = {name: one.values_of.alias for name, one in predicates.items() if one.values_of}
        # count_if would gather all the conditions into one method, too long for the JVM to compile.
        self.aggregates = [
            F.count("*").alias("rows"),
            *(F.count(F.when(table.conditions[name], 1)).alias(alias) for name, alias in self._hits.items()),
            *(F.count(alias).alias(alias) for alias in dict.fromkeys(self._totals.values())),
        ]

    def by_rule(self, row: Mapping[str, int]) -> dict[str, Measurements]:
        hits = {name: row[alias] for name, alias in self._hits.items()}
        return {
            name: Measurements(row["rows"], hits.get(name, 0), row[self._totals.get(name, "rows")])
            for name in self._names
        }


def count_rows(table: CheckedTable, names: Sequence[str]) -> tuple[int, dict[str, Measurements]]:
    """The number of rows, and the counts of the rules with these names."""
    counts = _Counts(table, names)
    (row,) = table.values.agg(*counts.aggregates).collect()
    return row["rows"], counts.by_rule(row.asDict())


def count_groups(table: CheckedTable, names: Sequence[str], by: Sequence[ColumnName]) -> dict[str, list[MeasuredGroup]]:
    """The counts of the rules with these names, in each group."""
    counts, columns = _Counts(table, names), dict(table.plan.resolve(by))
    keys = (
        F.expr(_group_value_sql(f"s{position}", column)).alias(f"g{position}") for position, column in columns.items()
    )
    counted = table.values.groupBy(*keys).agg(*counts.aggregates)
    texts = (F.expr(f"coalesce({text_sql(f'g{p}', column.type)}, 'NULL')") for p, column in columns.items())
    label = F.concat_ws(", ", *texts).cast("binary").alias("label")
    selected = counted.select(group_key(columns, "g").alias("key"), label, *counted.columns[len(columns) :])
    rows = selected.limit(MOST_GROUPS + 1).collect()
    if len(rows) > MOST_GROUPS:
        raise too_many_groups(MOST_GROUPS)
    groups: dict[str, list[MeasuredGroup]] = {name: [] for name in names}
    for row in rows:
        for name, measured in counts.by_rule(row.asDict()).items():
            groups[name].append(MeasuredGroup(_decode(row.label), measured, row.key))
    return groups


def group_key(by: Mapping[int, Column], prefix: str = "s") -> Expression:
    """A text that tells the groups apart, from columns that are named by the `prefix` and their positions."""
    cells = []
    for position, column in by.items():
        name = f"{prefix}{position}"
        # As text, two hours at the end of summer time would be one.
        cell = f"unix_micros({name})" if column.type.kind is Kind.TIMESTAMP else _group_value_sql(name, column)
        cells.append(F.expr(f"hex(binary(string({cell})))"))
    return F.to_json(F.array(*cells))


def find_examples(frame: DataFrame, broken: Mapping[str, tuple[Expression, Expression]]) -> dict[str, list[Example]]:
    """The most frequent values that break each rule. `broken` has its condition, and the value as text."""
    texts = [F.when(breaks, F.substring(text, 1, _SHOWN_CHARACTERS)) for breaks, text in broken.values()]
    cells = frame.where(any_of([breaks for breaks, _ in broken.values()])).select(F.posexplode(F.array(*texts)))
    counts = cells.where("col IS NOT NULL").groupBy("pos", F.col("col").cast("binary").alias("value")).count()
    rank = F.row_number().over(Window.partitionBy("pos").orderBy(F.desc("count"), "value"))
    names, examples = list(broken), dict[str, list[Example]]()
    top = counts.withColumn("rank", rank).where(F.col("rank") <= EXAMPLES)
    for row in sorted(top.collect(), key=lambda row: row.rank):
        examples.setdefault(names[row.pos], []).append(Example(_decode(row.value), row["count"]))
    return examples


def _group_value_sql(name: str, column: Column) -> str:
    if column.type.kind is Kind.FLOAT:
        return f"{name} + 0.0F"  # Adding turns -0.0 into 0.0.
    return lossless_cast_sql(name, column.type, comparable_type(column.type))


def _decode(text: bytearray) -> str:
    return bytes(text).decode(errors="backslashreplace")
