"""A table that is matched: its columns, the text of those that it is matched on, and the names in the output."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.records import normalised
from spark_profiler.fuzzy.stand_ins.known import StandIns
from spark_profiler.fuzzy.stand_ins.survey import is_stand_in
from spark_profiler.model.columns import NUMBERS, ColumnName
from spark_profiler.model.matches import Match
from spark_profiler.model.sources import Stability
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source


class Side(Rows):
    def __init__(self, snapshot: Source, matched: Sequence[ColumnName]) -> None:
        super().__init__(snapshot)
        self.matched = self.plain_positions(matched)
        self.kinds = list(map(self.kind, self.matched))

    def pinned(self, positions: Sequence[int], run: Run) -> DataFrame:
        """These columns and the matched ones, the same at every read."""
        kept = sorted({*positions, *self.matched})
        frame = self.frame.select(*(self.aliases[position] for position in kept), *self.raw_columns(kept))
        return run.stabilise(frame, self.source.stability, Stability.REPEATABLE)

    def spelled(self, rows: DataFrame, other: "Side", on: Sequence[Match], listed: Sequence[str]) -> DataFrame:
        """With the matched columns as text, m0 and on, and a `spelling` of those that no other values have.

        Users list a stand-in as their CSV file has it, such as `1/1/1970`, which the typed value no longer shows.
        """
        texts = []
        for number, (match, position, theirs) in enumerate(zip(on, self.matched, other.kinds, strict=True)):
            text = F.expr(self.as_text(position, theirs))
            if listed and not match.exact and self.raw_column(position):
                text = F.when(~is_stand_in(self.raw_text(position), StandIns().including(listed)), text)
            texts.append(text.alias(f"m{number}"))
        parts = ", ".join(f"coalesce(string(octet_length(m{n})), '-'), m{n}" for n in range(len(texts)))
        return rows.select("*", *texts).selectExpr("*", f"concat_ws(':', {parts}) AS spelling")

    def by_name(self, values: Sequence[list[str]]) -> dict[str, list[str]]:
        """The matched columns' values under their names, without the columns that have none."""
        return {self.names[position]: some for position, some in zip(self.matched, values, strict=True) if some}

    def similarity_names(self, on: Sequence[Match]) -> list[str]:
        fuzzy = ((match, position) for match, position in zip(on, self.matched, strict=True) if not match.exact)
        return [match.alias or f"_Similarity_{self.names[position]}" for match, position in fuzzy]


def delimiters_by_column(delimiters: str, one: Side, other: Side) -> list[str]:
    """A number is one word. Its sign and its point are part of it."""
    for_numbers = delimiters.replace("-", "").replace(".", "")
    return [for_numbers if NUMBERS & set(kinds) else delimiters for kinds in zip(one.kinds, other.kinds, strict=True)]


def spellings(
    rows: DataFrame, on: Sequence[Match], delimiters: Sequence[str], stand_ins: Sequence[StandIns], **figures: Column
) -> DataFrame:
    """Each distinct `spelling`, with its `rows`, these aggregates as long, and its `exact` and `text`."""
    values = [f"m{number}" for number in range(len(on))]
    distinct = rows.groupBy("spelling", *values).agg(
        F.count("*").alias("rows"), *(figure.alias(name) for name, figure in figures.items())
    )
    schema = f"spelling string, rows long, {''.join(f'{name} long, ' for name in figures)}exact binary, text string"
    return distinct.select("spelling", "rows", *figures, *values).mapInArrow(
        partial(normalised, on, delimiters, stand_ins=stand_ins), schema
    )
