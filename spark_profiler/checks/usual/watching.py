"""From a run's figures and the runs before it to the figures that are watched, each with its band and its verdict."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from spark_profiler.checks.usual.bands import expected_bands
from spark_profiler.checks.usual.figures import STANDARD_FIGURES
from spark_profiler.checks.usual.labels import are_labels
from spark_profiler.checks.usual.series import Series, median
from spark_profiler.checks.usual.timeline import Flags, Floats
from spark_profiler.model.usual import MOST_CHARTS, Band, Figure, PastRun, Point, Watched

_CHARTED_RUNS = 60

_SELDOM = 0.1
_WEIGHT_OF_NULLS = 300


class Load(NamedTuple):
    """The run that is judged. Its `figures` include those that are not watched, and `whole_columns` hold integers."""

    at: datetime
    figures: Mapping[Figure, float]
    whole_columns: Collection[str] = ()


class Judgement(NamedTuple):
    """The `watched` figures, the unusual ones first. `learnt` is the most runs that any of them can learn from."""

    watched: tuple[Watched, ...]
    learnt: int


def judge(load: Load, figures: Sequence[Figure], past: Sequence[PastRun], chance: float, is_broad: bool) -> Judgement:
    """Judge some figures with one `where`, so that all are usual but for this `chance`. The load may lack some of them.

    A rule that `is_broad` did not name its columns, so it leaves out the figures that say nothing of a load.
    """
    if not (past and figures):
        watched = [Watched(figure=one, value=load.figures[one]) for one in figures if one in load.figures]
        return Judgement(_with_details(watched, load, past), 0)
    series = Series(figures, load.figures, past, load.at)
    is_watched = _are_telling(series, load) if is_broad else np.ones(len(figures), bool)
    bands = expected_bands(series, is_watched, _shares_of(chance, series, is_watched), is_broad)
    # A figure may be missing if it often is, as the mean of a column that is mostly NULL.
    is_missing = np.isnan(series.values[:, :-1]) & ~series.are_unusual[:, :-1]
    had_begun = (series.are_used | series.are_unusual).cumsum(axis=1)[:, :-1] > 0
    has_rows = series.related("row_count", np.zeros(1, np.int64))[:, :-1] != 0
    is_often_missing = (is_missing & had_begun & has_rows).sum(axis=1) > _SELDOM * had_begun.sum(axis=1)

    watched = []
    for row in np.flatnonzero(is_watched).tolist():
        value, band = load.figures.get(figures[row]), bands[row]
        if band is None:
            watched.append(Watched(figure=figures[row], value=value))
            continue
        is_usual = bool(is_often_missing[row]) if value is None else band.low <= value <= band.high
        watched.append(Watched(figure=figures[row], value=value, low=band.low, high=band.high, is_usual=is_usual))
    watched = [one for one in watched if one.value is not None or not one.is_usual]
    return Judgement(_with_details(watched, load, past), int(series.learnt.max()))


def _are_telling(series: Series, load: Load) -> Flags:
    """Labels tell nothing. Nor does a deviation that is often 0, since one odd row then makes all of it.

    Most columns never have a NaN, so their share of NaNs is left out until they do.
    """
    names = np.array([figure.name for figure in series.figures])
    is_often_zero = ((series.values == 0) & series.are_used).sum(axis=1) > _SELDOM * series.are_used.sum(axis=1)
    is_idle = ((names == "std_dev") & is_often_zero) | ((names == "nan_ratio") & ~(series.values > 0).any(axis=1))
    return ~are_labels(series, set(load.whole_columns)) & ~is_idle


def _shares_of(chance: float, series: Series, is_watched: Flags) -> Floats:
    """The volume gets half of the chance, since it is the best sign of a bad load. The others share the rest.

    New NULLs are hardest to see among many old ones, so such a column gets more, and with that a narrower band.
    """
    is_volume = np.array([figure.name == "row_count" for figure in series.figures])
    is_share = np.array([figure.is_share for figure in series.figures])
    shares = np.where(is_share, np.nan_to_num(median(series.values, series.are_used)), 0)
    weights = 1 + _WEIGHT_OF_NULLS * shares * (1 - shares)
    total = weights[is_watched & ~is_volume].sum()
    each = chance / 2 if total and is_volume.any() else chance
    return np.where(is_volume, each, each * weights / max(total, 1))


def _with_details(watched: Iterable[Watched], load: Load, past: Sequence[PastRun]) -> tuple[Watched, ...]:
    """Rank the figures, give the first ones their charts, and say what else the history must keep."""
    recent = past[-(_CHARTED_RUNS - 1) :]
    were_unusual = frozenset().union(*(run.unusual for run in recent))

    def rank(one: Watched) -> tuple[bool, bool, float, bool]:
        return one.is_usual, one.figure.name != "row_count", -_excess(one), one.figure not in were_unusual

    ranked = [_with_related(one, load) for one in sorted(watched, key=rank)]
    charted = [replace(one, recent=_points(one, load.at, recent)) for one in ranked[:MOST_CHARTS]]
    return (*charted, *ranked[MOST_CHARTS:])


def _excess(one: Watched) -> float:
    """How far it is outside its band, in widths of the band."""
    if one.is_usual or one.band is None:
        return 0
    low, high = one.band
    if one.value is None or low == high:
        return np.inf
    return max(low - one.value, one.value - high) / (high - low)


def _with_related(one: Watched, load: Load) -> Watched:
    """A history keeps the standard figures of all rows by itself, but not those of the rows that meet a filter."""
    _, column, where = one.figure
    if not where:
        return one
    related = [Figure("row_count", "", where), *(Figure(name, column, where) for name in STANDARD_FIGURES)]
    return replace(one, related=tuple((figure, load.figures[figure]) for figure in related if figure in load.figures))


def _points(one: Watched, at: datetime, past: Sequence[PastRun]) -> tuple[Point, ...]:
    figure, points = one.figure, []
    for run in past:
        band, is_accepted = run.bands.get(figure), figure in run.accepted
        is_usual = is_accepted or figure not in run.unusual
        points.append(Point(run.at, run.figures.get(figure), band and Band(*band), is_usual, run.passed, is_accepted))
    return (*points, Point(at, one.value, one.band, one.is_usual))
