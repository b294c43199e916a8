"""Several columns of a row as the bits of one word, for shuffles that only ask whether values are equal.

Such words are a fraction of the bytes, and a task puts few arrays in the order of their buckets instead of many.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.discovery.chunks import Chunk, decoded, integers_of, is_text
from spark_profiler.discovery.column_sets import ColumnSet, members
from spark_profiler.discovery.domains import Domain
from spark_profiler.discovery.tables import RowsChanged, Table
from spark_profiler.engine.arrays import Counts, as_mask

_WORD_BITS, _HASH_BITS = 63, 31


class _BitField(NamedTuple):
    """A column's values as the numbers below `values`, and NULL as that. Without a domain, a part of their hashes."""

    column: int
    domain: Domain | None
    values: int
    bits: int

    def numbers(self, chunk: Chunk) -> Counts:
        if self.domain is None:
            return (chunk.hashes(self.column) >> np.uint64(64 - self.bits)).view(np.int64)
        values = chunk.arrays[self.column]
        if self.domain.texts is None:
            numbers = integers_of(values) - self.domain.low
        else:
            numbers = chunk.places_in(self.column, self.domain.texts).astype(np.int64)
        if values.null_count:
            numbers[as_mask(values.is_null())] = self.values
        # Any other number would spill into its neighbours.
        if int(numbers.view(np.uint64).max(initial=0)) >> self.bits:
            raise RowsChanged
        return numbers


class RowLayout:
    """Columns whose domains are small share words, as do the hashes of those that are `hashed`. Others stay whole."""

    def __init__(self, table: Table, columns: Iterable[int], hashed: ColumnSet = 0) -> None:
        fields = {column: _field_of(table, column, bool(hashed >> column & 1)) for column in columns}
        self._whole = [column for column, field in fields.items() if field is None]
        self._words = _into_words(filter(None, fields.values()))

    def encode(self, chunk: Chunk) -> list[pa.Array]:
        arrays = []
        for fields in self._words:
            word = np.zeros(chunk.rows, np.int64)
            for field in fields:
                word <<= field.bits
                word |= field.numbers(chunk)
            arrays.append(pa.array(word))
        return [*arrays, *(decoded(chunk.arrays[column]) for column in self._whole)]

    def decode(self, arrays: Sequence[pa.Array]) -> Chunk:
        """Return columns whose values are equal where the encoded ones were. They are not those values."""
        columns = dict(zip(self._whole, arrays[len(self._words) :], strict=True))
        for fields, encoded in zip(self._words, arrays, strict=False):
            word = encoded.to_numpy().copy()
            for field in reversed(fields):
                numbers = word.astype(np.min_scalar_type(-1 << field.bits))
                numbers &= (1 << field.bits) - 1
                columns[field.column] = pa.array(numbers)
                word >>= field.bits
        return Chunk(columns)


def encoded_bytes(table: Table, columns: ColumnSet, hashed: ColumnSet = 0) -> int:
    """About the bytes that these columns of all rows take in a layout."""
    size = 0
    for column in members(columns):
        field = _field_of(table, column, bool(hashed >> column & 1))
        size += table.rows * field.bits // 8 if field else table.bytes_of([column])
    return size


def _field_of(table: Table, column: int, is_hashed: bool) -> _BitField | None:
    domain = table.domains[column]
    if is_hashed:
        return _BitField(column, None, 1 << _HASH_BITS, _HASH_BITS)
    if domain.texts is not None:
        count = len(domain.texts)
    elif is_text(table.sample.arrays[column]):
        return None
    else:
        count = max(domain.high - domain.low + 1, 0)
    bits = (count if domain.rows < table.rows else count - 1).bit_length()
    return _BitField(column, domain, count, bits) if bits <= _WORD_BITS else None


def _into_words(fields: Iterable[_BitField]) -> list[list[_BitField]]:
    """Fill each word with the widest fields that still fit."""
    words, left = [], sorted(fields, key=lambda field: -field.bits)
    while left:
        word, room, others = [], _WORD_BITS, []
        for field in left:
            if field.bits <= room:
                word.append(field)
                room -= field.bits
            else:
                others.append(field)
        words.append(word)
        left = others
    return words
