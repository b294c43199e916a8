"""Drafted rules pass on more data like theirs, and catch damage."""

import pytest
from pyspark.sql import functions as F

import spark_profiler as sp
from spark_profiler.cli import main


@pytest.fixture(scope="module")
def flights(spark, shared, tmp_path_factory):
    """The rules of one random half, and the other half."""
    folder = tmp_path_factory.mktemp("halves")
    rows = spark.read.parquet(str(shared / "lakes/nycflights13/flights.parquet"))
    for name, half in zip(("first", "second"), rows.randomSplit([0.5, 0.5], seed=7), strict=True):
        half.write.parquet(str(folder / name))
    main(["suggest", str(folder / "first"), "--out", str(folder / "rules.yaml")])
    return sp.Rules.load(folder / "rules.yaml"), folder / "second"


def test_the_other_half_passes(flights):
    rules, other = flights
    assert sp.check(other, rules, keep_rows=False).failures == ()


@pytest.mark.slow
def test_each_kind_of_damage_fails_its_own_rule(spark, flights):
    rules, other = flights
    rows, is_hit = spark.read.parquet(str(other)), F.xxhash64("time_hour", "flight") % 50 == 0
    damaged = rows.union(rows.limit(100)).withColumns(
        {
            "origin": F.when(~is_hit, F.col("origin")),
            "tailnum": F.when(is_hit, F.lower("tailnum")).otherwise(F.col("tailnum")),
            "dest": F.when(is_hit, "ZZZ").otherwise(F.col("dest")),
            "distance": (F.col("distance") * 1.609).cast("bigint"),
            "air_time": F.col("air_time") / 60,
        }
    )
    failed = {
        (one.rule, one.columns[0] * (one.rule != "key")) for one in sp.check(damaged, rules, keep_rows=False).failures
    }
    assert failed - {("range", "distance")} == {
        ("key", ""),
        ("not_null", "origin"),
        ("pattern", "tailnum"),
        ("values", "dest"),
        ("quantile", "distance"),
        ("quantile", "air_time"),
    }


def test_what_grows_gets_no_ceiling(spark):
    def load(first):
        return spark.range(first, first + 4000).selectExpr(
            "id AS n",
            "concat('C', id) AS customer",
            "id DIV 3 AS invoice",
            "id * 2.5 + id % 7 AS odometer",
            "if(id = 7, double('inf'), id * 1.5) AS meter",
            "date_add(DATE '2020-01-01', int(id DIV 10)) AS day",
            "string(date_trunc('month', day)) AS period",
            "year(day) AS year",
            "month(day) AS month",
            "DATE '0001-01-01' AS never_set",
            "abs(xxhash64(id)) % 5000 / 100 AS price",
        )

    rules = sp.suggest(load(0))
    assert sp.check(load(100_000), rules, keep_rows=False).failures == ()
    assert {rule.column for rule in rules if rule.kind == "quantile"} == {"price"}
    assert [rule.max for rule in rules if rule.kind == "range" and rule.column == "never_set"] == ["0110-01-01"]
