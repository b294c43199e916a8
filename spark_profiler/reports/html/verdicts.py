"""A verdict: expected against found, with what went wrong first."""

from collections.abc import Iterator

from spark_profiler.model.values import MASK
from spark_profiler.model.verdicts import CheckRun, Outcome
from spark_profiler.reports.html.attention import FAILED, WARNED, RankedAlert
from spark_profiler.reports.html.blocks import Alert, Cell, Content, Heading, Note, Section
from spark_profiler.reports.html.cells import MASKED, cut, filled_grid, join_cells, phrase

_STATUSES = {
    "failed": Cell("failed", "bad", 0),
    "warned": Cell("warned", "warn", 1),
    "passed": Cell("passed", "good", 2),
}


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
