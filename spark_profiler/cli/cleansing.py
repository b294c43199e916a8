"""`spark-profiler cleanse`, `repair` and `knowledge`."""

from typing import TYPE_CHECKING, Annotated

import typer

from spark_profiler.api import cleansing as api
from spark_profiler.cli.commands import command, output_options
from spark_profiler.cli.invocation import Invocation, show_rows
from spark_profiler.cli.options import OUT, Columns, Dependencies, Source, Text, Timeout, dependencies_in, option
from spark_profiler.cli.shell import say
from spark_profiler.model.knowledge import Status
from spark_profiler.model.wording import pluralise
from spark_profiler.operations.cleansing import CleanseOperation, RepairOperation
from spark_profiler.results.knowledge import KnowledgeBase
from spark_profiler.sources.inputs import Input

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Yaml = Annotated[Text, option(OUT, "Write the knowledge base here, not to standard output.", metavar="FILE")]

knowledge = typer.Typer(no_args_is_help=True, help="Draft a knowledge base, or add reviewed suggestions to one.")


@command(CleanseOperation, outputs=output_options(CleanseOperation) | {"suggestions": "Write the values to review."})
def cleanse(invocation: Invocation) -> None:
    """Judge and correct columns by a knowledge base."""
    operation = invocation.operation(CleanseOperation)
    outputs = invocation.outputs([*operation.tables(), *_references(operation.knowledge)])
    with invocation.performing(operation, outputs) as (cleansed, run):
        outputs.write_rows(run, "out", cleansed)
        if "suggestions" in outputs:
            outputs.write_rows(run, "suggestions", api.suggestions(cleansed, scratch=invocation.scratch))
        counts = _counts(cleansed, "Record_Status")
        statuses = "".join(f", {counts[status]:,} {status}" for status in Status if status in counts)
        show_rows(cleansed, "out" in outputs, f"{pluralise(sum(counts.values()), 'row')}{statuses}.")


@command(
    RepairOperation,
    without=["dependencies"],
    outputs=output_options(RepairOperation) | {"changes": "Write the log of changes and suggestions."},
)
def repair(invocation: Invocation, dependency: Dependencies = None) -> None:
    """Mend the cells that the rest of the table shows to be wrong, in a copy."""
    operation = invocation.operation(RepairOperation, dependencies=dependencies_in(dependency))
    outputs = invocation.outputs([*operation.tables(), *_references(operation.knowledge)])
    with invocation.performing(operation, outputs) as ((table, log), run):
        outputs.write_rows(run, "changes", log)
        outputs.write_rows(run, "out", table)
        counts = _counts(log, "status")
        applied, suggested = counts.get("applied", 0), counts.get("suggested", 0)
        summary = f"{pluralise(applied, 'cell')} changed, and {suggested:,} left with a suggestion."
        show_rows(log.orderBy(log["confidence"].desc()), "out" in outputs or "changes" in outputs, summary)


@knowledge.command()
@command(writes="files")
def discover(
    invocation: Invocation, source: Source, column: Columns = None, out: Yaml = None, timeout: Timeout = None
) -> None:
    """Draft a knowledge base from a table."""
    tables = [invocation.input(source)]
    with invocation.running(tables, invocation.outputs(tables, files={"out": out})) as run:
        draft = api.discover_knowledge(
            source,
            column or (),
            timeout=timeout,
            progress=run.progress,
            scratch=invocation.scratch,
            **invocation.read_options,
        )
    _save(draft, out, invocation.overwrite)


@knowledge.command()
@command(writes="files")
def accept(
    invocation: Invocation,
    kb: Annotated[str, typer.Argument(help="The knowledge base.")],
    review: Annotated[str, typer.Argument(help="The output of cleanse --suggestions, with its decisions filled in.")],
    out: Yaml = None,
) -> None:
    """Add reviewed suggestions to a knowledge base. Its comments stay."""
    known, tables = KnowledgeBase.load(kb), [invocation.input(review)]
    with invocation.running(tables, invocation.outputs(tables, files={"out": out})):
        taught = known.accept(review, scratch=invocation.scratch, **invocation.read_options)
    _save(taught, out, invocation.overwrite)


def _save(known: KnowledgeBase, out: Text, overwrite: bool) -> None:
    """`save` keeps the paths of reference tables right from the new file's folder."""
    if out and out != "-":
        known.save(out, overwrite)
        say(f"Wrote {out}")
    else:
        typer.echo(known.to_yaml().encode(), nl=False)


def _references(known: KnowledgeBase) -> list[Input]:
    """No output may replace a reference table, whether or not its domain is used."""
    return list(known.references(domain.name for domain in known.domains).values())


def _counts(rows: "DataFrame", column: str) -> dict[str, int]:
    return {row[0]: row[1] for row in rows.groupBy(column).count().collect()}
