"""A grouping gives the same on the driver, where small tables go, as in Spark's tasks."""

import pyarrow as pa
import pytest
from helpers import count_jobs
from pyspark.sql import functions as F
from stand_in_tables import COLUMNS, patients

import spark_profiler as sp
from spark_profiler.engine.joins import deal_evenly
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
    assert few_jobs <= 12 < many_jobs / 2


def test_rows_reach_their_bucket_through_a_second_shuffle(spark, monkeypatch):
    def describe(rows):
        yield pa.record_batch([[len(rows)], [len({number % 10 for number in rows["id"].to_pylist()})]], ["", ""])

    monkeypatch.setattr(flows, "_MOST_CUTS", 4)
    rows, schema = flows.SparkFlow.of(spark.range(200, numPartitions=2)), pa.schema({"rows": "int64", "kinds": "int64"})
    assert flows.cogroup(describe, schema, 10, rows.by("id")).collect().to_pylist() == [{"rows": 20, "kinds": 1}] * 10


def test_buckets_are_dealt_evenly_to_the_tasks(spark):
    dealt = deal_evenly(spark.range(21, numPartitions=1), 7, "id").selectExpr("id % 7", "spark_partition_id()")
    assert sorted(map(tuple, dealt.collect())) == [(task, task) for task in range(7) for _ in range(3)]


def test_rows_that_would_crowd_one_task_are_numbered_too(spark, monkeypatch):
    monkeypatch.setattr(flows, "_SMALL_BUCKET_ROWS", 100)
    rows = spark.range(1200, numPartitions=1).selectExpr("if(id < 1190, 'Oslo', md5(string(id))) AS city")
    found = sp.fuzzy_group(rows, "city").selectExpr("sort_array(collect_list(_key_in))", "count(DISTINCT _key_out)")
    assert tuple(found.first()) == (list(range(1, 1201)), 11)
    with pytest.raises(sp.RequestError, match="has one value in 1,190 of the rows"):
        sp.fuzzy_group(rows, "city", key="city")
