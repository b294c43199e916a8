"""Counting the features of a flow of records into the sketch of their frequencies."""

import numpy as np
import pyarrow as pa

from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.fuzzy.flows import Flow, cogroup
from spark_profiler.fuzzy.frequencies import COUNTERS, TermFrequencies, count_features, quantise_counts
from spark_profiler.fuzzy.postings import tokenise
from spark_profiler.fuzzy.text import resize_batches

_RANGES = 16  # The sketch is merged in this many parts.
_RANGE_COUNTERS = COUNTERS // _RANGES
_COUNTS = pa.schema({"range": pa.int64(), "records": pa.int64(), "counts": pa.binary()})


def count_frequencies(records: Flow, buckets: int) -> TermFrequencies:
    """Count records that have `exact` and `text`."""
    counts = records.map(_count_partition, _COUNTS).by("range", is_streamed=True)
    ranges = cogroup(_merge_ranges, _COUNTS, min(buckets, _RANGES), counts).collect().sort_by("range")
    if not len(ranges):
        return TermFrequencies.of(0, bytes(COUNTERS))
    return TermFrequencies.of(ranges["records"][0].as_py(), b"".join(ranges["counts"].to_pylist()))


def _count_partition(batches: Batches) -> Batches:
    """Yield a row for each range of the sketch, with the counters that were used and their counts."""
    counts, records = np.zeros(COUNTERS, np.int64), 0
    for piece in resize_batches(batches):
        counts += count_features(*tokenise(piece))
        records += len(piece)
    if records:
        parts = ((np.flatnonzero(part), part) for part in counts.reshape(_RANGES, -1))
        packed = [np.stack([used, part[used]]).astype(np.uint32).tobytes() for used, part in parts]
        yield batch_of(np.arange(_RANGES), np.full(_RANGES, records), pa.array(packed))


def _merge_ranges(batches: Batches) -> Batches:
    """Add up the counts of each range, and quantise them."""
    totals, records = np.zeros((_RANGES, _RANGE_COUNTERS), np.int64), np.zeros(_RANGES, np.int64)
    for batch in batches:
        for number, count, packed in zip(*batch.to_pydict().values(), strict=True):
            used, counts = np.frombuffer(packed, np.uint32).reshape(2, -1)
            totals[number, used] += counts
            records[number] += count
    ranges = np.flatnonzero(records)
    yield batch_of(ranges, records[ranges], pa.array([quantise_counts(totals[number]) for number in ranges]))
