"""Excel workbooks. They are small, so the driver reads one sheet whole and hands its rows to Spark."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from spark_profiler.engine.run import Run
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.location import Location
from spark_profiler.sources.options import ReadOptions, options_in
from spark_profiler.sources.text_files import CellSource

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.sources.csv.dialect import CsvDialect
    from spark_profiler.sources.csv.types import InferredSchema

_CELLS_IN_A_PART = 250_000


class ExcelSource(CellSource):
    format = "excel"
    title = "Excel"
    suffixes = (".xlsx", ".xlsm")
    read_options = (options_in("CSV") | options_in("Excel")) - {"encoding", "delimiter", "quote", "escape", "decimal"}
    cell_stability = Stability.DURABLE  # Spark gets the rows themselves, and never looks at the file.

    @classmethod
    def survey(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> "SurveyedSheet":
        from spark_profiler.sources.csv.dialect import CsvDialect
        from spark_profiler.sources.workbooks import read_workbooks

        columns, schema, notes = read_workbooks(location, table.read_options)
        table.check_required(schema.names, info)
        return SurveyedSheet(run.spark, columns, schema, notes, table.read_options, CsvDialect("utf-8", ",", '"', ""))


@dataclass(frozen=True)
class SurveyedSheet:
    """`columns` has the cells as text, and `dialect` is that in which they are written as CSV."""

    spark: "SparkSession"
    columns: list[pa.Array]
    schema: "InferredSchema"
    notes: tuple[str, ...]
    options: ReadOptions
    dialect: "CsvDialect"

    def frame(self, with_raw: Sequence[int]) -> "DataFrame":
        """The rows travel as Arrow's bytes, since Python's objects would pass through the driver's time zone."""
        rows = self.schema.convert(self.columns, with_raw, self.options.null_values or ())
        parts = [(_serialise(batch),) for batch in rows.to_batches(max(_CELLS_IN_A_PART // rows.num_columns, 1))]
        return self.spark.createDataFrame(parts, "part binary").mapInArrow(
            _deserialise, self.schema.spark_types(with_raw)
        )


def _serialise(batch: pa.RecordBatch) -> bytes:
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(batch)
    return stream.getvalue().to_pybytes()


def _deserialise(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for part in batch[0].to_pylist():
            yield from pa.ipc.open_stream(part)
