"""Distinct values with their counts. Every metric is derived from these, not from rows."""

import math
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from spark_profiler.engine import sort_keys as key_form
from spark_profiler.engine.arrays import Counts, Mask, byte_spans, from_spans, run_starts
from spark_profiler.engine.hashing import Hashes, hash_bytes, hash_words
from spark_profiler.engine.sort_keys import WIDE, Keys
from spark_profiler.model.columns import ColumnType, Kind

Rows = Mask | Counts | slice


class KeyCounts(Struct, frozen=True, tag="KeyCounts"):
    """Distinct keys in ascending order."""

    keys: Keys
    counts: Counts

    @classmethod
    def of(cls, keys: Keys, weights: Counts | None = None) -> Self:
        """Count keys that are in any order. Each stands for one row, or for its positive number in `weights`."""
        low, span = 0, math.inf
        if len(keys) and keys.dtype != WIDE:
            low = int(keys.min())
            span = int(keys.max()) - low
        if span < len(keys):  # A narrow range needs no sort.
            totals = np.bincount(np.subtract(keys, low, dtype=np.int64), weights)  # Weights are exact below 2 ** 53.
            present = np.flatnonzero(totals > 0)
            return cls(present + low, totals.take(present).astype(np.int64, copy=False))
        if weights is not None and weights.max(initial=0) > 1:
            return cls._sum_in_order(keys, weights, np.argsort(keys))
        # A plain sort is much faster than `argsort`, and twice as fast again on 32 bits.
        is_narrow = span < 2**32
        ordered = np.sort(np.subtract(keys, low, dtype=np.int64).astype(np.uint32) if is_narrow else keys)
        starts = run_starts(ordered)
        distinct = ordered.take(starts)
        return cls(distinct.astype(np.int64) + low if is_narrow else distinct, np.diff(starts, append=len(keys)))

    @classmethod
    def _sum_in_order(cls, keys: Keys, counts: Counts, order: Counts) -> Self:
        ordered = keys.take(order)
        starts, totals = sum_runs(ordered, counts.take(order))
        return cls(ordered.take(starts), totals)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes

    def merge(self, other: Self) -> Self:
        keys = np.concatenate([self.keys, other.keys])
        counts = np.concatenate([self.counts, other.counts])
        return self._sum_in_order(keys, counts, np.argsort(keys, kind="stable"))

    def take(self, rows: Rows) -> Self:
        return type(self)(self.keys[rows], self.counts[rows])

    def as_bytes(self) -> pa.Array:
        return key_form.to_bytes(self.keys)

    def hashes(self) -> Hashes:
        return hash_bytes(self.as_bytes()) if self.keys.dtype == WIDE else hash_words(self.keys)


class TextCounts(Struct, frozen=True, tag="TextCounts"):
    """Text as `large_binary`, in no order. The values are distinct unless it was made by `uncounted`."""

    values: pa.Array
    counts: Counts

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        if pa.types.is_dictionary(values.type):
            totals = np.bincount(values.indices.to_numpy())
            return cls(values.dictionary.take(used := np.flatnonzero(totals)), totals[used])
        values = values.cast(pa.large_binary())
        offsets, data = byte_spans(values)
        if len(data) == len(values) and (np.diff(offsets) == 1).all():  # Flags such as Y and N need no hash table.
            totals = np.bincount(data)
            flags = np.flatnonzero(totals)
            return cls(from_spans(np.arange(len(flags) + 1, dtype=np.int64), flags.astype(np.uint8)), totals[flags])
        distinct, counts = pc.value_counts(values).flatten()
        return cls(distinct, counts.to_numpy())

    @classmethod
    def uncounted(cls, values: pa.Array) -> Self:
        """Take each row by itself. Counting mostly unique text costs more than it saves."""
        return cls(values.cast(pa.large_binary()), np.ones(len(values), np.int64))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def nbytes(self) -> int:
        return len(byte_spans(self.values)[1])

    def merge(self, other: Self) -> Self:
        values = pa.concat_arrays([self.values, other.values])
        return type(self)(values, np.concatenate([self.counts, other.counts])).distinct()

    def distinct(self) -> Self:
        """Return each value once, with the sum of its counts."""
        coded = self.values.dictionary_encode()
        counts = np.zeros(len(coded.dictionary), np.int64)
        np.add.at(counts, coded.indices.to_numpy(), self.counts)
        return type(self)(coded.dictionary, counts)

    def take(self, rows: Rows) -> Self:
        positions = np.arange(len(self))[rows]
        return type(self)(self.values.take(positions), self.counts[positions])

    def as_bytes(self) -> pa.Array:
        return self.values

    def hashes(self) -> Hashes:
        return hash_bytes(self.values)


ValueCounts = KeyCounts | TextCounts

# Values are kept whole up to these limits, and are summarised beyond them.
MAX_KEPT_VALUES, MAX_KEPT_BYTES = 10_000, 1 << 20


def is_too_large(values: ValueCounts) -> bool:
    return len(values) > MAX_KEPT_VALUES or values.nbytes > MAX_KEPT_BYTES


def count_values(values: pa.Array, column: ColumnType, has_overflowed: bool = False) -> ValueCounts:
    """Count an array without NULLs. Text is left uncounted if it is mostly unique, and surely too large to keep."""
    if column.kind is not Kind.TEXT:
        counted = KeyCounts.of(key_form.encode(values, column) if len(values) else np.zeros(0, np.int64))
        return KeyCounts(key_form.widen(counted.keys, column), counted.counts)
    if pa.types.is_dictionary(values.type):
        return TextCounts.of(values)
    uncounted = TextCounts.uncounted(values)
    if has_overflowed and _hardly_repeats(_first_rows(uncounted.values, 0.2)):
        return uncounted
    # The first rows, a tenth past the limits, are still too large once counted only if few of them repeat.
    first = _first_rows(uncounted.values, 1.1)
    if 2 * len(first) < len(values) and is_too_large(TextCounts.of(first)):
        return uncounted
    return TextCounts.of(values)


def _first_rows(values: pa.Array, share: float) -> pa.Array:
    """Return as many rows as fit in this share of the limits on what is kept."""
    offsets, _ = byte_spans(values[: int(share * MAX_KEPT_VALUES)])
    return values[: min(len(offsets) - 1, int(np.searchsorted(offsets, int(share * MAX_KEPT_BYTES))))]


def _hardly_repeats(values: pa.Array) -> bool:
    return len(pc.unique(values)) > 0.98 * len(values)


def sum_runs(ordered: Keys, counts: Counts) -> tuple[Counts, Counts]:
    """Return where each run of equal keys starts, and the sum of its counts."""
    starts = run_starts(ordered)
    if len(starts) == len(counts):
        return starts, counts
    before = np.zeros(len(counts) + 1, np.int64)  # `reduceat` is slow on runs as short as these.
    np.cumsum(counts, out=before[1:])
    return starts, np.diff(before.take(starts), append=before[-1])
