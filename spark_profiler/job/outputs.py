"""A job's writes, checked before its first step so that it does not stop half way for one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spark_profiler.engine.files import check_outlives_driver
from spark_profiler.job.flow import PlannedStep
from spark_profiler.model.errors import RequestError
from spark_profiler.model.loads import Load
from spark_profiler.operations.write import (
    MarkedWrite,
    check_destination,
    is_file_due,
    is_store_due,
)
from spark_profiler.results.profile import Profile
from spark_profiler.results.report import Report
from spark_profiler.results.verdict import Verdict
from spark_profiler.sinks.marks import Mark
from spark_profiler.sinks.places import check_apart, check_outside_sources, is_file, is_same_place

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Target(NamedTuple):
    """`report` is None for rows."""

    step: MarkedWrite
    planned: PlannedStep
    report: type[Report] | None
    load: Load
    mark: Mark | None

    @classmethod
    def of(cls, planned: PlannedStep, step: MarkedWrite) -> "Target":
        reports: dict[str, type[Report]] = {"profile": Profile, "verdict": Verdict}
        report, load = reports.get(planned.inputs[str(step.source)][0].kind), step.load()
        check_destination(report, step.to, load)
        mark = step.mark(bool(report))
        return cls(step, planned, report, load, mark)

    @property
    def is_store(self) -> bool:
        return bool(self.report) and not is_file(self.step.to)

    def check(self, sources: Sequence[str], others: Sequence["Target"]) -> None:
        """Against the sources and the writes that come before it. A Delta source is safe, being read at a version."""
        to = self.step.to
        check_outside_sources(
            to, sources, may_be_source=not (self.report or is_file(to)), is_folder_of_tables=self.is_store
        )
        for other in others:
            self._check_beside(other)
        if self.report and not self.is_store:
            is_file_due(to, self.load, self.mark)

    def check_on(self, spark: "SparkSession") -> bool:
        """Refuses what only Spark can judge. False if the write would be skipped, as one that this run has made."""
        from spark_profiler.engine.failures import explained
        from spark_profiler.formats.delta import open_store
        from spark_profiler.sinks.destination import Destination
        from spark_profiler.sinks.writing import is_due

        with explained(to := self.step.to):
            if self.is_store:
                return is_store_due(open_store(spark, to, ()), self.load, self.mark)
            if self.report:
                check_outlives_driver(spark, to)
                return is_file_due(to, self.load, self.mark)
            return is_due(Destination.at(spark, to), self.load, self.mark)

    def earlier_versions(self, spark: "SparkSession") -> list[int]:
        """The versions of a Delta table that earlier attempts of this write made and no RESTORE undid, ascending."""
        from spark_profiler.engine.failures import explained
        from spark_profiler.sinks.destination import Destination
        from spark_profiler.sinks.retries import earlier_writes

        if not self.mark or self.report or is_file(self.step.to):
            return []
        with explained(self.step.to):
            place = Destination.at(spark, self.step.to)
            return sorted(set(earlier_writes(place, self.mark).versions)) if place.exists() else []

    def _check_beside(self, earlier: "Target") -> None:
        ours, theirs = self.step, earlier.step
        if not is_same_place(ours.to, theirs.to):
            if not (self.is_store or earlier.is_store):
                check_apart([ours.to, theirs.to])
        elif ours.mode == "create" and not (ours.when and theirs.when):
            raise RequestError(f"line {earlier.planned.line} writes {ours.to} too; set mode, or choose another place.")
        elif ours.name == theirs.name:  # or the second would pass for a retry
            raise RequestError(
                f"line {earlier.planned.line} writes {ours.source} there too; give each a name of its own."
            )
