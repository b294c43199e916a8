"""The sizes and times of a location's files, by which a change to them shows."""

import hashlib
import os
from contextlib import suppress
from functools import reduce
from operator import xor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from spark_profiler.engine.files import local_path
from spark_profiler.engine.storage import LocalStorage, escape_glob, storage_for, unreadable
from spark_profiler.sources.location import Location, without_file_scheme

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


class FileStat(NamedTuple):
    path: str
    size: int
    modified_micros: int


class FileStats(NamedTuple):
    """Saved profiles hold the digest, so the way in which it is made must stay. Empty files are left out."""

    files: list[FileStat]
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


def input_paths(frame: "DataFrame") -> list[str]:
    """The files that Spark says a DataFrame reads. There are none if it will not tell."""
    from spark_profiler.engine.failures import SPARK_ERRORS

    try:
        uris = frame.select("*").inputFiles()  # A frame keeps the plan of its first use, with Delta's files of then.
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
            files.append(FileStat(path, status.st_size, status.st_mtime_ns // 10**6 * 1000))
    return FileStats(files, digest.hexdigest()[:16])


def _stat_by_spark(spark: "SparkSession", location: Location) -> FileStats:
    """Spark has all of this from its listing, and opens no file for it."""
    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    found = reader.load(escape_glob(location.path) if location.is_literal else location.path).where("length > 0")
    columns = "_metadata.file_path", "length", "unix_micros(modificationTime)"
    rows = found.selectExpr(*columns, "xxhash64(path, length, modificationTime)").collect()
    combined = reduce(xor, (row[3] for row in rows)) if rows else None
    files = [FileStat(unquote(path), size, micros) for path, size, micros, _ in rows]
    return FileStats(files, hashlib.sha256(repr(combined).encode()).hexdigest()[:16])
