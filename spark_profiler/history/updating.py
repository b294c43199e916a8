"""One update of a history: find what has changed, read no more than that, and store the result."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.control import Progress
from spark_profiler.engine.failures import explained
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run
from spark_profiler.engine.sql import is_repeatable, names_only
from spark_profiler.history.check_store import CheckStore
from spark_profiler.history.manifest import Manifest, Segment
from spark_profiler.history.masking import mask_from_checks, require_masked_columns
from spark_profiler.history.planning import UpdatePlan, fingerprint_of, plan_update
from spark_profiler.history.request import UpdateRequest
from spark_profiler.history.series import series_of
from spark_profiler.history.states import StatesUpdate, UpdatedStates
from spark_profiler.history.store import Head, Store
from spark_profiler.model.columns import find_columns
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import masked_source, mentions
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.model.version import __version__
from spark_profiler.profiling.analyzers.base import ColumnRequest
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.columns import finish_unchanged, profile_columns
from spark_profiler.profiling.finishing import ColumnResults, finish_without_rows
from spark_profiler.profiling.plan import plan_columns
from spark_profiler.profiling.profiles import ProfileRun, Update
from spark_profiler.profiling.referenced_tables import read_tag_table, reads_another_table
from spark_profiler.profiling.saved_requests import requests_for
from spark_profiler.profiling.tables import Profiled, TablePlan, complete_table, new_record, plan_table
from spark_profiler.sources.increments import list_unopened
from spark_profiler.sources.inputs import described, identity_of
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.registry import source_class
from spark_profiler.sources.source import Source, is_masked


class _UpdatedProfile(NamedTuple):
    """A profile whose table has its `update`. If that is new, it is stored with the `manifest` and any `states`."""

    profiled: Profiled
    manifest: Manifest | None = None
    states: DataFrame | None = None


def update_history(
    parent: Run, location: PathLike, request: UpdateRequest, progress: Progress | None = None
) -> Profiled:
    """Return the profile of the table as it is now, and add it to the history unless nothing has changed."""
    with explained(location):
        store, former = series_of(parent.spark, location, request.table, request.name, request.where)
        head = store.head()
        masking = head or (former.head() if former else None)
        of_checks = mask_from_checks(CheckStore(store), head) if request.mask is None else ()
    if head and head.batch:
        raise RequestError(
            f"{request.name!r} in {location} is a series of batches, whose total an update would end; add to it with"
            " append (--batch-id), or update under another name."
        )
    kept_mask = (*masking.mask, *of_checks) if masking and request.mask is None else of_checks
    request = request._replace(mask=request.mask or kept_mask)
    has_mask = bool(request.mask) or is_masked(request.table.target)

    with parent.part(request.timeout, progress, has_mask, described(request.table.target)) as run:
        result = _update_without_opening(run, store, head, request) if head else None
        if result is None:
            result = _update_opened(run, store, head, request, _open_table(run, request, kept_mask))
        record = result.profiled.record
        if record.tables[0].update and record.tables[0].update.is_new:
            if head and head.is_damaged:
                store.drop_states()
            store.add(record, head, result.manifest, result.states)
        return result.profiled


def _update_without_opening(run: Run, store: Store, head: Head, request: UpdateRequest) -> _UpdatedProfile | None:
    """Opening a table takes longer than profiling a small append. So try with its log, or its files' names, alone."""
    manifest, last, target = head.manifest, head.run.tables[0].source, request.table.target
    if not (manifest and isinstance(target, str) and request.needs_only_states):
        return None
    listing = list_unopened(run.spark, target, manifest.layout, manifest.file_ids)
    if not listing:
        return None
    # Only a table that is open can judge a filter. The last one has been judged, in the time zone of its day.
    layout, where = listing.layout, request.where or ""
    if where != last.where or layout.time_zone != manifest.layout.time_zone:
        return None
    if not (is_repeatable(where) and names_only(where, layout.fields.names)):
        return None

    name = TableName(request.name) if request.name else layout.source.table
    info = replace(layout.source, table=name, where=where, time_zone=last.time_zone, files_digest=last.files_digest)
    requests, plan = requests_for(request.requests, info), plan_update(manifest, listing)
    if plan.has_same_rows and _asks_the_same(head, request, info, requests):
        return _UpdatedProfile(Profiled(_with_update(head.run, info, _describe_no_change(plan, request))))

    requests = tuple(read_tag_table(run, one) for one in requests)
    asked = [one for one in requests if isinstance(one, ColumnRequest)]
    columns = plan_columns(Columns(layout.fields).all, asked, False, info)
    update = StatesUpdate(run, store, head, None, request.where, columns, fingerprint_of(columns, where))
    plan = plan.for_requests(manifest, update.fingerprint)
    states = update.follow(plan) if plan.kept else None
    if states is None:
        return None
    results = finish_without_rows(states.merged, info)
    table = replace(results.table, update=replace(states.update, is_append=plan.is_append))
    return _UpdatedProfile(
        Profiled(new_record(run, requests, [table], results.scans, False)), states.manifest, states.frame
    )


def _open_table(run: Run, request: UpdateRequest, kept_mask: Sequence[str]) -> Source:
    run.step("Opening")
    table = open_source(run, request.table)
    require_masked_columns(table, kept_mask)
    return table.masking(request.mask or ())


def _update_opened(run: Run, store: Store, head: Head | None, request: UpdateRequest, table: Source) -> _UpdatedProfile:
    """`table` is the source before its filter."""
    manifest = head.manifest if head else None
    listing = table.changes_since(manifest.layout if manifest else None)
    table = table.with_files_digest()
    if request.name:
        table = table.replace(info=replace(table.info, table=TableName(request.name)))
    source = table.where(request.where)
    info, requests = source.info, requests_for(request.requests, source.info)
    can_follow_files = _can_follow_files(source, request)
    plan = plan_update(manifest, listing, bool(info.time_zone)) if listing and can_follow_files else None
    if head and plan and plan.has_same_rows and _asks_the_same(head, request, info, requests):
        return _UpdatedProfile(Profiled(_with_update(head.run, info, _describe_no_change(plan, request)), source))

    already_open = {identity_of(request.table.source): table}
    table_plan = plan_table(run, source, requests, request.exact, request.by, already_open)
    with_states = {position: column for position, column in table_plan.columns.items() if column.is_mergeable}
    columns: ColumnResults | None
    if plan and with_states and not request.by and not source.has_inferred_types:
        fingerprint = fingerprint_of(with_states, info.where)
        plan = plan.for_requests(manifest, fingerprint)
        states_update = StatesUpdate(run, store, head, table, request.where, with_states, fingerprint)
        updated = states_update.follow_or_start_over(plan)
        columns, update = _finish_columns(run, table_plan, updated)
        manifest, states = updated.manifest, updated.frame
    else:
        rows, plans = table_plan.rows, table_plan.columns
        columns = profile_columns(run, rows, plans, table_plan.by) if plans else None
        states, update = None, _describe_whole_read(plan, request, source)
        # Without states, the files still tell that nothing has changed.
        manifest = Manifest(plan.listing.layout, "", (Segment("", b"".join(plan.listing.files)),), {}) if plan else None

    profiled = complete_table(run, table_plan, columns)
    update = replace(update, is_append=bool(plan and plan.is_append), masks_all=request.masks_all)
    if head and not plan and _masks_the_same(head, request) and _has_same_results(head.run, profiled.record):
        record = _with_update(head.run, info, replace(update, is_new=False))
        return _UpdatedProfile(replace(profiled, record=record))
    return _UpdatedProfile(replace(profiled, record=_with_update(profiled.record, info, update)), manifest, states)


def _can_follow_files(source: Source, request: UpdateRequest) -> bool:
    """Whether a file gives the same rows under the filter at every update."""
    if mentions(source.info.where, source.info.masked):
        if not request.name:  # The history would keep a hash of the filter.
            raise RequestError("The filter names a masked column, so the history cannot go by it; pass name=.")
        return False
    return source.stability >= Stability.REPEATABLE and names_only(source.info.where, source.frame.columns)


def _finish_columns(run: Run, plan: TablePlan, states: UpdatedStates) -> tuple[ColumnResults, Update]:
    """Finish the columns that have states, and profile the others from all rows."""
    reasons = [states.update.reason]
    if states.is_incremental and not plan.exact:
        results = finish_without_rows(states.merged, plan.source.info)
    else:
        results = finish_unchanged(run, states.merged, plan.rows)
        if states.is_incremental and results.scans > states.merged.scans:
            reasons.append("Columns with too many values to keep were read whole.")
    if others := {position: column for position, column in plan.columns.items() if not column.is_mergeable}:
        rest = profile_columns(run, plan.rows, others)
        found = dict(zip([*states.merged.plans, *others], [*results.table.columns, *rest.table.columns], strict=True))
        columns = tuple(found[position] for position in plan.columns)
        routes = [route for route in (results.table.route, rest.table.route) if route]
        table = replace(results.table, columns=columns, route=Route.of_all(routes))
        results = ColumnResults(table, results.whole_lists | rest.whole_lists, results.scans + rest.scans, {})
        reasons.append("Columns that are masked or compared loosely have no state, and were read whole.")
    if plan.table_requests:
        reasons.append("Keys, dependencies and inclusions were checked on all rows.")
    return results, replace(states.update, reason=" ".join(reasons))


def _describe_no_change(plan: UpdatePlan, request: UpdateRequest) -> Update:
    return Update("Nothing has changed.", 0, plan.files, is_new=False, masks_all=request.masks_all)


def _describe_whole_read(plan: UpdatePlan | None, request: UpdateRequest, source: Source) -> Update:
    if not plan:
        return Update("The source or its filter cannot be followed by its files, so all rows were read.", None, None)
    if request.by:
        reason = "Groups have no states."
    elif source.has_inferred_types:
        reason = "The types of CSV and JSON depend on all their rows, so they have no states."
    else:
        reason = "None of what was asked for has states."
    return Update(reason, len(plan.listing.files), len(plan.listing.files))


def _asks_the_same(head: Head, request: UpdateRequest, info: SourceInfo, requests: Sequence[Request]) -> bool:
    """Whether the last run answers these requests, given that the rows are the same."""
    (table,) = head.run.tables
    # The types of CSV and JSON are our own choice, which a release may change.
    has_same_types = not source_class(info).has_inferred_types or head.run.profiler_version == __version__
    by = [find_columns(table.by, name) for name in request.by]
    return (
        has_same_types
        and not any(map(reads_another_table, requests))  # That one may have changed by itself.
        and tuple(requests) == head.run.requests
        and bool(head.run.exact or not request.exact)
        and _masks_the_same(head, request)
        and by == [[index] for index in range(len(table.by))]
        and (info.masked, info.where, info.options) == (table.source.masked, table.source.where, table.source.options)
    )


def _masks_the_same(head: Head, request: UpdateRequest) -> bool:
    """A mask of every column differs from one that names them all, since it covers new columns too."""
    return request.masks_all == (WILDCARD in head.mask)


def _with_update(record: ProfileRun, info: SourceInfo, update: Update) -> ProfileRun:
    (table,), shown = record.tables, masked_source(info)
    groups = tuple(replace(group, source=shown) for group in table.groups)
    return replace(record, tables=(replace(table, source=shown, groups=groups, update=update),))


def _has_same_results(*records: ProfileRun) -> bool:
    """They are compared as text, in which NaN equals itself."""
    return len({repr((replace(one.tables[0], update=None, route=None), one.requests)) for one in records}) == 1
