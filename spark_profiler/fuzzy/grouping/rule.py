"""When two records are duplicates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_profiler.engine.arrays import Mask
from spark_profiler.fuzzy.grouping.comparison import Comparison
from spark_profiler.fuzzy.rows import Weights
from spark_profiler.model.matches import Match


class Rule(NamedTuple):
    """`weights` and `least` similarities are by fuzzy column. `needs_evidence` rules out what chance explains."""

    threshold: float
    weights: Sequence[float]
    least: Sequence[float]
    needs_evidence: bool

    @classmethod
    def given(cls, threshold: float, fuzzy: Sequence[Match], needs_evidence: bool = False) -> "Rule":
        weights, least = [match.weight or 1.0 for match in fuzzy], [match.min_similarity for match in fuzzy]
        return cls(threshold, weights, least, needs_evidence)

    def similarity(self, pairs: Comparison) -> Weights:
        return pairs.similarity(np.array(self.weights))

    def is_met(self, pairs: Comparison) -> Mask:
        """What every member of a group must meet against its canonical record."""
        return (self.similarity(pairs) >= self.threshold) & (pairs.own >= self.least).all(axis=1)

    def is_link(self, pairs: Comparison) -> Mask:
        """What brings two records together in the first place."""
        return self.is_met(pairs) & (pairs.evidence > 0 if self.needs_evidence else True)
