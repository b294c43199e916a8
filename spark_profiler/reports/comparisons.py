"""A comparison for a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from spark_profiler.drift.changes import ComparisonRun
from spark_profiler.model.wording import printable
from spark_profiler.reports.text import grid, heading

_MOST = 50


def comparison_summary(run: ComparisonRun) -> RenderableType:
    parts: list[RenderableType] = []
    is_one = len(run.tables) == 1 and all(c.table == str(run.tables[0].after.source.table) for c in run.changes)
    if is_one:
        for side in (run.tables[0].before, run.tables[0].after):
            parts += heading(side.source, side.row_count, len(side.columns), None, None)
    table = grid("Importance", "Where", "Change", numeric={"Importance"})
    for change in run.changes[:_MOST]:
        where = change.column if is_one and change.column else ".".join(filter(None, (change.table, change.column)))
        table.add_row(f"{change.importance:.2f}", Text(printable(where), "bold"), Text(printable(change.summary)))
    more = f", of which the first {_MOST} are shown" if len(run.changes) > _MOST else ""
    last = Text(f"{run.headline}{more}.", "yellow" if run.changes else "green")
    return Group(*parts, "", *((table, "") if run.changes else ()), last)
