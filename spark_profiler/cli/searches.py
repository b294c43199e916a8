"""`spark-profiler keys`, `dependencies` and `relationships`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer
from msgspec.structs import asdict

from spark_profiler.api.discovery import find_dependencies, find_keys, find_relationships
from spark_profiler.api.viewing import report
from spark_profiler.cli.commands import Command, command
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import (
    HOW,
    OUT,
    Columns,
    Delta,
    Html,
    Ignore,
    Json,
    Masked,
    Source,
    Text,
    Texts,
    Timeout,
    Where,
    option,
    words,
)
from spark_profiler.formats.table_rows import SEARCH_TABLES
from spark_profiler.model.errors import RequestError
from spark_profiler.model.searches import SAMPLE_ROWS, Search
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.results.findings import Findings
from spark_profiler.sources.registry import ANY_JARS

Exact = Annotated[bool, option(HOW, "Below strength 1, never prune by chance.", "--exact")]
SampleRows = Annotated[int, option(HOW, "Rows to try candidates on first. No figure rests on them.", metavar="N")]


def _table_search(
    kind: Literal["keys", "dependencies"], find: Callable[..., Findings[Any]], usual_size: int, help: str
) -> Command:
    def search_table(
        invocation: Invocation,
        source: Source,
        json: Json = None,
        html: Html = None,
        delta: Delta = None,
        mask: Masked = None,
        max_size: Annotated[
            str, option(HOW, f"The most columns on the left, or any. Default: {usual_size}.", metavar="N")
        ] = str(usual_size),
        strength: Annotated[float, option(HOW, "The least strength, such as 0.99. Default: 1.")] = 1.0,
        column: Columns = None,
        ignore: Ignore = None,
        where: Where = None,
        exact: Exact = False,
        sample_rows: SampleRows = SAMPLE_ROWS,
        timeout: Timeout = None,
    ) -> None:
        search = Search(kind, _size(max_size), strength, column or (), words(ignore), exact, sample_rows)
        tables = [invocation.input(source)]
        outputs = invocation.outputs(
            tables, files={"json": json, "html": html}, store=delta, tables=SEARCH_TABLES[kind]
        )
        with invocation.running(tables, outputs, bool(mask)) as run:
            options = {
                name: value for name, value in asdict(search).items() if name != "kind"
            } | invocation.read_options
            found = find(
                source,
                where=where,
                mask=mask,
                timeout=timeout,
                progress=run.progress,
                scratch=invocation.scratch,
                **options,
            )
            outputs.write_report(run, found)
        outputs.show(found, found.summary())

    search_table.__name__, search_table.__doc__ = kind, help
    return command(writes="files")(search_table)


def _size(text: str) -> int | None:
    if text.lower() in ("any", "none", "all"):
        return None
    if not text.isdecimal():
        raise RequestError(f"--max-size {text} is not a size; write a number, or any.")
    return int(text)


keys = _table_search("keys", find_keys, 3, "Find a table's minimal keys, and its likely primary key.")
dependencies = _table_search("dependencies", find_dependencies, 2, "Find which columns determine which others.")


@command(reads=False, writes="files")
def relationships(
    invocation: Invocation,
    lake: Annotated[str, typer.Argument(help="A folder of tables, or a schema.")],
    mermaid: Annotated[Text, option(OUT, "Write a Mermaid diagram; - is standard output.", metavar="FILE")] = None,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    mask: Masked = None,
    profiles: Annotated[bool, option(OUT, "Profile each table's columns too, for --html.", "--profiles")] = False,
    table: Annotated[Texts, option(HOW, "Only this table; repeatable.", metavar="NAME")] = None,
    strength: Annotated[float, option(HOW, "The least share of rows with a match. Default: 0.8.")] = 0.8,
    ignore: Ignore = None,
    exact: Exact = False,
    sample_rows: SampleRows = SAMPLE_ROWS,
    timeout: Timeout = None,
) -> None:
    """Find the primary and foreign keys of undocumented tables."""
    if profiles and not html:
        raise RequestError("--profiles is for the report of --html; name that output too.")
    search = Search("relationships", None, strength, (), words(ignore), exact, sample_rows)
    files = {"mermaid": mermaid, "json": json, "html": html}
    outputs = invocation.outputs([], files=files, store=delta, tables=SEARCH_TABLES[search.kind])
    with invocation.running([], outputs, bool(mask), jars=ANY_JARS) as run:
        found = find_relationships(
            lake,
            strength,
            tables=table or (),
            ignore=search.ignore,
            exact=exact,
            mask=mask,
            sample_rows=sample_rows,
            timeout=timeout,
            progress=run.progress,
            scratch=invocation.scratch,
        )
        if profiles:
            each = (ProfileOperation(rows, timeout=timeout) for rows in found.tables.values())
            outputs.write_report(
                run, found, html=report(found, *(one.perform(run.progress, parent=run) for one in each))
            )
        else:
            outputs.write_report(run, found)
    outputs.show(found, found.summary())
