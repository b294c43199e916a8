"""The rule that says when two records are duplicates, and how `"auto"` learns it without labels.

Learning alternates between two steps on a sample of candidate pairs, as expectation maximisation does. The threshold
parts the pairs into matches and non-matches, and those two classes give the weights of the columns.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import logit

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.grouping.changes import find_changes, find_same_people
from spark_profiler.fuzzy.grouping.comparison import ComparisonVectors
from spark_profiler.fuzzy.grouping.distinctions import AGREEING, Distinction, learn_distinctions
from spark_profiler.fuzzy.grouping.roles import ADDRESS_ROLES, CONTACT_ROLES, Role, has_role, moving_columns
from spark_profiler.fuzzy.ragged import Weights, run_starts, top_k
from spark_profiler.fuzzy.text import Texts
from spark_profiler.model.matches import Match

AGREEING_IDENTIFIERS = 0.7
"""The least similarity of two records in a column that was found to be an identifier."""

# Thresholds are similarities in hundredths. The usual one suits most tables that have duplicates, and the cautious
# one a table that has not shown any.
_LOWEST, _USUAL, _CAUTIOUS, _HIGHEST = 50, 62, 72, 90
_CLEAR, _ROUGHLY_CLEAR = 85, 80  # A clear duplicate scores this much, or less while the weights are rough.
_SMOOTHING = 3  # The density of the scores is smoothed over about this many hundredths.
# These pull a threshold that is a tenth away towards the usual one, in nats. Valleys below it are more often real.
_PULL_UP, _PULL_DOWN = 0.5, 0.1
_PULL_OF_KNOWN = 20  # Missing one known duplicate in twenty is as bad as a density that is e times as high.
_MOST_PER_CLEAR = 4  # At least a quarter of a table's duplicates are clear ones.
_HARMLESS = 0.01  # Links for this share of the records need no clear duplicates to bear them out.
_NEAREST = 6  # Only this many pairs of each record count, or one large group would outweigh the table.
_ROUNDS, _EVIDENCE_ROUNDS = 2, 3  # More rounds hardly change the estimates.
_USUAL_LINKS = 0.25  # With this many links for each record, evidence of 0 is even odds.
_MOST_EVIDENCE = 2.5  # Asking for more would hide the few duplicates that a clean table has.
# Each estimate starts from this many imagined pairs, whose duplicates mostly agree and whose non-matches seldom do.
_PRIOR_PAIRS, _PRIOR_DUPLICATES, _PRIOR_NON_MATCHES = 30, 0.9, 0.2
_LEAST_PAIRS, _NEARLY_ALL = 10, 0.95  # An identifier differs in nearly all links, and in at least this many.
# Neighbours share all of an address, and those who move change all of it. No statistic tells those two apart.
_ONE_ADDRESS = 0.75
_CHANGED = 0.25  # A value that has changed keeps this much of its weight, as a missing one does.


class Judgement(NamedTuple):
    """What the methods of `MatchRule` with these names say of some pairs."""

    similarity: Weights
    is_met: Mask
    is_distinct: Mask
    is_link: Mask


class MatchRule(NamedTuple):
    """A threshold on the weighted similarity, with the weight and the `least` similarity of each fuzzy column.

    If it `needs_evidence`, a pair is linked only if its evidence is above `least_evidence`, so that chance does not
    explain it. Records that one of the `distinctions` separates are different things, and score low. The `roles` of
    the columns tell which differences are mere changes, such as a new phone. A rule that was given has none.
    """

    threshold: float
    weights: Sequence[float]
    least: Sequence[float]
    needs_evidence: bool
    distinctions: Sequence[Distinction] = ()
    least_evidence: float = 0.0
    roles: Sequence[Role] = ()

    @classmethod
    def given(cls, threshold: float, fuzzy: Sequence[Match]) -> "MatchRule":
        weights, least = [match.weight or 1.0 for match in fuzzy], [match.min_similarity for match in fuzzy]
        return cls(threshold, weights, least, needs_evidence=False)

    @classmethod
    def cautious(cls, fuzzy: Sequence[Match]) -> "MatchRule":
        """Return the rule for a table that has nothing to learn from."""
        return cls.given(_CAUTIOUS / 100, fuzzy)._replace(needs_evidence=True)

    def judge(self, pairs: ComparisonVectors) -> Judgement:
        """Answer all the questions about some pairs at the cost of one."""
        pairs = pairs._replace(is_distinct=self.is_distinct(pairs))
        if not CONTACT_ROLES.isdisjoint(self.roles):  # Every change is either in such a column or shown by one.
            pairs = pairs._replace(mass=np.where(find_changes(pairs, self.roles), _CHANGED * pairs.mass, pairs.mass))
        similarity = pairs.similarity(np.array(self.weights))
        is_met = (similarity >= self.threshold) & (pairs.own >= self.least).all(axis=1)
        is_link = is_met & (self.evidence(pairs) > self.least_evidence) if self.needs_evidence else is_met
        return Judgement(similarity, is_met, pairs.is_distinct, is_link)

    def similarity(self, pairs: ComparisonVectors) -> Weights:
        return self.judge(pairs).similarity

    def is_distinct(self, pairs: ComparisonVectors) -> Mask:
        """Mark the pairs of different things, whatever else they share."""
        return np.logical_or.reduce([pairs.is_distinct, *(one.separates(pairs) for one in self.distinctions)])

    def evidence(self, pairs: ComparisonVectors) -> Weights:
        """One move changes all the columns of an address, so only the dearest of them counts against a pair."""
        costs = pairs.cost[:, moving_columns(self.roles)]
        return pairs.evidence + costs.sum(axis=1) - costs.max(axis=1, initial=0)

    def is_met(self, pairs: ComparisonVectors) -> Mask:
        """Test what every member of a group must meet against its canonical record."""
        return self.judge(pairs).is_met

    def is_link(self, pairs: ComparisonVectors) -> Mask:
        """Test which pairs may join two clusters."""
        return self.judge(pairs).is_link


def learn_rule(
    owners: Counts, pairs: ComparisonVectors, sample: Texts, fuzzy: Sequence[Match], roles: Sequence[Role]
) -> MatchRule:
    """Learn from the candidate `pairs` of the `sample`'s records, which are their `owners`. Given weights are kept."""
    rule, is_given = MatchRule.cautious(fuzzy), np.array([match.weight is not None for match in fuzzy])
    rule, is_known = rule._replace(roles=roles), find_same_people(pairs, roles)
    for _ in range(0 if is_given.all() else _ROUNDS):
        rule = _fit_distinctions(owners, pairs, rule)
        rough = _fit_threshold(owners, pairs, rule, is_known, _ROUGHLY_CLEAR)
        weights = _fit_weights(owners, pairs, rough, is_known)
        rule = rule._replace(weights=np.where(is_given, rule.weights, weights.round(2)).tolist())
    rule = _fit_threshold(owners, pairs, _fit_distinctions(owners, pairs, rule), is_known, _CLEAR)
    is_identifier = _find_identifiers(pairs, sample, rule) & ~is_given
    rule = _fit_least_evidence(owners, pairs, rule)
    return rule._replace(least=np.maximum(rule.least, np.where(is_identifier, AGREEING_IDENTIFIERS, 0)).tolist())


def _fit_distinctions(owners: Counts, pairs: ComparisonVectors, rule: MatchRule) -> MatchRule:
    is_link = rule._replace(threshold=_USUAL / 100, distinctions=()).is_link(pairs)
    return rule._replace(distinctions=learn_distinctions(owners, pairs, is_link, rule.roles))


def _fit_threshold(
    owners: Counts, pairs: ComparisonVectors, rule: MatchRule, is_known: Mask, clear_from: int
) -> MatchRule:
    """Put the threshold in the valley between the scores of duplicates and those of records that are merely alike.

    Real duplicates include clear ones. If few pairs are clear, a peak of lower scores is something else, such as
    households, and the threshold stays above it. But it goes below a peak of pairs that are known to be duplicates.
    """
    similarity, _, _, may_link = rule._replace(threshold=0).judge(pairs)
    nearest = top_k(owners, -similarity, _NEAREST)
    nearest = nearest[may_link[nearest]]
    hundredths = (similarity[nearest] * 100).astype(int).clip(max=99)
    counts = np.bincount(hundredths, minlength=100)
    known = np.bincount(hundredths[is_known[nearest] & (hundredths >= _LOWEST)], minlength=100)
    # Pairs that differ only by their gaps make a peak of their own, which is no reason to raise the threshold.
    only_lack = (~pairs.is_filled | (pairs.agreement >= AGREEING))[nearest].all(axis=1) & ~is_known[nearest]
    likely = known + np.bincount(hundredths[only_lack & (hundredths >= _USUAL)], minlength=100)
    above, density = counts[::-1].cumsum()[::-1], gaussian_filter1d(counts.astype(float), _SMOOTHING)
    clear = int(above[clear_from] + known[:clear_from].sum())
    harmless = _HARMLESS * np.count_nonzero(run_starts(owners))
    most = _MOST_PER_CLEAR * (clear + 2) + harmless
    tried: Counts = _LOWEST + np.flatnonzero(above[_LOWEST : _HIGHEST + 1] <= most)
    usual = _USUAL + (_CAUTIOUS - _USUAL) * _PRIOR_PAIRS / (_PRIOR_PAIRS + clear)
    pull = np.where(tried < usual, _PULL_UP, _PULL_DOWN) * ((tried - usual) / 10) ** 2
    pull += _PULL_OF_KNOWN * (likely.cumsum() - likely)[tried] / (likely.sum() + _PRIOR_PAIRS)
    noise = 2 + harmless / 8  # A valley among a handful of pairs is chance.
    return rule._replace(threshold=int(tried[np.argmin(np.log(density[tried] + noise) + pull)]) / 100)


def _fit_least_evidence(owners: Counts, pairs: ComparisonVectors, rule: MatchRule) -> MatchRule:
    """Apply Bayes' rule: where duplicates are few, a likeness is more often chance, and needs more evidence.

    Where each record has several, it needs less, since a word is then common because one thing has many records.
    """
    evidence, records = rule.evidence(pairs)[rule.is_met(pairs)], np.count_nonzero(run_starts(owners))

    def links_per_record(least: float) -> float:
        return float(np.sum(evidence > least) + _USUAL_LINKS * _PRIOR_PAIRS) / float(records + _PRIOR_PAIRS)

    least = 0.0
    for _ in range(_EVIDENCE_ROUNDS):  # The links that were chance drop out, and the estimate falls further.
        least = min(max(math.log(_USUAL_LINKS / links_per_record(least)), 0), _MOST_EVIDENCE)
    return rule._replace(least_evidence=round(least - math.log(max(links_per_record(0), 1)), 1))


def _fit_weights(owners: Counts, pairs: ComparisonVectors, rule: MatchRule, is_known: Mask) -> Weights:
    """Weigh each column by the odds ratio of its m and u probabilities (Fellegi and Sunter, 1969).

    Unlike theirs, our u is that of the nearest non-matches. Columns in which those agree together share a weight.
    """
    # The nearest non-matches are often those that a distinction parts, so they are ranked without it.
    similarity, judged = rule._replace(distinctions=()).similarity(pairs), rule._replace(threshold=0).judge(pairs)
    is_link = judged.is_link & ((judged.similarity >= rule.threshold) | (is_known & ~judged.is_distinct))

    def nearest(is_kind: Mask, most: int, prior: float) -> tuple[Weights, Weights]:
        """Each column's mean agreement in these pairs, and each pair's deviations from that."""
        some = np.flatnonzero(is_kind)
        some = some[top_k(owners[some], -similarity[some], most)]
        agreement, is_filled = pairs.agreement[some], pairs.is_filled[some]
        mean = ((agreement * is_filled).sum(axis=0) + prior * _PRIOR_PAIRS) / (is_filled.sum(axis=0) + _PRIOR_PAIRS)
        return mean.clip(0.05, 0.95), (agreement - mean) * is_filled

    duplicates, _ = nearest(is_link, 3, _PRIOR_DUPLICATES)
    non_matches, deviations = nearest(~is_link, 1, _PRIOR_NON_MATCHES)
    products = deviations.T @ deviations + np.eye(len(non_matches)) * _PRIOR_PAIRS / 4
    explained = products.clip(min=0) ** 2 / np.outer(products.diagonal(), products.diagonal())
    is_address = has_role(rule.roles, *ADDRESS_ROLES)
    sharers = np.maximum(explained, _ONE_ADDRESS * np.outer(is_address, is_address)).sum(axis=1)
    # The root keeps one column from deciding alone.
    weights = np.sqrt((logit(duplicates) - logit(non_matches)).clip(min=0.3)) / sharers
    return (weights / weights.max()).clip(min=0.01)


def _find_identifiers(pairs: ComparisonVectors, sample: Texts, rule: MatchRule) -> Mask:
    """Find columns such as serial numbers, which differ in every record. Duplicates would repeat some values."""
    hashes = sample.cell_hashes.reshape(-1, sample.width).T
    is_filled = sample.cell_sizes.reshape(-1, sample.width).T > 0
    distinct = np.array([len(np.unique(column[kept])) for column, kept in zip(hashes, is_filled, strict=True)])
    linked = np.flatnonzero(rule.is_link(pairs))
    compared: Mask = pairs.is_filled[linked]
    differing = np.sum(compared & (pairs.agreement[linked] < AGREEING_IDENTIFIERS), axis=0)
    never_agrees = differing >= np.maximum(_LEAST_PAIRS, _NEARLY_ALL * compared.sum(axis=0))
    return never_agrees & (distinct >= _NEARLY_ALL * is_filled.sum(axis=1))
