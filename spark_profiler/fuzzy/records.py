"""From a table's rows to its records, which are the distinct, normalised values of the columns that it is matched on.

A record has its fuzzy columns as one `text`. Its exact columns, and the numerals that must agree, are in `exact`.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.folding import fold
from spark_profiler.fuzzy.kinds.columns import normalise_as
from spark_profiler.fuzzy.kinds.inference import SAMPLED_CHARACTERS, SAMPLED_ROWS, infer_kinds, needs_sample
from spark_profiler.fuzzy.kinds.rewriting import plain_words
from spark_profiler.fuzzy.outputs import SIMILARITY
from spark_profiler.fuzzy.stand_ins import StandIns, is_stand_in
from spark_profiler.fuzzy.text import join_columns, normalise
from spark_profiler.model.columns import NUMBERS
from spark_profiler.model.matches import Match, MatchOptions
from spark_profiler.model.requests import Ignorable
from spark_profiler.model.value_kinds import NO_GUESS, ColumnKind, Kinds
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source

_FETCHED_ROWS = 2 * SAMPLED_ROWS  # These have enough distinct rows, unless most rows are repeats.
_NUMERAL = r"\p{Nd}+\pL?\b"  # This matches 12 and 12a.
_NUMERALS = {
    "leading": rf"^0*(?P<n>{_NUMERAL}(?: {_NUMERAL})*|\p{{Nd}}+)",
    "trailing": rf"0*(?P<n>(?:{_NUMERAL} )*\p{{Nd}}+\pL?)$",
}


class MatchedTable(Rows):
    """A table, with the positions of the columns that it is `matched` on. The `fuzzy` matches get a similarity."""

    def __init__(self, source: Source, on: Sequence[Match], options: MatchOptions, is_reference: bool = False) -> None:
        super().__init__(source)
        self.on, self.options = on, options
        names = [match.reference if is_reference and match.reference else match.column for match in on]
        self.matched = self.plain_positions(names)
        self.types = list(map(self.kind, self.matched))
        self.fuzzy = [match for match in on if not match.exact]
        self.fuzzy_names = [self.names[p] for match, p in zip(on, self.matched, strict=True) if not match.exact]
        self.similarity_names = [
            match.alias or f"{SIMILARITY}_{name}" for match, name in zip(self.fuzzy, self.fuzzy_names, strict=True)
        ]

    def columns_at(self, positions: Sequence[int]) -> list[str]:
        """Return the names in `frame` of these columns and the matched ones, and of their raw text."""
        kept = sorted({*positions, *self.matched})
        return [*(self.aliases[position] for position in kept), *self.raw_columns(kept)]

    def with_texts(self, rows: DataFrame, other: "MatchedTable") -> DataFrame:
        """Add the matched columns as text, named m0, m1 and so on, and their `signature`, which no other values have.

        Users list a stand-in as their CSV file has it, such as `1/1/1970`, which the typed value no longer shows.
        """
        texts, listed = [], StandIns().including(self.options.stand_ins)
        for number, (match, position, other_kind) in enumerate(zip(self.on, self.matched, other.types, strict=True)):
            text = F.expr(self.as_text(position, other_kind))
            if self.options.stand_ins and not match.exact and self.raw_column(position):
                text = F.when(~is_stand_in(self.raw_text(position), listed), text)
            texts.append(text.alias(f"m{number}"))
        parts = ", ".join(f"coalesce(string(octet_length(m{n})), '-'), m{n}" for n in range(len(texts)))
        return rows.select("*", *texts).selectExpr("*", f"concat_ws(':', {parts}) AS signature")

    def by_name(self, values: Sequence[list[str]]) -> dict[str, list[str]]:
        """Put each matched column's values under its name, leaving out the columns that have none."""
        return {self.names[position]: some for position, some in zip(self.matched, values, strict=True) if some}

    def infer_kinds(self, rows: DataFrame) -> tuple[ColumnKind, ...]:
        """Infer the fuzzy columns' kinds from rows that have their texts. One job without a shuffle mostly does."""
        if not needs_sample(self.fuzzy):
            return tuple(ColumnKind(match.kind or "text") for match in self.fuzzy)
        values = (F.col(f"m{n}").substr(1, SAMPLED_CHARACTERS).cast("binary") for n in range(len(self.on)))
        hashed = rows.select(F.xxhash64("signature").alias("id"), *values)
        sample = hashed.orderBy("id").limit(_FETCHED_ROWS).collect()
        if len(sample) == _FETCHED_ROWS and len({row.id for row in sample}) < SAMPLED_ROWS:
            sample = hashed.distinct().orderBy("id").limit(SAMPLED_ROWS).collect()
        columns = [pa.array([row[1 + n] for row in sample], pa.large_binary()) for n in range(len(self.on))]
        return self.infer_kinds_of_arrays(columns, np.array([row.id for row in sample], np.int64))

    def infer_kinds_of_arrays(self, columns: Sequence[pa.Array], hashes: Counts) -> tuple[ColumnKind, ...]:
        """Infer the same kinds from m0, m1 and so on of all rows, and Spark's `xxhash64` of their signatures."""
        numbers = [number for number, match in enumerate(self.on) if not match.exact]
        types = [self.types[number] for number in numbers]
        return infer_kinds(self.fuzzy, [columns[number] for number in numbers], self.fuzzy_names, types, hashes)

    def normaliser(
        self, other: "MatchedTable", stand_ins: Iterable[StandIns], kinds: Kinds = ()
    ) -> Callable[[Batches], Batches]:
        """Return the task that turns the last columns, m0, m1 and so on, into `exact` and `text`."""
        given = self.options.delimiters
        for_numbers = given.replace("-", "").replace(".", "")  # A number is one word, with its sign and its point.
        delimiters = [for_numbers if NUMBERS & set(two) else given for two in zip(self.types, other.types, strict=True)]
        return partial(normalise_records, self.on, delimiters, list(stand_ins), kinds=kinds)

    def records(
        self,
        rows: DataFrame,
        other: "MatchedTable",
        stand_ins: Iterable[StandIns],
        kinds: Kinds = (),
        **aggregates: Column,
    ) -> DataFrame:
        """Return each distinct `signature` with its number of `rows`, these long aggregates, its `exact` and `text`."""
        values, longs = [f"m{number}" for number in range(len(self.on))], {"rows": F.count("*"), **aggregates}
        distinct = rows.groupBy("signature", *values).agg(*(aggregate.alias(name) for name, aggregate in longs.items()))
        schema = ", ".join(["signature string", *(f"{name} long" for name in longs), "exact binary", "text string"])
        task = self.normaliser(other, stand_ins, kinds)
        return distinct.select("signature", *longs, *values).mapInArrow(task, schema)


def normalise_records(
    matches: Sequence[Match],
    delimiters: Sequence[str],
    stand_ins: Sequence[StandIns],
    batches: Batches,
    kinds: Kinds = (),
) -> Batches:
    """Turn the last columns, one for each match, into `exact` and `text`. Stand-ins in a fuzzy column become empty."""
    for batch in batches:
        others, columns = batch.columns[: -len(matches)], batch.columns[-len(matches) :]
        texts: list[pa.Array] = []
        exact = []
        for match, breaks, missing, column in zip(matches, delimiters, stand_ins, columns, strict=True):
            # Most columns repeat their values, so each is normalised once.
            coded = column.dictionary_encode(null_encoding="encode")
            values, rows = coded.dictionary, coded.indices
            if match.exact:
                exact.append(_exact_form(match, values).take(rows))
                continue
            ignore = get_args(Ignorable) if match.ignore is None else match.ignore
            as_words, present = partial(normalise, ignore=ignore, delimiters=breaks), missing.as_nulls(values)
            texts.append(normalise_as(kinds[len(texts)] if kinds else ColumnKind(), present, as_words).take(rows))
            ends = (pattern for end, pattern in _NUMERALS.items() if match.numerals in (end, "both"))
            numerals = (pc.extract_regex(as_words(present), end).flatten()[0] for end in ends)
            exact += (found.cast(pa.large_binary()).take(rows) for found in numerals)
        yield batch_of(*others, _encode_exact(exact, len(batch)), join_columns(texts).cast(pa.string()))


def _exact_form(match: Match, values: pa.Array) -> pa.Array:
    """Return the bytes that must be equal. A kind counts only if the user names it, since none is inferred here."""
    if match.kind in (None, "text"):
        return fold(values.cast(pa.large_binary()), match.ignore or ())
    forms = normalise_as(ColumnKind(str(match.kind), form=NO_GUESS), values, plain_words).cast(pa.large_binary())
    return pc.if_else(values.is_valid(), forms, pa.scalar(None, forms.type))


def _encode_exact(columns: list[pa.Array], rows: int) -> pa.Array:
    """Join the values of each row. Their lengths come first, so that no other values give the same bytes."""
    if not columns:
        return pa.repeat(pa.scalar(b""), rows)
    lengths = (pc.binary_length(values).cast(pa.string()).cast(pa.large_binary()) for values in columns)
    parts = [*(length.fill_null(b"NULL") for length in lengths), *(values.fill_null(b"") for values in columns)]
    return pc.binary_join_element_wise(*parts, pa.scalar(b":", pa.large_binary())).cast(pa.binary())
