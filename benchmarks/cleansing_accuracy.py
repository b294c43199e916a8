"""Accuracy of `cleanse` on misspellings, and of `repair` on dirty and on clean tables.

python benchmarks/cleansing_accuracy.py [NAME ...]
"""

import sys
from functools import reduce
from operator import add

from common import SHARED, timed
from pyspark.sql import functions as F
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

SETS = SHARED / "cleansing"


def misspellings(spark):
    words = sp.Domain("Words", reference=sp.ReferenceTable(SETS / "misspellings/domain.parquet", "value"))
    found = sp.cleanse(SETS / "misspellings/pairs.parquet", sp.KnowledgeBase([words]), {"wrong": "Words"})
    pairs = found.toPandas()
    edits = cpdist(pairs["wrong"].tolist(), pairs["right"].tolist(), scorer=OSA.distance)
    for least in (1, 2, 3):
        some = pairs[edits >= least]
        offered = some["wrong_Suggestion"].fillna(some["wrong_Output"])
        is_right, is_corrected = offered == some["right"], some["wrong_Status"] == "Corrected"
        print(
            f"misspellings, {least} or more edits ({len(some):,}): top-1 {is_right.mean():.3f},"
            f" corrected {is_corrected.mean():.3f}, precision {is_right[is_corrected].mean():.3f}"
        )


def dirty(spark, name):
    before, truth = (spark.read.parquet(str(SETS / name / f"{kind}.parquet")) for kind in ("dirty", "clean"))
    key, *columns = before.columns
    seconds, (after, _) = timed(lambda: sp.repair(before, key=key))
    rows = before.alias("b").join(after.alias("a"), key).join(truth.alias("t"), key)

    def cells(test):
        return F.sum(reduce(add, (test(*(F.col(f"{side}.{c}") for side in "bat")).cast("int") for c in columns)))

    ((changed, mended, wrong),) = rows.agg(
        cells(lambda b, a, t: ~b.eqNullSafe(a)),
        cells(lambda b, a, t: ~b.eqNullSafe(a) & a.eqNullSafe(t)),
        cells(lambda b, a, t: ~b.eqNullSafe(t)),
    ).collect()
    score = 2 * mended / (changed + wrong)
    print(f"{name}: F1 {score:.3f}; {changed} changed, {mended} rightly, of {wrong} wrong; {seconds:.0f} s")


def clean(spark, name, files):
    cells = applied = suggested = 0
    for file in files:
        table, changes = sp.repair(file)
        statuses = dict(changes.groupBy("status").count().collect())
        cells += table.count() * len(table.columns)
        applied, suggested = applied + statuses.get("applied", 0), suggested + statuses.get("suggested", 0)
        sp.release()
    print(f"{name}: {applied} of {cells:,} cells changed ({applied / cells:.5%}), {suggested} suggested")


def main(wanted):
    spark = get_session(NO_JARS)
    runs = {"misspellings": lambda: misspellings(spark)}
    for name in ("hospital", "flights", "rayyan"):
        runs[name] = lambda name=name: (
            dirty(spark, name),
            clean(spark, f"{name}, clean", [SETS / name / "clean.parquet"]),
        )
    for lake in sorted((SHARED / "lakes").iterdir()):
        runs[lake.name] = lambda lake=lake: clean(spark, lake.name, sorted(lake.glob("*.parquet")))
    for folder in sorted(path for path in (SHARED / "ssis").iterdir() if any(path.glob("*.parquet"))):
        runs[folder.name] = lambda folder=folder: clean(spark, folder.name, sorted(folder.glob("*.parquet")))
    for name in wanted or runs:
        runs[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
