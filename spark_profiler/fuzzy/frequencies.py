"""How many of a table's records have each feature: a word, a whole value or a trigram.

The counts are a count-min sketch with one row, in which features share counters by their hashes. That blurs a count a
little, and keeps the sketch small enough to be sent with every task.
"""

import zlib
from functools import cached_property

import numpy as np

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
    filled = np.flatnonzero(texts.cell_sizes)
    features = [(filled // texts.width, texts.cell_hashes[filled])]
    for sets, hashes in ((texts.words, texts.word_hashes), texts.grams):
        owners, members = entries(sets)
        features.append((owners, hashes[members]))
    owners, hashes = map(np.concatenate, zip(*features, strict=True))
    if salts.any():
        hashes = np.concatenate([hashes, hashes ^ salts[owners]])
    return np.bincount(_counter_positions(hashes), minlength=COUNTERS)


def quantise_counts(counts: Counts) -> bytes:
    return np.rint(_STEPS * np.log2(1 + counts)).clip(max=255).astype(np.uint8).tobytes()


class TermFrequencies:
    """The sketch of a table with this many `records`. `levels` has a compressed byte for each counter."""

    def __init__(self, records: int, levels: bytes) -> None:
        self.records, self.levels = records, levels

    @classmethod
    def of(cls, records: int, levels: bytes) -> "TermFrequencies":
        return cls(records, zlib.compress(levels, 1))

    @cached_property
    def _counts(self) -> Weights:
        counts = _COUNTS[np.frombuffer(zlib.decompress(self.levels), np.uint8)]
        # The median counter shows how much other features add to any count (count-mean-min: Deng and Rafiei, 2007).
        return np.maximum(counts - np.median(counts[:: COUNTERS >> 14]), np.minimum(counts, 1))

    def counts(self, hashes: Hashes) -> Weights:
        return self._counts[_counter_positions(hashes)]

    def weights(self, hashes: Hashes) -> Weights:
        """Return smoothed inverse document frequencies, which are at least 1."""
        return 1 + np.log((1 + self.records) / (1 + self.counts(hashes))).clip(min=0)
