"""TEMPORARY."""

from spark_profiler.model.columns import Column
from spark_profiler.profiling.analyzers.registry import TableResult


def columns_of(result: TableResult) -> tuple[Column, ...]:
    return result.all_columns
