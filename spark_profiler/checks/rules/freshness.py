"""The rule that data is not late."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec.structs import force_setattr

from spark_profiler.checks.rules.base import BaseRule, HoldsNoValues, Largest, Measurements
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.durations import duration_in, format_duration, from_micros, to_micros
from spark_profiler.model.verdicts import Outcome

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn

CLOCK_SKEW = timedelta(minutes=5)
"""The clock that stamped the rows may be this far ahead of ours. Any later time is in the future."""

_EARLIEST = to_micros(datetime(1, 1, 3, tzinfo=UTC))  # Python can still apply any time zone to it.


class _HasMostAge(BaseRule, frozen=True, kw_only=True):
    """It lets the required `max` follow the optional `column`."""

    max: str


class Freshness(HoldsNoValues, _HasMostAge, frozen=True, tag="freshness"):
    """A rule that the column's newest time, or else the table's last change of data, is at most `max` old.

    `max` is a duration such as "26 hours". Times in the future do not count. A date counts until the end of its day.
    Dates, and times without an offset, are in the `time_zone`.
    """

    column: ColumnName | None = None
    time_zone: str = "UTC"

    def __post_init__(self) -> None:
        if isinstance(self.max, timedelta) and self.max > timedelta():
            force_setattr(self, "max", format_duration(self.max))
        elif not isinstance(self.max, str):
            force_setattr(self, "max", str(self.max))
        super().__post_init__()
        if not duration_in(self.max):
            raise self.refusal(f"max {self.max!r:.60} is not a duration; write one such as 26 hours, 90 min or 2 days")
        try:
            ZoneInfo(self.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise self.refusal(f"{self.time_zone!r:.60} is not a time zone; write one such as Europe/Paris") from None
        if self.column is None and (self.where or self.by):
            raise self.refusal("the last change is that of the whole table; name a column, or leave out where and by")

    @property
    def max_age(self) -> timedelta:
        return duration_in(self.max) or timedelta()

    @property
    def column_names(self) -> tuple[ColumnName, ...]:
        return () if self.column is None else (self.column,)

    @property
    def needs_last_change(self) -> bool:
        return self.column is None

    def aggregates(self, columns: "Sequence[CheckedColumn]", at: datetime) -> list[Largest]:
        """A single time far in the future, such as the year 9999, must not make a late table look fresh."""
        if not columns:
            return []
        times, latest = columns[0].times(), at + CLOCK_SKEW
        on_the_clock = latest.astimezone(ZoneInfo(self.time_zone)).replace(tzinfo=UTC)
        return [
            Largest(times.instants, up_to=to_micros(latest)),
            Largest(times.clock_times, up_to=to_micros(on_the_clock)),
            Largest(times.days, up_to=to_micros(on_the_clock)),
        ]

    def evaluate(self, measured: Measurements) -> Outcome:
        if self.column is None:
            if measured.changed_at is None:
                return self.no_data("no change of its data is on record, other than in the future")
            return self._outcome_for(measured.changed_at, f"changed {self._format(measured.changed_at)}", measured.at)
        newest = max(self._newest_times(measured), default=None)
        if newest is None:
            return self.no_data("it has no time, or only times in the future")
        return self._outcome_for(*newest, measured.at)

    def describe(self) -> str:
        return f"at most {self.max.strip()} old"

    def _newest_times(self, measured: Measurements) -> Iterator[tuple[datetime, str]]:
        """The newest of each kind in UTC, with its text. A column of text may have all three kinds."""
        zone = ZoneInfo(self.time_zone)
        instant, clock_time, day = (
            None if micros is None else from_micros(max(micros, _EARLIEST)) for micros in measured.aggregates
        )
        if instant:
            yield instant, self._format(instant)
        if clock_time:
            # An hour that the end of summer time repeats counts as its first, so that nothing looks fresher than it is.
            instant = clock_time.replace(tzinfo=zone).astimezone(UTC)
            yield instant, self._format(instant)
        if day:
            yield datetime.combine(day, time.max, zone).astimezone(UTC), day.date().isoformat()

    def _format(self, instant: datetime) -> str:
        return instant.astimezone(ZoneInfo(self.time_zone)).isoformat(" ", "seconds")

    def _outcome_for(self, newest: datetime, shown: str, at: datetime) -> Outcome:
        """The figure is the age in hours."""
        age = max(at.astimezone(UTC) - newest, timedelta())
        found = f"{format_duration(age, most_parts=2)} old ({shown})"
        hours = age / timedelta(hours=1)
        return self.outcome(age <= self.max_age, found, shows_data=self.column is not None, metric=hours)
