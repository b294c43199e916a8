"""One run of requests: the column profiles and the table's, on one snapshot."""

import uuid
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from pyspark.sql import DataFrame

from spark_profiler.discovery.scans import Scanner
from spark_profiler.drilldown.changes import with_files_digest
from spark_profiler.drilldown.origins import Origin
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.failures import explained
from spark_profiler.engine.run import Run
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.columns import ColumnName, resolve_columns
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.groups import by_positions
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.model.values import MASK
from spark_profiler.model.version import __version__
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import ColumnRequest, Request, TableRequest, named_columns
from spark_profiler.profiling.masking import masked_requests, masked_table
from spark_profiler.profiling.plan import plan_columns
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.profiling.runner import ColumnProfiler, WholeLists, profile_columns
from spark_profiler.profiling.table_requests import TableRequests
from spark_profiler.profiling.tags import with_tags
from spark_profiler.sources.opening import described, identity_of, target_of
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import DATAFRAME, Source, open_source


class Ran(NamedTuple):
    record: ProfileRun
    whole_lists: WholeLists
    origin: Origin


def run_on(
    snapshot: Source,
    requests: Sequence[Request],
    exact: bool,
    run: Run,
    whole: tuple[DataFrame | str, Source] | None = None,
    by: Sequence[ColumnName] = (),
    profiler: ColumnProfiler = profile_columns,
) -> Ran:
    """The requests have their ids. `whole` is the source as it was named, and before its filter."""
    tagged = [with_tags(run, request) for request in requests]
    saved, supersets = _open_supersets(run, tagged, snapshot, whole or (snapshot.frame, snapshot))
    table, whole_lists, scans = _run_requests(snapshot, saved, supersets, exact, run, by, profiler)
    saved = masked_requests(saved, table, {name: one.info for name, one in supersets.items()})
    record = ProfileRun(
        str(uuid.uuid4()), saved, (masked_table(table),), scans=scans, exact=exact, profiler_version=__version__
    )
    shown = {key: values for key, values in whole_lists.items() if key[0] not in snapshot.info.masked}
    return Ran(record, shown, Origin(snapshot, supersets))


def _open_supersets(
    run: Run, requests: Sequence[Request], snapshot: Source, whole: tuple[DataFrame | str, Source]
) -> tuple[tuple[Request, ...], dict[str, Source]]:
    """The requests as they can be saved, and the superset of each inclusion by its id. Each is opened once."""
    opened, supersets, saved = {(identity_of(whole[0]), "{}"): whole[1]}, {}, []
    used = [name for one in requests if isinstance(one, ValueInclusion) for name in one.superset_columns]
    for request in requests:
        if isinstance(request, ValueInclusion):
            supersets[request.id] = snapshot
            if isinstance(request.superset, str) and request.superset == DATAFRAME:
                raise RequestError(
                    f"The superset of {request.id} was a DataFrame, which a saved request cannot keep; make a new"
                    " ValueInclusion for it."
                )
            if request.superset is not None:
                target = target_of(request.superset)
                key = identity_of(target), repr(dict(request.superset_options))
                if key not in opened:
                    with explained(described(target)):
                        options = ReadOptions.parse(dict(request.superset_options))
                        opened[key] = with_files_digest(open_source(run, target, options, used=used))
                supersets[request.id] = _filtered_superset(opened[key], request)
                request = _as_saved(request, supersets[request.id].info)
        saved.append(request)
    return tuple(saved), supersets


def _filtered_superset(superset: Source, request: ValueInclusion) -> Source:
    # The test of repeatability also keeps a file from somebody else from running code through its filter.
    if request.superset_where == MASK or not is_repeatable(request.superset_where):
        raise RequestError(
            f"The filter on the superset of {request.id} is masked, or cannot be run again; make a new ValueInclusion"
            " with sp.read(source, where=...)."
        )
    return superset.where(request.superset_where or None)


def _as_saved(request: ValueInclusion, superset: SourceInfo) -> ValueInclusion:
    options = msgspec.json.decode(superset.options or "{}")
    return replace(request, superset=str(superset), superset_where=superset.where, superset_options=options)


def _run_requests(
    snapshot: Source,
    requests: Sequence[Request],
    supersets: Mapping[str, Source],
    exact: bool,
    run: Run,
    by: Sequence[ColumnName],
    profiler: ColumnProfiler,
) -> tuple[TableProfile, WholeLists, int]:
    """The results, the lists that were cut, and the number of scans. Every request is checked first."""
    columns, source = Columns(snapshot.frame.schema).all, str(snapshot.info)
    if not columns:
        raise SourceError(f"{source} has no columns; check the source.")
    resolve_columns(columns, (name for request in requests for name in named_columns(request)), source)
    plans = plan_columns(columns, [r for r in requests if isinstance(r, ColumnRequest)], exact, snapshot.info)
    asked = [request for request in requests if isinstance(request, TableRequest)]
    grouped = by_positions(columns, by, snapshot.info.masked, source)
    if grouped and not plans:
        raise RequestError("Only column profiles are made by group; ask for one, or add those columns to the key.")
    of_table = TableRequests(snapshot, asked, supersets)
    # The column scans notice a change between themselves, but not between them and others.
    if plans and (asked or any(plan.folded for plan in plans.values())):
        snapshot = snapshot.stabilise(run, Stability.REPEATABLE, {*plans, *grouped, *of_table.positions})

    table, whole_lists = TableProfile(snapshot.info, None, ()), WholeLists()
    scanner = Scanner(snapshot.frame.sparkSession, run)
    if plans:
        rows, profiles, whole_lists, scanner.scans, groups, route = profiler(snapshot, plans, grouped, run)
        table = TableProfile(snapshot.info, rows, tuple(profiles), by=tuple(columns[p] for p in grouped))
        parts = (replace(table, row_count=count, columns=tuple(own), group=values) for values, count, own in groups)
        table = replace(table, groups=tuple(parts), route=route)
    if asked:
        table = of_table.run(snapshot, scanner, exact, table)
    return table, whole_lists, scanner.scans
