"""A command's outputs: checked before the work, and written after it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import typer
from rich.console import RenderableType

from spark_profiler.cli.shell import say, show
from spark_profiler.engine.jars import Jars
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import OutputError
from spark_profiler.model.writes import WriteOptions
from spark_profiler.results.report import OVERWRITE_OPTION, Report, Shown, StoreSink
from spark_profiler.results.verdict import Verdict
from spark_profiler.sinks.planner import plan_writes
from spark_profiler.sinks.rows import RowSink
from spark_profiler.sinks.sink import FileSink
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source, start_run

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_STANDARD_OUTPUT = "-"


class Outputs:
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

    def row_sink(self, name: str) -> RowSink:
        return self._rows[name]

    def write_rows(self, run: Run, name: str, rows: "DataFrame") -> None:
        if name in self._rows:
            _write_rows(run, self._rows[name], rows)

    def count_rows(self, run: Run, name: str, rows: "DataFrame") -> int:
        """Count an output. Parquet and Delta that it was written to know that without computing its rows again."""
        written = self._rows[name].count(run) if name in self._rows else None
        return rows.count() if written is None else written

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
        written = sink.write(part, open_source(part, table))
    say(f"{written}." if written.skipped else str(written))


def _text_of(report: Shown, option: str) -> str:
    return report.file_formats()[option](report)


def _print(text: str) -> None:
    typer.echo(text.rstrip("\n").encode())
