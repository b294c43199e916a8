"""What to repair."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import check_options
from spark_profiler.model.searches import Dependency


class RepairOptions(Struct, frozen=True):
    """The options of a repair. No `columns` means all but the key."""

    key: Sequence[ColumnName]
    columns: Sequence[ColumnName]
    dependencies: Sequence[Dependency]
    discover: bool
    max_size: Annotated[int, Meta(ge=1, le=3)]
    fill: bool
    min_confidence: Annotated[float, Meta(gt=0.5, le=1)]

    def __post_init__(self) -> None:
        check_options(self)
        if odd := [one for one in self.dependencies if not one.determinant or one.dependent in one.determinant]:
            raise RequestError(f"{odd[0].dependent!r} needs a determinant of other columns; name them.")
