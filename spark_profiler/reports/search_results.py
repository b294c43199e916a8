"""A search's findings as a profile would hold them, so that one report and one drill-down serve both."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from spark_profiler.model.columns import Column, ColumnType, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.searches import Dependency, Key, Relationship, SearchedTable, SearchRun
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.steps import type_named
from spark_profiler.profiling.analyzers.dependencies import DependencyResult
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.registry import TableResult
from spark_profiler.profiling.profiles import TableProfile

Placed = tuple[str, TableResult]
"""A result, and the name of its table. An inclusion's `request_id` is the name of its superset."""


def as_results(run: SearchRun, findings: Iterable[Key | Dependency | Relationship]) -> Iterator[Placed]:
    tables, first = {table.name: table for table in run.tables}, run.tables[0]
    for found in findings:
        verdict = found.strength, found.strength == 1
        if isinstance(found, Key):
            yield first.name, key_result(first, found)
        elif isinstance(found, Dependency):
            *determinant, dependent = _columns(first, (*found.determinant, found.dependent))
            yield first.name, DependencyResult(tuple(determinant), dependent, *verdict)
        else:
            ours, theirs = tables[found.table], tables[found.referenced_table]
            sides = _columns(ours, found.columns), _source(theirs), _columns(theirs, found.referenced_columns)
            result = InclusionResult(*sides, *verdict, found.orphans, missing_count=found.orphan_count)
            yield ours.name, replace(result, request_id=theirs.name)


def key_result(table: SearchedTable, key: Key) -> KeyResult:
    return KeyResult(_columns(table, key.columns), key.strength, key.strength == 1)


def as_tables(run: SearchRun, results: Collection[Placed]) -> list[TableProfile]:
    field = "inclusions" if run.search.kind == "relationships" else run.search.kind
    return [
        replace(
            TableProfile(_source(table), table.row_count, ()),
            **{field: tuple(result for name, result in results if name == table.name)},
        )
        for table in run.tables
    ]


def _source(table: SearchedTable) -> SourceInfo:
    return replace(table.source, table=TableName(table.name))


def _columns(table: SearchedTable, names: Sequence[str]) -> tuple[Column, ...]:
    return tuple(Column(name, (name,), _type(table.types.get(name, "string"))) for name in names)


@cache
def _type(name: str) -> ColumnType:
    try:
        return type_named(name)
    except RequestError:
        return ColumnType(name, Kind.OPAQUE)
