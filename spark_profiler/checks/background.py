"""What rules compare the table with: a baseline, other tables, and the time of its last change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from spark_profiler.checks.counting import GroupsByRule
from spark_profiler.checks.measuring import Measurer
from spark_profiler.checks.planning import CheckPlan, require_types
from spark_profiler.checks.rules import Aggregate, Rule
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.checks.rules.freshness import CLOCK_SKEW
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import join_names
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import Stability
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.profiling.tables import profile_source
from spark_profiler.sources.in_place import scan_in_place
from spark_profiler.sources.inputs import Input, identity_of
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.source import Source


class Background:
    """All that the rules of a plan need besides the scans of its table. `opened` has any tables that are open."""

    def __init__(
        self,
        run: Run,
        source: Source,
        plan: CheckPlan,
        baseline: TableProfile | Input | None,
        opened: Mapping[object, Source],
    ) -> None:
        self._plan, self._masked = plan, source.info.masked
        self._changed_at = _last_change(source, plan)
        self._baselines = _baselines(run, baseline, [rule for rule in plan.rules if rule.needs_baseline])
        self._others = _measure_other_tables(run, plan, opened)

    def add_to(self, measured: GroupsByRule) -> GroupsByRule:
        return {rule.name: self._add_to_groups(rule, measured[rule.name]) for rule in self._plan.rules}

    def _add_to_groups(self, rule: Rule, groups: Sequence[Measurements]) -> list[Measurements]:
        if rule.name in self._others:
            masks_all = len(self._masked) == len(self._plan.columns)
            groups = _beside_other(groups, self._others[rule.name], masks_all)
        return [
            replace(
                group,
                columns=self._plan.columns,
                masked=self._masked,
                baseline=self._baselines.get(rule.where),
                at=self._plan.at,
                changed_at=self._changed_at,
            )
            for group in groups
        ]


def _last_change(source: Source, plan: CheckPlan) -> datetime | None:
    rule = next((rule for rule in plan.rules if rule.needs_last_change), None)
    if rule is None:
        return None
    if source.info.where:
        raise rule.refusal("the last change is that of the whole table, and not of the filtered rows; name a column")
    return source.last_change(plan.at + CLOCK_SKEW)


def _baselines(
    run: Run, baseline: TableProfile | Input | None, rules: Sequence[Rule]
) -> dict[str | None, TableProfile]:
    """The baseline for each `where` of the rules, which picks the rows of both sides."""
    if baseline is None or not rules:
        return {}
    filters = dict.fromkeys(rule.where for rule in rules)
    if isinstance(baseline, TableProfile):
        for rule in rules:
            if rule.where and rule.filter_text != " ".join(baseline.source.where.split()):
                raise rule.refusal(
                    "the baseline is a profile of other rows than its where picks; give the table itself"
                )
        return dict.fromkeys(filters, baseline)
    table = open_source(run, baseline._replace(passes_rows=True, keeps_raw_text=False), is_scanned=True)
    require_types(table, rules)
    return {
        where: _profile_baseline(run, table.where(where), [rule for rule in rules if rule.where == where])
        for where in filters
    }


def _profile_baseline(run: Run, source: Source, rules: Sequence[Rule]) -> TableProfile:
    """As much of a table's profile as these rules compare with."""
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


def _measure_other_tables(run: Run, plan: CheckPlan, opened: Mapping[object, Source]) -> GroupsByRule:
    """The aggregates of each other table share its scans, as those of the checked table do."""
    rules_by_table = defaultdict[object, list[Aggregate]](list)
    for rule in plan.rules:
        if isinstance(rule, Aggregate) and rule.other is not None:
            rules_by_table[identity_of(rule.other)].append(rule.of_other())
    measured: GroupsByRule = {}
    for identity, rules in rules_by_table.items():
        table = Input(rules[0].other, passes_rows=True, keeps_raw_text=False)
        measured |= _measure(run, opened.get(identity) or open_source(run, table, is_scanned=True), rules, plan.at)
    return measured


def _measure(run: Run, source: Source, rules: Sequence[Rule], at: datetime) -> GroupsByRule:
    try:
        plan = CheckPlan(source, rules, at)
    except RequestError as error:
        raise RequestError(f"In the other table, {source.info}: {error}") from error

    def measure(scanned: Source) -> GroupsByRule:
        return Measurer(run, CheckedTable(run, scanned, plan, keeps_rows=False)).measure(rules)

    measured = scan_in_place(source, Stability.REPEATABLE, measure)
    masked = [column for column in source.columns if column.name in source.info.masked]
    return {
        rule.name: [replace(group, hides_other=any(map(rule.reads, masked))) for group in measured[rule.name]]
        for rule in rules
    }


def _beside_other(ours: Sequence[Measurements], theirs: Sequence[Measurements], masks_all: bool) -> list[Measurements]:
    """Pair the groups of two tables. One that only the other table has counts too, with no rows."""
    groups = {group.key: group for group in ours}
    for other in theirs:
        own = groups.get(other.key) or Measurements(0, label=other.label)
        groups[other.key] = replace(own, other_aggregates=other.aggregates, hides_other=masks_all or other.hides_other)
    return list(groups.values())
