"""Searching a reference that fits in no process, by joins on its blocks. It finds the candidates of `search.py`.

An input has over a thousand hits, which are too many to shuffle. But inputs share their large blocks. So the inputs are
cut into tiles, a tile is sent each posting that any of its inputs hits only once, and it lists the hits itself.
"""

import sys
from functools import partial

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, as_one, batch_of, gather
from spark_profiler.fuzzy.blocking import Windows, find_windows, sort_postings
from spark_profiler.fuzzy.flows import Flow, cogroup, count_buckets
from spark_profiler.fuzzy.keys import BlockingLimits
from spark_profiler.fuzzy.lookup.pairs import LISTED_BYTES, PAIRS, RECORD, pair_up
from spark_profiler.fuzzy.lookup.scoring import Scoring
from spark_profiler.fuzzy.lookup.search import PROBES_AT_ONCE, candidates_in, covered_positions
from spark_profiler.fuzzy.postings import (
    as_batch,
    as_items,
    block_filter,
    blocks_of,
    capped_postings,
    postings_of,
    select_blocks,
)
from spark_profiler.fuzzy.ragged import dense_ranks, positions_of, run_spans

_TILE_INPUTS = 10_000  # The postings that this many inputs hit take up to about 200 MB.
_CAPPED_BYTES = 16 << 20  # Capping reads all the postings so far, so it must not be done for each small packet.
_HIT_POSTING = np.dtype([("id", "<i8"), ("brevity", "<f2")])  # This is all that a hit needs of a posting.
# A row has windows of one tile, and the postings that those cover. A half float travels as its bits.
_WINDOWS = {"ids": pa.int64(), "votes": pa.float64(), "starts": pa.int32(), "counts": pa.int32()}
_LISTS = _WINDOWS | {"others": pa.int64(), "brevity": pa.uint16()}
_FOR_TILES = pa.schema({"tile": pa.int64()} | {name: pa.list_(kind) for name, kind in _LISTS.items()})
_CANDIDATES = pa.schema({"input_id": pa.int64(), "id": pa.int64()})
_HALVES = pa.schema({"input_id": pa.int64(), **RECORD, "exact": pa.binary()})


def join_candidates(inputs: Flow, postings: Flow, scoring: Scoring, limits: BlockingLimits) -> Flow:
    """Return each `input_id` beside the `id` of each of its candidates, given the reference's postings."""
    count, references = scoring.of_inputs.records, scoring.frequencies.records
    probes = postings_of(inputs, scoring.frequencies, limits, "probe", scoring.kinds)
    if count < references:  # Then most of the reference's postings are in blocks that no input probes.
        probes = probes.keep()
        if wanted := block_filter(probes):
            postings = select_blocks(postings, wanted)
    tiles = count // _TILE_INPUTS + 1
    sides = postings.by(blocks_of, shrinks=_cap_blocks), probes.by(blocks_of, is_streamed=True)
    windows = cogroup(partial(_windows_by_tile, limits, tiles), _FOR_TILES, count_buckets(count + references), *sides)
    return cogroup(partial(_select_candidates, limits), _CANDIDATES, tiles, windows.by("tile"))


def join_records(
    candidates: Flow, inputs: Flow, references: Flow, scoring: Scoring, top_k: int, pair_bytes: int
) -> Flow:
    """Turn the candidates into pairs with both records. An input has up to `top_k`, of about this many bytes each."""
    records, pairs = scoring.frequencies.records, scoring.of_inputs.records * top_k
    sides = references.by("id"), candidates.by("id", is_streamed=True)
    halves = cogroup(_add_references, _HALVES, count_buckets(records, records * pair_bytes // 2), *sides)
    return cogroup(
        _add_inputs, PAIRS, count_buckets(pairs, pairs * pair_bytes // 2), inputs.by("id"), halves.by("input_id")
    )


def _cap_blocks(postings: Batches) -> Batches:
    capped = capped_postings(map(as_one, gather(postings, _CAPPED_BYTES, sys.maxsize)))
    if len(capped):
        yield as_batch(capped)


def _windows_by_tile(limits: BlockingLimits, tiles: int, postings: pa.RecordBatch, probes: Batches) -> Batches:
    if not len(postings):
        return
    references = sort_postings(as_items(postings))
    keys = references["key"].copy()
    for batch in probes:
        windows = find_windows(as_items(batch), keys, limits)
        windows = windows.take(np.lexsort((windows.ids, windows.ids % tiles)))
        for first, size in zip(*run_spans(windows.ids % tiles), strict=True):
            ids, votes, starts, counts = windows.take(np.arange(first, first + size))
            covered, starts = covered_positions(starts, counts)
            hit = references.take(covered)
            lists = ids, votes, starts, counts, hit["id"], hit["brevity"].view(np.uint16)
            yield batch_of(ids[:1] % tiles, *(pa.ListArray.from_arrays([0, len(items)], items) for items in lists))


def _select_candidates(limits: BlockingLimits, rows: pa.RecordBatch) -> Batches:
    ids, votes, starts, counts, others, brevity = (rows[name].flatten().to_numpy() for name in _LISTS)
    # The hits are counted by the ranks of their ids, and there are fewer ids to rank here than among the hits.
    (ids, owners), (other_ids, others) = dense_ranks(ids), dense_ranks(others)
    references = np.empty(len(others), _HIT_POSTING)
    references["id"], references["brevity"] = others, brevity.view(np.float16)
    row_starts = np.cumsum(_lengths(rows["others"])) - _lengths(rows["others"])
    windows = Windows(owners, votes, starts + np.repeat(row_starts, _lengths(rows["ids"])), counts.astype(np.int64))
    turns = owners // PROBES_AT_ONCE
    for turn in range(turns.max() + 1):
        ones, found = candidates_in(windows.take(np.flatnonzero(turns == turn)), references, limits)
        yield batch_of(ids[ones], other_ids[found])


def _lengths(lists: pa.Array) -> Counts:
    return np.asarray(lists.value_lengths().to_numpy(), np.int64)


def _add_references(references: pa.RecordBatch, candidates: Batches) -> Batches:
    """Yield the copies of a reference record together, so that they are compressed well."""
    at_once = LISTED_BYTES * len(references) // max(references.nbytes, 1) + 1
    for batch in candidates:
        found = positions_of(references["id"].to_numpy(), batch["id"].to_numpy())
        order = np.argsort(found)
        for some in np.array_split(order, len(order) // at_once + 1):
            yield batch_of(
                batch["input_id"].take(some), *references.select(_HALVES.names[1:]).take(found[some]).columns
            )


def _add_inputs(inputs: pa.RecordBatch, halves: pa.RecordBatch) -> Batches:
    """Yield an input's pairs together, so that its words are read once."""
    found = positions_of(inputs["id"].to_numpy(), halves["input_id"].to_numpy())
    order = np.argsort(found)
    return pair_up(inputs, found[order], halves, order)
