"""What `rows` does, for a profile and for a search: find the finding's table, and open that as it was."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from spark_profiler.engine.run import Run
from spark_profiler.engine.session import get_session
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.registry import Request, with_ids
from spark_profiler.profiling.locations import FindingPath, not_a_finding, place_of
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.sources.opening import SourceLike, target_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.drilldown.origins import Origin
    from spark_profiler.drilldown.runner import Drilled

Sources: TypeAlias = "SourceLike | Mapping[str, SourceLike] | None"
"""Where a table is now, or where each is, by its name."""


class Trail(NamedTuple):
    """`origins` has the tables that are still at hand. `request_of` tells by its id how a result was asked for."""

    tables: Sequence[TableProfile]
    request_of: Callable[[str], object]
    origins: "Mapping[TableName, Origin]"
    spark: "SparkSession | None"

    def place(self, finding: object) -> FindingPath:
        if not (place := place_of(finding, self.tables)):
            raise not_a_finding(finding)
        return place

    def follow(self, place: FindingPath, sources: Sources, *, keeps: bool = True, unmasks: bool = False) -> "Drilled":
        source = place.table.source
        given = _given(sources, source, is_own=True)
        spark = getattr(given, "sparkSession", None) or self.spark or get_session()
        origin = self.origins.get(source.table)

        from spark_profiler.drilldown.changes import have_files_changed
        from spark_profiler.drilldown.origins import reopened
        from spark_profiler.drilldown.runner import Asked, drill
        from spark_profiler.profiling.requests import run_on

        def superset() -> "DataFrame":
            result = place.result
            assert isinstance(result, InclusionResult)
            other = _given(sources, result.superset, is_own=result.superset == source)
            is_copy = origin and origin.supersets[result.request_id].stability is Stability.DURABLE
            if other is None and not is_copy and have_files_changed(spark, result.superset):
                raise SourceError(f"The files of {result.superset} changed after it was profiled; profile it again.")
            if origin and other is None:
                return origin.supersets[result.request_id].to_dataframe()
            return reopened(run, result.superset, other).to_dataframe()

        def profiler(request: Request, by: Sequence[str]) -> TableProfile:
            return run_on(snapshot.unmasked(), with_ids([request]), False, run, by=by).record.tables[0]

        def is_replaced() -> bool:
            return given is None and have_files_changed(spark, source)

        with Run(spark, is_masked=bool(source.masked), subject=str(source) if given is None else "the source") as run:
            snapshot = origin.snapshot if origin and given is None else reopened(run, source, given)
            is_trusted = bool(origin) and given is None and snapshot.stability is Stability.DURABLE
            request = self.request_of(place.result.request_id)
            return drill(
                run, Asked(place, request, snapshot, is_trusted, superset, profiler, is_replaced), keeps, unmasks
            )


def _given(sources: Sources, source: SourceInfo, is_own: bool) -> "DataFrame | str | None":
    if not isinstance(sources, Mapping):
        return target_of(sources) if sources is not None and is_own else None
    names = [name for name in sources if name == str(source.table)] or list(filter(source.table.is_called, sources))
    if len(names) > 1:
        raise RequestError(f"{' and '.join(names)} both name {source.table}; keep one.")
    return target_of(sources[names[0]]) if names else None
