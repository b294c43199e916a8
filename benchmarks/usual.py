"""How often `Usual()` raises a false alarm on generated loads, and how many planted faults it catches on their day.

It needs no Spark. No alarm is accepted, so one that locks a series out counts again each day.
"""

import argparse
import zlib
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
from usual_loads import SET_ASIDE, TUNED_ON, loads, with_faults

from spark_profiler import expect
from spark_profiler.checks.usual.figures import BROAD_FIGURES
from spark_profiler.checks.usual.watching import Load, judge
from spark_profiler.model.usual import MOST_PAST_RUNS, Figure, PastRun

MONDAY = datetime(2026, 1, 5, 6, tzinfo=UTC)
FAULTS = "half", "double", "NULLs", "unit"
STAGES = {"7 to 13 past runs": range(7, 14), "14 to 27": range(14, 28), "28 or more": range(28, 10_000)}


def figures_of(load):
    figures = {Figure("row_count"): load.shape[1]}
    statistics = {"mean": np.nanmean, "std_dev": np.nanstd, "minimum": np.nanmin, "maximum": np.nanmax}
    by_name = {"null_ratio": np.isnan(load).mean(axis=1)} | {name: of(load, axis=1) for name, of in statistics.items()}
    for name, values in by_name.items():
        figures |= {Figure(name, f"c{column}"): value for column, value in enumerate(values.tolist())}
    return figures


def watch(at, figures, past):
    watched = [figure for figure in figures if figure.name in BROAD_FIGURES]
    return judge(Load(at, figures), watched, past[-MOST_PAST_RUNS:], expect.Usual().chance, is_broad=True).watched


def as_past_run(at, figures, watched):
    unusual = frozenset(one.figure for one in watched if not one.is_usual)
    bands = {one.figure: one.band for one in watched if one.band}
    return PastRun(at=at, figures=figures, passed=not unusual, unusual=unusual, bands=bands)


def replay(maker, rng, options, tried, alarms):
    """Count the runs that were `tried` and their `alarms`, by stage and by fault. Every fifth run gets the faults."""
    past, offset = [], rng.integers(5)
    for day, load in loads(maker, rng, options.runs, options.most_nulls):
        at = MONDAY + (timedelta(days=day) if maker.is_dated else timedelta(seconds=9 * len(past) + rng.uniform(0, 8)))
        stage = next((name for name, lengths in STAGES.items() if len(past) in lengths), None)
        if stage and len(past) % 5 == offset:
            for fault, faulty in with_faults(load, rng):
                tried[stage, fault] += 1
                alarms[stage, fault] += not watch(at, figures_of(faulty), past)[0].is_usual
        figures = figures_of(load)
        past.append(as_past_run(at, figures, watch(at, figures, past)))
        tried[stage, "none"] += 1
        alarms[stage, "none"] += not past[-1].passed


def summary(tried, alarms, stages):
    def share(fault):
        count = sum(tried[stage, fault] for stage in stages)
        return f"{sum(alarms[stage, fault] for stage in stages) / count:7.2%} of {count:<6,}" if count else " " * 17

    return " ".join(share(fault) for fault in ("none", *FAULTS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set-aside", action="store_true")
    parser.add_argument("--series", type=int, default=30, help="of each maker; a wide table gets fewer")
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--most-nulls", type=float, default=0.2, help="the share in a fifth of the columns")
    parser.add_argument("--wide-only", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(" " * 38, *(f"{name:<17}" for name in ("false alarms", *FAULTS)))
    all_tried, all_alarms = Counter(), Counter()
    for name, maker in (SET_ASIDE if options.set_aside else TUNED_ON).items():
        if options.wide_only and not maker.columns:
            continue
        rng, tried, alarms = np.random.default_rng([options.seed, zlib.crc32(name.encode())]), Counter(), Counter()
        for _ in range(max(options.series // (1 + min(maker.columns // 20, 3)), 1)):
            replay(maker, rng, options, tried, alarms)
        print(f"{name:<38}", summary(tried, alarms, STAGES), flush=True)
        all_tried += tried
        all_alarms += alarms
    for stage in STAGES:
        print(f"{stage:<38}", summary(all_tried, all_alarms, [stage]))
    print(f"{'all':<38}", summary(all_tried, all_alarms, STAGES))


if __name__ == "__main__":
    main()
