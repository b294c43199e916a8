"""Postings as flows: how a grouping and a lookup make them, and send them to the task of their block."""

import zlib
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy import blocking
from spark_profiler.fuzzy.flows import Flow, cogroup, to_one_bucket
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.keys import BlockingLimits, Role, blocking_keys
from spark_profiler.fuzzy.text import Texts, hashes_of, resize_batches
from spark_profiler.model.value_kinds import Kinds

# A posting or a hit travels as one value of bytes, whose size tells its kind.
_KINDS = {
    kind.itemsize: kind for kind in (blocking.POSTING, blocking.HIT, blocking.NARROW_POSTING, blocking.NARROW_HIT)
}
_FILTER, _FILTER_BITS = pa.schema({"bits": pa.binary()}), 1 << 24


def postings_of(
    records: Flow,
    frequencies: TermFrequencies,
    limits: BlockingLimits,
    role: Role,
    kinds: Kinds,
    kind: np.dtype[Any] = blocking.POSTING,
) -> Flow:
    """Make the postings of records that have `id`, `exact` and `text`."""
    return records.map(partial(_make_postings, frequencies, limits, role, kinds, kind), schema_of(kind))


def tokenise(piece: pa.RecordBatch) -> tuple[Texts, Hashes]:
    """Return the records' tokens, and the salts of their blocking keys."""
    exact = piece["exact"].cast(pa.large_binary())
    return Texts(piece["text"]), np.where(pc.binary_length(exact).to_numpy() > 0, hashes_of(exact), np.uint64(0))


def blocks_of(postings: pa.RecordBatch) -> Hashes:
    return blocking.blocks_of(as_items(postings))


def capped_postings(batches: Batches) -> blocking.Postings:
    """Join batches of postings. Huge blocks are sampled as they arrive, so that they never fill the memory."""
    postings = np.empty(0, blocking.POSTING)
    for batch in batches:
        arrived = as_items(batch)
        postings = blocking.cap_blocks(_concatenate(postings, arrived) if len(postings) else arrived)
    return postings


def block_filter(postings: Flow) -> bytes | None:
    """Return the blocks of the postings as a Bloom filter with one hash, whose size does not grow with them."""
    found = cogroup(_mark_blocks, _FILTER, 1, postings.by(to_one_bucket, is_streamed=True)).collect()
    return found["bits"][0].as_py() if len(found) else None


def select_blocks(postings: Flow, wanted: bytes) -> Flow:
    """Keep the postings in the blocks of a `block_filter`, and those of a few other blocks."""
    return postings.map(partial(_select_blocks, wanted))


def as_batch(items: NDArray[Any]) -> pa.RecordBatch:
    """Wrap the items of a structured array as one column, without copying them."""
    buffers = [None, pa.py_buffer(items.view(np.uint8))]
    return batch_of(pa.Array.from_buffers(pa.binary(items.itemsize), len(items), buffers))


def as_items(batch: pa.RecordBatch) -> NDArray[Any]:
    kind = kind_of(batch.schema)
    return np.frombuffer(batch[0].buffers()[1], kind, len(batch), batch[0].offset * kind.itemsize)


def schema_of(kind: np.dtype[Any]) -> pa.Schema:
    return pa.schema({"item": pa.binary(kind.itemsize)})


def kind_of(schema: pa.Schema) -> np.dtype[Any]:
    return _KINDS[schema[0].type.byte_width]


def _make_postings(
    frequencies: TermFrequencies,
    limits: BlockingLimits,
    role: Role,
    kinds: Kinds,
    kind: np.dtype[Any],
    batches: Batches,
) -> Batches:
    for piece in resize_batches(batches):
        texts, salts = tokenise(piece)
        keys = blocking_keys(texts, salts, frequencies, limits, role, kinds)
        yield as_batch(blocking.make_postings(texts, piece["id"].to_numpy(), keys, kind))


def _concatenate(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Copy bytes, since numpy would copy a structured array field by field."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(first.dtype)


def _filter_positions(postings: pa.RecordBatch) -> Counts:
    return (blocks_of(postings) % np.uint64(_FILTER_BITS)).view(np.int64)


def _mark_blocks(postings: Batches) -> Batches:
    is_marked = np.zeros(_FILTER_BITS, bool)
    for batch in postings:
        is_marked[_filter_positions(batch)] = True
    yield batch_of(pa.array([zlib.compress(np.packbits(is_marked).tobytes(), 1)]))


def _select_blocks(bits: bytes, postings: Batches) -> Batches:
    is_marked = np.unpackbits(np.frombuffer(zlib.decompress(bits), np.uint8)).view(bool)
    return (batch.filter(pa.array(is_marked[_filter_positions(batch)])) for batch in postings)
