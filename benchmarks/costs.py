"""What each operation reads, shuffles and sends to the driver, on a table and on one four times as large."""

from common import describe_machine, timed, work_so_far
from generated import saved, table
from shapes import lineitem

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

MODES = sp.KnowledgeBase([sp.Domain("Mode", values=["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"])])
RULES = [sp.expect.NotNull("l_comment"), sp.expect.Range("l_quantity", max=49), sp.expect.Mean("l_tax", above=0)]
KEY = ["l_orderkey", "l_linenumber"]


def computed(path):
    """Spark does not count the rows that the direct route reads, so work that takes it gets a computed DataFrame."""
    return sp.read(path).where("spark_partition_id() >= 0")


ON_LINEITEM = {
    "profile": lambda path: sp.profile(computed(path)),
    "profile, exact": lambda path: sp.profile(computed(path), exact=True),
    "one key": lambda path: sp.profile(computed(path), sp.CandidateKey(KEY)),
    "find_keys": lambda path: sp.find_keys(computed(path)),
    "check": lambda path: sp.check(computed(path), RULES, keep_rows=False),
    "sample_rows": lambda path: sp.sample_rows(path, 1000, seed=1),
    "cleanse": lambda path: sp.cleanse(path, MODES, {"l_shipmode": "Mode"}),
    "convert": lambda path: sp.convert(path, {"l_quantity": "int"}),
    "repair": lambda path: sp.repair(path, key=KEY),
}
ON_COMPANIES = {
    "fuzzy_lookup": lambda path: sp.fuzzy_lookup(path, path, ["name", "city"], select={"id": "found"}),
    "fuzzy_group": lambda path: sp.fuzzy_group(path, ["name", "city"], key="id"),
}


def companies(rows):
    return saved(f"companies-{rows}", lambda: table("companies", rows))


def main():
    kept = dict.fromkeys(("spark.ui.retainedJobs", "spark.ui.retainedStages"), "100000")
    spark = get_session(NO_JARS, settings={"spark.ui.enabled": "true", **kept})
    print(describe_machine(spark))
    print(f"{'':16}{'Rows':>10} Seconds  Jobs  Passes  Shuffled MB  Bytes a row  To the driver MB")
    sizes = (ON_LINEITEM, [lineitem(0.1), lineitem(0.4)]), (ON_COMPANIES, [companies(25_000), companies(100_000)])
    for operations, paths in sizes:
        for name, operation in operations.items():
            for path in map(str, paths):
                rows, before = spark.read.parquet(path).count(), work_so_far(spark)
                seconds, _ = timed(lambda operation=operation, path=path: operation(path))
                work = work_so_far(spark) - before
                shuffled, sent = work["shuffleWriteBytes"], work["resultSize"]
                figures = f"{seconds:8.1f}{work['jobs']:6}{work['inputRecords'] / rows:8.1f}"
                figures += f"{shuffled / 1e6:13.1f}{shuffled / rows:13.1f}{sent / 1e6:18.1f}"
                print(f"{name:<16}{rows:10,}{figures}", flush=True)
                sp.release()


if __name__ == "__main__":
    main()
