"""Rows packed for a shuffle. Spark moves a parcel as one row, at the speed of copying bytes.

A parcel holds the rows that one block sends to one bucket, as three planes for each column: numbers (the
values, or the lengths of texts) in the fewest bytes that fit, NULL flags, and the texts' bytes.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_profiler.discovery.blocks import concatenate, is_text, words_of
from spark_profiler.engine.arrays import Counts, as_mask, byte_spans, from_spans
from spark_profiler.engine.batches import by_label

PARCELS = pa.schema(
    [("route", pa.int32()), ("bucket", pa.int32()), ("rows", pa.int32()), ("planes", pa.list_(pa.binary()))]
)
_PLANES = 3


def pack(route: int, arrays: Sequence[pa.Array], buckets: Counts) -> pa.RecordBatch:
    """A parcel for each bucket that gets rows."""
    order = np.argsort(_narrow(buckets), kind="stable") if buckets.any() else None
    sizes = np.bincount(buckets)
    used = np.flatnonzero(sizes)
    cuts = np.concatenate([[0], np.cumsum(sizes[used])])

    def plane(values: NDArray[Any]) -> pa.Array:
        return from_spans(cuts * values.itemsize, np.ascontiguousarray(values).view(np.uint8))

    def ordered(values: NDArray[Any]) -> NDArray[Any]:
        return values if order is None else values[order]

    absent, planes = pa.nulls(len(used), pa.large_binary()), []
    for values in arrays:
        nulls = plane(ordered(as_mask(values.is_null()))) if values.null_count else absent
        if is_text(values):
            offsets, data = byte_spans(values if order is None else values.take(order))
            planes += [plane(_narrow(np.diff(offsets))), nulls, from_spans(offsets[cuts], data)]
        else:
            planes += [plane(ordered(_narrow(words_of(values)))), nulls, absent]
    by_parcel = np.arange(len(planes) * len(used)).reshape(len(planes), -1).T.ravel()
    starts = np.arange(len(used) + 1, dtype=np.int32) * len(planes)
    lists = pa.ListArray.from_arrays(starts, pa.concat_arrays(planes).take(by_parcel).cast(pa.binary()))
    labels = [pa.array(numbers, pa.int32()) for numbers in (np.full(len(used), route), used, sizes[used])]
    return pa.RecordBatch.from_arrays([*labels, lists], schema=PARCELS)


def unpack(parcels: pa.RecordBatch, columns: Iterable[int] | None = None) -> list[pa.Array]:
    """The rows of some parcels of one route, in their order."""
    rows = parcels["rows"].to_numpy().astype(np.int64)
    planes = parcels["planes"].flatten().cast(pa.large_binary())
    count = len(planes) // len(rows)
    arrays = []
    for column in range(count // _PLANES) if columns is None else columns:
        first = np.arange(len(rows)) * count + column * _PLANES
        numbers, nulls, texts = (planes.take(first + plane) for plane in range(_PLANES))
        words = _widen(numbers, rows)
        is_null = _widen(nulls, rows) != 0 if nulls.null_count < len(nulls) else None
        if texts.null_count:
            arrays.append(pa.array(words, mask=is_null))
        else:
            values = from_spans(np.concatenate([[0], np.cumsum(words)]), byte_spans(texts)[1])
            arrays.append(values if is_null is None else values.take(pa.array(np.arange(len(words)), mask=is_null)))
    return arrays


def by_bucket(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, list[pa.Array]]]:
    """Each bucket's route and rows, from parcels that are sorted by route and bucket."""
    for (route, _), parcels in by_label(batches, 2):
        yield route, concatenate(list(map(unpack, parcels)))


def _narrow(words: Counts) -> NDArray[Any]:
    magnitude = max(int(words.max(initial=0)), -1 - int(words.min(initial=0)))
    return words.astype(np.min_scalar_type(-1 - magnitude), copy=False)


def _widen(plane: pa.Array, rows: Counts) -> Counts:
    """A number's width is its plane's length over its parcel's rows. An absent plane holds zeros."""
    widths = np.diff(byte_spans(plane)[0]) // rows
    if widths.min() == widths.max():
        return byte_spans(plane)[1].view(f"i{widths[0]}").astype(np.int64)
    words = np.zeros(rows.sum(), np.int64)
    for width in np.unique(widths[widths > 0]):
        alike = plane.take(np.flatnonzero(widths == width))
        words[np.repeat(widths == width, rows)] = byte_spans(alike)[1].view(f"i{width}")
    return words
