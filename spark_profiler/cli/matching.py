"""`spark-profiler lookup` and `group`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from msgspec.structs import asdict

from spark_profiler.api.matching import deduplicate, fuzzy_group, fuzzy_lookup, grouping_rule
from spark_profiler.cli.options import (
    OUT,
    ReferenceOption,
    Source,
    Text,
    Texts,
    Timeout,
    option,
    pairs,
    read_options,
    reads_source,
    reference_options,
    renamed,
    words,
)
from spark_profiler.cli.row_outputs import Out, Replace, RowOutputs, show_rows
from spark_profiler.cli.shell import Settings, Verbose, reporting
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import get_session
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import MATCH_DELIMITERS, Grouping, Lookup, Match, Survival
from spark_profiler.model.wording import pluralise
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MATCH = "What to match"

Exact = Annotated[Texts, option(MATCH, "A column that must be equal; repeatable.", metavar="NAME")]
Least = Annotated[Texts, option(MATCH, "A column's own least similarity; repeatable.", metavar="NAME=0.8")]
Numerals = Annotated[
    Texts, option(MATCH, "Numbers that must be equal: leading, trailing or both; repeatable.", metavar="NAME=leading")
]
Ignore = Annotated[Texts, option(MATCH, "A column's comparison options; repeatable.", metavar="NAME=case,accents")]
Alias = Annotated[Texts, option(MATCH, "The name of a column's similarity; repeatable.", metavar="NAME=OUTPUT")]
Delimiters = Annotated[str, option(MATCH, "The characters between words, besides white space.", metavar="TEXT")]
Review = Annotated[Text, option(OUT, "Write the scores, with examples, for a browser.", metavar="FILE")]
StandIn = Annotated[Texts, option(MATCH, "One more value that means missing; repeatable.", metavar="VALUE")]
Detect = Annotated[
    bool,
    option(
        MATCH,
        "Take for missing such values as N/A, and those that many unlike rows share.",
        "--detect-stand-ins/--no-detect-stand-ins",
    ),
]
Exhaustive = Annotated[bool, option(MATCH, "Compare every pair of rows.", "--exhaustive")]


@reads_source
def lookup(
    context: typer.Context,
    source: Source,
    reference: Annotated[str, typer.Argument(help="The table or path to look in.")],
    on: Annotated[list[str], option(MATCH, "A fuzzy column, and its name in the reference.", metavar="NAME[=THEIRS]")],
    exact: Exact = None,
    threshold: Annotated[str, option(MATCH, "The least similarity of a match; 0 takes any. Default: auto.")] = "auto",
    max_matches: Annotated[int, option(MATCH, "Matches for each row. Default: 1.", metavar="N")] = 1,
    min_similarity: Least = None,
    numerals: Numerals = None,
    ignore: Ignore = None,
    delimiters: Delimiters = MATCH_DELIMITERS,
    exhaustive: Exhaustive = False,
    stand_in: StandIn = None,
    detect_stand_ins: Detect = True,
    index: Annotated[Text, option(MATCH, "A Delta table that keeps the reference's index.", metavar="PLACE")] = None,
    out: Out = None,
    html: Review = None,
    overwrite: Replace = False,
    select: Annotated[Texts, option(OUT, "Copy this column of the reference; repeatable.", metavar="NAME[=AS]")] = None,
    alias: Alias = None,
    reference_option: ReferenceOption = None,
    timeout: Timeout = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Find each row's most similar rows in a reference table."""
    with reporting(verbose):
        matches = _matches(context, is_mapped=True)
        options = Lookup(_threshold(threshold), max_matches, delimiters, exhaustive, stand_in or (), detect_stand_ins)
        ours, theirs = read_options(context), reference_options(reference_option)
        copied = dict(map(renamed, select)) if select else None
        sources = {source: ReadOptions.parse(ours), reference: ReadOptions.parse(dict(theirs))}
        outputs = RowOutputs([out], overwrite, sources, [index], html)
        with outputs.working(conf, verbose) as progress:
            arguments = {**asdict(options), **ours, "reference_options": theirs, "timeout": timeout}
            found = fuzzy_lookup(source, reference, matches, copied, index=index, progress=progress, **arguments)
            outputs.write(out, found, progress)
            outputs.review(found, progress)
            ((rows, unmatched),) = found.selectExpr("count(*)", "count_if(_Similarity = 0)").collect()
        summary = f"{pluralise(rows, 'row')}, {unmatched:,} without a match."
        show_rows(found, out, f"{summary} {_describe_choices(found)}".rstrip())


@reads_source
def group(
    context: typer.Context,
    source: Source,
    on: Annotated[list[str], option(MATCH, "A fuzzy column; repeatable.", metavar="NAME")],
    exact: Exact = None,
    threshold: Annotated[str, option(MATCH, "The least score against the canonical row. Default: auto.")] = "auto",
    weight: Annotated[Texts, option(MATCH, "A column's say in the score; repeatable.", metavar="NAME=2")] = None,
    min_similarity: Least = None,
    numerals: Numerals = None,
    ignore: Ignore = None,
    delimiters: Delimiters = MATCH_DELIMITERS,
    exhaustive: Exhaustive = False,
    stand_in: StandIn = None,
    detect_stand_ins: Detect = True,
    out: Out = None,
    deduplicated: Annotated[Text, option(OUT, "Write one row for each group.", metavar="PLACE")] = None,
    html: Review = None,
    overwrite: Replace = False,
    key: Annotated[Text, option(OUT, "A unique column for _key_in and _key_out.", metavar="NAME")] = None,
    alias: Alias = None,
    survivor: Annotated[Texts, option(OUT, "The value that survives; repeatable.", metavar="NAME=longest")] = None,
    latest_by: Annotated[Text, option(OUT, "The column that orders rows for the rule latest.", metavar="NAME")] = None,
    timeout: Timeout = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Find the rows that are duplicates of each other."""
    with reporting(verbose):
        matches = _matches(context, is_mapped=False)
        options = Grouping(_threshold(threshold), key, delimiters, exhaustive, stand_in or (), detect_stand_ins)
        rules = {name: "".join(words(rule)) for name, rule in pairs("survivor", survivor)}
        survival = Survival(rules, latest_by)  # type: ignore[arg-type]
        if rules and not deduplicated:
            raise RequestError("--survivor is for the rows of --deduplicated; name that output too.")
        reading = ReadOptions.parse(read_options(context))
        outputs = RowOutputs([out, deduplicated], overwrite, {source: reading}, report=html)
        with outputs.working(conf, verbose) as progress:
            if deduplicated:
                _check_survival(source, reading, survival)
            arguments = {**asdict(options), **read_options(context), "timeout": timeout}
            groups = fuzzy_group(source, matches, progress=progress, **arguments)
            outputs.write(out, groups, progress)
            if deduplicated:
                outputs.write(deduplicated, deduplicate(groups, survival.rules, latest_by), progress)
            outputs.review(groups, progress)
            ((rows, kept),) = groups.selectExpr("count(*)", "count_if(_key_in = _key_out)").collect()
        summary = f"{pluralise(rows, 'row')} in {pluralise(kept, 'group')}. {grouping_rule(groups)}"
        merged = groups.join(groups.where("_key_in != _key_out").select("_key_out"), "_key_out", "semi")
        show_rows(merged.orderBy("_key_out", merged["_score"].desc()), out or deduplicated, summary)


def _describe_choices(found: "DataFrame") -> str:
    from spark_profiler.fuzzy.lookup.runner import describe_choices

    return describe_choices(found)


def _check_survival(source: str, options: ReadOptions, survival: Survival) -> None:
    """Before the grouping, which may take hours."""
    from spark_profiler.fuzzy.grouping.survivors import checked
    from spark_profiler.sources.source import open_source

    with Run(get_session()) as run:
        checked(open_source(run, source, options, passes_rows=True), survival)


def _matches(context: typer.Context, is_mapped: bool) -> list[Match]:
    columns: dict[str, dict[str, Any]] = {}
    for kind in ("on", "exact"):
        for text in context.params[kind] or ():
            name, theirs = renamed(text) if is_mapped else (text, None)
            if name in columns:
                raise RequestError(f"{name!r} is matched twice; name it once, with --on or with --exact.")
            columns[name] = {"reference": theirs, "exact": kind == "exact"}
    readers = {"min_similarity": _number, "weight": _number, "numerals": str.lower, "ignore": words, "alias": str}
    for setting, read in readers.items():
        for name, value in pairs(setting, context.params.get(setting)):
            if name not in columns:
                raise RequestError(f"--{setting.replace('_', '-')} names {name!r}, which no --on does; add that.")
            columns[name][setting] = read(value)
    return [Match(name, **settings) for name, settings in columns.items()]


def _threshold(text: str) -> float | Literal["auto"]:
    return "auto" if text.lower() == "auto" else _number(text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise RequestError(f"{text!r} is not a number; write one such as 0.8.") from None
