"""A Delta table, by its path or its name."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from spark_profiler.engine.jars import DELTA
from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import require_delta
from spark_profiler.model.errors import SourceError
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.sources.delta.deletion_vectors import DeletionVector
from spark_profiler.sources.delta.describe import describe_detail, detail_if_delta, keeps_all_rows, newest_version
from spark_profiler.sources.delta.last_change import last_change
from spark_profiler.sources.delta.log import DeltaLog, Snapshot
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported, FileTable
from spark_profiler.sources.direct.proofs import CatalogEntry, asking_spark, check_storages, find_same_rows, is_one_of
from spark_profiler.sources.direct.tables import check_storage
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.kinds import PathSource, VersionedSource
from spark_profiler.sources.listing import FileRows, Listing, TableLayout, file_id
from spark_profiler.sources.location import Location, without_file_scheme
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, DataFrameReader, SparkSession

_MOST_GUESSES = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class DeltaSource(PathSource, VersionedSource):
    """One version of a Delta table. Without that, each scan would read whatever version is newest by then.

    Attributes:
        root: Its folder as Spark resolves it.
        name: Its quoted name, if it was read through a catalog. That may filter its rows or mask its columns.
        snapshot: That version from the log, if we could read the log ourselves.
    """

    root: str
    name: str | None = None
    snapshot: Snapshot | None = None

    format = "delta"
    title = "Delta"
    libraries = (DELTA,)

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        require_delta(run.spark, str(table.target))
        if "${" in location.path:
            raise SourceError(f"Spark SQL would take the ${{ in {location.path} for a variable; rename the folder.")
        return cls._read_path(run.spark, info, table.read_options)

    @classmethod
    def _read_path(cls, spark: "SparkSession", info: SourceInfo, options: ReadOptions) -> Self:
        path = info.location
        if snapshot := _replay(spark, path, options):
            root, info = snapshot.root, replace(info, version=snapshot.version, table_id=snapshot.table_id)
        else:
            name = quote_name(cls.format, path)
            detail = describe_detail(spark, name)
            root = without_file_scheme(detail.root)
            info = replace(info, version=cls._choose_version(spark, name, options, info), table_id=detail.id)
        return cls(_reader(spark, info.version).load(path), info, Stability.DURABLE, root=root, snapshot=snapshot)

    @classmethod
    def read_table(cls, latest: "DataFrame", name: str, info: SourceInfo, options: ReadOptions) -> Self | None:
        """Delta answers a question about a table only after it has listed all its files. So the log is tried first."""
        spark, snapshot = latest.sparkSession, None
        with suppress(DirectReadUnsupported):
            entry = CatalogEntry.of(spark, name)
            if entry.provider == cls.format and "%" not in entry.location:  # It may be URL-encoded or not.
                snapshot = _replay(spark, without_file_scheme(entry.location), options)
        if snapshot:
            root, table_id, version = snapshot.root, snapshot.table_id, snapshot.version
        elif detail := detail_if_delta(spark, name):
            root, table_id = without_file_scheme(detail.root), detail.id
            version = cls._choose_version(spark, name, options, info)
        else:
            return None
        cls.check_options(options, info.location)
        info = replace(info, format=cls.format, version=version, table_id=table_id)
        return cls(
            _reader(spark, version).table(name), info, Stability.DURABLE, root=root, name=name, snapshot=snapshot
        )

    @classmethod
    def read_by(cls, frame: "DataFrame", uri: str, paths: Sequence[str]) -> Self:
        """Return the version of the table at `uri` that a DataFrame with these files is proved to read."""
        spark, root = frame.sparkSession, without_file_scheme(uri)
        log = DeltaLog.at(spark, root)
        snapshot = log.snapshot()
        try:
            read = find_same_rows(frame, map(spark.read.format(cls.format).load, [uri]))
        except DirectReadUnsupported:
            # Spark does not tell which version a DataFrame was asked to read, but it confirms the right guess.
            for version in islice(log.versions_with(snapshot, paths), _MOST_GUESSES):
                with suppress(DirectReadUnsupported):
                    read = find_same_rows(frame, map(_reader(spark, version).load, [uri]))
                    snapshot = log.snapshot(version)
                    break
            else:
                raise
        with asking_spark():
            pinned = _reader(spark, snapshot.version).load(uri)
            if pinned.schema != read.schema:
                raise DirectReadUnsupported("the table was altered while it was opened")
        info = SourceInfo(TableName(""), cls.format, root, version=snapshot.version, table_id=snapshot.table_id)
        return cls(pinned, info, Stability.DURABLE, root=root, snapshot=snapshot)

    @classmethod
    def _choose_version(cls, spark: "SparkSession", name: str, options: ReadOptions, info: SourceInfo) -> int:
        """The version that the options ask for, or else the newest."""
        if options.timestamp:
            return cls._version_at(spark.sql(f"DESCRIBE HISTORY {name}"), options.timestamp, info)
        newest = newest_version(spark, name)
        if options.version is not None and options.version > newest:
            raise SourceError(f"{info} has no version {options.version}; its newest is {newest}.")
        return newest if options.version is None else options.version

    def last_change(self, until: datetime) -> datetime | None:
        table = self.name or quote_name(self.format, self.root)
        return last_change(self.frame.sparkSession, self.root, table, self.info.version or 0, until)

    def at_version_of(self, earlier: SourceInfo) -> Self | None:
        if earlier.table_id != self.info.table_id:
            return None
        if earlier.version == self.info.version:
            return self
        options = ReadOptions(version=earlier.version)
        if self.name:
            return self.read_table(self.frame, self.name, self.info, options)
        return self._read_path(self.frame.sparkSession, self.info, options)

    def _data_files(self) -> FileTable:
        spark, version = self.frame.sparkSession, self.info.version
        check_storage(spark, self.root)
        if self.name:
            with asking_spark():
                find_same_rows(_reader(spark, version).table(self.name), [_reader(spark, version).load(self.root)])
        snapshot = self.snapshot
        if self.filters or not snapshot:  # Statistics are large, and only a filter has a use for them.
            snapshot = DeltaLog(self.root).snapshot(version, with_stats=bool(self.filters))
        if snapshot.table_id != self.info.table_id:
            raise DirectReadUnsupported("the driver sees another table at that path")
        table = snapshot.parquet_files()
        paths = [file.path for file in table.files]
        paths += [mask.path for file in table.files if isinstance(mask := file.row_mask, DeletionVector) and mask.path]
        check_storages(spark, paths)
        return table

    def _rows_of_files(self, files: Sequence[DataFile]) -> "DataFrame":
        """Delta skips files only by partition, so Spark reads the partitions of these and keeps their rows."""
        with asking_spark():
            listing = self.changes_since(None)
            wanted = {file_id(file.path, listing.layout.root) for file in files} if listing else set()
            if not (listing and len(wanted) == len(files) and wanted <= listing.files.keys()):
                return super()._rows_of_files(files)
            # Versions of Spark encode a path in different ways, and all leave a plain name as it is.
            names = [file.path.rpartition("/")[2] for file in files]
            uses = Counter(file.path.rpartition("/")[2] for file in listing.files.values())
            if not all(uses[name] == 1 and re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in names):
                return super()._rows_of_files(files)
            return self.read_files(listing, wanted).frame.where(is_one_of("_metadata.file_name", names))

    def _file_paths(self) -> Iterable[str]:
        paths = self.snapshot.paths() if self.snapshot and self.is_bare_scan and not self.filters else None
        return super()._file_paths() if paths is None else paths

    def _list_files(self, layout: TableLayout, before: TableLayout | None) -> Listing | None:
        from spark_profiler.sources.delta.changes import list_changes

        return list_changes(self.frame, _sql_name(self.info), self.snapshot, layout, before)

    def read_files(self, listing: Listing, wanted: Collection[bytes]) -> FileRows:
        from spark_profiler.sources.delta.changes import read_partitions

        return read_partitions(self.frame, listing, wanted)

    @classmethod
    def list_unopened(cls, spark: "SparkSession", before: TableLayout, known: Collection[bytes]) -> Listing | None:
        from spark_profiler.sources.delta.changes import list_appended

        return list_appended(spark, before, known)

    @classmethod
    def has_only_grown(cls, spark: "SparkSession | None", before: SourceInfo, after: SourceInfo) -> bool:
        if before.version is None or after.version is None or before.table_id != after.table_id:
            return False
        commits = DeltaLog.at(spark, after.location).commits(range(before.version + 1, after.version + 1))
        if commits is not None:
            return bool(commits) and not any(action.data_change for commit in commits for action in commit.removed)
        return spark is not None and keeps_all_rows(spark, _sql_name(after), before.version, after.version)


def _replay(spark: "SparkSession", root: str, options: ReadOptions) -> Snapshot | None:
    """Return the version that the options ask for, unless that is better left to Delta."""
    if not options.timestamp:
        with suppress(DirectReadUnsupported):
            return DeltaLog.at(spark, root.rstrip("/")).snapshot(options.version)
    return None


def _reader(spark: "SparkSession", version: int | None) -> "DataFrameReader":
    return spark.read.format(DeltaSource.format).option("versionAsOf", version)


def _sql_name(info: SourceInfo) -> str:
    is_path = "/" in info.location and not info.table.schema
    return quote_name(DeltaSource.format, info.location) if is_path else quote_name(*split_name(info.location) or [])
