"""A quick way to set aside the small groups of rows that break no candidate, as nearly all do in an exact search.

To partition rows takes a sort for each candidate. But in a small group, each row can simply be compared with all that
follow it, once for each column. Every candidate is then a few operations on those bits.
"""

from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spark_profiler.discovery.chunks import Chunk, narrow
from spark_profiler.discovery.column_sets import members
from spark_profiler.discovery.partitions import KEY, Candidates, StrippedPartition
from spark_profiler.engine.arrays import Counts

_LARGEST_GROUP = 64  # A group's pairs grow with the square of its rows, so larger ones are quicker to sort.

Bits = NDArray[np.uint8]


def suspect_groups(chunk: Chunk, groups: StrippedPartition, candidates: Candidates) -> StrippedPartition:
    """Leave out groups in which no two rows break a candidate."""
    sizes = np.bincount(groups.labels)
    is_suspect = sizes > _LARGEST_GROUP
    small = np.flatnonzero(~is_suspect[groups.labels])
    if not len(small):
        return groups
    # With the largest groups first, all rows that have a partner at some distance lie at the start.
    small = small[np.argsort(-sizes[groups.labels[small]].astype(np.int8), kind="stable")]
    rows, labels = groups.rows[small], groups.labels[small]
    pairs = _Pairs(sizes[labels])

    @cache
    def agree_in(column: int) -> Bits:
        return pairs.are_equal(chunk.codes_at(column, rows).codes)

    in_one_group = pairs.are_equal(narrow(labels))
    is_broken = np.zeros_like(in_one_group)
    for determinant, dependents in candidates.items():
        agree = reduce(np.bitwise_and, map(agree_in, members(determinant)), in_one_group)
        for dependent in dependents:
            is_broken |= agree if dependent == KEY else agree & ~agree_in(dependent)
    is_suspect[labels[pairs.first_rows(is_broken)]] = True
    kept = np.flatnonzero(is_suspect[groups.labels])
    return StrippedPartition(groups.rows[kept], (np.cumsum(is_suspect) - 1)[groups.labels[kept]])


class _Pairs:
    """Each row with the next, then with the one after that, and so on, as far as their groups might reach."""

    def __init__(self, group_sizes: Counts) -> None:
        """Each row has the size of its group, and those fall."""
        distances = np.arange(1, group_sizes[0])
        ends = np.searchsorted(-group_sizes, -distances)
        self._spans = list(zip(distances.tolist(), ends.tolist(), strict=True))
        self._first_bytes = np.cumsum([0, *((end - distance + 7) // 8 for distance, end in self._spans)])

    def are_equal(self, values: NDArray[Any]) -> Bits:
        bits = [np.packbits(values[: end - distance] == values[distance:end]) for distance, end in self._spans]
        return np.concatenate([np.zeros(0, np.uint8), *bits])

    def first_rows(self, bits: Bits) -> Counts:
        """The first row of each pair whose bit is set."""
        places = np.flatnonzero(bits)
        in_span = places - self._first_bytes[np.searchsorted(self._first_bytes, places, "right") - 1]
        byte, bit = np.nonzero(np.unpackbits(bits[places]).reshape(-1, 8))
        return 8 * in_span[byte] + bit
