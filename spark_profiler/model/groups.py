"""Grouping a table's rows by the values of some columns."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

from spark_profiler.model.columns import COUNTABLE, Column, ColumnName, is_repeated, resolve_columns
from spark_profiler.model.errors import RequestError
from spark_profiler.model.values import Value, to_text

MOST_GROUPS, MOST_GROUP_COLUMNS = 1000, 20_000

By: TypeAlias = str | Iterable[ColumnName] | None


def by_names(by: By) -> tuple[ColumnName, ...]:
    names = () if by is None else tuple(by) if isinstance(by, Iterable) and not isinstance(by, str) else (by,)
    if not all(isinstance(name, str | tuple) for name in names):
        raise RequestError(f"by={by!r:.60} is not valid; pass the name of a column, or a list of them.")
    return names


def by_positions(
    columns: Sequence[Column], names: Sequence[ColumnName], masked: Collection[str], source: str
) -> list[int]:
    positions = list(dict.fromkeys(resolve_columns(columns, names, source).values()))
    for column in (columns[position] for position in positions):
        if column.type.kind not in COUNTABLE or is_repeated(column.path):
            raise RequestError(f"{column.name!r} does not hold one plain value for each row; group by another column.")
        if column.name in masked:
            raise RequestError(
                f"{column.name!r} is masked, and a group is named by its value; group by another column."
            )
    return positions


def most_groups(columns: int) -> int:
    """The results of all groups go to the driver."""
    return min(MOST_GROUPS, MOST_GROUP_COLUMNS // max(columns, 1))


def too_many_groups(most: int) -> RequestError:
    fewer = ", fewer columns" if most < MOST_GROUPS else ""
    return RequestError(
        f"There are more than {most:,} groups, which is the limit; take a coarser by{fewer}, or a filter."
    )


def group_label(values: Sequence[Value]) -> str:
    return ", ".join("NULL" if value is None else to_text(value) for value in values)
