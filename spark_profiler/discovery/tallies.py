"""One candidate's errors and violations, from counts of its distinct values. No skew can overfill a bucket.

Blocks add up equal rows before they send them. A skewed determinant goes out by its dependent too, and each
bucket passes on only the few dependent values that could still be the most common.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.discovery.blocks import Block, Codes, first_rows, totals
from spark_profiler.discovery.groups import KEY
from spark_profiler.discovery.masks import column_set
from spark_profiler.discovery.tables import Route, Shipment, Table
from spark_profiler.engine.arrays import Counts

OFFENDERS = 10
"""How many offending values a violation lists."""

Cell = int | bytes | None


class Entry(NamedTuple):
    """A line of a list of violations. `order` is the same under any partitioning."""

    order: tuple[object, ...]
    values: tuple[Cell, ...]
    rows: int
    dependents: tuple[tuple[Cell, int], ...] = ()


class Tallied(NamedTuple):
    """`groups` counts the values at fault, and `entries` are the worst of them."""

    errors: int = 0
    groups: int = 0
    entries: Sequence[Entry] = ()

    def merge(self, other: "Tallied", most: int) -> "Tallied":
        entries = sorted([*self.entries, *other.entries], key=lambda entry: entry.order)
        return Tallied(self.errors + other.errors, self.groups + other.groups, entries[:most])


class Values(NamedTuple):
    """Columns as they are compared, and as they are spelled. A spelling is None where the two are the same."""

    compared: list[pa.Array]
    spellings: list[pa.Array | None]

    @classmethod
    def of(cls, block: Block, columns: Sequence[int], spelled: Mapping[int, int]) -> "Values":
        spellings = [block.arrays[spelled[column]] if column in spelled else None for column in columns]
        return cls([block.arrays[column] for column in columns], spellings)

    @classmethod
    def from_arrays(cls, arrays: Iterator[pa.Array], is_spelled: Sequence[bool]) -> "Values":
        compared = [next(arrays) for _ in is_spelled]
        return cls(compared, [next(arrays) if spelled else None for spelled in is_spelled])

    def to_arrays(self) -> list[pa.Array]:
        return [*self.compared, *(spelling for spelling in self.spellings if spelling is not None)]

    def take(self, rows: Counts) -> "Values":
        spellings = [None if spelling is None else spelling.take(rows) for spelling in self.spellings]
        return Values([values.take(rows) for values in self.compared], spellings)

    def distinct(self, labels: Codes) -> "Values":
        """A row for each label, under its first spelling in binary order."""
        rows = first_rows(labels)
        spellings = [None if spelling is None else _least(spelling, labels) for spelling in self.spellings]
        return Values([values.take(rows) for values in self.compared], spellings)

    def shown(self, count: int) -> list[tuple[Cell, ...]]:
        columns = [c if s is None else s for c, s in zip(self.compared, self.spellings, strict=True)]
        return _tuples(columns, count)


def worst(values: Values, weights: Counts, most: int) -> tuple[Counts, list[Entry]]:
    """The rows of the greatest positive weights, and their entries. Ties go by value, with NULL last."""
    rows = np.flatnonzero(weights) if most else np.zeros(0, np.int64)
    if len(rows) > most:
        rows = np.flatnonzero(weights >= np.partition(weights, -most)[-most])
    rows = rows[_ascending([pa.array(-weights[rows]), *values.take(rows).compared])[:most]]
    chosen = values.take(rows)
    lines = zip(weights[rows].tolist(), _tuples(chosen.compared, len(rows)), chosen.shown(len(rows)), strict=True)
    return rows, [Entry((-n, *((c is None, c) for c in cells)), shown, n) for n, cells, shown in lines]


class Tally(Route[Tallied]):
    """It sends the columns, their spellings, each row's count, and the rows that thinning left out beside it."""

    def __init__(
        self, table: Table, determinant: Sequence[int], dependent: int, most: int, spelled: Mapping[int, int]
    ) -> None:
        self._columns = [*determinant] if dependent == KEY else [*determinant, dependent]
        self._width, self._most = len(determinant), most
        self._spelled = {column: spelled[column] for column in self._columns if column in spelled}
        self.reads = {0: {*self._columns, *self._spelled.values()}}
        self._buckets = table.buckets_for(self.reads[0])
        self.relays = dependent != KEY and table.is_skewed(column_set(determinant), self._buckets)
        self.size = int(table.bytes_of(self.reads[0]) * table.distinct_share(self._columns))

    def send(self, table: int, block: Block) -> Iterator[Shipment]:
        labels = block.labels(self._columns)
        values = Values.of(block, self._columns, self._spelled).distinct(labels)
        routed = len(self._columns) if self.relays else self._width
        yield self._shipment(values, totals(labels), np.zeros(labels.bound, np.int64), routed)

    def relay(self, arrays: list[pa.Array]) -> Shipment:
        values, counts, _ = self._summed(arrays)
        determinant, dependent, labels = self._split(values)
        kept = _commonest(labels.codes, counts, dependent, np.arange(len(counts)))
        kept_labels = Codes(labels.codes[kept], labels.bound)
        left_out = np.zeros(len(kept), np.int64)
        left_out[first_rows(kept_labels)] = totals(labels, counts) - totals(kept_labels, counts[kept])
        left, right = determinant.take(kept_labels.codes), dependent.take(kept)
        thinned = Values(left.compared + right.compared, left.spellings + right.spellings)
        return self._shipment(thinned, counts[kept], left_out, self._width)

    def receive(self, arrays: list[pa.Array]) -> Tallied:
        values, counts, left_out = self._summed(arrays)
        if self._width == len(self._columns):
            repeated = np.where(counts > 1, counts, 0)
            entries = worst(values, repeated, self._most)[1]
            return Tallied(int(counts.sum()) - len(counts), int(np.count_nonzero(repeated)), entries)
        determinant, dependent, labels = self._split(values)
        supports = np.zeros(labels.bound, np.int64)
        np.maximum.at(supports, labels.codes, counts)
        errors = totals(labels, counts + left_out) - supports
        chosen, entries = worst(determinant, errors, self._most)
        kept = _commonest(labels.codes, counts, dependent, np.flatnonzero(np.isin(labels.codes, chosen)))
        listed: dict[int, list[tuple[Cell, int]]] = {label: [] for label in chosen.tolist()}
        lines = zip(labels.codes[kept].tolist(), dependent.take(kept).shown(len(kept)), counts[kept], strict=True)
        for label, (value,), count in lines:
            listed[label].append((value, int(count)))
        entries = [entry._replace(dependents=tuple(d)) for entry, d in zip(entries, listed.values(), strict=True)]
        return Tallied(int(errors.sum()), int(np.count_nonzero(errors)), entries)

    def merge(self, left: Tallied, right: Tallied) -> Tallied:
        return left.merge(right, self._most)

    def _shipment(self, values: Values, counts: Counts, left_out: Counts, routed: int) -> Shipment:
        buckets = Block.of(values.compared).buckets(range(routed), self._buckets)
        return Shipment([*values.to_arrays(), pa.array(counts), pa.array(left_out)], buckets)

    def _summed(self, arrays: list[pa.Array]) -> tuple[Values, Counts, Counts]:
        values = Values.from_arrays(iter(arrays), [column in self._spelled for column in self._columns])
        labels = Block.of(values.compared).labels(range(len(self._columns)))
        return values.distinct(labels), totals(labels, arrays[-2].to_numpy()), totals(labels, arrays[-1].to_numpy())

    def _split(self, values: Values) -> tuple[Values, Values, Codes]:
        """The distinct determinant values, each row's dependent value, and each row's determinant label."""
        labels = Block.of(values.compared).labels(range(self._width))
        determinant = Values(values.compared[:-1], values.spellings[:-1]).distinct(labels)
        return determinant, Values(values.compared[-1:], values.spellings[-1:]), labels


def _commonest(labels: Counts, counts: Counts, dependent: Values, rows: Counts) -> Counts:
    """Of these rows, each label's supported value and its first offenders, in that order."""
    rows = rows[_ascending([pa.array(labels[rows]), pa.array(-counts[rows]), *dependent.take(rows).compared])]
    places = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return rows[places <= OFFENDERS]


def _ascending(keys: Sequence[pa.Array]) -> Counts:
    names = list(map(str, range(len(keys))))
    order = pc.sort_indices(pa.record_batch(keys, names), [(name, "ascending") for name in names])
    return order.to_numpy().astype(np.int64)


def _least(spellings: pa.Array, labels: Codes) -> pa.Array:
    order = _ascending([pa.array(labels.codes), spellings])
    return spellings.take(order[np.searchsorted(labels.codes[order], np.arange(labels.bound))])


def _tuples(columns: Sequence[pa.Array], count: int) -> list[tuple[Cell, ...]]:
    return list(zip(*(column.to_pylist() for column in columns), strict=True)) if columns else [()] * count
