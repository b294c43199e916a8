"""Which columns label their rows and do not measure them. The mean of an id or of a month is never usual or unusual."""

import re
from itertools import pairwise

import numpy as np

from spark_profiler.checks.usual.series import Series, latest
from spark_profiler.checks.usual.timeline import WEEK, Flags, Floats

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IDS = frozenset({"id", "key", "pk", "fk", "sk"})
_CALENDAR = {"quarter": 4, "month": 12, "week": 53, "day": 31, "dayofmonth": 31, "dayofyear": 366}
_CALENDAR |= dict.fromkeys(("weekday", "dow", "dayofweek"), WEEK)
"""The greatest value of each part of the date."""
_MOSTLY = 0.75
_LEAST_CHANGE_OF_UNIT = 1.5


def are_labels(series: Series, whole_columns: set[str]) -> Flags:
    """For each figure, whether it is the mean, deviation or mean length of an id, a counter or a part of the date.

    `whole_columns` are those that hold integers. A label must look like one both in the past and today, or else a
    fault could exempt itself.
    """
    labels = np.zeros(len(series.figures), bool)
    for row, (name, column, _) in enumerate(series.figures):
        if name == "mean_length":
            labels[row] = _calendar_part(column) in _CALENDAR
        elif name in ("mean", "std_dev"):
            labels[row] = column in whole_columns and _words(column)[-1] in _IDS

    rows = np.flatnonzero([figure.name == "mean" for figure in series.figures])
    least, most, used = series.related("minimum", rows), series.related("maximum", rows), series.are_used[rows]
    counters, with_today = _are_counters(least, most, used), used.copy()
    with_today[:, -1] = True
    found = set()
    for index, row in enumerate(rows.tolist()):
        column, own = series.figures[row].column, with_today[index]
        if counters[index] or (column in whole_columns and _is_calendar(column, least[index, own], most[index, own])):
            found.add(column)
    return labels | [figure.column in found and figure.name in ("mean", "std_dev") for figure in series.figures]


def _words(column: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(column)] or [""]


def _calendar_part(column: str) -> str:
    """The part of the date that a name may stand for: "month" for ship_month, and none for visits_per_day."""
    words = [word for word in _words(column) if word not in ("name", "number", "num", "no")] or [""]
    if words[-3:-1] == ["day", "of"]:
        return "".join(words[-3:])
    return "" if "per" in words else words[-1]


def _are_counters(least: Floats, most: Floats, used: Flags) -> Flags:
    """Each load has many values, and begins where the one before it ended. Today's goes on from there, in that unit."""
    pairs = used[:, 1:] & used[:, :-1]
    follows = (least[:, 1:] >= most[:, :-1]) & (most[:, 1:] > least[:, 1:])
    has_counted = (follows & pairs).sum(axis=1) > _MOSTLY * np.maximum(pairs.sum(axis=1), 2)
    # A gap moves the start, and a large load widens the range. Only another unit does both.
    ranges = most - least
    has_leapt = least[:, -1] > _LEAST_CHANGE_OF_UNIT * latest(most, used)
    has_widened = ranges[:, -1] > _LEAST_CHANGE_OF_UNIT * np.where(used, ranges, 0).max(axis=1)
    return has_counted & (most[:, -1] >= latest(least, used)) & ~(has_leapt & has_widened)


def _is_calendar(column: str, least: Floats, most: Floats) -> bool:
    """Whether a column of integers is a part of the date, by its name or else by its one value in each load."""
    part = _calendar_part(column)
    if part in _CALENDAR and (most <= _CALENDAR[part]).all():
        return True
    return bool((least == most).all()) and _moves_like_a_date(least.tolist())


def _moves_like_a_date(values: list[float]) -> bool:
    """The last value is today's. A day moves on by up to a week, and now and then starts again."""
    changes = [(before, after) for before, after in pairwise(values) if before != after]
    if len(set(values[:-1])) <= 1:
        # This is the first new year or month that the history sees.
        return any(after == before + 1 or (before, after) == (12, 1) for before, after in changes)
    onward = sum(0 < after - before <= WEEK or (before, after) == (12, 1) for before, after in changes)
    restarts = sum(0 <= after <= WEEK and after < before <= _CALENDAR["dayofyear"] for before, after in changes)
    restarts -= changes.count((12, 1))
    return onward + restarts == len(changes) and onward > restarts
