"""Files that hold their own schema, as Parquet and ORC do."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.sources.direct.files import DataFile, FileTable
from spark_profiler.sources.direct.proofs import asking_spark, select_like
from spark_profiler.sources.direct.tables import listed_files
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.kinds import FileSource
from spark_profiler.sources.listing import FileRows, Listing, TableLayout, newest_file_with_rows
from spark_profiler.sources.location import Location

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.sources.file_tables import LoadedFiles


@dataclass(frozen=True, eq=False, kw_only=True)
class TypedFileSource(FileSource):
    """`is_converted` says that some file holds a column in another type than `frame` does."""

    is_converted: bool = False

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        frame, notes, is_converted = cls._load(run.spark, location)
        info = replace(info, notes=notes)
        return cls(frame, info, Stability.REPEATABLE, location=location, is_converted=is_converted)

    @classmethod
    @abstractmethod
    def _load(cls, spark: "SparkSession", location: Location) -> "LoadedFiles":
        """One frame of all the files, whose schemas may differ."""

    def last_change(self, until: datetime) -> datetime | None:
        from pyspark.errors import AnalysisException

        if self.is_bare_scan and not self.copied_files:
            with suppress(AnalysisException):  # Rows of files with different types do not name their files.
                return newest_file_with_rows(self._whole_frame, until)
        return super().last_change(until)

    def _list_files(self, layout: TableLayout, before: TableLayout | None) -> Listing | None:
        # The common type of a converted column depends on the values in all the files.
        return None if self.is_converted else super()._list_files(layout, before)

    def read_files(self, listing: Listing, wanted: Collection[bytes]) -> FileRows:
        from spark_profiler.sources.file_tables import load_files

        spark, paths = self.frame.sparkSession, [listing.files[one].path for one in wanted]
        frame = load_files(spark, self.location, paths, listing.layout.fields, self.location.has_partitions)
        return FileRows(frame, len(paths))


class ParquetSource(TypedFileSource):
    format = "parquet"
    title = "Parquet"
    suffixes = (".parquet", ".parq", ".pq")
    magic = b"PAR1"

    @classmethod
    def _load(cls, spark: "SparkSession", location: Location) -> "LoadedFiles":
        from spark_profiler.sources.file_tables import load_parquet

        return load_parquet(spark, location)

    def _data_files(self) -> FileTable:
        return listed_files(self.frame, self.location)

    def _rows_of_files(self, files: Sequence[DataFile]) -> "DataFrame":
        from spark_profiler.sources.file_tables import load_files

        if self.is_converted:
            return super()._rows_of_files(files)
        # A path without its scheme would mean a cluster's default storage.
        scheme = "file://" if self.location.path.startswith("file:") else ""
        spark, paths = self.frame.sparkSession, [scheme + file.path for file in files]
        with asking_spark():
            rows = load_files(spark, self.location, paths, self.frame.schema, self.location.has_partitions)
            return select_like(rows, self.frame)


class OrcSource(TypedFileSource):
    format = "orc"
    title = "ORC"
    suffixes = (".orc",)
    magic = b"ORC"

    @classmethod
    def _load(cls, spark: "SparkSession", location: Location) -> "LoadedFiles":
        from spark_profiler.sources.file_tables import load_orc

        return load_orc(spark, location)
