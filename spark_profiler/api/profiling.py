"""`sp.profile`."""

import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from spark_profiler.engine.calls import takes_scratch
from spark_profiler.engine.control import Control, Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.withholding import withholding
from spark_profiler.model.columns import Column, ColumnType, Kind, display_names, resolve_columns
from spark_profiler.model.errors import ProfilerWarning, RequestError
from spark_profiler.model.groups import By, by_names
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.model.profiles import TableProfile
from spark_profiler.model.requests import DEFAULT_REQUESTS, WILDCARD, ColumnRequest, Request, named_columns, with_ids
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.usage import columns_in_use
from spark_profiler.results.profile import Profile
from spark_profiler.sources.opening import Clock, SourceLike, check_timeout, described, session_for, target_of
from spark_profiler.sources.options import ReadArguments, ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression


@takes_scratch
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
    asked, masked, grouped = checked_requests(requests), mask_names(mask), by_names(by)
    options = ReadOptions.parse(dict(read_options))
    check_timeout(timeout)
    target = target_of(source)
    spark = session_for(target, options)

    from spark_profiler.drilldown.changes import with_files_digest
    from spark_profiler.engine.failures import explained
    from spark_profiler.history.keeping import Keeper
    from spark_profiler.profiling.requests import run_on
    from spark_profiler.profiling.runner import profile_columns
    from spark_profiler.sources.source import is_masked, open_source

    def check_names(names: Sequence[str], source: SourceInfo) -> None:
        paths = [(name,) for name in names]
        columns = list(map(Column, display_names(paths), paths, [ColumnType("string", Kind.TEXT)] * len(paths)))
        resolve_columns(columns, (name for r in requests_for(asked, source) for name in named_columns(r)), str(source))

    clock, keeper = Clock(), Keeper() if mergeable else None
    control = Control(spark, timeout, progress)
    with withholding(masked or is_masked(target)), control.watching(), explained(described(target)):
        control.step("Opening")
        used = [*columns_in_use(asked), *grouped]
        whole = open_source(spark, target, options, check_names, used=used).masking(masked)
        whole = with_files_digest(whole)
        snapshot = whole.where(where)
        own = requests_for(asked, snapshot.source)
        run, whole_lists, origin = run_on(
            snapshot, own, exact, control, (target, whole), grouped, keeper or profile_columns
        )
    if keeper:
        run = replace(run, tables=(replace(run.tables[0], states=keeper.states),))
    warn_of_skipped(run.tables[0], run.requests)
    run = replace(run, started_at=clock.started_at, seconds=clock.seconds, timeout=timeout)
    return Profile(run, spark, whole_lists, {snapshot.source.table: origin})


def checked_requests(requests: Iterable[Request] | Request | None) -> tuple[Request, ...]:
    if requests is None:
        return DEFAULT_REQUESTS
    asked = tuple(requests) if isinstance(requests, Iterable) and not isinstance(requests, str) else (requests,)
    for request in asked:
        if not isinstance(request, Request):
            raise RequestError(f"{request!r:.60} is not a request; pass a list such as [sp.NullRatio('zip')].")
    if not asked:
        raise RequestError("There are no requests; pass at least one, or None for every profile.")
    return asked


def requests_for(requests: Sequence[Request], source: SourceInfo) -> tuple[Request, ...]:
    """Saved requests of one table run on any source. Of several tables', those of the source's name run."""
    tables = list(dict.fromkeys(str(request.table) for request in requests if request.table))
    if len(tables) > 1:
        mine = {str(r.table) for r in requests if r.table and r.table.is_called(source.table.name)}
        if len(mine) != 1:
            raise RequestError(
                f"The requests are for several tables ({', '.join(tables)}), and {source} is not named like one;"
                " pick one with --requests-table (sp.load(file).table), or run all with --lake (sp.profile_tables)."
            )
        requests = [request for request in requests if not request.table or str(request.table) in mine]
    return with_ids(replace(request, table=source.table) for request in requests)


def warn_of_skipped(table: TableProfile, requests: Sequence[Request]) -> None:
    """A wildcard skips what does not apply as a matter of course. A request by name deserves a word."""
    named = {r.id for r in requests if isinstance(r, ColumnRequest) and r.column != WILDCARD}
    skipped = [(item, "") for item in table.skipped]
    skipped += [(item, f" of {c.name!r}") for c in table.columns for item in c.skipped if item.request_id in named]
    for item, column in skipped:
        warnings.warn(f"{item.profile}{column} was skipped: {item.reason}.", ProfilerWarning, stacklevel=4)
