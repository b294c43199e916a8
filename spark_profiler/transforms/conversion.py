"""Data Conversion. Python reads the text, and Spark casts only what cannot fail, so ANSI mode plays no part."""

import re
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, lossless_cast_sql
from spark_profiler.engine.functions import parse_text
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import time_zone
from spark_profiler.model.columns import DATETIMES, NUMBERS, ColumnType, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.steps import Cast, ErrorCode, type_named
from spark_profiler.parsing.conversion import Loss
from spark_profiler.parsing.notations import Notation, check_written, notation_of
from spark_profiler.sources.rows import Rows
from spark_profiler.transforms.error_outputs import RowError, check_distinct, route_errors, with_outputs
from spark_profiler.transforms.formatting import format_float, format_number

_LENGTH, _SKIPPED_TIME = "length", "skipped"
_EXACT_NUMBERS = {Kind.INTEGER, Kind.DECIMAL}


def convert(run: Run, rows: Rows, casts: Sequence[Cast]) -> tuple[DataFrame, DataFrame]:
    # A cast with a notation of its own reads the cells as they were typed, and a cast to text keeps them so.
    notated = [cast.column for cast in casts if cast.format or cast.locale]
    to_text = [cast.column for cast in casts if type_named(cast.to).kind is Kind.TEXT and cast.column not in notated]
    rows = Rows(rows.source.as_text(to_text)).for_notation(notated)
    positions = rows.plain_positions([cast.column for cast in casts])
    names = [cast.output or rows.names[position] for cast, position in zip(casts, positions, strict=True)]
    check_distinct(names)
    readings, values, errors = {}, {}, []
    for number, (cast, position) in enumerate(zip(casts, positions, strict=True)):
        readings[f"r{number}"] = _read(rows, position, cast)
        values[f"o{number}"], loss = _cast(run, F.col(f"r{number}"), cast)
        errors += _errors(rows, position, cast, loss)
    frame = rows.frame.withColumns(readings).withColumns(values)
    good, redirected = route_errors(run, rows, frame, rows.source.stability, list(values), errors)
    return with_outputs(rows, good, dict(zip(names, values, strict=True))), redirected


def _read(rows: Rows, position: int, cast: Cast) -> Column:
    source, target, value = rows.type(position), type_named(cast.to), F.col(rows.aliases[position])
    if {source.kind, target.kind} <= _EXACT_NUMBERS and target.scale >= source.scale:
        # No digit can be lost, so the number fits whole or not at all, and need not go through text.
        number = F.expr(f"try_cast({rows.aliases[position]} AS {target.name})")
        return _reading(number, F.when(value.isNotNull() & number.isNull(), Loss.RANGE.value))
    if source.kind is target.kind is Kind.TIMESTAMP:
        return _reading(F.concat(F.expr(rows.as_text(position)), F.lit("Z")))
    if source.kind is Kind.TIMESTAMP and cast.zone:
        value = F.convert_timezone(F.lit("UTC"), F.lit(cast.zone), F.expr(rows.as_text(position)).cast("timestamp_ntz"))
    if source.kind is Kind.DECIMAL and not cast.format:
        value = rows.display_text(position)
    if target.kind is Kind.TEXT:
        text = (
            F.expr(lossless_cast_sql(rows.aliases[position], source, TEXT))
            if source.kind is Kind.TEXT
            else _format(value, source, cast)
        )
        if not target.max_length:
            return _reading(text)
        is_long = F.length(text) > target.max_length
        cut = F.substring(text, 1, target.max_length) if source.kind is Kind.TEXT else F.when(~is_long, text)
        return _reading(cut, F.when(is_long, _LENGTH))  # A cut number would be another number.
    if source.kind is Kind.BOOLEAN and target.kind in NUMBERS:
        value = value.cast("int")
    is_written = source.kind is Kind.TEXT or (source.kind is Kind.INTEGER and target.kind not in NUMBERS)
    notation = notation_of(target.kind, cast.format, cast.locale) if is_written else Notation()
    if not (cast.format or cast.locale):
        notation = _files_notation(rows, position, target) or notation
    elif source.kind is Kind.TEXT:
        notation = rows.beside_stored_values(position, target.kind, notation)
    return parse_text(value.cast("string"), target, notation, cast.round)


def _files_notation(rows: Rows, position: int, target: ColumnType) -> Notation | None:
    """A CSV column that a bad cell left as text is read as it would be without that cell."""
    column = rows.mostly_typed(position)
    if not column or column.is_ambiguous:
        return None
    kinds, notation = {target.kind, column.type.kind}, column.notation
    if kinds <= DATETIMES:
        return notation._replace(layouts=(*notation.layouts, *Notation().layouts))
    return notation if kinds <= NUMBERS else None


def _reading(text: Column, loss: Column | None = None) -> Column:
    return F.struct(text.alias("text"), (F.lit(None).cast("string") if loss is None else loss).alias("loss"))


def _format(value: Column, source: ColumnType, cast: Cast) -> Column:
    notation, layout = notation_of(source.kind, (), cast.locale), next(iter(cast.format), "")
    if layout:
        check_written(source.kind, layout)
    if source.kind in NUMBERS:
        return format_number(
            format_float(value) if source.kind is Kind.FLOAT and not layout else value, layout, notation
        )
    if source.kind is Kind.BOOLEAN and layout:
        notation_of(source.kind, [layout], None)
        return F.when(value, layout.split("/")[0]).when(~value, layout.split("/")[1])
    if source.kind not in DATETIMES or not (layout or cast.locale):
        return value.cast("string")
    layout = layout or notation.layouts[0] + ("" if source.kind is Kind.DATE else " HH:mm:ss")
    if cast.locale and not cast.locale.startswith("en") and re.search("MMM|E", layout):
        raise RequestError(f"Dates are written with English names; change the format {layout!r}.")
    return F.date_format(value, layout)


def _cast(run: Run, reading: Column, cast: Cast) -> tuple[Column, Column]:
    target, text, loss = type_named(cast.to), reading["text"], reading["loss"]
    if target.kind is not Kind.TIMESTAMP:
        return text.cast(target.name), loss
    # When clocks go forward, Spark moves a time that never was to the next hour.
    zone, is_local = F.lit(cast.zone or time_zone(run.spark)), ~text.endswith("Z")
    clock, utc = F.when(is_local, text).cast("timestamp_ntz"), F.lit("UTC")
    in_utc = F.convert_timezone(zone, utc, clock)
    is_skipped = F.convert_timezone(utc, zone, in_utc) != clock
    value = F.when(~is_local, text).when(~is_skipped, F.concat(in_utc.cast("string"), F.lit("Z"))).cast("timestamp")
    return value, F.when(is_skipped, _SKIPPED_TIME).otherwise(loss)


def _errors(rows: Rows, position: int, cast: Cast, loss: Column) -> list[RowError]:
    target, name, value = type_named(cast.to), rows.names[position], rows.raw_text(position)
    how = " or ".join(cast.format) or cast.locale
    hint = f" as {how} writes it" if how else "" if target.kind is Kind.BOOLEAN else " without a format or a locale"
    error = F.when(loss == _SKIPPED_TIME, "is a time that the clocks skipped")
    error = error.otherwise(f"cannot be read as {cast.to}{hint}")
    truncation = F.when(loss == Loss.RANGE.value, f"is outside the range of {cast.to}")
    truncation = truncation.when(loss == _LENGTH, f"is too long for {cast.to}").otherwise(
        f"is too precise for {cast.to}"
    )
    code = F.when(loss == Loss.RANGE.value, ErrorCode.OVERFLOW.value).otherwise(ErrorCode.TRUNCATED.value)
    is_error = loss.isin(Loss.UNREADABLE.value, _SKIPPED_TIME)
    return [
        RowError(
            is_error, F.lit(ErrorCode.CANNOT_CONVERT.value), name, value, error, "on_error", cast.on_error or "fail"
        ),
        RowError(~is_error, code, name, value, truncation, "on_truncation", cast.on_truncation or "fail"),
    ]
