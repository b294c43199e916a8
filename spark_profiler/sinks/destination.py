"""Where rows are written: a table of the catalog, or Delta, Parquet or CSV at a path."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.failures import SPARK_ERRORS, write_failure
from spark_profiler.engine.files import PathLike, as_output_error, local_path
from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import is_local, require_delta
from spark_profiler.engine.storage import LocalStorage, check_workers_write, escape_glob, storage_for
from spark_profiler.engine.table_formats import enclosing_table
from spark_profiler.model.errors import OutputError
from spark_profiler.sinks.csv_output import CsvWriter, warn_of_guarded
from spark_profiler.sinks.delta_store import has_schema
from spark_profiler.sinks.file_marks import marking
from spark_profiler.sinks.folder_marks import SUBFOLDER, marking_folder
from spark_profiler.sinks.marks import Mark
from spark_profiler.sinks.places import format_of_rows
from spark_profiler.sinks.replacing import draft_folder, publish, recover
from spark_profiler.sinks.table_marks import PROPERTY
from spark_profiler.sources.delta import is_delta_table
from spark_profiler.sources.locate import Location, is_table_name
from spark_profiler.sources.options import Format, ReadOptions
from spark_profiler.sources.source import open_source, source_of

_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")
COLUMN_MAPPING = "delta.columnMapping.mode"
_SPARKS_OWN = re.compile(rf"_(SUCCESS|(committed|started)_\d+)|\..*\.crc|{SUBFOLDER}")


@dataclass(frozen=True)
class Destination:
    spark: SparkSession
    location: str
    format: Format
    is_table: bool

    @classmethod
    def at(cls, spark: SparkSession, location: PathLike) -> "Destination":
        """An existing path wins; then a table that exists, or whose schema does. Anything else is a new path."""
        text, local = os.fspath(location), local_path(location)
        if (kind := format_of_rows(text)) == "delta":
            require_delta(spark, f"Writing to {text}")
        if isinstance(location, str) and is_table_name(text) and (parts := split_name(text)):
            if len(parts) > 1 and not has_schema(spark, parts[:-1]):
                raise OutputError(
                    f"There is no schema for the table {text}; create it, or write ./{text} for a folder."
                )
            if len(parts) > 1 or spark.catalog.tableExists(quote_name(*parts)):
                return cls(spark, quote_name(*parts), kind, is_table=True)
        storage = storage_for(spark, text)
        if local and isinstance(storage, LocalStorage):
            with as_output_error(location):
                check_workers_write(spark, local if local.is_dir() else local.resolve().parent, location)
                if kind != "delta":
                    recover(local)
            text = str(local)
        if table := enclosing_table(storage, text, include_itself=False):
            raise OutputError(f"{text} lies inside the {table.format} table {table.folder}; choose a place outside it.")
        return cls(spark, text.rstrip("/"), kind, is_table=False)

    def __str__(self) -> str:
        return self.location.replace("`", "") if self.is_table else self.location

    @property
    def table(self) -> str:
        """A Delta destination, as SQL names it."""
        return self.location if self.is_table else quote_name("delta", self.location)

    @property
    def is_here(self) -> bool:
        return isinstance(storage_for(self.spark, self.location), LocalStorage)

    def is_table_named(self, name: str) -> bool:
        """One table goes by several names, such as `orders` and `main.sales.Orders`."""
        if not (self.is_table and is_table_name(name)):
            return False
        names = self.location, quote_name(*split_name(name) or ())
        if not all(map(self.spark.catalog.tableExists, names)):
            return False
        ours, theirs = (f"{t.catalog} {t.namespace} {t.name}".lower() for t in map(self.spark.catalog.getTable, names))
        return ours == theirs

    def exists(self) -> bool:
        """Something of another kind is refused, since replacing it would never be what was meant."""
        if self.is_table:
            found = self.spark.catalog.tableExists(self.location)
            is_alike = found and is_delta_table(self.spark, self.location)
        else:
            storage = storage_for(self.spark, self.location)
            if self.format == "delta" and storage.is_unborn(self.location):
                return False
            is_delta = storage.is_delta(self.location)
            files = [] if is_delta else self._files()
            # Spark's listing leaves out hidden files and folders, which would be lost with the rest.
            hidden = [] if is_delta or not self.is_here else self._hidden()
            found = is_delta or bool(files or hidden)
            has_suffix = all(file.lower().endswith(f".{self.format}") for file in files)
            is_spark_folder = all(PurePosixPath(file).name.startswith("part-") for file in files)
            is_whole = is_spark_folder or files == [self.location]
            is_alike = is_delta == (self.format == "delta") and has_suffix and is_whole and not hidden
        if found and not is_alike:
            raise OutputError(f"{self} exists and is not a {self.format} table; choose another location.")
        return found

    def detail(self) -> dict[str, Any]:
        """What DESCRIBE DETAIL says of a Delta table."""
        return self.spark.sql(f"DESCRIBE DETAIL {self.table}").drop("createdAt", "lastModified").collect()[0].asDict()

    def partitions(self) -> list[str]:
        """The partition columns of what exists there."""
        if self.format == "delta":
            return self.detail()["partitionColumns"]
        return [name for file in self._files()[:1] for name in Location(self.location, self.format).partition(file)]

    def read(self) -> DataFrame:
        """Pinned to the version that is there now."""
        return open_source(Run(self.spark), self.location, ReadOptions(), passes_rows=self.format == "csv").frame

    def write(
        self,
        rows: DataFrame,
        *partitions: str,
        overwrite: bool = True,
        mark: Mark | None = None,
        keeps_schema: bool = False,
        guard_formulas: bool = True,
    ) -> None:
        """Create or replace it. `keeps_schema` leaves a Delta table's columns as they are, with their constraints."""
        guarded = 0
        with self.writing():
            if self.format == "delta":
                self._write_delta(rows, partitions, overwrite, mark, keeps_schema)
            elif self.is_here:
                with as_output_error(self.location):
                    guarded = self._write_here(rows, partitions, overwrite, mark, guard_formulas)
            else:
                mode = "append" if mark else "overwrite" if overwrite else "error"
                with marking_folder(self.spark, self.location, mark) if mark else nullcontext():
                    guarded = self._write_files(rows, self.location, mode, partitions, False, guard_formulas)
        warn_of_guarded(guarded, self)

    def append(self, rows: DataFrame, **options: str) -> None:
        """To a Delta table that exists."""
        writer = rows.write.format("delta").mode("append").options(**options)
        with self.writing():
            (writer.saveAsTable if self.is_table else writer.save)(self.location)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except SPARK_ERRORS as error:
            raise write_failure(error, self) from error

    def _files(self) -> list[str]:
        storage = storage_for(self.spark, self.location)
        if not self.is_here:
            return storage.files(escape_glob(self.location))
        with as_output_error(self.location):  # The name of one that is absent might be taken for a glob.
            return storage.files(self.location) if Path(self.location).exists() else []

    def _hidden(self) -> list[str]:
        with as_output_error(self.location):
            names = [path.name for path in folder.iterdir()] if (folder := Path(self.location)).is_dir() else []
        return [name for name in names if name[0] in "._" and "=" not in name and not _SPARKS_OWN.fullmatch(name)]

    def _write_delta(
        self, rows: DataFrame, partitions: Sequence[str], overwrite: bool, mark: Mark | None, keeps_schema: bool
    ) -> None:
        mapping = {COLUMN_MAPPING: "name"} if needs_column_mapping(rows.schema) and not keeps_schema else {}
        if self.is_table and mark and not overwrite:
            table = rows.writeTo(self.location).using("delta")
            for name, value in {PROPERTY: mark.text, **mapping}.items():
                table = table.tableProperty(name, value)
            # Spark parses these names twice.
            names = [name if re.fullmatch(r"(?a)\w+", name) else quote_name(quote_name(name)) for name in partitions]
            (table.partitionedBy(*map(F.col, names)) if names else table).create()
            return
        writer = rows.write.format("delta").mode("overwrite" if overwrite else "error")
        writer = writer.options(overwriteSchema=not keeps_schema, **mapping, **(mark.delta_options if mark else {}))
        writer = writer.option("partitionOverwriteMode", "static")  # The session's setting must not count.
        if partitions:
            writer = writer.partitionBy(*(map(quote_name, partitions) if self.is_table else partitions))
        (writer.saveAsTable if self.is_table else writer.save)(self.location)

    def _write_files(
        self, rows: DataFrame, path: str, mode: str, partitions: Sequence[str], is_one_file: bool, guard_formulas: bool
    ) -> int:
        """Returns the number of cells that got the formula guard."""
        if self.format == "csv":
            writer = CsvWriter(source_of(rows), partitions, guard_formulas)
            guarded = writer.write(path, mode, is_one_file)
            for file in (
                list(Path(path).rglob("part-*.csv")) + list(Path(path).glob("part-*.txt")) if self.is_here else ()
            ):
                writer.finish(file, is_one_file)
            return guarded
        rows.write.parquet(path, mode, list(partitions) or None)
        return 0

    def _write_here(
        self, rows: DataFrame, partitions: Sequence[str], overwrite: bool, mark: Mark | None, guard_formulas: bool
    ) -> int:
        """Beside the old output, which goes only once the new one is whole. On one machine CSV becomes one file."""
        path = Path(self.location)
        is_one_file = self.format == "csv" and is_local(self.spark) and not partitions
        with draft_folder(path) as folder:
            draft = folder / "new"
            guarded = self._write_files(rows, str(draft), "error", partitions, is_one_file, guard_formulas)
            if is_one_file:
                (part,) = draft.glob("part-*")
                draft = part.rename(folder / "file")
            if self.exists() and not overwrite:
                raise OutputError(f"{self} was written by another run meanwhile; choose another location.")
            with marking(self.location, mark, draft):
                publish(draft, path)
        return guarded


def needs_column_mapping(kind: T.DataType) -> bool:
    match kind:
        case T.StructType():
            return any(
                _NEEDS_MAPPING.search(field.name) or needs_column_mapping(field.dataType) for field in kind.fields
            )
        case T.ArrayType():
            return needs_column_mapping(kind.elementType)
        case T.MapType():
            return needs_column_mapping(kind.keyType) or needs_column_mapping(kind.valueType)
    return False
