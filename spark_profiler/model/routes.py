"""How a scan got its rows."""

from typing import Literal

from msgspec import Struct


class Route(Struct, frozen=True):
    """How the scans got their rows: `direct` from the files, through a `dataframe`, or `mixed` of the two.

    `reason` says why Spark read any of them.
    """

    name: Literal["direct", "mixed", "dataframe"]
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.name}, since {self.reason}" if self.reason else self.name
