"""Telling whether a table's files are still those that were profiled. A Delta table has its version for that."""

import hashlib
from pathlib import Path

from msgspec.structs import replace
from pyspark.sql import SparkSession

from spark_profiler.engine.files import local_path
from spark_profiler.engine.storage import LocalStorage, storage_for, unreadable
from spark_profiler.model.sources import SourceInfo
from spark_profiler.sources.source import Source


def with_files_digest(snapshot: Source) -> Source:
    """The snapshot, whose source now records the state of its files if it has any."""
    if snapshot.info.format not in ("parquet", "orc", "json", "csv"):
        return snapshot
    digest = _files_digest(snapshot.frame.sparkSession, snapshot.info.location)
    return snapshot.replace(info=replace(snapshot.info, files_digest=digest))


def have_files_changed(spark: SparkSession, source: SourceInfo) -> bool:
    return bool(source.files_digest) and _files_digest(spark, source.address or "") != source.files_digest


def _files_digest(spark: SparkSession, location: str) -> str:
    """A hash of the data files' names, sizes and times of modification."""
    storage, digest = storage_for(spark, location), hashlib.sha256()
    if isinstance(storage, LocalStorage):
        try:
            for file in storage.files(str(local_path(location))):
                status = Path(file).stat()
                if status.st_size:  # An empty file is a flag, and holds no rows.
                    digest.update(repr((file, status.st_size, status.st_mtime_ns)).encode())
        except OSError as error:
            raise unreadable(error) from error
    else:
        # Spark has these three from its listing, and opens no file for them.
        files = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(location)
        (summed,) = files.where("length > 0").selectExpr("bit_xor(xxhash64(path, length, modificationTime))").collect()
        digest.update(repr(summed[0]).encode())
    return digest.hexdigest()[:16]
