"""From a table's rows to its records, which are the distinct values of the columns that it is matched on.

The search for shared stand-ins, which records leave out, brings a few dozen values of each column to the driver.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.fuzzy.outputs import SIMILARITY
from spark_profiler.fuzzy.records import normalise_records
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
from spark_profiler.model.columns import NUMBERS, ColumnName
from spark_profiler.model.matches import Match, StandInOptions
from spark_profiler.model.stand_ins import LONGEST_STAND_IN
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source


class MatchedTable(Rows):
    """A table, with the positions of the columns that it is `matched` on."""

    def __init__(self, source: Source, matched: Sequence[ColumnName]) -> None:
        super().__init__(source)
        self.matched = self.plain_positions(matched)
        self.kinds = list(map(self.kind, self.matched))

    def columns_at(self, positions: Sequence[int]) -> list[str]:
        """Return the names in `frame` of these columns and the matched ones, and of their raw text."""
        kept = sorted({*positions, *self.matched})
        return [*(self.aliases[position] for position in kept), *self.raw_columns(kept)]

    def with_texts(
        self, rows: DataFrame, other: "MatchedTable", on: Sequence[Match], stand_ins: Sequence[str]
    ) -> DataFrame:
        """Add the matched columns as text, named m0, m1 and so on, and their `signature`, which no other values have.

        Users list a stand-in as their CSV file has it, such as `1/1/1970`, which the typed value no longer shows.
        """
        texts = []
        for number, (match, position, other_kind) in enumerate(zip(on, self.matched, other.kinds, strict=True)):
            text = F.expr(self.as_text(position, other_kind))
            if stand_ins and not match.exact and self.raw_column(position):
                text = F.when(~is_stand_in(self.raw_text(position), StandIns().including(stand_ins)), text)
            texts.append(text.alias(f"m{number}"))
        parts = ", ".join(f"coalesce(string(octet_length(m{n})), '-'), m{n}" for n in range(len(texts)))
        return rows.select("*", *texts).selectExpr("*", f"concat_ws(':', {parts}) AS signature")

    def by_name(self, values: Sequence[list[str]]) -> dict[str, list[str]]:
        """Put each matched column's values under its name, leaving out the columns that have none."""
        return {self.names[position]: some for position, some in zip(self.matched, values, strict=True) if some}

    def fuzzy_names(self, on: Sequence[Match]) -> list[str]:
        return [self.names[position] for match, position in zip(on, self.matched, strict=True) if not match.exact]

    def similarity_names(self, on: Sequence[Match]) -> list[str]:
        fuzzy = zip((match for match in on if not match.exact), self.fuzzy_names(on), strict=True)
        return [match.alias or f"{SIMILARITY}_{name}" for match, name in fuzzy]


def delimiters_by_column(delimiters: str, one: MatchedTable, other: MatchedTable) -> list[str]:
    """Return each column's delimiters. A number is one word, so its sign and its point are not among them."""
    for_numbers = delimiters.replace("-", "").replace(".", "")
    return [for_numbers if NUMBERS & set(kinds) else delimiters for kinds in zip(one.kinds, other.kinds, strict=True)]


def distinct_records(
    rows: DataFrame, on: Sequence[Match], delimiters: Sequence[str], stand_ins: Sequence[StandIns], **aggregates: Column
) -> DataFrame:
    """Return each distinct `signature` with its number of `rows`, these long aggregates, and its `exact` and `text`."""
    values = [f"m{number}" for number in range(len(on))]
    distinct = rows.groupBy("signature", *values).agg(
        F.count("*").alias("rows"), *(aggregate.alias(name) for name, aggregate in aggregates.items())
    )
    longs = "".join(f"{name} long, " for name in ("rows", *aggregates))
    return distinct.select("signature", "rows", *aggregates, *values).mapInArrow(
        partial(normalise_records, on, delimiters, stand_ins=stand_ins),
        f"signature string, {longs}exact binary, text string",
    )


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
