"""How the rows of a flow are spread over the values of each column, which is how shared stand-ins show."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import count_true
from spark_profiler.engine.batches import Batches, batch_of, deserialise, serialise
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.flows import Flow, cogroup
from spark_profiler.fuzzy.ragged import sums
from spark_profiler.fuzzy.text import hash_rows, resize_batches

LEAST_ROWS, MOST_SUSPECTS = 5, 30

CODED = r"[0-9@]"
"""Finds the values that may identify someone: numbers, dates, addresses and e-mail addresses."""

_TALLIES = pa.schema({"column": pa.int32(), "value": pa.string(), "rows": pa.int64()})
_SUMMARIES = pa.schema({"columns": pa.binary()})
_TALLIED_BYTES = 16 << 20


class ValueCounts(NamedTuple):
    """How a column's rows are spread over its values.

    `squares` sums the square of each value's rows, and `coded` counts the values that `CODED` finds. `top` has the
    commonest values with their rows, in that order: at most `MOST_SUSPECTS` and one more, of `LEAST_ROWS` or more.
    `most_below` is the most rows of a value that has fewer than `LEAST_ROWS`.
    """

    values: int = 0
    rows: int = 0
    squares: float = 0
    coded: int = 0
    most_below: int = 0
    top: Sequence[tuple[str, int]] = ()


def count_values(rows: Flow, buckets: int) -> list[ValueCounts]:
    """Count the values of each column of text, except the empty ones."""
    width, tallies = len(rows.schema), rows.map(_tally_values, _TALLIES).by(_hash_values)
    summaries = cogroup(partial(_summarise_bucket, width), _SUMMARIES, buckets, tallies)
    return summaries.in_one_task(_merge_summaries) or [ValueCounts()] * width


def _tally_values(batches: Batches) -> Batches:
    for piece in resize_batches(batches, _TALLIED_BYTES):
        for column, values in enumerate(piece.columns):
            distinct, rows = values.value_counts().flatten()
            tallies = batch_of(np.full(len(rows), column, np.int32), distinct, rows)
            yield tallies.filter(pc.not_equal(distinct, ""))


def _hash_values(tallies: pa.RecordBatch) -> Hashes:
    return hash_rows([tallies["value"]])


def _summarise_bucket(width: int, tallies: pa.RecordBatch) -> Batches:
    columns = [_summarise(tallies.filter(pc.equal(tallies["column"], column))) for column in range(width)]
    yield batch_of(pa.array([serialise(columns)]))


def _summarise(tallies: pa.RecordBatch) -> ValueCounts:
    coded = tallies["value"].dictionary_encode()
    values, rows = coded.dictionary, sums(coded.indices.to_numpy(), tallies["rows"].to_numpy()).astype(np.int64)
    frequent = pa.table({"value": values, "rows": rows}).filter(pa.array(rows >= LEAST_ROWS))
    top = frequent.sort_by([("rows", "descending"), ("value", "ascending")]).slice(0, MOST_SUSPECTS + 1)
    return ValueCounts(
        values=len(rows),
        rows=int(rows.sum()),
        squares=float(np.square(rows, dtype=float).sum()),
        coded=count_true(pc.match_substring_regex(values, CODED)),
        most_below=int(rows[rows < LEAST_ROWS].max(initial=0)),
        top=[(row["value"], row["rows"]) for row in top.to_pylist()],
    )


def _merge_summaries(summaries: pa.RecordBatch) -> list[ValueCounts]:
    return list(map(_merge, zip(*map(deserialise, summaries["columns"].to_pylist()), strict=True)))


def _merge(parts: Iterable[ValueCounts]) -> ValueCounts:
    """Merge the counts of buckets, of which no two have the same value."""
    values, rows, squares, coded, most_below, tops = zip(*parts, strict=True)
    top = sorted((one for some in tops for one in some), key=lambda one: (-one[1], one[0]))[: MOST_SUSPECTS + 1]
    return ValueCounts(sum(values), sum(rows), sum(squares), sum(coded), max(most_below), top)
