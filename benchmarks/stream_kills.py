"""The guide to streams, run in a process that is killed with SIGKILL at several points and then started again.

It must end with the profile of the loaded table, and with each row of the source in one of the two tables, once.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import spark_profiler as sp
from spark_profiler.profiling.analyzers.statistics import StatisticsResult

GUIDE = Path(__file__).parents[1] / "docs/streams.md"
_ROWS, _FILES = 24_000, 4
_COLUMNS = (
    "format_string('ORD-%06d', id) AS order_id",
    "if(id % 100 = 0, 'lost', array('pending', 'shipped', 'returned')[int(id % 3)]) AS status",
    "if(id % 7 = 0, NULL, CAST(pmod(xxhash64(id), 500000) / 100 AS DECIMAL(9, 2))) AS amount",
)

# Each kill names the kind of commit in the history or the table before or after which the process dies. The stream
# gets further with each start, so the kills fall on different batches.
KILLS = (
    "during:orders",  # The table has data files, and no commit yet.
    "during:profiles",  # The same for the history.
    "after:profiles",  # The batch is in all three, and Spark has not noted that.
    "after:rejected",
    "after:orders",
)


def die_at(kill):
    """Watch a table's folder from another thread, and kill this process and its JVM when a new file appears."""
    moment, table = kill.split(":")
    pattern = "_delta_log/*.json" if moment == "after" else "part-*.parquet"
    folder = Path("lake", table)
    known = len(list(folder.rglob(pattern)))

    def watch():
        while len(list(folder.rglob(pattern))) == known:
            time.sleep(0.002)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def run_guide():
    (code,) = re.findall(r"^```python\n(.*?)^```", GUIDE.read_text(), re.DOTALL | re.MULTILINE)
    spark = sp.session()
    if not Path("demo/orders").exists():
        spark.range(0, _ROWS, 1, _FILES).selectExpr(*_COLUMNS).write.format("delta").save("demo/orders")
    exec(code, names := {})
    return names["history"]


def verify(history):
    source, good, bad = map(sp.read, ("demo/orders", "lake/orders", "lake/rejected"))
    written = good.unionByName(bad.select(*good.columns))
    assert written.exceptAll(source).isEmpty()
    assert source.exceptAll(written).isEmpty()
    profiles, whole = history.profiles("orders"), sp.profile("lake/orders")
    assert [profile.update.batch.id for profile in profiles] == list(range(_FILES))
    assert profiles[-1].row_count == whole.row_count
    equal = bounded = 0
    for ours, theirs in zip(profiles[-1].columns, whole.columns, strict=True):
        for merged, fresh in zip(ours.results, theirs.results, strict=True):
            if merged == fresh:
                equal += 1
            else:
                verify_quantiles(merged, fresh, sorted(row[0] for row in good.select(ours.name).dropna().collect()))
                bounded += 1
    print(f"{whole.row_count:,} rows loaded and {bad.count():,} quarantined, each once, in {len(profiles)} batches.")
    print(f"{equal} results equal those of sp.profile, and {bounded} differ only in quantiles, within their bound.")


def verify_quantiles(merged, fresh, values):
    """The quantiles of a column with very many values are estimates in any profile."""
    assert isinstance(merged, StatisticsResult), (merged, fresh)
    for name in ("minimum", "maximum", "mean", "std_dev", "histogram"):
        assert getattr(merged, name) == getattr(fresh, name), name
    for quantile in merged.quantiles:
        below, up_to = values.index(quantile.value), values.index(quantile.value) + values.count(quantile.value)
        error = merged.quantile_error
        assert below / len(values) - error <= quantile.probability <= up_to / len(values) + error


def start(folder, kill):
    """Run one life of the stream, in a process group of its own."""
    command = [sys.executable, __file__, "--life", kill]
    done = subprocess.run(command, cwd=folder, start_new_session=True, capture_output=True, text=True, check=False)
    assert done.returncode == (0 if kill == "none" else -signal.SIGKILL), done.stderr[-3000:]
    commits = {
        table: len(list(Path(folder, "lake", table).rglob("_delta_log/*.json")))
        for table in ("rejected", "orders", "profiles")
    }
    finished = len(list(Path(folder, "lake/checkpoints").glob("*/commits/[0-9]*")))
    print(
        f"kill {kill}: commits {commits}, batches in the checkpoint {finished}",
        done.stdout,
        sep="\n",
        end="",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kills", nargs="*", default=[*KILLS, "none"], help="The last start, 'none', verifies the result."
    )
    parser.add_argument("--folder", help="Go on in the folder of an earlier call.")
    parser.add_argument("--life", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.life == "none":
        verify(run_guide())
    elif options.life:
        die_at(options.life)
        run_guide()
    else:
        with tempfile.TemporaryDirectory() as temporary:
            for kill in options.kills:
                start(options.folder or temporary, kill)


if __name__ == "__main__":
    main()
