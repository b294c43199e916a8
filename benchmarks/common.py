"""Timing and memory measurement that the benchmarks share."""

import json
import os
import platform
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil

DATA = Path(__file__).parent / "data"
SHARED = Path(os.environ.get("SPARK_PROFILER_DATA", Path(__file__).parents[2] / "shared" / "data"))


def tpch(scale, only=None):
    """A folder with the eight TPC-H tables as Parquet, or at least `only` one."""
    folder = DATA / f"tpch-{scale:g}"
    if len(list(folder.glob(f"{only or '*'}.parquet"))) < (1 if only else 8):
        generator = Path(sys.executable).with_name("tpchgen-cli")
        options = ["--scale-factor", str(scale), "--output-dir", folder, *(["--tables", only] if only else [])]
        subprocess.run([generator, "parquet", *options], check=True)
    return folder


def peer_python(name, packages):
    """The Python of an environment that has only a peer's packages."""
    home = DATA / "peers" / name
    if not (stamp := home / "installed").exists() or stamp.read_text() != repr(packages):
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *packages], check=True)
        stamp.write_text(repr(packages))
    return home / "bin/python"


def pair_f1(truth, found):
    """F1 over the pairs of rows that share a group. Both give each row's group."""

    def pairs(*labels):
        return sum(size * (size - 1) // 2 for size in Counter(zip(*labels, strict=True)).values())

    return 2 * pairs(truth, found) / (pairs(truth) + pairs(found))


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


@contextmanager
def worker_memory():
    """Yields the peak resident bytes of our child processes.

    "peak" is that of the largest Python worker, "jvm" of Spark itself, "driver" of any other, and "all" of their sum.
    """
    found, done = Counter(), threading.Event()

    def sample():
        total = 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, OSError):
                kind = (
                    "peak" if "pyspark.daemon" in process.cmdline() else "jvm" if process.name() == "java" else "driver"
                )
                found[kind], total = max(found[kind], _high_water_mark(process)), total + process.memory_info().rss
        found["all"] = max(found["all"], total)

    def watch():
        while not done.wait(0.5):
            sample()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield found
    finally:
        done.set()
        watcher.join()
        sample()


def _high_water_mark(process):
    """Linux keeps the true peak. Elsewhere the samples have to do."""
    status = Path(f"/proc/{process.pid}/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM")), process.memory_info().rss)


def work_so_far(spark):
    """Jobs, and the sums of Spark's own figures over all stages, from the monitoring API of our own Spark."""
    time.sleep(1)  # its listener lags behind the jobs
    context = spark.sparkContext

    def listed(what):
        address = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/{what}"
        with build_opener(ProxyHandler({})).open(address) as answer:
            return json.load(answer)

    stages, names = listed("stages"), ("inputRecords", "shuffleWriteBytes", "resultSize")
    return Counter({name: sum(stage[name] for stage in stages) for name in names}, jobs=len(listed("jobs")))


def describe_machine(spark):
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores, {memory:.0f} GiB, Python {platform.python_version()}, Spark {spark.version}"
