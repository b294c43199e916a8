"""From whatever the caller named to a DataFrame, and a record of what it reads."""

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace
from pyspark.sql import Column, DataFrame, SparkSession

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.databases import is_database
from spark_profiler.engine.expressions import in_brackets, succeeds
from spark_profiler.engine.failures import SPARK_ERRORS, summary
from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import require_delta, time_zone
from spark_profiler.engine.sql import is_repeatable, only_compares
from spark_profiler.model.columns import ColumnName, Kind, resolve_columns
from spark_profiler.model.errors import ProfilerWarning, RequestError, SourceError
from spark_profiler.model.masks import masked_columns, mentions
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.model.usage import is_among
from spark_profiler.model.values import MASK
from spark_profiler.sources import delta
from spark_profiler.sources.csv.dialect import CsvDialect
from spark_profiler.sources.csv.source import survey_csv
from spark_profiler.sources.csv.table import CsvTable
from spark_profiler.sources.direct.files import DirectReadUnsupported, FileTable
from spark_profiler.sources.direct.tables import of_parquet
from spark_profiler.sources.file_tables import open_files
from spark_profiler.sources.jdbc import read_database
from spark_profiler.sources.locate import Location, is_table_name, locate_for
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.raw_text import Inference, RawRows, TextBy
from spark_profiler.sources.user_sql import prepare_sql

DATAFRAME = "DataFrame"  # the name of a source that has none

_FAILS = "The filter fails on some row, whose values mask withholds; mend it, as with try_cast."

CheckNames = Callable[[Sequence[str], SourceInfo], None]
"""Gets the column names of a CSV file or a database before they are read, and may refuse them."""

_RETURNED_SOURCES: WeakKeyDictionary[DataFrame, "Source"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Source:
    """An opened table: its rows, a record of what they are, and how far they can be trusted to stay the same.

    Rows that came from CSV are `raw`, which is `frame` with its cells as they were typed. A Parquet or Delta path
    has `list_files`. The result of a step has the sources of its rows `upstream`. `is_converted` says that
    the files hold some column in another type than `frame` does.
    """

    frame: DataFrame
    info: SourceInfo
    stability: Stability
    raw: RawRows | None = None
    list_files: Callable[[], FileTable] | None = None
    upstream: tuple[SourceInfo, ...] = ()
    is_converted: bool = False

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def lineage(self) -> tuple[SourceInfo, ...]:
        """Its own source, and those that its rows came from."""
        return tuple(dict.fromkeys([self.info, *self.upstream]))

    def files(self) -> FileTable:
        """For the direct route. Raises a `DirectReadUnsupported` unless they hold exactly these rows."""
        if self.list_files:
            return self.list_files()
        if self.info.where:
            raise DirectReadUnsupported("there is a filter")
        raise DirectReadUnsupported("the source is not a path to Parquet or Delta")

    def to_dataframe(self) -> DataFrame:
        """A DataFrame that is this snapshot again when it comes back as a source, and so is not copied again."""
        frame = self.frame.select("*")  # an object of its own, since the caller may hold the other
        _RETURNED_SOURCES[frame] = self
        return frame

    def positions(self, names: Iterable[ColumnName]) -> list[int]:
        return list(resolve_columns(Columns(self.frame.schema).all, names, str(self.info)).values())

    def stabilise(self, run: Run, needs: Stability, positions: Iterable[int] | None = None) -> "Source":
        """Itself if it is stable enough. Or else a copy, with the values of all columns or of those at `positions`."""
        if self.stability >= needs:
            return self
        # A copy that ends with the run must not pass for one that returned rows can rest on, so it gets `needs`.
        if self.raw and positions is None:
            spelled = self.raw._replace(frame=run.stabilise(self.raw.frame, self.stability, needs))
            return Source(spelled.visible, self.info, needs, spelled, upstream=self.upstream)
        needed = self.frame if positions is None else Columns(self.frame.schema).keep(self.frame, positions)
        return Source(run.stabilise(needed, self.stability, needs), self.info, needs, upstream=self.upstream)

    @property
    def inferences(self) -> tuple[Inference | None, ...]:
        """For each column, what a CSV file showed of it."""
        return self.raw.inferences if self.raw else (None,) * len(self.frame.columns)

    @property
    def dialect(self) -> CsvDialect | None:
        """That of the CSV file that the rows came from."""
        return self.raw.conventions.dialect if self.raw and self.raw.conventions else None

    def for_csv(self) -> DataFrame:
        """The rows to write as CSV, in which each cell that came from CSV is the text that was typed."""
        return self.raw.for_csv() if self.raw else self.frame

    def as_text(self, names: Sequence[str]) -> "Source":
        """With these columns, or all for "*", as they were typed. It leaves alone what is not from CSV."""
        if not (self.raw and (positions := _positions_named(self.frame.columns, names))):
            return self
        spelled = self.raw.as_text(positions)
        source = _with_text_columns(self.info, [self.frame.columns[position] for position in positions])
        return self.replace(frame=spelled.visible, raw=spelled, info=source)

    def require_types(self, is_used: Callable[[str], bool]) -> None:
        """Refuse to use a column whose format the file left open. One that only passes through stops nothing."""
        for name, origin in zip(self.frame.columns, self.inferences, strict=True) if self.raw else ():
            if origin and origin.text_by is TextBy.QUESTION and is_used(name):
                raise SourceError(origin.question)

    def warn_of_untyped(self) -> None:
        """Before a write to a format that has types."""
        for origin in self.raw.inferences if self.raw else ():
            if origin and origin.text_by is TextBy.QUESTION:
                warnings.warn(f"A column is written as text. {origin.question}", ProfilerWarning, stacklevel=2)

    def masking(self, names: Sequence[ColumnName]) -> "Source":
        """With these columns noted as masked, besides any that are so already."""
        if not names:
            return self
        columns = Columns(self.frame.schema).all
        return self.replace(
            info=replace(self.info, masked=masked_columns(columns, [*self.info.masked, *names], self.info))
        )

    def having(self, names: Sequence[str]) -> list[str]:
        """Those that are columns of it."""
        known = {column.name.casefold() for column in Columns(self.frame.schema).all} if names else set()
        return [name for name in names if name.casefold() in known]

    def unmasked(self) -> "Source":
        return self.replace(info=replace(self.info, masked=()))

    def where(self, condition: str | Column | None) -> "Source":
        if condition is None:
            return self
        self.require_types(lambda name: mentions(str(condition), [name]))
        rows, test, added = (self.raw or self).frame, condition, list[str]()
        try:
            if isinstance(condition, str):
                rows, (test,), added = prepare_sql(rows, self.inferences, [condition])
            frame = rows.where(test)
            frame.schema  # noqa: B018 (Connect resolves names only when asked)
        except SPARK_ERRORS as error:
            text = MASK if mentions(str(condition), self.info.masked) else condition
            raise RequestError(f"The filter {text} is not valid: {summary(error)}") from error
        if isinstance(test, str) and self._could_log_masked_values(str(condition)):
            frame = rows.where(f"if({succeeds(test)}, {in_brackets(test)}, raise_error('{_FAILS}'))")
        frame = frame.drop(*added) if added else frame
        text = f"({self.info.where}) AND ({condition})" if self.info.where else str(condition)
        timed = [name for name, kind in self.frame.dtypes if "timestamp" in kind]
        zone = time_zone(self.frame.sparkSession) if mentions(text, timed) or "timestamp" in text.lower() else ""
        stability = self.stability if _is_deterministic(str(condition)) else Stability.VOLATILE
        spelled = self.raw._replace(frame=frame) if self.raw else None
        source = replace(self.info, where=text, time_zone=zone)
        return Source(spelled.visible if spelled else frame, source, stability, spelled, upstream=self.upstream)

    def _could_log_masked_values(self, condition: str) -> bool:
        """Spark logs the value on which an expression fails. Preventing that costs the skipping of files."""
        masked = {name for name in self.info.masked if mentions(condition, [name])}
        kinds = {c.name: c.type.kind for c in Columns(self.frame.schema).all if c.name in masked} if masked else {}
        texts = [name for name, kind in kinds.items() if kind is Kind.TEXT]
        return bool(kinds) and not only_compares(condition, texts, list(kinds.keys() - texts))


def _positions_named(columns: Sequence[str], names: Sequence[str]) -> list[int]:
    return [position for position, name in enumerate(columns) if is_among(names, name)] if names else []


def _with_text_columns(source: SourceInfo, names: Sequence[str]) -> SourceInfo:
    """Its options then open the file again with the same types, as a drill-down does."""
    if source.format != "csv" or not names:
        return source
    options = msgspec.json.decode(source.options or "{}")
    options["text_columns"] = list(dict.fromkeys([*(options.get("text_columns") or ()), *names]))
    return replace(source, options=msgspec.json.encode(options).decode())


def _is_deterministic(condition: str) -> bool:
    """A filter may ask for the time. The text of a Column does not say all that it does."""
    return "Column<" not in condition and is_repeatable(condition)


def source_of(rows: DataFrame) -> Source:
    """The snapshot that the rows were handed out from, or else a new one."""
    if rows not in _RETURNED_SOURCES:
        return Source(rows, SourceInfo(TableName(DATAFRAME), "dataframe"), Stability.VOLATILE)
    return _RETURNED_SOURCES[rows].replace(frame=rows)  # In Spark Connect, rows["a"] is valid only on this very object.


def known_as(rows: DataFrame, where: str | None) -> tuple[str, str]:
    """The location and the whole filter of rows that were handed out. Any others have no location."""
    source = _RETURNED_SOURCES[rows].info if rows in _RETURNED_SOURCES else SourceInfo(TableName(""))
    return source.location, f"({source.where}) AND ({where})" if source.where and where else source.where or where or ""


def is_masked(source: DataFrame | str) -> bool:
    """Rows that were handed out keep their mask."""
    return not isinstance(source, str) and source in _RETURNED_SOURCES and bool(_RETURNED_SOURCES[source].info.masked)


def open_source(
    run: Run,
    source: DataFrame | str,
    options: ReadOptions,
    check_names: CheckNames | None = None,
    as_text: Sequence[str] = (),
    passes_rows: bool = False,
    keeps_spellings: bool = True,
    used: Sequence[ColumnName] = ("*",),
) -> Source:
    """Open a DataFrame, a table, a database or a path. The last four arguments matter only for CSV.

    Args:
        as_text: Columns that get no type, since the caller knows better how to read them.
        passes_rows: The caller judges the rows or passes them on, and must account for each. So rows of NULLs count,
            and a column whose format is in question stays text until it is used.
        keeps_spellings: False spares such a caller the cells as typed, if it will hand out no rows.
        used: The columns whose values any other caller reads. A question about the rest does not stop it.
    """
    read_csv = partial(_open_csv, run.spark, options, check_names, as_text, passes_rows, keeps_spellings)
    snapshot = _open(run, source, options, check_names, read_csv).as_text(as_text)
    if passes_rows or snapshot.info.format != "csv":
        return snapshot
    snapshot.require_types(partial(is_among, used))
    columns = zip(snapshot.frame.columns, snapshot.inferences, strict=True)
    unsettled = [name for name, origin in columns if origin and origin.text_by is TextBy.QUESTION]
    return snapshot.replace(info=_with_text_columns(snapshot.info, unsettled))


def _open(
    run: Run,
    source: DataFrame | str,
    options: ReadOptions,
    check_names: CheckNames | None,
    read_csv: Callable[[Location, SourceInfo], Source],
) -> Source:
    spark = run.spark
    if not isinstance(source, str):
        options.check_apply_to("a DataFrame", "The source")
        if source.isStreaming:
            raise SourceError("A streaming DataFrame has no end; profile each batch in foreachBatch.")
        return source_of(source)
    if is_database(source):
        options.check_apply_to("jdbc", source)
        return Source(*read_database(run, source, options, check_names), Stability.DURABLE)
    if is_table_name(source):
        return _open_table(run, source, options)
    location = locate_for(spark, source, options.format)
    described = SourceInfo(TableName(location.name), location.format, location.path)
    options.check_apply_to(location.format, source)
    if location.format == "delta":
        require_delta(spark, source)
        frame, described, list_files = delta.read_path(spark, location.path, described, options)
        return Source(frame, described, Stability.DURABLE, list_files=list_files)
    if location.format == "csv":
        return read_csv(location, described)
    files = open_files(spark, location)
    listing = partial(of_parquet, files.frame, location) if location.format == "parquet" else None
    return Source(
        files.frame,
        replace(described, notes=files.notes),
        Stability.REPEATABLE,
        list_files=listing,
        is_converted=files.is_converted,
    )


def _open_csv(
    spark: SparkSession,
    options: ReadOptions,
    check_names: CheckNames | None,
    as_text: Sequence[str],
    passes_rows: bool,
    keeps_spellings: bool,
    location: Location,
    source: SourceInfo,
) -> Source:
    table = CsvTable.at(location, options)
    if check_names:
        check_names(table.names, source)
    surveyed = survey_csv(spark, table)
    if passes_rows:
        surveyed = surveyed.keeping_null_rows()
    names = [column.name for column in surveyed.schema.columns]
    spelled = RawRows.read(surveyed, _positions_named(names, ["*"] if passes_rows and keeps_spellings else as_text))
    given = msgspec.json.encode(surveyed.table.options).decode()
    described = replace(source, notes=surveyed.notes, options="" if given == "{}" else given)
    return Source(spelled.visible, described, Stability.REPEATABLE, raw=spelled)


def _open_table(run: Run, name: str, options: ReadOptions) -> Source:
    spark = run.spark
    parts = split_name(name) or [name]
    if len(parts) == 2 and parts[0].lower() in ("parquet", "delta") and "/" in parts[1]:
        return open_source(run, parts[1], options)  # Spark's format.`path`, which must meet the same checks
    table = quote_name(*parts)
    frame = spark.table(table)
    frame.schema  # noqa: B018 (Connect resolves names only when asked)
    *catalog, schema, short_name = ["", *parts]
    source = SourceInfo(TableName(short_name, schema), "table", name, database=".".join(catalog[1:]))
    frame, info = delta.open_table(spark, table, frame, source, options)
    return Source(frame, info, Stability.VOLATILE if info.version is None else Stability.DURABLE)
