"""Exact tests of a value against limits and lists, as Spark conditions. Rules and knowledge bases share them.

Each condition is NULL for NULL. Regular expressions are tested by `engine.regexes`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_profiler.engine.casts import INTEGER
from spark_profiler.model.columns import NUMBERS, ColumnType, Kind
from spark_profiler.model.limits import NUMBER, Limit
from spark_profiler.model.values import MICROS_PER_DAY

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_WIDE_DECIMAL, _PAST_WIDE_DECIMAL = "decimal(38,12)", 1e25


class _Grid(NamedTuple):
    """Exact values are whole numbers of some unit, from `least` to `most`.

    Limits are moved onto that grid here, since Spark would round to compare across types.
    """

    value: Column
    least: int = -(2**63)
    most: int = 2**63 - 1
    literal: Callable[[int], Column] = F.lit


def is_within(value: Column, column_type: ColumnType, limits: Sequence[Limit]) -> Column:
    """Whether a number, a date or a timestamp is within the limits. NaN is not."""
    if column_type.kind is not Kind.FLOAT:
        return _is_within_on_grid(value, column_type, limits)
    meets = ~F.isnan(value)  # Spark sorts NaN above everything.
    for limit in limits:
        meets &= limit.compare(value, as_float(limit, column_type))
    return meets


def number_in_text(text: Column) -> Column:
    """As a double. It is NULL for text that is not a plain number."""
    return F.when(text.rlike(rf"\A *{NUMBER} *\z"), text).cast("double")


def is_number_within(text: Column, limits: Sequence[Limit]) -> Column:
    """Whether text is a number within the limits. It is NULL for text that is not a plain number."""
    number = number_in_text(text)
    meets = F.lit(True)
    for limit in limits:
        bound = float(str(limit.number))
        if not 0 < abs(bound) < _PAST_WIDE_DECIMAL:
            meets &= limit.compare(number, bound)
            continue
        # Doubles decide all but ties, which may be long integers that differ.
        is_inside = operator.gt if limit.is_lower else operator.lt
        tie = F.when(number == bound, text).cast(_WIDE_DECIMAL)
        wins_tie = limit.compare(tie, F.lit(str(limit.number)).cast(_WIDE_DECIMAL))
        meets &= is_inside(number, bound) | ((number == bound) & wins_tie)
    return meets


def is_length_within(text: Column, limits: Sequence[Limit], ignore_trailing_spaces: bool = False) -> Column:
    """Whether the number of characters is within the limits."""
    # A character has one to four bytes. That decides most values without counting their characters.
    size, surely_meets = F.octet_length(text), F.lit(True)
    for limit in limits:
        count = min(int(limit.number or 0), 2**31)
        if limit.is_lower:
            surely_meets &= limit.compare(F.shiftright(size + 3, 2), count) & ~text.endswith(" ")
        else:
            surely_meets &= limit.compare(size, count)
    length = F.length(F.rtrim(text) if ignore_trailing_spaces else text)
    return surely_meets | _is_within_on_grid(length, INTEGER, limits)


def is_among(value: Column, column_type: ColumnType, literals: Sequence[str]) -> Column:
    """Whether a boolean, a number, a date or a timestamp is listed."""
    listed = listed_values(column_type, literals)
    if column_type.kind is Kind.BOOLEAN:
        return value.isin(list(listed))
    if column_type.kind is Kind.FLOAT:
        return (value.cast("double") + 0.0).isin([number + 0.0 for number in listed])  # Adding turns -0.0 into 0.0.
    grid = _grid_of(value, column_type)
    return grid.value.isin([grid.literal(int(units)) for units in listed if grid.least <= units <= grid.most])


def listed_values(column_type: ColumnType, literals: Sequence[str]) -> Sequence[float]:
    """The booleans, the floats or else the whole units that are listed. What the type cannot hold matches nothing."""
    kind = column_type.kind
    if kind is Kind.BOOLEAN:
        return [text.lower() == "true" for text in literals if text.lower() in ("true", "false")]
    points = [Limit("min", text) for text in literals]
    points = [point for point in points if (point.number if kind in NUMBERS else point.instant) is not None]
    if kind is Kind.FLOAT:
        words = [float(text) for text in literals if text.lower().lstrip("+-") in ("nan", "inf", "infinity")]
        return [*(as_float(point, column_type) for point in points), *words]
    amounts = (_exact_units(point, column_type) for point in points)
    return [int(units) for units in amounts if units.denominator == 1]


def as_float(limit: Limit, column_type: ColumnType) -> float:
    """In a 4-byte column, 0.1 is the float that prints as 0.1."""
    with np.errstate(over="ignore"):
        return float(np.float32(str(limit.number)) if column_type.name == "float" else float(str(limit.number)))


def in_units(limit: Limit, column_type: ColumnType) -> int:
    """The limit as the whole number of the type's units that lets the same values pass. It may not fit the type."""
    return (math.ceil if limit.kind in ("min", "below") else math.floor)(_exact_units(limit, column_type))


def _exact_units(limit: Limit, column_type: ColumnType) -> Fraction:
    """The units are those of a sort key: a number's last digit, or the days or microseconds since 1970."""
    if not limit.instant:
        return Fraction(limit.number or 0) * 10**column_type.scale
    return Fraction((limit.instant - _EPOCH) // _MICROSECOND, MICROS_PER_DAY if column_type.kind is Kind.DATE else 1)


def _grid_of(value: Column, column_type: ColumnType) -> _Grid:
    name, scale = column_type.name, column_type.scale
    match column_type.kind:
        case Kind.DECIMAL:
            most = 10**column_type.precision - 1
            return _Grid(value, -most, most, lambda n: F.lit(f"{n}E-{scale}").cast(name))
        case Kind.DATE:
            return _Grid(F.unix_date(value))
        case Kind.TIMESTAMP:
            return _Grid(F.unix_micros(value))
        case Kind.TIMESTAMP_NTZ:
            return _Grid(value, literal=lambda micros: F.lit(str(np.datetime64(micros, "us"))).cast(name))
    return _Grid(value)


def _is_within_on_grid(value: Column, column_type: ColumnType, limits: Sequence[Limit]) -> Column:
    grid, meets = _grid_of(value, column_type), F.lit(True)
    for limit in limits:
        units = in_units(limit, column_type)
        fits = grid.least <= units <= grid.most
        meets &= limit.compare(grid.value, grid.literal(units)) if fits else F.lit(limit.compare(0, units))
    return meets
