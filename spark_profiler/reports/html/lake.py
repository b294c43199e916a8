"""Several tables: their list, and the diagram of their keys."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from spark_profiler.model.searches import Relationship
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.wording import pluralise
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.reports.html.blocks import Block, Box, Cell, Content, Grid, Heading, Note, Tiles
from spark_profiler.reports.html.cells import cut, figures, filled_grid
from spark_profiler.reports.html.diagram import Link, lay_out
from spark_profiler.reports.html.searches import Searched

_NAME, _MOST_LINKS, _LIKELY = 32, 600, 0.8


@dataclass(eq=False)
class Member:
    """Only a table that was profiled has a `page`, and counts of `columns` and `alerts`."""

    name: str
    source: SourceInfo
    rows: int | None
    columns: int | None = None
    key: Sequence[str] = ()
    page: str = ""
    alerts: int | None = None


class _ForeignKey(NamedTuple):
    table: Member
    referenced: Member
    result: InclusionResult


class Lake:
    """A table that was both searched and profiled is one member. `profiled` has the member of each profile."""

    def __init__(self, profiles: Sequence[TableProfile], searches: Sequence[Searched]) -> None:
        self.members: list[Member] = []
        self.profiled: list[Member] = []
        self.links: list[_ForeignKey] = []
        self._names: set[str] = set()
        self._by_place: dict[str, list[Member]] = defaultdict(list)
        for searched in searches:
            self._add_search(searched)
        taken: set[Member] = set()
        for table in profiles:
            member = self._member(str(table.source.table), table.source, table.row_count, taken)
            member.columns = len(table.columns) or None
            self.profiled.append(member)
        for table, member in zip(profiles, self.profiled, strict=True):
            for result in (one for one in table.inclusions if one.strength >= _LIKELY):
                if referenced := self.at(result.superset):
                    self.links.append(_ForeignKey(member, referenced[0], result))

    def at(self, source: SourceInfo) -> list[Member]:
        return self._by_place.get(source.location or str(source.table), [])

    @property
    def name(self) -> str:
        places = {PurePosixPath(m.source.location).parent.name or m.source.database for m in self.members}
        return (len(places) == 1 and places.pop()) or pluralise(len(self.members), "table")

    def tiles(self) -> Tiles:
        rows = [member.rows for member in self.members if member.rows is not None]
        tiles: list[tuple[str, Content]] = [("Tables", len(self.members))]
        tiles += [("Rows", sum(rows))] * (len(rows) == len(self.members))
        counts = {
            "Columns": sum(member.columns or 0 for member in self.members),
            "Foreign keys": len(self.links),
            "Tables with alerts": sum(bool(member.alerts) for member in self.members),
        }
        return Tiles([*tiles, *(tile for tile in counts.items() if tile[1])])

    def grid(self) -> Grid:
        headings = [Heading("Table"), Heading("Likely primary key", minor=True), *figures("Rows", "Columns", "Alerts")]
        rows: list[list[Content]] = [
            [Cell(m.name, "name", page=m.page), ", ".join(m.key) or None, m.rows, m.columns, m.alerts]
            for m in self.members
        ]
        return filled_grid(headings, rows, "tables")

    def diagram(self) -> list[Block]:
        """Tables without a link are left to the list."""
        if len(self.links) > _MOST_LINKS:
            return [Note(Cell(f"More than {_MOST_LINKS} links make no readable diagram; name fewer tables.", "dim"))]
        lines = {member: dict.fromkeys(member.key, "PK") for link in self.links for member in link[:2]}
        for table, referenced, result in self.links:
            for column in result.superset_columns:
                lines[referenced].setdefault(column.name, "")
            for column in result.columns:
                lines[table][column.name] = "PK FK" if column.name in table.key else "FK"
        boxes = [
            Box(
                cut(member.name, _NAME),
                "" if member.rows is None else pluralise(member.rows, "row"),
                [(cut(name, _NAME), kind) for name, kind in columns.items()],
                member.page,
            )
            for member, columns in lines.items()
        ]
        arrows = []
        for table, referenced, result in self.links:
            sides = (table, result.columns), (referenced, result.superset_columns)
            start, end = ((list(lines).index(m), list(lines[m]).index(columns[0].name)) for m, columns in sides)
            tip = " → ".join(f"{m.name} ({', '.join(column.name for column in columns)})" for m, columns in sides)
            arrows.append(Link(start, end, tip + ", with orphans" * (not result.holds), not result.holds))
        legend = "An arrow points to the referenced table." + " A dashed one has orphans." * any(
            a.broken for a in arrows
        )
        return [lay_out(boxes, arrows), Note(Cell(legend, "dim"))]

    def _add_search(self, searched: Searched) -> None:
        named, taken = dict[str, Member](), set[Member]()
        for table in searched.run.tables:
            named[table.name] = self._member(table.name, table.source, table.row_count, taken)
            if key := searched.primary_keys.get(table.name):
                named[table.name].key = key.columns
        for found, (_, result) in zip(searched.found, searched.results, strict=True):
            if isinstance(found, Relationship) and isinstance(result, InclusionResult):
                self.links.append(_ForeignKey(named[found.table], named[found.referenced_table], result))

    def _member(self, name: str, source: SourceInfo, rows: int | None, taken: set[Member]) -> Member:
        """The one at this source that is not `taken` yet, or else a new one."""
        if not (member := next((one for one in self.at(source) if one not in taken), None)):
            free, number = name, 1
            while free in self._names:
                free = f"{name} ({(number := number + 1)})"
            self._names.add(free)
            self.members.append(member := Member(free, source, rows))
            for place in {source.location, str(source.table)} - {""}:
                self._by_place[place].append(member)
        taken.add(member)
        return member
