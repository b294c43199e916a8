"""Removing the values of masked columns from profiles."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from spark_profiler.model.masks import masked_row, masked_source, masked_violations, mentions
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import MASK, Value
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.dependencies import DependencyResult
from spark_profiler.profiling.analyzers.inclusions import InclusionResult, ValueInclusion
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.patterns import Pattern, PatternResult
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import StatisticsResult
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile

K = TypeVar("K", KeyResult, InclusionResult)


def masked_requests(
    requests: Iterable[Request], table: TableProfile, supersets: Mapping[str, SourceInfo]
) -> tuple[Request, ...]:
    """A pattern's terms, and the filter on an inclusion's superset, may be the very values."""
    used = {r.request_id for column in table.columns if column.name in table.source.masked for r in column.results}
    safe = []
    for request in requests:
        if isinstance(request, Pattern) and request.id in used:
            request = replace(request, tags={})
        elif isinstance(request, ValueInclusion) and request.superset_where:
            is_secret = table.source.masked or mentions(request.superset_where, supersets[request.id].masked)
            request = replace(request, superset_where=MASK) if is_secret else request
        safe.append(request)
    return tuple(safe)


def masked_table(table: TableProfile) -> TableProfile:
    """Statistics and the literals of patterns are not removed here: for a masked column they are never made."""
    if not (masked := frozenset(table.source.masked)):
        return table
    return replace(
        table,
        source=masked_source(table.source),
        columns=tuple(_masked_column(column) if column.name in masked else column for column in table.columns),
        groups=tuple(map(masked_table, table.groups)),
        keys=tuple(_masked_key(key, masked) for key in table.keys),
        dependencies=tuple(_masked_dependency(dependency, masked) for dependency in table.dependencies),
        inclusions=tuple(_masked_inclusion(inclusion, masked) for inclusion in table.inclusions),
    )


def _masked_column(column: ColumnProfile) -> ColumnProfile:
    return replace(column, results=tuple(result.map_values(lambda _: MASK) for result in column.results))


def _masked_key(key: K, masked: Collection[str]) -> K:
    return replace(key, violations=masked_violations(key.violations, [column.name for column in key.columns], masked))


def _masked_inclusion(inclusion: InclusionResult, masked: Collection[str]) -> InclusionResult:
    """The superset has the same values as a masked subset, so its filter may quote them."""
    pairs = zip(inclusion.columns, inclusion.superset_columns, strict=True)
    alike = [*masked, *inclusion.superset.masked, *(theirs.name for ours, theirs in pairs if ours.name in masked)]
    where = MASK if mentions(inclusion.superset.where, alike) else inclusion.superset.where
    return _masked_key(replace(inclusion, superset=replace(inclusion.superset, where=where)), masked)


def _masked_dependency(dependency: DependencyResult, masked: Collection[str]) -> DependencyResult:
    def dependent(value: Value) -> Value:
        return masked_row([value], [dependency.dependent.name], masked)[0]

    names = [column.name for column in dependency.determinant]
    violations = (
        replace(
            found,
            determinant=masked_row(found.determinant, names, masked),
            dependent=dependent(found.dependent),
            offending=tuple(replace(item, value=dependent(item.value)) for item in found.offending),
        )
        for found in dependency.violations
    )
    return replace(dependency, violations=tuple(violations))


def masked_later(table: TableProfile, names: Collection[str]) -> TableProfile:
    """Masks a profile that was made without. Its patterns may hold literals, so they go with the statistics."""
    if not (new := set(names) - set(table.source.masked)):
        return table
    source = replace(table.source, masked=(*table.source.masked, *sorted(new)))
    columns = tuple(_without_values(column) if column.name in new else column for column in table.columns)
    groups = (
        () if any(column.name in new for column in table.by) else tuple(masked_later(g, names) for g in table.groups)
    )
    return masked_table(replace(table, source=source, columns=columns, groups=groups, states=b""))


def _without_values(column: ColumnProfile) -> ColumnProfile:
    titles = {StatisticsResult: "Statistics", PatternResult: "Pattern"}
    results = (
        Skipped(titles[type(one)], "the column is masked", request_id=one.request_id) if type(one) in titles else one
        for one in column.results
    )
    return replace(column, results=tuple(results))
