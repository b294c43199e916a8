"""A source's rows as blocks in Spark's tasks. Every read of them gives the same rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from spark_profiler.discovery.blocks import Block, concatenate
from spark_profiler.discovery.operands import NO_COLUMN, Operand, comparable
from spark_profiler.discovery.parcels import PARCELS, pack, unpack
from spark_profiler.engine.batches import MOST_TASKS, Batches, gather
from spark_profiler.engine.casts import lossless_cast_sql
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.packing import PackedColumns
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Column, Kind

SPARK_PARCELS = from_arrow_schema(PARCELS)

Work = Callable[[Iterator[Block]], Batches]

_SEED = 20080806


class PinnedRows:
    """Each read goes to the source, for only the columns that it needs."""

    def __init__(self, frame: DataFrame, operands: Sequence[Operand]) -> None:
        self.width, self._operands = len(operands), operands
        columns = Columns(frame.schema)
        selected = plain_values(frame, columns, {operand.position for operand in operands} - {NO_COLUMN})
        forms = (
            "0L"
            if position == NO_COLUMN
            else lossless_cast_sql(f"s{position}", columns.all[position].type, form, ignore)
            for position, form, ignore in operands
        )
        self._frame = selected.selectExpr(*(f"{form} AS o{number}" for number, form in enumerate(forms)))

    def size(self) -> tuple[int, int]:
        """Rows, and about the bytes of their parcels."""
        texts = [f"binary(o{number})" for number, o in enumerate(self._operands) if o.form.kind is Kind.TEXT]
        lengths = ", ".join(f"bigint(octet_length({text}))" for text in texts) or "0L"
        rows, text_bytes = self._frame.selectExpr("count(*)", f"sum({_total(f'array({lengths})', 'x')})").collect()[0]
        return rows, 8 * rows * self.width + (text_bytes or 0)

    def parcels(self, columns: Iterable[int], work: Work, share: float = 1) -> DataFrame:
        """`work` gets blocks of these columns, with a random `share` of the rows."""
        operands = {number: self._operands[number] for number in columns}
        described = [Column("", ("",), operand.form) for operand in operands.values()]
        lanes, packed = PackedColumns.pack([f"o{number}" for number in operands], described)
        frame = self._frame if share >= 1 else self._frame.sample(share, _SEED)
        rows = frame.selectExpr(*packed).coalesce(MOST_TASKS)  # the driver keeps a record of each task's shuffle
        return rows.mapInArrow(partial(_from_lanes, lanes, operands, work), SPARK_PARCELS)


class CopiedRows:
    """A copy of a source that might change. It is kept as parcels, which are compact and quick to read."""

    def __init__(self, rows: PinnedRows, run: Run) -> None:
        self.width = rows.width
        self._parcels = run.copy(rows.parcels(range(rows.width), as_parcels))

    def size(self) -> tuple[int, int]:
        rows, size = self._parcels.selectExpr("sum(rows)", f"sum({_total('planes', 'length(x)')})").collect()[0]
        return rows or 0, size or 0

    def parcels(self, columns: Iterable[int], work: Work, share: float = 1) -> DataFrame:
        return self._parcels.mapInArrow(partial(_from_parcels, list(columns), work, share), SPARK_PARCELS)


def plain_values(frame: DataFrame, columns: Columns, positions: Collection[int]) -> DataFrame:
    """The columns at these positions, named s0, s1 and so on by position."""
    return columns.select(frame, positions, binary_as_hex=True).toDF(*(f"s{position}" for position in positions))


def as_parcels(blocks: Iterable[Block]) -> Batches:
    return (pack(0, list(block.arrays.values()), np.zeros(block.rows, np.int64)) for block in blocks if block.rows)


def _total(array: str, term: str) -> str:
    return f"aggregate({array}, 0L, (total, x) -> total + coalesce({term}, 0))"


def _from_lanes(lanes: PackedColumns, operands: dict[int, Operand], work: Work, batches: Batches) -> Batches:
    def blocks() -> Iterator[Block]:
        for gathered in gather(lanes.unpack(batches)):
            parts = [list(map(comparable, batch.columns, operands.values())) for batch in gathered]
            yield Block(dict(zip(operands, concatenate(parts), strict=True)))

    return work(blocks())


def _from_parcels(columns: list[int], work: Work, share: float, batches: Iterable[pa.RecordBatch]) -> Batches:
    def blocks() -> Iterator[Block]:
        task = TaskContext.get()
        random = np.random.default_rng([_SEED, task.partitionId() if task else 0])
        for parcel in (batch.slice(row, 1) for batch in batches for row in range(batch.num_rows)):
            block = Block(dict(zip(columns, unpack(parcel, columns), strict=True)))
            yield block if share >= 1 else block.take(np.flatnonzero(random.random(block.rows) < share))

    return work(blocks())
