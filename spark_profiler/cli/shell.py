"""What every command shares: Spark's options, the progress bar, and one line for each error."""

import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

import rich.progress
import typer
from rich.console import Console, RenderableType

from spark_profiler.engine.control import Progress, silence_log
from spark_profiler.engine.jars import Jars
from spark_profiler.engine.session import active_session, get_session, is_launched
from spark_profiler.engine.withholding import QUERY_LOGGERS
from spark_profiler.model.errors import FileError, GateError, ProfilerError, ProfilerWarning, RequestError, UsageError
from spark_profiler.reports.text import PLAIN_WIDTH

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Verbose = Annotated[bool, typer.Option("--verbose", help="Show Spark's log, and tracebacks.", rich_help_panel="Spark")]


def say(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr)


def show(result: RenderableType) -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # data may not fit the terminal's encoding
    Console(width=None if sys.stdout.isatty() else PLAIN_WIDTH).print(result)


@contextmanager
def reporting(verbose: bool) -> Iterator[None]:
    """Turn warnings into lines, and errors into a line and an exit status."""
    with warnings.catch_warnings():
        if not verbose:
            warnings.simplefilter("ignore")
        warnings.simplefilter("always", ProfilerWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            yield
        except typer.Exit:
            raise
        except Exception as error:
            if verbose:
                traceback.print_exc()
            is_ours = isinstance(error, ProfilerError)
            faults = error.faults if isinstance(error, FileError) else [str(error)]
            for fault in faults if is_ours else [f"{error!r:.300}; --verbose shows where it came from."]:
                say(f"error: {fault}")
            for note in getattr(error, "__notes__", ()):  # such as the later errors of a job
                say(f"error: {note}")
            raise typer.Exit(
                1 if isinstance(error, GateError) else 2 if isinstance(error, UsageError) else 3
            ) from error


def is_local(settings: Sequence[str] | None) -> bool:
    """Whether it is certain that a path with no scheme is on this machine."""
    return not (is_launched() or settings or active_session())


def start_spark(jars: Jars, settings: Sequence[str] | None, verbose: bool) -> "SparkSession":
    pairs = [setting.partition("=") for setting in settings or ()]
    if bad := next((name for name, equals, _ in pairs if not equals), None):
        raise RequestError(f"--conf {bad} has no value; write NAME=VALUE.")
    if spark := active_session():
        return spark
    chosen = {name: value for name, _, value in pairs}
    spark = get_session(jars, chosen, verbose)
    if not verbose:
        silence_log(spark)
        for logger in QUERY_LOGGERS:
            logging.getLogger(logger).disabled = True
        logging.getLogger("py4j").setLevel(logging.CRITICAL)
    return spark


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shown on standard error, and only if that is a terminal."""
    columns = (
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}"),
        rich.progress.BarColumn(),
        rich.progress.TextColumn("{task.fields[tasks]}"),
        rich.progress.TimeElapsedColumn(),
    )
    # Starting Spark points standard error at its log for a while, so the bar keeps a handle of its own.
    is_terminal = sys.stderr.isatty()
    with os.fdopen(os.dup(sys.stderr.fileno()), "w") if is_terminal else nullcontext(sys.stderr) as terminal:
        bar = rich.progress.Progress(*columns, console=Console(file=terminal), transient=True, disable=not is_terminal)
        task = bar.add_task("", total=None, tasks="")

        def report(step: str, finished: int, total: int) -> None:
            tasks = f"{finished}/{total} tasks" if total else ""
            # One more than the tasks: at its total a bar counts as finished, and its clock stops.
            bar.update(task, description=step, completed=finished, total=total + 1, tasks=tasks)

        with bar if is_terminal else nullcontext():
            yield report
