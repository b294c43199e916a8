"""The share of group ids that last through a load, with `previous` and without, on generated tables."""

import argparse
import tempfile

import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import describe_machine, pair_f1, timed
from generated import saved, table

import spark_profiler as sp


def loads(rows):
    """The keys of the first table, and of each later one by its name. The generated rows are in random order."""
    first, part = range(int(rows / 1.05)), int(rows / 1.05 * 0.05)
    return first, {"5% new rows": range(rows), "5% new and 5% gone": range(part, rows)}


def grouped(whole, keys, folder, name, previous=None):
    """The seconds that it took, and the saved result."""
    source, result = f"{folder}/{name} rows.parquet", f"{folder}/{name}.parquet"
    pq.write_table(whole.slice(keys.start, len(keys)), source)
    on = whole.column_names[1:-1]
    seconds, _ = timed(lambda: sp.write(sp.fuzzy_group(source, on, key="id", previous=previous), result))
    sp.release()
    return seconds, result


def share_kept(before, after):
    """Of the ids that still have a row in the table, the share that is in use; and the rows that kept theirs."""
    old, new = (pq.read_table(path, columns=["id", "_group_id"]) for path in (before, after))
    both = old.join(new.rename_columns(["id", "new_id"]), "id", join_type="inner")
    kept = both.filter(pc.equal(both["_group_id"], both["new_id"]))
    return len(kept["_group_id"].unique()) / len(both["_group_id"].unique()), len(kept) / len(both)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=105_000)
    rows = parser.parse_args().rows
    print(describe_machine(sp.session()))
    first, later = loads(rows)
    for kind in ("people", "companies"):
        whole = pq.read_table(saved(f"{kind}-{rows}", lambda kind=kind: table(kind, rows)))
        with tempfile.TemporaryDirectory() as folder:
            _, before = grouped(whole, first, folder, "first")
            runs = [(name, keys, before) for name, keys in later.items()]
            for name, keys, previous in (*runs, ("5% new rows, without previous", range(rows), None)):
                seconds, after = grouped(whole, keys, folder, name.replace("%", ""), previous)
                ids, rows_kept = share_kept(before, after)
                f1 = pair_f1(*pq.read_table(after, columns=["cluster", "_group_id"]).to_pydict().values())
                print(f"{len(first):,} {kind}, {name}: kept {ids:.3%} of ids, {rows_kept:.3%} of rows theirs")
                changes = dict(sp.group_changes(after).groupBy("change").count().collect()) if previous else ""
                print(f"  F1 {f1:.4f}, {seconds:.0f} s {changes}", flush=True)


if __name__ == "__main__":
    main()
