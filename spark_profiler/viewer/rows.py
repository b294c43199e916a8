"""Rows as a terminal shows them."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from spark_profiler.viewer.text import grid, printable

_CELL_WIDTH = 40


def first_rows(names: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = grid()
    for name in names:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("NULL", "dim") if value is None else _cut(str(value)) for value in row))
    return table


def _cut(value: str) -> Text:
    text = Text(printable(value))
    text.truncate(_CELL_WIDTH, overflow="ellipsis")
    return text
