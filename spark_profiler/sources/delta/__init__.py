"""Delta tables: the source, the reader of their log, and what is asked of Delta by SQL."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def is_delta_table(spark: "SparkSession", table: str) -> bool:
    from spark_profiler.sources.delta import describe

    return describe.detail_if_delta(spark, table) is not None


def newest_version(spark: "SparkSession", table: str) -> int:
    from spark_profiler.sources.delta import describe

    return describe.newest_version(spark, table)
