"""A sample of 1% of a table, drawn and written as Parquet, beside the same with `df.sample`."""

import argparse
import tempfile
from functools import partial

from cleansing_speed import compare
from common import describe_machine
from contenders import HEAP
from grid import as_delta
from shapes import TABLES

import spark_profiler as sp
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.engine.session import get_session


def write(draw):
    with tempfile.TemporaryDirectory() as folder:
        draw().write.mode("overwrite").parquet(folder)


def measure(spark, name):
    parquet, (delta, _) = str(TABLES[name].path()), as_delta(spark, name, 0)
    read_parquet, read_delta = partial(spark.read.parquet, parquet), partial(spark.read.load, delta, "delta")
    wanted = read_parquet().count() // 100
    cases = {
        "sample_percent of a Delta path": (read_delta, lambda: sp.sample_percent(delta, 1, 7)),
        "sample_percent of a Parquet path": (read_parquet, lambda: sp.sample_percent(parquet, 1, 7)),
        "sample_percent of spark.read.parquet": (read_parquet, lambda: sp.sample_percent(read_parquet(), 1, 7)),
        "sample_percent of a Delta DataFrame": (read_delta, lambda: sp.sample_percent(read_delta(), 1, 7)),
        "sample_rows of a Delta path": (read_delta, lambda: sp.sample_rows(delta, wanted, 7)),
    }
    for title, (read, draw) in cases.items():
        theirs = partial(write, lambda read=read: read().sample(0.01, 7))
        compare(f"{name}, {title}", theirs, partial(write, lambda draw=draw: draw().selected))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, default="lineitem")
    options = parser.parse_args()
    spark = get_session(DELTA_JARS, settings={"spark.driver.memory": HEAP})
    print(describe_machine(spark))
    measure(spark, options.table)


if __name__ == "__main__":
    main()
