"""How a flow's batches are dealt into buckets, and how they travel through Spark.

All that one batch sends to one bucket is one *packet*, which spares Spark converting, sorting and joining each row.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_profiler.engine.arrays import from_spans
from spark_profiler.engine.batches import Batches, as_one, by_label, gather

Task = Callable[[Batches], Batches]
"""A task's batches are read by the positions of their columns, which get the names of the flow that they join."""

NumberedBatches = Iterator[tuple[int, pa.RecordBatch]]
BucketTask = Callable[..., Iterator[Any]]
Route = Callable[[pa.RecordBatch], NDArray[Any]]

PACKETS = "bucket long, side long, rows long, packet binary"
_PACKET_BYTES, _GATHERED_BYTES, _GATHERED_ROWS = 1 << 20, 16 << 20, 1 << 22


def with_schema(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Batches:
    """Give the batches the names and the types of a schema, and drop the empty ones."""
    for batch in filter(len, batches):
        columns = [column.cast(field.type) for column, field in zip(batch.columns, schema, strict=True)]
        yield pa.RecordBatch.from_arrays(columns, schema=schema)


def join_all(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    listed = list(batches)
    return as_one(listed) if listed else pa.RecordBatch.from_pylist([], schema)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Batches:
    return map(as_one, gather(batches, _GATHERED_BYTES, _GATHERED_ROWS))


def bucket_numbers(route: Route, buckets: int, batch: pa.RecordBatch) -> NDArray[Any]:
    return (route(batch) % buckets).astype(np.min_scalar_type(buckets))  # Small numbers get a radix sort.


def deal(route: Route, buckets: int, batches: Batches) -> NumberedBatches:
    """Cut the batches into one for each bucket."""
    for batch in _gathered(batches):
        if buckets == 1:
            yield 0, batch
            continue
        numbers = bucket_numbers(route, buckets, batch)
        ordered, sizes = batch.take(np.argsort(numbers, kind="stable")), np.bincount(numbers)
        starts = np.cumsum(sizes) - sizes
        for bucket in np.flatnonzero(sizes).tolist():
            yield bucket, ordered.slice(starts[bucket], sizes[bucket])


def call_task(
    task: BucketTask,
    schemas: Sequence[pa.Schema],
    is_streamed: bool,
    sides: Sequence[Iterable[pa.RecordBatch]],
) -> Batches:
    last = _gathered(sides[-1]) if is_streamed else join_all(schemas[-1], sides[-1])
    return task(*map(join_all, schemas[:-1], sides[:-1]), last)


def pack_sides(schemas: Sequence[pa.Schema], numbered: NumberedBatches) -> Batches:
    return _pack((0, side, named) for side, batch in numbered for named in with_schema(schemas[side], [batch]))


def pack_buckets(side: int, numbered: NumberedBatches) -> Batches:
    return _pack((bucket, side, batch) for bucket, batch in numbered)


def _pack(labelled: Iterable[tuple[int, int, pa.RecordBatch]]) -> Batches:
    """Serialise batches that each have a bucket and a side. A large one is cut, since Spark expects small rows."""
    waiting, size = [], 0
    for bucket, side, batch in labelled:
        step = len(batch) // (batch.nbytes // _PACKET_BYTES + 1) + 1
        for start in range(0, len(batch), step):
            piece = batch.slice(start, step)
            waiting.append((bucket, side, len(piece), piece.serialize()))
            size += len(waiting[-1][-1])
            if size >= 4 * _PACKET_BYTES:
                yield _as_packets(waiting)
                waiting, size = [], 0
    if waiting:
        yield _as_packets(waiting)


def _as_packets(rows: Sequence[tuple[int, int, int, pa.Buffer]]) -> pa.RecordBatch:
    *numbers, packets = zip(*rows, strict=True)
    offsets = np.cumsum([0, *map(len, packets)], dtype=np.int64)
    # `pa.array` would copy the packets again as it grows, and never frees one that it is given as a memoryview.
    joined = from_spans(offsets, np.frombuffer(b"".join(packets), np.uint8)).cast(pa.binary())
    columns = [*(pa.array(column, pa.int64()) for column in numbers), joined]
    return pa.RecordBatch.from_arrays(columns, ["bucket", "side", "rows", "packet"])


def unpack(schema: pa.Schema, packets: Batches) -> Batches:
    return (pa.ipc.read_record_batch(packet.as_buffer(), schema) for batch in packets for packet in batch["packet"])


def read_buckets(
    task: BucketTask, schemas: Sequence[pa.Schema], shrinks: Sequence[Task], is_streamed: bool, packets: Batches
) -> Batches:
    """Call the task for each bucket of packets that are sorted by bucket and side."""
    for _, bucket in by_label(packets, 1):
        sides: list[Iterable[pa.RecordBatch]] = [[] for _ in schemas]
        for (_, side), run in by_label(bucket, 2):
            batches = shrinks[side](unpack(schemas[side], run))
            if side == len(schemas) - 1:
                sides[side] = batches
                break
            sides[side] = list(batches)
        yield from call_task(task, schemas, is_streamed, sides)
