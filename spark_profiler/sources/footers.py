"""Parquet and ORC files, grouped by the schema in their footers."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.files import filesystem
from spark_profiler.engine.storage import escape_glob
from spark_profiler.sources.direct.files import corrupt_file, is_corruption
from spark_profiler.sources.parquet_types import FileSchema, schema_of

_SPARKS_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_ORC_TAIL_BYTES = 4 << 20


class FileGroup(NamedTuple):
    """Files with one schema.

    ORC has only `noted_schema`, a text. In Parquet that is where Spark notes its own types, such as its intervals.
    """

    files: list[str]
    schema: FileSchema | None
    noted_schema: str = ""


def groups_by_pyarrow(files: Sequence[str], file_format: str) -> list[FileGroup] | None:
    """None if pyarrow cannot read a footer that Spark may. It is many times as fast as Spark at this."""
    groups = _Groups(file_format)
    for file in files:
        try:
            storage, path = filesystem(file.removeprefix("file://"))
            with storage.open_input_file(path) as stream:
                if stream.size() or file_format == "parquet":  # Hive leaves empty ORC files, which are valid
                    groups.add(file, stream)
        except (OSError, pa.ArrowException) as error:
            if is_corruption(error):
                raise corrupt_file(file, error) from None
            return None
    return groups.found


def groups_by_spark(spark: SparkSession, files: Sequence[str], file_format: str) -> list[FileGroup]:
    """The same where only Spark reaches the files. It reads each one whole, so this is the last resort."""
    content = F.col("content")
    if file_format == "parquet":
        # The file ends with its footer, the footer's length in four bytes, and four more.
        length = F.conv(F.hex(F.concat(*(F.substring(content, -place, 1) for place in (5, 6, 7, 8)))), 16, 10)
        size = length.cast("long") + 8
    else:
        size = F.lit(_ORC_TAIL_BYTES)
    size = F.least(size, F.length(content)).cast("int")
    tails = spark.read.format("binaryFile").load(list(map(escape_glob, files)))
    tails = tails.select("path", content.substr(-size, size).alias("tail"))
    keyed = tails.mapInArrow(partial(_keyed, file_format), "key string, path string, tail binary")
    groups = _Groups(file_format)
    for row in keyed.groupBy("key").agg(F.collect_list("path").alias("paths"), F.max("tail").alias("tail")).collect():
        first, *others = sorted(row.paths)
        groups.add(first, pa.BufferReader(bytes(row.tail))).files.extend(others)
    return sorted(groups.found, key=lambda group: group.files[0])


def _keyed(file_format: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each file with a key for its schema. Only a task's first file of each schema takes its footer along."""
    groups = _Groups(file_format)
    for batch in batches:
        rows = []
        for path, tail in zip(batch[0].to_pylist(), batch[1], strict=True):
            group = groups.add(path, pa.BufferReader(tail.as_buffer()))
            key = hashlib.sha256(repr((group.schema, group.noted_schema)).encode()).hexdigest()
            rows.append({"key": key, "path": path, "tail": tail.as_py() if len(group.files) == 1 else None})
        yield pa.RecordBatch.from_pylist(
            rows, pa.schema({"key": pa.string(), "path": pa.string(), "tail": pa.binary()})
        )


class _Groups:
    """Footers are compared as they are, since making a `FileSchema` of each would take long."""

    def __init__(self, file_format: str) -> None:
        self.found: list[FileGroup] = []
        self._traits: list[object] = []
        self._is_parquet = file_format == "parquet"

    def add(self, file: str, stream: pa.NativeFile) -> FileGroup:
        """Puts the file in its group, which it returns."""
        if not self._is_parquet:
            from pyarrow import orc

            columns = orc.ORCFile(stream).schema
            return self._add(file, columns, lambda: FileGroup([], None, repr(list(columns))))
        footer = pq.read_metadata(stream)
        noted = (footer.metadata or {}).get(_SPARKS_SCHEMA, b"")
        # Parquet's schemas are equal whatever their structs are called, and Arrow's are not.
        traits = footer.schema, footer.schema.to_arrow_schema(), noted
        return self._add(file, traits, lambda: FileGroup([], schema_of(footer), noted.decode(errors="replace")))

    def _add(self, file: str, traits: object, new_group: Callable[[], FileGroup]) -> FileGroup:
        try:
            group = self.found[self._traits.index(traits)]
        except ValueError:
            group = new_group()
            self._traits.append(traits)
            self.found.append(group)
        group.files.append(file)
        return group
