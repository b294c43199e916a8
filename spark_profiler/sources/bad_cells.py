"""Columns that are text although most of their cells are numbers, dates or booleans.

One bad cell leaves a column of CSV or Excel as text, in which 30 is less than 4 and 31.01.2026 is no date. Whatever
compares or computes with such a column must treat the other cells as it would without the bad one.
"""

from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_profiler.model.columns import DATETIMES, NUMBERS, ColumnType, Kind
from spark_profiler.model.errors import SourceError
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.conversion import Loss
from spark_profiler.parsing.notations import Notation
from spark_profiler.parsing.readings import Reading
from spark_profiler.sources.csv.types import notation_for
from spark_profiler.sources.raw_text import Inference

_CODE = r"^\s*(\+|-?0\d|\d+[eE]\d)"


class MostlyTyped(NamedTuple):
    """A column that only a few bad cells keep from a type. The methods take the column's text.

    If the good cells fit two formats, whatever needs their values raises the error that asks for the format.
    """

    origin: Inference

    @classmethod
    def of(cls, origin: Inference | None) -> "MostlyTyped | None":
        """None for a column that has a type, that is plainly text, or that the user wants as text."""
        return cls(origin) if origin and origin.has_bad_cells else None

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.origin.question)

    @property
    def reading(self) -> Reading:
        if self.origin.question or not self.origin.reading:
            raise SourceError(self.origin.question)
        return self.origin.reading

    @property
    def type(self) -> ColumnType:
        """The type of the good cells."""
        return type_named(self.reading.type)

    @property
    def notation(self) -> Notation:
        """How the good cells are written."""
        return notation_for(self.reading)

    @property
    def has_decimal_comma(self) -> bool:
        return not self.is_ambiguous and self.reading.format == ","

    def text(self, cell: Column) -> Column:
        """The text, in which a blank is NULL, as it is among numbers or dates."""
        return F.when(F.trim(cell) != "", cell)

    def value(self, cell: Column) -> Column:
        """The value to sort by or compute with, which is NULL for a bad cell."""
        return typed_value(cell, self.reading)

    def comparable(self, cell: Column) -> Column:
        """The value to test for equality. A code such as 007 is then a bad cell too, and does not equal 7."""
        return comparable_value(cell, self.reading)


def typed_value(text: Column, reading: Reading) -> Column:
    """The value in the reading's type, or NULL if the cell does not fit. A timestamp without an offset is in UTC."""
    from spark_profiler.engine.functions import parsed  # It imports pandas, which most runs do not need.

    target = type_named(reading.type)
    notation = notation_for(reading)
    if target.kind in DATETIMES:  # An ISO date has one meaning in any file.
        notation = notation._replace(layouts=(*notation.layouts, "yyyy-MM-dd"))
    cell = parsed(text, target, notation)
    value, fits = cell["text"], cell["loss"].isNull()
    if target.kind is Kind.FLOAT:
        fits |= cell["loss"] == Loss.PRECISION.value
    if target.kind is Kind.TIMESTAMP:
        value = F.regexp_replace(value, r"(\d)$", "$1Z")
    return F.when(fits, value.cast(target.name))


def comparable_value(text: Column, reading: Reading) -> Column:
    """The same for a test of equality, in which a code such as 007 is a bad cell and does not equal 7."""
    value = typed_value(text, reading)
    return F.when(~text.rlike(_CODE), value) if type_named(reading.type).kind in NUMBERS else value
