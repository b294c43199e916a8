"""Linking one to one: the best pair is linked first, then the best of those whose rows are still free, and so on.

A record stands for all the equal rows of its table, so a pair of records can have several `links`. The pairs have one
order without ties, and so there is one result, however the work is spread over rounds and tasks.
"""

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.flows import Flow, cogroup, cogroup_and_split, to_one_bucket
from spark_profiler.fuzzy.lookup.pairs import best_first, numbers_of, owners_of, totals_at, with_columns, with_fields
from spark_profiler.fuzzy.packets import NumberedBatches
from spark_profiler.fuzzy.ragged import dense_ranks, running_sums

TASK_PAIRS = 1_000_000

_ROWS_AT = {"input_id": "input_rows", "id": "rows"}
_OPEN = pa.schema(dict.fromkeys([*_ROWS_AT, *_ROWS_AT.values(), "edits"], pa.int64()) | {"similarity": pa.float64()})
_CLAIMED = with_fields(_OPEN, links=pa.int64())
_LINKS = pa.schema(dict.fromkeys([*_ROWS_AT, "links"], pa.int64()))


def link_pairs(pairs: Flow, buckets: int) -> Flow:
    """Return those of the kept pairs that link some rows, with the number of their `links`.

    While they are too many for one task, each round links the pairs that no better pair can take a row from.
    """
    rest, found = pairs.map(_without_texts, _OPEN), []
    while rest.count() > TASK_PAIRS:
        claimed = cogroup(_claim_for_inputs, _CLAIMED, buckets, rest.by("input_id"))
        granted = cogroup(_grant_at_references, _CLAIMED, buckets, claimed.by("id"))
        links, rest = cogroup_and_split(_settle_for_inputs, [_LINKS, _OPEN], buckets, granted.by("input_id"))
        found.append(links)
    found.append(cogroup(_link_the_rest, _LINKS, 1, rest.by(to_one_bucket)))
    sides = (flow.by("input_id") for flow in (pairs, *found))
    return cogroup(_join_links, with_fields(pairs.schema, links=pa.int64()), buckets, *sides)


def _without_texts(batches: Batches) -> Batches:
    return (batch.select(_OPEN.names) for batch in batches)


def _claim_for_inputs(pairs: pa.RecordBatch) -> Batches:
    pairs = pairs.take(best_first(pairs, "input_id"))
    yield with_columns(pairs, links=_usable_rows(pairs) * _is_certain(pairs, "input_id"))


def _grant_at_references(pairs: pa.RecordBatch) -> Batches:
    pairs = pairs.take(best_first(pairs, "id"))
    yield _take_rows(with_columns(pairs, links=numbers_of(pairs, "links") * _is_certain(pairs, "id")), "id")


def _settle_for_inputs(pairs: pa.RecordBatch) -> NumberedBatches:
    pairs = _take_rows(pairs.take(best_first(pairs, "input_id")), "input_id")
    yield 0, pairs.select(_LINKS.names).filter(pa.array(numbers_of(pairs, "links") > 0))
    yield 1, pairs.select(_OPEN.names).filter(pa.array(_usable_rows(pairs) > 0))


def _usable_rows(pairs: pa.RecordBatch) -> Counts:
    return np.minimum(numbers_of(pairs, "input_rows"), numbers_of(pairs, "rows"))


def _is_certain(pairs: pa.RecordBatch, end: str) -> Mask:
    """Whether the rows at one end would suffice for a pair, even if each better pair got all that it can use."""
    return running_sums(owners_of(pairs, end), _usable_rows(pairs)) <= numbers_of(pairs, _ROWS_AT[end])


def _take_rows(pairs: pa.RecordBatch, end: str) -> pa.RecordBatch:
    taken = totals_at(pairs, end, numbers_of(pairs, "links")).astype(np.int64)
    return with_columns(pairs, **{_ROWS_AT[end]: numbers_of(pairs, _ROWS_AT[end]) - taken})


def _link_the_rest(pairs: pa.RecordBatch) -> Batches:
    """Link the pairs in their order. Each step depends on those before it, so this is a loop."""
    pairs = pairs.take(best_first(pairs))
    (free_inputs, ones), (free_references, others) = (_free_rows(pairs, end) for end in _ROWS_AT)
    links = np.zeros(len(pairs), np.int64)
    for position, (one, other) in enumerate(zip(ones, others, strict=True)):
        if free_inputs[one] and free_references[other]:
            links[position] = count = min(free_inputs[one], free_references[other])
            free_inputs[one] -= count
            free_references[other] -= count
    yield with_columns(pairs, links=links).select(_LINKS.names).filter(pa.array(links > 0))


def _free_rows(pairs: pa.RecordBatch, end: str) -> tuple[list[int], list[int]]:
    """Return the rows of each record at one end of the pairs, and the position of each pair's record among them."""
    ids, positions = dense_ranks(numbers_of(pairs, end))
    rows = np.zeros(len(ids), np.int64)
    rows[positions] = numbers_of(pairs, _ROWS_AT[end])
    return rows.tolist(), positions.tolist()


def _join_links(pairs: pa.RecordBatch, *links: pa.RecordBatch) -> Batches:
    joined = pa.Table.from_batches([pairs]).join(pa.Table.from_batches(links), list(_ROWS_AT), join_type="inner")
    yield from joined.to_batches()
