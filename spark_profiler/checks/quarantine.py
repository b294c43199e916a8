"""The checked rows, split by the rules that they break."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.counting import GroupsByRule, group_key
from spark_profiler.checks.evaluation import redact_rule
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import FlaggingRule
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.expressions import any_of, opaque
from spark_profiler.engine.names import free_names
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Column
from spark_profiler.model.sources import Stability
from spark_profiler.profiling.offenders import OffenderFinder

ADDED_COLUMNS = ("_reasons", "_warnings")

_MOST_PLAIN_FAILURES = 4


class SplitRows(NamedTuple):
    """The DataFrames of a verdict, and the scans that it took to find their rows."""

    good: DataFrame
    quarantine: DataFrame
    rows: DataFrame
    judged: DataFrame
    scans: int


def split_rows(
    run: Run, table: CheckedTable, rules: Sequence[Rule], measured: GroupsByRule, masked: Sequence[Column]
) -> SplitRows:
    """Only the rules that some row breaks are tested, so a clean table's good rows cost no more than the table."""
    frame, rows, scans = table.values, table.rows, 0
    failures, reasons = [], {"fail": list[Expression](), "warn": list[Expression]()}
    for rule in rules:
        at_fault = [group for group in measured[rule.name] if group.row_count and rule.quarantine_reason(group)]
        if not at_fault:
            continue
        if isinstance(rule, FlaggingRule):
            run.step("Finding the rows that break a rule")
            judged = table.values.where(table.picks(rule.where)) if rule.where else table.values
            offenders = OffenderFinder(run, frame, judged, table.plan.resolve(rule.column_names), f"t{scans}")
            frame, is_broken = rule.flag_rows(offenders, table.source.frame), F.col(offenders.flag).isNotNull()
            if rule.where:
                is_broken &= table.picks(rule.where)
            scans += 1
        else:
            is_broken = table.condition(rule.name)
            if len(at_fault) < sum(1 for group in measured[rule.name] if group.hits):
                is_broken &= group_key(dict(table.plan.resolve(rule.by))).isin([group.key for group in at_fault])
        expected = redact_rule(rule, masked).quarantine_reason(at_fault[0]) or ""
        reason = F.struct(F.lit(rule.name).alias("rule"), F.lit(expected).alias("expected"))
        reasons[rule.severity].append(F.when(is_broken, reason))
        if rule.severity == "fail":
            failures.append(is_broken)

    def with_reasons(some: DataFrame) -> DataFrame:
        listed = some.select(*rows.aliases, _as_array(reasons["fail"]), _as_array(reasons["warn"]), *rows.raw_columns())
        names = *rows.names, *free_names(ADDED_COLUMNS, rows.names), *rows.raw_columns()
        return rows.to_result(listed.toDF(*names), stability=Stability.DURABLE)

    is_bad = any_of(failures) if failures else F.lit(False)
    if len(failures) > _MOST_PLAIN_FAILURES:
        # Under a join, the optimiser would take twice as long for each column that the filter names (SPARK-33152).
        frame, is_bad = frame.withColumn("is_bad", opaque(is_bad)), F.col("is_bad")
    good = rows.to_plain_result(frame.where(~is_bad), stability=Stability.DURABLE)
    return SplitRows(good, with_reasons(frame.where(is_bad)), with_reasons(frame), table.to_dataframe(), scans)


def _as_array(reasons: Sequence[Expression]) -> Expression:
    """The reasons that are not NULL in a row."""
    listed = F.array_compact(F.array(*reasons)) if reasons else F.array()
    return listed.cast("array<struct<rule:string,expected:string>>")
