"""What every task does: gather Spark's small Arrow batches, and serialise its results for the driver."""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_SEND_BYTES = 4 << 20
_RETAINED_BYTES = 31 << 20


def gather(
    batches: Iterable[pa.RecordBatch], most_bytes: int = _GATHER_BYTES, most_rows: int = GATHER_ROWS
) -> Iterator[list[pa.RecordBatch]]:
    _keep_freed_memory()
    gathered, rows, size = [], 0, 0
    for batch in batches:
        gathered.append(batch)
        rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
        if rows >= most_rows or size >= most_bytes:
            yield gathered
            gathered.clear()
            rows = size = 0
    if gathered:
        yield gathered


def _keep_freed_memory() -> None:
    """Spare numpy's temporaries their page faults, which took a quarter of a scan's time.

    glibc hands freed memory back to the system beyond twice the largest block that it has seen freed, up to 32 MiB
    (see M_MMAP_THRESHOLD in mallopt(3)). This block is never touched, so it costs nothing itself.
    """
    np.empty(_RETAINED_BYTES, np.uint8)


def reusing_memory(task: Callable[[Batches], Batches], batches: Batches) -> Batches:
    """Run a worker's task with Arrow's memory from the system's allocator, which `gather` has made keep what is freed.

    Arrow's own allocator hands large blocks back at once, so a task that moves many bytes pays for their page faults.
    """
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield from task(batches)
    finally:
        pa.set_memory_pool(usual)


def by_label(batches: Iterable[pa.RecordBatch], columns: int) -> Iterator[tuple[tuple[int, ...], Batches]]:
    """Yield each label's rows, from batches that are sorted by their first columns, which hold numbers from 0 up."""

    def runs() -> Iterator[tuple[tuple[int, ...], pa.RecordBatch]]:
        for batch in batches:
            labels = np.column_stack([column.to_numpy() for column in batch.columns[:columns]])
            starts = np.flatnonzero(np.diff(labels, axis=0, prepend=-1).any(axis=1)).tolist()
            for start, stop in pairwise([*starts, len(labels)]):
                yield tuple(labels[start].tolist()), batch.slice(start, stop - start)

    return ((label, map(itemgetter(1), run)) for label, run in groupby(runs(), key=itemgetter(0)))


def as_one(batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    """Join the batches, which must have some rows."""
    return pa.Table.from_batches(batches).combine_chunks().to_batches()[0]


def batch_of(*columns: Any) -> pa.RecordBatch:
    """Make a batch of Arrow or numpy arrays. Spark reads the columns by position."""
    return pa.RecordBatch.from_arrays(list(columns), list(map(str, range(len(columns)))))


def batches_of_rows(rows: Iterable[Sequence[Any]], schema: pa.Schema) -> Batches:
    """Send a few rows that hold serialised values. A batch ends once those fill some megabytes."""
    waiting, size = [], 0
    for row in rows:
        waiting.append(dict(zip(schema.names, row, strict=True)))
        size += sum(len(cell) for cell in row if isinstance(cell, bytes))
        if size >= _SEND_BYTES:
            yield pa.RecordBatch.from_pylist(waiting, schema)
            waiting, size = [], 0
    if waiting:
        yield pa.RecordBatch.from_pylist(waiting, schema)


def serialise(result: object) -> bytes:
    """Results go from our tasks straight to our driver and are never stored, so pickle will do."""
    return zlib.compress(pickle.dumps(result), 1)


def deserialise(data: bytes) -> Any:
    return pickle.loads(zlib.decompress(data))
