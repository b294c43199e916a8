"""Removing the values of masked columns from profiles. Each request and result says what it may keep."""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from spark_profiler.model.masks import masked_source
from spark_profiler.model.sources import SourceInfo
from spark_profiler.profiling.analyzers.base import ColumnRequest
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile


def masked_requests(
    requests: Iterable[Request], table: TableProfile, supersets: Mapping[str, SourceInfo]
) -> tuple[Request, ...]:
    """Return the requests of a table as they may be saved. `supersets` are by the ids of their requests."""
    on_masked = {r.request_id for column in table.columns if column.name in table.source.masked for r in column.results}

    def redact(request: Request) -> Request:
        if isinstance(request, ColumnRequest):
            return request.redact() if request.id in on_masked else request
        return request.redact(table.source, supersets.get(request.id))

    return tuple(map(redact, requests))


def masked_table(table: TableProfile) -> TableProfile:
    """Redact a profile that was planned with the mask of its source."""
    return _redact(table, ()) if table.source.masked else table


def masked_later(table: TableProfile, names: Collection[str]) -> TableProfile:
    """Mask some columns of a profile that was made without. Its states hold their values, and so are dropped."""
    new = sorted(set(names) - set(table.source.masked))
    return _redact(table, new) if new else table


def _redact(table: TableProfile, new: Collection[str]) -> TableProfile:
    source = masked_source(replace(table.source, masked=(*table.source.masked, *new)))
    masked = frozenset(source.masked)

    def redact(column: ColumnProfile) -> ColumnProfile:
        was_masked = column.name not in new
        return replace(column, results=tuple(result.redact(was_masked) for result in column.results))

    is_grouped_by_secret = any(column.name in new for column in table.by)
    return replace(
        table.map_table_results(lambda result: result.redact(masked)),
        source=source,
        columns=tuple(redact(column) if column.name in masked else column for column in table.columns),
        groups=() if is_grouped_by_secret else tuple(_redact(group, new) for group in table.groups),
        states=b"" if new else table.states,
    )
