"""A 64-bit hash of our own. States outlive library versions, so it must never change."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts, byte_spans, run_starts

Hashes = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_TAIL_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_BLOCK_WORDS = 1 << 15  # This keeps the temporaries in the processor's cache.
# Short values share a matrix only with their equals. Longer ones differ by up to an eighth, or each would have its own.
_SHORT_WORDS = 16
_WIDTHS = np.array([*range(_SHORT_WORDS), *(int(_SHORT_WORDS * 1.125**step) for step in range(145))])


def hash_words(words: NDArray[np.int64]) -> Hashes:
    """Different integers get different hashes."""
    return _mix(words.view(np.uint64) + _GOLDEN)


def hash_bytes(values: pa.Array) -> Hashes:
    """Hash the values of a `large_binary` array without NULLs.

    Each 8-byte word is mixed with its position, a value's words are added up, and the sum is mixed with the length.
    Values of about one length are gathered as the rows of a matrix, so that this is done on many at a time.
    """
    offsets, data = byte_spans(values)
    lengths = np.diff(offsets)
    sizes = np.maximum((lengths + 7) >> 3, 1)
    classes, long = sizes.astype(np.uint8), np.flatnonzero(sizes > _SHORT_WORDS)
    classes[long] = np.searchsorted(_WIDTHS, sizes[long])
    padded = np.concatenate([data, np.zeros(8 + 2 * sizes.max(initial=0), np.uint8)])
    order = np.argsort(classes, kind="stable")  # Bytes get a radix sort.
    sums = np.empty(len(values), np.uint64)
    for start, stop in pairwise([*run_starts(classes.take(order)).tolist(), len(values)]):
        width = int(_WIDTHS[classes[order[start]]])
        step = _BLOCK_WORDS // width + 1
        for first in range(start, stop, step):
            rows = order[first : min(first + step, stop)]
            sums[rows] = _sum_words(padded, offsets.take(rows), lengths.take(rows), width)
    return _mix(sums + lengths.view(np.uint64) * _GOLDEN)


def _sum_words(padded: NDArray[np.uint8], starts: Counts, lengths: Counts, width: int) -> Hashes:
    """Return the sum of the mixed words of each of some values, which belong to the matrix of this width."""
    at_each_byte = np.ndarray(len(padded) - 8 * width + 1, f"V{8 * width}", padded, strides=(1,))
    words = at_each_byte[starts].view("<u8").reshape(-1, width)
    positions = np.arange(1, width + 1, dtype=np.uint64) * _GOLDEN
    if width <= _SHORT_WORDS:
        words = np.asfortranarray(words)  # numpy is slow on short rows, and runs along whichever axis is contiguous.
        words[:, -1] &= _TAIL_MASKS.take(lengths - 8 * (width - 1))
        words += positions
        return _mix(words).sum(axis=1)
    last = (lengths - 1) >> 3
    firsts, flat = np.arange(len(words)) * width, words.reshape(-1)
    flat[firsts + last] &= _TAIL_MASKS.take(lengths - 8 * last)
    words += positions
    # Every other sum is of the words between one value's end and the next one's start.
    edges = np.column_stack([firsts, firsts + last]).reshape(-1)
    return np.add.reduceat(_mix(flat), edges)[::2] + flat.take(firsts + last)


def _mix(words: Hashes) -> Hashes:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014), in place."""
    words ^= words >> np.uint64(30)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words
