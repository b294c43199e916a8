"""Rows between the driver and a DataFrame. As Python's objects, they would need a worker and the driver's time zone."""

from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from spark_profiler.engine.jars import is_spark_3

_BATCH_ROWS = 10_000


def frame_of_table(spark: SparkSession, table: pa.Table) -> DataFrame:
    """Spark 4 takes Arrow as it is. Spark 3.5 takes serialised batches, whatever its settings."""
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    if not is_spark_3():
        return spark.createDataFrame(table, schema)
    batches = [(batch.serialize().to_pybytes(),) for batch in table.to_batches(_BATCH_ROWS)]
    serialised = spark.createDataFrame(batches, "batch binary").coalesce(1)
    return serialised.mapInArrow(partial(_deserialise, table.schema), schema)


def arrow_schema_of(frame: DataFrame) -> pa.Schema:
    """Return the names and the types of the columns. All may be NULL, and none has metadata."""
    return pa.schema({field.name: field.type for field in to_arrow_schema(frame.schema)})


def batch_of_frame(frame: DataFrame) -> pa.RecordBatch:
    """Bring rows of numbers and bytes to the driver. As Arrow they come ten times as fast, which needs Spark 4."""
    schema = arrow_schema_of(frame)
    if is_spark_3():
        return pa.RecordBatch.from_pylist([row.asDict() for row in frame.collect()], schema)
    columns = frame.toArrow().cast(schema).columns
    return pa.RecordBatch.from_arrays([column.combine_chunks() for column in columns], schema=schema)


def _deserialise(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (pa.ipc.read_record_batch(data.as_buffer(), schema) for batch in batches for data in batch[0])
