"""The exact sum and the ends of a column, from which a check answers plain SQL aggregates without a scan by Spark.

Only a check asks for it. It is no part of any user's profile.
"""

from fractions import Fraction
from typing import TYPE_CHECKING, Self

from spark_profiler.model.columns import DATETIMES, NUMBERS
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.base import ColumnRequest, Needs, UnshownResult

if TYPE_CHECKING:
    from spark_profiler.profiling.plan import ColumnPlan
    from spark_profiler.profiling.sketches.summaries import ExactMetrics
    from spark_profiler.profiling.state import ColumnState


class TotalsResult(UnshownResult, frozen=True):
    """`count` leaves out the NULLs. The others are of the finite values, which are all of them if it `is_finite`."""

    count: int
    is_finite: bool = True
    total: Fraction | None = None
    minimum: Value = None
    maximum: Value = None

    def redact(self, was_masked: bool) -> Self:
        return type(self)(self.count, request_id=self.request_id)


class Totals(ColumnRequest, frozen=True):
    """Counts and adds up the values, and finds the least and the greatest."""

    title = "Totals"
    usual_id = "TotalsReq"
    kinds = NUMBERS | DATETIMES
    result_type = TotalsResult
    needs_sketches = False

    def needs(self) -> Needs:
        return Needs(statistics=True)

    def finish(self, state: "ColumnState", metrics: "ExactMetrics", plan: "ColumnPlan") -> TotalsResult:
        count, is_finite = state.count - state.nulls, not (metrics.nan or metrics.infinite)
        if metrics.histogram is None:
            return TotalsResult(count, is_finite)
        bins = metrics.histogram.result(plan.column.type)
        total = metrics.moments.total if metrics.moments else None
        return TotalsResult(count, is_finite, total, bins[0].lower, bins[-1].upper)

    def redact(self) -> Self:
        return self
