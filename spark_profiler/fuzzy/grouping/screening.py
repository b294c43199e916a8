"""A quick test that spares most candidates of a large table their comparison.

Most share one rare feature and little else. A rough similarity, from 64 bits for each value, shows that at a small part
of a comparison's cost. How much of it matches need is learnt from the table's own sample.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_profiler.engine.arrays import byte_spans
from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.grouping.comparison import ComparisonVectors
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import resize_batches

SCREENED_FROM = 20_000
"""With fewer records than this, all candidates are compared."""

_LOST_SHARE, _LEAST_PAIRS = 0.001, 2000
_MISSING = 0.25  # A value that one side lacks counts as this much of a different one.
_LEAST_MOVED = 0.6
_TEXT_BYTES = 1 << 19  # The temporaries then stay in the processor's cache.
_TAB, _SPACE, _MIXER = ord("\t"), ord(" "), np.uint32(0x9E3779B1)
_BIGRAMS = np.arange(1 << 16, dtype=np.uint32)
_BIT_OF_BIGRAM = np.uint64(1) << (_BIGRAMS * _MIXER >> np.uint32(26)).astype(np.uint64)
_BIT_OF_BIGRAM[_SPACE << 8 | _SPACE] = 0  # This is all that an empty value has.
_BITS_SET = np.sum([_BIGRAMS >> bit & 1 for bit in range(16)], axis=0, dtype=np.uint8)


def _cosines_beyond_chance() -> Weights:
    """Tabulate the cosine of two sketches by the bits that one has, that the other has, and that they share.

    The sketch of a long value has nearly all its bits set. It then shows nothing, and gets the benefit of the doubt.
    """
    ours, theirs, shared = np.ogrid[:_SIZES, :_SIZES, :_SIZES]
    by_chance = ours * theirs / 64
    cosines = ((shared - by_chance) / (np.sqrt(ours * theirs) - by_chance + 1e-9)).clip(min=0)
    return np.where((np.maximum(ours, theirs) > _MOST_BITS) & (by_chance > 0), 1, cosines).ravel()


_SIZES, _MOST_BITS = 65, 48
_COSINES = _cosines_beyond_chance()


class Screen(NamedTuple):
    """Pairs pass if their `rough_similarity` under these `weights` is at `least` this."""

    weights: Sequence[float]
    least: float

    def apply(self, batches: Batches) -> Batches:
        for piece in resize_batches(batches, _TEXT_BYTES):
            yield piece.filter(pa.array(rough_similarity(piece, self.weights) >= self.least))


def learn_screen(rule: MatchRule, sample: pa.RecordBatch, compared: ComparisonVectors) -> Screen:
    """Return a screen that all but one in a thousand of the sample's matches pass.

    A few matches say little about the others that the table may have, so the next best pairs then count as well.
    """
    scores = rule.similarity(compared)
    best = np.argsort(-scores, kind="stable")[: max(np.count_nonzero(scores >= rule.threshold), _LEAST_PAIRS)]
    rough = np.sort(rough_similarity(sample.take(best), rule.weights))
    return Screen(rule.weights, float(rough[int(_LOST_SHARE * len(best))]))


def rough_similarity(pairs: pa.RecordBatch, weights: Sequence[float]) -> Weights:
    """Return the weighted mean of the columns' cosines of bigrams. A value may have moved to the next column."""
    ones = pairs["one_text"].dictionary_encode()
    left, right = _sketches(ones.dictionary).take(ones.indices.to_numpy(), axis=1), _sketches(pairs["other_text"])
    ours, theirs = _count_bits(left), _count_bits(right)

    def compare(own: slice, other: slice) -> Weights:
        return _COSINES.take((ours[own] * _SIZES + theirs[other]) * _SIZES + _count_bits(left[own] & right[other]))

    cosines, earlier, later = compare(slice(None), slice(None)), slice(-1), slice(1, None)
    moved = np.maximum(compare(earlier, later), compare(later, earlier))
    for columns in (earlier, later):
        cosines[columns] = np.maximum(cosines[columns], moved * (moved > _LEAST_MOVED))
    masses = np.where(ours * theirs > 0, 1, _MISSING * (ours + theirs > 0)) * np.array(weights)[:, None]
    return ((masses * cosines).sum(axis=0) / masses.sum(axis=0)).round(6)


def _sketches(texts: pa.Array) -> NDArray[np.uint64]:
    """Return a row for each column, with a number for each record, in which each two adjacent bytes set one bit."""
    offsets, data = byte_spans(texts.cast(pa.large_binary()))
    tabbed = np.insert(data, offsets, _TAB)
    is_tab = tabbed == _TAB
    spaced = np.where(is_tab, _SPACE, tabbed).astype(np.uint16)
    bits = _BIT_OF_BIGRAM.take(spaced[:-1] << 8 | spaced[1:])
    return np.bitwise_or.reduceat(bits, np.flatnonzero(is_tab)[:-1]).reshape(len(texts), -1).T.copy()


def _count_bits(numbers: NDArray[np.uint64]) -> NDArray[np.int32]:
    first, second, third, fourth = _BITS_SET.take(numbers.view(np.uint16)).reshape(-1, 4).T
    return (first + second + third + fourth).reshape(numbers.shape).astype(np.int32)
