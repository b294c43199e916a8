"""A Delta table to write to, at a path or in the catalog."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.places import catalog_table, table_path
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import require_delta
from spark_profiler.engine.storage import storage_for
from spark_profiler.model.columns import ColumnName, join_names
from spark_profiler.model.errors import DataError
from spark_profiler.model.sources import Stability
from spark_profiler.model.writes import WriteOptions
from spark_profiler.sinks.clean_types import with_types_of_a_clean_file
from spark_profiler.sinks.delta.fitting import fit_to_table
from spark_profiler.sinks.delta.schemas import (
    COLUMN_MAPPING,
    has_other_notes,
    is_inferred,
    needs_column_mapping,
    replacing_schema,
    with_inferred_types_noted,
)
from spark_profiler.sinks.destination import Destination, check_partitions, names_in, present_in
from spark_profiler.sinks.files.destination import visible_and_hidden_files
from spark_profiler.sinks.retries.keys import EarlierWrites, IdempotencyKey
from spark_profiler.sinks.retries.tables import PROPERTY, keys_in_table, merge_condition
from spark_profiler.sources.delta.describe import detail_if_delta, newest_version
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.locate import is_table_name
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source


class DeltaDestination(Destination):
    """A Delta table at a path."""

    @staticmethod
    def at(run: Run, place: PathLike) -> "DeltaDestination":
        require_delta(run.spark, f"Writing to {place}")
        if name := catalog_table(run.spark, place):
            return DeltaInCatalog(run, name)
        return DeltaDestination(run, table_path(run.spark, place))

    @property
    def sql_name(self) -> str:
        return quote_name("delta", self.location)

    def exists(self) -> bool:
        storage = storage_for(self.spark, self.location)
        if storage.is_delta(self.location):
            return not storage.is_uncommitted(self.location)
        if any(visible_and_hidden_files(self.spark, self.location)):
            raise self._other_kind_error("delta")
        return False

    def detail(self) -> dict[str, Any]:
        """What DESCRIBE DETAIL says of it."""
        detail = self.spark.sql(f"DESCRIBE DETAIL {self.sql_name}")
        return detail.drop("createdAt", "lastModified").collect()[0].asDict()

    def partitions(self) -> list[str]:
        return self.detail()["partitionColumns"]

    def read(self) -> DataFrame:
        return open_source(self.run, Input(self.location)).frame

    def earlier_writes(self, key: IdempotencyKey) -> EarlierWrites:
        return keys_in_table(self.spark, self.sql_name, key)

    def write(self, source: Source, options: WriteOptions, key: IdempotencyKey | None, exists: bool) -> bool:
        if exists and options.mode != "overwrite":
            return self._add(source, options, key)
        source = with_types_of_a_clean_file(self.run, source)
        if options.key:
            source = source.stabilise(self.run, Stability.REPEATABLE)
            _check_key(Rows(source), options.key)
        (self._overwrite if exists else self._create)(source, options, key)
        return True

    def replace(
        self,
        rows: DataFrame,
        partitions: Sequence[str] = (),
        key: IdempotencyKey | None = None,
        keeps_schema: bool = False,
    ) -> None:
        """Replace all its rows in one commit. `keeps_schema` leaves its columns as they are, with their constraints."""
        with self.writing():
            self._save(rows, "overwrite", _commit_options(rows, key, keeps_schema), partitions)

    def append(self, rows: DataFrame, **options: str) -> None:
        with self.writing():
            self._save(rows, "append", options)

    def _create(self, source: Source, options: WriteOptions, key: IdempotencyKey | None) -> None:
        source, partitions = self._partition(source, options, ())
        if key and options.mode == "append":
            source = source.stabilise(self.run, Stability.REPEATABLE)
            if source.frame.isEmpty():
                key = None  # Nothing can be doubled, so a retry with corrected rows need not be refused.
        with self.writing():
            self._commit_first(with_inferred_types_noted(source), options.mode == "overwrite", partitions, key)

    def _overwrite(self, source: Source, options: WriteOptions, key: IdempotencyKey | None) -> None:
        """The table keeps its partitions, and as much of its schema as the rows allow."""
        old_partitions = self.partitions()
        source, partitions = self._partition(source, options, old_partitions)
        table = self.read()
        keeps_schema = source.frame.dtypes == table.dtypes and partitions == old_partitions
        if keeps_schema and has_other_notes(table, source.frame):
            # Only a new schema can replace a note, and Delta would make all its columns nullable.
            keeps_schema = not all(field.nullable for field in table.schema)
            if keeps_schema:
                said = "%s keeps its NOT NULL columns, and with them the rule and threshold of its earlier rows."
                logging.getLogger("spark_profiler").warning(said, self)
        with nullcontext(source.frame) if keeps_schema else replacing_schema(self, source.frame) as rows:
            self.replace(rows, partitions, key, keeps_schema)

    def _add(self, source: Source, options: WriteOptions, key: IdempotencyKey | None) -> bool:
        """Append or merge. It is False if Delta knows the transaction from before its history begins."""
        table, partitions = self.read(), self.partitions()
        if key or options.key or partitions or not set(source.frame.dtypes) <= set(table.dtypes):
            source = source.stabilise(self.run, Stability.REPEATABLE)  # It is read more than once.
        rows = Rows(source)
        check_partitions(rows, [*names_in(rows, options.partition_by), *present_in(rows.names, partitions)])
        if options.key:
            _check_key(rows, options.key)
            _check_key_scale(rows, options.key, table)
        frame = fit_to_table(source, self, table)
        if options.key:
            with self.writing():
                _merge(frame, self.sql_name, names_in(rows, options.key), key)
            if key:  # A merge that changes nothing makes no commit, and a platform need not show a merge's conditions.
                self.append(self.read().limit(0), **key.delta_options)
            return True
        if not key or frame.isEmpty():  # No rows can be doubled, so a retry with corrected ones need not be refused.
            self.append(frame)
            return True
        before = newest_version(self.spark, self.sql_name)
        self.append(frame, **key.delta_options)
        return newest_version(self.spark, self.sql_name) != before

    def _commit_first(
        self, rows: DataFrame, may_replace: bool, partitions: Sequence[str], key: IdempotencyKey | None
    ) -> None:
        """`may_replace` says what to do if another run has made the table meanwhile."""
        self._save(rows, "overwrite" if may_replace else "error", _commit_options(rows, key), partitions)

    def _save(self, rows: DataFrame, mode: str, options: Mapping[str, str], partitions: Sequence[str] = ()) -> None:
        rows.write.save(self.location, "delta", mode, list(partitions) or None, **options)


class DeltaInCatalog(DeltaDestination):
    """A Delta table of the catalog. Its `location` is its quoted name."""

    def __str__(self) -> str:
        return self.location.replace("`", "")

    @property
    def sql_name(self) -> str:
        return self.location

    def exists(self) -> bool:
        if not self.spark.catalog.tableExists(self.location):
            return False
        if not detail_if_delta(self.spark, self.location):
            raise self._other_kind_error("delta")
        return True

    def is_named(self, name: str) -> bool:
        """One table goes by several names, such as `orders` and `main.sales.Orders`."""
        if not is_table_name(name):
            return False
        names = self.location, quote_name(*split_name(name) or ())
        if not all(map(self.spark.catalog.tableExists, names)):
            return False
        ours, theirs = (f"{t.catalog} {t.namespace} {t.name}".lower() for t in map(self.spark.catalog.getTable, names))
        return ours == theirs

    def _save(self, rows: DataFrame, mode: str, options: Mapping[str, str], partitions: Sequence[str] = ()) -> None:
        rows.write.saveAsTable(self.location, "delta", mode, list(map(quote_name, partitions)) or None, **options)

    def _commit_first(
        self, rows: DataFrame, may_replace: bool, partitions: Sequence[str], key: IdempotencyKey | None
    ) -> None:
        """The commit that creates a table of the catalog drops the writer's options, so the key is a table property."""
        if not key:
            self._save(rows, "error", _commit_options(rows, None), partitions)
            return
        table = rows.writeTo(self.location).using("delta")
        for name, value in {PROPERTY: key.text, **_mapping_for(rows)}.items():
            table = table.tableProperty(name, value)
        # Spark parses these names twice.
        names = [name if re.fullmatch(r"(?a)\w+", name) else quote_name(quote_name(name)) for name in partitions]
        (table.partitionedBy(*map(F.col, names)) if names else table).create()


def _commit_options(rows: DataFrame, key: IdempotencyKey | None, keeps_schema: bool = False) -> dict[str, str]:
    """The options of a commit that gives a table all its rows."""
    options = {"overwriteSchema": "false"} if keeps_schema else {"overwriteSchema": "true", **_mapping_for(rows)}
    options["partitionOverwriteMode"] = "static"  # The session's setting must not count.
    return options | key.delta_options if key else options


def _mapping_for(rows: DataFrame) -> dict[str, str]:
    return {COLUMN_MAPPING: "name"} if needs_column_mapping(rows.schema) else {}


def _merge(rows: DataFrame, table: str, key: Sequence[str], retry_key: IdempotencyKey | None) -> None:
    """`table` is quoted. NULL equals NULL, or each merge would add such a row again."""
    spark, view, names = rows.sparkSession, unique_prefix(), list(map(quote_name, rows.columns))
    recorded = f" AND {merge_condition(retry_key, f'new.{quote_name(key[0])}')}" if retry_key else ""
    rows.createTempView(view)
    try:
        spark.sql(
            f"MERGE INTO {table} old USING {view} new"
            f" ON {' AND '.join(f'old.{name} <=> new.{name}' for name in map(quote_name, key))}"
            f" WHEN MATCHED THEN UPDATE SET {', '.join(f'old.{name} = new.{name}' for name in names)}"
            f" WHEN NOT MATCHED{recorded} THEN"
            f" INSERT ({', '.join(names)}) VALUES ({', '.join(f'new.{name}' for name in names)})"
        )
    finally:
        spark.catalog.dropTempView(view)


def _check_key(rows: Rows, key: Sequence[ColumnName]) -> None:
    """Delta refuses a repeated key only where it matches a row, and would insert it twice."""
    groups = rows.frame.groupBy(*(rows.aliases[position] for position in rows.plain_positions(key))).count()
    if repeated := groups.where("count > 1").count():
        raise DataError(
            f"{repeated:,} of the values of {join_names(key)} are on several rows, so a merge cannot tell which"
            " counts; quarantine them with a key rule."
        )


def _check_key_scale(rows: Rows, key: Sequence[ColumnName], table: DataFrame) -> None:
    """Each CSV file gets its own types, so tonight's item 1.10 would silently replace last night's 1.1."""
    stored = {field.name.casefold(): field for field in table.schema}
    for position in rows.positions(key):
        name, ours = rows.names[position], rows.frame.schema[position].dataType
        theirs = stored.get(name.casefold())
        if not (theirs and is_inferred(theirs) and rows.source.inferences[position]):
            continue
        scales = {kind.scale for kind in (ours, theirs.dataType) if isinstance(kind, T.DecimalType)}
        if len(scales) > 1:
            raise DataError(
                f"The key {name!r} has another number of decimals than in the table, so 1.10 would match 1.1; if it"
                " holds codes, read it with text_columns into a column of text, and otherwise convert it first."
            )
