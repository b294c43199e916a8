"""Candidates for a text among many known values, at a cost that does not grow with their number."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.keys import deletions
from spark_profiler.fuzzy.rows import entries, first_of_each, firsts, places, running_sums, spans
from spark_profiler.fuzzy.spelling.forms import Forms
from spark_profiler.fuzzy.spelling.odds import keeps_numbers
from spark_profiler.fuzzy.text import Texts, hashes_of

Pairs = tuple[Counts, Counts]

_LONGEST, _LARGEST_BLOCK = 48, 64
_MEETINGS, _MOST_MET, _CANDIDATES = 1500, 24, 12
_FAR_AT_ONCE = 1000


class _Postings:
    """Which known values have each key."""

    def __init__(self, owners: Counts, keys: Hashes) -> None:
        order = np.lexsort((owners, keys))
        self._owners, keys = owners[order], keys[order]
        self._starts = np.flatnonzero(firsts(keys))
        self._keys, self._sizes = keys[self._starts], np.diff(self._starts, append=len(keys))

    def blocks(self, keys: Hashes) -> tuple[Counts, Counts]:
        """The start and the size of each key's block."""
        if not len(self._keys):
            return np.zeros((2, len(keys)), np.int64)  # type: ignore[return-value]
        order, found = np.argsort(keys), np.empty(len(keys), np.int64)
        found[order] = np.searchsorted(self._keys, keys[order]).clip(max=len(self._keys) - 1)  # sorted is faster
        return self._starts[found], self._sizes[found] * (self._keys[found] == keys)

    def members(self, starts: Counts, sizes: Counts) -> Pairs:
        numbers, positions = spans(starts, sizes)
        return numbers, self._owners[positions]


class Search:
    def __init__(self, known: Forms) -> None:
        self._known, self._close = known, _Postings(*_close_keys(known))

    @cached_property
    def _far(self) -> _Postings:
        return _Postings(*_trigrams(self._known.plain, self._known.sounds))

    def candidates(self, wrong: Forms) -> tuple[Counts, Counts, Counts]:
        """Pairs of positions, and their edit distances.

        They are within an edit, or sound alike. A text with nothing within an edit gets those with its trigrams too.
        """
        owners, keys = _close_keys(wrong)
        starts, sizes = self._close.blocks(keys)
        numbers, others = self._close.members(starts, sizes.clip(max=_LARGEST_BLOCK))
        ones, others, edits = self._nearest(wrong, owners[numbers], others)
        far = np.setdiff1d(np.flatnonzero(wrong.lengths), ones[edits <= 1])
        is_far = np.isin(ones, far)
        close, pairs = (ones[~is_far], others[~is_far], edits[~is_far]), [(ones[is_far], others[is_far])]
        for start in range(0, len(far), _FAR_AT_ONCE):
            pairs.append(self._sharing_trigrams(wrong, far[start : start + _FAR_AT_ONCE]))
        further = self._nearest(wrong, *map(np.concatenate, zip(*pairs, strict=True)))
        ones, others, edits = map(np.concatenate, zip(close, further, strict=True))
        return ones, others, edits

    def _nearest(self, wrong: Forms, ones: Counts, others: Counts) -> tuple[Counts, Counts, Counts]:
        known = self._known
        pairs = np.sort(ones * len(known) + others)
        ones, others = np.divmod(pairs[firsts(pairs)], max(len(known), 1))
        kept = keeps_numbers(wrong, known, ones, others)
        ones, others = ones[kept], others[kept]
        edits, sounds = (
            cpdist(wrong.objects(form)[ones], known.objects(form)[others], scorer=OSA.distance, dtype=np.int64)
            for form in ("plain", "sounds")
        )
        best = first_of_each(ones, 2 * edits + sounds, _CANDIDATES)
        return ones[best], others[best], edits[best]

    def _sharing_trigrams(self, wrong: Forms, some: Counts) -> Pairs:
        """Each text spends its meetings on its rarest trigrams."""
        owners, keys = _trigrams(wrong.plain.take(some), wrong.sounds.take(some))
        starts, sizes = self._far.blocks(keys)
        order = np.lexsort((keys, sizes, owners))
        order = order[running_sums(owners[order], sizes[order]) - sizes[order] < _MEETINGS]
        numbers, others = self._far.members(starts[order], sizes[order].clip(max=_MEETINGS))
        count = len(self._known)
        met = np.sort(owners[order][numbers] * count + others)
        firsts_met = np.flatnonzero(firsts(met))
        (ones, others), votes = np.divmod(met[firsts_met], count), np.diff(firsts_met, append=len(met))
        gaps = np.abs(wrong.lengths[some][ones] - self._known.lengths[others])
        ones, others = _cheapest(ones, others, gaps.clip(max=8) - 3 * votes, count)
        return some[ones], others


def _cheapest(ones: Counts, others: Counts, costs: Counts, count: int) -> Pairs:
    """Sorting numbers is many times faster than sorting by them."""
    costs = costs - costs.min(initial=0)
    span = (costs.max(initial=0) + 1) * count
    ones, rest = np.divmod(np.sort(ones * span + costs * count + others), span)
    best = places(ones) < _MOST_MET
    return ones[best], rest[best] % count


def _close_keys(forms: Forms) -> tuple[Counts, Hashes]:
    filled = np.flatnonzero(forms.lengths)
    whole, without = deletions(forms.undoubled, np.arange(len(forms)), np.zeros(len(forms)), 1, _LONGEST)
    keys = whole.keys, without.keys, hashes_of(forms.sounds)[filled], ~hashes_of(forms.anagram)[filled]
    return np.concatenate([whole.owners, without.owners, filled, filled]), np.concatenate(keys)


def _trigrams(plain: pa.Array, sounds: pa.Array) -> tuple[Counts, Hashes]:
    found = []
    for salt, texts in enumerate((plain, sounds)):
        grams, hashes = Texts(texts).grams
        owners, members = entries(grams)
        found.append((owners, hashes[members] + np.uint64(salt)))
    owners, keys = map(np.concatenate, zip(*found, strict=True))
    return owners, keys
