"""What an update of a history is asked to do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import WILDCARD
from spark_profiler.profiling.analyzers.registry import ColumnRequest, Request
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class UpdateRequest(NamedTuple):
    """The arguments of `History.update`, once they are checked. A `mask` of None is that of the last update."""

    target: "DataFrame | str"
    options: ReadOptions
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
        if self.by or self.exact or self.mask or self.options != ReadOptions():
            return False
        is_loose = any(isinstance(one, ValueDistribution) and one.ignore for one in self.requests)
        return not is_loose and all(isinstance(one, ColumnRequest) for one in self.requests)
