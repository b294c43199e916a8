"""The scans of a check. All predicates share one, and all requests share one profile; so do those of each `by`."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace
from pyspark.sql import Column as Expression
from pyspark.sql import Window
from pyspark.sql import functions as F

from spark_profiler.checks.columns import CheckedColumn
from spark_profiler.checks.evaluation import MeasuredGroup
from spark_profiler.checks.planning import require_types
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.casts import comparable_type, lossless_cast_sql, text_sql
from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import COUNTABLE, Column, ColumnName, Kind, join_names
from spark_profiler.model.groups import MOST_GROUPS, group_label, too_many_groups
from spark_profiler.model.verdicts import EXAMPLES, Example
from spark_profiler.profiling.analyzers.base import BaseResult
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.profiling.tables import profile_source
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source

_SHOWN_CHARACTERS = 100

R = TypeVar("R", bound=BaseResult)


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
    requests, scans = _SharedRequests(rules), 0
    counted = [rule.name for rule in rules if rule.name in table.conditions]
    profile = profile_source(run, table.source.unmasked(), requests.all, exact=True) if requests.all else None
    if profile:
        row_count, counts, scans = profile.tables[0].row_count or 0, dict[str, Measurements](), profile.scans or 0
    if counted or not profile:
        run.step("Counting")
        row_count, counts = _count_rows(table, counted)
        scans += 1

    values_of = {name: table.plan.predicates[name].values_of for name in counted if counts[name].hits}
    broken = {name: column for name, column in values_of.items() if column and column.type.kind in COUNTABLE}
    examples = {}
    if broken:
        run.step("Finding examples")
        examples = _find_examples(table, broken)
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
    if any(rule.name in table.conditions for rule in profiled):
        raise NotImplementedError("A rule that allows groups has a predicate or profile requests, and not both.")
    groups, scans = {}, 0
    if counted:
        run.step("Counting by group")
        groups, scans = _count_groups(table, counted, by), 1
    if profiled:
        requests = _SharedRequests(profiled)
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


def _count_rows(table: CheckedTable, names: Sequence[str]) -> tuple[int, dict[str, Measurements]]:
    """The number of rows, and the counts of the rules with these names."""
    counts = _Counts(table, names)
    (row,) = table.values.agg(*counts.aggregates).collect()
    return row["rows"], counts.by_rule(row.asDict())


def _count_groups(
    table: CheckedTable, names: Sequence[str], by: Sequence[ColumnName]
) -> dict[str, list[MeasuredGroup]]:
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


def _find_examples(table: CheckedTable, broken: Mapping[str, CheckedColumn]) -> dict[str, list[Example]]:
    """The most frequent values that break each of these rules, which go by name and have these columns."""
    conditions = [table.conditions[name] for name in broken]
    texts = (F.substring(F.expr(text_sql(one.alias, one.type)), 1, _SHOWN_CHARACTERS) for one in broken.values())
    cells = table.values.where(any_of(conditions)).select(F.posexplode(F.array(*map(F.when, conditions, texts))))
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


class _SharedRequests:
    """The requests of some rules, in which those that are alike stand once."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        distinct: dict[object, Request] = {}
        self._own_ids: dict[str, dict[str, str]] = {}
        for rule in rules:
            own_ids = self._own_ids[rule.name] = {}
            for request in rule.profile_requests():
                shared = distinct.setdefault(_identity(request), replace(request, id=f"rule{len(distinct)}"))
                own_ids[shared.id] = request.id
        self.all = tuple(distinct.values())

    def view(self, rule: Rule, profile: ProfileRun) -> ProfileRun:
        """The profile as if only this rule's requests had been made."""
        ids, saved = self._own_ids[rule.name], {request.id: request for request in profile.requests}
        requests = tuple(replace(saved[shared_id], id=own_id) for shared_id, own_id in ids.items())
        return replace(profile, requests=requests, tables=(_select_results(profile.tables[0], ids),))


def _identity(request: Request) -> object:
    """The text of a DataFrame is only its schema, so a superset also counts by its identity."""
    return repr(replace(request, id="")), id(request.superset) if isinstance(request, ValueInclusion) else None


def _select_results(table: TableProfile, ids: Mapping[str, str]) -> TableProfile:
    def own(results: Iterable[R]) -> tuple[R, ...]:
        return tuple(replace(one, request_id=ids[one.request_id]) for one in results if one.request_id in ids)

    return replace(
        table,
        columns=tuple(replace(column, results=results) for column in table.columns if (results := own(column.results))),
        keys=own(table.keys),
        dependencies=own(table.dependencies),
        inclusions=own(table.inclusions),
        skipped=own(table.skipped),
        groups=tuple(_select_results(group, ids) for group in table.groups),
    )
