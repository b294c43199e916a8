"""Replay a real table day by day with `Usual("row_count")` and `Usual()`, and list each alarm.

It profiles each day as a Spark task would, but without Spark. With `--spark` it goes through `sp.check` and a history.
"""

import argparse
import tempfile
from datetime import UTC, date, datetime, time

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


def without_spark(loads):
    past = []
    for day, load in loads:
        at, table = datetime.combine(day, time.max, UTC), profile_of(load)
        measured = Measurements(len(load), profile=ProfileRun("", (), (table,)), at=at, past=past[-MOST_PAST_RUNS:])
        outcomes = [rule.evaluate(measured) for rule in RULES]
        watched = [one for outcome in outcomes for one in outcome.watched]
        unusual = frozenset(one.figure for one in watched if not one.is_usual)
        bands = {one.figure: one.band for one in watched if one.band}
        past.append(PastRun(at=at, figures=standard_figures(table), passed=not unusual, unusual=unusual, bands=bands))
        yield day, outcomes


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
