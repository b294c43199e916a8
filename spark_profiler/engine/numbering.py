"""Row numbers and texts that depend on the rows alone, not on their order or their partitions."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

_EXACT_TIMES = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
}


def content(*columns: str) -> Column:
    """Return a text that tells rows of any types apart. Spark neither sorts nor hashes maps and variants."""
    return F.to_json(F.struct(F.lit(0), *columns), _EXACT_TIMES)


def first_in_each(
    frame: DataFrame, group: str, order: Sequence[Column | str], most: int, name: str = "rank"
) -> DataFrame:
    """Keep the first rows of each group in this order, and number them from 1 in a new column."""
    rank = F.row_number().over(Window.partitionBy(group).orderBy(*order))
    return frame.withColumn(name, rank).where(F.col(name) <= most)
