"""One use of a command: what was typed for it, and the run in which it does its work."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import typer

from spark_profiler.cli.outputs import Outputs
from spark_profiler.cli.shell import is_local, progress_bar, show, start_spark
from spark_profiler.engine.databases import shown
from spark_profiler.engine.jars import NO_JARS, Jars
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.model.errors import RequestError
from spark_profiler.model.wording import pluralise, printable
from spark_profiler.operations.operation import Operation
from spark_profiler.reports.text import first_rows
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import required_jars

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

T = TypeVar("T")
AnOperation = TypeVar("AnOperation", bound=Operation[Any])

_SHOWN_ROWS = 20


@dataclass(frozen=True)
class Invocation:
    """`settings` are the operation's fields that were given. `places` has each option for rows, and its place."""

    SHARED_OPTIONS: ClassVar = ("overwrite", "guard_formulas", "conf", "scratch", "verbose")

    settings: Mapping[str, Any]
    read_options: Any
    places: Mapping[str, str | None]
    overwrite: bool = False
    guard_formulas: bool = True
    conf: Sequence[str] = ()
    scratch: str | None = None
    verbose: bool = False

    def operation(self, kind: type[AnOperation], **own: Any) -> AnOperation:
        """The operation with the settings that it has, and with the command's `own`. It is validated."""
        given = {name: value for name, value in self.settings.items() if name in kind.__struct_fields__}
        operation = kind(**given | own)
        operation.validate()
        check_limits(operation.timeout)
        return operation

    def input(self, source: str) -> Input:
        return Input(source, self.read_options)

    def outputs(self, inputs: Iterable[Input], /, **places: Any) -> Outputs:
        """The `places` are the keywords of `Outputs`. Those for rows are by default the generated ones."""
        sources = [str(table.source) for table in inputs]
        places = {"rows": self.places} | places
        return Outputs(sources, overwrite=self.overwrite, guard_formulas=self.guard_formulas, **places)

    @contextmanager
    def running(
        self, tables: Sequence[Input], outputs: Outputs, is_masked: bool = False, jars: Jars = NO_JARS
    ) -> Iterator[Run]:
        """Start Spark and a run, with a progress bar, and refuse the outputs that only Spark can judge.

        `jars` are those that the command needs besides those of its tables and outputs.
        """
        jars |= required_jars(tables, is_local(self.conf)) | outputs.jars
        with progress_bar() as progress:
            progress("Starting Spark", 0, 0)
            # Spark's log may quote any value, masked or not.
            spark = start_spark(jars, self.conf, self.verbose and not is_masked)
            subject = " or ".join(shown(str(table.source)) for table in tables) or "the tables"
            with Run(spark, None, progress, self.scratch, is_masked, subject) as run:
                outputs.check(run)
                yield run

    @contextmanager
    def performing(self, operation: Operation[T], outputs: Outputs) -> Iterator[tuple[T, Run]]:
        """The operation's result, and the run in which to write it."""
        with self.running(operation.tables(), outputs, bool(operation.masked())) as run:
            yield operation.perform(run.progress, parent=run), run

    def refuse_losing_rows(self, operation: Operation[Any]) -> None:
        """Rows that are redirected go to the last output, so that must have a place."""
        *_, last = self.places
        if operation.redirects() and not self.places[last]:
            raise RequestError(f"Redirected rows would be lost; give them a place with --{last}.")

    def perform_step(self, operation: Operation[Any]) -> None:
        """Perform an operation that gives rows, write each output to its place, and count them."""
        out, *others = self.places
        if self.places[out]:
            self.refuse_losing_rows(operation)
        outputs = self.outputs(operation.tables())
        with self.performing(operation, outputs) as (result, run):
            frames = dict(zip(self.places, operation.outputs_of(result).values(), strict=True))
            for name in (*others, out):  # The main rows come last, so that they are never there without the rest.
                outputs.write_rows(run, name, frames[name])
            counts = [pluralise(outputs.count_rows(run, out, frames[out]), "row")]
            counts += (f"{outputs.count_rows(run, name, frames[name]):,} {_what_is_in(name)}" for name in others)
            show_rows(frames[out], out in outputs, f"{', and '.join(counts)}.")


def show_rows(rows: "DataFrame", are_written: bool, summary: str) -> None:
    if not are_written:
        show(first_rows(rows.columns, rows.limit(_SHOWN_ROWS).collect()))
    typer.echo(printable(summary if are_written else f"{summary} --out writes all rows."))


def _what_is_in(output: str) -> str:
    return "redirected" if output in ("errors", "unmatched") else f"in {output}"
