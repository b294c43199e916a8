"""The band of each figure: a forecast that no outlier has bent, as wide as the chance of a false alarm requires."""

from typing import NamedTuple

import numpy as np

from spark_profiler.checks.usual.forecast import Forecast, Forecaster, Past
from spark_profiler.checks.usual.scales import (
    COUNTS,
    SIGNED,
    Samples,
    Scales,
    gross_changes,
    may_be_log,
    names_of,
    plain_scales,
)
from spark_profiler.checks.usual.series import LEAST_RUNS, Series, median
from spark_profiler.checks.usual.timeline import Flags, Floats, Indexes
from spark_profiler.model.usual import Band

_LEAST_NOISE = 1e-7
_LOG_PREFERENCE = 4.0
"""Faults are mostly factors, so the logarithm is taken unless the plain values have this much more evidence."""
_MOST_OUTLIERS, _OUTLIER_SPREADS = 3, 5.0
_MEDIAN_TO_DEVIATION = 1.48
_TAIL_FREEDOM = 4
"""Real figures have heavier tails than the normal distribution. They are taken to be like Student's t with this."""
_SAMPLING_FREEDOM = 30
_MOST_WIDENING = 2.0


def expected_bands(series: Series, is_watched: Flags, chances: Floats, is_broad: bool) -> list[Band | None]:
    """The band that each watched figure leaves with no more than its chance, or None while it is being learnt."""
    is_learnt = (series.learnt >= LEAST_RUNS) & (not series.timeline.is_new_part_of_week)
    bands = [None if is_learnt[row] else _held_band(series, row) for row in range(len(series.figures))]
    rows = np.flatnonzero(is_learnt & is_watched)
    if len(rows):
        lows, highs = _Bands(series, rows, chances[rows], is_broad).edges()
        for row, low, high in zip(rows.tolist(), lows.tolist(), highs.tolist(), strict=True):
            bands[row] = Band(low, high)
    return bands


def _held_band(series: Series, row: int) -> Band | None:
    """A figure that has failed for so long that its good runs are forgotten keeps its band, and is not learnt anew."""
    failures = np.flatnonzero(series.are_unusual[row])
    if not len(failures) or series.starts[row, failures[-1] :].any():
        return None
    figure, slots = series.figures[row], series.timeline.slots
    judged = [(slots[i] == slots[-1], i) for i, run in enumerate(series.runs) if figure in run.bands]
    return series.runs[max(judged)[1]].bands[figure] if judged else None


class _Streak(NamedTuple):
    """Failures of one figure that lie on a level of their own, which is `jump` above the usual one.

    `progress` is how much farther out that level has moved since its first run. `is_total` is true of a running total.
    """

    jump: float
    progress: float
    is_total: bool

    def widths(self, width: float, gross_change: float) -> tuple[float, float]:
        """How far the band reaches below and above the usual level, if it would otherwise reach `width`."""
        size = abs(self.jump)
        # A running total keeps what one odd step has added, and a new trend keeps moving on from where it first failed.
        # If either was barely unusual when it began, the band may catch up.
        if size < min(1.5 * width, gross_change) and (self.is_total or self.progress > width / 2):
            return _MOST_WIDENING * width, _MOST_WIDENING * width
        if size <= 0.6 * width:
            return width, width
        # What is nearer to the failed level than to the usual one is more of the same.
        halfway = min(width, size / 2)
        return (halfway, width) if self.jump < 0 else (width, halfway)


class _Bands:
    """The bands of those `rows` of the series that have enough runs."""

    def __init__(self, series: Series, rows: Indexes, chances: Floats, is_broad: bool) -> None:
        self._series, self._rows, self._chances = series, rows, chances
        self._names, self._samples = names_of(series, rows), Samples(series, rows, is_broad)
        volumes = series.related("row_count", rows[:1])[0]
        volumes[~series.are_used[rows[0]]] = np.nan
        self._forecaster = Forecaster(series.timeline, series.timeline.weekend(volumes))
        self._scales, self._past, self._forecast = self._choose_scales()

    def edges(self) -> tuple[Floats, Floats]:
        with_outliers = self._forecast.copy()
        is_in_doubt = self._drop_outliers()
        scales = self._scales
        centres, lows, highs = self._after_failures()
        if is_in_doubt.any():
            widths = self._widths(with_outliers)
            lows = np.where(is_in_doubt, np.minimum(lows, with_outliers.centre - widths), lows)
            highs = np.where(is_in_doubt, np.maximum(highs, with_outliers.centre + widths), highs)
        return self._with_tolerances(scales.back(centres), scales.back(lows), scales.back(highs))

    def _past_on(self, scales: Scales, rows: Indexes) -> Past:
        series = self._series
        values = scales.forward(series.values[rows])
        return Past(values, series.are_used[rows], series.starts[rows], np.full(len(rows), _LEAST_NOISE))

    def _choose_scales(self) -> tuple[Scales, Past, Forecast]:
        """Take the logarithm of what grows by a factor, and the plain values of what grows by an amount."""
        plain = plain_scales(self._series, self._rows)
        scales = plain._replace(is_log=may_be_log(self._series, self._rows, plain))
        past = self._past_on(scales, self._rows)
        forecast = self._forecaster.forecast(past)
        # The two scales differ only for a series that moves.
        moving = np.flatnonzero(scales.is_log & (_ranges(past) > 0.2) & (forecast.wanders > 0.5))
        if len(moving):
            other = self._forecaster.forecast(self._past_on(plain.take(moving), self._rows[moving]))
            # The evidence of the two compares only after the logarithm's change of variable is allowed for.
            stretch = np.mean(past.values[moving], axis=1, where=past.are_used[moving]) - np.log(plain.unit[moving])
            is_plain = other.evidence > forecast.evidence[moving] - other.freedom * stretch + _LOG_PREFERENCE
            scales.is_log[moving[is_plain]] = False
            forecast.put(moving[is_plain], other.take(is_plain))
        return scales, self._past_on(scales, self._rows), forecast

    def _drop_outliers(self) -> Flags:
        """Forget gross outliers that no band stopped, such as a bad load while the figure was being learnt.

        It returns where the only past run of today's slot was dropped, which may as well have been usual for its slot.
        """
        past, forecast, slots = self._past, self._forecast, self._series.timeline.slots
        in_slot = past.are_used & (slots == slots[-1])
        is_lone = in_slot & (in_slot.sum(axis=1, keepdims=True) == 1)
        gross = gross_changes(self._names, self._scales, forecast.centre)
        gross = np.where(np.isfinite(gross), gross, np.abs(median(past.values, past.are_used)))
        suspects = np.flatnonzero(_ranges(past) > gross / 2)
        for _ in range(_MOST_OUTLIERS):
            suspects = suspects[forecast.freedom[suspects] >= LEAST_RUNS - 1]
            own, limits = past.take(suspects), gross[suspects, None]
            misses, scaled = map(np.abs, self._forecaster.misses(own, forecast.take(suspects)))
            is_worst = np.arange(len(slots)) == scaled.argmax(axis=1, keepdims=True)
            noise = _MEDIAN_TO_DEVIATION * median(scaled, own.are_used & ~is_worst)[:, None]
            is_outlier = is_worst & (scaled > _OUTLIER_SPREADS * noise) & (misses > limits / 2)
            # A run that is alone in its slot can pass for the slot's own level, however wrong it was.
            is_outlier |= is_lone[suspects] & (misses > 1.5 * limits)
            is_outlier &= own.are_used & ~own.starts
            past.are_used[suspects] &= ~is_outlier
            suspects = suspects[is_outlier.any(axis=1)]
            if not len(suspects):
                break
            forecast.put(suspects, self._forecaster.forecast(past.take(suspects)))
        return (is_lone & ~past.are_used).any(axis=1)

    def _widths(self, forecast: Forecast) -> Floats:
        """How far each band reaches from its centre, on its scale."""
        from scipy.special import ndtri, stdtrit  # It takes 0.2 s to load, which a check without this rule is spared.

        scales, spread, freedom = self._scales, forecast.spread, forecast.freedom
        expected = scales.back(forecast.centre)
        known = self._samples.tolerances(expected)
        per_unit = np.where(scales.is_share, 1, 1 / np.where(scales.is_log, expected + scales.offset, scales.unit))
        sampling, small_load = known.sampling * per_unit, known.small_load * per_unit
        spread = np.hypot(spread, small_load)
        # A share that varies no more than sampling explains has a spread that is known, however short its past.
        extra = np.where(scales.is_share & (spread < 2 * sampling), _SAMPLING_FREEDOM, 0)
        spread = np.sqrt((freedom * spread**2 + extra * sampling**2) / (freedom + extra))
        freedom = freedom + extra
        # Sampling gives a share no heavy tails, so a column that never had a NULL has none.
        own_spread = np.where(scales.is_share, np.minimum(spread, forecast.spread), spread)

        tail = 1 - self._chances / 2
        normal = stdtrit(freedom, tail) * spread
        heavy_freedom = 1 / (1 / freedom + 1 / _TAIL_FREEDOM)
        heavy = stdtrit(heavy_freedom, tail) * np.sqrt(1 - 2 / _TAIL_FREEDOM) * own_spread
        gross = gross_changes(self._names, scales, forecast.centre)
        return np.maximum.reduce([normal, np.minimum(heavy, gross), ndtri(tail) * sampling])

    def _after_failures(self) -> tuple[Floats, Floats, Floats]:
        """The centres, lows and highs on the scale. They differ from the forecast's in a streak of failures.

        A streak is fitted as a level of its own. So it still tells where the trend has gone, and never becomes usual.
        """
        streaks = self._series.streaks[self._rows]
        centres, widths = self._forecast.centre.copy(), self._widths(self._forecast)
        lows, highs = centres - widths, centres + widths
        if not streaks.any():
            return centres, lows, highs
        shifted, is_level = self._with_streaks(streaks)
        level_widths, gross = self._widths(shifted), gross_changes(self._names, self._scales, centres)
        for index in np.flatnonzero(streaks.any(axis=1)).tolist():
            first = streaks[index].argmax()
            # A forecast grows less sure with each run that it cannot learn from, which must not let the fault in.
            below = above = min(widths[index], _MOST_WIDENING * self._width_in(index, first))
            if is_level[index]:
                jump = shifted.jump[index]
                centres[index] = shifted.centre[index] - jump
                progress = (shifted.centre[index] - self._past.values[index, first]) * np.sign(jump)
                streak = _Streak(jump, progress, is_total=shifted.wanders[index] > 0.9)
                below, above = streak.widths(min(below, level_widths[index]), gross[index])
            lows[index], highs[index] = centres[index] - below, centres[index] + above
        return centres, lows, highs

    def _with_streaks(self, streaks: Flags) -> tuple[Forecast, Flags]:
        """The forecasts if each streak were a new level, and where it is one. Failures that differ widely are none."""
        past, shifted = self._past, self._forecast.copy()
        is_fitted = (streaks.sum(axis=1) > 1) & (np.isfinite(past.values) | ~streaks).all(axis=1)
        starts = past.starts | (streaks & (streaks.cumsum(axis=1) == 1))
        with_streaks = past._replace(are_used=past.are_used | streaks, starts=starts)
        shifted.put(is_fitted, self._forecaster.forecast(with_streaks.take(is_fitted)))
        return shifted, is_fitted & (shifted.spread < 1.5 * self._forecast.spread)

    def _width_in(self, index: int, run: int) -> float:
        """Half the width of the band that a past run was judged by, on the scale. It is infinite if that is unknown."""
        band = self._series.runs[run].bands.get(self._series.figures[self._rows[index]])
        if band is None:
            return np.inf
        ((low, high),) = self._scales.take(np.array([index])).forward(np.array([band]))
        return float(high - low) / 2 if high > low else np.inf

    def _with_tolerances(self, expected: Floats, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """The edges, with room for changes that are too small to matter, and within what the figure can be."""
        _, _, least, one_row = self._samples.tolerances(expected)
        is_deviation = self._names == "std_dev"
        lows = np.minimum(np.where(is_deviation, lows, lows - one_row), expected - least)
        highs = np.maximum(np.where(is_deviation, np.hypot(highs, one_row), highs + one_row), expected + least)
        is_share, is_count = self._scales.is_share, np.isin(self._names, list(COUNTS))
        lows, highs = np.where(is_count, np.ceil(lows - 1e-6), lows), np.where(is_count, np.floor(highs + 1e-6), highs)
        # The angle of a share makes too much of the difference between a few NULLs and none.
        lows = np.where(is_share, lows - 1.5 / self._samples.count, lows)
        highs = np.where(is_share, np.minimum(highs + 0.5 / self._samples.count, 1), highs)
        largest = np.finfo(float).max
        lowest = np.where(np.isin(self._names, list(SIGNED)), -largest, 0)
        return np.clip(lows, lowest, largest) + 0.0, np.clip(highs, lowest, largest) + 0.0


def _ranges(past: Past) -> Floats:
    """The difference between each series' greatest and least used value."""
    used = np.where(past.are_used, past.values, np.nan)
    return np.nanmax(used, axis=1) - np.nanmin(used, axis=1)
