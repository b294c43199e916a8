"""`spark-profiler group` and `explain`."""

from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from spark_profiler.api.grouping import grouping_rule
from spark_profiler.cli.commands import command, output_options
from spark_profiler.cli.invocation import Invocation, show_rows
from spark_profiler.cli.matching import (
    MATCH,
    Alias,
    Exact,
    Ignore,
    Kinds,
    Least,
    Numerals,
    ReviewPage,
    parse_matches,
    review_file,
    write_review,
)
from spark_profiler.cli.options import Html, Json, Text, Texts, option
from spark_profiler.model.errors import RequestError
from spark_profiler.model.wording import pluralise
from spark_profiler.operations.grouping import ExplainOperation, FuzzyGroupOperation, GroupChangesOperation
from spark_profiler.operations.survivorship import DeduplicateOperation
from spark_profiler.sinks.places import is_same_place
from spark_profiler.sources.inputs import Input

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_MASTER = "Ids and decisions"
_OUTPUTS = {
    "deduplicated": "Write one row for each group.",
    "changes": "Write the merges and splits since --previous, with their old and new ids.",
}


@command(
    DeduplicateOperation,
    FuzzyGroupOperation,
    without=["groups"],
    flags={"rules": "--survivor"},
    outputs=output_options(FuzzyGroupOperation) | _OUTPUTS,
)
def group(
    invocation: Invocation,
    on: Annotated[list[str], option(MATCH, "A fuzzy column; repeatable.", metavar="NAME")],
    exact: Exact = None,
    kind: Kinds = None,
    weight: Annotated[Texts, option(MATCH, "A column's say in the score; repeatable.", metavar="NAME=2")] = None,
    min_similarity: Least = None,
    numerals: Numerals = None,
    ignore: Ignore = None,
    alias: Alias = None,
    previous: Annotated[
        Text, option(_MASTER, "An earlier result, whose group ids are kept. --out may replace it.", metavar="PLACE")
    ] = None,
    decisions: Annotated[
        Text, option(_MASTER, "Pairs of keys that a person decided: left, right, same.", metavar="PLACE")
    ] = None,
    html: ReviewPage = None,
) -> None:
    """Find the rows that are duplicates of each other."""
    from spark_profiler.fuzzy.master.losses import refuse_losing_ids

    settings = {"min_similarity": min_similarity, "weight": weight, "numerals": numerals, "ignore": ignore}
    matches = parse_matches(on, exact, settings | {"alias": alias, "kind": kind})
    operation = invocation.operation(FuzzyGroupOperation, on=matches, previous=previous, decisions=decisions)
    survival = invocation.operation(DeduplicateOperation, groups=operation.source)
    # The result does not read the previous one, so it may replace that.
    is_renewed = previous and is_same_place(previous, invocation.places["out"] or "")
    protected = replace(operation, previous=None) if is_renewed else operation
    outputs = invocation.outputs(protected.tables(), files=review_file(html))
    if "changes" in outputs and not previous:
        raise RequestError("--changes lists what changed since an earlier result; name that with --previous.")
    if "deduplicated" not in outputs:
        _refuse_survivorship(survival)
    with invocation.running(operation.tables(), outputs) as run:
        if "deduplicated" in outputs:  # A wrong name is refused before the grouping, which may take hours.
            survival.check_columns(run, Input.of(operation.source))
        groups = operation.perform(run.progress, parent=run)
        if "out" in outputs:
            refuse_losing_ids(run, groups, outputs.row_sink("out"))
        if not is_renewed:
            outputs.write_rows(run, "out", groups)
        if "deduplicated" in outputs:
            survivors = invocation.operation(DeduplicateOperation, groups=groups).perform(parent=run)
            outputs.write_rows(run, "deduplicated", survivors)
        changes = GroupChangesOperation(groups).perform(parent=run) if previous else None
        if changes is not None:
            outputs.write_rows(run, "changes", changes)
        write_review(invocation, run, outputs, groups)
        if is_renewed:  # This comes last, so that after any failure the same command finds the same previous result.
            outputs.write_rows(run, "out", groups)
        ((rows, kept),) = groups.selectExpr("count(*)", "count_if(_key_in = _key_out)").collect()
        summary = (
            f"{pluralise(rows, 'row')} in {pluralise(kept, 'group')}{_count_changes(changes)}. {grouping_rule(groups)}"
        )
        merged = groups.join(groups.where("_key_in != _key_out").select("_key_out"), "_key_out", "semi")
        are_written = "out" in outputs or "deduplicated" in outputs
        show_rows(merged.orderBy("_key_out", merged["_score"].desc()), are_written, summary)


def _refuse_survivorship(survival: DeduplicateOperation) -> None:
    options = {
        "--survivor": survival.rules,
        "--together": survival.together,
        "--trusted": survival.trusted,
        "--lineage": survival.lineage,
    }
    if given := [flag for flag, value in options.items() if value]:
        raise RequestError(f"{given[0]} is for the rows of --deduplicated; name that output too.")


def _count_changes(changes: "DataFrame | None") -> str:
    if changes is None:
        return ""
    counts = {row.change: row["count"] for row in changes.groupBy("change").count().collect()}
    merges, splits, moves = (pluralise(counts.get(change, 0), change) for change in ("merge", "split", "move"))
    return f", after {merges}, {splits} and {moves}"


@command(ExplainOperation, writes="files")
def explain(
    invocation: Invocation,
    left_key: Annotated[str, typer.Argument(help="The _key_in of one row.")],
    right_key: Annotated[str, typer.Argument(help="The _key_in of the other row.")],
    html: Html = None,
    json: Json = None,
) -> None:
    """Show why two rows of saved groups are in one group, or are not."""
    operation = invocation.operation(ExplainOperation, left_key=left_key, right_key=right_key)
    outputs = invocation.outputs(operation.tables(), files={"html": html, "json": json})
    with invocation.performing(operation, outputs) as (explanation, run):
        outputs.write_report(run, explanation)
    outputs.show(explanation, explanation.summary())
