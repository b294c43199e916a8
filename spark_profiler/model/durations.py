"""Lengths of time, as users write and read them, and as Spark counts them since 1970."""

import re
from datetime import UTC, datetime, timedelta

import msgspec

from spark_profiler.model.wording import pluralise

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_UNITS = {
    "week": timedelta(weeks=1),
    "day": timedelta(days=1),
    "hour": timedelta(hours=1),
    "minute": timedelta(minutes=1),
    "second": timedelta(seconds=1),
}
_SHORT_NAMES = {"w": "week", "wk": "week", "d": "day", "h": "hour", "hr": "hour", "m": "minute", "min": "minute"}
_SHORT_NAMES |= {"s": "second", "sec": "second"}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)\s*([a-z]+)(?:,\s+|\s+and\s+|\s*)")


def duration_in(text: str) -> timedelta | None:
    """Read "26 hours", "1d 2h" or ISO's "PT26H". Months and years have no fixed length, and are not understood."""
    text = text.strip().lower()
    try:
        if text.startswith("p"):
            return msgspec.convert(text, timedelta)
        if not text or _PART.sub("", text):
            return None
        return sum((float(number) * _unit_named(name) for number, name in _PART.findall(text)), timedelta())
    except (KeyError, OverflowError, msgspec.ValidationError):
        return None


def _unit_named(name: str) -> timedelta:
    singular = name.removesuffix("s") if len(name) > 2 else name  # "ms" is not the plural of a minute.
    return _UNITS[_SHORT_NAMES.get(singular, singular)]


def format_duration(duration: timedelta, most_parts: int | None = None) -> str:
    """Such as "1 day 2 hours". Whatever is left after the `most_parts` largest units is cut off."""
    parts = []
    for name in ("day", "hour", "minute", "second"):
        count, duration = divmod(duration, _UNITS[name])
        if count:
            parts.append(pluralise(count, name).replace(",", ""))
    return " ".join(parts[:most_parts]) or "0 seconds"


def to_micros(instant: datetime) -> int:
    return (instant - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND
