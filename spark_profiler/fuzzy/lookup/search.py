"""Searching a reference that fits in the memory of one process.

It finds the candidates that the joins of `large_reference.py` find, but no hit has to travel between tasks.
"""

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.blocking import (
    Postings,
    Windows,
    cap_blocks,
    find_windows,
    list_hits,
    lookup_limits,
    sort_postings,
    top_candidates,
)
from spark_profiler.fuzzy.flows import LocalFlow
from spark_profiler.fuzzy.keys import BlockingLimits, Role
from spark_profiler.fuzzy.lookup.pairs import pair_up
from spark_profiler.fuzzy.lookup.scoring import Scoring, score_pairs
from spark_profiler.fuzzy.postings import as_items, postings_of
from spark_profiler.fuzzy.ragged import expand_spans, positions_of
from spark_profiler.fuzzy.text import resize_batches
from spark_profiler.model.lookup import LookupOptions

PROBES_AT_ONCE = 500
"""The hits of this many inputs are listed at a time. Each has a few thousand."""


def limits_for(records: int, letters: float, options: LookupOptions) -> BlockingLimits | None:
    """Return the limits of blocking in a reference of this size, or None if all pairs are to be compared."""
    return None if options.exhaustive else lookup_limits(records, letters, options.max_matches)


class ReferenceInMemory:
    """A reference's records, with `signature`, `text`, `id`, `rows` and `exact`. No limits mean all pairs."""

    def __init__(self, records: pa.RecordBatch, scoring: Scoring, limits: BlockingLimits | None) -> None:
        self._records = records.take(np.argsort(records["id"].to_numpy()))
        self._scoring, self._limits = scoring, limits
        if limits:
            self._postings = sort_postings(cap_blocks(self._postings_of(records, limits, "reference")))
            self._keys = self._postings["key"].copy()

    def best_pairs(self, inputs: Batches) -> Batches:
        """Yield the best scored pairs of each of the input's records."""
        most = PROBES_AT_ONCE if self._limits else max(PROBES_AT_ONCE**2 // max(len(self._records), 1), 1)
        for probes in resize_batches(inputs, max_rows=most):
            ones, others = self._find_candidates(probes)
            yield from score_pairs(self._scoring, pair_up(probes, ones, self._records, others))

    def _find_candidates(self, probes: pa.RecordBatch) -> tuple[Counts, Counts]:
        """Return the positions of the probes, beside those of their candidates."""
        if not self._limits:
            return np.divmod(np.arange(len(probes) * len(self._records)), max(len(self._records), 1))
        windows = find_windows(self._postings_of(probes, self._limits, "probe"), self._keys, self._limits)
        ids, others = candidates_in(windows, self._postings, self._limits)
        return positions_of(probes["id"].to_numpy(), ids), np.searchsorted(self._records["id"].to_numpy(), others)

    def _postings_of(self, records: pa.RecordBatch, limits: BlockingLimits, role: Role) -> Postings:
        found = postings_of(LocalFlow.of(records), self._scoring.frequencies, limits, role, self._scoring.kinds)
        return as_items(found.collect())


def candidates_in(windows: Windows, references: Postings, limits: BlockingLimits) -> tuple[Counts, Counts]:
    """Return the ids of some inputs, beside those of their candidates. These are all the windows of those inputs."""
    covered, starts = covered_positions(windows.starts, windows.counts)
    hits = np.concatenate(list(list_hits(windows.ids, windows.votes, references.take(covered), starts, windows.counts)))
    return top_candidates(hits, limits) if len(hits) else (hits["id"], hits["other"])


def covered_positions(starts: Counts, counts: Counts) -> tuple[Counts, Counts]:
    """Return in order the positions that some spans cover, which may overlap, and where each span starts among them."""
    order = np.argsort(starts)
    reach = np.maximum.accumulate((starts + counts)[order])
    first_new = np.maximum(starts[order], np.append(0, reach)[:-1])
    _, covered = expand_spans(first_new, reach - first_new)
    return covered, np.searchsorted(covered, starts)
