"""`spark-profiler lookup` and `group`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from spark_profiler.api.matching import grouping_rule
from spark_profiler.api.viewing import review
from spark_profiler.cli.commands import command, output_options
from spark_profiler.cli.invocation import Invocation, show_rows
from spark_profiler.cli.options import OUT, Text, Texts, option, pairs, renamed, words
from spark_profiler.cli.outputs import Outputs
from spark_profiler.engine.run import Run
from spark_profiler.formats.typed.reader import read_value
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import Match
from spark_profiler.model.wording import pluralise
from spark_profiler.operations.matching import DeduplicateOperation, FuzzyGroupOperation, FuzzyLookupOperation
from spark_profiler.results.review import Review
from spark_profiler.sources.inputs import Input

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
ReviewPage = Annotated[Text, option(OUT, "Write the scores, with examples, for a browser.", metavar="FILE")]


@command(FuzzyLookupOperation, outputs=output_options(FuzzyLookupOperation))
def lookup(
    invocation: Invocation,
    on: Annotated[list[str], option(MATCH, "A fuzzy column, and its name in the reference.", metavar="NAME[=THEIRS]")],
    exact: Exact = None,
    min_similarity: Least = None,
    numerals: Numerals = None,
    ignore: Ignore = None,
    alias: Alias = None,
    html: ReviewPage = None,
) -> None:
    """Find each row's most similar rows in a reference table."""
    settings = {"min_similarity": min_similarity, "numerals": numerals, "ignore": ignore, "alias": alias}
    operation = invocation.operation(FuzzyLookupOperation, on=_matches(on, exact, settings, is_mapped=True))
    outputs = invocation.outputs(operation.tables(), files=_review_file(html), indexes=[operation.index])
    with invocation.performing(operation, outputs) as (found, run):
        outputs.write_rows(run, "out", found)
        _write_review(invocation, run, outputs, found)
        ((rows, unmatched),) = found.selectExpr("count(*)", "count_if(_Similarity = 0)").collect()
        summary = f"{pluralise(rows, 'row')}, {unmatched:,} without a match. {operation.describe(found)}"
        show_rows(found, "out" in outputs, summary.rstrip())


@command(
    DeduplicateOperation,
    FuzzyGroupOperation,
    without=["groups"],
    flags={"rules": "--survivor"},
    outputs=output_options(FuzzyGroupOperation) | {"deduplicated": "Write one row for each group."},
)
def group(
    invocation: Invocation,
    on: Annotated[list[str], option(MATCH, "A fuzzy column; repeatable.", metavar="NAME")],
    exact: Exact = None,
    weight: Annotated[Texts, option(MATCH, "A column's say in the score; repeatable.", metavar="NAME=2")] = None,
    min_similarity: Least = None,
    numerals: Numerals = None,
    ignore: Ignore = None,
    alias: Alias = None,
    html: ReviewPage = None,
) -> None:
    """Find the rows that are duplicates of each other."""
    settings = {"min_similarity": min_similarity, "weight": weight, "numerals": numerals, "ignore": ignore}
    operation = invocation.operation(FuzzyGroupOperation, on=_matches(on, exact, settings | {"alias": alias}))
    survival = invocation.operation(DeduplicateOperation, groups=operation.source)
    outputs = invocation.outputs(operation.tables(), files=_review_file(html))
    if survival.rules and "deduplicated" not in outputs:
        raise RequestError("--survivor is for the rows of --deduplicated; name that output too.")
    with invocation.running(operation.tables(), outputs) as run:
        if "deduplicated" in outputs:  # A wrong name is refused before the grouping, which may take hours.
            survival.check_columns(run, Input.of(operation.source))
        groups = operation.perform(run.progress, parent=run)
        outputs.write_rows(run, "out", groups)
        if "deduplicated" in outputs:
            survivors = invocation.operation(DeduplicateOperation, groups=groups).perform(parent=run)
            outputs.write_rows(run, "deduplicated", survivors)
        _write_review(invocation, run, outputs, groups)
        ((rows, kept),) = groups.selectExpr("count(*)", "count_if(_key_in = _key_out)").collect()
        summary = f"{pluralise(rows, 'row')} in {pluralise(kept, 'group')}. {grouping_rule(groups)}"
        merged = groups.join(groups.where("_key_in != _key_out").select("_key_out"), "_key_out", "semi")
        are_written = "out" in outputs or "deduplicated" in outputs
        show_rows(merged.orderBy("_key_out", merged["_score"].desc()), are_written, summary)


def _review_file(html: Text) -> dict[str, Text]:
    if html:
        Review.format_for(html)
    return {"html": html}


def _write_review(invocation: Invocation, run: Run, outputs: Outputs, matches: "DataFrame") -> None:
    if "html" in outputs:
        run.step("Picking examples")
        outputs.write_text("html", review(matches, scratch=invocation.scratch).to_html())


def _matches(on: Texts, exact: Texts, settings: Mapping[str, Texts], is_mapped: bool = False) -> list[Match]:
    """`settings` has the NAME=VALUE texts for each setting of a `Match`."""
    columns: dict[str, dict[str, Any]] = {}
    for is_exact, texts in ((False, on), (True, exact)):
        for text in texts or ():
            name, theirs = renamed(text) if is_mapped else (text, None)
            if name in columns:
                raise RequestError(f"{name!r} is matched twice; name it once, with --on or with --exact.")
            columns[name] = {"reference": theirs, "exact": is_exact}
    for setting, texts in settings.items():
        flag = f"--{setting.replace('_', '-')}"
        for name, value in pairs(setting, texts):
            if name not in columns:
                raise RequestError(f"{flag} names {name!r}, which no --on does; add that.")
            if setting in ("min_similarity", "weight"):
                columns[name][setting] = read_value(value, float, flag)
            else:
                columns[name][setting] = {"ignore": words(value), "numerals": value.lower()}.get(setting, value)
    return [Match(name, **own) for name, own in columns.items()]
