"""`spark-profiler group`."""

from typing import Annotated

from spark_profiler.api.grouping import grouping_rule
from spark_profiler.cli.commands import command, output_options
from spark_profiler.cli.invocation import Invocation, show_rows
from spark_profiler.cli.matching import (
    MATCH,
    Alias,
    Exact,
    Ignore,
    Least,
    Numerals,
    ReviewPage,
    parse_matches,
    review_file,
    write_review,
)
from spark_profiler.cli.options import Texts, option
from spark_profiler.model.errors import RequestError
from spark_profiler.model.wording import pluralise
from spark_profiler.operations.grouping import FuzzyGroupOperation
from spark_profiler.operations.survivorship import DeduplicateOperation
from spark_profiler.sources.inputs import Input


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
    operation = invocation.operation(FuzzyGroupOperation, on=parse_matches(on, exact, settings | {"alias": alias}))
    survival = invocation.operation(DeduplicateOperation, groups=operation.source)
    outputs = invocation.outputs(operation.tables(), files=review_file(html))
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
        write_review(invocation, run, outputs, groups)
        ((rows, kept),) = groups.selectExpr("count(*)", "count_if(_key_in = _key_out)").collect()
        summary = f"{pluralise(rows, 'row')} in {pluralise(kept, 'group')}. {grouping_rule(groups)}"
        merged = groups.join(groups.where("_key_in != _key_out").select("_key_out"), "_key_out", "semi")
        are_written = "out" in outputs or "deduplicated" in outputs
        show_rows(merged.orderBy("_key_out", merged["_score"].desc()), are_written, summary)
