"""`sp.profile`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Unpack

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.groups import By, by_names
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations.profile import ProfileOperation, checked_requests
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.results.profile import Profile
from spark_profiler.sources.opening import Input, SourceLike
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression


def profile(
    source: SourceLike,
    requests: Iterable[Request] | Request | None = None,
    *,
    where: "str | Expression | None" = None,
    by: By = None,
    exact: bool = False,
    mask: Mask = (),
    mergeable: bool = False,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **read_options: Unpack[ReadArguments],
) -> Profile:
    """Profile a DataFrame, a table, or a path to Delta, Parquet, ORC, JSON Lines or CSV.

    Args:
        requests: What to find out. None asks for the five column profiles of every column.
        where: A condition that picks the rows.
        by: Columns whose every value gets column profiles of its own, besides those of all rows.
        exact: Count distinct values and find quantiles exactly, at the cost of a shuffle; and never prune a key
            or dependency by chance.
        mask: Columns whose values stay out of the results and of errors, or "*" for all.
        mergeable: Keep the columns' states, so that `sp.merge` needs no rows, even of a saved profile.
        scratch: A folder or schema for any copy of rows that the call needs, in place of the executors' memory.
        timeout: Seconds after which the Spark work is cancelled. None or 0 sets no limit.
        progress: Called with the current step, and its finished and total tasks.
        read_options: `version` or `timestamp` for Delta, `format`, and the CSV options of `docs/csv.md`.
    """
    asked = checked_requests(requests)
    return ProfileOperation(
        Input(source, read_options),
        asked,
        None,
        where,
        by_names(by),
        exact,
        mask_names(mask),
        mergeable,
        timeout=timeout,
    ).perform(progress, scratch)
