"""One version of a Delta table, replayed from its log as Delta's protocol lays down.

No SQL tells a file's partition values or its deletion vector, and the first question to Delta takes seconds.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
from msgspec import Struct

from spark_profiler.engine.files import filesystem
from spark_profiler.sources.direct.files import MOST_FILES, DirectReadUnsupported, doubting

MOST_COMMITS = 5000

# With these a data file is a plain Parquet file, and the log's folder has every commit. Any other may change that.
HARMLESS_FEATURES = {
    *("appendOnly", "invariants", "checkConstraints", "changeDataFeed", "generatedColumns", "allowColumnDefaults"),
    *("identityColumns", "deletionVectors", "rowTracking", "timestampNtz", "domainMetadata", "v2Checkpoint"),
    *("clustering", "inCommitTimestamp", "vacuumProtocolCheck", "checkpointProtection", "columnMapping"),
}

_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
_VERSIONED = re.compile(r"(?:\d{20}\.)?(\d{20})\.(?:json|compacted\.json|checkpoint.*\.(?:parquet|json))")
_IN_CHECKPOINT = [
    "add.path",
    "add.size",
    "add.partitionValues",
    "add.deletionVector",
    "metaData",
    "protocol",
    "sidecar",
]

_Texts = dict[str, str | None] | list[tuple[str, str | None]]  # Arrow gives a map as pairs


class _Vector(Struct, frozen=True, rename="camel"):
    storage_type: str
    path_or_inline_dv: str
    offset: int | None = None


class FileAction(Struct, rename="camel"):
    """`path` is URL-encoded."""

    path: str
    size: int | None = None
    data_change: bool = True
    partition_values: _Texts | None = None
    deletion_vector: _Vector | None = None


class Metadata(Struct, rename="camel"):
    id: str
    schema_string: str
    partition_columns: list[str]
    configuration: _Texts | None = None


class _Protocol(Struct, rename="camel"):
    min_reader_version: int
    reader_features: list[str] | None = None
    writer_features: list[str] | None = None


class _Info(Struct):
    operation: str | None = None


class Action(Struct, rename="camel"):
    add: FileAction | None = None
    remove: FileAction | None = None
    meta_data: Metadata | None = None
    protocol: _Protocol | None = None
    commit_info: _Info | None = None
    sidecar: Any = None


class Version(NamedTuple):
    number: int
    metadata: Metadata
    files: list[FileAction]


def commit_name(version: int) -> str:
    return f"{version:020}.json"


def actions_in(commit: bytes) -> list[Action]:
    return _DECODER.decode_lines(commit)


def newest_logged(root: str) -> int:
    """The highest version that any file of the log names. Its commit may be missing."""
    with doubting("the Delta log"):
        return _Log(root).newest


def replay(root: str, number: int | None) -> Version:
    """That version, or the newest."""
    files: dict[tuple[str, _Vector | None], FileAction] = {}
    metadata, protocol = None, None
    with doubting("the Delta log"):
        log = _Log(root)
        number = log.newest if number is None else number
        for action in log.actions(number):
            if action.sidecar:
                raise DirectReadUnsupported("the Delta checkpoint has sidecars")
            if action.add:
                files[action.add.path, action.add.deletion_vector] = action.add
            if action.remove and not files.pop((action.remove.path, action.remove.deletion_vector), None):
                raise DirectReadUnsupported(
                    "the Delta log removes a file that it does not hold"
                )  # perhaps under another spelling
            if len(files) > MOST_FILES:
                raise DirectReadUnsupported(f"the table has over {MOST_FILES:,} files")
            metadata, protocol = action.meta_data or metadata, action.protocol or protocol
    if not (metadata and protocol and protocol.min_reader_version <= 3):
        raise DirectReadUnsupported("the Delta protocol is unknown")
    if unknown := {*(protocol.reader_features or ()), *(protocol.writer_features or ())} - HARMLESS_FEATURES:
        raise DirectReadUnsupported(f"the table has the Delta feature {min(unknown)}")
    return Version(number, metadata, list(files.values()))


class _Log:
    def __init__(self, root: str) -> None:
        self._storage, self._folder = filesystem(f"{root}/_delta_log")
        names = [entry.base_name for entry in self._storage.get_file_info(pyarrow.fs.FileSelector(self._folder))]
        self._commits = {int(found[1]) for found in map(_COMMIT.fullmatch, names) if found}
        parts = defaultdict(list)
        for found in filter(None, map(_CHECKPOINT.fullmatch, names)):
            parts[int(found[1]), int(found[2] or 1)].append(found[0])
        self._checkpoints = {version: own for (version, count), own in parts.items() if len(own) == count}
        self.newest = max((int(found[1]) for found in map(_VERSIONED.fullmatch, names) if found), default=0)

    def actions(self, version: int) -> Iterator[Action]:
        start = max((number for number in self._checkpoints if number <= version), default=-1)
        commits = range(start + 1, version + 1)
        if version - start > MOST_COMMITS or not self._commits.issuperset([*commits, version]):
            raise DirectReadUnsupported("the Delta log has no plain checkpoint near that version")
        for name in self._checkpoints.get(start, ()):
            yield from self._checkpoint(name)
        for number in commits:
            with self._storage.open_input_stream(f"{self._folder}/{commit_name(number)}") as stream:
                yield from actions_in(stream.read())

    def _checkpoint(self, name: str) -> Iterable[Action]:
        with self._storage.open_input_file(f"{self._folder}/{name}") as stream:
            batch: pa.RecordBatch
            for batch in pq.ParquetFile(stream).iter_batches(columns=_IN_CHECKPOINT):
                yield from msgspec.convert(batch.to_pylist(), list[Action])


_DECODER = msgspec.json.Decoder(Action)
