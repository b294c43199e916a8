"""What a kind of value does. Plain text is the base: it leaves everything to the comparison of words."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import Texts
from spark_profiler.model.value_kinds import Kinds

AsWords = Callable[[pa.Array], pa.Array]
"""Normalises values as plain text, under the column's options."""

Keys = tuple[Counts, Hashes]
"""Blocking keys, beside the positions of their records."""


class Verdicts(NamedTuple):
    """What their kind says of some pairs of values, beyond what their words say.

    The similarity of a pair lies between `least` and `most`. Its `weight` multiplies that of the column, since being
    far apart may say more than being close. `evidence` is in nats, and adds to that of the words that the two share.
    """

    least: Weights
    most: Weights
    weight: Weights
    evidence: Weights

    @classmethod
    def neutral(cls, count: int) -> "Verdicts":
        return cls(np.zeros(count), np.ones(count), np.ones(count), np.zeros(count))

    def applied_to(self, similarity: Weights) -> Weights:
        return np.clip(similarity, self.least, self.most)


class Text:
    """One column of a batch of records. A kind overrides what it does in another way than plain text."""

    is_measured = False
    """Whether values compare by their distance, so that sharing some characters means nothing."""

    def __init__(self, kinds: Kinds, column: int, texts: Texts) -> None:
        self.kinds, self.column, self.texts = kinds, column, texts

    @staticmethod
    def normalise(values: pa.Array, as_words: AsWords) -> pa.Array:
        return as_words(values)

    def blocking_keys(self) -> list[Keys]:
        """Return keys that bring together the records whose words would not."""
        return []

    def compare(self, left: Counts, right: Counts) -> Verdicts | None:
        """Judge pairs of records whose values in this column differ, and are both filled."""
        return None
