"""A comparison for a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from spark_profiler.drift.changes import ComparisonRun
from spark_profiler.model.wording import printable
from spark_profiler.reports.text import grid, heading

_MOST = 50


def comparison_summary(run: ComparisonRun) -> RenderableType:
    parts: list[RenderableType] = []
    if is_one := len(run.tables) == 1 and all(c.table == str(run.tables[0].after.source.table) for c in run.changes):
        for side in (run.tables[0].before, run.tables[0].after):
            parts += heading(side.source, side.row_count, len(side.columns), None, None)
    table = grid("Importance", "Where", "Change", figures={"Importance"})
    for change in run.changes[:_MOST]:
        place = ".".join(filter(None, (change.table * (not (is_one and change.column)), change.column)))
        table.add_row(f"{change.importance:.2f}", Text(printable(place), "bold"), Text(printable(change.summary)))
    more = f", of which the first {_MOST} are shown" * (len(run.changes) > _MOST)
    last = Text(f"{run.headline}{more}.", "yellow" if run.changes else "green")
    return Group(*parts, "", *((table, "") if run.changes else ()), last)
