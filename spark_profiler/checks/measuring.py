"""The scans of a check.

All requests share one profile, which on the direct route also counts the predicates that Arrow can test, and works
out plain aggregates. The other predicates and aggregates share one scan by Spark. The rules of each `by` have scans of
their own, and so have the requests of each `where`.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from spark_profiler.checks.columns import Cells
from spark_profiler.checks.counting import Counted, GroupsByRule, count_rules, needs_own_scan
from spark_profiler.checks.examples import examples_by_spark, examples_from_files
from spark_profiler.checks.plain_aggregates import PlainAggregate, plain_aggregate
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.run import Run
from spark_profiler.engine.threads import in_background
from spark_profiler.model.columns import COUNTABLE, ColumnName, Kind, join_names
from spark_profiler.model.groups import group_label
from spark_profiler.model.routes import Route
from spark_profiler.model.verdicts import Example
from spark_profiler.model.wording import pluralise
from spark_profiler.profiling.analyzers.base import BaseResult
from spark_profiler.profiling.analyzers.cell_counts import CellCountResult
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.profiling.tables import profile_source

R = TypeVar("R", bound=BaseResult)


class Measurer:
    """Runs the scans that some rules need. Afterwards it has the table's `row_count`, and the number of `scans`."""

    def __init__(self, run: Run, table: CheckedTable, finds_examples: bool = True) -> None:
        self._run, self._table, self._finds_examples = run, table, finds_examples
        self._predicates = table.plan.predicates
        self._routes: list[Route] = []
        self.row_count = self.scans = 0

    @property
    def route(self) -> Route:
        """The route of all the scans together, with each reason why Spark read rows."""
        reader = self._table.reader
        return Route.of_all(self._routes) if reader.table else reader.route

    def measure(self, rules: Sequence[Rule]) -> GroupsByRule:
        """Without rows, a rule with `by` has no groups."""
        groups = self._measure_table([rule for rule in rules if not rule.by and _shares_scans(self._table, rule)])
        scans = defaultdict(list)
        for rule in rules:
            if rule.name not in groups and (self.row_count or not rule.by):
                where = None if _shares_scans(self._table, rule) else rule.where
                scans[rule.by, where, bool(rule.profile_requests())].append(rule)
        for (by, where, is_profile), own in scans.items():
            groups |= self._measure_by_own_profile(own, by, where) if is_profile else self._count(own, by, where).groups
        return {rule.name: groups.get(rule.name, []) for rule in rules}

    def _measure_table(self, rules: Sequence[Rule]) -> GroupsByRule:
        cells = {rule.name: one for rule in rules if (one := self._table.direct_cells(rule.name))}
        asked = {rule.name: rule.profile_requests() for rule in rules}
        asked |= {name: (one.request(self._shows_examples(name)),) for name, one in cells.items()}
        plain = {rule.name: own for rule in rules if (own := plain_aggregate(self._table, rule))}
        counted = [rule for rule in rules if self._needs_a_count(rule)]
        for_spark = [rule for rule in counted if rule.name not in cells and rule.name not in plain]
        if for_spark and not any(asked.values()) and not any(one.adds_floats for one in plain.values()):
            plain = {}  # They can share Spark's scan, and so need none of their own.
        asked |= {name: tuple(one.requests()) for name, one in plain.items()}

        measured: dict[str, Measurements] = {}
        if any(asked.values()):
            # Each of the two scans leaves the cores idle while it is planned, and so they run at once.
            with self._counting_meanwhile(for_spark) as meanwhile:
                measured = self._measure_by_profile(asked, cells, plain)
            if meanwhile:
                measured |= {name: whole for name, (whole,) in meanwhile.result().groups.items()}
        left = [rule for rule in counted if rule.name not in measured]
        if left or not any(asked.values()):  # Without a profile, nothing has counted the rows.
            self.row_count, groups = self._count(left)
            measured |= {name: whole for name, (whole,) in groups.items()}

        lacking = {name: one.hits for name, one in measured.items() if one.hits and not one.examples}
        lacking = {name: hits for name, hits in lacking.items() if self._shows_examples(name)}
        for name, examples in self._find_examples(lacking, {rule.name for rule in (*for_spark, *left)}).items():
            measured[name] = replace(measured[name], examples=examples)
        return {rule.name: [measured.get(rule.name) or Measurements(self.row_count)] for rule in rules}

    def _needs_a_count(self, rule: Rule) -> bool:
        return bool(rule.name in self._predicates or self._table.plan.aggregates[rule.name] or rule.where)

    def _counting_meanwhile(self, rules: Sequence[Rule]) -> AbstractContextManager[Future[Counted] | None]:
        if not rules:
            return nullcontext()
        self._start_count(rules, ())
        return in_background(self._run.spark, partial(count_rules, self._table, rules, (), None))

    def _measure_by_profile(
        self, asked: Mapping[str, Sequence[Request]], cells: Mapping[str, Cells], plain: Mapping[str, PlainAggregate]
    ) -> dict[str, Measurements]:
        """The measurements of the rules that have requests, except those that the direct route leaves to Spark."""
        profile, ids = self._profile(asked, by=(), where=None)
        self.row_count = rows = profile.tables[0].row_count or 0
        measured = {
            name: Measurements(rows, profile=_select_requests(profile, own))
            for name, own in ids.items()
            if name not in cells and name not in plain
        }
        for name, result in _cell_counts(profile, {name: ids[name] for name in cells}).items():
            hits = (result.picked or 0) + (result.null_count if cells[name].takes_nulls else 0)
            total = rows - (result.null_count if self._predicates[name].values_of else 0)
            measured[name] = Measurements(rows, hits, total, result.examples or ())
        for name, aggregate in plain.items():
            if values := aggregate.values(_select_requests(profile, ids.get(name, {})).tables[0]):
                measured[name] = Measurements(rows, aggregates=values)
        return measured

    def _measure_by_own_profile(
        self, rules: Sequence[Rule], by: Sequence[ColumnName], where: str | None
    ) -> GroupsByRule:
        groups: GroupsByRule = defaultdict(list)
        shared, ids = self._profile({rule.name: rule.profile_requests() for rule in rules}, by, where)
        for name, own_ids in ids.items():
            profile = _select_requests(shared, own_ids)
            for table in profile.tables[0].groups if by else profile.tables:
                own = replace(profile, tables=(table,))
                groups[name].append(Measurements(table.row_count or 0, profile=own, label=group_label(table.group)))
        return groups

    def _count(self, rules: Sequence[Rule], by: Sequence[ColumnName] = (), where: str | None = None) -> Counted:
        self._start_count(rules, by)
        return count_rules(self._table, rules, by, where)

    def _start_count(self, rules: Sequence[Rule], by: Sequence[ColumnName]) -> None:
        if by:
            self._start_scan("Counting by group", Route("dataframe", f"Spark counted by {join_names(by)}"))
        elif rules:
            reason = f"only Spark can test {_list_names([rule.name for rule in rules])}"
            self._start_scan("Counting", Route("dataframe", reason))
        else:
            self._start_scan("Counting", Route("dataframe", "Spark counted the rows"))

    def _profile(
        self, asked: Mapping[str, Sequence[Request]], by: Sequence[ColumnName], where: str | None
    ) -> tuple[ProfileRun, dict[str, dict[str, str]]]:
        """Make one profile for what each rule has asked, in which equal requests stand once.

        With it come, for each rule that has requests, their own ids by those in the profile.
        """
        distinct: dict[object, Request] = {}
        own_ids: dict[str, dict[str, str]] = defaultdict(dict)
        for name, requests in asked.items():
            for request in requests:
                shared = distinct.setdefault(_identity(request), replace(request, id=f"rule{len(distinct)}"))
                own_ids[name][shared.id] = request.id
        source = self._table.source_where(where).unmasked()
        profile = profile_source(self._run, source, list(distinct.values()), exact=True, by=by)
        self.scans += profile.scans or 0
        self._routes += (table.route for table in profile.tables if table.route)
        return profile, own_ids

    def _start_scan(self, step: str, route: Route) -> None:
        self._run.step(step)
        self.scans += 1
        self._routes.append(route)

    def _shows_examples(self, name: str) -> bool:
        """Whether the rule with this name is about a column's values, and those have a text."""
        column = self._predicates[name].values_of
        return self._finds_examples and column is not None and column.type.kind in COUNTABLE

    def _find_examples(self, hits: Mapping[str, int], counted_by_spark: Container[str]) -> dict[str, list[Example]]:
        """The most frequent values that break each of the rules that have these `hits`."""
        # Spark compares numbers quickly and knows their text, but its regexes are slow.
        columns = {name: self._predicates[name].values_of for name in hits if name not in counted_by_spark}
        examples = {}
        if texts := {name: hits[name] for name, one in columns.items() if one and one.type.kind is Kind.TEXT}:
            self._start_scan("Finding examples", Route("direct"))
            examples = examples_from_files(self._table, texts)
        if left := [name for name in hits if name not in examples]:
            self._start_scan("Finding examples", Route("dataframe", f"Spark found the examples of {_list_names(left)}"))
            examples |= examples_by_spark(self._table, left)
        return examples


def _shares_scans(table: CheckedTable, rule: Rule) -> bool:
    """A profile is of one set of rows, so that each `where` needs its own."""
    return not (rule.where and rule.profile_requests()) and not needs_own_scan(table, rule)


def _cell_counts(profile: ProfileRun, ids: Mapping[str, Iterable[str]]) -> dict[str, CellCountResult]:
    """The result of each rule's one request, by the rule's name. A rule whose test was in doubt is left out."""
    results = (result for column in profile.tables[0].columns for result in column.results)
    decided = {one.request_id: one for one in results if isinstance(one, CellCountResult) and one.picked is not None}
    return {name: decided[shared_id] for name, (shared_id,) in ids.items() if shared_id in decided}


def _list_names(names: Sequence[str]) -> str:
    first = f"{names[0]:.100}"
    return first if len(names) == 1 else f"{first} and {pluralise(len(names) - 1, 'more rule')}"


def _identity(request: Request) -> object:
    """The text of a DataFrame is only its schema, so a superset also counts by its identity."""
    return repr(replace(request, id="")), id(request.superset) if isinstance(request, ValueInclusion) else None


def _select_requests(profile: ProfileRun, ids: Mapping[str, str]) -> ProfileRun:
    """The profile as if only some of its requests had been made, under the other ids that `ids` gives them."""

    def own(results: Iterable[R]) -> tuple[R, ...]:
        return tuple(replace(one, request_id=ids[one.request_id]) for one in results if one.request_id in ids)

    def select(table: TableProfile) -> TableProfile:
        return replace(
            table,
            columns=tuple(replace(one, results=results) for one in table.columns if (results := own(one.results))),
            keys=own(table.keys),
            dependencies=own(table.dependencies),
            inclusions=own(table.inclusions),
            skipped=own(table.skipped),
            groups=tuple(map(select, table.groups)),
        )

    saved = {request.id: request for request in profile.requests}
    requests = tuple(replace(saved[shared_id], id=own_id) for shared_id, own_id in ids.items())
    return replace(profile, requests=requests, tables=(select(profile.tables[0]),))
