"""`sp.fuzzy_lookup`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from spark_profiler.api.opening import SourceLike, check_timeout, described, session_for, target_of
from spark_profiler.engine.control import Control, Progress
from spark_profiler.engine.sources.options import ReadOptions
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import MATCH_DELIMITERS, Lookup, Match

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def fuzzy_lookup(
    source: SourceLike,
    reference: SourceLike,
    on: Sequence[str | Match] | Match,
    select: Mapping[str, str] | Sequence[str] | None = None,
    threshold: float = 0.0,
    max_matches: int = 1,
    *,
    delimiters: str = MATCH_DELIMITERS,
    exhaustive: bool = False,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> "DataFrame":
    """Every row of `source` with its most similar rows of `reference`. A row without a match stays.

    Args:
        on: The columns to match: names, or `Match` for their options.
        select: The reference's columns to copy, or their names in the output. None copies all.
        threshold: The least `_Similarity` of a match.
        max_matches: A row is repeated for each of up to this many matches.
        delimiters: The characters between words, besides white space.
        exhaustive: Compare every pair, not only those that share rare words or trigrams.
    """
    matches = [Match(one) if isinstance(one, str) else one for one in ([on] if isinstance(on, str | Match) else on)]
    if not all(isinstance(match, Match) for match in matches) or all(match.exact for match in matches):
        raise RequestError("on needs names or sp.Match values, and at least one that is not exact.")
    names = [select] if isinstance(select, str) else select
    copied: dict[ColumnName, str] | None = None
    if names is not None:
        copied = {name: names[name] if isinstance(names, Mapping) else name for name in names}
    lookup, targets = Lookup(threshold, max_matches, delimiters, exhaustive), (target_of(source), target_of(reference))
    check_timeout(timeout)
    spark = session_for(next((target for target in targets if not isinstance(target, str)), targets[0]), ReadOptions())

    from spark_profiler.engine.failures import explained
    from spark_profiler.engine.sources.snapshot import open_source
    from spark_profiler.fuzzy.lookup import look_up

    control, snapshots = Control(spark, timeout, progress), []
    with control.watching(), explained(" or ".join(dict.fromkeys(map(described, targets)))):
        for target in targets:
            with explained(described(target)):
                snapshots.append(open_source(spark, target, ReadOptions()))
        return look_up(snapshots[0], snapshots[1], matches, copied, lookup, control)
