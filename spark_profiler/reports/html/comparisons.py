"""A comparison: the changes by rank, both sides of each column, and trends."""

from collections.abc import Iterator, Mapping, Sequence

from spark_profiler.drift.changes import Change, ComparedTable, ComparisonRun, Shift, TrendPoint
from spark_profiler.model.wording import percent
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile
from spark_profiler.reports.html.blocks import (
    Block,
    Cards,
    Cell,
    Content,
    Grid,
    Heading,
    Note,
    Page,
    Section,
    Tiles,
    Trend,
)
from spark_profiler.reports.html.cells import (
    aside,
    cut,
    filled_grid,
    fraction_cell,
    left_out,
    numeric_headings,
    pattern_fraction,
    phrase,
    rounded_cell,
    value_cell,
)
from spark_profiler.reports.html.columns import distinct_cell, nulls_cell

_MOST_CHANGES, _MOST_PAGES = 2000, 600
_SIDES = ("Before", "After")


def comparison_parts(run: ComparisonRun, home: str, label: str) -> tuple[list[Block], list[Page]]:
    """Its sections, and a page for each column: in a very wide table, for those that changed first."""
    by_column: dict[tuple[str, str], list[Change]] = {}
    for change in run.changes:
        by_column.setdefault((change.table, change.column), []).append(change)
    shifts = {(str(t.after.source.table), shift.column): (t, shift) for t in run.tables for shift in t.shifts}
    shown = [key for key in {**by_column, **shifts} if key in shifts][:_MOST_PAGES]
    ids = {key: f"{label}c{number}" for number, key in enumerate(shown)}
    sides = {id(t): [{c.name: c for c in side.columns} for side in (t.before, t.after)] for t in run.tables}

    def link(table: str, column: str) -> Content:
        name = Cell(column or table, "name", page=ids.get((table, column), ""))
        return phrase(Cell(f"{table} › ", "dim"), name) if column and len(run.tables) != 1 else name

    pages, lines = [], list[list[Content]]()
    for key, (table, shift) in shifts.items():
        old, new = (side[shift.column] for side in sides[id(table)])
        nulls = nulls_cell(old), nulls_cell(new)
        lines.append(
            [
                link(*key),
                *nulls,
                distinct_cell(old.value_distribution),
                distinct_cell(new.value_distribution),
                _metric_cell(shift.psi),
                _metric_cell(shift.ks),
            ]
        )
        if key in ids:
            blocks = [*_changes(by_column.get(key, ())), Cards(list(_cards(table, old, new, shift, run.moments)))]
            pages.append(Page(ids[key], shift.column, blocks, parent=home, kind="compared column"))

    rows: list[list[Content]] = [
        [_importance(one), link(one.table, one.column), one.summary] for one in run.changes[:_MOST_CHANGES]
    ]
    ranked = Grid([*numeric_headings("Importance"), Heading("Where"), Heading("Change")], rows, "changes", first=20)
    found = (
        [ranked, *left_out(len(run.changes) - len(rows), "changes")]
        if rows
        else [Note(Cell(f"{run.headline}.", "good"))]
    )
    headings = [
        Heading("Column"),
        *numeric_headings("Nulls before", "Nulls after"),
        *(Heading(f"Distinct {side.lower()}", numeric=True, minor=True) for side in _SIDES),
        *numeric_headings("PSI", "KS"),
    ]
    sections: list[Block] = [*_opening(run), Section("Changes", found)]
    if len(run.moments) > 2:
        sections.append(_trends(run.moments, {"Rows": [one.row_count for one in run.moments]}))
    if lines:
        sections.append(Section("Side by side", [filled_grid(headings, lines, "columns")]))
    return sections, pages


def describe_side(table: TableProfile) -> str:
    source = table.source
    return f"{source}{_version(source.version)}" + (f", where {source.where}" if source.where else "")


def _version(version: int | None) -> str:
    return "" if version is None else f", version {version}"


def _opening(run: ComparisonRun) -> Iterator[Block]:
    if len(run.tables) != 1:
        yield Tiles([("Tables", len(run.tables)), ("Changes", len(run.changes))])
        return
    (table,) = run.tables
    yield Tiles(
        [("Rows before", table.before.row_count), ("Rows after", table.after.row_count), ("Changes", len(run.changes))]
    )
    if table.added_rows:
        text = f"Rows were only added, so distributions are those of the {table.added_rows:,} new rows against the old."
        yield aside(text)


def _importance(change: Change) -> Cell:
    return Cell(f"{change.importance:.2f}", sort=change.importance, bar=change.importance)


def _changes(changes: Sequence[Change]) -> list[Block]:
    return [Section("Changes", [Note(change.summary) for change in changes])] if changes else []


def _metric_cell(metric: float | None) -> Content:
    return None if metric is None else Cell(f"{metric:.3f}", sort=metric)


def _cards(
    table: ComparedTable, old: ColumnProfile, new: ColumnProfile, shift: Shift, history: Sequence[TrendPoint]
) -> Iterator[Section]:
    if shift.shares:
        rows: list[list[Content]] = [
            [
                Cell(cut(share.label, 60), "value"),
                *(
                    Cell("rare", "dim") if n is None else fraction_cell(n, total)
                    for n, total in zip((share.before, share.after), shift.totals, strict=True)
                ),
            ]
            for share in shift.shares
        ]
        headings = [Heading("Value"), *_fraction_headings("Before", "New rows" if shift.is_of_new_rows else "After")]
        measures = [
            (name, _metric_cell(metric))
            for name, metric in (("PSI", shift.psi), ("KS", shift.ks))
            if metric is not None
        ]
        yield Section("Distribution", [Tiles(measures), Grid(headings, rows, first=25)])
    sides = [_metrics(column, side) for column, side in ((old, table.before), (new, table.after))]
    lines = [
        [name, sides[0][name], sides[1][name]] for name in sides[0] if any(side[name] is not None for side in sides)
    ]
    yield Section("Figures", [Grid([Heading("Figure"), *numeric_headings(*_SIDES)], lines)])
    fractions = [
        {p.regex: pattern_fraction(p, c.pattern) for p in c.pattern.patterns} if c.pattern else {} for c in (old, new)
    ]
    if patterns := [
        [Cell(cut(regex), "code"), *(side.get(regex) for side in fractions)] for regex in fractions[0] | fractions[1]
    ]:
        yield Section("Patterns", [Grid([Heading("Regular expression"), *_fraction_headings(*_SIDES)], patterns)])
    if len(history) > 2:
        series = zip(*(run.columns.get(shift.column, (None,) * 3) for run in history), strict=True)
        yield _trends(history, dict(zip(("NULL", "Distinct, an estimate above 10,000", "Mean"), series, strict=True)))


def _fraction_headings(*sides: str) -> list[Heading]:
    """Without their base, a value would seem to have grown where only the NULLs did."""
    return numeric_headings(*(f"{side}, of non-NULL" for side in sides))


def _metrics(column: ColumnProfile, table: TableProfile) -> dict[str, Content]:
    def value(found: object) -> Content:
        return None if found is None else value_cell(found, column.column, table.source)

    return {
        "Type": column.column.type.name,
        "Rows": column.count,
        "NULL": None if column.null_ratio is None else percent(column.null_ratio),
        "Distinct": distinct_cell(column.value_distribution),
        "Minimum": value(column.minimum),
        "Maximum": value(column.maximum),
        "Mean": None if column.mean is None else rounded_cell(column.mean),
        "Deviation": None if column.std_dev is None else rounded_cell(column.std_dev),
        "Shortest": column.min_length,
        "Longest": column.max_length,
    }


def _trends(history: Sequence[TrendPoint], series: Mapping[str, Sequence[float | None]]) -> Section:
    labels = [(f"{one.started_at:%Y-%m-%d %H:%M}" if one.started_at else "") + _version(one.version) for one in history]
    trends = []
    for title, points in series.items():
        if sum(point is not None for point in points) > 1:
            short = [point if point is None or isinstance(point, int) else float(f"{point:.6g}") for point in points]
            trends.append(Trend(title, labels, short, is_fraction=title == "NULL"))
    return Section("Trend", trends)
