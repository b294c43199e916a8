"""Bringing a table's stored states up to date: scan the files that a plan leaves unread, and merge the two."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.failures import SPARK_ERRORS, full_text
from spark_profiler.engine.run import Run
from spark_profiler.history.manifest import Manifest, Segment
from spark_profiler.history.planning import UpdatePlan
from spark_profiler.history.store import Head, Store
from spark_profiler.model.columns import is_repeated
from spark_profiler.profiling.batches import StateKey
from spark_profiler.profiling.groups import TOTAL
from spark_profiler.profiling.merging import TOTAL_STATE, MergedStates, merge
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import Update
from spark_profiler.profiling.scanning import NO_SEGMENT, States, scan_segments
from spark_profiler.profiling.state import UNUSABLE_STATE
from spark_profiler.sources.increments import read_numbered
from spark_profiler.sources.source import Source

_RECENT_SEGMENTS = 8
_STATES_IN_ONE_TASK = 64  # Each task that stores states writes files of its own, which costs more than a few states.


class UpdatedStates(NamedTuple):
    """The merged states, and the `frame` and `manifest` to store. If it `is_incremental`, stored states were used."""

    merged: MergedStates
    frame: DataFrame
    manifest: Manifest
    update: Update
    is_incremental: bool


class StatesUpdate(NamedTuple):
    """All that is needed to follow a plan. `table` is the source before its filter, or None if it was not opened."""

    run: Run
    store: Store
    head: Head | None
    table: Source | None
    where: str | None
    columns: Mapping[int, ColumnPlan]
    fingerprint: str

    def follow(self, plan: UpdatePlan) -> UpdatedStates | None:
        """Merge the kept states with those of the unread files. It is None if the stored states do not serve."""
        try:
            return self._merge(plan, plan.new_segments(len(self.columns)))
        except SPARK_ERRORS as error:
            self.run.check_deadline()
            if self.table is None:
                return None  # The table is then opened, and an error that lasts is met again.
            if plan.kept and (UNUSABLE_STATE in full_text(error) or not self._can_read_states(plan)):
                self.run.check_deadline()
                self.store.drop_states()
                return None
            if not (plan.unread and plan.listing.is_read_as_parquet(plan.unread.values())):
                raise
        # Databricks refuses to read a Delta table's files as Parquet.
        return self.follow(plan._replace(listing=plan.listing.through_table()))

    def follow_or_start_over(self, plan: UpdatePlan) -> UpdatedStates:
        """If the stored states do not serve, read all files of the opened table, as one segment."""
        if updated := self.follow(plan):
            return updated
        plan = plan.start_over("The stored states were damaged, or did not fit the files.")
        updated = self._merge(plan, [list(plan.unread)])
        assert updated
        return updated

    def _merge(self, plan: UpdatePlan, files: Sequence[Sequence[bytes]]) -> UpdatedStates | None:
        """`files` are the unread ones, by their new segments."""
        # States merge in the order of their segments, so sorted ids give the same estimates on every run.
        ids = sorted(str(uuid.uuid4()) for _ in files)
        parts, files_opened = [], 0
        if files or not plan.kept:
            rows = read_numbered(self.run, self.table, plan.listing, files or [[]])
            files_opened = rows.files_opened
            parts.append(scan_segments(rows.where(self.where), with_likely_regexes(self.columns, plan.kept), ids))
        if plan.kept:  # They come last, so that the scan's longer tasks start first.
            parts.append(self._stored_states(plan))
        merged = merge(self.run, *parts, keep=True)
        assert merged.kept
        segments = (*plan.kept, *(new_segment(merged, name, own) for name, own in zip(ids, files, strict=True)))
        if NO_SEGMENT in merged.rows[TOTAL] or not adds_up(merged, segments):
            return None  # Some states were deleted, or a file's rows could not be placed.
        if merged.route and merged.route.name == "direct":  # On the mixed route, Spark opens them for some columns.
            files_opened = len(plan.unread)
        manifest = Manifest(plan.listing.layout, self.fingerprint, segments, merged.kept.patterns)
        frame = frame_to_store(merged, len(files))
        return UpdatedStates(merged, frame, manifest, _describe(plan, files_opened), bool(plan.kept))

    def _stored_states(self, plan: UpdatePlan) -> States:
        """The last total serves while all its segments hold."""
        assert self.head
        assert self.head.manifest
        manifest = self.head.manifest
        if len(plan.kept) == len(manifest.segments):
            return States.from_store(self.columns, self.store.total(self.head), {TOTAL_STATE: manifest.patterns})
        patterns = {segment.id: manifest.patterns_in(segment) for segment in plan.kept}
        return States.from_store(self.columns, self.store.segments(patterns), patterns)

    def _can_read_states(self, plan: UpdatePlan) -> bool:
        return can_read(lambda: self._stored_states(plan).frame)


def can_read(states: Callable[[], DataFrame]) -> bool:
    """Whether the files of some stored states can be opened and read."""
    try:
        states().agg(F.max(F.length("state"))).collect()
    except SPARK_ERRORS:
        return False
    return True


def with_likely_regexes(columns: Mapping[int, ColumnPlan], segments: Sequence[Segment]) -> dict[int, ColumnPlan]:
    """Return the columns, with the regexes whose matches the states of the last few segments could not tell."""
    planned = {}
    for index, (position, column) in enumerate(columns.items()):
        counted = (one for segment in segments[-_RECENT_SEGMENTS:] for one in segment.matches.get(index, ()))
        planned[position] = replace(column, likely_regexes=tuple(sorted({r for one in counted for r in one.regexes})))
    return planned


def frame_to_store(merged: MergedStates, new_segments: int) -> DataFrame:
    assert merged.kept
    is_few = len(merged.plans) * (new_segments + 1) <= _STATES_IN_ONE_TASK
    return merged.kept.frame.coalesce(1) if is_few else merged.kept.frame


def new_segment(merged: MergedStates, name: str, files: Sequence[bytes]) -> Segment:
    assert merged.kept
    elements = {
        index: merged.counts[StateKey(TOTAL, index)].get(name, 0)
        for index, plan in enumerate(merged.plans.values())
        if is_repeated(plan.column.path)
    }
    return Segment(name, b"".join(files), merged.rows[TOTAL].get(name, 0), merged.kept.matches.get(name, {}), elements)


def adds_up(merged: MergedStates, segments: Sequence[Segment]) -> bool:
    """Whether the merged states count as many rows, and as many values in each column, as the segments have."""
    rows = sum(segment.rows for segment in segments)
    if sum(merged.rows[TOTAL].values()) != rows:
        return False
    for index, plan in enumerate(merged.plans.values()):
        expected = rows
        if is_repeated(plan.column.path):
            if not all(index in segment.elements for segment in segments):
                continue  # Version 0.1.0 did not store these counts.
            expected = sum(segment.elements[index] for segment in segments)
        if sum(merged.counts[StateKey(TOTAL, index)].values()) != expected:
            return False
    return True


def _describe(plan: UpdatePlan, files_opened: int) -> Update:
    unread, layout = len(plan.unread), plan.listing.layout
    if files_opened <= unread:
        return Update(plan.reason, files_opened, plan.files)
    reason = f"Spark opened {files_opened:,} files to find the {unread:,} to be profiled. {plan.reason}"
    # With column mapping or type widening, the number is that of the files that were profiled.
    is_mapped = layout.commit_hash and not layout.is_plain
    return Update(reason, unread if is_mapped else files_opened, plan.files)
