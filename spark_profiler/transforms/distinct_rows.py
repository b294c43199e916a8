"""A quick proof that a table has no duplicate rows, for which a sample would otherwise have to hash every cell.

Most tables begin with their key. If the hashes of the first few columns all differ, so do the rows.
"""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

import numpy as np
import pyarrow as pa
from pyspark.sql.types import StructType

from spark_profiler.engine import sort_keys
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.hashing import Hashes, hash_bytes, hash_words
from spark_profiler.model.columns import Column, Kind
from spark_profiler.sources.direct.refusals import ScanRefused
from spark_profiler.sources.direct.routing import RoutedReader
from spark_profiler.sources.rows import Rows
from spark_profiler.transforms.bottom_k import BLOCKS, buckets_for, find_duplicates, pack_by_bucket, shuffle_by_bucket

_KINDS = (Kind.INTEGER, Kind.TEXT, Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ)
_MOST_COLUMNS, _PROBED_ROWS = 4, 2000
_LEAST_ROWS = 500_000  # A smaller table is hashed whole in the time of the proof's two jobs.


def is_proved_distinct(rows: Rows, count: int) -> bool:
    """False proves nothing. The table has `count` rows, and must be repeatable."""
    leading = list(takewhile(lambda column: column.type.kind in _KINDS, rows.columns[:_MOST_COLUMNS]))
    if count < _LEAST_ROWS or not leading:
        return False
    reader = RoutedReader.open(rows.source, leading[:1], leading[1:])
    # Spark would take as long to send these columns as to hash all, and to parse text is the cost of any scan of it.
    if not reader.table or reader.table.decoder or reader.is_mixed:
        return False
    if not (key := _likely_key(rows, leading)):
        return False
    buckets = buckets_for(count)
    blocks = reader._replace(shared=key[1:]).map(partial(_pack_hashes, key, buckets), BLOCKS)
    duplicates = shuffle_by_bucket(blocks, buckets).mapInArrow(find_duplicates, StructType().add("bucket", "integer"))
    return not duplicates.collect()


def _likely_key(rows: Rows, leading: list[Column]) -> list[Column]:
    """Choose by the first rows: the first column alone, or else all that come before the first with a NULL."""
    first_rows = rows.frame.select(rows.aliases[: len(leading)]).limit(_PROBED_ROWS)
    hashed = first_rows.selectExpr(*(f"if({name} IS NULL, NULL, xxhash64({name}))" for name in first_rows.columns))
    filled = list(takewhile(lambda values: None not in values, zip(*hashed.collect(), strict=True)))
    for size in (1, len(filled)):
        if len(set(zip(*filled[:size], strict=True))) == _PROBED_ROWS:
            return leading[:size]
    return []


def _pack_hashes(columns: Sequence[Column], buckets: int, _indexes: Sequence[int], batches: Batches) -> Batches:
    """For rows that it cannot tell apart, it sends two equal hashes, which end the proof."""

    def hashes() -> Batches:
        equal_hashes = batch_of(np.zeros(2, np.int64))
        try:
            for batch in batches:
                # Spark's hash skips NULLs, so rows that differ only in where they have one count as duplicates.
                has_nulls = any(values.null_count for values in batch.columns)
                yield equal_hashes if has_nulls else batch_of(_hash_rows(batch, columns).view(np.int64))
        except ScanRefused:
            yield equal_hashes

    return pack_by_bucket(buckets, hashes())


def _hash_rows(batch: pa.RecordBatch, columns: Sequence[Column]) -> Hashes:
    hashes = np.zeros(batch.num_rows, np.uint64)
    for values, column in zip(batch.columns, columns, strict=True):
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if column.type.kind is Kind.TEXT:
            words = hash_bytes(values.cast(pa.large_binary())).view(np.int64)
        else:
            words = sort_keys.encode(values, column.type)
        hashes = hash_words(hashes.view(np.int64) ^ words)
    return hashes
