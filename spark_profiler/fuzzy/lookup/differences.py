"""The words in which the two records of a lookup's pairs differ, and what those say."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping.contrasts import Contrast, GivenNames, OddWords
from spark_profiler.fuzzy.kinds.columns import KindColumns
from spark_profiler.fuzzy.kinds.dates import count_other_digits
from spark_profiler.fuzzy.numbers import NumberOrder
from spark_profiler.fuzzy.ragged import Weights, cross_join, entries, sums, values_at
from spark_profiler.fuzzy.text import Texts
from spark_profiler.fuzzy.words import MIN_WORD_SIMILARITY, Counterparts, Unmatched, Vocabulary
from spark_profiler.model.value_kinds import ColumnKind, Kinds

# A word is found this far if the other side spaces it differently, or has only its initials, which are less sure.
_RUN_TOGETHER, _ACRONYM = 0.9, 0.8
ONE_RECORD = 1.5
"""The sketch blurs its counts, so a count of up to this much stands for one record."""

_NAME_KINDS = ("name", "company")
_CONTACT_KINDS = ("phone", "email")
_IDENTIFYING_KINDS = (*_NAME_KINDS, *_CONTACT_KINDS)
_GENERATION, _MOST_SLIPS = 12_00_00, 2  # A date is a number of eight digits, so this is twelve years.
_AN_ID = r"(?:\d\D*){6}"  # A postcode has fewer digits.
_A_LETTER = r"^[A-Za-z]$"  # A letter by itself is a label, as in Flat B and Vitamin D.
_A_YEAR = r"^(?:1[5-9]|20)\d\d$"
_OFTEN_MISTYPED_KINDS = ("code", "phone", "date", "email")
_RARE_COUNT, _RARE_SHARE = 2.5, 0.02  # A rare value has two records at most. In a short list, no count shows that.
_MOST_NUMBERS = 2  # A house and a flat. More than these are the figures of two descriptions.


class _Side(NamedTuple):
    """One side's `records`, and those of their `words` that the other side lacks, beside their `pairs` and `columns`.

    A word is `found` as far as the other side has a form of it. It `is_other` if it is no typo of anything there.
    """

    records: Counts
    pairs: Counts
    words: Counts
    columns: Counts
    found: Weights
    is_number: Mask
    is_other: Mask

    def odd_words(self, column: int) -> OddWords:
        own = np.flatnonzero(self.columns == column)
        return OddWords(self.pairs[own], self.words[own], self.is_other[own], self.found[own])


class Differences:
    """The differences between inputs and reference records, whose columns are of these kinds.

    Each method gives a figure for each pair. The `distinct` pairs are two members of a series.
    """

    def __init__(self, texts: Texts, left: Counts, right: Counts, frequencies: TermFrequencies, kinds: Kinds) -> None:
        self._texts, self._frequencies, self._count = texts, frequencies, len(left)
        kinds = kinds or [ColumnKind()] * texts.width
        self._kinds = np.array([kind.name for kind in kinds])
        self._is_birth = np.array([kind.is_birth for kind in kinds])
        self._names = KindColumns([kind if kind.name == "name" else ColumnKind() for kind in kinds], texts).names
        self._weights, counts = frequencies.weights(texts.word_hashes), frequencies.counts(texts.word_hashes)
        noise = frequencies.noise
        # The record that alone has a word may be the true match, which must not speak against its own decoys.
        self._is_known = counts > ONE_RECORD + noise
        self._vocabulary = Vocabulary(texts.vocabulary, counts * (counts > noise))
        self._masses = (texts.words @ self._weights).clip(min=1)
        common = texts.words[left].multiply(texts.words[right])
        unmatched = entries(texts.words[left] - common), entries(texts.words[right] - common)
        alignment = self._vocabulary.align(*unmatched, self._weights, texts.width)
        aliases = self._find_aliases(unmatched, left, right)
        self._ours = self._side(left, unmatched[0], aliases[0], alignment.left, alignment.is_other[0])
        self._theirs = self._side(right, unmatched[1], aliases[1], alignment.right, alignment.is_other[1])
        self._sides = self._ours, self._theirs
        self.distinct, self.input_weight = alignment.distinct, self._masses[left]

        self._cells = texts.cells_of(left), texts.cells_of(right)
        is_filled = (texts.cell_sizes[cells].reshape(-1, texts.width) > 0 for cells in self._cells)
        self._is_compared = np.logical_and(*is_filled)
        are_equal = np.equal(*(texts.cell_hashes[cells] for cells in self._cells)).reshape(-1, texts.width)
        self._is_equal = are_equal & self._is_compared
        is_letter = as_mask(pc.match_substring_regex(texts.vocabulary, _A_LETTER))
        self._is_designation = self._vocabulary.is_designation | is_letter
        self._other_numbers = [self._count_others(side, self._is_designation) for side in self._sides]
        self._other_words = [self._count_others(side, ~self._is_designation) for side in self._sides]
        self._others = [numbers + words for numbers, words in zip(self._other_numbers, self._other_words, strict=True)]
        self._has_replacement = np.minimum(*self._others) > 0
        self._has_replaced_number = np.minimum(*self._other_numbers) > 0
        self._has_replaced_word = np.minimum(*self._other_words) > 0

    def coverages(self, weights: Weights | None = None) -> list[Weights]:
        """Return the share of each side's words that the other side has, under these weights or the usual ones."""
        weights = self._weights if weights is None else weights
        masses, shares = self._texts.words @ weights, []
        for side in self._sides:
            lost = sums(side.pairs, weights[side.words] * (1 - side.found), self._count)
            shares.append((masses[side.records] - lost).clip(min=0) / masses[side.records].clip(min=1))
        return shares

    def lost_numbers(self) -> Weights:
        """Return the share that each side has of numbers which the other lacks."""
        return np.minimum(*(self._share(side, (1 - side.found) * side.is_number) for side in self._sides))

    def moved_numbers(self) -> Weights:
        """Return the share of numbers that both sides have, but in another order."""
        moved = NumberOrder(self._texts, self._weights).misplaced(*self._cells).reshape(-1, self._texts.width)
        return moved.sum(axis=1) / np.maximum(*(self._masses[side.records] for side in self._sides))

    def replaced_numbers(self, only_known: bool = False) -> Weights:
        """Return the share of the columns in which a number, a code or a size stands for another."""
        is_replaced = self._has_replaced_number
        if only_known:
            is_replaced = is_replaced & (self._count_others(self._ours, self._is_designation & self._is_known) > 0)
        return is_replaced.sum(axis=1) / self._is_compared.sum(axis=1).clip(min=1)

    def is_a_year_apart(self) -> Mask:
        """Whether the only numbers that differ are two years in a row. Sources often date one thing so."""
        is_year = as_mask(pc.match_substring_regex(self._texts.vocabulary, _A_YEAR))
        years = pc.if_else(is_year, self._texts.vocabulary, "0").cast(pa.int64()).to_numpy()
        ours, theirs = (sums(side.pairs, years[side.words], self._count) for side in self._sides)
        has_one_each = np.maximum(*(numbers.sum(axis=1) for numbers in self._other_numbers)) == 1
        return has_one_each & (np.abs(ours - theirs) == 1)

    def conflicts(self) -> Counts:
        return self._has_replacement.sum(axis=1)

    def unlike_columns(self) -> Weights:
        """Return the share of the columns that identify something, and whose two values have nothing in common.

        A phone or a date is one word, so its share of the words says too little.
        """
        ours, sizes = self._ours, self._texts.cell_sizes[self._cells[0]].reshape(-1, self._texts.width)
        cells = (ours.pairs * self._texts.width + ours.columns)[ours.found == 0]
        is_lost = np.bincount(cells, minlength=sizes.size).reshape(sizes.shape) == sizes
        is_unlike = is_lost & self._is_compared & np.isin(self._kinds, [*_IDENTIFYING_KINDS, *_OFTEN_MISTYPED_KINDS])
        return is_unlike.sum(axis=1) / self._is_compared.sum(axis=1).clip(min=1)

    def rare_value_agrees(self) -> Mask:
        agrees = self._is_equal & self._is_rare() & np.isin(self._kinds, [*_NAME_KINDS, "text"])
        return _in_any_column(agrees) & (self._texts.width > 1)

    def is_identified(self) -> Mask:
        """Whether the whole name is equal, and so is a phone, an e-mail address or a date of birth."""
        is_name = np.isin(self._kinds, _NAME_KINDS)
        has_same_name = ~_in_any_column(is_name & ~self._is_equal) & is_name.any()
        return has_same_name & _in_any_column(self._is_equal & (np.isin(self._kinds, _CONTACT_KINDS) | self._is_birth))

    def is_other_generation(self) -> Mask:
        """Whether the dates of birth lie many years and several slips apart, and no e-mail address or id is equal.

        A parent and a child may share their name, their home and their phone.
        """
        texts, differ = self._texts, np.zeros(self._count, bool)
        if not self._is_birth.any():
            return differ
        is_day = as_mask(pc.match_substring_regex(texts.cells, r"^\d{8}$"))
        days = pc.if_else(is_day, texts.cells, "0").cast(pa.int64()).to_numpy()
        for column in np.flatnonzero(self._is_birth):
            ours, theirs = (days[cells[column :: texts.width]] for cells in self._cells)
            slips = count_other_digits(ours, theirs)
            differ |= (np.minimum(ours, theirs) > 0) & (np.abs(ours - theirs) >= _GENERATION) & (slips > _MOST_SLIPS)
        return differ & ~self._has_equal_id

    def given_names_differ(self) -> Mask:
        """Whether two people have other given names, by the rules of grouping, and no e-mail address or id is equal."""
        differ = np.zeros(self._count, bool)
        for name in self._names:
            ours, theirs = (side.odd_words(name.column) for side in self._sides)
            ones, others = (cells[name.column :: self._texts.width] for cells in self._cells)
            differ |= GivenNames(name, self._vocabulary).compare(ours, theirs, (ones, others)) == Contrast.GIVEN_NAME
        return differ & ~self._has_equal_id if differ.any() else differ

    def is_other_relative(self) -> Mask:
        """Whether one well-known given name stands for quite another, and no id or date of birth is equal.

        A couple may share their home, their phone and even an e-mail address that has the name of one of them.
        """
        differ = np.zeros(self._count, bool)
        records = self._ours.records, self._theirs.records
        for name in self._names:
            ours, theirs = (name.nth_words(0)[side] for side in records)
            is_listed = np.append(name.is_given_name, False)  # An empty value has the position -1.
            pairs = np.flatnonzero(is_listed[ours] & is_listed[theirs] & (ours != theirs))
            ours, theirs = ours[pairs], theirs[pairs]
            is_other = (name.credit(ours, theirs) == 0) & (self._vocabulary.similarity(ours, theirs) == 0)
            # Some people go by their middle name, and some lists put the surname first.
            is_other &= ~self._is_in_names(records[1][pairs], ours) & ~self._is_in_names(records[0][pairs], theirs)
            differ[pairs[is_other]] = True
        if not differ.any():
            return differ
        return differ & ~_in_any_column(self._is_equal & (self._is_id | self._is_birth))

    def names_differ(self) -> Mask:
        """Whether anything stands for something else in a name. That may look like a number, as Li and Xi do."""
        return _in_any_column(self._has_replacement & np.isin(self._kinds, _NAME_KINDS))

    def has_other_word(self) -> Mask:
        return _in_any_column((np.maximum(*self._others) > 0) & self._is_compared)

    def adds_known_word(self) -> Mask:
        return _in_any_column(self._count_others(self._theirs, self._is_known) > 0)

    def unexplained(self) -> Weights:
        return self._share(self._ours, self._ours.is_other)

    def lacks_known_word(self) -> Mask:
        return _in_any_column(self._count_others(self._ours, self._is_known) > 0)

    def contradiction(self) -> Weights:
        """Return the share of the words that are replaced by quite different ones."""
        shares = []
        for side in self._sides:
            is_faint = np.isclose(side.found, MIN_WORD_SIMILARITY)  # So low a similarity is that of north and south.
            # A long number with one wrong digit has it too, which other columns can bear out.
            if self._texts.width > 1:
                is_faint &= ~side.is_number
            shares.append(self._share(side, ((side.found == 0) | is_faint) & ~self._vocabulary.is_minor[side.words]))
        return np.minimum(*shares)

    def is_next_door(self) -> Mask:
        """Whether one house number, size or model number stands for another, and nothing shows that to be a slip.

        Only another column can: a name, a phone, or a phrase that hardly any other reference record has.
        """
        # An address may gain a word, such as its district. Other records that do are two descriptions, with own codes.
        has_no_other_word = ~np.maximum(*self._other_words).any(axis=1, keepdims=True)
        has_same_words = np.where(self._kinds == "address", ~self._has_replaced_word, has_no_other_word)
        is_only_change = (np.maximum(*self._other_numbers) <= _MOST_NUMBERS) & has_same_words
        is_next = self._has_replaced_number & is_only_change
        if self._texts.width > 1:
            is_next &= ~np.isin(self._kinds, _OFTEN_MISTYPED_KINDS)
        is_phrase = self._texts.cell_sizes[self._cells[1]].reshape(-1, self._texts.width) > 1  # A village is rare too.
        identifies = np.isin(self._kinds, _IDENTIFYING_KINDS) | (self._is_rare() & is_phrase & (self._kinds == "text"))
        agrees = self._is_compared & ~self._has_replaced_word & (np.maximum(*self._other_numbers) == 0)
        return _in_any_column(is_next) & ~_in_any_column(identifies & agrees)

    @cached_property
    def _has_equal_id(self) -> Mask:
        """Whether a value is equal that relatives seldom share, which is an e-mail address or a long code."""
        return _in_any_column(self._is_equal & ((self._kinds == "email") | self._is_id))

    @cached_property
    def _is_id(self) -> Mask:
        """Mark, by pair and column, the reference's long codes."""
        is_long = as_mask(pc.match_substring_regex(self._texts.cells, _AN_ID))[self._cells[1]]
        return (self._kinds == "code") & is_long.reshape(-1, self._texts.width)

    def _is_in_names(self, records: Counts, words: Counts) -> Mask:
        """Whether each record has its word in a column of people's names."""
        cells = (records * self._texts.width + name.column for name in self._names)
        return np.logical_or.reduce([values_at(self._texts.cell_words, own, words) > 0 for own in cells])

    def _is_rare(self) -> Mask:
        """Mark, by pair and column, the reference's values that hardly another of its records has."""
        counts = self._frequencies.counts(self._texts.cell_hashes)[self._cells[1]].reshape(-1, self._texts.width)
        return counts <= min(_RARE_COUNT, _RARE_SHARE * self._frequencies.records)

    def _side(
        self, records: Counts, unmatched: Unmatched, aliases: Weights, nearest: Counterparts, is_other: Mask
    ) -> _Side:
        (pairs, words), found = unmatched, np.maximum(nearest.similarity, aliases)
        columns = self._columns_of(records[pairs], words)
        return _Side(records, pairs, words, columns, found, nearest.is_number, is_other & (aliases == 0))

    def _share(self, side: _Side, parts: Weights | Mask) -> Weights:
        """Return the share of a side's weight that these parts of its unmatched words make up."""
        return sums(side.pairs, self._weights[side.words] * parts, self._count) / self._masses[side.records]

    def _count_others(self, side: _Side, is_counted: Mask) -> Counts:
        """Count a side's words of some sort that are no typos, by pair and column."""
        cells = (side.pairs * self._texts.width + side.columns)[side.is_other & is_counted[side.words]]
        return np.bincount(cells, minlength=self._count * self._texts.width).reshape(-1, self._texts.width)

    def _columns_of(self, records: Counts, words: Counts) -> Counts:
        """Return the first column in which each record has its word."""
        texts = self._texts
        if texts.width == 1:
            return np.zeros(len(words), np.int64)
        uses, first = np.unique(texts.word_owners * len(texts.vocabulary) + texts.sequence, return_index=True)
        return texts.word_cells[first[np.searchsorted(uses, records * len(texts.vocabulary) + words)]] % texts.width

    def _find_aliases(self, unmatched: tuple[Unmatched, Unmatched], left: Counts, right: Counts) -> list[Weights]:
        """Score each side's unmatched words as the other side's words run together, as their parts, or as initials."""
        texts, others = self._texts, (right, left)
        compounds, initials = texts.as_words(*texts.compounds), texts.as_words(*texts.initials)
        aliases, joined = [], []
        for (pairs, words), other in zip(unmatched, others, strict=True):
            is_joined = values_at(compounds, other[pairs], words) > 0
            aliases.append(np.maximum(_RUN_TOGETHER * is_joined, _ACRONYM * values_at(initials, other[pairs], words)))
            joined.append((pairs[is_joined], words[is_joined]))
        spellings = texts.vocabulary.to_numpy(zero_copy_only=False)
        for alias, (pairs, words), (joined_pairs, wholes) in zip(aliases, unmatched, reversed(joined), strict=True):
            whole, part = cross_join(joined_pairs, pairs)
            letters = cpdist(spellings[words[part]], spellings[wholes[whole]], scorer=LCSseq.similarity)
            alias[part[letters == self._vocabulary.lengths[words[part]]]] = _RUN_TOGETHER
        return aliases


def _in_any_column(by_column: Mask) -> Mask:
    return np.asarray(by_column.any(axis=1))
