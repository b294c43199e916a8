"""The options that the matching operations share."""

from collections.abc import Sequence
from typing import Annotated, Literal

from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import Match
from spark_profiler.model.requests import Proportion
from spark_profiler.operations.fields import about

On = Annotated[Sequence[str | Match], about("The columns to match, by name or with their own settings.")]
StandIns = Annotated[Sequence[str], about("One more value that means missing.")]
DetectStandIns = Annotated[bool, about("Take for missing such values as N/A, and those that many unlike rows share.")]
Delimiters = Annotated[str, about("The characters between words, besides white space.")]
Exhaustive = Annotated[bool, about("Compare every pair of rows.")]
Threshold = Proportion | Literal["auto"]


def as_matches(on: Sequence[str | Match]) -> list[Match]:
    matches = [Match(one) if isinstance(one, str) else one for one in on]
    if not all(isinstance(match, Match) for match in matches) or all(match.exact for match in matches):
        raise RequestError("on needs a list of names or sp.Match values, and at least one that is not exact.")
    return matches
