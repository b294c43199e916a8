"""fuzzy_lookup on public sets: F1 with its defaults, top-1 accuracy beside TF-IDF, and how true its confidence is."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from common import SHARED
from lookup_tasks import SET_ASIDE, public_task, with_few_matches

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

CHECKED_INPUTS, FEW = 200, 0.2
BANDS = ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 0.9), (0.9, 1.01))


class Outcome(NamedTuple):
    """What became of one input row."""

    similarity: float
    confidence: float
    is_matched: bool
    is_right: bool
    has_match: bool


def outcomes(task, **options):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "input.parquet"), Path(folder, "reference.parquet")
        for path, rows in zip(paths, (task.inputs, task.reference), strict=True):
            columns = [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]
            pq.write_table(pa.table([range(len(rows)), *columns], ["id", *task.columns]), path)
        found = sp.fuzzy_lookup(*paths, task.columns, {"id": "match"}, **options)
        rows = sorted(found.select("id", "match", "_Similarity", "_Confidence").collect())
    return [
        Outcome(*scores, match is not None, match in task.truth[one], bool(task.truth[one]))
        for one, match, *scores in rows
    ]


def f1_of(rows):
    """Over all input rows, so a match for a row that has no true one counts against."""
    return 2 * sum(row.is_right for row in rows) / sum(row.is_matched + row.has_match for row in rows)


def blocking_recall(task):
    """The share of inputs whose match is as good as the best of all pairs."""
    some = task._replace(inputs=task.inputs[:CHECKED_INPUTS])
    blocked, exhaustive = (outcomes(some, threshold=0, exhaustive=mode) for mode in (False, True))
    return statistics.mean(one.similarity >= best.similarity for one, best in zip(blocked, exhaustive, strict=True))


def print_calibration(title, rows):
    print(title)
    for low, high in BANDS:
        if band := [row for row in rows if row.is_matched and low <= row.confidence < high]:
            stated, right = (
                statistics.mean(side) for side in zip(*((r.confidence, r.is_right) for r in band), strict=True)
            )
            print(f"  Confidence from {low:.2f}: {len(band):6,} rows, {stated:.1%} stated, {right:.1%} right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set-aside", action="store_true", help="also the sets that nothing was fitted to")
    parser.add_argument("--blocking", action="store_true", help="also compare with all pairs, which is slow")
    options = parser.parse_args()
    get_session(NO_JARS)
    baselines, autofj, as_given, with_few = json.loads((SHARED / "baselines.json").read_text())["lookup"], [], [], []
    for name in sorted(name for name in baselines if options.set_aside or name not in SET_ASIDE):
        task = public_task(name)
        best = outcomes(task, threshold=0)
        accuracy = statistics.mean(row.is_right for row in best if row.has_match)
        print(
            f"{name:<24}F1 {f1_of(outcomes(task)):.3f}, one to one {f1_of(outcomes(task, one_to_one=True)):.3f}"
            f"   top-1 {accuracy:.3f}, TF-IDF {baselines[name]['scores']['tfidf_3gram']:.3f}"
            + (f"   blocking finds {blocking_recall(task):.1%}" if options.blocking else ""),
            flush=True,
        )
        if name.startswith("autofj"):
            autofj.append(accuracy)
        as_given += best
        with_few += outcomes(with_few_matches(task, FEW), threshold=0)
        sp.release()
    print(f"Mean top-1 of {len(autofj)} AutoFJ sets {statistics.mean(autofj):.3f}")
    print_calibration("The sets as they are", as_given)
    print_calibration(f"With {FEW:.0%} of the true matches left in the reference", with_few)


if __name__ == "__main__":
    main()
