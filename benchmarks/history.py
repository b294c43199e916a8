"""What storing profiles costs: `to_delta` against a small Delta append, and a history's update against a profile."""

import argparse
import shutil
import tempfile
from collections import defaultdict
from functools import partial
from statistics import median

from common import DATA, describe_machine, timed, tpch, worker_memory

import spark_profiler as sp

_WARM_UPS, _UPDATES_IN_A_ROUND = 3, 3


def lineitem(spark, scale):
    """As Delta, with `shop` for 100 groups that are spread evenly over all files. Later versions are appends."""
    if not (path := DATA / f"lineitem-delta-{scale:g}").exists():
        rows = spark.read.parquet(str(tpch(scale, "lineitem") / "lineitem.parquet"))
        rows.selectExpr("*", "int(l_suppkey % 100) AS shop").write.format("delta").save(str(path))
    spark.sql(f"RESTORE TABLE delta.`{path}` TO VERSION AS OF 0")
    return str(path)


def append(rows, path):
    rows.write.format("delta").mode("append").save(path)


def measure_to_delta(spark, rounds):
    """The profile is of 1,000 rows, and goes to four tables. A first write makes them, and a later one adds to them."""
    rows = spark.read.parquet(str(tpch(1, "lineitem") / "lineitem.parquet")).limit(1000).localCheckpoint()
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(_WARM_UPS + rounds):
            profile = sp.profile(rows)
            works = {
                "small append": partial(append, spark.range(10), f"{folder}/small"),
                "first to_delta": partial(profile.to_delta, f"{folder}/new-{number}"),
                "later to_delta": partial(profile.to_delta, f"{folder}/old"),
            }
            for name, work in works.items():
                times[name].append(timed(work)[0])
    warm = {name: median(seconds[_WARM_UPS:]) for name, seconds in times.items()}
    for name, seconds in warm.items():
        print(f"{name}: {seconds:.2f} s, the time of {seconds / warm['small append']:.1f} small appends", flush=True)


def measure_updates(spark, scale, rounds, with_groups):
    """Each update follows an append of 1% in two files."""
    path = lineitem(spark, scale)
    base = spark.read.format("delta").load(path)
    print(f"{base.count():,} rows")
    new_rows = base.sample(0.01, 0).coalesce(2).localCheckpoint()
    shutil.rmtree(DATA / "history", ignore_errors=True)
    history, times = sp.History(DATA / "history"), defaultdict(list)

    def measure(name, work):
        with worker_memory() as memory:
            seconds, profile = timed(work)
        times[name].append(seconds)
        said = f"{profile.update or ''} Route: {profile.route}. Scans: {profile.run.scans}."
        print(f"  {name}: {seconds:.2f} s, {memory['peak'] >> 20} MiB a worker at most. {said}", flush=True)
        return profile

    def measure_appends(name, count):
        for _ in range(count):
            append(new_rows, path)
            update = measure(name, lambda: history.update(path)).update
            assert update.files_read == 2, update

    measure("first update", lambda: history.update(path))
    measure_appends("update that warms up", _WARM_UPS)
    for _ in range(rounds):
        measure_appends("update", _UPDATES_IN_A_ROUND)
        measure("update without a change", lambda: history.update(path))
        measure("full profile", lambda: sp.profile(path))
        if with_groups:
            measure("100 groups", lambda: sp.profile(path, by="shop"))
    full = median(times["full profile"])
    for name, seconds in times.items():
        print(f"{name}: {median(seconds):.2f} s, {full / median(seconds):.1f} times as fast as a full profile")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=5.1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["to_delta", "updates"])
    parser.add_argument("--groups", action="store_true", help="also profile 100 groups, which takes minutes")
    arguments, spark = parser.parse_args(), sp.session()
    print(describe_machine(spark))
    if arguments.only != "updates":
        measure_to_delta(spark, arguments.rounds)
    if arguments.only != "to_delta":
        measure_updates(spark, arguments.scale, arguments.rounds, arguments.groups)


if __name__ == "__main__":
    main()
