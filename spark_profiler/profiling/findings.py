"""From a column's merged state to its results."""

from msgspec.structs import replace

from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.patterns import PatternResult, as_examples
from spark_profiler.profiling.analyzers.values import ValueDistribution, ranked_values
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.profiling.state import ColumnState

__all__ = ["as_examples", "ranked_values"]  # TEMPORARY
floor_of, with_patterns = ValueDistribution.count_floor, PatternResult.with_patterns  # TEMPORARY


def findings(state: ColumnState, plan: ColumnPlan) -> ColumnProfile:
    """Return one result for each request. After an overflow, the verifying scan must still complete some."""
    metrics, results = state.metrics(plan), []
    for request in plan.requests:
        reason = plan.why_skipped(request)
        result = Skipped(request.title, reason) if reason else request.finish(state, metrics, plan)
        results.append(replace(result, request_id=request.id))
    return ColumnProfile(plan.column, state.count, tuple(results))
