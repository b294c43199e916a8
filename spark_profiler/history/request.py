"""What a history is asked to do: an update, or the append of a batch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import WILDCARD
from spark_profiler.profiling.analyzers.base import ColumnRequest
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import Column


class UpdateRequest(NamedTuple):
    """The arguments of `History.update`, once they are checked. A `mask` of None is that of the last update."""

    table: Input
    requests: Sequence[Request]
    name: str | None = None
    where: str | None = None
    by: Sequence[ColumnName] = ()
    exact: bool = False
    mask: Sequence[ColumnName] | None = None
    timeout: float | None = None

    @property
    def masks_all(self) -> bool:
        return WILDCARD in (self.mask or ())

    @property
    def needs_only_states(self) -> bool:
        """Whether states alone can answer it, without another look at the old rows."""
        if self.by or self.exact or self.mask or self.table.read_options != ReadOptions():
            return False
        return all(isinstance(one, ColumnRequest) and not one.ignored for one in self.requests)


class BatchRequest(NamedTuple):
    """The arguments of `History.append`, once they are checked. A `mask` of None is that of the last batch."""

    table: Input
    requests: Sequence[Request]
    name: str
    batch_id: int
    stream: str = ""
    where: "str | Column | None" = None
    mask: Sequence[ColumnName] | None = None
    compare_values: bool = True

    @property
    def title(self) -> str:
        """What messages call the batch."""
        of_stream = f" of the stream {self.stream!r}" if self.stream else ""
        return f"Batch {self.batch_id}{of_stream}"
