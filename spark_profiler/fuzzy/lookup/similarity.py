"""A lookup's similarity: how well a reference record accounts for an input record, from 0 to 1."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts
from spark_profiler.fuzzy.likeness import UNEQUAL, Vocabulary
from spark_profiler.fuzzy.numbers import Numbers
from spark_profiler.fuzzy.rarity import Rarity
from spark_profiler.fuzzy.rows import Weights, entries, sums, values_at
from spark_profiler.fuzzy.text import Texts, paired, run_together

_GRAMS_FOUND, _GRAM_COSINE, _BETTER_COVER, _BOTH_COVERS, _BEGINNING = 0.40, 0.06, 0.26, 0.18, 0.10
_NUMBERS_DIFFER = 0.55
_RUN_TOGETHER, _ACRONYM, _BEGINNING_LETTERS = 0.9, 0.8, 60


def similarity(inputs: pa.Array, references: pa.Array, rarity: Rarity) -> Weights:
    """Row by row. An empty record is like nothing, not even another empty one."""
    texts, left, right = paired(inputs, references)
    pairs, back = np.unique(left * len(texts) + right, return_inverse=True)
    left, right = np.divmod(pairs, max(len(texts), 1))

    grams, hashes = texts.grams
    squares = rarity.weights(hashes) ** 2
    shared, masses = grams[left].multiply(grams[right]) @ squares, (grams @ squares).clip(min=1)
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
    return np.where(is_equal, 1, score.clip(0, UNEQUAL).round(6))[back]


def _beginnings(texts: Texts, left: Counts, right: Counts) -> Weights:
    """Jaro-Winkler without spaces, which favours a common start. Unrelated texts reach about a half."""
    spelled = pc.utf8_slice_codeunits(run_together(texts.texts), 0, _BEGINNING_LETTERS).to_numpy(zero_copy_only=False)
    likeness = cpdist(spelled[left], spelled[right], scorer=JaroWinkler.similarity, dtype=np.float64)
    return np.where(spelled[left] == "", 0, 2 * likeness - 1).clip(min=0)


def _covers(texts: Texts, left: Counts, right: Counts, rarity: Rarity) -> list[tuple[Weights, Weights]]:
    """For each side, the share of its words' weight that the other side has; and that of the numbers it lacks."""
    weights, vocabulary = rarity.weights(texts.word_hashes), Vocabulary(texts.vocabulary)
    masses = (texts.words @ weights).clip(min=1)
    common = texts.words[left].multiply(texts.words[right])
    unmatched = entries(texts.words[left] - common), entries(texts.words[right] - common)
    aliases = (_RUN_TOGETHER * texts.as_words(*texts.compounds)).maximum(_ACRONYM * texts.as_words(*texts.initials))
    misplaced = Numbers(texts, weights).misplaced(texts.cells_of(left), texts.cells_of(right))
    covers, moved = [], misplaced.reshape(len(left), texts.width).sum(axis=1)
    sides = zip(unmatched, vocabulary.best(*unmatched, weights), (left, right), (right, left), strict=True)
    for (pairs, words), likeness, own, other in sides:
        found = np.maximum(likeness, values_at(aliases, other[pairs], words))
        lost = weights[words] * (1 - found)
        cover = (common @ weights + sums(pairs, weights[words] * found, len(own))) / masses[own]
        numbers = np.maximum(sums(pairs, lost * vocabulary.has_digit[words], len(own)), moved)
        covers.append((cover, numbers / masses[own]))
    return covers
