"""Frequent values, and a sample of values that is the same however the rows were split."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts, as_text, count_true
from spark_profiler.engine.hashing import Hashes
from spark_profiler.profiling.counts import Rows, sum_runs

LONG_BYTES = 256
"""A longer value is free text to a pattern, so only an outline of it is kept: which characters it has."""

SAMPLE_SIZE = 4096
_HEAVY_FRACTION = 0.001
_COUNTER_BITS, _COUNTER_ROWS = 13, 4
_ASCII = bytes(range(128))


class Entries(Struct, frozen=True):
    """Values identified by hash, so that their size is bounded however long they are."""

    hashes: Hashes
    counts: Counts
    values: pa.Array

    @classmethod
    def of(cls, hashes: Hashes, counts: Counts, values: pa.Array) -> Self:
        is_long = pc.greater(pc.binary_length(values), LONG_BYTES)
        if count_true(is_long):
            # Invalid UTF-8 is repaired first, or its bytes might join into a character once the ASCII between is gone.
            texts = as_text(values.filter(is_long)).view(pa.large_binary())
            outlines = pa.array(map(_outline, texts.to_pylist()), pa.large_binary())
            values = pc.replace_with_mask(values, is_long, outlines)
        return cls(hashes, counts, values)

    def merge(self, other: Self) -> Self:
        hashes, counts, rows = group_by_hash(
            np.concatenate([self.hashes, other.hashes]), np.concatenate([self.counts, other.counts])
        )
        return type(self)(hashes, counts, pa.concat_arrays([self.values, other.values]).take(rows))

    def take(self, rows: Rows) -> Self:
        positions = np.arange(len(self.hashes))[rows]
        return type(self)(self.hashes[positions], self.counts[positions], self.values.take(positions))


def _outline(text: bytes) -> bytes:
    """Return each character once, letters last, and one byte longer than any value that is kept whole."""
    # A set is slow to fill, so ASCII is found by deleting from it, twice: first what is there, then what is not.
    in_ascii = _ASCII.translate(None, _ASCII.translate(None, text)).decode()
    others = "" if text.isascii() else text.translate(None, _ASCII).decode()
    characters = sorted([*in_ascii, *sorted(set(others))], key=str.isalpha)
    return ("".join(characters).encode() * (LONG_BYTES + 1))[: LONG_BYTES + 1]


def group_by_hash(hashes: Hashes, counts: Counts) -> tuple[Hashes, Counts, Counts]:
    """Return the distinct hashes in ascending order, their counts, and a row that has each."""
    # Sorting is several times as fast as `argsort`, so each hash carries its row in its low bits.
    row_bits = np.uint64((1 << len(hashes).bit_length()) - 1)
    order = (np.sort(hashes & ~row_bits | np.arange(len(hashes), dtype=np.uint64)) & row_bits).view(np.int64)
    ordered = hashes.take(order)
    if (ordered[:-1] > ordered[1:]).any():  # Two hashes differ only in those bits.
        order = np.argsort(hashes)
        ordered = hashes.take(order)
    starts, totals = sum_runs(ordered, counts.take(order))
    return ordered.take(starts), totals, order.take(starts)


def most_frequent(counts: Counts, capacity: int) -> tuple[Counts, int]:
    """Take one step of Misra-Gries. Return the rows that stay, and the amount to take off every count."""
    if len(counts) <= capacity:
        return np.arange(len(counts)), 0
    cut = int(np.sort(counts)[-capacity - 1])  # partition is slow on the long runs of equal counts here
    return np.flatnonzero(counts > cut), cut


class Frequent(Struct, frozen=True):
    """A Misra-Gries summary, merged as in Agarwal et al., "Mergeable summaries" (PODS 2012).

    A value's true count is at most `error` above its count here, which is 0 if it is absent. `error` is
    at most the number of values over `capacity + 1`.
    """

    entries: Entries
    error: int
    capacity: int

    def merge(self, other: Self) -> Self:
        entries = self.entries.merge(other.entries)
        rows, cut = most_frequent(entries.counts, self.capacity)
        kept = replace(entries, counts=entries.counts - cut).take(rows)
        return type(self)(kept, self.error + other.error + cut, self.capacity)

    def candidates(self, floor: int) -> Entries | None:
        """Return all values that may occur more than `floor` times, or None if it cannot tell."""
        return None if self.error > floor else self.entries.take(self.entries.counts + self.error > floor)


class HashSample(Struct, frozen=True):
    """The values with the smallest hashes, with exact counts, and Count-Min counters over all values.

    The first finds the formats of rare values, and the second weighs the common ones. Misra-Gries counts
    would do that too, but they vary with the partitioning, and patterns must not.
    """

    entries: Entries
    counters: Counts

    @staticmethod
    def count(hashes: Hashes, counts: Counts) -> Counts:
        weights = counts.astype(np.float64)
        rows = [np.bincount(cells, weights, 1 << _COUNTER_BITS) for cells in _cells(hashes)]
        return np.concatenate(rows).astype(np.int64)

    def merge(self, other: Self) -> Self:
        entries = self.entries.merge(other.entries).take(slice(SAMPLE_SIZE))
        return type(self)(entries, self.counters + other.counters)

    def takes(self, hashes: Hashes) -> int:
        """Return how many of these ascending hashes may be among the smallest after a merge."""
        if len(own := self.entries.hashes) < SAMPLE_SIZE:
            return SAMPLE_SIZE
        return min(SAMPLE_SIZE, int(np.searchsorted(hashes, own[-1], "right")))

    def weighted(self, frequent: Frequent) -> tuple[Entries, NDArray[np.float64]]:
        """Return values that stand for the column, each with the number of rows that it stands for."""
        if len(self.entries.hashes) < SAMPLE_SIZE:
            return self.entries, self.entries.counts.astype(float)
        counters = self.counters.reshape(_COUNTER_ROWS, -1)
        total, known = int(counters[0].sum()), frequent.entries
        bounds = np.min([row[cells] for row, cells in zip(counters, _cells(known.hashes), strict=True)], axis=0)
        estimates = bounds - int(np.median(counters))
        # Every split keeps at least half of a heavy value's count. A rare value whose counters collide with
        # heavy ones is in some splits' summaries and not in others, and must be in none of the examples.
        is_heavy = (estimates > _HEAVY_FRACTION * total) & (known.counts > _HEAVY_FRACTION * total / 4)
        heavy = Entries(known.hashes, estimates, known.values).take(is_heavy)
        light = self.entries.take(~np.isin(self.entries.hashes, heavy.hashes))
        scale = max(1.0, (total - int(heavy.counts.sum())) / int(light.counts.sum()))
        both = heavy.merge(light)
        return both, np.where(np.isin(both.hashes, heavy.hashes), both.counts, both.counts * scale)


def _cells(hashes: Hashes) -> list[Counts]:
    signed = hashes.view(np.int64)
    return [(signed >> row * _COUNTER_BITS) & ((1 << _COUNTER_BITS) - 1) for row in range(_COUNTER_ROWS)]
