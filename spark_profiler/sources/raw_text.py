"""What travels with rows that came from CSV, so that each cell can be written again as it was typed.

A type forgets how a value was spelled: `4000.1` beside `100.200` becomes 4000.100, and `TRUE` becomes true. So each
typed column has a hidden column of text, its spelling. Operations compute on the typed column and carry the spelling
along, and only the CSV writer prints it. An operation that changes a cell makes its spelling NULL.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple, Self

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.casts import text_sql
from spark_profiler.engine.columns import column_type
from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.model.columns import NUMBERS, Kind
from spark_profiler.parsing.dates import LAYOUTS
from spark_profiler.parsing.readings import MARKS, Reading
from spark_profiler.sources.csv.dialect import CsvDialect
from spark_profiler.sources.csv.nulls import NULL_WORDS, QUOTED
from spark_profiler.sources.csv.source import SurveyedCsv
from spark_profiler.sources.csv.types import TEXT, CsvColumn


class TextBy(Enum):
    """Why a column of CSV is text."""

    CELLS = auto()  # Some of its cells, or all, fit no type.
    QUESTION = auto()  # Its cells fit two formats.
    OPTION = auto()  # The user listed it in text_columns.
    CALL = auto()  # An operation wanted its text, as a pattern rule does.


class Inference(NamedTuple):
    """What a CSV file showed of a column.

    Attributes:
        spelling: The hidden column with its cells as typed. Text has one only if words in it may stand for NULL.
        reading: The type and format of its cells. If the column is text, they are those of most of its cells.
        question: Why the reading is not settled. It is raised when something needs the values.
        text_by: Why it is text, or None if it has a type.
        null_words: Words such as NULL that it holds as text, and that may have been meant as NULL.
        code_question: Why numbers such as 1.1 and 1.10 were left as text. It is raised when SQL computes with them.
    """

    raw_column: str | None = None
    reading: Reading | None = None
    question: str = ""
    text_by: TextBy | None = None
    null_words: tuple[str, ...] = ()
    code_question: str = ""

    @property
    def has_bad_cells(self) -> bool:
        """Whether a few cells are all that keeps it from a type."""
        return self.text_by is TextBy.CELLS and bool(self.reading or self.question)

    def null_question(self, name: str) -> str:
        """The error for whatever depends on which cells are NULL, or "" if that is certain."""
        if not self.null_words:
            return ""
        return (
            f"The column {name!r} has cells that say {' or '.join(self.null_words)}, which may be text or a missing"
            f" value; pass null_values={list(self.null_words)} if they are missing, or null_values=[''] if they are"
            " text."
        )


Inferences = Sequence[Inference | None]
"""One for each column, in order. A column that is not from CSV has None."""


class Conventions(NamedTuple):
    """How a file is written. `decimal` and `date_format` are empty where neither it nor an option tells.

    `day_orders` says whether its dates begin with the "day" or the "month".
    """

    dialect: CsvDialect
    decimal: str
    date_format: str
    day_orders: frozenset[str]

    def contradicts(self, reading: Reading) -> bool:
        """Whether cells in this format would be misread in the file, as 1.250 is among decimal commas."""
        if reading.format in MARKS:
            return self.decimal not in ("", reading.format)
        order = _day_order(reading.format)
        return bool(order and self.day_orders) and order not in self.day_orders


class RawRows(NamedTuple):
    """`frame` has the table's columns and then their spellings. `conventions` is None if only a reference was CSV."""

    frame: DataFrame
    inferences: tuple[Inference | None, ...]
    conventions: Conventions | None

    @classmethod
    def read(cls, surveyed: SurveyedCsv, spelled: Collection[int]) -> Self:
        """With spellings for the columns at the positions `spelled`, where those need one."""
        schema, options, prefix = surveyed.schema, surveyed.table.options, unique_prefix()
        chosen_as_text = {name.casefold() for name in options.text_columns or ()}
        has_null_words = bool(schema.null_words or options.null_values)
        positions = [p for p in sorted(spelled) if has_null_words or schema.columns[p].reading != TEXT]
        origins = tuple(
            _origin_of(
                column,
                f"{prefix}_{position}" if position in positions else None,
                is_chosen_as_text=bool(chosen_as_text & {"*", column.name.casefold()}),
            )
            for position, column in enumerate(schema.columns)
        )
        names = [column.name for column in schema.columns]
        frame = surveyed.frame(with_text=positions).toDF(*names, *raw_columns_of(origins))
        orders = frozenset(_day_order(origin.reading.format) for origin in origins if origin.reading) - {""}
        file = Conventions(surveyed.table.layout.dialect, schema.decimal, options.date_format or "", orders)
        return cls(frame, origins, file)

    @property
    def visible(self) -> DataFrame:
        """The rows as users see them."""
        hidden = raw_columns_of(self.inferences)
        return self.frame.drop(*hidden) if hidden else self.frame

    def as_text(self, positions: Collection[int]) -> Self:
        """With these columns as the text that was typed. NULL stays NULL."""
        numbered, names = self._numbered(), self.frame.columns
        columns, origins = list(map(F.col, numbered.columns)), list(self.inferences)
        for position in positions:
            if not (origin := origins[position]):
                continue
            origins[position] = origin if origin.text_by is TextBy.OPTION else origin._replace(text_by=TextBy.CALL)
            text = self._printed(position, numbered.schema[position].dataType).cast("string")
            columns[position] = F.when(columns[position].isNotNull(), text) if origin.raw_column else text
        return self._replace(frame=numbered.select(*columns).toDF(*names), inferences=tuple(origins))

    def for_csv(self) -> DataFrame:
        """The cells to print: those of the source as they were typed, and any others in the file's notation."""
        numbered, count = self._numbered(), len(self.inferences)
        cells = (self._printed(position, numbered.schema[position].dataType) for position in range(count))
        return numbered.select(*cells).toDF(*self.frame.columns[:count])

    def tag_null_words(self) -> Self | None:
        """With `QUOTED` before the spelling of each text that says NULL and is none. None if no cell can be such.

        In a file that has NULL as a word, only its quotes tell such a text from a NULL.
        """
        numbered, tagged = self._numbered(), {}
        for position, origin in enumerate(self.inferences):
            if origin and origin.raw_column and numbered.schema[position].dataType == T.StringType():
                text = F.col(f"c{position}")
                is_text = F.trim(text).isin([word for word in NULL_WORDS if word not in origin.null_words])
                tagged[origin.raw_column] = F.when(is_text, F.concat(F.lit(QUOTED), text)).otherwise(
                    F.col(origin.raw_column)
                )
        return self._replace(frame=numbered.withColumns(tagged).toDF(*self.frame.columns)) if tagged else None

    def _numbered(self) -> DataFrame:
        return self.frame.toDF(
            *(f"c{position}" for position in range(len(self.inferences))), *raw_columns_of(self.inferences)
        )

    def _printed(self, position: int, data_type: T.DataType) -> Column:
        origin, name = self.inferences[position] or Inference(), f"c{position}"
        if origin.reading and not origin.text_by and self.conventions and self.conventions.contradicts(origin.reading):
            origin = Inference()  # The column is from another file, whose notation does not hold in this one.
        own_format = origin.reading.format if origin.reading else ""
        value, kind = F.col(name), column_type(data_type).kind
        if kind in NUMBERS and kind is not Kind.INTEGER:
            # A file with two decimal marks could not be read back.
            mark = own_format or (self.conventions.decimal if self.conventions else "")
            if mark == "," or origin.raw_column:
                value = F.translate(F.expr(text_sql(name, column_type(data_type))), ".", mark or ".")
        elif origin.raw_column:
            value = _in_layout(value, kind, own_format)
        return F.coalesce(origin.raw_column, value) if origin.raw_column else value


def raw_columns_of(origins: Iterable[Inference | None]) -> list[str]:
    """The names of the hidden columns."""
    return [origin.raw_column for origin in origins if origin and origin.raw_column]


def with_new_raw_columns(origins: Inferences) -> tuple[Inference | None, ...]:
    """With new names for the spellings, so that a table can be joined to itself or have a column twice."""
    prefix = unique_prefix()
    return tuple(
        origin._replace(raw_column=f"{prefix}_{position}") if origin and origin.raw_column else origin
        for position, origin in enumerate(origins)
    )


def _origin_of(column: CsvColumn, spelling: str | None, is_chosen_as_text: bool) -> Inference:
    if column.reading != TEXT:
        return Inference(spelling, column.reading)
    text_by = TextBy.OPTION if is_chosen_as_text else TextBy.QUESTION if column.question else TextBy.CELLS
    return Inference(
        spelling,
        column.likely,
        column.question or column.likely_question,
        text_by,
        column.null_words,
        column.code_question,
    )


def _day_order(layout: str) -> str:
    """Empty for a layout that cannot be mistaken, such as one with the year first or the month's name."""
    if re.match(r"(dd?|%d)\W(MM?|%m)\W", layout):
        return "day"
    return "month" if re.match(r"(MM?|%m)\W(dd?|%d)\W", layout) else ""


def _in_layout(value: Column, kind: Kind, layout: str) -> Column:
    """A changed cell as text, with its date written like the others in its column."""
    if kind is Kind.TIMESTAMP:
        return F.date_format(value, f"{layout if layout in LAYOUTS else 'yyyy-MM-dd'} HH:mm:ss.SSSSSSXXX")
    text = value.cast("string")
    if kind not in (Kind.DATE, Kind.TIMESTAMP_NTZ) or layout not in LAYOUTS:
        return text
    return F.concat(F.date_format(value.cast("date"), layout), F.regexp_extract(text, " .*|$", 0))
