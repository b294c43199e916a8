"""Records in one process, for tables so small that Spark's jobs would cost more than the work."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches
from spark_profiler.engine.driver_rows import batch_of_frame


def measure(frame: DataFrame) -> tuple[int, int]:
    """Count the rows of plainly named columns of text and numbers, and the bytes of their text."""
    lengths = (f"coalesce(octet_length({name}), 0L)" for name in _text_columns(frame))
    ((rows, size),) = frame.selectExpr("count(*)", f"sum({' + '.join(['0L', *lengths])})").collect()
    return rows, size or 0


def fetch(frame: DataFrame) -> pa.RecordBatch:
    """Bring rows that were measured to the driver. Text comes as bytes, since Spark allows it to be invalid."""
    texts = _text_columns(frame)
    return batch_of_frame(
        frame.selectExpr(*(f"binary({name}) AS {name}" if name in texts else name for name in frame.columns))
    )


def fetch_small(frame: DataFrame, most_rows: int, most_row_bytes: int) -> pa.RecordBatch | None:
    """Fetch repeatable rows, unless they are too many or too long. No more is read of a large table than shows that."""
    rows, size = measure(frame.limit(most_rows + 1))
    return fetch(frame) if rows <= most_rows and size <= most_rows * most_row_bytes else None


def _text_columns(frame: DataFrame) -> list[str]:
    return [name for name, kind in frame.dtypes if kind.startswith(("string", "binary"))]


def distinct_records(
    ids: Counts, signatures: pa.Array, values: Sequence[pa.Array], normaliser: Callable[[Batches], Batches]
) -> pa.RecordBatch:
    """Return the `signature`, `rows`, `id`, `exact` and `text` of each record, in the order of their ids."""
    distinct, first, rows = np.unique(ids, return_index=True, return_counts=True)
    columns = [signatures.take(first), pa.array(rows), pa.array(distinct), *(column.take(first) for column in values)]
    (records,) = normaliser(iter([pa.RecordBatch.from_arrays(columns, [f"c{n}" for n in range(len(columns))])]))
    return pa.RecordBatch.from_arrays(records.columns, ["signature", "rows", "id", "exact", "text"])
