"""The options of a fuzzy lookup."""

from typing import Annotated

from msgspec import Meta

from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import MatchOptions


class LookupOptions(MatchOptions, frozen=True):
    max_matches: Annotated[int, Meta(ge=1, le=1000)]
    one_to_one: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.one_to_one and self.max_matches > 1:
            raise RequestError("one_to_one gives a row one match at most; leave out either it or max_matches.")
