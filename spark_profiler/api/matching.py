"""`sp.fuzzy_lookup`, `sp.fuzzy_group`, and what is done with groups."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.matches import MATCH_DELIMITERS, GroupingRule, Match, Survivor
from spark_profiler.operations.matching import DeduplicateOperation, FuzzyGroupOperation, FuzzyLookupOperation
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.opening import opened
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


On = Sequence[str | Match] | Match


def fuzzy_lookup(
    source: SourceLike,
    reference: SourceLike,
    on: On,
    select: Mapping[str, str] | Sequence[str] | None = None,
    threshold: float | Literal["auto"] = "auto",
    max_matches: int = 1,
    *,
    index: PathLike | None = None,
    delimiters: str = MATCH_DELIMITERS,
    exhaustive: bool = False,
    stand_ins: Sequence[str] = (),
    detect_stand_ins: bool = True,
    timeout: float | None = None,
    progress: Progress | None = None,
    reference_options: ReadArguments | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> "DataFrame":
    """Give every row of `source` its most similar rows of `reference`. A row without a match stays.

    Args:
        on: The columns to match: names, or `Match` for their options.
        select: The reference's columns to copy, or their names in the output. None copies all.
        threshold: The least `_Similarity` of a match. "auto" chooses it, and leaves a row with no true match
            unmatched. 0 gives any best candidate.
        max_matches: A row is repeated for each of up to this many matches.
        index: A Delta table that keeps the reference's index. It is built when it is missing or stale.
        delimiters: The characters between words, besides white space.
        exhaustive: Compare every pair, not only those that share rare words or trigrams.
        stand_ins: More values that mean "missing", in any column and letter case.
        detect_stand_ins: Also take for missing such values as `N/A`, and those that many unlike rows share.
        reference_options: How to read `reference`. The other keywords say how to read `source`.
    """
    return FuzzyLookupOperation(
        Input(source, options),
        Input(reference, reference_options),
        _listed(on),
        [select] if isinstance(select, str) else select,
        threshold,
        max_matches,
        index,
        stand_ins,
        detect_stand_ins,
        delimiters,
        exhaustive,
        timeout=timeout,
    ).perform(progress, scratch)


def fuzzy_group(
    source: SourceLike,
    on: On,
    threshold: float | Literal["auto"] = "auto",
    key: str | None = None,
    *,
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
        key: A unique column whose values become the keys. Without one, rows are numbered.
        delimiters: The characters between words, besides white space.
        exhaustive: Compare every pair, not only those that share rare words or trigrams.
        stand_ins: More values that mean "missing", in any column and letter case.
        detect_stand_ins: Also take for missing such values as `N/A`, and those that many unlike rows share.
    """
    return FuzzyGroupOperation(
        Input(source, options),
        _listed(on),
        threshold,
        key,
        stand_ins,
        detect_stand_ins,
        delimiters,
        exhaustive,
        timeout=timeout,
    ).perform(progress, scratch)


def grouping_rule(groups: SourceLike) -> GroupingRule:
    """Return the threshold and the weights behind a result of `fuzzy_group`, or its copy in Delta or Parquet."""
    with opened([Input(groups, {}, used=())]) as (tables, _):
        from spark_profiler.fuzzy.outputs import rule_of

        return rule_of(tables[0].frame)


def deduplicate(
    groups: SourceLike,
    rules: Mapping[str, Survivor] | None = None,
    latest_by: str | None = None,
    *,
    stand_ins: Sequence[str] = (),
    detect_stand_ins: bool = True,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> "DataFrame":
    """Keep one row for each group of `fuzzy_group`: the table's own columns, `_key_out`, and the count `_rows`.

    Args:
        rules: Which value survives in a column. By default it is the canonical row's, or if that has none, that
            of the most similar row with one.
        latest_by: The column that orders the rows for the rule "latest".
        stand_ins: More values that mean "missing", besides those of the grouping. They survive only if a group has
            nothing else.
        detect_stand_ins: Also take for missing such values as `N/A`, and the shared ones that the grouping found.
    """
    return DeduplicateOperation(groups, rules, latest_by, stand_ins, detect_stand_ins, timeout=timeout).perform(
        progress, scratch
    )


def _listed(on: On) -> Sequence[str | Match]:
    return [on] if isinstance(on, str) or not isinstance(on, Sequence) else on
