"""One profiler on one Parquet table, in a process of its own:  contenders.py NAME PATH ROUNDS

It prints "ready" after a warm-up, and then the seconds of each round, which opens the table anew.
"""

import os
import sys
import time
from pathlib import Path

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
HEAP = os.environ.get("BENCHMARK_HEAP", "4g")
DEEQU = "com.amazon.deequ:deequ:2.0.7-spark-3.5"
_ENOUGH_SECONDS = 30


def our_spark(**more):
    from spark_profiler.engine.jars import NO_JARS
    from spark_profiler.engine.session import get_session

    return get_session(NO_JARS, settings={"spark.driver.memory": HEAP, **more})


def their_spark(**more):
    """With the settings that ours has."""
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.master": f"local[{CORES}]",
        "spark.driver.memory": HEAP,
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.sql.shuffle.partitions": str(4 * CORES),
        "spark.ui.enabled": "false",
    }
    return SparkSession.builder.config(
        map=settings | {name.replace("_", "."): v for name, v in more.items()}
    ).getOrCreate()


def on_frames(spark, work):
    def run(path, is_warm_up):
        frame = spark.read.parquet(str(min(Path(path).glob("*.parquet"), default=path)) if is_warm_up else path)
        work(frame.limit(2_000_000 // len(frame.columns) ** 2 + 10).repartition(CORES) if is_warm_up else frame)

    return run


def path():
    import spark_profiler as sp

    our_spark()
    return lambda table, _: sp.profile(table)


def dataframe():
    import spark_profiler as sp

    # A DataFrame that only reads files would take the direct route, as the path does.
    return on_frames(our_spark(), lambda frame: sp.profile(frame.where("spark_partition_id() >= 0")))


def exact():
    import spark_profiler as sp

    our_spark()
    return lambda table, is_warm_up: sp.profile(table, exact=not is_warm_up)


def keys():
    import spark_profiler as sp

    our_spark()
    return lambda table, is_warm_up: sp.find_keys(table, max_size=3, columns=["l_tax"] if is_warm_up else ())


def suggest():
    """It profiles, searches for a key and checks its rules, so it has the memory of all three."""
    import spark_profiler as sp

    our_spark()
    return lambda table, is_warm_up: sp.profile(table, sp.NullRatio("l_tax")) if is_warm_up else sp.suggest(table)


def summary():
    return on_frames(our_spark(), lambda frame: frame.summary().collect())


def duckdb():
    import duckdb

    connection = duckdb.connect(config={"threads": CORES, "autoinstall_known_extensions": False})

    def run(table, _):
        files = f"{table}/*.parquet" if Path(table).is_dir() else table
        connection.read_parquet(files).query("source", "SUMMARIZE source").fetchall()

    return run


def deequ():
    spark = their_spark(spark_jars_packages=DEEQU, spark_jars_excludes="net.sourceforge.f2j:arpack_combined_all")
    return on_frames(
        spark, lambda frame: spark._jvm.com.amazon.deequ.profiles.ColumnProfilerRunner().onData(frame._jdf).run()
    )


def ydata():
    from ydata_profiling import ProfileReport

    return on_frames(
        their_spark(), lambda frame: ProfileReport(frame, minimal=True, progress_bar=False).get_description()
    )


def whylogs():
    from whylogs.api.pyspark.experimental import collect_dataset_profile_view

    return on_frames(their_spark(), collect_dataset_profile_view)


if __name__ == "__main__":
    name, table, rounds = sys.argv[1:]
    sys.path.remove(str(Path(__file__).parent))  # or our files might hide a peer's
    run, total = globals()[name](), 0
    run(table, True)
    print("ready", flush=True)
    for _ in range(int(rounds)):
        started = time.perf_counter()
        run(table, False)
        print(f"seconds {(seconds := time.perf_counter() - started)}", flush=True)
        if (total := total + seconds) > _ENOUGH_SECONDS:
            break
