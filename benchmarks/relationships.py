"""Foreign-key F1 on public lakes and on TPC-H, with their column names and with c1, c2, ... instead."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from common import SHARED, timed, tpch

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

# From clause 1.4 of the TPC-H specification.
TPCH_LINKS = [
    ("nation", ["n_regionkey"], "region", ["r_regionkey"]),
    ("supplier", ["s_nationkey"], "nation", ["n_nationkey"]),
    ("customer", ["c_nationkey"], "nation", ["n_nationkey"]),
    ("orders", ["o_custkey"], "customer", ["c_custkey"]),
    ("partsupp", ["ps_partkey"], "part", ["p_partkey"]),
    ("partsupp", ["ps_suppkey"], "supplier", ["s_suppkey"]),
    ("lineitem", ["l_orderkey"], "orders", ["o_orderkey"]),
    ("lineitem", ["l_partkey"], "part", ["p_partkey"]),
    ("lineitem", ["l_suppkey"], "supplier", ["s_suppkey"]),
    ("lineitem", ["l_partkey", "l_suppkey"], "partsupp", ["ps_partkey", "ps_suppkey"]),
]


def link(table, columns, referenced_table, referenced_columns):
    return table, referenced_table, frozenset(zip(columns, referenced_columns, strict=True))


def truth_of(folder):
    """The links to find, and those that count neither way."""
    if not (folder / "truth.json").exists():
        return {link(*parts) for parts in TPCH_LINKS}, set()
    truth = json.loads((folder / "truth.json").read_text())
    kinds = ("foreign_keys", "partial_foreign_keys")
    return ({link(*one["from"], *one["to"]) for one in truth.get(kind, ())} for kind in kinds)


def found_in(folder, nameless):
    files = {file.stem: file for file in folder.glob("*.parquet")}
    names = {table: pq.read_schema(file).names for table, file in files.items()}
    with tempfile.TemporaryDirectory() as scratch:
        for table, file in files.items() if nameless else ():
            files[table] = Path(scratch, file.name)
            pq.write_table(
                pq.read_table(file).rename_columns([f"c{i + 1}" for i in range(len(names[table]))]), files[table]
            )
        seconds, found = timed(lambda: sp.find_relationships(files))

    def real(table, columns):
        return table, [names[table][int(column[1:]) - 1] if nameless else column for column in columns]

    return seconds, {link(*real(r.table, r.columns), *real(r.referenced_table, r.referenced_columns)) for r in found}


def score(folder, nameless):
    """F1, seconds, and the links that were missed and wrongly claimed."""
    (truth, neutral), (seconds, found) = truth_of(folder), found_in(folder, nameless)
    found -= neutral
    return 2 * len(truth & found) / (len(truth) + len(found)), seconds, truth - found, found - truth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of TPC-H")
    options = parser.parse_args()
    get_session(NO_JARS)
    lakes = [*sorted((SHARED / "lakes").iterdir()), tpch(options.scale)]
    for nameless in (False, True):
        scores = []
        for folder in lakes:
            f1, seconds, missed, wrong = score(folder, nameless)
            scores.append(f1)
            print(f"{folder.name:<14}{'nameless' if nameless else 'named':<10}F1 {f1:.3f} {seconds:6.1f} s")
            for fault, links in (("missed", missed), ("wrong", wrong)):
                for table, referenced, pairs in sorted(links, key=str):
                    print(f"    {fault}: {table} -> {referenced} {sorted(pairs)}")
        print(f"Mean F1 {statistics.mean(scores):.3f}")


if __name__ == "__main__":
    main()
