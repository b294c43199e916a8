"""What the cells of a CSV file or a workbook showed of its columns. It travels with the rows through every step."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from spark_profiler.parsing.readings import MARKS, Reading
from spark_profiler.sources.csv.dialect import CsvDialect


class TextBy(Enum):
    """Why a column is text."""

    CELLS = auto()  # Some of its cells, or all, fit no type.
    QUESTION = auto()  # Its cells fit two formats.
    OPTION = auto()  # The user listed it in text_columns.
    CALL = auto()  # An operation wanted its text, as a pattern rule does.


class Inference(NamedTuple):
    """What a file showed of one column.

    Attributes:
        raw_column: The hidden column with its cells as typed. Text has one only if words in it may stand for NULL.
        reading: The type and format of its cells. If the column is text, they are those of most of its cells.
        question: Why the reading is ambiguous. It is raised when something needs the values.
        text_by: Why it is text, or None if it has a type.
        null_words: Words such as NULL that it holds as text, and that may have been meant as NULL.
        code_question: Why numbers such as 1.1 and 1.10 were left as text. It is raised when SQL computes with them.
        has_stored_values: A workbook stores some of its cells as numbers, dates or booleans. Their raw text is ours,
            so no locale or format applies to it.
        has_stored_fractions: Some of those are numbers with a decimal point.
        is_stored_as_text: A workbook stores as text what looks like numbers or dates, so it is written as text.
    """

    raw_column: str | None = None
    reading: Reading | None = None
    question: str = ""
    text_by: TextBy | None = None
    null_words: tuple[str, ...] = ()
    code_question: str = ""
    has_stored_values: bool = False
    has_stored_fractions: bool = False
    is_stored_as_text: bool = False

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
"""One for each column, in order. A column whose type was not inferred has None."""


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
        order = day_order(reading.format)
        return bool(order and self.day_orders) and order not in self.day_orders


def day_order(layout: str) -> str:
    """Which of day and month comes first. It is empty if the year does, or if the month has its name."""
    if re.match(r"(dd?|%d)\W(MM?|%m)\W", layout):
        return "day"
    return "month" if re.match(r"(MM?|%m)\W(dd?|%d)\W", layout) else ""


def raw_columns_of(inferences: Iterable[Inference | None]) -> list[str]:
    """The names of the hidden columns."""
    return [inference.raw_column for inference in inferences if inference and inference.raw_column]
