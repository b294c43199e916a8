"""A grouping gives the same on the driver, where small tables go, as in Spark's tasks."""

import pytest
from helpers import count_jobs
from pyspark.sql import functions as F
from stand_in_tables import COLUMNS, patients

import spark_profiler as sp
from spark_profiler.fuzzy import flows
from spark_profiler.fuzzy.grouping import numbered
from spark_profiler.fuzzy.outputs import GroupingNote, read_note


@pytest.fixture(scope="module")
def table(spark):
    """Stand-ins and duplicates, with equal rows, empty and vague ones, and text that is not UTF-8."""
    rows, _ = patients(0, 120, 20)
    nothing = [None] * len(COLUMNS)
    rows = [*rows, *rows[:9], *rows[:3], nothing, nothing, *[["Zebedee Quux", *nothing[1:]]] * 2]
    frame = spark.createDataFrame([(f"k{n}", n % 2, *row) for n, row in enumerate(rows)], ["id", "part", *COLUMNS])
    broken = F.concat(COLUMNS[0], F.unhex(F.lit("FF")).cast("string"))
    return frame.withColumn(COLUMNS[0], F.when(F.col("id") == "k5", broken).otherwise(F.col(COLUMNS[0]))).repartition(2)


def outcome(groups):
    return sorted(groups.collect(), key=lambda row: row._key_in), read_note(groups, "_score", GroupingNote)


@pytest.mark.parametrize(
    "options",
    [
        {"on": COLUMNS, "key": "id"},
        pytest.param(
            {"on": [*COLUMNS[:2], sp.Match("part", exact=True)], "threshold": 0.6, "exhaustive": True},
            marks=pytest.mark.slow,
        ),
    ],
    ids=["defaults", "exhaustive"],
)
def test_both_routes_give_the_same_rows_and_note(spark, table, monkeypatch, options):
    few_jobs, (rows, note) = count_jobs(spark, lambda: outcome(sp.fuzzy_group(table, **options)))
    monkeypatch.setattr(numbered, "SMALL_ROWS", 0)
    monkeypatch.setattr(flows, "_SMALL_BUCKET_ROWS", 40)
    many_jobs, in_tasks = count_jobs(spark, lambda: outcome(sp.fuzzy_group(table, **options)))
    assert in_tasks == (rows, note)
    assert 60 < sum(row._key_in != row._key_out for row in rows) < 80
    assert few_jobs <= 14 < many_jobs / 2
