"""Forecasts of the last value of many series that share a timeline.

A series is a level, a drift, a weekly or daily cycle, and noise. Nobody can tell how large each part is from ten runs,
so a grid of models is tried, and their forecasts are averaged by how well each explains the past. Each model is a
Gaussian process with an unknown level and an unknown size of noise. Its covariance depends only on the timeline, so one
matrix inversion serves all series.

Whatever a series must not learn from is a regressor: a run that is left out has one that is 1 for that run only, and a
new level has one that is 1 from its first run on. The last run is left out too, and its coefficient gives the forecast.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spark_profiler.checks.usual.timeline import Flags, Floats, Indexes, Timeline


class _Drift(NamedTuple):
    """Standard deviations, in units of the noise: of the slope, and of a step's change in level and in slope."""

    slope: float
    walk: float
    bend: float
    prior: float


class _Cycle(NamedTuple):
    """Standard deviations, in units of the noise: of the weekend's effect, and of each slot's."""

    weekend: float
    slot: float
    prior: float


_DRIFTS = (
    _Drift(0, 0, 0, prior=4),
    _Drift(0.15, 0, 0, prior=1),
    _Drift(1, 0, 0, prior=1),
    _Drift(30, 0, 0, prior=0.5),
    _Drift(0.05, 0.35, 0, prior=1),
    _Drift(1, 1.5, 0, prior=0.5),
    _Drift(300, 10, 0, prior=0.5),
    _Drift(3, 0, 0.1, prior=0.3),
    _Drift(100, 3, 2, prior=0.1),
)
_CYCLES = (
    _Cycle(0, 0, prior=4),
    _Cycle(15, 0, prior=1),
    _Cycle(3, 1, prior=1),
    _Cycle(15, 4, prior=4),
    _Cycle(60, 40, prior=2),
)
_MODELS = [(drift, cycle) for drift in _DRIFTS for cycle in _CYCLES]
_LOG_PRIORS = np.log([drift.prior * cycle.prior for drift, cycle in _MODELS])
_WANDERS = np.array([drift.walk >= 1 or drift.bend > 0 for drift, _ in _MODELS])


class Forecast(NamedTuple):
    """Each field has a number for each series.

    The last value is expected at `centre`, with a standard deviation of `spread` on `freedom` degrees of freedom.
    `evidence` is the log likelihood of the past, and `best` the index of the likeliest model. `wanders` is the
    probability that the series keeps its changes, as a running total does. `jump` is the size of its latest new level.
    """

    centre: Floats
    spread: Floats
    freedom: Floats
    evidence: Floats
    best: Floats
    wanders: Floats
    jump: Floats

    def take(self, series: Indexes | Flags) -> "Forecast":
        return Forecast._make(field[series] for field in self)

    def copy(self) -> "Forecast":
        return Forecast._make(field.copy() for field in self)

    def put(self, series: Indexes | Flags, others: "Forecast") -> None:
        for field, other in zip(self, others, strict=True):
            field[series] = other


class Past(NamedTuple):
    """Arrays with a row for each series and a column for each run of the timeline.

    Only the values that `are_used` count, which the last never does. A used run among the `starts` begins a new level.
    No series is taken to have less noise than its `least_noise`, which must not be 0.
    """

    values: Floats
    are_used: Flags
    starts: Flags
    least_noise: Floats

    def take(self, series: Indexes | Flags) -> "Past":
        return Past._make(field[series] for field in self)


class Forecaster:
    """The models of one timeline."""

    def __init__(self, timeline: Timeline, weekend: Flags) -> None:
        covariances = np.array(list(_covariances(timeline, weekend)))
        inverses = np.linalg.inv(covariances)
        # The unknown level is projected out, as in restricted maximum likelihood.
        sums, totals = inverses.sum(axis=2), inverses.sum(axis=(1, 2))
        self._precisions = inverses - sums[:, :, None] * sums[:, None, :] / totals[:, None, None]
        self._log_sizes = np.linalg.slogdet(covariances)[1] + np.log(totals)
        # These have the products of the precisions with every possible regressor: first single runs, and then levels.
        self._by_regressor = np.concatenate([self._precisions, _sums_from(self._precisions, axis=1)], axis=1)
        self._between_regressors = np.concatenate([self._by_regressor, _sums_from(self._by_regressor, axis=2)], axis=2)

    def forecast(self, past: Past) -> Forecast:
        """Each series needs at least two more used values than it has `starts`."""
        levels, values = _centred(past)
        squares = np.array([((values @ precision) * values).sum(axis=1) for precision in self._precisions])
        centres, jumps, factors, log_sizes = (np.zeros_like(squares) for _ in range(4))
        freedom = np.zeros(len(values))
        for regressors, series in _by_regressors(past):
            between = self._between_regressors[:, regressors[:, None], regressors]
            inverse = np.linalg.inv(between)
            products = self._by_regressor[:, regressors] @ values[series].T
            coefficients = inverse @ products
            last = np.searchsorted(regressors, values.shape[1] - 1)
            squares[:, series] -= (coefficients * products).sum(axis=1)
            centres[:, series], jumps[:, series] = -coefficients[:, last], coefficients[:, -1]
            factors[:, series] = inverse[:, last, last, None]
            log_sizes[:, series] = (self._log_sizes + np.linalg.slogdet(between)[1])[:, None]
            freedom[series] = values.shape[1] - len(regressors) - 1

        noises = np.maximum(squares, 0) / freedom + past.least_noise**2
        scores = _LOG_PRIORS[:, None] - (log_sizes + freedom * np.log(noises)) / 2
        odds = np.exp(scores - scores.max(axis=0))
        weights = odds / odds.sum(axis=0)
        centre = (weights * centres).sum(axis=0)
        return Forecast(
            centre=levels + centre,
            spread=np.sqrt((weights * (noises * factors + (centres - centre) ** 2)).sum(axis=0)),
            freedom=freedom,
            evidence=scores.max(axis=0) + np.log(odds.sum(axis=0)),
            best=scores.argmax(axis=0).astype(float),
            wanders=weights[_WANDERS].sum(axis=0),
            jump=(weights * jumps).sum(axis=0),
        )

    def misses(self, past: Past, forecast: Forecast) -> tuple[Floats, Floats]:
        """How far each used value is from what the others suggest for it: as it is, and in units of the noise."""
        _, values = _centred(past)
        misses, scaled = np.zeros_like(values), np.zeros_like(values)
        for regressors, series in _by_regressors(past):
            for model in np.unique(forecast.best[series]).astype(int):
                own = series[forecast.best[series] == model]
                products = self._by_regressor[model, regressors]
                between = self._between_regressors[model][regressors[:, None], regressors]
                precision = self._precisions[model] - products.T @ np.linalg.solve(between, products)
                # A value that is alone on its level has no precision, and misses nothing.
                diagonal = np.where(precision.diagonal() > 1e-9, precision.diagonal(), np.inf)
                weighted = values[own] @ precision
                misses[own], scaled[own] = weighted / diagonal, weighted / np.sqrt(diagonal)
        return misses, scaled


def _covariances(timeline: Timeline, weekend: Flags) -> Iterator[Floats]:
    times = timeline.times - timeline.times[0]
    earlier, later = np.minimum.outer(times, times), np.maximum.outer(times, times)
    slope, bend = np.outer(times, times), earlier**2 * (3 * later - earlier) / 6
    same_days = np.equal.outer(weekend, weekend)
    # The hours of a weekend have a shape of their own.
    same_slot = np.equal.outer(timeline.slots, timeline.slots) * np.where(same_days, 1, 0.8)
    for drift, cycle in _MODELS:
        drifts = drift.slope**2 * slope + drift.walk**2 * earlier + drift.bend**2 * bend
        yield np.eye(len(times)) + drifts + cycle.weekend**2 / 2 * same_days + cycle.slot**2 * same_slot


def _sums_from(matrices: Floats, axis: int) -> Floats:
    """Along the axis, the sum of each element and all that follow it."""
    return np.flip(np.flip(matrices, axis).cumsum(axis), axis)


def _centred(past: Past) -> tuple[Floats, Floats]:
    """Each series' mean, and the values less that. Large levels would cancel badly."""
    levels = np.where(past.are_used, past.values, 0).sum(axis=1) / past.are_used.sum(axis=1)
    return levels, np.where(past.are_used, past.values - levels[:, None], 0)


def _by_regressors(past: Past) -> Iterator[tuple[Indexes, Indexes]]:
    """Each set of regressors, and the series that have it. In most tables nearly all have the same."""
    follows_used = past.are_used.cumsum(axis=1) > 1
    chosen = np.concatenate([~past.are_used, past.starts & past.are_used & follows_used], axis=1)
    groups = defaultdict(list)
    for series, own in enumerate(chosen):
        groups[own.tobytes()].append(series)
    for members in groups.values():
        yield np.flatnonzero(chosen[members[0]]), np.array(members)
