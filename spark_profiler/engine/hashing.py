"""A 64-bit hash of our own. States outlive library versions, so it must never change."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_profiler.engine.arrays import byte_spans

Hashes = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_TAIL_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_SLICE_BYTES = 1 << 18  # keeps the temporaries in the processor's cache


def hash_words(words: NDArray[np.int64]) -> Hashes:
    """Different integers get different hashes."""
    return _mix(words.view(np.uint64) + _GOLDEN)


def hash_bytes(values: pa.Array) -> Hashes:
    """Hash the values of a `large_binary` array without NULLs."""
    offsets, data = byte_spans(values)
    cuts = np.searchsorted(offsets, np.arange(0, len(data), _SLICE_BYTES))
    bounds = np.unique(np.concatenate([[0], cuts, [len(values)]])).tolist()
    hashes = np.empty(len(values), np.uint64)
    for start, stop in pairwise(bounds):
        spans = offsets[start : stop + 1]
        hashes[start:stop] = _hash_slice(spans - spans[0], data[spans[0] : spans[-1]])
    return hashes


def _hash_slice(offsets: NDArray[np.int64], data: NDArray[np.uint8]) -> Hashes:
    """Mix each 8-byte word with its position, add up a value's words, and mix the sum with its length."""
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    word_at = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    lengths = np.diff(offsets)
    sizes = np.maximum((lengths + 7) >> 3, 1)
    ends = np.cumsum(sizes)
    firsts = ends - sizes
    positions = np.arange(ends[-1]) - np.repeat(firsts, sizes)
    words = word_at[np.repeat(offsets[:-1], sizes) + (positions << 3)]
    words[ends - 1] &= _TAIL_MASKS[lengths - ((sizes - 1) << 3)]
    words += (positions.view(np.uint64) + np.uint64(1)) * _GOLDEN
    sums = np.cumsum(_mix(words))[ends - 1]
    sums[1:] -= sums[:-1].copy()
    return _mix(sums + lengths.view(np.uint64) * _GOLDEN)


def _mix(words: Hashes) -> Hashes:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014), in place."""
    words ^= words >> np.uint64(30)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words
