"""The bases of the source classes, by how a source is named: by a path, or by a name in a catalog.

A new source derives from one of these, and is listed in `registry.py`. Its module must import without pyspark, since
a job file is validated, and Spark's jars are chosen, before there is any Spark.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.engine.session import time_zone
from spark_profiler.model.errors import SourceError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.file_stats import stat_anew, stat_files
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.listing import Listing, TableLayout, file_id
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


@dataclass(frozen=True, eq=False, kw_only=True)
class FileSource(PathSource):
    """A file, a folder or a pattern of files with no log, so that only their sizes and times show a change."""

    location: Location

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
            read = set(map(normalise_path, self.frame.inputFiles()))
            stats = [file for file in stats if normalise_path(file.path) in read]
        files = {
            file_id(path, layout.root, size, time): DataFile(path, size, is_plain=False) for path, size, time in stats
        }
        return Listing(layout, files, why="Files were replaced or removed.") if len(files) == len(stats) else None
