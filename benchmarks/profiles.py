"""All five profiles of all columns beside other profilers, on tables of several shapes, with peak memory."""

import argparse
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from statistics import median

from common import DATA, peer_python, worker_memory
from shapes import SHAPES, lineitem

_SPARK_3 = ["pyspark==3.5.5", "setuptools<81"]
# What each peer's own environment gets. The others run in ours.
PEERS = {
    "duckdb": ["duckdb==2.0.0"],
    "deequ": _SPARK_3,
    "ydata": [*_SPARK_3, "ydata-profiling==4.18.4", "pandas<3", "pyarrow<21"],
    "whylogs": [*_SPARK_3, "whylogs==1.6.4", "numpy<2", "pandas<3", "pyarrow<21"],
}
CONTENDERS = ["path", "dataframe", "exact", "summary", *PEERS]
SCALED = ["path", "dataframe", "keys", "suggest"]  # These are run at ten times the rows.
HEAPS = {"wide": {"BENCHMARK_HEAP": "8g"}}  # Spark's Parquet reader alone holds over 3 GB of that table
NO_TELEMETRY = dict.fromkeys(("WHYLOGS_NO_ANALYTICS", "YDATA_PROFILING_NO_ANALYTICS"), "true")


def python_of(name):
    return peer_python(name, PEERS[name]) if name in PEERS else sys.executable


def measure(name, table, rounds, limit):
    """The median seconds, or why there are none; and the peak memory."""
    command = [python_of(name), Path(__file__).with_name("contenders.py"), name, table, str(rounds)]
    log, seconds = DATA / f"{name}.log", []
    with log.open("w") as errors, worker_memory() as memory:
        streams = {"stdout": subprocess.PIPE, "stderr": errors, "text": True}
        variables = os.environ | NO_TELEMETRY | HEAPS.get(table.name, {})
        child = subprocess.Popen(command, env=variables, cwd=DATA, start_new_session=True, **streams)

        def stop():
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

        def countdown(seconds):
            (timer := threading.Timer(seconds, stop)).start()
            return timer

        timer, is_ready = countdown(limit + 60), False
        try:
            for word, _, figure in (line.strip().partition(" ") for line in child.stdout):
                if word in ("ready", "seconds"):
                    timer.cancel()
                    timer, is_ready = countdown(limit), True
                    seconds += [float(figure)] if figure else []
            is_late = child.wait() == -signal.SIGKILL
        finally:
            timer.cancel()
            stop()
    fault = f"over {limit} s{'' if is_ready else ' in its warm-up'}" if is_late else f"failed; see {log.name}"
    return median(seconds) if seconds else fault, memory


def report(name, found, ours):
    seconds, memory = found
    sizes = "  ".join(f"{memory[kind] / 1e6:7.0f}" for kind in ("all", "jvm", "driver", "peak"))
    if isinstance(seconds, str):
        print(f"  {name:<12}{seconds:>34}  {sizes}", flush=True)
    else:
        ratios = "".join(f"{seconds / one:12.2f}" if isinstance(one, float) else " " * 12 for one in ours)
        print(f"  {name:<12}{seconds:10.2f}{ratios}  {sizes}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="*", choices=[*SHAPES, "scale"], default=[*SHAPES, "scale"])
    parser.add_argument("--contenders", nargs="*", choices=sorted({*CONTENDERS, *SCALED}))
    parser.add_argument("--rounds", type=int, default=3, help="fewer once they have taken 30 seconds")
    parser.add_argument("--limit", type=int, default=600, help="seconds after which a round is given up")
    options = parser.parse_args()

    def run(name, table):
        return measure(name, table, options.rounds, options.limit)

    print(f"{'':14}{'Seconds':>10}{'/ path':>12}{'/ dataframe':>12}   MB all      JVM   driver   worker")
    for shape in options.shapes:
        print(shape, flush=True)
        if shape == "scale":
            for name in (name for name in options.contenders or SCALED if name in SCALED):
                small, large = run(name, lineitem(1)), run(name, lineitem(10))
                for label, found in (("1", small), ("10", large)):
                    report(f"{name} {label}", found, [small[0], None])
            continue
        table, found = SHAPES[shape](), {}
        for name in (name for name in options.contenders or CONTENDERS if name in CONTENDERS):
            found[name] = run(name, table)
            report(name, found[name], [found.get(own, [None])[0] for own in CONTENDERS[:2]])


if __name__ == "__main__":
    main()
