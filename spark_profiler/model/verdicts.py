"""What a check finds."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from spark_profiler.model.rules import Severity
from spark_profiler.model.sources import SourceInfo

NO_DATA, EXAMPLES = "no data", 3
Status = Literal["passed", "warned", "failed"]


class Example(Struct, frozen=True):
    """A value that breaks a rule, as text, and the rows that have it."""

    value: str
    count: int


class Outcome(Struct, frozen=True, kw_only=True):
    """One rule's result.

    `figure` is what was `found` if that is a number, to sort and plot; the decision used the exact one. `violations`
    of the `count` rows that were judged count against the rule. `shows_data` says that `found` holds a data value.
    """

    name: str
    rule: str
    columns: tuple[str, ...]
    severity: Severity
    passed: bool
    expected: str
    found: str
    figure: float | None = None
    violations: int | None = None
    count: int | None = None
    examples: tuple[Example, ...] = ()
    shows_data: bool = False

    @property
    def status(self) -> Status:
        return "passed" if self.passed else "warned" if self.severity == "warn" else "failed"

    @property
    def failed(self) -> bool:
        """Whatever the severity."""
        return not self.passed


class CheckRun(Struct, frozen=True):
    """One execution of some rules on one snapshot."""

    run_id: str
    source: SourceInfo
    row_count: int
    column_count: int
    outcomes: tuple[Outcome, ...]
    started_at: datetime
    seconds: float
    scans: int
    profiler_version: str

    @property
    def passed(self) -> bool:
        return not self.having("failed")

    def having(self, status: Status) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.status == status)

    @property
    def headline(self) -> str:
        failed, warned = len(self.having("failed")), len(self.having("warned"))
        rules = f"{len(self.outcomes):,} rule{'s' * (len(self.outcomes) != 1)}"
        verdict = f"failed {failed:,} of {rules}" if failed else f"passed its {rules}"
        return f"{self.source.table} {verdict}" + f", with {warned:,} warning{'s' * (warned != 1)}" * bool(warned)
