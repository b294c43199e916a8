"""What results share: they show themselves in a notebook, and are saved as a file or as rows of Delta tables."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self

import msgspec
from msgspec.structs import asdict

from spark_profiler.engine.files import PathLike
from spark_profiler.engine.jars import DELTA_JARS, Jars
from spark_profiler.engine.places import is_file
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import get_session
from spark_profiler.formats.table_rows import Tables
from spark_profiler.model.errors import OutputError, RequestError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.writes import WriteOptions, Written
from spark_profiler.sinks.planner import plan_writes
from spark_profiler.sinks.retries.keys import Fingerprint, IdempotencyKey
from spark_profiler.sinks.sink import FileSink, Sink

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from rich.console import RenderableType

    from spark_profiler.reports.html.blocks import Document
    from spark_profiler.reports.html.report import Subject
    from spark_profiler.results.drilling import ProfiledTables
    from spark_profiler.sinks.delta_store import DeltaStore

FileFormats = dict[str, Callable[[Any], str]]

OVERWRITE_OPTION = "--overwrite (overwrite=True)"

_SUFFIXES = {"xml": ".xml", "junit": ".xml", "json": ".json", "html": ".html", "mermaid": ".mmd"}
_ABOUT_THE_RUN = ("run_id", "started_at", "seconds", "scans", "route", "timeout", "profiler_version")


class Shown(ABC):
    """A result that has an HTML page."""

    _spark: "SparkSession | None" = None

    def to_html(self) -> str:
        """A report that needs no other file and no network. Making it needs neither Spark nor Java."""
        from spark_profiler.reports.html.page import to_page

        return to_page(self._document())

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a file in the format of its suffix. It appears whole or not at all."""
        options = WriteOptions("overwrite" if overwrite else "create")
        sink = FileSink(path, options, overwrite_option=OVERWRITE_OPTION, render=self.format_for(path))
        plan_writes([sink], self.source_locations())
        sink.write(None, self)

    def source_locations(self) -> list[str]:
        """The locations of the tables that it is about. No output may lie in one."""
        return [source.location for source in self._sources() if source.location]

    def _sources(self) -> Iterable[SourceInfo]:
        return ()

    @classmethod
    def file_formats(cls) -> FileFormats:
        """The formats in which it can be saved, each with the method that gives its text."""
        return {"html": cls.to_html}

    @classmethod
    def format_for(cls, path: PathLike) -> Callable[[Self], str]:
        """The method that gives the text for a file of this name. An unknown suffix is refused."""
        suffix = PurePath(path).suffix.lower()
        methods = {_SUFFIXES[name]: one for name, one in cls.file_formats().items()}
        if not (method := methods.get(".html" if suffix == ".htm" else suffix)):
            raise OutputError(f"The format of {path} is unknown; end the name with {' or '.join(methods)}.")
        return method

    @classmethod
    def sink_at(
        cls, place: PathLike, options: WriteOptions, retry_key: IdempotencyKey | None
    ) -> "FileSink[Self] | StoreSink":
        """A file in the format of its suffix."""
        return FileSink(place, options, retry_key, render=cls.format_for(place))

    def fingerprint(self) -> Fingerprint:
        """All that it says."""
        return Fingerprint(self.to_html(), legacy_text="")

    @abstractmethod
    def _document(self) -> "Document": ...

    def _repr_html_(self) -> str:
        from spark_profiler.reports.html.page import to_frame

        return to_frame(self._document())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_spark": None}  # a session cannot be pickled


class Report(Shown):
    """A profile, a search's findings or a verdict."""

    run: Any
    """The Struct with all that was found, and with the `run_id`."""

    @classmethod
    def file_formats(cls) -> FileFormats:
        return {"json": cls.to_json, "html": cls.to_html}

    @abstractmethod
    def to_json(self) -> str: ...

    @abstractmethod
    def summary(self) -> "RenderableType":
        """What `print` shows, for a Rich console."""

    def __str__(self) -> str:
        from spark_profiler.reports.text import plain_text

        return plain_text(self.summary())

    def to_dataframe(self, table: str | None = None) -> "DataFrame":
        """The rows that `to_delta` would add to one of its tables, by default to the first."""
        names = [*self.delta_tables(), "runs"]
        if table is not None and table not in names:
            raise RequestError(f"These results have no table {table!r}; choose from {', '.join(names)}.")
        return self._frames(self._spark or get_session())[table or names[0]]

    def to_delta(self, location: PathLike) -> None:
        """Append to the Delta tables in a folder or a `catalog.schema`. Repeating the call adds nothing."""
        sink = StoreSink(location, WriteOptions("append"))
        plan_writes([sink], self.source_locations())
        sink.write(None, self)

    @classmethod
    def sink_at(
        cls, place: PathLike, options: WriteOptions, retry_key: IdempotencyKey | None
    ) -> "FileSink[Self] | StoreSink":
        """A file in the format of its suffix, or else Delta tables."""
        if is_file(place):
            return super().sink_at(place, options, retry_key)
        return StoreSink(place, options, retry_key)

    def fingerprint(self) -> Fingerprint:
        """All that it says, except what differs between two runs on the same rows."""
        findings = {name: value for name, value in asdict(self.run).items() if name not in _ABOUT_THE_RUN}
        text = msgspec.json.encode(findings, enc_hook=repr).decode()
        # A source's digest changes when the same rows are delivered again.
        return Fingerprint(re.sub(r',"files_digest":"[^"]*"', "", text), legacy_text="")

    def parts(self) -> "Sequence[Report]":
        """What it is stored as. Each part is a run of its own in the Delta tables."""
        return [self]

    def add_to(self, store: "DeltaStore") -> None:
        store.append_run(self._frames(store.spark), self.run.run_id)

    def delta_tables(self) -> Iterable[str]:
        """The names of the Delta tables that it adds rows to, besides `runs`."""
        return [name for name in self._delta_rows() if name != "runs"]

    @abstractmethod
    def _delta_rows(self) -> Tables: ...

    def subject(self) -> "Subject":
        """What it adds to an HTML report."""
        return self.run

    def profiled_tables(self) -> "ProfiledTables | None":
        """The way from its findings to their rows."""
        return None

    def _frames(self, spark: "SparkSession") -> "dict[str, DataFrame]":
        from spark_profiler.formats.delta import to_frames

        return to_frames(spark, self._delta_rows(), self.run.run_id)

    def _document(self) -> "Document":
        from spark_profiler.reports.html.report import compose

        return compose([self.subject()])[0]


@dataclass(frozen=True)
class StoreSink(Sink[Report]):
    """The Delta tables of reports, in a folder or a schema. `tables` are those that are known to be needed.

    A run counts once it is in the table `runs`, so that commit records the idempotency key.
    """

    tables: Sequence[str] = ()

    holds_tables = True

    def __post_init__(self) -> None:
        self._check_report_options("append")

    @property
    def jars(self) -> Jars:
        return DELTA_JARS

    def is_due(self, run: Run) -> bool:
        with self._store(run.spark, self.tables) as store:
            return self._is_due(store, self.retry_key)

    def write(self, run: Run | None, value: Report) -> Written:
        """Without a run, it uses the report's own session."""
        spark = run.spark if run else value._spark or get_session(self.jars)
        with self._store(spark, value.delta_tables()) as store:
            parts = [(part, self._key_of_part(number)) for number, part in enumerate(value.parts())]
            due = [(part, key) for part, key in parts if self._is_due(store, key)]
            for part, key in due:
                part.add_to(replace(store, retry_key=key))
        return self._result(is_written=bool(due))

    @contextmanager
    def _store(self, spark: "SparkSession", tables: Iterable[str]) -> Iterator["DeltaStore"]:
        """Within the block, Spark's errors become our own errors about this place."""
        from spark_profiler.engine.failures import explained
        from spark_profiler.formats.delta import open_store

        with explained(self):
            yield open_store(spark, self.place, tables)

    def _key_of_part(self, number: int) -> IdempotencyKey | None:
        key = self.retry_key
        return key._replace(name=f"{key.name} {number}") if key and number else key

    def _is_due(self, store: "DeltaStore", key: IdempotencyKey | None) -> bool:
        from spark_profiler.sinks.retries.tables import keys_in_table

        if not store.has("runs"):
            return True
        if key and key.is_retry(keys_in_table(store.spark, store.table("runs"), key).keys, store.location):
            return False
        if self.options.mode == "create":
            raise OutputError(f"{store.location} holds earlier runs; set mode to append.")
        return True
