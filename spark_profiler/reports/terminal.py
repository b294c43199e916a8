"""Summaries of profiles, comparisons, verdicts and searches for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from rich.console import Group, RenderableType, group
from rich.text import Text

from spark_profiler.drift.changes import ComparisonRun
from spark_profiler.model.columns import is_repeated
from spark_profiler.model.routes import Route
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship, Search, SearchRun
from spark_profiler.model.verdicts import CheckRun, Outcome
from spark_profiler.model.wording import (
    cut,
    format_names,
    format_strength,
    format_value,
    format_values,
    format_violations,
    percent,
    pluralise,
    printable,
)
from spark_profiler.profiling.analyzers.registry import COLUMN_ANALYZERS, TableResult
from spark_profiler.profiling.profiles import ColumnProfile, ProfileRun, TableProfile
from spark_profiler.reports.text import grid, heading, names_text, unanswered_notes

_MOST_COLUMNS, _MOST_GROUPS, _MOST_RESULTS = 200, 20, 40
_MOST_CHANGES = 50
_MOST_KEYS, _MOST_DETERMINANTS = 15, 30
_ALL = "the JSON and Delta outputs have all"
_STATUS_STYLES = {"failed": "bold red", "warned": "yellow", "passed": "green"}
_MOST_PASSED, _RULE_WIDTH, _FINDINGS_WIDTH = 100, 200, 500


def summary(run: ProfileRun) -> RenderableType:
    return Group(*(part for table in run.tables for part in _table(table, run)))


def lake_summary(run: ProfileRun) -> RenderableType:
    shown = grid("Table", "Rows", "Columns", "", numeric={"Rows", "Columns"})
    for table in run.tables:
        notes = [str(table.update)] if table.update else []
        if table.route:
            notes.append(f"Route: {printable(str(table.route))}.")
        name = Text(printable(str(table.source.table)), "bold")
        shown.add_row(name, f"{table.row_count or 0:,}", f"{len(table.columns):,}", Text(" ".join(notes), "dim"))
    for failure in run.failures:
        shown.add_row(Text(printable(failure.table), "bold"), "", "", Text("could not be profiled", "red"))
    return Group(Text(f"{pluralise(len(run.tables), 'table')} in {run.seconds:.1f} s"), "", shown)


def _route_line(route: Route | None) -> list[Text]:
    return [Text(f"Route: {printable(str(route))}.", "dim")] if route else []


def _groups(table: TableProfile) -> Iterator[RenderableType]:
    shown = grid(printable(format_names(table.by)).replace("[", r"\["), "Rows", numeric={"Rows"})
    for one in sorted(table.groups, key=lambda one: -(one.row_count or 0))[:_MOST_GROUPS]:
        shown.add_row(Text(format_values(one.group)), f"{one.row_count:,}")
    said = f"The profiles of the {pluralise(len(table.groups), 'group')} are in the HTML, JSON and Delta outputs."
    yield from (shown, "", Text(said, "dim"))


def _table(table: TableProfile, run: ProfileRun) -> Iterator[RenderableType]:
    yield from heading(table.source, table.row_count, len(table.columns), run.scans, run.seconds)
    yield from _route_line(table.route)
    if table.update:
        yield Text(str(table.update), "dim")
    if table.columns:
        yield from _columns(table)
    if table.groups:
        yield from _groups(table)
    yield from _table_results(table)
    yield from (Text(printable(text), "yellow") for text in unanswered_notes(table, run.requests))


def _columns(table: TableProfile) -> Iterator[RenderableType]:
    shown = grid("Column", "Type", "Nulls", "Distinct", "Details", numeric={"Nulls", "Distinct"})
    for column in table.columns[:_MOST_COLUMNS]:
        nulls = "" if column.null_ratio is None else percent(column.null_ratio)
        name, details = Text(printable(column.name), "bold"), Text("\n").join(_details(column))
        shown.add_row(name, Text(column.column.type.name), nulls, _distinct(column), details)
    yield from ("", shown, "")
    if len(table.columns) > _MOST_COLUMNS:
        yield Text(f"{len(table.columns) - _MOST_COLUMNS:,} more columns are in the XML, JSON and Delta outputs.")
    if any(c.value_distribution and c.value_distribution.distinct_error for c in table.columns[:_MOST_COLUMNS]):
        yield Text("~ is an estimate within 1%; --exact (exact=True) counts exactly.", "dim")


def _distinct(column: ColumnProfile) -> str:
    values = column.value_distribution
    if not values:
        return ""
    return f"~{values.distinct_count:,}" if values.distinct_error else f"{values.distinct_count:,}"


def _details(column: ColumnProfile) -> Iterator[Text]:
    if is_repeated(column.column.path):
        yield Text(pluralise(column.count or 0, "element"))
    results = (column.result(kind.result_type) for kind in COLUMN_ANALYZERS.values())
    remarks = [remark for result in results if result for remark in result.describe(column)]
    for role, alike in groupby((one for one in remarks if one.role != "warning"), key=lambda one: one.role):
        texts = (Text.assemble((one.code, "cyan"), (one.text, "dim" if role == "aside" else "")) for one in alike)
        yield from [Text(", ").join(texts)] if role == "brief" else texts
    if warnings := [one.code + one.text for one in remarks if one.role == "warning"]:
        yield Text("; ".join(warnings), "yellow")


def _table_results(table: TableProfile) -> Iterator[RenderableType]:
    keys = {frozenset(key.columns) for key in table.keys if key.holds}
    dependencies = [found for found in table.dependencies if frozenset(found.determinant) not in keys]
    dependencies.sort(key=lambda found: found.holds)  # What is broken needs attention first.
    results: list[TableResult] = [
        *table.keys[:_MOST_RESULTS],
        *table.inclusions[:_MOST_RESULTS],
        *dependencies[:_MOST_RESULTS],
    ]
    if results:
        shown = grid("Profile", "Columns", "Strength", "Worst violations", numeric={"Strength"})
        for result in results:
            columns, violations = result.describe()
            cells = Text(printable(columns)), format_strength(result.strength), Text(violations, "yellow")
            shown.add_row(result.noun.capitalize(), *cells)
        yield from ("", shown, "")
    if more := len(table.table_results) - len(results):
        yield Text(f"{more:,} more results are in the XML, JSON and Delta outputs.")


def comparison_summary(run: ComparisonRun) -> RenderableType:
    parts: list[RenderableType] = []
    is_one = len(run.tables) == 1 and all(c.table == str(run.tables[0].after.source.table) for c in run.changes)
    if is_one:
        for side in (run.tables[0].before, run.tables[0].after):
            parts += heading(side.source, side.row_count, len(side.columns), None, None)
    table = grid("Importance", "Where", "Change", numeric={"Importance"})
    for change in run.changes[:_MOST_CHANGES]:
        where = change.column if is_one and change.column else ".".join(filter(None, (change.table, change.column)))
        table.add_row(f"{change.importance:.2f}", Text(printable(where), "bold"), Text(printable(change.summary)))
    more = f", of which the first {_MOST_CHANGES} are shown" if len(run.changes) > _MOST_CHANGES else ""
    last = Text(f"{run.headline}{more}.", "yellow" if run.changes else "green")
    return Group(*parts, "", *((table, "") if run.changes else ()), last)


def verdict_summary(run: CheckRun) -> RenderableType:
    """Show expected against found, with what went wrong first."""
    table, passed = grid("Status", "Rule", "Expected", "Found"), run.having("passed")
    table.columns[0].no_wrap = True
    for outcome in (*run.having("failed"), *run.having("warned"), *passed[:_MOST_PASSED]):
        found = Text(cut(printable(outcome.found), _FINDINGS_WIDTH if outcome.watched else _RULE_WIDTH))
        if examples := [f"{format_value(one.value)} ({one.count:,})" for one in outcome.examples]:
            found.append("\n" + ", ".join(examples), "dim")
        expected = Text(cut(printable(outcome.expected), _RULE_WIDTH))
        table.add_row(Text(outcome.status, _STATUS_STYLES[outcome.status]), _rule_text(outcome), expected, found)
    more = [Text(f"{len(passed) - _MOST_PASSED:,} more rules passed.", "dim")] if len(passed) > _MOST_PASSED else []
    last = Text(f"{printable(run.headline)}.", _STATUS_STYLES["passed" if run.passed else "failed"])
    route = _route_line(run.route)
    return Group(*heading(run.source, run.row_count, 0, run.scans, run.seconds), *route, "", table, "", *more, last)


def _rule_text(outcome: Outcome) -> Text:
    """Its name and, if it is broken, what it is for and whom to ask."""
    text = Text(cut(printable(outcome.name), _RULE_WIDTH))
    if outcome.failed:
        for line in filter(None, (outcome.description, outcome.owner and f"Owner: {outcome.owner}")):
            text.append("\n" + cut(printable(" ".join(line.split())), _RULE_WIDTH), "dim")
    return text


@group()
def keys_summary(run: SearchRun, keys: Sequence[Key]) -> Iterator[RenderableType]:
    yield from _search_heading(run, pluralise(len(keys), "minimal key"))
    if keys:
        table = grid("Key", "Strength", "", numeric={"Strength"})
        for position, key in enumerate(keys[:_MOST_KEYS]):
            note = Text("" if position else "likeliest primary key", "green")
            table.add_row(names_text(key.columns, "" if position else "bold"), format_strength(key.strength), note)
        yield from ("", table)
    elif run.tables[0].row_count:
        yield Text("Rows may repeat: try a lower strength, or a larger size.")
    if len(keys) > _MOST_KEYS:
        yield Text(f"\n{len(keys) - _MOST_KEYS:,} less likely keys are not shown; {_ALL}.", "dim")


@group()
def dependencies_summary(run: SearchRun, found: Mapping[Dependency, FollowsFrom | None]) -> Iterator[RenderableType]:
    """What merely follows from a key is folded away."""
    dependents: dict[tuple[str, ...], list[str]] = defaultdict(list)
    keys: Counter[tuple[str, ...]] = Counter()
    for dependency, follows_from in found.items():
        name = dependency.dependent
        if dependency.strength < 1:
            name += f" ({format_strength(dependency.strength)})"
        if follows_from == "key":
            keys[dependency.determinant] += 1
        else:
            dependents[dependency.determinant].append(name)
    constants = dependents.pop((), [])
    yield from _search_heading(run, pluralise(len(found), "minimal dependency"))
    if dependents:
        table = grid("Determinant", "Determines")
        for determinant, names in list(dependents.items())[:_MOST_DETERMINANTS]:
            table.add_row(names_text(determinant, "bold"), names_text(names))
        yield from ("", table, "")
    if len(dependents) > _MOST_DETERMINANTS:
        yield Text(f"{len(dependents) - _MOST_DETERMINANTS:,} less telling determinants are not shown; {_ALL}.")
    if constants:
        yield Text("Constant: ") + names_text(constants)
    if keys:
        examples = "; ".join(printable(", ".join(key)) for key in sorted(keys, key=len)[:3])
        more = f"; and {len(keys) - 3:,} more" if len(keys) > 3 else ""
        yield Text(f"Folded away: {sum(keys.values()):,} that follow from keys or near keys ({examples}{more}).")


def relationships_summary(
    run: SearchRun, primary_keys: Mapping[str, Key], relationships: Sequence[Relationship]
) -> RenderableType:
    keys = grid("Table", "Rows", "Likely primary key", numeric={"Rows"})
    for table in run.tables:
        key = primary_keys.get(table.name)
        described = names_text(key.columns) if key else Text("none found", "dim")
        if key and key.strength < 1:
            described.append(f" (strength {format_strength(key.strength)})", "yellow")
        keys.add_row(Text(printable(table.name), "bold"), f"{table.row_count:,}", described)
    links = grid("Foreign key", "References", "Strength", "Confidence", "Orphans", numeric={"Strength", "Confidence"})
    for found in relationships:
        orphans = f"{pluralise(found.orphan_count, 'row')}: {format_violations(found.orphans)}"
        links.add_row(
            Text.assemble((printable(found.table), "bold"), " (", names_text(found.columns), ")"),
            Text.assemble((printable(found.referenced_table), "bold"), " (", names_text(found.referenced_columns), ")"),
            format_strength(found.strength),
            f"{found.confidence:.2f}",
            Text(orphans if found.orphan_count else "", "yellow"),
        )
    title = f"{pluralise(len(run.tables), 'table')}, {pluralise(len(relationships), 'likely foreign key')}"
    opening = Text(f"{title}, in {run.seconds:.1f} s"), *_route_line(run.route)
    return Group(*opening, "", keys, *(("", links) if relationships else ()))


def _search_heading(run: SearchRun, outcome: str) -> Iterator[RenderableType]:
    (table,) = run.tables
    yield from heading(table.source, table.row_count, len(table.types), run.scans, run.seconds)
    yield from _route_line(run.route)
    yield Text(f"{outcome} {searched_for(run.search)}")


def searched_for(search: Search) -> str:
    size = "any size" if search.max_size is None else f"up to {pluralise(search.max_size, 'column')}"
    strength = f", at a strength of {search.strength:g} or more" if search.strength < 1 else ""
    ignoring = f", ignoring {', '.join(search.ignore)}" if search.ignore else ""
    return f"of {size}{strength}{ignoring}"
