"""Fifty column rules on TPC-H lineitem, and `suggest`, beside a default profile of the same source."""

import argparse
import statistics
from functools import partial

from common import DATA, describe_machine, timed, tpch

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.engine.session import get_session

FORMS = ("delta", "name", "parquet", "spark.read", "spark.table")
TARGETS = {"check": 1.5, "suggest": 5}


def fifty_rules(columns):
    """Every column has some. One is broken by 2% of the rows, so that examples are looked for."""
    rules = [expect.NotNull(name) for name in columns]
    rules += [expect.Range(f"l_{name}", min=1) for name in ("orderkey", "partkey", "suppkey", "linenumber")]
    rules += [expect.Range(f"l_{name}", min=0, max=0.1) for name in ("discount", "tax")]
    rules += [
        expect.Range(f"l_{name}date", min="1992-01-01", max="1999-01-01") for name in ("ship", "commit", "receipt")
    ]
    rules += [expect.Range("l_quantity", min=1, max=49), expect.Range("l_extendedprice", above=0)]
    rules += [expect.Length(f"l_{name}", min=1, max=44) for name in ("comment", "shipmode", "shipinstruct")]
    rules += [expect.NullRatio(f"l_{name}", max=0.01) for name in ("comment", "shipdate", "tax")]
    rules += [expect.Mean(f"l_{name}", above=0) for name in ("quantity", "extendedprice", "discount")]
    rules += [expect.StdDev(f"l_{name}", above=0) for name in ("quantity", "extendedprice")]
    rules += [expect.DistinctCount(f"l_{name}", max=10) for name in ("shipmode", "returnflag")]
    rules += [
        expect.Values("l_returnflag", ["A", "N", "R"]),
        expect.Values("l_linestatus", ["F", "O"]),
        expect.Values("l_shipmode", ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]),
        expect.Values("l_shipinstruct", ["COLLECT COD", "DELIVER IN PERSON", "NONE", "TAKE BACK RETURN"]),
        expect.Pattern("l_shipmode", "[A-Z ]+"),
        expect.Pattern("l_comment", "[A-Za-z ,.;:!?-]+"),
        expect.ValueShare("l_returnflag", "R", max=0.3),
        expect.Quantile("l_quantity", min=20, max=30),
        expect.Minimum("l_shipdate", min="1992-01-01"),
        expect.Maximum("l_extendedprice", max=200_000),
    ]
    assert len(rules) == 50
    return rules


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    options = parser.parse_args()

    spark = get_session(DELTA_JARS)
    parquet, delta = tpch(options.scale, "lineitem") / "lineitem.parquet", DATA / f"lineitem-delta-{options.scale:g}"
    frame = spark.read.parquet(str(parquet))
    if not delta.exists():
        frame.write.format("delta").save(str(delta))
    spark.sql(f"CREATE TABLE IF NOT EXISTS checked_lineitem USING delta LOCATION '{delta.resolve()}'")
    sources = dict(
        zip(FORMS, (delta, "checked_lineitem", parquet, frame, spark.table("checked_lineitem")), strict=True)
    )
    rules = fifty_rules(frame.columns)
    contenders = {
        "profile": sp.profile,
        "check": lambda source: sp.check(source, rules),
        "check, keep_rows=False": lambda source: sp.check(source, rules, keep_rows=False),
        "suggest": sp.suggest,
    }
    for work in contenders.values():
        work(delta)
    print(f"lineitem at scale {options.scale:g}: {frame.count():,} rows; {describe_machine(spark)}")
    for form in options.forms:
        seconds = {name: [] for name in contenders if name != "suggest" or form == "delta"}
        for _ in range(options.rounds):  # in turns, so that a noisy spell hits all of them
            for name, times in seconds.items():
                times.append(timed(partial(contenders[name], sources[form]))[0])
                sp.release()
        peer = statistics.median(seconds["profile"])
        for name, times in seconds.items():
            median, each = statistics.median(times), ", ".join(f"{time:.1f}" for time in times)
            target = f"; the target is {TARGETS[name]}" if form == "delta" and name in TARGETS else ""
            print(f"{form:<14}{name:<24}{median:5.1f} s ({each}), {median / peer:.2f} profiles{target}", flush=True)
    spark.sql("DROP TABLE checked_lineitem")  # Its files stay.


if __name__ == "__main__":
    main()
