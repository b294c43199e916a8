"""What a history remembers of a table, besides the states: which files each of those was made from."""

import hashlib
import json
import re
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec import Struct
from pyspark.sql.types import StructType, TimestampType

from spark_profiler.history.formats import Formats, Tried
from spark_profiler.model.sources import SourceInfo

_ID_BYTES = 12
_MOST_SEGMENTS, _MOST_STATES = 256, 8192


class Layout(Struct, frozen=True):
    """How a table's files are read. If it `is_plain`, a Delta table's new files can be read as Parquet.

    In one that `can_hide`, by deletion vectors or column mapping, a file may give other rows than it did.
    `mark` is that of the commit that was read. The time zone decides what a filter picks, and what a partition's
    timestamp means.
    """

    source: SourceInfo
    schema: str
    time_zone: str
    root: str = ""
    partition_columns: tuple[str, ...] = ()
    is_plain: bool = False
    can_hide: bool = False
    mark: str = ""

    @property
    def fields(self) -> StructType:
        return StructType.fromJson(json.loads(self.schema))

    @property
    def has_timed_partitions(self) -> bool:
        """Of plain files any timestamp may be one."""
        timed = {field.name for field in self.fields if field.dataType == TimestampType()}
        return bool(timed & set(self.partition_columns) if self.source.format == "delta" else timed)


class Segment(Struct, frozen=True):
    """Files that share their states. `tried` has, for the columns that overflowed there, each request's matches.

    `elements` has the count of each column inside an array or a map. A lost state of one shows only by that.
    """

    id: str
    files: bytes
    rows: int = 0
    tried: dict[int, list[Tried]] = {}
    elements: dict[int, int] = {}

    @property
    def file_ids(self) -> list[bytes]:
        return [self.files[start : start + _ID_BYTES] for start in range(0, len(self.files), _ID_BYTES)]


class Manifest(Struct, frozen=True):
    """`requests` is a hash of all that the states depend on besides the rows. `formats` go by column."""

    layout: Layout
    requests: str
    segments: tuple[Segment, ...]
    formats: dict[int, list[Formats]]


def read_manifest(stored: bytes) -> Manifest | None:
    """None if it is damaged. The table is then read whole, as if it had no states."""
    try:
        manifest = msgspec.msgpack.decode(stored, type=Manifest)
        StructType.fromJson(json.loads(manifest.layout.schema))
        for segment in manifest.segments:
            if segment.id:
                uuid.UUID(segment.id)
        in_parts = [tried for segment in manifest.segments for each in segment.tried.values() for tried in each]
        in_total = [tried for each in manifest.formats.values() for formats in each for tried in formats.tried]
        for tried in (*in_parts, *in_total):
            tried.on(tried.regexes)
    except Exception:  # PySpark raises errors of many kinds for a schema that it cannot read.
        return None
    return None if any(len(segment.files) % _ID_BYTES for segment in manifest.segments) else manifest


class DataFile(NamedTuple):
    """`path` is not URL-encoded, as far as is known. A Delta file with a `partition` can be read as Parquet."""

    path: str
    partition: Mapping[str, str | None] | None = None


def plain_path(path: str) -> str:
    """The same for every spelling that Spark and Delta have of it."""
    while (decoded := unquote(path)) != path:
        path = decoded
    return re.sub(r"^\w+:(//[^/]*)?", "", path)


def file_id(path: str, root: str, *traits: object) -> bytes:
    """A hash, since a partition's folder may name a masked value."""
    relative = plain_path(path).removeprefix(plain_path(root) + "/")
    return hashlib.blake2b(repr((relative, *traits)).encode(), digest_size=_ID_BYTES).digest()


def intact(segments: Iterable[Segment], files: Collection[bytes], touched: Collection[bytes]) -> list[Segment]:
    return [one for one in segments if all(file in files and file not in touched for file in one.file_ids)]


def in_segments(files: Mapping[bytes, DataFile], columns: int) -> list[Sequence[bytes]]:
    """A segment for each partition, so that a change to one spares the others. Neighbours share if they are many."""
    folders: dict[str, list[bytes]] = {}
    for one, file in sorted(files.items(), key=lambda item: item[1].path):
        folders.setdefault(file.path.rpartition("/")[0], []).append(one)
    most = max(1, min(_MOST_SEGMENTS, _MOST_STATES // max(columns, 1)))
    units = list(folders.values())
    step = -(-len(units) // most) if units else 1
    return [[one for unit in units[start : start + step] for one in unit] for start in range(0, len(units), step)]
