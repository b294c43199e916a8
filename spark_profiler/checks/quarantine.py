"""The judged rows, parted by the rules that they break."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.outcomes import reason_of
from spark_profiler.checks.table import JudgedRows
from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.names import free_names
from spark_profiler.model.rules import Rule
from spark_profiler.model.sources import Stability

ADDED_COLUMNS = ("_reasons", "_warnings")

Broken = Sequence[tuple[Rule, Expression]]


class Parted(NamedTuple):
    good: DataFrame
    quarantine: DataFrame
    rows: DataFrame
    judged: DataFrame


def parted(frame: DataFrame, table: JudgedRows, broken: Broken) -> Parted:
    """`broken` has only the rules that some row breaks, so a clean table's good rows cost no more than the table."""
    rows = table.rows
    fails, warns = ([pair for pair in broken if pair[0].severity == severity] for severity in ("fail", "warn"))
    is_bad = any_of([breaks for _, breaks in fails]) if fails else F.lit(False)

    def with_reasons(some: DataFrame) -> DataFrame:
        listed = some.select(*rows.aliases, _listed(fails), _listed(warns), *rows.raw_columns())
        return rows.to_result(
            listed.toDF(*rows.names, *free_names(ADDED_COLUMNS, rows.names), *rows.raw_columns()),
            stability=Stability.DURABLE,
        )

    return Parted(
        rows.to_plain_result(frame.where(~is_bad), stability=Stability.DURABLE),
        with_reasons(frame.where(is_bad)),
        with_reasons(frame),
        table.to_dataframe(),
    )


def _listed(broken: Broken) -> Expression:
    reasons = (
        F.when(breaks, F.struct(F.lit(rule.name).alias("rule"), F.lit(reason_of(rule)).alias("expected")))
        for rule, breaks in broken
    )
    listed = F.array_compact(F.array(*reasons)) if broken else F.array()
    return listed.cast("array<struct<rule:string,expected:string>>")
