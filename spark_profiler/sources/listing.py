"""A table's files, and which of them have changed since an earlier look at it."""

import hashlib
import json
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from spark_profiler.model.sources import SourceInfo
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.location import normalise_path

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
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
