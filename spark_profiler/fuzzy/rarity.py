"""How many of the reference's records have each word or trigram, in a table of a fixed size.

Features share slots by their hashes. That overstates a count a little, and keeps the table small enough to
travel with every task, whatever the size of the reference.
"""

import zlib
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes

SLOTS = 1 << 21
_STEPS = 8  # for each doubling of a count, so that a count takes one byte

Weights = NDArray[np.float64]


def slots_of(hashes: Hashes) -> Counts:
    return (hashes % np.uint64(SLOTS)).astype(np.int64)


def to_levels(counts: Counts) -> bytes:
    return np.rint(_STEPS * np.log2(1 + counts)).clip(max=255).astype(np.uint8).tobytes()


class Rarity:
    def __init__(self, records: int, levels: bytes) -> None:
        self._records, self._packed = records, zlib.compress(levels, 1)

    @cached_property
    def _levels(self) -> NDArray[np.uint8]:
        return np.frombuffer(zlib.decompress(self._packed), np.uint8)

    def counts(self, hashes: Hashes) -> Weights:
        return np.exp2(self._levels[slots_of(hashes)] / _STEPS) - 1

    def weights(self, hashes: Hashes) -> Weights:
        """Smoothed inverse document frequencies, of at least 1."""
        return 1 + np.log((1 + self._records) / (1 + self.counts(hashes))).clip(min=0)
