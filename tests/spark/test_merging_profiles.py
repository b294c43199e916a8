"""`sp.merge` of profiles that have no states."""

import pytest
from sparks import refusing

import spark_profiler as sp


def test_rows_that_are_profiled_again_are_copied_to_the_scratch_place(spark, tmp_path):
    requests = [sp.ValueDistribution("name", ignore=["case"])]
    parts = [sp.profile(spark.sql(f"SELECT '{name}' AS name"), requests) for name in ("Ann", "ANN")]
    with refusing(spark, "localCheckpoint"):
        with pytest.raises(sp.SetupError, match="scratch="):
            sp.merge(parts)
        assert sp.merge(parts, scratch=tmp_path)["name"].distinct_count == 1
    assert not list(tmp_path.iterdir())
