"""Telling a retry from a new write by its rows, also where they were read from the table that they go to.

A job knows what it will read, so it reads such a table as it was before the run (`job/retry.py`). A call of `write`
gets rows that have been read already, and so must tell from those.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.control import input_files
from spark_profiler.engine.numbering import content
from spark_profiler.model.errors import OutputError
from spark_profiler.sinks.delta.destination import DeltaDestination
from spark_profiler.sinks.destination import Destination
from spark_profiler.sinks.places import is_same_place
from spark_profiler.sinks.retries.keys import EarlierWrites, Fingerprint
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source, source_of


def fingerprint(frame: DataFrame) -> Fingerprint:
    """A hash of the columns, all values and how CSV typed them, in any order and partitioning. It takes a scan."""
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


def digest_of_rows(source: Source, masked: Sequence[str]) -> bytes:
    """Return a hash of the rows, in any order. Of a masked column it takes only where that is NULL."""
    rows, hidden = Rows(source), Columns(source.frame.schema).roots(masked)
    cells = (F.isnull(alias) if position in hidden else F.col(alias) for position, alias in enumerate(rows.aliases))
    return hashlib.sha256(fingerprint(rows.frame.select(*cells).toDF(*rows.names)).text.encode()).digest()


def repeats_own_result(
    given: Source, rows: DataFrame, destination: Destination, earlier: EarlierWrites, replaces: bool
) -> bool:
    """Whether rows differ from those of this run's earlier write only because they were read from its result.

    A retry of "read T, add rows, overwrite T" is such. Where rows come from the result and bring something new,
    nothing tells a changed load from a step that is applied twice, so they are refused.

    Args:
        given: The rows as the caller gave them, which may show where they come from.
        rows: The same rows, made repeatable.
        replaces: The write would replace all that is there.
    """
    if _reads(given, destination, earlier):
        is_new = "(n0 > 0 AND n1 = 0) OR n0 < n1" if replaces else "n0 > 0 AND n1 = 0"
        if _counts(rows.columns, [rows, destination.read()]).where(is_new).isEmpty():
            return True
        raise OutputError(
            f"This run has written {destination} already, and these rows were read from it since, so writing them might"
            " apply a change twice; use a new run id for a new load, or pass inputs so that a retry is known."
        )
    # The proof below is weaker in CSV, so there any known source is reason enough to take the rows for new ones.
    known = [given.info] if destination.has_types else given.lineage
    is_from_elsewhere = any(source.location for source in known)
    return replaces and not is_from_elsewhere and _adds_the_same_again(rows, destination, earlier)


def _reads(given: Source, destination: Destination, earlier: EarlierWrites) -> bool:
    """Whether the rows are known to come from `destination`, as it is since the earlier write."""
    for source in given.lineage:
        if source.location and (
            is_same_place(source.location, str(destination)) or destination.is_named(source.location)
        ):
            return source.version is None or not earlier.versions or source.version >= earlier.versions[-1]
    files = set(input_files(given.frame)) if destination.has_types else set()
    return bool(files) and not files.isdisjoint(input_files(destination.read()))


def _adds_the_same_again(rows: DataFrame, destination: Destination, earlier: EarlierWrites) -> bool:
    """Spark does not show where a copy comes from, or our rows of CSV, so there the rows themselves must tell.

    They are all that is there, and further copies of some. Delta also has the version before the earlier write, and
    so can show that those are just the rows which that write added.
    """
    version = earlier.versions[-1] if earlier.versions else 0
    if destination.has_types and not version:
        return False
    present = destination.read()
    # The differences of each row: it is new or lost (-1), there as often as before (0), or there more often (1).
    signs = _counts(rows.columns, [rows, present]).selectExpr("if(n1 = 0, -1, int(sign(n0 - n1))) AS sign")
    least, most = signs.agg(F.min("sign"), F.max("sign")).collect()[0]
    if least == -1 or most != 1:
        return False
    if not isinstance(destination, DeltaDestination):
        return True
    before = destination.spark.sql(f"SELECT * FROM {destination.sql_name} VERSION AS OF {version - 1}")
    if before.isEmpty():
        return False
    return _counts(rows.columns, [rows, present, before]).where("n0 - n1 <> n1 - n2").isEmpty()


def _counts(names: Sequence[str], frames: Sequence[DataFrame]) -> DataFrame:
    """For each distinct row of these columns, how often each frame has it, as n0, n1 and so on."""
    aliases = {name.casefold(): f"c{position}" for position, name in enumerate(names)}
    tagged = []
    for number, frame in enumerate(frames):
        own = [aliases.get(name.casefold(), f"other{position}") for position, name in enumerate(frame.columns)]
        row = content(*(alias for alias in aliases.values() if alias in own))
        tagged.append(frame.toDF(*own).select(row.alias("row"), F.lit(number).alias("frame")))
    counts = (F.count_if(F.col("frame") == number).alias(f"n{number}") for number in range(len(frames)))
    return reduce(lambda one, other: one.union(other), tagged).groupBy("row").agg(*counts)
