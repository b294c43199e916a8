"""The one reader of Delta's log, which follows Delta's protocol.

No SQL tells a file's partition values, its deletion vector or the commit that touched it. And asking Delta anything
makes it rebuild the table's state, which takes longer than profiling a small append.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import unquote

import msgspec
import pyarrow.fs
from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.engine.files import filesystem
from spark_profiler.engine.paths import escape_glob
from spark_profiler.engine.storage import LocalStorage, storage_for
from spark_profiler.model.durations import from_micros
from spark_profiler.sources.delta.deletion_vectors import DeletionVector, relative_path
from spark_profiler.sources.direct.files import (
    MOST_FILES,
    DataFile,
    DirectReadUnsupported,
    FileTable,
    leave_errors_to_spark,
)
from spark_profiler.sources.direct.schema import ColumnMapping, stored_columns
from spark_profiler.sources.direct.tables import pyarrow_may_read
from spark_profiler.sources.location import without_file_scheme

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

MOST_COMMITS = 5000

# With these a data file is a plain Parquet file, and the log's folder has every commit. Any other may change that.
_HARMLESS_FEATURES = {
    *("appendOnly", "invariants", "checkConstraints", "changeDataFeed", "generatedColumns", "allowColumnDefaults"),
    *("identityColumns", "deletionVectors", "rowTracking", "timestampNtz", "domainMetadata", "v2Checkpoint"),
    *("clustering", "inCommitTimestamp", "vacuumProtocolCheck", "checkpointProtection", "columnMapping"),
}

# The direct route also takes these. They concern only writers, or columns that say so in the schema.
_READABLE_FEATURES = _HARMLESS_FEATURES | {
    *("typeWidening", "typeWidening-preview", "variantType", "variantType-preview", "collations", "collations-preview"),
    *("variantShredding", "variantShredding-preview", "icebergCompatV1", "icebergCompatV2", "icebergWriterCompatV1"),
    *("materializePartitionColumns", "liquid"),
}

_COMMIT = re.compile(r"(\d{20})\.json")
# A checkpoint is one file, or numbered parts, or else has a UUID in its name.
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|(\.[-\w]{36}))?\.(?:parquet|json)")
_VERSIONED = re.compile(r"(?:\d{20}\.)?(\d{20})\.(?:json|compacted\.json|checkpoint.*\.(?:parquet|json))")
_IN_CHECKPOINT = [
    *("add.path", "add.size", "add.partitionValues", "add.deletionVector"),
    *("metaData", "protocol", "sidecar.path"),
]
_ABSOLUTE = re.compile(r"/|[\w+.-]+:")
_READS_AT_ONCE, _MOST_VERSIONS_BACK = 16, 50

_Texts = dict[str, str | None] | list[tuple[str, str | None]]  # Arrow gives a map as pairs.


class _Vector(Struct, rename="camel"):
    storage_type: str
    path_or_inline_dv: str
    size_in_bytes: int
    cardinality: int
    offset: int | None = None

    def locate(self, root: str) -> DeletionVector:
        vector, text = DeletionVector(self.size_in_bytes, self.cardinality), self.path_or_inline_dv
        if self.storage_type == "i":
            return vector._replace(inline=text)
        if self.storage_type not in ("u", "p") or self.offset is None:
            raise DirectReadUnsupported("a deletion vector is stored in an unknown way")
        with leave_errors_to_spark("the Delta log"):
            path = _direct_path(text, root) if self.storage_type == "p" else f"{root}/{relative_path(text)}"
        return vector._replace(path=path, offset=self.offset)


class _Statistics(Struct, rename="camel"):
    num_records: int | None = None
    max_values: dict[str, object] | None = None


class FileAction(Struct, rename="camel"):
    """`path` is URL-encoded."""

    path: str
    size: int | None = None
    data_change: bool = True
    partition_values: _Texts | None = None
    deletion_vector: _Vector | None = None
    stats: str | None = None

    @property
    def key(self) -> tuple[object, ...]:
        """To the log, a file with another deletion vector is another file."""
        vector = self.deletion_vector
        return (self.path, vector.storage_type, vector.path_or_inline_dv, vector.offset) if vector else (self.path,)

    @property
    def is_empty(self) -> bool:
        """Whether its statistics prove that it has no rows."""
        return self._statistics().num_records == 0

    def _statistics(self) -> _Statistics:
        with leave_errors_to_spark("the Delta log"):
            return msgspec.json.decode(self.stats or "{}", type=_Statistics)

    def is_at_most(self, column: str, limit: int) -> bool:
        """Whether its statistics prove that no integer of a column is above the limit."""
        stats = self._statistics()
        largest = (stats.max_values or {}).get(column)
        return stats.num_records == 0 or (isinstance(largest, int) and largest <= limit)

    def data_file(self, root: str) -> DataFile:
        """It raises `DirectReadUnsupported` unless the log says plainly where the file and its deletion vector are."""
        row_mask = self.deletion_vector.locate(root) if self.deletion_vector else None
        partition = dict(self.partition_values or {})
        return DataFile(_direct_path(self.path, root), self.size or 1, partition, not row_mask, row_mask, self.stats)


def _direct_path(uri: str, root: str) -> str:
    """Return the path for pyarrow of a URI in the log. Those of a shallow clone lie outside its folder."""
    if not _ABSOLUTE.match(uri):
        return f"{root}/{unquote(uri)}"
    if uri.startswith("/") and not root.startswith("/"):
        raise DirectReadUnsupported("the Delta log has a path that does not name its storage")
    return unquote(without_file_scheme(uri))


class _Sidecar(Struct):
    path: str


class _Metadata(Struct, rename="camel"):
    id: str
    schema_string: str
    partition_columns: list[str]
    configuration: _Texts | None = None


class _Protocol(Struct, rename="camel"):
    min_reader_version: int
    reader_features: list[str] | None = None
    writer_features: list[str] | None = None


class _CommitInfo(Struct, rename="camel"):
    operation: str | None = None
    timestamp: object = None


class _Action(Struct, rename="camel"):
    add: FileAction | None = None
    remove: FileAction | None = None
    meta_data: _Metadata | None = None
    protocol: _Protocol | None = None
    commit_info: _CommitInfo | None = None
    sidecar: _Sidecar | None = None


class TableFeatures(NamedTuple):
    """The one decision whether a table's files are plain Parquet. It comes from the log or from DESCRIBE DETAIL."""

    names: frozenset[str]
    column_mapping: str
    partition_columns: tuple[str, ...]

    @classmethod
    def of(cls, names: Sequence[str], properties: _Texts | None, partition_columns: Sequence[str]) -> Self:
        mapping = dict(properties or {}).get("delta.columnMapping.mode") or "none"
        return cls(frozenset(names), mapping.lower(), tuple(partition_columns))

    @property
    def is_mapped(self) -> bool:
        return self.column_mapping != "none"

    @property
    def is_plain(self) -> bool:
        """Whether a file without a deletion vector holds the table's rows under the table's names."""
        return self.names <= _HARMLESS_FEATURES and not self.is_mapped

    @property
    def can_hide(self) -> bool:
        """Whether a file that stays in the table may come to give other rows."""
        return not self.is_plain or bool({"deletionVectors", "columnMapping"} & self.names)


class Snapshot(NamedTuple):
    """One version of a table. `schema` is JSON."""

    root: str
    version: int
    table_id: str
    schema: str
    features: TableFeatures
    files: list[FileAction]

    def paths(self) -> list[str] | None:
        """Those of its files, or None if only Delta can tell where some file is."""
        try:
            return [_direct_path(action.path, self.root) for action in self.files]
        except DirectReadUnsupported:
            return None

    def parquet_files(self) -> FileTable:
        """Return its files for the direct route."""
        modes: list[ColumnMapping] = ["none", "name", "id"] if "columnMapping" in self.features.names else ["none"]
        mapping = next((mode for mode in modes if mode == self.features.column_mapping), None)
        if mapping is None:
            raise DirectReadUnsupported("the table maps its columns in an unknown way")
        files = {file.path: file for file in (action.data_file(self.root) for action in self.files)}
        if len(files) < len(self.files):
            raise DirectReadUnsupported("the Delta log holds a file twice")
        columns = stored_columns(self.schema, self.features.partition_columns, mapping)
        return FileTable([files[path] for path in sorted(files)], columns)


class LogCommit(NamedTuple):
    """The hash of its content tells it from the commit with that number in a table that was made anew.

    `written_millis` is the time that its writer noted, which the protocol leaves to each writer.
    """

    version: int
    hash: str
    operation: str
    added: list[FileAction]
    removed: list[FileAction]
    alters_table: bool
    written_millis: object = None


class _Contents(NamedTuple):
    """What the log's folder holds. The newest version that any file names may lack its commit."""

    commits: set[int]
    checkpoints: dict[int, list[str]]
    newest: int


class DeltaLog:
    """The log of the table in the folder `root`, which is not URL-encoded.

    pyarrow reads it if it `is_direct`. Otherwise Spark does, if there is one, and then only `commits` can answer.
    """

    def __init__(self, root: str, is_direct: bool = True, spark: "SparkSession | None" = None) -> None:
        self.root, self.is_direct, self._spark = root, is_direct, spark
        self._folder = f"{root}/_delta_log"

    @classmethod
    def at(cls, spark: "SparkSession | None", root: str) -> Self:
        """The log as this Spark sees it. It is read directly if pyarrow is known to see the same storage."""
        if root.startswith("/"):
            return cls(root, not spark or isinstance(storage_for(spark, root), LocalStorage), spark)
        is_remote = "://" in root and not root.startswith("file:")
        return cls(root, is_remote and spark is not None and pyarrow_may_read(spark, root), spark)

    def snapshot(self, version: int | None = None, with_stats: bool = False) -> Snapshot:
        """That version or the newest, replayed. It raises `DirectReadUnsupported` if that is better left to Delta."""
        files: dict[tuple[object, ...], FileAction] = {}
        metadata, protocol = None, None
        with leave_errors_to_spark("the Delta log"):
            contents = self._list()
            version = contents.newest if version is None else version
            for action in self._actions_up_to(version, contents, with_stats):
                if action.add:
                    files[action.add.key] = action.add if with_stats else replace(action.add, stats=None)
                if action.remove and not files.pop(action.remove.key, None):
                    # The log may hold it under another form of its path.
                    raise DirectReadUnsupported("the Delta log removes a file that it does not hold")
                if len(files) > MOST_FILES:
                    raise DirectReadUnsupported(f"the table has over {MOST_FILES:,} files")
                metadata, protocol = action.meta_data or metadata, action.protocol or protocol
        if not (metadata and protocol and protocol.min_reader_version <= 3):
            raise DirectReadUnsupported("the Delta protocol is unknown")
        names = [*(protocol.reader_features or ()), *(protocol.writer_features or ())]
        if protocol.min_reader_version == 2:  # That version stands for this feature.
            names.append("columnMapping")
        features = TableFeatures.of(names, metadata.configuration, metadata.partition_columns)
        if unknown := features.names - _READABLE_FEATURES:
            raise DirectReadUnsupported(f"the table has the Delta feature {min(unknown)}")
        return Snapshot(self.root, version, metadata.id, metadata.schema_string, features, list(files.values()))

    def newest_version(self) -> int | None:
        """None if it cannot be told, which leaves the question to Delta. A checkpoint counts without its commit."""
        try:
            with leave_errors_to_spark("the Delta log"):
                return self._list().newest
        except DirectReadUnsupported:
            return None

    def commits(self, versions: Sequence[int]) -> list[LogCommit] | None:
        """None unless all can be read: they expire, and a catalog may forbid it."""
        if len(versions) > MOST_COMMITS:
            return None
        try:
            with leave_errors_to_spark("the Delta log"):
                contents = self._read_commits(versions) if self.is_direct else self._read_by_spark(versions)
                return [_parse_commit(version, content) for version, content in zip(versions, contents, strict=True)]
        except DirectReadUnsupported:
            return None

    def time_of(self, commit: LogCommit) -> datetime:
        """Delta goes by the time of the commit's file. A copy of the table renews that, so the writer's counts too."""
        storage, path = filesystem(f"{self._folder}/{commit_name(commit.version)}")
        with leave_errors_to_spark("the Delta log"):
            stored = from_micros(storage.get_file_info(path).mtime_ns // 1000)
        if isinstance(commit.written_millis, int):
            return min(stored, from_micros(commit.written_millis * 1000))
        return stored

    def backwards(self, start: int | None = None) -> Iterator[LogCommit]:
        """The commits from this version or the newest back, as far as they go without a gap."""
        if (newest := self.newest_version() if start is None else start) is None:
            return
        for version in range(newest, max(-1, newest - MOST_COMMITS), -1):
            if not (found := self.commits([version])):
                return
            yield found[0]

    def versions_with(self, newest: Snapshot, paths: Iterable[str]) -> Iterator[int]:
        """Yield the last run of recent versions whose files have the names of these. It is only a hint."""

        def names(paths: Iterable[str]) -> set[str]:
            return {path.rpartition("/")[2] for path in paths}

        differing, is_found = names(paths) ^ names(action.path for action in newest.files), False
        for version in range(newest.version, -1, -1)[:_MOST_VERSIONS_BACK]:
            if not differing:
                is_found = True
                yield version
            elif is_found:
                return
            for commit in self.commits([version]) or ():
                differing ^= names(one.path for one in commit.added) ^ names(one.path for one in commit.removed)

    def _list(self) -> _Contents:
        if not self.is_direct:
            raise DirectReadUnsupported("only Spark reaches the Delta log")
        storage, folder = filesystem(self._folder)
        names = [entry.base_name for entry in storage.get_file_info(pyarrow.fs.FileSelector(folder))]
        parts = defaultdict(list)
        for found in filter(None, map(_CHECKPOINT.fullmatch, names)):
            parts[int(found[1]), int(found[2] or 1), found[3]].append(found[0])
        return _Contents(
            {int(found[1]) for found in map(_COMMIT.fullmatch, names) if found},
            {version: own for (version, count, _), own in parts.items() if len(own) == count},
            max((int(found[1]) for found in map(_VERSIONED.fullmatch, names) if found), default=0),
        )

    def _actions_up_to(self, version: int, contents: _Contents, with_stats: bool) -> Iterator[_Action]:
        start = max((number for number in contents.checkpoints if number <= version), default=-1)
        commits = range(start + 1, version + 1)
        if version - start > MOST_COMMITS or not contents.commits.issuperset([*commits, version]):
            raise DirectReadUnsupported("the Delta log has no checkpoint near that version")
        columns = [*_IN_CHECKPOINT, "add.stats"] if with_stats else _IN_CHECKPOINT
        for name in contents.checkpoints.get(start, ()):
            for action in _read_checkpoint(f"{self._folder}/{name}", columns):
                if action.sidecar:
                    yield from _read_checkpoint(_direct_path(action.sidecar.path, f"{self._folder}/_sidecars"), columns)
                elif not action.remove:  # A checkpoint keeps those only for VACUUM.
                    yield action
        for content in self._read_commits(commits):
            yield from _DECODER.decode_lines(content)

    def _read_commits(self, versions: Sequence[int]) -> Iterator[bytes]:
        """Remote storage is slow to answer, so a few are asked for at once."""
        paths = [f"{self._folder}/{commit_name(version)}" for version in versions]
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            for start in range(0, len(paths), _READS_AT_ONCE):
                yield from pool.map(_read_whole, paths[start : start + _READS_AT_ONCE])

    def _read_by_spark(self, versions: Sequence[int]) -> list[bytes]:
        if not versions:
            return []
        if not self._spark:
            raise DirectReadUnsupported("there is no Spark to read the Delta log")

        from spark_profiler.engine.failures import SPARK_ERRORS

        paths = [escape_glob(f"{self._folder}/{commit_name(version)}") for version in versions]
        try:
            rows = self._spark.read.format("binaryFile").load(paths).select("path", "content").collect()
        except SPARK_ERRORS as error:
            raise DirectReadUnsupported("Spark cannot read the Delta log") from error
        found = {row.path.rpartition("/")[2]: bytes(row.content) for row in rows}
        return [found[name] for name in map(commit_name, versions) if name in found]


def _read_checkpoint(file: str, columns: list[str]) -> Iterator[_Action]:
    import pyarrow.parquet as pq

    if file.endswith(".json"):
        yield from _DECODER.decode_lines(_read_whole(file))
        return
    storage, path = filesystem(file)
    with storage.open_input_file(path) as stream:
        for batch in pq.ParquetFile(stream).iter_batches(columns=columns):
            yield from msgspec.convert(batch.to_pylist(), list[_Action])


def _read_whole(file: str) -> bytes:
    storage, path = filesystem(file)
    with storage.open_input_stream(path) as stream:
        return stream.read()


def commit_name(version: int) -> str:
    return f"{version:020}.json"


def _parse_commit(version: int, content: bytes) -> LogCommit:
    actions = _DECODER.decode_lines(content)
    return LogCommit(
        version,
        hashlib.sha256(content).hexdigest(),
        next((action.commit_info.operation for action in actions if action.commit_info), "") or "A commit",
        [action.add for action in actions if action.add],
        [action.remove for action in actions if action.remove],
        any(action.meta_data or action.protocol for action in actions),
        next((action.commit_info.timestamp for action in actions if action.commit_info), None),
    )


_DECODER = msgspec.json.Decoder(_Action)
