"""A rule's limits, and their exact comparison with a metric."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum, auto
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from spark_profiler.model.values import Value

LIMITS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "min": (operator.ge, "at least"),
    "above": (operator.gt, "above"),
    "max": (operator.le, "at most"),
    "below": (operator.lt, "below"),
}
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
ISO_DATETIME = (
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
    r"(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[-+][0-9]{2}:[0-9]{2})?)?"
)


class Unit(Enum):
    """What a rule's limits are in."""

    COUNT = auto()
    FRACTION = auto()  # From 0 to 1, or a percentage.
    CHANGE = auto()  # A fraction that may be negative, or above 1.
    NUMBER = auto()
    VALUE = auto()  # A number or a date, as the column has them.


class Limit(NamedTuple):
    """A number, a percentage, or an ISO date or time, as `text`."""

    kind: str
    text: str

    @property
    def compare(self) -> Callable[[Any, Any], Any]:
        return LIMITS[self.kind][0]

    @property
    def is_lower(self) -> bool:
        return self.kind in ("min", "above")

    @property
    def number(self) -> Decimal | None:
        return number_in(self.text)

    @property
    def instant(self) -> datetime | None:
        """In UTC, with no zone. A date stands for its whole day, so `max` and `above` count from the day's end."""
        value = datetime_in(self.text)
        if value is None or isinstance(value, datetime):
            return value
        return datetime.combine(value, time.max if self.kind in ("max", "above") else time.min)

    def allows(self, metric: Value) -> bool | None:
        """None if one is a number and the other is not."""
        if isinstance(metric, date | np.datetime64):
            return bool(self.compare(as_ticks(metric), as_ticks(self.instant))) if self.instant else None
        if self.number is None or not isinstance(metric, int | float | Decimal | Fraction):
            return None
        # A float counts as the decimal that it prints as, so that 0.1 is at most 0.1.
        return self.compare(Fraction(repr(metric) if isinstance(metric, float) else metric), Fraction(self.number))

    def __str__(self) -> str:
        return f"{LIMITS[self.kind][1]} {self.text}"


def number_in(text: str) -> Decimal | None:
    if not (found := re.fullmatch(rf"\s*({NUMBER})\s*(%?)\s*", text)):
        return None
    sign, digits, exponent = Decimal(found[1]).as_tuple()
    shift = 2 if found[2] else 0
    return Decimal((sign, digits, int(exponent) - shift))  # A division would round at 28 digits.


def datetime_in(text: str) -> date | None:
    """A date, or a time in UTC with no zone."""
    if not re.fullmatch(ISO_DATETIME, text := text.strip()):
        return None
    try:
        value = datetime.fromisoformat(text)
        in_utc = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    except (ValueError, OverflowError):
        return None
    return in_utc if ":" in text else in_utc.date()


def format_limits(limits: Sequence[Limit]) -> str:
    if [limit.kind for limit in limits] == ["min", "max"]:
        return " to ".join(dict.fromkeys(limit.text for limit in limits))
    return " and ".join(map(str, limits))


def format_percentage(fraction: Fraction | float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    texts = (
        np.format_float_positional(float(fraction * 100), digits, fractional=False, trim="-") for digits in (5, 17)
    )
    return next(text for text in texts if text != "100" or fraction == 1) + "%"


def as_ticks(value: Value) -> np.datetime64:
    return np.datetime64(value.replace(tzinfo=None) if isinstance(value, datetime) else value, "us")
