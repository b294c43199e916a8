"""The rows that a grouping reads, numbered from 1. A small table comes to the driver, and others stay in Spark."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.arrays import as_text
from spark_profiler.engine.driver_rows import frame_of_table
from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.numbering import bucket_of, content, number_rows
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import result_limit
from spark_profiler.fuzzy.flows import Flow, LocalFlow, SparkFlow, count_buckets
from spark_profiler.fuzzy.local import fetch_small
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.grouping import GroupingOptions
from spark_profiler.model.value_kinds import ColumnKind
from spark_profiler.sources.rows import comparable_text_sql

SMALL_ROWS = 30_000
"""Up to this many rows, Spark's jobs would cost more than doing all the work in one process."""

_SMALL_ROW_BYTES, _SMALL_BYTES = 2000, 8 << 20


class NumberedRows(ABC):
    """`flow` has the rows as `find_records` takes them, and `size` counts the bytes of their matched values.

    The numbers depend on the keys alone, or without a key on the rows' values.
    """

    flow: Flow
    count: int
    size: int

    @property
    def buckets(self) -> int:
        return count_buckets(self.count, self.size)

    @abstractmethod
    def to_frame(self) -> DataFrame:
        """Return each `row_id` with its number, `row`, and its matched columns."""

    @abstractmethod
    def infer_kinds(self) -> tuple[ColumnKind, ...]: ...

    @abstractmethod
    def key_texts(self, rows: Collection[int]) -> dict[int, str]:
        """Return the text of the `row_id` of the rows with these numbers."""


def read_numbered(
    run: Run, table: MatchedTable, options: GroupingOptions, whole_rows: DataFrame, count: int = 0
) -> NumberedRows:
    """Number durable rows that have a unique `row_id`, which is their key if they have one. Pass a known `count`."""
    is_filled = F.array(*map(table.is_filled, range(len(table.aliases))))
    rows = whole_rows.withColumn("gaps", F.size(F.filter(is_filled, lambda filled: ~filled)))
    order = content(*table.aliases) if options.key is None else content("row_id")
    key_text = key_text_of(table, options)
    described = table.with_texts(rows, table).select(
        key_text.alias("key"),
        bucket_of(order).alias("bucket"),
        order.alias("order"),
        F.xxhash64("signature").alias("hash"),
        "gaps",
        *value_names(table),
    )
    if (fetched := fetch_if_small(run, described, count)) is not None:
        return _FetchedRows(run, table, whole_rows, key_text, fetched)
    return _DistributedRows(run, table, rows, key_text, order)


def fetch_if_small(run: Run, frame: DataFrame, least_count: int) -> pa.RecordBatch | None:
    """Bring the rows to the driver if they are few and short. Nothing is read if they are known to be too many."""
    most = int(min(SMALL_ROWS, result_limit(run.spark) / 2 / _SMALL_ROW_BYTES))
    fetched = fetch_small(frame, most, _SMALL_ROW_BYTES) if least_count <= most else None
    return fetched if fetched is not None and fetched.nbytes <= _SMALL_BYTES else None


def distributed_flow(run: Run, table: MatchedTable, texts: DataFrame, *columns: str) -> tuple[Flow, int]:
    """Return a flow of these columns and then the matched values, and the number of bytes in those."""
    names = value_names(table)
    size = " + ".join(f"coalesce(octet_length({name}), 0L)" for name in names)
    flow = SparkFlow.of(texts.select(*columns, *(F.col(name).cast("binary") for name in names)), run)
    return flow, texts.selectExpr(f"sum({size})").collect()[0][0] or 0


def key_text_of(table: MatchedTable, options: GroupingOptions, column: str = "row_id") -> Column:
    """Return bytes that tell each key in a column from all others, whatever their type."""
    if options.key is None:
        return F.col(column).cast("string").cast("binary")
    (position,) = table.positions([options.key])
    return F.expr(comparable_text_sql(column, table.type(position))).cast("binary")


def value_names(table: MatchedTable) -> list[str]:
    """Return the names that `MatchedTable.with_texts` gives the matched columns."""
    return [f"m{number}" for number in range(len(table.on))]


class _FetchedRows(NumberedRows):
    def __init__(
        self, run: Run, table: MatchedTable, whole_rows: DataFrame, key_text: Column, fetched: pa.RecordBatch
    ) -> None:
        self._table, self._rows = table, fetched.sort_by([("bucket", "ascending"), ("order", "ascending")])
        self._values = [self._rows[name].cast(pa.large_binary()) for name in value_names(table)]
        self.count, self.size = len(fetched), sum(values.nbytes for values in self._values)
        numbers, names = np.arange(1, self.count + 1), ["gaps", *value_names(table)]
        columns = [pa.array(numbers), *(self._rows[name] for name in names)]
        self.flow = LocalFlow.of(pa.RecordBatch.from_arrays(columns, ["row", *names]), run)
        self._numbers = pa.table({"key_text": self._rows["key"], "row": numbers})
        self._unnumbered = whole_rows.select("row_id", key_text.alias("key_text"), *table.columns_at([]))

    def to_frame(self) -> DataFrame:
        numbers = frame_of_table(self._unnumbered.sparkSession, self._numbers)
        return self._unnumbered.join(hint_join(numbers, self._numbers.nbytes), "key_text")

    def infer_kinds(self) -> tuple[ColumnKind, ...]:
        return self._table.infer_kinds_of_arrays(self._values, self._rows["hash"].to_numpy())

    def key_texts(self, rows: Collection[int]) -> dict[int, str]:
        keys = self._rows["key"].take(np.fromiter(rows, np.int64) - 1)
        return dict(zip(rows, as_text(keys.cast(pa.large_binary())).to_pylist(), strict=True))


class _DistributedRows(NumberedRows):
    def __init__(self, run: Run, table: MatchedTable, rows: DataFrame, key_text: Column, order: Column) -> None:
        self._run, self._table, self._key_text = run, table, key_text
        numbered, self.count = number_rows(rows, order, "row")
        self._frame = run.copy(numbered.select("row_id", "row", "gaps", *table.columns_at([])))
        self._texts = table.with_texts(self._frame, table)
        self.flow, self.size = distributed_flow(run, table, self._texts, "row", "gaps")

    def to_frame(self) -> DataFrame:
        return self._frame

    def infer_kinds(self) -> tuple[ColumnKind, ...]:
        return self._table.infer_kinds(self._texts)

    def key_texts(self, rows: Collection[int]) -> dict[int, str]:
        wanted = frame_of_table(self._run.spark, pa.table({"row": np.fromiter(rows, np.int64)}))
        found = self._frame.join(F.broadcast(wanted), "row").select("row", self._key_text).collect()
        return {row: key.decode(errors="replace") for row, key in found}
