"""Arrow's hazards for text: sliced buffers, 32-bit offsets and invalid UTF-8."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]


def as_mask(flags: pa.Array) -> Mask:
    return flags.to_numpy(zero_copy_only=False)


def count_true(flags: pa.Array) -> int:
    """`flags.true_count` can crash pyarrow 14."""
    return pc.sum(flags).as_py() or 0


def byte_spans(values: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Return the offsets of a `large_binary` or `large_string` array, counted from 0, and the bytes they index."""
    if not len(values):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(values) + 1, values.offset * 8)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def from_spans(offsets: NDArray[np.int64], data: NDArray[np.uint8]) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def is_ascii(values: pa.Array) -> bool:
    return bool(byte_spans(values)[1].max(initial=0) < 128)


def as_text(values: pa.Array) -> pa.Array:
    """Return bytes as the text that Spark's regexes see. Spark stores invalid UTF-8, and reads it as U+FFFD."""
    text = values.view(pa.large_string())
    if is_ascii(values):
        return text
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        suspect = pc.invert(pc.string_is_ascii(text))
        repaired = [value.decode(errors="replace") for value in values.filter(suspect).to_pylist()]
        return pc.replace_with_mask(text, suspect, pa.array(repaired, pa.large_string()))
    return text


def lower_ascii(text: pa.Array) -> pa.Array:
    """`ascii_lower` reads the wrong bytes of a slice that was cast to or from a large type. A copy starts at 0."""
    return pc.ascii_lower(pa.concat_arrays([text]))
