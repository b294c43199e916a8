"""What a person needs to judge fuzzy matches."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from spark_profiler.model.excerpts import Field, Texts

STEPS = 100

Sides = Literal["both", "input", "reference"]


class ExampleRow(Struct, frozen=True):
    """One spelling, on this many `rows`."""

    score: float
    texts: Texts
    rows: int = 1


class ReviewedMatch(Struct, frozen=True):
    """The `model` is a canonical or reference row. `step` is the least score in hundredths; `more` are unlisted."""

    step: int
    model: Texts
    members: Sequence[ExampleRow]
    more: int = 0


class ReviewSummary(Struct, frozen=True):
    """`counts` has the matches at each hundredth of a score, from 0 to 1. `sides` says which rows have each field."""

    is_grouping: bool
    rows: int
    threshold: float | None
    counts: Sequence[int]
    fields: Sequence[Field]
    sides: Sequence[Sides]
    examples: Sequence[ReviewedMatch]

    @property
    def matches(self) -> int:
        return sum(self.counts)
