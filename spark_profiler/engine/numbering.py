"""Row numbers and texts that depend on the rows alone, not on their order or their partitions."""

from collections.abc import Sequence
from itertools import accumulate

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

_BUCKETS = 1024
_EXACT_TIMES = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
}


def content(*columns: str) -> Column:
    """Return a text that tells rows of any types apart. Spark neither sorts nor hashes maps and variants."""
    return F.to_json(F.struct(F.lit(0), *columns), _EXACT_TIMES)


def bucket_of(by: Column | str) -> Column:
    """Rows are numbered in the order of this bucket, and then of the value itself."""
    return F.pmod(F.xxhash64(by), F.lit(_BUCKETS)).cast("int")


def number_rows(frame: DataFrame, by: Column, name: str) -> tuple[DataFrame, int]:
    """Number the rows from 1 without gaps, and count them. The frame is read twice, so it must be repeatable."""
    ordered = frame.withColumn(name, by).withColumn("bucket", bucket_of(name))
    sizes = {row.bucket: row["count"] for row in ordered.groupBy("bucket").count().collect()}
    starts = ",".join(f"{start}L" for start in accumulate((sizes.get(n, 0) for n in range(_BUCKETS)), initial=0))
    rank = F.row_number().over(Window.partitionBy("bucket").orderBy(name))
    return ordered.withColumn(name, F.expr(f"array({starts})[bucket]") + rank).drop("bucket"), sum(sizes.values())


def first_in_each(
    frame: DataFrame, group: str, order: Sequence[Column | str], most: int, name: str = "rank"
) -> DataFrame:
    """Keep the first rows of each group in this order, and number them from 1 in a new column."""
    rank = F.row_number().over(Window.partitionBy(group).orderBy(*order))
    return frame.withColumn(name, rank).where(F.col(name) <= most)
