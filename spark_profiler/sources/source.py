"""An opened table. Each format has a subclass, which `registry.py` lists."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Self
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from spark_profiler.engine.jars import Jars, Library
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import time_zone
from spark_profiler.engine.sql import is_repeatable, only_compares
from spark_profiler.model.columns import Column, ColumnName, Kind, resolve_columns
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import masked_columns, mentions
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.model.values import MASK
from spark_profiler.sources.damage import refuse_damaged
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported, FileTable
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.listing import FileRows, Listing, TableLayout, digest_input_files, input_paths
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.sources.inference import Inference
    from spark_profiler.sources.raw_text import RawRows

DATAFRAME = "DataFrame"
"""The name of a source that has none."""

_FILTER_FAILS = "The filter fails on some row, whose values mask withholds; correct it, as with try_cast."

_RETURNED_SOURCES: "WeakKeyDictionary[DataFrame, Source]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Source:
    """An opened table: its rows, a record of what they are, and how far they can be trusted to stay the same.

    This class is a DataFrame of which nothing more is known. Its answers are the safe ones, so a format overrides only
    what it can do better. A filter or a copy keeps the class, since the rows still come from that table.

    Attributes:
        frame: The rows.
        info: What was read, as results record it.
        stability: How far two scans of `frame` can be trusted to agree.
        raw: For rows that came from CSV, `frame` with its cells as they were typed.
        upstream: For the result of a step, the sources that its rows came from.
        is_bare_scan: `frame` reads the table itself, and so its files, and has all the rows that pass the `filters`.
        unfiltered: The rows before any filter. A filter may hide some of the table's files from Spark.
        filters: The SQL of each filter.
        copied_files: If `frame` is a copy, files that hold the same rows.
        why_not_direct: The reason to give if it has no files for the direct route.
        listed: Its files, if they were listed once for all scans.
    """

    frame: "DataFrame"
    info: SourceInfo
    stability: Stability
    raw: "RawRows | None" = None
    upstream: tuple[SourceInfo, ...] = ()
    is_bare_scan: bool = True
    unfiltered: "DataFrame | None" = None
    filters: tuple[str, ...] = ()
    copied_files: FileTable | None = None
    why_not_direct: str = "the rows do not come straight from files that we can read ourselves"
    listed: FileTable | None = None

    format: ClassVar[str] = "dataframe"
    """Its name in `SourceInfo` and in the option `format`. Results store it."""
    read_options: ClassVar[frozenset[str]] = frozenset()
    """The fields of `ReadOptions` that apply."""
    libraries: ClassVar[tuple[Library, ...]] = ()
    """What Spark must have loaded to read it."""
    has_inferred_types: ClassVar[bool] = False
    """The types are our own choice, and depend on all the rows."""

    @classmethod
    def check_options(cls, options: ReadOptions, target: object) -> None:
        options.refuse_others(cls.read_options, target, cls.format)

    @classmethod
    def required_jars(cls, target: str) -> Jars:
        return Jars(cls.libraries)

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def lineage(self) -> tuple[SourceInfo, ...]:
        """Its own source, and those that its rows came from."""
        return tuple(dict.fromkeys([self.info, *self.upstream]))

    @property
    def columns(self) -> Sequence[Column]:
        """All its columns, with the fields inside them."""
        from spark_profiler.engine.columns import Columns

        return Columns(self.frame.schema).all

    def files(self) -> FileTable:
        """Return its files for the direct route. It raises `DirectReadUnsupported` unless they hold just its rows."""
        if not self.is_bare_scan:
            raise DirectReadUnsupported(self.why_not_direct)
        if self.info.time_zone and self.info.time_zone != time_zone(self.frame.sparkSession):
            raise DirectReadUnsupported("the session's time zone has changed since the filter was made")
        table = self.copied_files or self.listed or self.replace(frame=self._whole_frame)._data_files()
        return table._replace(where=(*table.where, *self.filters))

    def with_listed_files(self) -> Self:
        """The source with one list of files for all its direct scans. It raises what `files` does."""
        table = self.files()
        return self.replace(listed=table._replace(where=table.where[: len(table.where) - len(self.filters)]))

    def _data_files(self) -> FileTable:
        """Return the table's files. Here `frame` is not filtered, and `filters` may serve to leave files out."""
        raise DirectReadUnsupported(self.why_not_direct)

    def rows_of_files(self, files: Sequence[DataFile]) -> "DataFrame":
        """Return its rows in some of its `files`, as Spark reads them. It may raise `DirectReadUnsupported`."""
        if self.copied_files:
            raise DirectReadUnsupported("the files are a copy")
        whole = self.replace(frame=self._whole_frame, filters=())
        part = whole.replace(frame=whole._rows_of_files(files))
        for condition in self.filters:
            part = part.where(condition)
        return part.frame

    def _rows_of_files(self, files: Sequence[DataFile]) -> "DataFrame":
        """The same for a source without a filter."""
        raise DirectReadUnsupported("Spark cannot read some of the files apart")

    @property
    def _whole_frame(self) -> "DataFrame":
        return self.frame if self.unfiltered is None else self.unfiltered

    def changes_since(self, before: TableLayout | None) -> Listing | None:
        """Its files, and what became of those that it had before. None if it cannot be followed by its files."""
        if not self.is_bare_scan or self.filters or self.copied_files:
            return None
        if "_metadata" in map(str.lower, self.frame.columns):  # It hides the column in which Spark tells a row's file.
            return None
        schema, zone = self.frame.schema.json(), time_zone(self.frame.sparkSession)
        info = replace(self.info, masked=(), files_digest="")
        return self._list_files(TableLayout(info, schema, zone, info.location), before)

    def _list_files(self, layout: TableLayout, before: TableLayout | None) -> Listing | None:
        return None

    def read_files(self, listing: Listing, wanted: Collection[bytes]) -> FileRows:
        """The rows of some files of its listing. Without a better way, that takes a scan of all."""
        return FileRows(self.frame, len(listing.files), has_others=True)

    @classmethod
    def list_unopened(cls, spark: "SparkSession", before: TableLayout, known: Collection[bytes]) -> Listing | None:
        """The files that are new besides the `known` ones, if that can be told without opening the table."""
        return None

    @classmethod
    def has_only_grown(cls, spark: "SparkSession | None", before: SourceInfo, after: SourceInfo) -> bool:
        """Whether the table proves that no row was deleted or changed between two versions."""
        return False

    def with_files_digest(self) -> Self:
        """The source with a digest of its files in its `info`, if it has files and they may change."""
        digest = self._digest_files(as_opened=True)
        return self.replace(info=replace(self.info, files_digest=digest)) if digest else self

    def has_changed_since(self, earlier: SourceInfo) -> bool:
        """Whether its files no longer match the digest in `earlier`. False proves nothing where that has none."""
        return bool(earlier.files_digest) and self._digest_files(as_opened=False) not in ("", earlier.files_digest)

    def _digest_files(self, as_opened: bool) -> str:
        """A digest of the files that were listed when it was opened, or of those that are there now."""
        if self.stability is Stability.DURABLE:
            return ""
        return digest_input_files(self._whole_frame)

    def last_change(self, until: datetime) -> datetime | None:
        """When rows were last added, changed or deleted, up to a time. None if no such change is on record."""
        raise RequestError(
            f"{self.info} does not tell when it last changed; name a column of times, or check a table of Delta,"
            " Iceberg or files."
        )

    def at_version_of(self, earlier: SourceInfo) -> "Source | None":
        """The table as it was when `earlier` was read. None if it is another table, or has no such version."""
        return None

    def to_dataframe(self) -> "DataFrame":
        """A DataFrame that is this source again when the caller passes it back, and so is not copied again."""
        frame = self.frame.select("*")  # It needs an object of its own, since the caller may hold the other.
        _RETURNED_SOURCES[frame] = self.replace(listed=None)
        return frame

    def positions(self, names: Iterable[ColumnName]) -> list[int]:
        return list(resolve_columns(self.columns, names, str(self.info)).values())

    def stabilise(self, run: Run, needs: Stability, positions: Iterable[int] | None = None) -> Self:
        """Itself if it is stable enough, or else a copy with the values of all columns or of those at `positions`."""
        from spark_profiler.engine.columns import Columns
        from spark_profiler.sources.file_copies import with_copied_files

        if self.stability >= needs:
            return self
        if needs is Stability.DURABLE and (copy := with_copied_files(run, self)) is not self:
            return copy
        # A copy that ends with the run must not pass for one that returned rows can rest on, so it gets `needs`.
        copied = self.replace(stability=needs, is_bare_scan=False, why_not_direct="the rows are a copy")
        if self.raw and positions is None:
            raw = self.raw._replace(frame=run.stabilise(self.raw.frame, self.stability, needs))
            return copied.replace(frame=raw.visible, raw=raw)
        needed = self.frame if positions is None else Columns(self.frame.schema).keep(self.frame, positions)
        return copied.replace(frame=run.stabilise(needed, self.stability, needs), raw=None)

    def prepare_for(self, table: Input) -> Self:
        """The source as its caller needs it."""
        return self.as_text(table.as_text)

    @property
    def inferences(self) -> "tuple[Inference | None, ...]":
        """For each column, what a CSV file showed of it."""
        return self.raw.inferences if self.raw else (None,) * len(self.frame.columns)

    def for_csv(self) -> "DataFrame":
        """The rows to write as CSV, in which each cell that came from CSV is the text that was typed."""
        return self.raw.for_csv() if self.raw else self.frame

    def as_text(self, names: Sequence[str]) -> Self:
        """Return the source with the raw text of these columns, or of all for "*", where they have one."""
        if not (self.raw and names):
            return self
        raw = self.raw.as_text(names)
        return self.replace(frame=raw.visible, raw=raw)

    def require_types(self, is_used: Callable[[str], bool]) -> None:
        """Refuse to use a column whose format is ambiguous. One that only passes through stops nothing."""
        if self.raw:
            self.raw.require_types(is_used)

    def masking(self, names: Sequence[ColumnName]) -> Self:
        """Return the source with these columns noted as masked, besides any that are so already."""
        if not names:
            return self
        masked = masked_columns(self.columns, [*self.info.masked, *names], self.info)
        if masked != self.info.masked:
            refuse_damaged(self.frame.sparkSession, self._file_paths(), masked)
        return self.replace(info=replace(self.info, masked=masked))

    def _file_paths(self) -> Iterable[str]:
        return input_paths(self.frame)

    def having(self, names: Sequence[str]) -> list[str]:
        """Return those of the names that its columns have, whatever their case."""
        known = {column.name.casefold() for column in self.columns} if names else set()
        return [name for name in names if name.casefold() in known]

    def unmasked(self) -> Self:
        return self.replace(info=replace(self.info, masked=()))

    def for_condition(self, condition: "str | Expression") -> Self:
        """The source on whose `frame` the condition means what its writer meant. Ask before any filter is applied."""
        return self

    def where(self, condition: "str | Expression | None") -> Self:
        from spark_profiler.engine.failures import SPARK_ERRORS, summary
        from spark_profiler.sources.user_sql import prepare_sql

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
        if isinstance(test, str) and (guarded := self.guard_filter(str(condition), test)) != test:
            frame = rows.where(guarded)
        frame = frame.drop(*added) if added else frame
        text = f"({self.info.where}) AND ({condition})" if self.info.where else str(condition)
        timed = [name for name, kind in self.frame.dtypes if "timestamp" in kind]
        zone = time_zone(self.frame.sparkSession) if mentions(text, timed) or "timestamp" in text.lower() else ""
        stability = self.stability if _is_deterministic(str(condition)) else Stability.VOLATILE
        raw = self.raw._replace(frame=frame) if self.raw else None
        info = replace(self.info, where=text, time_zone=zone)
        frame = raw.visible if raw else frame
        filtered = self.replace(frame=frame, info=info, stability=stability, raw=raw, unfiltered=self._whole_frame)
        if isinstance(condition, str):
            return filtered.replace(filters=(*self.filters, condition))
        return filtered.replace(is_bare_scan=False, why_not_direct="the filter is a Column, and not SQL text")

    def guard_filter(self, condition: str, prepared: str) -> str:
        """The SQL that was `prepared` for a filter, in a form that fails without showing a masked value."""
        from spark_profiler.engine.expressions import in_brackets, succeeds

        if not self._could_log_masked_values(condition):
            return prepared
        return f"if({succeeds(prepared)}, {in_brackets(prepared)}, raise_error('{_FILTER_FAILS}'))"

    def _could_log_masked_values(self, condition: str) -> bool:
        """Spark logs the value on which an expression fails. Preventing that costs the skipping of files."""
        masked = {name for name in self.info.masked if mentions(condition, [name])}
        kinds = {c.name: c.type.kind for c in self.columns if c.name in masked} if masked else {}
        texts = [name for name, kind in kinds.items() if kind is Kind.TEXT]
        return bool(kinds) and not only_compares(condition, texts, list(kinds.keys() - texts))


def _is_deterministic(condition: str) -> bool:
    """A filter may ask for the time. The text of a Column does not say all that it does."""
    return "Column<" not in condition and is_repeatable(condition)


def is_returned(rows: "DataFrame") -> bool:
    return rows in _RETURNED_SOURCES


def source_of(rows: "DataFrame") -> Source:
    """The source that these rows were returned from, or else a new one."""
    if not is_returned(rows):
        return Source(rows, SourceInfo(TableName(DATAFRAME), Source.format), Stability.VOLATILE)
    return _RETURNED_SOURCES[rows].replace(frame=rows)  # In Spark Connect, rows["a"] is valid only on this very object.


def is_masked(source: "DataFrame | str") -> bool:
    """Rows that we returned keep their mask."""
    return not isinstance(source, str) and bool(source_of(source).info.masked)
