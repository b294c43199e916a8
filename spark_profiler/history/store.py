"""The Delta table of a history. An update is one append, so it is whole or absent, and needs nothing of another's."""

import re
import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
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
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.sql import text_constant
from spark_profiler.profiling.merging import SEGMENT_STATE, TOTAL_STATE
from spark_profiler.profiling.profiles import Batch, ProfileRun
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
    "stream": "string",
    "batch_id": "bigint",
} | ROUTE_COLUMNS
# A table that has these is a history. It may lack a column that is added later, and gets it with the next update.
FIRST_COLUMNS = ["series", "kind", "run_id", "sequence", "format_version", "segment", "position", "state", "profile"]
PARTITIONS = ("series", "kind")
RUN, MANIFEST = "run", "manifest"
"""The kinds of rows, besides those of states."""

TIDY_EVERY, SPARED = 32, 2
"""How often the states that are out of use are dropped, and how many updates before the last keep theirs."""

_AT_ONCE = 4
# Only these can be made again from a table's rows. The states of batches have other kinds, so no update drops them.
_IS_OF_UPDATE = f"kind IN ('{MANIFEST}', '{TOTAL_STATE}', '{SEGMENT_STATE}')"
UNREADABLE_FILE = re.compile(r"FAILED_READ_FILE|while reading file|FileNotFoundException|is not a Parquet file")


class Head(NamedTuple):
    """A series' last update. `files` hold its total states, if the log told.

    If it `is_damaged`, a file of the series' manifests cannot be read. A batch has the `digest` of its rows.
    """

    sequence: int
    run: ProfileRun
    manifest: Manifest | None
    files: Sequence[str] = ()
    is_damaged: bool = False
    digest: bytes | None = None

    @property
    def mask(self) -> tuple[str, ...]:
        (table,) = self.run.tables
        return (WILDCARD,) if table.update and table.update.masks_all else table.source.masked

    @property
    def batch(self) -> Batch | None:
        """The last batch, if the series is one of batches."""
        return batch_of(self.run)


class Store:
    """One series of a history: the updates of one table.

    The runs of a database have its `owner` in their `segment`, since 0.1.0 gave some databases one series.
    """

    _manifest_kind, _total_kind = MANIFEST, TOTAL_STATE

    def __init__(self, spark: SparkSession, location: PathLike, series: str, owner: str | None = None) -> None:
        self._spark, self.tables, self.series, self._owner = spark, DeltaStore.at(spark, location), series, owner
        self.location = self.tables.location
        self._root = None if self.tables.is_schema else f"{self.location}/{TABLE}"

    def head(self) -> Head | None:
        """Return the last update. Of several that ran at once, it is the one that masks most."""
        # A file may be damaged, or vacuumed meanwhile. Delta is asked then, and its answer or its error counts.
        with suppress(OSError, KeyError, ValueError, pa.ArrowException, DirectReadUnsupported):
            if head := self._head_from_log():
                return head
        self.tables.check(TABLE, FIRST_COLUMNS)
        if not self.tables.has(TABLE):
            return None
        try:
            return self._head_from_rows(RUN, self._manifest_kind)
        except SPARK_ERRORS as error:
            if not UNREADABLE_FILE.search(full_text(error)):
                raise
        with self._reading_runs():
            head = self._head_from_rows(RUN)
        return head._replace(is_damaged=True) if head else None

    def runs(self, last: int | None) -> list[ProfileRun]:
        """Return the runs, the oldest first. Of two at once that saw the same rows, the one that masks most counts."""
        if not self.tables.has(TABLE):
            return []
        with self._reading_runs():
            # A stream may have thousands of runs, whose profiles need not be read to find the last few.
            since = 0 if last is None else min(self._last_sequences(last), default=0)
        alike = self._rows(RUN).where(F.col("sequence") >= since).groupBy("sequence", "source_version", "row_count")
        mask = F.length(F.get_json_object("profile", "$.run.tables[0].source.masked")).alias("mask")
        rows = alike.agg(F.max(F.struct(mask, "run_id", "format_version", "profile")).alias("run"))
        newest = rows.orderBy(F.desc("sequence"), F.desc("run.mask"), F.desc("source_version"))
        with self._reading_runs():
            found = (newest if last is None else newest.limit(last)).toLocalIterator()
            return [self.decode_run(row.run.asDict()) for row in found][::-1]

    def every_run(self) -> Iterator[ProfileRun]:
        """Yield the runs in no order, also those that another update overtook."""
        with self._reading_runs():
            for row in self._rows(RUN).select("format_version", "profile").toLocalIterator():
                yield self.decode_run(row.asDict())

    def owners(self) -> set[str | None]:
        """Return the owners of its runs. None stands for the runs that 0.1.0 stored."""
        self.tables.check(TABLE, FIRST_COLUMNS)
        if not self.tables.has(TABLE):
            return set()
        with self._reading_runs():
            return {row.segment for row in self._rows(RUN).select("segment").distinct().collect()}

    def total(self, head: Head) -> DataFrame:
        """Return the total states of an update, as `position`, `segment` and `state`."""
        if head.files:
            rows = self._spark.read.schema("position int, state binary").parquet(*map(escape_glob, head.files))
        else:
            rows = self._rows(self._total_kind).where(F.col("run_id") == head.run.run_id)
        return rows.select("position", F.lit(TOTAL_STATE).alias("segment"), "state")

    def segments(self, ids: Iterable[str]) -> DataFrame:
        return self._rows(SEGMENT_STATE).where(F.col("segment").isin(list(ids))).select("position", "segment", "state")

    def add(self, run: ProfileRun, head: Head | None, manifest: Manifest | None, states: DataFrame | None) -> None:
        """Append an update. `states` have a `kind`, a `position`, a `segment` and a `state`."""
        sequence = head.sequence + 1 if head else 0
        self.tables.append(TABLE, self._frame_of_update(run, sequence, manifest, states), partition_by=PARTITIONS)
        if head and masks_more(run, head.run):
            if not self._tidy(sequence, manifest):  # The old states hold what is now masked.
                self.drop_states()
            self.warn_of_earlier_values(run.tables[0].source)
        elif sequence % TIDY_EVERY == TIDY_EVERY - 1:
            self._tidy(sequence - SPARED, manifest)

    def drop_states(self) -> None:
        """Drop them all, so that no later read meets a file that is lost. This opens no file."""
        with suppress(*SPARK_ERRORS):  # Another update may be in the way. The next one to meet the damage tries again.
            self._delete(_IS_OF_UPDATE)

    def replace_runs(self, runs: Mapping[str, ProfileRun]) -> None:
        """Store these in the place of the runs with their ids, and drop the states of those."""
        ids = ", ".join(f"'{uuid.UUID(run_id)}'" for run_id in runs)
        try:
            self._delete(f"kind <> '{RUN}' AND run_id IN ({ids})")
        except SPARK_ERRORS:  # A file of them may be lost. Only dropping all states gets past that.
            if any(map(batch_of, runs.values())):
                raise
            self._delete(_IS_OF_UPDATE)
        texts = [{"run_id": run_id, "replacement": to_json(run)} for run_id, run in runs.items()]
        replacements = frame_of(self._spark, texts, {"run_id": "string", "replacement": "string"})
        stored = self._rows(RUN)
        rows = stored.join(replacements, "run_id", "left")
        # The run of a batch has a hash of its rows there, against which a guess at a value could be tested.
        rows = rows.withColumn("state", F.when(F.col("replacement").isNull(), F.col("state")))
        rows = rows.withColumn("profile", F.coalesce("replacement", "profile")).select(*stored.columns)
        rows.writeTo(self.tables.table(TABLE)).overwrite((F.col("series") == self.series) & (F.col("kind") == RUN))

    def _frame_of_update(
        self, run: ProfileRun, sequence: int, manifest: Manifest | None, states: DataFrame | None, **of_run: object
    ) -> DataFrame:
        """Return the rows to append. `of_run` fills further columns in the row of the run."""
        (table,) = run.tables
        record = {
            "kind": RUN,
            "segment": self._owner,
            "started_at": run.started_at,
            "table_name": str(table.source.table),
            "source": str(table.source),
            "source_version": table.source.version,
            "row_count": table.row_count,
            "reason": str(table.update),
            "profile": to_json(run),
            **route_row(table.route),
            **of_run,
        }
        rows = [record]
        if manifest:
            rows.append({"kind": self._manifest_kind, "state": msgspec.msgpack.encode(manifest)})
        same = {"series": self.series, "run_id": run.run_id, "sequence": sequence, "format_version": FORMAT_VERSION}
        frame = frame_of(self._spark, [same | row for row in rows], SCHEMA)
        if not states:
            return frame
        constants = (f"{SCHEMA[name]}({text_constant(str(value))}) AS {name}" for name, value in same.items())
        return frame.unionByName(states.selectExpr("*", *constants), allowMissingColumns=True)

    def warn_of_earlier_values(self, table: SourceInfo | TableName) -> None:
        warnings.warn(
            f"The earlier runs of {table} in {self.location} still hold values that are now masked. They are not"
            " shown, and History.purge (spark-profiler purge) removes them.",
            ProfilerWarning,
            stacklevel=3,
        )

    def _delete(self, condition: str) -> None:
        self._spark.sql(
            f"DELETE FROM {self.tables.table(TABLE)} WHERE series = '{self.series}' AND {condition}"
        ).collect()

    def _tidy(self, before: int, manifest: Manifest | None) -> bool:
        """Drop the states that are out of use. If that fails, or an update at once misses some, no result suffers."""
        live = ", ".join(f"'{uuid.UUID(one.id)}'" for one in (manifest.segments if manifest else ()) if one.id) or "''"
        is_unused = (
            f"{_IS_OF_UPDATE} AND sequence < {before} AND (kind <> '{SEGMENT_STATE}' OR segment NOT IN ({live}))"
        )
        is_deleted = False
        with suppress(*SPARK_ERRORS):
            self._delete(is_unused)
            is_deleted = True
            self._compact_runs()
        return is_deleted

    def _compact_runs(self) -> None:
        table = self.tables.table(TABLE)
        self._spark.sql(f"OPTIMIZE {table} WHERE series = '{self.series}' AND kind = '{RUN}'").collect()

    def _last_sequences(self, count: int) -> list[int]:
        newest = self._rows(RUN).select("sequence").distinct().orderBy(F.desc("sequence")).limit(count)
        return [row.sequence for row in newest.collect()]

    def _rows(self, *kinds: str) -> DataFrame:
        return self.tables.read(TABLE).where((F.col("series") == self.series) & F.col("kind").isin(*kinds))

    @contextmanager
    def _reading_runs(self) -> Iterator[None]:
        """A run cannot be made again, and the last one holds the mask. So no update goes on without them."""
        try:
            yield
        except SPARK_ERRORS as error:
            if not UNREADABLE_FILE.search(text := full_text(error)):
                raise
            raise SourceError(
                f"A run in the history {self.location} cannot be read ({root_cause(text)}); restore its file, or start"
                f" that table's history anew, and pass its mask again, after: DELETE FROM {self.tables.table(TABLE)}"
                f" WHERE series = '{self.series}'"
            ) from error

    def _recent_rows(self, *kinds: str) -> DataFrame:
        """Return rows among which are those of the last update."""
        return self._rows(*kinds)

    def _head_from_rows(self, *kinds: str) -> Head | None:
        newest = self._recent_rows(*kinds).orderBy(*map(F.desc, ("sequence", "run_id"))).limit(2 * _AT_ONCE).collect()
        rows = [row.asDict() for row in newest if row.sequence == newest[0].sequence]
        heads = [
            self._head(run, [row for row in rows if row["kind"] != RUN and row["run_id"] == run["run_id"]])
            for run in rows
            if run["kind"] == RUN
        ]
        if newest and not heads:  # The last run was deleted, and its manifest was not.
            return self._head_from_rows(RUN)
        return max(heads, key=lambda one: (WILDCARD in one.mask, len(one.mask)), default=None)

    def _head_from_log(self) -> Head | None:
        """Read the log, since asking Delta takes seconds. The update before the last tells if the two ran at once."""
        heads = list(islice(self._heads_in_log(), 2))
        if len(heads) == 2 and not (heads[0] and heads[1] and heads[1].sequence < heads[0].sequence):
            return None
        return heads[0] if heads else None

    def _heads_in_log(self) -> Iterator[Head | None]:
        """Yield the updates, the newest first. None stands for any other change to the series, and ends them."""
        if not self._root:
            return
        for commit in DeltaLog.at(self._spark, self._root).backwards():
            files = defaultdict(list)
            for file in (action.data_file(self._root) for action in commit.added):
                if file.partition.get("series") == self.series:
                    files[file.partition["kind"]].append(file.path)
            # The action that removes a file need not tell its partition.
            losers = {dict(action.partition_values or {}).get("series") for action in commit.removed}
            is_changed = bool(losers & {self.series, None} or (commit.alters_table and commit.version))
            if not (files or is_changed):
                continue
            runs = _read_rows(files[RUN]) if commit.operation == "WRITE" and not is_changed else []
            if len(runs) != 1:
                yield None
                return
            yield self._head(runs[0], _read_rows(files[self._manifest_kind]))._replace(files=files[self._total_kind])

    def _head(self, run: dict[str, Any], manifests: Sequence[dict[str, Any]]) -> Head:
        state = manifests[0]["state"] if manifests else None
        manifest, digest = read_manifest(state) if state else None, run["state"] and bytes(run["state"])
        return Head(run["sequence"], self.decode_run(run), manifest, digest=digest)

    def check_version(self, version: int) -> None:
        """Refuse a row that a later release has stored."""
        if version > FORMAT_VERSION:
            raise SourceError(
                f"The history in {self.location} has format version {version}; upgrade spark_profiler to use it."
            )

    def decode_run(self, row: dict[str, Any]) -> ProfileRun:
        subject = f"The history in {self.location}"
        self.check_version(row["format_version"])
        if not row["profile"]:
            raise OutputError(f"{subject} has a run without a profile; delete that row.")
        return from_json(row["profile"].encode(), subject)


def batch_of(run: ProfileRun) -> Batch | None:
    update = run.tables[0].update
    return update.batch if update else None


def masks_more(run: ProfileRun, earlier: ProfileRun) -> bool:
    return not set(run.tables[0].source.masked) <= set(earlier.tables[0].source.masked)


def _read_rows(files: Iterable[str]) -> list[dict[str, Any]]:
    rows = []
    for storage, path in map(filesystem, files):
        with storage.open_input_file(path) as stream:
            rows += pq.ParquetFile(stream).read(["sequence", "format_version", "state", "profile"]).to_pylist()
    return rows
