"""The length distribution."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Self

from msgspec import Meta, Struct

from spark_profiler.model.columns import Column, Kind
from spark_profiler.model.values import Convert
from spark_profiler.profiling.analyzers.base import ColumnRequest, ColumnResult, DeltaRows, Needs, Remark
from spark_profiler.profiling.analyzers.conditions import PassesTest, Selection
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.sketches.summaries import ExactMetrics, lengths_of
from spark_profiler.profiling.state import ColumnState

if TYPE_CHECKING:
    from spark_profiler.profiling.profiles import ColumnProfile


class LengthCount(Struct, frozen=True):
    length: int
    count: int


class LengthResult(ColumnResult, frozen=True, tag="length_distribution"):
    delta_columns = dict.fromkeys(("min_length", "max_length"), "bigint")

    min_length: int
    max_length: int
    lengths: tuple[LengthCount, ...]
    ignore_leading_spaces: bool = False
    ignore_trailing_spaces: bool = True

    def map_values(self, convert: Convert, column: Column) -> Self:
        return self

    def redact(self, was_masked: bool) -> Self:
        return self

    def describe(self, profile: "ColumnProfile") -> Iterator[Remark]:
        longest = "" if self.max_length == self.min_length else f" to {self.max_length}"
        yield Remark(f"length {self.min_length}{longest}", "brief")

    def delta_rows(self, profile: "ColumnProfile") -> DeltaRows:
        yield "columns", {"min_length": self.min_length, "max_length": self.max_length}
        for one in self.lengths:
            row = self._distribution_row("length", one.length, one.count, profile)
            yield "distributions", row | {"number": one.length}

    def selections(self, row_count: int | None) -> Iterator[Selection]:
        for one in self.lengths:
            yield Selection(one, _has_length(one.length, _trimming(self)), one.count)


class LengthDistribution(ColumnRequest, frozen=True, tag="length_distribution"):
    """A profile of how many values of a text column have each length."""

    title, short_name, usual_id = "Length Distribution", "lengths", "LengthDistReq"
    result_type = LengthResult
    kinds = (Kind.TEXT,)
    needs_values = False

    ignore_leading_spaces: Annotated[bool, Meta(description="In lengths.")] = False
    ignore_trailing_spaces: Annotated[bool, Meta(description="In lengths.")] = True

    def needs(self) -> Needs:
        return Needs(lengths=frozenset({_trimming(self)}))

    def finish(self, state: ColumnState, metrics: ExactMetrics, plan: ColumnPlan) -> ColumnResult:
        if state.values is None:
            return self._without_values(state)
        counts = metrics.lengths[_trimming(self)]
        lengths = tuple(map(LengthCount, counts.keys.tolist(), counts.counts.tolist()))
        options = self.ignore_leading_spaces, self.ignore_trailing_spaces
        return LengthResult(lengths[0].length, lengths[-1].length, lengths, *options)

    def redact(self) -> Self:
        return self


def _has_length(length: int, trimming: str) -> PassesTest:
    return PassesTest(lambda text: lengths_of(text, trimming) == length, length)


def _trimming(options: LengthDistribution | LengthResult) -> str:
    """Name the ends at which spaces do not count. A stored state has its lengths under this name."""
    return ("leading" if options.ignore_leading_spaces else "") + ("trailing" if options.ignore_trailing_spaces else "")
