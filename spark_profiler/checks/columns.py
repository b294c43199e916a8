"""The column that a rule's predicate gets, with exact tests of its values in every type.

A column of CSV may be text although most of its cells are numbers or dates. The options and the file's notation then
hold for those cells, so that only the bad cell breaks a rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.value_tests import (
    HasLength,
    IsListed,
    IsListedText,
    IsWithin,
    MatchesAny,
    Picking,
    ValueTest,
)
from spark_profiler.engine import predicates
from spark_profiler.engine.casts import INTEGER, TEXT, lossless_cast_sql, text_sql
from spark_profiler.model.columns import COUNTABLE, DATETIMES, NUMBERS, Column, ColumnType, Kind
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.limits import ISO_DATETIME, Limit
from spark_profiler.model.requests import Ignored
from spark_profiler.model.steps import type_named
from spark_profiler.model.values import literal_text
from spark_profiler.parsing.readings import MARKS, Reading
from spark_profiler.profiling.analyzers.cell_counts import CellCount
from spark_profiler.sources.bad_cells import MostlyTyped, typed_value
from spark_profiler.sources.inference import Conventions, Inference
from spark_profiler.sources.source import Source

__all__ = ["CheckedColumn", "Expression", "RowTest"]

_TIMESTAMP = ColumnType("timestamp", Kind.TIMESTAMP)
_DAY_MICROS = 86_400 * 10**6
_HAS_OFFSET = "(Z|[-+]..:..) *$"
_BLANK = r"[\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"  # Unicode's White_Space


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


class Times(NamedTuple):
    """A column's dates and times as microseconds since 1970, or None for a kind that it cannot have.

    Only `instants` have a time zone. `clock_times` and the starts of `days` are counted as if they were in UTC.
    """

    instants: Expression | None = None
    clock_times: Expression | None = None
    days: Expression | None = None

    @classmethod
    def of(cls, value: Expression, kind: Kind) -> "Times":
        if kind is Kind.TIMESTAMP:
            return cls(instants=F.unix_micros(value))
        micros_of_day = F.unix_date(value.cast("date")).cast("long") * _DAY_MICROS
        if kind is Kind.DATE:
            return cls(days=micros_of_day)
        seconds = F.hour(value) * 3600 + F.minute(value) * 60 + F.extract(F.lit("second"), value)
        return cls(clock_times=micros_of_day + (seconds * 10**6).cast("long"))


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


@dataclass(frozen=True)
class CheckedColumn:
    """A column of the checked table, which the scans know by its `alias`. Its errors name the `rule`.

    `csv` is there for a text column of CSV, whose cells may be numbers or dates in the file's notation.
    """

    rule: str
    alias: str
    column: Column
    csv: CsvTextColumn | None

    @property
    def type(self) -> ColumnType:
        return self.column.type

    @property
    def is_void(self) -> bool:
        """Whether its type has only NULLs."""
        return self.type.name == "void"

    @property
    def value(self) -> Expression:
        """The value as a Spark column. An array or a map is its size, and a binary value is in hexadecimal."""
        return F.col(self.alias)

    @property
    def text(self) -> Expression:
        """The value as text, without any collation."""
        if self.type.kind not in COUNTABLE - {Kind.TIMESTAMP}:  # A timestamp's text would depend on the time zone.
            raise self._refusal("has no one form as text")
        if self.type.kind is Kind.TEXT:
            return F.expr(lossless_cast_sql(self.alias, self.type, TEXT))
        return F.expr(text_sql(self.alias, self.type))

    @property
    def number(self) -> Expression:
        """The value as a number. Text is read in its file's notation, and is NULL where it is no number."""
        if self.type.kind in NUMBERS:
            return self.value
        if self.type.kind is not Kind.TEXT:
            raise self._refusal("holds no numbers")
        typed = self.csv.for_range(is_number=True) if self.csv else None
        return typed.value if typed else predicates.number_in_text(self.text)

    def times(self) -> Times:
        """Text is read as ISO, or else in its file's notation. Any other text is no time."""
        if self.is_void:
            return Times()
        if self.type.kind in DATETIMES:
            return Times.of(self.value, self.type.kind)
        if self.type.kind is not Kind.TEXT:
            raise RequestError(
                f"{self.rule}: {self.column.name!r} is {self.type.name}; name a column of dates or times."
            )
        micros = F.unix_micros(F.expr(_iso_timestamp_sql(self.alias)))
        is_day, has_offset = F.length(F.trim(self.value)) == 10, self.value.rlike(_HAS_OFFSET)
        iso = F.when(has_offset, micros), F.when(~has_offset & ~is_day, micros), F.when(is_day, micros)
        reading = self.csv.inference.reading if self.csv else None
        if not (reading and (kind := type_named(reading.type).kind) in DATETIMES):
            return Times(*iso)
        own = Times.of(typed_value(self.value, reading), kind)
        pairs = zip(iso, own, strict=True)
        return Times(*(one if other is None else F.when(micros.isNull(), other).otherwise(one) for one, other in pairs))

    def is_null(self, or_blank: bool = False) -> "Cells":
        """With `or_blank`, text that is empty or only white space counts too."""
        return Cells(self, MatchesAny([_BLANK]) if or_blank and self.type.kind is Kind.TEXT else None, takes_nulls=True)

    def matches(self, regexes: Sequence[str]) -> "RowTest":
        """Whether the whole text matches one of these regular expressions."""
        return self._test_text(MatchesAny(regexes))

    def is_length_within(self, limits: Sequence[Limit], ignore_trailing_spaces: bool) -> "RowTest":
        if self.type.kind is not Kind.SIZED:
            return self._test_text(HasLength(limits, ignore_trailing_spaces))
        if self.type.name == "binary":
            return predicates.is_within(F.shiftright(F.length(self.value), 1), INTEGER, limits)
        return Cells(self, IsWithin(INTEGER, limits))

    def is_within(self, limits: Sequence[Limit]) -> "RowTest":
        """Whether the value is within the limits. Text is read as they are, since one bad cell makes a column text."""
        is_number = limits[0].number is not None
        if self.type.kind in (NUMBERS if is_number else DATETIMES):
            return Cells(self, IsWithin(self.type, limits))
        if self.type.kind is not Kind.TEXT:
            raise self._refusal(f"cannot be compared with {limits[0].text}")
        typed = self.csv.for_range(is_number) if self.csv else None
        if is_number:
            return predicates.is_within(*typed, limits) if typed else predicates.is_number_within(self.text, limits)
        # An ISO date has one meaning in any file, unlike a number with another decimal mark.
        iso = F.expr(_iso_timestamp_sql(self.alias))
        return predicates.is_within(F.coalesce(typed.value, iso) if typed else iso, _TIMESTAMP, limits)

    def is_among(self, values: Sequence[object], ignore: Ignored) -> "RowTest":
        literals = [literal_text(value) for value in values]
        if self.is_void:
            return F.lit(False)
        if self.type.kind in NUMBERS | DATETIMES | {Kind.BOOLEAN}:
            return Cells(self, IsListed(self.type, literals))
        if self.type.kind is not Kind.TEXT:
            raise self._refusal("cannot be listed")
        test = IsListedText(literals, ignore)
        if self.csv and (typed := self.csv.for_equality()):
            return test.in_spark(self.csv.text) | predicates.is_among(*typed, literals)
        return Cells(self, test)

    def breaks(self, is_met: "RowTest") -> "RowTest":
        """Whether there is a value, and it does not meet the test. One for which a condition is NULL does not."""
        if isinstance(is_met, Cells):
            return replace(is_met, is_negated=not is_met.is_negated, takes_nulls=False)
        return self.value.isNotNull() & ~is_met.eqNullSafe(True)

    def _test_text(self, test: ValueTest) -> "RowTest":
        """Only Spark knows the text of a value of another type, and only its conditions can refuse a regex."""
        return Cells(self, test) if self.type.kind is Kind.TEXT and not test.needs_spark else test.in_spark(self.text)

    def _refusal(self, problem: str) -> RequestError:
        return RequestError(f"{self.rule}: {self.column.name!r} is {self.type.name}, which {problem}; use a condition.")


@dataclass(frozen=True)
class Cells:
    """Some cells of a column, in a form that the direct route can count too.

    They are the values that meet the `test`, or fail it if it `is_negated`, and the NULLs if it `takes_nulls`. No value
    meets a test of None.
    """

    column: CheckedColumn
    test: ValueTest | None
    is_negated: bool = False
    takes_nulls: bool = False

    def in_spark(self) -> Expression:
        """The same as a Spark condition, which is never NULL."""
        value = self.column.value
        tested = self.column.text if self.column.type.kind is Kind.TEXT else value
        is_met = self.test.in_spark(tested).eqNullSafe(True) if self.test else F.lit(False)
        is_taken = ~is_met if self.is_negated else is_met
        return value.isNull() | is_taken if self.takes_nulls else value.isNotNull() & is_taken

    def request(self, wants_examples: bool) -> CellCount:
        """The request that counts them in a profile's scan."""
        picker = Picking(self.test, self.is_negated) if self.test or self.is_negated else None
        return CellCount(self.column.column.path, picker, wants_examples)


RowTest = Expression | Cells
"""What a rule tests each row by: any Spark condition, or the result of one of `CheckedColumn`'s ready-made tests."""


def _iso_timestamp_sql(name: str) -> str:
    """SQL for the timestamp in ISO text, which is in UTC unless it has an offset."""
    timed = f"if(length(trim({name})) = 10, concat(trim({name}), ' 00:00'), trim({name}))"
    seconds = f"regexp_replace({timed}, '^(.{{16}})(?!:)', '$1:00')"
    zoned = f"if({name} RLIKE '{_HAS_OFFSET}', {seconds}, concat({seconds}, 'Z'))"
    return f"CASE WHEN {name} RLIKE r'\\A *{ISO_DATETIME} *\\z' THEN try_cast({zoned} AS timestamp) END"
