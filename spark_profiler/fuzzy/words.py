"""The similarity of words as typos or abbreviations, and the alignment of the words in which two records differ."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.fuzzy.numbers import NumberWords
from spark_profiler.fuzzy.ragged import Weights, codes_of, cross_join, sums, top_k
from spark_profiler.fuzzy.text import code_points

MAX_IF_UNEQUAL = 0.9999
"""The highest similarity of texts that differ, since 1 is kept for those that are equal."""

MIN_WORD_SIMILARITY = 0.6
"""Words that are less alike than this are no typos of each other."""

ABBREVIATED = 0.7
"""The similarity of a word and its abbreviation."""

_MAX_UNMATCHED = 10  # Only this many words on each side of a pair are aligned, the rarest first.
_INITIAL = 0.4  # An initial fits many more words than an abbreviation does, so it is less similar.
_MISTYPED_NUMBER = 0.6  # A long number with one slip gets no more than the worst typo, since it may be another number.
_SAME_NUMBER = 0.9  # II and 2 are one number, but the record that also spells it alike should win.
_LETTER_BITS = 61  # The set of a word's letters is kept in this many bits.
_SHORTEST_STEM = 3  # A shorter beginning of a word counts as its initial.
_ABBREVIATION_LETTERS = 4  # Few abbreviations are longer than Blvd.
_LEAST_MISTYPED_DIGITS = 5  # Shorter numbers, such as years and house numbers, nearly all have real neighbours.
_SHORTENED = 2 / 3  # Corp is short for corporation, but Paul is not for Paula.
# Even the likeliest typo of a word has less than this share of its uses. Long words are misspelt more often, and
# seldom have a real word beside them.
_TYPOS_PER_USE, _TYPOS_PER_LONG_USE, _LONG_WORD = 0.01, 0.1, 8
_SIZES = r"^(?:x{0,4}[sl]|m)$"
# People write these in each other's place, so they contradict nothing.
_MINOR_WORDS = (
    "the and of for at in on inc incorporated corp corporation co company ltd limited llc llp lp plc gmbh ag sa bv"
)

Unmatched = tuple[Counts, Counts]
"""The words that one side of a pair has and the other lacks, beside the sorted numbers of their pairs."""


class Counterparts(NamedTuple):
    """How well the other side of each pair accounts for one side's unmatched words.

    `similarity` is that of each word to the nearest one on the other side. `is_number` marks the words that have a
    digit, and those that another member of their series has replaced.
    """

    similarity: Weights
    is_number: Mask


class Alignment(NamedTuple):
    """The counterparts of both sides' words, and the `distinct` pairs, which are two members of a series.

    `is_other` marks each side's words of which the other side has no typo or abbreviation. However alike they look,
    two numbers are not that, and nor are two words that are both in use.
    """

    left: Counterparts
    right: Counterparts
    distinct: Counts
    is_other: tuple[Mask, Mask]


class Vocabulary:
    """The distinct words of some records, none of them empty. The methods take their positions.

    `uses` counts the records that have each word, and is 0 where those are too few to show that it is no typo. A word
    that `is_listed` in a dictionary needs no such proof, and either kind `is_known`. A word `is_designation` if it is
    a number, a code or a size.
    """

    def __init__(self, words: pa.Array, uses: Weights | None = None, is_listed: Mask | None = None) -> None:
        self._uses = np.zeros(len(words)) if uses is None else uses
        self._is_listed = np.zeros(len(words), bool) if is_listed is None else is_listed
        self.is_known = self._is_listed | (self._uses > 0)
        self._words = words.to_numpy(zero_copy_only=False)
        codes, self.lengths = code_points(words)
        ends = np.cumsum(self.lengths)
        self._first, self._last = codes[ends - self.lengths], codes[ends - 1]
        self.letters = np.bitwise_or.reduceat(1 << codes % _LETTER_BITS, ends - self.lengths)
        self.has_digit = as_mask(pc.match_substring_regex(words, r"\p{Nd}"))
        numbered = np.flatnonzero(self.has_digit)
        self._digits = np.full(len(words), -1)
        digits = pc.replace_substring_regex(words.take(numbered), r"\P{Nd}+", "")
        self._digits[numbered] = codes_of(digits)
        self._digit_counts = np.zeros(len(words), np.int64)
        self._digit_counts[numbered] = pc.utf8_length(digits).to_numpy()
        self._is_number = as_mask(pc.utf8_is_digit(words))
        self._is_model = self.has_digit & (self._first > ord("9"))
        self._series = NumberWords(words)
        self.is_in_series = self._series.is_member
        lower = pc.ascii_lower(words)
        self.is_minor = as_mask(pc.is_in(lower, pa.array(_MINOR_WORDS.split(), words.type)))
        self._is_size = as_mask(pc.match_substring_regex(lower, _SIZES))
        self.is_designation = self.has_digit | self._series.is_number | self._is_size
        self._is_stray = (self.lengths <= _ABBREVIATION_LETTERS) & ~self.is_known & ~self.is_designation
        may_be_plural = (self.lengths > _ABBREVIATION_LETTERS) & ~self.has_digit
        self._singulars = codes_of(pc.if_else(may_be_plural, pc.ascii_rtrim(lower, "s"), lower))

    def align(self, left: Unmatched, right: Unmatched, weights: Weights, width: int) -> Alignment:
        """Find the most similar word on the other side for each unmatched word, in records of `width` columns."""
        rarest = [self._rarest(*side, weights) for side in (left, right)]
        ones, others = cross_join(left[0][rarest[0]], right[0][rarest[1]])
        ones, others = rarest[0][ones], rarest[1][others]
        a, b = left[1][ones], right[1][others]
        # Words that differ at both ends are two edits apart at least, and most pairs of words are such.
        is_near = (self._first[a] == self._first[b]) | (self._last[a] == self._last[b])
        members = np.flatnonzero(self.is_in_series[a] & self.is_in_series[b])
        is_near[members] |= self._series.is_same_number(a[members], b[members])
        near = np.flatnonzero(is_near)
        similarity = self.similarity(a[near], b[near])
        found = np.zeros(len(left[0])), np.zeros(len(right[0]))
        np.maximum.at(found[0], ones[near], similarity)
        np.maximum.at(found[1], others[near], similarity)
        forms = near[self._are_forms(a[near], b[near], similarity)]
        is_other = ~self.is_minor[left[1]], ~self.is_minor[right[1]]
        is_other[0][ones[forms]] = is_other[1][others[forms]] = False

        lost = members[(found[0][ones[members]] == 0) & (found[1][others[members]] == 0)]
        ones, others, a, b = ones[lost], others[lost], a[lost], b[lost]
        is_other_member = self._series.is_other_ordinal(a, b) | self._series.has_other_sign(a, b)
        is_number = self.has_digit[left[1]], self.has_digit[right[1]]
        is_number[0][ones[is_other_member]] = is_number[1][others[is_other_member]] = True
        # Where other words are replaced too, as in the address of someone who moved, the number proves nothing.
        pairs = left[0][ones]
        lost_words, lost_numbers = [], []
        for (owners, words), nearest in zip((left, right), found, strict=True):
            lost_words.append(sums(owners, nearest == 0)[pairs])
            lost_numbers.append(sums(owners, (nearest == 0) & self._series.is_number[words])[pairs])
        # Two number words may be one number, as twenty-first is 21st.
        is_only_change = (np.minimum(*lost_words) == 1) & (np.maximum(*lost_numbers) <= 1)
        if width == 1:  # No other column can show that a number was only mistyped.
            is_other_member |= self._series.is_other_number(a, b)
        ours, theirs = map(Counterparts, found, is_number)
        return Alignment(ours, theirs, pairs[is_only_change & is_other_member], is_other)

    def similarity(self, left: Counts, right: Counts) -> Weights:
        """Score pairs of words from 0 to 1. Another digit makes another number, so only a long one can be mistyped."""
        ones, others = self._words[left], self._words[right]
        shorter, longer = (pick(self.lengths[left], self.lengths[right]) for pick in (np.minimum, np.maximum))
        edits = cpdist(ones, others, scorer=OSA.distance)
        typo = np.where(edits <= (1 - MIN_WORD_SIMILARITY) * longer, 1 - edits / longer, 0)
        is_cut = cpdist(ones, others, scorer=Prefix.similarity) == shorter
        has_ends = (self._first[left] == self._first[right]) & (self._last[left] == self._last[right]) & (shorter > 1)
        is_abbreviated = (is_cut & (shorter >= _SHORTEST_STEM)) | (has_ends & (edits == longer - shorter))
        similarity = np.maximum(typo, np.where(is_abbreviated, ABBREVIATED, is_cut * _INITIAL))
        is_numeric = (self.has_digit[left] & self.has_digit[right]) | self._is_number[left] | self._is_number[right]
        digits = np.maximum(self._digit_counts[left], self._digit_counts[right])
        mistyped = np.where((edits == 1) & (np.minimum(shorter, digits) >= _LEAST_MISTYPED_DIGITS), _MISTYPED_NUMBER, 0)
        has_other_digits = is_numeric & (self._digits[left] != self._digits[right])
        series = self._series
        return np.select(
            [
                series.is_same_number(left, right) & (edits > 0),
                has_other_digits,
                series.is_other_number(left, right) | series.has_other_sign(left, right),
            ],
            [_SAME_NUMBER, mistyped, 0],
            similarity,
        )

    def _are_forms(self, left: Counts, right: Counts, similarity: Weights) -> Mask:
        """Tell which pairs of words are one word, of which one side has a typo, a short form or the plural."""
        shorter, longer = (pick(self.lengths[left], self.lengths[right]) for pick in (np.minimum, np.maximum))
        rarer, commoner = (pick(self._uses[left], self._uses[right]) for pick in (np.minimum, np.maximum))
        are_listed, begin_alike = (
            self._is_listed[left] & self._is_listed[right],
            self._first[left] == self._first[right],
        )
        typos_per_use = np.where(shorter < _LONG_WORD, _TYPOS_PER_USE, _TYPOS_PER_LONG_USE)
        are_in_use = (rarer > typos_per_use * commoner) | are_listed
        is_shortened = begin_alike & (shorter < _SHORTENED * longer)
        is_plural = (self._singulars[left] == self._singulars[right]) & ~are_listed
        # A slip leaves little of an abbreviation, as in Bkl for Black.
        is_garbled = begin_alike & (self._is_garbled(left, right) | self._is_garbled(right, left))
        are_numbers = self.has_digit[left] & self.has_digit[right] & (self._digits[left] != self._digits[right])
        # The next model has another letter, and is as rare as this one.
        are_numbers |= self._is_model[left] & self._is_model[right] & (commoner == 0)
        # The letters that begin a model's code, as NP does NPFH70, begin those of its whole series.
        is_series = is_shortened & (self.has_digit[left] != self.has_digit[right])
        are_numbers |= is_series & (self._is_model[left] | self._is_model[right])
        are_sizes = self._is_size[left] & self._is_size[right]
        is_form = np.where(similarity > 0, ~are_in_use | is_shortened | is_plural, is_garbled)
        return (is_form & ~are_numbers & ~are_sizes) | self._series.is_same_number(left, right)

    def _is_garbled(self, strays: Counts, words: Counts) -> Mask:
        has_its_letters = self.letters[strays] & ~self.letters[words] == 0
        return self._is_stray[strays] & (self._uses[words] > 0) & has_its_letters

    def _rarest(self, pairs: Counts, words: Counts, weights: Weights) -> Counts:
        is_crowded = np.bincount(pairs)[pairs] > _MAX_UNMATCHED
        crowded = np.flatnonzero(is_crowded)
        is_crowded[crowded[top_k(pairs[crowded], -weights[words[crowded]], _MAX_UNMATCHED)]] = False
        return np.flatnonzero(~is_crowded)
