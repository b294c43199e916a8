"""Top-1 accuracy of fuzzy_lookup with its defaults on public sets, beside TF-IDF, and what blocking misses."""

import json
import statistics

import pyarrow.parquet as pq
from common import SHARED, timed

import spark_profiler as sp
from spark_profiler.engine.session import get_session

CHECKED_INPUTS = 200
BANDS = ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 0.9), (0.9, 1.01))


def judged(folder):
    """For each input row: its confidence, whether its match is right, and whether it has a right one."""
    truth = {tuple(row.values()) for row in pq.read_table(folder / "truth.parquet").to_pylist()}
    on, known = pq.read_schema(folder / "input.parquet").names[1:], {pair[0] for pair in truth}
    found = sp.fuzzy_lookup(folder / "input.parquet", folder / "reference.parquet", on, {"id": "match"})
    rows = found.select("id", "match", "_Confidence").collect()
    return [(confidence, (one, match) in truth, one in known) for one, match, confidence in rows]


def blocking_recall(inputs, reference):
    """The share of inputs whose match is as good as the best of all pairs."""
    on = [name for name in inputs.columns if name not in ("id", "cluster")]
    blocked, exhaustive = (
        dict(sp.fuzzy_lookup(inputs, reference, on, [], exhaustive=mode).select("id", "_Similarity").collect())
        for mode in (False, True)
    )
    return statistics.mean(blocked[row] >= best for row, best in exhaustive.items())


def main():
    spark = get_session(delta=False)
    baselines, autofj, everything = json.loads((SHARED / "baselines.json").read_text())["lookup"], [], []
    for folder in sorted((SHARED / "lookup").iterdir()):
        seconds, rows = timed(lambda folder=folder: judged(folder))
        accuracy = statistics.mean(is_right for _, is_right, has_match in rows if has_match)
        baseline = baselines[folder.name]["scores"]["tfidf_3gram"]
        inputs = spark.read.parquet(str(folder / "input.parquet")).orderBy("id").limit(CHECKED_INPUTS)
        recall = blocking_recall(inputs, folder / "reference.parquet")
        print(f"{folder.name:<24}{accuracy:.3f}   TF-IDF {baseline:.3f} {seconds:6.1f} s   blocking finds {recall:.1%}")
        autofj += [accuracy] * folder.name.startswith("autofj")
        everything += rows
    print(f"Mean on AutoFJ {statistics.mean(autofj):.3f}")
    for low, high in BANDS:
        band = [is_right for confidence, is_right, _ in everything if low <= confidence < high]
        print(f"Confidence from {low:.2f}: {len(band):6,} rows, {statistics.mean(band):.1%} right")


if __name__ == "__main__":
    main()
