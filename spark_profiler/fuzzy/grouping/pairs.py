"""The pairs of records that a grouping scores: the candidates that blocking finds, or all of them."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.fuzzy import blocking
from spark_profiler.fuzzy.flows import Flow, cogroup
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.keys import BlockingLimits
from spark_profiler.fuzzy.postings import (
    as_batch,
    as_items,
    blocks_of,
    capped_postings,
    kind_of,
    postings_of,
    schema_of,
)
from spark_profiler.fuzzy.ragged import codes_of, expand_spans, find_spans, positions_of
from spark_profiler.fuzzy.text import resize_batches

CANDIDATES = pa.schema({"one": pa.int64(), "other": pa.int64()})
PAIRS = pa.schema({"one": pa.int64(), "other": pa.int64(), "one_text": pa.string(), "other_text": pa.string()})

_HALVES = pa.schema({"one": pa.int64(), "id": pa.int64(), "exact": pa.binary(), "text": pa.string()})
_TILED = pa.schema({"tile": pa.int64(), "id": pa.int64(), "exact": pa.binary(), "text": pa.string()})
_TILE_PAIRS, _MOST_TILES = 125_000, 16_384
_PAIR_BYTES = 16 << 20  # The texts of this many bytes of pairs are listed at a time.


def make_postings(records: Flow, scorer: Scorer, most_id: int) -> Flow:
    kind = blocking.NARROW_POSTING if most_id < 1 << 32 else blocking.POSTING
    limits = blocking.grouping_limits(scorer.frequencies.records)
    return postings_of(records, scorer.frequencies, limits, "self", scorer.kinds, kind)


def find_candidates(postings: Flow, limits: BlockingLimits, buckets: int, least_probe: int = 0) -> Flow:
    """Return each record as `one`, beside its candidates. Only those with an id from `least_probe` up look for any."""
    blocks = postings.by(blocks_of, is_streamed=True)
    schema = schema_of(blocking.hit_kind(kind_of(postings.schema)))
    hits = cogroup(partial(_probe_blocks, limits, least_probe), schema, buckets, blocks)
    return cogroup(partial(_top_candidates, limits), CANDIDATES, buckets, hits.by(_probes_of))


def distinct_pairs(candidates: Flow, records: Flow, buckets: int) -> Flow:
    """Return each pair once, with the lower id as `one`, and with the texts of both records."""
    halves = cogroup(_add_other, _HALVES, buckets, records.by("id"), candidates.map(_order_ends).by("other"))
    return cogroup(_add_one, PAIRS, buckets, records.by("id"), halves.by("one"))


def all_pairs(records: Flow, count: int, buckets: int) -> Flow:
    """Pair the records without blocking. Each bucket gets a tile of them, and all of them stream past it."""
    tiles = max(min(count * count // 2 // _TILE_PAIRS, _MOST_TILES), buckets)
    repeated = records.map(partial(_repeat_for_tiles, tiles), _TILED)
    return cogroup(_pair_with_tile, PAIRS, tiles, records.by("id"), repeated.by("tile", is_streamed=True))


def with_texts(ones: Counts, others: Counts, records: pa.RecordBatch) -> Batches:
    """Yield pairs of ids with the texts that they have among these records."""
    ids = records["id"].to_numpy()
    return _pair_up(records, positions_of(ids, ones), records, positions_of(ids, others))


def _probes_of(batch: pa.RecordBatch) -> Counts:
    return as_items(batch)["id"]


def _probe_blocks(limits: BlockingLimits, least_probe: int, batches: Batches) -> Batches:
    return map(as_batch, blocking.probe_own_blocks(capped_postings(batches), limits, least_probe))


def _top_candidates(limits: BlockingLimits, hits: pa.RecordBatch) -> Batches:
    yield batch_of(*blocking.top_candidates(as_items(hits), limits))


def _order_ends(batches: Batches) -> Batches:
    return (batch_of(pc.min_element_wise(*batch.columns), pc.max_element_wise(*batch.columns)) for batch in batches)


def _add_other(records: pa.RecordBatch, candidates: pa.RecordBatch) -> Batches:
    distinct = pa.Table.from_batches([candidates]).group_by(["one", "other"], use_threads=False).aggregate([])
    ones, others = distinct["one"].to_numpy(), distinct["other"].to_numpy()
    found = positions_of(records["id"].to_numpy(), others)
    yield batch_of(ones, others, records["exact"].take(found), records["text"].take(found))


def _add_one(records: pa.RecordBatch, halves: pa.RecordBatch) -> Batches:
    """Yield a record's pairs together, so that it is tokenised once."""
    found = positions_of(records["id"].to_numpy(), halves["one"].to_numpy())
    order = np.argsort(found)
    return _pair_up(records, found[order], halves, order)


def _repeat_for_tiles(tiles: int, batches: Batches) -> Batches:
    for batch in batches:
        for tile in range(tiles):
            yield batch_of(np.full(len(batch), tile), batch["id"], batch["exact"], batch["text"])


def _pair_with_tile(tile: pa.RecordBatch, batches: Batches) -> Batches:
    for piece in resize_batches(batches, max_rows=4 * _TILE_PAIRS // (len(tile) + 1)):
        exact = codes_of(pa.concat_arrays([tile["exact"], piece["exact"]]))
        order = np.argsort(exact[len(tile) :])
        ones, others = expand_spans(*find_spans(exact[len(tile) :][order], exact[: len(tile)]))
        is_ordered = tile["id"].to_numpy()[ones] < piece["id"].to_numpy()[order[others]]
        yield from _pair_up(tile, ones[is_ordered], piece, order[others[is_ordered]])


def _pair_up(left: pa.RecordBatch, ones: Counts, right: pa.RecordBatch, others: Counts) -> Batches:
    """Pair the records at these positions. Blocking keys only hash the exact columns, so those are compared here."""
    exact = codes_of(pa.concat_arrays([left["exact"], right["exact"]]))
    kept = np.flatnonzero(exact[ones] == exact[len(left) + others])
    ends = (left, ones[kept]), (right, others[kept])
    size = sum(int(pc.binary_length(records["text"]).to_numpy()[found].sum()) for records, found in ends)
    for some in filter(len, np.array_split(np.arange(len(kept)), size // _PAIR_BYTES + 1)):
        columns = [records[name].take(found[some]) for name in ("id", "text") for records, found in ends]
        yield pa.RecordBatch.from_arrays(columns, schema=PAIRS)
