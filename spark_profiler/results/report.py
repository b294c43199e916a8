"""What results share: they show themselves in a notebook, and are saved as a file or as rows of Delta tables."""

from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, ClassVar

from spark_profiler.engine.files import PathLike, check_outlives_driver, write_file
from spark_profiler.engine.session import get_session
from spark_profiler.model.errors import OutputError, RequestError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.sinks.places import check_outside_sources

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.reports.html.blocks import Document
    from spark_profiler.reports.html.report import Subject
    from spark_profiler.results.drilling import ProfiledTables
    from spark_profiler.sinks.delta_store import DeltaStore


class Shown:
    suffixes: ClassVar[dict[str, str]] = {".html": "to_html"}
    """The method that spells each kind of file."""

    _spark: "SparkSession | None" = None

    def to_html(self) -> str:
        """A report that needs no other file and no network. Making it needs neither Spark nor Java."""
        from spark_profiler.reports.html.page import to_page

        return to_page(self._document())

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a file in the format of its suffix. It appears whole or not at all."""
        spell: Callable[[], str] = getattr(self, self.method_for(path))
        check_outside_sources(path, self.source_locations())
        if self._spark:
            check_outlives_driver(self._spark, path)
        write_file(path, spell().encode(), overwrite)

    def source_locations(self) -> list[str]:
        """Those of the tables that it is about. No output may lie in one."""
        return [source.location for source in self._sources() if source.location]

    def _sources(self) -> Iterable[SourceInfo]:
        return ()

    @classmethod
    def method_for(cls, path: PathLike) -> str:
        suffix = PurePath(path).suffix.lower()
        if not (method := cls.suffixes.get(".html" if suffix == ".htm" else suffix)):
            raise OutputError(f"The format of {path} is unknown; end the name with {' or '.join(cls.suffixes)}.")
        return method

    def _document(self) -> "Document":
        raise NotImplementedError

    def _repr_html_(self) -> str:
        from spark_profiler.reports.html.page import to_frame

        return to_frame(self._document())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_spark": None}  # a session cannot be pickled


class Report(Shown):
    """A profile, a search's findings or a verdict."""

    def to_dataframe(self, table: str | None = None) -> "DataFrame":
        """The rows that `to_delta` would add to one of its tables, by default to the first."""
        names = [*self.delta_tables(), "runs"]
        if table is not None and table not in names:
            raise RequestError(f"These results have no table {table!r}; choose from {', '.join(names)}.")
        return self._frames(self._spark or get_session())[table or names[0]]

    def to_delta(self, location: PathLike) -> None:
        """Append to the Delta tables in a folder or a `catalog.schema`. Repeating the call adds nothing."""
        store = self.store_at(location)
        from spark_profiler.engine.failures import explained

        with explained(location):
            self.add_to(store)

    def store_at(self, location: PathLike) -> "DeltaStore":
        check_outside_sources(location, self.source_locations(), is_folder_of_tables=True)
        spark = self._spark or get_session(delta=True)
        from spark_profiler.engine.failures import explained
        from spark_profiler.formats.delta import open_store

        with explained(location):
            return open_store(spark, location, self.delta_tables())

    def add_to(self, store: "DeltaStore") -> None:
        from spark_profiler.formats.delta import append_run

        append_run(store, self._frames(store.spark), self.run.run_id)  # type: ignore[attr-defined]

    def delta_tables(self) -> Iterable[str]:
        raise NotImplementedError

    def subject(self) -> "Subject":
        """What it adds to an HTML report."""
        raise NotImplementedError

    def profiled_tables(self) -> "ProfiledTables | None":
        """The way from its findings to their rows."""
        return None

    def _frames(self, spark: "SparkSession") -> "dict[str, DataFrame]":
        raise NotImplementedError

    def _document(self) -> "Document":
        from spark_profiler.reports.html.report import compose

        return compose([self.subject()])[0]
