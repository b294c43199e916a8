"""Data values in their own Python types, and the text that stands for them in JSON and Delta."""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from spark_profiler.model.columns import Column, Kind

Value: TypeAlias = Any
"""A value in its column's type: bool, int, Decimal, float, str, date, datetime or time.

Timestamps are in UTC, and `timestamp_ntz` values are naive. A date or timestamp outside the years 1 to
9999, which Python's types cannot hold, is a `numpy.datetime64`.
"""

STAND_INS = (
    *("n/a", "na", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "<null>", r"\n", "nil", "none"),
    *("(none)", "(blank)", "(empty)", "missing", "unknown", "undefined", "unspecified", "tbd"),
    *("not available", "not applicable", "not specified", "no data", "#value!", "#ref!", "#div/0!"),
    *("-", "--", "---", "–", "—", "?", "??", "???", ".", "-999", "-9999", "0000-00-00"),
    *("0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "9999-12-31", "01/01/1900", "1/1/1900"),
    *("0000-00-00 00:00:00", "1900-01-01 00:00:00"),
)
"""Texts that often stand for NULL, in lower case."""

MASK = "***"
"""Stands for any value of a masked column, whatever its type."""

Convert = Callable[[Value, Column], Value]
"""Converts a value of a column."""

MICROS_PER_DAY = 86_400_000_000


def from_ticks(ticks: int, kind: Kind) -> Value:
    """The date that is `ticks` days after 1970, or the timestamp or time that is `ticks` microseconds."""
    if kind is Kind.TIME:
        return (datetime.min + timedelta(microseconds=ticks)).time()
    return _narrow(np.datetime64(ticks, "D") if kind is Kind.DATE else np.datetime64(ticks, "us"), kind)


def _narrow(wide: np.datetime64, kind: Kind) -> Value:
    if np.isnat(wide):
        raise ValueError("an empty text is no date")  # numpy reads it as "not a time".
    value = wide.item()
    if not isinstance(value, date):
        return wide
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and kind is Kind.TIMESTAMP else value


def to_text(value: Value) -> str:
    """Text that `from_text`, and Spark's `cast`, turn back into the value."""
    match value:
        case bool():
            return "true" if value else "false"
        case float():
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(repr(value), repr(value))
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
        case np.datetime64():
            negative = str(value).startswith("-")
            year, rest = str(value).removeprefix("-").split("-", 1)
            return f"{'-' if negative else ''}{year:0>4}-{rest}"
    return str(value)


def text_or_null(value: Value) -> str | None:
    return None if value is None else to_text(value)


def from_text(text: str, kind: Kind) -> Value:
    match kind:
        case _ if text == MASK:
            return text
        case Kind.BOOLEAN:
            return {"true": True, "1": True, "false": False, "0": False}[text.strip().lower()]
        case Kind.INTEGER:
            return int(text)
        case Kind.DECIMAL:
            return Decimal(text)
        case Kind.FLOAT:
            return float(text)
        case Kind.TIME:
            return time.fromisoformat(text.strip())
        case Kind.DATE:
            return _narrow(np.datetime64(text.strip().partition("T")[0], "D"), kind)
        case Kind.TIMESTAMP if text.strip()[-6:-5] in ("+", "-"):
            return datetime.fromisoformat(text.strip()).astimezone(UTC)
        case Kind.TIMESTAMP | Kind.TIMESTAMP_NTZ:
            return _narrow(np.datetime64(text.strip(), "us"), kind)
    return text


def literal_text(value: object) -> str:
    """A limit or an allowed value, as it would be typed."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return to_text(float(str(value)))  # numpy's floats have a repr of their own
    return to_text(value)


def as_printed(value: Value, column: Column) -> Value:
    """A 4-byte float counts as the decimal that it prints as, so that 0.1 is at most 0.1."""
    return float(str(np.float32(value))) if column.type.name == "float" and value is not None else value


def map_row(convert: Convert, values: Sequence[Value], columns: Sequence[Column]) -> tuple[Value, ...]:
    return tuple(convert(value, column) for value, column in zip(values, columns, strict=True))


def mask_value(masked: Collection[str], value: Value, column: Column) -> Value:
    """Hide the value if its column is among the `masked`. That a value is NULL is no secret."""
    return MASK if column.name in masked and value is not None else value
