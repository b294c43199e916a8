"""Which requests cover which column. The whole plan is checked before the first scan."""

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, TypeVar, cast

from msgspec import Struct

from spark_profiler.model.columns import Column, Kind, resolve_columns
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.sources import SourceInfo
from spark_profiler.profiling.analyzers.base import ColumnRequest, Needs
from spark_profiler.profiling.analyzers.cell_counts import CellCount

if TYPE_CHECKING:
    from spark_profiler.profiling.analyzers.values import ValueDistribution

R = TypeVar("R", bound=ColumnRequest)


class ColumnPlan(Struct, frozen=True):
    """One column and the requests that cover it, those that name it first.

    A scan counts the matches of the `likely_regexes` at once. If the candidate patterns are among them, as those of a
    history's last updates mostly are, that spares a second scan.

    If it `keeps_only_counts`, its state has neither values nor their hashes, and so may be stored under a mask.
    If it `skips_sketches`, a column with many values keeps only its exact metrics, which saves much of the time.
    """

    column: Column
    requests: tuple[ColumnRequest, ...]
    exact: bool = False
    masked: bool = False
    likely_regexes: tuple[str, ...] = ()
    keeps_only_counts: bool = False
    skips_sketches: bool = False

    def why_skipped(self, request: ColumnRequest) -> str:
        reason = request.why_skipped(self.column, self.masked)
        if not reason and self.keeps_only_counts and request.needs_values:
            return "the column is masked, and merging this would store its values"
        return reason

    def asks(self, kind: type[R]) -> list[R]:
        """Return the requests of this kind that apply to the column."""
        return [request for request in self.requests if isinstance(request, kind) and not self.why_skipped(request)]

    @property
    def needs(self) -> Needs:
        each = (request.needs() for request in self.requests if not self.why_skipped(request))
        return reduce(Needs.merge, each, Needs())

    @property
    def needs_sketches(self) -> bool:
        return any(request.needs_sketches for request in self.requests if not self.why_skipped(request))

    @property
    def cell_counts(self) -> list[CellCount]:
        """The requests that test the cells themselves. A state has a tally for each, in this order."""
        return [request for request in self.requests if isinstance(request, CellCount)]

    @property
    def counts_values(self) -> bool:
        """Whether a state must count or summarise the values, which is most of its cost."""
        return not self.requests or len(self.cell_counts) < len(self.requests)

    @property
    def folded(self) -> "list[ValueDistribution]":
        """The requests that compare texts loosely. They have a scan of their own."""
        loose = [request for request in self.requests if request.ignored and self.column.type.kind is Kind.TEXT]
        return cast("list[ValueDistribution]", loose)

    @property
    def is_mergeable(self) -> bool:
        """A state holds values and their hashes, so a masked column keeps none."""
        return not (self.masked or self.folded)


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
