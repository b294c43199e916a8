"""DataFrames, and Parquet tables of a catalog, that are proved to be nothing but a scan of some files.

They keep the record of a DataFrame or of a catalog's table, and gain the direct route.
"""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.control import has_jvm, input_files
from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.failures import SPARK_ERRORS
from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.paths import escape_glob, is_hidden, parent_of
from spark_profiler.engine.run import Run
from spark_profiler.engine.sql import names_only
from spark_profiler.model.sources import Stability
from spark_profiler.sources.delta.source import DeltaSource
from spark_profiler.sources.direct.files import (
    DataFile,
    DirectReadUnsupported,
    FileTable,
    Partition,
)
from spark_profiler.sources.direct.proofs import (
    COMPUTED,
    CatalogEntry,
    PlannedScan,
    asking_spark,
    check_storages,
    find_same_rows,
    is_one_of,
    select_like,
)
from spark_profiler.sources.direct.schema import stored_columns
from spark_profiler.sources.direct.tables import check_storage, file_sizes
from spark_profiler.sources.listing import digest_input_files, input_paths, newest_file_with_rows
from spark_profiler.sources.location import Location, uri_forms, without_file_scheme
from spark_profiler.sources.source import Source

_MOST_FILES = 200_000
_MOST_RELISTED = 20_000  # Unlikely guesses at how a DataFrame was read may list this many files in all.
_STALE = "the files have changed since Spark listed them"
_URI = "regexp_replace(_metadata.file_path, '^file:/+', '/')"  # Spark writes that scheme in two ways.


@dataclass(frozen=True, eq=False, kw_only=True)
class DeltaScan(Source):
    """The caller's DataFrame, which is `given`, as a version of a `table` with the same columns or more.

    Once its rows have been returned, they must stay those of that version, and so nothing is `given`.
    """

    given: DataFrame | None
    table: DeltaSource

    def for_condition(self, condition: str | Column) -> Self:
        """A Column, or a name such as `orders.id`, may have its meaning only on the caller's own DataFrame."""
        if self.given is None or self.filters or not self.is_bare_scan or _names_only_columns(condition, self.given):
            return self
        reason = "a filter or a condition is a Column, or names more than the DataFrame's columns"
        return self.replace(frame=self.given, stability=Stability.VOLATILE, is_bare_scan=False, why_not_direct=reason)

    def where(self, condition: str | Column | None) -> Self:
        return self if condition is None else Source.where(self.for_condition(condition), condition)

    def stabilise(self, run: Run, needs: Stability, positions: Iterable[int] | None = None) -> Self:
        """Delta never changes a file, so scans may read the version's files for its copy until they are removed."""
        copy = super().stabilise(run, needs, positions)
        if copy is not self and self.stability is Stability.REPEATABLE:
            with suppress(DirectReadUnsupported):
                return copy.replace(is_bare_scan=True, copied_files=self.with_listed_files().listed)
        return copy

    def to_dataframe(self) -> DataFrame:
        return Source.to_dataframe(self.replace(given=None))

    def last_change(self, until: datetime) -> datetime | None:
        return self.table.last_change(until)

    def _data_files(self) -> FileTable:
        return self.table.replace(filters=self.filters).files()

    def _rows_of_files(self, files: Sequence[DataFile]) -> DataFrame:
        return select_like(self.table.rows_of_files(files), self.frame)

    def _digest_files(self, as_opened: bool) -> str:
        """A saved profile has no version of a DataFrame, so a drill-down from it goes by the files."""
        return "" if self.given is None else digest_input_files(self.given)


def _names_only_columns(condition: str | Column, frame: DataFrame) -> bool:
    if not (isinstance(condition, str) and names_only(condition, frame.columns)):
        return False
    if "." not in condition:
        return True
    try:  # The table or its alias may have the name of a struct, and then `a.b` means the column b.
        return frame.selectExpr(condition).sameSemantics(frame.alias(unique_prefix()).selectExpr(condition))
    except SPARK_ERRORS:
        return False


@dataclass(frozen=True, eq=False, kw_only=True)
class ParquetScan(Source):
    """Parquet files as Spark has listed them.

    Attributes:
        root: The file or the folder that is read.
        catalog_partitions: The partition columns that a catalog names. It may keep a partition in any folder, whatever
            its name. Without them, Spark takes partitions from the names of the folders.
    """

    root: str
    catalog_partitions: Sequence[str] = ()

    def last_change(self, until: datetime) -> datetime | None:
        if self.is_bare_scan and not self.copied_files:
            with suppress(AnalysisException):
                return newest_file_with_rows(self._whole_frame, until)
        return super().last_change(until)

    def _data_files(self) -> FileTable:
        frame = self.frame
        with asking_spark():
            for condition in self.filters:
                if self.catalog_partitions and names_only(condition, self.catalog_partitions):
                    frame = frame.where(condition)
            listed = map(without_file_scheme, input_files(frame.select("*")))
        uris = sorted(uri for uri in listed if not is_hidden(uri.rpartition("/")[2]))
        if len(uris) > _MOST_FILES:
            raise DirectReadUnsupported(f"the table has over {_MOST_FILES:,} files")
        check_storages(frame.sparkSession, uris)
        sizes = _sizes_now(uris)
        _check_listed_so(frame, sizes)
        keys = self.catalog_partitions or _folder_keys(Location(self.root, files=tuple(map(unquote, uris))))
        names = [column for column in frame.columns if column.lower() in map(str.lower, keys)]
        if not set(names) <= set(keys):
            raise DirectReadUnsupported("a partition's name differs from its column's in case")
        partitions = _partitions(frame, names, sizes) if keys else {parent_of(uri): {} for uri in uris}
        files = [
            DataFile(unquote(uri), size, partitions[parent_of(uri)])
            for uri, size in sizes.items()
            if size and parent_of(uri) in partitions
        ]
        return FileTable(files, stored_columns(frame.schema.json(), names, "none"))

    def _rows_of_files(self, files: Sequence[DataFile]) -> DataFrame:
        forms = {without_file_scheme(form) for file in files for form in uri_forms(file.path)}
        rows = self.frame.where(is_one_of(_URI, forms))
        if sorted(unquote(row[0]) for row in _first_rows(rows, ())) != sorted(file.path for file in files):
            raise DirectReadUnsupported("Spark names a file in a form that was not foreseen")
        return rows


def _folder_keys(location: Location) -> list[str]:
    layouts = {tuple(location.partition(file)) for file in location.one_file_per_folder()}
    if len(layouts) > 1:
        raise DirectReadUnsupported("the folders are not partitioned alike")
    return [key for layout in layouts for key in layout]


def _sizes_now(uris: Sequence[str]) -> dict[str, int]:
    found = file_sizes(list(map(unquote, uris)))
    if not all(unquote(uri) in found for uri in uris):
        raise DirectReadUnsupported(_STALE)
    return {uri: found[unquote(uri)] for uri in uris}


def _check_listed_so(frame: DataFrame, sizes: Mapping[str, int]) -> None:
    """Of a file that was written over, Spark reads only as many bytes as it once had, which may give no rows at all.

    It tests a filter on `_metadata` against its list of files while it plans, so this opens no file.
    """
    hashes = ", ".join(str(zlib.crc32(f"{uri} {size}".encode())) for uri, size in sizes.items()) or "-1"
    is_known = f"crc32(binary(concat({_URI}, ' ', string(_metadata.file_size)))) IN ({hashes})"
    with asking_spark():  # A view hides `_metadata`.
        unknown = frame.where(f"if({is_known}, false, isnull(raise_error('{_STALE}')))").select(F.lit(1))
        unknown.schema  # noqa: B018 (Connect resolves names only when asked)
    with asking_spark(_STALE):
        unknown.collect()


def _partitions(frame: DataFrame, names: Sequence[str], sizes: Mapping[str, int]) -> dict[str, Partition]:
    """Return the partition values that Spark gives the rows in each folder. A folder without rows may be left out."""
    largest = {parent_of(uri): uri for uri in sorted(sizes, key=sizes.__getitem__)}
    if not largest:
        return {}
    rows = _first_rows(frame.where(is_one_of(_URI, largest.values())), names)
    if len(largest) > len({parent_of(row[0]) for row in rows}):
        rows = _first_rows(frame, names)
    uris = {row[0] for row in rows}
    if not uris <= sizes.keys():
        raise DirectReadUnsupported(_STALE)
    if len(uris) < len(rows):
        raise DirectReadUnsupported("two partitions share a folder")
    return {parent_of(uri): dict(zip(names, values, strict=True)) for uri, *values in rows}


def _first_rows(frame: DataFrame, columns: Sequence[str]) -> list[Row]:
    """Return the URI of each file that has rows, and these columns of its first row as text."""
    values = (F.col(quote_name(name)).cast("string") for name in columns)
    with asking_spark():
        return frame.where("_metadata.row_index = 0").select(F.expr(_URI), *values).collect()


def as_bare_scan(source: Source) -> Source:
    """Return a DataFrame or a catalog's table as a bare scan, or else with the reason why it is not proved one."""
    try:
        if "_metadata" in map(str.lower, source.frame.columns):
            raise DirectReadUnsupported("the column _metadata hides the one in which Spark tells a row's file")
        if source.info.location:
            return _scan_of_table(source, source.frame, source.info.location)
        return _scan_of_dataframe(source)
    except DirectReadUnsupported as unsupported:
        return source.replace(why_not_direct=str(unsupported))


def _scan_of_table(source: Source, table: DataFrame, name: str) -> Source:
    """The source has some or all columns of the table. Spark lists its files anew for each scan, so it is volatile."""
    spark = source.frame.sparkSession
    entry = CatalogEntry.of(spark, quote_name(*split_name(name) or ()))
    if not (entry.location and entry.provider in ("parquet", "hive")):
        raise DirectReadUnsupported("the name is that of a view, or of a table that is not plain Parquet")
    entry.check_options()
    check_storage(spark, entry.location)
    # No read by path equals that of a catalog's partitions, so here the plan itself is the proof.
    if not (PlannedScan.of(table).is_alone and set(entry.partition_columns) <= set(table.columns)):
        raise DirectReadUnsupported(COMPUTED)
    root, partitions = entry.location, entry.partition_columns
    return ParquetScan(source.frame, source.info, Stability.VOLATILE, root=root, catalog_partitions=partitions)


def _scan_of_dataframe(source: Source) -> Source:
    frame, spark = source.frame, source.frame.sparkSession
    if not (paths := input_paths(frame)) or len(set(frame.columns)) < len(frame.columns):
        raise DirectReadUnsupported(COMPUTED)
    check_storage(spark, paths[0])
    scan = PlannedScan.of(frame)
    if scan.is_delta:
        table = DeltaSource.read_by(frame, scan.root, paths)
        return DeltaScan(select_like(table.frame, frame), source.info, Stability.DURABLE, given=frame, table=table)
    if scan.table:
        return _scan_of_table(source, find_same_rows(frame, map(spark.table, [scan.table])), scan.table)
    reads = islice(_reads_of(spark, scan.root, frame), 3 + _MOST_RELISTED // len(paths))
    if input_paths(find_same_rows(frame, reads)) != paths:
        raise DirectReadUnsupported(_STALE)
    # In Spark Connect a DataFrame keeps no list of files, and each scan may list them anew.
    stability = Stability.REPEATABLE if has_jvm(spark) else Stability.VOLATILE
    return ParquetScan(frame, source.info, stability, root=scan.root)


def _reads_of(spark: SparkSession, root: str, frame: DataFrame) -> Iterator[DataFrame]:
    """Yield the usual ways to read a Parquet path, the likeliest first. Each lists the files again."""
    path = without_file_scheme(root)
    forms = [path]  # Spark compares paths as they were typed.
    if path != root:
        forms += [root, f"file://{path}"]
    # These come last, since they fail if Spark has another working directory.
    if Path(path).is_relative_to(Path.cwd()):
        forms += [os.path.relpath(path), f"./{os.path.relpath(path)}"]
    plain, *others = (escape_glob(form) + ending for form in forms for ending in ("", "/"))
    yield spark.read.load(plain, "parquet", frame.schema)
    yield spark.read.load(plain, "parquet", frame.schema, mergeSchema="true")
    # If the frame is a choice of columns, only the files tell all of them, and that takes a job.
    yield (inferred := spark.read.load(plain, "parquet"))
    for form in others:
        yield spark.read.load(form, "parquet", frame.schema)
        if inferred.schema != frame.schema:
            yield spark.read.load(form, "parquet", inferred.schema)
