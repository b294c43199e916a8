"""What a person needs to judge fuzzy matches."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from spark_profiler.model.excerpts import Field, Texts

STEPS = 100

Sides = Literal["both", "input", "reference"]


class ExampleRow(Struct, frozen=True):
    """The texts that this many `rows` of a match have, and their score."""

    score: float
    texts: Texts
    rows: int = 1


class ReviewedMatch(Struct, frozen=True):
    """A canonical or reference row, the `model`, with some rows that match it and the number of `more` that do.

    `step` is the lowest of their scores, in hundredths.
    """

    step: int
    model: Texts
    members: Sequence[ExampleRow]
    more: int = 0


class DoubtfulPair(Struct, frozen=True):
    """Two rows for a person to decide on: their keys as text, their texts, and whether they are in one group."""

    keys: tuple[str, str]
    texts: tuple[Texts, Texts]
    score: float
    is_merged: bool


class ReviewSummary(Struct, frozen=True):
    """`counts` has the matches at each hundredth of a score, from 0 to 1. `sides` says which rows have each field."""

    is_grouping: bool
    rows: int
    threshold: float | None
    counts: Sequence[int]
    fields: Sequence[Field]
    sides: Sequence[Sides]
    examples: Sequence[ReviewedMatch]
    doubtful: Sequence[DoubtfulPair] = ()

    @property
    def matches(self) -> int:
        return sum(self.counts)
