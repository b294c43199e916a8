"""A source's rows as chunks in Spark's tasks. Every read of them gives the same rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from spark_profiler.discovery.chunks import Chunk, concatenate
from spark_profiler.discovery.conversions import can_convert, convert
from spark_profiler.discovery.operands import ROW_COUNTER, Operand, comparable
from spark_profiler.discovery.shuffle_blocks import BLOCKS, pack, unpack
from spark_profiler.engine.batches import Batches, gather
from spark_profiler.engine.casts import lossless_cast_sql
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Column, ColumnType
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import Stability
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.direct.routing import RoutedReader
from spark_profiler.sources.source import Source

SPARK_BLOCKS = from_arrow_schema(BLOCKS)

Work = Callable[[Iterator[Chunk]], Batches]
"""Makes blocks of chunks. On the direct route, the chunks may raise `ScanRefused`."""

_SMALL_BYTES = 1 << 20


class _Input(NamedTuple):
    """An operand, with the place and the type of its column in the batches that a task gets."""

    place: int
    type: ColumnType
    operand: Operand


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

    @property
    def is_small(self) -> bool:
        """Whether it is known to be too little to share among tasks."""
        table = self.reader.table
        return table is not None and sum(file.size for file in table.files) <= _SMALL_BYTES

    def avoiding(self, unsupported: DirectReadUnsupported) -> "SourceRows":
        """Return the same rows, without the direct reads that were refused."""
        reader = self.reader.avoiding(unsupported)
        if reader.table:
            return self._replace(reader=reader)
        return self._through_spark(self.source, self.operands, reader.explain())

    def blocks(self, numbers: Sequence[int], work: Work) -> DataFrame:
        """`work` gets chunks of the operands with these numbers."""
        columns = list(dict.fromkeys(self.columns[number] for number in numbers))
        places = {column: place for place, column in enumerate(columns)}
        inputs = {n: _Input(places[self.columns[n]], self.columns[n].type, self.operands[n]) for n in numbers}
        reader = self.reader._replace(columns=columns[:1], shared=columns[1:])
        return reader.map(partial(_from_source, inputs, work), SPARK_BLOCKS)


class CopiedRows:
    """A copy of a source that might change. It is kept as blocks, which are compact and quick to read."""

    is_small = False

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
    def operands_of(batch: pa.RecordBatch) -> list[pa.Array]:
        return [comparable(convert(batch[place], own, operand), operand) for place, own, operand in inputs.values()]

    def chunks() -> Iterator[Chunk]:
        for gathered in gather(batches):
            yield Chunk(dict(zip(inputs, concatenate(list(map(operands_of, gathered))), strict=True)))

    return work(chunks())


def _from_blocks(numbers: list[int], work: Work, batches: Iterable[pa.RecordBatch]) -> Batches:
    blocks = (batch.slice(row, 1) for batch in batches for row in range(batch.num_rows))
    return work(Chunk(dict(zip(numbers, unpack(block, numbers), strict=True))) for block in blocks)
