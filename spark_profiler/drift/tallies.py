"""A column on two sides, as counts that can be set against each other, and the statistics of those."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, chdtrc

from spark_profiler.model.columns import DATETIMES, NUMBERS
from spark_profiler.model.limits import as_ticks
from spark_profiler.model.results import MOST_MIXES
from spark_profiler.model.values import MASK, Value, to_text
from spark_profiler.profiling.analyzers.statistics import StatisticsResult
from spark_profiler.profiling.profiles import ColumnProfile

RISK = 0.005
"""The chance of any false alarm between two samples of one table."""


class Tally(NamedTuple):
    """Some of a `total` by key. A key that is not listed has at most `ceiling`, which is 0 if all are."""

    counts: Mapping[Any, int]
    total: int
    ceiling: int = 0
    is_of_new_rows: bool = False

    @classmethod
    def of(cls, counts: Mapping[Any, int], total: int, is_ranked: bool = True) -> "Tally":
        """If the list `is_ranked`, nothing that it leaves out is more common than its last."""
        rest = max(0, total - sum(counts.values()))
        return cls(counts, total, min(rest, *counts.values()) if counts and is_ranked else rest)

    def less(self, other: "Tally") -> "Tally | None":
        """The rows that were added to the other's. None if that cannot be told."""
        added = {key: self.counts.get(key, 0) - other.counts.get(key, 0) for key in {**self.counts, **other.counts}}
        if self.ceiling or other.ceiling or min(added.values(), default=0) < 0:
            return None
        return Tally({key: count for key, count in added.items() if count}, self.total - other.total, 0, True)


Tallies = tuple[Tally, Tally]


class Pair(NamedTuple):
    """If the table `has_grown` and nothing else, the new rows are set against the old: in all rows they would drown."""

    before: ColumnProfile
    after: ColumnProfile
    has_grown: bool = False

    @property
    def is_alike(self) -> bool:
        """Whether their values can be compared. A side without any goes with every type."""
        return self.has_like_types or self.has_empty_side

    @property
    def has_empty_side(self) -> bool:
        return 0 in (filled(self.before), filled(self.after))

    @property
    def has_like_types(self) -> bool:
        kinds = {self.before.column.type.kind, self.after.column.type.kind}
        return len(kinds) == 1 or kinds <= NUMBERS or kinds <= DATETIMES

    def tallies(self, tally: Callable[[ColumnProfile], Tally | None]) -> Tallies | None:
        return self._against(tally(self.before), tally(self.after))

    def bins(self) -> Tallies | None:
        """Between the edges at which both histograms know their counts. The keys are those edges."""
        if not (self.is_alike and (old := self.before.statistics) and (new := self.after.statistics)):
            return None
        if not (old.histogram and new.histogram):
            return None
        edges = {along(bin.lower): bin.lower for side in (old, new) for bin in side.histogram}
        below = {place: (_below(old, place), _below(new, place)) for place in sorted(edges)}
        known = {edges[place]: counts for place, counts in below.items() if None not in counts}
        sides = []
        for side, result in enumerate((old, new)):
            marks = [*(counts[side] or 0 for counts in known.values()), sum(bin.count for bin in result.histogram)]
            sides.append(Tally(dict(zip(known, (b - a for a, b in pairwise(marks)), strict=True)), marks[-1]))
        return self._against(*sides)

    def _against(self, old: Tally | None, new: Tally | None) -> Tallies | None:
        if old and new and self.has_grown:
            new = new.less(old) or new
        return (old, new) if old and new and old.total and new.total else None


def filled(column: ColumnProfile) -> int | None:
    return None if column.count is None or column.null_count is None else column.count - column.null_count


def nulls(column: ColumnProfile) -> Tally | None:
    count = filled(column)
    return None if count is None else Tally({True: column.null_count or 0, False: count}, column.count or 0)


def missing(column: ColumnProfile) -> Tally | None:
    """What is as good as NULL. A number stands in only where it lies far out, perhaps by chance, so none counts."""
    if not (found := column.nulls) or found.empty_count is None is found.nan_count or not (total := filled(column)):
        return None
    words = sum(item.count for item in found.stand_ins) if found.blank_count is not None else 0
    count = words + sum(filter(None, (found.empty_count, found.blank_count, found.nan_count, found.infinite_count)))
    return Tally({True: count, False: total - count}, total)


def values(column: ColumnProfile) -> Tally | None:
    result = column.value_distribution
    if not result or result.count_error or any(item.value == MASK for item in result.values):
        return None
    counts: dict[Hashable, int] = {_key(item.value): item.count for item in result.values}
    total = sum(counts.values()) if len(counts) == result.distinct_count else filled(column)
    return None if total is None else Tally.of(counts, total)


def lengths(column: ColumnProfile) -> Tally | None:
    counts = (
        {item.length: item.count for item in column.length_distribution.lengths} if column.length_distribution else {}
    )
    return Tally(counts, sum(counts.values())) if counts else None


def mixes(column: ColumnProfile) -> Tally | None:
    if not ((result := column.pattern) and result.mixes):
        return None
    total = (result.uncovered_count or 0) + sum(item.count or 0 for item in result.patterns)
    counts = {mix.characters: mix.count for mix in result.mixes}
    return Tally.of(counts, total, is_ranked=len(counts) == MOST_MIXES)


def chance(count: int, total: int, other: int, other_total: int) -> float:
    """That two samples of one population differ so much in a share: the conditional binomial test, two-sided."""
    if count + other > (total + other_total) / 2:
        count, other = total - count, other_total - other
    both, share = count + other, total / (total + other_total)
    if both >= 2**31:  # which bdtr does not take
        return math.erfc(abs(count - both * share) / math.sqrt(2 * both * share * (1 - share)))
    return min(1.0, 2 * float(min(bdtr(count, both, share), bdtr(other, both, 1 - share)))) if both else 1.0


def effect(share: float, other: float) -> float:
    """Cohen's h, up to 1. It takes a step from 0 to 1% for as much as one from 50% to 60%."""
    return min(1.0, 2 * abs(math.asin(math.sqrt(share)) - math.asin(math.sqrt(other))))


def stability(old: Tally, new: Tally) -> tuple[float, float, float]:
    """The population stability index; what is left of it after what samples of these sizes give by chance; and the
    chance of it (the G-test). Keys that a side leaves open count as one.
    """
    sure = [k for k in {**old.counts, **new.counts} if all(k in side.counts or not side.ceiling for side in (old, new))]
    table = np.array([[side.counts.get(key, 0) for key in sure] for side in (old, new)], float).reshape(2, -1)
    table = np.column_stack([table, [old.total, new.total] - table.sum(axis=1)])
    table = table[:, table.sum(axis=0) > 0]
    # Half a row for the smaller side, and as much for the other, keeps an empty bin finite.
    shares = table / table.sum(axis=1, keepdims=True) + 0.5 / min(old.total, new.total)
    psi = float(((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum())
    expected = table.sum(axis=1, keepdims=True) * table.sum(axis=0) / table.sum()
    statistic, freedom = 2 * (table * np.log(np.maximum(table, 1e-9) / expected)).sum(), table.shape[1] - 1
    sparse = (expected.min(axis=0) < 5).sum()  # each of which raises the statistic more than theory says
    return (
        psi,
        psi - freedom * (1 / old.total + 1 / new.total),
        float(chdtrc(freedom + sparse, max(statistic, 0))) if freedom else 1,
    )


def distance(pair: Pair) -> float | None:
    """The Kolmogorov-Smirnov distance, as far as bins, quantiles and lists prove it."""
    if not (bins := pair.bins()):
        return None
    sums = [accumulate([side.counts.get(edge, 0) / side.total for edge in bins[0].counts]) for side in bins]
    gaps = [abs(old - new) for old, new in zip(*sums, strict=True)]
    if not pair.has_grown:
        old, new = (sorted(_known_ranks(column)) for column in pair[:2])
        gaps += (_lead(old, new), _lead(new, old))
    return min(1.0, max(gaps))


def along(value: Value) -> Decimal | float:
    """A place on one axis for numbers, and on another for dates and timestamps."""
    if isinstance(value, time):
        value = datetime.combine(date.min, value)
    if isinstance(value, date | np.datetime64):
        return int(as_ticks(value).astype(np.int64))
    return _as_written(value)


def _key(value: Value) -> Hashable:
    return to_text(value) if value != value else _as_written(value)  # NaN


def _as_written(value: Any) -> Any:
    """One day's file may give 0.1 as a double and the next day's as a decimal, which Python takes for two numbers."""
    return Decimal(str(value)) if isinstance(value, float) and math.isfinite(value) else value


def _below(result: StatisticsResult, place: Decimal | float) -> int | None:
    count = 0
    for bin in result.histogram:
        if place <= along(bin.lower):
            return count if place == along(bin.lower) or not count else None
        count += bin.count
    return count if place > along(result.maximum) else None


_Rank = tuple[tuple[Decimal | float, bool], float, float]
"""A place and whether it is included; and the least and the most share of the values that lie below that."""


def _known_ranks(column: ColumnProfile) -> Iterator[_Rank]:
    result = column.statistics
    assert result
    total = sum(bin.count for bin in result.histogram)
    for bin, count in zip(
        result.histogram, accumulate((bin.count for bin in result.histogram), initial=0), strict=False
    ):
        yield (along(bin.lower), False), count / total, count / total
    yield (along(result.maximum), True), 1, 1
    for item in result.quantiles:
        yield (along(item.value), False), 0, item.probability + result.quantile_error
        yield (along(item.value), True), item.probability - result.quantile_error, 1
    if (listed := values(column)) and not listed.ceiling and listed.total == total:
        count = 0
        for place, rows in sorted((along(value), rows) for value, rows in listed.counts.items()):
            yield (place, False), count / total, count / total
            count += rows
            yield (place, True), count / total, count / total


def _lead(one: list[_Rank], other: list[_Rank]) -> float:
    """How far the first distribution is surely ahead of the other, somewhere."""
    marks = sorted([*((place, 0, least) for place, least, _ in one), *((place, 1, most) for place, _, most in other)])
    reached = lead = 0.0
    for _, is_other, share in marks:
        reached, lead = (reached, max(lead, reached - share)) if is_other else (max(reached, share), lead)
    return lead
