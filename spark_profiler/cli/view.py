"""`spark-profiler view`."""

import sys
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from spark_profiler.api import profiling
from spark_profiler.api.viewing import Combined, report
from spark_profiler.cli.options import (
    OUT,
    READ,
    Html,
    Map,
    Masked,
    Overwrite,
    Text,
    distinct_pairs,
    option,
    read_options,
    reads_source,
)
from spark_profiler.cli.outputs import Outputs
from spark_profiler.cli.shell import Settings, Verbose, is_local, reporting, say, start_spark
from spark_profiler.model.errors import RequestError
from spark_profiler.results.profile import is_saved
from spark_profiler.sources.locate import needs_delta
from spark_profiler.sources.options import ReadOptions


@reads_source
def view(
    context: typer.Context,
    results: Annotated[
        list[str], typer.Argument(help="Saved profiles, verdicts and searches; or one table, to profile first.")
    ],
    source: Annotated[Text, option(READ, "Where the profiled table is, if the file does not say.")] = None,
    mapped: Map = None,
    mask: Masked = None,
    html: Html = None,
    overwrite: Overwrite = False,
    port: Annotated[int, option(OUT, "The port on 127.0.0.1. Default: a free one.", metavar="N")] = 0,
    browser: Annotated[bool, option(OUT, "Open a browser, if this is a terminal.")] = True,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Serve a report in which a click on a count shows its rows; or with --html, only write it."""
    with reporting(verbose):
        if source and mapped:
            raise RequestError("--source is for one table and --map for several; keep one.")
        is_table = len(results) == 1 and not is_saved(results[0])
        outputs = Outputs({"html": html}, None, [], overwrite, results[0] if is_table else None)
        if is_table:
            needed = needs_delta(results[0], ReadOptions.parse(read_options(context)), is_local(conf))
            with outputs.working(needed, conf, verbose and not mask) as progress:
                shown = Combined([profiling.profile(results[0], mask=mask, progress=progress, **read_options(context))])
        elif mask or read_options(context):
            raise RequestError(
                "A saved result is shown as it was made; to mask it or read it otherwise, name its table."
            )
        else:
            shown = report(*results)
        if html:
            outputs.write(shown, lambda *_: None)
            outputs.report(shown, "")
            return
        with shown.server(source or distinct_pairs("map", mapped), port) as server:
            server.prepare = lambda: start_spark(None, conf, verbose=False)
            typer.echo(server.url)
            say("Serving the report to this machine; Ctrl+C stops it.")
            if browser and sys.stdout.isatty():
                webbrowser.open(server.url)
            with suppress(KeyboardInterrupt):
                server.serve_forever()
