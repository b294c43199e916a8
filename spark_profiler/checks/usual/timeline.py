"""When the runs were made: how far apart they are, and which of them share a day of the week or a time of day."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spark_profiler.model.usual import EARLIER_DAYS

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.int64]

WEEK = 7

_TUESDAY, _THURSDAY, _FRIDAY_TO_SUNDAY = 2, 4, (5, 6, 0)
_MINUTE = 1 / (24 * 60)
_LEAST_DATED_GAP = 10 * _MINUTE
_LEAST_DAILY_GAP = 0.6
_NEAR_MIDNIGHT = 60 * _MINUTE
_SHORTEST_STEP, _LONGEST_STEP = 0.1, 14
_LATEST_RUNS = 70
_MOST_RELOADS = 2
_CLEARLY_BETTER = 0.1


class Timeline(NamedTuple):
    """The past runs that judge a run, and last that run itself. `positions` are their places among all the runs.

    `times` are counted in the usual gap between two runs. Runs in the same one of the `slots` are expected to be alike:
    they share the day of the week or, if there are several runs a day, the time of day. All runs span `days`.
    """

    positions: Indexes
    times: Floats
    weekdays: Indexes
    slots: Indexes
    days: float

    @classmethod
    def of(cls, moments: Sequence[datetime], volumes: Floats | None = None) -> Self:
        """There must be at least two moments, in order.

        `volumes` are the rows of each run, or NaN if it failed. They tell the weekday where the moments leave a doubt.
        """
        days = _local_days(moments)
        gap = float(np.median(np.diff(days)))
        is_replay = gap < _LEAST_DATED_GAP
        if is_replay:
            # Such runs are a replay of loads without their dates, so each counts as the day after the one before.
            days, gap = np.arange(0.5, len(moments), dtype=np.float64), 1.0
        if gap >= _LEAST_DAILY_GAP:
            days = _whole_days(days)
            if volumes is not None:
                for position, shift in _possible_reloads(volumes) if is_replay else _changes_of_dating(moments):
                    days[position:] -= shift if _fits_earlier(days, volumes, position, shift) else 0
            weekdays = slots = days.astype(np.int64) % WEEK
        else:
            runs_a_day = round(1 / gap)
            turns = days * runs_a_day
            slots = np.rint(turns - _usual_phase(turns)).astype(np.int64) % runs_a_day
            weekdays = days.astype(np.int64) % WEEK
        # A trend says little of what follows a long pause, so it is not carried all the way across.
        steps = np.clip(np.diff(days, prepend=days[0]) / gap, _SHORTEST_STEP, _LONGEST_STEP)
        kept = _most_telling(slots)
        return cls(kept, np.cumsum(steps)[kept], weekdays[kept], slots[kept], float(days[-1] - days[0]))

    @property
    def is_new_part_of_week(self) -> bool:
        """Whether the last run is in the first week, and the first at its time of day on its kind of day.

        Only Tuesday to Thursday are of one kind. Weekends differ by country, and a load may be a day behind.
        """
        is_midweek = (self.weekdays >= _TUESDAY) & (self.weekdays <= _THURSDAY)
        kinds = np.where(is_midweek, _TUESDAY, self.weekdays)
        is_alike = (kinds == kinds[-1]) & (self.slots == self.slots[-1])
        return self.days < WEEK and not is_alike[:-1].any()

    def weekend(self, volumes: Floats) -> Flags:
        """The runs on the two days in a row whose volumes differ most from the others. Unknown volumes are NaN.

        The calendar cannot tell them: weekends differ by country, and many a load has the rows of the day before.
        """
        is_known = ~np.isnan(volumes)
        known, slots = np.log1p(volumes[is_known]), self.slots[is_known]
        firsts: Sequence[int] = range(WEEK)
        if (self.slots != self.weekdays).any():
            # There are several runs a day. A day of which only the night is among them is no quiet day.
            firsts = _FRIDAY_TO_SUNDAY
            known -= np.bincount(slots, known)[slots] / np.bincount(slots)[slots]

        def explained(days: Flags) -> float:
            own = days[is_known]
            if own.all() or not own.any():
                return 0.0
            return float((known[own].mean() - known[~own].mean()) ** 2 * own.sum() * (~own).sum())

        return max(((self.weekdays - first) % WEEK < 2 for first in firsts), key=explained)


def _local_days(moments: Sequence[datetime]) -> Floats:
    """The days since the year 1, on the clock of the last moment's time zone.

    A history places a run that has only a date at the very end of that day. Here it counts as made at noon.
    """
    zone = moments[-1].tzinfo
    local = [one.replace(hour=12, minute=0) if one.time() == time.max else one.astimezone(zone) for one in moments]
    return np.array([one.toordinal() + (60 * one.hour + one.minute + one.second / 60) * _MINUTE for one in local])


def _whole_days(days: Floats) -> Floats:
    """A run that is due about midnight counts for the same day at 23:58 as at 00:03."""
    usual = _usual_phase(days)
    if abs(usual) > _NEAR_MIDNIGHT:
        return np.floor(days)
    return np.floor(days + np.copysign(2 * _NEAR_MIDNIGHT, usual))


def _possible_reloads(volumes: Floats) -> Iterator[tuple[int, int]]:
    """The position after each few failed runs, and their number. The run there may be their corrected load."""
    for before, after in pairwise(np.flatnonzero(~np.isnan(volumes)).tolist()):
        if 0 < (failures := after - before - 1) <= _MOST_RELOADS:
            yield after, failures


def _changes_of_dating(moments: Sequence[datetime]) -> Iterator[tuple[int, int]]:
    """Where dates give way to times of checks, 1, and -1 for the reverse. A check may be a day after its data."""
    for position, (before, after) in enumerate(pairwise(one.time() == time.max for one in moments), start=1):
        if before != after:
            yield position, before - after


def _fits_earlier(days: Floats, volumes: Floats, position: int, shift: int) -> bool:
    """Whether the week from this position is clearly more like the one before if it is `shift` days earlier."""
    logs, weekdays = np.log1p(volumes), days.astype(np.int64) % WEEK
    by_weekday = np.full(WEEK, np.nan)
    for run in np.flatnonzero(~np.isnan(logs[:position])):
        by_weekday[weekdays[run]] = logs[run]
    week = slice(position, position + WEEK)
    as_it_is, shifted = (np.abs(logs[week] - by_weekday[(weekdays[week] - own) % WEEK]) for own in (0, shift))
    return bool(np.nansum(as_it_is - shifted) > _CLEARLY_BETTER)


def _usual_phase(turns: Floats) -> float:
    """The mean of the fractional parts, taken round the circle. It is from -0.5 to 0.5."""
    return float(np.angle(np.exp(2j * np.pi * (turns % 1)).mean()) / (2 * np.pi))


def _most_telling(slots: Indexes) -> Indexes:
    """The positions of the latest runs, and of some earlier ones in the slot of the last."""
    first = max(len(slots) - 1 - _LATEST_RUNS, 0)
    earlier = np.flatnonzero(slots[:first] == slots[-1])[-EARLIER_DAYS:]
    return np.concatenate([earlier, np.arange(first, len(slots))])
