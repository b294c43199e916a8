"""Rows packed into shuffle blocks. Spark moves a block as one row, at the speed of copying bytes.

A block holds the rows that one chunk sends to one bucket, as three buffers for each column: numbers (the
values, or the lengths of texts) in the fewest bytes that fit, NULL flags, and the texts' bytes.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_profiler.discovery.chunks import concatenate, integers_of, is_text, narrow
from spark_profiler.engine.arrays import Counts, as_mask, byte_spans, from_spans
from spark_profiler.engine.batches import by_label

BLOCKS = pa.schema(
    [("shuffle", pa.int32()), ("bucket", pa.int32()), ("rows", pa.int32()), ("buffers", pa.list_(pa.binary()))]
)
_BUFFERS = 3


def pack(shuffle: int, arrays: Sequence[pa.Array], buckets: Counts) -> pa.RecordBatch:
    """A block for each bucket that gets rows."""
    order = np.argsort(narrow(buckets), kind="stable") if buckets.any() else None
    sizes = np.bincount(buckets)
    used = np.flatnonzero(sizes)
    cuts = np.concatenate([[0], np.cumsum(sizes[used])])

    def buffer(values: NDArray[Any]) -> pa.Array:
        return from_spans(cuts * values.itemsize, np.ascontiguousarray(values).view(np.uint8))

    def ordered(values: NDArray[Any]) -> NDArray[Any]:
        return values if order is None else values.take(order)

    absent, buffers = pa.nulls(len(used), pa.large_binary()), []
    for values in arrays:
        nulls = buffer(ordered(as_mask(values.is_null()))) if values.null_count else absent
        if not is_text(values):
            buffers += [buffer(ordered(narrow(integers_of(values)))), nulls, absent]
        else:
            offsets, data = byte_spans(values if order is None else values.take(order))
            buffers += [buffer(narrow(np.diff(offsets))), nulls, from_spans(offsets[cuts], data)]
    by_block = np.arange(len(buffers) * len(used)).reshape(len(buffers), -1).T.ravel()
    starts = np.arange(len(used) + 1, dtype=np.int32) * len(buffers)
    lists = pa.ListArray.from_arrays(starts, pa.concat_arrays(buffers).take(by_block).cast(pa.binary()))
    labels = [pa.array(numbers, pa.int32()) for numbers in (np.full(len(used), shuffle), used, sizes[used])]
    return pa.RecordBatch.from_arrays([*labels, lists], schema=BLOCKS)


def unpack(blocks: pa.RecordBatch, columns: Iterable[int] | None = None) -> list[pa.Array]:
    """The rows of some blocks of one shuffle, in their order."""
    rows = blocks["rows"].to_numpy().astype(np.int64)
    buffers = blocks["buffers"].flatten().cast(pa.large_binary())
    count = len(buffers) // len(rows)
    arrays = []
    for column in range(count // _BUFFERS) if columns is None else columns:
        first = np.arange(len(rows)) * count + column * _BUFFERS
        numbers, nulls, texts = (buffers.take(first + buffer) for buffer in range(_BUFFERS))
        words = _widen(numbers, rows)
        is_null = _widen(nulls, rows) != 0 if nulls.null_count < len(nulls) else None
        if texts.null_count:
            arrays.append(pa.array(words, mask=is_null))
        else:
            values = from_spans(np.concatenate([[0], np.cumsum(words)]), byte_spans(texts)[1])
            arrays.append(values if is_null is None else values.take(pa.array(np.arange(len(words)), mask=is_null)))
    return arrays


def by_bucket(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, list[pa.Array]]]:
    """Each bucket's shuffle and rows, from blocks that are sorted by shuffle and bucket."""
    for (shuffle, _), blocks in by_label(batches, 2):
        yield shuffle, concatenate(list(map(unpack, blocks)))


def _widen(buffer: pa.Array, rows: Counts) -> Counts:
    """A number's width is its buffer's length over its block's rows. An absent buffer holds zeros."""
    widths = np.diff(byte_spans(buffer)[0]) // rows
    if widths.min() == widths.max():
        return byte_spans(buffer)[1].view(f"i{widths[0]}").astype(np.int64)
    words = np.zeros(rows.sum(), np.int64)
    for width in np.unique(widths[widths > 0]):
        alike = buffer.take(np.flatnonzero(widths == width))
        words[np.repeat(widths == width, rows)] = byte_spans(alike)[1].view(f"i{width}")
    return words
