"""Rows into a destination, in one of four modes. Each is one Delta commit, or one rename on a local disk."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, converted
from spark_profiler.engine.destination import Destination
from spark_profiler.engine.expressions import own_prefix
from spark_profiler.engine.failures import SPARK_ERRORS, summary
from spark_profiler.engine.marks import Mark
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.rows import Rows
from spark_profiler.engine.sources.delta import newest_version
from spark_profiler.engine.sources.snapshot import Snapshot
from spark_profiler.model.columns import COUNTABLE, NUMBERS, ColumnName, Kind, column_finder
from spark_profiler.model.errors import DataError, OutputError
from spark_profiler.model.loads import Load
from spark_profiler.model.rules import spelled_names


def is_due(place: Destination, load: Load, mark: Mark | None) -> bool:
    """False if this run has made the write already. What could not be written is refused."""
    if not place.exists():
        return True
    is_delta = place.format == "delta"
    if mark and (mark.is_in_table(place.spark, place.table, place) if is_delta else mark.is_beside(place.location)):
        return False
    if load.mode == "create":
        raise OutputError(f"{place} exists; set mode to overwrite{', append or merge' * is_delta}.")
    if not (is_delta or place.is_here):
        raise OutputError(f"Files in {place} cannot be replaced in one step; write a Delta table, or a new folder.")
    return True


def load_rows(snapshot: Snapshot, place: Destination, load: Load, mark: Mark | None) -> bool:
    """Whether the rows were written."""
    if not is_due(place, load, mark):
        return False
    exists, is_delta = place.exists(), place.format == "delta"
    theirs = _partitions(place) if exists and is_delta else []
    is_read_twice = (
        load.key
        or load.partition_by
        or theirs
        or (exists and load.mode != "overwrite" and not _is_alike(snapshot, place))
    )
    rows = Rows(snapshot := snapshot.pinned(None) if is_read_twice or mark else snapshot)
    asked = [rows.names[position] for position in rows.positions(load.partition_by)]
    kept = [name for name in rows.names if name.casefold() in map(str.casefold, theirs)]
    _check_key(rows, load.key)
    _check_partitions(rows, [*asked, *kept])
    if mark and load.mode == "append" and snapshot.frame.isEmpty():
        mark = None  # nothing can be doubled, so a retry with mended rows need not be refused
    before = newest_version(place.spark, place.table) if exists and is_delta and mark else None
    if not exists or load.mode == "overwrite":
        partitions = asked or [name for name in theirs if name in kept]
        place.write(snapshot.frame, *partitions, overwrite=load.mode == "overwrite", mark=mark)
    else:
        key = [rows.names[position] for position in rows.positions(load.key)]
        _add(_fitted(rows, place), place, key, mark.delta_options if mark else {})
    if mark and not is_delta:
        mark.put_beside(place.location)
    return before is None or load.mode == "merge" or newest_version(place.spark, place.table) != before


def _add(rows: DataFrame, place: Destination, key: Sequence[str], options: dict[str, str]) -> None:
    try:
        if key:
            _merge(rows, place, key)
        if options or not key:
            # MERGE takes no options, so an empty commit carries its mark. Merged twice, rows are still there once.
            writer = (place.read().limit(0) if key else rows).write.format("delta").mode("append").options(**options)
            (writer.saveAsTable if place.is_table else writer.save)(place.location)
    except SPARK_ERRORS as error:
        raise OutputError(f"{place} cannot be written: {summary(error)}") from error


def _merge(rows: DataFrame, place: Destination, key: Sequence[str]) -> None:
    """NULL equals NULL, or each merge would add such a row again."""
    view, names = own_prefix(), list(map(quote_name, rows.columns))
    rows.createTempView(view)
    try:
        place.spark.sql(
            f"MERGE INTO {place.table} old USING {view} new"
            f" ON {' AND '.join(f'old.{name} <=> new.{name}' for name in map(quote_name, key))}"
            f" WHEN MATCHED THEN UPDATE SET {', '.join(f'old.{name} = new.{name}' for name in names)}"
            f" WHEN NOT MATCHED THEN INSERT ({', '.join(names)}) VALUES ({', '.join(f'new.{name}' for name in names)})"
        )
    finally:
        place.spark.catalog.dropTempView(view)


def _check_key(rows: Rows, key: Sequence[ColumnName]) -> None:
    """Delta refuses a repeated key only where it matches a row, and would insert it twice."""
    if key:
        groups = rows.frame.groupBy(*(rows.own[position] for position in rows.plain_positions(key))).count()
        if repeated := groups.where("count > 1").count():
            raise DataError(
                f"{repeated:,} of the values of {spelled_names(key)} are on several rows, so a merge cannot tell which"
                " counts; quarantine them with a key rule."
            )


def _check_partitions(rows: Rows, names: Sequence[str]) -> None:
    for position in set(rows.positions(names)):
        if rows.kind(position) is Kind.TEXT and not rows.frame.where(f"{rows.own[position]} = ''").isEmpty():
            raise DataError(
                f"Delta would make the empty texts of the partition {rows.names[position]!r} NULL; fill them."
            )


def _is_alike(snapshot: Snapshot, place: Destination) -> bool:
    return set(snapshot.frame.dtypes) <= set(place.read().dtypes)


def _fitted(rows: Rows, place: Destination) -> DataFrame:
    """In the table's types. Delta would round or cut a value to fit, and CSV's types vary from file to file."""
    target = Rows(Snapshot(place.read(), rows.snapshot.source))
    theirs, values, losses = column_finder(target.columns), [], {}
    for position, (own, name) in enumerate(zip(rows.own, rows.names, strict=True)):
        if not (found := theirs(name)):
            raise OutputError(f"{place} has no column {name!r}; add it to the table, or leave it out of the rows.")
        ours, form, kind = rows.type(position), target.type(found[0]), target.frame.schema[found[0]].dataType
        if rows.frame.schema[position].dataType.simpleString() == kind.simpleString():
            values.append(F.col(own))
            continue
        if ours.kind in NUMBERS and form.kind in NUMBERS:
            values.append(F.expr(converted(own, ours, form)))
        elif form == TEXT and ours.kind in COUNTABLE - {Kind.TIMESTAMP}:  # whose text depends on the time zone
            values.append(rows.shown(position))
        else:
            values.append(F.lit(None).cast(kind))
        fault = f"{name!r} is {ours.name} here and {kind.simpleString()} in {place}"
        losses[fault] = F.count_if(F.col(own).isNotNull() & values[-1].isNull())
    counts = rows.frame.agg(*losses.values()).collect()[0] if losses else ()
    if lost := [(fault, count) for fault, count in zip(losses, counts, strict=True) if count]:
        raise DataError(f"{lost[0][0]}, and {lost[0][1]:,} of its values do not fit as they are; convert it first.")
    return rows.frame.select(*values).toDF(*rows.names)


def _partitions(place: Destination) -> list[str]:
    return place.spark.sql(f"DESCRIBE DETAIL {place.table}").select("partitionColumns").collect()[0][0]
