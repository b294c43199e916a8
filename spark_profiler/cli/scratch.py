"""The option `--scratch`, and the command `clean`."""

from collections.abc import Callable
from typing import Annotated

import typer

from spark_profiler.api import scratch as api
from spark_profiler.cli.options import Text, with_options
from spark_profiler.cli.shell import Settings, Verbose, reporting, say, start_spark
from spark_profiler.engine.run import SCRATCH_VARIABLE
from spark_profiler.engine.session import environment


def _use(context: typer.Context, place: str | None) -> None:
    if place:
        context.with_resource(environment({SCRATCH_VARIABLE: place}))


_HELP = "A folder or schema for copies of rows, in place of the executors' memory."
_OPTION = typer.Option(help=_HELP, metavar="PLACE", rich_help_panel="Spark", callback=_use, expose_value=False)


def with_scratch(command: Callable[..., None]) -> Callable[..., None]:
    return with_options(command, {"scratch": Annotated[Text, _OPTION]})


def clean(
    scratch: Annotated[str, typer.Argument(help="The folder or schema that was given as --scratch.")],
    older_than: Annotated[float, typer.Option(help="Keep younger copies, whose runs may go on.", metavar="HOURS")] = 24,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Remove the copies that killed runs left in a scratch place."""
    with reporting(verbose):
        start_spark(None, conf, verbose)
        say(f"Copies removed from {scratch}: {len(api.clean(scratch, older_than))}")
