"""The date or time that a user gives to a run."""

from contextlib import suppress
from datetime import UTC, date, datetime, time

from spark_profiler.model.errors import RequestError

_YEARS = range(1900, 9000)  # Spark refuses to write earlier times, and arithmetic on later ones may overflow.


def parse_run_time(given: object) -> date | None:
    """Return a plain date, or a time with its zone. A time without an offset is in UTC, as it is in rules."""
    if given is None:
        return None
    parsed = _from_text(given.strip()) if isinstance(given, str) else given
    if not (isinstance(parsed, date) and parsed.year in _YEARS):
        raise RequestError(f"at={given!r:.60} is no date or time; write it as 2026-06-01 or 2026-06-01T05:30+02:00.")
    return parsed.replace(tzinfo=UTC) if isinstance(parsed, datetime) and parsed.utcoffset() is None else parsed


def end_of(at: date) -> datetime:
    """A plain date is a whole day in UTC, and a run of that day counts as made at its end."""
    return at if isinstance(at, datetime) else datetime.combine(at, time.max, UTC)


def time_of_judging(at: date | None, now: datetime) -> datetime:
    """The time from which the age of data is counted. A day that is not yet over has lasted only until now."""
    if at is None:
        return now
    return at if isinstance(at, datetime) else min(end_of(at), now)


def _from_text(text: str) -> date | None:
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(text)
    return None
