"""A verdict for a terminal: expected against found, with what went wrong first."""

from rich.console import Group, RenderableType
from rich.text import Text

from spark_profiler.model.verdicts import CheckRun
from spark_profiler.model.wording import cut, format_value, printable
from spark_profiler.reports.text import grid, heading

_STYLES = {"failed": "bold red", "warned": "yellow", "passed": "green"}
_MOST_PASSED, _WIDTH = 100, 200


def verdict_summary(run: CheckRun) -> RenderableType:
    table, passed = grid("Status", "Rule", "Expected", "Found"), run.having("passed")
    table.columns[0].no_wrap = True
    for outcome in (*run.having("failed"), *run.having("warned"), *passed[:_MOST_PASSED]):
        found = Text(cut(printable(outcome.found), _WIDTH))
        if outcome.examples:
            found.append(
                "\n" + ", ".join(f"{format_value(one.value)} ({one.count:,})" for one in outcome.examples), "dim"
            )
        texts = (Text(cut(printable(text), _WIDTH)) for text in (outcome.name, outcome.expected))
        table.add_row(Text(outcome.status, _STYLES[outcome.status]), *texts, found)
    more = [Text(f"{len(passed) - _MOST_PASSED:,} more rules passed.", "dim")] if len(passed) > _MOST_PASSED else []
    last = Text(f"{printable(run.headline)}.", _STYLES["passed" if run.passed else "failed"])
    return Group(*heading(run.source, run.row_count, 0, run.scans, run.seconds), "", table, "", *more, last)
