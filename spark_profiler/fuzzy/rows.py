"""Ragged rows as flat arrays, sorted by their owners."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from spark_profiler.engine.arrays import Counts


def entries(sets: csr_matrix) -> tuple[Counts, Counts]:
    """The row and the column of each member."""
    return np.repeat(np.arange(sets.shape[0]), np.diff(sets.indptr)), sets.indices.astype(np.int64)


def places(owners: Counts) -> Counts:
    """Each item's position among those of its owner."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)


def first_of_each(owners: Counts, costs: NDArray[Any], most: int) -> Counts:
    """The positions of each owner's cheapest items, by owner and cost. Ties keep their order."""
    order = np.lexsort((costs, owners))
    return order[places(owners[order]) < most]


def cross(left: Counts, right: Counts) -> tuple[Counts, Counts]:
    """The positions of every pair of a left and a right item that have one owner."""
    starts = np.searchsorted(right, left)
    sizes = np.searchsorted(right, left, "right") - starts
    lefts = np.repeat(np.arange(len(left)), sizes)
    return lefts, np.arange(len(lefts)) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
