"""Fits the weights that a lookup's calibration starts from, and shows how the defaults do on the tasks of the fit.

It needs no Spark. Each task is also run with half of its true matches, with a tenth, and with a short reference.
The correction depends on the prior, so after changing that, run it again.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lookup_tasks import tuning_tasks, with_few_matches, with_short_reference

from spark_profiler.fuzzy.flows import Flow
from spark_profiler.fuzzy.lookup.calibration import CORRECTION, PRIOR, Calibration, Choices, improved
from spark_profiler.fuzzy.lookup.confidence import choose_matches
from spark_profiler.fuzzy.lookup.in_process import score_records
from spark_profiler.fuzzy.lookup.pairs import RIVALS, rank_pairs
from spark_profiler.fuzzy.lookup.scoring import Scoring
from spark_profiler.fuzzy.ragged import sums

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from matching import lookup_options, lookup_records

SHARES, MOST_INPUTS, ROUNDS, RIDGE = (1, 0.5, 0.1), 1100, 15, 2e-5
SHORT_SIZES, FULL_TASK = (6, 15, 45), 200  # A task with fewer inputs than this counts for less.
BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9)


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
        _, choices, labels = labelled(task)
        share = np.clip(labels.sum() / choices.inputs, 0.02, 0.98)
        examples.append((choices, share / (1 - share), labels))
    return dict(zip(PRIOR, most_likely(examples, np.zeros(len(PRIOR)), improved), strict=True))


def fit_correction(tasks):
    """Each task first learns as a lookup does, from the weights that are in `PRIOR` now."""
    examples = []
    for task in tasks:
        ranked, choices, labels = labelled(task)
        learnt = Calibration.before_learning(task.scoring, one_to_one=False).learn(ranked)
        examples.append(
            (choices._replace(evidence=learnt.to_correct(ranked)), learnt.share / (1 - learnt.share), labels)
        )
    uncorrected = np.array([name == "log_ratio" for name in CORRECTION], float)
    weights = most_likely(examples, uncorrected, lambda old, slope, curvature: old + np.linalg.solve(curvature, slope))
    return dict(zip(CORRECTION, weights, strict=True))


def labelled(task):
    """The ranked pairs, the choices among them, and each choice's part in its input's true match."""
    ranked = rank_pairs(task.pairs.collect(), RIVALS)
    choices = Choices.among(ranked)
    labels = task.are_right(ranked) * (choices.rows > 0)
    return ranked, choices, labels / sums(choices.owners, labels).clip(min=1)[choices.owners]


def most_likely(examples, weights, step):
    """Take steps of Newton's method. Each example has choices, their prior odds and their labels."""
    for _ in range(ROUNDS):
        derivatives = (
            choices.derivatives(weights, *rest, np.full(choices.inputs, 1 / max(choices.inputs, FULL_TASK)))
            for choices, *rest in examples
        )
        slope, curvature = (np.mean(parts, axis=0) for parts in zip(*derivatives, strict=True))
        weights = step(weights, slope - RIDGE * weights, curvature + RIDGE * np.eye(len(weights)))
    return weights.round(2).tolist()


def print_calibration(title, tasks):
    """Show how often each input's best candidate is right, by its confidence."""
    confidences, right = [], []
    for task in tasks:
        pairs = choose_matches(task.pairs, 0, task.scoring, lookup_options(threshold=0))[0].collect()
        confidences += pairs["confidence"].to_pylist()
        right += list(task.are_right(pairs) / pairs["rows"].to_numpy())
    bands = np.searchsorted(BANDS, confidences, "right") - 1
    counts = np.bincount(bands)
    figures = zip(counts, sums(bands, confidences) / counts, sums(bands, right) / counts, strict=True)
    print(f"{title:<24}" + "".join(f"{count:7,} {stated:4.0%} {found:6.1%} |" for count, stated, found in figures))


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
    given = dict(tuning_tasks())
    tasks = {name: [scored(with_few_matches(task, share)) for share in SHARES] for name, task in given.items()}
    short = [scored(with_short_reference(task, size, size)) for task in given.values() for size in SHORT_SIZES]
    long = [task for by_share in tasks.values() for task in by_share]
    print("PRIOR", fit(long))
    print("CORRECTION", fit_correction([*long, *short]))
    report(tasks)
    print(
        f"Best candidates with a confidence from {BANDS}: their number, their mean confidence, and how many are right"
    )
    for position, share in enumerate(SHARES):
        print_calibration(f"{share:.0%} of the matches left", [by_share[position] for by_share in tasks.values()])
    print_calibration("Short references", short)


if __name__ == "__main__":
    main()
