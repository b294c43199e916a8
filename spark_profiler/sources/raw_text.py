"""Rows that carry the raw text of their cells, so that each cell can be written again as it was typed.

A type forgets how a value was written: `4000.1` beside `100.200` becomes 4000.100, and `TRUE` becomes true. So each
typed column of CSV or Excel has a hidden raw column. Operations compute on the typed column and carry the raw one
along, and only the CSV writer prints it. An operation that changes a cell makes its raw text NULL.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.casts import text_sql
from spark_profiler.engine.columns import column_type
from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.model.columns import NUMBERS, Kind
from spark_profiler.model.errors import ProfilerWarning, SourceError
from spark_profiler.model.usage import is_among
from spark_profiler.parsing.dates import LAYOUTS
from spark_profiler.sources.csv.dialect import CsvDialect
from spark_profiler.sources.csv.nulls import NULL_WORDS, QUOTED
from spark_profiler.sources.csv.types import InferredSchema
from spark_profiler.sources.inference import Conventions, Inference, Inferences, TextBy, raw_columns_of


class RawRows(NamedTuple):
    """`frame` has the table's columns and then the raw ones. `conventions` is None if only a reference had any."""

    frame: DataFrame
    inferences: tuple[Inference | None, ...]
    conventions: Conventions | None

    @classmethod
    def of(cls, frame: DataFrame, schema: InferredSchema) -> Self:
        """The rows that a reader made under this schema."""
        inferences = with_new_raw_columns([column.inference for column in schema.columns])
        return cls(frame.toDF(*schema.names, *raw_columns_of(inferences)), inferences, schema.conventions)

    @property
    def questions(self) -> dict[str, str]:
        """For each column that is text because its format is ambiguous, the error for whoever uses its values."""
        columns = zip(self.frame.columns, self.inferences, strict=False)
        return {name: one.question for name, one in columns if one and one.text_by is TextBy.QUESTION}

    @property
    def dialect(self) -> CsvDialect | None:
        return self.conventions.dialect if self.conventions else None

    @property
    def visible(self) -> DataFrame:
        """The rows as users see them."""
        hidden = raw_columns_of(self.inferences)
        return self.frame.drop(*hidden) if hidden else self.frame

    def require_types(self, is_used: Callable[[str], bool]) -> None:
        """Refuse to use a column whose format is ambiguous. One that only passes through stops nothing."""
        for name, question in self.questions.items():
            if is_used(name):
                raise SourceError(question)

    def warn_of_untyped(self) -> None:
        """Warn of such columns before a write to a format that has types."""
        for question in self.questions.values():
            warnings.warn(f"A column is written as text. {question}", ProfilerWarning, stacklevel=3)

    def as_text(self, wanted: Sequence[str]) -> Self:
        """With these columns, or all for "*", as the text that was typed. NULL stays NULL."""
        numbered, names = self._numbered(), self.frame.columns
        columns, inferences = list(map(F.col, numbered.columns)), list(self.inferences)
        for position, inference in enumerate(self.inferences):
            if not (inference and is_among(wanted, names[position])):
                continue
            if inference.text_by is not TextBy.OPTION:
                inferences[position] = inference._replace(text_by=TextBy.CALL)
            text = self._csv_cell(position, numbered.schema[position].dataType).cast("string")
            columns[position] = F.when(columns[position].isNotNull(), text) if inference.raw_column else text
        return self._replace(frame=numbered.select(*columns).toDF(*names), inferences=tuple(inferences))

    def for_csv(self) -> DataFrame:
        """The cells to print: those of the source as they were typed, and any others in the file's notation."""
        numbered, count = self._numbered(), len(self.inferences)
        cells = (self._csv_cell(position, numbered.schema[position].dataType) for position in range(count))
        return numbered.select(*cells).toDF(*self.frame.columns[:count])

    def tag_null_words(self) -> Self | None:
        """With `QUOTED` before the raw text of each text that says NULL and is none. None if no cell can be such.

        In a file that has NULL as a word, only its quotes tell such a text from a NULL.
        """
        numbered, tagged = self._numbered(), {}
        for position, inference in enumerate(self.inferences):
            if inference and inference.raw_column and numbered.schema[position].dataType == T.StringType():
                text = F.col(f"c{position}")
                is_text = F.trim(text).isin([word for word in NULL_WORDS if word not in inference.null_words])
                tagged[inference.raw_column] = F.when(is_text, F.concat(F.lit(QUOTED), text)).otherwise(
                    F.col(inference.raw_column)
                )
        return self._replace(frame=numbered.withColumns(tagged).toDF(*self.frame.columns)) if tagged else None

    def _numbered(self) -> DataFrame:
        return self.frame.toDF(
            *(f"c{position}" for position in range(len(self.inferences))), *raw_columns_of(self.inferences)
        )

    def _csv_cell(self, position: int, data_type: T.DataType) -> Column:
        inference, name = self.inferences[position] or Inference(), f"c{position}"
        reading = None if inference.text_by else inference.reading
        if reading and self.conventions and self.conventions.contradicts(reading):
            inference = Inference()  # The column is from another file, whose notation does not hold in this one.
        cell_format = inference.reading.format if inference.reading else ""
        value, kind = F.col(name), column_type(data_type).kind
        if kind in NUMBERS and kind is not Kind.INTEGER:
            # A file with two decimal marks could not be read back.
            mark = cell_format or (self.conventions.decimal if self.conventions else "")
            if mark == "," or inference.raw_column:
                value = F.translate(F.expr(text_sql(name, column_type(data_type))), ".", mark or ".")
        elif inference.raw_column:
            value = _in_layout(value, kind, cell_format)
        return F.coalesce(inference.raw_column, value) if inference.raw_column else value


def with_new_raw_columns(inferences: Inferences) -> tuple[Inference | None, ...]:
    """With new names for the raw columns, so that a table can be joined to itself or have a column twice."""
    prefix = unique_prefix()
    return tuple(
        inference._replace(raw_column=f"{prefix}_{position}") if inference and inference.raw_column else inference
        for position, inference in enumerate(inferences)
    )


def _in_layout(value: Column, kind: Kind, layout: str) -> Column:
    """A changed cell as text, with its date written like the others in its column."""
    if kind is Kind.TIMESTAMP:
        return F.date_format(value, f"{layout if layout in LAYOUTS else 'yyyy-MM-dd'} HH:mm:ss.SSSSSSXXX")
    text = value.cast("string")
    if kind not in (Kind.DATE, Kind.TIMESTAMP_NTZ) or layout not in LAYOUTS:
        return text
    return F.concat(F.date_format(value.cast("date"), layout), F.regexp_extract(text, " .*|$", 0))
