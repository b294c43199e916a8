"""Whether a table has only grown."""

from pyspark.sql import SparkSession

from spark_profiler.model.sources import SourceInfo
from spark_profiler.sources.registry import source_class


def has_only_grown(spark: SparkSession | None, before: SourceInfo, after: SourceInfo) -> bool:
    return source_class(after).has_only_grown(spark, before, after)
