"""Why two rows are in one group, or are not."""

from collections.abc import Sequence

from msgspec import Struct

from spark_profiler.model.decisions import Decision


class ColumnEvidence(Struct, frozen=True):
    """How two rows compare in one column.

    `similarity` is that of the two values. `weight` is the rule's, and `share` is the column's part in this pair's
    score, which also grows with how much its values say. `evidence` is how far the column moves the score above the
    threshold, or below it. An exact column has the kind `exact`, a similarity of 0 or 1, and none of the other three.
    """

    column: str
    kind: str
    left: str | None
    right: str | None
    similarity: float
    weight: float | None = None
    share: float | None = None
    evidence: float | None = None


class ExplainedRow(Struct, frozen=True):
    """A row's key, the key of its canonical row, and the score against that. The keys are text."""

    key: str
    canonical: str
    score: float
    group_id: str | None = None


class PairFacts(Struct, frozen=True):
    """All that is known of two rows.

    Attributes:
        current_score: What they score today. An earlier run may have given them the `score`, and been kept since.
        decisions: The chain of decisions that settles the pair, if there is one.
        has_other_decisions: Decisions name some row of their groups.
        is_equal: Their records are equal after normalising.
        empty: The keys of those that have nothing to match on.
        numerals_differ: Numbers differ that `Match.numerals` requires to be equal.
        too_unlike: The columns that are below their own least similarity, each with that.
        is_distinct: They were taken for two different things, whatever else they share, which lowered the score.
        distinctions: The differences that the rule has learnt to take for that, in words.
        may_be_chance: What they share is too common to tell them from strangers.
    """

    left: ExplainedRow
    right: ExplainedRow
    columns: Sequence[ColumnEvidence]
    score: float
    threshold: float
    met_in_blocking: bool
    current_score: float
    decisions: Sequence[Decision] = ()
    has_other_decisions: bool = False
    is_equal: bool = False
    empty: Sequence[str] = ()
    numerals_differ: bool = False
    too_unlike: Sequence[tuple[str, float]] = ()
    is_distinct: bool = False
    distinctions: Sequence[str] = ()
    may_be_chance: bool = False

    @property
    def same_group(self) -> bool:
        return self.left.canonical == self.right.canonical
