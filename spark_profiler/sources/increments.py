"""Reading some of a table's files, in groups, as a history does with the files that are new."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, StringType, StructField, StructType

from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.files import local_path
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.run import Run
from spark_profiler.model.sources import Stability
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported, FileTable
from spark_profiler.sources.direct.schema import FileColumn, stored_columns
from spark_profiler.sources.direct.tables import check_storage, pyarrow_may_read
from spark_profiler.sources.file_tables import load_files
from spark_profiler.sources.listing import FileRows, Listing, TableLayout
from spark_profiler.sources.location import Location, normalise_path, uri_forms
from spark_profiler.sources.registry import source_class
from spark_profiler.sources.source import Source
from spark_profiler.sources.typed_files import ParquetSource

_LEFT_OUT = -1
_UNKNOWN_GROUP = -2  # It is the number of a file that Spark names in a form that was not foreseen.


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberedSource(Source):
    """The rows of some files of a table. The last column has the number of the group that a row's file is in.

    Attributes:
        whole: The table, unless the listing is partial.
        listing: The table's files.
        numbers: The number of each wanted file, by its id.
        files_opened: How many files Spark opens for `frame`.
    """

    whole: Source | None
    listing: Listing
    numbers: Mapping[bytes, int]
    files_opened: int

    def _data_files(self) -> FileTable:
        table = self.whole.files() if self.whole else self._appended_files()
        ids = {normalise_path(file.path): one for one, file in self.listing.files.items()}
        if len(ids) < len(self.listing.files) or sorted(normalise_path(f.path) for f in table.files) != sorted(ids):
            raise DirectReadUnsupported("the history lists other files than pyarrow would read")
        name = self.frame.columns[-1]
        files = [
            file._replace(partition={**file.partition, name: str(number)})
            for file in table.files
            if (number := self.numbers.get(ids[normalise_path(file.path)])) is not None
        ]
        column = FileColumn(name, "integer", is_partition=True)
        return table._replace(files=files, columns={**table.columns, (name,): column})

    def _appended_files(self) -> FileTable:
        layout, files = self.listing.layout, sorted(self.listing.files.values(), key=lambda file: file.path)
        check_storage(self.frame.sparkSession, layout.root)
        if not all(file.path.startswith(f"{layout.root}/") for file in files):
            raise DirectReadUnsupported("a new file lies outside the table's folder")
        return FileTable(files, stored_columns(layout.schema, layout.partition_columns, "none"))


def list_unopened(spark: SparkSession, target: str, before: TableLayout, known: Collection[bytes]) -> Listing | None:
    """What is new in a table that pyarrow reaches, if that shows without opening it, which takes seconds or a scan."""
    path = str(local_path(target) or target.rstrip("/"))
    if path != before.root or before.source.options or not (path.startswith("/") or pyarrow_may_read(spark, path)):
        return None
    return source_class(before.source).list_unopened(spark, before, known)


def read_numbered(
    run: Run, whole: Source | None, listing: Listing, groups: Sequence[Sequence[bytes]]
) -> NumberedSource:
    """The rows of these groups of files. `whole` is the table before any filter, or None if the listing is partial."""
    numbers = {file: number for number, files in enumerate(groups) for file in files}
    wanted = [listing.files[file] for file in numbers]
    if whole is None or listing.is_read_as_parquet(wanted):
        rows = _read_as_parquet(run.spark, listing.layout, wanted)
    elif len(wanted) == len(listing.files):
        rows = FileRows(whole.frame, len(wanted))
    else:
        rows = whole.read_files(listing, numbers)
    return NumberedSource(
        _with_numbers(rows, listing, numbers),
        replace(whole.info if whole else listing.layout.source, where=""),
        whole.stability if whole else Stability.DURABLE,
        whole=whole,
        listing=listing,
        numbers=numbers,
        files_opened=rows.files_opened,
    )


def _read_as_parquet(spark: SparkSession, layout: TableLayout, files: Sequence[DataFile]) -> FileRows:
    stored = StructType([field for field in layout.fields if field.name not in layout.partition_columns])
    location, paths = Location(layout.root, ParquetSource.format), [file.path for file in files]
    frame = load_files(spark, location, paths, stored, has_partitions=False)
    return FileRows(frame, len(files), lacks=layout.partition_columns)


def _with_numbers(rows: FileRows, listing: Listing, numbers: Mapping[bytes, int]) -> DataFrame:
    """The table's columns and then the number, which a join with the list of files gives."""
    schema, prefix = listing.layout.fields, unique_prefix()
    if rows.has_others:
        numbers = {**dict.fromkeys(listing.files, _LEFT_OUT), **numbers}
    if set(numbers.values()) == {0} and rows.frame.columns == schema.names:
        return rows.frame.withColumn(prefix, F.lit(0))

    columns = [F.col(quote_name(field.name)) for field in schema]
    lookup = [
        (form, number, [_partition_text(listing.files[one], schema[name]) for name in rows.lacks])
        for one, number in numbers.items()
        for form in uri_forms(listing.files[one].path)
    ]
    path, number, values = (f"{prefix}{name}" for name in ("path", "number", "values"))
    files = rows.frame.sparkSession.createDataFrame(lookup, "a string, b int, c array<string>")
    with_paths = rows.frame.withColumn(path, F.col("_metadata.file_path"))
    joined = with_paths.join(F.broadcast(files.toDF(path, number, values)), path, "left")
    for position, name in enumerate(rows.lacks):
        columns[schema.names.index(name)] = F.get(values, position).cast(schema[name].dataType).alias(name)
    numbered = joined.select(*columns, F.coalesce(number, F.lit(_UNKNOWN_GROUP)).alias(prefix))
    return numbered.where(F.col(prefix) != _LEFT_OUT)


def _partition_text(file: DataFile, column: StructField) -> str | None:
    """A partition's value as Delta reads it: empty text stays so, and is NULL in any other type."""
    text = file.partition.get(column.name)
    return text if isinstance(column.dataType, StringType | BinaryType) else text or None
