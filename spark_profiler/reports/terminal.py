"""A profile's summary for a terminal."""

from collections.abc import Iterator
from decimal import Decimal

from rich.console import Group, RenderableType
from rich.text import Text

from spark_profiler.model.columns import is_repeated
from spark_profiler.model.wording import SHOWN, cut, format_value, format_values, percent, pluralise, printable
from spark_profiler.profiling.profiles import ColumnProfile, ProfileRun, TableProfile
from spark_profiler.reports.table_results import table_results
from spark_profiler.reports.text import grid, heading

_MOST_COLUMNS, _MOST_GROUPS, _REGEX_WIDTH = 200, 20, 200


def summary(run: ProfileRun) -> RenderableType:
    return Group(*(part for table in run.tables for part in _table(table, run)))


def lake_summary(run: ProfileRun) -> RenderableType:
    shown = grid("Table", "Rows", "Columns", "", figures={"Rows", "Columns"})
    for table in run.tables:
        name = Text(printable(str(table.source.table)), "bold")
        shown.add_row(
            name, f"{table.row_count or 0:,}", f"{len(table.columns):,}", Text(str(table.update or ""), "dim")
        )
    for failure in run.failures:
        shown.add_row(Text(printable(failure.table), "bold"), "", "", Text("could not be profiled", "red"))
    return Group(Text(f"{pluralise(len(run.tables), 'table')} in {run.seconds:.1f} s"), "", shown)


def _groups(table: TableProfile) -> Iterator[RenderableType]:
    shown = grid(printable(", ".join(column.name for column in table.by)).replace("[", r"\["), "Rows", figures={"Rows"})
    for group in sorted(table.groups, key=lambda group: -(group.row_count or 0))[:_MOST_GROUPS]:
        shown.add_row(Text(format_values(group.group)), f"{group.row_count:,}")
    said = f"The profiles of the {pluralise(len(table.groups), 'group')} are in the HTML, JSON and Delta outputs."
    yield from (shown, "", Text(said, "dim"))


def _table(table: TableProfile, run: ProfileRun) -> Iterator[RenderableType]:
    yield from heading(table.source, table.row_count, len(table.columns), run.scans, run.seconds)
    if table.route and table.route.reason and not table.update and table.source.format in ("parquet", "delta"):
        yield Text(f"Route: {printable(str(table.route))}.", "dim")
    if table.update:
        yield Text(str(table.update), "dim")
    if table.columns:
        yield from _columns(table)
    if table.groups:
        yield from _groups(table)
    yield from table_results(table, run.requests)


def _columns(table: TableProfile) -> Iterator[RenderableType]:
    shown = grid("Column", "Type", "Nulls", "Distinct", "Details", figures={"Nulls", "Distinct"})
    for column in table.columns[:_MOST_COLUMNS]:
        nulls = "" if column.null_ratio is None else percent(column.null_ratio)
        details = Text("\n").join(_details(column))
        shown.add_row(
            Text(printable(column.name), "bold"), Text(column.column.type.name), nulls, _distinct(column), details
        )
    yield from ("", shown, "")

    if len(table.columns) > _MOST_COLUMNS:
        yield Text(f"{len(table.columns) - _MOST_COLUMNS:,} more columns are in the XML, JSON and Delta outputs.")
    if any(c.value_distribution and c.value_distribution.distinct_error for c in table.columns[:_MOST_COLUMNS]):
        yield Text("~ is an estimate within 1%; --exact (exact=True) counts exactly.", "dim")


def _distinct(column: ColumnProfile) -> str:
    values = column.value_distribution
    return f"{'~' * bool(values.distinct_error)}{values.distinct_count:,}" if values else ""


def _details(column: ColumnProfile) -> Iterator[Text]:
    if is_repeated(column.column.path):
        yield Text(pluralise(column.count or 0, "element"))
    if statistics := column.statistics:
        spread = (
            "" if statistics.mean is None else f", mean {_rounded(statistics.mean)}, sd {_rounded(statistics.std_dev)}"
        )
        yield Text(f"{format_value(statistics.minimum)} to {format_value(statistics.maximum)}{spread}")
    parts = []
    if lengths := column.length_distribution:
        parts.append("length " + " to ".join(map(str, dict.fromkeys((lengths.min_length, lengths.max_length)))))
    if (values := column.value_distribution) and column.count:
        common = [item for item in values.values[:SHOWN] if item.count > 1 and item.count >= 0.05 * column.count]
        parts += [f"{format_value(item.value)} {percent(item.count / column.count)}" for item in common]
    if parts:
        yield Text(", ".join(parts))
    if pattern := column.pattern:
        base = " of non-NULL" if column.null_count else ""
        for found in pattern.patterns[:SHOWN]:
            yield Text.assemble((cut(printable(found.regex), _REGEX_WIDTH), "cyan"), f" {percent(found.share)}{base}")
        if len(pattern.patterns) > SHOWN:
            yield Text(f"and {pluralise(len(pattern.patterns) - SHOWN, 'more pattern')}", "dim")
    if warnings := list(_warnings(column)):
        yield Text("; ".join(warnings), "yellow")


def _warnings(column: ColumnProfile) -> Iterator[str]:
    if nulls := column.nulls:
        counts = {
            "empty": nulls.empty_count,
            "blank": nulls.blank_count,
            "NaN": nulls.nan_count,
            "infinite": nulls.infinite_count,
        }
        yield from (f"{count:,} {what}" for what, count in counts.items() if count)
        if nulls.stand_ins:
            found = ", ".join(f"{format_value(item.value)} ({item.count:,})" for item in nulls.stand_ins[:SHOWN])
            yield f"may stand for NULL: {found}"
    if pattern := column.pattern:
        if pattern.uncovered_count:
            yield f"{pattern.uncovered_count:,} in no pattern"
        if (conversion := pattern.conversion) and conversion.type != "string":
            spelling = f" ({' or '.join(conversion.formats)})" * bool(conversion.format)
            yield f"converts to {conversion.type}{spelling}" + f", except {conversion.failures:,}" * bool(
                conversion.failures
            )
    for what, result in (("values", column.value_distribution), ("patterns", column.pattern)):
        if result and result.count_error:
            yield f"counts of {what} are within {result.count_error:,}"
    if (values := column.value_distribution) and values.values_cut:
        yield f"list of values cut by {values.values_cut:,} (whole in Delta)"


def _rounded(number: float | Decimal | None) -> str:
    rough = float(number or 0)
    return f"{rough:.0f}" if 1e5 <= abs(rough) < 1e15 else f"{rough:.6g}"
