"""A job's writes, checked before its first step so that it does not stop half way for one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spark_profiler.api.loading import check_destination, is_file, is_file_due, is_store_due, mark_of
from spark_profiler.api.profile import Profile
from spark_profiler.api.reports import Report
from spark_profiler.api.verdict import Verdict
from spark_profiler.engine.files import check_outlives_driver, place_of
from spark_profiler.engine.marks import Mark
from spark_profiler.engine.names import split_name
from spark_profiler.engine.sources.databases import is_database
from spark_profiler.engine.sources.locate import is_table_name
from spark_profiler.job import steps
from spark_profiler.job.calls import Attempt, mark_name
from spark_profiler.job.flow import Planned
from spark_profiler.model.errors import RequestError
from spark_profiler.model.loads import Load

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Target(NamedTuple):
    """`report` is None for rows."""

    step: steps.Write
    planned: Planned
    report: type[Report] | None
    load: Load
    mark: Mark | None

    @classmethod
    def of(cls, planned: Planned, step: steps.Write, attempt: Attempt) -> "Target":
        reports: dict[str, type[Report]] = {"profile": Profile, "verdict": Verdict}
        report, load = reports.get(planned.inputs[step.source][0].kind), Load(step.mode, step.key, step.partition_by)
        check_destination(report, step.to, load)
        mark = mark_of(attempt.run_id, mark_name(step, attempt), attempt.inputs, load, bool(report))
        return cls(step, planned, report, load, mark)

    @property
    def is_store(self) -> bool:
        return bool(self.report) and not is_file(self.step.to)

    def check(self, sources: Sequence[str], others: Sequence["Target"]) -> None:
        """Against the sources and the writes that come before it. A Delta source is safe, being read at a version."""
        to = self.step.to
        for source in sources:
            is_same_table = not (self.report or is_file(to)) and _is_same(source, to)
            if overlaps(source, to) and not is_same_table:
                raise RequestError(f"{to} lies in the path of the source {source}; give it a place of its own.")
        for other in others:
            self._check_beside(other)
        if self.report and not self.is_store:
            is_file_due(to, self.load, self.mark)

    def check_on(self, spark: "SparkSession") -> None:
        """What only Spark can refuse."""
        from spark_profiler.engine.destination import Destination
        from spark_profiler.engine.failures import explained
        from spark_profiler.engine.loading import is_due
        from spark_profiler.formats.delta import open_store

        with explained(to := self.step.to):
            if self.is_store:
                is_store_due(open_store(spark, to, ()), self.load, self.mark)
            elif self.report:
                is_file_due(to, self.load, self.mark)
                check_outlives_driver(spark, to)
            else:
                is_due(Destination.at(spark, to), self.load, self.mark)

    def _check_beside(self, earlier: "Target") -> None:
        ours, theirs = self.step, earlier.step
        if not _is_same(ours.to, theirs.to):
            if overlaps(ours.to, theirs.to) and not (self.is_store or earlier.is_store):
                raise RequestError(
                    f"{ours.to} and {theirs.to} (line {earlier.planned.line}) lie one in the other; part them."
                )
        elif ours.mode == "create" and not (ours.when and theirs.when):
            raise RequestError(f"line {earlier.planned.line} writes {ours.to} too; set mode, or choose another place.")
        elif (ours.name or ours.source) == (theirs.name or theirs.source):  # or the second would pass for a retry
            raise RequestError(
                f"line {earlier.planned.line} writes {ours.source} there too; give each a name of its own."
            )


def overlaps(one: str, other: str) -> bool:
    if is_database(one) or is_database(other):
        return False
    return place_of(one).is_relative_to(place_of(other)) or place_of(other).is_relative_to(place_of(one))


def _is_same(one: str, other: str) -> bool:
    """A table's name may come with its schema and catalog, or without."""
    if is_table_name(one) and is_table_name(other):
        ours, theirs = (reversed(split_name(name.casefold()) or []) for name in (one, other))
        return all(part == its for part, its in zip(ours, theirs, strict=False))
    return place_of(one) == place_of(other)
