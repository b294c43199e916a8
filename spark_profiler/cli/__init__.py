"""The `spark-profiler` command. Exit status: 0 done, 1 a gate failed, 2 bad request or input, 3 anything else."""

from collections.abc import Sequence
from typing import Annotated, get_args

import typer

from spark_profiler.cli.checks import check, suggest
from spark_profiler.cli.cleansing import cleanse, knowledge, repair
from spark_profiler.cli.commands import step_command
from spark_profiler.cli.compare import compare, merge
from spark_profiler.cli.contracts import export
from spark_profiler.cli.demo import demo, prepare
from spark_profiler.cli.grouping import explain, group
from spark_profiler.cli.jobs import migrate, run, schema
from spark_profiler.cli.lookup import lookup
from spark_profiler.cli.profile import profile
from spark_profiler.cli.searches import dependencies, keys, relationships
from spark_profiler.cli.steps import convert, fill_nulls, sample, split, union
from spark_profiler.cli.upkeep import accept, clean, purge
from spark_profiler.cli.view import view
from spark_profiler.model.version import __version__
from spark_profiler.operations.registry import AnyOperation

# An operation that gives rows gets a command from its declaration alone, unless it has one that is written out.
_WRITTEN_OUT = {
    *("convert", "split", "fill_nulls", "union", "cleanse", "repair"),
    *("read", "fuzzy_lookup", "fuzzy_group", "sample_rows", "sample_percent"),
}


def _add_commands(app: typer.Typer) -> None:
    for command in (profile, keys, dependencies, relationships, view, compare, check, suggest, run):
        app.command()(command)
    for command in (lookup, group, explain, cleanse, repair, sample):
        app.command()(command)
    for command in (export, merge, accept, purge, migrate, schema, clean, demo, prepare):
        app.command()(command)
    app.add_typer(knowledge, name="knowledge")
    generated = [
        step_command(operation)
        for operation in get_args(AnyOperation)
        if operation.gives == "rows" and operation.outputs and operation.call() not in _WRITTEN_OUT
    ]
    for command in (convert, split, fill_nulls, union, *generated):
        app.command(rich_help_panel="Everyday steps")(command)


app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_add_commands(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"spark-profiler {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """SSIS-style data profiling for Delta and Parquet lakes, on Spark."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. It returns on success, since some job runners take any SystemExit for a failure."""
    try:
        app(arguments, prog_name="spark-profiler")
    except SystemExit as stop:
        if stop.code:
            raise
