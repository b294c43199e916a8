"""Many candidates measured on all rows, with few shuffles.

Rows that agree on a determinant agree on each of its columns. So one shuffle by a *pivot* column brings
together the groups of every determinant that holds it, and the buckets' errors add up.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain, compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.discovery.chunks import Chunk, is_text
from spark_profiler.discovery.column_sets import ColumnSet, column_set, members
from spark_profiler.discovery.partitions import (
    KEY,
    Candidate,
    Candidates,
    StrippedPartition,
    agree_sets,
    count_errors,
    partitions_of,
    violating_pairs,
)
from spark_profiler.discovery.row_layouts import RowLayout, encoded_bytes
from spark_profiler.discovery.suspects import suspect_groups
from spark_profiler.discovery.tables import Exchange, MapOutput, Shuffle, Table
from spark_profiler.discovery.violations import ViolationShuffle
from spark_profiler.engine.arrays import Counts, Mask

_SOME_PAIRS, _ALL_PAIRS, _MOST_AGREE_SETS = 32, 4096, 1 << 15
_VARIED = 0.5  # More of a sample than this must be distinct, or too many pairs would have equal hashes.


class Counterexample(NamedTuple):
    """Two rows are equal in the columns `agree`, and not in `differ`. Of other columns nothing is known."""

    agree: ColumnSet
    differ: ColumnSet


@dataclass
class Measurement:
    """A candidate is `exhausted` if every pair of rows that breaks it is among the counterexamples, in every column."""

    errors: dict[Candidate, int] = field(default_factory=dict)
    counterexamples: set[Counterexample] = field(default_factory=set)
    exhausted: set[Candidate] = field(default_factory=set)


class _PivotSummary(NamedTuple):
    errors: Counts
    has_all_pairs: Mask
    agree_sets: set[ColumnSet]


class PivotShuffle(Shuffle[_PivotSummary]):
    """It sends the `columns`. Of those that are `hashed`, which no candidate has, it sends only a short hash."""

    def __init__(
        self,
        table: Table,
        pivot: ColumnSet,
        candidates: Candidates,
        columns: ColumnSet,
        hashed: ColumnSet,
        finds_pairs: bool,
    ) -> None:
        self.candidates, self.columns, self.hashed = candidates, columns, hashed
        self._pivot, self._finds_pairs = pivot, finds_pairs
        self._order = [column for column in table.order if columns >> column & 1]
        self._layout = RowLayout(table, self._order, hashed)
        self._buckets = table.buckets_for(self._order)
        self.reads, self.size = {0: self._order}, encoded_bytes(table, columns, hashed)

    def send(self, table: int, chunk: Chunk) -> Iterator[MapOutput]:
        yield MapOutput(self._layout.encode(chunk), chunk.buckets(list(members(self._pivot)), self._buckets))

    def receive(self, arrays: list[pa.Array]) -> _PivotSummary:
        chunk = self._layout.decode(arrays)
        by_pivot = StrippedPartition.of(chunk, members(self._pivot))
        remainders = {determinant ^ self._pivot: dependents for determinant, dependents in self.candidates.items()}
        if self._finds_pairs:
            by_pivot = suspect_groups(chunk, by_pivot, remainders)
        errors, has_all_pairs, pairs = {}, {}, []
        room = chunk.rows + _ALL_PAIRS  # Thousands of candidates must not each keep thousands of pairs.
        for remainder, groups in partitions_of(chunk, remainders, self._order, by_pivot):
            determinant, dependents = remainder | self._pivot, remainders[remainder]
            for dependent, count in zip(dependents, count_errors(chunk, groups, dependents), strict=True):
                errors[determinant, dependent], has_all_pairs[determinant, dependent] = count, not count
                if count and self._finds_pairs:
                    some, most = (_SOME_PAIRS, _ALL_PAIRS) if room > 0 else (1, 0)
                    pairs.append(violating_pairs(chunk, groups, dependent, some, most))
                    has_all_pairs[determinant, dependent] = pairs[-1].is_all
                    room -= len(pairs[-1].left)
        listed = list(each_candidate(self.candidates))
        counts, flags = np.array([errors[c] for c in listed]), np.array([has_all_pairs[c] for c in listed])
        return _limit_agree_sets(counts, flags, agree_sets(chunk, pairs))

    def merge(self, left: _PivotSummary, right: _PivotSummary) -> _PivotSummary:
        has_all_pairs = left.has_all_pairs & right.has_all_pairs
        return _limit_agree_sets(left.errors + right.errors, has_all_pairs, left.agree_sets | right.agree_sets)


def _limit_agree_sets(errors: Counts, has_all_pairs: Mask, agreeing: set[ColumnSet]) -> _PivotSummary:
    """A summary keeps only its largest agree sets. Once any is dropped, no broken candidate has all its pairs."""
    if len(agreeing) <= _MOST_AGREE_SETS:
        return _PivotSummary(errors, has_all_pairs, agreeing)
    return _PivotSummary(errors, errors == 0, set(sorted(agreeing, key=int.bit_count)[-_MOST_AGREE_SETS:]))


def each_candidate(candidates: Candidates) -> Iterator[Candidate]:
    return ((determinant, dependent) for determinant, dependents in candidates.items() for dependent in dependents)


class Widening(NamedTuple):
    """Asks for pairs of rows that break the candidates, compared in all the `columns` where that is worth it.

    It is if a determinant has fewer than `most` columns, and so may grow, and if the bytes grow by at most `factor`.
    If it `may_hash`, a text that seldom repeats goes as a hash, which can show only that rows differ.
    """

    columns: ColumnSet
    most: int
    factor: float
    may_hash: bool


def measure(table: Table, exchange: Exchange, candidates: Candidates, widening: Widening | None = None) -> Measurement:
    """Exact errors. With a `widening`, also counterexamples."""
    compared = widening.columns if widening else 0
    by_pivot, skewed = _choose_pivots(table, candidates, compared)
    pivoted = [
        PivotShuffle(table, pivot, served, *_columns_to_send(table, served, widening), finds_pairs=bool(widening))
        for pivot, served in by_pivot.items()
    ]
    one_each = (
        ViolationShuffle(table, list(members(columns)), dependent, 0, {})
        for columns, dependent in each_candidate(skewed)
    )
    summaries, found = exchange([table], chain[Shuffle[Any]](pivoted, one_each)), Measurement()
    results = list(zip(pivoted, summaries, strict=False))
    for shuffle, counted in results:
        found.errors.update(zip(each_candidate(shuffle.candidates), counted.errors.tolist(), strict=True))
        for agree in counted.agree_sets:
            found.counterexamples.add(Counterexample(agree & ~shuffle.hashed, shuffle.columns & ~agree))
    found.exhausted.update(_exhausted([result for result in results if result[0].columns == compared]))
    found.errors.update(zip(each_candidate(skewed), (one.errors for one in summaries[len(pivoted) :]), strict=True))
    return found


def _exhausted(results: Sequence[tuple[PivotShuffle, _PivotSummary]]) -> Iterator[Candidate]:
    """The shuffles have compared their pairs in all columns.

    Equal hashes leave a pair in doubt, unless some pair is known to agree in just the same columns.
    """
    certain = {agree for shuffle, counted in results for agree in counted.agree_sets if not agree & shuffle.hashed}
    for shuffle, counted in results:
        doubtful = counted.agree_sets - certain
        for determinant, dependent in compress(each_candidate(shuffle.candidates), counted.has_all_pairs):
            if all(determinant & ~agree for agree in doubtful):
                yield determinant, dependent


def _columns_to_send(table: Table, candidates: Candidates, widening: Widening | None) -> tuple[ColumnSet, ColumnSet]:
    """All the columns, and those among them that go as hashes."""
    needed = _columns_of(candidates)
    if not widening or min(map(int.bit_count, candidates)) >= widening.most:
        return needed, 0
    texts = (column for column in members(widening.columns & ~needed) if is_text(table.sample.arrays[column]))
    hashed = column_set(c for c in texts if widening.may_hash and table.distinct_fraction([c]) > _VARIED)
    # Any row costs about a word, however few bits it needs.
    most_bytes = widening.factor * max(encoded_bytes(table, needed), 8 * table.rows)
    if encoded_bytes(table, needed | widening.columns, hashed) > most_bytes:
        return needed, 0
    return needed | widening.columns, hashed


def _columns_of(candidates: Candidates) -> ColumnSet:
    columns = column_set(d for dependents in candidates.values() for d in dependents if d != KEY)
    for determinant in candidates:
        columns |= determinant
    return columns


def _choose_pivots(
    table: Table, candidates: Candidates, compared: ColumnSet
) -> tuple[dict[ColumnSet, Candidates], Candidates]:
    """Few pivots that serve all the candidates, chosen greedily; and the candidates that any would skew."""
    is_skewed = partial(table.is_skewed, buckets=table.buckets_for(members(_columns_of(candidates) | compared)))
    if not is_skewed(0):
        return {0: candidates}, {}
    left, by_pivot, skewed = dict(candidates), dict[ColumnSet, Candidates](), {}

    def serve(pivot: ColumnSet) -> None:
        by_pivot[pivot] = {columns: left.pop(columns) for columns in list(left) if columns & pivot == pivot}

    while uses := Counter(c for columns in left for c in members(columns) if not is_skewed(1 << c)):
        # A wide column goes early, or it would travel with the other pivots too.
        serve(1 << max(uses, key=lambda column: uses[column] * encoded_bytes(table, 1 << column)))
    while left:
        determinant = next(iter(left))
        beginnings = accumulate(1 << column for column in table.order if determinant >> column & 1)
        if pivot := next((columns for columns in beginnings if not is_skewed(columns)), 0):
            serve(pivot)
        else:
            skewed[determinant] = left.pop(determinant)
    return by_pivot, skewed
