"""What the methods of `sp.History` do. Each finds its session and its series, and leaves the rest to `history`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.history.request import UpdateRequest
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.run_times import parse_run_time
from spark_profiler.operations.lake import LakeProfile
from spark_profiler.operations.profile import to_profile
from spark_profiler.results.profile import Profile
from spark_profiler.sources.inputs import Input, described, target_of
from spark_profiler.sources.opening import session_for

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_TREND_RUNS = 60


def update(location: PathLike, request: UpdateRequest, progress: Progress | None, scratch: PathLike | None) -> Profile:
    check_limits(request.timeout, scratch)
    with Run(_session_for(request.table, request.where), scratch=scratch, subject=str(location)) as run:
        from spark_profiler.history.updating import update_history

        return to_profile(run, update_history(run, location, request, progress))


@dataclass(frozen=True)
class LakeUpdate(LakeProfile):
    """An update of every table of a lake, in the history at `location`. A `mask` of None keeps each table's last."""

    jars = DELTA_JARS

    location: PathLike

    def is_wanted(self, source: str) -> bool:
        from spark_profiler.history.series import is_in_history

        return not is_in_history(source, str(target_of(self.location)))

    def profile_table(self, run: Run, source: str, mask: Sequence[ColumnName]) -> Profile:
        from spark_profiler.history.updating import update_history

        own = None if self.mask is None else mask
        request = UpdateRequest(Input(source), self.requests, exact=self.exact, mask=own, timeout=self.timeout)
        return to_profile(run, update_history(run, self.location, request))


def read_profiles(location: PathLike, table: Input, where: str | None, last: int | None) -> list[Profile]:
    with Run(_session_for(table, where), subject=str(location)) as run:
        from spark_profiler.history.check_store import CheckStore
        from spark_profiler.history.series import possible_stores
        from spark_profiler.history.timeline import stored_profiles

        for store in possible_stores(run.spark, location, table, where):
            if runs := stored_profiles(CheckStore(store), last):
                return [Profile(record, run.spark) for record in runs]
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
        from spark_profiler.history.check_store import CheckStore
        from spark_profiler.history.masking import purge_store
        from spark_profiler.history.series import possible_stores

        for store in possible_stores(run.spark, location, table, where):
            head, checks = store.head(), CheckStore(store)
            if head or checks.attempts:
                return purge_store(checks, head)
    raise RequestError(
        f"{location} has no profiles of {described(table.target)}; name it and its filter as in its updates."
    )


def accept(location: PathLike, table: Input, where: str | None, at: date | str | None) -> list[str]:
    moment, subject = parse_run_time(at), described(table.target)
    with Run(_session_for(table, where), subject=str(location)) as run:
        from spark_profiler.history.accepting import accept_run
        from spark_profiler.history.check_store import CheckStore
        from spark_profiler.history.series import possible_stores

        for store in map(CheckStore, possible_stores(run.spark, location, table, where)):
            if store.attempts:
                return sorted(map(str, accept_run(store, moment, subject, run.started_at)))
    raise RequestError(f"{location} has no checks of {subject}; name it and its filter as in its checks.")


def _session_for(table: Input, where: str | None) -> "SparkSession":
    if not isinstance(where, str | None):
        raise RequestError("A history knows a table by its filter, so that must be SQL text; write it so.")
    return session_for([table], DELTA_JARS)
