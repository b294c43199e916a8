"""Sets of columns as the bits of an integer."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from spark_profiler.engine.arrays import Mask

ColumnSet = int


def column_set(columns: Iterable[int]) -> ColumnSet:
    return sum(1 << column for column in set(columns))


def members(columns: ColumnSet) -> Iterator[int]:
    while columns:
        lowest = columns & -columns
        yield lowest.bit_length() - 1
        columns ^= lowest


def from_flags(flags: Mask) -> list[int]:
    """An integer for each row of a matrix."""
    data = np.packbits(flags, axis=1, bitorder="little")
    packed, size = data.tobytes(), data.shape[1]
    return [int.from_bytes(packed[row * size : (row + 1) * size], "little") for row in range(len(flags))]


def holders(sets: Sequence[ColumnSet], width: int) -> list[int]:
    """For each column, the positions of the sets that hold it, again as bits."""
    size = (width + 7) // 8
    data = np.frombuffer(b"".join(columns.to_bytes(size, "little") for columns in sets), np.uint8)
    return from_flags(np.unpackbits(data.reshape(len(sets), size), axis=1, count=width, bitorder="little").T != 0)
