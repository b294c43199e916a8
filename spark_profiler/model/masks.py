"""Which columns a mask names, and which SQL reads them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from spark_profiler.model.columns import Column, ColumnName
from spark_profiler.model.errors import RequestError, UnknownColumnError, no_such_column
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.results import KeyViolation
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.sql import names_in
from spark_profiler.model.values import MASK, Value

Mask: TypeAlias = bool | str | Iterable[ColumnName] | None
"""Columns, or all of them as "*", "all" or True."""


def mask_names(mask: Mask) -> tuple[ColumnName, ...]:
    if mask is None or isinstance(mask, bool):
        return (WILDCARD,) if mask else ()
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
        for form in {column.name.casefold(), ".".join(column.path).casefold()}:
            alike.setdefault(form, []).append(column)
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
                prefixes = (f"{form}.".casefold() for form in (table, table.rpartition(".")[2]))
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


def masked_violations(
    violations: Iterable[KeyViolation], names: Sequence[str], masked: Collection[str]
) -> tuple[KeyViolation, ...]:
    def mask(values: Sequence[Value]) -> tuple[Value, ...]:
        pairs = zip(values, names, strict=True)
        return tuple(MASK if name in masked and value is not None else value for value, name in pairs)

    return tuple(replace(one, values=mask(one.values)) for one in violations)
