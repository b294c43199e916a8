"""A store of Delta tables of results: a folder, or a schema of the catalog."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.driver_rows import frame_of_table
from spark_profiler.engine.failures import SPARK_ERRORS, write_failure
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.places import TableSpace
from spark_profiler.engine.session import require_delta
from spark_profiler.engine.threads import in_background
from spark_profiler.model.errors import OutputError
from spark_profiler.parsing.readings import arrow_type
from spark_profiler.sinks.retries.keys import IdempotencyKey
from spark_profiler.sources.delta.describe import describe_detail
from spark_profiler.sources.delta.log import DeltaLog
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.direct.proofs import CatalogEntry
from spark_profiler.sources.location import without_file_scheme

_ATTEMPTS = 4
_RACES = (
    *("ProtocolChanged", "MetadataChanged", "DELTA_PROTOCOL_CHANGED", "DELTA_METADATA_CHANGED", "ALREADY_EXISTS"),
    *("ConcurrentTransaction", "DELTA_CONCURRENT_TRANSACTION"),
)


@dataclass(frozen=True)
class DeltaStore(TableSpace):
    """`retry_key` is that of the run that is being written, if it may be retried."""

    retry_key: IdempotencyKey | None = None

    @classmethod
    def at(cls, spark: SparkSession, place: PathLike) -> Self:
        require_delta(spark, f"Writing to {place}")
        return super().at(spark, place)

    def has(self, table: str) -> bool:
        name = self.place_for(table)
        if self.is_schema:
            return self.spark.catalog.tableExists(name)
        return self.storage.is_delta(name) and not self.storage.is_uncommitted(name)

    def table(self, table: str) -> str:
        """The table's name in SQL."""
        return self.place_for(table) if self.is_schema else quote_name("delta", self.place_for(table))

    def folder_of(self, table: str) -> str:
        """The folder of a table that exists. It raises `DirectReadUnsupported` if the catalog does not tell that."""
        if not self.is_schema:
            return self.place_for(table)
        entry = CatalogEntry.of(self.spark, self.place_for(table))
        if entry.provider != "delta" or "%" in entry.location:  # It may be URL-encoded or not.
            raise DirectReadUnsupported("the catalog names no plain folder of a Delta table")
        return without_file_scheme(entry.location).rstrip("/")

    def check(self, table: str, columns: list[str]) -> None:
        """Refuse a table of that name that is not ours. Ours has the `columns` of its first release."""
        name = self.place_for(table)
        if self.has(table):
            if set(columns) <= set(self.read(table).columns):
                return
        elif self.is_schema or self.storage.is_uncommitted(name) or not self.storage.files(name):
            return
        raise OutputError(f"{name} exists and is not a profile table; choose another location.")

    def read(self, table: str) -> DataFrame:
        name = self.place_for(table)
        return self.spark.table(name) if self.is_schema else self.spark.read.format("delta").load(name)

    def largest_above(self, table: str, column: str, limit: int) -> int | None:
        """The largest of a column's integers, if that is above the limit. Mostly the log shows that none is."""
        if not self.is_schema:
            with suppress(DirectReadUnsupported):
                files = DeltaLog.at(self.spark, self.place_for(table)).snapshot(with_stats=True).files
                if all(file.is_at_most(column, limit) for file in files):
                    return None
        return self.read(table).where(F.col(column) > limit).agg(F.max(column)).collect()[0][0]

    def append_run(self, frames: Mapping[str, DataFrame], run_id: str) -> None:
        """Append a run's rows to their tables, each once. `runs` gets its own only when all the others have theirs."""
        append = partial(self.append, once_per=f"spark-profiler-{run_id}")
        with ExitStack() as threads:
            appends = [
                threads.enter_context(in_background(self.spark, partial(append, table, rows)))
                for table, rows in frames.items()
                if table != "runs"
            ]
            # Delta rebuilds a table's state to look for the transaction. Any question makes it do so meanwhile.
            if self.has("runs"):
                with suppress(*SPARK_ERRORS):  # The answer is of no use, and the append meets any fault that matters.
                    describe_detail(self.spark, self.table("runs"))
        for one in appends:
            one.result()
        append("runs", frames["runs"])

    def append(
        self, table: str, rows: DataFrame, once_per: str = "", partition_by: Sequence[str] = (), version: int = 0
    ) -> None:
        """Append in one commit, which also adds any columns that an older release did not write.

        Delta skips a second append with the same `once_per`, unless that has a higher `version`.
        """
        name, options = self.place_for(table), {"mergeSchema": "true"}
        if once_per:
            options |= {"txnAppId": once_per, "txnVersion": str(version)}
        if self.retry_key and table == "runs":
            options |= self.retry_key.delta_options
        save = rows.write.saveAsTable if self.is_schema else rows.write.save
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                if self.is_schema and not self.spark.catalog.tableExists(name):
                    # Creating a table does not record the transaction, so it gets no rows.
                    rows.limit(0).write.saveAsTable(name, "delta", "append", list(partition_by) or None)
                save(name, "delta", "append", list(partition_by) or None, **options)
                return
            except SPARK_ERRORS as error:
                # Two runs may both try to create the table, or to make the append that is allowed only once.
                if attempt == _ATTEMPTS or not any(race in f"{type(error)} {error}" for race in _RACES):
                    raise write_failure(error, name) from error


def frame_of(spark: SparkSession, rows: list[dict[str, Any]], schema: dict[str, str]) -> DataFrame:
    """Rows of the driver, in one file's worth of partitions. A name that a row lacks is NULL."""
    arrow = pa.schema((name, pa.binary() if kind == "binary" else arrow_type(kind)) for name, kind in schema.items())
    return frame_of_table(spark, pa.Table.from_pylist(rows, arrow)).coalesce(1)
