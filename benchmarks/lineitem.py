"""All five profiles of TPC-H lineitem, given as a DataFrame, beside df.summary() in the same session."""

import argparse
import statistics

from common import describe_machine, timed, tpch, worker_memory

import spark_profiler as sp
from spark_profiler.engine.session import get_session


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    spark = get_session(delta=False)
    frame = spark.read.parquet(str(tpch(options.scale) / "lineitem.parquet"))
    # Spark stops Python workers that idle for a minute, as they do during df.summary(). So the profile after
    # it starts new ones, and the next is warm. The JVM is warm for all.
    contenders = {
        "df.summary()": lambda rows: rows.summary().collect(),
        "sp.profile(df), new workers": sp.profile,
        "sp.profile(df)": sp.profile,
        "sp.profile(df, exact=True)": lambda rows: sp.profile(rows, exact=True),
    }
    seconds = {name: [] for name in contenders}
    with worker_memory() as memory:
        for work in contenders.values():
            work(frame.sample(0.1, seed=1))
        for _ in range(options.rounds):  # in turns, so that a noisy spell hits all of them
            for name, work in contenders.items():
                seconds[name].append(timed(lambda work=work: work(frame))[0])

    print(f"lineitem at scale {options.scale:g}: {frame.count():,} rows; {describe_machine(spark)}")
    peer = statistics.median(seconds["df.summary()"])
    for name, times in seconds.items():
        median, each = statistics.median(times), ", ".join(f"{time:.1f}" for time in times)
        print(f"{name:<30}{median:7.1f} s {peer / median:6.1f} times df.summary()   ({each})")
    print(f"Largest Python worker: {memory['peak'] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
