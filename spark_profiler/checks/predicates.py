"""Row rules as Spark conditions. The same condition counts the rows and quarantines them, so the two agree."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import Column as Expression
from pyspark.sql import functions as F

from spark_profiler.checks.text_columns import TextColumn
from spark_profiler.engine.casts import TEXT, lossless_cast_sql, text_sql
from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.folding import fold
from spark_profiler.engine.functions import folded
from spark_profiler.engine.regexes import matches_whole
from spark_profiler.model.columns import COUNTABLE, DATETIMES, NUMBERS, Column, ColumnType, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.limits import MOMENT, NUMBER, Limit
from spark_profiler.model.rules import Length, NotNull, NullRatio, Pattern, Range, ValueRule, Values, ValueShare
from spark_profiler.model.values import MICROS_PER_DAY, literal_text

ColumnRule = NotNull | NullRatio | ValueShare | ValueRule

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_DOUBLE, _TIMESTAMP = ColumnType("double", Kind.FLOAT), ColumnType("timestamp", Kind.TIMESTAMP)


class _Grid(NamedTuple):
    """Exact values are whole numbers of some `unit`, from `least` to `most`.

    Limits are moved onto that grid here, since Spark would round to compare across types.
    """

    value: Expression
    unit: Fraction
    least: int
    most: int
    literal: Callable[[int], Expression] = F.lit


def counted(rule: ColumnRule, name: str, column: Column, csv: TextColumn | None = None) -> Expression:
    """True on the rows that break a row rule, or that a share counts. `name` is the value's plain name.

    `csv` is there for a text column of CSV, whose cells may be numbers or dates in the file's notation.
    """
    value, kind = F.col(name), column.type.kind
    if isinstance(rule, NotNull | NullRatio):
        has_blanks = isinstance(rule, NotNull) and rule.blanks and kind is Kind.TEXT
        return value.isNull() | value.rlike(r"(?U)\A\s*\z") if has_blanks else value.isNull()
    if column.type.name == "void":
        return F.lit(False)
    if isinstance(rule, ValueShare):
        return F.coalesce(_among(rule, name, column, csv), F.lit(False))
    return value.isNotNull() & ~F.coalesce(_meets(rule, name, column, csv), F.lit(False))


def _meets(rule: ValueRule, name: str, column: Column, csv: TextColumn | None) -> Expression:
    match rule:
        case Values():
            return _among(rule, name, column, csv)
        case Pattern():
            text = _text(rule, name, column)
            return any_of([matches_whole(text, regex) for regex in rule.regex])
        case Length() if column.type.kind is Kind.SIZED:  # it arrives as its size, or in hexadecimal
            size = F.shiftright(F.length(name), 1) if column.type.name == "binary" else F.col(name)
            return _within(rule.limits, _Grid(size, Fraction(1), 0, 2**31))
        case Length():
            text = _text(rule, name, column)
            length = F.length(F.rtrim(text) if rule.ignore_trailing_spaces else text)
            return _surely_within(rule, text) | _within(rule.limits, _Grid(length, Fraction(1), 0, 2**31))
    return _in_range(rule, name, column, csv)


def _surely_within(rule: Length, text: Expression) -> Expression:
    """A character has one to four bytes. That settles most values without counting their characters."""
    size, meets = F.octet_length(text), F.lit(True)
    for limit in rule.limits:
        count = min(int(limit.number or 0), 2**31)
        if limit.is_lower:
            meets &= limit.compare(F.shiftright(size + 3, 2), count) & ~text.endswith(" ")
        else:
            meets &= limit.compare(size, count)
    return meets


def _text(rule: Pattern | Length, name: str, column: Column) -> Expression:
    if column.type.kind not in COUNTABLE - {Kind.TIMESTAMP}:  # whose text would depend on the time zone
        raise _misfit(rule, column, "has no one spelling")
    return F.expr(
        lossless_cast_sql(name, column.type, TEXT) if column.type.kind is Kind.TEXT else text_sql(name, column.type)
    )


def _in_range(rule: Range, name: str, column: Column, csv: TextColumn | None) -> Expression:
    value, form, is_number = F.col(name), column.type, rule.limits[0].number is not None
    if form.kind is Kind.TEXT:  # one bad cell makes a CSV column text, and that row is the one to quarantine
        value, form = (F.expr(_as_number(name)), _DOUBLE) if is_number else (F.expr(_as_moment(name)), _TIMESTAMP)
        if csv and (typed := csv.for_range(is_number)):
            # An ISO date has one meaning in any file. A number with another decimal mark has not.
            value = typed.value if is_number else F.coalesce(typed.value, value)
    if form.kind not in (NUMBERS if is_number else DATETIMES):
        raise _misfit(rule, column, f"cannot be compared with {rule.limits[0].text}")
    if form.kind is not Kind.FLOAT:
        return _within(rule.limits, _grid(value, form))
    meets = ~F.isnan(value)  # which Spark sorts above everything
    for limit in rule.limits:
        meets &= limit.compare(value, _float(limit, form))
    return meets


def _as_number(name: str) -> str:
    return f"CASE WHEN {name} RLIKE r'\\A *{NUMBER} *\\z' THEN try_cast({name} AS double) END"


def _as_moment(name: str) -> str:
    """ISO text, in UTC unless it has an offset."""
    timed = f"if(length(trim({name})) = 10, concat(trim({name}), ' 00:00'), trim({name}))"
    seconds = f"regexp_replace({timed}, '^(.{{16}})(?!:)', '$1:00')"
    zoned = f"if({name} RLIKE '(Z|[-+]..:..) *$', {seconds}, concat({seconds}, 'Z'))"
    return f"CASE WHEN {name} RLIKE r'\\A *{MOMENT} *\\z' THEN try_cast({zoned} AS timestamp) END"


def _float(limit: Limit, form: ColumnType) -> float:
    """In a 4-byte column, 0.1 is the float that prints so."""
    with np.errstate(over="ignore"):
        return float(np.float32(str(limit.number)) if form.name == "float" else float(str(limit.number)))


def _grid(value: Expression, form: ColumnType) -> _Grid:
    longs = -(2**63), 2**63 - 1
    match form.kind:
        case Kind.DECIMAL:
            most, unit = 10**form.precision - 1, Fraction(1, 10**form.scale)
            return _Grid(value, unit, -most, most, lambda units: F.lit(f"{units}E-{form.scale}").cast(form.name))
        case Kind.DATE:
            return _Grid(F.unix_date(value), Fraction(MICROS_PER_DAY), *longs)
        case Kind.TIMESTAMP:
            return _Grid(F.unix_micros(value), Fraction(1), *longs)
        case Kind.TIMESTAMP_NTZ:
            return _Grid(value, Fraction(1), *longs, lambda t: F.lit(str(np.datetime64(t, "us"))).cast(form.name))
    return _Grid(value, Fraction(1), *longs)


def _amount(limit: Limit) -> Fraction:
    """A number, or microseconds since 1970."""
    return Fraction((limit.instant - _EPOCH) // _MICROSECOND) if limit.instant else Fraction(limit.number or 0)


def _within(limits: Sequence[Limit], grid: _Grid) -> Expression:
    meets = F.lit(True)
    for limit in limits:
        units = (math.ceil if limit.kind in ("min", "below") else math.floor)(_amount(limit) / grid.unit)
        fits = grid.least <= units <= grid.most
        meets &= limit.compare(grid.value, grid.literal(units)) if fits else F.lit(limit.compare(0, units))
    return meets


def _among(rule: Values | ValueShare, name: str, column: Column, csv: TextColumn | None) -> Expression:
    if column.type.kind is not Kind.TEXT:
        return _value_among(rule, F.col(name), column)
    texts, text = (
        list(map(literal_text, rule.one_of)),
        csv.text if csv else F.expr(lossless_cast_sql(name, column.type, TEXT)),
    )
    if rule.ignore:
        forms = fold(pa.array([one.encode() for one in texts], pa.large_binary()), rule.ignore).to_pylist()
        is_listed = folded(text, rule.ignore).isin(list(map(bytearray, forms)))
    else:
        is_listed = text.isin(texts)
    if csv and (typed := csv.for_equality()):
        is_listed |= _value_among(rule, typed.value, replace(column, type=typed.type))
    return is_listed


def _value_among(rule: Values | ValueShare, value: Expression, column: Column) -> Expression:
    """An allowed value that the column's type cannot hold matches nothing."""
    texts, kind = list(map(literal_text, rule.one_of)), column.type.kind
    if kind is Kind.BOOLEAN:
        return value.isin([text.lower() == "true" for text in texts if text.lower() in ("true", "false")])
    if kind not in NUMBERS | DATETIMES:
        raise _misfit(rule, column, "cannot be listed")
    limits = [Limit("min", text) for text in texts]
    limits = [limit for limit in limits if (limit.number if kind in NUMBERS else limit.instant) is not None]
    if kind is Kind.FLOAT:
        odd = [float(text) for text in texts if text.lower().lstrip("+-") in ("nan", "inf", "infinity")]
        floats = [_float(limit, column.type) for limit in limits] + odd
        return (value.cast("double") + 0.0).isin([number + 0.0 for number in floats])  # adding turns -0.0 into 0.0
    grid = _grid(value, column.type)
    units = [_amount(limit) / grid.unit for limit in limits]
    return grid.value.isin([grid.literal(int(n)) for n in units if n.denominator == 1 and grid.least <= n <= grid.most])


def _misfit(rule: ColumnRule, column: Column, fault: str) -> RequestError:
    return RequestError(f"{rule.name}: {column.name!r} is {column.type.name}, which {fault}; use a condition.")
