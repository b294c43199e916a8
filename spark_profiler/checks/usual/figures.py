"""The figures that a history can watch, and how they are read from a profile."""

import math
from collections.abc import Collection, Iterator

from spark_profiler.model.columns import NUMBERS
from spark_profiler.model.usual import VALUE_FIGURES, Figure
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.lengths import LengthDistribution
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile


def standard_requests() -> tuple[Request, ...]:
    """The profiles that give the standard figures of all columns, in one scan."""
    return NullRatio(), Statistics(quantiles=()), LengthDistribution()


def standard_figures(table: TableProfile, masked: Collection[str] = (), where: str = "") -> dict[Figure, float]:
    """The figures that every check adds to its history. All are finite, and `masked` columns give no data values."""
    figures = {Figure("row_count", "", where): float(table.row_count or 0)}
    for column in table.columns:
        for name, value in _column_figures(column):
            is_hidden = name in VALUE_FIGURES and column.name in masked
            if value is not None and not is_hidden and math.isfinite(value):
                figures[Figure(name, column.name, where)] = float(value)
    return figures


def _column_figures(column: ColumnProfile) -> Iterator[tuple[str, Value]]:
    yield "null_ratio", column.null_ratio
    if column.column.type.kind in NUMBERS:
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
