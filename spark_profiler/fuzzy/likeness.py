"""How far one word stands for another: as a typo of it, or as its abbreviation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts, as_mask
from spark_profiler.fuzzy.rows import Weights, cross, first_of_each
from spark_profiler.fuzzy.text import code_points

UNEQUAL = 0.9999
"""The most similarity of texts that differ. 1 is kept for those that are equal."""

_MOST_UNMATCHED = 10  # words on each side of a pair that are tried, the rarest first
_LEAST_LIKENESS, _ABBREVIATED, _INITIAL, _MISTYPED_NUMBER = 0.6, 0.7, 0.4, 0.6
_SHORTEST_STEM, _SHORTEST_MISTYPED_NUMBER = 3, 5

Unmatched = tuple[Counts, Counts]
"""Numbers of pairs, in order, beside words that one side of the pair has and the other lacks."""


class Vocabulary:
    """Words, none of them empty."""

    def __init__(self, words: pa.Array) -> None:
        self._words = words.to_numpy(zero_copy_only=False)
        codes, self.lengths = code_points(words)
        ends = np.cumsum(self.lengths)
        self._first, self._last = codes[ends - self.lengths], codes[ends - 1]
        self.has_digit = as_mask(pc.match_substring_regex(words, r"\p{Nd}"))
        numbered = np.flatnonzero(self.has_digit)
        self._digits = np.full(len(words), -1)
        digits = pc.replace_substring_regex(words.take(numbered), r"\P{Nd}+", "")
        self._digits[numbered] = digits.dictionary_encode().indices.to_numpy()
        self._is_number = as_mask(pc.utf8_is_digit(words))

    def best(self, left: Unmatched, right: Unmatched, weights: Weights) -> tuple[Weights, Weights]:
        """For each of those words, its likeness to the nearest one on the other side."""
        tried = [self._tried(*side, weights) for side in (left, right)]
        ones, others = cross(left[0][tried[0]], right[0][tried[1]])
        ones, others = tried[0][ones], tried[1][others]
        a, b = left[1][ones], right[1][others]
        # Words that differ at both ends are two edits apart at least, and most pairs of words are such.
        near = np.flatnonzero((self._first[a] == self._first[b]) | (self._last[a] == self._last[b]))
        likeness = self.likeness(a[near], b[near])
        found = np.zeros(len(left[0])), np.zeros(len(right[0]))
        np.maximum.at(found[0], ones[near], likeness)
        np.maximum.at(found[1], others[near], likeness)
        return found

    def likeness(self, left: Counts, right: Counts) -> Weights:
        """Another digit makes another number, so that only a long one can pass for mistyped."""
        ones, others = self._words[left], self._words[right]
        shorter, longer = (pick(self.lengths[left], self.lengths[right]) for pick in (np.minimum, np.maximum))
        edits = cpdist(ones, others, scorer=OSA.distance)
        typo = np.where(edits <= (1 - _LEAST_LIKENESS) * longer, 1 - edits / longer, 0)
        is_cut = cpdist(ones, others, scorer=Prefix.similarity) == shorter
        has_ends = (self._first[left] == self._first[right]) & (self._last[left] == self._last[right]) & (shorter > 1)
        is_abbreviated = (is_cut & (shorter >= _SHORTEST_STEM)) | (has_ends & (edits == longer - shorter))
        likeness = np.maximum(typo, np.where(is_abbreviated, _ABBREVIATED, is_cut * _INITIAL))
        is_numeric = (self.has_digit[left] & self.has_digit[right]) | self._is_number[left] | self._is_number[right]
        mistyped = _MISTYPED_NUMBER * ((edits == 1) & (shorter >= _SHORTEST_MISTYPED_NUMBER))
        return np.where(is_numeric & (self._digits[left] != self._digits[right]), mistyped, likeness)

    def _tried(self, pairs: Counts, words: Counts, weights: Weights) -> Counts:
        is_crowded = np.bincount(pairs)[pairs] > _MOST_UNMATCHED
        crowded = np.flatnonzero(is_crowded)
        is_crowded[crowded[first_of_each(pairs[crowded], -weights[words[crowded]], _MOST_UNMATCHED)]] = False
        return np.flatnonzero(~is_crowded)
