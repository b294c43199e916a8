"""In what way two values differ: by slips of the keys, or by a word or a number that names something else."""

from enum import IntFlag
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.fuzzy.kinds.names import Name
from spark_profiler.fuzzy.ragged import codes_of, cross_join
from spark_profiler.fuzzy.words import Vocabulary

Contrasts = NDArray[np.uint8]
"""The `Contrast` flags of each pair of values."""

_TITLES = "mr mrs ms miss mx dr prof rev sir dame lord lady herr frau mme"


class Contrast(IntFlag):
    SLIP = 1
    """A typo, an abbreviation, a nickname or another format."""
    WORD = 2
    """A word in place of another, as in `Red Shirt` and `Blue Shirt`."""
    NUMBER = 4
    """A number or a size in place of another, as in `12 Mill Road` and `14 Mill Road`."""
    GIVEN_NAME = 8
    """A given name in place of one that it is no form of."""
    ADDITION = 16
    """A word that only one of the values has, as in `Phone 12` and `Phone 12 Pro`."""
    VALUE = 32
    """The values have nothing in common."""


class OddWords(NamedTuple):
    """The words that one side of some pairs of values has and the other lacks, beside the numbers of their pairs.

    A word `is_other` if nothing in the other record is a form of it.
    """

    pairs: Counts
    words: Counts
    is_other: Mask


def find_contrasts(left: OddWords, right: OddWords, vocabulary: Vocabulary, count: int) -> Contrasts:
    """Return the contrasts that the words of `count` pairs show."""
    has_slip, has_word, has_number = [], [], []
    for pairs, words, is_other in (left, right):
        is_number = vocabulary.is_designation[words]
        has_slip.append(_is_among(pairs[~is_other], count))
        has_word.append(_is_among(pairs[is_other & ~is_number], count))
        has_number.append(_is_among(pairs[is_other & is_number], count))
    ours, theirs = has_word[0] | has_number[0], has_word[1] | has_number[1]
    is_number = has_number[0] & has_number[1]
    is_word = (has_word[0] & has_word[1]) | (ours & theirs & ~is_number)
    return (
        flag(Contrast.SLIP, has_slip[0] | has_slip[1])
        | flag(Contrast.WORD, is_word)
        | flag(Contrast.NUMBER, is_number)
        | flag(Contrast.ADDITION, ours != theirs)
    )


def flag(contrast: Contrast, is_set: Mask) -> Contrasts:
    return is_set * np.uint8(contrast.value)


def has_any(contrasts: Contrasts, wanted: Contrast) -> Mask:
    return contrasts & np.uint8(wanted.value) != 0


class GivenNames:
    """What a column of people's names knows about the words in which two of them differ."""

    def __init__(self, name: Name) -> None:
        self._name, words = name, name.texts.vocabulary
        self._is_title = as_mask(pc.is_in(words, pa.array(_TITLES.split(), words.type)))
        self._ends_in_a, self._ends_in_o = (as_mask(pc.ends_with(words, letter)) for letter in "ao")
        self._stems = codes_of(pc.ascii_rtrim(words, "ao"))
        first, second = name.nth_words(0), name.nth_words(1)
        self._first_words = np.where((second >= 0) & np.append(self._is_title, False)[first], second, first)

    def compare(self, left: OddWords, right: OddWords, cells: tuple[Counts, Counts]) -> Counts:
        """Clear `is_other` for nicknames, and return the pairs of these `cells` that have different given names."""
        width, is_listed = self._name.texts.width, self._name.is_given_name
        is_own = cells[0] % width == self._name.column
        ours, theirs = (np.flatnonzero(is_own[side.pairs]) for side in (left, right))
        ones, others = cross_join(left.pairs[ours], right.pairs[theirs])
        ones, others = ours[ones], theirs[others]
        a, b = left.words[ones], right.words[others]
        is_other_sex = self._is_feminine_of(a, b) | self._is_feminine_of(b, a)
        left.is_other[ones[is_other_sex]] = right.is_other[others[is_other_sex]] = True
        is_form = self._name.credit(a, b) > 0
        left.is_other[ones[is_form]] = right.is_other[others[is_form]] = False

        differ = np.ones(len(ones), bool)
        for side, some, own_cells in zip((left, right), (ones, others), cells, strict=True):
            words, first = side.words[some], self._first_words[own_cells[side.pairs[some]] // width]
            # A given name comes first, unless it follows a surname, as in Smith, John.
            differ &= side.is_other[some] & ((words == first) | (is_listed[words] & ~is_listed[first]))
        return left.pairs[ones[differ]]

    def _is_feminine_of(self, ones: Counts, others: Counts) -> Mask:
        """Tell Maria from Mario, and Paula from Paul, even if the table has each only once."""
        is_masculine = self._ends_in_o[others] | (self._name.is_given_name[others] & ~self._ends_in_a[others])
        return (self._stems[ones] == self._stems[others]) & self._ends_in_a[ones] & is_masculine


def _is_among(pairs: Counts, count: int) -> Mask:
    is_among = np.zeros(count, bool)
    is_among[pairs] = True
    return is_among
