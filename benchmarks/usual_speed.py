"""The time that `Usual()` takes to judge a table of 1,000 columns by the longest past, once it has the figures."""

import statistics
from datetime import timedelta

import numpy as np
from common import timed
from usual import MONDAY, watch

from spark_profiler.model.usual import MOST_PAST_RUNS, Figure, PastRun

COLUMNS = 1000
LEVELS = {"null_ratio": 0.02, "mean": 50, "std_dev": 10, "minimum": 1, "maximum": 100}


def figures_of_a_run(rng, gaps):
    """In a share of the columns, half of the runs have only NULLs."""
    figures = {Figure("row_count"): rng.normal(10_000, 300)}
    for column in range(COLUMNS):
        names = ["null_ratio"] if column < gaps * COLUMNS and rng.random() < 0.5 else LEVELS
        figures |= {Figure(name, f"c{column}"): LEVELS[name] * rng.normal(1, 0.02) for name in names}
    return figures


def main():
    rng = np.random.default_rng(0)
    for gaps in (0, 0.1, 1):
        past = [
            PastRun(at=MONDAY + timedelta(day), figures=figures_of_a_run(rng, gaps)) for day in range(MOST_PAST_RUNS)
        ]
        at, today = MONDAY + timedelta(MOST_PAST_RUNS), figures_of_a_run(rng, gaps)
        times = [timed(lambda: watch(at, today, past))[0] for _ in range(3)]  # noqa: B023
        print(f"{gaps:4.0%} of the columns have gaps: {statistics.median(times):.2f} s")


if __name__ == "__main__":
    main()
