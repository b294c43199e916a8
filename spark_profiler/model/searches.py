"""What to search for, and what searches find."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import Ignored, check_options
from spark_profiler.model.results import KeyViolation
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import SourceInfo

SAMPLE_ROWS = 250_000

FollowsFrom = Literal["key", "constant"]


class Search(Struct, frozen=True):
    """The options of a search. No `columns` means all of them."""

    kind: Literal["keys", "dependencies", "relationships"]
    max_size: Annotated[int, Meta(ge=1)] | None
    strength: Annotated[float, Meta(gt=0, le=1)]
    columns: Sequence[ColumnName] = ()
    ignore: Ignored = ()
    exact: bool = False
    sample_rows: Annotated[int, Meta(ge=1)] = SAMPLE_ROWS

    def __post_init__(self) -> None:
        check_options(self)


class Key(Struct, frozen=True):
    """A minimal key. Its `strength` is the number of distinct values over the number of rows."""

    columns: tuple[str, ...]
    strength: float


class Dependency(Struct, frozen=True):
    """A minimal functional dependency.

    Its `strength` is the share of rows that have their determinant's most common dependent value.
    """

    determinant: tuple[str, ...]
    dependent: str
    strength: float


class Relationship(Struct, frozen=True):
    """A likely foreign key. Its figures are exact; that the link was meant is a judgement, of this `confidence`.

    `strength` is the share of rows without a NULL that have a match. The other `orphan_count` rows have the
    values in `orphans`, of which the hundred most common are listed.
    """

    table: str
    columns: tuple[str, ...]
    referenced_table: str
    referenced_columns: tuple[str, ...]
    strength: float
    confidence: float = 1.0
    orphan_count: int = 0
    orphans: tuple[KeyViolation, ...] = ()
    is_optional: bool = False
    is_one_to_one: bool = False


class SearchedTable(Struct, frozen=True):
    """A table that was searched. `types` has the Spark type of each column that was compared."""

    name: str
    source: SourceInfo
    row_count: int
    types: dict[str, str]


class SearchRun(Struct, frozen=True):
    """One execution of a search."""

    run_id: str
    search: Search
    tables: tuple[SearchedTable, ...]
    started_at: datetime
    seconds: float
    scans: int
    profiler_version: str
    route: Route | None = None
