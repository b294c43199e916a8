"""Rows grouped by a determinant, and how far each candidate is from holding on them.

A candidate's *errors* are the fewest rows whose removal makes it hold, so its strength is 1 - errors / rows.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spark_profiler.discovery.chunks import Chunk
from spark_profiler.discovery.column_sets import ColumnSet, from_flags, members
from spark_profiler.engine.arrays import Counts

KEY = -1
"""In a dependent's place, it asks whether the determinant is a key."""

Candidate = tuple[ColumnSet, int]
"""A determinant, and a dependent or KEY."""

Candidates = Mapping[ColumnSet, Sequence[int]]

_CELLS_AT_ONCE = 1 << 18


class StrippedPartition(NamedTuple):
    """The rows that share their values with another, by ascending label: TANE's stripped partition."""

    rows: Counts
    labels: Counts

    @classmethod
    def of(cls, chunk: Chunk, columns: Iterable[int] = ()) -> "StrippedPartition":
        groups = cls(np.arange(chunk.rows), np.zeros(chunk.rows, np.int64))
        for column in columns:
            groups = groups.refine(chunk, column)
        return groups

    @property
    def size(self) -> int:
        return int(self.labels[-1]) + 1 if len(self.labels) else 0

    def refine(self, chunk: Chunk, column: int) -> "StrippedPartition":
        if not len(self.rows):
            return self
        codes, bound = chunk.codes_at(column, self.rows)
        keys, shift = self.labels * bound + codes, chunk.rows.bit_length()
        if (self.size * bound).bit_length() + shift < 64:  # Sorting numbers is far quicker than argsort.
            keys = np.sort(keys << shift | self.rows)
            keys, rows = keys >> shift, keys & ((1 << shift) - 1)
        else:
            order = np.argsort(keys)
            keys, rows = keys[order], self.rows[order]
        is_repeat = np.zeros(len(keys) + 1, bool)
        is_repeat[1:-1] = keys[1:] == keys[:-1]
        kept = np.flatnonzero(is_repeat[:-1] | is_repeat[1:])
        return StrippedPartition(rows[kept], np.cumsum(~is_repeat[kept]) - 1)


def partitions_of(
    chunk: Chunk, sets: Iterable[ColumnSet], order: Sequence[int], within: StrippedPartition | None = None
) -> Iterator[tuple[ColumnSet, StrippedPartition]]:
    """Each set's groups, `within` some others. Columns apply in `order`, and sets that start alike share that work."""
    rank = {column: position for position, column in enumerate(order)}
    path: list[int] = []
    stack = [StrippedPartition.of(chunk) if within is None else within]
    for ranks, columns in sorted((sorted(rank[c] for c in members(columns)), columns) for columns in sets):
        while path != ranks[: len(path)]:
            path.pop()
            stack.pop()
        for position in ranks[len(path) :]:
            path.append(position)
            stack.append(stack[-1].refine(chunk, order[position]))
        yield columns, stack[-1]


def count_errors(chunk: Chunk, groups: StrippedPartition, dependents: Sequence[int]) -> list[int]:
    rows = len(groups.rows)
    if not rows or list(dependents) == [KEY]:
        return [rows - groups.size] * len(dependents)
    starts = np.flatnonzero(np.diff(groups.labels, prepend=-1))
    errors: list[int] = []
    step = max(1, _CELLS_AT_ONCE // rows)
    for first in range(0, len(dependents), step):
        coded = [chunk.codes_at(dependent, groups.rows) for dependent in dependents[first : first + step]]
        keys = np.stack([codes for codes, _ in coded]) + groups.labels * max(bound for _, bound in coded)
        keys.sort(axis=1)  # Each group keeps its place, and within it equal values form runs.
        is_start = np.ones(keys.shape, bool)
        is_start[:, 1:] = keys[:, 1:] != keys[:, :-1]
        runs = np.flatnonzero(is_start)
        first_runs = np.cumsum(is_start).reshape(keys.shape)[:, starts].ravel() - 1
        supports = np.maximum.reduceat(np.diff(runs, append=keys.size), first_runs)
        errors += (rows - supports.reshape(len(coded), -1).sum(axis=1)).tolist()
    return errors


class Pairs(NamedTuple):
    """Pairs of rows that break a candidate. `is_all` says that there are no others."""

    left: Counts
    right: Counts
    is_all: bool

    def differ_in(self, chunk: Chunk, column: int) -> bool:
        codes = chunk.codes(column).codes
        return bool((codes[self.left] != codes[self.right]).any())


def violating_pairs(chunk: Chunk, groups: StrippedPartition, dependent: int, some: int, all_up_to: int = 0) -> Pairs:
    """All the pairs if the groups at fault have at most `all_up_to`, and else up to `some` that are spread out."""
    rows, labels = groups
    values = np.arange(len(rows)) if dependent == KEY else chunk.codes_at(dependent, rows).codes
    left = np.flatnonzero((labels[1:] == labels[:-1]) & (values[1:] != values[:-1]))
    if 0 < len(left) <= all_up_to:
        places = np.flatnonzero(np.isin(labels, labels[left]))
        later = np.searchsorted(labels, labels[places], "right") - places - 1
        if later.sum() <= all_up_to:
            left = np.repeat(places, later)
            right = left + 1 + np.arange(len(left)) - np.repeat(np.cumsum(later) - later, later)
            differ = values[left] != values[right]
            return Pairs(rows[left[differ]], rows[right[differ]], True)
    left = left[:: -(-len(left) // some) or 1]
    return Pairs(rows[left], rows[left + 1], not len(left))


def agree_sets(chunk: Chunk, pairs: Sequence[Pairs]) -> set[ColumnSet]:
    """For each pair of rows, the columns in which they are equal."""
    if not pairs:
        return set()
    left, right = np.concatenate([some.left for some in pairs]), np.concatenate([some.right for some in pairs])
    found: set[ColumnSet] = set()
    width = max(chunk.arrays) + 1
    step = 64 * _CELLS_AT_ONCE // width
    for start in range(0, len(left), step):
        rows = np.concatenate([left[start : start + step], right[start : start + step]])
        equal = np.zeros((len(rows) // 2, width), bool)
        for column in chunk.arrays:
            equal[:, column] = np.equal(*chunk.codes_at(column, rows).codes.reshape(2, -1))
        found.update(from_flags(equal))
    return found
