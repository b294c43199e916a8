"""What every task does: gather Spark's small Arrow batches, and seal its results for the driver."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

Batches = Iterator[pa.RecordBatch]

# Larger batches spread the cost per call, and repeat more values. A worker may have only 1 GB.
GATHER_ROWS, _GATHER_BYTES = 1 << 17, 96 << 20
# Each task leaves states to be merged. This many keep thousands of cores busy.
MOST_TASKS = 1 << 14


def gather(
    batches: Iterable[pa.RecordBatch], most_bytes: int = _GATHER_BYTES, most_rows: int = GATHER_ROWS
) -> Iterator[list[pa.RecordBatch]]:
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
        if rows >= most_rows or size >= most_bytes:
            yield held
            held.clear()
            rows = size = 0
    if held:
        yield held


def by_label(batches: Iterable[pa.RecordBatch], columns: int) -> Iterator[tuple[tuple[int, ...], Batches]]:
    """Each label's rows, from batches that are sorted by their first columns, which hold numbers from 0 up."""

    def runs() -> Iterator[tuple[tuple[int, ...], pa.RecordBatch]]:
        for batch in batches:
            labels = np.column_stack([column.to_numpy() for column in batch.columns[:columns]])
            starts = np.flatnonzero(np.diff(labels, axis=0, prepend=-1).any(axis=1)).tolist()
            for start, stop in pairwise([*starts, len(labels)]):
                yield tuple(labels[start].tolist()), batch.slice(start, stop - start)

    return ((label, map(itemgetter(1), run)) for label, run in groupby(runs(), key=itemgetter(0)))


def as_one(batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    """There must be some rows."""
    return pa.Table.from_batches(batches).combine_chunks().to_batches()[0]


def batch_of(*columns: Any) -> pa.RecordBatch:
    """Of Arrow or numpy arrays. Spark reads the columns by position."""
    return pa.RecordBatch.from_arrays(list(columns), list(map(str, range(len(columns)))))


def serialise(result: object) -> bytes:
    """Results go from our tasks straight to our driver and are never stored, so pickle will do."""
    return zlib.compress(pickle.dumps(result), 1)


def deserialise(parcel: bytes) -> Any:
    return pickle.loads(zlib.decompress(parcel))
