"""`spark-profiler clean`, `purge` and `accept`, which deal with what earlier runs left."""

from typing import Annotated

import typer

from spark_profiler.api import scratch as api
from spark_profiler.api.history import History
from spark_profiler.cli.commands import command
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import READ, Text, Where, option
from spark_profiler.cli.shell import say, start_spark
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.sources.registry import ANY_JARS


@command(reads=False, writes="nothing", spark=["conf"])
def clean(
    invocation: Invocation,
    place: Annotated[str, typer.Argument(metavar="SCRATCH", help="The folder or schema that was given as --scratch.")],
    older_than: Annotated[float, typer.Option(help="Keep younger copies, whose runs may go on.", metavar="HOURS")] = 24,
) -> None:
    """Remove the copies that killed runs left in a scratch place."""
    start_spark(ANY_JARS, invocation.conf, invocation.verbose)
    say(f"Copies removed from {place}: {len(api.clean(place, older_than))}")


@command(writes="nothing", spark=["conf"])
def purge(
    invocation: Invocation,
    source: Annotated[str, typer.Argument(help="The table, or its name in the history.")],
    history: Annotated[
        str, option(READ, "The folder or schema that was given as --delta or --history.", metavar="DIR")
    ],
    where: Where = None,
) -> None:
    """Remove masked values from the runs that a history stored before the mask."""
    start_spark(DELTA_JARS, invocation.conf, verbose=False)  # As for any masked run, Spark's log stays off.
    say(f"Runs purged in {history}: {History(history).purge(source, where=where, **invocation.read_options)}")


@command(writes="nothing", spark=["conf"])
def accept(
    invocation: Invocation,
    source: Annotated[str, typer.Argument(help="The table, or its name in the history.")],
    history: Annotated[str, option(READ, "The folder or schema that its checks were given.", metavar="DIR")],
    at: Annotated[Text, option(READ, "The run's date or time. Default: the last unusual run.", metavar="TIME")] = None,
    where: Where = None,
) -> None:
    """Take the unusual figures of a table's last check for its new level."""
    start_spark(DELTA_JARS, invocation.conf, invocation.verbose)
    figures = History(history).accept(source, at=at, where=where, **invocation.read_options)
    say(f"Accepted in {history}: {', '.join(figures)}")
