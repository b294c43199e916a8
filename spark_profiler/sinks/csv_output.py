"""Rows as CSV that reads back as the same rows, and that a spreadsheet will not run."""

import codecs
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path

import pyspark
from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.formulas import FORMULA_LIKE, RUNNABLE, with_guard
from spark_profiler.model.errors import ProfilerWarning
from spark_profiler.sources.csv.nulls import QUOTED
from spark_profiler.sources.source import Source, source_of

_OPTIONS = {
    "escape": '"',
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
_WHOLE = {"maxRecordsPerFile": "0", "compression": "none"}  # The session's settings must not split or pack a file.
_WHITE_SPACE = r"(?U)\A\s+\z"
_REVIEW_COLUMNS = {"domain", "value", "suggestion", "decision"}
_CAN_OBSERVE_WRITES = int(pyspark.__version__.partition(".")[0]) >= 4  # Spark Connect 3.5 cannot.


def write_csv(
    rows: DataFrame, folder: str, mode: str, partitions: Sequence[str], is_one_file: bool, guard_formulas: bool
) -> int:
    """Returns the number of cells of data that got the formula guard. A file for review always has the full guard."""
    snapshot = source_of(rows)
    options = _OPTIONS | {"sep": snapshot.dialect.delimiter if snapshot.dialect else ","}
    is_review = set(rows.columns) >= _REVIEW_COLUMNS
    pattern = FORMULA_LIKE if is_review else RUNNABLE if guard_formulas else None

    with_words = None if partitions else _with_quoted_words(snapshot)
    cells = _plain_cells(snapshot.for_csv()) if with_words is None else with_words
    if is_one_file:
        cells = cells.repartition(1)
    names = [with_guard(name, pattern) if pattern and name not in partitions else name for name in rows.columns]
    guarded_names = sum(name != own for name, own in zip(names, rows.columns, strict=True))
    texts = [
        field.name
        for field, name in zip(cells.schema.fields, names, strict=True)
        if isinstance(field.dataType, T.StringType) and name not in partitions
    ]
    observation, guarded = None, 0
    if pattern and texts:
        count = F.array(*(F.count_if(F.col(name).rlike(pattern)) for name in texts)).alias("guarded")
        if _CAN_OBSERVE_WRITES:
            cells = cells.observe(observation := Observation(), count)
        else:
            guarded = sum(cells.agg(count).collect()[0][0])
        cells = cells.withColumns({name: F.regexp_replace(name, pattern, "'") for name in texts})

    nulls, empty_texts, blanks = _blank_cells(rows) if len(names) == 1 else (0, 0, 0)
    if nulls or blanks or with_words is not None:
        quotes_nulls = bool(nulls) and not empty_texts
        _lines(cells, names, quotes_nulls, options).write.mode(mode).options(**_WHOLE).text(folder)
    else:
        is_lone = bool(partitions) and len(names) - len(partitions) == 1
        writer = cells.toDF(*names).write.mode(mode).options(header=True, quoteAll=is_lone, **options, **_WHOLE)
        (writer.partitionBy(*partitions) if partitions else writer).csv(folder)
    if observation:
        guarded = sum(observation.get["guarded"])
    return 0 if is_review else guarded + guarded_names


def single_file(folder: Path, rows: DataFrame) -> Path:
    """The one file that Spark wrote to `folder`, moved beside it, with the byte order mark of the rows' source."""
    (part,) = folder.glob("part-*")
    file, dialect = folder.with_name("file"), source_of(rows).dialect
    if not (dialect and dialect.has_bom):
        return part.rename(file)
    with part.open("rb") as written, file.open("wb") as marked:
        marked.write(codecs.BOM_UTF8)
        shutil.copyfileobj(written, marked)
    return file


def warn_of_guarded(count: int, place: object) -> None:
    if count:
        warnings.warn(
            f"In {place}, {count:,} {'cell' if count == 1 else 'cells'} that a spreadsheet could run as a formula got"
            " an apostrophe in front; guard_formulas=False (--no-guard-formulas) leaves that out.",
            ProfilerWarning,
            stacklevel=2,
        )


def plain_value(value: Column, kind: T.DataType) -> Column:
    """A binary value as hexadecimal text, and a nested one as JSON. Others stay as they are."""
    if isinstance(kind, T.BinaryType):
        return F.hex(value)
    if kind.typeName() in ("array", "map", "struct", "variant"):
        return F.to_json(value, {name: text for name, text in _OPTIONS.items() if name.startswith("timestamp")})
    return value.cast("string") if isinstance(kind, T.NullType) else value


def _plain_cells(rows: DataFrame) -> DataFrame:
    numbered = rows.toDF(*(f"c{position}" for position in range(len(rows.columns))))
    return numbered.select(*(plain_value(F.col(one.name), one.dataType).alias(one.name) for one in numbered.schema))


def _blank_cells(rows: DataFrame) -> tuple[int, int, int]:
    """How many cells of a single column are NULL, empty text and white space."""
    text = F.col("c0").cast("string")
    counts = map(F.count_if, (text.isNull(), text == "", text.rlike(_WHITE_SPACE)))
    return tuple(_plain_cells(source_of(rows).for_csv()).agg(*counts).collect()[0])


def _with_quoted_words(snapshot: Source) -> DataFrame | None:
    """The cells to print, if some of them say NULL and must keep their quotes. Those are tagged with `QUOTED`."""
    if not (snapshot.raw and (tagged := snapshot.raw.tag_null_words())):
        return None
    cells = _plain_cells(tagged.for_csv())
    tests = [F.col(one.name).startswith(QUOTED) for one in cells.schema if isinstance(one.dataType, T.StringType)]
    return None if cells.where(any_of(tests)).isEmpty() else cells


def _lines(cells: DataFrame, names: Sequence[str], quotes_nulls: bool, options: dict[str, str]) -> DataFrame:
    """The file's lines as text, where Spark's own writer would lose a difference.

    That cannot be told to quote a cell. With one column it leaves out the line of a NULL, and readers leave out a line
    of white space. Every reader takes `""` for a row, and a header in quotes tells ours that it is NULL. Only where
    empty text needs that form does NULL become a blank line.
    """
    separator, headings, fields = options["sep"], [], []
    for name, own in zip(names, cells.columns, strict=True):
        is_quoted = quotes_nulls or not name.strip() or any(sign in name for sign in (separator, '"', "\r", "\n"))
        headings.append('"' + name.replace('"', '""') + '"' if is_quoted else name)
        text = F.col(own).cast("string")
        needs_quotes = text.startswith(QUOTED) | (text.rlike(_WHITE_SPACE) & F.lit(len(names) == 1))
        fields.append(
            F.when(text.isNull(), '""' if quotes_nulls else "")
            .when(needs_quotes, F.concat(F.lit('"'), F.regexp_replace(text, f"^{QUOTED}", ""), F.lit('"')))
            .otherwise(F.to_csv(F.struct(own), options))
        )
    before = F.when(F.monotonically_increasing_id() == 0, f"{separator.join(headings)}\n").otherwise("")
    return cells.repartition(1).select(F.concat(before, F.concat_ws(separator, *fields)))
