from pyspark.sql import SparkSession

from spark_profiler.model.sources import SourceInfo
from spark_profiler.sources.file_stats import stat_anew
from spark_profiler.sources.source import Source


def with_files_digest(source: Source) -> Source:
    return source.with_files_digest()


def have_files_changed(spark: SparkSession, info: SourceInfo) -> bool:
    is_path = bool(info.files_digest) and "/" in info.location
    return is_path and stat_anew(spark, info.location).digest != info.files_digest
