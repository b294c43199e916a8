"""The scans of a check.

All requests share one profile, which on the direct route also counts the predicates that Arrow can test. The other
predicates share one scan by Spark. The rules of each `by` have scans of their own.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace
from pyspark.sql import Column as Expression
from pyspark.sql import functions as F

from spark_profiler.checks.examples import examples_by_spark, examples_from_files
from spark_profiler.checks.planning import require_types
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.casts import comparable_type, lossless_cast_sql, text_sql
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import COUNTABLE, Column, ColumnName, Kind, join_names
from spark_profiler.model.groups import MOST_GROUPS, group_label, too_many_groups
from spark_profiler.model.routes import Route
from spark_profiler.model.verdicts import Example
from spark_profiler.model.wording import pluralise
from spark_profiler.profiling.analyzers.base import BaseResult
from spark_profiler.profiling.analyzers.cell_counts import CellCountResult
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.profiling.tables import profile_source
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source

R = TypeVar("R", bound=BaseResult)

GroupsByRule = dict[str, list[Measurements]]
"""For each rule's name, the measurements of its groups. For a rule without `by`, the table is one group."""


class Measurer:
    """Runs the scans that some rules need. Afterwards it has the table's `row_count`, and the number of `scans`."""

    def __init__(self, run: Run, table: CheckedTable, finds_examples: bool = True) -> None:
        self._run, self._table, self._finds_examples = run, table, finds_examples
        self._predicates = table.plan.predicates
        self._numbers = {name: number for number, name in enumerate(self._predicates)}
        self._routes: list[Route] = []
        self.row_count = self.scans = 0

    @property
    def route(self) -> Route:
        """The route of all the scans together, with each reason why Spark read rows."""
        reader = self._table.reader
        return Route.of_all(self._routes) if reader.table else reader.route

    def measure(self, rules: Sequence[Rule], known: Measurements) -> GroupsByRule:
        """`known` has what no scan gives. In a table without rows, a rule with `by` has no groups."""
        groups = self._measure_table([rule for rule in rules if not rule.by], known)
        if self.row_count:
            for by in dict.fromkeys(rule.by for rule in rules if rule.by):
                groups |= self._measure_groups([rule for rule in rules if rule.by == by], by)
        return {rule.name: groups.get(rule.name, []) for rule in rules}

    def _measure_table(self, rules: Sequence[Rule], known: Measurements) -> GroupsByRule:
        measured = self._measure_by_profile(rules)
        left = [rule for rule in rules if rule.name in self._predicates and rule.name not in measured]
        if left or not measured:  # Without a profile, nothing has counted the rows.
            counts = self._count(left)
            self.row_count = counts["rows"]
            measured |= {rule.name: self._with_counts(Measurements(self.row_count), rule, counts) for rule in left}
        lacking = {name: one.hits for name, one in measured.items() if one.hits and not one.examples}
        lacking = {name: hits for name, hits in lacking.items() if self._shows_examples(name)}
        for name, examples in self._find_examples(lacking, {rule.name for rule in left}).items():
            measured[name] = replace(measured[name], examples=examples)
        rows, columns = Measurements(self.row_count), self._table.plan.columns
        shared = {"columns": columns, "baseline": known.baseline, "at": known.at, "past": known.past}
        return {rule.name: [replace(measured.get(rule.name, rows), **shared)] for rule in rules}

    def _measure_by_profile(self, rules: Sequence[Rule]) -> dict[str, Measurements]:
        """The measurements of the rules that have requests, and of those whose cells the direct route could count."""
        direct = {rule.name: cells for rule in rules if (cells := self._table.direct_cells(rule.name))}
        asked = {rule.name: rule.profile_requests() for rule in rules}
        asked |= {name: (cells.request(self._shows_examples(name)),) for name, cells in direct.items()}
        if not any(asked.values()):
            return {}
        profile, ids = self._profile(asked, by=())
        self.row_count = rows = profile.tables[0].row_count or 0
        measured = {
            name: Measurements(rows, profile=_select_requests(profile, own))
            for name, own in ids.items()
            if name not in direct
        }
        for name, result in _cell_counts(profile, {name: ids[name] for name in direct}).items():
            hits = (result.picked or 0) + (result.null_count if direct[name].takes_nulls else 0)
            total = rows - (result.null_count if self._predicates[name].values_of else 0)
            measured[name] = Measurements(rows, hits, total, result.examples or ())
        return measured

    def _measure_groups(self, rules: Sequence[Rule], by: Sequence[ColumnName]) -> GroupsByRule:
        groups: GroupsByRule = defaultdict(list)
        if counted := [rule for rule in rules if not rule.profile_requests()]:
            for counts in self._count_groups(counted, by):
                group = Measurements(counts["rows"], label=_decode(counts["label"]), key=counts["key"])
                for rule in counted:
                    groups[rule.name].append(self._with_counts(group, rule, counts))
        if len(counted) == len(rules):
            return groups
        shared, ids = self._profile({rule.name: rule.profile_requests() for rule in rules}, by)
        for name, own_ids in ids.items():
            profile = _select_requests(shared, own_ids)
            for table in profile.tables[0].groups:
                own = replace(profile, tables=(table,))
                groups[name].append(Measurements(table.row_count or 0, profile=own, label=group_label(table.group)))
        return groups

    def _profile(
        self, asked: Mapping[str, Sequence[Request]], by: Sequence[ColumnName]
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
        profile = profile_source(self._run, self._table.source.unmasked(), list(distinct.values()), exact=True, by=by)
        self.scans += profile.scans or 0
        self._routes += (table.route for table in profile.tables if table.route)
        return profile, own_ids

    def _start_scan(self, step: str, route: Route) -> None:
        self._run.step(step)
        self.scans += 1
        self._routes.append(route)

    def _count(self, rules: Sequence[Rule]) -> dict[str, int]:
        reason = (
            f"only Spark can test {_list_names([rule.name for rule in rules])}" if rules else "Spark counted the rows"
        )
        self._start_scan("Counting", Route("dataframe", reason))
        return self._table.values.agg(*self._aggregates(rules)).collect()[0].asDict()

    def _shows_examples(self, name: str) -> bool:
        """Whether the rule with this name is about a column's values, and those have a text."""
        column = self._predicates[name].values_of
        return self._finds_examples and column is not None and column.type.kind in COUNTABLE

    def _aggregates(self, rules: Sequence[Rule]) -> list[Expression]:
        """The count of all rows, and two counts for each rule that has a predicate."""
        aggregates = [F.count("*").alias("rows")]
        for rule in rules:
            if predicate := self._predicates.get(rule.name):
                # count_if would gather all the conditions into one method, too long for the JVM to compile.
                hits = F.count(F.when(self._table.condition(rule.name), 1))
                total = F.count(predicate.values_of.alias if predicate.values_of else "*")
                number = self._numbers[rule.name]
                aggregates += hits.alias(f"hits{number}"), total.alias(f"total{number}")
        return aggregates

    def _with_counts(self, measured: Measurements, rule: Rule, counts: Mapping[str, int]) -> Measurements:
        if (number := self._numbers.get(rule.name)) is None:
            return measured
        return replace(measured, hits=counts[f"hits{number}"], total=counts[f"total{number}"])

    def _count_groups(self, rules: Sequence[Rule], by: Sequence[ColumnName]) -> list[dict[str, Any]]:
        """The `key`, the `label` and the aggregates of each group."""
        self._start_scan("Counting by group", Route("dataframe", f"Spark counted by {join_names(by)}"))
        columns = dict(self._table.plan.resolve(by))
        values = (F.expr(_group_value_sql(f"s{p}", column)).alias(f"g{p}") for p, column in columns.items())
        counted = self._table.values.groupBy(*values).agg(*self._aggregates(rules))
        texts = (F.expr(f"coalesce({text_sql(f'g{p}', column.type)}, 'NULL')") for p, column in columns.items())
        label = F.concat_ws(", ", *texts).cast("binary").alias("label")
        selected = counted.select(group_key(columns, "g").alias("key"), label, *counted.columns[len(columns) :])
        rows = selected.limit(MOST_GROUPS + 1).collect()
        if len(rows) > MOST_GROUPS:
            raise too_many_groups(MOST_GROUPS)
        return [row.asDict() for row in rows]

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


def profile_baseline(run: Run, baseline: Input, rules: Sequence[Rule]) -> TableProfile:
    """As much of a table's profile as these rules compare with."""
    source = open_source(run, baseline._replace(passes_rows=True, keeps_raw_text=False), is_scanned=True)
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


def group_key(by: Mapping[int, Column], prefix: str = "s") -> Expression:
    """A text that tells the groups apart, from columns that are named by the `prefix` and their positions."""
    cells = []
    for position, column in by.items():
        name = f"{prefix}{position}"
        # As text, two hours at the end of summer time would be one.
        cell = f"unix_micros({name})" if column.type.kind is Kind.TIMESTAMP else _group_value_sql(name, column)
        cells.append(F.expr(f"hex(binary(string({cell})))"))
    return F.to_json(F.array(*cells))


def _group_value_sql(name: str, column: Column) -> str:
    if column.type.kind is Kind.FLOAT:
        return f"{name} + 0.0F"  # Adding turns -0.0 into 0.0.
    return lossless_cast_sql(name, column.type, comparable_type(column.type))


def _cell_counts(profile: ProfileRun, ids: Mapping[str, Iterable[str]]) -> dict[str, CellCountResult]:
    """The result of each rule's one request, by the rule's name. A rule whose test was in doubt is left out."""
    results = (result for column in profile.tables[0].columns for result in column.results)
    decided = {one.request_id: one for one in results if isinstance(one, CellCountResult) and one.picked is not None}
    return {name: decided[shared_id] for name, (shared_id,) in ids.items() if shared_id in decided}


def _list_names(names: Sequence[str]) -> str:
    first = f"{names[0]:.100}"
    return first if len(names) == 1 else f"{first} and {pluralise(len(names) - 1, 'more rule')}"


def _decode(text: bytearray) -> str:
    return bytes(text).decode(errors="backslashreplace")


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
