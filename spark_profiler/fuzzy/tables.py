"""From a table's rows to its records, which are the distinct values of the columns that it is matched on."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.fuzzy.outputs import SIMILARITY
from spark_profiler.fuzzy.records import normalise_records
from spark_profiler.fuzzy.stand_in_search import is_stand_in
from spark_profiler.fuzzy.stand_ins import StandIns
from spark_profiler.model.columns import NUMBERS, ColumnName
from spark_profiler.model.matches import Match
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
