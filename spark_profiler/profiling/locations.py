"""Where a finding stands in a profile. A line of a list does not know its column, so it is found by identity."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from spark_profiler.model.columns import Column
from spark_profiler.model.errors import RequestError
from spark_profiler.profiling.analyzers.base import Skipped, Subset
from spark_profiler.profiling.analyzers.dependencies import DependencyResult, DependencyViolation
from spark_profiler.profiling.analyzers.lengths import LengthResult
from spark_profiler.profiling.analyzers.nulls import NullRatioResult
from spark_profiler.profiling.analyzers.patterns import Conversion, PatternResult
from spark_profiler.profiling.analyzers.registry import ColumnResult, TableResult
from spark_profiler.profiling.analyzers.statistics import StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueResult
from spark_profiler.profiling.profiles import TableProfile

Steps = tuple[str | int, ...]

_LISTS = ("stand_ins", "lengths", "histogram", "values", "patterns", "violations")
_WITHOUT_ROWS = (LengthResult, StatisticsResult, ValueResult, PatternResult, Skipped)
_EXAMPLE = "such as profile['zip'].nulls, profile['zip'].pattern.uncovered or one of a key's violations"


class FindingPath(NamedTuple):
    """`steps` are the attributes and positions that lead from the `result` to the line, which may have a `part`."""

    table: TableProfile
    columns: tuple[Column, ...]
    result: ColumnResult | TableResult
    steps: Steps = ()
    part: str = ""

    def at(self, depth: int | None = None) -> Any:
        """The line, or what lies this many steps along the way to it."""
        found: Any = self.result
        for step in self.steps[:depth]:
            found = found[step] if isinstance(step, int) else getattr(found, step)
        return found

    @property
    def figure(self) -> int | None:
        """How many rows there must be. None if the profile does not say."""
        line = self.at()
        if getattr(self.result, "count_error", 0) and not isinstance(line, Conversion):
            return None
        if self.part:
            return getattr(line, self.part).count
        if isinstance(line, TableResult):
            return line.offending_rows(self.table.row_count)
        if isinstance(line, DependencyViolation):
            return line.violation_count
        if isinstance(line, Conversion):
            return line.failures
        return line.null_count if isinstance(line, NullRatioResult) else line.count


def place_of(finding: object, tables: Iterable[TableProfile]) -> FindingPath | None:
    line, part = (finding.of, finding.name) if isinstance(finding, Subset) else (finding, "")
    if isinstance(finding, _WITHOUT_ROWS):
        raise RequestError(
            f"A whole {type(finding).__name__} has no rows of its own; pass one of its lines, {_EXAMPLE}."
        )
    for table in (part for whole in tables for part in (whole, *whole.groups)):
        for columns, result in _results(table):
            if (steps := next(_ways(result, line), None)) is not None:
                return FindingPath(table, columns, result, steps, part)
    return None


def not_a_finding(finding: object) -> RequestError:
    return RequestError(
        f"This {type(finding).__name__} is not a line with rows in these results; pass one, {_EXAMPLE}."
    )


def columns_of(result: TableResult) -> tuple[Column, ...]:
    return (*result.determinant, result.dependent) if isinstance(result, DependencyResult) else result.columns


def _results(table: TableProfile) -> Iterator[tuple[tuple[Column, ...], ColumnResult | TableResult]]:
    yield from (((column.column,), result) for column in table.columns for result in column.results)
    results: list[TableResult] = [*table.keys, *table.dependencies, *table.inclusions]
    yield from ((columns_of(result), result) for result in results)


def _ways(result: object, line: object) -> Iterator[Steps]:
    if result is line:
        yield ()
    if line is not None and getattr(result, "conversion", None) is line:
        yield ("conversion",)
    for name in _LISTS:
        for position, item in enumerate(getattr(result, name, ())):
            if item is line:
                yield name, position
            elif isinstance(item, DependencyViolation):
                yield from ((name, position, "offending", n) for n, one in enumerate(item.offending) if one is line)
