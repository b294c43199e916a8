"""`spark-profiler view`."""

import sys
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from spark_profiler.api.viewing import report
from spark_profiler.cli.commands import command
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import (
    OUT,
    READ,
    Html,
    Map,
    Masked,
    Text,
    distinct_pairs,
    option,
)
from spark_profiler.cli.shell import say, start_spark
from spark_profiler.formats.saved import is_saved
from spark_profiler.model.errors import RequestError
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.sources.registry import ANY_JARS


@command(writes="files")
def view(
    invocation: Invocation,
    results: Annotated[
        list[str], typer.Argument(help="Saved profiles, verdicts and searches; or one table, to profile first.")
    ],
    source: Annotated[Text, option(READ, "Where the profiled table is, if the file does not say.")] = None,
    mapped: Map = None,
    mask: Masked = None,
    html: Html = None,
    port: Annotated[int, option(OUT, "The port on 127.0.0.1. Default: a free one.", metavar="N")] = 0,
    browser: Annotated[bool, option(OUT, "Open a browser, if this is a terminal.")] = True,
) -> None:
    """Serve a report in which a click on a count shows its rows; or with --html, only write it."""
    if source and mapped:
        raise RequestError("--source is for one table and --map for several; keep one.")
    is_table = len(results) == 1 and not is_saved(results[0])
    outputs = invocation.outputs([invocation.input(results[0])] if is_table else [], files={"html": html})
    if is_table:
        operation = ProfileOperation(invocation.input(results[0]), mask=mask or ())
        with invocation.performing(operation, outputs) as (profile, _):
            shown = report(profile)
    elif mask or invocation.read_options:
        raise RequestError("A saved result is shown as it was made; to mask it or read it otherwise, name its table.")
    else:
        shown = report(*results)
    if html:
        outputs.write_text("html", shown.to_html())
        return
    with shown.server(source or distinct_pairs("map", mapped), port) as server:
        server.prepare = lambda: start_spark(ANY_JARS, invocation.conf, verbose=False)
        typer.echo(server.url)
        say("Serving the report to this machine; Ctrl+C stops it.")
        if browser and sys.stdout.isatty():
            webbrowser.open(server.url)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
