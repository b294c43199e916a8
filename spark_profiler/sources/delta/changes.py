"""Which files of a Delta table have changed between two versions, and reading only those."""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_

from msgspec.structs import replace
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.control import input_files
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.session import time_zone
from spark_profiler.engine.storage import LocalStorage, storage_for
from spark_profiler.model.sql import text_constant
from spark_profiler.sources.delta.describe import describe_detail, keeps_all_rows
from spark_profiler.sources.delta.log import DeltaLog, LogCommit, Snapshot, TableFeatures
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported
from spark_profiler.sources.listing import FileRows, Listing, TableLayout, file_id
from spark_profiler.sources.location import Location, without_file_scheme


def list_appended(spark: SparkSession, before: TableLayout, known: Collection[bytes]) -> Listing | None:
    """The new files from the log alone, if all that has happened is that files were added."""
    if not before.is_plain or before.source.version is None:
        return None
    log = DeltaLog.at(spark, before.root)
    newest = log.newest_version()
    if newest is None or not (found := log.commits(range(before.source.version, newest + 1))):
        return None
    own, *commits = found
    if own.hash != before.commit_hash or any(commit.removed or commit.alters_table for commit in commits):
        return None
    files = _added_files(commits, before.root)
    if files is None or any(one in known or not file.is_plain for one, file in files.items()):
        return None
    if len(files) < sum(len(commit.added) for commit in commits):  # Two paths differ only in their URL-encoding.
        return None
    info = replace(before.source, version=found[-1].version)
    layout = replace(before, source=info, commit_hash=found[-1].hash, time_zone=time_zone(spark))
    return Listing(layout, files, is_partial=True)


def list_changes(
    frame: DataFrame, table: str, snapshot: Snapshot | None, layout: TableLayout, before: TableLayout | None
) -> Listing | None:
    """The files of the version that `frame` reads, and those that the commits since `before` touched."""
    spark, version = frame.sparkSession, layout.source.version or 0
    root, features = (snapshot.root, snapshot.features) if snapshot else _root_and_features(spark, table)
    log = DeltaLog.at(spark, root)
    own = log.commits([version])
    layout = replace(
        layout,
        root=root,
        partition_columns=features.partition_columns,
        is_plain=bool(own) and features.is_plain and '"void"' not in layout.schema,
        can_hide=features.can_hide,
        commit_hash=own[0].hash if own else "",
    )
    # Only the paths are taken. They are enough where a file has no partition values and no deletion vector.
    is_bare = layout.is_plain and not (layout.partition_columns or layout.can_hide)
    paths = snapshot.paths() if snapshot else None
    if paths is None:  # For this, Delta must rebuild the table's state.
        paths = input_files(frame)
    files = {file_id(path, root): DataFile(path, is_plain=is_bare and "%" not in path) for path in paths}
    if len(files) < len(paths) or not (files or frame.isEmpty()):  # Spark lists them as best it can.
        return None
    if not before or before.source.version is None:
        return Listing(layout, files)
    if before.source.table_id != layout.source.table_id:
        return Listing(layout, files, None, "The table was made anew.")
    if before.commit_hash and any(one.hash != before.commit_hash for one in log.commits([before.source.version]) or ()):
        return Listing(layout, files, None, "The log is not the one that was read before, as in a restored copy.")

    first, last = sorted((before.source.version, version))
    can_hide = layout.can_hide or before.can_hide
    if (commits := log.commits(range(first + 1, last + 1))) is None:
        is_sure = not can_hide or keeps_all_rows(spark, table, first, last)
        why = f"The log since version {first} has expired or cannot be read."
        return Listing(layout, files, () if is_sure else None, why)
    if can_hide and any(commit.alters_table for commit in commits) and (features.is_mapped or not before.is_plain):
        return Listing(layout, files, None, "The table was altered, so a column's name may now mean another.")
    touched = {file_id(action.path, root) for commit in commits for action in (*commit.added, *commit.removed)}
    if version < before.source.version:
        return Listing(layout, files, touched, f"Version {version} is older than the last one profiled.")
    added = _added_files(commits, root)
    if added is None or not added.keys() <= files.keys():
        return Listing(layout, files, None, "The log does not name the files as Spark does.")
    changing = next((commit for commit in reversed(commits) if commit.removed), None)
    why = f"{changing.operation} in version {changing.version} changed files." if changing else ""
    return Listing(layout, files | added if layout.is_plain else files, touched, why)


def read_partitions(frame: DataFrame, listing: Listing, wanted: Collection[bytes]) -> FileRows:
    """The rows of the partitions that hold the wanted files.

    Delta skips files by partition, but not by path. Folders name partitions only by custom, so that is checked.
    """
    layout, everything = listing.layout, FileRows(frame, len(listing.files), has_others=True)
    if not layout.partition_columns:
        return everything
    partitions = [Location(layout.root).partition(listing.files[one].path) for one in wanted]
    tests = []
    for name in layout.partition_columns:
        seen = {partition.get(name) for partition in partitions}
        column, kind = F.col(quote_name(name)), frame.schema[name].dataType.simpleString()
        texts = (F.expr(f"try_cast({text_constant(text)} AS {kind})") for text in seen if text is not None)
        tests.append(column.isin(list(texts)) | (column.isNull() & F.lit(None in seen)))
    narrowed = frame.where(reduce(and_, tests))
    found = {file_id(path, layout.root) for path in input_files(narrowed)}
    return FileRows(narrowed, len(found), has_others=True) if found.issuperset(wanted) else everything


def _root_and_features(spark: SparkSession, table: str) -> tuple[str, TableFeatures]:
    detail = describe_detail(spark, table)
    # On a cluster, the bare path would mean its default storage.
    is_here = detail.root.startswith("file:") and isinstance(storage_for(spark, detail.root), LocalStorage)
    return without_file_scheme(detail.root) if is_here else detail.root, detail.features


def _added_files(commits: Sequence[LogCommit], root: str) -> dict[bytes, DataFile] | None:
    """The files that these commits added, and that are still there after them. None if some cannot be located."""
    files: dict[bytes, DataFile] = {}
    for commit in commits:
        for action in commit.removed:
            files.pop(file_id(action.path, root), None)
        for action in commit.added:
            try:
                files[file_id(action.path, root)] = action.data_file(root)._replace(stats=None)
            except DirectReadUnsupported:
                return None
    return files
