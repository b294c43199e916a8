"""How well a reference text accounts for an input text, from 0 to 1, for many pairs at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA, JaroWinkler, Prefix
from rapidfuzz.process import cpdist
from scipy.sparse import csr_matrix

from spark_profiler.engine.arrays import Counts, as_mask
from spark_profiler.fuzzy.rarity import Rarity, Weights
from spark_profiler.fuzzy.rows import cross, entries, first_of_each
from spark_profiler.fuzzy.text import Texts

_GRAMS_FOUND, _GRAM_COSINE, _BETTER_COVER, _BOTH_COVERS, _BEGINNING = 0.40, 0.06, 0.26, 0.18, 0.10
_NUMBERS_DIFFER = 0.55
_UNEQUAL = 0.9999  # 1 is kept for texts that are equal

_MOST_UNMATCHED = 10  # words on each side of a pair that are tried for typos, the rarest first
_LEAST_LIKENESS, _SHORTENED, _INITIAL, _RUN_TOGETHER, _ACRONYM = 0.6, 0.7, 0.4, 0.9, 0.8
_SHORTEST_STEM, _SHORTEST_MISTYPED_NUMBER, _BEGINNING_LETTERS = 3, 5, 60


def similarity(inputs: pa.Array, references: pa.Array, rarity: Rarity) -> Weights:
    """Of normalised texts, row by row. An empty text is like nothing, not even another empty one."""
    coded = pa.concat_arrays([inputs, references]).dictionary_encode()
    left, right = coded.indices.to_numpy().astype(np.int64).reshape(2, -1)
    pairs, back = np.unique(left * len(coded.dictionary) + right, return_inverse=True)
    left, right = np.divmod(pairs, max(len(coded.dictionary), 1))
    texts = Texts(coded.dictionary)

    squares = rarity.weights(texts.gram_hashes) ** 2
    shared, masses = texts.grams[left].multiply(texts.grams[right]) @ squares, (texts.grams @ squares).clip(min=1)
    (left_cover, left_numbers), (right_cover, right_numbers) = _covers(texts, left, right, rarity)
    score = (
        _GRAMS_FOUND * np.maximum(shared / masses[left], left_cover**2)  # an acronym shares no trigrams
        + _GRAM_COSINE * shared / np.sqrt(masses[left] * masses[right])
        + _BETTER_COVER * np.maximum(left_cover, right_cover)
        + _BOTH_COVERS * np.sqrt(left_cover * right_cover)
        + _BEGINNING * _beginnings(texts, left, right)
        - _NUMBERS_DIFFER * np.minimum(left_numbers, right_numbers)
    )
    is_equal = (left == right) & (texts.words.getnnz(axis=1)[left] > 0)
    return np.where(is_equal, 1, score.clip(0, _UNEQUAL).round(6))[back]


def _beginnings(texts: Texts, left: Counts, right: Counts) -> Weights:
    """Jaro-Winkler without spaces, which favours a common start. Unrelated texts reach about a half."""
    letters = pc.utf8_slice_codeunits(pc.replace_substring(texts.texts, " ", ""), 0, _BEGINNING_LETTERS)
    spelled = letters.to_numpy(zero_copy_only=False)
    likeness = cpdist(spelled[left], spelled[right], scorer=JaroWinkler.similarity, dtype=np.float64)
    return np.where(spelled[left] == "", 0, 2 * likeness - 1).clip(min=0)


def _covers(texts: Texts, left: Counts, right: Counts, rarity: Rarity) -> list[tuple[Weights, Weights]]:
    """For each side, the share of its words' weight that the other side has; and that of the numbers it lacks."""
    weights, masses = (w := rarity.weights(texts.word_hashes)), (texts.words @ w).clip(min=1)
    common = texts.words[left].multiply(texts.words[right])
    unmatched: list[csr_matrix] = [texts.words[side] - common for side in (left, right)]
    (left_pairs, left_words), (right_pairs, right_words) = sides = [entries(words) for words in unmatched]
    tried = [first_of_each(pairs, -weights[words], _MOST_UNMATCHED) for pairs, words in sides]
    ones, others = cross(left_pairs[tried[0]], right_pairs[tried[1]])
    compared = tried[0][ones], tried[1][others]
    likeness = _likeness(texts.vocabulary, left_words[compared[0]], right_words[compared[1]])

    has_digit = as_mask(pc.match_substring_regex(texts.vocabulary, r"\d"))
    aliases = (_RUN_TOGETHER * texts.as_words(*texts.compounds)).maximum(_ACRONYM * texts.as_words(*texts.initials))
    covers = []
    for (pairs, words), positions, own, other in zip(sides, compared, (left, right), (right, left), strict=True):
        found = np.zeros(len(pairs))
        if len(pairs):
            found[:] = np.asarray(aliases[other[pairs], words]).ravel()
        np.maximum.at(found, positions, likeness)
        lost = weights[words] * (1 - found)
        cover = (common @ weights + np.bincount(pairs, weights[words] * found, len(own))) / masses[own]
        covers.append((cover, np.bincount(pairs, lost * has_digit[words], len(own)) / masses[own]))
    return covers


def _likeness(vocabulary: pa.Array, left: Counts, right: Counts) -> Weights:
    """Of pairs of different words: a typo, or one cut short. Short numbers are only ever equal or not."""
    pairs, back = np.unique(left * len(vocabulary) + right, return_inverse=True)
    left, right = np.divmod(pairs, max(len(vocabulary), 1))
    words, lengths = vocabulary.to_numpy(zero_copy_only=False), pc.utf8_length(vocabulary).to_numpy()
    shorter, longer = np.minimum(lengths[left], lengths[right]), np.maximum(lengths[left], lengths[right])
    edits = cpdist(words[left], words[right], scorer=OSA.distance)
    typo = np.where(edits <= (1 - _LEAST_LIKENESS) * longer, 1 - edits / longer, 0)
    is_cut = cpdist(words[left], words[right], scorer=Prefix.similarity) == shorter
    likeness = np.maximum(typo, is_cut * np.where(shorter >= _SHORTEST_STEM, _SHORTENED, _INITIAL))
    is_number = as_mask(pc.utf8_is_digit(vocabulary))
    mistyped = np.where((edits == 1) & (shorter >= _SHORTEST_MISTYPED_NUMBER), _LEAST_LIKENESS, 0)
    return np.where(is_number[left] | is_number[right], mistyped, likeness)[back]
