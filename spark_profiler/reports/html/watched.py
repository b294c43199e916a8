"""The figures that a check judged by their history: a chart of each with its band, and a list of them all."""

from collections.abc import Sequence
from datetime import datetime, time

from msgspec.structs import replace

from spark_profiler.model.usual import MOST_CHARTS, Point, Watched
from spark_profiler.model.verdicts import CheckRun
from spark_profiler.reports.html.blocks import Block, Cards, Cell, Content, Heading, Mark, Section, Trend
from spark_profiler.reports.html.cells import aside, cut, filled_grid, left_out, numeric, phrase

_MOST_LINES = 5000
_LEGEND = (
    "The shade is the band that was expected. A red dot is an unusual value, a red ring a run that failed for another"
    " reason, and a green dot an accepted new level."
)


def watched_sections(run: CheckRun) -> list[Section]:
    """The unusual figures come first. One that several rules watch is shown once, and as unusual if any says so."""
    pairs = [(one, outcome.where) for outcome in run.outcomes for one in outcome.watched]
    distinct: dict[object, tuple[Watched, str]] = {}
    for one, where in sorted(pairs, key=lambda pair: pair[0].is_usual):
        distinct.setdefault(one.figure, (one, where))
    if not distinct:
        return []
    shown = list(distinct.values())
    charts = [_chart(one, where, run.passed) for one, where in shown if one.recent][:MOST_CHARTS]
    blocks: list[Block] = [aside(_LEGEND), Cards(charts)]
    if len(charts) == len(shown):
        return [Section("Figures over time", blocks)]
    blocks.append(
        aside(f"These are the first {len(charts):,} of {len(shown):,} figures. The list below has the others.")
    )
    return [Section("Figures over time", blocks), Section("Watched figures", _listed(shown))]


def _chart(one: Watched, where: str, run_passed: bool) -> Trend:
    # The last point was made before the other rules were judged, and before its level could be accepted.
    *earlier, last = one.recent
    is_accepted = one.is_usual and not last.is_usual
    points = [*earlier, replace(last, is_usual=one.is_usual, is_accepted=is_accepted, run_passed=run_passed)]
    expected = f", expected {one.describe_band()}" if one.band else ", still learning"
    return Trend(
        cut(f"{one.figure} where {where}" if where else str(one.figure)),
        [_label(point.at) for point in points],
        [None if point.value is None else _short(point.value) for point in points],
        is_fraction=one.figure.is_share,
        bands=[(_short(point.band.low), _short(point.band.high)) if point.band else None for point in points],
        marks=[_mark(point) for point in points],
        caption=phrase(_value_cell(one), expected),
    )


def _listed(shown: Sequence[tuple[Watched, str]]) -> list[Block]:
    headings = [Heading("Figure"), Heading("Column"), Heading("Where"), numeric("Found"), numeric("Expected")]
    lines: list[list[Content]] = [
        [
            one.figure.name,
            Cell(cut(one.figure.column), "name"),
            cut(where) or None,
            _value_cell(one),
            one.describe_band(),
        ]
        for one, where in shown[:_MOST_LINES]
    ]
    return [filled_grid(headings, lines, "figures", first=20), *left_out(len(shown) - len(lines), "figures")]


def _value_cell(one: Watched) -> Cell:
    return Cell(one.describe_value(), "" if one.is_usual else "bad", sort=one.value)


def _mark(point: Point) -> Mark:
    if point.is_accepted:
        return "accepted"
    if not point.is_usual:
        return "unusual"
    return "" if point.run_passed else "failed"


def _label(at: datetime) -> str:
    """A run that was given only a date stands at the very end of that day."""
    return f"{at:%a %Y-%m-%d}" if at.time() == time.max else f"{at:%a %Y-%m-%d %H:%M}"


def _short(number: float) -> float:
    """Counts stay whole, and other digits would only make the page larger."""
    return int(number) if abs(number) < 1e15 and number == int(number) else float(f"{number:.6g}")
