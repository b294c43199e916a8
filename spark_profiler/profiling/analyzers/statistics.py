"""The statistics of an ordered column."""

from typing import Annotated, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import WILDCARD, Proportion
from spark_profiler.model.results import Bin
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.base import BaseRequest, BaseResult, Convert, subset_property


class Statistics(BaseRequest, frozen=True, tag="statistics"):
    """Minimum, maximum, quantiles and a histogram; for numbers also the mean and the deviation."""

    title = "Statistics"
    usual_id = "StatisticsReq"

    column: ColumnName = WILDCARD
    quantiles: Annotated[tuple[Proportion, ...], Meta(max_length=101)] = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


class Quantile(Struct, frozen=True):
    """The smallest value that at least `probability` of the values do not exceed."""

    probability: float
    value: Value


class StatisticsResult(BaseResult, frozen=True, tag="statistics"):
    """Figures of the finite values. `std_dev` is the population form, as in SSIS.

    Each quantile is a real value whose rank is within `quantile_error` (a share of the values) of the rank
    asked for. The mean is a float, or a Decimal for decimals and for integers that a float would round.
    """

    minimum: Value
    maximum: Value
    mean: Value = None
    std_dev: float | None = None
    quantiles: tuple[Quantile, ...] = ()
    quantile_error: float = 0.0
    histogram: tuple[Bin, ...] = ()

    lowest = subset_property("lowest")
    highest = subset_property("highest")

    def map_values(self, convert: Convert) -> Self:
        return replace(
            self,
            minimum=convert(self.minimum),
            maximum=convert(self.maximum),
            quantiles=tuple(Quantile(q.probability, convert(q.value)) for q in self.quantiles),
            histogram=tuple(Bin(convert(b.lower), convert(b.upper), b.count) for b in self.histogram),
        )
