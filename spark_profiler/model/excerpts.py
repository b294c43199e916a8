"""A few rows as text, to be looked at."""

from collections.abc import Sequence

from msgspec import Struct

from spark_profiler.model.columns import ColumnType
from spark_profiler.model.wording import pluralise

Texts = Sequence[str | None]


class Field(Struct, frozen=True):
    name: str
    type: ColumnType
    masked: bool = False


class Excerpt(Struct, frozen=True):
    """The first of `total` rows, or of more than these if that is None. The table has `width` columns."""

    fields: Sequence[Field]
    rows: Sequence[Texts]
    total: int | None
    width: int

    @property
    def extent(self) -> str:
        count = len(self.rows)
        rows = pluralise(count, "row")
        if self.total != count:
            rows = f"The first {rows}" + (f" of {self.total:,}" if self.total else "; there are more")
        if self.width > len(self.fields):
            rows += f", with {len(self.fields):,} of the {self.width:,} columns"
        return f"{rows}."
