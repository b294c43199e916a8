"""The operation `profile`."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Column, ColumnType, Kind, display_names, resolve_columns
from spark_profiler.model.errors import ProfilerWarning, RequestError
from spark_profiler.model.groups import by_names
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.sources import SourceInfo
from spark_profiler.operations.fields import ColumnField, Masked, Rows, Where, about
from spark_profiler.operations.operation import Operation, ResultKind
from spark_profiler.operations.supersets import named_supersets, outside_supersets, with_named_supersets
from spark_profiler.profiling.analyzers.registry import (
    DEFAULT_REQUESTS,
    ColumnRequest,
    Request,
    columns_in_use,
    named_columns,
    with_ids,
)
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.results.profile import Profile
from spark_profiler.sources.opening import Input

if TYPE_CHECKING:
    pass


class ProfileOperation(Operation[Profile], frozen=True, tag="profile"):
    """Profiles a table: null ratios, lengths, statistics, values and patterns; or keys, dependencies and inclusions."""

    gives = "profile"

    source: Rows
    requests: Annotated[Sequence[Request] | None, about("What to find out. By default, every column's profiles.")] = (
        None
    )
    requests_file: Annotated[str | None, about("A saved profile or an SSIS package, whose requests to run.")] = None
    where: Where = None
    by: Annotated[Sequence[ColumnField], about("Also profile each value of this column.")] = ()
    exact: Annotated[bool, about("No estimates, at the cost of a shuffle.")] = False
    mask: Masked = ()
    mergeable: Annotated[bool, about("Keep the columns' states, so that profiles merge without their rows.")] = False

    def validate(self) -> None:
        checked_requests(self.requests)
        by_names(self.by)
        mask_names(self.mask)

    def inputs(self) -> Iterator[tuple[Any, ResultKind]]:
        yield self.source, "rows"
        yield from named_supersets(self.requests or ())

    def with_inputs(self, result_of: Callable[[Any], Any]) -> Self:
        requests = None if self.requests is None else with_named_supersets(self.requests, result_of)
        return replace(self, source=result_of(self.source), requests=requests)

    def outside_tables(self) -> list[Input]:
        return outside_supersets(self.requests or ())

    def masked(self) -> Mask:
        return self.mask

    def execute(self, run: Run) -> Profile:
        from spark_profiler.drilldown.changes import with_files_digest
        from spark_profiler.history.keeping import Keeper
        from spark_profiler.profiling.requests import run_on
        from spark_profiler.profiling.runner import profile_columns
        from spark_profiler.sources.source import open_source

        table, asked, by = Input.of(self.source), checked_requests(self.requests), by_names(self.by)

        def check_names(names: Sequence[str], info: SourceInfo) -> None:
            paths = [(name,) for name in names]
            text = ColumnType("string", Kind.TEXT)
            columns = [Column(name, path, text) for name, path in zip(display_names(paths), paths, strict=True)]
            resolve_columns(columns, (name for r in requests_for(asked, info) for name in named_columns(r)), str(info))

        run.step("Opening")
        whole = open_source(run, table.target, table.read_options, check_names, used=[*columns_in_use(asked), *by])
        whole = with_files_digest(whole.masking(mask_names(self.mask)))
        source, keeper = whole.where(self.where), Keeper() if self.mergeable else None
        own = requests_for(asked, source.info)
        record, whole_lists, origin = run_on(
            source, own, self.exact, run, (table.target, whole), by, keeper or profile_columns
        )
        if keeper:
            record = replace(record, tables=(replace(record.tables[0], states=keeper.states),))
        warn_of_skipped(record.tables[0], record.requests)
        record = replace(record, started_at=run.started_at, seconds=run.seconds, timeout=self.timeout)
        return Profile(record, run.spark, whole_lists, {source.info.table: origin})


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
