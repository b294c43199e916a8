"""A command's outputs: checked before the work, and written after it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from rich.console import RenderableType

from spark_profiler.cli.shell import progress_bar, say, show, start_spark
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import check_outlives_driver, check_writable, write_file
from spark_profiler.sinks.places import check_apart, check_outside_sources, is_same_place

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_STANDARD_OUTPUT = "-"


class Outputs:
    """`files` has a path, or None, for each format. A result spells itself with its method `to_<format>`.

    `tables` are those that `delta` will get. Nothing may be written inside a `source` that is one table, since
    it would become part of it.
    """

    def __init__(
        self,
        files: Mapping[str, str | None],
        delta: str | None,
        tables: Sequence[str],
        overwrite: bool,
        source: str | None,
    ) -> None:
        named = {kind: path for kind, path in files.items() if path is not None}
        self._files = {kind: path for kind, path in named.items() if path != _STANDARD_OUTPUT}
        check_apart(list(named.values()))
        for path in self._files.values():
            check_outside_sources(path, [source] if source else [])
            if delta and is_same_place(path, delta):
                check_apart([path, delta])
        if delta and source:
            check_outside_sources(delta, [source], is_folder_of_tables=True)
        self._printed = next(iter(named.keys() - self._files.keys()), None)
        self._delta, self._tables, self._overwrite, self._source = delta, tables, overwrite, source
        self._spellers: dict[str, Any] = {}
        for path in self._files.values():
            check_writable(path, overwrite)

    def spell(self, kind: str, other: Any) -> None:
        """Take this format from another result than the rest."""
        self._spellers[kind] = other

    @contextmanager
    def working(
        self, needs_delta: bool | None, settings: list[str] | None, verbose: bool, others: Sequence[object] = ()
    ) -> Iterator[Progress]:
        """Starts Spark, and refuses the destinations that only Spark can judge. `others` are further sources."""
        with progress_bar() as progress:
            progress("Starting Spark", 0, 0)
            self.check_on(start_spark(True if self._delta else needs_delta, settings, verbose, [self._source, *others]))
            yield progress

    def write(self, found: Any, progress: Progress) -> None:
        progress("Writing", 0, 0)
        # The files first: they are quick, and keep the results should Delta fail.
        for kind, path in self._files.items():
            write_file(path, self._text(found, kind).encode(), self._overwrite)
        if self._delta:
            found.to_delta(self._delta)

    def report(self, found: Any, summary: RenderableType) -> None:
        self.show(found, summary)
        self.say_written()

    def show(self, found: Any, summary: RenderableType) -> None:
        if self._printed:
            typer.echo(self._text(found, self._printed).rstrip("\n").encode())
        elif summary:
            show(summary)

    @property
    def files(self) -> list[str]:
        return list(self._files.values())

    def say_written(self) -> None:
        for path in filter(None, (*self._files.values(), self._delta)):
            say(f"Wrote {path}")

    def _text(self, found: Any, kind: str) -> str:
        return getattr(self._spellers.get(kind, found), f"to_{kind}")()

    def check_on(self, spark: "SparkSession") -> None:
        from spark_profiler.engine.failures import explained
        from spark_profiler.formats.delta import open_store

        for path in self._files.values():
            check_outlives_driver(spark, path)
        if self._delta:
            with explained(self._delta):
                open_store(spark, self._delta, self._tables)
