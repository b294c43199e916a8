"""Pairs of an input record and a reference record, as Arrow batches with named columns.

A pair has the signature, text, id and number of rows of both records. Each step of a lookup adds some columns.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.ragged import Weights, ranks_in_runs, run_starts, sums

RECORD = {"signature": pa.binary(), "text": pa.string(), "id": pa.int64(), "rows": pa.int64()}
OF_INPUT, OF_REFERENCE = ("input", "input_text", "input_id", "input_rows"), ("reference", "text", "id", "rows")
PAIRS = pa.schema(zip([*OF_INPUT, *OF_REFERENCE], [*RECORD.values()] * 2, strict=True))

RIVALS = 10
"""An input's confidence is shared among this many of its best candidates, and it is linked to none but these."""

LISTED_BYTES = 8 << 20
"""The texts of about this many bytes of pairs are listed at a time."""


def pair_up(inputs: pa.RecordBatch, ones: Counts, references: pa.RecordBatch, others: Counts) -> Batches:
    """Pair the records at these positions. Blocking keys only hash the exact columns, so those are compared here."""
    pair_bytes = sum(records.nbytes / max(len(records), 1) for records in (inputs, references))
    for some in np.array_split(np.arange(len(ones)), int(len(ones) * pair_bytes) // LISTED_BYTES + 1):
        ours, theirs = inputs.take(ones[some]), references.take(others[some])
        columns = [records[name] for records in (ours, theirs) for name in RECORD]
        yield pa.RecordBatch.from_arrays(columns, PAIRS.names).filter(pc.equal(ours["exact"], theirs["exact"]))


def with_columns(batch: pa.RecordBatch, **columns: Any) -> pa.RecordBatch:
    """Add Arrow or numpy arrays to a batch. One with the name of a column takes that column's place."""
    return pa.RecordBatch.from_pydict(dict(zip(batch.schema.names, batch.columns, strict=True)) | columns)


def with_fields(schema: pa.Schema, **types: pa.DataType) -> pa.Schema:
    return pa.schema([*schema, *types.items()])


def numbers_of(pairs: pa.RecordBatch, column: str) -> Any:
    return pairs[column].to_numpy(zero_copy_only=False)


def best_first(pairs: pa.RecordBatch, within: str | None = None) -> Counts:
    """Order scored pairs, all together or by a column of ids. Ties go by the edits, and then by the ids."""
    keys = [*(numbers_of(pairs, name) for name in ("id", "input_id", "edits")), -numbers_of(pairs, "similarity")]
    return np.lexsort([*keys, numbers_of(pairs, within)] if within else keys)


def rank_pairs(pairs: pa.RecordBatch, most: int) -> pa.RecordBatch:
    """Keep the `most` best pairs of each input, sorted by input and from the best down."""
    order = best_first(pairs, "input_id")
    return pairs.take(order[ranks_in_runs(numbers_of(pairs, "input_id")[order]) < most])


def owners_of(pairs: pa.RecordBatch, end: str) -> Counts:
    """Number the records at one end from 0, for pairs that are sorted by that end's ids."""
    return np.cumsum(run_starts(numbers_of(pairs, end))) - 1


def totals_at(pairs: pa.RecordBatch, end: str, values: Any) -> Weights:
    """Give each pair the sum of the values of all pairs that have its record at one end. They are sorted by that."""
    owners = owners_of(pairs, end)
    return sums(owners, values)[owners]
