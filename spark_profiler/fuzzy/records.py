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
from spark_profiler.engine.batches import Batches, as_one, batch_of
from spark_profiler.engine.folding import fold
from spark_profiler.fuzzy.flows import Flow, cogroup, to_one_bucket
from spark_profiler.fuzzy.kinds.columns import normalise_as
from spark_profiler.fuzzy.kinds.inference import SAMPLED_CHARACTERS, SAMPLED_ROWS, infer_kinds, needs_sample
from spark_profiler.fuzzy.kinds.rewriting import plain_words
from spark_profiler.fuzzy.outputs import SIMILARITY
from spark_profiler.fuzzy.stand_ins import StandIns, is_stand_in
from spark_profiler.fuzzy.text import hash_rows, join_columns, normalise
from spark_profiler.model.columns import NUMBERS
from spark_profiler.model.matches import Match, MatchOptions
from spark_profiler.model.requests import Ignorable
from spark_profiler.model.value_kinds import NO_GUESS, ColumnKind, Kinds
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source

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

    @property
    def value_names(self) -> list[str]:
        """The names of the matched columns as text."""
        return [f"m{number}" for number in range(len(self.on))]

    def with_texts(self, rows: DataFrame, other: "MatchedTable") -> DataFrame:
        """Add the matched columns as text, under their `value_names`, and their `signature`, which no others have."""
        parts = ", ".join(f"coalesce(string(octet_length({name})), '-'), {name}" for name in self.value_names)
        return self._with_values(rows, other).selectExpr("*", f"concat_ws(':', {parts}) AS signature")

    def as_bytes(self, rows: DataFrame, *columns: str) -> DataFrame:
        """Select some SQL columns, and then the bytes of the matched columns' texts, under their `value_names`."""
        values = (f"binary({name}) AS {name}" for name in self.value_names)
        return self._with_values(rows, self).selectExpr(*columns, *values)

    def _with_values(self, rows: DataFrame, other: "MatchedTable") -> DataFrame:
        """Users list a stand-in as their CSV file has it, such as `1/1/1970`, which the typed value no longer shows."""
        listed, named = StandIns().including(self.options.stand_ins), zip(self.matched, self.value_names, strict=True)
        texts, blanked = [], {}
        for match, (position, name), other_kind in zip(self.on, named, other.types, strict=True):
            texts.append(f"{self.as_text(position, other_kind)} AS {name}")
            if self.options.stand_ins and not match.exact and self.raw_column(position):
                blanked[name] = F.when(~is_stand_in(self.raw_text(position), listed), F.col(name))
        rows = rows.selectExpr("*", *texts)
        return rows.withColumns(blanked) if blanked else rows

    def by_name(self, values: Sequence[list[str]]) -> dict[str, list[str]]:
        """Put each matched column's values under its name, leaving out the columns that have none."""
        return {self.names[position]: some for position, some in zip(self.matched, values, strict=True) if some}

    def infer_kinds(self, rows: Flow) -> tuple[ColumnKind, ...]:
        """Infer the fuzzy columns' kinds from a flow whose last columns are the matched ones."""
        if not needs_sample(self.fuzzy):
            return tuple(ColumnKind(match.kind or "text") for match in self.fuzzy)
        schema = pa.schema({"hash": pa.int64()} | dict.fromkeys(self.value_names, pa.binary()))
        least = rows.map(partial(_with_hashes, len(self.on)), schema).map(_least_hashes)
        sample = cogroup(_least_hashes, schema, 1, least.by(to_one_bucket, is_streamed=True)).collect()
        numbers = [number for number, match in enumerate(self.on) if not match.exact]
        columns, types = [sample[1 + number] for number in numbers], [self.types[number] for number in numbers]
        return infer_kinds(self.fuzzy, columns, self.fuzzy_names, types, sample["hash"].to_numpy())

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
        values, longs = self.value_names, {"rows": F.count("*"), **aggregates}
        distinct = rows.groupBy("signature", *values).agg(*(aggregate.alias(name) for name, aggregate in longs.items()))
        schema = ", ".join(["signature string", *(f"{name} long" for name in longs), "exact binary", "text string"])
        task = self.normaliser(other, stand_ins, kinds)
        return distinct.select("signature", *longs, *values).mapInArrow(task, schema)


def _with_hashes(width: int, batches: Batches) -> Batches:
    for batch in batches:
        values = batch.columns[-width:]
        yield batch_of(hash_rows(values).view(np.int64), *values)


def _least_hashes(batches: Batches) -> Batches:
    """Keep as many distinct rows as a sample has. A character has up to four bytes."""
    kept: list[pa.RecordBatch] = []
    for batch in batches:
        hashes, *values = batch.take(_first_of_least(batch)).columns
        both = as_one([*kept, batch_of(hashes, *(pc.binary_slice(one, 0, 4 * SAMPLED_CHARACTERS) for one in values))])
        kept = [both.take(_first_of_least(both))]
    yield from kept


def _first_of_least(hashed: pa.RecordBatch) -> Counts:
    return np.unique(hashed[0].to_numpy(), return_index=True)[1][:SAMPLED_ROWS]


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
