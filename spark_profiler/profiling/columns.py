"""The column profiles of a source: scan, merge and finish."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace
from pyspark.sql import functions as F

from spark_profiler.engine.run import Run
from spark_profiler.model.errors import ProfilerError, RequestError, SourceError
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import Stability
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.finishing import ColumnResults, finish
from spark_profiler.profiling.folded import add_folded_values
from spark_profiler.profiling.mergeable import StoredColumn, pack_states
from spark_profiler.profiling.merging import TOTAL_STATE, MergedStates, merge
from spark_profiler.profiling.plan import ColumnPlan, plan_columns
from spark_profiler.profiling.scanning import scan
from spark_profiler.profiling.state import ColumnState
from spark_profiler.sources.source import Source


def profile_columns(
    run: Run, source: Source, plans: Mapping[int, ColumnPlan], by: Sequence[int] = (), with_checksums: bool = False
) -> ColumnResults:
    """Columns are given by their positions. If a plan has `folded` requests, the source must be repeatable."""
    plain = {position: _without_folded(plan) for position, plan in plans.items()}
    # These states are not stored, so besides the requests only checksums have a use for sketches.
    lean = {p: replace(plan, skips_sketches=not (with_checksums or plan.needs_sketches)) for p, plan in plain.items()}
    states = scan(run, source, lean, by)
    merged = merge(run, states, with_checksums=with_checksums)
    results = finish(run, merged, source)
    if results is None:
        results = _profile_a_copy(run, source, plain, by)
    return add_folded_values(run, source, plans, results)


def profile_and_keep_states(
    run: Run, source: Source, plans: Mapping[int, ColumnPlan], by: Sequence[int], with_checksums: bool
) -> ColumnResults:
    """Return results that carry their states, so that they can be merged with others later."""
    if by or not all(plan.is_mergeable for plan in plans.values()):
        raise RequestError("States hold plain values of all rows, so mergeable goes without mask, by and ignore.")
    source = source.stabilise(run, Stability.REPEATABLE, plans)
    merged = merge(run, scan(run, source, plans), keep=True, with_checksums=with_checksums)
    assert merged.kept
    totals = merged.kept.frame.where(F.col("kind") == TOTAL_STATE).toLocalIterator()
    states, empty = {row.position: bytes(row.state) for row in totals}, ColumnState().to_bytes()
    stored = [
        StoredColumn(states.get(index, empty), merged.kept.patterns.get(index, ())) for index in range(len(plans))
    ]
    results = finish_unchanged(run, merged, source)
    return results._replace(table=replace(results.table, states=pack_states(stored)))


def finish_unchanged(run: Run, merged: MergedStates, source: Source) -> ColumnResults:
    """Finish states on a source that must still have their rows."""
    results = finish(run, merged, source)
    if results is None:
        raise SourceError(f"{source.info} changed while it was read, or a file was replaced unseen; run again.")
    return results


def column_checksums(run: Run, source: Source, names: Iterable[str]) -> dict[str, int]:
    """Return the checksums that a profile of a volatile source would keep of these columns. It takes one scan."""
    plans = plan_columns(source.columns, [NullRatio(name) for name in names], False, source.info)
    return merge(run, scan(run, source, plans), with_checksums=True).checksums


def _without_folded(plan: ColumnPlan) -> ColumnPlan:
    return replace(plan, requests=tuple(request for request in plan.requests if request not in plan.folded))


def _profile_a_copy(run: Run, source: Source, plans: Mapping[int, ColumnPlan], by: Sequence[int]) -> ColumnResults:
    """Profile again, on a copy, a source that changed between scans.

    Copying every DataFrame beforehand would slow the many that never change, for the few that do.
    """
    run.step("Copying a source that changed")
    copy = source.replace(stability=Stability.VOLATILE).stabilise(run, Stability.REPEATABLE, {*plans, *by})
    results = finish(run, merge(run, scan(run, copy, plans, by), with_checksums=True), copy)
    if results is None:
        raise ProfilerError(f"Two scans of one copy of {source.info} disagree; please report this.")
    table = replace(results.table, route=Route("dataframe", "the source changed"))
    return results._replace(table=table, scans=results.scans + 3)  # The two scans that disagreed, and the copy.
