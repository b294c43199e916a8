"""fuzzy_lookup on public sets: F1 with its defaults, top-1 accuracy beside TF-IDF, and what blocking misses."""

import json
import statistics

import pyarrow.parquet as pq
from common import SHARED, timed

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

CHECKED_INPUTS = 200
BANDS = ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 0.9), (0.9, 1.01))


def judged(folder, threshold):
    """For each input row: its confidence, whether it is matched, whether rightly, and whether it has a true match."""
    truth = {tuple(row.values()) for row in pq.read_table(folder / "truth.parquet").to_pylist()}
    on, known = pq.read_schema(folder / "input.parquet").names[1:], {pair[0] for pair in truth}
    found = sp.fuzzy_lookup(folder / "input.parquet", folder / "reference.parquet", on, {"id": "match"}, threshold)
    rows = found.select("id", "match", "_Confidence").collect()
    return [(confidence, match is not None, (one, match) in truth, one in known) for one, match, confidence in rows]


def f1_of(rows):
    """Over all input rows, so a match for a row that has no true one counts against."""
    _, matched, right, matchable = map(sum, zip(*rows, strict=True))
    return 2 * right / (matched + matchable)


def blocking_recall(inputs, reference):
    """The share of inputs whose match is as good as the best of all pairs."""
    on = [name for name in inputs.columns if name not in ("id", "cluster")]
    blocked, exhaustive = (
        dict(sp.fuzzy_lookup(inputs, reference, on, [], 0, exhaustive=mode).select("id", "_Similarity").collect())
        for mode in (False, True)
    )
    return statistics.mean(blocked[row] >= best for row, best in exhaustive.items())


def main():
    spark = get_session(NO_JARS)
    baselines, autofj, everything = json.loads((SHARED / "baselines.json").read_text())["lookup"], [], []
    for folder in sorted((SHARED / "lookup").iterdir()):
        seconds, rows = timed(lambda folder=folder: judged(folder, "auto"))
        by_default, rows = f1_of(rows), judged(folder, 0)
        accuracy = statistics.mean(is_right for _, _, is_right, has_match in rows if has_match)
        baseline = baselines[folder.name]["scores"]["tfidf_3gram"]
        inputs = spark.read.parquet(str(folder / "input.parquet")).orderBy("id").limit(CHECKED_INPUTS)
        recall = blocking_recall(inputs, folder / "reference.parquet")
        print(
            f"{folder.name:<24}F1 {by_default:.3f} in {seconds:4.1f} s   at threshold 0: F1 {f1_of(rows):.3f},"
            f" top-1 {accuracy:.3f}   TF-IDF {baseline:.3f}   blocking finds {recall:.1%}"
        )
        if folder.name.startswith("autofj"):
            autofj.append(accuracy)
        everything += rows
    print(f"Mean on AutoFJ {statistics.mean(autofj):.3f}")
    for low, high in BANDS:
        band = [is_right for confidence, _, is_right, _ in everything if low <= confidence < high]
        print(f"Confidence from {low:.2f}: {len(band):6,} rows, {statistics.mean(band):.1%} right")


if __name__ == "__main__":
    main()
