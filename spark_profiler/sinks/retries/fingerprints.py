"""A fingerprint of a table, by which a retry knows its rows again in any order and under any partitioning."""

import json
import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.numbering import content
from spark_profiler.sinks.retries.keys import Fingerprint
from spark_profiler.sources.source import source_of


def fingerprint(frame: DataFrame) -> Fingerprint:
    """It covers the columns' names and types, every value, and how the cells of CSV were typed. It takes a scan."""
    source = source_of(frame)
    rows = (source.raw or source).frame
    names = [f"c{position}" for position in range(len(rows.columns))]
    cells: list[Column] = []
    details = [F.coalesce(raw_column, F.lit("")) for raw_column in names[len(frame.columns) :]]
    for name, (_, kind) in zip(names, frame.dtypes, strict=False):
        value = F.col(name)
        cells += [value.isNull(), value.cast("string") if re.search("map<|variant|geo", kind) else value]
        # Spark's hash skips nested NULLs and the ends of arrays, and ignores what a collation ignores.
        if re.search("<|variant|collate", kind) and not re.search(r"geo(metry|graphy)\(", kind):
            details.append(content(name))
    plain = F.xxhash64(*cells)
    totals = (F.sum(one.cast("decimal(20, 0)")) for one in (plain, F.xxhash64(plain, *details)))
    ((count, plain_total, total),) = rows.toDF(*names).agg(F.count("*"), *totals).collect()
    return Fingerprint(json.dumps([frame.dtypes, count, str(total)]), legacy_text=str((count, plain_total)))
