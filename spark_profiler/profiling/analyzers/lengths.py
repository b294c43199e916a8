"""The length distribution."""

from msgspec import Struct

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import WILDCARD
from spark_profiler.profiling.analyzers.base import BaseRequest, BaseResult


class LengthDistribution(BaseRequest, frozen=True, tag="length_distribution"):
    """How many values of a text column have each length."""

    title = "Length Distribution"
    usual_id = "LengthDistReq"

    column: ColumnName = WILDCARD
    ignore_leading_spaces: bool = False
    ignore_trailing_spaces: bool = True


class LengthCount(Struct, frozen=True):
    length: int
    count: int


class LengthResult(BaseResult, frozen=True, tag="length_distribution"):
    min_length: int
    max_length: int
    lengths: tuple[LengthCount, ...]
    ignore_leading_spaces: bool = False
    ignore_trailing_spaces: bool = True


def trimming(options: LengthDistribution) -> str:
    """Name the ends at which spaces do not count. A stored state has its lengths under this name."""
    return ("leading" if options.ignore_leading_spaces else "") + ("trailing" if options.ignore_trailing_spaces else "")
