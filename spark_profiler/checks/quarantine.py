"""The checked rows, split by the rules that they break."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.evaluation import redact_rule
from spark_profiler.checks.measuring import MeasuredRules, group_key
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.names import free_names
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Column, ColumnName
from spark_profiler.model.requests import Ignored
from spark_profiler.model.sources import Stability
from spark_profiler.profiling.offenders import with_dependency_violations, with_orphans, with_repeated

ADDED_COLUMNS = ("_reasons", "_warnings")


class SplitRows(NamedTuple):
    """The DataFrames of a verdict, and the scans that it took to find their rows."""

    good: DataFrame
    quarantine: DataFrame
    rows: DataFrame
    judged: DataFrame
    scans: int


class OffenderFinder(NamedTuple):
    """Finds the rows that break a rule which compares them by its `columns`. Each method adds `flag` to `frame`."""

    run: Run
    table: CheckedTable
    frame: DataFrame
    columns: Sequence[tuple[int, Column]]
    flag: str

    def repeated(self, ignore: Ignored) -> DataFrame:
        return with_repeated(self.run, self.frame, self.table.values, self.columns, ignore, self.flag)

    def dependency_violations(self, ignore: Ignored) -> DataFrame:
        return with_dependency_violations(self.run, self.frame, self.table.values, self.columns, ignore, self.flag)

    def orphans(self, ignore: Ignored, superset: DataFrame | None, names: Sequence[ColumnName]) -> DataFrame:
        known = self.table.source.frame if superset is None else superset
        return with_orphans(self.run, self.frame, self.table.values, self.columns, ignore, self.flag, known, names)


class _BrokenRule(NamedTuple):
    rule: Rule
    reason: str
    condition: Expression


def split_rows(
    run: Run, table: CheckedTable, rules: Sequence[Rule], measured: MeasuredRules, masked: Sequence[Column]
) -> SplitRows:
    """Only the rules that some row breaks are tested, so a clean table's good rows cost no more than the table."""
    frame, broken, scans = table.values, [], 0
    for rule in rules:
        groups = measured.groups.get(rule.name, ())
        at_fault = [group for group in groups if group.measured.row_count and rule.quarantine_reason(group.measured)]
        if not at_fault:
            continue
        if rule.name not in table.conditions:
            run.step("Finding the rows that break a rule")
            offenders = OffenderFinder(run, table, frame, table.plan.resolve(rule.column_names), f"t{scans}")
            frame, condition = rule.flag_rows(offenders), F.col(offenders.flag).isNotNull()
            scans += 1
        else:
            condition = table.conditions[rule.name]
            if len(at_fault) < sum(1 for group in groups if group.measured.hits):
                condition &= group_key(dict(table.plan.resolve(rule.by))).isin([group.key for group in at_fault])
        reason = redact_rule(rule, masked).quarantine_reason(at_fault[0].measured)
        broken.append(_BrokenRule(rule, reason or "", condition))

    failures = [one for one in broken if one.rule.severity == "fail"]
    warnings = [one for one in broken if one.rule.severity == "warn"]
    is_bad = any_of([one.condition for one in failures]) if failures else F.lit(False)
    rows = table.rows

    def with_reasons(some: DataFrame) -> DataFrame:
        listed = some.select(*rows.aliases, _list_reasons(failures), _list_reasons(warnings), *rows.raw_columns())
        names = *rows.names, *free_names(ADDED_COLUMNS, rows.names), *rows.raw_columns()
        return rows.to_result(listed.toDF(*names), stability=Stability.DURABLE)

    good = rows.to_plain_result(frame.where(~is_bad), stability=Stability.DURABLE)
    return SplitRows(good, with_reasons(frame.where(is_bad)), with_reasons(frame), table.to_dataframe(), scans)


def _list_reasons(broken: Sequence[_BrokenRule]) -> Expression:
    reasons = (
        F.when(condition, F.struct(F.lit(rule.name).alias("rule"), F.lit(reason).alias("expected")))
        for rule, reason, condition in broken
    )
    listed = F.array_compact(F.array(*reasons)) if broken else F.array()
    return listed.cast("array<struct<rule:string,expected:string>>")
