import pytest

import spark_profiler as sp
from spark_profiler.sinks.delta_store import DeltaStore


@pytest.fixture(scope="module")
def profile(spark):
    return sp.profile(spark.createDataFrame([(1, "a b"), (3, None), (3, "N/A")], "`n, (x)` int, s string"))


def read(spark, location, table):
    return spark.read.format("delta").load(f"{location}/{table}")


@pytest.mark.slow
def test_a_failed_write_shows_nothing_and_a_retry_duplicates_nothing(spark, profile, tmp_path, monkeypatch):
    append = DeltaStore.append

    def fail_at_patterns(store, table, *arguments, **options):
        if table == "patterns":
            raise OSError("disk full")
        append(store, table, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(DeltaStore, "append", fail_at_patterns)
        with pytest.raises(OSError, match="disk full"):
            profile.to_delta(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["columns", "distributions"]

    profile.to_delta(tmp_path)
    (run,) = read(spark, tmp_path, "runs").collect()
    assert (run.run_id, run.row_count, run.column_count, run.format_version) == (profile.run.run_id, 3, 2, 1)
    assert (run.route, run.route_reason) == ("dataframe", profile.route.reason)
    columns = read(spark, tmp_path, "columns").orderBy("position")
    figures = columns.select("column_name", "null_count", "distinct_count", "max_value", "max_number", "max_length")
    assert figures.collect() == [("n, (x)", 0, 2, "3", 3.0, None), ("s", 1, 2, None, None, 3)]
    items = (
        read(spark, tmp_path, "distributions").where("kind IN ('value', 'stand_in')").select("kind", "value", "count")
    )
    expected = [("stand_in", "N/A", 1), ("value", "1", 1), ("value", "3", 2), ("value", "N/A", 1), ("value", "a b", 1)]
    assert sorted(items.collect()) == expected
    assert read(spark, tmp_path, "patterns").count() == len(profile["s"].pattern.patterns)


@pytest.mark.slow
def test_a_schema_takes_each_run_once_and_a_cut_list_whole(spark, profile):
    spark.sql("CREATE SCHEMA quality")
    large = sp.profile(spark.range(12_000), sp.ValueDistribution(all_values=True))
    assert large["id"].value_distribution.values_cut == 2000
    for written in (large, large, profile):
        written.to_delta("spark_catalog.quality")
    assert spark.table("quality.runs").count() == 2
    whole = spark.table("quality.distributions").where("column_name = 'id' AND kind = 'value'")
    assert whole.selectExpr("count(*)", "sum(number)").collect() == [(12_000, sum(range(12_000)))]


@pytest.mark.slow
def test_other_peoples_data_is_left_alone(spark, profile, tmp_path):
    spark.range(1).write.format("delta").save(str(tmp_path / "runs"))
    for location, message in (
        (tmp_path, "not a profile table"),
        (tmp_path / "runs", "itself"),
        ("no.such", "no schema"),
    ):
        with pytest.raises(sp.OutputError, match=message):
            profile.to_delta(location)
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


@pytest.mark.slow
def test_a_table_whose_first_write_was_killed_is_made_by_the_next(spark, tmp_path):
    for table in ("profiles/runs", "rows"):
        (tmp_path / table / "_delta_log").mkdir(parents=True)
        (tmp_path / table / "part-00000.parquet").touch()
    sp.profile(spark.range(3), sp.NullRatio()).to_delta(tmp_path / "profiles")
    sp.write(spark.range(3), tmp_path / "rows")
    assert [sp.read(tmp_path / table).count() for table in ("profiles/runs", "rows")] == [1, 3]
