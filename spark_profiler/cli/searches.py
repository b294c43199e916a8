"""`spark-profiler keys`, `dependencies` and `relationships`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer
from msgspec.structs import asdict

from spark_profiler.api.discovery import find_dependencies, find_keys, find_relationships
from spark_profiler.api.profiling import profile
from spark_profiler.api.viewing import report
from spark_profiler.cli.options import (
    OUT,
    WHAT,
    Columns,
    Delta,
    Html,
    Ignore,
    Json,
    Masked,
    Overwrite,
    Source,
    Text,
    Texts,
    Timeout,
    Where,
    option,
    read_options,
    reads_source,
    words,
)
from spark_profiler.cli.outputs import Outputs
from spark_profiler.cli.shell import Settings, Verbose, is_local, reporting
from spark_profiler.formats.table_rows import SEARCH_TABLES
from spark_profiler.model.errors import RequestError
from spark_profiler.model.searches import SAMPLE_ROWS, Search
from spark_profiler.results.findings import Findings
from spark_profiler.sources.locate import needs_delta
from spark_profiler.sources.options import ReadOptions

Exact = Annotated[bool, option(WHAT, "Below strength 1, never prune by chance.", "--exact")]
SampleRows = Annotated[int, option(WHAT, "Rows to try candidates on first. No figure rests on them.", metavar="N")]


def _table_search(
    kind: Literal["keys", "dependencies"], find: Callable[..., Findings[Any]], usual_size: int, help: str
) -> Callable[..., None]:
    def command(
        context: typer.Context,
        source: Source,
        json: Json = None,
        html: Html = None,
        delta: Delta = None,
        overwrite: Overwrite = False,
        mask: Masked = None,
        max_size: Annotated[
            str, option(WHAT, f"The most columns on the left, or any. Default: {usual_size}.", metavar="N")
        ] = str(usual_size),
        strength: Annotated[float, option(WHAT, "The least strength, such as 0.99. Default: 1.")] = 1.0,
        column: Columns = None,
        ignore: Ignore = None,
        where: Where = None,
        exact: Exact = False,
        sample_rows: SampleRows = SAMPLE_ROWS,
        timeout: Timeout = None,
        conf: Settings = None,
        verbose: Verbose = False,
    ) -> None:
        with reporting(verbose):
            search = Search(kind, _size(max_size), strength, column or (), words(ignore), exact, sample_rows)
            outputs = Outputs({"json": json, "html": html}, delta, SEARCH_TABLES[search.kind], overwrite, source)
            needed = needs_delta(source, ReadOptions.parse(read_options(context)), is_local(conf))
            with outputs.working(needed, conf, verbose and not mask) as progress:
                options = {name: value for name, value in asdict(search).items() if name != "kind"} | read_options(
                    context
                )
                found = find(source, where=where, mask=mask, timeout=timeout, progress=progress, **options)
                outputs.write(found, progress)
            outputs.report(found, found.summary())

    command.__name__, command.__doc__ = kind, help
    return reads_source(command)


def _size(text: str) -> int | None:
    if text.lower() in ("any", "none", "all"):
        return None
    if not text.isdecimal():
        raise RequestError(f"--max-size {text} is not a size; write a number, or any.")
    return int(text)


keys = _table_search("keys", find_keys, 3, "Find a table's minimal keys, and its likely primary key.")
dependencies = _table_search("dependencies", find_dependencies, 2, "Find which columns determine which others.")


def relationships(
    lake: Annotated[str, typer.Argument(help="A folder of tables, or a schema.")],
    mermaid: Annotated[Text, option(OUT, "Write a Mermaid diagram; - is standard output.", metavar="FILE")] = None,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    overwrite: Overwrite = False,
    mask: Masked = None,
    profiles: Annotated[bool, option(OUT, "Profile each table's columns too, for --html.", "--profiles")] = False,
    table: Annotated[Texts, option(WHAT, "Only this table; repeatable.", metavar="NAME")] = None,
    strength: Annotated[float, option(WHAT, "The least share of rows with a match. Default: 0.8.")] = 0.8,
    ignore: Ignore = None,
    exact: Exact = False,
    sample_rows: SampleRows = SAMPLE_ROWS,
    timeout: Timeout = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Find the primary and foreign keys of undocumented tables."""
    with reporting(verbose):
        if profiles and not html:
            raise RequestError("--profiles is for the report of --html; name that output too.")
        search = Search("relationships", None, strength, (), words(ignore), exact, sample_rows)
        outputs = Outputs(
            {"mermaid": mermaid, "json": json, "html": html}, delta, SEARCH_TABLES[search.kind], overwrite, source=None
        )
        with outputs.working(None, conf, verbose and not mask) as progress:
            found = find_relationships(
                lake,
                strength,
                tables=table or (),
                ignore=search.ignore,
                exact=exact,
                mask=mask,
                sample_rows=sample_rows,
                timeout=timeout,
                progress=progress,
            )
            if profiles:
                each = (profile(rows, timeout=timeout, progress=progress) for rows in found.tables.values())
                outputs.spell("html", report(found, *each))
            outputs.write(found, progress)
        outputs.report(found, found.summary())
