"""From whatever the caller named to a DataFrame, and a record of what it reads."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import Column, DataFrame, SparkSession

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.csv.source import read_csv
from spark_profiler.engine.csv.table import CsvTable
from spark_profiler.engine.failures import SPARK_ERRORS, summary
from spark_profiler.engine.materialise import materialise
from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.session import require_delta
from spark_profiler.engine.sources import delta
from spark_profiler.engine.sources.file_tables import read_files
from spark_profiler.engine.sources.locate import is_table_name, locate, locate_here
from spark_profiler.engine.sources.options import ReadOptions
from spark_profiler.engine.sources.storage import SparkStorage
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import Source, TableName

DATAFRAME = "DataFrame"  # the name of a source that has none

CheckNames = Callable[[Sequence[str], Source], None]
"""Gets a CSV file's column names before the pass that finds their types, and may refuse them."""


class Snapshot(NamedTuple):
    frame: DataFrame
    source: Source
    is_copy: bool = False

    @property
    def is_pinned(self) -> bool:
        """Whether every read gives the same rows. A filter may ask for the time, so it is not trusted."""
        source = self.source
        is_fixed = source.version is not None or source.format not in ("dataframe", "table")
        return self.is_copy or (is_fixed and not source.where)

    def pinned(self, positions: Iterable[int]) -> "Snapshot":
        """Itself, or else a copy that has the values of only the columns at these positions."""
        if self.is_pinned:
            return self
        needed = Columns(self.frame.schema).keep(self.frame, positions)
        purpose = "Reading a DataFrame, view or filtered table more than once"
        return Snapshot(materialise(needed, purpose, "save it as a Delta table first"), self.source, is_copy=True)

    def where(self, condition: str | Column | None) -> "Snapshot":
        if condition is None:
            return self
        try:
            frame = self.frame.where(condition)
            frame.schema  # noqa: B018 (Connect resolves names only when asked)
        except SPARK_ERRORS as error:
            raise RequestError(f"The filter {condition} is not valid: {summary(error)}") from error
        return Snapshot(frame, replace(self.source, where=str(condition)))


def open_source(
    spark: SparkSession,
    source: DataFrame | str,
    options: ReadOptions,
    check_names: CheckNames | None = None,
    as_text: Sequence[str] = (),
) -> Snapshot:
    """In CSV, the columns `as_text` get no type, since the caller knows better how to read them."""
    if not isinstance(source, str):
        options.check_apply_to("a DataFrame", "The source")
        if source.isStreaming:
            raise SourceError("A streaming DataFrame has no end; profile each batch in foreachBatch.")
        return Snapshot(source, Source(TableName(DATAFRAME), "dataframe"))
    if is_table_name(source):
        return _open_table(spark, source, options)
    location = locate_here(source, options.format) or locate(SparkStorage(spark), source, options.format)
    described = Source(TableName(location.name), location.format, location.path)
    options.check_apply_to(location.format, source)
    if location.format == "delta":
        require_delta(spark, source)
        return Snapshot(*delta.read_path(spark, location.path, described, options))
    if location.format == "csv":
        table = CsvTable.at(location, options)
        if typed := [name for name in table.names if {name.casefold(), "*"} & set(map(str.casefold, as_text))]:
            table = CsvTable.at(location, replace(options, text_columns=(*(options.text_columns or ()), *typed)))
        if check_names:
            check_names(table.names, described)
        frame, notes = read_csv(spark, table)
        return Snapshot(frame, replace(described, notes=notes))
    return Snapshot(read_files(spark, location), described)


def _open_table(spark: SparkSession, name: str, options: ReadOptions) -> Snapshot:
    parts = split_name(name) or [name]
    if len(parts) == 2 and parts[0].lower() in ("parquet", "delta") and "/" in parts[1]:
        return open_source(spark, parts[1], options)  # Spark's format.`path`, which must meet the same checks
    table = quote_name(*parts)
    frame = spark.table(table)
    frame.schema  # noqa: B018 (Connect resolves names only when asked)
    *catalog, schema, short_name = ["", *parts]
    source = Source(TableName(short_name, schema), "table", name, database=".".join(catalog[1:]))
    is_delta = delta.is_delta_table(spark, table)
    options.check_apply_to("delta" if is_delta else "a table without versions", name)
    return Snapshot(*delta.read_table(spark, table, source, options)) if is_delta else Snapshot(frame, source)
