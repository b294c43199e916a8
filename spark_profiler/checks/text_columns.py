"""Rules on CSV columns that are text, although most of their cells are numbers or dates.

The options and the file's notation hold for the other cells, so that only the bad cell breaks a rule.
"""

from typing import NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, lossless_cast_sql
from spark_profiler.model.columns import DATETIMES, NUMBERS, ColumnType
from spark_profiler.model.errors import SourceError
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.readings import MARKS, Reading
from spark_profiler.sources.bad_cells import MostlyTyped, typed_value
from spark_profiler.sources.inference import Conventions, Inference
from spark_profiler.sources.source import Source


class TypedValues(NamedTuple):
    """The values of a text column, with NULL for a bad cell."""

    value: Expression
    type: ColumnType

    def with_canonical_text(self, frame: DataFrame, name: str, form: ColumnType, bad_cell: Expression) -> DataFrame:
        """Set the column `name` to the text that each value has in the type `form`, or else in its own type."""
        texts = [F.expr(lossless_cast_sql("typed", self.type, TEXT)), bad_cell]
        frame = frame.withColumn("typed", self.value)
        if form != self.type and any({form.kind, self.type.kind} <= kinds for kinds in (NUMBERS, DATETIMES)):
            frame = frame.withColumn("in_form", F.expr(lossless_cast_sql("typed", self.type, form)))
            texts.insert(0, F.expr(lossless_cast_sql("in_form", form, TEXT)))
        return frame.withColumn(name, F.coalesce(*texts)).drop("typed", "in_form")


class CsvTextColumn(NamedTuple):
    """A text column of CSV, by an `alias` such as c0, with what the file showed of it and of all its columns."""

    alias: str
    inference: Inference
    conventions: Conventions | None

    @property
    def mostly_typed(self) -> MostlyTyped | None:
        return MostlyTyped.of(self.inference)

    @property
    def text(self) -> Expression:
        return self.mostly_typed.text(F.col(self.alias)) if self.mostly_typed else F.col(self.alias)

    def for_range(self, is_number: bool) -> TypedValues | None:
        """The numbers or timestamps in the column's own format, or else in the file's. None if neither has one."""
        if self.inference.question:
            raise SourceError(self.inference.question)
        own, notation = self.inference.reading, ""
        if own and own.format and (own.format in MARKS) == is_number:
            notation = own.format
        elif self.conventions:
            # Numbers with a decimal point need no notation of their own.
            notation = self.conventions.decimal.replace(".", "") if is_number else self.conventions.date_format
        if not notation:
            return None
        reading = Reading("double" if is_number else "timestamp", notation, 0)
        return TypedValues(typed_value(F.col(self.alias), reading), type_named(reading.type))

    def for_equality(self) -> TypedValues | None:
        """The values to test for equality, if only bad cells made the column text."""
        column = self.mostly_typed
        return TypedValues(column.comparable(F.col(self.alias)), column.type) if column else None

    def with_canonical_text(self, frame: DataFrame, name: str, form: ColumnType | None = None) -> DataFrame:
        """Set the column `name` to a text that is the same for equal values. A bad cell keeps its own text."""
        values = self.for_equality()
        if not values or values.type.kind not in NUMBERS | DATETIMES:
            return frame.withColumn(name, self.text)
        return values.with_canonical_text(frame, name, form or values.type, self.text)


def text_columns(source: Source) -> dict[int, CsvTextColumn]:
    """The source's text columns from CSV, by their positions among all columns and fields."""
    if not source.raw:
        return {}
    roots = (position for position, column in enumerate(source.columns) if len(column.path) == 1)
    return {
        position: CsvTextColumn(f"c{root}", inference, source.raw.conventions)
        for root, (position, inference) in enumerate(zip(roots, source.inferences, strict=True))
        if inference and inference.text_by
    }
