"""Row numbers and fingerprints that depend on the rows alone, not on their order or their partitions."""

import re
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
    """Text that tells rows apart, of any types. Spark neither sorts nor hashes maps and variants."""
    return F.to_json(F.struct(F.lit(0), *columns), _EXACT_TIMES)


def fingerprint(frame: DataFrame) -> str:
    """Of the rows, in any order. It takes a scan."""
    cells = []
    for position, (_, kind) in enumerate(frame.dtypes):
        is_hashable = not re.search("map<|variant|geo", kind)
        cells += [f"c{position} IS NULL", f"c{position}" if is_hashable else f"string(c{position})"]
    rows = frame.toDF(*(f"c{position}" for position in range(len(cells) // 2)))
    hashes = rows.selectExpr(f"xxhash64({', '.join(cells)}) AS h")
    return str(tuple(hashes.selectExpr("count(*)", "sum(CAST(h AS decimal(20, 0)))").collect()[0]))


def numbered(frame: DataFrame, by: Column, name: str) -> DataFrame:
    """From 1, without gaps. The frame is read twice, so it must be pinned. No task sorts more than its share."""
    bucket = F.pmod(F.xxhash64(by), F.lit(_BUCKETS)).cast("int")
    sizes = {row[0]: row[1] for row in frame.groupBy(bucket).count().collect()}
    starts = ",".join(f"{start}L" for start in accumulate((sizes.get(n, 0) for n in range(_BUCKETS)), initial=0))
    ordered = frame.withColumn(name, by).withColumn("bucket", F.pmod(F.xxhash64(name), F.lit(_BUCKETS)).cast("int"))
    place = F.row_number().over(Window.partitionBy("bucket").orderBy(name))
    return ordered.withColumn(name, F.expr(f"array({starts})[bucket]") + place).drop("bucket")
