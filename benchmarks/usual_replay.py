"""Replay a real table day by day with `Usual("row_count")` and `Usual()`, and list each alarm.

It profiles each day as a Spark task would, but without Spark. With `--spark` it goes through `sp.check` and a history.
"""

import argparse
import tempfile
from collections import defaultdict
from datetime import UTC, date, datetime, time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import SHARED
from pyspark.sql.pandas.types import from_arrow_schema

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.checks.usual.figures import standard_figures, standard_requests
from spark_profiler.engine.columns import Columns
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.usual import MOST_PAST_RUNS, PastRun
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.profiling.provisional import provisional_result
from spark_profiler.profiling.state import ColumnState

TABLES = {
    "flights": ("nycflights13", None),
    "weather": ("nycflights13", None),
    "rental": ("sakila", "rental_date"),
    "payment": ("sakila", "payment_date"),
}
MEASURES = {"dep_delay", "arr_delay", "air_time", "distance", "temp", "humid", "wind_speed", "pressure", "amount"}
RULES = expect.Usual("row_count"), expect.Usual()


def daily_loads(name):
    lake, column = TABLES[name]
    table = pq.read_table(SHARED / "lakes" / lake / f"{name}.parquet").combine_chunks()
    if column:
        days = table[column].cast(pa.date32())
    else:
        days = pa.array(map(date, *(table[part].to_pylist() for part in ("year", "month", "day"))))
    for day in sorted(pc.unique(days).to_pylist()):
        yield day, table.filter(pc.equal(days, day))


def profile_of(load):
    def profile(column):
        plan, values = ColumnPlan(column, standard_requests()), load[column.name].combine_chunks()
        return provisional_result(ColumnState().update(values, plan), plan).profile

    return TableProfile(
        SourceInfo(TableName("load")), len(load), tuple(map(profile, Columns(from_arrow_schema(load.schema)).all))
    )


def with_faults(load, rng):
    """The unit changes in a column that measures something, which ids and parts of the date do not."""
    yield "half", load.take(np.arange(0, len(load), 2))
    yield "double", pa.concat_tables([load, load])
    name = str(rng.choice(load.column_names))
    with_nulls = pc.if_else(pa.array(np.arange(len(load)) % 10 > 0), load[name], None)
    yield "NULLs", load.set_column(load.column_names.index(name), name, with_nulls)
    if measures := [name for name in load.column_names if name in MEASURES]:
        name = str(rng.choice(measures))
        other_unit = pc.multiply(load[name].cast(pa.float64()), 100.0)
        yield "unit", load.set_column(load.column_names.index(name), name, other_unit)


def measure(day, load, past):
    profile, at = ProfileRun("", (), (profile_of(load),)), datetime.combine(day, time.max, UTC)
    return Measurements(len(load), profile=profile, at=at, past=past[-MOST_PAST_RUNS:])


def without_spark(loads):
    """After two weeks it also plants faults in every fifth load, unless that has raised an alarm by itself."""
    past, rng, caught = [], np.random.default_rng(0), defaultdict(list)
    for day, load in loads:
        measured = measure(day, load, past)
        outcomes = [rule.evaluate(measured) for rule in RULES]
        watched = [one for outcome in outcomes for one in outcome.watched]
        unusual = frozenset(one.figure for one in watched if not one.is_usual)
        if len(past) >= 14 and len(past) % 5 == 0 and not unusual:
            for fault, faulty in with_faults(load, rng):
                caught[fault].append(RULES[-1].evaluate(measure(day, faulty, past)).failed)
        figures, bands = standard_figures(measured.table), {one.figure: one.band for one in watched if one.band}
        past.append(PastRun(at=measured.at, figures=figures, passed=not unusual, unusual=unusual, bands=bands))
        yield day, outcomes
    print("Planted faults caught:", ", ".join(f"{name} {sum(own)} of {len(own)}" for name, own in caught.items()))


def through_spark(loads):
    with tempfile.TemporaryDirectory() as folder:
        for day, load in loads:
            pq.write_table(load, path := f"{folder}/{day}.parquet")
            yield day, sp.check(path, RULES, name="load", history=f"{folder}/history", at=day, keep_rows=False).outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--days", type=int)
    parser.add_argument("--spark", action="store_true")
    options = parser.parse_args()
    loads = list(daily_loads(options.table))[: options.days]
    alarms = dict.fromkeys((rule.default_name for rule in RULES), 0)
    for day, outcomes in (through_spark if options.spark else without_spark)(loads):
        for name, outcome in zip(alarms, outcomes, strict=True):
            if outcome.failed:
                alarms[name] += 1
                print(f"{day:%a %Y-%m-%d} {name}: {outcome.found}; expected {outcome.expected}", flush=True)
    print(f"Alarms in {len(loads)} loads: {alarms}")


if __name__ == "__main__":
    main()
