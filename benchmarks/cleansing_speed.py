"""`cleanse` against an exact join."""

import statistics

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import DATA, SHARED, describe_machine, timed, worker_memory
from pyspark.sql import functions as F

import spark_profiler as sp
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.engine.session import get_session

ROWS, VALUES, RUNS = 5_000_000, 50_000, 3
LETTERS = list("abcdefghijklmnopqrstuvwxyz")


def domain():
    """Real words, and pairs of them."""
    words = pq.read_table(SHARED / "cleansing/misspellings/domain.parquet")[0].to_pylist()
    pairs = map(" ".join, np.random.default_rng(0).choice(words, (2 * VALUES, 2)))
    return list(dict.fromkeys([*words, *pairs]))[:VALUES]


def dirty_table(values, share):
    """Each dirty row gets a typo of its own, so nearly all of them are distinct."""
    path, random = DATA / f"dirty-{share}.parquet", np.random.default_rng(1)
    if not path.exists():
        typed = np.array(values, object)[random.integers(0, VALUES, ROWS)]
        for row in np.flatnonzero(random.random(ROWS) < share):
            at, (added, dropped) = random.integers(len(typed[row])), [(1, 0), (0, 1), (1, 1)][random.integers(3)]
            typed[row] = typed[row][:at] + LETTERS[random.integers(26)] * added + typed[row][at + dropped :]
        others = {"customer": random.integers(0, 10**6, ROWS), "amount": random.random(ROWS).round(4)}
        DATA.mkdir(exist_ok=True)
        pq.write_table(pa.table({"id": np.arange(ROWS), "word": typed, **others}), path, row_group_size=250_000)
    return str(path)


def as_delta(spark, path):
    folder = DATA / f"{str(path).rpartition('/')[2]}.delta"
    if not folder.exists():
        spark.read.parquet(str(path)).write.format("delta").save(str(folder))
    return str(folder)


def compare(name, peer, ours):
    """Medians of runs in turn, after one of each to warm up."""
    times = []
    for _ in range(RUNS + 1):
        times.append((timed(peer)[0], timed(ours)[0]))
        sp.release()
    theirs, own = map(statistics.median, zip(*times[1:], strict=True))
    print(f"{name}: {own:.1f} s against {theirs:.1f} s, {own / theirs:.1f} times", flush=True)


def cleansing(spark):
    values, out = domain(), str(DATA / "cleansed.parquet")
    DATA.mkdir(exist_ok=True)
    pq.write_table(pa.table({"value": values}), known := str(DATA / "domain.parquet"))
    kb = sp.KnowledgeBase([sp.Domain("Words", values)])
    for share, kind in ((0.02, "delta"), (0.02, "parquet"), (0.1, "parquet")):
        path = dirty_table(values, share)
        source = as_delta(spark, path) if kind == "delta" else path
        table = spark.read.format(kind).load(source)
        joined = table.join(F.broadcast(spark.read.parquet(known)), F.col("word") == F.col("value"), "left")
        compare(
            f"cleanse {kind}, {share:.0%} mistyped, {table.select('word').distinct().count():,} distinct",
            lambda joined=joined: joined.write.mode("overwrite").parquet(out),
            lambda source=source: sp.cleanse(source, kb, {"word": "Words"}).write.mode("overwrite").parquet(out),
        )


def main():
    spark = get_session(DELTA_JARS)
    print(describe_machine(spark))
    with worker_memory() as memory:
        cleansing(spark)
    print(f"A Python worker held at most {memory['peak'] / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
