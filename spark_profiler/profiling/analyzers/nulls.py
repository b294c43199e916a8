"""The null ratio, and the other ways in which a value can be missing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import as_mask
from spark_profiler.model.columns import Column, Kind
from spark_profiler.model.results import ValueCount
from spark_profiler.model.values import MASK, Convert
from spark_profiler.model.wording import SHOWN, format_value
from spark_profiler.profiling.analyzers.base import ColumnRequest, ColumnResult, DeltaRows, Needs, Remark, Subset
from spark_profiler.profiling.analyzers.conditions import HasValues, MeetsSql, PassesTest, RowCondition, Selection
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.sketches.summaries import ExactMetrics
from spark_profiler.profiling.state import ColumnState

if TYPE_CHECKING:
    from spark_profiler.profiling.profiles import ColumnProfile

_CONDITIONS: dict[str, RowCondition] = {
    "empty": MeetsSql({Kind.TEXT: "octet_length({}) = 0", Kind.SIZED: "{} = 0"}),  # An array arrives as its size.
    "blank": PassesTest(lambda text: as_mask(pc.utf8_is_space(text))),
    "nan": MeetsSql({Kind.FLOAT: "isnan({})"}),
    "infinite": MeetsSql({Kind.FLOAT: "abs({}) = double('inf')"}),
}


class NullRatioResult(ColumnResult, frozen=True, tag="null_ratio"):
    delta_columns = dict.fromkeys(
        ("null_count", "empty_count", "blank_count", "nan_count", "infinite_count"), "bigint"
    ) | {"null_ratio": "double"}

    null_count: int
    empty_count: int | None = None
    blank_count: int | None = None
    nan_count: int | None = None
    infinite_count: int | None = None
    stand_ins: tuple[ValueCount, ...] = ()

    @property
    def empty(self) -> Subset:
        return Subset(self, "empty", self.empty_count)

    @property
    def blank(self) -> Subset:
        return Subset(self, "blank", self.blank_count)

    @property
    def nan(self) -> Subset:
        return Subset(self, "nan", self.nan_count)

    @property
    def infinite(self) -> Subset:
        return Subset(self, "infinite", self.infinite_count)

    @property
    def subsets(self) -> tuple[Subset, ...]:
        return self.empty, self.blank, self.nan, self.infinite

    def map_values(self, convert: Convert, column: Column) -> Self:
        return replace(self, stand_ins=tuple(ValueCount(convert(v.value, column), v.count) for v in self.stand_ins))

    def redact(self, was_masked: bool) -> Self:
        return replace(self, stand_ins=tuple(ValueCount(MASK, one.count) for one in self.stand_ins))

    def describe(self, profile: "ColumnProfile") -> Iterator[Remark]:
        for subset, word in zip(self.subsets, ("empty", "blank", "NaN", "infinite"), strict=True):
            if subset.count:
                yield Remark(f"{subset.count:,} {word}", "warning")
        if self.stand_ins:
            found = ", ".join(f"{format_value(one.value)} ({one.count:,})" for one in self.stand_ins[:SHOWN])
            yield Remark(f"may stand for NULL: {found}", "warning")

    def delta_rows(self, profile: "ColumnProfile") -> DeltaRows:
        counts = {f"{subset.name}_count": subset.count for subset in self.subsets}
        yield "columns", counts | {"null_count": self.null_count, "null_ratio": profile.null_ratio}
        for one in self.stand_ins:
            yield "distributions", self._distribution_row("stand_in", one.value, one.count, profile)

    def selections(self, row_count: int | None) -> Iterator[Selection]:
        yield Selection(self, MeetsSql(dict.fromkeys(Kind, "{} IS NULL")), self.null_count)
        for subset in self.subsets:
            yield Selection(subset, _CONDITIONS[subset.name], subset.count)
        for one in self.stand_ins:
            yield Selection(one, HasValues([one.value]), one.count)


class NullRatio(ColumnRequest, frozen=True, tag="null_ratio"):
    """A profile that counts NULL, empty, blank, NaN and infinite values, and finds likely stand-ins for NULL."""

    title, short_name, usual_id = "Null Ratio", "nulls", "NullRatioReq"
    result_type = NullRatioResult
    kinds = frozenset(Kind)
    needs_values = False

    def needs(self) -> Needs:
        return Needs(missing_values=True)

    def finish(self, state: ColumnState, metrics: ExactMetrics, plan: ColumnPlan) -> NullRatioResult:
        column = plan.column.type
        words = [ValueCount(word, count) for word, count in sorted(metrics.words.items())]
        stand_ins = metrics.extremes.stand_ins(column) if metrics.extremes else words
        return NullRatioResult(
            null_count=state.nulls,
            empty_count=metrics.empty if column.kind in (Kind.TEXT, Kind.SIZED) else None,
            blank_count=metrics.blank if column.kind is Kind.TEXT else None,
            nan_count=metrics.nan if column.kind is Kind.FLOAT else None,
            infinite_count=metrics.infinite if column.kind is Kind.FLOAT else None,
            stand_ins=tuple(sorted(stand_ins, key=lambda one: -one.count)),
        )

    def redact(self) -> Self:
        return self
