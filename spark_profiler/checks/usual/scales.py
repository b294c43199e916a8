"""What is known of each kind of figure before any history: its scale, its sampling noise, and what change matters."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from spark_profiler.checks.usual.series import Series, median
from spark_profiler.checks.usual.timeline import Flags, Floats, Indexes
from spark_profiler.model.usual import SHARES, VALUE_FIGURES

COUNTS = frozenset({"row_count", "null_count", "distinct_count"})
SIGNED = frozenset({"mean", "minimum", "maximum"})

_COUNT_OFFSET = 10.0
"""It is added before the logarithm, so that a count may be 0, and so that 2 and 4 are not as unlike as 200 and 400."""
_MOST_LOG_STEP = 0.3
_LARGEST_EXPONENT = 700
_MOST_REACH = 100
"""Amounts have long tails. So one value may be this many times as far from the mean as the farthest usually is."""


class Scales(NamedTuple):
    """For each series, the scale on which its noise is about the same at any level.

    That is the angle of a share, the logarithm of a figure that changes by factors, and else the value in its `unit`.
    """

    is_share: Flags
    is_log: Flags
    offset: Floats
    unit: Floats

    def take(self, series: Indexes | Flags) -> "Scales":
        return Scales._make(field[series] for field in self)

    def forward(self, values: Floats) -> Floats:
        """`values` has one value or one row for each series."""
        values = values.T
        with np.errstate(all="ignore"):
            others = np.where(self.is_log, np.log(values + self.offset), values / self.unit)
            return np.where(self.is_share, np.arcsin(np.sqrt(values)), others).T

    def back(self, scaled: Floats) -> Floats:
        with np.errstate(over="ignore"):
            powers = np.exp(np.minimum(scaled, _LARGEST_EXPONENT)) - self.offset
            others = np.where(self.is_log, powers, scaled * self.unit)
        return np.where(self.is_share, np.sin(np.clip(scaled, 0, np.pi / 2)) ** 2, others)


class Tolerances(NamedTuple):
    """For each series, in the figure's own unit.

    `sampling` is the noise that drawing so many rows would give, and for a share it is an angle. `small_load` is the
    part of that which the past does not show, since today's load is smaller. A change below `least` is never unusual.
    `one_row` is how far today's most extreme value may have moved the figure by itself.
    """

    sampling: Floats
    small_load: Floats
    least: Floats
    one_row: Floats


def names_of(series: Series, rows: Indexes) -> np.ndarray:
    return np.array([series.figures[row].name for row in rows])


def plain_scales(series: Series, rows: Indexes) -> Scales:
    """The scales without any logarithm. Their units keep the squares of huge and tiny values finite."""
    names = names_of(series, rows)
    largest = np.where(series.are_used[rows], np.abs(series.values[rows]), 0).max(axis=1)
    offsets = np.where(np.isin(names, list(COUNTS)), _COUNT_OFFSET, 0)
    return Scales(np.isin(names, SHARES), np.zeros(len(rows), bool), offsets, np.where(largest > 0, largest, 1))


def may_be_log(series: Series, rows: Indexes, scales: Scales) -> Flags:
    """A mean near 0 is positive only by chance, which shows in the large factors between its runs."""
    logs, used = scales._replace(is_log=~scales.is_share).forward(series.values[rows]), series.are_used[rows]
    is_positive = (np.isfinite(logs) | ~used).all(axis=1)
    steps = np.abs(np.diff(np.where(np.isfinite(logs), logs, np.nan), axis=1))
    is_calm = ~(median(steps, used[:, 1:] & used[:, :-1]) > _MOST_LOG_STEP)
    return is_positive & ~scales.is_share & (is_calm | ~np.isin(names_of(series, rows), list(SIGNED)))


def gross_changes(names: np.ndarray, scales: Scales, centres: Floats) -> Floats:
    """On the scale, a change so large that it is more likely a fault than the heavy tail of a quiet series."""
    factors = np.select([np.isin(names, list(COUNTS)), np.isin(names, ["mean", "mean_length"])], [1.5, 2.0], 3.0)
    shares = scales.back(centres)
    more_nulls = scales.forward(shares + 0.075 * (1 - shares)) - scales.forward(shares)
    # A mean near 0 has no factor that is gross.
    plain = np.where(np.isin(names, list(COUNTS)), np.abs(centres) * (1 - 1 / factors), np.inf)
    return np.where(scales.is_share, more_nulls, np.where(scales.is_log, np.log(factors), plain))


class Samples:
    """What some series' loads are like as samples: how many values they have, and how those are spread."""

    def __init__(self, series: Series, rows: Indexes, is_broad: bool) -> None:
        """A rule that `is_broad` watches all columns, and lets small changes pass that one on a single figure won't."""
        self._names, self._is_broad = names_of(series, rows), is_broad
        used = series.on_level[rows]

        def related(name: str, figures: Collection[str]) -> Floats:
            """It is read only for the figures that need it, and is 0 for the others."""
            values, own = np.zeros(used.shape), np.isin(self._names, list(figures))
            values[own] = series.related(name, rows[own])
            return values

        nulls = related("null_ratio", {"mean", "std_dev", "mean_length"})
        counts = series.related("row_count", rows) * (1 - np.nan_to_num(nulls))
        self.count, self._usual_count = np.fmax(counts[:, -1], 1), np.fmax(median(counts, used), 1)
        deviations = related("std_dev", VALUE_FIGURES) + related("length_std_dev", {"mean_length"})
        self._deviation = np.nan_to_num(median(deviations, used))
        self._usual_reach = self._reach = np.zeros(len(rows))
        if is_broad:
            # A few odd values in a column that was constant, such as a rare flag, are no change of the column.
            self._deviation = np.where(self._deviation > 0, self._deviation, np.nan_to_num(deviations[:, -1]))
            least, mean, most = (related(name, {"mean", "std_dev"}) for name in ("minimum", "mean", "maximum"))
            reaches = np.maximum(most - mean, mean - least)
            self._usual_reach = np.nan_to_num(median(reaches, used))
            self._reach = np.minimum(np.nan_to_num(reaches[:, -1]), _MOST_REACH * self._usual_reach)

    def tolerances(self, expected: Floats) -> Tolerances:
        names, deviation = self._names, self._deviation
        per_row = np.select(
            [np.isin(names, SHARES), np.isin(names, ["mean", "mean_length"]), names == "std_dev"],
            [0.5, deviation, np.sqrt(2) * deviation],
        )
        return Tolerances(
            sampling=per_row / np.sqrt(self.count),
            small_load=per_row * np.sqrt(np.maximum(1 / self.count - 1 / self._usual_count, 0)),
            least=self._least_changes(np.abs(expected)),
            one_row=self._reach / np.where(names == "std_dev", np.sqrt(self.count), self.count),
        )

    def _least_changes(self, size: Floats) -> Floats:
        # A count that never changed may still differ by as much as that of random arrivals would.
        arrivals = np.minimum(3 * np.sqrt(size), 0.1 * size)
        least = {
            "row_count": np.maximum(arrivals, 1),
            "distinct_count": arrivals,
            "null_count": 3 + 2 * np.sqrt(size),
            "mean": 0.001 * size,
            "std_dev": 0.01 * size,
            "minimum": 0.5 * self._deviation,
            "maximum": 0.5 * self._deviation,
            "mean_length": 0.01 * size,
        }
        if self._is_broad:
            least |= dict.fromkeys(SHARES, np.full(len(size), 0.002))
            least["mean"] = np.maximum(0.1 * self._deviation, 0.01 * size)
            # A deviation that a handful of values make up can be gone with them.
            least["std_dev"] = np.maximum(0.4 * size, 2.2 * self._usual_reach / np.sqrt(self.count))
            # Numbers that are written as text gain a digit now and then, so all but short texts may change by one.
            least["mean_length"] = np.maximum(0.1 * size, np.minimum(size / 4, 1))
        return np.maximum(np.select([self._names == name for name in least], list(least.values())), 1e-9 * size)
