"""The rows that a grouping reads, numbered from 1. A small table comes to the driver, and others stay in Spark.

Rows are numbered in the order of the hashes of their keys, or without a key of all their values. So no number depends
on the order or the partitions in which they come.
"""

from collections.abc import Collection
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.arrays import Counts, as_text
from spark_profiler.engine.batches import Batches, as_one, batch_of
from spark_profiler.engine.numbering import content
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import result_limit
from spark_profiler.fuzzy.flows import Flow, LocalFlow, SparkFlow, cogroup_and_split, count_buckets, select_ids
from spark_profiler.fuzzy.local import fetch, measure
from spark_profiler.fuzzy.master.digests import entry_sql, values_digest_sql
from spark_profiler.fuzzy.packets import NumberedBatches
from spark_profiler.fuzzy.ragged import ranks_in_runs, run_spans, run_starts
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.grouping import GroupingOptions

SMALL_ROWS = 30_000
"""Up to this many rows, Spark's jobs would cost more than doing all the work in one process."""

_SMALL_BYTES = 8 << 20
_ROW_BYTES = 50  # A row has about this many besides its text.
# The hashes are cut into ranges. A task sorts a range, and the driver learns only how many rows each one has.
_RANGE_BITS = 14
# A bucket is crowded if it has this many times its share of the rows, and more than a few.
_CROWDED, _FEW_ROWS = 8, 1000
_LONG = pa.int64()
_RANKED = {"range": pa.int16(), "rank": _LONG}
_TALLIES = pa.schema({"range": _LONG, "rows": _LONG, "checksum": _LONG, "is_suspect": pa.bool_()})
_KEYS = pa.schema({"row": _LONG, "key": pa.binary()})


class NumberedRows(Struct, frozen=True):
    """`flow` has the rows as `find_records` takes them, and `keys` has each `row` with its `key`.

    Attributes:
        size: The bytes of the keys and the matched values.
        checksum: That of the keys and the matched values.
        has_plain_keys: No key is NULL or has the hash of another. If one has, it may still be unique.
    """

    flow: Flow
    keys: Flow
    count: int
    size: int
    checksum: int
    has_plain_keys: bool

    @property
    def buckets(self) -> int:
        return count_buckets(self.count, self.size)

    def key_texts(self, rows: Collection[int]) -> dict[int, str]:
        """Return the text of the keys of the rows with these numbers."""
        numbers, keys = self.keys.map(partial(select_ids, "row", np.fromiter(rows, np.int64))).collect().columns
        return dict(zip(numbers.to_pylist(), as_text(keys.cast(pa.large_binary())).to_pylist(), strict=True))

    def numbers_of(self, keys: Collection[str]) -> Counts:
        """Return the numbers of the rows whose keys have these texts."""
        wanted = pa.array([key.encode() for key in keys], pa.binary())
        return self.keys.map(partial(_select_keys, wanted)).collect()["row"].to_numpy()


def read_numbered(run: Run, table: MatchedTable, options: GroupingOptions, rows: DataFrame) -> NumberedRows:
    """Number durable rows that have a `key`."""
    # A sum over a wide table's columns would nest too deeply for Spark, so each gap adds a letter to a text.
    marks = (f"if({table.is_filled_sql(position)}, '', 'x')" for position in range(len(table.aliases)))
    gaps = f"octet_length(concat({', '.join(marks)}))"
    if options.key is None:
        rows, order, entry = rows.withColumn("content", content(*table.aliases)), "content", "0L"
    else:
        order, entry = "key", entry_sql("key", values_digest_sql(table, table.matched))
    described = f"xxhash64({order}) AS hash", f"{entry} AS entry", "key", f"{gaps} AS gaps"
    rows = table.as_bytes(rows, *described)
    if numbered := number(*read_flow(run, rows)):
        return numbered
    # Spark can spill what no task could hold, so it tells the rows with one hash apart.
    rehashed = rows.withColumn("hash", F.expr("xxhash64(hash, row_number() OVER (PARTITION BY hash ORDER BY hash))"))
    numbered = number(*read_flow(run, rehashed))
    assert numbered
    return replace(numbered, has_plain_keys=False)


def read_flow(run: Run, frame: DataFrame) -> tuple[Flow, int, int]:
    """Return a flow of plainly named columns of numbers and bytes, with the number of its rows and of those bytes."""
    count, size = measure(frame)
    is_small = count <= SMALL_ROWS and size + count * _ROW_BYTES <= min(_SMALL_BYTES, result_limit(run.spark) / 2)
    return LocalFlow.of(fetch(frame), run) if is_small else SparkFlow.of(frame, run), count, size


def number(rows: Flow, count: int, size: int) -> NumberedRows | None:
    """Take each row's `hash`, its `entry` in the checksum, its `key`, its `gaps`, and then the matched columns.

    It returns None if so many rows have one hash that they would fill a task's memory.
    """
    fields = list(rows.schema)[3:]
    schemas = pa.schema([*_RANKED.items(), *fields]), pa.schema({**_RANKED, "key": pa.binary()}), _TALLIES
    buckets = count_buckets(count, size)
    most_rows = max(_CROWDED * count // min(buckets, 1 << _RANGE_BITS), _FEW_ROWS)
    task = partial(_rank_rows, most_rows)
    ranked, keys, tallies = cogroup_and_split(task, schemas, buckets, rows.by(_ranges_of, is_streamed=True))
    ranges, counts, checksums, is_suspect = (column.to_numpy(False) for column in tallies.collect().columns)
    if counts.sum() < count:
        ranked.free()
        return None
    sizes = np.zeros(1 << _RANGE_BITS, np.int64)
    sizes[ranges] = counts
    add_numbers = partial(_add_numbers, np.cumsum(sizes) - sizes + 1)
    return NumberedRows(
        ranked.map(add_numbers, pa.schema([("row", _LONG), *fields])),
        keys.map(add_numbers, _KEYS),
        count,
        size,
        int(np.bitwise_xor.reduce(checksums)),
        not is_suspect.any(),
    )


def _ranges_of(rows: pa.RecordBatch) -> Counts:
    return (rows["hash"].to_numpy().view(np.uint64) >> np.uint64(64 - _RANGE_BITS)).view(np.int64)


def _rank_rows(most_rows: int, batches: Batches) -> NumberedBatches:
    """Yield the rows and their keys with their places in their ranges, and then a tally of each range."""
    held = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) > most_rows:
            return
    rows = as_one(held).sort_by([("hash", "ascending"), ("key", "ascending")])
    hashes, entries, keys, *others = rows.columns
    ranges = _ranges_of(rows)
    ranks, (starts, sizes) = ranks_in_runs(ranges), run_spans(ranges)
    is_suspect = keys.null_count > 0 or not run_starts(hashes.to_numpy()).all()
    checksums = np.bitwise_xor.reduceat(entries.to_numpy(), starts)
    yield 0, batch_of(ranges, ranks, *others)
    yield 1, batch_of(ranges, ranks, keys)
    yield 2, batch_of(ranges[starts], sizes, checksums, np.full(len(starts), is_suspect))


def _add_numbers(first_numbers: Counts, batches: Batches) -> Batches:
    for ranges, ranks, *others in (batch.columns for batch in batches):
        yield batch_of(first_numbers[ranges.to_numpy()] + ranks.to_numpy(), *others)


def _select_keys(wanted: pa.Array, batches: Batches) -> Batches:
    return (batch.filter(pc.is_in(batch["key"], wanted)) for batch in batches)
