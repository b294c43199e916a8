"""A series of batches in a history's table. Each batch is one append, with the total of all batches so far.

That total is the only one, since the rows cannot be read again. So the appends form a chain: each is a transaction of
Delta's whose version is its sequence number, and of two that build on the same total Delta takes only the first.
"""

from contextlib import suppress
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.failures import SPARK_ERRORS
from spark_profiler.history.manifest import Manifest
from spark_profiler.history.store import PARTITIONS, RUN, SPARED, TABLE, TIDY_EVERY, Head, Store, batch_of, masks_more
from spark_profiler.model.errors import OutputError, SourceError
from spark_profiler.profiling.profiles import ProfileRun
from spark_profiler.sources.delta.log import DeltaLog

_MOST_RESTARTS = 100
_COMPACTIONS_PER_DOUBLING = 8


class StoredBatch(NamedTuple):
    """The run that added a batch, and the `digest` of the batch's rows, unless none was made or a purge removed it."""

    run: ProfileRun
    digest: bytes | None


class BatchStore(Store):
    """The row of each run names its batch. So no list of ids is kept, and the manifest does not grow."""

    _manifest_kind, _total_kind = "batch_manifest", "batch_total"

    def find_batch(self, head: Head, stream: str, batch_id: int) -> StoredBatch | None:
        """Return what is stored of a batch, if it is a part of the total of `head`."""
        assert head.batch
        assert head.manifest
        if (head.batch.stream, head.batch.id) == (stream, batch_id):
            return StoredBatch(head.run, head.digest)
        if batch_id > head.manifest.highest_batch_ids.get(stream, -1):
            return None
        runs = self._rows(RUN).where(F.col("sequence") <= head.sequence)
        with self._reading_runs():
            if found := runs.where((F.col("stream") == stream) & (F.col("batch_id") == batch_id)).collect():
                return StoredBatch(self.decode_run(found[0].asDict()), found[0].state and bytes(found[0].state))
            if runs.count() > head.sequence:
                return None
        raise SourceError(
            f"Runs of {head.run.tables[0].source} were deleted from {self.location}, so it is unknown whether batch"
            f" {batch_id} has been counted; restore them, or pass another stream= if the batch is new."
        )

    def add_batch(
        self, run: ProfileRun, head: Head | None, manifest: Manifest, totals: DataFrame, digest: bytes | None
    ) -> bool:
        """Append the run that follows `head`. It is False, and nothing is stored, if another has done so first."""
        sequence, batch = head.sequence + 1 if head else 0, batch_of(run)
        assert batch
        if sequence % TIDY_EVERY == TIDY_EVERY - 1:
            self._tidy_batches(sequence)  # It comes first, since the log gives the head only after a plain append.
        totals = totals.withColumn("kind", F.lit(self._total_kind))
        of_run = {"state": digest, "stream": batch.stream, "batch_id": batch.id}
        if not self._append_after(head, run, self._frame_of_update(run, sequence, manifest, totals, **of_run)):
            return False
        if head and masks_more(run, head.run):
            self._drop_totals(before=sequence)  # They hold what is now masked.
            self.warn_of_earlier_values(run.tables[0].source)
        return True

    def _append_after(self, head: Head | None, run: ProfileRun, rows: DataFrame) -> bool:
        """Delta skips a transaction silently, so only the table tells whether this one was made.

        Delta also remembers the transactions of a series that was deleted or restored. The append then goes on to the
        next name for them. All writers try those names in the same order, so still only one of them succeeds.
        """
        sequence = head.sequence + 1 if head else 0
        for restart in range(_MOST_RESTARTS):
            self.tables.append(TABLE, rows, f"spark-profiler-batches-{self.series}-{restart}", PARTITIONS, sequence)
            now = self.head()
            if now and now.sequence > sequence:
                is_ours = (F.col("sequence") == sequence) & (F.col("run_id") == run.run_id)
                return not self._rows(RUN).where(is_ours).isEmpty()
            if not is_same_head(now, head):
                return now is not None and now.run.run_id == run.run_id
        raise OutputError(f"Delta skips every append of {run.tables[0].source} to {self.location}; use another name.")

    def _tidy_batches(self, sequence: int) -> None:
        """A compaction rewrites all runs. It gets rarer as they grow, so that its cost for each batch stays flat."""
        self._drop_totals(before=sequence - SPARED)
        if is_compaction_due(sequence):
            with suppress(*SPARK_ERRORS):  # Another append may be in the way, and no result depends on it.
                self._compact_runs()

    def _drop_totals(self, before: int) -> None:
        """`before` is never above the sequence number of a total that is known to be stored."""
        with suppress(*SPARK_ERRORS):  # Another append may be in the way. The next tidying drops these too.
            self._delete(f"kind IN ('{self._manifest_kind}', '{self._total_kind}') AND sequence < {before}")

    def _head_from_log(self) -> Head | None:
        """No two batches overtake each other, so the last append is the head."""
        if not self._root and self.tables.has(TABLE):
            folder = self.tables.folder_of(TABLE)
            # A catalog that manages a table's commits may not have put the last ones in its folder yet.
            self._root = folder if DeltaLog.at(self._spark, folder).snapshot().features.is_plain else None
        return next(self._heads_in_log(), None)

    def _recent_rows(self, *kinds: str) -> DataFrame:
        """Spark then opens only the last files, and not the profiles of thousands of batches."""
        return self._rows(*kinds).where(F.col("sequence") >= max(self._last_sequences(1), default=0))


def is_same_head(one: Head | None, other: Head | None) -> bool:
    return (one and one.run.run_id) == (other and other.run.run_id)


def is_compaction_due(sequence: int) -> bool:
    """Whether the runs are to be compacted before the one with this number is added."""
    last_doubling = 1 << sequence.bit_length() >> 1
    return (sequence + 1) % max(TIDY_EVERY, last_doubling // _COMPACTIONS_PER_DOUBLING) == 0
