"""Which requests are for a source. A saved request names the table that it was made for."""

from collections.abc import Sequence

from msgspec.structs import replace

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.profiling.analyzers.registry import Request, with_ids


def requests_for(requests: Sequence[Request], source: SourceInfo) -> tuple[Request, ...]:
    """Return the requests to run on a source, each with an id.

    Those of one table run on any source. If they are for several tables, those with the source's name run.
    """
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


def required_columns(requests: Sequence[Request]) -> list[ColumnName]:
    """Return the columns that a source must have, whatever its name, to answer the requests that are for it."""
    if len({str(request.table) for request in requests if request.table}) > 1:
        requests = [request for request in requests if not request.table]
    return [name for request in requests for name in request.named_columns]
