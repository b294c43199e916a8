"""How many of a table's records have each word, value or trigram, in a table of a fixed size.

Features share slots by their hashes. That blurs a count a little, and keeps the table small enough to travel with
every task, whatever the number of records.
"""

import zlib
from functools import cached_property

import numpy as np

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.rows import Weights, entries
from spark_profiler.fuzzy.text import Texts

SLOTS = 1 << 21
_STEPS = 8  # for each doubling of a count, so that a count takes one byte
_COUNTS = np.exp2(np.arange(256) / _STEPS) - 1


def _slots(hashes: Hashes) -> Counts:
    return (hashes & np.uint64(SLOTS - 1)).view(np.int64)


def feature_counts(texts: Texts, salts: Hashes) -> Counts:
    """By slot. Each feature counts as itself, for its weight, and under the record's exact columns, for blocking."""
    filled = np.flatnonzero(texts.cell_sizes)
    features = [(filled // texts.width, texts.cell_hashes[filled])]
    for sets, hashes in ((texts.words, texts.word_hashes), texts.grams):
        owners, members = entries(sets)
        features.append((owners, hashes[members]))
    owners, hashes = map(np.concatenate, zip(*features, strict=True))
    if salts.any():
        hashes = np.concatenate([hashes, hashes ^ salts[owners]])
    return np.bincount(_slots(hashes), minlength=SLOTS)


def to_levels(counts: Counts) -> bytes:
    return np.rint(_STEPS * np.log2(1 + counts)).clip(max=255).astype(np.uint8).tobytes()


class Rarity:
    """`levels` has a compressed byte for each slot."""

    def __init__(self, records: int, levels: bytes) -> None:
        self.records, self.levels = records, levels

    @classmethod
    def of(cls, records: int, levels: bytes) -> "Rarity":
        return cls(records, zlib.compress(levels, 1))

    @cached_property
    def _counts(self) -> Weights:
        counts = _COUNTS[np.frombuffer(zlib.decompress(self.levels), np.uint8)]
        # The usual slot shows how much other features add to any count (count-mean-min: Deng and Rafiei, 2007).
        return np.maximum(counts - np.median(counts[:: SLOTS >> 14]), np.minimum(counts, 1))

    def counts(self, hashes: Hashes) -> Weights:
        return self._counts[_slots(hashes)]

    def weights(self, hashes: Hashes) -> Weights:
        """Smoothed inverse document frequencies, of at least 1."""
        return 1 + np.log((1 + self.records) / (1 + self.counts(hashes))).clip(min=0)
