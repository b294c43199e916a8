"""Each row draws a ticket, a 64-bit number, and a sample is the rows with the lowest.

A row's ticket is the hash of its values. Rows with equal hashes must not win or lose together, so each further copy
draws another. Only hashes travel to count the copies, packed in crates.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, batch_of, by_label, gather
from spark_profiler.engine.hashing import hash_words

LOWEST, HIGHEST = -(2**63), 2**63 - 1

_DEVIATIONS = 8  # the n-th lowest ticket lies outside its band less than once in 10^13 draws
_COPIES_AT_ONCE = 1 << 20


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


def crated(buckets: int, batches: Batches) -> Batches:
    """From rows of a hash and perhaps a stratum: the bucket, its rows, and their distinct hashes with counts."""
    for held in gather(batches):
        columns = [column.to_numpy() for column in pa.Table.from_batches(held).combine_chunks().columns]
        hashes, counts, strata = _counted(columns[0], None, columns[1] if len(columns) > 1 else None)
        bounds = [0, *np.searchsorted(hashes, [ticket_at(n / buckets) for n in range(1, buckets)]), len(hashes)]
        filled = [(bucket, slice(*span)) for bucket, span in enumerate(pairwise(bounds)) if span[0] < span[1]]
        yield batch_of(
            pa.array([bucket for bucket, _ in filled], pa.int32()),
            pa.array([counts[span].sum() for _, span in filled], pa.int64()),
            *(
                pa.array([_packed(part[span], usual) for _, span in filled], pa.binary())
                for part, usual in ((hashes, None), (counts, 1), (strata, 0))
            ),
        )


def _packed(numbers: Counts, usual: int | None) -> bytes:
    return b"" if usual is not None and (numbers == usual).all() else numbers.tobytes()


def _counted(hashes: Counts, counts: Counts | None, strata: Counts | None) -> tuple[Counts, Counts, Counts]:
    """Sorted by hash. Sorting numbers is many times faster than sorting by them, so the usual case does only that."""
    if counts is None and strata is None:
        hashes = np.sort(hashes)
        starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
        return hashes[starts], np.diff(starts, append=len(hashes)), np.zeros(len(starts), np.int64)
    counts = np.ones(len(hashes), np.int64) if counts is None else counts
    strata = np.zeros(len(hashes), np.int64) if strata is None else strata
    order = np.lexsort((strata, hashes))
    hashes, strata = hashes[order], strata[order]
    starts = np.flatnonzero(np.append(True, (hashes[1:] != hashes[:-1]) | (strata[1:] != strata[:-1])))
    return hashes[starts], np.add.reduceat(counts[order], starts), strata[starts]


def drawn(band: Band, batches: Batches) -> Batches:
    """From crates in the order of their buckets: rows of stratum, hash, ticket, weight, and whether it has copies.

    A row stands for `weight` tickets. Those above the band are left out, and those below it are added up.
    """
    for _, crates in by_label(batches, 1):
        parts = [[crate.as_py() for crate in column] for column in pa.Table.from_batches(crates).columns[2:]]
        sizes = [len(crate) // 8 for crate in parts[0]]
        hashes, counts, strata = (_unpacked(part, sizes, usual) for part, usual in zip(parts, (0, 1, 0), strict=True))
        hashes, counts, strata = _counted(np.zeros(0, np.int64) if hashes is None else hashes, counts, strata)
        is_single = counts == 1
        if below := int((is_single & (hashes < band.low)).sum()):
            yield batch_of([0], [0], [LOWEST], [below], [False])
        near = np.flatnonzero(is_single & (hashes >= band.low) & (hashes <= band.high))
        yield batch_of(strata[near], hashes[near], hashes[near], counts[near], ~is_single[near])
        yield from _of_copies(band, hashes[~is_single], counts[~is_single], strata[~is_single])


def _unpacked(crates: list[bytes], sizes: list[int], usual: int) -> Counts | None:
    if not any(crates):
        return None
    parts = (
        np.frombuffer(crate, np.int64) if crate else np.full(size, usual)
        for crate, size in zip(crates, sizes, strict=True)
    )
    return np.concatenate(list(parts))


def _of_copies(band: Band, hashes: Counts, counts: Counts, strata: Counts) -> Iterator[pa.RecordBatch]:
    ends = np.cumsum(counts)
    for start in range(0, int(counts.sum()), _COPIES_AT_ONCE):
        positions = np.arange(start, min(start + _COPIES_AT_ONCE, ends[-1]))
        owners = np.searchsorted(ends, positions, "right")
        copies = positions - (ends - counts)[owners]
        others = hash_words(hashes[owners] ^ hash_words(copies).view(np.int64)).view(np.int64)
        tickets = np.where(copies == 0, hashes[owners], others)
        below, weights = np.unique(owners[tickets < band.low], return_counts=True)
        near = np.flatnonzero((tickets >= band.low) & (tickets <= band.high))
        owners = np.concatenate([below, owners[near]])
        tickets = np.concatenate([np.full(len(below), LOWEST), tickets[near]])
        weights = np.concatenate([weights, np.ones(len(near), np.int64)])
        yield batch_of(strata[owners], hashes[owners], tickets, weights, np.ones(len(owners), bool))
