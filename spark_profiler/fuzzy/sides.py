"""A table that is matched: its columns, the text of those that it is matched on, and the names in the output."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, converted
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.materialise import Copies
from spark_profiler.engine.sources.snapshot import Snapshot
from spark_profiler.fuzzy.records import normalised
from spark_profiler.model.columns import COUNTABLE, NUMBERS, ColumnName, ColumnType, Kind, resolve_columns
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import Match

_DOUBLE = ColumnType("double", Kind.FLOAT)
_IN_UTC = "string(TIMESTAMP_NTZ '1970-01-01' + make_dt_interval(0, 0, 0, unix_micros({}) * 0.000001))"


class Side:
    """The table's own columns go by number, as c0, c1 and so on, so that no name of ours can collide with them."""

    def __init__(self, snapshot: Snapshot, matched: Sequence[ColumnName]) -> None:
        self._snapshot, self.names = snapshot, snapshot.frame.columns
        self._columns = [column for column in Columns(snapshot.frame.schema).all if len(column.path) == 1]
        self.own = [f"c{position}" for position in range(len(self.names))]
        self.matched = self.plain_positions(matched)
        self.kinds = list(map(self.kind, self.matched))

    def positions(self, names: Sequence[ColumnName]) -> list[int]:
        found = resolve_columns(self._columns, names, str(self._snapshot.source))
        return [found[name] for name in names]

    def plain_positions(self, names: Sequence[ColumnName]) -> list[int]:
        positions = self.positions(names)
        for column in (self._columns[position] for position in positions):
            if column.type.kind not in COUNTABLE:
                raise RequestError(
                    f"{column.name!r} is {column.type.name}, whose values cannot be compared; name another."
                )
        return positions

    def kind(self, position: int) -> Kind:
        return self._columns[position].type.kind

    def is_filled(self, position: int) -> Column:
        value = F.col(self.own[position])
        return F.coalesce(F.trim(value) != "", F.lit(False)) if self.kind(position) is Kind.TEXT else value.isNotNull()

    def pinned(self, positions: Iterable[int], copies: Copies) -> DataFrame:
        """These columns and the matched ones, the same at every read."""
        frame = self._snapshot.frame.toDF(*self.own).select(*(self.own[p] for p in sorted({*positions, *self.matched})))
        return frame if self._snapshot.is_pinned else copies.step(frame)

    def spelled(self, rows: DataFrame, other: "Side") -> DataFrame:
        """With the matched columns as text, m0 and on, and a `spelling` of those that no other values have."""
        texts = [
            f"{self._as_text(position, theirs)} AS m{number}"
            for number, (position, theirs) in enumerate(zip(self.matched, other.kinds, strict=True))
        ]
        parts = ", ".join(f"coalesce(string(octet_length(m{n})), '-'), m{n}" for n in range(len(texts)))
        return rows.selectExpr("*", *texts).selectExpr("*", f"concat_ws(':', {parts}) AS spelling")

    def _as_text(self, position: int, theirs: Kind) -> str:
        column = self._columns[position].type
        if column.kind is theirs is Kind.TIMESTAMP:  # or the session's time zone would change the scores
            return _IN_UTC.format(self.own[position])
        if column.kind is Kind.DECIMAL and theirs is Kind.FLOAT:  # as Spark compares the two
            return converted(f"double({self.own[position]})", _DOUBLE, TEXT)
        text = converted(self.own[position], column, TEXT)
        if column.kind is Kind.DATE and theirs in (Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ):
            return f"concat({text}, ' 00:00:00')"
        if column.kind is Kind.DECIMAL and theirs in NUMBERS:  # 1.50 is 1.5, whatever the scale
            return f"regexp_replace({text}, '([.][0-9]*[1-9])0+$', '$1')"
        return text

    def check_free(self, added: Sequence[str], advice: str) -> None:
        counts = Counter([*{name.casefold() for name in self.names}, *(name.casefold() for name in added)])
        if twice := next((name for name in added if counts[name.casefold()] > 1), None):
            raise RequestError(f"The output would have two columns {twice!r}; {advice}.")

    def similarity_names(self, on: Sequence[Match]) -> list[str]:
        fuzzy = ((match, position) for match, position in zip(on, self.matched, strict=True) if not match.exact)
        return [match.alias or f"_Similarity_{self.names[position]}" for match, position in fuzzy]


def delimiters_by_column(delimiters: str, one: Side, other: Side) -> list[str]:
    """A number is one word. Its sign and its point are part of it."""
    for_numbers = delimiters.replace("-", "").replace(".", "")
    return [for_numbers if NUMBERS & set(kinds) else delimiters for kinds in zip(one.kinds, other.kinds, strict=True)]


def spellings(rows: DataFrame, on: Sequence[Match], delimiters: Sequence[str], **figures: Column) -> DataFrame:
    """Each distinct `spelling`, with its `rows`, these aggregates as long, and its `exact` and `text`."""
    values = [f"m{number}" for number in range(len(on))]
    distinct = rows.groupBy("spelling", *values).agg(
        F.count("*").alias("rows"), *(figure.alias(name) for name, figure in figures.items())
    )
    schema = f"spelling string, rows long, {''.join(f'{name} long, ' for name in figures)}exact binary, text string"
    return distinct.select("spelling", "rows", *figures, *values).mapInArrow(
        partial(normalised, on, delimiters), schema
    )
