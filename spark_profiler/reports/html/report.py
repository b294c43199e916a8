"""Profiles, verdicts and searches put together as one document."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from spark_profiler.drift.changes import ComparisonRun
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import MASK
from spark_profiler.model.verdicts import CheckRun, Outcome
from spark_profiler.model.wording import percent, pluralise
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.profiles import ProfileRun
from spark_profiler.reports.html.attention import (
    UNREAD,
    RankedAlert,
    column_alerts,
    group_by_title,
    table_alerts,
    verdict_alerts,
)
from spark_profiler.reports.html.blocks import Block, Cell, Content, Document, Heading, Note, Page, Section
from spark_profiler.reports.html.cells import MASKED, aside, cut, filled_grid, join_cells, phrase, tiles_of
from spark_profiler.reports.html.column import column_page
from spark_profiler.reports.html.columns import across_groups, groups_section, overview
from spark_profiler.reports.html.comparisons import comparison_parts, describe_side
from spark_profiler.reports.html.constraints import (
    Constraint,
    constraint_sections,
    constraints_of,
    constraints_section,
    results_by_title,
    violation_pages,
)
from spark_profiler.reports.html.drills import Drills
from spark_profiler.reports.html.lake import Lake, Related
from spark_profiler.reports.html.searches import Searched, search_section
from spark_profiler.reports.html.table import ShownTable
from spark_profiler.reports.html.watched import watched_sections
from spark_profiler.reports.text import unanswered_notes

Subject = ProfileRun | CheckRun | Searched | ComparisonRun

_HOME, _RELATED = "home", "Keys and links"
_STATUSES = {
    "failed": Cell("failed", "bad", 0),
    "warned": Cell("warned", "warn", 1),
    "passed": Cell("passed", "good", 2),
}
_XML_LACKS = (
    "This is from SSIS's XML, which holds no stand-ins for NULL, empty or blank text, NaN, values that do not convert"
    " or match no pattern, and no key or link below its threshold. So no alert is about those. JSON keeps them."
)


class _Chapter(NamedTuple):
    """What a table, a verdict or a search adds: to the alerts, to a page, and as pages of its own."""

    alerts: list[RankedAlert]
    sections: list[Block]
    pages: list[Page]


def compose(subjects: Sequence[Subject]) -> tuple[Document, Drills]:
    drills = Drills()
    runs = [subject for subject in subjects if isinstance(subject, ProfileRun) and _has_results(subject)]
    checks = [subject for subject in subjects if isinstance(subject, CheckRun)]
    searches = [subject for subject in subjects if isinstance(subject, Searched)]
    comparisons = [subject for subject in subjects if isinstance(subject, ComparisonRun)]
    lake = Lake([table for run in runs for table in run.tables], searches)
    tables = _shown_tables(runs, drills, is_alone=len(lake.members) == 1)

    rest = _Chapter([], [], [])
    for run in checks:
        if not lake.at(run.source):
            rest.alerts.extend(alert.within(str(run.source.table)) for alert in verdict_alerts(run))
        rest.sections.extend(_verdict_sections(run))
        lake.add_verdict(run)
    found = list[Constraint]()
    for number, searched in enumerate(searches):
        constraints, primary_keys = searched.constraints(_HOME, f"s{number}", drills)
        links = [one for one in constraints if isinstance(one.result, InclusionResult) and not one.result.holds]
        rest.sections.append(search_section(searched, constraints))
        rest.pages.extend(violation_pages(links, 1, "orphans"))
        found += (*primary_keys, *constraints)
    for constraint in found:
        lake.add_finding(constraint)
    for number, compared in enumerate(comparisons):
        sections, pages = comparison_parts(compared, _HOME, f"d{number}")
        rest.sections.extend(sections)
        rest.pages.extend(pages)
    for failure in (failure for run in runs for failure in run.failures):
        rest.alerts.append(RankedAlert(UNREAD, failure.message, subject=Cell(failure.table, "name")))
    if len(lake.members) > 1:
        return Document([*_lake_pages(lake, tables, rest), *rest.pages]), drills
    if tables:
        own = _table_chapter(tables[0], lake.profiled[0].related)
        both = _Chapter(rest.alerts + own.alerts, own.sections + rest.sections, [])
        return Document([_table_page(tables[0], both, parent=""), *own.pages, *rest.pages]), drills
    if comparisons:
        title, sides = "Changes", []
        if len(comparisons[0].tables) == 1:
            (only,) = comparisons[0].tables
            title = f"Changes in {only.after.source.table}"
            sides = [f"Before: {describe_side(only.before)}", f"After: {describe_side(only.after)}"]
        return Document([Page(_HOME, title, rest.sections, sides), *rest.pages]), drills
    # These open on their own list, which has what went wrong first.
    headed = [(run.source, run.row_count, run.started_at) for run in checks]
    headed += ((one.run.tables[0].source, one.run.tables[0].row_count, one.run.started_at) for one in searches)
    if not headed:
        note = Note("This has only requests, as a package does. Run them to get a profile.")
        return Document([Page(_HOME, "No results", [note])]), drills
    source, rows, started_at = headed[0]
    home = Page(_HOME, str(source.table), rest.sections, [pluralise(rows, "row"), *_facts(source, started_at)])
    lines = sum(len(run.outcomes) + 5 for run in checks) + sum(len(one.found) + 5 for one in searches)
    lines += 15 * any(outcome.watched for run in checks for outcome in run.outcomes)
    return Document([home, *rest.pages], lines), drills


def _has_results(run: ProfileRun) -> bool:
    return any(t.row_count is not None or t.columns or t.table_results for t in run.tables)


def _shown_tables(runs: Sequence[ProfileRun], drills: Drills, is_alone: bool) -> list[ShownTable]:
    width = sum(len(table.columns) + 1 for run in runs for table in run.tables)
    shown: list[ShownTable] = []
    for run in runs:
        for number, table in enumerate(run.tables):
            path = "profile" if len(run.tables) == 1 else f"profile.tables[{number}]"
            page = _HOME if is_alone else f"t{len(shown)}"
            shown.append(ShownTable(table, run, page, path, drills, (len(table.columns) + 1) / width))
    return shown


def _lake_pages(lake: Lake, tables: Sequence[ShownTable], rest: _Chapter) -> list[Page]:
    alerts, pages = list(rest.alerts), list[Page]()
    for member in lake.members:
        if member not in lake.profiled:
            alerts += (alert.within(member.name) for alert in member.related.alerts)
    for table, member in zip(tables, lake.profiled, strict=True):
        table.name = member.name
        own = member.related
        chapter = _table_chapter(table, own)
        if own.constraints or own.references:
            chapter.sections.append(constraints_section(_RELATED, [*own.constraints, *own.references], table))
        chapter.sections.extend(section for run in own.checks for section in _verdict_sections(run))
        member.page, member.alerts = table.page, len(chapter.alerts)
        alerts += (alert.within(table.name) for alert in chapter.alerts)
        pages += (_table_page(table, chapter, _HOME), *chapter.pages)
    sections = [Section("Relationships", lake.diagram())] if lake.links else []
    sections.append(Section("Tables", [lake.grid()]))
    return [Page(_HOME, lake.name, [lake.tiles(), _attention(alerts, tables), *sections, *rest.sections]), *pages]


def _table_page(table: ShownTable, chapter: _Chapter, parent: str, kind: str = "table") -> Page:
    blocks = [*_opening(table), _attention(chapter.alerts, [table]), *chapter.sections]
    return Page(table.page, table.name, blocks, _facts(table.source, table.run.started_at), parent, kind)


def _table_chapter(table: ShownTable, related: Related) -> _Chapter:
    constraints, groups = constraints_of(table), table.groups()
    alerts, pages = [*related.alerts, *table_alerts(table, constraints)], list[Page]()
    alerts_by_column, constraints_by_column = defaultdict(list), defaultdict(list)
    for alert in alerts:
        for name in alert.columns:
            alerts_by_column[name].append(alert)
    for constraint in (*constraints, *related.constraints):
        for name in constraint.column_names:
            constraints_by_column[name].append(constraint)
    for link in related.references:
        assert isinstance(link.result, InclusionResult)
        for referenced in link.result.superset_columns:
            constraints_by_column[referenced.name].append(link)
    for position, column in enumerate(table.profile.columns):
        own = list(column_alerts(table, column))
        alerts += (alert._replace(subject=table.link(column)) for alert in own)
        shown = group_by_title([*alerts_by_column[column.name], *own])
        more = [across_groups(table, groups, position)] if groups else []
        if involved := constraints_by_column[column.name]:
            more.append(constraints_section(_RELATED, involved, table))
        pages.append(column_page(table, column, shown, more))
    sections: list[Block] = [Section("Columns", overview(table))] if table.profile.columns else []
    if groups:
        chapters = {group: _table_chapter(group, Related()) for group in groups if group.page}
        sections.append(groups_section(table, {g: len(chapters[g].alerts) if g.page else None for g in groups}))
        for group, chapter in chapters.items():
            pages += (_table_page(group, chapter, table.page, "group"), *chapter.pages)
    sections += constraint_sections(table, constraints)
    remarks = [f"{item.profile} was skipped: {item.reason}." for item in table.profile.skipped]
    sections += (aside(text) for text in (*remarks, *unanswered_notes(table.profile, table.run.requests)))
    return _Chapter(alerts, sections, [*pages, *violation_pages(constraints, table.room)])


def _verdict_sections(run: CheckRun) -> list[Section]:
    return [_rules_section(run), *watched_sections(run)]


def _rules_section(run: CheckRun) -> Section:
    headings = [Heading("Status"), Heading("Rule"), Heading("Where"), Heading("Expected", minor=True), Heading("Found")]
    headings += (Heading(text, minor=True) for text in ("Most often", "Description", "Owner", "Tags"))
    ranked = sorted(run.outcomes, key=lambda outcome: _STATUSES[outcome.status].sort or 0)
    headline = Note(Cell(f"{run.headline}.", "good" if run.passed else "bad"))
    listed = filled_grid(headings, [_outcome_row(outcome) for outcome in ranked], "rules")
    return Section("Rules", [headline, listed, *([aside(f"Route: {run.route}.")] if run.route else [])])


def _outcome_row(outcome: Outcome) -> list[Content]:
    name, where = Cell(cut(outcome.name), "name"), Cell(cut(outcome.where), "code") if outcome.where else None
    labels = (cut(text, 500) or None for text in (outcome.description, outcome.owner, ", ".join(outcome.tags)))
    found = cut(outcome.found, 500 if outcome.watched else 200)
    return [_STATUSES[outcome.status], name, where, cut(outcome.expected), found, _examples(outcome), *labels]


def _examples(outcome: Outcome) -> Content:
    return join_cells(
        phrase(MASKED if one.value == MASK else Cell(one.value, "value"), Cell(f" ×{one.count:,}", "dim"))
        for one in outcome.examples
    )


def _attention(alerts: Sequence[RankedAlert], tables: Sequence[ShownTable]) -> Section:
    blocks = list[Block](group_by_title(alerts))
    if any(table.source.table.source_id and not table.run.profiler_version for table in tables):
        blocks.append(aside(_XML_LACKS))
    return Section("Needs attention", blocks or [Note(Cell("Nothing stands out.", "good"))])


def _opening(table: ShownTable) -> Iterator[Block]:
    profile = table.profile
    tiles: dict[str, Content] = {"Rows": "not counted" if profile.row_count is None else profile.row_count}
    tiles["Columns"] = len(profile.columns) or None
    counts = [(column.null_count, column.count) for column in profile.columns if len(column.column.path) == 1]
    if counts and all(nulls is not None and count for nulls, count in counts):
        nulls, cells = (sum(filter(None, side)) for side in zip(*counts, strict=True))
        tiles |= {"Columns with NULLs": sum(bool(n) for n, _ in counts), "NULL cells": percent(nulls / cells)}
    for label, results in results_by_title(profile).items():
        if results:
            tiles[f"{label} that hold"] = f"{sum(result.holds for result in results):,} of {len(results):,}"
    yield tiles_of(tiles)
    yield from map(aside, table.source.notes)
    if profile.update:
        yield aside(str(profile.update))
    if profile.route:
        yield aside(f"Route: {profile.route}.")


def _facts(source: SourceInfo, started_at: datetime | None) -> list[Content]:
    location = source.location or ".".join(filter(None, (source.server, source.database)))
    facts: list[Content] = [
        location,
        source.format if source.version is None else f"{source.format.title() or 'Delta'} version {source.version}",
        Cell(f"where {source.where}", "code") if source.where else None,
        f"{pluralise(len(source.masked), 'column')} masked" if source.masked else None,
        f"{started_at:%Y-%m-%d %H:%M} UTC" if started_at else None,
    ]
    return list(filter(None, facts))
