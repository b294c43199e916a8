"""`spark-profiler export`."""

import warnings
from enum import StrEnum
from typing import Annotated

import typer

from spark_profiler.cli.commands import command
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import HOW, OUT, Params, distinct_pairs, option
from spark_profiler.engine.names import split_name
from spark_profiler.model.errors import ProfilerWarning
from spark_profiler.results.rules import Rules


class Format(StrEnum):
    ODCS = "odcs"
    DBT = "dbt"
    DELTA = "delta"
    LAKEFLOW = "lakeflow"


@command(reads=False, writes="files", spark=())
def export(
    invocation: Invocation,
    rules: Annotated[str, typer.Argument(help="The rules as YAML, or a data contract in ODCS 3.")],
    to: Annotated[Format, option(HOW, "The tool to write them for.", "--to", "--format")],
    table: Annotated[str, option(HOW, "The name that it has for the table.", metavar="NAME")],
    out: Annotated[str, option(OUT, "Write the text. Default: standard output.", metavar="FILE")] = "-",
    param: Params = None,
) -> None:
    """Write rules as a data contract, dbt tests, Delta constraints or Lakeflow expectations, and list the rest."""
    outputs = invocation.outputs([], files={"out": out})
    params = distinct_pairs("param", param)
    with warnings.catch_warnings(action="ignore", category=ProfilerWarning):  # The export's warning lists the same.
        loaded = Rules.load(rules, params)
        if loaded.has_several_tables:
            loaded = Rules.load(rules, params, table=(split_name(table) or [table])[-1])
    outputs.write_text("out", loaded.export(to.value, table))
