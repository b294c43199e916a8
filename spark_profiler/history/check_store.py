"""A table's checks in the Delta table of a history.

They have a series of their own there, so that the table's updates neither see them nor delete them.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.failures import SPARK_ERRORS, explained, full_text, root_cause
from spark_profiler.engine.files import filesystem
from spark_profiler.formats.json import from_json, to_json
from spark_profiler.formats.table_rows import route_row
from spark_profiler.history.attempts import Attempt, deserialise, serialise
from spark_profiler.history.check_runs import CheckRuns
from spark_profiler.history.store import (
    FIRST_COLUMNS,
    FORMAT_VERSION,
    PARTITIONS,
    RUN,
    SCHEMA,
    TABLE,
    UNREADABLE_FILE,
    Store,
)
from spark_profiler.model.errors import SourceError
from spark_profiler.profiling.profiles import ProfileRun
from spark_profiler.sinks.delta_store import frame_of
from spark_profiler.sources.delta.log import DeltaLog, Snapshot
from spark_profiler.sources.direct.files import DirectReadUnsupported, is_corruption

CHECK = "check"
"""The kind of their rows."""

_COMPACT_EVERY, _READS_AT_ONCE = 64, 8

Row = dict[str, Any]


class StoredCheck(NamedTuple):
    """One row. `reason` says in words how the check ended."""

    attempt: Attempt
    reason: str
    profile: ProfileRun | None = None


class CheckStore:
    """The checks of the table whose updates are in `updates`. It reads the history as it was when first asked."""

    def __init__(self, updates: Store) -> None:
        self.updates, self.location, self._tables = updates, updates.location, updates.tables
        self._series = f"checks-{updates.series}"

    @cached_property
    def attempts(self) -> list[Attempt]:
        return [self._attempt_in(row) for row in self._rows(self._series, CHECK, ["format_version", "state"])]

    @cached_property
    def runs(self) -> CheckRuns:
        return CheckRuns(self.attempts)

    @cached_property
    def last_update(self) -> int:
        """The sequence number of the table's last update, or -1. This is quicker than asking for that update."""
        return max((row["sequence"] for row in self._rows(self.updates.series, RUN, ["sequence"])), default=-1)

    def profiles(self, ids: Collection[str]) -> dict[str, ProfileRun]:
        """The profiles of these attempts, by their ids."""
        rows = self._rows(self._series, CHECK, ["run_id", "profile"], ids) if ids else []
        return {row["run_id"]: self._profile_in(row) for row in rows}

    def every_check(self) -> Iterator[StoredCheck]:
        for row in self._rows(self._series, CHECK, ["format_version", "state", "reason", "profile"]):
            yield StoredCheck(self._attempt_in(row), row["reason"], self._profile_in(row) if row["profile"] else None)

    def add(self, checks: Sequence[StoredCheck]) -> None:
        """Append in one commit. Appends never conflict, so any number of checks and updates can run at once."""
        before = len(self.attempts)
        self._tables.append(TABLE, self._frame(checks), partition_by=PARTITIONS)
        if before // _COMPACT_EVERY < (before + len(checks)) // _COMPACT_EVERY:
            # Each check reads all these files. If another check is compacting them too, one of the two gives way.
            with suppress(*SPARK_ERRORS):
                self._tables.spark.sql(f"OPTIMIZE {self._tables.table(TABLE)} WHERE {self._is_own}").collect()

    def replace_all(self, checks: Sequence[StoredCheck]) -> None:
        self._frame(checks).writeTo(self._tables.table(TABLE)).overwrite(F.col("series") == self._series)

    @property
    def _is_own(self) -> str:
        return f"series = '{self._series}'"

    def _frame(self, checks: Iterable[StoredCheck]) -> DataFrame:
        same = {"series": self._series, "kind": CHECK, "format_version": FORMAT_VERSION}
        rows = [same | {"sequence": len(self.attempts)} | _row_of(check) for check in checks]
        return frame_of(self._tables.spark, rows, SCHEMA)

    def _attempt_in(self, row: Row) -> Attempt:
        self.updates.check_version(row["format_version"] or 0)
        if not (attempt := deserialise(row["state"])):
            raise self._damage(self._series, "its figures are damaged")
        return attempt

    def _profile_in(self, row: Row) -> ProfileRun:
        return from_json((row["profile"] or "").encode(), f"The history in {self.location}")

    def _rows(self, series: str, kind: str, columns: list[str], ids: Collection[str] | None = None) -> list[Row]:
        """Some columns of one partition. With `ids`, only the rows of those runs."""
        if not self._has_table:
            return []
        if self._snapshot:
            try:
                return self._rows_from_files(self._snapshot, {"series": series, "kind": kind}, columns, ids)
            except (OSError, KeyError, ValueError, pa.ArrowException, DirectReadUnsupported) as error:
                # Spark may be set to skip a corrupt file. For any other fault, Delta's answer or its error counts.
                if is_corruption(error):
                    raise self._damage(series, "a file is corrupt") from error
        with explained(f"the history {self.location}"), self._naming_damage(series):
            self._tables.check(TABLE, FIRST_COLUMNS)
            table = self._tables.read(TABLE).where((F.col("series") == series) & (F.col("kind") == kind))
            table = table if ids is None else table.where(F.col("run_id").isin(list(ids)))
            return [row.asDict() for row in table.select(*columns).collect()]

    def _rows_from_files(
        self, snapshot: Snapshot, partition: Mapping[str, str], columns: list[str], ids: Collection[str] | None
    ) -> list[Row]:
        own = [action for action in snapshot.files if dict(action.partition_values or {}) == partition]
        files = [action.data_file(snapshot.root) for action in own]
        if any(file.row_mask for file in files):
            raise DirectReadUnsupported("rows were deleted from a file")
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            read = pool.map(partial(_read_file, columns=columns, ids=ids), [file.path for file in files])
            return [row for rows in read for row in rows]

    @cached_property
    def _has_table(self) -> bool:
        with explained(f"the history {self.location}"):
            if self._tables.has(TABLE):
                return True
            self._tables.check(TABLE, FIRST_COLUMNS)  # Files without a log are a damaged history, and not a new one.
            if not self._tables.is_schema and self._has_lost_its_log():
                raise self._damaged_log()
        return False

    def _has_lost_its_log(self) -> bool:
        """An empty log is also what a killed first check leaves. But that one had no earlier check to count."""
        storage, root = self._tables.storage, self._tables.place_for(TABLE)
        files = storage.files(f"{root}/series={self._series}") if storage.is_uncommitted(root) else ()
        for file in files:
            with suppress(OSError, pa.ArrowException):  # A killed check may have left half a file.
                if any(row["sequence"] for row in _read_file(file, ["sequence"], None)):
                    return True
        return False

    @cached_property
    def _snapshot(self) -> Snapshot | None:
        """The table from its log, since asking Delta takes seconds. It is None if that is better left to Delta."""
        try:
            snapshot = DeltaLog.at(self._tables.spark, self._tables.folder_of(TABLE)).snapshot()
        except DirectReadUnsupported as error:
            # Delta would not notice this as long as it remembers the table.
            if type(error.__cause__) is msgspec.DecodeError:
                raise self._damaged_log() from error
            return None
        names = {field["name"] for field in json.loads(snapshot.schema)["fields"]}
        is_ours = names >= set(FIRST_COLUMNS) and snapshot.features.partition_columns == PARTITIONS
        return snapshot if is_ours and snapshot.features.is_plain else None

    @contextmanager
    def _naming_damage(self, series: str) -> Iterator[None]:
        try:
            yield
        except SPARK_ERRORS as error:
            if not UNREADABLE_FILE.search(text := full_text(error)):
                raise
            raise self._damage(series, root_cause(text)) from error

    def _damaged_log(self) -> SourceError:
        return SourceError(
            f"The Delta log of the history {self.location} is damaged; restore it, or choose another location."
        )

    def _damage(self, series: str, cause: str) -> SourceError:
        return SourceError(
            f"A run in the history {self.location} cannot be read ({cause}); restore its file, or start that table's"
            f" history anew, and pass its mask again, after: DELETE FROM {self._tables.table(TABLE)}"
            f" WHERE series = '{series}'"
        )


def _row_of(check: StoredCheck) -> Row:
    attempt = check.attempt
    row = {"run_id": attempt.id, "started_at": attempt.time, "state": serialise(attempt), "reason": check.reason}
    if not check.profile:
        return row
    (table,) = check.profile.tables
    return row | {
        "table_name": str(table.source.table),
        "source": str(table.source),
        "source_version": table.source.version,
        "row_count": table.row_count,
        "profile": msgspec.json.format(to_json(check.profile), indent=-1),  # Compacting copies them all.
        **route_row(table.route),
    }


def _read_file(file: str, columns: list[str], ids: Collection[str] | None) -> list[Row]:
    storage, path = filesystem(file)
    with storage.open_input_file(path) as stream:
        batches = pq.ParquetFile(stream).iter_batches(_COMPACT_EVERY, columns=columns, use_threads=False)
        return [row for batch in batches for row in batch.to_pylist() if ids is None or row["run_id"] in ids]
