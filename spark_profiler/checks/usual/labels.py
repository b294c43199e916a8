"""Which columns label their rows and do not measure them. The mean of an id or of a month is never usual or unusual."""

import re

import numpy as np

from spark_profiler.checks.usual.series import Series, latest
from spark_profiler.checks.usual.timeline import WEEK, Flags, Floats

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IDS = frozenset({"id", "key", "pk", "fk", "sk"})
_CALENDAR = frozenset({"quarter", "month", "week", "weekday", "day", "dow", "dayofweek", "dayofmonth", "dayofyear"})
_DAYS_IN_YEAR, _MONTHS = 366, 12
_MOSTLY = 0.75


def are_labels(series: Series, whole_columns: set[str]) -> Flags:
    """For each figure, whether it is the mean, deviation or mean length of an id, a counter or a part of the date.

    `whole_columns` are those that hold integers.
    """
    labels = np.zeros(len(series.figures), bool)
    for row, (name, column, _) in enumerate(series.figures):
        if name == "mean_length":
            labels[row] = _names_calendar_part(column)
        elif name in ("mean", "std_dev"):
            labels[row] = column in whole_columns and _words(column)[-1] in _IDS

    rows = np.flatnonzero([figure.name == "mean" for figure in series.figures])
    columns = [series.figures[row].column for row in rows.tolist()]
    least, most, used = series.related("minimum", rows), series.related("maximum", rows), series.are_used[rows]
    is_whole = np.array([column in whole_columns for column in columns], bool)
    is_named = np.array([_names_calendar_part(column) for column in columns], bool) & (most[:, -1] <= _DAYS_IN_YEAR)
    by_values = _are_counters(least, most, used) | (is_whole & (is_named | _are_calendar_parts(least, most, used)))
    found = {column for column, is_label in zip(columns, by_values, strict=True) if is_label}
    return labels | [figure.column in found and figure.name in ("mean", "std_dev") for figure in series.figures]


def _words(column: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(column)] or [""]


def _names_calendar_part(column: str) -> bool:
    """That is true of ship_month and day_of_week, and not of visits_per_day."""
    words = [word for word in _words(column) if word not in ("name", "number", "num", "no")] or [""]
    return (words[-1] in _CALENDAR and "per" not in words) or words[:2] == ["day", "of"]


def _are_counters(least: Floats, most: Floats, used: Flags) -> Flags:
    """Each load has many values, and begins where the one before it ended."""
    pairs = used[:, 1:] & used[:, :-1]
    follows = (least[:, 1:] >= most[:, :-1]) & (most[:, 1:] > least[:, 1:])
    return (follows & pairs).sum(axis=1) > _MOSTLY * np.maximum(pairs.sum(axis=1), 2)


def _are_calendar_parts(least: Floats, most: Floats, used: Flags) -> Flags:
    """Each load has one value, which stays, goes up a little, or starts again. Today's is such a step too."""
    with_today = used.copy()
    with_today[:, -1] = True
    is_single = ((least == most) | ~with_today).all(axis=1)
    before, after = least[:, :-1], least[:, 1:]
    is_small_step = ((after >= before) & (after <= before + WEEK)) | ((after < before) & (after >= 0) & (after <= WEEK))
    pairs = used[:, 1:] & used[:, :-1]
    is_onward = (after > before) | ((before == _MONTHS) & (after == 1))
    ups, downs = ((pairs & change).sum(axis=1) for change in (is_onward, (after < before) & ~is_onward))
    goes_round = (is_small_step | ~pairs).all(axis=1) & (ups > 2 * downs)
    last, today = latest(least, used), least[:, -1]
    is_next = (today == last + 1) | ((last == _MONTHS) & (today == 1))
    is_near = ((today >= last) & (today <= last + WEEK)) | ((today >= 0) & (today <= WEEK))
    return is_single & ((goes_round & is_near) | (is_next & (ups + downs == 0)))
