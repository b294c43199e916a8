"""When the data of a Delta table last changed. Compaction, vacuuming, new settings and empty loads change none."""

from datetime import datetime
from typing import TYPE_CHECKING

from spark_profiler.model.durations import from_micros, to_micros
from spark_profiler.sources.delta.log import DeltaLog, LogCommit

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# Of these figures of an operation, the first that it has says whether it changed rows. A merge or a delete has figures
# of its output too, which count the rows that it only copied.
_CHANGED_ROWS = """coalesce(
    bigint(m.numTargetRowsInserted) + bigint(m.numTargetRowsUpdated) + bigint(m.numTargetRowsDeleted),
    bigint(m.numUpdatedRows), bigint(m.numDeletedRows), bigint(m.numOutputRows), bigint(m.numRestoredFiles),
    bigint(m.numConvertedFiles), bigint(m.sourceNumOfFiles), bigint(m.numRemovedFiles), 0
) > 0 AND operation NOT IN ('OPTIMIZE', 'REORG')"""


def last_change(spark: "SparkSession", root: str, table: str, version: int, until: datetime) -> datetime | None:
    """The time of the last such commit up to a version and a time. `table` is the quoted name."""
    log = DeltaLog.at(spark, root)
    if log.is_direct:
        for commit in log.backwards(version):
            if _changes_rows(commit) and (made := log.time_of(commit)) <= until:
                return made
            if commit.version == 0:
                return None
    # The log has expired, or only Spark can read it.
    history = spark.sql(f"DESCRIBE HISTORY {table}").selectExpr("*", "operationMetrics AS m")
    changes = history.where(
        f"version <= {version} AND unix_micros(timestamp) <= {to_micros(until)} AND {_CHANGED_ROWS}"
    )
    micros = changes.selectExpr("max(unix_micros(timestamp))").collect()[0][0]
    return None if micros is None else from_micros(micros)


def _changes_rows(commit: LogCommit) -> bool:
    """An empty load may well add a file, which has no rows."""
    return any(action.data_change and not action.is_empty for action in (*commit.added, *commit.removed))
