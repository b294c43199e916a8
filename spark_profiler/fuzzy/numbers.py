"""Numbers mean something by their place: 2020-01-02 is not 2020-02-01, although they have the same words."""

import numpy as np
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, as_mask
from spark_profiler.fuzzy.rows import Weights, spans, sums, values_at
from spark_profiler.fuzzy.text import Texts

_HAN = 0.4  # two of these characters changing places is about as bad as a typo


class Numbers:
    """The words of each cell that are all digits, in their order. Chinese characters, each a word, count too."""

    def __init__(self, texts: Texts, weights: Weights) -> None:
        is_number = as_mask(pc.utf8_is_digit(texts.vocabulary))
        is_han = as_mask(pc.match_substring_regex(texts.vocabulary, r"^\p{Han}"))
        positions = np.flatnonzero((is_number | is_han)[texts.sequence])
        self._texts, self._weights = texts, weights * np.where(is_han, _HAN, 1)
        self._words = texts.sequence[positions]
        self._counts = np.bincount(texts.word_cells[positions], minlength=len(texts.cells))
        self._starts = np.cumsum(self._counts) - self._counts

    def misplaced(self, ones: Counts, others: Counts) -> Weights:
        """For pairs of cells with as many numbers, the weight of those that the other cell has in another place."""
        counts = self._counts[ones]
        counts = counts * ((counts > 1) & (counts == self._counts[others]))
        pairs, left = spans(self._starts[ones], counts)
        a, b = self._words[left], self._words[spans(self._starts[others], counts)[1]]
        differing = np.flatnonzero(a != b)
        pairs, a, b, sets = pairs[differing], a[differing], b[differing], self._texts.cell_words
        is_moved = values_at(sets, others[pairs], a) + values_at(sets, ones[pairs], b) > 0
        return sums(pairs, is_moved * np.minimum(self._weights[a], self._weights[b]), len(ones))
