"""How far the values of some columns occur in others, for many pairs in one shuffle of distinct values."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.discovery.blocks import Block, is_text, totals
from spark_profiler.discovery.tables import BUCKET_BYTES, Exchange, Route, Shipment, Table
from spark_profiler.discovery.tallies import Entry, Tallied, Values, worst
from spark_profiler.engine.arrays import Counts, as_mask

_INT64 = np.iinfo(np.int64)


class Side(NamedTuple):
    """Columns of the table at a position. `spellings` show them, where they are compared in a folded form.

    A superset's integers may be compared `as_text`.
    """

    table: int
    columns: tuple[int, ...]
    spellings: tuple[tuple[int, int], ...] = ()
    as_text: bool = False

    @classmethod
    def of(cls, table: int, columns: tuple[int, ...], spelled: Mapping[int, int]) -> "Side":
        return cls(table, columns, tuple((column, spelled[column]) for column in columns if column in spelled))


Pair = tuple[Side, Side]
"""A subset and a superset."""


class Contained(NamedTuple):
    """A subset's rows and distinct values without a NULL, and those of them that the superset lacks.

    If its first column holds numbers, the matched ones run from `low` to `high`.
    """

    rows: int = 0
    values: int = 0
    missing_rows: int = 0
    missing_values: int = 0
    low: int = 0
    high: int = 0
    entries: Sequence[Entry] = ()

    @property
    def strength(self) -> float:
        return (self.rows - self.missing_rows) / self.rows


class _Summed(NamedTuple):
    sums: Counts  # for each pair, the first four figures of Contained
    lows: Counts
    highs: Counts
    missing: dict[int, Tallied]


class _Containment(Route[_Summed]):
    """The sides are alike: as many columns, of the same forms, spelled in the same places."""

    def __init__(self, tables: Sequence[Table], pairs: Sequence[Pair], most: int) -> None:
        numbers = {side: number for number, side in enumerate(dict.fromkeys(side for pair in pairs for side in pair))}
        self._sides, self._most = list(numbers), most
        self._subsets, self._supersets = np.array([(numbers[left], numbers[right]) for left, right in pairs]).T
        reads, rows, size = defaultdict[int, set[int]](set), 0.0, 0.0
        for side in self._sides:
            table, columns = tables[side.table], {*side.columns, *dict(side.spellings).values()}
            reads[side.table] |= columns
            rows += table.distinct_share(side.columns) * table.rows / table.bucket_rows
            size += table.distinct_share(side.columns) * table.bytes_of(columns)
        self.reads, self.size = dict(reads), int(size)
        self._buckets = math.ceil(max(1, rows, size / BUCKET_BYTES))

    def sender(self) -> "_Containment":
        sender = copy(self)
        sender._subsets = sender._supersets = self._subsets[:0]
        return sender

    def send(self, table: int, block: Block) -> Iterator[Shipment]:
        for number, side in enumerate(self._sides):
            if side.table != table:
                continue
            labels = block.labels(side.columns)
            values = Values.of(block, side.columns, dict(side.spellings)).distinct(labels)
            whole = np.flatnonzero(np.all([as_mask(column.is_valid()) for column in values.compared], axis=0))
            values = values.take(whole)
            if side.as_text:
                digits = [column.cast(pa.string()).cast(pa.large_binary()) for column in values.compared]
                values = Values(digits, list(digits) if side.spellings else values.spellings)
            extra = pa.array(totals(labels)[whole]), pa.array(np.full(len(whole), number))
            buckets = Block.of(values.compared).buckets(range(len(side.columns)), self._buckets)
            yield Shipment([*values.to_arrays(), *extra], buckets)

    def receive(self, arrays: list[pa.Array]) -> _Summed:
        values = Values.from_arrays(iter(arrays), _spelled_places(self._sides[0]))
        codes = Block.of(values.compared).labels(range(len(values.compared)))
        # Numbered by side and then by value, so that each side's distinct values lie together.
        keys, labels = np.unique(arrays[-1].to_numpy() * codes.bound + codes.codes, return_inverse=True)
        by_side = codes._replace(codes=labels, bound=len(keys))
        values, counts = values.distinct(by_side), totals(by_side, arrays[-2].to_numpy())
        sides, codes_of = np.divmod(keys, codes.bound)
        bounds = np.searchsorted(sides, np.arange(len(self._sides) + 1))
        words = np.zeros(len(keys), np.int64) if is_text(values.compared[0]) else values.compared[0].to_numpy()

        def per_side(combine: np.ufunc, numbers: Counts, neutral: int = 0) -> Counts:
            combined = combine.reduceat(np.append(numbers, neutral), bounds[:-1])
            return np.where(np.diff(bounds) > 0, combined, neutral)

        size = len(self._subsets)
        found = _Summed(np.zeros((size, 4), np.int64), np.zeros(size, np.int64), np.zeros(size, np.int64), {})
        found.sums[:, 0], found.sums[:, 1] = per_side(np.add, counts)[self._subsets], np.diff(bounds)[self._subsets]
        for superset in np.unique(self._supersets):
            is_missing = np.ones(codes.bound, bool)
            is_missing[codes_of[bounds[superset] : bounds[superset + 1]]] = False
            is_missing = is_missing[codes_of]
            pairs = np.flatnonzero(self._supersets == superset)
            subsets, missing = self._subsets[pairs], counts * is_missing
            found.sums[pairs, 2] = per_side(np.add, missing)[subsets]
            found.sums[pairs, 3] = per_side(np.add, is_missing.astype(np.int64))[subsets]
            found.lows[pairs] = per_side(np.minimum, np.where(is_missing, _INT64.max, words), _INT64.max)[subsets]
            found.highs[pairs] = per_side(np.maximum, np.where(is_missing, _INT64.min, words), _INT64.min)[subsets]
            for pair, subset in zip(pairs.tolist(), subsets, strict=True) if self._most else ():
                rows = np.arange(bounds[subset], bounds[subset + 1])
                found.missing[pair] = Tallied(entries=worst(values.take(rows), missing[rows], self._most)[1])
        return found

    def merge(self, left: _Summed, right: _Summed) -> _Summed:
        missing = {pair: tallied.merge(right.missing[pair], self._most) for pair, tallied in left.missing.items()}
        lows, highs = np.minimum(left.lows, right.lows), np.maximum(left.highs, right.highs)
        return _Summed(left.sums + right.sums, lows, highs, missing)


def measure_containment(
    tables: Sequence[Table], exchange: Exchange, pairs: Sequence[Pair], most: int
) -> Mapping[Pair, Contained]:
    """Exact figures, with the `most` missing values that have the most rows."""
    alike = defaultdict(list)
    for pair in dict.fromkeys(pairs):
        subset = pair[0]
        forms = tuple(is_text(tables[subset.table].sample.arrays[column]) for column in subset.columns)
        alike[forms, _spelled_places(subset)].append(pair)
    summaries = exchange(tables, [_Containment(tables, some, most) for some in alike.values()])
    found = dict.fromkeys(pairs, Contained())
    for some, summed in zip(alike.values(), summaries, strict=True):
        if summed is not None:
            figures = np.column_stack([summed.sums, summed.lows, summed.highs]).tolist()
            for place, pair in enumerate(some):
                found[pair] = Contained._make([*figures[place], summed.missing[place].entries if most else ()])
    return found


def _spelled_places(side: Side) -> tuple[bool, ...]:
    return tuple(column in dict(side.spellings) for column in side.columns)
