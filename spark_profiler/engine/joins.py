"""Joins and shuffles of a table of ours, whose size we know and Spark does not."""

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.session import result_limit, setting

_MOST_BROADCAST = 128 << 20
_MOST_PARTITIONS = 4096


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


def repartition_by_work(frame: DataFrame, count: int, per_task: int, column: str) -> DataFrame:
    """Size the partitions by their work. Spark goes by bytes, and would leave heavy work on few bytes to one task."""
    return frame.repartition(min(int(count) // per_task + 1, _MOST_PARTITIONS), column)


def deal_evenly(frame: DataFrame, partitions: int, column: str) -> DataFrame:
    """Deal the numbers from 0 up in a column to the partitions in turn.

    Spark goes by a hash, which gives some partitions several times the numbers of others. So each number is replaced
    by one whose hash leads to its partition.
    """
    places = _spark_hashes(np.arange(32 * partitions, dtype=np.uint32)) % partitions
    labels = np.unique(places, return_index=True)[1]
    return frame.repartition(partitions, F.expr(f"array({','.join(map(str, labels))})[int({column} % {len(labels)})]"))


def _spark_hashes(numbers: NDArray[np.uint32]) -> NDArray[np.int32]:
    """Return what Spark's `hash` gives for each `int`, which is MurmurHash3 (Appleby, 2011) with the seed 42."""

    def rotate(words: NDArray[np.uint32], bits: int) -> NDArray[np.uint32]:
        return words << np.uint32(bits) | words >> np.uint32(32 - bits)

    hashes = rotate(numbers * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593) ^ np.uint32(42)
    hashes = (rotate(hashes, 13) * np.uint32(5) + np.uint32(0xE6546B64)) ^ np.uint32(4)
    for bits, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        hashes = (hashes ^ hashes >> np.uint32(bits)) * np.uint32(factor)
    return hashes.view(np.int32)
