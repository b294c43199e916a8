"""Top-1 accuracy of fuzzy_lookup with its defaults on public sets, beside the baseline of trigram TF-IDF."""

import json
import statistics

import pyarrow.parquet as pq
from common import SHARED, timed

import spark_profiler as sp
from spark_profiler.engine.session import get_session

BANDS = ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 0.9), (0.9, 1.01))


def judged(folder):
    """For each input row: its confidence, whether its match is right, and whether it has a right one."""
    truth = {tuple(row.values()) for row in pq.read_table(folder / "truth.parquet").to_pylist()}
    on, known = pq.read_schema(folder / "input.parquet").names[1:], {pair[0] for pair in truth}
    found = sp.fuzzy_lookup(folder / "input.parquet", folder / "reference.parquet", on, {"id": "match"})
    rows = found.select("id", "match", "_Confidence").collect()
    return [(confidence, (one, match) in truth, one in known) for one, match, confidence in rows]


def main():
    get_session(delta=False)
    baselines, autofj, everything = json.loads((SHARED / "baselines.json").read_text())["lookup"], [], []
    for folder in sorted((SHARED / "lookup").iterdir()):
        seconds, rows = timed(lambda folder=folder: judged(folder))
        accuracy = statistics.mean(is_right for _, is_right, has_match in rows if has_match)
        baseline = baselines[folder.name]["scores"]["tfidf_3gram"]
        print(f"{folder.name:<24}{accuracy:.3f}   TF-IDF {baseline:.3f} {seconds:6.1f} s")
        autofj += [accuracy] * folder.name.startswith("autofj")
        everything += rows
    print(f"Mean on AutoFJ {statistics.mean(autofj):.3f}")
    for low, high in BANDS:
        band = [is_right for confidence, is_right, _ in everything if low <= confidence < high]
        print(f"Confidence from {low:.2f}: {len(band):6,} rows, {statistics.mean(band):.1%} right")


if __name__ == "__main__":
    main()
