"""How a scan got its rows."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct


class Route(Struct, frozen=True):
    """How the scans got their rows: `direct` from the files, through a `dataframe`, or `mixed` of the two.

    `reason` says why Spark read any of them.
    """

    name: Literal["direct", "mixed", "dataframe"]
    reason: str = ""

    @classmethod
    def of_all(cls, routes: "Sequence[Route]") -> "Route":
        """One route for several scans, with all their reasons."""
        names, reasons = {route.name for route in routes}, dict.fromkeys(route.reason for route in routes)
        return cls(names.pop() if len(names) == 1 else "mixed", "; and ".join(filter(None, reasons)))

    def __str__(self) -> str:
        return f"{self.name}, since {self.reason}" if self.reason else self.name
