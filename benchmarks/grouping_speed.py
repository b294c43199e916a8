"""fuzzy_group with its defaults beside Splink, on generated tables, in one Spark. Install splink>=5 first."""

import argparse
import tempfile

import pyarrow.parquet as pq
import splink_peer
from common import describe_machine, pair_f1, timed, worker_memory
from generated import saved, table
from splink.backends.spark import similarity_jar_location

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session


def ours(kind, path, spark):
    groups = sp.fuzzy_group(path, pq.read_schema(path).names[1:-1], key="id").select("id", "_key_out").toArrow()
    sp.release()
    return groups


def measured(group, kind, rows, spark):
    """Seconds from the Parquet file to each row's group as Arrow, and the F1 of those."""
    path = saved(f"{kind}-{rows}", lambda: table(kind, rows))
    seconds, groups = timed(lambda: group(kind, path, spark))
    return seconds, pair_f1(pq.read_table(path)["cluster"].to_pylist(), groups.sort_by("id")[1].to_pylist())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    spark = get_session(NO_JARS, settings={"spark.jars": similarity_jar_location()})
    print(describe_machine(spark))
    with tempfile.TemporaryDirectory() as folder:
        spark.sparkContext.setCheckpointDir(folder)
        for group in (ours, splink_peer.clusters):  # warms the JVM for both
            measured(group, "companies", 5000, spark)
        for kind in ("companies", "people"):
            tenth, _ = measured(ours, kind, rows // 10, spark)
            with worker_memory() as memory:
                seconds, f1 = measured(ours, kind, rows, spark)
            print(f"{rows:,} {kind}: {seconds:.0f} s, F1 {f1:.3f}, {memory['peak'] >> 20} MB for a worker")
            print(f"  {seconds / tenth:.1f} times the {tenth:.0f} s of a tenth of the rows")
            for name, backend in (("Spark", spark), ("DuckDB", None)):
                theirs, f1 = measured(splink_peer.clusters, kind, rows, backend)
                print(f"  Splink on {name}: {theirs:.0f} s, {theirs / seconds:.2f} times ours, F1 {f1:.3f}", flush=True)


if __name__ == "__main__":
    main()
