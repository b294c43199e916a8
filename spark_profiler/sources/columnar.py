"""Parquet and ORC files."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.sources.direct.files import FileTable
from spark_profiler.sources.direct.tables import parquet_files
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.kinds import FileSource
from spark_profiler.sources.listing import FileRows, Listing, TableLayout
from spark_profiler.sources.location import Location


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnarSource(FileSource):
    """Files that have their schema in a footer. `is_converted` says that some hold a column in another type."""

    is_converted: bool = False

    can_read_files_apart = True

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.file_tables import open_files

        frame, notes, is_converted = open_files(run.spark, location)
        info = replace(info, notes=notes)
        return cls(frame, info, Stability.REPEATABLE, location=location, is_converted=is_converted)

    def _list_files(self, layout: TableLayout, before: TableLayout | None) -> Listing | None:
        # The common type of a converted column depends on the values in all the files.
        return None if self.is_converted else super()._list_files(layout, before)

    def read_files(self, listing: Listing, wanted: Collection[bytes]) -> FileRows:
        from spark_profiler.sources.file_tables import load_files

        spark, paths = self.frame.sparkSession, [listing.files[one].path for one in wanted]
        frame = load_files(spark, self.location, paths, listing.layout.fields, self.location.has_partitions)
        return FileRows(frame, len(paths))


class ParquetSource(ColumnarSource):
    format = "parquet"
    title = "Parquet"
    suffixes = (".parquet", ".parq", ".pq")
    magic = b"PAR1"

    def _parquet_files(self) -> FileTable:
        return parquet_files(self.frame, self.location)


class OrcSource(ColumnarSource):
    format = "orc"
    title = "ORC"
    suffixes = (".orc",)
    magic = b"ORC"
