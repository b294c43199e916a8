"""The statistics of numbers, dates and times."""

from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from spark_profiler.engine.sort_keys import decode
from spark_profiler.model.columns import ORDERED, Column, ColumnType, Kind
from spark_profiler.model.requests import Proportion
from spark_profiler.model.results import Bin
from spark_profiler.model.values import Convert, Value, to_text
from spark_profiler.model.wording import format_value
from spark_profiler.profiling.analyzers.base import (
    IS_MASKED,
    ColumnRequest,
    ColumnResult,
    DeltaRows,
    Needs,
    Remark,
    Skipped,
    Subset,
)
from spark_profiler.profiling.analyzers.conditions import HasValues, InInterval, Selection
from spark_profiler.profiling.counts import TextCounts
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.sketches.quantiles import Quantiles, rank_of
from spark_profiler.profiling.sketches.summaries import ExactMetrics, Summary, finite_part
from spark_profiler.profiling.state import ColumnState

if TYPE_CHECKING:
    from spark_profiler.profiling.profiles import ColumnProfile


class Quantile(Struct, frozen=True):
    """The smallest value that at least `probability` of the values do not exceed."""

    probability: float
    value: Value


class StatisticsResult(ColumnResult, frozen=True, tag="statistics"):
    """Metrics of the finite values. `std_dev` is the population form, as in SSIS.

    Each quantile is a real value whose rank is within `quantile_error` (a fraction of the values) of the rank
    asked for. The mean is a float, or a Decimal for decimals and for integers that a float would round.
    """

    delta_columns = dict.fromkeys(("min_value", "max_value"), "string") | dict.fromkeys(
        ("min_number", "max_number", "mean", "std_dev", "quantile_error"), "double"
    )

    minimum: Value
    maximum: Value
    mean: Value = None
    std_dev: float | None = None
    quantiles: tuple[Quantile, ...] = ()
    quantile_error: float = 0.0
    histogram: tuple[Bin, ...] = ()

    @property
    def lowest(self) -> Subset:
        return Subset(self, "lowest")

    @property
    def highest(self) -> Subset:
        return Subset(self, "highest")

    def map_values(self, convert: Convert, column: Column) -> Self:
        decimals = replace(column, type=ColumnType("decimal", Kind.DECIMAL))
        return replace(
            self,
            minimum=convert(self.minimum, column),
            maximum=convert(self.maximum, column),
            mean=None if self.mean is None else convert(self.mean, decimals),
            quantiles=tuple(Quantile(q.probability, convert(q.value, column)) for q in self.quantiles),
            histogram=tuple(Bin(convert(b.lower, column), convert(b.upper, column), b.count) for b in self.histogram),
        )

    def redact(self, was_masked: bool) -> Skipped:
        return Skipped(Statistics.title, IS_MASKED, request_id=self.request_id)

    def describe(self, profile: "ColumnProfile") -> Iterator[Remark]:
        spread = "" if self.mean is None else f", mean {_six_digits(self.mean)}, sd {_six_digits(self.std_dev)}"
        yield Remark(f"{format_value(self.minimum)} to {format_value(self.maximum)}{spread}")

    def delta_rows(self, profile: "ColumnProfile") -> DeltaRows:
        numbers = {"min_number": self.minimum, "max_number": self.maximum, "mean": self.mean}
        yield "columns", {name: self._as_number(value, profile.column) for name, value in numbers.items()}
        yield "columns", {"min_value": to_text(self.minimum), "max_value": to_text(self.maximum)}
        yield "columns", {"std_dev": self.std_dev, "quantile_error": self.quantile_error}
        for one in self.quantiles:
            row = self._distribution_row("quantile", one.value, None, profile)
            yield "distributions", row | {"share": one.probability}
        for bin in self.histogram:
            row = self._distribution_row("bin", bin.lower, bin.count, profile)
            yield "distributions", row | {"upper_value": to_text(bin.upper)}

    def selections(self, row_count: int | None) -> Iterator[Selection]:
        yield Selection(self.lowest, HasValues([self.minimum]), None)
        yield Selection(self.highest, HasValues([self.maximum]), None)
        for bin in self.histogram:
            yield Selection(bin, InInterval(bin.lower, bin.upper, bin is self.histogram[-1]), bin.count)


class Statistics(ColumnRequest, frozen=True, tag="statistics"):
    """A profile of the minimum, the maximum, quantiles and a histogram. Numbers also get a mean and a deviation."""

    title, short_name, usual_id = "Statistics", "statistics", "StatisticsReq"
    result_type = StatisticsResult
    kinds = ORDERED

    quantiles: Annotated[tuple[Proportion, ...], Meta(max_length=101)] = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)

    def why_skipped(self, column: Column, is_masked: bool) -> str:
        """Every statistic is a value, or gives one away, so a masked column gets none."""
        return super().why_skipped(column, is_masked) or (IS_MASKED if is_masked else "")

    @property
    def needs_sketches(self) -> bool:
        return bool(self.quantiles)

    def needs(self) -> Needs:
        return Needs(statistics=True)

    def finish(self, state: ColumnState, metrics: ExactMetrics, plan: ColumnPlan) -> ColumnResult:
        if state.values is None:
            return self._without_values(state)
        if metrics.histogram is None:
            return Skipped(self.title, "no value is finite")
        column, moments = plan.column.type, metrics.moments
        bins = metrics.histogram.result(column)
        result = StatisticsResult(
            minimum=bins[0].lower,
            maximum=bins[-1].upper,
            mean=moments.mean(column) if moments else None,
            std_dev=moments.std_dev() if moments else None,
            histogram=bins,
        )
        if not self.quantiles:
            return result
        count = sum(bin.count for bin in bins)
        values = state.values
        assert not isinstance(values, TextCounts)
        sketch = values.quantiles if isinstance(values, Summary) else Quantiles((finite_part(values, plan),))
        assert sketch is not None
        # The sketch's ranks only ever fall short, so aiming half its error lower halves the error.
        lead = sketch.error // 2
        ranks = [rank_of(probability, count) for probability in self.quantiles]
        found = decode(sketch.at_ranks([rank - lead if rank < count else rank for rank in ranks]), column)
        error = (sketch.error - lead + 1) / count if sketch.error else 0.0
        return replace(result, quantiles=tuple(map(Quantile, self.quantiles, found)), quantile_error=error)

    def redact(self) -> Self:
        return self


def _six_digits(number: float | Decimal | None) -> str:
    rough = float(number or 0)
    return f"{rough:.0f}" if 1e5 <= abs(rough) < 1e15 else f"{rough:.6g}"
