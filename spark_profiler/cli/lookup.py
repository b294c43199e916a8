"""`spark-profiler lookup`."""

from typing import Annotated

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
from spark_profiler.cli.options import option
from spark_profiler.model.wording import pluralise
from spark_profiler.operations.lookup import FuzzyLookupOperation


@command(FuzzyLookupOperation, outputs=output_options(FuzzyLookupOperation))
def lookup(
    invocation: Invocation,
    on: Annotated[list[str], option(MATCH, "A fuzzy column, and its name in the reference.", metavar="NAME[=THEIRS]")],
    exact: Exact = None,
    min_similarity: Least = None,
    numerals: Numerals = None,
    ignore: Ignore = None,
    alias: Alias = None,
    kind: Kinds = None,
    html: ReviewPage = None,
) -> None:
    """Find each row's most similar rows in a reference table."""
    settings = {"min_similarity": min_similarity, "numerals": numerals, "ignore": ignore, "alias": alias, "kind": kind}
    operation = invocation.operation(FuzzyLookupOperation, on=parse_matches(on, exact, settings, is_mapped=True))
    outputs = invocation.outputs(operation.tables(), files=review_file(html), indexes=[operation.index])
    with invocation.performing(operation, outputs) as (found, run):
        outputs.write_rows(run, "out", found)
        write_review(invocation, run, outputs, found)
        ((rows, unmatched),) = found.selectExpr("count(*)", "count_if(_Similarity = 0)").collect()
        summary = f"{pluralise(rows, 'row')}, {unmatched:,} without a match. {operation.describe(found)}"
        show_rows(found, "out" in outputs, summary.rstrip())
