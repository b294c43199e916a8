"""`sp.History`: the profiles of tables over time, each made from the last and what is new."""

from collections.abc import Iterable
from datetime import date
from typing import Unpack

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.history.request import UpdateRequest
from spark_profiler.model.groups import By, by_names
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations import history
from spark_profiler.operations.batches import ProfileBatchOperation
from spark_profiler.operations.profile import checked_requests
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.results.comparison import Comparison
from spark_profiler.results.profile import Profile
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.options import ReadArguments


class History:
    """The profiles of any number of tables over time. An update reads only the files that are new since the last.

    It is kept in the Delta table `history` of a folder or a `catalog.schema`. A table is known by its path or name and
    its filter, or else by the `name` that it is given.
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
        """Profile the source as it is now, and add that to the history. The result's `update` says what was read.

        Args:
            name: What the history calls the table. A DataFrame needs one.
            exact: Also read whole the columns whose figures would have bounds.
            mask: As for `sp.profile`. None keeps the mask of the last update, and False lifts it.

        The other arguments are those of `sp.profile`.
        """
        table, masked = Input(source, read_options), None if mask is None else mask_names(mask)
        request = UpdateRequest(table, checked_requests(requests), name, where, by_names(by), exact, masked, timeout)
        return history.update(self.location, request, progress, scratch)

    def append(
        self,
        batch: SourceLike,
        requests: Iterable[Request] | Request | None = None,
        *,
        name: str,
        batch_id: int,
        stream: str = "",
        where: str | None = None,
        mask: Mask = None,
        compare_values: bool = True,
        timeout: float | None = None,
        progress: Progress | None = None,
        scratch: PathLike | None = None,
        **read_options: Unpack[ReadArguments],
    ) -> Profile:
        """Profile a batch, merge it with the earlier ones of this `name`, and return the profile of them all.

        Each `batch_id` counts once, in whatever order the ids come. An id that comes again with other rows is refused.

        Args:
            stream: Tells apart streams that feed one `name`, such as the two before and after a new checkpoint.
            mask: As for `sp.profile`. None keeps the mask of the last batch. It can grow, but cannot be lifted.
            compare_values: False tells a replay by its number of rows alone, as when they hold the time of the load.

        The other arguments are those of `sp.profile`. All batches must have the same columns and requests.
        """
        operation = ProfileBatchOperation(
            source=Input(batch, read_options),
            history=self.location,
            batch_id=batch_id,
            history_name=name,
            stream=stream,
            requests=checked_requests(requests),
            where=where,
            mask=None if mask is None else mask_names(mask),
            compare_values=compare_values,
            timeout=timeout,
        )
        return operation.perform(progress, scratch)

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
        update = history.LakeUpdate(lake, checked_requests(requests), tables, exact, mask, timeout, self.location)
        return update.perform(progress, scratch)

    def profiles(
        self,
        source: SourceLike,
        *,
        where: str | None = None,
        last: int | None = None,
        **read_options: Unpack[ReadArguments],
    ) -> list[Profile]:
        """Return the stored profiles of a table or a `name`, the oldest first. All have the mask of the newest.

        Each update and each check has one. Those of checks have NULLs, statistics and lengths.

        If the history has several tables of one database, pass the `table` or the `query`, as to `update`.
        """
        return history.read_profiles(self.location, Input(source, read_options), where, last)

    def purge(self, source: SourceLike, *, where: str | None = None, **read_options: Unpack[ReadArguments]) -> int:
        """Remove the values that a table's mask hides from its earlier runs, and return how many runs had some.

        It vacuums the tables of the history's folder or schema at once, so nothing else may write there meanwhile.
        """
        return history.purge(self.location, Input(source, read_options), where)

    def accept(
        self,
        source: SourceLike,
        *,
        at: date | str | None = None,
        where: str | None = None,
        **read_options: Unpack[ReadArguments],
    ) -> list[str]:
        """Take the unusual figures of a table's last such check for its new level, and return their names.

        The table is not read. Later checks are judged by the new level, and a retry of that one passes.

        Args:
            at: The date or time of another run to accept.
        """
        return history.accept(self.location, Input(source, read_options), where, at)

    def compare(
        self, source: SourceLike, *, where: str | None = None, back: int = 1, **read_options: Unpack[ReadArguments]
    ) -> Comparison:
        """Compare the last profile with the one `back` updates before it, with the trends of the last 60."""
        profiles, is_append = history.read_trend(self.location, Input(source, read_options), where, back)
        return Comparison.between(profiles[-1 - back], profiles[-1], (), [one.run for one in profiles], is_append)

    def __repr__(self) -> str:
        return f"<History at {self.location}>"
