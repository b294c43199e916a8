"""What a batch costs in `History.append`, early in a series and after thousands of batches.

To append thousands would take hours. So the late series is made to look as if that had been done: it gets a run and a
commit for each, and as many small files as the last compaction would have left.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean, median

from common import describe_machine, timed, tpch

import spark_profiler as sp
from spark_profiler.history.batch_store import is_compaction_due
from spark_profiler.history.store import TIDY_EVERY

_WARM_UPS = 8


def age(spark, folder, batches):
    """Renumber the one batch of a history as the last of so many, and store copies of its run before it."""
    path = f"{folder}/history"
    stored = spark.read.format("delta").load(path).localCheckpoint()
    last = stored.withColumn("sequence", stored.sequence + batches - 1)
    last.write.format("delta").mode("overwrite").save(path)
    compacted = max(filter(is_compaction_due, range(batches)))
    for numbers in (spark.range(0, compacted, 1, 1), spark.range(compacted, batches - 1, 1, batches - compacted)):
        runs = numbers.crossJoin(stored.where("kind = 'run'").drop("sequence").hint("broadcast"))
        # Parquet would store a text that repeats only once.
        runs = runs.withColumnRenamed("id", "sequence").selectExpr(
            "* EXCEPT (profile)", "replace(profile, run_id, uuid()) AS profile"
        )
        runs.write.format("delta").mode("append").save(path)
    log = Path(path, "_delta_log")
    commits = sorted(log.glob("*.json"))
    for version in range(len(commits), batches):
        (log / f"{version:020}.json").write_text(commits[-1].read_text().splitlines()[0] + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="In each batch of lineitem.")
    parser.add_argument("--earlier", type=int, default=5000, help="Batches in the late series.")
    parser.add_argument("--rounds", type=int, default=TIDY_EVERY, help="The default includes one tidying.")
    options = parser.parse_args()
    spark = sp.session()
    print(describe_machine(spark))
    lineitem = spark.read.parquet(str(tpch(1, "lineitem") / "lineitem.parquet"))
    batch = lineitem.limit(options.rows).localCheckpoint()

    def append(folder, number):
        rows = batch.withColumn("l_orderkey", batch.l_orderkey + number * options.rows)
        rows = rows.selectExpr("* EXCEPT (l_comment)", f"concat(l_comment, ' {number:05}') AS l_comment")
        return sp.History(folder).append(rows, name="lineitem", batch_id=number)

    with tempfile.TemporaryDirectory() as early, tempfile.TemporaryDirectory() as late:
        append(late, 0)
        age(spark, late, options.earlier)
        for number in range(1, _WARM_UPS):
            append(early if number % 2 else late, number)
        times = {early: [], late: []}
        for number in range(_WARM_UPS, _WARM_UPS + options.rounds):
            for folder, seconds in times.items():
                seconds.append(timed(partial(append, folder, number))[0])
        for name, seconds in zip(("early", f"after {options.earlier:,}"), times.values(), strict=True):
            print(f"{name}: median {median(seconds):.2f} s, mean {mean(seconds):.2f} s, most {max(seconds):.2f} s")
        for name, work in {
            "a replay": partial(append, late, number),
            "sp.profile of one batch": partial(sp.profile, batch),
            "compare, early": partial(sp.History(early).compare, "lineitem"),
            "compare, late": partial(sp.History(late).compare, "lineitem"),
        }.items():
            print(f"{name}: {median(timed(work)[0] for _ in range(3)):.2f} s", flush=True)
        largest = max(file.stat().st_size for file in Path(early).rglob("kind=batch_total/*.parquet"))
        print(f"a stored total: {largest / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
