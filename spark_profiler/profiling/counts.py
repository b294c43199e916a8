"""Distinct values with their counts. Every metric is derived from these, not from rows."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from spark_profiler.engine import sort_keys as key_form
from spark_profiler.engine.arrays import Counts, Mask, byte_spans, from_spans
from spark_profiler.engine.hashing import Hashes, hash_bytes, hash_words
from spark_profiler.engine.sort_keys import WIDE, Keys
from spark_profiler.model.columns import ColumnType, Kind

Rows = Mask | Counts | slice


class KeyCounts(Struct, frozen=True, tag="KeyCounts"):
    """Distinct keys in ascending order."""

    keys: Keys
    counts: Counts

    @classmethod
    def of(cls, values: pa.Array, column: ColumnType) -> Self:
        keys, counts = _count(key_form.encode(values, column)) if len(values) else (np.zeros(0),) * 2
        return cls(key_form.widen(keys, column), counts.astype(np.int64, copy=False))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes

    def merge(self, other: Self) -> Self:
        keys = np.concatenate([self.keys, other.keys])
        order = np.argsort(keys, kind="stable")
        starts, counts = sum_runs(keys[order], np.concatenate([self.counts, other.counts])[order])
        return type(self)(keys[order[starts]], counts)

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
        if len(data) == len(values) and (np.diff(offsets) == 1).all():  # flags such as Y and N need no hash table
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
        coded = pa.concat_arrays([self.values, other.values]).dictionary_encode()
        counts = np.zeros(len(coded.dictionary), np.int64)
        np.add.at(counts, coded.indices.to_numpy(), np.concatenate([self.counts, other.counts]))
        return type(self)(coded.dictionary, counts)

    def take(self, rows: Rows) -> Self:
        positions = np.arange(len(self))[rows]
        return type(self)(self.values.take(positions), self.counts[positions])

    def as_bytes(self) -> pa.Array:
        return self.values

    def hashes(self) -> Hashes:
        return hash_bytes(self.values)


ValueCounts = KeyCounts | TextCounts

_PROBE_ROWS = 4096


def count_values(values: pa.Array, column: ColumnType, must_be_distinct: bool = True) -> ValueCounts:
    """Count an array without NULLs."""
    if column.kind is not Kind.TEXT:
        return KeyCounts.of(values, column)
    is_coded = pa.types.is_dictionary(values.type)
    if not (must_be_distinct or is_coded) and len(pc.unique(values[:_PROBE_ROWS])) > 0.9 * _PROBE_ROWS:
        return TextCounts.uncounted(values)
    return TextCounts.of(values)


def sum_runs(ordered: Keys, counts: Counts) -> tuple[Counts, Counts]:
    """Return where each run of equal keys starts, and the sum of its counts."""
    starts = _run_starts(ordered)
    return starts, counts if len(starts) == len(counts) else np.add.reduceat(counts, starts)


def _run_starts(ordered: Keys) -> Counts:
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(first)


def _count(keys: Keys) -> tuple[Keys, Counts]:
    if keys.dtype != WIDE:
        low = int(keys.min())
        if int(keys.max()) - low < len(keys):  # a narrow range needs no sort
            counts = np.bincount(np.subtract(keys, low, dtype=np.int64))
            present = np.flatnonzero(counts)
            return present + low, counts[present]
    ordered = np.sort(keys)
    starts = _run_starts(ordered)
    return ordered[starts], np.diff(starts, append=len(keys))
