"""The outputs of a command that produces rows: checked before the work, and written after it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated

import typer

from spark_profiler.api.loading import write
from spark_profiler.api.reviewing import Review, review
from spark_profiler.cli.options import OUT, Text, option, with_options
from spark_profiler.cli.shell import is_local, progress_bar, say, show, start_spark
from spark_profiler.engine.control import Progress
from spark_profiler.engine.databases import shown
from spark_profiler.engine.files import check_writable
from spark_profiler.engine.run import Run
from spark_profiler.model.loads import WriteOptions
from spark_profiler.model.wording import printable
from spark_profiler.reports.rows import first_rows
from spark_profiler.sinks.places import check_apart, check_outside_sources, format_of_rows
from spark_profiler.sinks.rows import RowSink
from spark_profiler.sources.locate import needs_delta
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SHOWN_ROWS = 20

Out = Annotated[Text, option(OUT, "Write the rows: a table, NAME.parquet, NAME.csv, or else Delta.", metavar="PLACE")]
Replace = Annotated[bool, option(OUT, "Replace an existing output.", "--overwrite")]

_guard_formulas = ContextVar("guard_formulas", default=True)


def _switch_guard(context: typer.Context, is_on: bool | None) -> None:
    token = _guard_formulas.set(is_on is not False)
    context.call_on_close(lambda: _guard_formulas.reset(token))


_GUARD_OPTION = typer.Option(
    "--guard-formulas/--no-guard-formulas",
    help="In CSV, put ' before text that a spreadsheet could run. Default: on.",
    rich_help_panel=OUT,
    show_default=False,
    callback=_switch_guard,
    expose_value=False,
)


def writes_rows(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that all its `RowOutputs` follow."""
    return with_options(command, {"guard_formulas": Annotated[bool | None, _GUARD_OPTION]})


class RowOutputs:
    """`others` are further Delta tables that the command writes, by its own rules. `report` is a file for `review`."""

    def __init__(
        self,
        outputs: Sequence[Text],
        overwrite: bool,
        sources: Mapping[str, ReadOptions],
        others: Sequence[Text] = (),
        report: Text = None,
    ) -> None:
        self._outputs, self._overwrite, self._sources = list(filter(None, outputs)), overwrite, sources
        self._written = [*self._outputs, *filter(None, others)]
        self._existing: set[str] = set()
        self._done: list[str] = []
        self._report = report
        if report:
            Review.format_for(report)
            check_writable(report, overwrite)
        made = [*self._written, *filter(None, [report])]
        for location in self._outputs:
            format_of_rows(location)
        for location in made:
            check_outside_sources(location, sources)
        check_apart(made)

    @contextmanager
    def working(self, settings: list[str] | None, verbose: bool) -> Iterator[Progress]:
        needs = [needs_delta(source, options, is_local(settings)) for source, options in self._sources.items()]
        needs += (location not in self._outputs or format_of_rows(location) == "delta" for location in self._written)
        with progress_bar() as progress:
            progress("Starting Spark", 0, 0)
            spark = start_spark(any(needs) or (None if None in needs else False), settings, verbose, self._sources)

            from spark_profiler.engine.failures import explained

            run, options = Run(spark), WriteOptions("overwrite" if self._overwrite else "create")
            for location in self._outputs:
                sink = RowSink(location, options, overwrite_option="--overwrite")
                sink.check_on_spark(run, list(self._sources))
                if sink.exists(run):
                    self._existing.add(location)
            with explained(" or ".join(map(shown, self._sources))):
                yield progress
        for location in filter(None, (*self._outputs, self._report)):
            if location in self._done:
                say(f"Wrote {location}")

    def would_replace(self, location: str) -> bool:
        return location in self._existing

    def write(self, location: Text, rows: "DataFrame", progress: Progress) -> None:
        if location:
            progress("Writing", 0, 0)
            write(rows, location, "overwrite" if self._overwrite else "create", guard_formulas=_guard_formulas.get())
            self._done.append(location)

    def review(self, matches: "DataFrame", progress: Progress) -> None:
        if self._report:
            progress("Picking examples", 0, 0)
            review(matches).write(self._report, self._overwrite)
            self._done.append(self._report)


def show_rows(rows: "DataFrame", out: Text, summary: str) -> None:
    if not out:
        show(first_rows(rows.columns, rows.limit(_SHOWN_ROWS).collect()))
    typer.echo(printable(summary if out else f"{summary} --out writes all rows."))
