"""The scans of a check. All predicates share one, and all requests share one profile; so do those of each `by`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import functions as F

from spark_profiler.checks.counting import count_groups, count_rows, find_examples
from spark_profiler.checks.evaluation import MeasuredGroup
from spark_profiler.checks.planning import require_types
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.checks.shared_requests import SharedRequests
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.casts import text_sql
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import COUNTABLE, ColumnName, join_names
from spark_profiler.model.groups import group_label
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.profiling.tables import profile_source
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source


class MeasuredRules(NamedTuple):
    """`groups` has the measurements of each rule, by its name. For a rule without `by`, the table is one group."""

    row_count: int
    groups: Mapping[str, Sequence[MeasuredGroup]]
    scans: int


def measure(run: Run, table: CheckedTable, rules: Sequence[Rule], baseline: TableProfile | None) -> MeasuredRules:
    whole = _measure_table(run, table, [rule for rule in rules if not rule.by], baseline)
    groups, scans = dict(whole.groups), whole.scans
    if whole.row_count:
        for by in dict.fromkeys(rule.by for rule in rules if rule.by):
            own, own_scans = _measure_groups(run, table, [rule for rule in rules if rule.by == by], by)
            groups |= own
            scans += own_scans
    return MeasuredRules(whole.row_count, groups, scans)


def _measure_table(
    run: Run, table: CheckedTable, rules: Sequence[Rule], baseline: TableProfile | None
) -> MeasuredRules:
    requests, scans = SharedRequests(rules), 0
    counted = [rule.name for rule in rules if rule.name in table.conditions]
    profile = profile_source(run, table.source.unmasked(), requests.all, exact=True) if requests.all else None
    if profile:
        row_count, counts, scans = profile.tables[0].row_count or 0, dict[str, Measurements](), profile.scans or 0
    if counted or not profile:
        run.step("Counting")
        row_count, counts = count_rows(table, counted)
        scans += 1

    broken = {}
    for name in counted:
        column = table.plan.predicates[name].values_of
        if counts[name].hits and column and column.type.kind in COUNTABLE:
            broken[name] = table.conditions[name], F.expr(text_sql(column.alias, column.type))
    examples = {}
    if broken:
        run.step("Finding examples")
        examples = find_examples(table.values, broken)
        scans += 1

    groups = {}
    for rule in rules:
        measured = counts.get(rule.name, Measurements(row_count))
        measured = dataclasses.replace(
            measured,
            examples=examples.get(rule.name, ()),
            profile=requests.view(rule, profile) if profile and rule.profile_requests() else measured.profile,
            columns=table.plan.columns,
            baseline=baseline,
        )
        groups[rule.name] = [MeasuredGroup("", measured)]
    return MeasuredRules(row_count, groups, scans)


def _measure_groups(
    run: Run, table: CheckedTable, rules: Sequence[Rule], by: Sequence[ColumnName]
) -> tuple[dict[str, list[MeasuredGroup]], int]:
    """The groups of each of these rules, and the number of scans."""
    profiled = [rule for rule in rules if rule.profile_requests()]
    counted = [rule.name for rule in rules if not rule.profile_requests()]
    groups, scans = {}, 0
    if counted:
        run.step("Counting by group")
        groups, scans = count_groups(table, counted, by), 1
    if profiled:
        requests = SharedRequests(profiled)
        profile = profile_source(run, table.source.unmasked(), requests.all, exact=True, by=by)
        scans += profile.scans or 0
        for rule in profiled:
            own = requests.view(rule, profile)
            groups[rule.name] = [
                MeasuredGroup(group_label(g.group), Measurements(g.row_count or 0, profile=replace(own, tables=(g,))))
                for g in own.tables[0].groups
            ]
    return groups, scans


def profile_baseline(run: Run, baseline: Input, rules: Sequence[Rule]) -> TableProfile:
    """As much of a table's profile as these rules compare with."""
    source = open_source(run, baseline._replace(passes_rows=True, keeps_raw_text=False))
    require_types(source, rules)
    known = [rule for rule in rules if source.having([join_names([name]) for name in rule.column_names])]
    requests = sorted({request for rule in known for request in rule.profile_requests()}, key=_most_detailed_first)
    if not requests:
        return TableProfile(source.info, source.frame.count(), ())
    return profile_source(run, source, requests, exact=True).tables[0]


def _most_detailed_first(request: Request) -> tuple[int, str]:
    """Of several results of one kind, a column's profile gives the first."""
    match request:
        case ValueDistribution(all_values=True) | Statistics(quantiles=(_, *_)):
            return 0, repr(request)
    return 1, repr(request)
