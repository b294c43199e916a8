"""Fits the weights that a lookup's calibration starts from, and shows how the defaults do on the tasks of the fit.

It needs no Spark. Each task is also run with half of its true matches, and with a tenth.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lookup_tasks import tuning_tasks, with_few_matches

from spark_profiler.fuzzy.flows import Flow
from spark_profiler.fuzzy.lookup.calibration import PRIOR, Choices, improved
from spark_profiler.fuzzy.lookup.confidence import choose_matches
from spark_profiler.fuzzy.lookup.in_process import score_records
from spark_profiler.fuzzy.lookup.pairs import RIVALS, rank_pairs
from spark_profiler.fuzzy.lookup.scoring import Scoring
from spark_profiler.fuzzy.ragged import sums

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from matching import lookup_options, lookup_records

SHARES, MOST_INPUTS, ROUNDS, RIDGE = (1, 0.5, 0.1), 1100, 15, 2e-5


class Scored(NamedTuple):
    """A task's scored pairs, and the signatures of its true ones."""

    pairs: Flow
    scoring: Scoring
    truth: set[tuple[bytes, bytes]]

    def are_right(self, pairs):
        ends = zip(pairs["input"].to_pylist(), pairs["reference"].to_pylist(), strict=True)
        return np.array([pair in self.truth for pair in ends], bool)


def scored(task):
    probes, references, (ours, theirs), on, kinds = lookup_records(
        task.inputs[:MOST_INPUTS], task.reference, task.columns
    )
    truth = {(one, theirs[other]) for one, others in zip(ours, task.truth, strict=False) for other in others}
    return Scored(*score_records(probes, references, kinds, on, lookup_options()), truth)


def fit(tasks):
    """Each task counts the same, and its true share of inputs with a match is given."""
    examples = []
    for task in tasks:
        ranked = rank_pairs(task.pairs.collect(), RIVALS)
        choices = Choices.among(ranked)
        labels = task.are_right(ranked) * (choices.rows > 0)
        labels = labels / sums(choices.owners, labels).clip(min=1)[choices.owners]
        share = np.clip(labels.sum() / choices.inputs, 0.02, 0.98)
        examples.append(
            (choices, share / (1 - share), labels, np.full(choices.inputs, 1 / choices.inputs / len(tasks)))
        )
    weights = np.zeros(len(PRIOR))
    for _ in range(ROUNDS):
        slopes, curvatures = zip(*(choices.derivatives(weights, *rest) for choices, *rest in examples), strict=True)
        weights = improved(weights, sum(slopes) - RIDGE * weights, sum(curvatures) + RIDGE * np.eye(len(weights)))
    return dict(zip(PRIOR, weights.round(2).tolist(), strict=True))


def judged(task, one_to_one=False):
    """The F1 under the defaults, and of the matches with a confidence from 0.9 up, those that are right and all."""
    pairs = choose_matches(task.pairs, 0, task.scoring, lookup_options(one_to_one=one_to_one))[0].collect()
    # Of equal reference rows, only one is the true match.
    right, is_sure = task.are_right(pairs) / pairs["rows"].to_numpy(), pairs["confidence"].to_numpy() >= 0.9
    return 2 * right.sum() / (len(pairs) + len({one for one, _ in task.truth})), right[is_sure].sum(), is_sure.sum()


def report(tasks):
    print(f"{'Matches left':<24}" + "".join(f"{share:<20.0%}" for share in SHARES) + "One to one")
    figures = np.array([[judged(task) for task in by_share] for by_share in tasks.values()])
    for (name, by_share), row in zip(tasks.items(), figures, strict=True):
        cells = (f"{f1:.3f} {right:4.0f}/{sure:<4.0f}     " for f1, right, sure in row)
        print(f"{name:<24}{''.join(cells)}{judged(by_share[0], one_to_one=True)[0]:.3f}")
    for share, (f1, right, sure) in zip(SHARES, figures.mean(axis=0), strict=True):
        print(f"With {share:.0%} of the matches left: mean F1 {f1:.3f}, and {right / sure:.1%} right from 0.9 up")


def main():
    tasks = {name: [scored(with_few_matches(task, share)) for share in SHARES] for name, task in tuning_tasks()}
    print(fit([task for by_share in tasks.values() for task in by_share]))
    report(tasks)


if __name__ == "__main__":
    main()
