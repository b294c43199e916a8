"""The Delta table of a history. An update is one append, so it is whole or absent, and needs nothing of another's."""

import re
import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.failures import SPARK_ERRORS, full_text, root_cause
from spark_profiler.engine.files import PathLike, filesystem
from spark_profiler.engine.paths import escape_glob
from spark_profiler.formats.json import from_json, to_json
from spark_profiler.formats.table_rows import ROUTE_COLUMNS, route_row
from spark_profiler.history.manifest import Manifest, read_manifest
from spark_profiler.model.errors import OutputError, ProfilerWarning, SourceError
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.sql import text_constant
from spark_profiler.profiling.merging import SEGMENT_STATE, TOTAL_STATE
from spark_profiler.profiling.profiles import ProfileRun
from spark_profiler.sinks.delta_store import DeltaStore, frame_of
from spark_profiler.sources.delta.log import DeltaLog
from spark_profiler.sources.direct.files import DirectReadUnsupported

TABLE, FORMAT_VERSION = "history", 1
SCHEMA = {
    "series": "string",
    "kind": "string",
    "run_id": "string",
    "sequence": "bigint",
    "format_version": "bigint",
    "segment": "string",
    "position": "int",
    "state": "binary",
    "started_at": "timestamp",
    "table_name": "string",
    "source": "string",
    "source_version": "bigint",
    "row_count": "bigint",
    "reason": "string",
    "profile": "string",
} | ROUTE_COLUMNS
# A table that has these is a history. It may lack a column that is added later, and gets it with the next update.
_FIRST_COLUMNS = ["series", "kind", "run_id", "sequence", "format_version", "segment", "position", "state", "profile"]
RUN, MANIFEST = "run", "manifest"
"""The kinds of rows, besides those of states."""

_TIDY_EVERY, _SPARED, _AT_ONCE = 32, 2, 4
_UNREADABLE_FILE = re.compile(r"FAILED_READ_FILE|while reading file|FileNotFoundException|is not a Parquet file")


class Head(NamedTuple):
    """A series' last update. `files` hold its total states, if the log told.

    If it `is_damaged`, a file of the series' manifests cannot be read.
    """

    sequence: int
    run: ProfileRun
    manifest: Manifest | None
    files: Sequence[str] = ()
    is_damaged: bool = False

    @property
    def mask(self) -> tuple[str, ...]:
        (table,) = self.run.tables
        return (WILDCARD,) if table.update and table.update.masks_all else table.source.masked


class Store:
    """One series of a history: the updates of one table.

    The runs of a database have its `owner` in their `segment`, since 0.1.0 gave some databases one series.
    """

    def __init__(self, spark: SparkSession, location: PathLike, series: str, owner: str | None = None) -> None:
        self._spark, self.tables, self._series, self._owner = spark, DeltaStore.at(spark, location), series, owner
        self.location = self.tables.location
        self._root = None if self.tables.is_schema else f"{self.location}/{TABLE}"

    def head(self) -> Head | None:
        """Return the last update. Of several that ran at once, it is the one that masks most."""
        # A file may be damaged, or vacuumed meanwhile. Delta is asked then, and its answer or its error counts.
        with suppress(OSError, KeyError, ValueError, pa.ArrowException, DirectReadUnsupported):
            if head := self._head_from_log():
                return head
        self.tables.check(TABLE, _FIRST_COLUMNS)
        if not self.tables.has(TABLE):
            return None
        try:
            return self._head_from_rows(RUN, MANIFEST)
        except SPARK_ERRORS as error:
            if not _UNREADABLE_FILE.search(full_text(error)):
                raise
        with self._reading_runs():
            head = self._head_from_rows(RUN)
        return head._replace(is_damaged=True) if head else None

    def runs(self, last: int | None) -> list[ProfileRun]:
        """Return the runs, the oldest first. Of two at once that saw the same rows, the one that masks most counts."""
        if not self.tables.has(TABLE):
            return []
        alike = self._rows(RUN).groupBy("sequence", "source_version", "row_count")
        mask = F.length(F.get_json_object("profile", "$.run.tables[0].source.masked")).alias("mask")
        rows = alike.agg(F.max(F.struct(mask, "run_id", "format_version", "profile")).alias("run"))
        newest = rows.orderBy(F.desc("sequence"), F.desc("run.mask"), F.desc("source_version"))
        with self._reading_runs():
            found = (newest if last is None else newest.limit(last)).toLocalIterator()
            return [self._decode_run(row.run.asDict()) for row in found][::-1]

    def every_run(self) -> Iterator[ProfileRun]:
        """Yield the runs in no order, also those that another update overtook."""
        with self._reading_runs():
            for row in self._rows(RUN).select("format_version", "profile").toLocalIterator():
                yield self._decode_run(row.asDict())

    def owners(self) -> set[str | None]:
        """Return the owners of its runs. None stands for the runs that 0.1.0 stored."""
        self.tables.check(TABLE, _FIRST_COLUMNS)
        if not self.tables.has(TABLE):
            return set()
        with self._reading_runs():
            return {row.segment for row in self._rows(RUN).select("segment").distinct().collect()}

    def total(self, head: Head) -> DataFrame:
        """Return the total states of an update, as `position`, `segment` and `state`."""
        if head.files:
            rows = self._spark.read.schema("position int, state binary").parquet(*map(escape_glob, head.files))
        else:
            rows = self._rows(TOTAL_STATE).where(F.col("run_id") == head.run.run_id)
        return rows.select("position", F.lit(TOTAL_STATE).alias("segment"), "state")

    def segments(self, ids: Iterable[str]) -> DataFrame:
        return self._rows(SEGMENT_STATE).where(F.col("segment").isin(list(ids))).select("position", "segment", "state")

    def add(self, run: ProfileRun, head: Head | None, manifest: Manifest | None, states: DataFrame | None) -> None:
        """Append an update. `states` have a `kind`, a `position`, a `segment` and a `state`."""
        (table,), sequence = run.tables, head.sequence + 1 if head else 0
        source = table.source
        record: dict[str, object] = {
            "kind": RUN,
            "segment": self._owner,
            "started_at": run.started_at,
            "table_name": str(source.table),
            "source": str(source),
            "source_version": source.version,
            "row_count": table.row_count,
            "reason": str(table.update),
            "profile": to_json(run),
            **route_row(table.route),
        }
        rows = [record]
        if manifest:
            rows.append({"kind": MANIFEST, "state": msgspec.msgpack.encode(manifest)})
        same = {"series": self._series, "run_id": run.run_id, "sequence": sequence, "format_version": FORMAT_VERSION}
        frame = frame_of(self._spark, [same | row for row in rows], SCHEMA)
        if states:
            constants = (f"{SCHEMA[name]}({text_constant(str(value))}) AS {name}" for name, value in same.items())
            frame = frame.unionByName(states.selectExpr("*", *constants), allowMissingColumns=True)
        self.tables.append(TABLE, frame, partition_by=("series", "kind"))
        if head and not set(source.masked) <= set(head.run.tables[0].source.masked):
            if not self._tidy(sequence, manifest):  # The old states hold what is now masked.
                self.drop_states()
            warnings.warn(
                f"The earlier runs of {source} in {self.location} still hold values that are now masked. They are not"
                " shown, and History.purge (spark-profiler purge) removes them.",
                ProfilerWarning,
                stacklevel=2,
            )
        elif sequence % _TIDY_EVERY == _TIDY_EVERY - 1:
            self._tidy(sequence - _SPARED, manifest)

    def drop_states(self) -> None:
        """Drop them all, so that no later read meets a file that is lost. This opens no file."""
        with suppress(*SPARK_ERRORS):  # Another update may be in the way. The next one to meet the damage tries again.
            self._delete(f"kind <> '{RUN}'")

    def replace_runs(self, runs: Mapping[str, ProfileRun]) -> None:
        """Store these in the place of the runs with their ids, and drop the states of those."""
        ids = ", ".join(f"'{uuid.UUID(run_id)}'" for run_id in runs)
        try:
            self._delete(f"kind <> '{RUN}' AND run_id IN ({ids})")
        except SPARK_ERRORS:  # A file of them may be lost.
            self._delete(f"kind <> '{RUN}'")
        texts = [{"run_id": run_id, "replacement": to_json(run)} for run_id, run in runs.items()]
        replacements = frame_of(self._spark, texts, {"run_id": "string", "replacement": "string"})
        stored = self._rows(RUN)
        rows = stored.join(replacements, "run_id", "left")
        rows = rows.withColumn("profile", F.coalesce("replacement", "profile")).select(*stored.columns)
        rows.writeTo(self.tables.table(TABLE)).overwrite((F.col("series") == self._series) & (F.col("kind") == RUN))

    def _delete(self, condition: str) -> None:
        self._spark.sql(
            f"DELETE FROM {self.tables.table(TABLE)} WHERE series = '{self._series}' AND {condition}"
        ).collect()

    def _tidy(self, before: int, manifest: Manifest | None) -> bool:
        """Drop the states that are out of use. If that fails, or an update at once misses some, no result suffers."""
        table, own = self.tables.table(TABLE), f"series = '{self._series}'"
        live = ", ".join(f"'{uuid.UUID(one.id)}'" for one in (manifest.segments if manifest else ()) if one.id) or "''"
        is_unused = (
            f"kind <> '{RUN}' AND sequence < {before} AND (kind <> '{SEGMENT_STATE}' OR segment NOT IN ({live}))"
        )
        is_deleted = False
        with suppress(*SPARK_ERRORS):
            self._delete(is_unused)
            is_deleted = True
            self._spark.sql(f"OPTIMIZE {table} WHERE {own} AND kind = '{RUN}'").collect()
        return is_deleted

    def _rows(self, *kinds: str) -> DataFrame:
        return self.tables.read(TABLE).where((F.col("series") == self._series) & F.col("kind").isin(*kinds))

    @contextmanager
    def _reading_runs(self) -> Iterator[None]:
        """A run cannot be made again, and the last one holds the mask. So no update goes on without them."""
        try:
            yield
        except SPARK_ERRORS as error:
            if not _UNREADABLE_FILE.search(text := full_text(error)):
                raise
            raise SourceError(
                f"A run in the history {self.location} cannot be read ({root_cause(text)}); restore its file, or start"
                f" that table's history anew, and pass its mask again, after: DELETE FROM {self.tables.table(TABLE)}"
                f" WHERE series = '{self._series}'"
            ) from error

    def _head_from_rows(self, *kinds: str) -> Head | None:
        newest = self._rows(*kinds).orderBy(*map(F.desc, ("sequence", "run_id"))).limit(2 * _AT_ONCE).collect()
        rows = [row.asDict() for row in newest if row.sequence == newest[0].sequence]
        heads = [
            self._head(run, [row for row in rows if (row["kind"], row["run_id"]) == (MANIFEST, run["run_id"])])
            for run in rows
            if run["kind"] == RUN
        ]
        if newest and not heads:  # The last run was deleted, and its manifest was not.
            return self._head_from_rows(RUN)
        return max(heads, key=lambda one: (WILDCARD in one.mask, len(one.mask)), default=None)

    def _head_from_log(self) -> Head | None:
        """Read the log, since asking Delta takes seconds. All but plain appends, one after the other, is left to it."""
        if not self._root:
            return None
        last = None
        for commit in DeltaLog.at(self._spark, self._root).backwards():
            if commit.removed or (commit.alters_table and commit.version):
                return None
            files = defaultdict(list)
            for file in (action.data_file(self._root) for action in commit.added):
                if file.partition.get("series") == self._series:
                    files[file.partition["kind"]].append(file.path)
            if not files:
                continue
            runs, manifests = _read_rows(files[RUN]), _read_rows(files[MANIFEST])
            if len(runs) != 1:
                return None
            if last:  # The update before the last tells whether the two overtook each other.
                return last if runs[0]["sequence"] < last.sequence else None
            last = self._head(runs[0], manifests)._replace(files=files[TOTAL_STATE])
        return last

    def _head(self, run: dict[str, Any], manifests: Sequence[dict[str, Any]]) -> Head:
        state = manifests[0]["state"] if manifests else None
        return Head(run["sequence"], self._decode_run(run), read_manifest(state) if state else None)

    def _decode_run(self, row: dict[str, Any]) -> ProfileRun:
        subject = f"The history in {self.location}"
        if row["format_version"] > FORMAT_VERSION:
            raise SourceError(
                f"{subject} has format version {row['format_version']}; upgrade spark_profiler to use it."
            )
        if not row["profile"]:
            raise OutputError(f"{subject} has a run without a profile; delete that row.")
        return from_json(row["profile"].encode(), subject)


def _read_rows(files: Iterable[str]) -> list[dict[str, Any]]:
    rows = []
    for storage, path in map(filesystem, files):
        with storage.open_input_file(path) as stream:
            rows += pq.ParquetFile(stream).read(["sequence", "format_version", "state", "profile"]).to_pylist()
    return rows
