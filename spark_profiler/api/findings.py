"""What searches return: plain lists of results, which can also show and save themselves."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from spark_profiler.engine.files import PathLike
from spark_profiler.engine.session import get_session
from spark_profiler.formats.json import search_json
from spark_profiler.formats.mermaid import to_mermaid
from spark_profiler.formats.table_rows import Tables, dependency_rows, key_rows, relationship_rows
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship, SearchRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession
    from rich.console import RenderableType

T = TypeVar("T")


class Findings(list[T]):
    """`run` says what was searched, and how."""

    def __init__(self, found: Iterable[T], run: SearchRun, spark: "SparkSession | None") -> None:
        super().__init__(found)
        self.run, self._spark = run, spark

    def to_json(self) -> str:
        return search_json(self.run, self._tables())

    def to_delta(self, location: PathLike) -> None:
        """Append to the Delta tables in a folder or a `catalog.schema`. Repeating the call adds nothing."""
        spark = self._spark or get_session(delta=True)
        from spark_profiler.engine.failures import explained
        from spark_profiler.formats.delta import write_search

        with explained(location):
            write_search(spark, location, self.run, self._tables())

    def summary(self) -> "RenderableType":
        """What `print` shows, for a Rich console."""
        raise NotImplementedError

    def _tables(self) -> Tables:
        raise NotImplementedError

    def __str__(self) -> str:
        from spark_profiler.viewer.text import plain_text

        return plain_text(self.summary())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_spark": None}  # a session cannot be pickled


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
