"""Blocking as Spark jobs, on records that have `id`, `exact` and `text`. No list of pairs comes to the driver.

Postings and hits are shuffled as packed arrays: all that one batch sends to one bucket is one row.
"""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.arrays import byte_spans, from_spans
from spark_profiler.engine.batches import Batches, as_one, batch_of, by_label, gather
from spark_profiler.engine.hashing import Hashes, hash_words
from spark_profiler.fuzzy import blocking
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.keys import BlockingLimits, Role, blocking_keys
from spark_profiler.fuzzy.text import Texts, hashes_of, resize_batches
from spark_profiler.model.value_kinds import Kinds

_PACKED = "bucket int, side int, packed binary"
_BUCKET_RECORDS, _BUCKET_HITS = 20_000, 2_000_000  # A task holds a whole bucket in memory.
_HOT_HITS = 2000  # A short probe gets about this many more hits in the blocks of its hot words.
_MAX_PARTITIONS, _TILE_PAIRS = 4096, 500_000
_PACKED_BYTES = 24 << 20
_REFERENCE_SIDE, _PROBE_SIDE = 0, 1  # Saved indexes hold these numbers.


def repartition_by_work(frame: DataFrame, count: int, per_task: int, column: str) -> DataFrame:
    """Size the partitions by their work. Spark goes by bytes, and would leave heavy work on few bytes to one task."""
    return frame.repartition(min(int(count) // per_task + 1, _MAX_PARTITIONS), column)


def buckets_for(records: int) -> int:
    return records // _BUCKET_RECORDS + 1


def build_postings(
    records: DataFrame,
    frequencies: TermFrequencies,
    limits: BlockingLimits,
    role: Role,
    buckets: int,
    kinds: Kinds = (),
) -> DataFrame:
    task = partial(pack_postings, frequencies, limits, role, buckets, kinds)
    return records.select("id", "exact", "text").mapInArrow(task, _PACKED)


def candidate_pairs(
    probes: DataFrame, references: DataFrame | None, probe_count: int, reference_count: int, limits: BlockingLimits
) -> DataFrame:
    """Join two sides' postings, or one side's with themselves, into pairs of a probe's `id` and an `other`."""
    postings = probes.union(references) if references else probes
    hit_buckets = probe_count * (limits.max_hits + (_HOT_HITS if references else 0)) // _BUCKET_HITS + 1
    blocks = _by_bucket(postings, buckets_for(probe_count + reference_count))
    hits = blocks.mapInArrow(partial(_pack_hits, limits, references is None, hit_buckets), _PACKED)
    return _by_bucket(hits, hit_buckets).mapInArrow(partial(_select_candidates, limits), "id long, other long")


def all_pairs(left: DataFrame, right: DataFrame, condition: str, count: int) -> DataFrame:
    """Join without blocking. Each task gets a tile of the left side, by its first column, and all of the right."""
    tiles = min(int(count) // _TILE_PAIRS + 1, _MAX_PARTITIONS)
    tiled = left.withColumn("tile", F.pmod(F.xxhash64(left.columns[0]), F.lit(tiles))).repartition(tiles, "tile")
    copied = right.selectExpr("*", f"explode(sequence(0L, {tiles - 1}L)) AS copy").repartition(tiles, "copy")
    return tiled.join(copied, F.expr(f"tile = copy AND {condition}"))


def _by_bucket(packed: DataFrame, buckets: int) -> DataFrame:
    return repartition_by_work(packed, buckets + 2, 3, "bucket").sortWithinPartitions("bucket", "side")


def pack_postings(
    frequencies: TermFrequencies, limits: BlockingLimits, role: Role, buckets: int, kinds: Kinds, batches: Batches
) -> Batches:
    """Make the postings of records with `id`, `exact` and `text`, and pack them by the bucket of their block."""
    for piece in resize_batches(batches):
        texts, salts = tokenise(piece)
        postings = blocking.make_postings(
            texts, piece["id"].to_numpy(), blocking_keys(texts, salts, frequencies, limits, role, kinds)
        )
        yield _pack(
            postings, blocking.blocks_of(postings), buckets, _PROBE_SIDE if role == "probe" else _REFERENCE_SIDE
        )


def _pack_hits(limits: BlockingLimits, is_self: bool, buckets: int, batches: Batches) -> Batches:
    """Probe postings that are sorted by bucket and side, and pack the hits by the bucket of the probing record."""
    reference_bucket, references = -1, np.empty(0, blocking.POSTING)
    for (bucket, side), rows in by_label(batches, 2):
        parts = (unpack(as_one(gathered)["packed"], blocking.POSTING) for gathered in gather(rows, _PACKED_BYTES))
        if side == _REFERENCE_SIDE:
            reference_bucket, references = bucket, references[:0]
            for part in parts:
                references = blocking.cap_blocks(np.concatenate([references, part]))
            found = blocking.probe_blocks(references, None, limits) if is_self else iter(())
        elif bucket == reference_bucket:  # Probes do not depend on each other, so any number of them can stream by.
            found = (hits for probes in parts for hits in blocking.probe_blocks(probes, references, limits))
        else:
            continue
        yield from (_pack(hits, hash_words(hits["id"].copy()), buckets, _PROBE_SIDE) for hits in found)


def _select_candidates(limits: BlockingLimits, batches: Batches) -> Batches:
    """Turn hits that are sorted by bucket into the candidate pairs, which are worth scoring."""
    for _, run in by_label(batches, 1):
        yield batch_of(*blocking.top_candidates(unpack(as_one(run)["packed"], blocking.HIT), limits))


def tokenise(piece: pa.RecordBatch) -> tuple[Texts, Hashes]:
    """Return the records' tokens, and the salts of their blocking keys."""
    exact = piece["exact"].cast(pa.large_binary())
    return Texts(piece["text"]), np.where(pc.binary_length(exact).to_numpy() > 0, hashes_of(exact), np.uint64(0))


def _pack(items: NDArray[Any], hashes: Hashes, buckets: int, side: int) -> pa.RecordBatch:
    numbers = (hashes % np.uint64(buckets)).astype(np.min_scalar_type(buckets))
    sizes = np.bincount(numbers.astype(np.int64))
    used = np.flatnonzero(sizes)
    offsets = np.concatenate([[0], np.cumsum(sizes[used])]) * items.itemsize
    packed = from_spans(offsets, items.take(np.argsort(numbers, kind="stable")).view(np.uint8))
    return batch_of(used.astype(np.int32), np.full(len(used), side, np.int32), packed.cast(pa.binary()))


def unpack(packed: pa.Array, kind: np.dtype[Any]) -> NDArray[Any]:
    return byte_spans(packed.cast(pa.large_binary()))[1].view(kind)
