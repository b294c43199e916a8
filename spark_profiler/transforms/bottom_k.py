"""Bottom-k sampling: each row gets a random 64-bit sort key, and a sample is the rows with the lowest.

A row's sort key is the hash of its values. Duplicate rows must not be drawn or left together, so each further one gets
a key of its own. Only the hashes are shuffled to count the duplicates, packed in blocks.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from spark_profiler.engine.arrays import Counts, byte_spans, from_spans
from spark_profiler.engine.batches import GATHER_ROWS, MOST_TASKS, Batches, as_one, batch_of, by_label, gather
from spark_profiler.engine.hashing import hash_words
from spark_profiler.fuzzy.ragged import run_starts

LOWEST, HIGHEST = -(2**63), 2**63 - 1
BLOCKS = StructType().add("bucket", "integer").add("hashes", "binary").add("counts", "binary").add("strata", "binary")

_BUCKET_ROWS = 2_000_000  # A task holds one bucket at a time.
_DEVIATIONS = 8  # The n-th lowest sort key lies outside its range less than once in 10^13 draws.
_DUPLICATES_AT_ONCE = 1 << 20
_BLOCK_ROWS, _PACKING_BYTES = 64, 48 << 20  # Spark moves a block as one row, so it should hold many hashes.


class KeyRange(NamedTuple):
    """Sort keys below `low` are surely drawn, and those above `high` surely not."""

    low: int = LOWEST
    high: int = HIGHEST


def key_at(fraction: float) -> int:
    """The sort key that this fraction of all keys lies below."""
    return min(max(int(fraction * 2**64) + LOWEST, LOWEST), HIGHEST)


def range_around(wanted: int, rows: int) -> KeyRange:
    slack = _DEVIATIONS * math.sqrt(wanted) + _DEVIATIONS**2
    return KeyRange(key_at((wanted - slack) / rows), key_at((wanted + slack) / rows))


class _HashCounts(NamedTuple):
    """Hashes with their rows and their strata. None stands for one row each, and for one stratum."""

    hashes: Counts
    counts: Counts | None
    strata: Counts | None

    def merge(self) -> "_HashCounts":
        """Sorted and distinct. Sorting numbers is many times faster than sorting by them, and mostly enough."""
        hashes, counts, strata = self
        if counts is None and strata is None:
            hashes = np.sort(hashes)
        else:
            order = np.argsort(hashes) if strata is None else np.lexsort((strata, hashes))
            hashes, counts, strata = hashes[order], _at(counts, order), _at(strata, order)
        is_first = run_starts(hashes) if strata is None else run_starts(hashes) | run_starts(strata)
        if is_first.all():
            return _HashCounts(hashes, counts, strata)
        starts = np.flatnonzero(is_first)
        counts = np.diff(starts, append=len(hashes)) if counts is None else np.add.reduceat(counts, starts)
        return _HashCounts(hashes[starts], counts, _at(strata, starts))


def _at(numbers: Counts | None, positions: Counts) -> Counts | None:
    return None if numbers is None else numbers[positions]


def buckets_for(rows: int) -> int:
    return rows // _BUCKET_ROWS + 1


def pack_by_bucket(buckets: int, batches: Batches) -> Batches:
    """From rows of a hash and perhaps a stratum: each bucket, and a block for each field of `_HashCounts`."""
    cuts = np.array([key_at(number / buckets) for number in range(buckets)])
    for gathered in gather(batches, _PACKING_BYTES, max(GATHER_ROWS, _BLOCK_ROWS * buckets)):
        hashes, *strata = (column.to_numpy() for column in as_one(gathered).columns)
        counted = _HashCounts(hashes, None, strata[0] if strata else None).merge()
        starts = np.searchsorted(counted.hashes, cuts)
        used = np.flatnonzero(np.diff(starts, append=len(counted.hashes)))
        offsets = np.append(starts[used], len(counted.hashes)) * counted.hashes.itemsize
        yield batch_of(used.astype(np.int32), *(_pack(part, offsets) for part in counted))


def _pack(numbers: Counts | None, offsets: Counts) -> pa.Array:
    if numbers is None:
        numbers, offsets = np.zeros(0, np.int64), np.zeros_like(offsets)
    return from_spans(offsets, numbers.view(np.uint8)).cast(pa.binary())


def shuffle_by_bucket(blocks: DataFrame, buckets: int) -> DataFrame:
    return blocks.repartition(min(buckets // 2 or 1, MOST_TASKS), "bucket").sortWithinPartitions("bucket")


def find_duplicates(batches: Batches) -> Batches:
    """From blocks in the order of their buckets: the first bucket that has a hash twice, if any has."""
    for bucket, blocks in by_label(batches, 1):
        if _unpack(as_one(blocks)).merge().counts is not None:
            yield batch_of(np.array(bucket, np.int32))
            return


def draw_keys(key_range: KeyRange, batches: Batches) -> Batches:
    """From blocks in the order of their buckets: rows of stratum, hash, sort_key, weight, and has_duplicates.

    A row stands for `weight` keys. Those above the range are left out, and those below it are added up.
    """
    for _, blocks in by_label(batches, 1):
        hashes, counts, strata = _unpack(as_one(blocks)).merge()
        strata = np.broadcast_to(np.int64(0), len(hashes)) if strata is None else strata
        if counts is not None:
            is_duplicate = counts > 1
            yield from _keys_of_duplicates(key_range, hashes[is_duplicate], counts[is_duplicate], strata[is_duplicate])
            hashes, strata = hashes[~is_duplicate], strata[~is_duplicate]
        below, upto = np.searchsorted(hashes, key_range.low), np.searchsorted(hashes, key_range.high, "right")
        if below:
            yield batch_of([0], [0], [LOWEST], [below], [False])
        near, ones = hashes[below:upto], np.ones(upto - below, np.int64)
        yield batch_of(strata[below:upto].copy(), near, near, ones, ones == 0)


def _unpack(blocks: pa.RecordBatch) -> _HashCounts:
    spans = [byte_spans(part.cast(pa.large_binary())) for part in blocks.columns[1:]]
    hashes, counted, strata = (data.view(np.int64) for _, data in spans)
    counts = None
    if len(counted):
        sizes, counted_sizes = (np.diff(offsets) // hashes.itemsize for offsets, _ in spans[:2])
        counts = np.ones(len(hashes), np.int64)
        counts[np.repeat(counted_sizes > 0, sizes)] = counted
    return _HashCounts(hashes, counts, strata if len(strata) else None)


def _keys_of_duplicates(
    key_range: KeyRange, hashes: Counts, counts: Counts, strata: Counts
) -> Iterator[pa.RecordBatch]:
    ends = np.cumsum(counts)
    for start in range(0, int(counts.sum()), _DUPLICATES_AT_ONCE):
        positions = np.arange(start, min(start + _DUPLICATES_AT_ONCE, ends[-1]))
        owners = np.searchsorted(ends, positions, "right")
        run = positions - (ends - counts)[owners]
        others = hash_words(hashes[owners] ^ hash_words(run).view(np.int64)).view(np.int64)
        sort_keys = np.where(run == 0, hashes[owners], others)
        below, weights = np.unique(owners[sort_keys < key_range.low], return_counts=True)
        near = np.flatnonzero((sort_keys >= key_range.low) & (sort_keys <= key_range.high))
        owners = np.concatenate([below, owners[near]])
        sort_keys = np.concatenate([np.full(len(below), LOWEST), sort_keys[near]])
        weights = np.concatenate([weights, np.ones(len(near), np.int64)])
        yield batch_of(strata[owners], hashes[owners], sort_keys, weights, np.ones(len(owners), bool))
