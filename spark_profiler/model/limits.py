"""A rule's limits, and their exact comparison with a figure."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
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
MOMENT = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[-+][0-9]{2}:[0-9]{2})?)?"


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
        moment = moment_in(self.text)
        if moment is None or isinstance(moment, datetime):
            return moment
        return datetime.combine(moment, time.max if self.kind in ("max", "above") else time.min)

    def allows(self, figure: Value) -> bool | None:
        """None if one is a number and the other is not."""
        if isinstance(figure, date | np.datetime64):
            return bool(self.compare(as_ticks(figure), as_ticks(self.instant))) if self.instant else None
        if self.number is None or not isinstance(figure, int | float | Decimal | Fraction):
            return None
        # A float counts as the decimal that it prints as, so that 0.1 is at most 0.1.
        return self.compare(Fraction(repr(figure) if isinstance(figure, float) else figure), Fraction(self.number))

    def __str__(self) -> str:
        return f"{LIMITS[self.kind][1]} {self.text}"


def number_in(text: str) -> Decimal | None:
    if not (found := re.fullmatch(rf"\s*({NUMBER})\s*(%?)\s*", text)):
        return None
    sign, digits, exponent = Decimal(found[1]).as_tuple()
    return Decimal((sign, digits, int(exponent) - 2 * bool(found[2])))  # a division would round at 28 digits


def moment_in(text: str) -> date | None:
    """A date, or a time in UTC with no zone."""
    if not re.fullmatch(MOMENT, text := text.strip()):
        return None
    try:
        moment = datetime.fromisoformat(text)
        in_utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    return in_utc if ":" in text else in_utc.date()


def spelled_limits(limits: Sequence[Limit]) -> str:
    if [limit.kind for limit in limits] == ["min", "max"]:
        return " to ".join(dict.fromkeys(limit.text for limit in limits))
    return " and ".join(map(str, limits))


def format_percentage(share: Fraction | float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    texts = (np.format_float_positional(float(share * 100), digits, fractional=False, trim="-") for digits in (5, 17))
    return next(text for text in texts if text != "100" or share == 1) + "%"


def as_ticks(moment: Value) -> np.datetime64:
    return np.datetime64(moment.replace(tzinfo=None) if isinstance(moment, datetime) else moment, "us")
