"""Sort keys: one sortable form for every ordered type, so that one set of sketches serves them all.

A key is an int64 that sorts as its value does: the integer, the unscaled decimal, days or microseconds
since 1970, or a float's rearranged bits. Decimals of more than 18 digits take 16 big-endian bytes instead.
"""

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_profiler.engine.arrays import from_spans
from spark_profiler.model.columns import ColumnType, Kind
from spark_profiler.model.values import Value, from_ticks

Keys = NDArray[Any]

WIDE = np.dtype("S16")
_SIGN = np.uint64(1 << 63)
_MAGNITUDE = np.int64(2**63 - 1)


def key_dtype(column: ColumnType) -> np.dtype[Any]:
    return WIDE if column.kind is Kind.DECIMAL and column.precision > 18 else np.dtype(np.int64)


def encode(values: pa.Array, column: ColumnType) -> Keys:
    """Return the keys of an array without NULLs. Wide decimals stay int64 if they all fit; `widen` completes them."""
    if values.type == pa.int64():  # as integers, and all that `PackedColumns` sent as words
        return values.to_numpy()
    match column.kind:
        case Kind.FLOAT:
            return float_keys(values.cast(pa.float64()).to_numpy())
        case Kind.DECIMAL:
            words = np.frombuffer(values.buffers()[1], np.int64, 2 * len(values), 16 * values.offset)
            low, high = words[::2], words[1::2]
            return low if column.precision <= 18 or (high == low >> 63).all() else _join(high, low)
        case Kind.BOOLEAN:
            return values.cast(pa.int8()).to_numpy()
        case Kind.TIME:
            return values.cast(pa.time64("us"), safe=False).view(pa.int64()).to_numpy()
        case Kind.DATE:
            return values.view(pa.int32()).to_numpy()
        case Kind.TIMESTAMP | Kind.TIMESTAMP_NTZ:
            return values.view(pa.int64()).to_numpy()
    return values.to_numpy()


def widen(keys: Keys, column: ColumnType) -> Keys:
    if keys.dtype == WIDE:
        return keys
    keys = keys.astype(np.int64, copy=False)
    return _join(keys >> 63, keys) if key_dtype(column) == WIDE else keys


def _join(high: NDArray[np.int64], low: NDArray[np.int64]) -> Keys:
    words = np.empty((len(low), 2), ">u8")
    words[:, 0], words[:, 1] = high.view(np.uint64) ^ _SIGN, low.view(np.uint64)
    return words.view(WIDE).ravel()


def float_keys(floats: NDArray[np.float64]) -> Keys:
    """As in Spark, -0.0 equals 0.0, and all NaNs are one value that sorts above infinity."""
    bits = np.where(np.isnan(floats), np.nan, np.where(floats == 0, 0.0, floats)).view(np.int64)
    return bits ^ ((bits >> 63) & _MAGNITUDE)


def key_floats(keys: Keys) -> NDArray[np.float64]:
    return (keys ^ ((keys >> 63) & _MAGNITUDE)).view(np.float64)


def to_integers(keys: Keys) -> list[int]:
    if keys.dtype != WIDE:
        return keys.tolist()
    # numpy drops the zero bytes that end a string.
    return [int.from_bytes(key.ljust(16, b"\0"), "big") - 2**127 for key in keys.tolist()]


def from_integers(integers: list[int], dtype: np.dtype[Any]) -> Keys:
    if dtype != WIDE:
        return np.array(integers, np.int64)
    return np.array([(integer + 2**127).to_bytes(16, "big") for integer in integers], WIDE)


def to_bytes(keys: Keys) -> pa.Array:
    """Return the keys as binary values that Spark sorts in the same order."""
    packed = keys if keys.dtype == WIDE else (keys.view(np.uint64) ^ _SIGN).astype(">u8")
    offsets = np.arange(len(keys) + 1, dtype=np.int64) * packed.itemsize
    return from_spans(offsets, np.ascontiguousarray(packed).view(np.uint8))


def decode(keys: Keys, column: ColumnType) -> list[Value]:
    if column.kind is Kind.FLOAT:
        return key_floats(keys).tolist()
    return [integer_value(integer, column) for integer in to_integers(keys)]


def decode_bytes(packed: list[bytes], column: ColumnType) -> list[Value]:
    """Return the values of text, or of keys that went through `to_bytes`."""
    if column.kind is Kind.TEXT:
        # Invalid bytes are escaped, since U+FFFD would make different values look the same.
        return [value.decode(errors="backslashreplace") for value in packed]
    if key_dtype(column) == WIDE:
        return decode(np.array(packed, WIDE), column)
    return decode((np.frombuffer(b"".join(packed), ">u8") ^ _SIGN).astype(np.int64), column)


def integer_value(integer: int, column: ColumnType) -> Value:
    match column.kind:
        case Kind.INTEGER:
            return integer
        case Kind.BOOLEAN:
            return bool(integer)
        case Kind.DECIMAL:
            return Decimal(f"{integer}e-{column.scale}")  # arithmetic would round to 28 digits
    return from_ticks(integer, column.kind)
