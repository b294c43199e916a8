"""Pinning a Delta table. Unpinned, each scan would read whatever version is newest by then."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.failures import SPARK_ERRORS, summary
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.session import has_delta
from spark_profiler.engine.storage import LocalStorage, storage_for
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.sources.direct.delta_log import replay
from spark_profiler.sources.direct.files import DirectReadUnsupported, FileTable
from spark_profiler.sources.direct.tables import check_storage, of_delta
from spark_profiler.sources.options import ReadOptions

_HAS_NO_DETAIL = re.compile(
    r"\bviews?\b|_VIEW|NOT_A_DELTA|DELTA_ONLY|DELTA_TABLE_ONLY|MISSING_DELTA_TABLE|not a Delta table|NOT_FOUND",
    re.IGNORECASE,
)


def is_delta_table(spark: SparkSession, table: str) -> bool:
    """`table` is quoted. Views and other tables have no detail, but a refusal to tell is no answer."""
    if not has_delta(spark):
        return False
    try:
        return spark.sql(f"DESCRIBE DETAIL {table}").select("format").head()[0] == "delta"  # type: ignore[index]
    except AnalysisException as error:
        if _HAS_NO_DETAIL.search(str(error)):
            return False
        raise


def newest_version(spark: SparkSession, table: str) -> int:
    return spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").select("version").collect()[0][0]


def read_path(
    spark: SparkSession, path: str, source: SourceInfo, options: ReadOptions
) -> tuple[DataFrame, SourceInfo, Callable[[], FileTable]]:
    """Also what finds its files."""
    if "${" in path:
        raise SourceError(f"Spark SQL would take the ${{ in {path} for a variable; rename the folder.")
    if path.startswith("/") and isinstance(storage_for(spark, path), LocalStorage) and not options.timestamp:
        with suppress(DirectReadUnsupported):
            version = replay(path, options.version)
            source = replace(source, version=version.number, table_id=version.metadata.id)
            return _reader(spark, source).load(path), source, partial(of_delta, spark, path, version)
    source, root = _pinned(spark, quote_name("delta", path), source, options)
    return _reader(spark, source).load(path), source, partial(_files, spark, root.removeprefix("file:"), source)


def open_table(
    spark: SparkSession, table: str, frame: DataFrame, source: SourceInfo, options: ReadOptions
) -> tuple[DataFrame, SourceInfo]:
    """A table of the catalog, at one version if it is Delta. `frame` reads it unpinned.

    Unity Catalog refuses history and time travel on a table with a row filter or a column mask. Such a table is read as
    a view is, which is as safe: it is verified or copied wherever it is read twice.
    """
    try:
        is_delta = is_delta_table(spark, table)
        options.check_apply_to("delta" if is_delta else "a table without versions", source.location)
        if not is_delta:
            return frame, source
        pinned, _ = _pinned(spark, table, source, options)
        version = _reader(spark, pinned).table(table)
        version.schema  # noqa: B018 (Connect resolves names only when asked)
    except SPARK_ERRORS as error:
        if options.version is not None or options.timestamp:
            raise SourceError(
                f"{source} cannot be read at that version or time ({summary(error)}); leave it out for today's rows."
            ) from error
        options.check_apply_to("a table without versions", source.location)
        note = f"Read without a version, since the catalog refuses one: {summary(error)}"
        return frame, replace(source, notes=(*source.notes, note))
    return version, pinned


def _reader(spark: SparkSession, source: SourceInfo) -> DataFrameReader:
    return spark.read.format("delta").option("versionAsOf", source.version)


def _files(spark: SparkSession, root: str, source: SourceInfo) -> FileTable:
    check_storage(spark, root)
    if (version := replay(root, source.version)).metadata.id != source.table_id:
        raise DirectReadUnsupported("the driver sees another table at that path")
    return of_delta(spark, root, version)


def _pinned(spark: SparkSession, table: str, source: SourceInfo, options: ReadOptions) -> tuple[SourceInfo, str]:
    """Also its folder, as Spark resolves it."""
    (detail,) = spark.sql(f"DESCRIBE DETAIL {table}").select("id", "location").collect()
    newest = newest_version(spark, table)
    version = newest if options.version is None else options.version
    if version > newest:
        raise SourceError(f"{source} has no version {version}; its newest is {newest}.")
    if options.timestamp:
        version = _version_at(spark, table, options.timestamp, source)
    return replace(source, format="delta", version=version, table_id=detail.id or ""), detail.location or ""


def _version_at(spark: SparkSession, table: str, timestamp: str, source: SourceInfo) -> int:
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
