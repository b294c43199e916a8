"""What searches return: plain lists of results, which can also show and save themselves."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar, TypeVar

from spark_profiler.api.reports import Report
from spark_profiler.formats.json import search_json
from spark_profiler.formats.mermaid import to_mermaid
from spark_profiler.formats.table_rows import Tables, dependency_rows, key_rows, relationship_rows
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship, SearchRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession
    from rich.console import RenderableType

    from spark_profiler.engine.delta_store import DeltaStore

T = TypeVar("T")


class Findings(Report, list[T]):
    """`run` says what was searched, and how."""

    suffixes: ClassVar[dict[str, str]] = {".json": "to_json"}

    def __init__(self, found: Iterable[T], run: SearchRun, spark: "SparkSession | None") -> None:
        super().__init__(found)
        self.run, self._spark = run, spark

    def to_json(self) -> str:
        return search_json(self.run, self._tables())

    def delta_tables(self) -> Iterable[str]:
        return self._tables()

    def add_to(self, store: "DeltaStore") -> None:
        from spark_profiler.formats.delta import write_search

        write_search(store, self.run, self._tables())

    def summary(self) -> "RenderableType":
        """What `print` shows, for a Rich console."""
        raise NotImplementedError

    def _tables(self) -> Tables:
        raise NotImplementedError

    def __str__(self) -> str:
        from spark_profiler.viewer.text import plain_text

        return plain_text(self.summary())


class Keys(Findings[Key]):
    """Minimal keys, with the likely primary key first."""

    def summary(self) -> "RenderableType":
        from spark_profiler.viewer.searches import keys_summary

        return keys_summary(self.run, self)

    def _tables(self) -> Tables:
        return key_rows((self.run.tables[0].name, key) for key in self)


class Dependencies(Findings[Dependency]):
    """Minimal dependencies. `follows_from` says of each whether it merely follows from a "key" or a "constant"."""

    def __init__(
        self, found: Mapping[Dependency, FollowsFrom | None], run: SearchRun, spark: "SparkSession | None"
    ) -> None:
        super().__init__(found, run, spark)
        self.follows_from = found

    @property
    def notable(self) -> list[Dependency]:
        """Those that follow from neither."""
        return [dependency for dependency in self if not self.follows_from.get(dependency)]

    def summary(self) -> "RenderableType":
        from spark_profiler.viewer.searches import dependencies_summary

        return dependencies_summary(self.run, self._explained())

    def _tables(self) -> Tables:
        return dependency_rows(self.run.tables[0].name, self._explained())

    def _explained(self) -> dict[Dependency, FollowsFrom | None]:
        return {dependency: self.follows_from.get(dependency) for dependency in self}


class Relationships(Findings[Relationship]):
    """Likely foreign keys. `primary_keys` has the likely primary key of each table that has one."""

    suffixes: ClassVar[dict[str, str]] = {".json": "to_json", ".mmd": "to_mermaid"}

    def __init__(
        self,
        found: Iterable[Relationship],
        primary_keys: Mapping[str, Key],
        run: SearchRun,
        spark: "SparkSession | None",
    ) -> None:
        super().__init__(found, run, spark)
        self.primary_keys = primary_keys

    def to_mermaid(self) -> str:
        """An entity-relationship diagram, as GitHub, GitLab and most wikis draw it."""
        return to_mermaid(self.run, self.primary_keys, self)

    def summary(self) -> "RenderableType":
        from spark_profiler.viewer.searches import relationships_summary

        return relationships_summary(self.run, self.primary_keys, self)

    def _tables(self) -> Tables:
        return key_rows(self.primary_keys.items()) | relationship_rows(self)
