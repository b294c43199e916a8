"""What a grouping has settled before it looks for pairs. Every way of running one follows the same plan."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import Kinds

MOST_COPIES, MOST_GAPS = 1 << 16, (1 << 7) - 1
"""A record's best row has the most equal rows, and then the fewest missing values. Both are counted only this far."""

NEAR_MISS_SLACK = 0.15
"""A pair that scores this much below the threshold is still worth a person's look."""

_SAMPLED_RECORDS = 5000
_MODULUS, _GOLDEN_STEP = 2_147_483_647, 1_327_217_885


class Plan(NamedTuple):
    """`normalise` turns the matched columns into `exact` and `text`. `shared` has the stand-ins found in each.

    If the rule `is_learnt`, the one here is only where learning starts. `table_width` counts all the table's columns.
    """

    fuzzy: Sequence[Match]
    kinds: Kinds
    shared: Sequence[list[str]]
    normalise: Callable[[Batches], Batches]
    rule: MatchRule
    is_learnt: bool
    is_exhaustive: bool
    table_width: int

    @property
    def drops_vague_records(self) -> bool:
        """Whether the rows of a half-empty record stay alone if it says too little to join even equal rows."""
        return self.rule.needs_evidence and len(self.fuzzy) > 1


def is_sampled(ids: Any, records: int) -> Any:
    """Mark the records that the rule is learnt from, in an array of their ids or in a Spark column of them."""
    return ids % _MODULUS * _GOLDEN_STEP % _MODULUS < _MODULUS * _SAMPLED_RECORDS // max(records, 1)
