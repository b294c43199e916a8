"""A run's results, gathered by table and by column."""

import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.model.columns import Column, ColumnName, find_columns
from spark_profiler.model.errors import UnknownColumnError, no_such_column
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.base import ColumnResult, Skipped
from spark_profiler.profiling.analyzers.dependencies import DependencyResult
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.lengths import LengthResult
from spark_profiler.profiling.analyzers.nulls import NullRatioResult
from spark_profiler.profiling.analyzers.patterns import PatternResult
from spark_profiler.profiling.analyzers.registry import AnyColumnResult, Request, TableResult
from spark_profiler.profiling.analyzers.statistics import StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueResult

R = TypeVar("R", bound=ColumnResult)


class ColumnProfile(Struct, frozen=True):
    """Every result for one column. A metric that was not asked for, or does not apply, is None.

    `count` includes NULLs. It is the number of rows or, inside an array or map, of elements. Where several
    requests of one kind cover the column, the properties show the first that names it.
    """

    column: Column
    count: int | None
    results: tuple[AnyColumnResult, ...]

    def result(self, kind: type[R]) -> R | None:
        return next((result for result in self.results if isinstance(result, kind)), None)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def nulls(self) -> NullRatioResult | None:
        return self.result(NullRatioResult)

    @property
    def length_distribution(self) -> LengthResult | None:
        return self.result(LengthResult)

    @property
    def statistics(self) -> StatisticsResult | None:
        return self.result(StatisticsResult)

    @property
    def value_distribution(self) -> ValueResult | None:
        return self.result(ValueResult)

    @property
    def pattern(self) -> PatternResult | None:
        return self.result(PatternResult)

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return tuple(result for result in self.results if isinstance(result, Skipped))

    @property
    def null_count(self) -> int | None:
        return self.nulls.null_count if self.nulls else None

    @property
    def null_ratio(self) -> float | None:
        """NULLs over all values. With no rows it is undefined, and None."""
        return self.nulls.null_count / self.count if self.nulls and self.count else None

    @property
    def distinct_count(self) -> int | None:
        return self.value_distribution.distinct_count if self.value_distribution else None

    @property
    def min_length(self) -> int | None:
        return self.length_distribution.min_length if self.length_distribution else None

    @property
    def max_length(self) -> int | None:
        return self.length_distribution.max_length if self.length_distribution else None

    @property
    def minimum(self) -> Value:
        return self.statistics.minimum if self.statistics else None

    @property
    def maximum(self) -> Value:
        return self.statistics.maximum if self.statistics else None

    @property
    def mean(self) -> Value:
        return self.statistics.mean if self.statistics else None

    @property
    def std_dev(self) -> float | None:
        return self.statistics.std_dev if self.statistics else None


class Batch(Struct, frozen=True):
    """A batch that was appended to a history. Its `id` counts within its `stream`."""

    id: int
    stream: str
    row_count: int


class Update(Struct, frozen=True):
    """What a history read to bring a profile up to date, and why. A source without files has None for `files`.

    If it `is_append`, all the old files are as they were. `masks_all` tells the next update to mask new columns too.
    If the profile is one of batches, `batch` is the one that was given last.
    """

    reason: str
    files_read: int | None
    files: int | None
    is_new: bool = True
    is_append: bool = False
    masks_all: bool = False
    batch: Batch | None = None

    def __str__(self) -> str:
        read = "" if self.files is None else f"Read {self.files_read:,} of {self.files:,} files. "
        return f"{read}{self.reason}"


class TableProfile(Struct, frozen=True):
    """The results for one table. `skipped` holds the requests that gave no result for any column.

    Each of its `groups` has the same `by`, and those columns' values in `group`. `states` make it mergeable.
    """

    source: SourceInfo
    row_count: int | None
    columns: tuple[ColumnProfile, ...]
    keys: tuple[KeyResult, ...] = ()
    dependencies: tuple[DependencyResult, ...] = ()
    inclusions: tuple[InclusionResult, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    by: tuple[Column, ...] = ()
    group: tuple[Value, ...] = ()
    groups: "tuple[TableProfile, ...]" = ()
    states: bytes = b""
    update: Update | None = None
    route: Route | None = None

    @property
    def table_results(self) -> tuple[TableResult, ...]:
        return *self.keys, *self.dependencies, *self.inclusions

    def map_table_results(self, change: Callable[[Any], Any]) -> Self:
        """Return a copy with each key, dependency and inclusion changed into another of its kind."""
        keys, dependencies = tuple(map(change, self.keys)), tuple(map(change, self.dependencies))
        return replace(self, keys=keys, dependencies=dependencies, inclusions=tuple(map(change, self.inclusions)))

    def __getitem__(self, name: ColumnName) -> ColumnProfile:
        found = find_columns([profile.column for profile in self.columns], name)
        if len(found) != 1:
            text = name if isinstance(name, str) else ".".join(name)
            known = (profile.name for profile in self.columns)
            raise UnknownColumnError(no_such_column(text, f"the profile of {self.source}", known))
        return self.columns[found[0]]


class Failure(Struct, frozen=True):
    """A table of a lake that could not be profiled."""

    table: str
    message: str


class ProfileRun(Struct, frozen=True):
    """One execution of some requests, on one table or on several. A merged one has the run ids of its `batches`."""

    run_id: str
    requests: tuple[Request, ...]
    tables: tuple[TableProfile, ...]
    started_at: datetime | None = None
    seconds: float | None = None
    scans: int | None = None
    exact: bool | None = None
    timeout: float | None = None
    profiler_version: str = ""
    failures: tuple[Failure, ...] = ()
    batches: tuple[str, ...] = ()

    def narrow_to(self, table: TableProfile) -> Self:
        """Return the run of one of its tables or groups. That has an id of its own, which is the same each time."""
        name = table.source.table
        run_id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.run_id} {name!r}{table.group or ''}"))
        requests = tuple(request for request in self.requests if request.table == name)
        return replace(self, run_id=run_id, requests=requests, tables=(table,))
