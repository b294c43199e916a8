"""`sp.fuzzy_lookup`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from spark_profiler.api.matching import On, as_list
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.matches import MATCH_DELIMITERS
from spark_profiler.operations.lookup import FuzzyLookupOperation
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def fuzzy_lookup(
    source: SourceLike,
    reference: SourceLike,
    on: On,
    select: Mapping[str, str] | Sequence[str] | None = None,
    threshold: float | Literal["auto"] = "auto",
    max_matches: int = 1,
    *,
    one_to_one: bool = False,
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
        one_to_one: Link two lists, so that no row of `reference` is used twice. The most similar pairs go first.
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
        as_list(on),
        [select] if isinstance(select, str) else select,
        threshold,
        max_matches,
        index,
        stand_ins,
        detect_stand_ins,
        delimiters,
        exhaustive,
        one_to_one,
        timeout=timeout,
    ).perform(progress, scratch)
