"""Telling the groups of a task's rows apart. A group goes by a key that is the same in every task."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from spark_profiler.engine import sort_keys
from spark_profiler.engine.arrays import Counts
from spark_profiler.model.columns import Column, Kind
from spark_profiler.model.groups import too_many_groups
from spark_profiler.model.values import Value

TOTAL = b""
"""The key of all rows."""


class GroupColumns(NamedTuple):
    """These columns come last in a batch, and may make at `most` so many groups."""

    columns: Sequence[Column] = ()
    most: int = 0

    def split(self, values: Sequence[pa.Array]) -> tuple[Counts | None, list[tuple[bytes, slice]]]:
        """Return the order that brings each group's rows together, and where each group then lies.

        The order is None if they are together already.
        """
        codes = np.zeros(len(values[0]), np.int64)
        for column in values:
            coded = column.dictionary_encode(null_encoding="encode")
            combined = pa.array(codes * len(coded.dictionary) + coded.indices.to_numpy()).dictionary_encode()
            if len(combined.dictionary) > 2 * self.most + 2:  # with room for the bit patterns of 0.0 and NaN
                raise too_many_groups(self.most)
            codes = combined.indices.to_numpy().astype(np.int64)
        order = np.argsort(codes.astype(np.uint16), kind="stable") if (np.diff(codes) < 0).any() else None
        stops = np.cumsum(np.bincount(codes))
        starts = np.concatenate([[0], stops[:-1]])
        firsts = starts if order is None else order[starts]
        cells = (_cells(one.take(firsts), column) for one, column in zip(values, self.columns, strict=True))
        keys = map(msgspec.msgpack.encode, zip(*cells, strict=True))
        return order, list(zip(keys, map(slice, starts.tolist(), stops.tolist()), strict=True))

    def key_of_number(self, number: int) -> bytes:
        """Return the key of a group, if one integer column makes the groups."""
        return msgspec.msgpack.encode(_cells(pa.array([number]), *self.columns))

    def values(self, key: bytes) -> tuple[Value, ...]:
        cells = zip(msgspec.msgpack.decode(key), self.columns, strict=True)
        return tuple(None if cell is None else sort_keys.decode_bytes([cell], column.type)[0] for cell, column in cells)


def in_order(key: bytes) -> list[tuple[bool, bytes]]:
    """Sorts groups by their values, with NULL last."""
    return [(cell is None, cell or b"") for cell in msgspec.msgpack.decode(key)]


def _cells(values: pa.Array, column: Column) -> list[bytes | None]:
    if column.type.kind is Kind.TEXT:
        return values.cast(pa.large_binary()).to_pylist()
    if values.null_count == len(values):
        return [None] * len(values)
    keys = sort_keys.widen(sort_keys.encode(values.drop_null(), column.type), column.type)
    present = iter(sort_keys.to_bytes(keys).to_pylist())
    return [next(present) if is_valid else None for is_valid in values.is_valid().to_pylist()]
