"""A table as a search sees it: a sample on the driver, and shuffles by which all its rows reach tasks."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from spark_profiler.discovery.chunks import Chunk, concatenate, totals
from spark_profiler.discovery.column_sets import ColumnSet, column_set, members
from spark_profiler.discovery.domains import Domain
from spark_profiler.engine.arrays import Counts

S = TypeVar("S")

BUCKET_ROWS, BUCKET_BYTES = 1 << 18, 48 << 20
_BY_CHANCE = 2  # Any value may be in a sample this often.


class _SampledGroups(NamedTuple):
    distinct: int
    largest: int


class RowsChanged(Exception):
    """A scan met a value that the first one did not."""


@dataclass(eq=False)
class Table:
    """`sample` is drawn uniformly, and is in random order. `domains` are those of all rows, by column.

    `bucket_rows` is what a task takes at once.
    """

    rows: int
    sample: Chunk
    domains: Sequence[Domain]
    bucket_rows: int = BUCKET_ROWS
    _known_groups: dict[ColumnSet, _SampledGroups] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return self.sample.rows == self.rows

    @cached_property
    def order(self) -> list[int]:
        """The columns, those with the most distinct values first."""
        return sorted(self.sample.arrays, key=lambda column: -self.distinct_fraction([column]))

    def bytes_of(self, columns: Iterable[int]) -> int:
        return math.ceil(self.rows * sum(map(self.sample.width, columns)))

    def distinct_fraction(self, columns: Iterable[int]) -> float:
        """About the fraction of a chunk's rows that are left when equal ones are added up."""
        return self._groups(column_set(columns)).distinct / self.sample.rows if self.sample.rows else 1

    def buckets_for(self, columns: Iterable[int]) -> int:
        return math.ceil(max(1, self.rows / self.bucket_rows, self.bytes_of(columns) / BUCKET_BYTES))

    def is_skewed(self, columns: ColumnSet, buckets: int) -> bool:
        """Whether one value of these columns would overfill a bucket."""
        if buckets == 1 or not columns:
            return buckets > 1
        return (self._groups(columns).largest - _BY_CHANCE) * buckets > self.sample.rows

    def _groups(self, columns: ColumnSet) -> _SampledGroups:
        if columns not in self._known_groups:
            sizes = totals(self.sample.labels(members(columns)))
            self._known_groups[columns] = _SampledGroups(len(sizes), int(sizes.max(initial=0)))
        return self._known_groups[columns]


class MapOutput(NamedTuple):
    arrays: list[pa.Array]
    buckets: Counts


Relay = Callable[[list[pa.Array]], MapOutput]


class Shuffle(ABC, Generic[S]):
    """Sends rows to buckets and sums up each bucket. It travels to the tasks, so it holds no table.

    `reads` gives the columns it needs of each table, by the table's position. `size` estimates the bytes that it
    sends. If it has a `relay`, that thins each bucket and sends it on once more before the buckets are summed up.
    """

    reads: Mapping[int, Collection[int]]
    size: int
    relay: Relay | None = None

    @abstractmethod
    def send(self, table: int, chunk: Chunk) -> Iterator[MapOutput]: ...

    def sender(self) -> "Shuffle[S]":
        """As much of itself as `send` needs. Each table's scan carries a copy."""
        return self

    @abstractmethod
    def receive(self, arrays: list[pa.Array]) -> S: ...

    @abstractmethod
    def merge(self, left: S, right: S) -> S: ...


Exchange = Callable[[Sequence[Table], Iterable[Shuffle[Any]]], list[Any]]
"""Runs shuffles over all the rows of some tables. A shuffle that sends no row gets None for its summary."""


def exchange_here(tables: Sequence[Sequence[Chunk]], shuffles: Iterable[Shuffle[S]]) -> list[S | None]:
    """The exchange for tables whose chunks are all in this process."""
    summaries = []
    for shuffle in shuffles:
        buckets = _into_buckets(
            output for table in shuffle.reads for chunk in tables[table] for output in shuffle.send(table, chunk)
        )
        if shuffle.relay:
            buckets = _into_buckets(map(shuffle.relay, buckets))
        summaries.append(reduce(shuffle.merge, map(shuffle.receive, buckets)) if buckets else None)
    return summaries


def _into_buckets(outputs: Iterable[MapOutput]) -> list[list[pa.Array]]:
    parts = defaultdict(list)
    for arrays, buckets in outputs:
        for bucket in np.unique(buckets).tolist():
            parts[bucket].append([values.take(np.flatnonzero(buckets == bucket)) for values in arrays])
    return list(map(concatenate, parts.values()))
