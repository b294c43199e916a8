"""An Iceberg table, by its name in a catalog. The session must have Iceberg's runtime and that catalog."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from spark_profiler.engine.names import quote_name
from spark_profiler.engine.paths import escape_glob
from spark_profiler.engine.session import setting
from spark_profiler.model.durations import from_micros, to_micros
from spark_profiler.model.errors import SourceError
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.sources.kinds import VersionedSource
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_KEEPS_ROWS = ("append", "replace")  # A replace only compacts files.
_CHANGES_ROWS = """operation <> 'replace' AND exists(
    array('added-records', 'deleted-records', 'added-delete-files'), key -> bigint(summary[key]) > 0
)"""


@dataclass(frozen=True, eq=False, kw_only=True)
class IcebergSource(VersionedSource):
    """One snapshot of an Iceberg table, whose id is the version. `name` is the table's whole name, quoted."""

    name: str

    format = "iceberg"

    @classmethod
    def read_table(cls, latest: "DataFrame", name: str, info: SourceInfo, options: ReadOptions) -> Self | None:
        spark = latest.sparkSession
        properties = {row[0]: row[1] for row in spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}
        current = properties.get("current-snapshot-id")
        if current is None or not str(properties.get("format")).startswith(cls.format):
            return None
        cls.check_options(options, info.location)
        table = cls(latest, replace(info, format=cls.format), Stability.VOLATILE, name=_whole_name(spark, name))
        # The names of branches, tags and metadata tables have the table's properties too, but have no history.
        history = spark.sql(f"SELECT snapshot_id AS version, made_current_at AS timestamp FROM {table.name}.history")
        history.schema  # noqa: B018 (Connect resolves names only when asked)
        if options.timestamp:
            return table._at(cls._version_at(history, options.timestamp, info))
        if options.version is not None:
            if not table._has_snapshot(options.version):
                raise SourceError(f"{info} has no snapshot {options.version}; its current one is {current}.")
            return table._at(options.version)
        if setting(spark, "spark.wap.branch"):
            return table._with_note("Read without a version, since the session reads the branch in spark.wap.branch.")
        if not current.isdigit():  # Nothing was ever written, and what is written from now on must not show.
            return table.replace(frame=latest.where("false"), stability=Stability.DURABLE)
        at_snapshot = table._at(int(current))
        # A snapshot is read with the columns that it had, and altering the table makes no new snapshot.
        if at_snapshot.frame.dtypes != latest.dtypes or not table._has_current_schema(int(current)):
            return table._with_note("Read without a version, since the table was altered after its last snapshot.")
        return at_snapshot

    def last_change(self, until: datetime) -> datetime | None:
        """Only the ancestors of its snapshot count, and not those of other branches or of loads that were undone."""
        spark = self.frame.sparkSession
        columns = "snapshot_id", "parent_id", "unix_micros(committed_at) AS micros", f"{_CHANGES_ROWS} AS changes_rows"
        snapshots = {
            row.snapshot_id: row for row in spark.table(f"{self.name}.snapshots").selectExpr(*columns).collect()
        }
        version = self.info.version
        if version is None:
            branch = setting(spark, "spark.wap.branch") or "main"
            heads = {row.name: row.snapshot_id for row in spark.table(f"{self.name}.refs").collect()}
            version = heads.get(branch, heads.get("main"))
        while snapshot := snapshots.get(version):
            if snapshot.changes_rows and snapshot.micros <= to_micros(until):
                return from_micros(snapshot.micros)
            version = snapshot.parent_id
        return None

    def at_version_of(self, earlier: SourceInfo) -> Self | None:
        """Snapshot ids are random, so a table that has this one is the table that was read."""
        if earlier.version is None or not self._has_snapshot(earlier.version):
            return None
        return self._at(earlier.version)

    @classmethod
    def has_only_grown(cls, spark: "SparkSession | None", before: SourceInfo, after: SourceInfo) -> bool:
        if not spark or before.version is None or after.version in (None, before.version):
            return False

        from spark_profiler.engine.failures import SPARK_ERRORS

        try:
            snapshots = spark.table(f"{_whole_name(spark, after.location)}.snapshots")
            rows = snapshots.where(snapshots.operation.isin(*_KEEPS_ROWS)).select("snapshot_id", "parent_id").collect()
        except SPARK_ERRORS:
            return False  # Without the proof, rows may have changed.
        parents, snapshot = {row.snapshot_id: row.parent_id for row in rows}, after.version
        while snapshot in parents and snapshot != before.version:
            snapshot = parents[snapshot]
        return snapshot == before.version

    def _at(self, snapshot: int) -> Self:
        # Spark 3.5 would ignore the reader's option versionAsOf.
        frame = self.frame.sparkSession.sql(f"SELECT * FROM {self.name} VERSION AS OF {snapshot}")
        return self.replace(
            frame=frame, info=replace(self.info, version=snapshot, notes=()), stability=Stability.DURABLE
        )

    def _with_note(self, note: str) -> Self:
        return self.replace(info=replace(self.info, notes=(note,)))

    def _has_snapshot(self, snapshot: int) -> bool:
        snapshots = self.frame.sparkSession.table(f"{self.name}.snapshots")
        return snapshot < 2**63 and not snapshots.where(f"snapshot_id = {snapshot}").isEmpty()

    def _has_current_schema(self, snapshot: int) -> bool:
        """Whether the snapshot surely has today's columns. One that was dropped and added again looks alike."""
        from spark_profiler.engine.failures import SPARK_ERRORS

        spark = self.frame.sparkSession
        log = spark.table(f"{self.name}.metadata_log_entries").where(f"latest_snapshot_id = {snapshot}")
        entries = log.select("timestamp", "file").collect()
        if len(entries) < 2:  # Nothing has happened to the table since the snapshot.
            return bool(entries)
        try:
            (content,) = spark.read.text(escape_glob(max(entries).file), wholetext=True).collect()[0]
            metadata = json.loads(content)
            schemas = {one["snapshot-id"]: one.get("schema-id") for one in metadata["snapshots"]}
            return bool(schemas[snapshot] == metadata["current-schema-id"])
        except (*SPARK_ERRORS, ValueError, KeyError):
            return False  # Only the catalog may have access to the storage, and old metadata lacks these ids.


def _whole_name(spark: "SparkSession", name: str) -> str:
    """The names of a table's metadata tables are found only after its whole name."""
    table = spark.catalog.getTable(name)
    return quote_name(*filter(None, [table.catalog]), *(table.namespace or ()), table.name)
