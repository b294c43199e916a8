"""Parquet, ORC and JSON files. Spark lists them once, here, so later scans read the same ones."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from spark_profiler.engine.control import input_files
from spark_profiler.engine.failures import SPARK_ERRORS, full_text
from spark_profiler.engine.paths import escape_glob
from spark_profiler.engine.session import is_local, setting
from spark_profiler.engine.storage import LocalStorage, remote_storage
from spark_profiler.parsing.readings import has_one_type
from spark_profiler.sources.direct.tables import pyarrow_may_read
from spark_profiler.sources.footers import ORC_FOOTERS, PARQUET_FOOTERS, FileGroups, ParquetFooter, S, SchemaReader
from spark_profiler.sources.location import STREAM_LOG, Location
from spark_profiler.sources.parquet_types import FileSchema, Meaning, certain_schema, schema_of
from spark_profiler.sources.unrelated import refuse_unrelated, spread
from spark_profiler.sources.widening import SchemaGroup, conflicts, notes_on, unite

_MOST_REMOTE_FOOTERS = 2000
_REFUSED_TYPE = re.compile(
    r"Illegal Parquet type|PARQUET_TYPE_|Parquet type not|UNSUPPORTED_TIME_TYPE|DECIMAL_PRECISION_EXCEEDS"
    r"|CANNOT_MERGE_(SCHEMAS|INCOMPATIBLE)|Failed (to merge|merging)"
)


class LoadedFiles(NamedTuple):
    """If the rows are converted, reading the files again with the frame's schema would not give them."""

    frame: DataFrame
    notes: tuple[str, ...] = ()
    is_converted: bool = False


def load_parquet(spark: SparkSession, location: Location) -> LoadedFiles:
    """Spark merges the files' schemas if it can, and otherwise we convert each group of files."""
    groups = _groups_at_hand(spark, location, PARQUET_FOOTERS)
    refuse_unrelated({files[0]: footer.arrow.names for footer, files in groups}, not location.is_literal)
    if len(groups) == 1 and (known := _known_schema(spark, location, groups[0][0])):
        return LoadedFiles(load(reader_for(spark, location).schema(known), location))
    schemas = [schema_of(footer.stored) for footer, _ in groups]
    may_merge = not conflicts(schemas) and all(_spark_reads(spark, schema) for schema in schemas)
    frame = _merge_by_spark(spark, location, len(groups)) if may_merge else None
    if frame is None:
        groups = groups or PARQUET_FOOTERS.group(spark, location.files)
        return load_groups(spark, location, [(_parquet_schema(spark, one, files[0]), files) for one, files in groups])
    if not groups:
        _refuse_unrelated_samples(spark, location, frame, location.files)
        if pyarrow_may_read(spark, location.files[0]):
            schemas = [schema_of(footer.stored) for footer, _ in PARQUET_FOOTERS.group_by_pyarrow(location.files[:1])]
    # Spark reads a duration as a bare number, and only Arrow's part of the footer has its unit.
    return LoadedFiles(frame, notes_on(schemas, [Meaning.DURATION]))


def load_orc(spark: SparkSession, location: Location) -> LoadedFiles:
    """The same for ORC, whose types only Spark can tell."""
    groups = _groups_at_hand(spark, location, ORC_FOOTERS)
    frame = _merge_by_spark(spark, location, len(groups))
    if frame is None:
        groups = groups or ORC_FOOTERS.group(spark, location.files)
        return load_groups(spark, location, [(_schema_by_spark(spark, own[0], "orc"), own) for _, own in groups])
    _refuse_unrelated_samples(spark, location, frame, [files[0] for _, files in groups] or location.files)
    return LoadedFiles(frame)


def _known_schema(spark: SparkSession, location: Location, footer: ParquetFooter) -> StructType | None:
    """The schema that Spark would find in the footer, if that is certain. For Spark to look takes a job."""
    if location.may_have_summary:
        return None
    keys = {key.lower() for key in location.partition(location.files[0])}
    if not keys.isdisjoint(map(str.lower, footer.arrow.names)):  # The type of such a column comes from the folders.
        return None
    infers_ntz = setting(spark, "spark.sql.parquet.inferTimestampNTZ.enabled") in ("", "true")
    return certain_schema(footer.stored, footer.spark_schema, infers_ntz)


def _merge_by_spark(spark: SparkSession, location: Location, schemas: int) -> DataFrame | None:
    """Return None if Spark refuses a type. The number of `schemas` is 0 if it is not known."""
    try:
        # A column that only some files have still counts.
        return load(reader_for(spark, location).option("mergeSchema", schemas != 1), location)
    except SPARK_ERRORS as error:
        if _REFUSED_TYPE.search(full_text(error)):
            return None
        raise


def load_files(
    spark: SparkSession, location: Location, files: Iterable[str], schema: StructType, has_partitions: bool
) -> DataFrame:
    """The rows of some of a location's files, whose schema is known."""
    reader = reader_for(spark, location).schema(schema)
    reader = reader.option("basePath", location.root) if has_partitions else reader.option("recursiveFileLookup", True)
    return reader.load(list(map(escape_glob, files)))


def reader_for(spark: SparkSession, location: Location) -> DataFrameReader:
    """Whatever the session says, no file may be skipped. The filter keeps out the folder markers of S3."""
    reader = spark.read.format(location.format)
    reader = reader.options(ignoreCorruptFiles=False, ignoreMissingFiles=False, pathGlobFilter="*[^$]")
    if not _is_whole_folder(location) and location.has_partitions:
        return reader.option("basePath", location.root)  # keeps the partition columns
    return reader


def _is_whole_folder(location: Location) -> bool:
    """Spark would expand a glob by rules of its own, and fail on a flag file, so then it gets a list of files."""
    return location.is_literal and not location.has_flag_files


def paths_of(location: Location) -> list[str]:
    return list(map(escape_glob, [location.path] if _is_whole_folder(location) else location.files))


def load(reader: DataFrameReader, location: Location) -> DataFrame:
    frame, codes = reader.load(paths_of(location)), _partitions_of_codes(location)
    fields = frame.schema.fields  # Connect reads the footers only now
    # Loading lists the files again, so only a column that Spark did not already leave as text is worth it.
    if any(field.name in codes and field.dataType != StringType() for field in fields):
        fields = [StructField(field.name, StringType()) if field.name in codes else field for field in fields]
        return reader.schema(StructType(fields)).load(paths_of(location))
    return frame


def _partitions_of_codes(location: Location) -> set[str]:
    """Partition columns that convert to no type without loss. Spark would make 7 of both zip=007 and zip=07."""
    values: dict[str, set[str | None]] = {}
    for file in location.one_file_per_folder():
        for key, value in location.partition(file).items():
            values.setdefault(key, set()).add(value)
    return {key for key, seen in values.items() if not has_one_type([value for value in seen if value is not None])}


def _groups_at_hand(spark: SparkSession, location: Location, reader: SchemaReader[S]) -> FileGroups[S]:
    """The files by schema, if pyarrow may read them here. A cluster reads many footers faster by itself."""
    if location.statuses is None:
        is_at_hand = location.path.startswith("/") and is_local(spark)
    else:
        is_at_hand = len(location.files) <= _MOST_REMOTE_FOOTERS or is_local(spark)
    if not is_at_hand:
        return []
    files: Sequence[str] = location.files
    storage = LocalStorage() if location.statuses is None else remote_storage(spark, location.path)
    if location.is_literal and location.may_have_stream_log and storage.holds(location.path, STREAM_LOG):
        # A stream's log leaves out the files of failed batches, which may be cut short.
        logged = input_files(spark.read.format(location.format).schema("unread int").load(paths_of(location)))
        files = [unquote(uri).removeprefix("file://") for uri in logged]
    return reader.group_by_pyarrow(files)


def _spark_reads(spark: SparkSession, schema: FileSchema) -> bool:
    """Whether Spark takes all its types. A session that was set to read nanoseconds or times its own way does so."""
    for foreign in set(schema.foreign.values()):
        if foreign.meaning is Meaning.NANOSECONDS:
            is_read = setting(spark, "spark.sql.legacy.parquet.nanosAsLong") == "true"
        elif foreign.meaning is Meaning.TIME:
            is_read = foreign.unit == "microseconds" and setting(spark, "spark.sql.timeType.enabled") == "true"
        else:
            is_read = foreign.meaning is Meaning.DURATION
        if not is_read:
            return False
    return True


def load_groups(spark: SparkSession, location: Location, groups: FileGroups[FileSchema]) -> LoadedFiles:
    """Each group of files is read with its own schema, and brought to the common one."""
    refuse_unrelated({files[0]: schema.stored.names for schema, files in groups}, not location.is_literal)
    # As in Spark, a folder's value stands in for a stored column of its name.
    keys = {key.lower() for key in location.partition(location.files[0])} if location.has_partitions else set()
    stored = [StructType([field for field in schema.stored if field.name.lower() not in keys]) for schema, _ in groups]
    rows = load(reader_for(spark, location).schema(stored[0]), location)
    partitions, parts = rows.schema.fields[len(stored[0]) :], []
    for fields, (schema, files) in zip(stored, groups, strict=True):
        if len(groups) > 1:
            rows = load_files(spark, location, files, StructType([*fields, *partitions]), bool(partitions))
        parts.append(SchemaGroup(rows, FileSchema(fields, schema.foreign), files[0]))
    frame, notes = unite(parts, [field.name for field in partitions], location.path)
    return LoadedFiles(frame, notes, is_converted=len(parts) > 1 or bool(parts[0].schema.foreign))


def _parquet_schema(spark: SparkSession, footer: ParquetFooter, file: str) -> FileSchema:
    """Spark knows best what it wrote itself."""
    schema = schema_of(footer.stored)
    return _schema_by_spark(spark, file, "parquet") if footer.spark_schema and not schema.foreign else schema


def _schema_by_spark(spark: SparkSession, file: str, format: str) -> FileSchema:
    return FileSchema(spark.read.load(escape_glob(file), format).schema, {})


def _refuse_unrelated_samples(spark: SparkSession, location: Location, whole: DataFrame, files: Sequence[str]) -> None:
    """Compare the columns of a few of these files. Asking Spark for those of one file takes a job."""
    if len(files) < 2:
        return

    def columns_of(file: str) -> list[str]:
        try:
            return _schema_by_spark(spark, file, location.format).stored.names
        except AnalysisException as error:
            if "UNABLE_TO_INFER_SCHEMA" not in str(error):
                raise
            return []  # An empty file has no schema, and adds no rows.

    columns = {file: columns_of(file) for file in (files[0], files[-1])}
    if {name for own in columns.values() for name in own} | set(location.partition(files[0])) != set(whole.columns):
        columns |= {file: columns_of(file) for file in spread(files) if file not in columns}
    refuse_unrelated(columns, not location.is_literal)
