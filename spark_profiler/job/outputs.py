"""A job's writes, planned before its first step so that it does not stop half way for one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from spark_profiler.job.flow import PlannedStep
from spark_profiler.model.errors import RequestError
from spark_profiler.operations.write import IdempotentWrite
from spark_profiler.results.explanation import Explanation
from spark_profiler.results.findings import Keys
from spark_profiler.results.profile import Profile
from spark_profiler.results.report import Shown
from spark_profiler.results.verdict import Verdict
from spark_profiler.sinks.places import is_same_place
from spark_profiler.sinks.planner import plan_writes
from spark_profiler.sinks.sink import Sink

# The findings that a job can have are all written in the same formats.
_REPORTS: dict[str, type[Shown]] = {
    "profile": Profile,
    "verdict": Verdict,
    "findings": Keys,
    "explanation": Explanation,
}


class PlannedWrite(NamedTuple):
    """A write step, and its sink."""

    step: IdempotentWrite
    planned: PlannedStep
    sink: Sink[Any]

    @classmethod
    def of(cls, planned: PlannedStep, step: IdempotentWrite, reads_itself: bool = False) -> "PlannedWrite":
        kind = planned.inputs[str(step.source)][0].kind
        if kind != "rows":
            sink = _REPORTS[kind].sink_at(step.to, step.write_options, step.retry_key(is_report=True))
            return cls(step, planned, sink)
        rows = step.row_sink()
        # Later steps may read a source again, and only a Delta table is read at a version.
        return cls(step, planned, replace(rows, may_replace_source=rows.is_delta, reads_itself=reads_itself))

    def check(self, sources: Sequence[str], earlier: Sequence["PlannedWrite"]) -> None:
        """Hold it against the sources and the writes that come before it. Several steps may write to one place."""
        elsewhere = [other.sink for other in earlier if not is_same_place(self.step.to, other.step.to)]
        for other in earlier:
            if is_same_place(self.step.to, other.step.to):
                self._check_may_follow(other)
        plan_writes([self.sink], sources, elsewhere)

    def _check_may_follow(self, earlier: "PlannedWrite") -> None:
        ours, theirs, line = self.step, earlier.step, earlier.planned.line
        if ours.mode == "create" and not (ours.when and theirs.when):
            raise RequestError(f"line {line} writes {ours.to} too; set mode, or choose another place.")
        if ours.name == theirs.name:  # The second would pass for a retry.
            raise RequestError(f"line {line} writes {ours.source} there too; give each a name of its own.")
