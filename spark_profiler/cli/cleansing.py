"""`spark-profiler cleanse`, `repair` and `knowledge`."""

from typing import TYPE_CHECKING, Annotated

import typer

from spark_profiler.api import cleansing as api
from spark_profiler.cli.options import (
    OUT,
    Columns,
    Number,
    Source,
    Text,
    Texts,
    Timeout,
    option,
    pairs,
    read_options,
    reads_source,
)
from spark_profiler.cli.row_outputs import Out, Replace, RowOutputs, show_rows
from spark_profiler.cli.scratch import with_scratch
from spark_profiler.cli.shell import Settings, Verbose, reporting, say
from spark_profiler.engine.files import check_writable
from spark_profiler.model.errors import RequestError
from spark_profiler.model.knowledge import CompositeDomain, Status
from spark_profiler.model.wording import pluralise
from spark_profiler.results.knowledge import KnowledgeBase
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

HOW = "How"

Domains = Annotated[Texts, option(HOW, "A column's domain; repeatable.", metavar="NAME=DOMAIN")]
Yaml = Annotated[Text, option(OUT, "Write the knowledge base here, not to standard output.", metavar="FILE")]

knowledge = typer.Typer(no_args_is_help=True, help="Draft a knowledge base, or add reviewed suggestions to one.")


@reads_source
def cleanse(
    context: typer.Context,
    source: Source,
    kb: Annotated[str, option(HOW, "The knowledge base.", metavar="FILE")],
    domain: Domains = None,
    min_correction: Annotated[float, option(HOW, "The least confidence of a correction. Default: 0.8.")] = 0.8,
    min_suggestion: Annotated[Number, option(HOW, "The least confidence of a suggestion. Default: 0.7.")] = None,
    strict: Annotated[bool, option(HOW, "One New value makes a record New.", "--strict")] = False,
    out: Out = None,
    suggestions: Annotated[Text, option(OUT, "Write the values to review.", metavar="PLACE")] = None,
    overwrite: Replace = False,
    standardize: Annotated[bool, option(OUT, "Apply the domains' output formats. Default: on.")] = True,
    alias: Annotated[Texts, option(OUT, "A column's name in its outputs; repeatable.", metavar="NAME=ALIAS")] = None,
    timeout: Timeout = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Judge and correct columns by a knowledge base. A composite domain takes one column, or several with commas."""
    with reporting(verbose):
        known, mapped = KnowledgeBase.load(kb), dict(pairs("domain", domain))
        if not mapped:
            raise RequestError("Nothing is to be cleansed; give a column its domain, as in --domain month=Months.")
        domains = {
            tuple(names.split(",")) if isinstance(known[name], CompositeDomain) else names: name
            for names, name in mapped.items()
        }
        outputs = RowOutputs([out, suggestions], overwrite, _sources(context, source, known))
        with outputs.working(conf, verbose) as progress:
            cleansed = api.cleanse(
                source,
                known,
                domains,
                min_correction=min_correction,
                min_suggestion=min_suggestion,
                standardize=standardize,
                aliases=dict(pairs("alias", alias)),
                strict=strict,
                timeout=timeout,
                progress=progress,
                **read_options(context),
            )
            outputs.write(out, cleansed, progress)
            if suggestions:
                outputs.write(suggestions, api.suggestions(cleansed), progress)
            counts = _counts(cleansed, "Record_Status")
        statuses = "".join(f", {counts[status]:,} {status}" for status in Status if status in counts)
        show_rows(cleansed, out, f"{pluralise(sum(counts.values()), 'row')}{statuses}.")


@reads_source
def repair(
    context: typer.Context,
    source: Source,
    key: Annotated[Texts, option(HOW, "A column that names a row in the log; repeatable.", metavar="NAME")] = None,
    dependency: Annotated[Texts, option(HOW, "One that is known to hold; repeatable.", metavar="zip=state")] = None,
    kb: Annotated[Text, option(HOW, "A knowledge base for --domain.", metavar="FILE")] = None,
    domain: Domains = None,
    discover: Annotated[bool | None, option(HOW, "Look for evidence. Default: only if none is given.")] = None,
    column: Columns = None,
    max_size: Annotated[int, option(HOW, "The most columns in a determinant. Default: 1.", metavar="N")] = 1,
    fill: Annotated[bool, option(HOW, "Also fill dependents that are NULL or blank.", "--fill")] = False,
    min_confidence: Annotated[float, option(HOW, "The least confidence of a change. Default: 0.9.")] = 0.9,
    out: Out = None,
    changes: Annotated[Text, option(OUT, "Write the log of changes and suggestions.", metavar="PLACE")] = None,
    overwrite: Replace = False,
    timeout: Timeout = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Mend the cells that the rest of the table shows to be wrong, in a copy."""
    with reporting(verbose):
        known = KnowledgeBase.load(kb) if kb else None
        given = [(names.split(","), dependent) for names, dependent in pairs("dependency", dependency)]
        outputs = RowOutputs([out, changes], overwrite, _sources(context, source, known))
        with outputs.working(conf, verbose) as progress:
            table, log = api.repair(
                source,
                key or (),
                dependencies=given,
                kb=known,
                domains=dict(pairs("domain", domain)),
                discover=discover,
                columns=column or (),
                max_size=max_size,
                fill=fill,
                min_confidence=min_confidence,
                timeout=timeout,
                progress=progress,
                **read_options(context),
            )
            outputs.write(changes, log, progress)
            outputs.write(out, table, progress)
            counts = _counts(log, "status")
        applied, suggested = counts.get("applied", 0), counts.get("suggested", 0)
        summary = f"{pluralise(applied, 'cell')} changed, and {suggested:,} left with a suggestion."
        show_rows(log.orderBy(log["confidence"].desc()), out or changes, summary)


@knowledge.command()
@with_scratch
@reads_source
def discover(
    context: typer.Context,
    source: Source,
    column: Columns = None,
    out: Yaml = None,
    overwrite: Replace = False,
    timeout: Timeout = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Draft a knowledge base from a table."""
    with reporting(verbose):
        if out:
            check_writable(out, overwrite)
        with RowOutputs([], overwrite, _sources(context, source, None)).working(conf, verbose) as progress:
            draft = api.discover_knowledge(
                source, column or (), timeout=timeout, progress=progress, **read_options(context)
            )
        _save(draft, out, overwrite)


@knowledge.command()
@with_scratch
@reads_source
def accept(
    context: typer.Context,
    kb: Annotated[str, typer.Argument(help="The knowledge base.")],
    review: Annotated[str, typer.Argument(help="The output of cleanse --suggestions, with its decisions filled in.")],
    out: Yaml = None,
    overwrite: Replace = False,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Add reviewed suggestions to a knowledge base. Its comments stay."""
    with reporting(verbose):
        known = KnowledgeBase.load(kb)
        if out:
            check_writable(out, overwrite)
        with RowOutputs([], overwrite, _sources(context, review, None)).working(conf, verbose):
            taught = known.accept(review, **read_options(context))
        _save(taught, out, overwrite)


def _save(known: KnowledgeBase, out: Text, overwrite: bool) -> None:
    if out:
        known.save(out, overwrite)
        say(f"Wrote {out}")
    else:
        typer.echo(known.to_yaml().encode(), nl=False)


def _sources(context: typer.Context, source: str, known: KnowledgeBase | None) -> dict[str, ReadOptions]:
    """Reference tables are sources too, which no output may replace."""
    references = known.references(domain.name for domain in known.domains).values() if known else ()
    sources = {str(one.source): one.read_options for one in references}
    return sources | {source: ReadOptions.parse(read_options(context))}


def _counts(rows: "DataFrame", column: str) -> dict[str, int]:
    return {row[0]: row[1] for row in rows.groupBy(column).count().collect()}
