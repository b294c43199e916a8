"""The one write planner, by which functions, commands and jobs refuse an output before any work is done."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from spark_profiler.engine.jars import NO_JARS, Jars
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import OutputError
from spark_profiler.sinks.places import APART, is_inside
from spark_profiler.sinks.sink import Sink


class WritePlan(NamedTuple):
    """Sinks that have passed all the checks that need no Spark."""

    sinks: Sequence[Sink[Any]]
    sources: Sequence[str]

    @property
    def jars(self) -> Jars:
        return reduce(or_, (sink.jars for sink in self.sinks), NO_JARS)

    def check(self, run: Run) -> None:
        """Make the checks that need Spark."""
        for sink in self.sinks:
            sink.check_on_spark(run, self.sources)


def plan_writes(sinks: Iterable[Sink[Any]], sources: Iterable[str], earlier: Iterable[Sink[Any]] = ()) -> WritePlan:
    """Refuse sinks that overlap a source, each other or those planned `earlier`, and files that cannot be written."""
    plan, others = WritePlan(list(sinks), list(sources)), list(earlier)
    for sink in plan.sinks:
        for other in others:
            if _conflicts_with(sink, other) or _conflicts_with(other, sink):
                raise OutputError(
                    f"{other} and {sink} lie one in the other, and {APART}; give each a place of its own."
                )
        others.append(sink)
    for sink in plan.sinks:
        sink.check_without_spark(plan.sources)
    return plan


def _conflicts_with(inner: Sink[Any], outer: Sink[Any]) -> bool:
    """Only a folder of tables may have another output inside it, and none may share its place."""
    is_same = is_inside(str(outer), str(inner))
    return is_inside(str(inner), str(outer)) and (is_same or not outer.holds_tables)
