"""A table's files, and which of them have changed since a history last saw it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace
from pyspark.sql import Row, SparkSession

from spark_profiler.engine.failures import SPARK_ERRORS
from spark_profiler.engine.files import local_path
from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.session import time_zone
from spark_profiler.engine.storage import LocalStorage, escape_glob, exists_here, has_glob, storage_for
from spark_profiler.history.log import Commit, Log
from spark_profiler.history.manifest import DataFile, Layout, Manifest, Segment, file_id, intact, plain_path
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.sources.direct.delta_log import HARMLESS_FEATURES
from spark_profiler.sources.source import Source

# Commits that add rows, rearrange them or change settings. None hides a row of a file that stays.
_KEEPS_ROWS = """
    operation IN ('WRITE', 'STREAMING UPDATE') AND (isBlindAppend OR operationParameters['mode'] = 'Append')
    OR operation IN ('OPTIMIZE', 'VACUUM START', 'VACUUM END', 'COMPUTE STATS', 'CLUSTER BY', 'UPGRADE PROTOCOL')
    OR operation IN ('SET TBLPROPERTIES', 'UNSET TBLPROPERTIES', 'ADD CONSTRAINT', 'DROP CONSTRAINT')
"""


class Listing(NamedTuple):
    """`touched` files may give other rows than they did; None says that any may. `why` says what happened.

    If it `is_partial`, only the new files are listed, and the others are as they were.
    """

    layout: Layout
    files: Mapping[bytes, DataFile]
    touched: Collection[bytes] | None = ()
    why: str = ""
    is_partial: bool = False

    def usable(self, before: Manifest | None, has_timed_filter: bool) -> tuple[Sequence[Segment], str]:
        """The segments whose rows are as they were, and what has happened."""
        if not before:
            return (), "There were no stored states."
        if self.touched is None:
            return (), self.why
        if before.layout.schema != self.layout.schema:
            return (), "The schema changed."
        if before.layout.time_zone != self.layout.time_zone and (has_timed_filter or self.layout.has_timed_partitions):
            return (), "The time zone changed."
        kept = before.segments if self.is_partial else intact(before.segments, self.files, self.touched)
        if len(kept) < len(before.segments):
            return kept, f"{self.why or 'Files were removed.'} The files that shared their states were read again."
        return kept, "Only those are new." if self.unread(kept) else "No file has changed."

    def is_append(self, before: Manifest | None, has_timed_filter: bool) -> bool:
        """Whether all the rows of then are still there, as they were."""
        if not (before and self.touched is not None and before.layout.schema == self.layout.schema):
            return False
        return len(self.usable(before, has_timed_filter)[0]) == len(before.segments)

    def through_table(self) -> "Listing":
        """The same, with no file that may be read as plain Parquet."""
        return self._replace(files={one: DataFile(file.path) for one, file in self.files.items()})

    def unread(self, kept: Sequence[Segment]) -> dict[bytes, DataFile]:
        known = {file for segment in kept for file in segment.file_ids}
        return {one: file for one, file in self.files.items() if one not in known}


def unopened(spark: SparkSession, before: Manifest, target: str) -> Listing | None:
    """What can be told without opening a table on this machine, which takes seconds, and for CSV and JSON a scan."""
    layout = before.layout
    if str(local_path(target)) != layout.root or layout.source.options:
        return None
    known = {one for segment in before.segments for one in segment.file_ids}
    if layout.source.format == "delta":
        return _appended(spark, layout, known)
    with suppress(*SPARK_ERRORS):
        if {file_id(path, layout.root, *traits) for path, *traits in _files_under(spark, layout.root)} == known:
            return Listing(replace(layout, time_zone=time_zone(spark)), {}, is_partial=True)
    return None


def has_only_grown(spark: SparkSession | None, before: SourceInfo, after: SourceInfo) -> bool:
    """Whether a Delta table's log proves that no row was deleted or changed between two versions."""
    if before.version is None or after.version is None or before.table_id != after.table_id:
        return False
    if (commits := Log(spark, after.location).commits(range(before.version + 1, after.version + 1))) is None:
        return bool(spark and _keeps_all_rows(spark, _delta_name(after), before.version, after.version))
    return bool(commits) and not any(action.data_change for commit in commits for action in commit.removed)


def _appended(spark: SparkSession, layout: Layout, known: set[bytes]) -> Listing | None:
    """From the log alone, if all that has happened is that files were added."""
    if not layout.is_plain or layout.source.version is None:
        return None
    if not (found := Log(spark, layout.root).since(layout.source.version)):
        return None
    own, *commits = found
    if own.mark != layout.mark or any(commit.removed or commit.alters_table for commit in commits):
        return None
    files = _added(commits, layout.root)
    if not known.isdisjoint(files) or any(file.partition is None for file in files.values()):
        return None
    if len(files) < sum(len(commit.added) for commit in commits):  # Two paths differ only in their URL-encoding.
        return None
    last = found[-1]
    now = replace(
        layout, source=replace(layout.source, version=last.version), mark=last.mark, time_zone=time_zone(spark)
    )
    return Listing(now, files, is_partial=True)


def listed(snapshot: Source, before: Manifest | None) -> Listing | None:
    """None if the source is not made of files that can be told apart."""
    source = snapshot.info
    if (
        (snapshot.stability is Stability.DURABLE and not snapshot.list_files and source.format != "table")
        or snapshot.is_converted
        or source.where
        or "_metadata" in map(str.lower, snapshot.frame.columns)
    ):
        return None
    layout = Layout(
        replace(source, masked=()),
        snapshot.frame.schema.json(),
        time_zone(snapshot.frame.sparkSession),
        source.location,
    )
    if source.format == "delta":
        return _of_delta(snapshot, layout, before.layout if before else None)
    return _of_files(snapshot, layout) if source.format in ("parquet", "orc", "json", "csv") else None


def _of_files(snapshot: Source, layout: Layout) -> Listing | None:
    """A file that was written over has another size or time."""
    root = layout.root
    rows = _files_under(snapshot.frame.sparkSession, root)
    if snapshot.info.format != "csv":  # the snapshot has fixed its list
        read = set(map(plain_path, snapshot.frame.inputFiles()))
        rows = [row for row in rows if plain_path(row[0]) in read]
    files = {file_id(path, root, size, time): DataFile(unquote(path)) for path, size, time in rows}
    return Listing(layout, files, why="Files were replaced or removed.") if len(files) == len(rows) else None


def _files_under(spark: SparkSession, root: str) -> list[Row]:
    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    found = reader.load(escape_glob(root) if exists_here(root) and not has_glob(root) else root)
    return found.selectExpr("_metadata.file_path", "length", "unix_micros(modificationTime)").collect()


def _delta_name(source: SourceInfo) -> str:
    is_path = "/" in source.location and not source.table.schema
    return quote_name("delta", source.location) if is_path else quote_name(*split_name(source.location) or [])


def _of_delta(snapshot: Source, layout: Layout, before: Layout | None) -> Listing | None:
    spark, source = snapshot.frame.sparkSession, snapshot.info
    table = _delta_name(source)
    (detail,) = spark.sql(f"DESCRIBE DETAIL {table}").collect()
    features = set(detail.asDict().get("tableFeatures") or ())
    is_mapped = (detail.properties or {}).get("delta.columnMapping.mode", "none") != "none"
    root = detail.location or ""
    if root.startswith("file:") and isinstance(storage_for(spark, root), LocalStorage):
        root = root.removeprefix("file:")  # On a cluster, the bare path would mean its default storage.
    log, version = Log(spark, root), source.version or 0
    own = log.commits([version])
    layout = replace(
        layout,
        root=root,
        partition_columns=tuple(detail.partitionColumns),
        is_plain=bool(own) and features <= HARMLESS_FEATURES and not is_mapped and '"void"' not in layout.schema,
        can_hide=bool({"deletionVectors", "columnMapping"} & features)
        or is_mapped
        or not features <= HARMLESS_FEATURES,
        mark=own[0].mark if own else "",
    )
    is_bare = layout.is_plain and not (layout.partition_columns or layout.can_hide)
    paths = snapshot.frame.inputFiles()
    files = {file_id(path, root): DataFile(path, {} if is_bare and "%" not in path else None) for path in paths}
    if len(files) < len(paths) or not (files or snapshot.frame.isEmpty()):  # Spark lists them as best it can
        return None
    if not before or before.source.version is None:
        return Listing(layout, files)
    if before.source.table_id != source.table_id:
        return Listing(layout, files, None, "The table was made anew.")
    if before.mark and any(commit.mark != before.mark for commit in log.commits([before.source.version]) or ()):
        return Listing(layout, files, None, "The log is not the one that was read before, as in a restored copy.")

    first, last = sorted((before.source.version, version))
    can_hide = layout.can_hide or before.can_hide
    if (commits := log.commits(range(first + 1, last + 1))) is None:
        is_sure = not can_hide or _keeps_all_rows(spark, table, first, last)
        why = f"The log since version {first} has expired or cannot be read."
        return Listing(layout, files, () if is_sure else None, why)
    if can_hide and any(commit.alters_table for commit in commits) and (is_mapped or not before.is_plain):
        return Listing(layout, files, None, "The table was altered, so a column's name may now mean another.")
    changing = [commit for commit in commits if commit.removed]
    why = "".join(f"{commit.operation} in version {commit.version} changed files." for commit in changing[-1:])
    touched = {file_id(action.path, root) for commit in commits for action in (*commit.added, *commit.removed)}
    if version < before.source.version:
        return Listing(layout, files, touched, f"Version {version} is older than the last one profiled.")
    added = _added(commits, root)
    if not added.keys() <= files.keys():
        return Listing(layout, files, None, "The log does not name the files as Spark does.")
    return Listing(layout, files | added if layout.is_plain else files, touched, why)


def _added(commits: Sequence[Commit], root: str) -> dict[bytes, DataFile]:
    """Those that are still there."""
    files: dict[bytes, DataFile] = {}
    for commit in commits:
        for action in commit.removed:
            files.pop(file_id(action.path, root), None)
        for action in commit.added:
            path = unquote(action.path)
            whole = path if path.startswith("/") or ":/" in action.path else f"{root}/{path}"
            files[file_id(action.path, root)] = DataFile(
                whole, None if action.deletion_vector else dict(action.partition_values or {})
            )
    return files


def _keeps_all_rows(spark: SparkSession, table: str, first: int, last: int) -> bool:
    """Whether Delta's own history proves that no commit after `first`, up to `last`, deleted or changed a row."""
    try:
        commits = spark.sql(f"DESCRIBE HISTORY {table}").where(f"version > {first} AND version <= {last}")
        return commits.where(_KEEPS_ROWS).count() == last - first
    except SPARK_ERRORS:
        return False  # Without the proof, all rows are read again.
