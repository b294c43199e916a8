"""What the methods of `sp.History` do. Each finds its session and its series, and leaves the rest to `history`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.history.request import UpdateRequest
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.groups import By, by_names
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations.profile import checked_requests, to_profile
from spark_profiler.operations.profile_many import profile_each_table
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.results.profile import Profile
from spark_profiler.sources.inputs import Input, described, target_of
from spark_profiler.sources.opening import session_for
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_TREND_RUNS = 60


def update_request(
    table: Input,
    requests: Iterable[Request] | Request | None,
    name: str | None,
    where: str | None,
    by: By,
    exact: bool,
    mask: Mask,
    timeout: float | None,
) -> UpdateRequest:
    """Check the arguments of an update, before Spark starts."""
    check_limits(timeout)
    masked = None if mask is None else mask_names(mask)
    asked = checked_requests(requests)
    return UpdateRequest(table.target, table.read_options, asked, name, where, by_names(by), exact, masked, timeout)


def update(location: PathLike, request: UpdateRequest, progress: Progress | None, scratch: PathLike | None) -> Profile:
    check_limits(None, scratch)
    with Run(
        _session_for(Input(request.target, request.options), request.where), scratch=scratch, subject=str(location)
    ) as run:
        from spark_profiler.history.updating import update_history

        return to_profile(run, update_history(run, location, request, progress))


def update_lake(
    location: PathLike,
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
    with Run(session_for(jars=DELTA_JARS), scratch=scratch, is_masked=bool(masked), subject=place) as run:
        from spark_profiler.history.series import is_in_history
        from spark_profiler.history.updating import update_history
        from spark_profiler.sources.lake import sources_in

        def update_one(source: str, own_mask: Sequence[ColumnName]) -> Profile:
            masking = None if mask is None else own_mask
            request = UpdateRequest(source, ReadOptions(), requests, exact=exact, mask=masking, timeout=timeout)
            return to_profile(run, update_history(run, location, request))

        found, history = sources_in(run.spark, place, tables), str(target_of(location))
        sources = {name: places for name, places in found.items() if not is_in_history(places[0], history)}
        return profile_each_table(run, place, sources, masked, progress, update_one)


def read_profiles(location: PathLike, table: Input, where: str | None, last: int | None) -> list[Profile]:
    with Run(_session_for(table, where), subject=str(location)) as run:
        from spark_profiler.history.masking import hidden_columns, with_mask
        from spark_profiler.history.series import possible_stores

        for store in possible_stores(run.spark, location, table, where):
            if runs := store.runs(last):
                hidden = hidden_columns(runs, runs[-1])
                return [Profile(with_mask(record, hidden), run.spark) for record in runs]
    return []


def read_trend(location: PathLike, table: Input, where: str | None, back: int) -> tuple[list[Profile], bool]:
    """Return the last profiles, more than `back` of them, and whether the last `back` updates only added rows."""
    if not (isinstance(back, int) and back >= 1):
        raise RequestError(f"back={back!r} is not valid; pass 1 for the update before the last, or more.")
    profiles = read_profiles(location, table, where, max(_TREND_RUNS, back + 1))
    if len(profiles) <= back:
        raise RequestError(
            f"{location} has {len(profiles)} profiles of {described(table.target)}, and this needs {back + 1};"
            " update it first."
        )
    return profiles, all(one.update and one.update.is_append for one in profiles[-back:])


def purge(location: PathLike, table: Input, where: str | None) -> int:
    with Run(_session_for(table, where), subject=str(location)) as run:
        from spark_profiler.history.masking import purge_store
        from spark_profiler.history.series import possible_stores

        for store in possible_stores(run.spark, location, table, where):
            if head := store.head():
                return purge_store(store, head.run)
    raise RequestError(
        f"{location} has no profiles of {described(table.target)}; name it and its filter as in its updates."
    )


def _session_for(table: Input, where: str | None) -> "SparkSession":
    if not isinstance(where, str | None):
        raise RequestError("A history knows a table by its filter, so that must be SQL text; write it so.")
    return session_for([table], DELTA_JARS)
