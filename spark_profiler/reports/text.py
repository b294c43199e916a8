"""Figures, names and values as a terminal shows them. Data is always `Text`, so it is never taken for markup."""

import io
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from spark_profiler.model.results import KeyViolation
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import MASK, Value, to_text

PLAIN_WIDTH, SHOWN = 140, 3
_VALUE_WIDTH = 30


def plain_text(renderable: RenderableType) -> str:
    console = Console(file=(text := io.StringIO()), width=PLAIN_WIDTH, color_system=None, force_jupyter=False)
    console.print(renderable)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def heading(
    source: SourceInfo, rows: int | None, columns: int, scans: int | None, seconds: float | None
) -> Iterator[RenderableType]:
    facts = [
        "rows not counted" if rows is None else counted(rows, "row"),
        columns and counted(columns, "column"),
        source.format if source.version is None else f"{source.format} version {source.version}",
        source.where and f"where {source.where}",
        source.masked and f"{counted(len(source.masked), 'column')} masked",
        scans and f"{counted(scans, 'scan')} in {seconds:.1f} s",
    ]
    yield Text.assemble((printable(str(source)), "bold"), ": ", printable(", ".join(map(str, filter(None, facts)))))
    yield from (Text(printable(note), "dim") for note in source.notes)


def grid(*headings: str, figures: Collection[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=False)
    for name in headings:
        table.add_column(name, justify="right" if name in figures else "left", no_wrap=name in figures, overflow="fold")
    return table


def counted(count: int, noun: str) -> str:
    plural = noun.removesuffix("cy") + "cies" if noun.endswith("cy") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def listed(names: Iterable[str], style: str = "") -> Text:
    return Text(printable(", ".join(names)), style)


def percent(share: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def spelled_strength(strength: float) -> str:
    """Rounded down, so that only what holds on every row reads as 1."""
    return "1" if strength == 1 else f"{min(math.floor(round(strength * 1e6, 6)), 999_999) / 1e6:g}"


def spelled(value: Value) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str) and value != MASK:
        return f'"{cut(printable(value[: _VALUE_WIDTH + 1]), _VALUE_WIDTH)}"'
    text = to_text(value)
    return text.replace("T", " ").replace("+00:00", " UTC") if isinstance(value, datetime) else text


def spelled_row(values: Sequence[Value]) -> str:
    return " + ".join(map(spelled, values))


def spelled_counts(violations: Sequence[KeyViolation], total: int | None = None) -> str:
    """The first few of these, which are the first of a `total` if that is known."""
    first = [f"{spelled_row(found.values)} ({found.count:,})" for found in violations[:SHOWN]]
    more = (total or len(violations)) - len(first)
    return ", ".join(first) + (f" and {more:,} more" if first and more > 0 else "")


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def printable(text: str) -> str:
    """Control characters in data must not reach the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
