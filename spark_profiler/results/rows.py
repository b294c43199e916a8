"""The results that are several DataFrames."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Routed(NamedTuple):
    """The rows that go on, and those that were redirected. Each input row is in one of them."""

    rows: "DataFrame"
    errors: "DataFrame"


class Matched(NamedTuple):
    """The rows of an exact lookup. `unmatched` is empty unless `no_match` or `on_conflict` is "redirect"."""

    matched: "DataFrame"
    unmatched: "DataFrame"


class Branches(dict[str, "DataFrame"]):
    """Each condition's rows under its name, then the default output's. Those that were redirected are in `errors`."""

    def __init__(self, outputs: Mapping[str, "DataFrame"], errors: "DataFrame") -> None:
        super().__init__(outputs)
        self.errors = errors


class Repaired(NamedTuple):
    """Every row of the source, and a line for each cell that was changed or might be."""

    table: "DataFrame"
    changes: "DataFrame"


class Sample(tuple["DataFrame", "DataFrame"]):
    """The pair of `selected` and `unselected` rows, the `seed` that draws them again, and the number of all."""

    selected: "DataFrame"
    unselected: "DataFrame"
    seed: int
    source_rows: int

    def __new__(cls, selected: "DataFrame", unselected: "DataFrame", seed: int, source_rows: int) -> Self:
        sample = super().__new__(cls, (selected, unselected))
        sample.selected, sample.unselected, sample.seed = selected, unselected, seed
        sample.source_rows = source_rows
        return sample
