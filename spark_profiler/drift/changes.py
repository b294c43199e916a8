"""What a comparison finds."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from spark_profiler.model.wording import pluralise
from spark_profiler.profiling.profiles import TableProfile

ChangeKind = Literal[
    "schema",
    "row_count",
    "nulls",
    "missing_values",
    "new_values",
    "vanished_values",
    "format",
    "scale",
    "distribution",
    "lengths",
    "key",
    "dependency",
    "inclusion",
]


class Change(Struct, frozen=True):
    """`importance`, from 0 to 1, is a judgement, only for ranking. A change of the whole table has no `column`."""

    kind: ChangeKind
    column: str
    summary: str
    importance: float
    table: str = ""


class Bucket(Struct, frozen=True, array_like=True):
    """A value or a range, and its rows on each side. None is a value that a profile does not list."""

    label: str
    before: int | None
    after: int | None


class Shift(Struct, frozen=True):
    """How far a column's distribution moved, whether by chance or not. `ks` is the least that the profiles prove.

    The `shares` are out of the `totals`, which have no NULLs.
    """

    column: str
    psi: float | None
    ks: float | None
    shares: tuple[Bucket, ...] = ()
    totals: tuple[int, int] = (0, 0)
    is_of_new_rows: bool = False


class ComparedTable(Struct, frozen=True):
    """With `added_rows`, the table only grew, and the shifts are those of the new rows against the old."""

    before: TableProfile
    after: TableProfile
    shifts: tuple[Shift, ...]
    added_rows: int | None = None


class TrendPoint(Struct, frozen=True):
    """One run of a history, with the metrics that make trends: by column, its null ratio, distinct count and mean."""

    started_at: datetime | None
    version: int | None
    row_count: int | None
    columns: dict[str, tuple[float | None, int | None, float | None]]


class ComparisonRun(Struct, frozen=True):
    """The most important change first. `moments` are of a history, the oldest first."""

    run_id: str
    tables: tuple[ComparedTable, ...]
    changes: tuple[Change, ...]
    started_at: datetime
    seconds: float
    profiler_version: str
    moments: tuple[TrendPoint, ...] = ()

    @property
    def headline(self) -> str:
        return pluralise(len(self.changes), "change") if self.changes else "No change beyond chance"
