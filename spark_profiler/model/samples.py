"""What to sample."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import check_options


class Sampling(Struct, frozen=True):
    """Either `n` rows or a `percent` of them."""

    n: Annotated[int, Meta(ge=0, le=2**63 - 1)] | None
    percent: Annotated[float, Meta(ge=0, le=100)] | None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    strata: Sequence[ColumnName] = ()
    key: Sequence[ColumnName] = ()
    per_stratum: bool = False

    def __post_init__(self) -> None:
        check_options(self)
        if (self.n is None) == (self.percent is None):
            raise RequestError("A sample is a number of rows or a percentage; give one of them.")
        if self.strata and self.key:
            raise RequestError("Strata would part the rows of one key; sample by strata or by key.")
        if self.per_stratum and not (self.strata and self.n is not None):
            raise RequestError("per_stratum takes a number of rows from each of the strata; give both.")
