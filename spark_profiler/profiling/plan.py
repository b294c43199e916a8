"""Which requests cover which column. The whole plan is checked before the first scan."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from spark_profiler.model.columns import COUNTABLE, ORDERED, Column, Kind, resolve_columns
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.sources import SourceInfo
from spark_profiler.profiling.analyzers.base import Needs
from spark_profiler.profiling.analyzers.lengths import LengthDistribution, trimming
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.patterns import Pattern
from spark_profiler.profiling.analyzers.registry import ColumnRequest
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution

R = TypeVar("R", bound=ColumnRequest)

_APPLIES_TO = {
    NullRatio: frozenset(Kind),
    LengthDistribution: {Kind.TEXT},
    Statistics: ORDERED,
    ValueDistribution: COUNTABLE,
    Pattern: {Kind.TEXT},
}


class ColumnPlan(Struct, frozen=True):
    """One column and the requests that cover it, those that name it first."""

    column: Column
    requests: tuple[ColumnRequest, ...]
    exact: bool = False
    masked: bool = False

    def applies(self, request: ColumnRequest) -> bool:
        return not self.why_skipped(request)

    def why_skipped(self, request: ColumnRequest) -> str:
        """Every statistic is a value, or gives one away."""
        if self.column.type.kind not in _APPLIES_TO[type(request)]:
            return f"does not apply to {self.column.type.name.partition('<')[0]} columns"
        return "the column is masked" if self.masked and isinstance(request, Statistics) else ""

    @property
    def folded(self) -> list[ValueDistribution]:
        """The requests that compare texts loosely. They have a scan of their own."""
        return [r for r in self.asks(ValueDistribution) if r.ignore] if self.column.type.kind is Kind.TEXT else []

    @property
    def is_mergeable(self) -> bool:
        """A state holds values and their hashes, so a masked column keeps none."""
        return not (self.masked or self.folded)

    @property
    def needs(self) -> Needs:
        thresholds = [r.threshold for r in self.asks(ValueDistribution) if r.threshold and not r.all_values]
        asked = bool(self.asks(NullRatio)), bool(self.asks(Statistics)), bool(self.asks(Pattern))
        return Needs(*asked, min(thresholds, default=1.0), frozenset(map(trimming, self.asks(LengthDistribution))))

    def asks(self, kind: type[R]) -> list[R]:
        return [request for request in self.requests if isinstance(request, kind) and self.applies(request)]


def plan_columns(
    columns: Sequence[Column], requests: Sequence[ColumnRequest], exact: bool, source: SourceInfo
) -> dict[int, ColumnPlan]:
    """Plans by column position, for the columns that some request covers."""
    by_name = [request for request in requests if request.column != WILDCARD]
    positions = resolve_columns(columns, (request.column for request in by_name), str(source))
    named: dict[int, list[ColumnRequest]] = {}
    for request in by_name:
        named.setdefault(positions[request.column], []).append(request)
    wildcards = [request for request in requests if request.column == WILDCARD]
    masked = set(source.masked)
    return {
        position: ColumnPlan(column, (*named.get(position, ()), *wildcards), exact, column.name in masked)
        for position, column in enumerate(columns)
        if wildcards or position in named
    }
