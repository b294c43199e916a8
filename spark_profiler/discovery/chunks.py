"""Rows in memory, with their real values.

Every column is `int64` or `large_binary`, in a form where equal values, and only those, look the same. Codes come from
those values and are exact. No answer rests on equal hashes.

Two kinds of chunks have shorter forms. In one that was read directly, a column of few texts may be dictionary-encoded,
which `decoded` undoes. One from a `RowLayout` has narrower integers.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts, as_mask, byte_spans
from spark_profiler.engine.hashing import Hashes, hash_bytes, hash_words

_NULL_HASH = np.uint64(0x5851F42D4C957F2D)
_NARROW_RANGE = 1 << 25  # Such integers need no hash table, and one word still holds them with a label and a row.
_FEW = 8  # With fewer than one row in this many, coding those rows beats coding the column.


class Codes(NamedTuple):
    """A number below `bound` for each row, the same for equal values. NULL is a value.

    A column's codes may be of any signed type, since narrow ones are quicker to gather and to compare.
    """

    codes: NDArray[Any]
    bound: int


class Chunk:
    def __init__(self, arrays: Mapping[int, pa.Array]) -> None:
        self.arrays = arrays
        self.rows = len(next(iter(arrays.values())))
        self._codes: dict[int, Codes] = {}
        self._hashes: dict[int, Hashes] = {}
        self._places: dict[int, NDArray[np.int32]] = {}

    @classmethod
    def of(cls, arrays: Iterable[pa.Array]) -> "Chunk":
        return cls(dict(enumerate(arrays)))

    def take(self, rows: Counts) -> "Chunk":
        return Chunk({column: values.take(rows) for column, values in self.arrays.items()})

    def codes(self, column: int) -> Codes:
        if column not in self._codes:
            self._codes[column] = _encode(self.arrays[column])
        return self._codes[column]

    def codes_at(self, column: int, rows: Counts) -> Codes:
        """Codes that are comparable among these rows only."""
        if column not in self._codes and len(rows) * _FEW < self.rows:
            return _encode(self.arrays[column].take(rows))
        codes, bound = self.codes(column)
        return Codes(codes.take(rows), bound)

    def labels(self, columns: Iterable[int]) -> Codes:
        """Numbers the distinct combinations of the columns' values, without gaps."""
        labels, bound = np.zeros(self.rows, np.int64), 1
        for codes, more in map(self.codes, columns):
            if bound * more >= 1 << 62:
                labels, bound = _dense(labels, bound)
            labels, bound = labels * more + codes, bound * more
        return _dense(labels, bound)

    def places_in(self, column: int, listed: pa.Array) -> NDArray[np.int32]:
        """Each value's place in a list, or -1. A column must always be asked with the same list."""
        if column not in self._places:
            self._places[column] = _by_value(
                self.arrays[column], lambda values: pc.index_in(values, listed).fill_null(-1).to_numpy()
            )
        return self._places[column]

    def hashes(self, column: int) -> Hashes:
        if column not in self._hashes:
            self._hashes[column] = _by_value(self.arrays[column], _hash)
        return self._hashes[column]

    def buckets(self, columns: Sequence[int], count: int) -> Counts:
        """Rows that agree on the columns get the same bucket, in whichever chunk they are."""
        if count == 1 or not columns:
            return np.zeros(self.rows, np.int64)
        mixed = reduce(lambda mixed, more: hash_words(mixed.view(np.int64)) + more, map(self.hashes, columns))
        return (((mixed >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)).view(np.int64)

    def width(self, column: int) -> float:
        """Bytes per row."""
        values = self.arrays[column]
        if pa.types.is_dictionary(values.type):
            return 8 + float(_by_value(values, lambda texts: np.diff(byte_spans(texts)[0])).sum()) / max(self.rows, 1)
        return 8 + (len(byte_spans(values)[1]) / max(self.rows, 1) if is_text(values) else 0)


def is_text(values: pa.Array) -> bool:
    return values.type == pa.large_binary()


def decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def integers_of(values: pa.Array) -> Counts:
    """An `int64` array's numbers, with 0 for NULL."""
    return (values.fill_null(0) if values.null_count else values).to_numpy()


def narrow(words: Counts) -> NDArray[Any]:
    """The same numbers in the fewest bytes that fit."""
    magnitude = max(int(words.max(initial=0)), -1 - int(words.min(initial=0)))
    return words.astype(np.min_scalar_type(-1 - magnitude), copy=False)


def concatenate(parts: Sequence[Sequence[pa.Array]]) -> list[pa.Array]:
    if len(parts) == 1:
        return list(parts[0])
    arrays = []
    for column in zip(*parts, strict=True):
        is_alike = all(values.type == column[0].type for values in column)
        arrays.append(pa.concat_arrays(column if is_alike else list(map(decoded, column))))
    return arrays


def first_rows(labels: Codes) -> Counts:
    """A row of each label."""
    rows = np.empty(labels.bound, np.int64)
    rows[labels.codes] = np.arange(len(labels.codes))
    return rows


def totals(labels: Codes, counts: Counts | None = None) -> Counts:
    """Rows for each label. Sums of floats are exact up to 2**53 rows."""
    return np.bincount(labels.codes, counts, labels.bound).astype(np.int64, copy=False)


def _by_value(values: pa.Array, function: Callable[[pa.Array], NDArray[Any]]) -> NDArray[Any]:
    """Apply a function of each value. Of dictionary-encoded values, it gets only the dictionary and a NULL."""
    if not pa.types.is_dictionary(values.type):
        return function(values)
    entries = pa.concat_arrays([values.dictionary, pa.nulls(1, values.dictionary.type)])
    indices = values.indices.fill_null(len(entries) - 1) if values.null_count else values.indices
    return function(entries).take(indices.to_numpy())


def _encode(values: pa.Array) -> Codes:
    if pa.types.is_dictionary(values.type):  # Nothing promises that a file's dictionary has each text only once.
        return Codes(_by_value(values, lambda entries: _encode(entries).codes), len(values.dictionary) + 1)
    if len(values) and not is_text(values):
        words = integers_of(values)
        low = int(words.min())
        if (span := int(words.max()) - low + 1) <= _NARROW_RANGE:
            codes = np.subtract(words, low, out=np.empty(len(words), np.min_scalar_type(-1 - span)), casting="unsafe")
            if values.null_count:
                codes[as_mask(values.is_null())] = span
            return Codes(codes, span + bool(values.null_count))
    coded = pc.dictionary_encode(values, null_encoding="encode")
    return Codes(coded.indices.to_numpy(), len(coded.dictionary))


def _dense(codes: Counts, bound: int) -> Codes:
    if bound > 8 * len(codes):
        coded = pa.array(codes).dictionary_encode()
        return Codes(coded.indices.to_numpy().astype(np.int64), len(coded.dictionary))
    is_used = np.zeros(bound, bool)
    is_used[codes] = True
    ranks = np.cumsum(is_used)
    return Codes(ranks[codes] - 1, int(is_used.sum()))


def _hash(values: pa.Array) -> Hashes:
    hashes = hash_bytes(values) if is_text(values) else hash_words(integers_of(values))
    if values.null_count:
        hashes[as_mask(values.is_null())] = _NULL_HASH
    return hashes
