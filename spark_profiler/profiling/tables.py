"""The profile of one table: plan it, profile its columns, and then answer the requests about the whole table."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.discovery.scans import Scanner
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import ColumnName, resolve_columns
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.groups import by_positions
from spark_profiler.model.sources import Stability
from spark_profiler.model.version import __version__
from spark_profiler.profiling.analyzers.base import ColumnRequest
from spark_profiler.profiling.analyzers.registry import Request, TableRequest, with_ids
from spark_profiler.profiling.columns import profile_and_keep_states, profile_columns
from spark_profiler.profiling.finishing import ColumnResults, WholeLists
from spark_profiler.profiling.masking import masked_requests, masked_table
from spark_profiler.profiling.plan import ColumnPlan, plan_columns
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.profiling.referenced_tables import open_supersets, read_tag_table
from spark_profiler.profiling.table_requests import TableRequests
from spark_profiler.sources.in_place import scan_in_place
from spark_profiler.sources.source import Source


class TablePlan(NamedTuple):
    """Requests that have been checked against a source. `columns` and `by` go by the columns' positions.

    `rows` is what the scans read: the source itself, or a copy if they could not notice a change between them.
    """

    source: Source
    rows: Source
    requests: tuple[Request, ...]
    supersets: Mapping[str, Source]
    columns: dict[int, ColumnPlan]
    by: list[int]
    table_requests: TableRequests | None
    exact: bool


class Profiled(Struct, frozen=True):
    """The record of a run, and the rows behind it, as far as they are at hand.

    `supersets` go by their request's id. A source that may change has the `checksums` of its columns, by their names.
    """

    record: ProfileRun
    source: Source | None = None
    supersets: Mapping[str, Source] = {}
    whole_lists: WholeLists = {}
    checksums: Mapping[str, int] = {}


def profile_source(
    run: Run, source: Source, requests: Sequence[Request], exact: bool = False, by: Sequence[ColumnName] = ()
) -> ProfileRun:
    """Answer some requests on an opened source. A request that has no id is given one."""
    own = with_ids(replace(request, table=source.info.table) for request in requests)
    return profile_table(run, source, own, exact, by, False, {id(source.frame): source}).record


def profile_table(
    run: Run,
    source: Source,
    requests: Sequence[Request],
    exact: bool,
    by: Sequence[ColumnName],
    mergeable: bool,
    already_open: Mapping[object, Source],
) -> Profiled:
    """The requests have their ids. An inclusion takes its superset from those `already_open`, if it is there."""
    checked = _check_requests(run, source, requests, exact, by, already_open)
    # A drill-down must be able to tell whether a source that may change still has the rows that were profiled.
    with_checksums = source.stability is Stability.VOLATILE

    def profile(rows: Source) -> Profiled:
        plan = _with_rows(run, checked, rows)
        if not plan.columns:
            columns = None
        elif mergeable:
            columns = profile_and_keep_states(run, plan.rows, plan.columns, plan.by, with_checksums)
        else:
            columns = profile_columns(run, plan.rows, plan.columns, plan.by, with_checksums)
        return complete_table(run, plan, columns)

    if checked.columns and checked.table_requests:
        return scan_in_place(source, Stability.REPEATABLE, profile)
    return profile(source)


def plan_table(
    run: Run,
    source: Source,
    requests: Sequence[Request],
    exact: bool,
    by: Sequence[ColumnName],
    already_open: Mapping[object, Source],
) -> TablePlan:
    """Open what the requests refer to, and check them all before the first scan."""
    return _with_rows(run, _check_requests(run, source, requests, exact, by, already_open), source)


def _check_requests(
    run: Run,
    source: Source,
    requests: Sequence[Request],
    exact: bool,
    by: Sequence[ColumnName],
    already_open: Mapping[object, Source],
) -> TablePlan:
    resolved, supersets = open_supersets(run, [read_tag_table(run, one) for one in requests], source, already_open)
    columns, info = source.columns, source.info
    if not columns:
        raise SourceError(f"{info} has no columns; check the source.")
    resolve_columns(columns, (name for request in resolved for name in request.named_columns), str(info))
    plans = plan_columns(columns, [one for one in resolved if isinstance(one, ColumnRequest)], exact, info)
    grouped = by_positions(columns, by, info.masked, str(info))
    if grouped and not plans:
        raise RequestError("Only column profiles are made by group; ask for one, or add those columns to the key.")
    about_table = [one for one in resolved if isinstance(one, TableRequest)]
    table_requests = TableRequests(source, about_table, supersets) if about_table else None
    return TablePlan(source, source, resolved, supersets, plans, grouped, table_requests, exact)


def _with_rows(run: Run, plan: TablePlan, rows: Source) -> TablePlan:
    """Checksums catch a change between the two column scans only, so any further scan needs repeatable rows."""
    if plan.columns and (plan.table_requests or any(column.folded for column in plan.columns.values())):
        positions = {*plan.columns, *plan.by, *(plan.table_requests.positions if plan.table_requests else ())}
        rows = rows.stabilise(run, Stability.REPEATABLE, positions)
    return plan._replace(rows=rows)


def complete_table(run: Run, plan: TablePlan, columns: ColumnResults | None) -> Profiled:
    """Add keys, dependencies and inclusions to the results of the columns, and mask what must not be shown."""
    info = plan.source.info
    table, whole_lists, scans, checksums = columns or ColumnResults(TableProfile(info, None, ()), {}, 0, {})
    if plan.table_requests:
        scanner = Scanner(run)
        # Where Spark must read files that were listed for the direct route, it may list them anew for each scan.
        rows = plan.rows.replace(stability=plan.source.stability) if plan.rows.listed else plan.rows
        table = plan.table_requests.run(rows, scanner, plan.exact, table)
        scans += scanner.scans
    requests = masked_requests(plan.requests, table, {name: one.info for name, one in plan.supersets.items()})
    record = new_record(run, requests, [masked_table(table)], scans, plan.exact)
    shown = {key: values for key, values in whole_lists.items() if key[0] not in info.masked}
    return Profiled(record, plan.source, plan.supersets, shown, checksums)


def new_record(
    run: Run, requests: Iterable[Request], tables: Iterable[TableProfile], scans: int | None, exact: bool | None
) -> ProfileRun:
    """Return the record of a run that ends now."""
    record = ProfileRun(str(uuid.uuid4()), tuple(requests), tuple(tables), run.started_at, run.seconds)
    return replace(record, scans=scans, exact=exact, timeout=run.timeout, profiler_version=__version__)
