"""The kinds of source, by how one is named: by a path, or by a name in a catalog.

A new source derives from one of these, and is listed in `registry.py`. Its module must import without pyspark, since
a job file is validated, and Spark's jars are chosen, before there is any Spark.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, Self

from msgspec.structs import replace

from spark_profiler.engine.control import input_files
from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import time_zone
from spark_profiler.model.durations import from_micros
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.listing import Listing, TableLayout, file_id, stat_anew, stat_files
from spark_profiler.sources.location import Location, normalise_path
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import Source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


class PathSource(Source, ABC):
    """A source that a path names."""

    title: ClassVar[str]
    """The format's name in messages."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """A file with one of these, in lower case, is of this format."""
    magic: ClassVar[bytes | None] = None
    """So is a file of another name that starts with these bytes, of which there are at most four."""
    is_read_by_pyarrow: ClassVar[bool] = False
    """We open its files ourselves, so Spark's default storage has no say in what a path means."""

    @classmethod
    @abstractmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        """Open the location. `info` has its name, format and path, and the options are known to apply."""


class VersionedSource(Source, ABC):
    """A table format with versions, whose tables a catalog may name."""

    read_options = frozenset({"version", "timestamp"})

    @classmethod
    @abstractmethod
    def read_table(cls, latest: "DataFrame", name: str, info: SourceInfo, options: ReadOptions) -> Self | None:
        """The table of this quoted name at one version, or None if it is of another format."""

    @staticmethod
    def _version_at(history: "DataFrame", timestamp: str, table: object) -> int:
        """The version that was current at that time, by a history with the columns `version` and `timestamp`."""
        from pyspark.sql import functions as F

        wanted, made = F.try_to_timestamp(F.lit(timestamp)), F.col("timestamp")
        (found,) = history.agg(
            F.max(F.when(made <= wanted, F.struct(made, "version"))).version.alias("version"),
            F.min(made).cast("string").alias("oldest"),
            wanted.isNotNull().alias("is_understood"),
        ).collect()
        if not found.is_understood:
            raise RequestError(f"timestamp={timestamp!r} is not a time; write it as 2026-01-31 18:00:00.")
        if found.version is None:
            start = f"its history starts at {found.oldest}" if found.oldest else "nothing was ever written to it"
            raise SourceError(f"{table} has no version as old as {timestamp}; {start}.")
        return found.version


@dataclass(frozen=True, eq=False, kw_only=True)
class FileSource(PathSource):
    """A file, a folder or a pattern of files with no log, so that only their sizes and times show a change."""

    location: Location

    def last_change(self, until: datetime) -> datetime | None:
        times = (from_micros(micros) for *_, micros in stat_files(self.frame.sparkSession, self.location).files)
        return max((time for time in times if time <= until), default=None)

    def _digest_files(self, as_opened: bool) -> str:
        spark = self.frame.sparkSession
        return (stat_files(spark, self.location) if as_opened else stat_anew(spark, self.location.path)).digest

    @classmethod
    def list_unopened(cls, spark: "SparkSession", before: TableLayout, known: Collection[bytes]) -> Listing | None:
        from spark_profiler.engine.failures import SPARK_ERRORS

        try:
            files = stat_anew(spark, before.root).files
        except (SourceError, *SPARK_ERRORS):
            return None  # Opening the source reports the fault.
        if {file_id(path, before.root, *traits) for path, *traits in files} != set(known):
            return None
        return Listing(replace(before, time_zone=time_zone(spark)), {}, is_partial=True)

    def _list_files(self, layout: TableLayout, before: TableLayout | None) -> Listing | None:
        stats = stat_files(self.frame.sparkSession, self.location).files
        if not self.is_read_by_pyarrow:  # Spark has fixed its own list, which also heeds the log of a stream.
            read = set(map(normalise_path, input_files(self.frame)))
            stats = [file for file in stats if normalise_path(file[0]) in read]
        files = {
            file_id(path, layout.root, size, time): DataFile(path, size, is_plain=False) for path, size, time in stats
        }
        return Listing(layout, files, why="Files were replaced or removed.") if len(files) == len(stats) else None


class CatalogSource(Source):
    """A view, or a table without versions. Its rows are verified or copied wherever they are read twice."""

    format = "table"

    @classmethod
    def check_options(cls, options: ReadOptions, target: object) -> None:
        options.refuse_others((), target, "a table without versions")

    @classmethod
    def read(cls, run: Run, name: str, options: ReadOptions, formats: Sequence[type[VersionedSource]]) -> Source:
        """The table at one version if it is of one of these formats, or else as it is at each scan.

        Unity Catalog refuses history and time travel on a table with a row filter or a column mask. Such a table is
        read as a view is, which is as safe.
        """
        from spark_profiler.engine.failures import SPARK_ERRORS, summary

        parts = split_name(name) or [name]
        frame = run.spark.table(quote_name(*parts))
        frame.schema  # noqa: B018 (Connect resolves names only when asked)
        *catalog, schema, short_name = ["", *parts]
        info = SourceInfo(TableName(short_name, schema), cls.format, name, database=".".join(catalog[1:]))
        try:
            for kind in formats:
                if source := kind.read_table(frame, quote_name(*parts), info, options):
                    source.frame.schema  # noqa: B018
                    return source
        except SPARK_ERRORS as error:
            if options.version is not None or options.timestamp:
                raise SourceError(
                    f"{info} cannot be read at that version or time ({summary(error)}); leave it out for today's rows."
                ) from error
            info = replace(info, notes=(f"Read without a version, since the catalog refuses one: {summary(error)}",))
        cls.check_options(options, name)
        return cls(frame, info, Stability.VOLATILE)
