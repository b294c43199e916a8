"""The null ratio."""

from typing import Self

from msgspec.structs import replace

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.results import ValueCount
from spark_profiler.profiling.analyzers.base import BaseRequest, BaseResult, Convert, map_counts, subset_property


class NullRatio(BaseRequest, frozen=True, tag="null_ratio"):
    """Counts of NULL, empty, blank, NaN and infinite values, and likely stand-ins for NULL."""

    title = "Null Ratio"
    usual_id = "NullRatioReq"

    column: ColumnName = WILDCARD


class NullRatioResult(BaseResult, frozen=True, tag="null_ratio"):
    null_count: int
    empty_count: int | None = None
    blank_count: int | None = None
    nan_count: int | None = None
    infinite_count: int | None = None
    stand_ins: tuple[ValueCount, ...] = ()

    empty = subset_property("empty", "empty_count")
    blank = subset_property("blank", "blank_count")
    nan = subset_property("nan", "nan_count")
    infinite = subset_property("infinite", "infinite_count")

    def map_values(self, convert: Convert) -> Self:
        return replace(self, stand_ins=map_counts(self.stand_ins, convert))
