"""The groups of a table: their list, and each column across them."""

from collections.abc import Sequence

from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.reports.html.blocks import Block, Cell, Content, Heading, Section
from spark_profiler.reports.html.cells import filled_grid, fraction_cell, left_out, numeric_headings
from spark_profiler.reports.html.columns import distinct_cell, nulls_cell, summary
from spark_profiler.reports.html.table import ShownTable

_MOST_LINES = 6000


def groups_section(table: ShownTable, groups: Sequence[ShownTable], alerts: Sequence[int | None]) -> Section:
    rows: list[list[Content]] = [
        [
            _link(group),
            group.profile.row_count,
            fraction_cell(group.profile.row_count or 0, table.profile.row_count),
            count,
        ]
        for group, count in zip(groups, alerts, strict=True)
    ]
    return Section(
        "Groups",
        [filled_grid([_heading(table), *numeric_headings("Rows", "Share", "Alerts")], rows, "groups", first=20)],
    )


def across_groups(table: ShownTable, groups: Sequence[ShownTable], position: int) -> list[Block]:
    """The largest groups, as far as there is room."""
    most = max(3, int(_MOST_LINES * table.room / len(table.profile.columns)))
    largest = set(sorted(groups, key=lambda group: -(group.profile.row_count or 0))[:most])
    rows = [_line(group, group.profile.columns[position]) for group in groups if group in largest]
    headings = [_heading(table), *numeric_headings("Rows", "Nulls", "Distinct"), Heading("Summary", minor=True)]
    blocks = [filled_grid(headings, rows, "groups", first=20), *left_out(len(groups) - len(rows), "groups")]
    return [Section("By group", blocks)] if groups else []


def _heading(table: ShownTable) -> Heading:
    return Heading(", ".join(column.name for column in table.profile.by))


def _link(group: ShownTable, page: str | None = None) -> Cell:
    return Cell(group.name, "name", page=group.page if page is None else page)


def _line(group: ShownTable, column: ColumnProfile) -> list[Content]:
    return [
        _link(group, group.page_of(column)),
        column.count,
        nulls_cell(column),
        distinct_cell(column.value_distribution),
        summary(group, column, prefers_pattern=True),
    ]
