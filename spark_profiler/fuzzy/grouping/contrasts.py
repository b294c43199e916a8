"""In what way two values differ: by slips of the keys, or by a word or a number that names something else."""

from enum import IntFlag
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.fuzzy.kinds.names import Name
from spark_profiler.fuzzy.ragged import Weights, codes_of, cross_join
from spark_profiler.fuzzy.text import Texts
from spark_profiler.fuzzy.words import Vocabulary
from spark_profiler.model.value_kinds import Kinds

Contrasts = NDArray[np.uint8]
"""The `Contrast` flags of each pair of values."""

_OF_MEN, _OF_WOMEN, _OF_ANYONE = "mr sir lord herr", "mrs ms miss dame lady frau mme", "mx dr prof rev"
# The first of January often stands for a date that is not known.
_REAL_DATE = r"^\d{4}(?:01(?:0[2-9]|[1-3]\d)|(?:0[2-9]|1[0-2])[0-3]\d)\b"
_GENERATION_YEARS, _LABEL_LETTERS = 12, 2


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
    GENERATION = 64
    """Dates of birth lie so far apart that they may be those of a parent and a child."""
    UNLIKE = 128
    """A word that only one of the values has is not even spelled like any of the other's."""


class OddWords(NamedTuple):
    """The words that one side of some pairs of values has and the other lacks, beside the numbers of their pairs.

    A word `is_other` if nothing in the other record is a form of it. `closeness` is its similarity to the nearest
    word of the other value.
    """

    pairs: Counts
    words: Counts
    is_other: Mask
    closeness: Weights


def find_contrasts(left: OddWords, right: OddWords, vocabulary: Vocabulary, is_address: Mask) -> Contrasts:
    """Return the contrasts that the words of some pairs show. `is_address` marks the pairs of street addresses."""
    count = len(is_address)
    has_slip, has_word, has_number, has_label, has_unlike = [], [], [], [], []
    for pairs, words, is_other, closeness in (left, right):
        is_number = vocabulary.is_designation[words]
        has_label.append(
            _is_among(pairs[is_other & (is_number | (vocabulary.lengths[words] <= _LABEL_LETTERS))], count)
        )
        has_unlike.append(_is_among(pairs[is_other & (closeness == 0)], count))
        has_slip.append(_is_among(pairs[~is_other], count))
        has_word.append(_is_among(pairs[is_other & ~is_number], count))
        has_number.append(_is_among(pairs[is_other & is_number], count))
    ours, theirs = has_word[0] | has_number[0], has_word[1] | has_number[1]
    is_number = has_number[0] & has_number[1]
    is_word = (has_word[0] & has_word[1]) | (ours & theirs & ~is_number)
    # A flat or a side, such as 2, B or NW, makes another address. Without its Avenue it is the same one.
    is_cut_short = (ours != theirs) & is_address & ~has_label[0] & ~has_label[1]
    return (
        flag(Contrast.SLIP, has_slip[0] | has_slip[1] | is_cut_short)
        | flag(Contrast.WORD, is_word)
        | flag(Contrast.NUMBER, is_number)
        | flag(Contrast.ADDITION, (ours != theirs) & ~is_cut_short)
        | flag(Contrast.UNLIKE, has_unlike[0] | has_unlike[1])
    )


def flag(contrast: Contrast, is_set: Mask) -> Contrasts:
    return is_set * np.uint8(contrast.value)


def has_any(contrasts: Contrasts, wanted: Contrast) -> Mask:
    return contrasts & np.uint8(wanted.value) != 0


class GivenNames:
    """What a column of people's names knows about the words in which two of them differ."""

    def __init__(self, name: Name, vocabulary: Vocabulary) -> None:
        self._name, words, self._letters = name, name.texts.vocabulary, vocabulary.letters
        self._of_men, self._of_women = _is_listed(words, _OF_MEN), _is_listed(words, _OF_WOMEN)
        self._is_title = self._of_men | self._of_women | _is_listed(words, _OF_ANYONE)
        self._is_han = as_mask(pc.match_substring_regex(words, r"^\p{Han}"))
        self._ends_in_a = as_mask(pc.ends_with(words, "a"))
        self._stems = codes_of(pc.ascii_rtrim(words, "ao"))
        first, second = name.nth_words(0), name.nth_words(1)
        self._first_words = np.where((second >= 0) & np.append(self._is_title, False)[first], second, first)

    def compare(self, left: OddWords, right: OddWords, cells: tuple[Counts, Counts]) -> Counts:
        """Clear `is_other` for nicknames and titles, and return the pairs of `cells` with different given names."""
        width, is_listed = self._name.texts.width, self._name.is_given_name
        is_own = cells[0] % width == self._name.column
        ours, theirs = (np.flatnonzero(is_own[side.pairs]) for side in (left, right))
        ones, others = cross_join(left.pairs[ours], right.pairs[theirs])
        ones, others = ours[ones], theirs[others]
        a, b = left.words[ones], right.words[others]
        is_other_sex = self._is_feminine_of(a, b) | self._is_feminine_of(b, a)
        left.is_other[ones[is_other_sex]] = right.is_other[others[is_other_sex]] = True
        # Keys that are struck twice or out of order leave the same letters, as in Aira. But May is not Amy.
        is_scrambled = (self._letters[a] == self._letters[b]) & ~self._is_han[a]
        is_scrambled &= ~(is_listed[a] & is_listed[b]) & ~is_other_sex
        is_form = (self._name.credit(a, b) > 0) | is_scrambled
        left.is_other[ones[is_form]] = right.is_other[others[is_form]] = False

        for side, own in ((left, ours), (right, theirs)):
            side.is_other[own[self._is_title[side.words[own]]]] = False

        differ = np.ones(len(ones), bool)
        for side, some, own_cells in zip((left, right), (ones, others), cells, strict=True):
            words, first = side.words[some], self._first_words[own_cells[side.pairs[some]] // width]
            # A given name comes first, unless it follows a surname, as in Smith, John, and in Chinese.
            is_given = np.where(self._is_han[words], words != first, words == first)
            differ &= side.is_other[some] & (is_given | (is_listed[words] & ~is_listed[first]))
        are_spouses = (self._of_men[a] & self._of_women[b]) | (self._of_women[a] & self._of_men[b])
        return left.pairs[ones[differ | are_spouses]]

    def _is_feminine_of(self, ones: Counts, others: Counts) -> Mask:
        """Tell Maria from Mario, and Paula from Paul, even if the table has each only once."""
        return (self._stems[ones] == self._stems[others]) & self._ends_in_a[ones] & ~self._ends_in_a[others]


class BirthYears:
    """The years in the columns that hold dates of birth."""

    def __init__(self, texts: Texts, kinds: Kinds) -> None:
        columns = [column for column, kind in enumerate(kinds) if kind.is_birth]
        cells = np.arange(len(texts.cells)).reshape(-1, texts.width)[:, columns].ravel()
        cells = cells[as_mask(pc.match_substring_regex(texts.cells.take(cells), _REAL_DATE))]
        self._years = np.full(len(texts.cells), np.nan)
        self._years[cells] = pc.utf8_slice_codeunits(texts.cells.take(cells), 0, 4).cast(pa.int64()).to_numpy()

    def are_a_generation_apart(self, ones: Counts, others: Counts) -> Mask:
        return np.abs(self._years[ones] - self._years[others]) >= _GENERATION_YEARS


def _is_among(pairs: Counts, count: int) -> Mask:
    is_among = np.zeros(count, bool)
    is_among[pairs] = True
    return is_among


def _is_listed(words: pa.Array, listed: str) -> Mask:
    return as_mask(pc.is_in(words, pa.array(listed.split(), words.type)))
