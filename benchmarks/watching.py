"""A check with freshness, ten aggregates and Usual on all columns of TPC-H lineitem, with short and long histories.

Each timed check adds a run. So many rounds as the default meet Delta's checkpoint once, and 64 meet a compaction too.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
import uuid
from datetime import date, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from common import DATA, describe_machine, timed, tpch
from msgspec.structs import replace

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.engine.session import get_session
from spark_profiler.history.attempts import PackedFigures, serialise
from spark_profiler.history.check_store import CheckStore, StoredCheck
from spark_profiler.history.series import series_named
from spark_profiler.history.store import Store
from spark_profiler.model.usual import Band

FIRST_DAY, NAME = date(2020, 1, 1), "lineitem"
AGGREGATES = (
    "sum(l_quantity)",
    "sum(l_extendedprice)",
    "sum(l_extendedprice * (1 - l_discount))",
    "sum(l_extendedprice * (1 - l_discount) * (1 + l_tax))",
    "avg(l_quantity)",
    "avg(l_extendedprice)",
    "avg(l_discount)",
    "count(*)",
    "count(l_comment)",
    "count_if(l_receiptdate > l_commitdate)",
)
RULES = [
    expect.Freshness("l_shipdate", max="100000 days"),
    *(expect.Aggregate(sql, above=0) for sql in AGGREGATES),
    expect.Usual(),
]
COMPACTED_EVERY, REAL_APPENDS = 64, 12


class Filler:
    """Leaves what real checks would, in seconds. The oldest are written straight to the files and the log."""

    def __init__(self, spark, folder, source):
        self.spark, self.folder, self.log = spark, folder, folder / "history" / "_delta_log"
        sp.check(source, RULES, name=NAME, history=folder, at=FIRST_DAY)
        (self.first,) = self.store().every_check()
        self.draw, self.stored = random.Random(1), 1

    def store(self):
        return CheckStore(Store(self.spark, self.folder, series_named(NAME)))

    def fill(self, runs):
        compacted = (runs - REAL_APPENDS) // COMPACTED_EVERY * COMPACTED_EVERY
        if compacted > 0:
            self.write_commits(compacted - 1)
            self.store().add([self.next_check()])  # This one compacts them.
        while self.stored < runs:
            self.store().add([self.next_check()])
        self.add_checksums(max(compacted - 1, 0))

    def next_check(self):
        first, own, day = self.first.attempt, str(uuid.uuid4()), timedelta(self.stored)
        self.stored += 1
        figures = {figure: value * self.draw.gauss(1, 0.001) for figure, value in first.figures.items()}
        bands = {figure: Band(0.99 * value, 1.01 * value) for figure, value in figures.items()}
        packed = {"packed_figures": PackedFigures.of(figures), "packed_bands": PackedFigures.of(bands)}
        attempt = replace(first, id=own, run_id=own, profile_id=own, time=first.time + day, key=own, **packed)
        return StoredCheck(attempt, self.first.reason, self.first.profile)

    def write_commits(self, runs):
        actions = map(json.loads, (self.log / f"{0:020}.json").read_text().splitlines())
        add = next(action["add"] for action in actions if "add" in action)
        row = pq.ParquetFile(self.log.parent / add["path"]).read()
        while self.stored < runs:
            version, attempt = self.stored, self.next_check().attempt
            for name, value in {"run_id": attempt.id, "state": serialise(attempt)}.items():
                row = row.set_column(row.column_names.index(name), name, pa.array([value]))
            path = Path(add["path"]).with_name(f"part-{attempt.id}.parquet")
            pq.write_table(row, self.log.parent / path, use_deprecated_int96_timestamps=True)
            own = add | {"path": str(path), "size": (self.log.parent / path).stat().st_size}
            (self.log / f"{version:020}.json").write_text(json.dumps({"add": own}) + "\n")

    def add_checksums(self, versions):
        """Delta and Hadoop leave these beside each commit. Old ones are never read, but every listing meets them."""
        for version in range(1, versions):
            names = [f"{version:020}.crc", f".{version:020}.crc.crc", f".{version:020}.json.crc"]
            if version % 10 == 0:
                names += [f"{version:020}.checkpoint.parquet", f".{version:020}.checkpoint.parquet.crc"]
            for name in names:
                (self.log / name).write_text("old")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--runs", type=int, nargs="+", default=[10, 1000])
    options = parser.parse_args()

    spark = get_session(DELTA_JARS)
    parquet, delta = tpch(options.scale, "lineitem") / "lineitem.parquet", DATA / f"lineitem-delta-{options.scale:g}"
    if not delta.exists():
        spark.read.parquet(str(parquet)).write.format("delta").save(str(delta))
    folder, days = Path(tempfile.mkdtemp()), count(max(options.runs))

    def check(history):
        verdict = sp.check(delta, RULES, name=NAME, history=history, at=FIRST_DAY + timedelta(next(days)))
        assert "learning" not in verdict["usual"].found, verdict["usual"]

    try:
        contenders = {"profile": partial(sp.profile, delta)}
        for runs in options.runs:
            Filler(spark, folder / str(runs), delta).fill(runs)
            contenders[f"check, from {runs:,} runs"] = partial(check, folder / str(runs))
        rows = sp.profile(delta).row_count
        print(f"lineitem at scale {options.scale:g}: {rows:,} rows; {describe_machine(spark)}", flush=True)
        seconds = {name: [] for name in contenders}
        for _ in range(options.rounds):  # in turns, so that a noisy spell hits all of them
            for name, times in seconds.items():
                times.append(timed(contenders[name])[0])
    finally:
        shutil.rmtree(folder)
    peer, shortest = (statistics.mean(times) for times in list(seconds.values())[:2])
    for name, times in seconds.items():
        mean = statistics.mean(times)
        spread = f"median {statistics.median(times):.2f}, most {max(times):.2f}"
        ratios = f"{mean / peer:.2f} profiles, {mean / shortest:.2f} of the first check"
        print(f"{name:<26}mean {mean:5.2f} s ({spread}), {ratios}")
    print("The targets are 1.5 profiles, and 1.2 of the first check.")


if __name__ == "__main__":
    main()
