"""All the rows of a DataFrame as CSV for a spreadsheet, streamed, so that the driver holds one part at a time."""

import re
from collections.abc import Collection, Iterator, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.excerpts import as_text
from spark_profiler.engine.formulas import FORMULA_LIKE, with_guard
from spark_profiler.sinks.files.writers import quote, quote_cell

# A spreadsheet would drop the zeros of 007, round a long code, and read 1E5 as a number.
_CHANGED_BY_SPREADSHEETS = r"(?i)\A(?=(?:0\d+|\d{12,}|\d+e\d+)\z)"
_NEEDS_QUOTES = r'[",;\r\n]|^$'
_PART_BYTES = 2 << 20


def csv_lines(frame: DataFrame, masked: Collection[str], first: Sequence[int]) -> Iterator[bytes]:
    """The header and then each row, in UTF-8 with a byte order mark. The columns at the positions `first` lead."""
    fields = frame.schema.fields
    hidden = Columns(frame.schema).roots(masked) if masked else ()
    positions = list(dict.fromkeys([*first, *range(len(fields))]))
    cells = (_cell(f"c{position}", fields[position].dataType, position in hidden) for position in positions)
    lines = frame.toDF(*(f"c{position}" for position in range(len(fields)))).select(
        F.concat(F.concat_ws(",", *cells), F.lit("\r\n")).cast("binary").alias("line")
    )
    # No count of rows bounds a part's bytes. A copy would spare this pass, but some platforms allow none.
    ((size,),) = lines.agg(F.sum(F.length("line"))).collect()
    yield ("\ufeff" + ",".join(_heading(fields[position].name) for position in positions) + "\r\n").encode()
    for row in lines.repartition((size or 0) // _PART_BYTES + 1).toLocalIterator():
        yield bytes(row.line)


def _cell(name: str, kind: T.DataType, is_masked: bool) -> Column:
    text = as_text(name, kind, is_masked)
    if not isinstance(kind, T.NumericType):
        text = F.regexp_replace(F.regexp_replace(text, FORMULA_LIKE, "'"), _CHANGED_BY_SPREADSHEETS, "'")
    return F.coalesce(F.when(text.rlike(_NEEDS_QUOTES), quote_cell(text)), text, F.lit(""))


def _heading(name: str) -> str:
    name = with_guard(name, FORMULA_LIKE)
    return quote(name) if re.search(_NEEDS_QUOTES, name) else name
