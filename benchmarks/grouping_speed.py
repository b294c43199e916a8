"""The speed of fuzzy_group with its defaults, on generated tables: small, large, and with 1% new rows.

The large ones are also grouped by Splink, in the same Spark. Install splink>=5 first, or pass --without-splink.
"""

import argparse
import tempfile
from statistics import median

import pyarrow.parquet as pq
from common import describe_machine, pair_f1, timed, worker_memory
from generated import saved, table

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

SMALL_ROWS, SMALL_ROUNDS = 1000, 7


def path_of(kind, rows):
    return saved(f"{kind}-{rows}", lambda: table(kind, rows))


def group(source, path, **options):
    return sp.fuzzy_group(source, pq.read_schema(path).names[1:-1], key="id", **options)


def ours(path, **options):
    groups = group(path, path, **options).select("id", "_key_out").toArrow()
    sp.release()
    return groups


def measured(path, work, *arguments, **options):
    """Seconds from the Parquet file to each row's group as Arrow, and the F1 of those."""
    seconds, groups = timed(lambda: work(*arguments, **options))
    return seconds, pair_f1(pq.read_table(path)["cluster"].to_pylist(), groups.sort_by("id")[1].to_pylist())


def compare_small(spark):
    path = path_of("people", SMALL_ROWS)
    rows = spark.createDataFrame(pq.read_table(path))
    contenders = {
        "profile of the path": lambda: sp.profile(path),
        "profile of a DataFrame": lambda: sp.profile(rows),
        "fuzzy_group": lambda: ours(path),
    }
    rounds = [[timed(work)[0] for work in contenders.values()] for _ in range(SMALL_ROUNDS)]
    for name, seconds in zip(contenders, zip(*rounds, strict=True), strict=True):
        print(f"{SMALL_ROWS:,} people, {name}: {median(seconds):.2f} s", flush=True)


def compare_large(spark, kind, rows, folder):
    """Return the seconds of a full run."""
    path, small = path_of(kind, rows), path_of(kind, rows // 10)
    ours(small)  # This warms the JVM.
    tenth, _ = measured(small, ours, small)
    with worker_memory() as memory:
        seconds, f1 = measured(path, ours, path)
    print(f"{rows:,} {kind}: {seconds:.0f} s, F1 {f1:.3f}, {memory['peak'] >> 20} MB for a worker")
    print(f"  {seconds / tenth:.1f} times the {tenth:.0f} s of a tenth of the rows", flush=True)
    previous = f"{folder}/{kind}"
    group(spark.read.parquet(str(path)).where(f"id < {0.99 * rows}"), path).write.parquet(previous)
    sp.release()
    added, f1 = measured(path, ours, path, previous=previous)
    print(f"  With 1% new rows: {added:.0f} s, {added / seconds:.2f} of a full run, F1 {f1:.3f}", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--kinds", nargs="+", choices=["companies", "people"], default=["companies", "people"])
    parser.add_argument("--without-splink", action="store_true")
    options, settings = parser.parse_args(), {}
    if not options.without_splink:
        from splink.backends.spark import similarity_jar_location
        from splink_peer import clusters

        settings["spark.jars"] = similarity_jar_location()
    spark = get_session(NO_JARS, settings=settings)
    print(describe_machine(spark))
    with tempfile.TemporaryDirectory() as folder:
        spark.sparkContext.setCheckpointDir(folder)
        if not options.without_splink:
            clusters("companies", path_of("companies", 5000), spark)  # This warms the JVM for Splink.
        for kind in options.kinds:
            seconds, path = compare_large(spark, kind, options.rows, folder), path_of(kind, options.rows)
            for name, backend in () if options.without_splink else (("Spark", spark), ("DuckDB", None)):
                theirs, f1 = measured(path, clusters, kind, path, backend)
                print(f"  Splink on {name}: {theirs:.0f} s, {theirs / seconds:.2f} times ours, F1 {f1:.3f}", flush=True)
    compare_small(spark)


if __name__ == "__main__":
    main()
