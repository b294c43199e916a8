"""What a check finds."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from spark_profiler.model.routes import Route
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.usual import Watched
from spark_profiler.model.wording import pluralise

EXAMPLES, EXAMPLE_CHARACTERS = 3, 100
Severity = Literal["fail", "warn"]
Status = Literal["passed", "warned", "failed"]


class Example(Struct, frozen=True):
    """A value that breaks a rule, as text, and the rows that have it."""

    value: str
    count: int


class Outcome(Struct, frozen=True, kw_only=True):
    """One rule's result.

    `figure` is what was `found` if that is a number, to sort and plot; the decision used the exact one. `violations`
    of the `count` rows that were checked count against the rule. `shows_data` says that `found` may hold a data value,
    and a notification then says `found_without_values`. It always says `expected_without_values`. `where`,
    `description`, `owner` and `tags` are the rule's own. A rule that judges by a history has its figures in `watched`.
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
    expected_without_values: str = "what the rule says"
    found_without_values: str = "a value outside the limits"
    where: str = ""
    description: str = ""
    owner: str = ""
    tags: tuple[str, ...] = ()
    watched: tuple[Watched, ...] = ()

    @property
    def status(self) -> Status:
        if self.passed:
            return "passed"
        return "warned" if self.severity == "warn" else "failed"

    @property
    def failed(self) -> bool:
        """Whether the rule did not hold, whatever its severity."""
        return not self.passed


class CheckRun(Struct, frozen=True):
    """One execution of some rules on one version of a table."""

    run_id: str
    source: SourceInfo
    row_count: int
    column_count: int
    outcomes: tuple[Outcome, ...]
    started_at: datetime
    seconds: float
    scans: int
    profiler_version: str
    route: Route | None = None

    @property
    def passed(self) -> bool:
        return not self.having("failed")

    def having(self, status: Status) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.status == status)

    @property
    def headline(self) -> str:
        failed, warned = len(self.having("failed")), len(self.having("warned"))
        rules = pluralise(len(self.outcomes), "rule")
        verdict = f"failed {failed:,} of {rules}" if failed else f"passed its {rules}"
        warnings = f", with {pluralise(warned, 'warning')}" if warned else ""
        return f"{self.source.table} {verdict}{warnings}"
