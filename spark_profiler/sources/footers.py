"""Parquet and ORC files, grouped by the schema in their footers."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, SparkSession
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


class Footers(ABC):
    """Gathers the files of one format into groups. It compares raw footers, since a `FileSchema` is slow to make."""

    gives_schemas: ClassVar[bool]
    """Whether its groups have a `schema`."""
    allows_empty_files: ClassVar[bool]

    def __init__(self) -> None:
        self.groups: list[FileGroup] = []
        self._traits: list[object] = []

    @abstractmethod
    def add(self, file: str, stream: pa.NativeFile) -> FileGroup:
        """Put the file in its group, and return that."""

    @staticmethod
    @abstractmethod
    def tail_bytes(content: Column) -> Column:
        """How many of a file's last bytes hold its footer."""

    @classmethod
    def by_pyarrow(cls, files: Sequence[str]) -> list[FileGroup] | None:
        """None if pyarrow cannot read a footer that Spark may. It is many times as fast as Spark at this."""
        footers = cls()
        for file in files:
            try:
                storage, path = filesystem(file.removeprefix("file://"))
                with storage.open_input_file(path) as stream:
                    if stream.size() or not cls.allows_empty_files:
                        footers.add(file, stream)
            except (OSError, pa.ArrowException) as error:
                if is_corruption(error):
                    raise corrupt_file(file, error) from None
                return None
        return footers.groups

    @classmethod
    def by_spark(cls, spark: SparkSession, files: Sequence[str]) -> list[FileGroup]:
        """The same where only Spark reaches the files. It reads each one whole, so this is the last resort."""
        content = F.col("content")
        size = F.least(cls.tail_bytes(content), F.length(content)).cast("int")
        tails = spark.read.format("binaryFile").load(list(map(escape_glob, files)))
        tails = tails.select("path", content.substr(-size, size).alias("tail"))
        keyed = tails.mapInArrow(cls._with_keys, "key string, path string, tail binary").groupBy("key")
        footers = cls()
        for row in keyed.agg(F.collect_list("path").alias("paths"), F.max("tail").alias("tail")).collect():
            first, *others = sorted(row.paths)
            footers.add(first, pa.BufferReader(bytes(row.tail))).files.extend(others)
        return sorted(footers.groups, key=lambda group: group.files[0])

    @classmethod
    def _with_keys(cls, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Each file with a key for its schema. Only a task's first file of each schema takes its footer along."""
        footers, schema = cls(), pa.schema({"key": pa.string(), "path": pa.string(), "tail": pa.binary()})
        for batch in batches:
            rows = []
            for path, tail in zip(batch[0].to_pylist(), batch[1], strict=True):
                group = footers.add(path, pa.BufferReader(tail.as_buffer()))
                key = hashlib.sha256(repr((group.schema, group.noted_schema)).encode()).hexdigest()
                rows.append({"key": key, "path": path, "tail": tail.as_py() if len(group.files) == 1 else None})
            yield pa.RecordBatch.from_pylist(rows, schema)

    def _add(self, file: str, traits: object, new_group: Callable[[], FileGroup]) -> FileGroup:
        try:
            group = self.groups[self._traits.index(traits)]
        except ValueError:
            group = new_group()
            self._traits.append(traits)
            self.groups.append(group)
        group.files.append(file)
        return group


class ParquetFooters(Footers):
    gives_schemas, allows_empty_files = True, False

    def add(self, file: str, stream: pa.NativeFile) -> FileGroup:
        footer = pq.read_metadata(stream)
        noted = (footer.metadata or {}).get(_SPARKS_SCHEMA, b"")
        # Parquet's schemas are equal whatever their structs are called, and Arrow's are not.
        traits = footer.schema, footer.schema.to_arrow_schema(), noted
        return self._add(file, traits, lambda: FileGroup([], schema_of(footer), noted.decode(errors="replace")))

    @staticmethod
    def tail_bytes(content: Column) -> Column:
        """The file ends with its footer, the footer's length in four bytes, and four more."""
        length = F.conv(F.hex(F.concat(*(F.substring(content, -offset, 1) for offset in (5, 6, 7, 8)))), 16, 10)
        return length.cast("long") + 8


class OrcFooters(Footers):
    gives_schemas, allows_empty_files = False, True  # Hive leaves empty files.

    def add(self, file: str, stream: pa.NativeFile) -> FileGroup:
        from pyarrow import orc

        columns = orc.ORCFile(stream).schema
        return self._add(file, columns, lambda: FileGroup([], None, repr(list(columns))))

    @staticmethod
    def tail_bytes(content: Column) -> Column:
        return F.lit(_ORC_TAIL_BYTES)
