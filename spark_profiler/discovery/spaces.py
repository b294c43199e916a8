"""The candidates that a search may have to try, and the limits on their number."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from spark_profiler.discovery.column_sets import ColumnSet
from spark_profiler.discovery.partitions import KEY
from spark_profiler.model.errors import RequestError

# An exact search skips most of its candidates unseen. Below strength 1 they are measured one by one.
# The driver holds a level's determinants.
MOST_EXACT, MOST_MEASURED, MOST_DETERMINANTS, MOST_RESULTS = 10**10, 5 * 10**7, 5 * 10**6, 10**6

Step = Callable[[str], None]
"""Reports what a search is doing, and raises once its time is up. It is called often."""


class Space(NamedTuple):
    """Determinants are the `named` columns with up to `most` of the `free` ones, and are never empty unless
    `from_empty`. `dependents` is (KEY,) in a search for keys.
    """

    free: ColumnSet
    most: int
    dependents: tuple[int, ...] = (KEY,)
    named: ColumnSet = 0
    from_empty: bool = False

    @property
    def size(self) -> int:
        def determinants(free: int) -> int:
            sets = sum(math.comb(free, size) for size in range(min(self.most, free) + 1))
            return sets - (not self.named and not self.from_empty)

        free = self.free.bit_count()
        inside = sum(dependent != KEY and self.free >> dependent & 1 for dependent in self.dependents)
        return inside * determinants(max(free - 1, 0)) + (len(self.dependents) - inside) * determinants(free)

    @property
    def most_measured(self) -> int:
        return min(MOST_MEASURED, MOST_DETERMINANTS * max(len(self.dependents), 1))

    def refuse_above(self, limit: int, search: str, advice: str) -> None:
        if (size := self.size) > limit:
            number = f"{size:,}" if size < 10**15 else f"about 10^{round(math.log10(size))}"
            raise RequestError(f"{search} has {number} candidates, and the limit is {limit:,}; {advice}.")


def allowed_errors(rows: int, strength: float) -> int:
    """The strength counts as the decimal that was typed: 19 rows of 20 reach 0.95."""
    return math.floor(rows * (1 - Fraction(str(strength))))


def refuse_many(results: int) -> None:
    if results > MOST_RESULTS:
        raise RequestError(
            f"Over {MOST_RESULTS:,} candidates hold on the rows tried so far; lower max_size, or name fewer columns."
        )
