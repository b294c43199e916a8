"""Rows into a destination, in one of four modes. The functions, the commands and jobs all write rows here."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import ColumnName, Kind, join_names
from spark_profiler.model.errors import DataError, OutputError, ProfilerWarning
from spark_profiler.model.loads import Load
from spark_profiler.model.sources import Stability
from spark_profiler.sinks.destination import Destination
from spark_profiler.sinks.fingerprints import fingerprint
from spark_profiler.sinks.fitting import fitted, with_types_of_a_clean_file
from spark_profiler.sinks.folder_marks import is_unfinished
from spark_profiler.sinks.marks import Mark
from spark_profiler.sinks.retries import earlier_writes, is_echo
from spark_profiler.sinks.table_marks import EarlierWrites, merge_condition
from spark_profiler.sinks.table_schemas import is_inferred, replacing_schema, with_inferred_types_noted
from spark_profiler.sources.delta import newest_version
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source


def is_due(place: Destination, load: Load, mark: Mark | None) -> bool:
    """False if this run has made the write already. What could not be written is refused."""
    if not _exists(place, mark):
        return True
    if mark and mark.is_retry(earlier_writes(place, mark).marks, place):
        return False
    _check_mode(place, load)
    return True


def load_rows(run: Run, snapshot: Source, place: Destination, load: Load, mark: Mark | None) -> bool:
    """Whether the rows were written. A `mark` without inputs takes the rows themselves for those."""
    exists = _exists(place, mark)
    if mark:
        earlier = earlier_writes(place, mark) if exists else EarlierWrites()
        mark = mark._replace(transaction_version=earlier.transaction_version)
        if mark.inputs is None:
            given, snapshot = snapshot, snapshot.stabilise(run, Stability.REPEATABLE)
            mark = mark._replace(inputs=fingerprint(snapshot.to_dataframe()))
            has_changed = bool(earlier.marks) and not mark.matches(earlier.marks[-1])
            if has_changed and is_echo(given, snapshot.frame, place, earlier, replaces=load.mode == "overwrite"):
                return False
        if mark.is_retry(earlier.marks, place):
            return False
    if exists:
        _check_mode(place, load)
    if place.format != "csv":
        snapshot.warn_of_untyped()
    if exists and load.mode != "overwrite":
        return _add(run, snapshot, place, load, mark)
    _replace(run, snapshot, place, load, mark, exists)
    return True


def _exists(place: Destination, mark: Mark | None) -> bool:
    """The files that a killed attempt of this write left on remote storage do not count."""
    if not place.exists():
        return False
    is_remote_folder = place.format != "delta" and not place.is_here
    return not (mark and is_remote_folder and is_unfinished(place.spark, place.location, mark))


def _check_mode(place: Destination, load: Load) -> None:
    """`place` exists."""
    if load.mode == "create":
        modes = "overwrite, append or merge" if place.format == "delta" else "overwrite"
        raise OutputError(f"{place} exists; set mode to {modes}.")
    if not (place.format == "delta" or place.is_here):
        raise OutputError(f"Files in {place} cannot be replaced in one step; write a Delta table, or a new folder.")


def _replace(run: Run, snapshot: Source, place: Destination, load: Load, mark: Mark | None, exists: bool) -> None:
    """Also where nothing is yet. What is replaced keeps its partitions, and as much of its schema as the rows allow."""
    old_partitions = place.partitions() if exists else []
    if place.format != "csv":
        snapshot = with_types_of_a_clean_file(run, snapshot)
    if load.key or load.partition_by or old_partitions:
        snapshot = snapshot.stabilise(run, Stability.REPEATABLE)
    rows = Rows(snapshot)
    asked = [rows.names[position] for position in rows.positions(load.partition_by)]
    partitions = asked or _columns_named(rows, old_partitions)
    _check_key(rows, load.key)
    _check_partitions(rows, partitions)
    if not asked and len(partitions) < len(old_partitions):
        text = f"The rows lack a partition column of {place}, which was partitioned by {', '.join(old_partitions)}."
        warnings.warn(text, ProfilerWarning, stacklevel=2)
    if partitions and place.format != "delta" and snapshot.frame.isEmpty():
        partitions = []  # Spark would write no file, and so no columns.
    if mark and load.mode == "append" and (snapshot := snapshot.stabilise(run, Stability.REPEATABLE)).frame.isEmpty():
        mark = None  # Nothing can be doubled, so a retry with mended rows need not be refused.

    is_delta_table = exists and place.format == "delta"
    keeps_schema = is_delta_table and snapshot.frame.dtypes == place.read().dtypes and partitions == old_partitions
    # A table of the catalog that an overwrite creates would lose its mark.
    overwrite = load.mode == "overwrite" and (exists or not place.is_table)
    given = with_inferred_types_noted(snapshot) if place.format == "delta" and not exists else snapshot.to_dataframe()
    with replacing_schema(place, given) if is_delta_table and not keeps_schema else nullcontext(given) as frame:
        place.write(
            frame,
            *partitions,
            overwrite=overwrite,
            mark=mark,
            keeps_schema=keeps_schema,
            guard_formulas=load.guard_formulas,
        )


def _add(run: Run, snapshot: Source, place: Destination, load: Load, mark: Mark | None) -> bool:
    """Append to a Delta table, or merge into it. False if Delta knows the transaction from before its history."""
    table, partitions = place.read(), place.partitions()
    if mark or load.key or partitions or not set(snapshot.frame.dtypes) <= set(table.dtypes):
        snapshot = snapshot.stabilise(run, Stability.REPEATABLE)  # It is read more than once.
    rows = Rows(snapshot)
    asked = [rows.names[position] for position in rows.positions(load.partition_by)]
    key = [rows.names[position] for position in rows.positions(load.key)]
    _check_key(rows, load.key)
    _check_partitions(rows, [*asked, *_columns_named(rows, partitions)])
    _check_key_spelling(rows, load.key, table)
    frame = fitted(snapshot, place, table)
    if key:
        _merge(frame, place, key, mark)
        if mark:  # A merge that changes nothing makes no commit, and a platform need not show a merge's conditions.
            place.append(place.read().limit(0), **mark.delta_options)
        return True
    if not mark or frame.isEmpty():  # No rows can be doubled, so a retry with mended ones need not be refused.
        place.append(frame)
        return True
    before = newest_version(place.spark, place.table)
    place.append(frame, **mark.delta_options)
    return newest_version(place.spark, place.table) != before


def _merge(rows: DataFrame, place: Destination, key: Sequence[str], mark: Mark | None) -> None:
    """NULL equals NULL, or each merge would add such a row again."""
    view, names = unique_prefix(), list(map(quote_name, rows.columns))
    marked = f" AND {merge_condition(mark, f'new.{quote_name(key[0])}')}" if mark else ""
    rows.createTempView(view)
    try:
        with place.writing():
            place.spark.sql(
                f"MERGE INTO {place.table} old USING {view} new"
                f" ON {' AND '.join(f'old.{name} <=> new.{name}' for name in map(quote_name, key))}"
                f" WHEN MATCHED THEN UPDATE SET {', '.join(f'old.{name} = new.{name}' for name in names)}"
                f" WHEN NOT MATCHED{marked} THEN"
                f" INSERT ({', '.join(names)}) VALUES ({', '.join(f'new.{name}' for name in names)})"
            )
    finally:
        place.spark.catalog.dropTempView(view)


def _columns_named(rows: Rows, names: Sequence[str]) -> list[str]:
    """Those of the names that the rows have, as the rows write them."""
    own = {name.casefold(): name for name in rows.names}
    return [own[name.casefold()] for name in names if name.casefold() in own]


def _check_key(rows: Rows, key: Sequence[ColumnName]) -> None:
    """Delta refuses a repeated key only where it matches a row, and would insert it twice."""
    if key:
        groups = rows.frame.groupBy(*(rows.aliases[position] for position in rows.plain_positions(key))).count()
        if repeated := groups.where("count > 1").count():
            raise DataError(
                f"{repeated:,} of the values of {join_names(key)} are on several rows, so a merge cannot tell which"
                " counts; quarantine them with a key rule."
            )


def _check_key_spelling(rows: Rows, key: Sequence[ColumnName], table: DataFrame) -> None:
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


def _check_partitions(rows: Rows, names: Sequence[str]) -> None:
    for position in set(rows.positions(names)):
        if rows.kind(position) is Kind.TEXT and not rows.frame.where(f"{rows.aliases[position]} = ''").isEmpty():
            raise DataError(
                f"Spark would make the empty texts of the partition {rows.names[position]!r} NULL; fill them."
            )
