"""Samples and shuffles as Spark jobs. Spark only moves packed blocks, and each `Shuffle` does the arithmetic."""

import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import groupby, starmap
from operator import add, itemgetter
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import DataFrame

from spark_profiler.discovery.chunks import Chunk
from spark_profiler.discovery.domains import Domain
from spark_profiler.discovery.operands import ROW_COUNTER, Operand, comparable
from spark_profiler.discovery.rows import SPARK_BLOCKS, CopiedRows, SourceRows
from spark_profiler.discovery.samples import Sampler
from spark_profiler.discovery.shuffle_blocks import by_bucket, pack
from spark_profiler.discovery.summaries import Summariser, summarise
from spark_profiler.discovery.tables import BUCKET_ROWS, Relay, RowsChanged, Shuffle, Table, exchange_here
from spark_profiler.engine.batches import Batches, deserialise, serialise
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import result_limit
from spark_profiler.model.errors import SetupError, SourceError
from spark_profiler.model.masks import masked_source
from spark_profiler.model.routes import Route
from spark_profiler.model.searches import SAMPLE_ROWS, Search, SearchedTable, SearchRun
from spark_profiler.model.version import __version__
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.source import Source

S = TypeVar("S")

SAMPLE_BYTES, _LOCAL_BYTES = 32 << 20, 64 << 20

Shuffles = Mapping[int, Shuffle[Any]]

_SUMMARIES = "shuffle int, summary binary"
_SUMMARY_SCHEMA = pa.schema([("shuffle", pa.int32()), ("summary", pa.binary())])
_LEAST_PARTITIONS, _MOST_PARTITIONS, _PARTITION_BYTES = 4, 20_000, 20 << 20
_TALLY = 0  # This number is no shuffle's. Its blocks say how many rows each task has read of each table.


class Scanner:
    """Opens tables and runs shuffles over them. `scans` counts the passes over rows."""

    def __init__(self, run: Run) -> None:
        self.run, self.step, self.scans = run, run.step, 0
        self._rows: dict[Table, SourceRows | CopiedRows] = {}

    def record(self, search: Search, tables: Iterable[SearchedTable]) -> SearchRun:
        """The record of a search that has ended. It shows no masked value, not even in a filter."""
        masked = tuple(replace(table, source=masked_source(table.source)) for table in tables)
        started_at, seconds = self.run.started_at, self.run.seconds
        return SearchRun(str(uuid.uuid4()), search, masked, started_at, seconds, self.scans, __version__, self.route)

    def open(
        self,
        source: Source,
        operands: Sequence[Operand],
        sample_rows: int = SAMPLE_ROWS,
        sample_bytes: int = SAMPLE_BYTES,
    ) -> Table:
        """Counts the rows and draws the sample. A table that fits in the sample is never read again."""
        self.step(f"Sampling {source.info.table}")
        operands = operands or [ROW_COUNTER]
        # A third of Spark's limit leaves room for chance, and for what Spark adds.
        sampler = Sampler(sample_rows, min(sample_bytes, result_limit(self.run.spark) / 3))
        rows, drawn, copy_error = self._summarise(SourceRows.open(source, operands), sampler)
        if drawn:
            table = Table(drawn.rows, drawn.in_random_order(), drawn.domains, BUCKET_ROWS)
        else:
            nothing = [comparable(pa.nulls(0), operand) for operand in operands]
            table = Table(0, Chunk.of(nothing), list(map(Domain.of, nothing)))
        if copy_error and not table.is_whole:
            raise copy_error
        self._rows[table] = rows
        return table

    def summarise(self, source: Source, operands: Sequence[Operand], summariser: Summariser[S]) -> S | None:
        """Sum up all rows in one pass. It is None if there are none."""
        return self._summarise(SourceRows.open(source, operands), summariser)[1]

    @property
    def route(self) -> Route:
        """The route of all the tables. A reason that holds for only some of them names those."""
        tables_by_route = defaultdict(list)
        for rows in self._rows.values():
            tables_by_route[rows.route].append(str(rows.source.info.table))
        if len(tables_by_route) == 1:
            return next(iter(tables_by_route))
        return Route.of_all(
            [
                replace(route, reason=f"{route.reason} (in {', '.join(tables)})") if route.reason else route
                for route, tables in tables_by_route.items()
            ]
        )

    def _summarise(
        self, rows: SourceRows, summariser: Summariser[S]
    ) -> tuple[SourceRows | CopiedRows, S | None, SetupError | None]:
        """Return the rows as later passes must read them, their summary, and why a needed copy could not be made."""
        stable: SourceRows | CopiedRows = rows
        copy_error = None
        if not rows.is_repeatable:
            try:
                stable = CopiedRows(rows, self.run)
            except SetupError as error:
                copy_error = error
        try:
            summary = summarise(stable, summariser)
        except DirectReadUnsupported as unsupported:  # Each attempt leaves more to Spark, and the last one everything.
            return self._summarise(rows.avoiding(unsupported), summariser)
        self.scans += 1
        return stable, summary, copy_error

    def exchange(self, tables: Sequence[Table], shuffles: Iterable[Shuffle[Any]]) -> list[Any]:
        """One scan of each table serves all the shuffles, and one more those that have a relay."""
        summaries, remote = dict[int, Any](), dict[bool, dict[int, Shuffle[Any]]]()
        for number, shuffle in enumerate(shuffles, _TALLY + 1):
            self.run.check_deadline()
            summaries[number] = None
            # More than a bucket's worth goes to Spark all the same, where it can be shared out and cancelled.
            if shuffle.size <= _LOCAL_BYTES and all(tables[position].is_whole for position in shuffle.reads):
                (summaries[number],) = exchange_here([[table.sample] for table in tables], [shuffle])
            else:
                remote.setdefault(bool(shuffle.relay), {})[number] = shuffle
        for some in remote.values():
            summaries |= self._in_tasks(tables, some)
        return list(summaries.values())

    def _in_tasks(self, tables: Sequence[Table], shuffles: Shuffles) -> dict[int, Any]:
        partitions = math.ceil(sum(shuffle.size for shuffle in shuffles.values()) / _PARTITION_BYTES)
        partitions = min(max(partitions, _LEAST_PARTITIONS), _MOST_PARTITIONS)
        blocks = _by_bucket(self._map_outputs(tables, shuffles), partitions)
        if relays := {number: shuffle.relay for number, shuffle in shuffles.items() if shuffle.relay}:
            blocks = _by_bucket(blocks.mapInArrow(partial(_relay, relays), SPARK_BLOCKS), partitions)
        received = blocks.mapInArrow(partial(_receive, shuffles), _SUMMARIES)
        by_shuffle = received.repartition("shuffle").sortWithinPartitions("shuffle")
        merged = by_shuffle.mapInArrow(partial(_merge, shuffles), _SUMMARIES).collect()
        summaries = {row.shuffle: deserialise(row.summary) for row in merged}

        rows_read = summaries.pop(_TALLY, Counter())
        read = {position for shuffle in shuffles.values() for position in shuffle.reads}
        differing = [tables[p] for p in sorted(read) if not tables[p].is_whole and rows_read[p] != tables[p].rows]
        for table in differing:
            self._leave_to_spark(table)
        return self._in_tasks(tables, shuffles) if differing else summaries

    def _leave_to_spark(self, table: Table) -> None:
        """A scan found other rows than the first. That may be a worker's trouble with a file, or a change."""
        rows = self._rows[table]
        if isinstance(rows, SourceRows) and rows.reader.table:
            through_spark = rows.avoiding(DirectReadUnsupported("two direct scans disagreed"))
            if through_spark.is_repeatable:
                self._rows[table] = through_spark
                return
        raise SourceError(f"{rows.source.info} changed while it was read, or a file was replaced unseen; run again.")

    def _map_outputs(self, tables: Sequence[Table], shuffles: Shuffles) -> DataFrame:
        senders = {number: shuffle.sender() for number, shuffle in shuffles.items()}
        frames, local, blocks = [], {}, list[tuple[object, ...]]()
        for position, table in enumerate(tables):
            columns = sorted({column for shuffle in shuffles.values() for column in shuffle.reads.get(position, ())})
            if columns and not table.is_whole:
                frames.append(self._rows[table].blocks(columns, partial(_send, position, senders)))
                self.scans += 1
            # A table on the driver goes as one block, with its position in place of a shuffle's number.
            elif columns and table.rows:
                local[position] = columns
                block = pack(position, [table.sample.arrays[c] for c in columns], np.zeros(table.rows, np.int64))
                blocks += (tuple(row.values()) for row in block.to_pylist())
        if blocks:
            from_here = self.run.spark.createDataFrame(blocks, SPARK_BLOCKS)
            frames.append(from_here.mapInArrow(partial(_send_local, local, senders), SPARK_BLOCKS))
        return reduce(lambda left, right: left.union(right), frames)


def _by_bucket(blocks: DataFrame, partitions: int) -> DataFrame:
    return blocks.repartition(partitions, "shuffle", "bucket").sortWithinPartitions("shuffle", "bucket")


def _send(table: int, shuffles: Shuffles, chunks: Iterator[Chunk]) -> Batches:
    rows = 0
    with suppress(DirectReadUnsupported, RowsChanged):  # The tally then falls short, which the driver sees.
        for chunk in chunks:
            for number, shuffle in shuffles.items():
                outputs = shuffle.send(table, chunk) if table in shuffle.reads else ()
                yield from (pack(number, *output) for output in outputs if len(output.buckets))
            rows += chunk.rows
    yield _tally([pa.array([table]), pa.array([rows])])


def _tally(arrays: list[pa.Array]) -> pa.RecordBatch:
    return pack(_TALLY, arrays, np.zeros(len(arrays[0]), np.int64))


def _send_local(columns: Mapping[int, list[int]], shuffles: Shuffles, batches: Batches) -> Batches:
    for table, arrays in by_bucket(batches):
        yield from _send(table, shuffles, iter([Chunk(dict(zip(columns[table], arrays, strict=True)))]))


def _relay(relays: Mapping[int, Relay], batches: Batches) -> Batches:
    for number, arrays in by_bucket(batches):
        yield _tally(arrays) if number == _TALLY else pack(number, *relays[number](arrays))


def _receive(shuffles: Shuffles, batches: Batches) -> Batches:
    def summary(number: int, arrays: list[pa.Array]) -> tuple[int, Any]:
        return number, _rows_by_table(*arrays) if number == _TALLY else shuffles[number].receive(arrays)

    return _merge_by_number(shuffles, starmap(summary, by_bucket(batches)))


def _rows_by_table(tables: pa.Array, counts: pa.Array) -> Counter[int]:
    rows: Counter[int] = Counter()
    for table, count in zip(tables.to_pylist(), counts.to_pylist(), strict=True):
        rows[table] += count
    return rows


def _merge(shuffles: Shuffles, batches: Batches) -> Batches:
    summaries = ((row["shuffle"], deserialise(row["summary"])) for batch in batches for row in batch.to_pylist())
    return _merge_by_number(shuffles, summaries)


def _merge_by_number(shuffles: Shuffles, summaries: Iterable[tuple[int, Any]]) -> Batches:
    for number, run in groupby(summaries, key=itemgetter(0)):
        summary = reduce(add if number == _TALLY else shuffles[number].merge, map(itemgetter(1), run))
        yield pa.RecordBatch.from_pylist([{"shuffle": number, "summary": serialise(summary)}], _SUMMARY_SCHEMA)
