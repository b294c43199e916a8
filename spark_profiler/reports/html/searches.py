"""What a search found, the likeliest first."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship, SearchRun
from spark_profiler.profiling.analyzers.registry import TableResult
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.reports.html.blocks import Cell, Content, Heading, Section
from spark_profiler.reports.html.cells import aside, filled_grid, in_table, left_out, numeric, phrase, strength_cell
from spark_profiler.reports.html.constraints import Constraint
from spark_profiler.reports.html.drills import Drills
from spark_profiler.reports.html.table import ShownTable
from spark_profiler.reports.search_results import key_result
from spark_profiler.reports.terminal import searched_for

_MOST = 10_000
_HEADINGS = {
    "keys": [Heading("Key"), numeric("Strength"), numeric("Rows that share a value")],
    "dependencies": [Heading("Dependency"), numeric("Strength"), numeric("Violating rows")],
    "relationships": [
        Heading("Foreign key"),
        *map(numeric, ("Strength", "Orphan rows")),
        numeric("Confidence", minor=True),
        Heading("Missing values", minor=True),
    ],
}


class Searched(NamedTuple):
    """`results` has what was `found` as a profile would hold it, each with the name of its table."""

    run: SearchRun
    found: Sequence[Key | Dependency | Relationship]
    results: Sequence[tuple[str, TableResult]]
    primary_keys: Mapping[str, Key] = {}
    follows_from: Mapping[Dependency, FollowsFrom | None] = {}

    def constraints(self, page: str, label: str, drills: Drills) -> tuple[list[Constraint], list[Constraint]]:
        """Return what was found, and the primary keys. Their pages go under `page`, with `label` in their ids."""
        tables, run = {}, ProfileRun("", (), ())
        for table in self.run.tables:
            tables[table.name] = ShownTable(TableProfile(table.source, table.row_count, ()), run, page, "", drills, 1)
            tables[table.name].name = table.name
        found = []
        for number, (name, result) in enumerate(self.results[:_MOST]):
            own_page = f"{label}r{number}" if result.violations else ""
            found.append(Constraint(tables[name], result, f"{self.run.search.kind}[{number}]", own_page))
        primary = [
            Constraint(tables[table.name], key_result(table, self.primary_keys[table.name]), "", "")
            for table in self.run.tables
            if table.name in self.primary_keys
        ]
        return found, primary


def search_section(searched: Searched, constraints: Sequence[Constraint]) -> Section:
    kind, rows = searched.run.search.kind, list[list[Content]]()
    for number, (found, shown) in enumerate(zip(searched.found, constraints, strict=False)):
        metrics: list[Content] = [strength_cell(found.strength), shown.rows]
        if isinstance(found, Relationship):
            link = in_table(found.table, shown.link)
            tip = "How likely it is that this link was meant. It is a judgement; the other metrics are exact."
            confidence = Cell(f"{found.confidence:.2f}", "estimate", found.confidence, tip=tip)
            rows.append([link, *metrics, confidence, shown.examples])
        elif isinstance(found, Dependency):
            reason = searched.follows_from.get(found)
            rows.append([phrase(shown.link, Cell(f"follows from a {reason}", "tag") if reason else None), *metrics])
        else:
            rows.append([phrase(shown.link, None if number else Cell("likeliest primary key", "tag")), *metrics])
    said = f"{len(searched.found):,} found"
    if kind != "relationships":
        said += f" {searched_for(searched.run.search)}"
    grids = [filled_grid(_HEADINGS[kind], rows, kind)] if rows else []
    title = "Foreign keys" if kind == "relationships" else f"Minimal {kind}"
    route = [aside(f"Route: {searched.run.route}.")] if searched.run.route else []
    return Section(title, [aside(f"{said}."), *grids, *left_out(len(searched.found) - len(rows), kind), *route])
