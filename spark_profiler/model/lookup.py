"""The options of a fuzzy lookup."""

from typing import Annotated

from msgspec import Meta

from spark_profiler.model.matches import MatchOptions


class LookupOptions(MatchOptions, frozen=True):
    max_matches: Annotated[int, Meta(ge=1, le=1000)]
