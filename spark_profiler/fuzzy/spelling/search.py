"""The search for a text's candidates among the known values. Its cost does not grow with their number."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.keys import deletion_keys
from spark_profiler.fuzzy.ragged import entries, expand_spans, ranks_in_runs, run_starts, running_sums, top_k
from spark_profiler.fuzzy.spelling.forms import Forms
from spark_profiler.fuzzy.spelling.odds import keeps_numbers
from spark_profiler.fuzzy.text import Texts, hashes_of

Pairs = tuple[Counts, Counts]

_LONGEST, _LARGEST_BLOCK = 48, 64
_MAX_HITS, _TRIGRAM_CANDIDATES, _CANDIDATES = 1500, 24, 12
_FAR_AT_ONCE = 1000


class _PostingLists:
    """An inverted index from keys to the known values that have them."""

    def __init__(self, owners: Counts, keys: Hashes) -> None:
        order = np.lexsort((owners, keys))
        self._owners, keys = owners[order], keys[order]
        self._starts = np.flatnonzero(run_starts(keys))
        self._keys, self._sizes = keys[self._starts], np.diff(self._starts, append=len(keys))

    def blocks(self, keys: Hashes) -> tuple[Counts, Counts]:
        """The start and the size of each key's block."""
        if not len(self._keys):
            return np.zeros((2, len(keys)), np.int64)  # type: ignore[return-value]
        order, found = np.argsort(keys), np.empty(len(keys), np.int64)
        found[order] = np.searchsorted(self._keys, keys[order]).clip(max=len(self._keys) - 1)  # Sorted keys are faster.
        return self._starts[found], self._sizes[found] * (self._keys[found] == keys)

    def members(self, starts: Counts, sizes: Counts) -> Pairs:
        numbers, positions = expand_spans(starts, sizes)
        return numbers, self._owners[positions]


class CandidateSearch:
    def __init__(self, known: Forms) -> None:
        self._known, self._close = known, _PostingLists(*_close_keys(known))

    @cached_property
    def _far(self) -> _PostingLists:
        return _PostingLists(*_trigrams(self._known.plain, self._known.sounds))

    def candidates(self, typed: Forms) -> tuple[Counts, Counts, Counts]:
        """Return the positions of candidate pairs, and their edit distances.

        They are within one edit, or sound alike. A text with nothing within one edit also gets those with its trigrams.
        """
        owners, keys = _close_keys(typed)
        starts, sizes = self._close.blocks(keys)
        numbers, others = self._close.members(starts, sizes.clip(max=_LARGEST_BLOCK))
        ones, others, edits = self._nearest(typed, owners[numbers], others)
        far = np.setdiff1d(np.flatnonzero(typed.lengths), ones[edits <= 1])
        is_far = np.isin(ones, far)
        close, pairs = (ones[~is_far], others[~is_far], edits[~is_far]), [(ones[is_far], others[is_far])]
        for start in range(0, len(far), _FAR_AT_ONCE):
            pairs.append(self._sharing_trigrams(typed, far[start : start + _FAR_AT_ONCE]))
        further = self._nearest(typed, *map(np.concatenate, zip(*pairs, strict=True)))
        ones, others, edits = map(np.concatenate, zip(close, further, strict=True))
        return ones, others, edits

    def _nearest(self, typed: Forms, ones: Counts, others: Counts) -> tuple[Counts, Counts, Counts]:
        known = self._known
        pairs = np.sort(ones * len(known) + others)
        ones, others = np.divmod(pairs[run_starts(pairs)], max(len(known), 1))
        kept = keeps_numbers(typed, known, ones, others)
        ones, others = ones[kept], others[kept]
        edits, sounds = (
            cpdist(typed.strings(form, ones), known.strings(form, others), scorer=OSA.distance, dtype=np.int64)
            for form in ("plain", "sounds")
        )
        best = top_k(ones, 2 * edits + sounds, _CANDIDATES)
        return ones[best], others[best], edits[best]

    def _sharing_trigrams(self, typed: Forms, some: Counts) -> Pairs:
        """Find the values that share the most trigrams. Each text reads the lists of its rarest ones, up to a limit."""
        owners, keys = _trigrams(typed.plain.take(some), typed.sounds.take(some))
        starts, sizes = self._far.blocks(keys)
        order = np.lexsort((keys, sizes, owners))
        order = order[running_sums(owners[order], sizes[order]) - sizes[order] < _MAX_HITS]
        numbers, others = self._far.members(starts[order], sizes[order].clip(max=_MAX_HITS))
        count = len(self._known)
        hits = np.sort(owners[order][numbers] * count + others)
        pair_starts = np.flatnonzero(run_starts(hits))
        (ones, others), votes = np.divmod(hits[pair_starts], count), np.diff(pair_starts, append=len(hits))
        gaps = np.abs(typed.lengths[some][ones] - self._known.lengths[others])
        ones, others = _cheapest(ones, others, gaps.clip(max=8) - 3 * votes, count)
        return some[ones], others


def _cheapest(ones: Counts, others: Counts, costs: Counts, count: int) -> Pairs:
    """Keep each text's cheapest pairs. Packing them into numbers makes the sort many times faster."""
    costs = costs - costs.min(initial=0)
    span = (costs.max(initial=0) + 1) * count
    ones, rest = np.divmod(np.sort(ones * span + costs * count + others), span)
    best = ranks_in_runs(ones) < _TRIGRAM_CANDIDATES
    return ones[best], rest[best] % count


def _close_keys(forms: Forms) -> tuple[Counts, Hashes]:
    filled = np.flatnonzero(forms.lengths)
    whole, without = deletion_keys(forms.undoubled, np.arange(len(forms)), np.zeros(len(forms)), 1, _LONGEST)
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
