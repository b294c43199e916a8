"""When two records are duplicates, and how `"auto"` learns that from a sample of candidates without labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import logit

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.grouping.comparison import Comparison
from spark_profiler.fuzzy.rows import Weights, first_of_each
from spark_profiler.fuzzy.text import Texts

_USUAL, _LOWEST, _HIGHEST, _PLAIN = 62, 50, 90, 80  # thresholds, in hundredths
_PULL_UP, _PULL_DOWN, _SMOOTHING, _MOST_PER_PLAIN = 0.5, 0.2, 3, 4
_NEAREST, _ROUNDS = 6, 2
_PRIOR_PAIRS, _PRIOR_DUPLICATES, _PRIOR_STRANGERS = 30, 0.9, 0.2
_LEAST_PAIRS, _AGREEING, _NEARLY_ALL = 10, 0.7, 0.95


class Rule(NamedTuple):
    """`weights` and `least` similarities are by fuzzy column. `needs_evidence` rules out what chance explains."""

    threshold: float
    weights: Sequence[float]
    least: Sequence[float]
    needs_evidence: bool

    def similarity(self, pairs: Comparison) -> Weights:
        return pairs.similarity(np.array(self.weights))

    def is_met(self, pairs: Comparison) -> Mask:
        """What every member of a group must meet against its canonical record."""
        return (self.similarity(pairs) >= self.threshold) & (pairs.own >= self.least).all(axis=1)

    def is_link(self, pairs: Comparison) -> Mask:
        """What brings two records together in the first place."""
        return self.is_met(pairs) & (pairs.evidence > 0 if self.needs_evidence else True)


def usual_rule(given: Sequence[float | None], least: Sequence[float]) -> Rule:
    return Rule(_USUAL / 100, [weight or 1.0 for weight in given], least, needs_evidence=True)


def learn(
    owners: Counts, pairs: Comparison, sample: Texts, given: Sequence[float | None], least: Sequence[float]
) -> Rule:
    """`pairs` has each record of the `sample`, the owner, with its candidates. `given` weights are kept."""
    rule, is_given = usual_rule(given, least), np.array([weight is not None for weight in given])
    fixed = rule.weights
    for _ in range(0 if is_given.all() else _ROUNDS):
        weights = _weights(owners, pairs, _with_threshold(owners, pairs, rule))
        rule = rule._replace(weights=np.where(is_given, fixed, weights.round(2)).tolist())
    rule = _with_threshold(owners, pairs, rule)
    is_identifier = _identifiers(pairs, sample, rule) & ~is_given
    return rule._replace(least=np.maximum(least, _AGREEING * is_identifier).tolist())


def _identifiers(pairs: Comparison, sample: Texts, rule: Rule) -> Mask:
    """Columns such as serial numbers, which differ in every record. Duplicates would repeat them now and then."""
    hashes, is_filled = (cells.reshape(-1, sample.width).T for cells in (sample.cell_hashes, sample.cell_sizes > 0))
    distinct = np.array([len(np.unique(column[kept])) for column, kept in zip(hashes, is_filled, strict=True)])
    linked = np.flatnonzero(rule.is_link(pairs))
    filled, differing = pairs.is_filled[linked], (pairs.is_filled & (pairs.agreement < _AGREEING))[linked].sum(axis=0)
    never_agrees = differing >= np.maximum(_LEAST_PAIRS, _NEARLY_ALL * filled.sum(axis=0))
    return never_agrees & (distinct >= _NEARLY_ALL * is_filled.sum(axis=1))


def _with_threshold(owners: Counts, pairs: Comparison, rule: Rule) -> Rule:
    """The valley between the duplicates and the records that are merely alike, with a pull to the usual place.

    Real duplicates include plain ones. Where few pairs are plain, a crowd lower down is something else, such as
    households, and the threshold stays above it.
    """
    similarity = rule.similarity(pairs)
    nearest = first_of_each(owners, -similarity, _NEAREST)
    hundredths = (similarity[nearest][rule._replace(threshold=0).is_link(pairs)[nearest]] * 100).astype(int)
    counts = np.bincount(hundredths.clip(max=99), minlength=100)
    above, density = counts[::-1].cumsum()[::-1], gaussian_filter1d(counts.astype(float), _SMOOTHING)
    is_allowed = above[_LOWEST : _HIGHEST + 1] <= _MOST_PER_PLAIN * (above[_PLAIN] + 2)
    tried: Counts = _LOWEST + np.flatnonzero(is_allowed)
    pull = np.where(tried < _USUAL, _PULL_UP, _PULL_DOWN * _PULL_UP) * ((tried - _USUAL) / 10) ** 2
    return rule._replace(
        threshold=int(tried[np.argmin(np.log(density[tried] + 0.3 + above[_PLAIN] / 3000) + pull)]) / 100
    )


def _weights(owners: Counts, pairs: Comparison, rule: Rule) -> Weights:
    """By the odds ratio of a column's agreement, as Fellegi and Sunter (1969) weigh, but against near strangers."""
    similarity, is_link = rule.similarity(pairs), rule.is_link(pairs)

    def odds(is_kind: Mask, most: int, prior: float) -> Weights:
        some = np.flatnonzero(is_kind)
        some = some[first_of_each(owners[some], -similarity[some], most)]
        agreed, filled = (pairs.agreement * pairs.is_filled)[some].sum(axis=0), pairs.is_filled[some].sum(axis=0)
        return logit(((agreed + prior * _PRIOR_PAIRS) / (filled + _PRIOR_PAIRS)).clip(0.05, 0.95))

    # The root keeps one column from deciding alone.
    weights = np.sqrt((odds(is_link, 3, _PRIOR_DUPLICATES) - odds(~is_link, 1, _PRIOR_STRANGERS)).clip(min=0.3))
    return weights / weights.max()
