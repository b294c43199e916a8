"""How `"auto"` learns a rule without labels, from sampled records and their candidates.

The threshold tells duplicates from near strangers, the two kinds give the weights, and those give a better threshold.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import logit

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.grouping.comparison import Comparison
from spark_profiler.fuzzy.grouping.rule import Rule
from spark_profiler.fuzzy.rows import Weights, first_of_each, firsts
from spark_profiler.fuzzy.text import Texts
from spark_profiler.model.matches import Match

# Similarities, in hundredths. While the weights are rough, a plain duplicate scores less.
_LOWEST, _USUAL, _WARY, _ROUGHLY_PLAIN, _PLAIN, _HIGHEST = 50, 62, 72, 80, 85, 90
_PULL_UP, _PULL_DOWN, _SMOOTHING, _MOST_PER_PLAIN, _HARMLESS = 0.5, 0.1, 3, 4, 0.01
_NEAREST, _ROUNDS = 6, 2
_PRIOR_PAIRS, _PRIOR_DUPLICATES, _PRIOR_STRANGERS = 30, 0.9, 0.2
_LEAST_PAIRS, _AGREEING, _NEARLY_ALL = 10, 0.7, 0.95

# Neighbours share all of an address, and those who move change all of it. No figure tells those two apart.
_ONE_ADDRESS = 0.75
_ADDRESS = re.compile(
    r"^(?!.*(e.?mail|web|birth|\bip\b|\bmac\b)).*(addr|adres|street|post.?(al|code)|zip|suburb|county|country|province"
    r"|\b(city|town|state|region|house|strasse|straße|plz|ort|stadt|rue|ville|calle|ciudad)\b)"
)


def wary_rule(fuzzy: Sequence[Match]) -> Rule:
    """For a table with nothing to learn from."""
    return Rule.given(_WARY / 100, fuzzy, needs_evidence=True)


def learn(owners: Counts, pairs: Comparison, sample: Texts, fuzzy: Sequence[Match]) -> Rule:
    """`pairs` has each record of the `sample`, the owner, with its candidates. Weights that were given are kept."""
    rule, is_given = wary_rule(fuzzy), np.array([match.weight is not None for match in fuzzy])
    is_address = np.array([bool(_ADDRESS.match(_as_words(match))) for match in fuzzy])
    for _ in range(0 if is_given.all() else _ROUNDS):
        weights = _weights(owners, pairs, _with_threshold(owners, pairs, rule, _ROUGHLY_PLAIN), is_address)
        rule = rule._replace(weights=np.where(is_given, rule.weights, weights.round(2)).tolist())
    rule = _with_threshold(owners, pairs, rule, _PLAIN)
    is_identifier = _identifiers(pairs, sample, rule) & ~is_given
    return rule._replace(least=np.maximum(rule.least, _AGREEING * is_identifier).tolist())


def _as_words(match: Match) -> str:
    return re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", str(match.column)).lower()


def _with_threshold(owners: Counts, pairs: Comparison, rule: Rule, plain_from: int) -> Rule:
    """The valley between the duplicates and the records that are merely alike, with a pull to its usual place.

    Real duplicates include plain ones. Where few pairs are plain, a crowd lower down is something else, such as
    households, and the threshold stays above it.
    """
    similarity = rule.similarity(pairs)
    nearest = first_of_each(owners, -similarity, _NEAREST)
    hundredths = (similarity[nearest][rule._replace(threshold=0).is_link(pairs)[nearest]] * 100).astype(int)
    counts = np.bincount(hundredths.clip(max=99), minlength=100)
    above, density = counts[::-1].cumsum()[::-1], gaussian_filter1d(counts.astype(float), _SMOOTHING)
    plain, harmless = int(above[plain_from]), _HARMLESS * np.count_nonzero(firsts(owners))
    most = _MOST_PER_PLAIN * (plain + 2) + harmless
    tried: Counts = _LOWEST + np.flatnonzero(above[_LOWEST : _HIGHEST + 1] <= most)
    usual = _USUAL + (_WARY - _USUAL) * _PRIOR_PAIRS / (_PRIOR_PAIRS + plain)
    pull = np.where(tried < usual, _PULL_UP, _PULL_DOWN) * ((tried - usual) / 10) ** 2
    noise = 2 + harmless / 8  # a valley among a handful of pairs is none
    return rule._replace(threshold=int(tried[np.argmin(np.log(density[tried] + noise) + pull)]) / 100)


def _weights(owners: Counts, pairs: Comparison, rule: Rule, is_address: Mask) -> Weights:
    """By the odds ratio of a column's agreement, as Fellegi and Sunter (1969) weigh, but against near strangers.

    Columns in which strangers agree together tell one thing, and share a weight.
    """
    similarity, is_link = rule.similarity(pairs), rule.is_link(pairs)

    def nearest(is_kind: Mask, most: int, prior: float) -> tuple[Weights, Weights]:
        """Each column's mean agreement in these pairs, and each pair's deviations from that."""
        some = np.flatnonzero(is_kind)
        some = some[first_of_each(owners[some], -similarity[some], most)]
        agreement, is_filled = pairs.agreement[some], pairs.is_filled[some]
        mean = ((agreement * is_filled).sum(axis=0) + prior * _PRIOR_PAIRS) / (is_filled.sum(axis=0) + _PRIOR_PAIRS)
        return mean.clip(0.05, 0.95), (agreement - mean) * is_filled

    duplicates, _ = nearest(is_link, 3, _PRIOR_DUPLICATES)
    strangers, deviations = nearest(~is_link, 1, _PRIOR_STRANGERS)
    products = deviations.T @ deviations + np.eye(len(strangers)) * _PRIOR_PAIRS / 4
    explained = products.clip(min=0) ** 2 / np.outer(products.diagonal(), products.diagonal())
    sharers = np.maximum(explained, _ONE_ADDRESS * np.outer(is_address, is_address)).sum(axis=1)
    # The root keeps one column from deciding alone.
    weights = np.sqrt((logit(duplicates) - logit(strangers)).clip(min=0.3)) / sharers
    return (weights / weights.max()).clip(min=0.01)


def _identifiers(pairs: Comparison, sample: Texts, rule: Rule) -> Mask:
    """Columns such as serial numbers, which differ in every record. Duplicates would repeat them now and then."""
    hashes = sample.cell_hashes.reshape(-1, sample.width).T
    is_filled = sample.cell_sizes.reshape(-1, sample.width).T > 0
    distinct = np.array([len(np.unique(column[kept])) for column, kept in zip(hashes, is_filled, strict=True)])
    linked = np.flatnonzero(rule.is_link(pairs))
    compared: Mask = pairs.is_filled[linked]
    differing = np.sum(compared & (pairs.agreement[linked] < _AGREEING), axis=0)
    never_agrees = differing >= np.maximum(_LEAST_PAIRS, _NEARLY_ALL * compared.sum(axis=0))
    return never_agrees & (distinct >= _NEARLY_ALL * is_filled.sum(axis=1))
