"""What every task does: gather Spark's small Arrow batches, and seal its results for the driver."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

Batches = Iterator[pa.RecordBatch]

# Larger batches spread the cost per call, and repeat more values. A worker may have only 1 GB.
_GATHER_ROWS, _GATHER_BYTES = 1 << 17, 96 << 20


def gather(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
        if rows >= _GATHER_ROWS or size >= _GATHER_BYTES:
            yield held
            held.clear()
            rows = size = 0
    if held:
        yield held


def sealed(result: object) -> bytes:
    """Results go from our tasks straight to our driver and are never stored, so pickle will do."""
    return zlib.compress(pickle.dumps(result), 1)


def opened(parcel: bytes) -> Any:
    return pickle.loads(zlib.decompress(parcel))
