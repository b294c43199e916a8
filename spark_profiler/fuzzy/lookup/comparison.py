"""How a lookup compares a pair: how well the reference record accounts for the input, and what speaks against it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.kinds.columns import measured_columns
from spark_profiler.fuzzy.kinds.pairs import KindPairs
from spark_profiler.fuzzy.lookup.differences import ONE_RECORD, Differences
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import Texts, remove_spaces, tokenise_pairs
from spark_profiler.fuzzy.words import MAX_IF_UNEQUAL
from spark_profiler.model.value_kinds import Kinds

# These weights were tuned on the public sets. Those of the first line add up to 1.
_GRAMS_FOUND, _BETTER_GRAMS, _BETTER_COVER, _BOTH_COVERS, _RAREST_FOUND, _BEGINNING = 0.2, 0.16, 0.16, 0.12, 0.28, 0.08
_NUMBERS_LOST, _NUMBERS_REPLACED, _NUMBERS_MOVED = 0.2, 0.12, 0.55
_LEAST_LEFT = 0.1  # A pair with something in common stays a candidate, whatever its numbers.
_RAREST_POWER = 4  # Under this power of their weights, only a record's rarest words count.
_PRIOR_INPUTS = 100  # What a few inputs share says nothing about how common a word is.
_BEGINNING_LETTERS = 60  # Jaro-Winkler takes quadratic time, and is meant for names.


class PairScores(NamedTuple):
    """The `similarity` of pairs, and the other evidence that their odds rest on.

    Attributes:
        contradiction: The share of the words that are replaced by quite different ones, or if that is more, of the
            names, phones, dates and codes that have nothing in common.
        information: How much the input says, as a logarithm. Two long texts agree less by chance, and also by design.
        unexplained: The share of the input's words that are no typo of any in the reference record.
        lacks_known_word: Whether other reference records have such a word, so that it is a real one.
        adds_known_word: Whether the reference record has such a word, as `Phone 12 Pro` has beside `Phone 12`.
        has_other_word: Whether either has a word that is no typo, in a column that both have.
        rare_value_agrees: Whether one of several columns has the same name or text, which hardly another record has.
        is_identified: Whether the name is equal, and a phone, an e-mail address or a date of birth too.
        names_differ: Whether a word stands for another in the name of a person or a company.
        given_names_differ: Whether they have other given names, as the members of a household do.
        conflicts: The logarithm of the number of columns in which a word or a number stands for another.
        numbers_differ: The share of the columns in which a number that the reference knows stands for another.
        is_next_door: Whether another house number, size or model number is all that tells the two apart.
        is_ruled_out: Whether the two are members of a series, as `Fund II` and `Fund III`, were born a generation
            apart, have quite different given names, or say too little.
    """

    similarity: Weights
    contradiction: Weights
    information: Weights
    unexplained: Weights
    lacks_known_word: Mask
    adds_known_word: Mask
    has_other_word: Mask
    rare_value_agrees: Mask
    is_identified: Mask
    names_differ: Mask
    given_names_differ: Mask
    conflicts: Weights
    numbers_differ: Weights
    is_next_door: Mask
    is_ruled_out: Mask


class Comparison:
    """Records that are compared row by row. An empty record is like nothing, not even another empty one."""

    def __init__(
        self,
        inputs: pa.Array,
        references: pa.Array,
        frequencies: TermFrequencies,
        of_inputs: TermFrequencies | None = None,
        kinds: Kinds = (),
    ) -> None:
        by_kind = KindPairs(kinds, inputs, references)
        texts, left, right = tokenise_pairs(by_kind.inputs, by_kind.references)
        pairs, self._back = np.unique(left * len(texts) + right, return_inverse=True)
        left, right = np.divmod(pairs, max(len(texts), 1))
        worded = [kind for kind, is_measured in zip(kinds, measured_columns(kinds, 0), strict=True) if not is_measured]
        self._pairs, self._frequencies = (texts, left, right), frequencies
        self._differences = Differences(texts, left, right, frequencies, worded)
        score = _score_words(texts, left, right, self._differences, frequencies, of_inputs)
        is_equal = (left == right) & (texts.words.getnnz(axis=1)[left] > 0)
        self._of_words = np.where(is_equal, 1, score.clip(0, MAX_IF_UNEQUAL).round(6))
        self.similarity = by_kind.similarity(self._of_words[self._back])

    def scores(self) -> PairScores:
        """Return the similarity with all the other evidence."""
        differences, frequencies = self._differences, self._frequencies
        is_ruled_out = _is_vague(*self._pairs, frequencies) | differences.is_other_generation()
        is_ruled_out |= differences.is_other_relative()
        is_ruled_out[differences.distinct] = True
        distinct_pairs = PairScores(
            similarity=self._of_words,
            contradiction=np.maximum(differences.contradiction().round(6), differences.unlike_columns()),
            information=np.log1p(differences.input_weight / (1 + np.log1p(frequencies.records))).round(6) - 1,
            unexplained=differences.unexplained().round(6),
            lacks_known_word=differences.lacks_known_word(),
            adds_known_word=differences.adds_known_word(),
            has_other_word=differences.has_other_word(),
            rare_value_agrees=differences.rare_value_agrees(),
            is_identified=differences.is_identified(),
            names_differ=differences.names_differ(),
            given_names_differ=differences.given_names_differ(),
            conflicts=np.log1p(differences.conflicts()),
            numbers_differ=differences.replaced_numbers(only_known=True),
            is_next_door=differences.is_next_door(),
            is_ruled_out=is_ruled_out,
        )
        scores = PairScores._make(column[self._back] for column in distinct_pairs)
        # What the kinds take away, as for a place that lies far off, contradicts the words that agree.
        contradiction = np.maximum(scores.contradiction, scores.similarity - self.similarity)
        return scores._replace(similarity=self.similarity, contradiction=contradiction)


def _score_words(
    texts: Texts,
    left: Counts,
    right: Counts,
    differences: Differences,
    frequencies: TermFrequencies,
    of_inputs: TermFrequencies | None,
) -> Weights:
    grams, hashes = texts.grams
    squares = frequencies.weights(hashes) ** 2
    shared, masses = grams[left].multiply(grams[right]) @ squares, (grams @ squares).clip(min=1)
    ours, theirs = differences.coverages()
    rarest, _ = differences.coverages(_rarity(texts, frequencies, of_inputs) ** _RAREST_POWER)
    alike = (
        _GRAMS_FOUND * np.maximum(shared / masses[left], ours**2)  # An acronym shares no trigrams.
        + _BETTER_GRAMS * shared / np.minimum(masses[left], masses[right])
        + _BETTER_COVER * np.maximum(ours, theirs)
        + _BOTH_COVERS * np.sqrt(ours * theirs)
        + _RAREST_FOUND * rarest
        + _BEGINNING * _prefix_similarity(texts, left, right)
    )
    by_numbers = (
        _NUMBERS_LOST * differences.lost_numbers()
        + _NUMBERS_REPLACED * differences.replaced_numbers() * ~differences.is_a_year_apart()
        + _NUMBERS_MOVED * differences.moved_numbers()
    )
    return np.maximum(alike - by_numbers, _LEAST_LEFT * alike)


def _rarity(texts: Texts, frequencies: TermFrequencies, of_inputs: TermFrequencies | None) -> Weights:
    """Weigh the words by both tables. A wording that only inputs use is rare in the reference, yet tells nothing."""
    weights = frequencies.weights(texts.word_hashes)
    if not of_inputs:
        return weights
    share = (of_inputs.counts(texts.word_hashes) - 1).clip(min=0) / (of_inputs.records + _PRIOR_INPUTS)
    return np.minimum(weights, 1 + np.log((1 + frequencies.records) / (1 + share * frequencies.records)).clip(min=0))


def _is_vague(texts: Texts, left: Counts, right: Counts, frequencies: TermFrequencies) -> Mask:
    """Whether half of the columns are missing on one side, and other reference records fit the rest as well.

    Columns such as city and state go together, so each further one counts half as much as the one before. Equal
    records are vague only if they have a single value.
    """
    theirs = texts.cells_of(right).reshape(-1, texts.width)
    is_compared = (texts.cell_sizes[texts.cells_of(left)].reshape(theirs.shape) > 0) & (texts.cell_sizes[theirs] > 0)
    compared, records = is_compared.sum(axis=1), max(frequencies.records, 1)
    shares = np.sort(np.where(is_compared, frequencies.counts(texts.cell_hashes)[theirs] / records, 1), axis=1)
    fitting = records * (shares ** (0.5 ** np.arange(texts.width))).prod(axis=1)
    is_sparse = (compared > 0) & (2 * compared <= texts.width) & ((left != right) | (compared == 1))
    return is_sparse & (fitting > ONE_RECORD + frequencies.noise)


def _prefix_similarity(texts: Texts, left: Counts, right: Counts) -> Weights:
    """Score by Jaro-Winkler without spaces, rescaled because unrelated texts reach about a half."""
    prefixes = pc.utf8_slice_codeunits(remove_spaces(texts.texts), 0, _BEGINNING_LETTERS).to_numpy(zero_copy_only=False)
    closeness = cpdist(prefixes[left], prefixes[right], scorer=JaroWinkler.similarity, dtype=np.float64)
    return np.where(prefixes[left] == "", 0, 2 * closeness - 1).clip(min=0)
