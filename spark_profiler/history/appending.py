"""The append of one batch to a history: tell it from a replay, merge it with the stored total, and store that."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from spark_profiler.engine.failures import SPARK_ERRORS, explained, full_text
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import time_zone
from spark_profiler.engine.threads import in_background
from spark_profiler.history.batch_store import BatchStore, StoredBatch, is_same_head
from spark_profiler.history.check_store import CheckStore
from spark_profiler.history.fitting import fit_types, in_stored_order
from spark_profiler.history.manifest import Manifest, Segment
from spark_profiler.history.masking import mask_from_checks, with_mask
from spark_profiler.history.planning import fingerprint_of
from spark_profiler.history.request import BatchRequest
from spark_profiler.history.series import series_named
from spark_profiler.history.states import adds_up, can_read, frame_to_store, new_segment, with_likely_regexes
from spark_profiler.history.store import Head, batch_of
from spark_profiler.model.errors import DataError, RequestError, SourceError
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.model.wording import pluralise
from spark_profiler.profiling.finishing import finish_without_rows
from spark_profiler.profiling.merging import TOTAL_STATE, MergedStates, merge
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import Batch, ProfileRun, Update
from spark_profiler.profiling.saved_requests import requests_for
from spark_profiler.profiling.scanning import NO_SEGMENT, States, scan
from spark_profiler.profiling.state import UNUSABLE_STATE
from spark_profiler.profiling.tables import Profiled, TablePlan, complete_table, plan_table
from spark_profiler.sinks.retries.rows import digest_of_rows
from spark_profiler.sources.listing import TableLayout
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.source import Source


def append_batch(parent: Run, location: PathLike, request: BatchRequest) -> Profiled:
    """Return the profile of all batches so far, of which this one is a part just once."""
    with explained(location):
        store = BatchStore(parent.spark, location, series_named(request.name))
        head = _checked_head(store, request)
        of_checks = mask_from_checks(CheckStore(store), head) if request.mask is None else ()
    if WILDCARD in of_checks:
        request = request._replace(mask=[WILDCARD])
    with parent.part(is_masked=bool(of_checks or (head and head.mask))) as run:
        run.step("Opening")
        batch = open_source(run, request.table._replace(mask=request.mask or ()))
        batch = _under_mask_of(head, batch).masking(batch.having(of_checks)).where(request.where)
        # A micro-batch is computed anew for each scan, and its digest must be that of the rows that were profiled.
        batch = batch.stabilise(run, Stability.REPEATABLE)
        # An attempt fails only because another batch was added, so this ends.
        while not (record := _Append(run, store, head, request, batch).attempt()):
            parent.check_deadline()
            head = _checked_head(store, request)
        return Profiled(record)


def _checked_head(store: BatchStore, request: BatchRequest) -> Head | None:
    head = store.head()
    if head and not head.batch:
        raise RequestError(
            f"{request.name!r} in {store.location} has the updates of a whole table, to which no batch can be added;"
            " append under another name."
        )
    if head and not head.manifest:
        raise _damage_error(store, request)
    return head


def _under_mask_of(head: Head | None, batch: Source) -> Source:
    if not head:
        return batch
    return batch.masking([WILDCARD] if WILDCARD in head.mask else batch.having(head.mask))


def _damage_error(store: BatchStore, request: BatchRequest) -> SourceError:
    return SourceError(
        f"The total of the batches of {request.name!r} in {store.location} is damaged or lost, and their rows cannot be"
        " read again; restore its files, or append all rows so far as one batch under another name."
    )


class _Append(NamedTuple):
    """One attempt to add a `batch`, which is repeatable, to the total of `head`."""

    run: Run
    store: BatchStore
    head: Head | None
    request: BatchRequest
    batch: Source

    def attempt(self) -> ProfileRun | None:
        """Return the run with all batches so far. It is None if another batch was added meanwhile."""
        head, request = self.head, self.request
        batch = self._masked_batch()
        earlier = self.store.find_batch(head, request.stream, request.batch_id) if head else None
        if earlier:
            self._refuse_other_rows(earlier)
        plan = self._plan(batch)
        if earlier:
            return self._replayed(earlier, batch.info.masked)

        digesting = partial(digest_of_rows, self.batch, batch.info.masked)
        with in_background(self.run.spark, digesting) if request.compare_values else nullcontext() as digested:
            merged = self._merge(plan)
        if merged is None:
            if is_same_head(self.store.head(), head):
                raise _damage_error(self.store, request)
            return None  # Later batches have tidied this total away.
        record, manifest = self._record(plan, merged), self._manifest(plan, merged)
        self.run.step("Storing")
        totals, digest = frame_to_store(merged, new_segments=0), digested.result() if digested else None
        return record if self.store.add_batch(record, head, manifest, totals, digest) else None

    @property
    def _masks_all(self) -> bool:
        return WILDCARD in (*(self.request.mask or ()), *(self.head.mask if self.head else ()))

    @property
    def _earlier_segments(self) -> tuple[Segment, ...]:
        return self.head.manifest.segments if self.head and self.head.manifest else ()

    def _masked_batch(self) -> Source:
        """Return the batch under the mask of the earlier ones too. Their total has no values to go back to."""
        if not self.head:
            return self.batch
        kept = self.head.run.tables[0].source.masked
        if self.request.mask is not None:
            asked = self.batch.unmasked().masking(self.request.mask).info.masked
            if lifted := set(self.batch.having(kept)) - set(asked):
                raise RequestError(
                    f"The earlier batches of {self.request.name!r} have no values of {min(lifted)!r}, so its mask"
                    " cannot be lifted; keep it, or append under another name."
                )
        return _under_mask_of(self.head, self.batch)

    def _plan(self, batch: Source) -> TablePlan:
        """Check the requests and the columns against those of the earlier batches."""
        manifest, title = self.head.manifest if self.head else None, self.request.title
        stored = [profile.column for profile in self.head.run.tables[0].columns] if self.head else []
        if manifest:
            batch = fit_types(batch, stored, manifest.layout.fields, title)
        # The results are about all batches, and so must not name the place of this one.
        info = SourceInfo(TableName(self.request.name), "merged", masked=batch.info.masked)
        requests = requests_for(self.request.requests, info)
        plan = plan_table(self.run, batch.replace(info=info), requests, False, (), {})
        columns = {position: replace(one, keeps_only_counts=one.masked) for position, one in plan.columns.items()}
        if self.head and manifest:
            other_requests = RequestError(
                f"The earlier batches of {self.request.name!r} answer other requests; pass the same each time, or"
                " append under another name."
            )
            if {one.column_names[0] for one in requests} != {one.column_names[0] for one in self.head.run.requests}:
                raise other_requests
            columns = in_stored_order(columns, stored, title)
            if _hash_requests(columns, self.head.run.tables[0].source.masked) != manifest.requests:
                raise other_requests
        return plan._replace(rows=batch, columns=columns)

    def _refuse_other_rows(self, earlier: StoredBatch) -> None:
        """To skip other rows would lose them, and to add them might double some."""
        request, batch = self.request, batch_of(earlier.run)
        assert batch
        if request.compare_values and earlier.digest:
            if digest_of_rows(self.batch, earlier.run.tables[0].source.masked) == earlier.digest:
                return
        elif self.batch.frame.count() == batch.row_count:
            return
        raise DataError(
            f"{request.title} was added to {request.name!r} with other rows, so this is no replay. If the stream has a"
            " new checkpoint, name it with stream= (--stream), or use another name if it reads its old rows again. If"
            " the rows hold the time of the load, pass compare_values=False."
        )

    def _replayed(self, earlier: StoredBatch, masked: Collection[str]) -> ProfileRun:
        assert self.head
        record = with_mask(self.head.run, masked)
        reason = f"{self.request.title} had been added before."
        update = Update(reason, None, None, is_new=False, masks_all=self._masks_all, batch=batch_of(earlier.run))
        return replace(record, tables=(replace(record.tables[0], update=update),))

    def _merge(self, plan: TablePlan) -> MergedStates | None:
        """Merge the states of the batch with the stored total. It is None if that is damaged or gone."""
        head, segments = self.head, self._earlier_segments
        parts = [scan(self.run, plan.rows, with_likely_regexes(plan.columns, segments))]
        if not (head and head.manifest):
            return merge(self.run, *parts, keep=True)
        try:
            parts.append(States.from_store(plan.columns, self.store.total(head), {TOTAL_STATE: head.manifest.patterns}))
            merged = merge(self.run, *parts, keep=True)
        except SPARK_ERRORS as error:
            self.run.check_deadline()
            if UNUSABLE_STATE in full_text(error):
                return None
            if can_read(partial(self.store.total, head)):
                raise  # The fault lies in the batch.
            # Databricks refuses to read a Delta table's files as Parquet, so they are read through the table too.
            return self._replace(head=head._replace(files=()))._merge(plan) if head.files else None
        return merged if adds_up(merged, [*segments, new_segment(merged, NO_SEGMENT, ())]) else None

    def _record(self, plan: TablePlan, merged: MergedStates) -> ProfileRun:
        request, results = self.request, finish_without_rows(merged, plan.source.info)
        batch = Batch(request.batch_id, request.stream, new_segment(merged, NO_SEGMENT, ()).rows)
        batches = self.head.sequence + 2 if self.head else 1
        reason = f"{request.title} added {pluralise(batch.row_count, 'row')}, and is number {batches:,} in the total."
        update = Update(reason, None, None, is_append=True, masks_all=self._masks_all, batch=batch)
        return complete_table(self.run, plan, results._replace(table=replace(results.table, update=update))).record

    def _manifest(self, plan: TablePlan, merged: MergedStates) -> Manifest:
        """Its one segment has the counts of all batches, and the matches of the last, which foretell the next."""
        assert merged.kept
        request, info, segment = self.request, plan.source.info, new_segment(merged, NO_SEGMENT, ())
        for earlier in self._earlier_segments:
            elements = {index: count + earlier.elements[index] for index, count in segment.elements.items()}
            segment = replace(segment, rows=segment.rows + earlier.rows, elements=elements)
        highest = dict(self.head.manifest.highest_batch_ids) if self.head and self.head.manifest else {}
        highest[request.stream] = max(request.batch_id, highest.get(request.stream, 0))
        layout = TableLayout(info, plan.rows.frame.schema.json(), time_zone(self.run.spark))
        return Manifest(layout, _hash_requests(plan.columns, info.masked), (segment,), merged.kept.patterns, highest)


def _hash_requests(plans: Mapping[int, ColumnPlan], masked: Collection[str]) -> str:
    """The terms of a request may be values of a masked column, so those stay out of the hash."""
    shown = {
        position: replace(plan, requests=tuple(request.redact() for request in plan.requests))
        for position, plan in plans.items()
        if plan.column.name in masked
    }
    return fingerprint_of({**plans, **shown}, "")
