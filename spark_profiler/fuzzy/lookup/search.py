"""Searching a reference that fits in the memory of one process.

It finds the candidates that the joins of `candidates.py` find, but no hit has to travel between tasks.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.blocking import blocks_of, cap_blocks, lookup_limits
from spark_profiler.fuzzy.keys import BlockingLimits
from spark_profiler.fuzzy.local import candidates_of, postings_of
from spark_profiler.fuzzy.lookup.pairs import OF_INPUT, OF_REFERENCE, RECORD
from spark_profiler.fuzzy.lookup.scoring import Scoring, score_pairs
from spark_profiler.fuzzy.ragged import expand_spans, find_spans
from spark_profiler.fuzzy.text import resize_batches
from spark_profiler.model.lookup import LookupOptions

_PROBES_AT_ONCE = 500  # Each has a few thousand hits.
_PAIR_BYTES = 8 << 20  # The texts of about this many bytes of pairs are listed at a time.


def limits_for(records: int, letters: float, options: LookupOptions) -> BlockingLimits | None:
    """Return the limits of blocking in a reference of this size, or None if all pairs are to be compared."""
    return None if options.exhaustive else lookup_limits(records, letters, options.max_matches)


class ReferenceInMemory:
    """A reference's records, with `signature`, `text`, `id`, `rows` and `exact`. No limits mean all pairs."""

    def __init__(self, records: pa.RecordBatch, scoring: Scoring, limits: BlockingLimits | None) -> None:
        self._records = records.take(np.argsort(records["id"].to_numpy()))
        self._scoring, self._limits = scoring, limits
        if limits:
            postings = cap_blocks(postings_of(records, scoring.frequencies, limits, "reference", scoring.kinds))
            self._postings = postings.take(np.argsort(postings["key"]))
            del postings  # This is the largest array, and a worker's memory is small.
            self._blocks = blocks_of(self._postings)

    def best_pairs(self, inputs: Batches) -> Batches:
        """Yield the best scored pairs of each of the input's records."""
        most = _PROBES_AT_ONCE if self._limits else max(_PROBES_AT_ONCE**2 // max(len(self._records), 1), 1)
        for probes in resize_batches(inputs, max_rows=most):
            yield from score_pairs(self._scoring, self._with_records(probes, *self._find_candidates(probes)))

    def _find_candidates(self, probes: pa.RecordBatch) -> tuple[Counts, Counts]:
        """Return the positions of the probes, beside those of their candidates."""
        if not self._limits:
            return np.divmod(np.arange(len(probes) * len(self._records)), max(len(self._records), 1))
        postings = postings_of(probes, self._scoring.frequencies, self._limits, "probe", self._scoring.kinds)
        _, touched = expand_spans(*find_spans(self._blocks, np.unique(blocks_of(postings))))
        ids, others = candidates_of(postings, self._postings.take(touched), self._limits)
        own_ids = probes["id"].to_numpy()
        order = np.argsort(own_ids)
        return order[np.searchsorted(own_ids[order], ids)], np.searchsorted(self._records["id"].to_numpy(), others)

    def _with_records(self, probes: pa.RecordBatch, ones: Counts, others: Counts) -> Iterator[pa.RecordBatch]:
        """Add both records to each pair. Blocking keys only hash the exact columns, so those are compared here."""
        pair_bytes = sum(records.nbytes / max(len(records), 1) for records in (probes, self._records))
        for some in np.array_split(np.arange(len(ones)), int(len(ones) * pair_bytes) // _PAIR_BYTES + 1):
            ours, theirs = probes.take(ones[some]), self._records.take(others[some])
            columns = [records[name] for records in (ours, theirs) for name in RECORD]
            pairs = pa.RecordBatch.from_arrays(columns, [*OF_INPUT, *OF_REFERENCE])
            yield pairs.filter(pc.equal(ours["exact"], theirs["exact"]))
