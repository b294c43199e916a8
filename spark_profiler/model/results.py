"""The counted items that sketches and searches produce, and that results list."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from spark_profiler.model.columns import Column
from spark_profiler.model.values import Convert, Value, map_row, text_or_null

DISTINCT_ERROR = 0.01
"""The relative bound of an estimated distinct count. It is about 3.5 standard errors."""

MOST_MIXES = 12


class ValueCount(Struct, frozen=True):
    value: Value
    count: int


class Bin(Struct, frozen=True):
    """Values from `lower` up to `upper`. Only a histogram's last bin includes its `upper`."""

    lower: Value
    upper: Value
    count: int


class PatternCount(Struct, frozen=True):
    """A regular expression, and the `share` of the non-NULL values that it matches."""

    regex: str
    share: float
    count: int | None = None
    tags: tuple[str, ...] = ()


class CharacterMix(Struct, frozen=True):
    """The values that have just these kinds of characters: A, a and 9 for ASCII's letters and digits, each
    punctuation mark for itself, and é for all others. Unlike patterns, mixes can be compared between profiles.
    """

    characters: str
    count: int


class KeyViolation(Struct, frozen=True):
    """Values that repeat in a key, or are missing from a superset, and all the rows that have them."""

    values: tuple[Value, ...]
    count: int

    def map_values(self, convert: Convert, columns: Sequence[Column]) -> "KeyViolation":
        return KeyViolation(map_row(convert, self.values, columns), self.count)

    def delta_row(self) -> dict[str, Any]:
        return {"values": list(map(text_or_null, self.values)), "count": self.count}
