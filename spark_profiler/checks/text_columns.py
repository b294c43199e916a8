"""Rules on CSV columns that are text, although most of their cells are numbers or dates.

The options and the file's notation hold for the other cells, so that only the bad cell breaks a rule.
"""

from collections.abc import Collection
from typing import NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, converted
from spark_profiler.engine.columns import Columns
from spark_profiler.model.columns import MOMENTS, NUMBERS, ColumnType
from spark_profiler.model.errors import SourceError
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.readings import MARKS, Reading
from spark_profiler.sources.retyping import comparable_value, typed_value
from spark_profiler.sources.source import Source
from spark_profiler.sources.spellings import Notations, Origin


class Typed(NamedTuple):
    """The values of a text column, with NULL for a bad cell."""

    value: Expression
    type: ColumnType


class TextColumn(NamedTuple):
    """`name` is the column's plain name, such as c0."""

    name: str
    origin: Origin
    file: Notations | None

    @property
    def text(self) -> Expression:
        """A blank among numbers or dates is NULL, as it would be without the bad cell."""
        value = F.col(self.name)
        return F.when(F.trim(value) != "", value) if self.origin.has_bad_cells else value

    @property
    def likely_type(self) -> ColumnType | None:
        return type_named(self.origin.reading.type) if self.origin.reading else None

    def for_range(self, is_number: bool) -> Typed | None:
        """By the column's own format, or else by the file's."""
        own = self._reading()
        if own and own.format and (own.format in MARKS) == is_number:
            written = own.format
        elif self.file:
            # Numbers with a decimal point need no notation of their own.
            written = self.file.decimal.replace(".", "") if is_number else self.file.date_format
        else:
            written = ""
        if not written:
            return None
        reading = Reading("double" if is_number else "timestamp", written, 0)
        return Typed(typed_value(F.col(self.name), reading), type_named(reading.type))

    def for_equality(self) -> Typed | None:
        """Only if bad cells made it text. A code such as 007 is such a cell, and does not equal 7."""
        if not (self.origin.has_bad_cells and (reading := self._reading())):
            return None
        return Typed(comparable_value(F.col(self.name), reading), type_named(reading.type))

    @property
    def compared(self) -> str:
        """The column that `with_compared` adds."""
        return f"{self.name}_compared"

    def with_compared(self, frame: DataFrame, other: ColumnType) -> DataFrame:
        """Add its values as a column of the other type spells them, so that the two can be compared as text."""
        typed, compared = self.for_equality() if other.kind in NUMBERS | MOMENTS else None, self.compared
        if not typed or (typed.type.kind in NUMBERS) != (other.kind in NUMBERS):
            return frame.withColumn(compared, self.text)
        frame = frame.withColumn(compared, typed.value)
        frame = frame.withColumn(compared, F.expr(converted(compared, typed.type, other)))
        return frame.withColumn(compared, F.coalesce(F.expr(converted(compared, other, TEXT)), self.text))

    def _reading(self) -> Reading | None:
        if self.origin.question:
            raise SourceError(self.origin.question)
        return self.origin.reading


def text_columns(snapshot: Source) -> dict[int, TextColumn]:
    """By their positions among all columns and fields."""
    if not snapshot.spelled:
        return {}
    tops = (position for position, column in enumerate(Columns(snapshot.frame.schema).all) if len(column.path) == 1)
    return {
        position: TextColumn(f"c{root}", origin, snapshot.spelled.file)
        for root, (position, origin) in enumerate(zip(tops, snapshot.origins, strict=True))
        if origin and origin.text_by
    }


def with_types(snapshot: Source, positions: Collection[int]) -> Source:
    """Those of these columns that a bad cell left as text get their type, and that cell becomes NULL."""
    chosen = (column for position, column in text_columns(snapshot).items() if position in positions)
    typed = {column.name: values.value for column in chosen if (values := column.for_equality())}
    if not typed:
        return snapshot
    names = snapshot.frame.columns
    frame = snapshot.frame.toDF(*(f"c{root}" for root in range(len(names)))).withColumns(typed).toDF(*names)
    return snapshot.replace(frame=frame, spelled=None)
