"""Keeping some columns' values out of results. Counts and shapes stay."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from msgspec.structs import replace

from spark_profiler.model.columns import Column, ColumnName
from spark_profiler.model.errors import RequestError, UnknownColumnError, no_such_column
from spark_profiler.model.profiles import ColumnProfile, TableProfile
from spark_profiler.model.requests import WILDCARD, Pattern, Request, ValueInclusion
from spark_profiler.model.results import (
    DependencyResult,
    InclusionResult,
    KeyResult,
    KeyViolation,
    PatternResult,
    Skipped,
    StatisticsResult,
)
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.sql import names_in
from spark_profiler.model.values import MASK, Value

Mask: TypeAlias = bool | str | Iterable[ColumnName] | None
"""Columns, or all of them as "*", "all" or True."""

K = TypeVar("K", KeyResult, InclusionResult)


def mask_names(mask: Mask) -> tuple[ColumnName, ...]:
    if mask is None or isinstance(mask, bool):
        return (WILDCARD,) * bool(mask)
    names = list(mask) if isinstance(mask, Iterable) and not isinstance(mask, str) else [mask]
    if not all(isinstance(name, str | tuple) and name for name in names):
        raise RequestError(f"mask={mask!r:.60} is not valid; pass a list of columns, or '*' for all.")
    return tuple(WILDCARD if isinstance(name, str) and name.casefold() == "all" else name for name in names)


def is_named(column: Column, name: ColumnName) -> bool:
    """Where a name could mean several columns, as with another letter case, masking takes them all."""
    if isinstance(name, str):
        return name.casefold() in (WILDCARD, column.name.casefold(), ".".join(column.path).casefold())
    return list(map(str.casefold, name)) == list(map(str.casefold, column.path))


def masked_columns(columns: Sequence[Column], names: Sequence[ColumnName], source: object) -> tuple[str, ...]:
    """The named columns and all that lies inside them. A mistyped name would leak, so it is refused."""
    alike: dict[str, list[Column]] = {WILDCARD: list(columns)}
    for column in columns:
        for spelling in {column.name.casefold(), ".".join(column.path).casefold()}:
            alike.setdefault(spelling, []).append(column)
    paths = set()
    for name in names:
        text = name if isinstance(name, str) else ".".join(name)
        found = [column.path for column in alike.get(text.casefold(), ()) if is_named(column, name)]
        if not found and name != WILDCARD:
            raise UnknownColumnError("mask: " + no_such_column(text, str(source), (c.name for c in columns)))
        paths.update(found)
    return tuple(c.name for c in columns if any(c.path[:end] in paths for end in range(1, len(c.path) + 1)))


def masks_by_table(tables: Mapping[str, Sequence[Column]], names: Sequence[ColumnName]) -> dict[str, list[ColumnName]]:
    """A name is `table.column`, with or without the schema, or that of a column of any table."""
    masks: dict[str, list[ColumnName]] = {table: [] for table in tables}
    for name in names:
        is_found = False
        for table, columns in tables.items():
            own = [name]
            if isinstance(name, str):
                prefixes = (f"{spelling}.".casefold() for spelling in (table, table.rpartition(".")[2]))
                own += (name[len(prefix) :] for prefix in prefixes if name.casefold().startswith(prefix))
            found = [one for one in own if any(is_named(column, one) for column in columns)]
            masks[table] += found
            is_found |= bool(found)
        if not is_found:
            known = (f"{table}.{column.name}" for table, columns in tables.items() for column in columns)
            raise UnknownColumnError("mask: " + no_such_column(str(name), "these tables", known))
    return masks


def mentions(sql: str, columns: Iterable[str]) -> bool:
    """Whether the SQL may read one of these columns. A field counts as soon as its column is named."""
    wanted = {name.casefold() for name in columns}
    if not wanted:
        return False
    named = names_in(sql)
    if named is None:
        return True
    # In a column's display name, a field follows a dot or a bracket, and a duplicate has a number.
    roots = {_first_word(name) for name in named}
    return any(_first_word(name) in roots for name in wanted)


def _first_word(name: str) -> str:
    return re.split(r"[.\[{]| \(\d+\)$", name.replace("`", ""))[0]


def masked_source(source: SourceInfo) -> SourceInfo:
    """A filter on a masked column may quote its values."""
    return replace(source, where=MASK) if mentions(source.where, source.masked) else source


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


def masked_violations(
    violations: Iterable[KeyViolation], names: Sequence[str], masked: Collection[str]
) -> tuple[KeyViolation, ...]:
    return tuple(replace(found, values=_masked_row(found.values, names, masked)) for found in violations)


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
        return _masked_row([value], [dependency.dependent.name], masked)[0]

    names = [column.name for column in dependency.determinant]
    violations = (
        replace(
            found,
            determinant=_masked_row(found.determinant, names, masked),
            dependent=dependent(found.dependent),
            offending=tuple(replace(item, value=dependent(item.value)) for item in found.offending),
        )
        for found in dependency.violations
    )
    return replace(dependency, violations=tuple(violations))


def _masked_row(values: Sequence[Value], names: Sequence[str], masked: Collection[str]) -> tuple[Value, ...]:
    return tuple(
        MASK if name in masked and value is not None else value for value, name in zip(values, names, strict=True)
    )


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
