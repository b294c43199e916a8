"""The figures that a history keeps of each check, and the bands that were expected of them."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

MOST_PAST_RUNS = 200
"""A run is judged by so many of the latest runs before it, and by one of each of the `EARLIER_DAYS`."""

EARLIER_DAYS = 14

MOST_CHARTS = 120
"""A verdict keeps the recent runs of so many figures of a rule, and a report draws so many."""

VALUE_FIGURES = frozenset({"mean", "std_dev", "minimum", "maximum"})
"""The figures that are data values or give one away. A masked column has none of them."""

SHARES = "null_ratio", "nan_ratio"


class Figure(NamedTuple):
    """One series of numbers, such as the mean of a column. `where` is the filter of the rule that measured it."""

    name: str
    column: str = ""
    where: str = ""

    @property
    def shows_data(self) -> bool:
        return self.name in VALUE_FIGURES

    @property
    def is_share(self) -> bool:
        return self.name in SHARES

    def __str__(self) -> str:
        return f"{self.name}({self.column})" if self.column else self.name


class Band(NamedTuple):
    """The range in which a figure was expected. Both ends are in it."""

    low: float
    high: float


class PastRun(Struct, frozen=True, kw_only=True):
    """An earlier check of the same table. `at` has its time zone, and gives the day of the week.

    `bands` are those that its figures were judged by, and `unusual` are the figures that were outside them or were
    gone. Those in `accepted` start a new level with this run, or are gone for good if it has no value for them.
    """

    at: datetime
    figures: Mapping[Figure, float]
    passed: bool = True
    unusual: frozenset[Figure] = frozenset()
    accepted: frozenset[Figure] = frozenset()
    bands: Mapping[Figure, Band] = {}


def past_positions(times: Sequence[datetime], at: datetime) -> list[int]:
    """Which of the runs at these earlier `times`, in order, judge a run `at` that time.

    The latest runs of a frequent load span less than a week, so each earlier day adds its run nearest this time of day.
    """
    chosen = set(range(len(times))[-MOST_PAST_RUNS:])
    for days in range(1, EARLIER_DAYS + 1):
        wanted = at - timedelta(days)
        if after := bisect(times, wanted):
            is_after_nearer = after < len(times) and times[after] - wanted < wanted - times[after - 1]
            chosen.add(after if is_after_nearer else after - 1)
        elif times:
            chosen.add(0)
    return sorted(chosen)


class Point(Struct, frozen=True, array_like=True):
    """A figure in one run, for a chart. `run_passed` is the verdict of all the rules."""

    at: datetime
    value: float | None
    band: Band | None = None
    is_usual: bool = True
    run_passed: bool = True
    is_accepted: bool = False


class Watched(Struct, frozen=True, kw_only=True):
    """A figure of this run, and the band that its history gave it. While it is being learnt, it has no band.

    `related` are other figures that later runs need to judge it, and that a history would not keep by itself. `recent`
    ends with this run. Of a wide table, only the figures that the report draws have it.
    """

    figure: Figure
    value: float | None
    low: float | None = None
    high: float | None = None
    is_usual: bool = True
    related: tuple[tuple[Figure, float], ...] = ()
    recent: tuple[Point, ...] = ()

    @property
    def band(self) -> Band | None:
        return None if self.low is None or self.high is None else Band(self.low, self.high)

    @property
    def figures(self) -> dict[Figure, float]:
        """What a history must keep of it."""
        own = {} if self.value is None else {self.figure: self.value}
        return dict(self.related) | own

    def describe_value(self) -> str:
        return "no value" if self.value is None else self._format(self.value)

    def describe_band(self) -> str:
        if self.band is None:
            return "still learning"
        return " to ".join(dict.fromkeys(map(self._format, self.band)))

    def _format(self, number: float) -> str:
        """It has four digits, or as many more as tell the value and the ends of the band apart."""
        numbers = {one for one in (self.value, self.low, self.high) if one is not None}
        digits = next((n for n in range(4, 17) if len({f"{one:.{n}g}" for one in numbers}) == len(numbers)), 17)
        if self.figure.is_share:
            return f"{100 * number:.{digits - 1}g}%"
        return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:,.{digits}g}"
