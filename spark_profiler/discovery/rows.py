"""A source's rows as chunks in Spark's tasks. Every read of them gives the same rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from spark_profiler.discovery.chunks import Chunk, concatenate, decoded
from spark_profiler.discovery.conversions import can_convert, convert
from spark_profiler.discovery.operands import ROW_COUNTER, Operand, comparable
from spark_profiler.discovery.shuffle_blocks import BLOCKS, pack, unpack
from spark_profiler.engine.batches import Batches, batch_of, gather
from spark_profiler.engine.casts import TEXT, lossless_cast_sql
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Column, ColumnType, Kind
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import Stability
from spark_profiler.sources.direct import tasks
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.direct.routing import RoutedReader
from spark_profiler.sources.source import Source

SPARK_BLOCKS = from_arrow_schema(BLOCKS)

Work = Callable[[Iterator[Chunk]], Batches]
"""Makes blocks of chunks. On the direct route, the chunks may raise `ScanRefused`."""

# pyarrow holds a few megabytes of pages for each column that it reads, unless the whole file is smaller than those.
_MOST_COLUMNS, _SMALL_FILE_BYTES = 100, 16 << 20
_CHUNK_BYTES = 32 << 20  # A task holds several copies of a chunk while it hashes and packs it.
# Only a reader's own columns may come dictionary-encoded. It never divides so few among tasks, so rows stay whole.
_OWN_COLUMNS = 16
# A dictionary of more texts, or of longer ones, is spelled out at once, in slices of bounded size.
_MOST_ENTRIES, _LONGEST_ENTRY, _DECODED_BYTES = 4096, 32, 32 << 20


class _Input(NamedTuple):
    """An operand, with the place and the type of its column in the batches that a task gets."""

    place: int
    type: ColumnType
    operand: Operand

    def take_from(self, batch: pa.RecordBatch) -> pa.Array:
        values = batch[self.place]
        if pa.types.is_dictionary(values.type) and self.operand.form == TEXT and not self.operand.ignore:
            return values
        return comparable(convert(decoded(values), self.type, self.operand), self.operand)


class SourceRows(NamedTuple):
    """Each read goes to the source, for only the columns that it needs. `columns` has that of each operand."""

    source: Source
    operands: Sequence[Operand]
    columns: Sequence[Column]
    reader: RoutedReader

    @classmethod
    def open(cls, source: Source, operands: Sequence[Operand]) -> "SourceRows":
        """Take the direct route if the source allows it, and if the tasks can make all the operands."""
        if ROW_COUNTER in operands:
            return cls._through_spark(source, operands, "no column is compared")
        every = source.columns
        columns = [every[operand.position] for operand in operands]
        # Tasks need whole rows, and only shared columns are sure to reach a task together.
        reader = RoutedReader.open(source, columns[:1], list(dict.fromkeys(columns)))
        if not reader.table:
            return cls._through_spark(source, operands, reader.explain())
        is_wide = len(reader.shared) > _MOST_COLUMNS and not reader.table.decoder
        if is_wide and any(file.size > _SMALL_FILE_BYTES for file in reader.table.files):
            reason = f"a worker has no room to read over {_MOST_COLUMNS} columns of a large Parquet file at once"
            return cls._through_spark(source, operands, reason)
        for column, operand in zip(columns, operands, strict=True):
            if not can_convert(column.type, operand.form):
                reason = f"the column {column.name!r} is compared as {operand.form.name}, which only Spark makes of it"
                return cls._through_spark(source, operands, reason)
        return cls(source, operands, columns, reader)

    @classmethod
    def _through_spark(cls, source: Source, operands: Sequence[Operand], reason: str) -> "SourceRows":
        """Spark then makes a column in the form of each operand."""
        columns = Columns(source.frame.schema)
        read = [operand for operand in operands if operand != ROW_COUNTER]
        selected = plain_values(source.frame, columns, {operand.position for operand in read})
        forms = [lossless_cast_sql(f"s{p}", columns.all[p].type, form, ignore) for p, form, ignore in read] or ["0L"]
        frame = selected.selectExpr(*(f"{form} AS o{number}" for number, form in enumerate(forms)))
        made = [Column(f"o{number}", (f"o{number}",), operand.form) for number, operand in enumerate(operands)]
        reader = RoutedReader(Source(frame, source.info, source.stability), made[:1], made, reason=reason)
        return cls(source, operands, made, reader)

    @property
    def route(self) -> Route:
        return self.reader.route

    @property
    def is_repeatable(self) -> bool:
        """The direct route keeps to one list of files, even where Spark would list them anew for each scan."""
        return self.source.stability >= Stability.REPEATABLE or self.route.name == "direct"

    def avoiding(self, unsupported: DirectReadUnsupported) -> "SourceRows":
        """Return the same rows, without the direct reads that were refused."""
        reader = self.reader.avoiding(unsupported)
        if reader.table:
            return self._replace(reader=reader)
        return self._through_spark(self.source, self.operands, reader.explain())

    def blocks(self, numbers: Sequence[int], work: Work) -> DataFrame:
        """`work` gets chunks of the operands with these numbers."""
        reader, task = self._scan(numbers, work)
        return reader.map(task, SPARK_BLOCKS)

    def blocks_of_one_task(self, numbers: Sequence[int], work: Work) -> DataFrame | None:
        """The same if one task is known to read all rows, and otherwise None."""
        reader, task = self._scan(numbers, work)
        return reader.map_whole_columns(task, SPARK_BLOCKS)

    def _scan(self, numbers: Sequence[int], work: Work) -> tuple[RoutedReader, tasks.Work]:
        columns = sorted(
            dict.fromkeys(self.columns[n] for n in numbers), key=lambda one: one.type.kind is not Kind.TEXT
        )
        places = {column: place for place, column in enumerate(columns)}
        inputs = {n: _Input(places[self.columns[n]], self.columns[n].type, self.operands[n]) for n in numbers}
        reader = self.reader._replace(columns=columns[:_OWN_COLUMNS], shared=columns[_OWN_COLUMNS:])
        return reader, partial(_from_source, inputs, work)


class CopiedRows:
    """A copy of a source that might change. It is kept as blocks, which are compact and quick to read."""

    def __init__(self, rows: SourceRows, run: Run) -> None:
        self.source, self.operands, self.route = rows.source, rows.operands, rows.route
        self._blocks = run.copy(rows.blocks(range(len(rows.operands)), _as_blocks))

    def blocks(self, numbers: Sequence[int], work: Work) -> DataFrame:
        return self._blocks.mapInArrow(partial(_from_blocks, list(numbers), work), SPARK_BLOCKS)


def plain_values(frame: DataFrame, columns: Columns, positions: Collection[int]) -> DataFrame:
    """The columns at these positions, named s0, s1 and so on by position."""
    return columns.select(frame, positions, binary_as_hex=True).toDF(*(f"s{position}" for position in positions))


def _as_blocks(chunks: Iterable[Chunk]) -> Batches:
    return (pack(0, list(chunk.arrays.values()), np.zeros(chunk.rows, np.int64)) for chunk in chunks if chunk.rows)


def _from_source(inputs: Mapping[int, _Input], work: Work, _: Sequence[int], batches: Batches) -> Batches:
    def chunks() -> Iterator[Chunk]:
        bounded = (part for batch in batches for part in _without_large_dictionaries(batch))
        for gathered in gather(bounded, _CHUNK_BYTES):
            arrays = concatenate([[one.take_from(batch) for one in inputs.values()] for batch in gathered])
            gathered.clear()
            yield Chunk(dict(zip(inputs, arrays, strict=True)))

    return work(chunks())


def _without_large_dictionaries(batch: pa.RecordBatch) -> Batches:
    """Decoding such a column later could make a chunk many times the size that was gathered."""
    longest = {}
    for place, values in enumerate(batch.columns):
        if pa.types.is_dictionary(values.type):
            length = pc.max(pc.binary_length(values.dictionary)).as_py() or 0
            if length > _LONGEST_ENTRY or len(values.dictionary) > _MOST_ENTRIES:
                longest[place] = length
    if not longest:
        yield batch
        return
    step = _DECODED_BYTES // max(sum(longest.values()), 1) + 1
    for start in range(0, batch.num_rows, step):
        columns = enumerate(batch.slice(start, step).columns)
        yield batch_of(*(decoded(values) if place in longest else values for place, values in columns))


def _from_blocks(numbers: list[int], work: Work, batches: Iterable[pa.RecordBatch]) -> Batches:
    blocks = (batch.slice(row, 1) for batch in batches for row in range(batch.num_rows))
    return work(Chunk(dict(zip(numbers, unpack(block, numbers), strict=True))) for block in blocks)
