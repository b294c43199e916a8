"""A table's files, and which of them have changed since an earlier look at it."""

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import reduce
from operator import xor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from msgspec import Struct

from spark_profiler.engine.control import input_files
from spark_profiler.engine.files import local_path
from spark_profiler.engine.paths import escape_glob
from spark_profiler.engine.storage import LocalStorage, storage_for, unreadable
from spark_profiler.model.durations import from_micros, to_micros
from spark_profiler.model.sources import SourceInfo
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.location import Location, normalise_path, without_file_scheme

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row, SparkSession
    from pyspark.sql.types import StructType

FILE_ID_BYTES = 12


class TableLayout(Struct, frozen=True, rename={"commit_hash": "mark"}):
    """How a table's files were read. A history stores this, so the encoded names of its fields must stay.

    Attributes:
        source: The table, and its version if it has a log.
        schema: Its columns, as Spark's JSON.
        time_zone: The session's, which decides what a filter picks and what a partition's timestamp means.
        root: Its folder or pattern.
        partition_columns: Those that its log names.
        is_plain: The files that a Delta table gains can be read as Parquet.
        can_hide: By deletion vectors or column mapping, a file may come to give other rows than it did.
        commit_hash: That of the Delta commit that was read.
    """

    source: SourceInfo
    schema: str
    time_zone: str
    root: str = ""
    partition_columns: tuple[str, ...] = ()
    is_plain: bool = False
    can_hide: bool = False
    commit_hash: str = ""

    @property
    def fields(self) -> "StructType":
        from pyspark.sql.types import StructType

        return StructType.fromJson(json.loads(self.schema))

    @property
    def has_timed_partitions(self) -> bool:
        """Whether a partition column is a timestamp. Without a log that names them, any timestamp may be one."""
        timed = {field["name"] for field in json.loads(self.schema)["fields"] if field["type"] == "timestamp"}
        return bool(timed if self.source.version is None else timed & set(self.partition_columns))


class Listing(NamedTuple):
    """A table's files by their ids, compared with an earlier layout.

    Attributes:
        layout: How the files are read now.
        files: All of them, or only the new ones if the listing is partial.
        touched: The files that may give other rows than they did. None says that any may.
        why: What happened, as a sentence.
        is_partial: The table was not opened, and the files that are not listed are as they were.
    """

    layout: TableLayout
    files: Mapping[bytes, DataFile]
    touched: Collection[bytes] | None = ()
    why: str = ""
    is_partial: bool = False

    def is_read_as_parquet(self, wanted: Collection[DataFile]) -> bool:
        """Whether these files are read by their paths, and not through the table."""
        is_all = not self.is_partial and len(wanted) == len(self.files)
        return not is_all and all(file.is_plain for file in wanted)

    def through_table(self) -> "Listing":
        """The same listing, with no file that may be read by its path."""
        return self._replace(files={one: file._replace(is_plain=False) for one, file in self.files.items()})


class FileRows(NamedTuple):
    """The rows of some of a table's files. The frame still has Spark's `_metadata` column.

    Attributes:
        frame: The rows.
        files_opened: How many files Spark opens for them.
        has_others: The frame may also hold rows of files that were not asked for.
        lacks: The partition columns that are not in the frame, and whose values the listing has.
    """

    frame: "DataFrame"
    files_opened: int
    has_others: bool = False
    lacks: tuple[str, ...] = ()


def file_id(path: str, root: str, *traits: object) -> bytes:
    """A file's id in a listing. It is a hash, since a partition's folder may name a masked value."""
    relative = normalise_path(path).removeprefix(normalise_path(root) + "/")
    return hashlib.blake2b(repr((relative, *traits)).encode(), digest_size=FILE_ID_BYTES).digest()


class FileStats(NamedTuple):
    """Saved profiles hold the digest, so the way in which it is made must stay.

    `files` has the path, the size and the microsecond of the last change, of each file that is not empty.
    """

    files: list[tuple[str, int, int]]
    digest: str


def stat_files(spark: "SparkSession", location: Location) -> FileStats:
    if isinstance(storage_for(spark, location.path), LocalStorage):
        return _stat_locally(location)
    return _stat_by_spark(spark, location)


def stat_anew(spark: "SparkSession", path: str) -> FileStats:
    """The same for the files that are at a path now."""
    storage = storage_for(spark, path)
    if isinstance(storage, LocalStorage):
        path = str(local_path(path))
    return stat_files(spark, Location.listing(storage, path))


def newest_file_with_rows(frame: "DataFrame", until: datetime) -> datetime | None:
    """The last time, up to `until`, at which a file with rows was written. An empty load may leave one without.

    Spark raises an `AnalysisException` if the DataFrame does not tell the file of each row.
    """
    times = frame.selectExpr("unix_micros(_metadata.file_modification_time) AS micros")
    micros = times.where(f"micros <= {to_micros(until)}").selectExpr("max(micros)").collect()[0][0]
    return None if micros is None else from_micros(micros)


def input_paths(frame: "DataFrame") -> list[str]:
    """The files that Spark says a DataFrame reads. There are none if it will not tell."""
    from spark_profiler.engine.failures import SPARK_ERRORS

    try:
        uris = input_files(frame.select("*"))  # A frame keeps the plan of its first use, with Delta's files of then.
    except SPARK_ERRORS:
        return []
    return sorted(unquote(without_file_scheme(uri)) for uri in uris)


def digest_input_files(frame: "DataFrame") -> str:
    """A digest of those files, which is empty if there are none.

    A write gives its files new names. A file on this machine that is written over also shows by its size and time.
    """
    paths = input_paths(frame)
    digest = hashlib.sha256(repr(paths).encode())
    for path in paths:
        with suppress(OSError):  # A file that is elsewhere, or gone, adds nothing.
            status = Path(path).stat()
            digest.update(repr((status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:16] if paths else ""


def _stat_locally(location: Location) -> FileStats:
    files, digest = [], hashlib.sha256()
    for path in map(without_file_scheme, location.files):
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path for each of many files is slow)
        except OSError as error:
            raise unreadable(error) from error
        if status.st_size:
            digest.update(repr((path, status.st_size, status.st_mtime_ns)).encode())
            # Spark knows the time to the millisecond, and a file must have one id whoever lists it.
            files.append((path, status.st_size, status.st_mtime_ns // 10**6 * 1000))
    return FileStats(files, digest.hexdigest()[:16])


def _stat_by_spark(spark: "SparkSession", location: Location) -> FileStats:
    """Spark opens no file for this, but it asks for the status of each, unless our own listing has told those."""
    if location.statuses is None:
        reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
        found = reader.load(escape_glob(location.path) if location.is_literal else location.path).where("length > 0")
        columns = "_metadata.file_path", "length", "unix_micros(modificationTime)"
        rows = found.selectExpr(*columns, "xxhash64(path, length, modificationTime)").collect()
        files = [(unquote(path), size, micros) for path, size, micros, _ in rows]
    else:
        files = [(path, size, millis * 1000) for path, (size, millis) in location.statuses.items() if size]
        rows = _hash_statuses(spark, files) if files else []
    combined = reduce(xor, (row[-1] for row in rows)) if rows else None
    return FileStats(files, hashlib.sha256(repr(combined).encode()).hexdigest()[:16])


def _hash_statuses(spark: "SparkSession", files: list[tuple[str, int, int]]) -> list["Row"]:
    from spark_profiler.engine.driver_rows import frame_of_table

    table = pa.table(list(zip(*files, strict=True)), names=["path", "length", "micros"])
    return frame_of_table(spark, table).selectExpr("xxhash64(path, length, micros)").collect()
