"""The rows of some of a table's files, each with the number of its segment."""

import re
from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple
from urllib.parse import quote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, StringType, StructField, StructType

from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.storage import escape_glob
from spark_profiler.history.listing import Listing
from spark_profiler.history.manifest import DataFile, file_id, plain_path
from spark_profiler.sources.direct.files import DirectReadUnsupported, FileTable
from spark_profiler.sources.direct.tables import of_added
from spark_profiler.sources.locate import Location
from spark_profiler.sources.source import Source

UNKNOWN = -2
"""The number of the rows of a file that was not listed under any of Spark's spellings."""

_LEFT_OUT = -1
_KEPT_BY_JAVA = "/:@!$&'()*+,;=~"


class LabelledRows(NamedTuple):
    """The table's columns and then the number, and how many files Spark opens for them."""

    frame: DataFrame
    files_opened: int


def is_read_as_parquet(listing: Listing, wanted: Collection[DataFile]) -> bool:
    """Whether these files of a Delta table are read by their paths, and not through the table."""
    is_all = not listing.is_partial and len(wanted) == len(listing.files)
    return listing.layout.source.format == "delta" and not is_all and all(f.partition is not None for f in wanted)


def labelled_rows(
    spark: SparkSession, whole: DataFrame | None, listing: Listing, segments: Sequence[Sequence[bytes]]
) -> LabelledRows:
    """`whole` is the table, unless the listing is partial."""
    layout, numbers = listing.layout, _numbers(segments)
    wanted, prefix = [listing.files[file] for file in numbers], unique_prefix()
    schema, partition = layout.fields, list[str]()
    is_all = whole is not None and len(wanted) == len(listing.files)
    paths, opened = [escape_glob(file.path) for file in wanted], len(wanted)
    if whole is not None and is_all:
        frame = whole
    elif layout.source.format != "delta":
        reader = spark.read.format(layout.source.format).options(ignoreCorruptFiles=False, ignoreMissingFiles=False)
        root = Location(layout.root, "parquet", is_literal=any(layout.root in file.path for file in wanted)).root
        frame = reader.schema(schema).option("basePath", root).load(paths)
    elif is_read_as_parquet(listing, wanted):
        partition = list(layout.partition_columns)
        stored = StructType([field for field in schema if field.name not in partition])
        options = {"ignoreCorruptFiles": False, "ignoreMissingFiles": False, "recursiveFileLookup": True}
        frame = spark.read.options(**options).schema(stored).parquet(*paths)
    else:
        assert whole is not None
        frame, opened = _within_partitions(whole, listing, numbers)
        numbers = dict.fromkeys(listing.files, _LEFT_OUT) | numbers
    columns = [F.col(quote_name(field.name)) for field in schema]
    if set(numbers.values()) == {0} and not partition:
        return LabelledRows(frame.select(*columns, F.lit(0).alias(prefix)), opened)

    rows = [
        (path, number, [_partition_text(file, schema[name]) for name in partition])
        for one, number in numbers.items()
        for file in [listing.files[one]]
        for path in _spellings(file.path)
    ]
    names = [f"{prefix}{name}" for name in ("path", "number", "values")]
    files = spark.createDataFrame(rows, "a string, b int, c array<string>").toDF(*names)
    joined = frame.withColumn(names[0], F.col("_metadata.file_path")).join(F.broadcast(files), names[0], "left")
    for place, name in enumerate(partition):
        columns[schema.names.index(name)] = F.get(names[2], place).cast(schema[name].dataType).alias(name)
    labelled = joined.select(*columns, F.coalesce(names[1], F.lit(UNKNOWN)).alias(prefix))
    return LabelledRows(labelled.where(F.col(prefix) != _LEFT_OUT), opened)


def labelled_files(snapshot: Source, listing: Listing, segments: Sequence[Sequence[bytes]], name: str) -> FileTable:
    """The same for the direct route, with the number under this `name`."""
    layout = listing.layout
    if listing.is_partial and not snapshot.info.where:
        added = {file.path: file.partition or {} for file in listing.files.values()}
        table = of_added(snapshot.frame.sparkSession, layout.root, added, layout.schema, layout.partition_columns)
    else:
        table = snapshot.files()
    ids = {plain_path(file.path): one for one, file in listing.files.items()}
    if len(ids) < len(listing.files) or sorted(plain_path(file.path) for file in table.files) != sorted(ids):
        raise DirectReadUnsupported("the history lists other files than pyarrow would read")
    numbers = _numbers(segments)
    return table.numbered(name, lambda file: numbers.get(ids[plain_path(file.path)]))


def _numbers(segments: Sequence[Sequence[bytes]]) -> dict[bytes, int]:
    return {file: number for number, files in enumerate(segments) for file in files}


def _partition_text(file: DataFile, column: StructField) -> str | None:
    """As Delta reads it: empty text stays so, and is NULL in any other type."""
    text = (file.partition or {}).get(column.name)
    return text if isinstance(column.dataType, StringType | BinaryType) else text or None


def _within_partitions(whole: DataFrame, listing: Listing, wanted: Collection[bytes]) -> tuple[DataFrame, int]:
    """The partitions that have the wanted files, and how many files they have in all.

    Delta skips files by partition, but not by path. Folders name partitions only by custom, so that is checked.
    """
    layout = listing.layout
    seen: dict[str, set[str | None]] = {name: set() for name in layout.partition_columns}
    for one in wanted:
        values = Location(layout.root, "delta").partition(listing.files[one].path)
        for name, known in seen.items():
            known.add(values.get(name))
    tests = [F.lit(True)]
    for name, known in seen.items():
        column, kind = F.col(quote_name(name)), whole.schema[name].dataType.simpleString()
        texts = (F.expr(f"try_cast(string(X'{text.encode().hex()}') AS {kind})") for text in known if text is not None)
        tests.append(column.isin(list(texts)) | (column.isNull() & F.lit(None in known)))
    narrowed = whole.where(reduce(and_, tests))
    found = {file_id(path, layout.root) for path in narrowed.inputFiles()} if seen else set()
    return (narrowed, len(found)) if seen and found.issuperset(wanted) else (whole, len(listing.files))


def _spellings(path: str) -> set[str]:
    """As `_metadata.file_path` may have it, whether this one is URL-encoded or not."""
    bare = re.sub("^file:(//(?=/))?", "", path)
    escaped = re.sub(r"[^\w]", lambda found: quote(found[0], _KEPT_BY_JAVA) if found[0].isascii() else found[0], bare)
    forms = {bare, escaped, quote(bare, _KEPT_BY_JAVA)}
    return {scheme + form for form in forms for scheme in (("file:", "file://") if bare.startswith("/") else ("",))}
