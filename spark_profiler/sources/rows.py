"""A table whose rows come out again, with columns added or changed."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, lossless_cast_sql, text_sql
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import COUNTABLE, DATETIMES, NUMBERS, ColumnName, ColumnType, Kind, resolve_columns
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import Stability
from spark_profiler.parsing.notations import Notation
from spark_profiler.sources.bad_cells import MostlyTyped, typed_value
from spark_profiler.sources.inference import Inference, Inferences, raw_columns_of
from spark_profiler.sources.raw_text import RawRows, with_new_raw_columns
from spark_profiler.sources.source import Source, source_of

_DOUBLE = ColumnType("double", Kind.FLOAT)
_IN_UTC = "string(TIMESTAMP_NTZ '1970-01-01' + make_dt_interval(0, 0, 0, unix_micros({}) * 0.000001))"


class Rows:
    """The table's own columns go by number, as c0, c1 and so on, so that no name of ours can collide with them.

    In `frame` they are followed by the `raw_columns` of those from CSV or Excel. An operation carries those along, and
    returns its result through `to_result`.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.names = source, source.frame.columns
        self.columns = [column for column in Columns(source.frame.schema).all if len(column.path) == 1]
        self.aliases = [f"c{position}" for position in range(len(self.names))]
        self._inferences = with_new_raw_columns(source.inferences)
        self.frame = (source.raw or source).frame.toDF(*self.aliases, *self.raw_columns())

    def with_names(self, frame: DataFrame | None = None) -> DataFrame:
        """The table, or some of its rows, under the names that users' SQL knows. The raw columns follow."""
        rows = self.frame if frame is None else frame.selectExpr(*self.aliases, *self.raw_columns())
        return rows.toDF(*self.names, *self.raw_columns())

    def inferences(self, positions: Iterable[int] | None = None) -> list[Inference | None]:
        """What their file showed of these columns, or of all."""
        return list(self._inferences) if positions is None else [self._inferences[position] for position in positions]

    def raw_columns(self, positions: Iterable[int] | None = None) -> list[str]:
        """The names of the hidden columns that hold the cells of these columns, or of all, as they were typed."""
        return list(dict.fromkeys(raw_columns_of(self.inferences(positions))))

    def raw_column(self, position: int) -> str | None:
        return next(iter(self.raw_columns([position])), None)

    def to_result(self, frame: DataFrame, inferences: Inferences | None = None, *, stability: Stability) -> DataFrame:
        """A result for the caller. Its raw columns are hidden, and come back with it when it is the next call's source.

        Args:
            frame: The result's columns under their final names, and the raw columns under theirs.
            inferences: Those of the result's first columns, by default the table's own.
            stability: That of the least stable thing which `frame` reads. It spares the next step a copy.
        """
        inferences = self._inferences if inferences is None else inferences
        conventions = self.source.raw.conventions if self.source.raw else None
        if not (conventions or any(inferences)):
            return source_of(frame).replace(stability=stability, upstream=self.source.lineage).to_dataframe()
        names, hidden = frame.columns, {*self.raw_columns(), *raw_columns_of(inferences)}
        shown = [position for position, name in enumerate(names) if name not in hidden]
        order = [*shown, *map(names.index, raw_columns_of(inferences))]
        inferences = with_new_raw_columns([*inferences, *[None] * (len(shown) - len(inferences))])
        numbered = frame.toDF(*(f"c{position}" for position in range(len(names))))
        ordered = numbered.selectExpr(*(f"c{position}" for position in order))
        raw = RawRows(ordered.toDF(*(names[p] for p in shown), *raw_columns_of(inferences)), inferences, conventions)
        return source_of(raw.visible).replace(stability=stability, raw=raw, upstream=self.source.lineage).to_dataframe()

    def to_plain_result(self, frame: DataFrame, *, stability: Stability) -> DataFrame:
        """The rows of `frame`, returned with just the table's own columns."""
        return self.to_result(self.with_names(frame), stability=stability)

    def durable(self, run: Run, *added: Column) -> DataFrame:
        """The rows, with these columns added, for a result to rest on."""
        return run.stabilise(self.frame.select("*", *added), self.source.stability, Stability.DURABLE)

    def for_notation(self, names: Sequence[str]) -> "Rows":
        """With the raw text of these columns, for a reader that has a locale or a format of its own.

        A workbook's numbers and dates were not typed in any notation, so they stay values, as those of Parquet do.
        """
        inferences = zip(names, self.inferences(self.positions(names)), strict=True)
        typed = [name for name, one in inferences if one and (one.text_by or not one.has_stored_values)]
        return Rows(self.source.as_text(typed)) if typed else self

    def beside_stored_values(self, position: int, kind: Kind, notation: Notation) -> Notation:
        """The notation for a column of text. In a workbook it may have true values, which we wrote in our own way."""
        inference = self._inferences[position]
        if not (inference and inference.has_stored_values):
            return notation
        if kind in NUMBERS and inference.has_stored_fractions and notation.decimal_mark != ".":
            raise RequestError(
                f"{self.names[position]!r} has true numbers beside text with a decimal comma, so 1.234 could be either;"
                " convert it without a locale, and then the redirected rows with one."
            )
        return notation._replace(layouts=(*notation.layouts, *Notation().layouts)) if kind in DATETIMES else notation

    def positions(self, names: Sequence[ColumnName]) -> list[int]:
        found = resolve_columns(self.columns, names, str(self.source.info))
        return [found[name] for name in names]

    def plain_positions(self, names: Sequence[ColumnName]) -> list[int]:
        """The positions of columns whose values will be compared or computed with. Nested ones are refused."""
        positions = self.positions(names)
        used = {self.names[position] for position in positions}
        self.source.require_types(lambda name: name in used)
        if odd := [self.columns[position] for position in positions if not self.is_plain(position)]:
            raise RequestError(f"{odd[0].name!r} is {odd[0].type.name}, whose values cannot be compared; name another.")
        return positions

    def require_known_nulls(self, positions: Iterable[int]) -> None:
        """Refuse work that depends on which cells are NULL, if a word in one of these columns may or may not be."""
        for position in positions:
            inference = self._inferences[position]
            if inference and inference.null_words:
                raise SourceError(inference.null_question(self.names[position]))

    def mostly_typed(self, position: int) -> MostlyTyped | None:
        """What the column would be without its bad cells, if only those make it text."""
        return MostlyTyped.of(self._inferences[position])

    def type(self, position: int) -> ColumnType:
        return self.columns[position].type

    def kind(self, position: int) -> Kind:
        return self.type(position).kind

    def is_plain(self, position: int) -> bool:
        return self.kind(position) in COUNTABLE or self.type(position).name == "void"

    def is_filled(self, position: int) -> Column:
        return F.expr(self.is_filled_sql(position))

    def is_filled_sql(self, position: int) -> str:
        name = self.aliases[position]
        return f"coalesce(trim({name}) != '', false)" if self.kind(position) is Kind.TEXT else f"({name} IS NOT NULL)"

    def display_text(self, position: int) -> Column:
        """The value as the text that Spark writes."""
        return F.expr(text_sql(self.aliases[position], self.type(position)))

    def raw_text(self, position: int) -> Column:
        """The value as its file had it, or else as Spark writes it."""
        raw_column = self.raw_column(position)
        if not raw_column:
            return self.display_text(position)
        return F.when(F.col(self.aliases[position]).isNotNull(), F.coalesce(raw_column, self.display_text(position)))

    def as_text(self, position: int, theirs: Kind | None = None) -> str:
        """SQL that gives a value the text that a column of the kind `theirs` gives an equal one."""
        return comparable_text_sql(self.aliases[position], self.type(position), theirs)

    def sort_key(self, position: int) -> Column:
        """The value to sort by. In a CSV column that bad cells left as text, 9 is less than 10, and those are NULL."""
        column, value = self.mostly_typed(position), F.col(self.aliases[position])
        return typed_value(value, column.reading) if column else value

    def from_text(self, position: int, text: Column) -> Column:
        """The value whose `as_text` is this text."""
        in_utc = F.concat(text, F.lit("Z")) if self.kind(position) is Kind.TIMESTAMP else text
        return in_utc.cast(self.frame.schema[position].dataType)

    def names_for_copies(self, names: Sequence[str]) -> list[str]:
        """What a reference's columns are called beside these."""
        taken = {name.casefold() for name in self.names}
        return [f"reference_{name}" if name.casefold() in taken else name for name in names]

    def check_free(self, added: Sequence[str], advice: str) -> None:
        counts = Counter([*{name.casefold() for name in self.names}, *(name.casefold() for name in added)])
        if twice := next((name for name in added if counts[name.casefold()] > 1), None):
            raise RequestError(f"The output would have two columns {twice!r}; {advice}.")


def comparable_text_sql(name: str, column: ColumnType, theirs: Kind | None = None) -> str:
    """SQL that gives a plainly named column the text that a column of the kind `theirs` gives an equal value."""
    theirs = theirs or column.kind
    if column.kind is theirs is Kind.TIMESTAMP:  # The session's time zone must not count.
        return _IN_UTC.format(name)
    if column.kind is Kind.DECIMAL and theirs is Kind.FLOAT:  # Spark too compares these as doubles.
        return lossless_cast_sql(f"double({name})", _DOUBLE, TEXT)
    text = lossless_cast_sql(name, column, TEXT)
    if column.kind is Kind.DATE and theirs in (Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ):
        return f"concat({text}, ' 00:00:00')"
    if column.kind is Kind.DECIMAL and theirs in NUMBERS:  # 1.50 is 1.5, whatever the scale
        return f"regexp_replace({text}, '([.][0-9]*[1-9])0+$', '$1')"
    return text
