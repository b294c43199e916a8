"""What scores the pairs of a grouping: the table's frequencies, the kinds of its columns, and a rule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Mask
from spark_profiler.engine.batches import batch_of
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping.comparison import Comparer, ComparisonVectors
from spark_profiler.fuzzy.grouping.distinctions import possible_distinctions
from spark_profiler.fuzzy.grouping.roles import roles_of
from spark_profiler.fuzzy.grouping.rule import AGREEING_IDENTIFIERS, MatchRule, learn_rule
from spark_profiler.fuzzy.ragged import run_starts
from spark_profiler.fuzzy.text import Texts, resize_batches, tokenise_pairs
from spark_profiler.model.grouping import GroupingRule
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import Kinds


class Scorer(NamedTuple):
    """It is small, and travels with the tasks."""

    frequencies: TermFrequencies
    kinds: Kinds
    rule: MatchRule

    def comparer(self, texts: Texts) -> Comparer:
        return Comparer(texts, self.frequencies, self.kinds)

    def compare(self, one_texts: pa.Array, other_texts: pa.Array) -> ComparisonVectors:
        """Compare pairs of records."""
        texts, ones, others = tokenise_pairs(one_texts, other_texts)
        return self.comparer(texts).compare(ones, others)

    def compare_many(self, one_texts: pa.Array, other_texts: pa.Array) -> ComparisonVectors:
        """Compare one or more pairs a piece at a time, so that the words of all of them are never held at once."""
        parts = (self.compare(*piece.columns) for piece in resize_batches(iter([batch_of(one_texts, other_texts)])))
        return ComparisonVectors(*map(np.concatenate, zip(*parts, strict=True)))

    def is_vague(self, texts: pa.Array) -> Mask:
        """Mark the records whose words are so common that even an equal row may be someone else."""
        own = np.arange(len(texts))
        return self.comparer(Texts(texts)).compare(own, own).evidence <= 0

    def learn(self, fuzzy: Sequence[Match], pairs: pa.RecordBatch, compared: ComparisonVectors) -> MatchRule:
        """Learn a rule from the candidate pairs of the sampled records, sorted by `one`, and their comparisons."""
        owners = pairs["one"].to_numpy()
        sample = Texts(pairs["one_text"].take(np.flatnonzero(run_starts(owners))))
        return learn_rule(owners, compared, sample, fuzzy, roles_of(fuzzy, self.kinds))

    def reported_rule(self, fuzzy: Sequence[Match], names: Sequence[str], shared: dict[str, list[str]]) -> GroupingRule:
        """Return the rule as users see it and results store it. `shared` has the stand-ins that were found."""
        rule = self.rule
        columns = zip(names, rule.least, fuzzy, strict=True)
        identifiers = tuple(name for name, least, match in columns if least > match.min_similarity)
        weights = dict(zip(names, rule.weights, strict=True))
        distinctions = tuple((names[one.column], one.name) for one in rule.distinctions)
        learnt = distinctions, rule.least_evidence
        return GroupingRule(
            rule.threshold, weights, identifiers, rule.needs_evidence, shared, tuple(self.kinds), *learnt
        )


def stored_rule(rule: GroupingRule, fuzzy: Sequence[Match]) -> MatchRule:
    """Return the rule that `Scorer.reported_rule` was made from."""
    least = [
        AGREEING_IDENTIFIERS if name in rule.identifiers else match.min_similarity
        for name, match in zip(rule.weights, fuzzy, strict=True)
    ]
    given = MatchRule(rule.threshold, list(rule.weights.values()), least, rule.is_chosen)
    if not rule.is_chosen:
        return given
    names, roles = list(rule.weights), roles_of(fuzzy, rule.column_kinds)
    distinctions = [one for one in possible_distinctions(roles) if (names[one.column], one.name) in rule.distinctions]
    return given._replace(distinctions=distinctions, least_evidence=rule.least_evidence, roles=roles)
