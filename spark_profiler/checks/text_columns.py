"""Rules on CSV columns that are text, although most of their cells are numbers or dates.

The options and the file's notation hold for the other cells, so that only the bad cell breaks a rule.
"""

from typing import NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, lossless_cast_sql
from spark_profiler.engine.columns import Columns
from spark_profiler.model.columns import DATETIMES, NUMBERS, ColumnType
from spark_profiler.model.errors import SourceError
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.readings import MARKS, Reading
from spark_profiler.sources.bad_cells import comparable_value
from spark_profiler.sources.raw_text import Conventions, Inference
from spark_profiler.sources.source import Source
from spark_profiler.sources.user_sql import typed_value


class TypedValues(NamedTuple):
    """The values of a text column, with NULL for a bad cell."""

    value: Expression
    type: ColumnType


class TextColumn(NamedTuple):
    """`name` is the column's plain name, such as c0."""

    name: str
    origin: Inference
    file: Conventions | None

    @property
    def text(self) -> Expression:
        """A blank among numbers or dates is NULL, as it would be without the bad cell."""
        value = F.col(self.name)
        return F.when(F.trim(value) != "", value) if self.origin.has_bad_cells else value

    def for_range(self, is_number: bool) -> TypedValues | None:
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
        return TypedValues(typed_value(F.col(self.name), reading), type_named(reading.type))

    def for_equality(self) -> TypedValues | None:
        """Only if bad cells made it text. A code such as 007 is such a cell, and does not equal 7."""
        if not (self.origin.has_bad_cells and (reading := self._reading())):
            return None
        return TypedValues(comparable_value(F.col(self.name), reading), type_named(reading.type))

    def with_canonical_text(self, frame: DataFrame, name: str, form: ColumnType | None = None) -> DataFrame:
        """Set the column `name` to a text that is the same for equal values. A bad cell keeps its own text."""
        values = self.for_equality()
        if not values or values.type.kind not in NUMBERS | DATETIMES:
            return frame.withColumn(name, self.text)
        return with_canonical_text(frame, name, values, form or values.type, self.text)

    def _reading(self) -> Reading | None:
        if self.origin.question:
            raise SourceError(self.origin.question)
        return self.origin.reading


def text_columns(snapshot: Source) -> dict[int, TextColumn]:
    """By their positions among all columns and fields."""
    if not snapshot.raw:
        return {}
    tops = (position for position, column in enumerate(Columns(snapshot.frame.schema).all) if len(column.path) == 1)
    return {
        position: TextColumn(f"c{root}", origin, snapshot.raw.conventions)
        for root, (position, origin) in enumerate(zip(tops, snapshot.inferences, strict=True))
        if origin and origin.text_by
    }


def with_canonical_text(
    frame: DataFrame, name: str, values: TypedValues, form: ColumnType, bad_cell: Expression
) -> DataFrame:
    """Set the column `name` to the text that each value has in the type `form`, or else in its own type."""
    texts = [F.expr(lossless_cast_sql("typed", values.type, TEXT)), bad_cell]
    frame = frame.withColumn("typed", values.value)
    if form != values.type and any({form.kind, values.type.kind} <= kinds for kinds in (NUMBERS, DATETIMES)):
        frame = frame.withColumn("in_form", F.expr(lossless_cast_sql("typed", values.type, form)))
        texts.insert(0, F.expr(lossless_cast_sql("in_form", form, TEXT)))
    return frame.withColumn(name, F.coalesce(*texts)).drop("typed", "in_form")
