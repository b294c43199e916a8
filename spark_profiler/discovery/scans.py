"""Samples and routes as Spark jobs. Spark moves parcels, and the routes do the arithmetic."""

import math
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import DataFrame, SparkSession

from spark_profiler.discovery.blocks import Block, concatenate
from spark_profiler.discovery.operands import Operand, comparable
from spark_profiler.discovery.parcels import PARCELS, by_bucket, pack, unpack
from spark_profiler.discovery.rows import SPARK_PARCELS, CopiedRows, PinnedRows, as_parcels
from spark_profiler.discovery.tables import BUCKET_BYTES, BUCKET_ROWS, Route, Table, exchange_here
from spark_profiler.engine.batches import Batches, deserialise, serialise
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import result_limit
from spark_profiler.model.errors import SetupError
from spark_profiler.model.masks import masked_source
from spark_profiler.model.searches import SAMPLE_ROWS, Search, SearchedTable, SearchRun
from spark_profiler.model.sources import Stability
from spark_profiler.model.version import __version__
from spark_profiler.sources.source import Source

SAMPLE_BYTES, _LOCAL_BYTES = 32 << 20, 64 << 20

Routes = Mapping[int, Route[Any]]

_SUMMARIES = "route int, summary binary"
_SUMMARY_SCHEMA = pa.schema([("route", pa.int32()), ("summary", pa.binary())])
_LEAST_PARTITIONS, _MOST_PARTITIONS = 4, 20_000


class Scanner:
    """Opens tables and runs routes over them. `scans` counts the passes over rows."""

    def __init__(self, spark: SparkSession, run: Run) -> None:
        self.step, self.scans = run.step, 0
        self.spark, self.run = spark, run
        self._rows: dict[Table, PinnedRows | CopiedRows] = {}
        self._started_at, self._started = datetime.now(UTC), time.monotonic()

    def record(self, search: Search, tables: Iterable[SearchedTable]) -> SearchRun:
        """The record of a search that has ended. It shows no masked value, not even in a filter."""
        seconds = round(time.monotonic() - self._started, 3)
        masked = tuple(replace(table, source=masked_source(table.source)) for table in tables)
        return SearchRun(str(uuid.uuid4()), search, masked, self._started_at, seconds, self.scans, __version__)

    def open(
        self,
        snapshot: Source,
        operands: Sequence[Operand],
        sample_rows: int = SAMPLE_ROWS,
        sample_bytes: int = SAMPLE_BYTES,
    ) -> Table:
        """Counts the rows and draws the sample. A table that fits in the sample is never read again."""
        self.step(f"Sampling {snapshot.info.table}")
        pinned = PinnedRows(snapshot.frame, operands)
        rows: PinnedRows | CopiedRows = pinned
        refusal = None
        try:
            rows = pinned if snapshot.stability >= Stability.REPEATABLE else CopiedRows(pinned, self.run)
        except SetupError as error:
            refusal = error
        count, size = rows.size()
        # A third of Spark's limit leaves room for chance, and for what Spark adds.
        share = min(sample_rows / max(count, 1), min(sample_bytes, result_limit(self.spark) / 3) / max(size, 1))
        if share < 1 and refusal:
            raise refusal
        parcels = rows.parcels(range(rows.width), as_parcels, share)
        if share < 1:  # or each of thousands of tasks would send the driver a parcel of a few rows
            parcels = parcels.repartition(1).mapInArrow(_joined, SPARK_PARCELS)
        drawn = [row.asDict() for row in parcels.collect()]
        self.scans += 2
        if drawn:
            sample = Block.of(unpack(pa.RecordBatch.from_pylist(drawn, PARCELS)))
        else:
            sample = Block.of(comparable(pa.nulls(0), operand) for operand in operands)
        shuffled = sample.take(np.random.default_rng(0).permutation(sample.rows))
        table = Table(count if share < 1 else sample.rows, shuffled, BUCKET_ROWS)
        if not table.is_whole:
            self._rows[table] = rows
        return table

    def exchange(self, tables: Sequence[Table], routes: Iterable[Route[Any]]) -> list[Any]:
        """One scan of each table serves all the routes, and one more those that relay."""
        summaries, remote = dict[int, Any](), dict[bool, dict[int, Route[Any]]]()
        for number, route in enumerate(routes):
            self.run.check_deadline()
            summaries[number] = None
            # More than a bucket's worth goes to Spark all the same, where it can be shared out and cancelled.
            if route.size <= _LOCAL_BYTES and all(tables[position].is_whole for position in route.reads):
                (summaries[number],) = exchange_here([[table.sample] for table in tables], [route])
            else:
                remote.setdefault(route.relays, {})[number] = route
        for relays, some in remote.items():
            partitions = math.ceil(sum(route.size for route in some.values()) / BUCKET_BYTES)
            partitions = min(max(partitions, _LEAST_PARTITIONS), _MOST_PARTITIONS)
            parcels = _shuffled(self._sent(tables, some), partitions)
            if relays:
                parcels = _shuffled(parcels.mapInArrow(partial(_relay, some), SPARK_PARCELS), partitions)
            received = parcels.mapInArrow(partial(_receive, some), _SUMMARIES)
            by_route = received.repartition("route").sortWithinPartitions("route")
            for row in by_route.mapInArrow(partial(_merge, some), _SUMMARIES).collect():
                summaries[row.route] = deserialise(row.summary)
        return list(summaries.values())

    def _sent(self, tables: Sequence[Table], routes: Routes) -> DataFrame:
        senders = {number: route.sender() for number, route in routes.items()}
        frames, held, parcels = [], {}, list[tuple[object, ...]]()
        for position, table in enumerate(tables):
            columns = sorted({column for route in routes.values() for column in route.reads.get(position, ())})
            if columns and not table.is_whole:
                frames.append(self._rows[table].parcels(columns, partial(_send, position, senders)))
                self.scans += 1
            elif columns and table.rows:  # each goes as one parcel, with its position for a route
                held[position] = columns
                parcel = pack(position, [table.sample.arrays[c] for c in columns], np.zeros(table.rows, np.int64))
                parcels += (tuple(row.values()) for row in parcel.to_pylist())
        if parcels:
            from_here = self.spark.createDataFrame(parcels, SPARK_PARCELS)
            frames.append(from_here.mapInArrow(partial(_send_held, held, senders), SPARK_PARCELS))
        return reduce(lambda left, right: left.union(right), frames)


def _shuffled(parcels: DataFrame, partitions: int) -> DataFrame:
    return parcels.repartition(partitions, "route", "bucket").sortWithinPartitions("route", "bucket")


def _joined(batches: Batches) -> Batches:
    parts = [unpack(batch) for batch in batches if batch.num_rows]
    return as_parcels([Block.of(concatenate(parts))] if parts else [])


def _send(table: int, routes: Routes, blocks: Iterator[Block]) -> Batches:
    for block in blocks:
        for number, route in routes.items():
            shipments = route.send(table, block) if table in route.reads else ()
            yield from (pack(number, *shipment) for shipment in shipments if len(shipment.buckets))


def _send_held(columns: Mapping[int, list[int]], routes: Routes, batches: Batches) -> Batches:
    for table, arrays in by_bucket(batches):
        yield from _send(table, routes, iter([Block(dict(zip(columns[table], arrays, strict=True)))]))


def _relay(routes: Routes, batches: Batches) -> Batches:
    return (pack(number, *routes[number].relay(arrays)) for number, arrays in by_bucket(batches))


def _receive(routes: Routes, batches: Batches) -> Batches:
    return _merged(routes, ((number, routes[number].receive(arrays)) for number, arrays in by_bucket(batches)))


def _merge(routes: Routes, batches: Batches) -> Batches:
    return _merged(
        routes, ((row["route"], deserialise(row["summary"])) for batch in batches for row in batch.to_pylist())
    )


def _merged(routes: Routes, summaries: Iterable[tuple[int, Any]]) -> Batches:
    for number, run in groupby(summaries, key=itemgetter(0)):
        summary = reduce(routes[number].merge, map(itemgetter(1), run))
        yield pa.RecordBatch.from_pylist([{"route": number, "summary": serialise(summary)}], _SUMMARY_SCHEMA)
