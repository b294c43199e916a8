"""Numbers in text, which compare by their value and their order, and not by their letters.

Two members of a series, such as `Fund II` and `Fund III`, `Jr` and `Sr`, or `C` and `C#`, look almost alike, but
neither is a typo of the other. And 2020-01-02 is not 2020-02-01, although the two have the same words.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask, as_mask, byte_lengths, first_bytes, last_bytes
from spark_profiler.fuzzy.ragged import Weights, codes_of, expand_spans, sums, values_at
from spark_profiler.fuzzy.text import Texts

_CARDINALS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
    " eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
)
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth"
    " sixteenth seventeenth eighteenth nineteenth twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth"
    " ninetieth"
)
_ROMAN_TENS = ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc")
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN_NUMERALS = {_ROMAN_TENS[number // 10] + _ROMAN_UNITS[number % 10]: number for number in range(1, 100)}
SMALL_ROMAN_NUMERALS = [numeral for numeral, number in _ROMAN_NUMERALS.items() if number < 40]
"""Those that are written with i, v and x alone, in lower case."""

JUNIORS, SENIORS = ("jr", "jnr", "junior"), ("sr", "snr", "senior")

_IN_DIGITS = r"^\d+(?:\pL|bis|ter|quater)?$"
_ORDINAL_IN_DIGITS = r"^\d*(?:1st|2nd|3rd|\dth)$"
_SIGNS = r"^[-<>]|[-+#*]+$"
_HAN = 0.4  # Two Chinese characters that change positions are about as bad as a typo.

_VALUES = [str(number) for number in (*range(1, 20), *range(20, 100, 10))]
_NUMBERS_BY_WORD = {
    **dict.fromkeys(JUNIORS, "jr"),
    **dict.fromkeys(SENIORS, "sr"),
    **dict(zip(_CARDINALS.split(), _VALUES, strict=True)),
    **dict(zip(_ORDINALS.split(), _VALUES, strict=True)),
    # An L is an initial far more often than it is fifty.
    **{numeral: str(number) for numeral, number in _ROMAN_NUMERALS.items() if numeral != "l"},
}


class NumberWords:
    """The number or the sign that each word of a vocabulary stands for. The methods compare pairs of positions.

    A word `is_member` of a series if it is a number, has a sign, or is the stem of a word that has one.
    """

    def __init__(self, words: pa.Array) -> None:
        lower = pc.ascii_lower(words.cast(pa.string()))
        positions = pc.index_in(lower, pa.array(list(_NUMBERS_BY_WORD)))
        from_words = pa.array(list(_NUMBERS_BY_WORD.values())).take(positions)
        # A word's first and last bytes spare nearly all words the regexes.
        large, is_digits = lower.cast(pa.large_string()), as_mask(pc.ascii_is_decimal(lower))
        first, last = first_bytes(large), last_bytes(large)
        is_mixed = (first >= ord("0")) & (first <= ord("9")) & ~is_digits
        has_ending = _matches_among(is_mixed, lower, _ORDINAL_IN_DIGITS)
        digits = pc.ascii_ltrim(pc.if_else(has_ending, pc.ascii_rtrim(lower, "stndrh"), lower), "0")
        self._is_ordinal = as_mask(positions.is_valid()) | has_ending
        self._is_rank = self._is_ordinal | (is_digits & (byte_lengths(large) <= 2))
        self.is_number = self._is_ordinal | is_digits | _matches_among(is_mixed, lower, _IN_DIGITS)
        self._numbers = codes_of(pc.coalesce(from_words, digits))
        self._words = self._stems = codes_of(lower)
        is_signed = np.isin(first, list(b"-<>")) | np.isin(last, list(b"-+#*"))
        if is_signed.any():
            stems = pc.replace_substring_regex(lower.filter(pa.array(is_signed)), _SIGNS, "")
            self._stems = codes_of(pc.replace_with_mask(lower, pa.array(is_signed), stems))
        self.is_member = self.is_number | np.isin(self._stems, self._stems[is_signed])

    def is_same_number(self, left: Counts, right: Counts) -> Mask:
        """Whether the words spell one number, as `2`, `02`, `II` and `second` do."""
        return self._are_numbers(left, right) & (self._numbers[left] == self._numbers[right])

    def is_other_number(self, left: Counts, right: Counts) -> Mask:
        return self._are_numbers(left, right) & (self._numbers[left] != self._numbers[right])

    def is_other_ordinal(self, left: Counts, right: Counts) -> Mask:
        """Whether the numbers differ, and one is an ordinal. A slip of one key changes a digit, but hardly these."""
        are_ranks = self._is_rank[left] & self._is_rank[right]  # A year and the 4th may be one conference.
        return self.is_other_number(left, right) & are_ranks & (self._is_ordinal[left] | self._is_ordinal[right])

    def has_other_sign(self, left: Counts, right: Counts) -> Mask:
        """Whether the words differ only in their signs, as `C`, `C#` and `C++` do."""
        return (self._stems[left] == self._stems[right]) & (self._words[left] != self._words[right])

    def _are_numbers(self, left: Counts, right: Counts) -> Mask:
        return self.is_number[left] & self.is_number[right]


def _matches_among(is_tried: Mask, words: pa.Array, regex: str) -> Mask:
    found = np.zeros(len(words), bool)
    found[is_tried] = as_mask(pc.match_substring_regex(words.filter(pa.array(is_tried)), regex))
    return found


class NumberOrder:
    """The words of each cell that are all digits, in their order. Chinese characters, each a word, count too."""

    def __init__(self, texts: Texts, weights: Weights) -> None:
        is_number = as_mask(pc.utf8_is_digit(texts.vocabulary))
        is_han = as_mask(pc.match_substring_regex(texts.vocabulary, r"^\p{Han}"))
        positions = np.flatnonzero((is_number | is_han)[texts.sequence])
        self._texts, self._weights = texts, weights * np.where(is_han, _HAN, 1)
        self._words = texts.sequence[positions]
        self._counts = np.bincount(texts.word_cells[positions], minlength=len(texts.cells))
        self._starts = np.cumsum(self._counts) - self._counts
        self._values = codes_of(pc.ascii_ltrim(texts.vocabulary, "0"))[self._words]
        self._offsets = positions - (np.cumsum(texts.cell_sizes) - texts.cell_sizes)[texts.word_cells[positions]]

    def differ_in_place(self, ones: Counts, others: Counts) -> Mask:
        """Mark the pairs of cells in which one number stands where the other has another.

        `1 Mill Road Flat 3` is neither `3 Mill Road Flat 1` nor `3 Mill Road`, but it is `Flat 3, 1 Mill Road`.
        """
        counts = self._counts[ones], self._counts[others]
        pairs, left = expand_spans(self._starts[ones], np.minimum(*counts))
        right = expand_spans(self._starts[others], np.minimum(*counts))[1]
        has_moved = sums(pairs, self._offsets[left] != self._offsets[right], len(ones)) > 0
        return (sums(pairs, self._values[left] != self._values[right], len(ones)) > 0) & ~has_moved

    def misplaced(self, ones: Counts, others: Counts) -> Weights:
        """For pairs of cells with equally many numbers, sum the weights of the numbers that changed places."""
        counts = self._counts[ones]
        counts = np.where((counts > 1) & (counts == self._counts[others]), counts, 0)
        pairs, left = expand_spans(self._starts[ones], counts)
        a, b = self._words[left], self._words[expand_spans(self._starts[others], counts)[1]]
        differing = np.flatnonzero(a != b)
        pairs, a, b, sets = pairs[differing], a[differing], b[differing], self._texts.cell_words
        is_moved = values_at(sets, others[pairs], a) + values_at(sets, ones[pairs], b) > 0
        return sums(pairs, is_moved * np.minimum(self._weights[a], self._weights[b]), len(ones))
