"""Copies in a place that the user names."""

import pytest
from sparks import refusing

import spark_profiler as sp
from spark_profiler.cli import main
from spark_profiler.engine.run import SCRATCH_VARIABLE
from spark_profiler.engine.scratch import Scratch


@pytest.fixture(autouse=True)
def _no_local_checkpoints(spark, monkeypatch):
    monkeypatch.delenv(SCRATCH_VARIABLE, raising=False)
    with refusing(spark, "localCheckpoint"):
        yield


@pytest.mark.parametrize("is_schema", [False, True])
def test_a_copy_has_the_same_names_types_and_values_until_it_is_released(spark, tmp_path, is_schema):
    rows = spark.sql("""
        SELECT NULL AS `a b`, DATE '0001-01-01' AS `A B`, TIMESTAMP '1753-01-01 00:00:00.000001' AS `x.y`,
            named_struct('p q', array(1.50)) AS s, map('k', X'FF') AS m, INTERVAL 1 DAY AS i
    """)
    place = "copies" if is_schema else tmp_path / "co[p]ies"
    spark.sql("CREATE SCHEMA IF NOT EXISTS copies").collect()
    copy = sp.read(rows, scratch=place)
    assert copy.dtypes == rows.dtypes
    assert copy.selectExpr("string(struct(*))").collect()[0][0] == rows.selectExpr("string(struct(*))").collect()[0][0]
    assert len(Scratch.at(spark, place).made_before(float("inf"))) == 1
    sp.release()
    assert (spark.sql("SHOW TABLES IN copies").where("NOT isTemporary").collect(), list(tmp_path.glob("*/*"))) == (
        [],
        [],
    )


def test_intermediates_go_when_a_call_returns_or_fails(spark, tmp_path):
    rows = spark.range(10)
    assert sp.profile(rows, [sp.NullRatio(), sp.CandidateKey(["id"])], scratch=tmp_path).candidate_keys[0].strength == 1
    with pytest.raises(sp.DataError):
        sp.derive(rows, {"share": "1 / id"}, scratch=tmp_path)
    assert not list(tmp_path.iterdir())
    with pytest.raises(sp.SetupError, match="scratch="):
        sp.read(rows)


def test_it_reaches_the_tables_of_a_lake_and_is_none_of_them(spark, tmp_path):
    spark.range(3).write.parquet(str(tmp_path / "a"))
    sp.read(spark.range(1), scratch=tmp_path)
    lake = sp.History(tmp_path / "_history").update_lake(tmp_path, sp.NullRatio(), scratch=tmp_path)
    assert ([table.row_count for table in lake.tables], lake.failures) == ([3], ())
    sp.release()


def test_cleaning_takes_only_our_old_copies(spark, tmp_path, capsys):
    names = [f"spark_profiler_scratch_1700000000_{'a' * 32}", Scratch.new_name(), "spark_profiler_scratch_notes", "x"]
    for name in names:
        (tmp_path / name).mkdir()
    main(["clean", str(tmp_path)])
    assert {path.name for path in tmp_path.iterdir()} == set(names[1:])
    assert capsys.readouterr().err.endswith(": 1\n")
