"""Counts, names and values in words, for messages, terminals and reports."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime

from spark_profiler.model.columns import Column
from spark_profiler.model.results import KeyViolation
from spark_profiler.model.values import MASK, Value, to_text

SHOWN = 3
"""How many items of a list a summary shows."""

_VALUE_WIDTH = 30


def pluralise(count: int, noun: str) -> str:
    plural = noun.removesuffix("cy") + "cies" if noun.endswith("cy") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def percent(fraction: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    if fraction in (0, 1):
        return f"{fraction:.0%}"
    return "<0.1%" if fraction < 0.001 else ">99.9%" if fraction > 0.999 else f"{fraction:.1%}"


def format_strength(strength: float) -> str:
    """Rounded down, so that only what holds on every row reads as 1."""
    return "1" if strength == 1 else f"{min(math.floor(round(strength * 1e6, 6)), 999_999) / 1e6:g}"


def format_value(value: Value) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str) and value != MASK:
        return f'"{cut(printable(value[: _VALUE_WIDTH + 1]), _VALUE_WIDTH)}"'
    text = to_text(value)
    return text.replace("T", " ").replace("+00:00", " UTC") if isinstance(value, datetime) else text


def format_values(values: Sequence[Value]) -> str:
    return " + ".join(map(format_value, values))


def format_names(columns: Iterable[Column]) -> str:
    return ", ".join(column.name for column in columns)


def format_violations(violations: Sequence[KeyViolation], total: int | None = None) -> str:
    """The first few of these, which are the first of a `total` if that is known."""
    first = [f"{format_values(found.values)} ({found.count:,})" for found in violations[:SHOWN]]
    more = (total or len(violations)) - len(first)
    return ", ".join(first) + (f" and {more:,} more" if first and more > 0 else "")


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def printable(text: str) -> str:
    """Control characters in data must not reach the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def format_score(score: float) -> str:
    """Rounded down, so that a score below the threshold never reads as reaching it."""
    return f"{int(score * 1000 + 1e-6) / 1000:.3f}"
