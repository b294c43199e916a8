"""What to match on. The options are those of the SSIS Fuzzy Lookup."""

from typing import Annotated

from msgspec import Meta, Struct

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import Ignored, Share, check_options

MATCH_DELIMITERS = ',.;:-"&/\\@!?()<>[]{}|#*^%_'


class Match(Struct, frozen=True):
    """A column to match on, and its name in the `reference` if that differs.

    An `exact` column must be equal. Any other must reach `min_similarity`, and has its similarity in the output
    under `alias`. `ignore` defaults to all the comparison options, or to none if the column is exact.
    """

    column: ColumnName
    reference: ColumnName | None = None
    exact: bool = False
    min_similarity: Share = 0.0
    ignore: Ignored | None = None
    alias: str = ""

    def __post_init__(self) -> None:
        check_options(self)
        if self.exact and (self.min_similarity or self.alias):
            raise RequestError(f"Match: {self.column!r} is exact, so it has no similarity; drop one or the other.")


class Lookup(Struct, frozen=True):
    """The options of a lookup."""

    threshold: Share
    max_matches: Annotated[int, Meta(ge=1, le=1000)]
    delimiters: str
    exhaustive: bool

    def __post_init__(self) -> None:
        check_options(self)
