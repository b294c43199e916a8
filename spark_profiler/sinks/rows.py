"""The sink for rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from spark_profiler.engine.jars import DELTA_JARS, NO_JARS, Jars
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import Cause, OutputError, RequestError
from spark_profiler.model.sources import Stability
from spark_profiler.model.writes import Written
from spark_profiler.sinks.places import format_of_rows
from spark_profiler.sinks.retries.keys import EarlierWrites
from spark_profiler.sinks.sink import Sink

if TYPE_CHECKING:
    from spark_profiler.sinks.destination import Destination
    from spark_profiler.sources.source import Source


@dataclass(frozen=True)
class RowSink(Sink["Source"]):
    """A table of the catalog, or Delta, Parquet or CSV at a path.

    Attributes:
        retry_key: If it has no inputs, the rows themselves stand for those.
        reads_itself: The rows come from this very table, as it was before the run. To replace it is then to add to
            it, which cannot be taken back, so a retry on other inputs is refused.
        after_failed_gate: The rows are those that a failed gate rejected. If there are none, they replace nothing,
            because the last rejected rows are still what one needs next.
    """

    reads_itself: bool = False
    after_failed_gate: bool = False

    def __post_init__(self) -> None:
        found, mode = format_of_rows(self.place), self.options.mode
        if found != "delta" and (mode in ("append", "merge") or self.options.partition_by):
            what = "be partitioned" if self.options.partition_by else f"{mode} in one step"
            raise RequestError(f"{self} is {found}, and only Delta can {what}; name a Delta table.")

    @property
    def is_delta(self) -> bool:
        return format_of_rows(self.place) == "delta"

    @property
    def jars(self) -> Jars:
        return DELTA_JARS if self.is_delta else NO_JARS

    def check_on_spark(self, run: Run, sources: Sequence[str]) -> None:
        with self._destination(run) as destination:
            if not self.may_replace_source and any(map(destination.is_named, sources)):
                raise OutputError(f"{self} is a source; give the output a place of its own.")
            self._is_due(destination, *self._inspect(destination))

    def exists(self, run: Run) -> bool:
        with self._destination(run) as destination:
            return destination.exists()

    def count(self, run: Run) -> int | None:
        """The number of rows that are there, or None for CSV, which would have to be parsed."""
        with self._destination(run) as destination:
            return destination.read().count() if destination.has_types else None

    def is_due(self, run: Run) -> bool:
        with self._destination(run) as destination:
            return self._is_due(destination, *self._inspect(destination))

    def earlier_versions(self, run: Run) -> Sequence[int]:
        if not (self.retry_key and self.is_delta):
            return ()
        with self._destination(run) as destination:
            _, earlier = self._inspect(destination)
        return earlier.versions

    def write(self, run: Run, value: "Source") -> Written:
        from spark_profiler.sinks.retries.rows import fingerprint, repeats_own_result

        with self._destination(run) as destination:
            exists, earlier = self._inspect(destination)
        source, key, mode = value, self.retry_key, self.options.mode
        if key:
            key = key._replace(transaction_version=earlier.transaction_version)
        if key and key.inputs is None:
            source = source.stabilise(run, Stability.REPEATABLE)
            key = key._replace(inputs=fingerprint(source.to_dataframe()))
            has_changed = bool(earlier.keys) and not key.matches(earlier.keys[-1])
            if has_changed and repeats_own_result(value, source.frame, destination, earlier, mode == "overwrite"):
                return self._result(is_written=False)
        if not replace(self, retry_key=key)._is_due(destination, exists, earlier):
            return self._result(is_written=False)
        if exists and self.after_failed_gate and mode == "overwrite":
            source = source.stabilise(run, Stability.REPEATABLE)
            if source.frame.isEmpty():
                return Written(str(self), mode, skipped=True, reason="the gate failed with no row to quarantine")
        if source.raw and destination.has_types:
            source.raw.warn_of_untyped()
        return self._result(destination.write(source, self.options, key, exists))

    @contextmanager
    def _destination(self, run: Run) -> Iterator["Destination"]:
        """Within the block, Spark's errors become our own errors about this place."""
        from spark_profiler.engine.failures import explained
        from spark_profiler.sinks.delta.destination import DeltaDestination
        from spark_profiler.sinks.files.destination import FileDestination

        with explained(self):
            yield (DeltaDestination if self.is_delta else FileDestination).at(run, self.place)

    def _inspect(self, destination: "Destination") -> tuple[bool, EarlierWrites]:
        """Whether something is there, and what earlier attempts of this write have left."""
        key = self.retry_key
        if not destination.exists() or (key and destination.is_unfinished(key)):
            return False, EarlierWrites()
        return True, destination.earlier_writes(key) if key else EarlierWrites()

    def _is_due(self, destination: "Destination", exists: bool, earlier: EarlierWrites) -> bool:
        if not exists:
            return True
        if self.retry_key and self.retry_key.is_retry(earlier.keys, self):
            return False
        if self.retry_key and self.reads_itself and earlier.versions:
            raise OutputError(
                f"The run {self.retry_key.run_id!r} rewrote {self} from its own rows and other inputs, so this is no"
                " retry; use a new run id."
            ).because(Cause.NO_RETRY)
        if self.options.mode == "create":
            raise self._exists_error("overwrite, append or merge" if self.is_delta else "overwrite")
        destination.check_replaceable()
        return True
