"""Profiles of several tables, and of several profiles: a lake, the tables of saved requests, and a merge."""

import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from typing import TypeVar

from msgspec.structs import replace

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.model.columns import Column, ColumnName
from spark_profiler.model.errors import (
    OutputError,
    ProfilerError,
    ProfilerWarning,
    RequestError,
    SetupError,
    SourceError,
)
from spark_profiler.model.masks import Mask, mask_names, masks_by_table
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.sources import TableName
from spark_profiler.model.version import __version__
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.operations.read import ReadOperation
from spark_profiler.operations.table_mapping import map_tables, tables_of
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import Request, with_ids
from spark_profiler.profiling.profiles import Failure, ProfileRun
from spark_profiler.results.profile import Profile, load
from spark_profiler.sources.inputs import Input, SourceLike, target_of
from spark_profiler.sources.opening import open_source, session_for, start_run
from spark_profiler.sources.options import ReadArguments
from spark_profiler.sources.source import source_of

T = TypeVar("T")

_AT_ONCE = 4  # A small table leaves most of Spark idle, and a large one fills it anyway.


def profile_lake(
    lake: PathLike,
    tables: Iterable[str],
    mask: Mask,
    requests: Sequence[Request],
    exact: bool,
    timeout: float | None,
    progress: Progress | None,
    scratch: PathLike | None,
) -> Profile:
    check_limits(timeout, scratch)
    place, masked = str(target_of(lake)), mask_names(mask)
    with Run(session_for(), scratch=scratch, is_masked=bool(masked), subject=place) as run:
        from spark_profiler.sources.lake import sources_in

        def profile_one(source: str, own_mask: Sequence[ColumnName]) -> Profile:
            return ProfileOperation(source, requests, exact=exact, mask=own_mask, timeout=timeout).perform(parent=run)

        return profile_each_table(run, place, sources_in(run.spark, place, tables), masked, progress, profile_one)


def profile_each_table(
    run: Run,
    lake: str,
    sources: Mapping[str, Sequence[str]],
    mask: Sequence[ColumnName],
    progress: Progress | None,
    profile_one: Callable[[str, Sequence[ColumnName]], Profile],
) -> Profile:
    """Call `profile_one` with each table's source and mask, several at once. A table that fails is left out.

    `sources` has, by a table's name, the places that have that name.
    """
    from spark_profiler.sources.lake import is_document

    def attempt(work: Callable[[Run, str], T], name: str) -> T | Failure:
        try:
            with run.part(subject=sources[name][0]) as part:
                if len(sources[name]) > 1:
                    raise SourceError(f"{' and '.join(sources[name])} would be tables of one name; move or rename one.")
                return work(part, name)
        except ProfilerError as error:
            if isinstance(error, OutputError | SetupError) and not isinstance(error, SourceError):
                raise  # What would stop every table stops them all.
            return Failure(name, str(error))

    def read_columns(part: Run, name: str) -> list[Column]:
        return list(open_source(part, Input(sources[name][0])).columns)

    def profile_unless_document(part: Run, name: str) -> Profile | None:
        return None if is_document(part, sources[name][0]) else profile_one(sources[name][0], masks.get(name, mask))

    masks: dict[str, list[ColumnName]] = {}
    outcomes: dict[str, Profile | Failure | None] = {}
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        if mask and WILDCARD not in mask:  # A mistyped name must be refused before any table is stored.
            columns = dict(zip(sources, pool.map(partial(attempt, read_columns), sources), strict=True))
            outcomes = {name: own for name, own in columns.items() if isinstance(own, Failure)}
            masks = masks_by_table({name: own for name, own in columns.items() if isinstance(own, list) and own}, mask)
        wanted = [name for name in sources if name not in outcomes]
        for index, outcome in enumerate(pool.map(partial(attempt, profile_unless_document), wanted)):
            outcomes[wanted[index]] = outcome
            if progress:
                progress("Profiling tables", index + 1, len(wanted))
    finally:
        pool.shutdown(cancel_futures=True)

    failures = sorted((one for one in outcomes.values() if isinstance(one, Failure)), key=lambda one: one.table)
    for failure in failures:
        warnings.warn(f"{failure.table} was left out: {failure.message}", ProfilerWarning, stacklevel=4)
    parts = [one for one in outcomes.values() if isinstance(one, Profile)]
    if not parts:
        raise SourceError(f"{lake} holds no table that can be profiled; see the warnings.")
    return Profile.of_parts(replace(_join_runs(run, [part.run for part in parts]), failures=tuple(failures)), parts)


def profile_tables(
    requests: Iterable[Request],
    tables: Mapping[str, SourceLike],
    lake: PathLike | None,
    options: ReadArguments,
    mask: Mask,
    exact: bool,
    timeout: float | None,
    progress: Progress | None,
    scratch: PathLike | None,
) -> Profile:
    """Run saved requests on the sources that stand for their tables. The results keep the tables' old names."""
    saved = with_ids(requests)
    names = tables_of(saved)
    inputs = {
        name: Input(source, {**options, "table": table} if table else options)
        for name, (source, table) in map_tables(names, lake, tables).items()
    }
    check_limits(timeout)
    with start_run(list(inputs.values()), scratch=scratch, mask=mask) as run:
        # Each table is read at one moment, also if it is the superset of others.
        frames = {
            name: ReadOperation(table.source, None, table.read_options).perform(parent=run)
            for name, table in inputs.items()
        }
        masks = masks_by_table({name: source_of(frame).columns for name, frame in frames.items()}, mask_names(mask))
        parts = {}
        for name in dict.fromkeys(str(request.table) for request in saved):
            own = [_with_superset(request, frames) for request in saved if str(request.table) == name]
            operation = ProfileOperation(frames[name], own, exact=exact, mask=masks[name], timeout=timeout)
            parts[names[name]] = operation.perform(progress, parent=run)
        record = _join_runs(run, [_rename_table(part.run, name) for name, part in parts.items()])
    record = replace(record, scans=sum(part.run.scans or 0 for part in parts.values()), timeout=timeout)
    whole_lists = {key: rows for part in parts.values() for key, rows in part._whole_lists.items()}
    origins = {name: part._origins[part.source.table] for name, part in parts.items()}
    return Profile(record, run.spark, whole_lists, origins)


def merge(profiles: Iterable[Profile | PathLike], scratch: PathLike | None) -> Profile:
    from spark_profiler.profiling.mergeable import batches_of, check_mergeable, merge_runs

    check_limits(None, scratch)
    given = [] if isinstance(profiles, Profile | str) else list(profiles)
    if not given:
        raise RequestError("Pass a list of profiles, or of their files.")
    parts = [one if isinstance(one, Profile) else load(one) for one in given]
    tables, runs = [part.only_table for part in parts], [part.run for part in parts]
    check_mergeable(runs)
    if all(table.states for table in tables):
        return Profile(merge_runs(runs))
    whole = _profile_all_rows(parts, scratch)
    return Profile(replace(whole.run, batches=batches_of(runs)), whole._spark, whole._whole_lists, whole._origins)


def _profile_all_rows(parts: Sequence[Profile], scratch: PathLike | None) -> Profile:
    """Profile the union of the rows that the parts were made of."""
    if not all(part.source.table in part._origins for part in parts):
        raise RequestError("A saved profile merges only with its states; make each with mergeable=True (--mergeable).")
    frames = [part._origins[part.source.table].snapshot.frame for part in parts]
    whole = ProfileOperation(
        reduce(lambda one, other: one.unionByName(other), frames),
        parts[0].requests,
        by=[column.name for column in parts[0].only_table.by],
        exact=bool(parts[0].run.exact),
        mask=[name for part in parts for name in part.source.masked],
    ).perform(scratch=scratch)
    if whole.row_count != sum(part.row_count or 0 for part in parts):
        raise SourceError("A source has changed since it was profiled; make the profiles with mergeable=True.")
    return whole


def _with_superset(request: Request, frames: Mapping[str, SourceLike]) -> Request:
    if isinstance(request, ValueInclusion) and isinstance(request.superset, str) and request.superset in frames:
        return replace(request, superset=frames[request.superset])
    return request


def _rename_table(record: ProfileRun, name: TableName) -> ProfileRun:
    (table,) = record.tables
    requests = tuple(replace(request, table=name) for request in record.requests)
    return replace(record, requests=requests, tables=(replace(table, source=replace(table.source, table=name)),))


def _join_runs(run: Run, records: Sequence[ProfileRun]) -> ProfileRun:
    """Return one record of the tables of all."""
    return ProfileRun(
        str(uuid.uuid4()),
        tuple(request for record in records for request in record.requests),
        tuple(table for record in records for table in record.tables),
        started_at=run.started_at,
        seconds=run.seconds,
        exact=records[0].exact,
        profiler_version=__version__,
    )
