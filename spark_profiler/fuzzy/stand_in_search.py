"""The search for shared stand-ins as Spark jobs. A few dozen values of each column come to the driver."""

from collections import defaultdict
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.fuzzy.stand_ins import (
    BLANKS,
    CODED,
    LEAST_ROWS,
    MOST_SUSPECTS,
    SAMPLED_ROWS,
    Row,
    StandIns,
    ValueCounts,
    find_shared_stand_ins,
    known_stand_ins,
    outlying_values,
)
from spark_profiler.model.matches import Match, StandInOptions
from spark_profiler.model.stand_ins import LONGEST_STAND_IN


def is_stand_in(text: Column, stand_ins: StandIns) -> Column:
    """Whether `StandIns.as_nulls` would take the text for a stand-in."""
    trimmed, found = _trim(text), F.lit(False)
    if stand_ins.form:
        found = (F.length(trimmed) <= LONGEST_STAND_IN) & trimmed.rlike(stand_ins.form)
    if stand_ins.listed:
        found |= F.lower(trimmed).isin([value.lower() for value in stand_ins.listed])
    return F.coalesce(found, F.lit(False))


def find_stand_ins(
    rows: DataFrame, on: Sequence[Match], options: StandInOptions, may_be_codes: bool = False
) -> tuple[list[StandIns], list[list[str]]]:
    """Return all stand-ins of each column m0, m1 and so on, and apart from them those that only the counts showed."""
    known = known_stand_ins(options, may_be_codes)
    # With one column, no other can show that a value's rows are unlike.
    shared = _find_shared(rows, on, known) if options.detect_stand_ins and len(on) > 1 else [[] for _ in on]
    return [known.including(values) for values in shared], shared


def _find_shared(rows: DataFrame, on: Sequence[Match], known: StandIns) -> list[list[str]]:
    values = (F.lower(_trim(F.col(f"m{number}"))).substr(1, LONGEST_STAND_IN + 1) for number in range(len(on)))
    distinct = rows.select(F.array(*values).alias("row")).distinct()
    cells = distinct.select("row", F.posexplode("row").alias("position", "value")).where(F.col("value") != "")
    columns = _count_values(cells, len(on))
    suspected = [
        (position, value, count)
        for position, (match, column) in enumerate(zip(on, columns, strict=True))
        for value, count in outlying_values(column).items()
        if not match.exact and len(value) <= LONGEST_STAND_IN
    ]
    if not known.without([value for _, value, _ in suspected]):
        return [[] for _ in on]
    found = find_shared_stand_ins(_sample_rows(cells, suspected), columns, known)
    return [[] if match.exact else some for match, some in zip(on, found, strict=True)]


def _trim(text: Column) -> Column:
    return F.btrim(text, F.lit(BLANKS))


def _count_values(cells: DataFrame, width: int) -> list[ValueCounts]:
    counts, rows = cells.groupBy("position", "value").agg(F.count("*").alias("rows")), F.col("rows")
    totals = counts.groupBy("position").agg(
        F.count("*").alias("values"),
        F.sum(rows).alias("rows"),
        F.sum(rows.cast("double") ** 2).alias("squares"),
        F.count_if(F.col("value").rlike(CODED)).alias("coded"),
        F.max(F.when(rows < LEAST_ROWS, rows).otherwise(0)).alias("most_below"),
    )
    rank = F.row_number().over(Window.partitionBy("position").orderBy(rows.desc(), "value"))
    top = counts.where(rows >= LEAST_ROWS).withColumn("rank", rank).where(F.col("rank") <= MOST_SUSPECTS + 1)
    found = totals.unionByName(top, allowMissingColumns=True).collect()
    columns = [ValueCounts(0, 0, 0, 0, 0, ())] * width
    commonest = sorted((row for row in found if row.rank), key=lambda row: row.rank)
    for total in (row for row in found if not row.rank):
        own = [(row.value, row.rows) for row in commonest if row.position == total.position]
        columns[total.position] = ValueCounts(
            total["values"], total.rows, total.squares, total.coded, total.most_below, own
        )
    return columns


def _sample_rows(cells: DataFrame, suspected: Sequence[tuple[int, str, int]]) -> dict[tuple[int, str], list[Row]]:
    """Sample about `SAMPLED_ROWS` rows of each suspected value, the same whatever the partitioning."""
    wanted = cells.sparkSession.createDataFrame(suspected, "position int, value string, rows long")
    matching = cells.join(F.broadcast(wanted), ["position", "value"])
    samples: dict[tuple[int, str], list[Row]] = defaultdict(list)
    for row in matching.where(F.pmod(F.xxhash64("row"), F.col("rows")) < SAMPLED_ROWS).collect():
        samples[row.position, row.value].append(row.row)
    return samples
