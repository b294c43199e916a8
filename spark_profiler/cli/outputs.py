"""A command's outputs: checked before the work, and written after it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import typer
from rich.console import RenderableType

from spark_profiler.cli.shell import progress_bar, say, show, start_spark
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import check_outlives_driver, check_writable, write_file
from spark_profiler.engine.jars import Jars
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import OutputError
from spark_profiler.model.loads import WriteOptions
from spark_profiler.results.report import OVERWRITE_OPTION, Report, Shown, StoreSink
from spark_profiler.results.verdict import Verdict
from spark_profiler.sinks.places import check_apart, check_outside_sources, is_same_place
from spark_profiler.sinks.planner import plan_writes
from spark_profiler.sinks.rows import RowSink
from spark_profiler.sinks.sink import FileSink
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_input, start_run

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_STANDARD_OUTPUT = "-"
_SUFFIXES = {"xml": ".xml", "junit": ".xml", "json": ".json", "html": ".html", "mermaid": ".mmd"}


class CommandOutputs:
    """The places that a command writes to, by the names of their options. Making it refuses all that needs no Spark.

    A place that is None is left out, and a file named - is standard output.

    Args:
        sources: Every place that the command reads.
        store: The folder or schema for the Delta tables of a report, of which it will get the `tables`.
        indexes: Delta tables that the operation writes by itself.
    """

    def __init__(
        self,
        sources: Iterable[str],
        *,
        rows: Mapping[str, str | None] | None = None,
        files: Mapping[str, str | None] | None = None,
        store: str | None = None,
        tables: Iterable[str] = (),
        indexes: Iterable[str | None] = (),
        overwrite: bool = False,
        guard_formulas: bool = True,
    ) -> None:
        options = WriteOptions("overwrite" if overwrite else "create", guard_formulas=guard_formulas)
        files = files or {}
        self._printed = [name for name, place in files.items() if place == _STANDARD_OUTPUT]
        if len(self._printed) > 1:
            raise OutputError("Only one output can go to standard output; give each a place of its own.")
        self._rows = {
            name: RowSink(place, options, overwrite_option="--overwrite")
            for name, place in (rows or {}).items()
            if place
        }
        self._files: dict[str, FileSink[str]] = {
            name: FileSink(place, options, overwrite_option=OVERWRITE_OPTION)
            for name, place in files.items()
            if place is not None and name not in self._printed
        }
        self._stores = [StoreSink(store, WriteOptions("append"), tables=list(tables))] if store else []
        own = [RowSink(place, WriteOptions("overwrite")) for place in indexes if place]
        self._plan = plan_writes([*self._rows.values(), *self._files.values(), *self._stores, *own], sources)

    def __contains__(self, name: str) -> bool:
        return name in self._rows or name in self._files or name in self._printed

    @property
    def jars(self) -> Jars:
        return self._plan.jars

    def check(self, run: Run) -> None:
        """Make the checks that need Spark."""
        self._plan.check(run)

    def write_rows(self, run: Run, name: str, rows: "DataFrame") -> None:
        if name in self._rows:
            _write_rows(run, self._rows[name], rows)

    def write_verdict_rows(
        self, run: Run, verdict: Verdict, name: Literal["good", "quarantine"], replace_on_failure: bool
    ) -> None:
        """Unless it is told to, a failed gate replaces no good rows, and does not empty a quarantine."""
        if name not in self._rows:
            return
        sink, keeps_old = self._rows[name], not (verdict.passed or replace_on_failure)
        if name == "quarantine":
            _write_rows(run, replace(sink, after_failed_gate=keeps_old), verdict.quarantine)
        elif keeps_old and sink.exists(run):
            say(f"Left {sink} as it was, since the gate failed; --replace-on-failure replaces it.")
        else:
            _write_rows(run, sink, verdict.good)

    def write_text(self, name: str, text: str) -> None:
        if name in self._printed:
            _print(text)
        elif name in self._files:
            say(str(self._files[name].write(None, text)))

    def write_report(self, run: Run | None, report: Shown, **others: Shown) -> None:
        """Write each file in the format that its option names, from the report or from one of the `others`."""
        # The files come first: they are quick, and keep the results should Delta fail.
        for name in self._files:
            self.write_text(name, _text_of(others.get(name, report), name))
        for store in self._stores:
            assert isinstance(report, Report)
            store.write(run, report)
            say(f"Wrote {store}")

    def show(self, report: Shown, summary: RenderableType, **others: Shown) -> None:
        """Print the format that goes to standard output, or else the summary."""
        for name in self._printed:
            _print(_text_of(others.get(name, report), name))
        if summary and not self._printed:
            show(summary)


def _write_rows(run: Run, sink: RowSink, rows: "DataFrame") -> None:
    table = Input(rows, passes_rows=True)
    with start_run([table], progress=run.progress, parent=run) as part:
        part.step("Writing")
        written = sink.write(part, open_input(part, table))
    say(f"{written}." if written.skipped else str(written))


def _text_of(report: Shown, option: str) -> str:
    return report.format_for(f"report{_SUFFIXES[option]}")(report)


def _print(text: str) -> None:
    typer.echo(text.rstrip("\n").encode())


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
