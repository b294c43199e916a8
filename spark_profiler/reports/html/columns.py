"""The overviews of a table's columns, of its groups, and of one column across the groups."""

from collections.abc import Sequence

from spark_profiler.model.results import DISTINCT_ERROR
from spark_profiler.model.values import MASK
from spark_profiler.model.wording import percent
from spark_profiler.profiling.analyzers.values import ValueResult
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.reports.html.blocks import Block, Cell, Content, Heading, Note, Section
from spark_profiler.reports.html.cells import (
    cut,
    filled_grid,
    fraction_cell,
    left_out,
    numeric_headings,
    pattern_fraction,
    phrase,
    spark,
    value_style,
    value_text,
)
from spark_profiler.reports.html.table import ShownTable

_HEADINGS = (
    Heading("#", numeric=True, minor=True),
    Heading("Column"),
    Heading("Type", minor=True),
    Heading("Nulls", numeric=True),
    Heading("Distinct", numeric=True),
    Heading("Distribution", minor=True),
    Heading("Summary", minor=True),
)
_SHORT, _COMMON = 32, 0.05
_MOST_LINES = 6000


def overview(table: ShownTable) -> list[Block]:
    rows: list[list[Content]] = [
        [
            number,
            phrase(table.link(column), *tags(table, column)),
            Cell(column.column.type.name, "dim"),
            nulls_cell(column),
            distinct_cell(column.value_distribution),
            _chart(column),
            summary(table, column),
        ]
        for number, column in enumerate(table.profile.columns, 1)
    ]
    has_estimates = not all(result.is_exact for column in table.profile.columns for result in column.results)
    bound = f"; a distinct count is within {DISTINCT_ERROR:.0%}. Every other metric is exact."
    legend = Note(phrase(Cell("marks an estimate", "estimate"), Cell(bound, "dim")))
    grid = filled_grid(_HEADINGS, rows, "columns")
    return [grid, legend] if has_estimates else [grid]


def tags(table: ShownTable, column: ColumnProfile) -> list[Cell]:
    if column.name in table.source.masked:
        return [Cell("masked", "tag")]
    return [Cell("personal?", "tag", tip=table.personal[column.name])] if column.name in table.personal else []


def nulls_cell(column: ColumnProfile) -> Content:
    return None if column.null_count is None else fraction_cell(column.null_count, column.count)


def distinct_cell(values: ValueResult | None) -> Content:
    if values is None:
        return None
    if not values.distinct_error:
        return values.distinct_count
    tip = f"An estimate, within {values.distinct_error:.0%}. exact=True counts exactly."
    return Cell(f"{values.distinct_count:,}", "estimate", sort=values.distinct_count, tip=tip)


def _chart(column: ColumnProfile) -> Cell | None:
    if column.statistics and column.statistics.histogram:
        return spark([item.count for item in column.statistics.histogram])
    if (values := column.value_distribution) and values.values:
        return spark([item.count for item in values.values[:24]])
    if lengths := column.length_distribution:
        counts = {item.length: item.count for item in lengths.lengths}
        if len(span := range(lengths.min_length, lengths.max_length + 1)) <= 1000:
            return spark([counts.get(length, 0) for length in span])
    return None


def summary(table: ShownTable, column: ColumnProfile, prefers_pattern: bool = False) -> Content:
    def short(value: object) -> Cell:
        return Cell(cut(value_text(value, column.column), _SHORT), value_style(column.column, table.source))

    if column.statistics and column.minimum == column.maximum:
        return short(column.minimum)
    if column.statistics:
        return phrase(short(column.minimum), Cell(" to ", "dim"), short(column.maximum))
    listed = None if prefers_pattern and column.pattern else column.value_distribution
    values = listed.values if listed and not listed.count_error else ()
    if values and column.count and values[0].count > max(1, _COMMON * column.count) and values[0].value != MASK:
        return phrase(short(values[0].value), Cell(f" {percent(values[0].count / column.count)}", "dim"))
    if column.pattern and column.pattern.patterns:
        first = column.pattern.patterns[0]
        return phrase(Cell(cut(first.regex, 2 * _SHORT), "code"), " ", pattern_fraction(first, column.pattern))
    if lengths := column.length_distribution:
        ends = dict.fromkeys((lengths.min_length, lengths.max_length))
        return Cell("length " + " to ".join(map(str, ends)), "dim")
    return None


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
