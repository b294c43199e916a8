"""Vectorised operations on ragged arrays, such as the words of many records.

A ragged array is kept as one flat array of items, beside an array of `owners` that has the position of each item's
record. Unless a function says otherwise, the items are sorted by their owners.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from spark_profiler.engine.arrays import Counts, Mask

Weights = NDArray[np.float64]

_LEAST_PACKED = 1000


def sets_of(owners: Counts, members: Counts, shape: tuple[int, int]) -> csr_matrix:
    return as_sets(csr_matrix((np.ones(len(owners), np.float32), (owners, members)), shape))


def as_sets(matrix: csr_matrix) -> csr_matrix:
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


def entries(sets: csr_matrix) -> tuple[Counts, Counts]:
    """Return the row and the column of each stored entry."""
    return np.repeat(np.arange(sets.shape[0]), np.diff(sets.indptr)), sets.indices.astype(np.int64)


def values_at(matrix: csr_matrix, rows: Counts, columns: Counts) -> Weights:
    return np.asarray(matrix[rows, columns], np.float64).ravel() if len(rows) else np.zeros(0)


def sums(owners: Counts, values: NDArray[Any], count: int = 0) -> Weights:
    """Sum the values of each owner. The result has at least `count` sums."""
    return np.bincount(owners, values, count).astype(np.float64, copy=False)


def codes_of(values: pa.Array) -> Counts:
    """Number the values from 0, so that equal ones get the same number."""
    return np.asarray(values.dictionary_encode().indices.to_numpy(), np.int64)


def dense_ranks(numbers: NDArray[Any]) -> tuple[NDArray[Any], Counts]:
    """Return the distinct numbers in order, and the position of each number among them."""
    numbers = np.ascontiguousarray(numbers)
    if numbers.dtype == np.int64 and len(numbers) and numbers.min() >= 0 and (most := numbers.max()) < 4 * len(numbers):
        is_there = np.zeros(most + 1, bool)  # A table of all numbers up to the greatest is faster than hashing.
        is_there[numbers] = True
        return np.flatnonzero(is_there), (np.cumsum(is_there) - 1).take(numbers)
    coded = pa.array(numbers).dictionary_encode()
    distinct, ranks = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    return distinct, ranks[coded.indices.to_numpy()]


def run_starts(owners: NDArray[Any]) -> Mask:
    """Mark the first item of each owner."""
    is_first = np.ones(len(owners), bool)
    is_first[1:] = owners[1:] != owners[:-1]
    return is_first


def run_spans(owners: NDArray[Any]) -> tuple[Counts, Counts]:
    """Return the position of each owner's first item, and the number of its items."""
    starts = np.flatnonzero(run_starts(owners))
    return starts, np.diff(starts, append=len(owners))


def find_spans(owners: NDArray[Any], wanted: NDArray[Any]) -> tuple[Counts, Counts]:
    """Return where each wanted owner's items start, and their number, which may be 0."""
    starts = np.searchsorted(owners, wanted)
    return starts, np.searchsorted(owners, wanted, "right") - starts


def positions_of(numbers: Counts, wanted: Counts) -> Counts:
    """Return the first position of each wanted number among numbers in any order, or -1 if it is not there."""
    return pc.index_in(pa.array(wanted), pa.array(numbers)).fill_null(-1).to_numpy().astype(np.int64)


def row_codes(columns: Sequence[pa.Array]) -> Counts:
    """Number the rows of some columns from 0, so that equal ones get the same number. NULL equals NULL."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        own = column.dictionary_encode(null_encoding="encode").indices.to_numpy()
        codes = codes_of(pa.array(codes * len(codes) + own))
    return codes


def ranks_in_runs(owners: NDArray[Any]) -> Counts:
    """Number the items of each owner from 0."""
    positions = np.arange(len(owners))
    return positions - np.maximum.accumulate(positions * run_starts(owners))


def running_sums(owners: Counts, values: NDArray[Any]) -> NDArray[Any]:
    """Return cumulative sums that start again for each owner."""
    totals = np.cumsum(values)
    return totals - (totals - values)[np.arange(len(owners)) - ranks_in_runs(owners)]


def top_k(owners: Counts, costs: NDArray[Any], k: int) -> Counts:
    """Return the positions of each owner's `k` cheapest items, by owner and cost. Ties keep their order."""
    order = _sort_order(owners, costs)
    return order[ranks_in_runs(owners[order]) < k]


def _sort_order(owners: Counts, costs: NDArray[Any]) -> Counts:
    """Sort as `lexsort` does. If an item's owner, cost and position fit one number, that is several times faster."""
    position_bits = len(owners).bit_length()
    if len(owners) >= _LEAST_PACKED and owners.min() >= 0:
        distinct, ranks = dense_ranks(costs.astype(np.uint8) if costs.dtype == bool else costs)
        cost_bits = len(distinct).bit_length()
        if int(owners.max()).bit_length() + cost_bits + position_bits < 64:
            packed = (owners.astype(np.int64) << cost_bits | ranks) << position_bits | np.arange(len(owners))
            return np.sort(packed) & (1 << position_bits) - 1
    return np.lexsort((costs, owners))


def top_k_pairs(owners: Counts, others: Counts, costs: NDArray[Any], k: int) -> tuple[Counts, Counts]:
    """Return each owner's `k` cheapest pairs, with ties going by the other. All three are integers from 0 up.

    Sorting numbers is many times faster than sorting by them, so each pair and its cost are packed into one.
    """
    other_bits, cost_bits = (int(numbers.max(initial=0)).bit_length() for numbers in (others, costs))
    packed = np.sort((owners << cost_bits | costs) << other_bits | others)
    best = packed[ranks_in_runs(packed >> cost_bits + other_bits) < k]
    return best >> cost_bits + other_bits, best & (1 << other_bits) - 1


def expand_spans(starts: Counts, sizes: Counts) -> tuple[Counts, Counts]:
    """List all the positions that some spans cover, each beside the number of its span."""
    numbers = np.repeat(np.arange(len(starts)), sizes)
    return numbers, np.arange(len(numbers)) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def cross_join(left: Counts, right: Counts) -> tuple[Counts, Counts]:
    """Return the positions of all pairs of a left and a right item that have the same owner."""
    return expand_spans(*find_spans(right, left))
