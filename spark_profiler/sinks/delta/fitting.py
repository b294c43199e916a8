"""Fitting rows to the Delta table that they are added to, without changing a value.

Delta would round or cut a value to fit, and CSV's types vary from file to file. Rows that do not fit are refused,
unless they are rejected rows. Those are there because something is wrong with them, so their table gives way.
So does a column of numbers whose width was only inferred from the CSV file that made the table.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.casts import TEXT, lossless_cast_sql
from spark_profiler.engine.common_types import common_type
from spark_profiler.model.columns import COUNTABLE, NUMBERS, Kind, column_finder
from spark_profiler.model.errors import DataError, OutputError
from spark_profiler.sinks.clean_types import reason_columns, without_bad_cells
from spark_profiler.sinks.delta.schemas import enable_features, is_inferred, replacing_schema
from spark_profiler.sinks.files.writers import plain_value
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source, source_of

if TYPE_CHECKING:
    from spark_profiler.sinks.delta.destination import DeltaDestination

_CSV_TYPES = ("boolean", "integer", "long", "decimal", "double", "date", "timestamp", "timestamp_ntz")
_UNSTORABLE = re.compile(r"(^|[<:,])(void\b|interval\b|time\()(?!:)")


def fit_to_table(source: Source, destination: "DeltaDestination", table: DataFrame) -> DataFrame:
    """The rows in the types of `table`, which the destination holds. Rows of other types are read more than once."""
    # The table must have the reasons too, or rejected rows that were corrected would reshape their good target.
    is_rejected = bool(reason_columns(source.frame) & reason_columns(table))
    if not is_rejected:
        source = without_bad_cells(source, [name for name, kind in table.dtypes if kind != "string"])
    if types := _first_types(source.frame, table):
        _widen(destination, types)
        table = destination.read()
    rows, target = _with_typed_texts(source, table), Rows(source_of(table))
    find = column_finder(target.columns)
    new = [position for position, name in enumerate(rows.names) if not find(name)]
    if [rows.names[position] for position in new] == ["_group_id"] and find("_key_out"):
        # Version 0.1.0 stored groups without ids. Such a table keeps its columns, so that its loads go on.
        logging.getLogger("spark_profiler").warning("%s has no column _group_id; add it to keep the ids.", destination)
        new = []
    if new and not is_rejected:
        raise OutputError(
            f"{destination} has no column {rows.names[new[0]]!r}; add it to the table, or leave it out of the rows."
        )
    misfits = _misfits(rows, target, is_rejected)
    types = {theirs: _wider_type(_type(rows, ours), _type(target, theirs)) for ours, theirs in misfits}
    for (ours, theirs), count in misfits.items():
        if is_rejected or (is_inferred(table.schema[theirs]) and isinstance(types[theirs], T.NumericType)):
            continue
        raise DataError(
            f"{rows.names[ours]!r} is {rows.type(ours).name} here and {_type(target, theirs).simpleString()}"
            f" in {destination}, and {count:,} of its values do not fit as they are; convert it first."
        )
    if misfits:
        _widen(destination, types)
    if new:
        _add_columns(destination, rows, new)
    if misfits or new:
        table = destination.read()
        rows, target = _with_typed_texts(source, table), Rows(source_of(table))
    pairs = _pairs(rows, target)
    values = (_as_type_of(rows, ours, target, theirs, is_rejected) for ours, theirs in pairs)
    return rows.frame.select(*values).toDF(*(rows.names[ours] for ours, _ in pairs))


def _first_types(rows: DataFrame, table: DataFrame) -> dict[int, T.DataType]:
    """A table that was made from a CSV file without rows has only text, until the first rows show their types."""
    ours = {field.name.casefold(): field.dataType for field in rows.schema if field.dataType.typeName() in _CSV_TYPES}
    types = {
        position: ours[field.name.casefold()]
        for position, field in enumerate(table.schema)
        if is_inferred(field) and field.dataType == T.StringType() and field.name.casefold() in ours
    }
    return types if types and table.isEmpty() else {}


def _with_typed_texts(source: Source, table: DataFrame) -> Rows:
    """A column of text gets the cells of CSV as they were typed, whatever type this file suggests."""
    return Rows(source.as_text([name for name, kind in table.dtypes if kind == "string"]))


def _type(rows: Rows, position: int) -> T.DataType:
    return rows.frame.schema[position].dataType


def _pairs(rows: Rows, target: Rows) -> list[tuple[int, int]]:
    find = column_finder(target.columns)
    return [(position, found[0]) for position, name in enumerate(rows.names) if (found := find(name))]


def _misfits(rows: Rows, target: Rows, is_rejected: bool) -> dict[tuple[int, int], int]:
    """How many values do not fit, for each column that has any, by its positions in the rows and in the table."""
    pairs = [
        (a, b) for a, b in _pairs(rows, target) if _type(rows, a).simpleString() != _type(target, b).simpleString()
    ]
    if not pairs:
        return {}
    losses = (
        F.count_if(
            F.col(rows.aliases[ours]).isNotNull() & _as_type_of(rows, ours, target, theirs, is_rejected).isNull()
        )
        for ours, theirs in pairs
    )
    (counts,) = rows.frame.agg(*losses).collect()
    return {pair: count for pair, count in zip(pairs, counts, strict=True) if count}


def _as_type_of(rows: Rows, ours: int, target: Rows, theirs: int, is_rejected: bool) -> Column:
    """NULL where the value would change."""
    own, wanted = rows.type(ours), target.type(theirs)
    if _type(rows, ours).simpleString() == _type(target, theirs).simpleString():
        return F.col(rows.aliases[ours])
    if own.kind in NUMBERS and wanted.kind in NUMBERS:
        return F.expr(lossless_cast_sql(rows.aliases[ours], own, wanted))
    if own.kind is Kind.DATE and wanted.kind is Kind.TIMESTAMP_NTZ:
        return F.col(rows.aliases[ours]).cast(_type(target, theirs))
    has_one_text = own.kind in COUNTABLE - {Kind.TIMESTAMP}  # A timestamp's text depends on the time zone.
    if wanted == TEXT and (has_one_text or is_rejected):
        return _as_text(rows, ours)
    return F.lit(None).cast(_type(target, theirs))


def _as_text(rows: Rows, position: int) -> Column:
    if rows.kind(position) is Kind.TIMESTAMP:
        return F.concat(F.expr(rows.as_text(position)), F.lit("Z"))
    if rows.kind(position) in COUNTABLE:
        return rows.display_text(position)
    return plain_value(F.col(rows.aliases[position]), _type(rows, position)).cast("string")


def _wider_type(ours: T.DataType, theirs: T.DataType) -> T.DataType:
    is_numeric = isinstance(ours, T.NumericType) and isinstance(theirs, T.NumericType)
    return (common_type([ours, theirs]) if is_numeric else None) or T.StringType()


def _widen(destination: "DeltaDestination", types: Mapping[int, T.DataType]) -> None:
    """Rewrites the table in one commit, so a kill between this and the append leaves every old row there once."""
    # It is not read at a version, so that Delta reads it in the transaction and notices an append by another run.
    table = destination.spark.table(destination.sql_name)
    old = Rows(source_of(table))
    values = [F.col(own) for own in old.aliases]
    for position, kind in types.items():
        values[position] = _as_text(old, position) if kind == T.StringType() else values[position].cast(kind)
    with replacing_schema(destination, old.frame.select(*values).toDF(*old.names)) as rows:
        destination.replace(rows, destination.partitions())


def _add_columns(destination: "DeltaDestination", rows: Rows, positions: Sequence[int]) -> None:
    """A column of a type that Delta cannot store, such as that of a bare NULL, becomes text."""
    values = (
        _as_text(rows, position) if _UNSTORABLE.search(_type(rows, position).simpleString()) else rows.aliases[position]
        for position in positions
    )
    added = rows.frame.select(*values).toDF(*(rows.names[position] for position in positions))
    enable_features(destination, added)
    destination.append(destination.read().limit(0).crossJoin(added.limit(0)), mergeSchema="true")
