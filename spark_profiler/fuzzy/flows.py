"""Flows of Arrow batches, which are mapped and co-grouped in this process or by Spark.

Work that is written on flows gives the same result in both places. Spark never sees a flow's rows: all that one batch
sends to one bucket travels as one *packet*, which spares it the cost of converting, sorting and joining each row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from spark_profiler.engine.batches import Batches, as_one, by_label, deserialise, gather, serialise
from spark_profiler.engine.driver_rows import frame_of_table
from spark_profiler.engine.run import Run

T = TypeVar("T")

Task = Callable[[Batches], Batches]
"""A task's batches are read by the positions of their columns, which get the names of the flow that they join."""

NumberedBatches = Iterator[tuple[int, pa.RecordBatch]]
BucketTask = Callable[..., Iterator[Any]]
Route = Callable[[pa.RecordBatch], NDArray[Any]]

_PACKETS = "bucket long, side long, rows long, packet binary"
_PACKET_BYTES, _GATHERED_BYTES, _GATHERED_ROWS = 1 << 20, 16 << 20, 1 << 22
_TASK_BUCKETS, _MOST_TASKS = 4, 4096
# A task holds a whole bucket in memory. A table that would fill only a few gets smaller ones, for more cores to share.
_BUCKET_ROWS, _SMALL_BUCKET_ROWS, _FEW_BUCKETS = 25_000, 5000, 16
_USUAL_ROW_BYTES = 200
_RESULT = pa.schema({"result": pa.binary()})


class Side(NamedTuple):
    """An input of a co-group. `route` gives each row a number from 0 up, and rows with equal numbers meet.

    A task gets a side as one batch, which may be empty. If the last side `is_streamed`, it gets an iterator of batches
    instead, so that side may be of any size.
    """

    flow: "Flow"
    route: Route
    is_streamed: bool


class Flow(ABC):
    """Batches of one `schema`, in no order. They are computed anew each time they are read, unless they are kept."""

    schema: pa.Schema

    @abstractmethod
    def map(self, task: Task, schema: pa.Schema | None = None) -> "Flow":
        """Run a task on the batches of each partition. By default the schema stays."""

    @abstractmethod
    def split(self, task: Callable[[Any], NumberedBatches], *schemas: pa.Schema) -> list["Flow"]:
        """Run a task that yields each batch beside the number of its schema, and keep a flow for each of those."""

    @abstractmethod
    def collect(self) -> pa.RecordBatch:
        """Bring all rows to this process. Their number must be bounded."""

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def to_frame(self, spark: SparkSession) -> DataFrame: ...

    @abstractmethod
    def free(self) -> None:
        """Free a kept flow before its run ends, together with those that were split off with it."""

    @abstractmethod
    def _call_by_bucket(self, task: BucketTask, buckets: int, sides: Sequence[Side]) -> "Flow":
        """Return what the task yields as it is, without a schema. Only `map` and `split` can read that."""

    def keep(self) -> "Flow":
        return self.split(_all_as_first, self.schema)[0]

    def by(self, route: str | Route, is_streamed: bool = False) -> Side:
        """Make the flow a side of a co-group, routed by a column of numbers or by a function."""
        return Side(self, partial(_numbers_in, route) if isinstance(route, str) else route, is_streamed)

    def in_one_task(self, function: Callable[[pa.RecordBatch], T]) -> T | None:
        """Give a function all the rows, and bring only its result to this process. No rows give None."""
        found = cogroup(partial(_serialise_result, function), _RESULT, 1, self.by(to_one_bucket)).collect()
        return deserialise(found[0][0].as_py()) if len(found) else None


def cogroup(task: BucketTask, schema: pa.Schema, buckets: int, *sides: Side) -> Flow:
    """Deal the rows of all sides into buckets, and call the task with the sides of each bucket that has any."""
    return sides[0].flow._call_by_bucket(task, buckets, sides).map(iter, schema)


def cogroup_and_split(task: BucketTask, schemas: Sequence[pa.Schema], buckets: int, *sides: Side) -> list[Flow]:
    """Co-group with a task that has several outputs, as in `Flow.split`."""
    return sides[0].flow._call_by_bucket(task, buckets, sides).split(iter, *schemas)


def count_buckets(rows: int, size: int = 0) -> int:
    """Return into how many buckets to deal rows whose values have this many bytes. No result depends on it."""
    load = max(rows, size // _USUAL_ROW_BYTES)
    return max(load // _BUCKET_ROWS, min(load // _SMALL_BUCKET_ROWS, _FEW_BUCKETS)) + 1


def most_rows(buckets: int) -> int:
    """Return a bound on the rows for which `count_buckets` gives this number."""
    return buckets * _BUCKET_ROWS


def to_one_bucket(batch: pa.RecordBatch) -> NDArray[Any]:
    return np.zeros(len(batch), np.uint8)


class LocalFlow(Flow):
    """Nothing can cancel the work in this process, so it looks at the deadline of its `run` before each batch."""

    def __init__(self, run: Run | None, schema: pa.Schema, source: Callable[[], Batches]) -> None:
        self.run, self.schema, self._source = run, schema, source

    @classmethod
    def of(cls, batch: pa.RecordBatch, run: Run | None = None) -> "LocalFlow":
        return cls(run, batch.schema, lambda: _named(batch.schema, [batch]))

    def _read(self) -> Batches:
        for batch in self._source():
            if self.run:
                self.run.check_deadline()
            yield batch

    def map(self, task: Task, schema: pa.Schema | None = None) -> Flow:
        names = schema or self.schema
        return LocalFlow(self.run, names, lambda: _named(names, task(self._read())))

    def split(self, task: Callable[[Any], NumberedBatches], *schemas: pa.Schema) -> list[Flow]:
        parts: list[list[pa.RecordBatch]] = [[] for _ in schemas]
        for number, batch in task(self._read()):
            parts[number] += _named(schemas[number], [batch])
        return [LocalFlow(self.run, schema, part.__iter__) for schema, part in zip(schemas, parts, strict=True)]

    def collect(self) -> pa.RecordBatch:
        return _whole(self.schema, self._read())

    def count(self) -> int:
        return sum(map(len, self._read()))

    def to_frame(self, spark: SparkSession) -> DataFrame:
        return frame_of_table(spark, pa.Table.from_batches([self.collect()]))

    def free(self) -> None:
        """Python frees the batches along with the flow."""

    def _call_by_bucket(self, task: BucketTask, buckets: int, sides: Sequence[Side]) -> Flow:
        def read() -> Batches:
            dealt: dict[int, list[list[pa.RecordBatch]]] = {}
            for number, side in enumerate(sides):
                assert isinstance(side.flow, LocalFlow)
                for bucket, batch in _deal(side.route, buckets, side.flow._read()):
                    dealt.setdefault(bucket, [[] for _ in sides])[number].append(batch)
            schemas = [side.flow.schema for side in sides]
            for bucket in list(dealt):
                yield from _call(task, schemas, sides[-1].is_streamed, dealt.pop(bucket))

        return LocalFlow(self.run, pa.schema([]), read)


class SparkFlow(Flow):
    """`read` turns a partition of the `frame` into the flow's batches. Maps are chained to it, and run as one.

    Without a `run`, which holds the copies, it can be neither kept nor split.
    """

    def __init__(self, run: Run | None, schema: pa.Schema, frame: DataFrame, read: Task) -> None:
        self.run, self.schema, self._frame, self._read = run, schema, frame, read

    @classmethod
    def of(cls, frame: DataFrame, run: Run | None = None) -> "SparkFlow":
        schema = pa.schema({field.name: field.type for field in to_arrow_schema(frame.schema)})
        return cls(run, schema, frame, partial(_named, schema))

    def map(self, task: Task, schema: pa.Schema | None = None) -> Flow:
        names = schema or self.schema
        return SparkFlow(self.run, names, self._frame, partial(_chain, [self._read, task, partial(_named, names)]))

    def split(self, task: Callable[[Any], NumberedBatches], *schemas: pa.Schema) -> list[Flow]:
        packets = self._frame.mapInArrow(partial(_chain, [self._read, task, partial(_pack_sides, schemas)]), _PACKETS)
        assert self.run
        copy = self.run.copy(packets)
        return [_KeptFlow(self.run, schema, copy, side) for side, schema in enumerate(schemas)]

    def collect(self) -> pa.RecordBatch:
        rows = self._any_packets().collect()
        return _whole(self.schema, (pa.ipc.read_record_batch(pa.py_buffer(row.packet), self.schema) for row in rows))

    def count(self) -> int:
        return self._any_packets().selectExpr("sum(rows)").collect()[0][0] or 0

    def to_frame(self, spark: SparkSession) -> DataFrame:
        return self._frame.mapInArrow(self._read, from_arrow_schema(self.schema))

    def free(self) -> None:
        """Only a kept flow holds anything."""

    def _call_by_bucket(self, task: BucketTask, buckets: int, sides: Sequence[Side]) -> Flow:
        frames = []
        for number, side in enumerate(sides):
            assert isinstance(side.flow, SparkFlow)
            frames.append(side.flow._packets(side.route, buckets, number))
        # The partitions go by their work. Spark would go by bytes, and leave heavy work on few bytes to one task.
        tasks = min(-(-buckets // _TASK_BUCKETS), _MOST_TASKS)
        packets = reduce(lambda one, other: one.union(other), frames)
        packets = packets.repartition(tasks, "bucket").sortWithinPartitions("bucket", "side")
        read = partial(_read_buckets, task, [side.flow.schema for side in sides], sides[-1].is_streamed)
        return SparkFlow(self.run, pa.schema([]), packets, read)

    def _any_packets(self) -> DataFrame:
        """Return the batches as packets whose buckets and sides mean nothing."""
        return self._packets(to_one_bucket, 1, 0)

    def _packets(self, route: Route, buckets: int, side: int) -> DataFrame:
        steps: list[Callable[[Any], Any]] = [self._read, partial(_deal, route, buckets), partial(_pack_buckets, side)]
        return self._frame.mapInArrow(partial(_chain, steps), _PACKETS)


class _KeptFlow(SparkFlow):
    def __init__(self, run: Run, schema: pa.Schema, copy: DataFrame, side: int) -> None:
        super().__init__(run, schema, copy.where(f"side = {side}"), partial(_unpack, schema))
        self._free = partial(run.free, copy)

    def _any_packets(self) -> DataFrame:
        return self._frame

    def free(self) -> None:
        self._free()


def _chain(steps: Sequence[Callable[[Any], Any]], batches: Batches) -> Batches:
    for step in steps:
        batches = step(batches)
    return batches


def _named(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Batches:
    """Give the batches the names and the types of a schema, and drop the empty ones."""
    for batch in filter(len, batches):
        columns = [column.cast(field.type) for column, field in zip(batch.columns, schema, strict=True)]
        yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _whole(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    listed = list(batches)
    return as_one(listed) if listed else pa.RecordBatch.from_pylist([], schema)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Batches:
    return map(as_one, gather(batches, _GATHERED_BYTES, _GATHERED_ROWS))


def _all_as_first(batches: Batches) -> NumberedBatches:
    return ((0, batch) for batch in batches)


def _numbers_in(column: str, batch: pa.RecordBatch) -> NDArray[Any]:
    return batch[column].to_numpy()


def _serialise_result(function: Callable[[pa.RecordBatch], object], rows: pa.RecordBatch) -> Batches:
    yield pa.RecordBatch.from_arrays([pa.array([serialise(function(rows))])], schema=_RESULT)


def _deal(route: Route, buckets: int, batches: Batches) -> NumberedBatches:
    """Cut the batches into one for each bucket."""
    for batch in _gathered(batches):
        if buckets == 1:
            yield 0, batch
            continue
        numbers = (route(batch) % buckets).astype(np.min_scalar_type(buckets))  # Small numbers get a radix sort.
        ordered, sizes = batch.take(np.argsort(numbers, kind="stable")), np.bincount(numbers)
        starts = np.cumsum(sizes) - sizes
        for bucket in np.flatnonzero(sizes).tolist():
            yield bucket, ordered.slice(starts[bucket], sizes[bucket])


def _call(
    task: BucketTask,
    schemas: Sequence[pa.Schema],
    is_streamed: bool,
    sides: Sequence[Iterable[pa.RecordBatch]],
) -> Batches:
    last = _gathered(sides[-1]) if is_streamed else _whole(schemas[-1], sides[-1])
    return task(*map(_whole, schemas[:-1], sides[:-1]), last)


def _pack_sides(schemas: Sequence[pa.Schema], numbered: NumberedBatches) -> Batches:
    return _pack((0, side, named) for side, batch in numbered for named in _named(schemas[side], [batch]))


def _pack_buckets(side: int, numbered: NumberedBatches) -> Batches:
    return _pack((bucket, side, batch) for bucket, batch in numbered)


def _pack(labelled: Iterable[tuple[int, int, pa.RecordBatch]]) -> Batches:
    """Serialise batches that each have a bucket and a side. A large one is cut, since Spark expects small rows."""
    waiting, size = [], 0
    for bucket, side, batch in labelled:
        step = len(batch) // (batch.nbytes // _PACKET_BYTES + 1) + 1
        for start in range(0, len(batch), step):
            piece = batch.slice(start, step)
            waiting.append((bucket, side, len(piece), memoryview(piece.serialize())))
            size += len(waiting[-1][-1])
            if size >= 4 * _PACKET_BYTES:
                yield _as_packets(waiting)
                waiting, size = [], 0
    if waiting:
        yield _as_packets(waiting)


def _as_packets(rows: Sequence[tuple[int, int, int, memoryview]]) -> pa.RecordBatch:
    *numbers, packets = zip(*rows, strict=True)
    columns = [*(pa.array(column, pa.int64()) for column in numbers), pa.array(packets, pa.binary())]
    return pa.RecordBatch.from_arrays(columns, ["bucket", "side", "rows", "packet"])


def _unpack(schema: pa.Schema, packets: Batches) -> Batches:
    return (pa.ipc.read_record_batch(packet.as_buffer(), schema) for batch in packets for packet in batch["packet"])


def _read_buckets(task: BucketTask, schemas: Sequence[pa.Schema], is_streamed: bool, packets: Batches) -> Batches:
    """Call the task for each bucket of packets that are sorted by bucket and side."""
    for _, bucket in by_label(packets, 1):
        sides: list[Iterable[pa.RecordBatch]] = [[] for _ in schemas]
        for (_, side), run in by_label(bucket, 2):
            batches = _unpack(schemas[side], run)
            if side == len(schemas) - 1:
                sides[side] = batches
                break
            sides[side] = list(batches)
        yield from _call(task, schemas, is_streamed, sides)
