"""How many of a table's records have each feature: a word, a whole value or a trigram.

The counts are a count-min sketch with one row, in which features share counters by their hashes. That blurs a count a
little, and keeps the sketch small enough to be sent with every task.
"""

import zlib
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.ragged import Weights, entries
from spark_profiler.fuzzy.text import Texts

COUNTERS = 1 << 21
_STEPS = 8  # Each doubling of a count has this many levels, so that a count takes one byte.
_COUNTS = np.exp2(np.arange(256) / _STEPS) - 1


def _counter_positions(hashes: Hashes) -> Counts:
    return (hashes & np.uint64(COUNTERS - 1)).view(np.int64)


def count_features(texts: Texts, salts: Hashes) -> Counts:
    """Fill a sketch. Each feature is counted as it is, for its weight, and salted, for the size of its block."""
    filled, (word_grams, gram_hashes) = np.flatnonzero(texts.cell_sizes), texts.word_grams
    features = [(texts.words, texts.word_hashes), (texts.words @ word_grams, gram_hashes)]
    hashes = [texts.cell_hashes[filled], *(hashes for _, hashes in features)]
    counts = [np.ones(len(filled)), *(np.bincount(sets.indices, minlength=sets.shape[1]) for sets, _ in features)]
    if salts.any():
        hashes.append(texts.cell_hashes[filled] ^ salts[filled // texts.width])
        for sets, own in features:
            owners, members = entries(sets)
            hashes.append(own[members] ^ salts[owners])
        counts += (np.ones(len(salted)) for salted in hashes[len(counts) :])
    return np.bincount(_counter_positions(np.concatenate(hashes)), np.concatenate(counts), COUNTERS).astype(np.int64)


def quantise_counts(counts: Counts) -> bytes:
    levels, used = np.zeros(len(counts), np.uint8), np.flatnonzero(counts)  # A small table uses few of the counters.
    levels[used] = np.rint(_STEPS * np.log2(1 + counts[used])).clip(max=255)
    return levels.tobytes()


class TermFrequencies:
    """The sketch of a table with this many `records`. `levels` has a compressed byte for each counter."""

    def __init__(self, records: int, levels: bytes) -> None:
        self.records, self.levels = records, levels

    @classmethod
    def of(cls, records: int, levels: bytes) -> "TermFrequencies":
        return cls(records, zlib.compress(levels, 1))

    def __reduce__(self) -> tuple[type, tuple[int, bytes]]:
        """Only the compressed bytes travel with a task."""
        return type(self), (self.records, self.levels)

    @cached_property
    def _levels(self) -> NDArray[np.uint8]:
        return np.frombuffer(zlib.decompress(self.levels), np.uint8)

    @cached_property
    def _counts_by_level(self) -> Weights:
        # The median counter shows how much other features add to any count (count-mean-min: Deng and Rafiei, 2007).
        noise = np.median(_COUNTS[self._levels[:: COUNTERS >> 14]])
        return np.maximum(_COUNTS - noise, np.minimum(_COUNTS, 1))

    @property
    def noise(self) -> float:
        """How much too high a count may be, since the features of a large table share counters."""
        return self.records * 1e-5

    def counts(self, hashes: Hashes) -> Weights:
        return self._counts_by_level.take(self._levels.take(_counter_positions(hashes)))

    def weights(self, hashes: Hashes) -> Weights:
        """Return smoothed inverse document frequencies, which are at least 1."""
        by_level = 1 + np.log((1 + self.records) / (1 + self._counts_by_level)).clip(min=0)
        return by_level.take(self._levels.take(_counter_positions(hashes)))
