"""The verdicts of a report, and what they and its searches say about each of its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from spark_profiler.model.values import MASK
from spark_profiler.model.verdicts import CheckRun, Outcome
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.reports.html.attention import FAILED, WARNED, RankedAlert, constraint_alert
from spark_profiler.reports.html.blocks import Alert, Cell, Content, Heading, Note, Section
from spark_profiler.reports.html.cells import MASKED, cut, filled_grid, join_cells, phrase
from spark_profiler.reports.html.constraints import Constraint
from spark_profiler.reports.html.lake import Lake, LakeTable


@dataclass
class Related:
    """`constraints` are on the table's own columns, and `references` are the links that point to it."""

    checks: list[CheckRun] = field(default_factory=list)
    alerts: list[RankedAlert] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    references: list[Constraint] = field(default_factory=list)


_STATUSES = {
    "failed": Cell("failed", "bad", 0),
    "warned": Cell("warned", "warn", 1),
    "passed": Cell("passed", "good", 2),
}


def related_by_table(lake: Lake, checks: Sequence[CheckRun], found: Sequence[Constraint]) -> dict[LakeTable, Related]:
    """`found` are the findings of the searches, the likeliest first."""
    related = {member: Related() for member in lake.members}
    for run in checks:
        for member in lake.at(run.source):
            related[member].checks.append(run)
            related[member].alerts += verdict_alerts(run)
    for constraint in found:
        result = constraint.result
        for member in lake.at(constraint.table.source):
            own = related[member]
            # A search finds many near keys by chance, so only the likeliest is meant to hold.
            is_primary = isinstance(result, KeyResult) and not any(
                isinstance(other.result, KeyResult) for other in own.constraints
            )
            if not result.holds and (is_primary or isinstance(result, InclusionResult)):
                own.alerts.append(constraint_alert(constraint))
            own.constraints.append(constraint)
        if isinstance(result, InclusionResult):
            for member in lake.at(result.superset):
                related[member].references.append(constraint)
    return related


def verdict_alerts(run: CheckRun) -> Iterator[RankedAlert]:
    for title, status in ((FAILED, "failed"), (WARNED, "warned")):
        for outcome in run.having(status):  # type: ignore[arg-type]
            detail = f"Expected {cut(outcome.expected)}; found {cut(outcome.found)}"
            yield RankedAlert(title, Alert(Cell(cut(outcome.name), "name"), detail), columns=outcome.columns)


def verdict_section(run: CheckRun) -> Section:
    headings = [Heading("Status"), Heading("Rule"), Heading("Expected", minor=True), Heading("Found")]
    ranked = sorted(run.outcomes, key=lambda outcome: _STATUSES[outcome.status].sort or 0)
    rows = [
        [_STATUSES[o.status], Cell(cut(o.name), "name"), cut(o.expected), cut(o.found), _examples(o)] for o in ranked
    ]
    headline = Note(Cell(f"{run.headline}.", "good" if run.passed else "bad"))
    return Section("Rules", [headline, filled_grid([*headings, Heading("Most often", minor=True)], rows, "rules")])


def _examples(outcome: Outcome) -> Content:
    return join_cells(
        phrase(MASKED if one.value == MASK else Cell(one.value, "value"), Cell(f" ×{one.count:,}", "dim"))
        for one in outcome.examples
    )
