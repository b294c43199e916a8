"""A profile's key, dependency and inclusion results, for a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from spark_profiler.model.columns import Column
from spark_profiler.model.wording import (
    SHOWN,
    format_strength,
    format_value,
    format_values,
    format_violations,
    printable,
)
from spark_profiler.profiling.analyzers.dependencies import DependencyResult
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.registry import Request, TableRequest
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.reports.text import grid

_MOST = 40


def table_results(table: TableProfile, requests: Sequence[Request]) -> Iterator[RenderableType]:
    keys = {frozenset(key.columns) for key in table.keys if key.holds}
    dependencies = [found for found in table.dependencies if frozenset(found.determinant) not in keys]
    dependencies.sort(key=lambda found: found.holds)  # what is broken needs attention first
    lines: list[KeyResult | InclusionResult | DependencyResult] = [
        *table.keys[:_MOST],
        *table.inclusions[:_MOST],
        *dependencies[:_MOST],
    ]
    if lines:
        shown = grid("Profile", "Columns", "Strength", "Worst violations", figures={"Strength"})
        for found in lines:
            title, columns, violations = _described(found)
            shown.add_row(title, Text(printable(columns)), format_strength(found.strength), Text(violations, "yellow"))
        yield from ("", shown, "")
    if more := len(table.keys) + len(table.dependencies) + len(table.inclusions) - len(lines):
        yield Text(f"{more:,} more results are in the XML, JSON and Delta outputs.")
    yield from (Text(printable(text), "yellow") for text in unanswered(table, requests))


def unanswered(table: TableProfile, requests: Sequence[Request]) -> Iterator[str]:
    answered = {result.request_id for result in (*table.keys, *table.dependencies, *table.inclusions, *table.skipped)}
    for request in requests:
        # SSIS leaves some results unlabelled, and a group has none.
        is_ours = request.table == table.source.table and "" not in answered and not table.group
        if isinstance(request, TableRequest) and is_ours and request.id not in answered:
            label = f"{request.title} ({request.id})"
            yield f"{label}: no candidate reaches the threshold; threshold None (--strength 0) shows all."


def _described(found: KeyResult | InclusionResult | DependencyResult) -> tuple[str, str, str]:
    if isinstance(found, KeyResult):
        return "Key", _names(found.columns), format_violations(found.violations, found.violating_values)
    if isinstance(found, InclusionResult):
        columns = f"{_names(found.columns)} in {found.superset.table} ({_names(found.superset_columns)})"
        return "Inclusion", columns, format_violations(found.violations, found.violating_values)
    violations = [
        f"{format_values(one.determinant)}: {format_value(one.dependent)} ({one.support_count:,})"
        + "".join(f", but {format_value(item.value)} ({item.count:,})" for item in one.offending[:1])
        for one in found.violations[: SHOWN - 1]
    ]
    if violations and (more := (found.violating_values or len(found.violations)) - len(violations)):
        violations.append(f"and {more:,} more")
    return "Dependency", f"{_names(found.determinant)} -> {found.dependent.name}", "\n".join(violations)


def _names(columns: Sequence[Column]) -> str:
    return ", ".join(column.name for column in columns)
