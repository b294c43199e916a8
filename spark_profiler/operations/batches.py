"""The operation `profile_batch`, which is `History.append`."""

from collections.abc import Sequence
from numbers import Integral
from typing import Annotated

from spark_profiler.engine.run import Run
from spark_profiler.history.request import BatchRequest
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations.fields import ColumnField, Folder, Rows, Where, about
from spark_profiler.operations.operation import Operation
from spark_profiler.operations.profile import checked_requests, to_profile
from spark_profiler.profiling.analyzers.base import ColumnRequest
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.results.profile import Profile
from spark_profiler.sources.inputs import Input

_MOST_BATCH_ID = 2**63 - 1


class ProfileBatchOperation(Operation[Profile], frozen=True, tag="profile_batch"):
    """Profiles a batch, merges it into a history once for each id, and gives the profile of all batches so far."""

    gives = "profile"

    source: Rows
    history: Annotated[Folder, about("The folder or schema of the history.")]
    history_name: Annotated[str, about("What the history calls the table that the batches make up.")]
    batch_id: Annotated[int, about("The batch's number. A batch that comes again under it is not counted again.")]
    stream: Annotated[str, about("Tells apart streams that feed one table, each with ids of its own.")] = ""
    requests: Annotated[Sequence[Request] | None, about("What to find out. By default, every column's profiles.")] = (
        None
    )
    where: Where = None
    mask: Annotated[
        Sequence[ColumnField] | None, about("A column whose values are not stored. By default, as in the last batch.")
    ] = None
    compare_values: Annotated[bool, about("False tells a replay by its number of rows alone.")] = True

    def validate(self) -> None:
        if not (isinstance(self.history_name, str) and self.history_name.strip()):
            raise RequestError(f"{self.history_name!r:.60} is no name for the batches; pass a text, such as 'orders'.")
        is_whole = isinstance(self.batch_id, Integral) and not isinstance(self.batch_id, bool)
        if not (is_whole and 0 <= self.batch_id <= _MOST_BATCH_ID):
            raise RequestError(f"batch_id={self.batch_id!r:.60} is not valid; pass a whole number, 0 or more.")
        if not isinstance(self.stream, str):
            raise RequestError(f"stream={self.stream!r:.60} is no name; pass a text.")
        mask_names(self.mask)
        for request in checked_requests(self.requests):
            if not isinstance(request, ColumnRequest) or request.ignored:
                with_ignore = " with ignore" if isinstance(request, ColumnRequest) else ""
                raise RequestError(
                    f"{type(request).__name__}{with_ignore} needs the rows of all batches, and so cannot be merged;"
                    " run it on the loaded table, with sp.profile or History.update."
                )

    def masked(self) -> Mask:
        return self.mask

    def execute(self, run: Run) -> Profile:
        from spark_profiler.history.appending import append_batch

        request = BatchRequest(
            Input.of(self.source),
            checked_requests(self.requests),
            self.history_name,
            int(self.batch_id),
            self.stream,
            self.where,
            None if self.mask is None else mask_names(self.mask),
            self.compare_values,
        )
        return to_profile(run, append_batch(run, self.history, request))
