"""Keys and dependencies of TPC-H lineitem: beside one groupBy check of a single key, and beside Desbordante."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from common import DATA, describe_machine, peer_python, timed, tpch, work_so_far, worker_memory

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

ROWS = 1_000_000


def beside_group_by(spark, path, rounds):
    frame = spark.read.parquet(path)
    contenders = {
        "groupBy of one key": lambda: frame.groupBy("l_orderkey", "l_linenumber").count().where("count > 1").collect(),
        "696 keys (target: 3 times)": lambda: sp.find_keys(path, max_size=3),
        "240 dependencies at 0.95": lambda: sp.find_dependencies(path, max_size=1, strength=0.95),
    }
    seconds, costs = {name: [] for name in contenders}, {}
    for _ in range(1 + rounds):  # in turns, so that a noisy spell hits all of them
        for name, work in contenders.items():
            before, (took, found) = work_so_far(spark), timed(work)
            seconds[name].append(took)
            costs[name] = len(found), work_so_far(spark) - before

    print(f"lineitem, {frame.count():,} rows; {describe_machine(spark)}")
    peer = statistics.median(seconds["groupBy of one key"][1:])
    for name, (_, *times) in seconds.items():  # the first round warms up
        median, (results, work) = statistics.median(times), costs[name]
        jobs, shuffled = work["jobs"], work["shuffleWriteBytes"]
        figures = f"{median:6.1f} s {median / peer:5.1f} times {jobs:3} jobs {shuffled / 1e6:6.0f} MB shuffled"
        print(f"{name:<29}{figures} {results:3} results   ({', '.join(f'{one:.1f}' for one in times)})")


def first_rows():
    """The first million rows of lineitem, as Parquet and as CSV."""
    parquet, text = DATA / "lineitem-million.parquet", DATA / "lineitem-million.csv"
    if not text.exists():
        rows = pa.Table.from_batches(
            [next(pq.ParquetFile(tpch(1, "lineitem") / "lineitem.parquet").iter_batches(ROWS))]
        )
        rows = rows.cast(pa.schema(f.with_type(pa.string()) if "string" in str(f.type) else f for f in rows.schema))
        pq.write_table(rows, parquet, row_group_size=ROWS // 8)
        pyarrow.csv.write_csv(rows, text)
    return parquet, text


def beside_desbordante(rounds):
    parquet, text = first_rows()
    peer = [peer_python("desbordante", ["desbordante==2.5.0"]), Path(__file__).with_name("desbordante_peer.py")]
    searches = {
        "keys": (2, lambda path: [(key.columns, None) for key in sp.find_keys(path, max_size=None)]),
        "dependencies": (3, lambda path: [(one.determinant, one.dependent) for one in sp.find_dependencies(path, 2)]),
    }
    print(f"\nIts first {ROWS:,} rows: all keys, and dependencies of up to two columns")
    for kind, (target, search) in searches.items():
        theirs = json.loads(subprocess.run([*peer, kind, text], check=True, capture_output=True).stdout)
        total = theirs["load"] + theirs["search"]
        print(f"{kind + ', Desbordante':<29}{total:6.1f} s, of which {theirs['load']:.1f} s to load the CSV file")
        for form, path, times in (("Parquet", parquet, rounds), ("CSV", text, 1)):
            runs = [timed(lambda path=path, search=search: search(path)) for _ in range(times)]
            median, found = statistics.median(took for took, _ in runs), runs[0][1]
            is_same = sorted([sorted(left), right] for left, right in found) == sorted(theirs["found"])
            speed = f"{total / median:5.1f} times its speed" + (f" (target: {target})" if path == parquet else "")
            print(
                f"{kind + ', ' + form:<29}{median:6.1f} s {speed}; {len(found)}, {'the same' if is_same else 'WRONG'}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", choices=["groupby", "desbordante"])
    options = parser.parse_args()

    spark = get_session(NO_JARS, settings={"spark.ui.enabled": "true"})
    with worker_memory() as memory:
        if options.only != "desbordante":
            beside_group_by(spark, str(tpch(options.scale, "lineitem") / "lineitem.parquet"), options.rounds)
        else:
            sp.find_keys(first_rows()[0], max_size=1)  # This starts the workers.
        if options.only != "groupby":
            beside_desbordante(options.rounds)
    print(f"Largest Python worker: {memory['peak'] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
