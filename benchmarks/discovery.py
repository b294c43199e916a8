"""Keys and dependencies of TPC-H lineitem, beside one groupBy check of a single key in the same session."""

import argparse
import statistics

from common import describe_machine, timed, tpch, work_so_far, worker_memory

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    spark = get_session(NO_JARS, settings={"spark.ui.enabled": "true"})
    path = str(tpch(options.scale) / "lineitem.parquet")
    frame = spark.read.parquet(path)
    contenders = {
        "groupBy of one key": lambda: frame.groupBy("l_orderkey", "l_linenumber").count().where("count > 1").collect(),
        "696 keys, path": lambda: sp.find_keys(path, max_size=3),
        "696 keys, DataFrame": lambda: sp.find_keys(frame, max_size=3),
        "240 dependencies, path": lambda: sp.find_dependencies(path, max_size=1, strength=0.95),
        "240 dependencies, DataFrame": lambda: sp.find_dependencies(frame, max_size=1, strength=0.95),
    }
    seconds, costs = {name: [] for name in contenders}, {}
    with worker_memory() as memory:
        for _ in range(1 + options.rounds):  # in turns, so that a noisy spell hits all of them
            for name, work in contenders.items():
                before, (took, found) = work_so_far(spark), timed(work)
                seconds[name].append(took)
                costs[name] = len(found), work_so_far(spark) - before

    print(f"lineitem at scale {options.scale:g}: {frame.count():,} rows; {describe_machine(spark)}")
    peer = statistics.median(seconds["groupBy of one key"][1:])
    for name, (_, *times) in seconds.items():  # the first round warms up
        median, (results, work) = statistics.median(times), costs[name]
        jobs, shuffled = work["jobs"], work["shuffleWriteBytes"]
        figures = f"{median:6.1f} s {median / peer:5.1f} times {jobs:3} jobs {shuffled / 1e6:6.0f} MB shuffled"
        print(f"{name:<29}{figures} {results:3} results   ({', '.join(f'{one:.1f}' for one in times)})")
    print(f"Largest Python worker: {memory['peak'] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
