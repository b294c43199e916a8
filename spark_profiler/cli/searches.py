"""`spark-profiler keys`, `dependencies` and `relationships`."""

from typing import Annotated, Any

import typer

from spark_profiler.api.viewing import report
from spark_profiler.cli.commands import command
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import HOW, OUT, Delta, Html, Json, Text, option
from spark_profiler.formats.table_rows import SEARCH_TABLES
from spark_profiler.model.errors import RequestError
from spark_profiler.operations.discovery import (
    FindDependenciesOperation,
    FindKeysOperation,
    FindRelationshipsOperation,
    TableSearchOperation,
)
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.sources.registry import ANY_JARS


@command(FindKeysOperation, writes="files")
def keys(
    invocation: Invocation,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    max_size: Annotated[Text, option(HOW, "The most columns in a key, or any. Default: 3.", metavar="N")] = None,
) -> None:
    """Find a table's minimal keys, and its likely primary key."""
    _search_table(invocation, invocation.operation(FindKeysOperation, **_size(max_size)), json, html, delta)


@command(FindDependenciesOperation, writes="files")
def dependencies(
    invocation: Invocation,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    max_size: Annotated[Text, option(HOW, "The most columns on the left, or any. Default: 2.", metavar="N")] = None,
) -> None:
    """Find which columns determine which others."""
    _search_table(invocation, invocation.operation(FindDependenciesOperation, **_size(max_size)), json, html, delta)


@command(FindRelationshipsOperation, flags={"table_names": "--table"}, reads=False, writes="files")
def relationships(
    invocation: Invocation,
    lake: Annotated[str, typer.Argument(help="A folder of tables, or a schema.")],
    mermaid: Annotated[Text, option(OUT, "Write a Mermaid diagram; - is standard output.", metavar="FILE")] = None,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    profiles: Annotated[bool, option(OUT, "Profile each table's columns too, for --html.", "--profiles")] = False,
) -> None:
    """Find the primary and foreign keys of undocumented tables."""
    if profiles and not html:
        raise RequestError("--profiles is for the report of --html; name that output too.")
    operation = invocation.operation(FindRelationshipsOperation, lake=lake)
    files = {"mermaid": mermaid, "json": json, "html": html}
    outputs = invocation.outputs([], files=files, store=delta, tables=SEARCH_TABLES["relationships"])
    with invocation.running([], outputs, bool(operation.mask), jars=ANY_JARS) as run:
        found = operation.perform(run.progress, parent=run)
        pages = {}
        if profiles:
            each = (ProfileOperation(rows, timeout=operation.timeout) for rows in found.tables.values())
            pages["html"] = report(found, *(one.perform(run.progress, parent=run) for one in each))
        outputs.write_report(run, found, **pages)
    outputs.show(found, found.summary(), **pages)


def _search_table(
    invocation: Invocation, search: TableSearchOperation[Any], json: Text, html: Text, delta: Text
) -> None:
    files, tables = {"json": json, "html": html}, SEARCH_TABLES[search.search.kind]
    outputs = invocation.outputs(search.tables(), files=files, store=delta, tables=tables)
    with invocation.performing(search, outputs) as (found, run):
        outputs.write_report(run, found)
    outputs.show(found, found.summary())


def _size(text: Text) -> dict[str, int | None]:
    """The setting that --max-size stands for, if it was given."""
    if text is None:
        return {}
    if text.lower() in ("any", "none", "all"):
        return {"max_size": None}
    if not text.isdecimal():
        raise RequestError(f"--max-size {text} is not a size; write a number, or any.")
    return {"max_size": int(text)}
