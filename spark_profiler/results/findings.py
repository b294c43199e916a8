"""What searches return: plain lists of results, which can also show and save themselves."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, convert

from spark_profiler.drilldown.findings import Origin
from spark_profiler.engine.files import PathLike
from spark_profiler.formats.json import SEARCH_FORMAT, decoding, search_json
from spark_profiler.formats.mermaid import to_mermaid
from spark_profiler.formats.table_rows import Tables, dependency_rows, key_rows, relationship_rows, search_rows
from spark_profiler.model.results import KeyViolation
from spark_profiler.model.routes import Route
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship, SearchRun
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.reports.search_results import Placed, as_results, as_tables
from spark_profiler.results.drilling import ProfiledTables, Sources
from spark_profiler.results.report import FileFormats, Report

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from rich.console import RenderableType

    from spark_profiler.reports.html.searches import Searched
    from spark_profiler.sources.source import Source

_Rows = tuple[dict[str, Any], ...]
T = TypeVar("T", bound=Key | Dependency | Relationship)


class Findings(Report, list[T]):
    """A list of what a search found. Its `run` says what was searched, and how."""

    def __init__(self, found: Iterable[T], run: SearchRun, sources: "Mapping[str, Source]") -> None:
        """`sources` has the searched tables by their names, unless this was read from a file."""
        super().__init__(found)
        self.run, self._searched = run, sources
        self._spark = next((source.frame.sparkSession for source in sources.values()), None)
        self._results: dict[object, Placed] = dict(zip(self, as_results(run, self), strict=True))

    @property
    def route(self) -> Route | None:
        """How the scans got their rows, and why Spark read any of them."""
        return self.run.route

    def rows(
        self, finding: object, source: Sources = None, *, unmask: bool = False, scratch: PathLike | None = None
    ) -> "DataFrame":
        """The rows that break one of these, or those with one orphan's value. See `Profile.rows`."""
        is_own = isinstance(finding, Key | Dependency | Relationship) and finding in self._results
        line = self._results[finding][1] if is_own else finding
        return self.profiled_tables().rows(line, source, unmask, scratch)

    def to_json(self) -> str:
        return search_json(self.run, self._tables())

    def _delta_rows(self) -> Tables:
        return search_rows(self.run, self._tables())

    def _sources(self) -> Iterable[SourceInfo]:
        return (table.source for table in self.run.tables)

    def subject(self) -> "Searched":
        from spark_profiler.reports.html.searches import Searched

        return Searched(self.run, self, [self._results[found] for found in self])

    def profiled_tables(self) -> ProfiledTables:
        origins = {TableName(name): Origin(one, self._searched) for name, one in self._searched.items()}
        tables = as_tables(self.run, self._results.values())
        return ProfiledTables(tables, origins, self._spark, (), self.run.search.ignore)

    @abstractmethod
    def _tables(self) -> Tables: ...

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_searched": {}}


class Keys(Findings[Key]):
    """Minimal keys, with the likely primary key first."""

    def summary(self) -> "RenderableType":
        from spark_profiler.reports.terminal import keys_summary

        return keys_summary(self.run, self)

    def _tables(self) -> Tables:
        return key_rows((self.run.tables[0].name, key) for key in self)


class Dependencies(Findings[Dependency]):
    """Minimal dependencies. `follows_from` says of each whether it merely follows from a "key" or a "constant"."""

    def __init__(
        self, found: Mapping[Dependency, FollowsFrom | None], run: SearchRun, sources: "Mapping[str, Source]"
    ) -> None:
        super().__init__(found, run, sources)
        self.follows_from = found

    @property
    def notable(self) -> list[Dependency]:
        """Those that follow from neither."""
        return [dependency for dependency in self if not self.follows_from.get(dependency)]

    def summary(self) -> "RenderableType":
        from spark_profiler.reports.terminal import dependencies_summary

        return dependencies_summary(self.run, self._with_reasons())

    def _tables(self) -> Tables:
        return dependency_rows(self.run.tables[0].name, self._with_reasons())

    def subject(self) -> "Searched":
        return super().subject()._replace(follows_from=self.follows_from)

    def _with_reasons(self) -> dict[Dependency, FollowsFrom | None]:
        return {dependency: self.follows_from.get(dependency) for dependency in self}


class Relationships(Findings[Relationship]):
    """Likely foreign keys. `primary_keys` has the likely primary key of each table that has one."""

    @classmethod
    def file_formats(cls) -> FileFormats:
        return super().file_formats() | {"mermaid": cls.to_mermaid}

    def __init__(
        self,
        found: Iterable[Relationship],
        primary_keys: Mapping[str, Key],
        run: SearchRun,
        sources: "Mapping[str, Source]",
    ) -> None:
        super().__init__(found, run, sources)
        self.primary_keys = primary_keys

    @property
    def tables(self) -> "dict[str, DataFrame]":
        """The searched tables by name, to profile them for the same report. They keep their versions and masks."""
        return {name: source.to_dataframe() for name, source in self._searched.items()}

    def to_mermaid(self) -> str:
        """An entity-relationship diagram, as GitHub, GitLab and most wikis draw it."""
        return to_mermaid(self.run, self.primary_keys, self)

    def summary(self) -> "RenderableType":
        from spark_profiler.reports.terminal import relationships_summary

        return relationships_summary(self.run, self.primary_keys, self)

    def _tables(self) -> Tables:
        return key_rows(self.primary_keys.items()) | relationship_rows(self)

    def subject(self) -> "Searched":
        return super().subject()._replace(primary_keys=self.primary_keys)


class _SavedSearch(Struct):
    """A search's JSON has the rows of its Delta tables."""

    run: SearchRun
    keys: _Rows = ()
    dependencies: _Rows = ()
    relationships: _Rows = ()
    violations: _Rows = ()


def saved_findings(content: bytes, file: str) -> Keys | Dependencies | Relationships:
    """Read a search back from its JSON, in which the values of orphans are text."""
    with decoding(content, file, SEARCH_FORMAT, _SavedSearch) as saved:
        if saved.run.search.kind == "keys":
            return Keys([convert(row, Key) for row in saved.keys], saved.run, {})
        if saved.run.search.kind == "dependencies":
            found = {convert(row, Dependency): row["follows_from"] for row in saved.dependencies}
            return Dependencies(found, saved.run, {})
        orphans = defaultdict(list)
        for row in saved.violations:
            orphans[row["position"]].append(convert(row, KeyViolation))
        links = (row | {"table": row["table_name"], "orphans": orphans[row["position"]]} for row in saved.relationships)
        primary_keys = {row["table_name"]: convert(row, Key) for row in saved.keys}
        return Relationships([convert(row, Relationship) for row in links], primary_keys, saved.run, {})
