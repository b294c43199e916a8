"""What is known of each kind of figure before any history: its scale, its sampling noise, and what change matters."""

from typing import NamedTuple

import numpy as np

from spark_profiler.checks.usual.series import Series, median
from spark_profiler.checks.usual.timeline import Flags, Floats, Indexes

COUNTS = frozenset({"row_count", "null_count", "distinct_count"})
SIGNED = frozenset({"mean", "minimum", "maximum"})

_COUNT_OFFSET = 10.0
"""It is added before the logarithm, so that a count may be 0, and so that 2 and 4 are not as unlike as 200 and 400."""
_MOST_LOG_STEP = 0.3
_LARGEST_EXPONENT = 700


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
    """

    sampling: Floats
    small_load: Floats
    least: Floats


def names_of(series: Series, rows: Indexes) -> np.ndarray:
    return np.array([series.figures[row].name for row in rows])


def plain_scales(series: Series, rows: Indexes) -> Scales:
    """The scales without any logarithm. Their units keep the squares of huge and tiny values finite."""
    names = names_of(series, rows)
    largest = np.where(series.are_used[rows], np.abs(series.values[rows]), 0).max(axis=1)
    offsets = np.where(np.isin(names, list(COUNTS)), _COUNT_OFFSET, 0)
    return Scales(names == "null_ratio", np.zeros(len(rows), bool), offsets, np.where(largest > 0, largest, 1))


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
    more_nulls = scales.forward(shares + 0.06 * (1 - shares)) - scales.forward(shares)
    # A mean near 0 has no factor that is gross.
    plain = np.where(np.isin(names, list(COUNTS)), np.abs(centres) * (1 - 1 / factors), np.inf)
    return np.where(scales.is_share, more_nulls, np.where(scales.is_log, np.log(factors), plain))


def tolerances(series: Series, rows: Indexes, expected: Floats, is_broad: bool) -> Tolerances:
    """A rule that `is_broad` watches all columns, and lets small changes pass that one on a single figure would not."""
    names, used, size = names_of(series, rows), series.on_level[rows], np.abs(expected)
    counts = series.related("row_count", rows)
    of_values = np.flatnonzero(~np.isin(names, [*COUNTS, "null_ratio"]))
    counts[of_values] *= 1 - np.nan_to_num(series.related("null_ratio", rows[of_values]))
    count = np.fmax(counts[:, -1], 1)
    usual_count = np.fmax(median(counts, used), 1)

    deviation = np.zeros(len(rows))
    for spread, figures in (("std_dev", ["std_dev", *SIGNED]), ("length_std_dev", ["mean_length"])):
        own = np.flatnonzero(np.isin(names, figures))
        deviations = series.related(spread, rows[own])
        deviation[own] = np.nan_to_num(median(deviations, used[own]))
        if is_broad:
            # A few odd values in a column that was constant, such as a rare flag, are no change of the column.
            deviation[own] = np.where(deviation[own] > 0, deviation[own], np.nan_to_num(deviations[:, -1]))

    per_row = np.select(
        [names == "null_ratio", np.isin(names, ["mean", "mean_length"]), names == "std_dev"],
        [0.5, deviation, np.sqrt(2) * deviation],
    )
    # A count that never changed may still differ by as much as that of random arrivals would.
    arrivals = np.minimum(3 * np.sqrt(size), 0.1 * size)
    # Numbers that are written as text gain a digit now and then, so a length may change by one unless it is short.
    least = {
        "row_count": np.maximum(arrivals, 1),
        "distinct_count": arrivals,
        "null_count": 3 + 2 * np.sqrt(size),
        "null_ratio": np.full(len(rows), 0.002 if is_broad else 0.0),
        "mean": np.maximum(0.1 * deviation, 0.01 * size) if is_broad else 0.001 * size,
        "std_dev": (0.4 if is_broad else 0.01) * size,
        "minimum": 0.5 * deviation,
        "maximum": 0.5 * deviation,
        "mean_length": np.maximum(0.1 * size, np.minimum(size / 4, 1)) if is_broad else 0.01 * size,
    }
    return Tolerances(
        sampling=per_row / np.sqrt(count),
        small_load=per_row * np.sqrt(np.maximum(1 / count - 1 / usual_count, 0)),
        least=np.maximum(np.select([names == name for name in least], list(least.values())), 1e-9 * size),
    )
