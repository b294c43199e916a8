"""Joins with a table of ours, whose size we know and Spark does not."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.session import result_limit, setting

_MOST_BROADCAST = 128 << 20


def hint_join(table: DataFrame, size: int) -> DataFrame:
    """Hint how to join a table of about `size` bytes. Broadcasting a small one spares the other side a shuffle."""
    spark = table.sparkSession
    is_allowed = setting(spark, "spark.sql.autoBroadcastJoinThreshold") != "-1"
    is_small = size <= min(_MOST_BROADCAST, result_limit(spark) / 2)
    return F.broadcast(table) if is_allowed and is_small else table.hint("merge")


def hint_by_size(copy: DataFrame) -> DataFrame:
    """Measure a materialised table, and hint how to join it."""
    texts = [
        F.coalesce(F.octet_length(F.col(name).cast("string")), F.lit(0))
        for name, kind in copy.dtypes
        if "string" in kind
    ]
    row_bytes = sum(texts, F.lit(16 * len(copy.columns) + 32))
    return hint_join(copy, copy.agg(F.sum(row_bytes)).collect()[0][0] or 0)
