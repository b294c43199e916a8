"""One candidate's errors and violations, from counts of its distinct values. No skew can overfill a bucket.

Chunks add up equal rows before they send them. A skewed determinant goes out by its dependent too, and each
bucket passes on only the few dependent values that could still be the most common.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.discovery.chunks import Chunk, Codes, decoded, first_rows, totals
from spark_profiler.discovery.column_sets import column_set
from spark_profiler.discovery.partitions import KEY
from spark_profiler.discovery.tables import MapOutput, Shuffle, Table
from spark_profiler.engine.arrays import Counts

OFFENDERS = 10
"""How many offending values a violation lists."""

Cell = int | bytes | None


class Violation(NamedTuple):
    """A line of a list of violations. `order` is the same under any partitioning."""

    order: tuple[object, ...]
    values: tuple[Cell, ...]
    rows: int
    dependents: tuple[tuple[Cell, int], ...] = ()


class Violations(NamedTuple):
    """`groups` counts the values at fault, and `entries` are the worst of them."""

    errors: int = 0
    groups: int = 0
    entries: Sequence[Violation] = ()

    def merge(self, other: "Violations", most: int) -> "Violations":
        entries = sorted([*self.entries, *other.entries], key=lambda entry: entry.order)
        return Violations(self.errors + other.errors, self.groups + other.groups, entries[:most])


class KeyValues(NamedTuple):
    """Columns as they are compared, and as they are in the table. An original is None where the two are the same."""

    compared: list[pa.Array]
    originals: list[pa.Array | None]

    @classmethod
    def of(cls, chunk: Chunk, columns: Sequence[int], original_of: Mapping[int, int]) -> "KeyValues":
        originals = [decoded(chunk.arrays[original_of[c]]) if c in original_of else None for c in columns]
        return cls([decoded(chunk.arrays[column]) for column in columns], originals)

    @classmethod
    def from_arrays(cls, arrays: Iterator[pa.Array], has_original: Sequence[bool]) -> "KeyValues":
        compared = [next(arrays) for _ in has_original]
        return cls(compared, [next(arrays) if has_one else None for has_one in has_original])

    def to_arrays(self) -> list[pa.Array]:
        return [*self.compared, *(original for original in self.originals if original is not None)]

    def take(self, rows: Counts) -> "KeyValues":
        originals = [None if original is None else original.take(rows) for original in self.originals]
        return KeyValues([values.take(rows) for values in self.compared], originals)

    def distinct(self, labels: Codes) -> "KeyValues":
        """A row for each label, under its first original in binary order."""
        rows = first_rows(labels)
        originals = [None if original is None else _least(original, labels) for original in self.originals]
        return KeyValues([values.take(rows) for values in self.compared], originals)

    def display(self, count: int) -> list[tuple[Cell, ...]]:
        columns = [c if s is None else s for c, s in zip(self.compared, self.originals, strict=True)]
        return _tuples(columns, count)


def worst_violations(values: KeyValues, weights: Counts, most: int) -> tuple[Counts, list[Violation]]:
    """The rows of the greatest positive weights, and their entries. Ties go by value, with NULL last."""
    rows = np.flatnonzero(weights) if most else np.zeros(0, np.int64)
    if len(rows) > most:
        rows = np.flatnonzero(weights >= np.partition(weights, -most)[-most])
    rows = rows[_ascending([pa.array(-weights[rows]), *values.take(rows).compared])[:most]]
    chosen = values.take(rows)
    lines = zip(weights[rows].tolist(), _tuples(chosen.compared, len(rows)), chosen.display(len(rows)), strict=True)
    return rows, [Violation((-n, *((c is None, c) for c in cells)), shown, n) for n, cells, shown in lines]


class ViolationShuffle(Shuffle[Violations]):
    """It sends the columns, their originals, each row's count, and the rows that thinning left out beside it."""

    def __init__(
        self, table: Table, determinant: Sequence[int], dependent: int, most: int, original_of: Mapping[int, int]
    ) -> None:
        self._columns = [*determinant] if dependent == KEY else [*determinant, dependent]
        self._width, self._most = len(determinant), most
        self._original_of = {column: original_of[column] for column in self._columns if column in original_of}
        self.reads = {0: {*self._columns, *self._original_of.values()}}
        self._buckets = table.buckets_for(self.reads[0])
        if dependent != KEY and table.is_skewed(column_set(determinant), self._buckets):
            self.relay = self.thin
        self.size = int(table.bytes_of(self.reads[0]) * table.distinct_fraction(self._columns))

    def send(self, table: int, chunk: Chunk) -> Iterator[MapOutput]:
        labels = chunk.labels(self._columns)
        values = KeyValues.of(chunk, self._columns, self._original_of).distinct(labels)
        key_width = len(self._columns) if self.relay else self._width
        yield self._output(values, totals(labels), np.zeros(labels.bound, np.int64), key_width)

    def thin(self, arrays: list[pa.Array]) -> MapOutput:
        """Keep each determinant's most common dependent values, and send them on by the determinant alone."""
        values, counts, _ = self._sum_equal_rows(arrays)
        determinant, dependent, labels = self._split(values)
        kept = _commonest(labels.codes, counts, dependent, np.arange(len(counts)))
        kept_labels = Codes(labels.codes[kept], labels.bound)
        left_out = np.zeros(len(kept), np.int64)
        left_out[first_rows(kept_labels)] = totals(labels, counts) - totals(kept_labels, counts[kept])
        left, right = determinant.take(kept_labels.codes), dependent.take(kept)
        thinned = KeyValues(left.compared + right.compared, left.originals + right.originals)
        return self._output(thinned, counts[kept], left_out, self._width)

    def receive(self, arrays: list[pa.Array]) -> Violations:
        values, counts, left_out = self._sum_equal_rows(arrays)
        if self._width == len(self._columns):
            repeated = np.where(counts > 1, counts, 0)
            entries = worst_violations(values, repeated, self._most)[1]
            return Violations(int(counts.sum()) - len(counts), int(np.count_nonzero(repeated)), entries)
        determinant, dependent, labels = self._split(values)
        supports = np.zeros(labels.bound, np.int64)
        np.maximum.at(supports, labels.codes, counts)
        errors = totals(labels, counts + left_out) - supports
        chosen, entries = worst_violations(determinant, errors, self._most)
        kept = _commonest(labels.codes, counts, dependent, np.flatnonzero(np.isin(labels.codes, chosen)))
        listed: dict[int, list[tuple[Cell, int]]] = {label: [] for label in chosen.tolist()}
        lines = zip(labels.codes[kept].tolist(), dependent.take(kept).display(len(kept)), counts[kept], strict=True)
        for label, (value,), count in lines:
            listed[label].append((value, int(count)))
        entries = [entry._replace(dependents=tuple(d)) for entry, d in zip(entries, listed.values(), strict=True)]
        return Violations(int(errors.sum()), int(np.count_nonzero(errors)), entries)

    def merge(self, left: Violations, right: Violations) -> Violations:
        return left.merge(right, self._most)

    def _output(self, values: KeyValues, counts: Counts, left_out: Counts, key_width: int) -> MapOutput:
        buckets = Chunk.of(values.compared).buckets(range(key_width), self._buckets)
        return MapOutput([*values.to_arrays(), pa.array(counts), pa.array(left_out)], buckets)

    def _sum_equal_rows(self, arrays: list[pa.Array]) -> tuple[KeyValues, Counts, Counts]:
        values = KeyValues.from_arrays(iter(arrays), [column in self._original_of for column in self._columns])
        labels = Chunk.of(values.compared).labels(range(len(self._columns)))
        return values.distinct(labels), totals(labels, arrays[-2].to_numpy()), totals(labels, arrays[-1].to_numpy())

    def _split(self, values: KeyValues) -> tuple[KeyValues, KeyValues, Codes]:
        """The distinct determinant values, each row's dependent value, and each row's determinant label."""
        labels = Chunk.of(values.compared).labels(range(self._width))
        determinant = KeyValues(values.compared[:-1], values.originals[:-1]).distinct(labels)
        return determinant, KeyValues(values.compared[-1:], values.originals[-1:]), labels


def _commonest(labels: Counts, counts: Counts, dependent: KeyValues, rows: Counts) -> Counts:
    """Of these rows, each label's supported value and its first offenders, in that order."""
    rows = rows[_ascending([pa.array(labels[rows]), pa.array(-counts[rows]), *dependent.take(rows).compared])]
    places = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return rows[places <= OFFENDERS]


def _ascending(keys: Sequence[pa.Array]) -> Counts:
    names = list(map(str, range(len(keys))))
    order = pc.sort_indices(pa.record_batch(keys, names), [(name, "ascending") for name in names])
    return order.to_numpy().astype(np.int64)


def _least(originals: pa.Array, labels: Codes) -> pa.Array:
    order = _ascending([pa.array(labels.codes), originals])
    return originals.take(order[np.searchsorted(labels.codes[order], np.arange(labels.bound))])


def _tuples(columns: Sequence[pa.Array], count: int) -> list[tuple[Cell, ...]]:
    return list(zip(*(column.to_pylist() for column in columns), strict=True)) if columns else [()] * count
