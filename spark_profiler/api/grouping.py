"""`sp.fuzzy_group`, and what can be asked of its result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from spark_profiler.api.matching import On, as_list
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.grouping import GroupingRule
from spark_profiler.model.matches import MATCH_DELIMITERS
from spark_profiler.operations.grouping import ExplainOperation, FuzzyGroupOperation, GroupChangesOperation
from spark_profiler.results.explanation import Explanation
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.opening import opened
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def fuzzy_group(
    source: SourceLike,
    on: On,
    threshold: float | Literal["auto"] = "auto",
    key: str | None = None,
    *,
    previous: "SourceLike | None" = None,
    decisions: "SourceLike | None" = None,
    delimiters: str = MATCH_DELIMITERS,
    exhaustive: bool = False,
    stand_ins: Sequence[str] = (),
    detect_stand_ins: bool = True,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> "DataFrame":
    """Find duplicates. Each row gets `_key_in`, the `_key_out` of its canonical row, and its `_score` against that.

    Args:
        on: The columns to match: names, or `Match` for their options.
        threshold: The least `_score`. "auto" learns it and the columns' weights; `grouping_rule` tells them.
        key: A unique column whose values become the keys. It adds `_group_id`. Without one, rows are numbered.
        previous: An earlier result, whose group ids are kept. The source is the whole table as it is now. It adds
            `_previous_group_id`, from which `group_changes` lists the merges and splits.
        decisions: Pairs of keys in the columns `left`, `right` and `same`, which always win. It adds `_decisions`.
        delimiters: The characters between words, besides white space.
        exhaustive: Compare every pair, not only those that share rare words or trigrams.
        stand_ins: More values that mean "missing", in any column and letter case.
        detect_stand_ins: Also take for missing such values as `N/A`, and those that many unlike rows share.
    """
    return FuzzyGroupOperation(
        Input(source, options),
        as_list(on),
        threshold,
        key,
        stand_ins,
        detect_stand_ins,
        delimiters,
        exhaustive,
        previous,
        decisions,
        timeout=timeout,
    ).perform(progress, scratch)


def grouping_rule(groups: SourceLike) -> GroupingRule:
    """Return the threshold and the weights behind a result of `fuzzy_group`, or its copy in Delta or Parquet."""
    with opened([Input(groups, {}, used=())]) as (tables, _):
        from spark_profiler.fuzzy.outputs import rule_of

        return rule_of(tables[0].frame)


def group_changes(groups: SourceLike, **options: Unpack[ReadArguments]) -> "DataFrame":
    """List the `change`, `old_id`, `new_id` and `rows` of each merge, split and move since the `previous` result."""
    return GroupChangesOperation(Input(groups, options)).perform()


def explain(
    groups: SourceLike,
    left_key: object,
    right_key: object,
    *,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Explanation:
    """Show why two rows are in one group or are not: each column's evidence, the threshold, blocking and decisions.

    Args:
        groups: A whole result of `fuzzy_group`, or its copy in Delta or Parquet.
        left_key: The `_key_in` of one row, as a value or as text.
        right_key: That of the other row.
    """
    return ExplainOperation(Input(groups, options), left_key, right_key, timeout=timeout).perform(progress, scratch)
