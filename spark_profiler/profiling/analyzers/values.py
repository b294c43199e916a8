"""The value distribution."""

from typing import Self

from msgspec.structs import replace

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import WILDCARD, Ignored, Proportion
from spark_profiler.model.results import ValueCount
from spark_profiler.profiling.analyzers.base import BaseRequest, BaseResult, Convert, map_counts, subset_property


class ValueDistribution(BaseRequest, frozen=True, tag="value_distribution"):
    """The distinct count, and either all values or those on more than `threshold` of the rows."""

    title = "Value Distribution"
    usual_id = "ValueDistReq"

    column: ColumnName = WILDCARD
    all_values: bool = False
    threshold: Proportion = 0.001
    ignore: Ignored = ()


class ValueResult(BaseResult, frozen=True, tag="value_distribution"):
    """Values with their exact counts, most frequent first. `values_cut` more met the request.

    `distinct_error` is the relative bound of `distinct_count`, and 0 when that is exact. Only in a merged or
    incremental profile may a value have up to `count_error` more rows than it is listed with, or than 0 if it is not.
    """

    distinct_count: int
    values: tuple[ValueCount, ...] = ()
    distinct_error: float = 0.0
    values_cut: int = 0
    count_error: int = 0

    repeated = subset_property("repeated")

    @property
    def is_exact(self) -> bool:
        return not (self.distinct_error or self.values_cut or self.count_error)

    def map_values(self, convert: Convert) -> Self:
        return replace(self, values=map_counts(self.values, convert))
