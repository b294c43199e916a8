"""Columns, their types and their names."""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum

from msgspec import Struct

from spark_profiler.model.errors import RequestError, UnknownColumnError, no_such_column

# Steps of a path that lead into an array or a map. Every other step is a field's name.
ELEMENT, MAP_KEY, MAP_VALUE = "[]", "{key}", "{value}"

ColumnName = str | tuple[str, ...]
"""A column as a caller names it: the name that a profile shows, or the steps of its path."""


class Kind(StrEnum):
    """What a column holds, as far as it decides which profiles apply."""

    BOOLEAN = "boolean"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIMESTAMP_NTZ = "timestamp_ntz"
    TIME = "time"
    TEXT = "text"
    SIZED = "sized"  # arrays, maps and binary: NULL, empty or filled
    OPAQUE = "opaque"  # structs, variants, intervals and the rest: NULL or not


NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
DATETIMES = frozenset({Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ})
ORDERED = NUMBERS | DATETIMES | {Kind.TIME}
COUNTABLE = ORDERED | {Kind.BOOLEAN, Kind.TEXT}


class ColumnType(Struct, frozen=True, omit_defaults=True):
    """A type, under Spark's name for it, or SQL Server's in a profile that was read from XML."""

    name: str
    kind: Kind
    precision: int = 0
    scale: int = 0
    max_length: int | None = None
    locale: int | None = None


class Column(Struct, frozen=True):
    """A column, a struct's field, or the elements, keys or values of an array or map."""

    name: str
    path: tuple[str, ...]
    type: ColumnType
    nullable: bool = True


def is_repeated(path: Sequence[str]) -> bool:
    """Whether a row can hold any number of this path's values."""
    return any(step in (ELEMENT, MAP_KEY, MAP_VALUE) for step in path[1:])


def display_names(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """A different name for each path. A top-level column keeps its own, so nested ones give way."""
    taken = {path[0] for path in paths if len(path) == 1}
    seen: set[tuple[str, ...]] = set()
    names = []
    for path in paths:
        if len(path) == 1 and path not in seen:
            name = path[0]
        else:
            name = plain = _format_path(path, quote_all=False)
            if name in taken and len(path) > 1 and path not in seen:
                name = _format_path(path, quote_all=True)
            copy = 1
            while name in taken:
                copy += 1
                name = f"{plain} ({copy})"
        seen.add(path)
        taken.add(name)
        names.append(name)
    return names


def _format_path(path: tuple[str, ...], quote_all: bool) -> str:
    if len(path) == 1:
        return path[0]
    text = ""
    for position, step in enumerate(path):
        if position and step in (ELEMENT, MAP_KEY, MAP_VALUE):
            text += step
            continue
        quoted = quote_all or re.search(r"[.`\[\]{}]", step)
        text += ("." if position else "") + (f"`{step.replace('`', '``')}`" if quoted else step)
    return text


def find_columns(columns: Sequence[Column], name: ColumnName) -> list[int]:
    """Positions of the columns with this name. As in Spark, letter case counts only where it must."""
    wanted = (name,) if isinstance(name, str) else name
    forms = [(column.name,) if isinstance(name, str) else column.path for column in columns]
    exact = [i for i, form in enumerate(forms) if form == wanted]
    folded = [step.casefold() for step in wanted]
    return exact or [i for i, steps in enumerate(forms) if [s.casefold() for s in steps] == folded]


def column_finder(columns: Sequence[Column]) -> Callable[[ColumnName], list[int]]:
    """`find_columns` for many names of a wide table."""
    alike: dict[str, dict[int, Column]] = {}
    for position, column in enumerate(columns):
        for form in (column.name, ".".join(column.path)):
            alike.setdefault(form.casefold(), {})[position] = column

    def find(name: ColumnName) -> list[int]:
        few = alike.get((name if isinstance(name, str) else ".".join(name)).casefold(), {})
        return [list(few)[index] for index in find_columns(list(few.values()), name)]

    return find


def resolve_columns(columns: Sequence[Column], names: Iterable[ColumnName], source: str) -> dict[ColumnName, int]:
    """Each name's position. The names that are missing or ambiguous are all reported at once."""
    positions, missing, ambiguous = {}, {}, {}
    find = column_finder(columns)
    for name in names:
        text = name if isinstance(name, str) else ".".join(name)
        match find(name):
            case [position]:
                positions[name] = position
            case []:
                missing[text] = no_such_column(text, source, (column.name for column in columns))
            case several:
                choices = " or ".join(repr(columns[position].name) for position in several)
                ambiguous[text] = f"Column {text!r} is ambiguous in {source}; write {choices}."
    if missing or ambiguous:
        raise (UnknownColumnError if missing else RequestError)(" ".join((missing | ambiguous).values()))
    return positions


def join_names(names: Iterable[ColumnName]) -> str:
    return ", ".join(name if isinstance(name, str) else ".".join(name) for name in names)
