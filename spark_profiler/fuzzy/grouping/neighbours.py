"""Finding the stored rows that new rows match.

All rows are normalised and get their blocking keys, since a result stores no index. Only the blocks of the new rows are
then searched, so the pairs that are found and scored grow with the new rows alone.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import as_mask
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.blocking import grouping_limits
from spark_profiler.fuzzy.counting import count_frequencies
from spark_profiler.fuzzy.flows import Flow, cogroup, cogroup_and_split
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping import pairs
from spark_profiler.fuzzy.grouping.merging import NORMALISED_BYTES, has_words
from spark_profiler.fuzzy.grouping.plan import Plan
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.packets import NumberedBatches
from spark_profiler.fuzzy.postings import block_filter, select_blocks
from spark_profiler.fuzzy.ragged import row_codes, run_starts, sums
from spark_profiler.fuzzy.text import hash_rows, resize_batches

ID_BITS = 62
"""The ids of rows have no more bits than this. They may be hashes: a collision only finds a row too many."""

_NEW = 1 << ID_BITS  # This is added to the id of a record that a new row has.
_MOST_ID = 2 * _NEW - 1
_TEXTS = {"exact": pa.binary(), "text": pa.string()}
_ROWS = pa.schema({"id": pa.int64(), "is_new": pa.bool_(), "has_new": pa.bool_(), **_TEXTS})
_RECORDS = pa.schema({"id": pa.int64(), **_TEXTS})
_IDS = pa.schema({"id": pa.int64()})


class Neighbours(NamedTuple):
    """`rows` has the `id` of one row of each stored record that a new row equals or matches, and some of new rows."""

    rows: Flow
    frequencies: TermFrequencies


def find_neighbours(plan: Plan, rows: Flow, buckets: int) -> Neighbours:
    """Take each row's `id`, whether it `is_new`, and then the matched columns."""
    normalised = rows.map(partial(_normalise, plan), _ROWS).by(_hash_records)
    records, new_records = cogroup_and_split(_merge_records, [_RECORDS, _RECORDS], buckets, normalised)
    scorer = Scorer(count_frequencies(records, buckets), plan.kinds, plan.rule)
    wanted = block_filter(pairs.make_postings(new_records, scorer, _MOST_ID))
    if not wanted:
        return Neighbours(new_records.map(_ids_of_rows, _IDS), scorer.frequencies)
    postings = select_blocks(pairs.make_postings(records, scorer, _MOST_ID), wanted)
    candidates = pairs.find_candidates(postings, grouping_limits(scorer.frequencies.records), buckets, _NEW)
    matched = pairs.distinct_pairs(candidates, records, buckets).map(partial(_matched_records, scorer), _IDS)
    sides = matched.by("id"), new_records.by("id")
    return Neighbours(cogroup(_ids_of_both, _IDS, buckets, *sides), scorer.frequencies)


def _normalise(plan: Plan, batches: Batches) -> Batches:
    for ids, is_new, exact, text in (
        batch.columns for batch in plan.normalise(resize_batches(batches, NORMALISED_BYTES))
    ):
        rows = pa.RecordBatch.from_arrays([ids, is_new, is_new, exact, text], schema=_ROWS)
        yield _one_row_each(rows.filter(has_words(plan, text)))


def _one_row_each(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Keep one row of each record, a stored one if there is any, and note whether the record `has_new` rows."""
    records = row_codes([rows["exact"], rows["text"]])
    order = np.lexsort((rows["id"].to_numpy(), as_mask(rows["is_new"]), records))
    ids, is_new, _, exact, text = rows.take(order[run_starts(records[order])]).columns
    return batch_of(ids, is_new, sums(records, as_mask(rows["has_new"])) > 0, exact, text)


def _hash_records(rows: pa.RecordBatch) -> Hashes:
    return hash_rows([rows["exact"], rows["text"]])


def _merge_records(rows: pa.RecordBatch) -> NumberedBatches:
    """Yield all records, and then those that have a new row."""
    ids, _, has_new, exact, text = _one_row_each(rows).columns
    records = batch_of(ids.to_numpy() + _NEW * as_mask(has_new), exact, text)
    yield from ((0, records), (1, records.filter(has_new)))


def _matched_records(scorer: Scorer, batches: Batches) -> Batches:
    """Yield the lower id of each pair that meets the rule, which is the stored record's."""
    for piece in resize_batches(batches):
        is_met = scorer.rule.is_met(scorer.compare(piece["one_text"], piece["other_text"]))
        yield batch_of(piece["one"].filter(pa.array(is_met)))


def _ids_of_rows(batches: Batches) -> Batches:
    return (batch_of(pc.bit_wise_and(batch["id"], _NEW - 1)) for batch in batches)


def _ids_of_both(matched: pa.RecordBatch, new_records: pa.RecordBatch) -> Batches:
    return _ids_of_rows(iter([matched, new_records]))
