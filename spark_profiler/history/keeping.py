"""A profile that keeps its states, to be merged later."""

import uuid
from collections.abc import Mapping, Sequence

from pyspark.sql import functions as F

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.run import Run
from spark_profiler.history.merging import Kept, packed
from spark_profiler.history.store import TOTAL
from spark_profiler.history.summarising import summarise_by_best_route, verified
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import Stability
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.runner import Scanned, select
from spark_profiler.profiling.state import ColumnState
from spark_profiler.sources.direct.files import FileTable
from spark_profiler.sources.source import Source


class Keeper:
    """Stands in for `profile_columns`, and afterwards has the `states`."""

    states = b""

    def __call__(self, snapshot: Source, plans: Mapping[int, ColumnPlan], by: Sequence[int], run: Run) -> Scanned:
        if by or not all(plan.is_mergeable for plan in plans.values()):
            raise RequestError("States hold plain values of all rows, so mergeable goes without mask, by and ignore.")
        snapshot = snapshot.stabilise(run, Stability.REPEATABLE, plans)
        rows = snapshot.frame.withColumn(unique_prefix(), F.lit(0))
        selected = select(rows, plans, [len(Columns(rows.schema).all) - 1], 1)

        def files() -> FileTable:
            return snapshot.files().numbered(rows.columns[-1], lambda _: 0)

        summary = summarise_by_best_route(files, selected, [str(uuid.uuid4())], None, run)
        totals = summary.states.where(F.col("kind") == TOTAL).toLocalIterator()
        states = {row.position: bytes(row.state) for row in totals}
        empty = ColumnState().to_bytes()
        self.states = packed([Kept(states.get(n, empty), summary.formats.get(n, ())) for n in range(len(plans))])
        profiles, lists, scans = verified(snapshot, plans, summary, run)
        return Scanned(sum(summary.rows.values()), profiles, lists, summary.scans + scans, route=summary.route)
