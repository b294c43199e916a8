"""`sp.fuzzy_lookup`, `sp.fuzzy_group`, and what is done with groups."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from spark_profiler.engine.calls import takes_scratch
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import MATCH_DELIMITERS, Grouping, GroupingRule, Lookup, Match, Survival, Survivor
from spark_profiler.sources.opening import SourceLike, Wanted, opened, opened_rows
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


On = Sequence[str | Match] | Match


@takes_scratch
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
    """Every row of `source` with its most similar rows of `reference`. A row without a match stays.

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
    matches, lookup = _matches(on), Lookup(threshold, max_matches, delimiters, exhaustive, stand_ins, detect_stand_ins)
    if any(match.weight for match in matches):
        raise RequestError("A lookup weighs words, not columns; leave out weight, or use min_similarity.")
    names = [select] if isinstance(select, str) else select
    copied: dict[ColumnName, str] | None = None
    if names is not None:
        copied = {name: names[name] if isinstance(names, Mapping) else name for name in names}

    with opened_rows([(source, options), (reference, reference_options or {})], timeout, progress) as (tables, control):
        from spark_profiler.fuzzy.lookup.index import index_at
        from spark_profiler.fuzzy.lookup.runner import describe_choices, look_up

        place = None if index is None else index_at(tables[1].frame.sparkSession, index)
        found = look_up(tables[0], tables[1], matches, copied, lookup, place, control)
    if choices := describe_choices(found):
        logging.getLogger("spark_profiler").info("%s", choices)
    return found


@takes_scratch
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
    """Every row of `source` once, with `_key_in`, the `_key_out` of its canonical row, and its `_score` against that.

    Args:
        on: The columns to match: names, or `Match` for their options.
        threshold: The least `_score`. "auto" learns it and the columns' weights; `grouping_rule` tells them.
        key: A unique column whose values become the keys. Without one, rows are numbered.
        delimiters: The characters between words, besides white space.
        exhaustive: Compare every pair, not only those that share rare words or trigrams.
        stand_ins: More values that mean "missing", in any column and letter case.
        detect_stand_ins: Also take for missing such values as `N/A`, and those that many unlike rows share.
    """
    matches, grouping = _matches(on), Grouping(threshold, key, delimiters, exhaustive, stand_ins, detect_stand_ins)
    if any(match.reference for match in matches):
        raise RequestError("A grouping has no reference; leave that out of Match, or name its other options.")

    with opened_rows([(source, options)], timeout, progress) as (tables, control):
        from spark_profiler.fuzzy.grouping.runner import group

        groups = group(tables[0], matches, grouping, control)
    logging.getLogger("spark_profiler").info("%s", grouping_rule(groups))
    return groups


def grouping_rule(groups: SourceLike) -> GroupingRule:
    """The threshold and the weights behind a result of `fuzzy_group`, also after it was saved as Delta or Parquet."""
    with opened([Wanted(groups, {}, used=())]) as (tables, _):
        from spark_profiler.fuzzy.grouping.output import rule_of

        return rule_of(tables[0].frame)


@takes_scratch
def deduplicate(
    groups: SourceLike,
    rules: Mapping[str, Survivor] | None = None,
    latest_by: str | None = None,
    *,
    stand_ins: Sequence[str] = (),
    detect_stand_ins: bool = True,
    scratch: PathLike | None = None,
) -> "DataFrame":
    """One row for each group of `fuzzy_group`: the table's own columns, `_key_out`, and the count `_rows`.

    Args:
        rules: Which value survives in a column. By default it is the canonical row's, or if that has none, that
            of the most similar row with one.
        latest_by: The column that orders the rows for the rule "latest".
        stand_ins: More values that mean "missing", besides those of the grouping. They survive only if a group has
            nothing else.
        detect_stand_ins: Also take for missing such values as `N/A`, and the shared ones that the grouping found.
    """
    survival = Survival(dict(rules or {}), latest_by, stand_ins, detect_stand_ins)
    with opened_rows([Wanted(groups, {})]) as (tables, _):
        from spark_profiler.fuzzy.grouping.survivors import survivors

        return survivors(tables[0], survival)


def _matches(on: On) -> list[Match]:
    listed = [on] if isinstance(on, str) or not isinstance(on, Sequence) else on
    matches = [Match(one) if isinstance(one, str) else one for one in listed]
    if not all(isinstance(match, Match) for match in matches) or all(match.exact for match in matches):
        raise RequestError("on needs a list of names or sp.Match values, and at least one that is not exact.")
    return matches
