"""How rows become Parquet, or CSV that reads back as the same rows and that a spreadsheet will not run."""

import codecs
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.formulas import FOR_SPREADSHEET, FORMULA_LIKE, RUNNABLE, with_guard
from spark_profiler.engine.jars import is_spark_3
from spark_profiler.engine.session import is_local
from spark_profiler.model.errors import ProfilerWarning
from spark_profiler.sources.csv.nulls import NULL_WORDS, QUOTED
from spark_profiler.sources.source import Source

_OPTIONS = {
    "escape": '"',
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
_WHOLE = {"maxRecordsPerFile": "0", "compression": "none"}  # The session's settings must not split or pack a file.
_WHITE_SPACE = r"(?U)\A\s+\z"
_TAGGED_WORD = re.compile(f'"?{QUOTED}( *(?:{"|".join(map(re.escape, NULL_WORDS))}) *)"?'.encode())
_BLOCK_BYTES = 1 << 20


class ParquetWriter(NamedTuple):
    """Writes the rows of one source as they are."""

    source: Source
    partitions: list[str]

    def write(self, folder: str, mode: str) -> None:
        self.source.frame.write.parquet(folder, mode, self.partitions or None)

    def stage(self, folder: Path) -> Path:
        """Write into a staging folder of this machine, and return what is to be published."""
        self.write(str(folder / "new"), "error")
        return folder / "new"


class CsvWriter:
    """Writes the rows of one source, with its separator and its cells as they were typed."""

    def __init__(self, source: Source, partitions: list[str], guard_formulas: bool) -> None:
        self._source, self._partitions = source, partitions
        self._dialect = source.raw.dialect if source.raw else None
        self._separator = self._dialect.delimiter if self._dialect else ","
        schema = source.frame.schema
        self._is_for_spreadsheet = any(FOR_SPREADSHEET in field.metadata for field in schema)
        self._formulas = RUNNABLE if guard_formulas else None
        if self._is_for_spreadsheet:
            self._formulas = FORMULA_LIKE
        self._names = [self._heading(name) for name in schema.names]
        self._tagged_cells = self._with_quoted_words()
        self._guarded = sum(name != own for name, own in zip(self._names, schema.names, strict=True))

    def write(self, folder: str, mode: str, is_one_file: bool = False) -> None:
        cells = _plain_cells(self._source.for_csv()) if self._tagged_cells is None else self._tagged_cells
        if is_one_file:
            cells = cells.repartition(1)
        texts, observation = self._text_columns(cells), None
        if self._formulas and texts:
            count = F.array(*(F.count_if(F.col(name).rlike(self._formulas)) for name in texts)).alias("guarded")
            if not is_spark_3():  # Spark Connect 3.5 cannot observe a write.
                observation = Observation()
                cells = cells.observe(observation, count)
            else:
                self._guarded += sum(cells.agg(count).collect()[0][0])
            cells = cells.withColumns({name: F.regexp_replace(name, self._formulas, "'") for name in texts})
        self._save(cells, folder, mode)
        if observation:
            self._guarded += sum(observation.get["guarded"])

    def stage(self, folder: Path) -> Path:
        """As `ParquetWriter.stage`. People expect one file, which they get if Spark runs on one machine."""
        staged, is_one_file = folder / "new", not self._partitions and is_local(self._source.frame.sparkSession)
        self.write(str(staged), "error", is_one_file)
        parts = [part for part in staged.rglob("part-*") if part.is_file()]
        for part in parts:
            self._finish(part, is_one_file)
        if not is_one_file:
            return staged
        (part,) = parts
        return part.rename(folder / "file")

    def warn_of_formulas(self, place: object) -> None:
        """Tell of the cells that got a formula guard which nobody would expect."""
        if self._guarded and not self._is_for_spreadsheet:
            warnings.warn(
                f"In {place}, {self._guarded:,} {'cell' if self._guarded == 1 else 'cells'} that a spreadsheet could"
                " run as a formula got an apostrophe in front; guard_formulas=False (--no-guard-formulas) leaves that"
                " out.",
                ProfilerWarning,
                stacklevel=2,
            )

    def _finish(self, file: Path, is_one_file: bool) -> None:
        """Add the source's byte order mark, the quotes of the text NULL, and the sign of a last row of NULLs."""
        names = [name for name in self._names if name not in self._partitions]
        has_bom = is_one_file and bool(self._dialect and self._dialect.has_bom)
        has_tags = bool(self._partitions) and self._tagged_cells is not None
        ends_in_nulls = len(names) > 1 and _ends_with(file, f"\n{self._separator * (len(names) - 1)}\n".encode())
        if not (has_bom or has_tags or ends_in_nulls):
            return
        finished = file.with_name(f"_{file.name}")
        with file.open("rb") as old, finished.open("wb") as new:
            new.write(codecs.BOM_UTF8 if has_bom else b"")
            if ends_in_nulls:
                for _ in range(1 + "".join(names).count("\n")):
                    old.readline()
                new.write(f"{_header_of_null_rows(names, self._separator)}\n".encode())
            while block := old.read(_BLOCK_BYTES) + old.readline():
                new.write(_TAGGED_WORD.sub(rb'"\1"', block) if has_tags else block)
        finished.replace(file)
        file.with_name(f".{file.name}.crc").unlink(missing_ok=True)  # Hadoop would refuse the changed file.

    def _heading(self, name: str) -> str:
        return with_guard(name, self._formulas) if self._formulas and name not in self._partitions else name

    def _text_columns(self, cells: DataFrame) -> list[str]:
        """Those that go into the files, unlike a partition."""
        return [
            field.name
            for field, name in zip(cells.schema.fields, self._names, strict=True)
            if isinstance(field.dataType, T.StringType) and name not in self._partitions
        ]

    def _with_quoted_words(self) -> DataFrame | None:
        """The cells to print, if some of them say NULL and must keep their quotes. Those are tagged with `QUOTED`."""
        tagged = self._source.raw.tag_null_words() if self._source.raw else None
        if not tagged:
            return None
        cells = _plain_cells(tagged.for_csv())
        texts = self._text_columns(cells)
        if not texts or cells.where(any_of([F.col(name).startswith(QUOTED) for name in texts])).isEmpty():
            return None
        others = [name for name, kind in cells.dtypes if kind == "string" and name not in texts]
        return cells.withColumns({name: _without_tag(F.col(name)) for name in others}) if others else cells

    def _save(self, cells: DataFrame, folder: str, mode: str) -> None:
        options = _OPTIONS | {"sep": self._separator}
        nulls, empty_texts, blanks = _count_blank_cells(self._source) if len(self._names) == 1 else (0, 0, 0)
        if nulls or blanks or (self._tagged_cells is not None and not self._partitions):
            lines = _lines(cells, self._names, bool(nulls) and not empty_texts, options)
            lines.write.mode(mode).options(**_WHOLE).text(folder)
            return
        is_lone = bool(self._partitions) and len(self._names) - len(self._partitions) == 1
        writer = cells.toDF(*self._names).write.mode(mode).options(header=True, quoteAll=is_lone, **options, **_WHOLE)
        writer.save(folder, "csv", partitionBy=self._partitions or None)


def plain_value(value: Column, kind: T.DataType) -> Column:
    """A binary value as hexadecimal text, and a nested one as JSON. Others stay as they are."""
    if isinstance(kind, T.BinaryType):
        return F.hex(value)
    if kind.typeName() in ("array", "map", "struct", "variant"):
        return F.to_json(value, {name: text for name, text in _OPTIONS.items() if name.startswith("timestamp")})
    return value.cast("string") if isinstance(kind, T.NullType) else value


def quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def quote_cell(text: Column) -> Column:
    return F.concat(F.lit('"'), F.replace(text, F.lit('"'), F.lit('""')), F.lit('"'))


def _plain_cells(rows: DataFrame) -> DataFrame:
    numbered = rows.toDF(*(f"c{position}" for position in range(len(rows.columns))))
    return numbered.select(*(plain_value(F.col(one.name), one.dataType).alias(one.name) for one in numbered.schema))


def _count_blank_cells(source: Source) -> tuple[int, int, int]:
    """How many cells of a single column are NULL, empty text and white space."""
    text = F.col("c0").cast("string")
    counts = map(F.count_if, (text.isNull(), text == "", text.rlike(_WHITE_SPACE)))
    return tuple(_plain_cells(source.for_csv()).agg(*counts).collect()[0])


def _without_tag(text: Column) -> Column:
    return F.regexp_replace(text, f"^{QUOTED}", "")


def _lines(cells: DataFrame, names: Sequence[str], quotes_nulls: bool, options: dict[str, str]) -> DataFrame:
    """The file's lines as text, where Spark's own writer would lose a difference.

    That cannot be told to quote a cell. With one column it leaves out the line of a NULL, and readers leave out a line
    of white space. Every reader takes `""` for a row, and a header in quotes tells ours that it is NULL. Only where
    empty text needs that form does NULL become a blank line.
    """
    separator, fields = options["sep"], []
    for own in cells.columns:
        text = F.col(own).cast("string")
        needs_quotes = text.startswith(QUOTED) | (text.rlike(_WHITE_SPACE) & F.lit(len(names) == 1))
        fields.append(
            F.when(text.isNull(), '""' if quotes_nulls else "")
            .when(needs_quotes, quote_cell(_without_tag(text)))
            .otherwise(F.to_csv(F.struct(own), options))
        )
    header = separator.join(quote(name) if quotes_nulls else _quote_if_needed(name, separator) for name in names)
    before = F.when(F.monotonically_increasing_id() == 0, f"{header}\n").otherwise("")
    return cells.repartition(1).select(F.concat(before, F.concat_ws(separator, *fields)))


def _header_of_null_rows(names: Sequence[str], separator: str) -> str:
    """A header with one name in quotes that it does not need, which changes nothing for other readers.

    Ours drops lines of bare separators at the end of a file, because spreadsheets leave them there. No spreadsheet
    writes such a header, so under it they are rows.
    """
    headings = [_quote_if_needed(name, separator) for name in names]
    for position, name in enumerate(names):
        if headings[position] == name == name.strip():
            headings[position] = quote(name)
            break
    return separator.join(headings)


def _quote_if_needed(name: str, separator: str) -> str:
    is_plain = name.strip() and not any(sign in name for sign in (separator, '"', "\r", "\n"))
    return name if is_plain else quote(name)


def _ends_with(file: Path, ending: bytes) -> bool:
    with file.open("rb") as content:
        content.seek(-min(len(ending), file.stat().st_size), os.SEEK_END)
        return content.read() == ending
