"""Flows of Arrow batches, which are mapped and co-grouped in this process or by Spark.

Work that is written on flows gives the same result in both places. Spark never sees a flow's rows, only its packets.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import (
    Batches,
    batch_of,
    deserialise,
    reusing_memory,
    serialise,
)
from spark_profiler.engine.control import parallelism
from spark_profiler.engine.driver_rows import arrow_schema_of, frame_of_table
from spark_profiler.engine.joins import deal_evenly
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy import packets
from spark_profiler.fuzzy.packets import BucketTask, NumberedBatches, Route, Task

T = TypeVar("T")

# A task costs as much as a few thousand rows do, so each takes many buckets, as long as all cores have one.
_TASK_BUCKETS, _MOST_TASKS = 16, 4096
# A task holds a whole bucket in memory. A table that would fill only a few gets smaller ones, for more cores to share.
_BUCKET_ROWS, _SMALL_BUCKET_ROWS, _FEW_BUCKETS = 25_000, 5000, 16
_USUAL_ROW_BYTES = 200
_MOST_CUTS = 2048  # With more buckets than this, a second shuffle costs less than packets of a few rows would.
_RESULT = pa.schema({"result": pa.binary()})


class Side(NamedTuple):
    """An input of a co-group. `route` gives each row a number from 0 up, and rows with equal numbers meet.

    A task gets a side as one batch, which may be empty. If the last side `is_streamed`, it gets an iterator of batches
    instead, so that side may be of any size. Another side may have a task that `shrinks` it as it arrives.
    """

    flow: "Flow"
    route: Route
    is_streamed: bool
    shrinks: Task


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

    def by(self, route: str | Route, is_streamed: bool = False, shrinks: Task = iter) -> Side:
        """Make the flow a side of a co-group, routed by a column of numbers or by a function."""
        return Side(self, partial(_numbers_in, route) if isinstance(route, str) else route, is_streamed, shrinks)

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


def look_up(rows: Flow, column: str, table: Flow, buckets: int) -> Flow:
    """Replace the numbers in a column by their values in a table of two columns. One that the table lacks stays."""
    (number, value), position = table.schema, rows.schema.get_field_index(column)
    schema = rows.schema.set(position, value.with_name(column))
    return cogroup(partial(_look_up, position), schema, buckets, table.by(number.name), rows.by(column, True))


def select_ids(column: str, ids: Counts, batches: Batches) -> Batches:
    """Keep the rows that have one of these numbers in a column."""
    return (batch.filter(pc.is_in(batch[column], pa.array(ids, pa.int64()))) for batch in batches)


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
        return cls(run, batch.schema, lambda: packets.with_schema(batch.schema, [batch]))

    def _read(self) -> Batches:
        for batch in self._source():
            if self.run:
                self.run.check_deadline()
            yield batch

    def map(self, task: Task, schema: pa.Schema | None = None) -> Flow:
        names = schema or self.schema
        return LocalFlow(self.run, names, lambda: packets.with_schema(names, task(self._read())))

    def split(self, task: Callable[[Any], NumberedBatches], *schemas: pa.Schema) -> list[Flow]:
        parts: list[list[pa.RecordBatch]] = [[] for _ in schemas]
        for number, batch in task(self._read()):
            parts[number] += packets.with_schema(schemas[number], [batch])
        return [LocalFlow(self.run, schema, part.__iter__) for schema, part in zip(schemas, parts, strict=True)]

    def collect(self) -> pa.RecordBatch:
        return packets.join_all(self.schema, self._read())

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
                for bucket, batch in packets.deal(side.route, buckets, side.flow._read()):
                    dealt.setdefault(bucket, [[] for _ in sides])[number].append(batch)
            schemas = [side.flow.schema for side in sides]
            for bucket in list(dealt):
                shrunk = [side.shrinks(iter(rows)) for side, rows in zip(sides, dealt.pop(bucket), strict=True)]
                yield from packets.call_task(task, schemas, sides[-1].is_streamed, shrunk)

        return LocalFlow(self.run, pa.schema([]), read)


class SparkFlow(Flow):
    """`read` turns a partition of the `frame` into the flow's batches. Maps are chained to it, and run as one.

    Without a `run`, which holds the copies, it can be neither kept nor split.
    """

    def __init__(self, run: Run | None, schema: pa.Schema, frame: DataFrame, read: Task) -> None:
        self.run, self.schema, self._frame, self._read = run, schema, frame, read

    @classmethod
    def of(cls, frame: DataFrame, run: Run | None = None) -> "SparkFlow":
        schema = arrow_schema_of(frame)
        return cls(run, schema, frame, partial(packets.with_schema, schema))

    def map(self, task: Task, schema: pa.Schema | None = None) -> Flow:
        names = schema or self.schema
        return SparkFlow(
            self.run, names, self._frame, partial(_chain, [self._read, task, partial(packets.with_schema, names)])
        )

    def split(self, task: Callable[[Any], NumberedBatches], *schemas: pa.Schema) -> list[Flow]:
        packed = self._map_to_packets(task, partial(packets.pack_sides, schemas))
        assert self.run
        copy = self.run.copy(packed)
        return [_KeptFlow(self.run, schema, copy, side) for side, schema in enumerate(schemas)]

    def collect(self) -> pa.RecordBatch:
        rows = self._any_packets().collect()
        return packets.join_all(
            self.schema, (pa.ipc.read_record_batch(pa.py_buffer(row.packet), self.schema) for row in rows)
        )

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
        cores = self.run.cores if self.run else parallelism(self._frame.sparkSession)
        tasks = min(cores * math.ceil(buckets / cores / _TASK_BUCKETS), buckets, _MOST_TASKS)
        packed = deal_evenly(reduce(lambda one, other: one.union(other), frames), tasks, "bucket")
        packed = packed.sortWithinPartitions("bucket", "side")
        schemas, shrinks = [side.flow.schema for side in sides], [side.shrinks for side in sides]
        read = partial(packets.read_buckets, task, schemas, shrinks, sides[-1].is_streamed)
        return SparkFlow(self.run, pa.schema([]), packed, read)

    def _any_packets(self) -> DataFrame:
        """Return the batches as packets whose buckets and sides mean nothing."""
        return self._packets(to_one_bucket, 1, 0)

    def _packets(self, route: Route, buckets: int, side: int) -> DataFrame:
        rows = self._sorted_roughly(route, buckets) if buckets > _MOST_CUTS else self
        return rows._map_to_packets(partial(packets.deal, route, buckets), partial(packets.pack_buckets, side))

    def _sorted_roughly(self, route: Route, buckets: int) -> "SparkFlow":
        """Bring together the rows of some buckets each, so that a batch is then cut into only a few packets."""
        rough = self.by(partial(packets.bucket_numbers, route, buckets), is_streamed=True)
        rows = cogroup(iter, self.schema, min(math.isqrt(buckets) + 1, _MOST_CUTS), rough)
        assert isinstance(rows, SparkFlow)
        return rows

    def _map_to_packets(self, *steps: Callable[[Any], Any]) -> DataFrame:
        return self._frame.mapInArrow(partial(reusing_memory, partial(_chain, [self._read, *steps])), packets.PACKETS)


class _KeptFlow(SparkFlow):
    def __init__(self, run: Run, schema: pa.Schema, copy: DataFrame, side: int) -> None:
        super().__init__(run, schema, copy.where(f"side = {side}"), partial(packets.unpack, schema))
        self._free = partial(run.free, copy)

    def _any_packets(self) -> DataFrame:
        return self._frame

    def free(self) -> None:
        self._free()


def _look_up(position: int, table: pa.RecordBatch, batches: Batches) -> Batches:
    for batch in batches:
        columns = batch.columns
        found = table[1].take(pc.index_in(columns[position], table[0]))
        columns[position] = pc.coalesce(found, columns[position]) if found.null_count else found
        yield batch_of(*columns)


def _chain(steps: Sequence[Callable[[Any], Any]], batches: Batches) -> Batches:
    for step in steps:
        batches = step(batches)
    return batches


def _all_as_first(batches: Batches) -> NumberedBatches:
    return ((0, batch) for batch in batches)


def _numbers_in(column: str, batch: pa.RecordBatch) -> NDArray[Any]:
    return batch[column].to_numpy()


def _serialise_result(function: Callable[[pa.RecordBatch], object], rows: pa.RecordBatch) -> Batches:
    yield pa.RecordBatch.from_arrays([pa.array([serialise(function(rows))])], schema=_RESULT)
