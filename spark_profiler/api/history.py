"""`sp.History`: the profiles of tables over time, each made from the last and what is new."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Unpack

from spark_profiler.api.comparison import Comparison, compared
from spark_profiler.api.lakes import each_table
from spark_profiler.engine.control import Progress
from spark_profiler.engine.databases import driver_settings
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.engine.session import get_session
from spark_profiler.model.errors import RequestError
from spark_profiler.model.groups import By, by_names
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations.profile import checked_requests
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.results.profile import Profile
from spark_profiler.sources.opening import SourceLike, described, target_of
from spark_profiler.sources.options import ReadArguments, ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.history.store import Store

_TREND_RUNS = 60


class History:
    """Kept in the Delta table `history` of a folder or a `catalog.schema`, for any number of tables.

    A table is known by its path or name and its filter, or else by the `name` that it is given.
    """

    def __init__(self, location: PathLike) -> None:
        self.location = location

    def update(
        self,
        source: SourceLike,
        requests: Iterable[Request] | Request | None = None,
        *,
        name: str | None = None,
        where: str | None = None,
        by: By = None,
        exact: bool = False,
        mask: Mask = None,
        timeout: float | None = None,
        progress: Progress | None = None,
        scratch: PathLike | None = None,
        **read_options: Unpack[ReadArguments],
    ) -> Profile:
        """The profile of the source as it is now. Its `update` says what was read, and why.

        Args:
            name: What the history calls the table. A DataFrame needs one.
            exact: Also read whole the columns whose figures would have bounds.
            mask: As for `sp.profile`. None keeps the mask of the last update, and False lifts it.

        The other arguments are those of `sp.profile`.
        """
        from spark_profiler.api.updating import Asked, update
        from spark_profiler.engine.failures import explained
        from spark_profiler.history.series import series_of

        masked = None if mask is None else mask_names(mask)
        options, target = ReadOptions.parse(dict(read_options)), target_of(source)
        asked = Asked(target, options, checked_requests(requests), name, where, by_names(by), exact, masked, timeout)
        check_limits(timeout)
        spark = _session_for(target, where)
        with explained(self.location):
            series = series_of(spark, self.location, target, name, where, options)
        with Run(spark, None, progress, scratch) as run:
            return update(run, series, asked)

    def update_lake(
        self,
        lake: PathLike,
        requests: Iterable[Request] | Request | None = None,
        *,
        tables: Iterable[str] = (),
        exact: bool = False,
        mask: Mask = None,
        timeout: float | None = None,
        progress: Progress | None = None,
        scratch: PathLike | None = None,
    ) -> Profile:
        """Update every table of a folder or a schema, as `sp.profile_lake` would. Unchanged ones are not read."""
        from spark_profiler.history.series import normal_place

        asked = checked_requests(requests)

        def one(source: str, masked: Mask) -> Profile:
            return self.update(
                source, asked, exact=exact, mask=None if mask is None else masked, timeout=timeout, scratch=scratch
            )

        def is_data(source: str) -> bool:
            """The history may lie in the lake."""
            own = normal_place(str(target_of(self.location)))
            return normal_place(source) not in (own, f"{own}/history", f"{own}.history")

        return each_table(get_session(delta=True), lake, tables, mask, progress, one, is_data)

    def profiles(
        self,
        source: SourceLike,
        *,
        where: str | None = None,
        last: int | None = None,
        **read_options: Unpack[ReadArguments],
    ) -> list[Profile]:
        """The stored profiles of a table, or of a `name`, with the oldest first. All have the mask of the newest.

        Of a database with several tables in the history, pass the `table` or the `query`, as to `update`.
        """
        from spark_profiler.engine.failures import explained
        from spark_profiler.history.masking import hidden_columns, with_mask

        spark = _session_for(target_of(source), where)
        with explained(self.location):
            stores = self._stores(spark, source, where, read_options)
            runs = next(filter(None, (store.runs(last) for store in stores)), None)
        if not runs:
            return []
        hidden = hidden_columns(runs, runs[-1])
        return [Profile(with_mask(run, hidden), spark) for run in runs]

    def purge(self, source: SourceLike, *, where: str | None = None, **read_options: Unpack[ReadArguments]) -> int:
        """Remove the values that a table's mask hides from its earlier runs, and return how many runs had some.

        It vacuums the tables of the history's folder or schema at once, so nothing else may write there meanwhile.
        """
        from spark_profiler.engine.failures import explained
        from spark_profiler.history.masking import purge

        spark = _session_for(target_of(source), where)
        with explained(self.location):
            for store in self._stores(spark, source, where, read_options):
                if head := store.head():
                    return purge(store, head.run)
        raise RequestError(
            f"{self.location} has no profiles of {described(target_of(source))}; name it and its filter as in its"
            " updates."
        )

    def compare(
        self, source: SourceLike, *, where: str | None = None, back: int = 1, **read_options: Unpack[ReadArguments]
    ) -> Comparison:
        """The last profile against the one `back` updates before it, with the trends of the last 60."""
        if not (isinstance(back, int) and back >= 1):
            raise RequestError(f"back={back!r} is not valid; pass 1 for the update before the last, or more.")
        profiles = self.profiles(source, where=where, last=max(_TREND_RUNS, back + 1), **read_options)
        if len(profiles) <= back:
            raise RequestError(
                f"{self.location} has {len(profiles)} profiles of {described(target_of(source))}, and this needs"
                f" {back + 1}; update it first."
            )
        is_append = all(one.update and one.update.is_append for one in profiles[-back:])
        return compared(profiles[-1 - back], profiles[-1], (), [profile.run for profile in profiles], is_append)

    def _stores(
        self, spark: "SparkSession", source: SourceLike, where: str | None, read_options: ReadArguments
    ) -> "Iterator[Store]":
        from spark_profiler.history.series import possible_stores

        name = source if isinstance(source, str) else None
        options = ReadOptions.parse(dict(read_options))
        return possible_stores(spark, self.location, target_of(source), name, where, options)

    def __repr__(self) -> str:
        return f"<History at {self.location}>"


def _session_for(target: "DataFrame | str", where: str | None) -> "SparkSession":
    if not isinstance(where, str | None):
        raise RequestError("A history knows a table by its filter, so that must be SQL text; write it so.")
    return get_session(True, driver_settings([target])) if isinstance(target, str) else target.sparkSession
