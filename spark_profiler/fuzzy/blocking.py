"""From keys to candidates: records meet in the blocks of their keys, and elect those that they met most.

A block that is still too large is sorted by size and MinHash, and each record meets its neighbours in that
order. So the work for a record is bounded, and no block is dropped.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes, hash_words
from spark_profiler.fuzzy.keys import EQUAL_VOTE, Keys, Reach
from spark_profiler.fuzzy.rows import first_of_each, firsts, places, ranked, spans, sums
from spark_profiler.fuzzy.text import Texts

# A key has the block in its high bits, and the place in the block in the others. Long records share more keys by
# chance, so their votes count by their `brevity`. Half floats add up exactly, and so in any order.
POSTING = np.dtype([("key", "<u8"), ("id", "<i8"), ("vote", "<f2"), ("brevity", "<f2")])
MEETING = np.dtype([("id", "<i8"), ("other", "<i8"), ("vote", "<f2")])
Postings = NDArray[Any]
Meetings = NDArray[Any]

MOST_IN_BLOCK = 100_000

_PLACE_BITS, _ORDERS, _VOTE_BITS = np.uint64(22), 4, 16
_NEIGHBOURS, _LOOKED_AT = 6, 300  # of a large block, in a grouping and in a lookup
_MEETINGS_AT_ONCE, _MOST_VOTE = 2_000_000, 1000


def reach_of_lookup(references: int, letters: float, max_matches: int) -> Reach:
    """Chance meetings multiply with the size of the reference, and scoring costs more for longer records."""
    share = 1 / max(references, 1)
    block, scored = _within(3e7 * share, 50, 300), _within(6e8 * share, 600, 3000) / max(letters, 1)
    return Reach(block, 200, 10 * block, max(_within(scored, 12, 100), 2 * max_matches))


def reach_of_grouping(records: int) -> Reach:
    """The work for a record shrinks as the table grows, down to a floor."""
    share = 1 / max(records, 1)
    block, meetings = _within(2e6 * share, 16, 60), _within(1e7 * share, 60, 800)
    return Reach(block, 64, meetings, _within(1e6 * share, 6, 16), min(records * 3e-8, 0.03))


def _within(number: float, least: int, most: int) -> int:
    return int(min(max(number, least), most))


def postings_of(texts: Texts, ids: Counts, keys: Keys) -> Postings:
    owners, half = texts.word_owners, _PLACE_BITS // np.uint64(2)
    starts, minhashes = np.flatnonzero(firsts(owners)), np.zeros((_ORDERS + 1, len(texts)), np.uint64)
    for number, row in enumerate(minhashes):
        hashes = hash_words((texts.word_hashes + np.uint64(number)).view(np.int64))[texts.sequence]
        row[owners[starts]] = np.minimum.reduceat(hashes, starts) % (np.uint64(1) << half)
    order = (keys.keys % np.uint64(_ORDERS)).view(np.int64)  # blocks differ in their order, and so in their misses
    sizes = texts.words.getnnz(axis=1).clip(max=7).astype(np.uint64) << _PLACE_BITS - np.uint64(3)
    place = (sizes | (minhashes[:-1] << half | minhashes[1:]) >> np.uint64(3))[order, keys.owners]
    postings = np.empty(len(place), POSTING)
    postings["key"], postings["id"] = keys.keys >> _PLACE_BITS << _PLACE_BITS | place, ids[keys.owners]
    letters = sums(owners, np.bincount(texts.trigrams[0])[texts.sequence] + 1, len(texts))
    brevity = letters.clip(min=4) ** -0.3
    # As a share of what the record would get from itself, the vote of an equal record aside.
    total = brevity * sums(keys.owners, keys.votes * (keys.votes < EQUAL_VOTE), len(texts))
    postings["vote"] = (keys.votes / total.clip(min=1)[keys.owners]).clip(max=_MOST_VOTE)
    postings["brevity"] = brevity[keys.owners]
    return postings


def blocks_of(postings: Postings) -> Hashes:
    return postings["key"] >> _PLACE_BITS


def capped(postings: Postings) -> Postings:
    """Of a huge block only a sample is held, the same whichever postings come first. The rest have other keys."""
    slots = (blocks_of(postings) % np.uint64(65_521)).view(np.int64)
    is_suspect = np.bincount(slots)[slots] > MOST_IN_BLOCK
    suspects = postings[is_suspect]
    sampled = first_of_each(blocks_of(suspects).view(np.int64), hash_words(suspects["id"].copy()), MOST_IN_BLOCK)
    return np.concatenate([postings[~is_suspect], suspects[sampled]]) if len(suspects) else postings


def meet(wanted: Postings, offered: Postings | None, reach: Reach) -> Iterator[Meetings]:
    """With nothing `offered`, the `wanted` meet each other."""
    is_self = offered is None
    if offered is None:
        wanted = offered = _sorted(wanted)
        starts = np.flatnonzero(firsts(blocks_of(offered)))
        sizes = np.diff(starts, append=len(offered))
        starts, sizes = np.repeat(starts, sizes), np.repeat(sizes, sizes)
        nearest = np.flatnonzero(sizes > 1)
        wanted, starts, sizes = wanted[nearest], starts[nearest], sizes[nearest]
        counts = np.where(sizes > reach.block, _NEIGHBOURS + 1, sizes)
    else:
        wanted, offered = _sorted(wanted), _sorted(offered)
        blocks, own = blocks_of(offered), blocks_of(wanted)
        starts = np.searchsorted(blocks, own)
        sizes = np.searchsorted(blocks, own, "right") - starts
        nearest, counts = (
            np.searchsorted(offered["key"], wanted["key"]),
            np.minimum(sizes, max(_LOOKED_AT, reach.candidates)),
        )
    starts = (nearest - counts // 2).clip(starts, starts + sizes - counts)
    votes = wanted["vote"] * np.minimum(reach.block / sizes.clip(min=1), 1) ** 0.25
    ids, brevity = offered["id"].copy(), offered["brevity"].astype(np.float32)
    cuts = np.searchsorted(np.cumsum(counts), np.arange(_MEETINGS_AT_ONCE, counts.sum(), _MEETINGS_AT_ONCE))
    for some in np.split(np.arange(len(wanted)), cuts):
        numbers, others = spans(starts[some], counts[some])
        meetings = np.empty(len(others), MEETING)
        meetings["id"], meetings["other"] = wanted["id"][some][numbers], ids[others]
        meetings["vote"] = votes[some][numbers] * brevity[others]
        yield np.compress(meetings["id"] != meetings["other"], meetings) if is_self else meetings


def _sorted(postings: Postings) -> Postings:
    """By key. Ties go by id, whatever order the postings came in."""
    order = np.argsort(postings["key"])
    ranks = np.cumsum(firsts(postings["key"][order])).view(np.uint64) << np.uint64(32)
    return postings.take(order[np.argsort(ranks | hash_words(postings["id"][order]) >> np.uint64(32), kind="stable")])


def elect(meetings: Meetings, reach: Reach) -> tuple[Counts, Counts]:
    """Each record, beside the others with the most votes. Ties go by id.

    Sorting numbers is many times faster than sorting by them, so each step packs its fields into one number.
    """
    (ids, owners), (other_ids, others) = ranked(meetings["id"]), ranked(meetings["other"])
    other_bits = len(other_ids).bit_length()
    packed = np.sort((owners << other_bits | others) << _VOTE_BITS | meetings["vote"].view(np.uint16))
    starts = np.flatnonzero(firsts(packed >> _VOTE_BITS))
    totals = np.add.reduceat(packed.astype(np.uint16).view(np.float16).astype(np.float64), starts)
    kept = np.flatnonzero(totals >= reach.least_share)
    owners, others = np.divmod(packed[starts[kept]] >> _VOTE_BITS, 1 << other_bits)
    shortfall = ~totals[kept].astype(np.float32).view(np.uint32) >> np.uint32(15) & np.uint32((1 << _VOTE_BITS) - 1)
    packed = np.sort((owners << _VOTE_BITS | shortfall) << other_bits | others)
    owners = packed >> _VOTE_BITS + other_bits
    best = np.flatnonzero(places(owners) < reach.candidates)
    return ids[owners[best]], other_ids[packed[best] & (1 << other_bits) - 1]
