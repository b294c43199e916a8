"""Ragged rows as flat arrays, sorted by their owners."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from spark_profiler.engine.arrays import Counts, Mask

Weights = NDArray[np.float64]


def sets_of(owners: Counts, members: Counts, shape: tuple[int, int]) -> csr_matrix:
    return as_sets(csr_matrix((np.ones(len(owners), np.float32), (owners, members)), shape))


def as_sets(matrix: csr_matrix) -> csr_matrix:
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


def entries(sets: csr_matrix) -> tuple[Counts, Counts]:
    """The row and the column of each member."""
    return np.repeat(np.arange(sets.shape[0]), np.diff(sets.indptr)), sets.indices.astype(np.int64)


def values_at(matrix: csr_matrix, rows: Counts, columns: Counts) -> Weights:
    return np.asarray(matrix[rows, columns], np.float64).ravel() if len(rows) else np.zeros(0)


def sums(owners: Counts, values: NDArray[Any], count: int = 0) -> Weights:
    return np.bincount(owners, values, count).astype(np.float64, copy=False)


def ranked(numbers: NDArray[Any]) -> tuple[NDArray[Any], Counts]:
    """The distinct numbers in order, and each one's position among them. Only the distinct ones are sorted."""
    coded = pa.array(np.ascontiguousarray(numbers)).dictionary_encode()
    distinct, ranks = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    return distinct, ranks[coded.indices.to_numpy()]


def firsts(owners: NDArray[Any]) -> Mask:
    is_first = np.ones(len(owners), bool)
    is_first[1:] = owners[1:] != owners[:-1]
    return is_first


def places(owners: NDArray[Any]) -> Counts:
    """Each item's position among those of its owner."""
    positions = np.arange(len(owners))
    return positions - np.maximum.accumulate(positions * firsts(owners))


def running_sums(owners: Counts, values: NDArray[Any]) -> NDArray[Any]:
    """Each item's value, plus those of its owner's earlier items."""
    totals = np.cumsum(values)
    return totals - (totals - values)[np.arange(len(owners)) - places(owners)]


def first_of_each(owners: Counts, costs: NDArray[Any], most: int) -> Counts:
    """The positions of each owner's cheapest items, by owner and cost. Ties keep their order."""
    order = np.lexsort((costs, owners))
    return order[places(owners[order]) < most]


def spans(starts: Counts, sizes: Counts) -> tuple[Counts, Counts]:
    """Each span's number, beside each position in it."""
    numbers = np.repeat(np.arange(len(starts)), sizes)
    return numbers, np.arange(len(numbers)) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def cross(left: Counts, right: Counts) -> tuple[Counts, Counts]:
    """The positions of every pair of a left and a right item that have one owner."""
    starts = np.searchsorted(right, left)
    return spans(starts, np.searchsorted(right, left, "right") - starts)
