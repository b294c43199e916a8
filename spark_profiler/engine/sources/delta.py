"""Pinning a Delta table. Unpinned, each scan would read whatever version is newest by then."""

from msgspec.structs import replace
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.names import quote_name
from spark_profiler.engine.session import has_delta
from spark_profiler.engine.sources.options import ReadOptions
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import Source


def is_delta_table(spark: SparkSession, table: str) -> bool:
    """`table` is quoted. Views are not Delta tables, and have no detail."""
    if not has_delta(spark):
        return False
    try:
        return spark.sql(f"DESCRIBE DETAIL {table}").select("format").head()[0] == "delta"  # type: ignore[index]
    except AnalysisException:
        return False


def newest_version(spark: SparkSession, table: str) -> int:
    return spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").select("version").collect()[0][0]


def read_path(spark: SparkSession, path: str, source: Source, options: ReadOptions) -> tuple[DataFrame, Source]:
    if "${" in path:
        raise SourceError(f"Spark SQL would take the ${{ in {path} for a variable; rename the folder.")
    reader, source = _pinned(spark, quote_name("delta", path), source, options)
    return reader.load(path), source


def read_table(spark: SparkSession, table: str, source: Source, options: ReadOptions) -> tuple[DataFrame, Source]:
    reader, source = _pinned(spark, table, source, options)
    return reader.table(table), source


def _pinned(spark: SparkSession, table: str, source: Source, options: ReadOptions) -> tuple[DataFrameReader, Source]:
    (detail,) = spark.sql(f"DESCRIBE DETAIL {table}").select("id").collect()
    newest = newest_version(spark, table)
    version = newest if options.version is None else options.version
    if version > newest:
        raise SourceError(f"{source} has no version {version}; its newest is {newest}.")
    if options.timestamp:
        version = _version_at(spark, table, options.timestamp, source)
    reader = spark.read.format("delta").option("versionAsOf", version)
    return reader, replace(source, format="delta", version=version, table_id=detail.id or "")


def _version_at(spark: SparkSession, table: str, timestamp: str, source: Source) -> int:
    moment = F.try_to_timestamp(F.lit(timestamp))
    (found,) = (
        spark.sql(f"DESCRIBE HISTORY {table}")
        .agg(
            F.max(F.when(F.col("timestamp") <= moment, F.col("version"))).alias("version"),
            F.count(moment).alias("understood"),
            F.min("timestamp").cast("string").alias("oldest"),
        )
        .collect()
    )
    if not found.understood:
        raise RequestError(f"timestamp={timestamp!r} is not a time; write it as 2026-01-31 18:00:00.")
    if found.version is None:
        raise SourceError(f"{source} has no version as old as {timestamp}; its history starts at {found.oldest}.")
    return found.version
