"""Each row draws a ticket, a 64-bit number, and a sample is the rows with the lowest.

A row's ticket is the hash of its values. Rows with equal hashes must not win or lose together, so each further copy
draws another. Only hashes travel to count the copies, packed in crates.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts, byte_spans, from_spans
from spark_profiler.engine.batches import GATHER_ROWS, Batches, as_one, batch_of, by_label, gather
from spark_profiler.engine.hashing import hash_words
from spark_profiler.fuzzy.rows import firsts

LOWEST, HIGHEST = -(2**63), 2**63 - 1

_DEVIATIONS = 8  # the n-th lowest ticket lies outside its band less than once in 10^13 draws
_COPIES_AT_ONCE = 1 << 20
_CRATE_ROWS, _CRATING_BYTES = 64, 48 << 20  # Spark moves a crate as one row, so it should hold many


class Band(NamedTuple):
    """Tickets below `low` surely win, and those above `high` surely lose."""

    low: int = LOWEST
    high: int = HIGHEST


def ticket_at(share: float) -> int:
    """This share of all tickets lies below it."""
    return min(max(int(share * 2**64) + LOWEST, LOWEST), HIGHEST)


def band_around(wanted: int, rows: int) -> Band:
    slack = _DEVIATIONS * math.sqrt(wanted) + _DEVIATIONS**2
    return Band(ticket_at((wanted - slack) / rows), ticket_at((wanted + slack) / rows))


class _Counted(NamedTuple):
    """Hashes with their rows and their strata. None stands for one row each, and for one stratum."""

    hashes: Counts
    counts: Counts | None
    strata: Counts | None

    def merged(self) -> "_Counted":
        """Sorted and distinct. Sorting numbers is many times faster than sorting by them, and mostly enough."""
        hashes, counts, strata = self
        if counts is None and strata is None:
            hashes = np.sort(hashes)
        else:
            order = np.argsort(hashes) if strata is None else np.lexsort((strata, hashes))
            hashes, counts, strata = hashes[order], _at(counts, order), _at(strata, order)
        is_first = firsts(hashes) if strata is None else firsts(hashes) | firsts(strata)
        if is_first.all():
            return _Counted(hashes, counts, strata)
        starts = np.flatnonzero(is_first)
        counts = np.diff(starts, append=len(hashes)) if counts is None else np.add.reduceat(counts, starts)
        return _Counted(hashes[starts], counts, _at(strata, starts))


def _at(numbers: Counts | None, positions: Counts) -> Counts | None:
    return None if numbers is None else numbers[positions]


def crated(buckets: int, batches: Batches) -> Batches:
    """From rows of a hash and perhaps a stratum: each bucket, and a crate for each field of `_Counted`."""
    cuts = np.array([ticket_at(number / buckets) for number in range(buckets)])
    for held in gather(batches, _CRATING_BYTES, max(GATHER_ROWS, _CRATE_ROWS * buckets)):
        hashes, *strata = (column.to_numpy() for column in as_one(held).columns)
        counted = _Counted(hashes, None, strata[0] if strata else None).merged()
        starts = np.searchsorted(counted.hashes, cuts)
        used = np.flatnonzero(np.diff(starts, append=len(counted.hashes)))
        offsets = np.append(starts[used], len(counted.hashes)) * counted.hashes.itemsize
        yield batch_of(used.astype(np.int32), *(_crates(part, offsets) for part in counted))


def _crates(numbers: Counts | None, offsets: Counts) -> pa.Array:
    if numbers is None:
        numbers, offsets = np.zeros(0, np.int64), np.zeros_like(offsets)
    return from_spans(offsets, numbers.view(np.uint8)).cast(pa.binary())


def drawn(band: Band, batches: Batches) -> Batches:
    """From crates in the order of their buckets: rows of stratum, hash, ticket, weight, and whether it has copies.

    A row stands for `weight` tickets. Those above the band are left out, and those below it are added up.
    """
    for _, crates in by_label(batches, 1):
        hashes, counts, strata = _unpacked(as_one(crates)).merged()
        strata = np.broadcast_to(np.int64(0), len(hashes)) if strata is None else strata
        if counts is not None:
            copied = counts > 1
            yield from _of_copies(band, hashes[copied], counts[copied], strata[copied])
            hashes, strata = hashes[~copied], strata[~copied]
        below, upto = np.searchsorted(hashes, band.low), np.searchsorted(hashes, band.high, "right")
        if below:
            yield batch_of([0], [0], [LOWEST], [below], [False])
        near, ones = hashes[below:upto], np.ones(upto - below, np.int64)
        yield batch_of(strata[below:upto].copy(), near, near, ones, ones == 0)


def _unpacked(crates: pa.RecordBatch) -> _Counted:
    spans = [byte_spans(part.cast(pa.large_binary())) for part in crates.columns[1:]]
    hashes, counted, strata = (data.view(np.int64) for _, data in spans)
    counts = None
    if len(counted):
        sizes, counted_sizes = (np.diff(offsets) // hashes.itemsize for offsets, _ in spans[:2])
        counts = np.ones(len(hashes), np.int64)
        counts[np.repeat(counted_sizes > 0, sizes)] = counted
    return _Counted(hashes, counts, strata if len(strata) else None)


def _of_copies(band: Band, hashes: Counts, counts: Counts, strata: Counts) -> Iterator[pa.RecordBatch]:
    ends = np.cumsum(counts)
    for start in range(0, int(counts.sum()), _COPIES_AT_ONCE):
        positions = np.arange(start, min(start + _COPIES_AT_ONCE, ends[-1]))
        owners = np.searchsorted(ends, positions, "right")
        run = positions - (ends - counts)[owners]
        others = hash_words(hashes[owners] ^ hash_words(run).view(np.int64)).view(np.int64)
        tickets = np.where(run == 0, hashes[owners], others)
        below, weights = np.unique(owners[tickets < band.low], return_counts=True)
        near = np.flatnonzero((tickets >= band.low) & (tickets <= band.high))
        owners = np.concatenate([below, owners[near]])
        tickets = np.concatenate([np.full(len(below), LOWEST), tickets[near]])
        weights = np.concatenate([weights, np.ones(len(near), np.int64)])
        yield batch_of(strata[owners], hashes[owners], tickets, weights, np.ones(len(owners), bool))
