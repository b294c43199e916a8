"""How an output is to be written, and what came of it."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import check_options

Mode = Literal["create", "append", "overwrite", "merge"]

NOTE_KEY = "spark_profiler"
"""The key in a column's metadata for a note that says how a result was made. It is true only of those rows."""

_DONE: dict[Mode, str] = {"create": "Wrote", "append": "Appended to", "overwrite": "Wrote", "merge": "Merged into"}


class WriteOptions(Struct, frozen=True):
    """A merge replaces the rows that have the same `key`, and adds the others."""

    mode: Mode = "create"
    key: Sequence[ColumnName] = ()
    partition_by: Sequence[ColumnName] = ()
    guard_formulas: bool = True

    def __post_init__(self) -> None:
        check_options(self)
        if (self.mode == "merge") != bool(self.key):
            raise RequestError("The mode merge and key, the columns that identify a row, go together; give both.")


class Written(Struct, frozen=True):
    """A write is `skipped` if an earlier attempt of the same run has made it, or else for the `reason` given."""

    location: str
    mode: Mode
    skipped: bool = False
    reason: str = ""

    def __str__(self) -> str:
        if self.reason:
            return f"Left {self.location} as it was, since {self.reason}"
        if self.skipped:
            return f"Skipped {self.location}: this run id has written it already"
        return f"{_DONE[self.mode]} {self.location}"
