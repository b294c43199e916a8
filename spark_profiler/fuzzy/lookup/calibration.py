"""The odds that a pair is a true match, learnt from the two tables without labels.

The log odds are a weighted sum of the pair's evidence, plus those of an input having a match at all. The weights start
from ones that were fitted to many lookups with known answers, and then follow the tables by the target-decoy method: an
input's candidates without the best one show what it would look like if it had no match. What that method gets
wrong in all lookups alike is then corrected.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.lookup.pairs import RIVALS, numbers_of, owners_of, rank_pairs
from spark_profiler.fuzzy.lookup.scoring import Scoring
from spark_profiler.fuzzy.ragged import Weights, ranks_in_runs, sums

PRIOR = {
    "constant": (-0.91, 0.3),
    "similarity": (14.62, 0.45),
    "crowd": (-9.19, 0.45),
    "is_equal": (1.34, 0.01),
    "contradiction": (0.0, 3.0),
    "information": (2.11, 0.15),
    "unexplained": (1.73, 0.45),
    "lacks_known_word": (-1.52, 0.3),
    "rare_value_agrees": (1.03, 0.3),
    "is_identified": (3.91, 0.3),
    "names_differ": (-2.12, 0.45),
    "conflicts": (-0.88, 0.3),
    "numbers_differ": (-0.79, 0.3),
}
"""Each piece of evidence, with the weight that `benchmarks/lookup_fit.py` fits and how far a table may move it.

`crowd` is how well the input's next candidates score. The others are described in `PairScores`.
"""

CORRECTION = {
    "constant": 1.06,
    "log_ratio": 0.91,
    "high_share": 0.73,
    "has_other_word": -0.78,
    "adds_known_word": -0.38,
    "given_names_differ": -0.7,
}
"""The weights that correct what was learnt, which `benchmarks/lookup_fit.py` fits to the outcome of that learning.

Learning takes weak matches for strangers, most of all if there is a `high_share` of matches. It also takes near
relatives for matches, since a decoy is seldom so near. `log_ratio` is the sum of the evidence under the learnt weights.
"""

_CONTRADICTION = list(PRIOR).index("contradiction")
_USUAL_SIMILARITY, _USUAL_CROWD = 0.6, 0.4  # Measured from these, the evidence moves the constant little.
_CROWD_SHARES = (0.6, 0.2, 0.2)  # The second candidate counts most.
# No rival at all only shows that the reference is short, and a very close one is more likely a duplicate.
_LEAST_CROWD, _MOST_CROWD = 0.3, 0.75

_LEAST_ODDS = 0.55  # The F1 is highest if a pair is taken once its chance is about half of the F1.
_ANOTHER_THINGS_ODDS = 0.4  # These are too low for a match, and give a confidence below 0.3.
_MOST_SHARE = 0.9  # Even if all the inputs seem to have a match, the next one may be a stranger.
_LEAST_LEFT = 0.05  # The share is an estimate, so some of the reference always counts as free.
_LEAST_THRESHOLD, _MOST_THRESHOLD = 0.2, 0.6
_TYPO_SIMILARITY, _SLIGHT_CONTRADICTION = 0.65, 0.1  # One slip in a word of four letters leaves about this much.
_LEAST_REFERENCES, _SHORT_LIST_THRESHOLD, _SHARPNESS = 50, 0.32, 14

_ROUNDS, _SHARE_ROUNDS, _LONGEST_STEP = 12, 60, 3  # A longer step of Newton's method may overshoot.
_PRIOR_INPUTS = 2  # The share starts as if this many inputs had a match, and as many had none.
_FULL_SAMPLE = 500  # More inputs than these move the weights no further.
_LEVELS, _BANDWIDTH, _SURE_LEVEL = np.arange(-3, 12, 0.25), 0.5, 3.5  # These are logarithms of likelihood ratios.
_VALLEY, _LEAST_PEAK = 0.4, 8  # A valley is less than this share of the peaks beside it, which have this many inputs.


class Calibration(NamedTuple):
    """The `weights` of the evidence, the `share` of inputs that have a match, and the least similarity of one.

    When linking one to one, `load` is the number of inputs for each reference record. Otherwise it is 0. A short
    reference has too few strangers to learn the weights from, so a match must also meet a plain `rule` of its own.
    """

    weights: Weights
    share: float
    threshold: float
    load: float = 0.0
    rule: Weights | None = None

    @classmethod
    def before_learning(cls, scoring: Scoring, one_to_one: bool) -> Self:
        weights = np.array([weight for weight, _ in PRIOR.values()])
        if scoring.frequencies.records >= _LEAST_REFERENCES:
            load = scoring.of_inputs.records / scoring.frequencies.records if one_to_one else 0.0
            return cls(weights, 0.5, _MOST_THRESHOLD, load)
        rule = {
            "constant": _SHARPNESS * (_USUAL_SIMILARITY - _SHORT_LIST_THRESHOLD),
            "similarity": _SHARPNESS,
            # A replaced word costs more if no other column can outweigh it.
            "contradiction": -_SHARPNESS * (2 if len(scoring.min_similarities) == 1 else 1),
            "is_identified": _SHARPNESS / 2,
            "names_differ": -_SHARPNESS / 4,
        }
        return cls(weights, 0.5, _SHORT_LIST_THRESHOLD, rule=np.array([rule.get(name, 0) for name in PRIOR]))

    def odds(self, ranked: pa.RecordBatch) -> Weights:
        """Return the odds of each pair against its input having no match, for pairs from `rank_pairs`."""
        # The more of the reference that other inputs take, the fewer strangers are left to be mistaken for a match.
        left = max(1 - self.share * self.load, _LEAST_LEFT)
        ratios = np.exp(_weigh(self.to_correct(ranked), np.array(list(CORRECTION.values()))))
        odds = ratios * self.share / (1 - self.share) / left
        if self.rule is not None:
            odds = np.where(self._meets_rule(ranked) | _is_typo(ranked), odds, odds.clip(max=1))
        return np.where(_is_another_thing(ranked), odds.clip(max=_ANOTHER_THINGS_ODDS), odds)

    def to_correct(self, ranked: pa.RecordBatch) -> Weights:
        """Return a row for each pair of `rank_pairs`, with a column for each piece of evidence in `CORRECTION`."""
        derived = {
            "log_ratio": _weigh(evidence_of(ranked), self.weights),
            "high_share": np.full(len(ranked), self._high_share),
        }
        return _columns_of(ranked, derived, CORRECTION)

    def accepts(self, ranked: pa.RecordBatch, odds: Weights) -> Mask:
        """A pair that differs only by typos is a match, however few of the other inputs have one."""
        similarity = numbers_of(ranked, "similarity")
        is_likely = odds >= self._least_odds if self.rule is None else self._meets_rule(ranked)
        return (similarity == 1) | _is_typo(ranked) | (is_likely & (similarity >= self.threshold))

    @property
    def _high_share(self) -> float:
        """The log odds of an input having a match, as far as they are in its favour."""
        return max(float(np.log(self.share / (1 - self.share))), 0)

    @property
    def _least_odds(self) -> float:
        """The correction for a high share makes no match, or half of the few strangers in such a list would get one."""
        return _LEAST_ODDS * float(np.exp(CORRECTION["high_share"] * self._high_share))

    def _meets_rule(self, ranked: pa.RecordBatch) -> Mask:
        assert self.rule is not None
        return (_weigh(evidence_of(ranked), self.rule) >= 0) & ~_is_another_thing(ranked)

    def learn(self, sample: pa.RecordBatch) -> Self:
        """Learn from all the scored pairs of some inputs, by expectation-maximisation."""
        ranked = rank_pairs(sample, RIVALS)
        targets, decoys = Choices.among(ranked), Choices.among(ranked, skipped=1)
        if self.rule is not None:
            return self._replace(share=round(targets.share_with_match(self.weights), 6))
        # The tables differ from the model in ways that more rows do not average out, so the prior keeps its say.
        spreads = np.array([spread for _, spread in PRIOR.values()])
        firmness, weights = np.diag(max(targets.inputs / _FULL_SAMPLE, 1) / spreads**2), self.weights
        may_match = _are_above_valley(targets.ratios(weights))
        for _ in range(_ROUNDS):
            share = targets.share_with_match(weights)
            chances = targets.chances(weights, share / (1 - share)) * may_match[targets.owners]
            has_match = sums(targets.owners, chances, targets.inputs)
            # Only a true match leaves a fair decoy behind, so doubtful inputs count for little.
            as_decoy = has_match**2
            prior_odds = (has_match.sum() + 1) / ((1 - has_match).sum() + as_decoy.sum() + 1)
            slope, curvature = targets.derivatives(weights, prior_odds, chances, np.ones(targets.inputs))
            of_decoys = decoys.derivatives(weights, prior_odds, np.zeros(len(decoys.owners)), as_decoy)
            slope += of_decoys[0] - firmness @ (weights - self.weights)
            weights = improved(weights, slope, curvature + of_decoys[1] + firmness)

        # Rounding keeps the last digits of sums, which differ between machines, out of the result.
        learnt = self._replace(weights=weights.round(4), share=round(targets.share_with_match(weights), 6))
        accepted = numbers_of(ranked, "similarity")[learnt.odds(ranked) >= learnt._least_odds]
        threshold = np.floor(accepted.min(initial=_MOST_THRESHOLD) * 100 + 1e-9) / 100
        return learnt._replace(threshold=max(float(threshold), _LEAST_THRESHOLD))


class Choices(NamedTuple):
    """The candidates of some `inputs`, each of which chooses one of its own or none: a conditional logit model."""

    evidence: Weights
    rows: Counts
    owners: Counts
    inputs: int

    @classmethod
    def among(cls, ranked: pa.RecordBatch, skipped: int = 0) -> Self:
        """Take the pairs of `rank_pairs`, without the first few of each input. Another thing is nobody's choice."""
        owners = owners_of(ranked, "input_id")
        kept = ranks_in_runs(owners) >= skipped
        rest = ranked.filter(pa.array(kept))
        rows = numbers_of(rest, "rows") * ~_is_another_thing(rest)
        return cls(evidence_of(rest), rows, owners[kept], int(owners[-1]) + 1)

    def chances(self, weights: Weights, prior_odds: float) -> Weights:
        odds = np.exp(_weigh(self.evidence, weights)) * self.rows * prior_odds
        return odds / (1 + sums(self.owners, odds, self.inputs)[self.owners])

    def ratios(self, weights: Weights) -> Weights:
        """Return how much likelier each input's candidates are if it has a match than if it has none."""
        return sums(self.owners, np.exp(_weigh(self.evidence, weights)) * self.rows, self.inputs)

    def share_with_match(self, weights: Weights) -> float:
        """Estimate the share of the inputs that have a match, as the one that their chances give back."""
        ratios, share = self.ratios(weights), 0.5
        for _ in range(_SHARE_ROUNDS):
            matched = (share * ratios / (share * ratios + 1 - share)).sum()
            share = float(matched + _PRIOR_INPUTS) / (self.inputs + 2 * _PRIOR_INPUTS)
        return min(share, _MOST_SHARE)

    def derivatives(
        self, weights: Weights, prior_odds: float, labels: Weights, importance: Weights
    ) -> tuple[Weights, Weights]:
        """Return the slope and the curvature of the log likelihood of these labels. Each input has an importance."""
        chances, of_pairs = self.chances(weights, prior_odds), importance[self.owners]
        by_input = csr_matrix((chances, (self.owners, np.arange(len(chances)))), (self.inputs, len(chances)))
        means = by_input @ self.evidence
        curvature = _sum_of_squares(self.evidence, chances * of_pairs) - _sum_of_squares(means, importance)
        return np.einsum("ij,i", self.evidence, of_pairs * (labels - chances)), curvature


def _sum_of_squares(rows: Weights, weights: Weights) -> Weights:
    """Sum the rows' outer products. On so small a matrix, BLAS would spend longer on its threads than on the work."""
    return np.asarray(np.einsum("ij,ik", rows * weights[:, None], rows))


def _are_above_valley(ratios: Weights) -> Mask:
    """Mark the inputs above a deep valley among the doubtful ratios, or all if there is none.

    Weak matches shade into strong ones, so a crowd that stands apart below them is one of strangers. The decoys may not
    show that, since a mistyped input resembles strangers less than a clean one does.
    """
    scores = np.log(ratios.clip(min=1e-9))
    density = np.exp(-(((_LEVELS[:, None] - scores) / _BANDWIDTH) ** 2) / 2).sum(axis=1)
    lower_peak = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    is_doubtful = (_LEVELS > 0) & (_LEVELS < _SURE_LEVEL)
    depth = np.where(is_doubtful, (density + _VALLEY * _LEAST_PEAK) / lower_peak.clip(min=1e-9), np.inf)
    return (scores > _LEVELS[depth.argmin()]) | (depth.min() > _VALLEY)


def improved(weights: Weights, slope: Weights, curvature: Weights) -> Weights:
    """Take a step of Newton's method. A contradiction may count for nothing, but it never speaks for a pair."""
    step = np.linalg.solve(curvature, slope)
    if (excess := weights[_CONTRADICTION] + step[_CONTRADICTION]) > 0:
        towards_bound = np.linalg.inv(curvature)[_CONTRADICTION]
        step -= towards_bound * excess / towards_bound[_CONTRADICTION]
    return weights + step / max(np.abs(step).max() / _LONGEST_STEP, 1)


def evidence_of(ranked: pa.RecordBatch) -> Weights:
    """Return a row for each pair of `rank_pairs`, with a column for each piece of evidence in `PRIOR`."""
    similarity, owners = numbers_of(ranked, "similarity"), owners_of(ranked, "input_id")
    ranks, crowd = ranks_in_runs(owners), np.zeros(len(ranked))
    above_least = similarity.clip(_LEAST_CROWD, _MOST_CROWD) - _LEAST_CROWD
    for rank, share in enumerate(_CROWD_SHARES, 1):
        crowd += share * sums(owners, above_least * (ranks == rank))[owners]
    derived = {
        "similarity": similarity - _USUAL_SIMILARITY,
        "crowd": crowd + _LEAST_CROWD - _USUAL_CROWD,
        "is_equal": similarity == 1,
    }
    return _columns_of(ranked, derived, PRIOR)


def _columns_of(ranked: pa.RecordBatch, derived: Mapping[str, Weights | Mask], names: Iterable[str]) -> Weights:
    """Return these columns side by side. Each is the `constant`, or one that is `derived`, or one of the pairs."""
    known = {"constant": np.ones(len(ranked)), **derived}
    return np.column_stack([known[name] if name in known else numbers_of(ranked, name) for name in names])


def _weigh(evidence: Weights, weights: Weights) -> Weights:
    """Sum each row by itself, since a product of matrices may round a row differently in another batch."""
    return (evidence * weights).sum(axis=1)


def _is_typo(ranked: pa.RecordBatch) -> Mask:
    is_explained = numbers_of(ranked, "unexplained") == 0
    is_explained &= numbers_of(ranked, "contradiction") < _SLIGHT_CONTRADICTION
    return (numbers_of(ranked, "similarity") >= _TYPO_SIMILARITY) & is_explained & ~_is_another_thing(ranked)


def _is_another_thing(ranked: pa.RecordBatch) -> Mask:
    return numbers_of(ranked, "is_next_door") | numbers_of(ranked, "is_ruled_out")
