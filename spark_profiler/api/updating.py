"""One update of a history: find what has changed, read no more than that, and store the result."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame

from spark_profiler.drilldown.changes import with_files_digest
from spark_profiler.drilldown.origins import Origin
from spark_profiler.engine.failures import explained
from spark_profiler.engine.run import Run
from spark_profiler.engine.sql import names_only
from spark_profiler.history.listing import Listing, listed, unopened
from spark_profiler.history.manifest import Manifest, Segment
from spark_profiler.history.series import Series
from spark_profiler.history.store import Head, Store
from spark_profiler.history.updating import StatesLost, Updater
from spark_profiler.model.columns import ColumnName, find_columns
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import masked_source, mentions
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.sources import Stability, TableName
from spark_profiler.model.version import __version__
from spark_profiler.operations.profile import requests_for, warn_of_skipped
from spark_profiler.profiling.analyzers.registry import ColumnRequest, Request, TableRequest
from spark_profiler.profiling.profiles import ProfileRun, TableProfile, Update
from spark_profiler.profiling.requests import run_on
from spark_profiler.profiling.runner import profile_columns
from spark_profiler.results.profile import Profile
from spark_profiler.sources.opening import described
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import Source, is_masked, open_source


class Asked(NamedTuple):
    """A `mask` of None is that of the last update."""

    target: DataFrame | str
    options: ReadOptions
    requests: Sequence[Request]
    name: str | None
    where: str | None
    by: Sequence[ColumnName]
    exact: bool
    mask: Sequence[ColumnName] | None
    timeout: float | None

    @property
    def needs_only_states(self) -> bool:
        is_plain = all(isinstance(one, ColumnRequest) and not getattr(one, "ignore", ()) for one in self.requests)
        return is_plain and not (self.by or self.exact or self.mask) and self.options == ReadOptions()


def update(outer: Run, series: Series, asked: Asked) -> Profile:
    spark, store = outer.spark, series.store
    with explained(store.location):
        head = store.head()
        masking = head or (series.former.head() if series.former else None)
    kept_mask = masking.mask if masking and asked.mask is None else ()
    asked = asked._replace(mask=asked.mask or kept_mask)
    is_secret = asked.mask or is_masked(asked.target)
    with outer.part(asked.timeout, outer.progress, bool(is_secret), described(asked.target)) as run:
        if head and head.manifest and isinstance(asked.target, str) and asked.needs_only_states and not is_secret:
            with suppress(StatesLost):
                if listing := unopened(spark, head.manifest, asked.target):
                    source = replace(listing.layout.source, files_digest=head.run.tables[0].source.files_digest)
                    empty = Source(spark.createDataFrame([], listing.layout.fields), source, Stability.DURABLE)
                    return _Update(store, head, asked, run).update(empty, listing)
        run.step("Opening")
        whole = open_source(run, asked.target, asked.options)
        if gone := set(kept_mask) - {WILDCARD, *whole.having(kept_mask)}:  # renamed, it would be stored in clear
            raise RequestError(f"The masked column {min(gone)!r} is gone from {whole.info}; pass the mask anew.")
        whole = whole.masking(asked.mask or ())
        listing = listed(whole, head and head.manifest)
        whole = with_files_digest(whole)
        return _Update(store, head, asked, run).update(whole, listing)


class _Update(NamedTuple):
    store: Store
    head: Head | None
    asked: Asked
    run: Run

    def update(self, whole: Source, listing: Listing | None) -> Profile:
        asked, spark, is_partial = self.asked, whole.frame.sparkSession, bool(listing and listing.is_partial)
        if asked.name:
            whole = whole.replace(info=replace(whole.info, table=TableName(asked.name)))
        snapshot = whole.where(asked.where)
        if mentions(snapshot.info.where, snapshot.info.masked):
            if not asked.name:  # or the history would keep a hash of the filter
                raise RequestError("The filter names a masked column, so the history cannot go by it; pass name=.")
            listing = None
        if not (snapshot.stability >= Stability.REPEATABLE and names_only(snapshot.info.where, snapshot.frame.columns)):
            listing = None
        requests = requests_for(asked.requests, snapshot.info)
        origins = {} if is_partial else {snapshot.info.table: Origin(snapshot, {})}
        before, masks_all = self.head and self.head.manifest, WILDCARD in (asked.mask or ())
        is_append = bool(listing and listing.is_append(before, bool(snapshot.info.time_zone)))
        has_same_rows = before and listing and is_append and not listing.unread(before.segments)
        last = self.head if self.head and masks_all == (WILDCARD in self.head.mask) else None
        if last and has_same_rows and self._asks_the_same(last, snapshot, requests):
            files = sum(len(segment.file_ids) for segment in before.segments) if before else 0
            done = Update("Nothing has changed.", 0, files, is_new=False, masks_all=masks_all)
            return Profile(_as_of(last.run, snapshot, done), spark, None, origins)

        is_divisible = listing and not asked.by and snapshot.info.format in ("delta", "parquet", "orc")
        if is_partial and not is_divisible:
            raise StatesLost
        updater = None
        if listing and is_divisible:
            updater = Updater(
                self.store, self.head, listing, None if is_partial else whole.frame, asked.where, self.run
            )
        how = (asked.target, whole), asked.by, updater or profile_columns
        record, lists, origin = run_on(snapshot, requests, asked.exact, self.run, *how)
        if updater and any(isinstance(request, TableRequest) for request in requests):
            updater.note("Keys, dependencies and inclusions were checked on all rows.")
        warn_of_skipped(record.tables[0], record.requests)
        origins = {} if is_partial else {snapshot.info.table: origin}
        done = (updater and updater.update) or self._read_whole(snapshot, listing)
        done = replace(done, is_append=is_append, masks_all=masks_all)
        if last and not listing and _figures(last.run) == _figures(record):
            return Profile(_as_of(last.run, snapshot, replace(done, is_new=False)), spark, None, origins)

        record = replace(_as_of(record, snapshot, done), started_at=self.run.started_at, timeout=asked.timeout)
        manifest = (updater and updater.manifest) or (listing and Manifest(listing.layout, "", _as_one(listing), {}))
        if (self.head and self.head.is_damaged) or (updater and updater.found_damage):
            self.store.drop_states()
        self.store.add(
            replace(record, seconds=self.run.seconds), self.head, manifest, updater.states if updater else None
        )
        return Profile(replace(record, seconds=self.run.seconds), spark, lists, origins)

    def _asks_the_same(self, head: Head, snapshot: Source, requests: Sequence[Request]) -> bool:
        """A superset or a table of tags may have changed by itself."""
        (table,), source = head.run.tables, snapshot.info
        reads_others = any(
            getattr(one, "superset", None) is not None or getattr(one, "tag_table", "") for one in requests
        )
        by = [find_columns(table.by, name) for name in self.asked.by]
        return (
            not reads_others
            # The types of CSV and JSON are our own choice, which a release may change.
            and (source.format not in ("csv", "json") or head.run.profiler_version == __version__)
            and tuple(requests) == head.run.requests
            and (head.run.exact or not self.asked.exact)
            and by == [[place] for place in range(len(table.by))]
            and (source.masked, source.where, source.options)
            == (table.source.masked, table.source.where, table.source.options)
        )

    def _read_whole(self, snapshot: Source, listing: Listing | None) -> Update:
        if not listing:
            return Update(
                "The source or its filter cannot be followed by its files, so all rows were read.", None, None
            )
        if self.asked.by:
            reason = "Groups have no states."
        elif snapshot.info.format in ("csv", "json"):
            reason = "The types of CSV and JSON depend on all their rows, so they have no states."
        else:
            reason = "None of what was asked for has states."
        return Update(reason, len(listing.files), len(listing.files))


def _as_one(listing: Listing) -> tuple[Segment]:
    """Without states, the files still tell that nothing has changed."""
    return (Segment("", b"".join(listing.files)),)


def _as_of(record: ProfileRun, snapshot: Source, done: Update) -> ProfileRun:
    (table,), source = record.tables, masked_source(snapshot.info)
    groups = tuple(replace(group, source=source) for group in table.groups)
    return replace(record, tables=(replace(table, source=source, groups=groups, update=done),))


def _figures(record: ProfileRun) -> str:
    """As text, in which NaN equals itself."""
    table: TableProfile = replace(record.tables[0], update=None, route=None)
    return repr((table, record.requests))
