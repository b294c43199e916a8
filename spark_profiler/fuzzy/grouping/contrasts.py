"""In what way two values differ: by slips of the keys, or by a word or a number that names something else."""

from collections.abc import Sequence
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
from spark_profiler.fuzzy.words import ABBREVIATED, MIN_WORD_SIMILARITY, Vocabulary
from spark_profiler.model.value_kinds import BIRTH_YEAR, Kinds

Contrasts = NDArray[np.uint16]
"""The `Contrast` flags of each pair of values."""

_OF_MEN, _OF_WOMEN, _OF_ANYONE = "mr sir lord herr", "mrs ms miss dame lady frau mme", "mx dr prof rev"
# The first of January often stands for a date that is not known.
_REAL_DATE = r"^\d{4}(?:01(?:0[2-9]|[1-3]\d)|(?:0[2-9]|1[0-2])[0-3]\d)\b|^(?:19|20)\d\d$"
_REAL_AGE = r"^(?:[1-9]|[1-8]\d|9[0-8])$"  # An unknown age is often given as 0 or 99.
_GENERATION_YEARS = 12  # No parent is younger than this, and a wrong decade is a common slip.
_LABEL_LETTERS = 2  # A word this short labels a flat or a side, as B and NW do.
_ONE_SLIP = 1.1  # One slip spoils at most this many letters of a word, with room for errors of rounding.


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
    """Dates of birth lie so far apart that they may be a parent's and a child's, or only one name has a Jr."""
    UNLIKE = 128
    """A word that only one of the values has is not even spelled like any of the other's."""
    GARBLED = 256
    """Two names have nearly the same letters, and one is unknown, so it may be the other with several slips."""
    RESPELT = 512
    """A word would be the other value's only after several slips, as `Menorca` would be `Majorca`."""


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
    has_slip, has_word, has_number, has_label, has_unlike, has_respelt = [], [], [], [], [], []
    for pairs, words, is_other, closeness in (left, right):
        is_number = vocabulary.is_designation[words]
        has_label.append(
            _is_among(pairs[is_other & (is_number | (vocabulary.lengths[words] <= _LABEL_LETTERS))], count)
        )
        has_unlike.append(_is_among(pairs[is_other & (closeness == 0)], count))
        has_slip.append(_is_among(pairs[~is_other], count))
        is_far = (closeness >= MIN_WORD_SIMILARITY) & (closeness != ABBREVIATED)
        is_far &= (1 - closeness) * vocabulary.lengths[words] > _ONE_SLIP
        has_respelt.append(_is_among(pairs[is_far], count))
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
        | flag(Contrast.RESPELT, has_respelt[0] & has_respelt[1])
    )


def flag(contrast: Contrast, is_set: Mask) -> Contrasts:
    return is_set * np.uint16(contrast.value)


def has_any(contrasts: Contrasts, wanted: Contrast) -> Mask:
    return contrasts & np.uint16(wanted.value) != 0


class GivenNames:
    """What a column of people's names knows about the words in which two of them differ."""

    def __init__(self, name: Name, vocabulary: Vocabulary) -> None:
        self._name, words, self._letters = name, name.texts.vocabulary, vocabulary.letters
        self._of_men, self._of_women = _is_listed(words, _OF_MEN), _is_listed(words, _OF_WOMEN)
        self._is_title = self._of_men | self._of_women | _is_listed(words, _OF_ANYONE)
        self._is_han = as_mask(pc.match_substring_regex(words, r"^\p{Han}"))
        self._ends_in_a = as_mask(pc.ends_with(words, "a"))
        self._stems = codes_of(pc.ascii_rtrim(words, "ao"))
        self._rhymes, self._is_known = codes_of(pc.utf8_replace_slice(words, 0, 1, "")), vocabulary.is_known
        first, second = name.nth_words(0), name.nth_words(1)
        self._first_words = np.where((second >= 0) & np.append(self._is_title, False)[first], second, first)

    def compare(self, left: OddWords, right: OddWords, cells: tuple[Counts, Counts]) -> Contrasts:
        """Clear `is_other` for nicknames and titles, and return the contrasts of given names in the pairs of cells."""
        width, is_listed = self._name.texts.width, self._name.is_given_name
        is_own = cells[0] % width == self._name.column
        ours, theirs = (np.flatnonzero(is_own[side.pairs]) for side in (left, right))
        ones, others = cross_join(left.pairs[ours], right.pairs[theirs])
        ones, others = ours[ones], theirs[others]
        a, b = left.words[ones], right.words[others]
        is_other_sex = self._is_feminine_of(a, b) | self._is_feminine_of(b, a)
        # Twins often have names that rhyme, and the first letter is the one that people mistype least.
        is_other = is_other_sex | ((self._rhymes[a] == self._rhymes[b]) & (self._is_known[a] == self._is_known[b]))
        left.is_other[ones[is_other]] = right.is_other[others[is_other]] = True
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
        are_real = is_other_sex | self._is_han[a] | (self._is_known[a] & self._is_known[b])
        may_be_garbled = ~are_real & self._have_similar_letters(a, b)
        is_any, is_firm = (
            _is_among(left.pairs[ones[some | are_spouses]], len(is_own)) for some in (differ, differ & ~may_be_garbled)
        )
        return flag(Contrast.GIVEN_NAME, is_any) | flag(Contrast.GARBLED, is_any & ~is_firm)

    def _have_similar_letters(self, ones: Counts, others: Counts) -> Mask:
        """Whether neither word has more than one letter that the other lacks, as in Hnry and Henr."""
        ours, theirs = self._letters[ones] & ~self._letters[others], self._letters[others] & ~self._letters[ones]
        return (ours & (ours - 1) == 0) & (theirs & (theirs - 1) == 0)

    def _is_feminine_of(self, ones: Counts, others: Counts) -> Mask:
        """Tell Maria from Mario, and Paula from Paul, even if the table has each only once."""
        return (self._stems[ones] == self._stems[others]) & self._ends_in_a[ones] & ~self._ends_in_a[others]


class Generations:
    """What tells a parent from a child of the same name: their ages or years of birth, and a suffix such as Jr."""

    def __init__(self, texts: Texts, kinds: Kinds, names: Sequence[Name]) -> None:
        self._width, self._is_name = texts.width, np.isin(np.arange(texts.width), [name.column for name in names])
        self._is_descendant = np.logical_or.reduce([np.zeros(len(texts), bool), *(one.is_descendant for one in names)])
        births = [column for column, kind in enumerate(kinds) if kind.is_birth or kind.form == BIRTH_YEAR]
        ages = [column for column, kind in enumerate(kinds) if kind.is_age]
        self._years, self._is_age = np.full(len(texts.cells), np.nan), np.isin(np.arange(texts.width), ages)
        for columns, regex in (births, _REAL_DATE), (ages, _REAL_AGE):
            cells = np.arange(len(texts.cells)).reshape(-1, texts.width)[:, columns].ravel()
            cells = cells[as_mask(pc.match_substring_regex(texts.cells.take(cells), regex))]
            self._years[cells] = pc.utf8_slice_codeunits(texts.cells.take(cells), 0, 4).cast(pa.int64()).to_numpy()

    def differ(self, ones: Counts, others: Counts, is_unlike: Mask) -> Mask:
        """Mark the pairs of cells that show two generations. Dates count only if they are too unlike for a slip."""
        has_one_suffix = self._is_descendant[ones // self._width] != self._is_descendant[others // self._width]
        are_far_apart = np.abs(self._years[ones] - self._years[others]) >= _GENERATION_YEARS
        columns = ones % self._width
        return (are_far_apart & (is_unlike | self._is_age[columns])) | (has_one_suffix & self._is_name[columns])


def _is_among(pairs: Counts, count: int) -> Mask:
    is_among = np.zeros(count, bool)
    is_among[pairs] = True
    return is_among


def _is_listed(words: pa.Array, listed: str) -> Mask:
    return as_mask(pc.is_in(words, pa.array(listed.split(), words.type)))
