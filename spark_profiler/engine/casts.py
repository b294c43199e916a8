"""Casts that never make different values equal, with ANSI mode on or off."""

from spark_profiler.model.columns import NUMBERS, ColumnType, Kind
from spark_profiler.model.requests import Ignored

TEXT, INTEGER = ColumnType("string", Kind.TEXT), ColumnType("bigint", Kind.INTEGER)

_PAST_INTEGERS, _PLAIN_PLACES = f"{2**63}D", 6


def comparable_type(column: ColumnType) -> ColumnType:
    """Binary values are compared and shown as hexadecimal text. Collations do not count."""
    return TEXT if column.kind is Kind.TEXT or column.name == "binary" else column


def text_sql(name: str, column: ColumnType) -> str:
    """SQL for a value as text. Unless ANSI mode is on, Spark writes a tiny decimal as 1.5E-7."""
    if column.kind is not Kind.DECIMAL or column.scale <= _PLAIN_PLACES:
        return f"string({name})"
    digits = f"lpad(regexp_replace(string({name}), 'E.*|[-.]', ''), {column.scale}, '0')"
    return f"if(instr(string({name}), 'E') > 0, concat(if({name} < 0, '-0.', '0.'), {digits}), string({name}))"


def lossless_cast_sql(name: str, column: ColumnType, form: ColumnType, ignore: Ignored = ()) -> str:
    """SQL for the column with this plain name, in another type. Only a value that survives the way back is kept."""
    own = comparable_type(column)
    if column.kind is Kind.TEXT and column.name != own.name:
        name = f"string(binary({name}))"  # without its collation
    if own == form:
        return name
    if own.kind is Kind.TEXT and "trailing_spaces" in ignore:
        name = f"rtrim({name})"
    if own.kind is Kind.INTEGER and form == INTEGER:
        return f"bigint({name})"
    if form == TEXT and own.kind not in NUMBERS:
        return f"string({name})"
    if form == TEXT:  # whole numbers get one text, whatever type holds them
        return f"coalesce(string({lossless_cast_sql(name, column, INTEGER)}), {text_sql(name, column)})"
    there = f"try_cast({name} AS {form.name})"
    if own.kind is Kind.TEXT:  # a failed cast throws inside Spark, which is slow
        there = f"CASE WHEN length({name}) <= 20 AND {name} RLIKE '^-?[0-9]+$' THEN {there} END"
    if {own.kind, form.kind} == {Kind.INTEGER, Kind.FLOAT}:  # Spark casts 2^63 to the largest bigint
        there = f"CASE WHEN double({there}) < {_PAST_INTEGERS} THEN {there} END"
    return f"CASE WHEN try_cast({there} AS {own.name}) = {name} THEN {there} END"
