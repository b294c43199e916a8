"""The tasks that normalise records and find their candidates. `candidates` runs them as Spark jobs.

A record has its fuzzy columns as one `text`. Its exact columns, and the numerals that must agree, are encoded in
`exact`. Postings and hits are shuffled as packed arrays: all that one batch sends to one bucket is one row.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts, byte_spans, from_spans
from spark_profiler.engine.batches import Batches, as_one, batch_of, by_label, gather
from spark_profiler.engine.folding import fold
from spark_profiler.engine.hashing import Hashes, hash_words
from spark_profiler.fuzzy.blocking import (
    HIT,
    POSTING,
    blocks_of,
    cap_blocks,
    make_postings,
    probe_blocks,
    top_candidates,
)
from spark_profiler.fuzzy.frequencies import COUNTERS, TermFrequencies, count_features, quantise_counts
from spark_profiler.fuzzy.keys import BlockingLimits, Role, blocking_keys
from spark_profiler.fuzzy.stand_ins import StandIns
from spark_profiler.fuzzy.text import Texts, hashes_of, join_columns, normalise
from spark_profiler.model.matches import Match
from spark_profiler.model.requests import Ignorable

RANGES = 16
_TEXT_BYTES = 2 << 20  # Words, trigrams and their pairs take about a hundred times the size of their text.
_PACKED_BYTES = 24 << 20
_REFERENCE_SIDE, _PROBE_SIDE = 0, 1  # Saved indexes hold these numbers.
_NUMERAL = r"\p{Nd}+\pL?\b"  # This matches 12 and 12a.
_NUMERALS = {
    "leading": rf"^0*(?P<n>{_NUMERAL}(?: {_NUMERAL})*|\p{{Nd}}+)",
    "trailing": rf"0*(?P<n>(?:{_NUMERAL} )*\p{{Nd}}+\pL?)$",
}


def normalise_records(
    matches: Sequence[Match], delimiters: Sequence[str], batches: Batches, stand_ins: Sequence[StandIns] = ()
) -> Batches:
    """Turn the last columns, one for each match, into `exact` and `text`. Stand-ins in a fuzzy column become empty."""
    readings = list(zip(matches, delimiters, stand_ins or [StandIns()] * len(matches), strict=True))
    for batch in batches:
        texts, exact = [], []
        for (match, breaks, missing), values in zip(readings, batch.columns[-len(matches) :], strict=True):
            if match.exact:
                exact.append(fold(values.cast(pa.large_binary()), match.ignore or ()))
                continue
            ignore = get_args(Ignorable) if match.ignore is None else match.ignore
            texts.append(normalise(missing.as_nulls(values), ignore, breaks))
            ends = (pattern for end, pattern in _NUMERALS.items() if match.numerals in (end, "both"))
            exact += (pc.extract_regex(texts[-1], end).flatten()[0].cast(pa.large_binary()) for end in ends)
        yield batch_of(
            *batch.columns[: -len(matches)], _encode_exact(exact, len(batch)), join_columns(texts).cast(pa.string())
        )


def _encode_exact(columns: list[pa.Array], rows: int) -> pa.Array:
    """Join the values of each row. Their lengths come first, so that no other values give the same bytes."""
    if not columns:
        return pa.repeat(pa.scalar(b""), rows)
    lengths = (pc.binary_length(values).cast(pa.string()).cast(pa.large_binary()) for values in columns)
    parts = [*(length.fill_null(b"NULL") for length in lengths), *(values.fill_null(b"") for values in columns)]
    return pc.binary_join_element_wise(*parts, pa.scalar(b":", pa.large_binary())).cast(pa.binary())


def count_partition(batches: Batches) -> Batches:
    """Count the features of the records' `exact` and `text`, and yield a row for each range of the sketch."""
    counts = sum((count_features(*_tokenise(piece)) for piece in resize_batches(batches)), np.zeros(COUNTERS, np.int64))
    for number, part in enumerate(counts.reshape(RANGES, -1)):
        if len(used := np.flatnonzero(part)):
            yield batch_of(pa.array([number], pa.int32()), pa.array([np.stack([used, part[used]]).tobytes()]))


def merge_counts(batches: Batches) -> Batches:
    """Add up the counts of each range of the sketch, and quantise them."""
    totals: dict[int, Counts] = {}
    for batch in batches:
        for number, packed in zip(batch[0].to_pylist(), batch[1], strict=True):
            used, counts = np.frombuffer(packed.as_py(), np.int64).reshape(2, -1)
            totals.setdefault(number, np.zeros(COUNTERS // RANGES, np.int64))[used] += counts
    for number, counts in totals.items():
        yield batch_of(pa.array([number], pa.int32()), pa.array([quantise_counts(counts)]))


def pack_postings(
    frequencies: TermFrequencies, limits: BlockingLimits, role: Role, buckets: int, batches: Batches
) -> Batches:
    """Make the postings of records with `id`, `exact` and `text`, and pack them by the bucket of their block."""
    for piece in resize_batches(batches):
        texts, salts = _tokenise(piece)
        postings = make_postings(texts, piece["id"].to_numpy(), blocking_keys(texts, salts, frequencies, limits, role))
        yield _pack(postings, blocks_of(postings), buckets, _PROBE_SIDE if role == "probe" else _REFERENCE_SIDE)


def pack_hits(limits: BlockingLimits, is_self: bool, buckets: int, batches: Batches) -> Batches:
    """Probe postings that are sorted by bucket and side, and pack the hits by the bucket of the probing record."""
    reference_bucket, references = -1, np.empty(0, POSTING)
    for (bucket, side), rows in by_label(batches, 2):
        parts = (_unpack(as_one(gathered)["packed"], POSTING) for gathered in gather(rows, _PACKED_BYTES))
        if side == _REFERENCE_SIDE:
            reference_bucket, references = bucket, references[:0]
            for part in parts:
                references = cap_blocks(np.concatenate([references, part]))
            found = probe_blocks(references, None, limits) if is_self else iter(())
        elif bucket == reference_bucket:  # Probes do not depend on each other, so any number of them can stream by.
            found = (hits for probes in parts for hits in probe_blocks(probes, references, limits))
        else:
            continue
        yield from (_pack(hits, hash_words(hits["id"].copy()), buckets, _PROBE_SIDE) for hits in found)


def select_candidates(limits: BlockingLimits, batches: Batches) -> Batches:
    """Turn hits that are sorted by bucket into the candidate pairs, which are worth scoring."""
    for _, run in by_label(batches, 1):
        yield batch_of(*top_candidates(_unpack(as_one(run)["packed"], HIT), limits))


def resize_batches(
    batches: Batches, max_bytes: int = _TEXT_BYTES, max_rows: int = sys.maxsize
) -> Iterator[pa.RecordBatch]:
    """Cut or join batches to a size at which the work on their texts fits a worker's memory."""
    for gathered in gather(batch for batch in batches if len(batch)):
        whole = as_one(gathered)
        step = max(min(len(whole) * max_bytes // whole.nbytes, max_rows), 1)
        yield from (whole.slice(start, step) for start in range(0, len(whole), step))


def _tokenise(piece: pa.RecordBatch) -> tuple[Texts, Hashes]:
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


def _unpack(packed: pa.Array, kind: np.dtype[Any]) -> NDArray[Any]:
    return byte_spans(packed.cast(pa.large_binary()))[1].view(kind)
