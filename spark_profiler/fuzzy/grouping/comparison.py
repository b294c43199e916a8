"""How a grouping compares a pair of records: how far each column agrees, and whether chance explains that.

Unlike a lookup's similarity, the comparison is symmetric.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping.contrasts import (
    Contrast,
    Contrasts,
    Generations,
    GivenNames,
    OddWords,
    find_contrasts,
    flag,
)
from spark_profiler.fuzzy.grouping.misplaced import MisplacedWords
from spark_profiler.fuzzy.kinds.columns import KindColumns, measured_columns
from spark_profiler.fuzzy.kinds.kind import Verdicts
from spark_profiler.fuzzy.numbers import NumberOrder
from spark_profiler.fuzzy.ragged import Weights, codes_of, expand_spans, sums, values_at
from spark_profiler.fuzzy.text import Texts
from spark_profiler.fuzzy.words import MAX_IF_UNEQUAL, Unmatched, Vocabulary
from spark_profiler.model.value_kinds import Kinds

# This is the credit for a word that the other record has in another column, run together, or among initials.
_ELSEWHERE, _RUN_TOGETHER, _ACRONYM = 0.95, 0.98, 0.8
_LOOK_ALIKE = 0.5  # Another real word keeps this share of the credit that a typo would get.
_OMISSION = 0.5  # People leave words out more readily than they replace them.
_WORDS_DIFFER, _NUMBERS_DIFFER = 0.3, 0.8  # A replacement also takes up to this share from the words that agree.
_MISSING = 0.25  # A value that one record lacks weighs this much of one that differs.
_DISTINCT = 0.45  # What is left of the similarity of two different things. "auto" never goes that low.
_NOTHING = 1e-6  # Less similarity than this is an error of rounding.
_MOST_JOINED = 8  # More words than this are not run together, and make no acronym.
_IN_USE = 2.5  # A word that more records have than the two of a pair may be a real one.
_RARE, _IDENTIFYING_LENGTH = 8, 5  # A value in fewer records, and of this many bytes, may identify one thing.

# Evidence is in nats: the logarithm of how much likelier a pair is for duplicates than for non-matches.
_LETTER = 2.8  # A letter tells at most as much as a choice among 16.
_TRIGRAMS_PER_LETTER = 2.5  # Trigrams overlap, so their surprises would count each letter about this often.
_NEW_WORD = 0.3  # This is the chance that a record has a word that no other has.
_PRIOR_RECORDS = 30  # A tiny table counts as this much larger, or none of its words would be rare.
_TYPO_COST = 5.5  # A word can be mistyped in some 250 ways.
_REPLACEMENT_COST, _OMISSION_COST = 3.0, 1.0  # One duplicate in 20 has another value, and one in 3 lacks a word.


class ComparisonVectors(NamedTuple):
    """The comparisons of pairs, with a row for each pair and a column for each fuzzy column.

    `own` is a column's similarity. `agreement` also counts words that moved to another column, and `mass` is greater
    for a value with more information. `evidence` is the log odds of a match against a chance likeness. A pair
    `is_distinct` if its records are two members of a series, such as `Fund II` and `Fund III`. `contrasts` says in what
    way two values differ, and `cost` how much that took from the evidence.
    """

    own: Weights
    agreement: Weights
    mass: Weights
    is_filled: Mask
    evidence: Weights
    is_distinct: Mask
    contrasts: Contrasts
    shares_rare_value: Mask
    cost: Weights

    def take(self, positions: Counts) -> "ComparisonVectors":
        return ComparisonVectors._make(field[positions] for field in self)

    def similarity(self, weights: Weights) -> Weights:
        masses = self.mass * weights
        mean = (masses * self.agreement).sum(axis=1) / masses.sum(axis=1).clip(min=1e-9)
        mean[self.is_distinct] *= _DISTINCT
        return np.where((self.own == 1).all(axis=1), 1, mean.round(6).clip(max=MAX_IF_UNEQUAL))


class _CellCoverage(NamedTuple):
    """Shares of a value's weight: what the other value has, what its record has, lost numbers, and lost words."""

    own: Weights
    anywhere: Weights
    numbers: Weights
    unfound: Weights


class _WordComparison(NamedTuple):
    """How each of two cells covers the other, the evidence of their typos, their contrasts, and the distinct pairs."""

    first: _CellCoverage
    second: _CellCoverage
    typos: Weights
    contrasts: Contrasts
    distinct: Counts


class _CellComparison(NamedTuple):
    """The parts of `ComparisonVectors` for pairs of cells. `cost` and `credit` are evidence against and for a match."""

    own: Weights
    agreement: Weights
    mass: Weights
    cost: Weights
    credit: Weights
    contrasts: Contrasts
    is_distinct: Mask


class Comparer:
    def __init__(self, texts: Texts, frequencies: TermFrequencies, kinds: Kinds = ()) -> None:
        self._texts, self._records = texts, frequencies.records
        self._kinds, self._is_measured = KindColumns(kinds, texts), measured_columns(kinds, texts.width)
        names, noise = self._kinds.names, frequencies.noise
        self._generations = Generations(texts, kinds, names)
        self._addresses = [column for column, kind in enumerate(kinds) if kind.name == "address"]
        uses = frequencies.counts(texts.word_hashes)
        self._vocabulary = Vocabulary(
            texts.vocabulary, uses * (uses > _IN_USE + noise), names[0].is_given_name if names else None
        )
        self._given_names = [GivenNames(name, self._vocabulary) for name in names]
        self._misplaced = MisplacedWords(texts, self._vocabulary, names)
        is_long = pc.binary_length(texts.cells).to_numpy() >= _IDENTIFYING_LENGTH
        self._is_rare = is_long & (frequencies.counts(texts.cell_hashes) < _RARE + noise)
        self._weights = frequencies.weights(texts.word_hashes)
        self._information = _information(texts, frequencies)
        self._codes = codes_of(texts.cells)
        self._starts = np.cumsum(texts.cell_sizes) - texts.cell_sizes
        self._numbers = NumberOrder(texts, self._weights)
        self._masses = sums(texts.word_cells, self._weights[texts.sequence], len(texts.cells))
        self._novelty = frequencies.weights(texts.cell_hashes) / (1 + np.log(1 + frequencies.records))

    def compare(self, left: Counts, right: Counts) -> ComparisonVectors:
        texts, shape = self._texts, (len(left), self._texts.width)
        ones, others = texts.cells_of(left), texts.cells_of(right)
        is_equal = self._codes[ones] == self._codes[others]
        is_filled = (texts.cell_sizes[ones] > 0) & (texts.cell_sizes[others] > 0)
        as_text = self._compare_as_text(ones, others, is_equal, is_filled)
        cells = self._correct_by_kind(as_text, self._kinds.compare(ones, others), is_equal)

        shared = texts.words[left].multiply(texts.words[right]) @ self._information
        evidence = shared + (cells.credit - cells.cost).reshape(shape).sum(axis=1) - np.log(max(self._records, 1))
        evidence[self._find_respaced(left, right)] = np.inf
        is_unlike = cells.agreement < _NOTHING
        is_older = self._generations.differ(ones, others, is_unlike)
        contrasts = (
            cells.contrasts | flag(Contrast.VALUE, is_unlike) | flag(Contrast.GENERATION, is_older)
        ) * is_filled
        return ComparisonVectors(
            cells.own.reshape(shape),
            cells.agreement.reshape(shape),
            cells.mass.reshape(shape),
            is_filled.reshape(shape),
            evidence,
            cells.is_distinct.reshape(shape).sum(axis=1) > 0,
            contrasts.reshape(shape),
            (is_equal & is_filled & self._is_rare[ones]).reshape(shape),
            cells.cost.reshape(shape),
        )

    def _compare_as_text(self, ones: Counts, others: Counts, is_equal: Mask, is_filled: Mask) -> _CellComparison:
        differing = np.flatnonzero(~is_equal)
        first, second, typos, of_words, distinct = self._compare_words(ones[differing], others[differing])
        both = is_filled[differing]

        own, agreement, counted = np.ones((3, len(ones)))
        larger = np.maximum(self._masses[ones], self._masses[others])[differing].clip(min=1)
        misplaced = self._numbers.misplaced(ones[differing], others[differing]) / larger
        gaps = np.minimum(first.unfound, second.unfound), np.abs(first.unfound - second.unfound)
        numbers = np.maximum(np.minimum(first.numbers, second.numbers), misplaced)
        conflict = 1 - np.maximum(_NUMBERS_DIFFER * numbers, _WORDS_DIFFER * gaps[0])
        own[differing] = (both * conflict * _blend(first.own, second.own)).round(6).clip(max=MAX_IF_UNEQUAL)
        # A value that one side lacks counts for as much as stands in its other columns, and a little against.
        more, less = np.maximum(first.anywhere, second.anywhere), np.minimum(first.anywhere, second.anywhere)
        counted[differing] = np.where(both, 1, more + _MISSING * (1 - more))
        agreement[differing] = np.where(both, conflict * _blend(more, less), more / counted[differing])
        novelty = np.where(is_filled, np.minimum(self._novelty[ones], self._novelty[others]), 1)
        mass = counted * np.sqrt((self._masses[ones] + self._masses[others]) / (1 + is_filled) * novelty)

        replaced, omitted = (np.minimum(3 * gap, 1) for gap in gaps)
        cost, credit = np.zeros((2, len(ones)))
        cost[differing] = both * (_REPLACEMENT_COST * replaced + _OMISSION_COST * omitted)
        credit[differing] = typos
        contrasts, is_distinct = np.zeros(len(ones), np.uint16), np.zeros(len(ones), bool)
        contrasts[differing] = of_words
        is_distinct[differing[distinct]] = True
        return _CellComparison(own, agreement, mass, cost, credit, contrasts, is_distinct)

    def _correct_by_kind(self, cells: _CellComparison, verdicts: Verdicts, is_equal: Mask) -> _CellComparison:
        """Where the kind of value explains a difference, as that of Bob and Robert, the words do not count against."""
        is_measured = np.tile(self._is_measured, len(is_equal) // len(self._is_measured))
        is_explained = ~is_equal & ((verdicts.least > cells.own) | (is_measured & (verdicts.least == verdicts.most)))
        credit = cells.credit * ~is_measured
        return _CellComparison(
            verdicts.applied_to(cells.own),
            verdicts.applied_to(cells.agreement),
            cells.mass * verdicts.weight,
            cells.cost * ~is_explained + np.maximum(-verdicts.evidence, 0),
            np.maximum(credit, verdicts.evidence),  # A typo and a nickname are two accounts of one likeness.
            np.where(is_explained & ~is_measured, np.uint16(Contrast.SLIP.value), cells.contrasts),
            cells.is_distinct & ~is_explained,
        )

    def _find_respaced(self, left: Counts, right: Counts) -> Counts:
        """Find the pairs that differ only in spaces, which is no coincidence. Spaces between digits do count."""
        hashes = self._texts.cell_hashes.reshape(-1, self._texts.width).sum(axis=1)
        alike = np.flatnonzero((hashes[left] == hashes[right]) & (left != right))
        sides = (self._texts.texts.take(side[alike]) for side in (left, right))
        ours, theirs = (pc.replace_substring_regex(text, r"(\D) | (\D)", r"\1\2") for text in sides)
        return alike[as_mask(pc.equal(*(pc.replace_substring_regex(t, r"(\D) ", r"\1") for t in (ours, theirs))))]

    def _compare_words(self, ones: Counts, others: Counts) -> _WordComparison:
        texts, unmatched = self._texts, (self._unmatched_words(ones, others), self._unmatched_words(others, ones))
        compounds = self._compound_similarity(*unmatched, texts.cell_sizes[ones] != texts.cell_sizes[others])
        alignment = self._vocabulary.align(*unmatched, self._weights, texts.width)
        elsewhere, odd_words = [], []
        counterparts = alignment.left, alignment.right
        for (pairs, words), is_other, nearest, other_cells in zip(
            unmatched, alignment.is_other, counterparts, (others, ones), strict=True
        ):
            elsewhere.append(values_at(texts.words, other_cells[pairs] // texts.width, words) > 0)
            odd_words.append(OddWords(pairs, words, is_other & (compounds[pairs] == 0), nearest.similarity))
        self._misplaced.excuse(odd_words, elsewhere, (ones, others))
        contrasts = self._contrasts(odd_words[0], odd_words[1], (ones, others))
        contrasts |= flag(Contrast.NUMBER, self._numbers.differ_in_place(ones, others) & (compounds == 0))

        sides = zip(odd_words, counterparts, elsewhere, (ones, others), strict=True)
        coverages, typos = [], np.zeros(len(ones))
        for (pairs, words, is_other, closeness), (_, is_number), is_elsewhere, cells in sides:
            own = np.maximum(np.where(is_other & ~is_number, _LOOK_ALIKE * closeness, closeness), compounds[pairs])
            anywhere = np.maximum(own, _ELSEWHERE * is_elsewhere)
            shares = self._weights[words] / self._masses[cells][pairs]
            filled = self._masses[cells] > 0
            in_cell, in_record = (filled - sums(pairs, shares * (1 - found), len(cells)) for found in (own, anywhere))
            numbers = sums(pairs, shares * (1 - anywhere) * is_number, len(cells))
            unfound = sums(pairs, shares * (anywhere == 0), len(cells))
            coverages.append(_CellCoverage(in_cell.clip(min=0), in_record.clip(min=0), numbers, unfound))
            edits = np.maximum((1 - own) * self._vocabulary.lengths[words], 1)
            is_typo = (own > 0) & ~is_elsewhere & (~(is_number | is_other) | (own > _ACRONYM))
            evidence = np.where(is_typo, self._information[words] - _TYPO_COST * edits, 0).clip(min=0)
            typos = np.maximum(typos, sums(pairs, evidence, len(cells)))
        return _WordComparison(coverages[0], coverages[1], typos, contrasts, alignment.distinct)

    def _contrasts(self, left: OddWords, right: OddWords, cells: tuple[Counts, Counts]) -> Contrasts:
        """Return the contrasts of pairs of cells. It corrects `is_other` by what is known of given names."""
        of_names = [column.compare(left, right, cells) for column in self._given_names]
        contrasts = find_contrasts(
            left, right, self._vocabulary, np.isin(cells[0] % self._texts.width, self._addresses)
        )
        return np.bitwise_or.reduce([contrasts, *of_names])

    def _unmatched_words(self, cells: Counts, other_cells: Counts) -> Unmatched:
        pairs, positions = expand_spans(self._starts[cells], self._texts.cell_sizes[cells])
        words = self._texts.sequence[positions]
        lacking = np.flatnonzero(values_at(self._texts.cell_words, other_cells[pairs], words) == 0)
        return pairs[lacking], words[lacking]

    def _compound_similarity(self, left: Unmatched, right: Unmatched, is_uneven: Mask) -> Weights:
        """Score how far one side's unmatched words are the other side's run together, or their initials."""
        found, vocabulary = np.zeros(len(is_uneven)), self._texts.vocabulary
        counts = [np.bincount(pairs, minlength=len(found)) for pairs, _ in (left, right)]
        letters = [sums(pairs, self._vocabulary.lengths[words], len(found)) for pairs, words in (left, right)]
        is_tried = is_uneven & (np.minimum(*counts) > 0) & (np.maximum(*counts) <= _MOST_JOINED)

        def concatenate(side: Unmatched, is_wanted: Mask, pieces: pa.Array) -> pa.Array:
            chosen = np.flatnonzero(is_wanted[side[0]])
            offsets = np.searchsorted(side[0][chosen], [*np.flatnonzero(is_wanted), len(found)])
            lists = pa.LargeListArray.from_arrays(offsets, pieces.take(side[1][chosen]))
            return pc.binary_join(lists, pa.scalar("", pieces.type))

        is_close = is_tried & (np.abs(letters[0] - letters[1]) <= 1)
        wholes = Vocabulary(pa.concat_arrays([concatenate(side, is_close, vocabulary) for side in (left, right)]))
        closeness = wholes.similarity(*np.arange(2 * is_close.sum()).reshape(2, -1))
        found[is_close] = np.where(closeness >= _ACRONYM, _RUN_TOGETHER * closeness, 0)
        initials = pc.utf8_slice_codeunits(vocabulary, 0, 1)
        for short, long, length, count in ((left, right, letters[0], counts[1]), (right, left, letters[1], counts[0])):
            fits = is_tried & (length == count) & (count > 1) & ~is_close
            is_acronym = pc.equal(concatenate(short, fits, vocabulary), concatenate(long, fits, initials))
            found[fits] = _ACRONYM * as_mask(is_acronym)
        return found


def _blend(one: Weights, other: Weights) -> Weights:
    """Combine the coverages of both sides. A word that one side lacks costs half as much as a replaced word."""
    return np.maximum(one, other) - _OMISSION * np.abs(one - other)


def _information(texts: Texts, frequencies: TermFrequencies) -> Weights:
    """Return each word's surprisal in a random record, leaving out the two records of the pair itself.

    A word that no other record has is rated by its trigrams, so the next code of a series comes as no surprise.
    """
    records, (words, grams) = frequencies.records + _PRIOR_RECORDS, texts.trigrams
    surprise = np.log(records / ((frequencies.counts(grams) - 2).clip(min=0) + 0.1)) / _TRIGRAMS_PER_LETTER
    by_trigrams = sums(words, surprise.clip(0, _LETTER), len(texts.vocabulary)).clip(max=100)
    return -np.log((frequencies.counts(texts.word_hashes) - 2).clip(min=0) / records + _NEW_WORD * np.exp(-by_trigrams))
