"""What a grouping has settled before it looks at any pair."""

from collections.abc import Sequence
from typing import NamedTuple

from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.packets import Task
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import Kinds


class Plan(NamedTuple):
    """`normalise` turns the matched columns into `exact` and `text`. `shared` has the stand-ins found in each.

    If the rule `is_learnt`, the one here is only where learning starts. `table_width` counts all the table's columns.
    """

    fuzzy: Sequence[Match]
    kinds: Kinds
    shared: Sequence[list[str]]
    normalise: Task
    rule: MatchRule
    is_learnt: bool
    is_exhaustive: bool
    table_width: int

    @property
    def drops_vague_records(self) -> bool:
        """Whether the rows of a half-empty record stay alone if it says too little to join even equal rows."""
        return self.rule.needs_evidence and len(self.fuzzy) > 1
