"""The figures that a history can watch, and how they are read from a profile."""

import math
from collections.abc import Collection, Iterator
from typing import Literal, get_args

from spark_profiler.model.columns import COUNTABLE, NUMBERS, ColumnName, Kind
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.usual import VALUE_FIGURES, Figure
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.lengths import LengthDistribution
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile

FigureName = Literal[
    "row_count",
    "null_ratio",
    "null_count",
    "nan_ratio",
    "distinct_count",
    "mean",
    "std_dev",
    "minimum",
    "maximum",
    "mean_length",
]
FIGURE_NAMES: tuple[str, ...] = get_args(FigureName)
BROAD_FIGURES = "row_count", "null_ratio", "nan_ratio", "mean", "std_dev", "mean_length"
"""What a rule watches unless it names a figure. Extremes and distinct counts follow the volume, and are too noisy."""

_ON_REQUEST = frozenset({"null_count", "distinct_count"})
STANDARD_FIGURES = *(name for name in FIGURE_NAMES if name not in _ON_REQUEST), "length_std_dev"
"""What every check stores. The last one cannot be watched, and only gives the noise of a mean length."""


def kinds_with(name: str) -> Collection[Kind]:
    """The kinds of column that have this figure."""
    if name in VALUE_FIGURES or name == "nan_ratio":
        return NUMBERS
    return {"mean_length": {Kind.TEXT}, "distinct_count": COUNTABLE}.get(name, set(Kind))


def requests_for(names: Collection[str], column: ColumnName) -> tuple[Request, ...]:
    """The profiles that give these figures, and those that their noise is estimated from."""
    requests: list[Request] = []
    if set(names) != {"row_count"}:
        requests.append(NullRatio(column))
    if VALUE_FIGURES.intersection(names):
        requests.append(Statistics(column, quantiles=()))
    if "mean_length" in names:
        requests.append(LengthDistribution(column))
    if "distinct_count" in names:
        requests.append(ValueDistribution(column, threshold=1))
    return tuple(requests)


def standard_requests() -> tuple[Request, ...]:
    """The profiles that give the standard figures of all columns, in one scan."""
    return requests_for(BROAD_FIGURES, WILDCARD)


def standard_figures(table: TableProfile, masked: Collection[str] = (), where: str = "") -> dict[Figure, float]:
    """The figures that every check adds to its history."""
    return figures_of(table, (), masked, where)


def figures_of(table: TableProfile, names: Collection[str], masked: Collection[str], where: str) -> dict[Figure, float]:
    """The standard figures that a profile has, and any others of these names.

    All are finite, and `masked` columns give none that are data values.
    """
    figures = {Figure("row_count", "", where): float(table.row_count or 0)}
    unwanted = _ON_REQUEST.difference(names)
    for column in table.columns:
        for name, value in _column_figures(column):
            is_hidden = name in VALUE_FIGURES and column.name in masked
            if value is not None and name not in unwanted and not is_hidden and math.isfinite(value):
                figures[Figure(name, column.name, where)] = float(value)
    return figures


def _nan_ratio(column: ColumnProfile) -> float | None:
    """The share of the rows that are NaN or infinite."""
    nulls = column.nulls
    if nulls is None or not column.count:
        return None
    return ((nulls.nan_count or 0) + (nulls.infinite_count or 0)) / column.count


def _column_figures(column: ColumnProfile) -> Iterator[tuple[str, Value]]:
    yield "null_ratio", column.null_ratio
    yield "null_count", column.null_count
    yield "distinct_count", column.distinct_count
    if column.column.type.kind in NUMBERS:
        # Integers have it too, since pandas turns them into floats when the first one is missing.
        yield "nan_ratio", _nan_ratio(column)
        yield "mean", column.mean
        yield "std_dev", column.std_dev
        yield "minimum", column.minimum
        yield "maximum", column.maximum
    if column.length_distribution:
        lengths = column.length_distribution.lengths
        count = sum(one.count for one in lengths)
        mean = sum(one.length * one.count for one in lengths) / count
        yield "mean_length", mean
        yield "length_std_dev", math.sqrt(sum((one.length - mean) ** 2 * one.count for one in lengths) / count)
