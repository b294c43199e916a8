"""`spark-profiler compare` and `merge`."""

from contextlib import nullcontext
from typing import Annotated, Any

import typer

from spark_profiler.api import comparison, merging
from spark_profiler.api.history import History
from spark_profiler.api.loading import read
from spark_profiler.cli.options import (
    OUT,
    READ,
    WHAT,
    Count,
    Delta,
    Html,
    Json,
    Masked,
    Overwrite,
    Text,
    Timeout,
    Where,
    option,
    read_options,
    reads_source,
)
from spark_profiler.cli.outputs import Outputs
from spark_profiler.cli.shell import Settings, Verbose, is_local, reporting
from spark_profiler.engine.databases import is_database
from spark_profiler.engine.withholding import withholding
from spark_profiler.model.errors import RequestError
from spark_profiler.profiling.analyzers.registry import TableRequest
from spark_profiler.reports.terminal import summary
from spark_profiler.results.profile import is_saved, load
from spark_profiler.sources.locate import needs_delta
from spark_profiler.sources.options import ReadOptions


@reads_source
def compare(
    context: typer.Context,
    before: Annotated[str, typer.Argument(help="A saved profile, or a table.")],
    after: Annotated[Text, typer.Argument(help="Another. Not with --since or --history.", show_default=False)] = None,
    since: Annotated[
        Count, option(READ, "Compare this Delta version with the newest, or with --version.", metavar="N")
    ] = None,
    history: Annotated[
        Text, option(READ, "Compare the table's last two profiles here, with trends.", metavar="DIR")
    ] = None,
    back: Annotated[int, option(READ, "With --history, how many updates to go back. Default: 1.", metavar="N")] = 1,
    requests: Annotated[
        Text, option(WHAT, "Also check the keys and dependencies of this saved profile.", metavar="FILE")
    ] = None,
    where: Where = None,
    fail: Annotated[bool, option(WHAT, "Exit with status 1 if anything changed.", "--fail")] = False,
    timeout: Timeout = None,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    overwrite: Overwrite = False,
    mask: Masked = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Rank what changed between two profiles, two tables or two versions."""
    with reporting(verbose):
        options = read_options(context)
        if [after, since, history].count(None) != 2:
            raise RequestError(
                "Say what to compare with: a second table or profile, --since VERSION, or --history DIR."
            )
        tables = [side for side in (before, after) if side and not is_saved(side)]
        has_file_options = options and not is_database(before)  # Those of a database say which table is meant.
        if (history and (mask or requests or has_file_options)) or (not tables and (where or options or after is None)):
            raise RequestError(
                "Stored profiles are compared as they were made; leave out the options for reading tables."
            )
        outputs = Outputs(
            {"json": json, "html": html}, delta, ["changes", "shifts"], overwrite, next(iter(tables), None)
        )
        needs = [True] if history else [needs_delta(one, ReadOptions.parse(options), is_local(conf)) for one in tables]
        working = outputs.working(any(needs) or None, conf, verbose and not mask, tables)
        with working if tables or delta else nullcontext(lambda *_: None) as progress:
            if history:
                found = History(history).compare(before, where=where, back=back, **options)
            else:
                old: Any = options if since is None else {"version": since}
                with withholding(mask):
                    sides = [(before, old), (after or before, options)]
                    both = [read(side, where=where, **own) if side in tables else side for side, own in sides]
                asked = [one for one in load(requests).requests if isinstance(one, TableRequest)] if requests else None
                found = comparison.compare(both[0], both[1], asked, mask=mask, timeout=timeout, progress=progress)
            outputs.write(found, progress)
        outputs.report(found, found.summary())
    raise typer.Exit(1 if fail and found else 0)


def merge(
    profiles: Annotated[list[str], typer.Argument(help="JSON files of profile --mergeable.")],
    xml: Annotated[Text, option(OUT, "Write SSIS's XML; - is standard output.", metavar="FILE")] = None,
    json: Json = None,
    html: Html = None,
    overwrite: Overwrite = False,
    verbose: Verbose = False,
) -> None:
    """Merge the profiles of separate batches into that of all their rows, without Spark."""
    with reporting(verbose):
        outputs = Outputs({"xml": xml, "json": json, "html": html}, None, [], overwrite, None)
        found = merging.merge(profiles)
        outputs.write(found, lambda *_: None)
        outputs.report(found, summary(found.run))
