"""Arrow's hazards for text: sliced buffers, 32-bit offsets and invalid UTF-8."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Work on all the bytes of a column goes in slices, which keeps numpy's temporaries in the processor's cache.
SLICE_BYTES = 1 << 18

# Only these bytes may follow the first bytes that would allow a second spelling, a surrogate or too high a code.
_SECOND_BYTES = {0xE0: (0xA0, 0xBF), 0xED: (0x80, 0x9F), 0xF0: (0x90, 0xBF), 0xF4: (0x80, 0x8F)}
_LINE_BREAKS = "\n\r\x85\u2028\u2029"
_MAY_END_LINE = np.isin(np.arange(256), [end.encode()[-1] for end in _LINE_BREAKS])


def as_mask(flags: pa.Array) -> Mask:
    return flags.to_numpy(zero_copy_only=False)


def count_true(flags: pa.Array) -> int:
    """`flags.true_count` can crash pyarrow 14."""
    return pc.sum(flags).as_py() or 0


def run_starts(ordered: NDArray[Any]) -> Counts:
    """Return where each run of equal items starts."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(first)


def byte_spans(values: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Return the offsets of a `large_binary` or `large_string` array, counted from 0, and the bytes they index."""
    if not len(values):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(values) + 1, values.offset * 8)
    start, stop = offsets[0], offsets[-1]
    return offsets - start if start else offsets, np.frombuffer(data or b"", np.uint8)[start:stop]


def from_spans(offsets: NDArray[np.int64], data: NDArray[np.uint8]) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def holds(data: bytes, word: bytes) -> bool:
    """Search for a word of two or four bytes as one number, at each alignment. `in` takes five times as long."""
    size = len(word)
    if len(data) < size or word[:1] not in data:
        return False
    (number,) = np.frombuffer(word, f"u{size}")
    return any(number in np.frombuffer(data, number.dtype, (len(data) - skip) // size, skip) for skip in range(size))


def translate(values: pa.Array, table: bytes) -> pa.Array:
    """Replace each byte as `bytes.translate` does. The table must leave text valid."""
    offsets, data = byte_spans(values)
    return from_spans(offsets, np.frombuffer(bytearray(data.data).translate(table), np.uint8)).view(values.type)


def byte_lengths(values: pa.Array) -> Counts:
    return np.diff(byte_spans(values)[0])


def first_bytes(values: pa.Array) -> NDArray[np.uint8]:
    """Return the first byte of each value, or 0 for an empty one."""
    offsets, data = byte_spans(values)
    return _bytes_at(offsets[:-1], offsets, data)


def last_bytes(values: pa.Array) -> NDArray[np.uint8]:
    """Return the last byte of each value, or 0 for an empty one."""
    offsets, data = byte_spans(values)
    return _bytes_at(offsets[1:] - 1, offsets, data)


def _bytes_at(places: Counts, offsets: Counts, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if not len(data):
        return np.zeros(len(places), np.uint8)
    return data.take(places, mode="clip") * (offsets[1:] > offsets[:-1])


class PrefixFilter:
    """Rules out most values that begin with none of some prefixes, whatever their letter case, from two bytes."""

    def __init__(self, prefixes: Iterable[bytes]) -> None:
        self._allows = np.zeros((256, 256), bool)
        for prefix in prefixes:
            self._allows[np.ix_(*zip(prefix[:2].lower(), prefix[:2].upper(), strict=True))] = True

    def rows(self, values: pa.Array) -> Counts:
        """Return the rows that may begin with a prefix."""
        offsets, data = byte_spans(values)
        if not len(data):
            return np.zeros(0, np.int64)
        first, second = data.take(offsets[:-1], mode="clip"), data.take(offsets[:-1] + 1, mode="clip")
        return np.flatnonzero(self._allows.take(first.astype(np.uint16) << 8 | second))


def is_ascii(values: pa.Array) -> bool:
    _, data = byte_spans(values)
    return all(part.max(initial=0) < 128 for part in (data[:4096], data))  # The start often spares a look at the rest.


def count_characters(text: pa.Array) -> Counts:
    return (pc.binary_length if is_ascii(text) else pc.utf8_length)(text).to_numpy()


def ends_with_line_break(text: pa.Array) -> Mask:
    """Tell which values end with what Java's regexes take for the end of a line."""
    found = np.zeros(len(text), bool)
    rows = np.flatnonzero(_MAY_END_LINE.take(last_bytes(text)))
    if len(rows):
        suspects = text.take(rows)
        found[rows] = np.logical_or.reduce([as_mask(pc.ends_with(suspects, end)) for end in _LINE_BREAKS])
    return found


def as_text(values: pa.Array) -> pa.Array:
    """Return bytes as the text that Spark's regexes see. Spark stores invalid UTF-8, and reads it as U+FFFD."""
    text = values.view(pa.large_string())
    if is_utf8(values):
        return text
    suspect = pc.invert(pc.string_is_ascii(text))
    repaired = [value.decode(errors="replace") for value in values.filter(suspect).to_pylist()]
    return pc.replace_with_mask(text, suspect, pa.array(repaired, pa.large_string()))


def is_utf8(values: pa.Array) -> bool:
    """Check the rules of UTF-8 (RFC 3629) on many bytes at once. Arrow's own check takes three times as long."""
    if is_ascii(values):
        return True
    if _continues(first_bytes(values)).any():
        return False
    _, data = byte_spans(values)
    # Each slice is judged together with the three bytes before it. Zeros stand before the first and after the last.
    for start in range(0, len(data), SLICE_BYTES):
        part = data[max(start - 3, 0) : start + SLICE_BYTES]
        is_first, is_last = start == 0, start + SLICE_BYTES >= len(data)
        if not _follows_utf8(np.pad(part, (3 * is_first, 3 * is_last)) if is_first or is_last else part):
            return False
    return True


def _follows_utf8(part: NDArray[np.uint8]) -> bool:
    """Whether each byte, after the first three, is one that UTF-8 allows after those before it."""
    current, previous, highest = part[3:], part[2:-1], part.max()
    must_continue = previous >= 0xC0
    if highest >= 0xE0:
        must_continue |= (part[1:-2] >= 0xE0) | (part[:-3] >= 0xF0)
    is_wrong = (must_continue != _continues(current)) | (previous & 0xFE == 0xC0)
    for first, (low, high) in _SECOND_BYTES.items():
        if first <= highest and (is_first := previous == first).any():
            is_wrong |= is_first & ((current < low) | (current > high))
    return highest <= 0xF4 and not is_wrong.any()


def _continues(data: NDArray[np.uint8]) -> Mask:
    """Tell which bytes continue a character. They are 0x80 to 0xBF, the lowest of all as signed numbers."""
    return data.view(np.int8) < -0x40


def lower_ascii(text: pa.Array) -> pa.Array:
    """`ascii_lower` reads the wrong bytes of a slice that was cast to or from a large type. A copy starts at 0."""
    return pc.ascii_lower(pa.concat_arrays([text]))
