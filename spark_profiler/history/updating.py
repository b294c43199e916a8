"""Column profiles from a history's states and the files that are new since."""

import hashlib
import uuid
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.failures import SPARK_ERRORS, full_text
from spark_profiler.engine.run import Run
from spark_profiler.history.listing import Listing
from spark_profiler.history.manifest import Manifest, Segment, in_segments
from spark_profiler.history.reading import is_read_as_parquet, labelled_files, labelled_rows
from spark_profiler.history.store import TOTAL, Head, Store
from spark_profiler.history.summarising import Stored, Summarised, summarise, summarise_by_best_route, verified
from spark_profiler.model.columns import is_repeated
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import Update
from spark_profiler.profiling.runner import Scanned, profile_columns, select
from spark_profiler.profiling.state import UNUSABLE_STATE
from spark_profiler.sources.source import Source


class _Merged(NamedTuple):
    """The stored states and the new files' together, the segments of those files, and how many files were opened."""

    summary: Summarised
    segments: list[Segment]
    files_opened: int


class Updater:
    """Stands in for `profile_columns`. Afterwards it has the `update`, and the `manifest` and `states` to store.

    `whole` is the table before its filter, `where`. It is None if the listing is partial. `found_damage` says that
    some stored states could not be read.
    """

    def __init__(
        self,
        store: Store,
        head: Head | None,
        listing: Listing,
        whole: DataFrame | None,
        where: str | Expression | None,
        run: Run,
    ) -> None:
        self._store, self._head, self._listing, self._whole = store, head, listing, whole
        self._where, self._run = where, run
        self.update: Update | None = None
        self.manifest: Manifest | None = None
        self.states: DataFrame | None = None
        self.found_damage = False

    def __call__(self, snapshot: Source, by_position: Mapping[int, ColumnPlan], by: Sequence[int], run: Run) -> Scanned:
        plans = {position: plan for position, plan in by_position.items() if plan.is_mergeable}
        others = {position: plan for position, plan in by_position.items() if position not in plans}
        if not plans:
            return profile_columns(snapshot, by_position, by, run)
        scanned = self._from_states(snapshot, plans, run)
        if not others:
            return scanned
        rest = profile_columns(snapshot, others, (), run)
        found = dict(zip([*plans, *others], [*scanned.columns, *rest.columns], strict=True))
        self.note("Columns that are masked or compared loosely have no state, and were read whole.")
        lists, scans = scanned.whole_lists | rest.whole_lists, scanned.scans + rest.scans
        return Scanned(scanned.rows, [found[p] for p in by_position], lists, scans, route=scanned.route or rest.route)

    def note(self, text: str) -> None:
        if self.update:
            self.update = replace(self.update, reason=f"{self.update.reason} {text}")

    def _from_states(self, snapshot: Source, plans: Mapping[int, ColumnPlan], run: Run) -> Scanned:
        listing, requests, before = (
            self._listing,
            _mark(plans, snapshot.info.where),
            self._head and self._head.manifest,
        )
        kept, reason = listing.usable(before, bool(snapshot.info.time_zone))
        if kept and before and before.requests != requests:
            kept, reason = (), "The requests, the filter or the mask changed."
        if listing.is_partial and not kept:
            raise StatesLost
        unread = listing.unread(kept)
        merged = self._with_kept_states(snapshot, plans, kept, run)
        if merged is None:
            if listing.is_partial:
                raise StatesLost
            kept, unread, reason = [], dict(listing.files), "The stored states were damaged, or did not fit the files."
            merged = self._summarise(snapshot, plans, listing, [], [list(unread)], run)
            assert merged
        summary, files_read = merged.summary, merged.files_opened
        if files_read > len(unread):
            reason = f"Spark opened {files_read:,} files to find the {len(unread):,} to be profiled. {reason}"
            if listing.layout.mark and not listing.layout.is_plain:
                files_read = len(unread)  # With column mapping or type widening, it counts the profiled ones.
        self.manifest = Manifest(listing.layout, requests, (*kept, *merged.segments), summary.formats)
        self.states, files = summary.states, len(unread) + sum(len(segment.file_ids) for segment in kept)
        self.update = Update(reason, files_read, files)

        rows, profiles = sum(summary.rows.values()), summary.profiles
        if kept and not any(plan.exact for plan in plans.values()):
            return Scanned(rows, profiles, {}, summary.scans, route=summary.route)
        profiles, lists, scans = verified(snapshot, plans, summary, run)
        if kept and scans:
            self.note("Columns with too many values to keep were read whole.")
        return Scanned(rows, profiles, lists, summary.scans + scans, route=summary.route)

    def _with_kept_states(
        self, snapshot: Source, plans: Mapping[int, ColumnPlan], kept: Sequence[Segment], run: Run
    ) -> _Merged | None:
        """None if the stored states do not serve."""
        listing, unread = self._listing, self._listing.unread(kept)
        segments = in_segments(unread, len(plans))
        while True:
            try:
                return self._summarise(snapshot, plans, listing, kept, segments, run)
            except SPARK_ERRORS as error:
                run.check_deadline()
                if listing.is_partial:
                    return None  # The table is opened, and all of this is tried again.
                if kept and (UNUSABLE_STATE in full_text(error) or not self._can_read_states(kept)):
                    run.check_deadline()
                    self.found_damage = True
                    return None
                if not (unread and is_read_as_parquet(listing, unread.values())):
                    raise
                listing = listing.through_table()  # Databricks refuses to read a Delta table's files as Parquet.

    def _can_read_states(self, kept: Sequence[Segment]) -> bool:
        try:
            if stored := self._stored(kept)[0]:
                stored.states.agg(F.max(F.length("state"))).collect()
        except SPARK_ERRORS:
            return False
        return True

    def _summarise(
        self,
        snapshot: Source,
        plans: Mapping[int, ColumnPlan],
        listing: Listing,
        kept: Sequence[Segment],
        unread: Sequence[Sequence[bytes]],
        run: Run,
    ) -> _Merged | None:
        """None if the states do not add up: some were deleted, or a file's rows could not be placed."""
        spark, ids = snapshot.frame.sparkSession, [str(uuid.uuid4()) for _ in unread]
        (stored, expected), opened = self._stored(kept), sum(map(len, unread))
        if unread or not kept:
            labelled = labelled_rows(spark, self._whole, listing, unread or [[]])
            rows = Source(labelled.frame, replace(snapshot.info, where=""), snapshot.stability).where(self._where).frame
            selected = select(rows, plans, [len(Columns(rows.schema).all) - 1], len(unread) + 1)
            files = partial(labelled_files, snapshot, listing, unread, rows.columns[-1])
            summary = summarise_by_best_route(files, selected, ids, stored, self._run)
            if summary.route and summary.route.name == "dataframe":
                opened = labelled.files_opened
        else:
            summary = summarise(list(plans.values()), None, ids, stored, self._run)
        repeated = [place for place, one in enumerate(summary.profiles) if is_repeated(one.column.path)]
        segments = [
            Segment(
                one,
                b"".join(file_ids),
                summary.rows.get(one, 0),
                summary.tried.get(one, {}),
                {place: summary.counts[place].get(one, 0) for place in repeated},
            )
            for one, file_ids in zip(ids, unread, strict=True)
        ]
        total = expected + sum(segment.rows for segment in segments)
        if "" in summary.rows or sum(summary.rows.values()) != total:
            return None
        for place, profile in enumerate(summary.profiles):
            elements = [segment.elements.get(place) for segment in (*kept, *segments)]
            if place in repeated and None in elements:
                continue  # Version 0.1.0 did not store these counts.
            if profile.count != (sum(filter(None, elements)) if place in repeated else total):
                return None
        return _Merged(summary, segments, opened)

    def _stored(self, kept: Sequence[Segment]) -> tuple[Stored | None, int]:
        """The last total serves while all its segments hold. Also the rows that there must be."""
        if not (kept and self._head and (before := self._head.manifest)):
            return None, 0
        rows = sum(segment.rows for segment in kept)
        if len(kept) == len(before.segments):
            matched = {position: [one.tried for one in own] for position, own in before.formats.items()}
            return Stored(self._store.total(self._head), before.formats, {TOTAL: matched}), rows
        each = {s.id: {position: [[one] for one in own] for position, own in s.tried.items()} for s in kept}
        return Stored(self._store.segments(each), before.formats, each), rows


class StatesLost(Exception):
    """The stored states do not serve, and only new files were listed."""


def _mark(plans: Mapping[int, ColumnPlan], where: str) -> str:
    asked = [(plan.column.path, [replace(r, id="", table=None) for r in plan.requests]) for plan in plans.values()]
    return hashlib.sha256(msgspec.json.encode([asked, where])).hexdigest()
