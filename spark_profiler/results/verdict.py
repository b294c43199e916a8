"""`Verdict`, the result of a check."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from spark_profiler.formats.table_rows import Tables, verdict_rows
from spark_profiler.formats.verdicts import verdict_json, verdict_junit
from spark_profiler.model.errors import GateError, RequestError
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.verdicts import CheckRun, Outcome
from spark_profiler.results.report import FileFormats, Report

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from rich.console import RenderableType

    from spark_profiler.checks.quarantine import SplitRows


class Verdict(Report):
    """The result of a check, which is true if it `passed`.

    `verdict[name]` gives one rule's outcome, and iterating gives each rule's.
    """

    @classmethod
    def file_formats(cls) -> FileFormats:
        return {"junit": cls.to_junit} | super().file_formats()

    def __init__(self, run: CheckRun, spark: "SparkSession | None", split: "SplitRows | None") -> None:
        self.run, self._spark, self._split = run, spark, split

    @property
    def passed(self) -> bool:
        """Whether every rule held, apart from those that only warn."""
        return self.run.passed

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        """Each rule's outcome, in the order of the rules."""
        return self.run.outcomes

    @property
    def failures(self) -> tuple[Outcome, ...]:
        """The outcomes of the rules that failed."""
        return self.run.having("failed")

    @property
    def warnings(self) -> tuple[Outcome, ...]:
        """The outcomes of the rules that did not hold, but only warn."""
        return self.run.having("warned")

    @property
    def source(self) -> SourceInfo:
        return self.run.source

    @property
    def row_count(self) -> int:
        return self.run.row_count

    @property
    def route(self) -> Route | None:
        """Whether the scans read the files directly, and why if they did not. It is None in a verdict of 0.1.0."""
        return self.run.route

    @property
    def good(self) -> "DataFrame":
        """The checked rows that break no rule, warnings aside, with the source's columns."""
        return self._rows.good

    @property
    def quarantine(self) -> "DataFrame":
        """The other checked rows, with all their `_reasons` and `_warnings`."""
        return self._rows.quarantine

    @property
    def rows(self) -> "DataFrame":
        """All the checked rows, with `_reasons` and `_warnings`."""
        return self._rows.rows

    @property
    def judged(self) -> "DataFrame":
        """All the checked rows, with the source's columns: to profile them, say."""
        return self._rows.judged

    def require(self) -> Self:
        """Return the verdict if it passed. Otherwise raise `GateError`, which stops a notebook or a job."""
        if not self.passed:
            names = ", ".join(outcome.name for outcome in self.failures)
            raise GateError(f"{self.run.headline}: {names:.500}.")
        return self

    def to_json(self) -> str:
        return verdict_json(self.run)

    def to_junit(self) -> str:
        """The verdict as JUnit XML, which CI servers show."""
        return verdict_junit(self.run)

    def summary(self) -> "RenderableType":
        """What `print` shows, for a Rich console."""
        from spark_profiler.reports.terminal import verdict_summary

        return verdict_summary(self.run)

    def _delta_rows(self) -> Tables:
        return verdict_rows(self.run)

    def _sources(self) -> Iterable[SourceInfo]:
        return [self.source]

    def __getitem__(self, name: str) -> Outcome:
        if not (found := next((outcome for outcome in self.outcomes if outcome.name == name), None)):
            raise RequestError(f"No rule is named {name!r}; choose from {', '.join(o.name for o in self):.300}.")
        return found

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self.outcomes)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Verdict: {self.run.headline}>"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_split": None}

    @property
    def _rows(self) -> "SplitRows":
        if not self._split:
            raise RequestError("This verdict has kept no rows; check again without keep_rows=False.")
        return self._split
