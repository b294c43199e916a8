"""What a kind of value does. Plain text is the base: it leaves everything to the comparison of words."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import Texts
from spark_profiler.model.value_kinds import ColumnKind, Kinds
from spark_profiler.parsing.number_forms import words_in
from spark_profiler.parsing.numbers import matches

AsWords = Callable[[pa.Array], pa.Array]
"""Normalises values as plain text, under the column's options."""

Keys = tuple[Counts, Hashes]
"""Blocking keys, beside the positions of their records."""

MOST = 0.8
"""A column is of a kind if this share of its values have the kind's form."""

FEW_COLUMNS = 3
"""With more columns than this, the words of the others bring a pair together, and a kind's own keys only cost time."""

_HALF = 0.5
_BY_SLIPS = np.array([0.9, 0.6, 0])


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


class Sample(NamedTuple):
    """Some distinct `values` of a column, folded and without stand-ins, and the same values as `words`."""

    heading: str
    values: pa.Array
    words: pa.Array

    def share(self, regex: str) -> float:
        return share_matching(self.values, regex)

    def least_share(self, headings: str) -> float:
        """How many of the values must have a kind's form. A dirty column is known by its heading."""
        return _HALF if self.is_headed(headings) else MOST

    def is_headed(self, words: str) -> bool:
        """Whether the heading has one of these words."""
        return not set(words.split()).isdisjoint(words_in(self.heading))


def share_matching(values: pa.Array, regex: str) -> float:
    return np.count_nonzero(matches(values, regex)) / max(len(values), 1)


def count_edits(ones: pa.Array, others: pa.Array, most: int) -> Counts:
    """Count the slips of a key between texts, row by row. Any more than `most` count as one more."""
    return cpdist(ones.to_pylist(), others.to_pylist(), scorer=OSA.distance, score_cutoff=most, dtype=np.int64)


class Text:
    """One column of a batch of records. A kind overrides what it does in another way than plain text."""

    is_measured = False
    """Whether values compare by their distance, so that sharing some characters means nothing."""

    def __init__(self, kinds: Kinds, column: int, texts: Texts) -> None:
        self.kinds, self.column, self.texts = kinds, column, texts

    @staticmethod
    def fits(sample: Sample) -> bool:
        """Whether a column with these values is of this kind."""
        return True

    @staticmethod
    def learn(kind: ColumnKind, sample: Sample) -> ColumnKind:
        """Add to the kind how this column writes its values, and how far apart they lie."""
        return kind

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        """Give all spellings of a value the same words. A value of another kind is normalised as plain text."""
        return as_words(values)

    @staticmethod
    def has_keys(kinds: Kinds, column: int) -> bool:
        """Whether the column needs blocking keys of its own, beside these others."""
        return False

    def blocking_keys(self) -> list[Keys]:
        """Return keys that bring together the records whose words would not."""
        return []

    def compare(self, left: Counts, right: Counts) -> Verdicts | None:
        """Judge pairs of records that both have a value in this column."""
        return None

    @property
    def weight_if_missing(self) -> float:
        """What multiplies the column's weight in a pair that lacks a value."""
        return 1

    @cached_property
    def is_read(self) -> Mask:
        """Which records have a value in the kind's normal form. The others are plain words."""
        return np.ones(len(self.texts), bool)

    def credit_slips(self, left: Counts, right: Counts) -> Verdicts:
        """A typo can spoil a value's form. It then has other words, but nearly the same letters."""
        verdicts = Verdicts.neutral(len(left))
        pairs = np.flatnonzero(self.is_read[left] != self.is_read[right])
        records, positions = np.unique([left[pairs], right[pairs]], return_inverse=True)  # Each is in many pairs.
        letters = pc.replace_substring_regex(self.values.take(records), r"[^\pL\pN]+", "")
        ones, others = map(letters.take, positions.reshape(2, -1))
        verdicts.least[pairs] = _BY_SLIPS[count_edits(ones, others, most=1)]
        return verdicts

    @cached_property
    def values(self) -> pa.Array:
        """Each record's normalised value."""
        return self.values_of(self.column)

    def values_of(self, column: int) -> pa.Array:
        return self.texts.cells.take(np.arange(column, len(self.texts.cells), self.texts.width))

    @cached_property
    def word_spans(self) -> tuple[Counts, Counts]:
        """Where each record's value starts in the `sequence` of words, and how many words it has."""
        sizes, own = self.texts.cell_sizes, slice(self.column, None, self.texts.width)
        return (np.cumsum(sizes) - sizes)[own], sizes[own]

    def nth_words(self, number: int) -> Counts:
        """Return the position in the vocabulary of each value's word with this number, or -1 if it has none."""
        starts, sizes = self.word_spans
        words, has_it = np.full(len(starts), -1), sizes > number
        words[has_it] = self.texts.sequence[starts[has_it] + number]
        return words
