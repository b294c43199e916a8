"""Blocking: from posting lists to each record's top-k candidates.

A posting says that a record has a blocking key. Two records in one block make a hit, which carries the key's vote, and
the pairs with the most votes become candidates. A block that is too large is searched as a sorted neighbourhood
(Hernández and Stolfo, 1995), in the order of size and MinHash. So the work for a record is bounded, and no block is
dropped.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes, hash_words
from spark_profiler.fuzzy.keys import EQUAL_VOTE, BlockingKeys, BlockingLimits
from spark_profiler.fuzzy.ragged import (
    Weights,
    dense_ranks,
    expand_spans,
    run_spans,
    run_starts,
    sums,
    top_k,
    top_k_pairs,
)
from spark_profiler.fuzzy.text import Texts

# A posting's key has its block in the high bits, and a sort key in the others. Long records share more keys by
# chance, so their votes count by their `brevity`. Half floats add up exactly, and so in any order.
POSTING = np.dtype([("key", "<u8"), ("id", "<i8"), ("vote", "<f2"), ("brevity", "<f2")])
HIT = np.dtype([("id", "<i8"), ("other", "<i8"), ("vote", "<f2")])
# Shuffling these is much of a large grouping's time, so ids that fit take half the bytes.
NARROW_POSTING = np.dtype([("key", "<u8"), ("id", "<u4"), ("vote", "<f2"), ("brevity", "<f2")])
NARROW_HIT = np.dtype([("id", "<u4"), ("other", "<u4"), ("vote", "<f2")])
Postings = NDArray[Any]
Hits = NDArray[Any]

MAX_BLOCK_POSTINGS = 100_000

_SORT_BITS, _ORDERS, _VOTE_BITS = np.uint64(22), 4, 16
_GROUPING_WINDOW, _LOOKUP_WINDOW = 6, 300  # A record is paired with this many neighbours in a large block.
_HITS_AT_ONCE, _MAX_VOTE = 1_000_000, 1000


def lookup_limits(records: int, letters: float, max_matches: int) -> BlockingLimits:
    """Choose a lookup's limits. Chance hits multiply with the records, and scoring costs more for longer ones."""
    share = 1 / max(records, 1)
    block, scored = _clamp(3e7 * share, 50, 300), _clamp(6e8 * share, 600, 3000) / max(letters, 1)
    # In a small reference, a few rare keys find the match, and few strangers get more votes than it does.
    hits, rivals = _clamp(records / 2, 500, 10 * block), _clamp(records / 100, 24, 100)
    return BlockingLimits(block, 200, hits, max(_clamp(scored, 12, rivals), 2 * max_matches))


def grouping_limits(records: int) -> BlockingLimits:
    """Choose a grouping's limits. The work for a record shrinks as the table grows, down to a floor."""
    share = 1 / max(records, 1)
    block, hits = _clamp(2e6 * share, 16, 60), _clamp(1e7 * share, 60, 800)
    return BlockingLimits(block, 64, hits, _clamp(1e6 * share, 6, 16), min(records * 4e-8, 0.04))


def _clamp(number: float, least: int, most: int) -> int:
    return int(min(max(number, least), most))


def make_postings(texts: Texts, ids: Counts, keys: BlockingKeys, kind: np.dtype[Any] = POSTING) -> Postings:
    owners, half = texts.word_owners, _SORT_BITS // np.uint64(2)
    starts, minhashes = np.flatnonzero(run_starts(owners)), np.zeros((_ORDERS + 1, len(texts)), np.uint64)
    for number, row in enumerate(minhashes):
        hashes = hash_words((texts.word_hashes + np.uint64(number)).view(np.int64))[texts.sequence]
        row[owners[starts]] = np.minimum.reduceat(hashes, starts) % (np.uint64(1) << half)
    order = (keys.keys % np.uint64(_ORDERS)).view(np.int64)  # Blocks in other orders miss other pairs.
    sizes = texts.words.getnnz(axis=1).clip(max=7).astype(np.uint64) << _SORT_BITS - np.uint64(3)
    sort_keys = (sizes | (minhashes[:-1] << half | minhashes[1:]) >> np.uint64(3))[order, keys.owners]
    postings = np.empty(len(sort_keys), kind)
    postings["key"], postings["id"] = keys.keys >> _SORT_BITS << _SORT_BITS | sort_keys, ids[keys.owners]
    letters = sums(owners, np.bincount(texts.trigrams[0])[texts.sequence] + 1, len(texts))
    brevity = letters.clip(min=4) ** -0.3
    # Votes become shares of what the record would give itself, leaving out the vote for an equal record.
    total = brevity * sums(keys.owners, keys.votes * (keys.votes < EQUAL_VOTE), len(texts))
    postings["vote"] = (keys.votes / total.clip(min=1)[keys.owners]).clip(max=_MAX_VOTE)
    postings["brevity"] = brevity[keys.owners]
    return postings


def hit_kind(posting_kind: np.dtype[Any]) -> np.dtype[Any]:
    return NARROW_HIT if posting_kind == NARROW_POSTING else HIT


def blocks_of(postings: Postings) -> Hashes:
    return postings["key"] >> _SORT_BITS


def cap_blocks(postings: Postings) -> Postings:
    """Keep only a sample of a huge block, whichever postings come first. The other records have other keys."""
    counters = (blocks_of(postings) % np.uint64(65_521)).view(np.int64)
    is_crowded = np.bincount(counters) > MAX_BLOCK_POSTINGS
    if not is_crowded.any():
        return postings
    is_suspect = is_crowded[counters]
    suspects = postings[is_suspect]
    sampled = top_k(blocks_of(suspects).view(np.int64), hash_words(suspects["id"].astype(np.int64)), MAX_BLOCK_POSTINGS)
    return np.concatenate([postings[~is_suspect], suspects[sampled]])


class Windows(NamedTuple):
    """For each of some probes, its record's id, its vote, and the span of the references that it hits."""

    ids: Counts
    votes: Weights
    starts: Counts
    counts: Counts

    def take(self, positions: Counts) -> "Windows":
        return Windows._make(column[positions] for column in self)


def find_windows(probes: Postings, keys: Hashes, limits: BlockingLimits) -> Windows:
    """Search the keys of references from `sort_postings`. Probes that hit nothing are left out."""
    probes = probes.take(np.argsort(probes["key"]))  # A search for sorted keys is several times faster.
    lowest = blocks_of(probes) << _SORT_BITS
    starts = np.searchsorted(keys, lowest)
    sizes = np.searchsorted(keys, lowest | (np.uint64(1) << _SORT_BITS) - np.uint64(1), "right") - starts
    counts = np.minimum(sizes, max(_LOOKUP_WINDOW, limits.top_k))
    starts = (np.searchsorted(keys, probes["key"]) - counts // 2).clip(starts, starts + sizes - counts)
    return Windows(probes["id"], _votes(probes, sizes, limits), starts, counts).take(np.flatnonzero(counts))


def probe_own_blocks(postings: Postings, limits: BlockingLimits, least_id: int = 0) -> Iterator[Hits]:
    """Yield the hits of the postings on each other. Only the records from `least_id` up look for any."""
    postings = postings.take(np.argsort(postings["key"]))
    _, sizes = run_spans(blocks_of(postings))
    postings, sizes = postings.take(np.flatnonzero(np.repeat(sizes > 1, sizes))), sizes[sizes > 1]
    starts, sizes = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    large = np.flatnonzero(sizes > limits.max_block)  # In the other blocks all meet, whatever their order.
    postings[large] = sort_postings(postings.take(large))
    own = np.flatnonzero(postings["id"] >= least_id) if least_id else np.arange(len(postings))
    probes, starts, sizes = postings.take(own), starts[own], sizes[own]
    counts = np.where(sizes > limits.max_block, np.minimum(_GROUPING_WINDOW + 1, sizes), sizes)
    starts = (own - counts // 2).clip(starts, starts + sizes - counts)
    return list_hits(probes["id"], _votes(probes, sizes, limits), postings, starts, counts - 1, own)


def _votes(probes: Postings, sizes: Counts, limits: BlockingLimits) -> Weights:
    """Return the votes of probes in blocks of these sizes. A block that is too large counts for less."""
    return probes["vote"] * np.sqrt(np.sqrt(np.minimum(limits.max_block / sizes.clip(min=1), 1)))


def list_hits(
    ids: Counts, votes: Weights, references: Postings, starts: Counts, counts: Counts, own: Counts | None = None
) -> Iterator[Hits]:
    """Pair each probe with a span of the references, which passes over the probe's `own` position among them."""
    other_ids, brevity = references["id"].copy(), references["brevity"].astype(np.float32)
    cuts = np.searchsorted(np.cumsum(counts), np.arange(_HITS_AT_ONCE, counts.sum(), _HITS_AT_ONCE))
    for start, stop in pairwise([0, *cuts, len(ids)]):
        some = slice(start, stop)
        _, others = expand_spans(starts[some], counts[some])
        if own is not None:
            others += others >= np.repeat(own[some], counts[some])
        hits = np.empty(len(others), hit_kind(references.dtype))
        hits["id"], hits["other"] = np.repeat(ids[some], counts[some]), other_ids.take(others)
        hits["vote"] = np.repeat(votes[some], counts[some]) * brevity.take(others)
        if own is not None and (is_self := hits["id"] == hits["other"]).any():  # A record may have a key twice.
            hits = hits.take(np.flatnonzero(~is_self))
        yield hits


def sort_postings(postings: Postings) -> Postings:
    """Sort by key. Ties go by id, so the order in which the postings came does not count."""
    order = np.argsort(postings["key"])
    ranks = np.cumsum(run_starts(postings["key"][order])).view(np.uint64) << np.uint64(32)
    ties = hash_words(postings["id"][order].astype(np.int64)) >> np.uint64(32)
    return postings.take(order[np.argsort(ranks | ties, kind="stable")])


def top_candidates(hits: Hits, limits: BlockingLimits) -> tuple[Counts, Counts]:
    """Return the pairs of each record and the `top_k` others that have the most votes. Ties go by id."""
    (ids, owners), (other_ids, others) = (dense_ranks(hits[end].astype(np.int64)) for end in ("id", "other"))
    other_bits = len(other_ids).bit_length()
    # Sorting numbers is many times faster than sorting by them, so each hit is packed into one.
    packed = np.sort((owners << other_bits | others) << _VOTE_BITS | hits["vote"].view(np.uint16))
    starts = np.flatnonzero(run_starts(packed >> _VOTE_BITS))
    totals = np.add.reduceat(packed.astype(np.uint16).view(np.float16).astype(np.float64), starts)
    kept = np.flatnonzero(totals >= limits.min_vote_share)
    owners, others = np.divmod(packed[starts[kept]] >> _VOTE_BITS, 1 << other_bits)
    shortfall = ~totals[kept].astype(np.float32).view(np.uint32) >> np.uint32(15) & np.uint32((1 << _VOTE_BITS) - 1)
    owners, others = top_k_pairs(owners, others, shortfall, limits.top_k)
    return ids[owners], other_ids[others]
