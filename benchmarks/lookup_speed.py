"""fuzzy_lookup with its defaults beside rapidfuzz over all pairs, timed on a slice of the inputs and scaled."""

import argparse
import tempfile
from functools import cache, partial

import numpy as np
import pyarrow.parquet as pq
from common import describe_machine, timed, work_so_far, worker_memory
from generated import lookup_tables, saved
from rapidfuzz import fuzz, process

import spark_profiler as sp
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.engine.session import get_session

SMALL, ROUNDS = 1000, 9
KINDS = ["companies", "people"]
SLICES = {fuzz.ratio: 1024, fuzz.token_set_ratio: 32}


def as_texts(table):
    columns = (table[name].to_pylist() for name in table.column_names[1:-1])
    return [" ".join(filter(None, values)).lower() for values in zip(*columns, strict=True)]


def all_pairs(texts, choices, scorer):
    """On every core, in matrices of bytes."""
    parts = (texts[start : start + 256] for start in range(0, len(texts), 256))
    return np.concatenate(
        [process.cdist(p, choices, scorer=scorer, dtype=np.uint8, workers=-1).argmax(1) for p in parts]
    )


def compare(spark, kind, references):
    make = cache(lambda: lookup_tables(kind, references // 10, references))
    paths = [
        saved(f"{kind}-{side}-{references}", lambda n=n: make()[n]) for n, side in enumerate(("input", "reference"))
    ]
    inputs, reference = map(pq.read_table, paths)

    def ours(**options):
        found = sp.fuzzy_lookup(*paths, inputs.column_names[1:-1], {"cluster": "match"}, **options)
        return found.where("match = cluster").count() / len(inputs)

    before = work_so_far(spark)
    with worker_memory() as memory:
        seconds, accuracy = timed(ours)
    print(f"{len(inputs):,} in {references:,} {kind}: {seconds:.0f} s, {accuracy:.1%} right, {memory['peak'] >> 20} MB")
    shuffled = (work_so_far(spark) - before)["shuffleWriteBytes"] / 1000
    of_both = shuffled / (len(inputs) + references)
    print(f"  Shuffled {shuffled / len(inputs):.1f} kB for each input, or {of_both:.1f} kB for each row of both tables")
    with tempfile.TemporaryDirectory() as folder:
        first, again = (timed(lambda: ours(index=f"{folder}/index"))[0] for _ in range(2))
    print(f"  Saving the index {first:.0f} s, reusing it {again:.0f} s")
    sp.release()
    choices, truth = as_texts(reference), reference["cluster"].to_numpy()
    for scorer, size in SLICES.items():
        theirs, best = timed(lambda size=size, scorer=scorer: all_pairs(as_texts(inputs[:size]), choices, scorer))
        scaled, right = theirs * len(inputs) / size, np.mean(truth[best] == inputs["cluster"].to_numpy()[:size])
        print(
            f"  {scorer.__name__}, scaled from {size}: {scaled:,.0f} s, {scaled / seconds:.0f} times, {right:.1%} right"
        )


def compare_with_a_profile(spark):
    """A lookup of 1,000 rows in 1,000 others beside a profile of the inputs, in turns after a round that warms up."""
    tables = lookup_tables("companies", SMALL, SMALL)
    paths = [saved(f"companies-small-{side}", table.slice) for side, table in zip("ab", tables, strict=True)]
    lookup = partial(sp.fuzzy_lookup, *paths, ["name", "city"], {"cluster": "match"})
    calls = {
        "profile of a DataFrame": partial(sp.profile, spark.createDataFrame(tables[0])),
        "profile of the path": partial(sp.profile, paths[0]),
        "lookup": lookup,
        "one to one": partial(lookup, one_to_one=True),
    }
    rounds = [[timed(call)[0] for call in calls.values()] for _ in range(1 + ROUNDS)]
    seconds = np.median(rounds[1:], axis=0)
    for (name, call), taken in zip(calls.items(), seconds, strict=True):
        before = work_so_far(spark)
        call()
        jobs = (work_so_far(spark) - before)["jobs"]
        print(f"{SMALL:,} rows, {name}: {taken:.2f} s in {jobs} jobs, {taken / seconds[0]:.1f} times the first")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--references", type=int, default=1_000_000)
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=KINDS, help="with none, only the small lookup")
    options = parser.parse_args()
    spark = get_session(DELTA_JARS, settings={"spark.ui.enabled": "true"})
    print(describe_machine(spark))
    warming = spark.range(6000).selectExpr("md5(string(id)) AS name")
    sp.fuzzy_lookup(warming, warming, "name")
    compare_with_a_profile(spark)
    for kind in options.kinds:
        compare(spark, kind, options.references)


if __name__ == "__main__":
    main()
