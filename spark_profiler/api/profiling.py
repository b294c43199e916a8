"""`sp.profile`, its forms for several tables, and `sp.merge`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Unpack

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.groups import By, by_names
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations.lake import LakeProfile
from spark_profiler.operations.merge import merge_profiles
from spark_profiler.operations.profile import ProfileOperation, checked_requests
from spark_profiler.operations.table_mapping import profile_mapped_tables
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.results.profile import Profile
from spark_profiler.sources.inputs import Input, SourceLike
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
        read_options: `version` or `timestamp` for Delta, `format`, and the CSV options of `docs/reading.md`.
    """
    table, asked = Input(source, read_options), checked_requests(requests)
    operation = ProfileOperation(
        table,
        asked,
        where=where,
        by=by_names(by),
        exact=exact,
        mask=mask_names(mask),
        mergeable=mergeable,
        timeout=timeout,
    )
    return operation.perform(progress, scratch)


def profile_lake(
    lake: PathLike,
    requests: Iterable[Request] | Request | None = None,
    *,
    tables: Iterable[str] = (),
    exact: bool = False,
    mask: Mask = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> Profile:
    """Profile every table of a folder or a schema. One that fails gives a warning, and is among the `failures`.

    Args:
        tables: The tables to take, if not all.
        mask: `table.column`, a column of any table, or "*".
        timeout: Seconds for each table.
    """
    return LakeProfile(lake, checked_requests(requests), tables, exact, mask, timeout).perform(progress, scratch)


def profile_tables(
    requests: Profile | Iterable[Request],
    tables: Mapping[str, SourceLike] | None = None,
    *,
    lake: PathLike | None = None,
    exact: bool = False,
    mask: Mask = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Profile:
    """Run saved requests, each on the source that stands for its table. The results keep the tables' old names.

    Args:
        requests: What `sp.load` gave, or its requests.
        tables: Sources by the names that the requests have for them, with or without a schema.
        lake: A folder, a schema or a JDBC URL that has the other tables under their own names.
        mask: As for `find_relationships`.
        timeout: Seconds for each table.
    """
    saved = requests.requests if isinstance(requests, Profile) else requests
    return profile_mapped_tables(saved, tables or {}, lake, options, mask, exact, timeout, progress, scratch)


def merge(profiles: Iterable[Profile | PathLike], *, scratch: PathLike | None = None) -> Profile:
    """Merge profiles into the profile of all their rows. They must have the same columns and requests.

    Those made with `mergeable=True` need neither their rows nor Spark, and may be saved ones. Others are made again
    from their sources, and `scratch` is then as for `sp.profile`.
    """
    return merge_profiles(profiles, scratch)
