"""A grouping's first step, which merges the rows that normalise alike into records."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import as_mask
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.fuzzy.flows import Flow, cogroup_and_split
from spark_profiler.fuzzy.grouping.plan import Plan
from spark_profiler.fuzzy.packets import NumberedBatches
from spark_profiler.fuzzy.ragged import positions_of, row_codes, run_starts, sums
from spark_profiler.fuzzy.text import count_letters, hash_rows, resize_batches

_LONG, _HASH = pa.int64(), pa.uint64()
_NORMALISED = {"exact": pa.binary(), "text": pa.string()}
_RECORDS = pa.schema({"id": _LONG, "filled": pa.float64(), "rows": _LONG, **_NORMALISED})
_COPIES = pa.schema({"row": _LONG, "id": _LONG})
# A variant is the rows of one batch that have equal values. The best of them stands for the others, its repeats.
_RANK = {"row": _LONG, "gaps": _LONG, "letters": _LONG, "rows": _LONG}
_VARIANTS = pa.schema({"hash": _HASH, "signature": _HASH, **_RANK, **_NORMALISED})
_REPEATS = pa.schema({"hash": _HASH, "row": _LONG, "best": _LONG})
NORMALISED_BYTES = 8 << 20


class Records(NamedTuple):
    """The `distinct` records, each with its `id`, `filled`, `rows`, `exact` and `text`.

    A record's id is the number of its best row, which has its commonest values, then the fewest missing ones, and then
    the most letters. `filled` is the share of the table's columns in which that row has a value. `copies` has each of
    its other rows, as a `row` and the `id`. A row without words has no record.
    """

    distinct: Flow
    copies: Flow


def find_records(plan: Plan, rows: Flow, buckets: int) -> Records:
    """Take each `row` with its `gaps`, which count all its missing values, and then the matched columns."""
    variants, repeats = rows.split(partial(_find_variants, plan), _VARIANTS, _REPEATS)
    sides = variants.by("hash"), repeats.by("hash", is_streamed=True)
    records = Records(*cogroup_and_split(partial(_merge_variants, plan), [_RECORDS, _COPIES], buckets, *sides))
    variants.free()
    return records


def has_words(plan: Plan, texts: pa.Array) -> pa.Array:
    """Mark the texts that are more than the tabs between their columns."""
    return pc.greater_equal(pc.binary_length(texts), len(plan.fuzzy))


def _find_variants(plan: Plan, batches: Batches) -> NumberedBatches:
    for piece in resize_batches(batches, NORMALISED_BYTES):
        rows, gaps, values = piece["row"].to_numpy(), piece["gaps"].to_numpy(), piece.columns[2:]
        variants = row_codes(values)
        order = np.lexsort((rows, gaps, variants))
        best = order[run_starts(variants[order])]
        values = [column.take(best) for column in values]
        ((exact, text),) = (batch.columns for batch in plan.normalise(iter([batch_of(*values)])))
        hashes, is_kept = hash_rows([exact, text]), has_words(plan, text)
        rank = rows[best], gaps[best], count_letters(values), np.bincount(variants)
        found = batch_of(hashes, hash_rows(values), *rank, exact, text)
        yield 0, found.filter(is_kept)
        repeats = batch_of(hashes[variants], rows, rows[best][variants])
        yield 1, repeats.filter(pa.array(as_mask(is_kept)[variants] & (rows != rows[best][variants])))


def _merge_variants(plan: Plan, variants: pa.RecordBatch, repeats: Batches) -> NumberedBatches:
    rows, gaps, letters, counts = (variants[name].to_numpy() for name in _RANK)
    records = row_codes([variants["exact"], variants["text"]])
    signatures = row_codes([pa.array(records), variants["signature"]])
    order = np.lexsort((rows, -letters, gaps, -sums(signatures, counts)[signatures], records))
    best = order[run_starts(records[order])]
    filled, ids = 1 - gaps[best] / plan.table_width, rows[best][records]
    normalised = (variants[name].take(best) for name in _NORMALISED)
    yield 0, batch_of(rows[best], filled, sums(records, counts), *normalised)
    yield 1, batch_of(rows, ids).filter(pa.array(rows != ids))
    for batch in repeats:
        yield 1, batch_of(batch["row"], ids[positions_of(rows, batch["best"].to_numpy())])
