"""A comparison, which first reads and profiles each side that is a table. It is no step of a job."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from spark_profiler.drift.comparing import FIRST_REQUESTS, follow_up_requests, with_follow_up
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.withholding import withholding
from spark_profiler.formats.saved import is_saved
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import is_named
from spark_profiler.operations.profile import ProfileOperation, checked_requests
from spark_profiler.operations.read import ReadOperation
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.results.comparison import Comparison
from spark_profiler.results.profile import Profile, load
from spark_profiler.sources.inputs import SourceLike
from spark_profiler.sources.source import source_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Comparable: TypeAlias = "Profile | SourceLike"


def load_if_saved(side: Comparable) -> Comparable:
    """The profile, if this is the path of a saved one."""
    return load(side) if is_saved(side) else side  # type: ignore[arg-type]


def compare_sides(
    before: Comparable,
    after: Comparable,
    requests: Iterable[Request] | Request | None,
    mask: Sequence[ColumnName],
    timeout: float | None,
    progress: Progress | None,
    scratch: PathLike | None,
) -> Comparison:
    """A table is profiled as the other side was, and with its mask too."""
    sides = load_if_saved(before), load_if_saved(after)
    given = [side for side in sides if isinstance(side, Profile)]
    if len(given) == 2 and requests is not None:
        raise RequestError("Both sides are profiles already; leave out requests.")
    asked = [
        *(given[0].requests if given else FIRST_REQUESTS),
        *(() if requests is None else checked_requests(requests)),
    ]
    masked = [*mask, *(name for profile in given for table in profile.run.tables for name in table.source.masked)]

    def profile(rows: "DataFrame", some: Sequence[Request]) -> Profile:
        columns = source_of(rows).columns
        own = [name for name in masked if any(is_named(column, name) for column in columns)]
        return ProfileOperation(rows, some, mask=own, timeout=timeout).perform(progress, scratch)

    with withholding(masked):
        tables = {
            number: ReadOperation(side).perform(scratch=scratch)
            for number, side in enumerate(sides)
            if not isinstance(side, Profile)
        }
    profiles = [side if isinstance(side, Profile) else profile(tables[n], asked) for n, side in enumerate(sides)]
    follow_up = [] if given else follow_up_requests(profiles[0].only_table, profiles[1].only_table)
    if follow_up:
        profiles = [
            Profile(with_follow_up(first.run, profile(rows, follow_up).run), rows.sparkSession)
            for first, rows in zip(profiles, tables.values(), strict=True)
        ]
    return Comparison.between(profiles[0], profiles[1], mask)
