"""`sp.merge`."""

import uuid
from collections.abc import Iterable, Sequence
from functools import reduce

from msgspec.structs import replace

from spark_profiler.api.profiling import profile
from spark_profiler.engine.clock import Clock
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.values import MASK
from spark_profiler.model.version import __version__
from spark_profiler.operations.profile import requests_for
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.registry import ColumnRequest, TableRequest
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.results.profile import Profile, load


def merge(profiles: Iterable[Profile | PathLike]) -> Profile:
    """The profile of all the rows of some profiles, which have the same columns and requests.

    Those made with `mergeable=True` need neither their rows nor Spark, and may be saved ones. Others are made again
    from their sources.
    """
    from spark_profiler.history.merging import check_alike, merged
    from spark_profiler.profiling.plan import plan_columns

    if isinstance(profiles, Profile | str) or not (
        parts := [p if isinstance(p, Profile) else load(p) for p in profiles]
    ):
        raise RequestError("Pass a list of profiles, or of their files.")
    clock, tables = Clock(), [part.only_table for part in parts]
    check_alike(tables)
    batches = tuple(batch for part in parts for batch in part.run.batches or [part.run.run_id])
    if len(set(batches)) < len(batches):
        raise RequestError("One profile is there twice, perhaps merged, so its rows would count twice; pass each once.")
    _check_distinct_rows(tables)
    if len({tuple(column.name for column in table.by) for table in tables}) > 1:
        raise RequestError("These profiles are grouped by different columns; make them with the same.")
    names = {table.source.table for table in tables}
    notes = (f"Merged from {len(parts):,} profiles.",)
    source = SourceInfo(names.pop() if len(names) == 1 else TableName("merged"), "merged", notes=notes)
    requests, *others = (requests_for(part.requests, source) for part in parts)
    if any(other != requests for other in others):
        raise RequestError("These profiles answer different requests; make them with the same.")
    if not all(table.states for table in tables):
        whole = _made_again(parts)
        whole.run = replace(whole.run, batches=batches)
        return whole
    columns = [column.column for column in tables[0].columns]
    plans = plan_columns(columns, [one for one in requests if isinstance(one, ColumnRequest)], False, source)
    skipped = (
        Skipped(r.title, "it needs the rows of all parts", request_id=r.id)
        for r in requests
        if isinstance(r, TableRequest)
    )
    table = replace(merged(tables, list(plans.values()), source), skipped=tuple(skipped))
    return Profile(
        ProfileRun(
            str(uuid.uuid4()),
            requests,
            (table,),
            clock.started_at,
            clock.seconds,
            0,
            False,
            None,
            __version__,
            (),
            batches,
        )
    )


def _check_distinct_rows(tables: Sequence[TableProfile]) -> None:
    """Only a Delta version proves that two profiles have the same rows. A folder may have held another batch."""
    seen = set()
    for table in tables:
        source = table.source
        if source.version is None or source.where == MASK or "Column<" in source.where:
            continue
        if source.where and not is_repeatable(source.where):
            continue
        rows = (source.location, source.table_id, source.version, source.where, source.time_zone, repr(table.group))
        if rows in seen:
            raise RequestError(
                f"Version {source.version} of {source} is there twice, so its rows would count twice; pass it once."
            )
        seen.add(rows)


def _made_again(parts: Sequence[Profile]) -> Profile:
    origins = [part.trail().origins.get(part.source.table) for part in parts]
    if not all(origins):
        raise RequestError("A saved profile merges only with its states; make each with mergeable=True (--mergeable).")
    frames = [origin.snapshot.frame for origin in origins if origin]
    first, masked = parts[0], [name for part in parts for name in part.source.masked]
    by = [column.name for column in first.only_table.by]
    united = reduce(lambda one, other: one.unionByName(other), frames)
    whole = profile(united, first.requests, by=by, exact=bool(first.run.exact), mask=masked)
    if whole.row_count != sum(part.row_count or 0 for part in parts):
        raise SourceError("A source has changed since it was profiled; make the profiles with mergeable=True.")
    return whole
