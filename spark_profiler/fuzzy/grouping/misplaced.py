"""Tells a word that was typed in the wrong column from one that another column merely has too.

Swapped first and last names are one person's. But a wife's row may have her husband's name in their e-mail address or
as her emergency contact, and a son's may have his father's as a middle name.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.grouping.contrasts import OddWords
from spark_profiler.fuzzy.kinds.names import Name
from spark_profiler.fuzzy.ragged import expand_spans, values_at
from spark_profiler.fuzzy.text import Texts
from spark_profiler.fuzzy.words import MIN_WORD_SIMILARITY, Vocabulary


class _Side(NamedTuple):
    """One side's odd words, the `cells` of its pairs, and the `other_cells` that those are compared with."""

    odd: OddWords
    cells: Counts
    other_cells: Counts


class MisplacedWords:
    def __init__(self, texts: Texts, vocabulary: Vocabulary, names: Sequence[Name]) -> None:
        self._texts, self._vocabulary, self._names = texts, vocabulary, names
        self._is_name = np.isin(np.arange(texts.width), [name.column for name in names])
        self._starts = np.cumsum(texts.cell_sizes) - texts.cell_sizes

    def excuse(self, odd_words: Sequence[OddWords], elsewhere: Sequence[Mask], cells: tuple[Counts, Counts]) -> None:
        """Clear `is_other` for the misplaced words of both sides. `elsewhere` marks those that the other record has."""
        sides = _Side(odd_words[0], *cells), _Side(odd_words[1], *cells[::-1])
        moved = [self._find_moved(side, is_elsewhere) for side, is_elsewhere in zip(sides, elsewhere, strict=True)]
        for odd, some in zip(odd_words, moved, strict=True):
            odd.is_other[some] = False
        if not self._names:
            return
        # A swap moves both names. If a name that the other record lacks has taken the place of one, that is no swap.
        replaced = [
            some[self._has_new_name(other_side, odd.pairs[some])]
            for odd, some, other_side in zip(odd_words, moved, sides[::-1], strict=True)
        ]
        for odd, some in zip(odd_words, replaced, strict=True):
            odd.is_other[some] = True

    def _find_moved(self, side: _Side, is_elsewhere: Mask) -> Counts:
        """Find the words that the other record has in a column in which their own record does not."""
        texts, (pairs, words, is_other, _) = self._texts, side.odd
        some = np.flatnonzero(is_other & is_elsewhere)
        owners = np.repeat(some, texts.width)
        own, other = (texts.cells_of(cells[pairs[some]] // texts.width) for cells in (side.cells, side.other_cells))
        is_there = values_at(texts.cell_words, other, words[owners]) > 0
        owners, own, other = owners[is_there], own[is_there], other[is_there]
        is_moved = values_at(texts.cell_words, own, words[owners]) == 0
        if len(self._names) > 1:
            is_moved &= ~(self._is_name[side.cells[pairs[owners]] % texts.width] & self._are_whole_names(own, other))
        return np.unique(owners[is_moved])

    def _are_whole_names(self, ones: Counts, others: Counts) -> Mask:
        """Mark the pairs of cells that each name a person. They have one surname, or each has a given name."""
        texts, cells = self._texts, np.stack([ones, others])
        are_whole: Mask = self._is_name[ones % texts.width] & (texts.cell_sizes[cells] > 1).all(axis=0)
        cells = cells[:, are_whole]
        first, last = (texts.sequence[self._starts[cells] + at] for at in (0, texts.cell_sizes[cells] - 1))
        is_given = self._names[0].is_given_name
        are_whole[are_whole] = (last[0] == last[1]) | is_given[first].all(axis=0) | is_given[last].all(axis=0)
        return are_whole

    def _has_new_name(self, side: _Side, asked: Counts) -> Mask:
        """Whether each of the `asked` pairs has a name that the other record lacks even as a typo or a nickname."""
        texts, (pairs, words, is_other, _) = self._texts, side.odd
        is_asked = np.zeros(len(side.cells), bool)
        is_asked[asked] = self._is_name[side.cells[asked] % texts.width]
        some = np.flatnonzero(is_other & is_asked[pairs])
        cells = texts.cells_of(side.other_cells[pairs[some]] // texts.width)
        sizes = texts.cell_sizes[cells] * self._is_name[cells % texts.width]
        spans, positions = expand_spans(self._starts[cells], sizes)
        owners = spans // texts.width
        ones, others = words[some[owners]], texts.sequence[positions]
        is_form = self._vocabulary.similarity(ones, others) >= MIN_WORD_SIMILARITY
        is_form |= self._names[0].credit(ones, others) > 0
        return np.isin(asked, pairs[np.delete(some, owners[is_form])])
