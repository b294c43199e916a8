"""The profile of one table."""

from collections.abc import Sequence

from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.model.columns import ColumnName
from spark_profiler.profiling.analyzers.registry import Request, with_ids
from spark_profiler.profiling.profiles import ProfileRun
from spark_profiler.profiling.requests import run_on
from spark_profiler.sources.source import Source


def profile_source(
    run: Run, source: Source, requests: Sequence[Request], exact: bool = False, by: Sequence[ColumnName] = ()
) -> ProfileRun:
    """Answer some requests on an opened source. A request that has no id is given one."""
    own = with_ids(replace(request, table=source.info.table) for request in requests)
    return run_on(source, own, exact, run, by=by).record
