"""`sp.profile_lake`: every table of a folder or a schema."""

import uuid
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from spark_profiler.api.profiling import profile
from spark_profiler.engine.clock import Clock
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.engine.session import get_session
from spark_profiler.engine.withholding import withholding
from spark_profiler.model.columns import Column, ColumnName
from spark_profiler.model.errors import OutputError, ProfilerError, ProfilerWarning, SetupError, SourceError
from spark_profiler.model.masks import Mask, mask_names, masks_by_table
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.version import __version__
from spark_profiler.operations.profile import checked_requests
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import Failure, ProfileRun
from spark_profiler.results.profile import Profile
from spark_profiler.sources.opening import target_of
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

T = TypeVar("T")

_AT_ONCE = 4  # a small table leaves most of Spark idle, and a large one fills it anyway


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
    asked = checked_requests(requests)
    check_limits(timeout)

    def one(source: str, masked: Mask) -> Profile:
        return profile(source, asked, exact=exact, mask=masked, timeout=timeout, scratch=scratch)

    return each_table(get_session(), lake, tables, mask, progress, one)


def each_table(
    spark: "SparkSession",
    lake: PathLike,
    tables: Iterable[str],
    mask: Mask,
    progress: Progress | None,
    work: Callable[[str, Mask], Profile],
    is_wanted: Callable[[str], bool] = bool,
) -> Profile:
    from spark_profiler.engine.columns import Columns
    from spark_profiler.engine.failures import explained
    from spark_profiler.sources.lake import is_document, sources_in
    from spark_profiler.sources.source import open_source

    clock, names, failures = Clock(), mask_names(mask), dict[str, Failure]()
    with withholding(names), explained(place := str(target_of(lake))):
        sources = {name: own for name, own in sources_in(spark, place, tables).items() if is_wanted(own[0])}

    def attempt(name: str, step: Callable[[str], T]) -> T | None:
        """What would stop every table stops them all."""
        try:
            with withholding(names), explained(sources[name][0]):
                if len(sources[name]) > 1:
                    raise SourceError(f"{' and '.join(sources[name])} would be tables of one name; move or rename one.")
                return step(sources[name][0])
        except (OutputError, SetupError):
            raise
        except ProfilerError as error:
            failures[name] = Failure(name, str(error))
            return None

    def columns_of(source: str) -> Sequence[Column]:
        return Columns(open_source(Run(spark), source, ReadOptions()).frame.schema).all

    def profiled(name: str) -> Profile | None:
        return attempt(
            name, lambda source: None if is_document(Run(spark), source) else work(source, masks.get(name, names))
        )

    masks: dict[str, list[ColumnName]] = {}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        if names and WILDCARD not in names:  # a mistyped name must be refused before any table is stored
            found = zip(sources, pool.map(lambda name: attempt(name, columns_of), sources), strict=True)
            masks = masks_by_table({name: columns for name, columns in found if columns}, names)
        parts, wanted = list[Profile](), [name for name in sources if name not in failures]
        try:
            for number, part in enumerate(pool.map(profiled, wanted), 1):
                parts += [] if part is None else [part]
                if progress:
                    progress("Profiling tables", number, len(wanted))
        finally:
            pool.shutdown(cancel_futures=True)
    for failure in (failures[name] for name in sorted(failures)):
        warnings.warn(f"{failure.table} was left out: {failure.message}", ProfilerWarning, stacklevel=4)
    if not parts:
        raise SourceError(f"{place} holds no table that can be profiled; see the warnings.")
    run = ProfileRun(
        str(uuid.uuid4()),
        tuple(request for part in parts for request in part.requests),
        tuple(part.run.tables[0] for part in parts),
        clock.started_at,
        clock.seconds,
        exact=parts[0].run.exact,
        profiler_version=__version__,
        failures=tuple(failures[name] for name in sorted(failures)),
    )
    return Profile.of_parts(run, parts)
