"""A history equals a fresh profile, and goes on, whatever has happened to its states or to the table's log."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT
from pyspark.errors import AnalysisException
from pyspark.sql.types import StructType

import spark_profiler as sp
from spark_profiler.history import store
from spark_profiler.sources.delta.log import DeltaLog

ROWS = "SELECT id, array(id, 7) AS tags FROM range({}, {}, 1, 1)"


def append(spark, path, start, **options):
    spark.sql(ROWS.format(start, start + 3)).write.format("delta").options(**options).mode("append").save(str(path))


def assert_fresh(history, source):
    profile = history.update(source)
    assert profile.columns == sp.profile(source).columns
    return profile.update


def logged(path, version, *actions):
    (path / "_delta_log").mkdir(parents=True, exist_ok=True)
    (path / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.mark.slow
def test_an_empty_partition_value_stays_empty_text(spark, tmp_path):
    path, history = tmp_path / "t", sp.History(tmp_path / "history")
    schema = StructType().add("x", "long").add("part", "string").jsonValue()
    metadata = {"id": "1", "format": {"provider": "parquet", "options": {}}, "schemaString": json.dumps(schema)}
    metadata |= {"partitionColumns": ["part"], "configuration": {}, "createdTime": 0}

    def added(name, value):
        pq.write_table(pa.table({"x": [1]}), file := path / f"{name}.parquet")
        traits = {"size": file.stat().st_size, "modificationTime": 0, "dataChange": True}
        return {"add": {"path": file.name, "partitionValues": {"part": value}, **traits}}

    path.mkdir()
    logged(path, 0, {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}, added(0, "a"))
    history.update(path)
    logged(path, 1, added(1, ""), added(2, None))
    assert assert_fresh(history, path).files_read == 2


@pytest.mark.slow
def test_a_commit_that_is_missing_before_a_checkpoint(spark, tmp_path):
    path, history = tmp_path / "t", sp.History(tmp_path / "history")
    append(spark, path, 0, **{"delta.checkpointInterval": "2"})
    history.update(path)
    append(spark, path, 3)
    append(spark, path, 6)
    (path / f"_delta_log/{1:020}.json").unlink()
    assert history.update(path).row_count == 9


@pytest.mark.slow
def test_states_that_are_deleted_or_cut_short_are_made_again(spark, tmp_path):
    path, history = tmp_path / "t", sp.History(tmp_path / "history")
    append(spark, path, 0)
    history.update(path)
    (series,) = (tmp_path / "history/history").glob("series=*")

    shutil.rmtree(series / "kind=total")
    append(spark, path, 3)
    assert assert_fresh(history, path).files_read == 2

    for file in (series / "kind=manifest").glob("*.parquet"):
        file.write_bytes(file.read_bytes()[:100])
    append(spark, path, 6)
    assert assert_fresh(history, path).files_read == 3

    append(spark, path, 9)
    assert assert_fresh(history, path).files_read == 1  # The damaged files are no longer in the way.

    shutil.rmtree(series / "kind=run")
    with pytest.raises(sp.SourceError, match=r"A run in the history .* cannot be read .* DELETE FROM"):
        history.update(path)


@pytest.mark.slow
def test_a_state_that_is_cut_and_one_of_an_arrays_elements_that_is_gone(spark, tmp_path):
    path, history = tmp_path / "t", sp.History(tmp_path / "history")
    stored = f"delta.`{tmp_path}/history/history`"
    append(spark, path, 0)
    history.update(path)
    spark.sql(f"UPDATE {stored} SET state = substring(state, 1, 20) WHERE kind = 'total' AND position = 0")
    append(spark, path, 3)
    assert assert_fresh(history, path).files_read == 2
    spark.sql(f"DELETE FROM {stored} WHERE kind = 'total' AND position = 2")
    append(spark, path, 6)
    assert assert_fresh(history, path).files_read == 3


@pytest.mark.slow
def test_a_platform_that_refuses_the_files_or_the_log_of_a_table(spark, tmp_path, monkeypatch):
    path, history = tmp_path / "t", sp.History(tmp_path / "history")
    append(spark, path, 0, **{"delta.enableDeletionVectors": "true"})
    history.update(path, where="abs(id) >= 0")  # Such a filter keeps it off the direct route.
    load = type(spark.read).load

    def refusing(reader, paths, **options):
        if isinstance(paths, list) and any(f"{path}/" in one for one in paths):
            raise AnalysisException("[DELTA_INVALID_FORMAT] Incompatible format detected.")
        return load(reader, paths, **options)

    monkeypatch.setattr(type(spark.read), "load", refusing)
    append(spark, path, 3)
    profile = history.update(path, where="abs(id) >= 0")
    assert (profile.row_count, profile["id"].mean) == (6, 2.5)
    assert str(profile.update).startswith("Read 2 of 2 files. Spark opened 2 files to find the 1 to be profiled.")

    monkeypatch.setattr(DeltaLog, "commits", lambda *_: None)
    spark.sql(f"ALTER TABLE delta.`{path}` SET TBLPROPERTIES (team = 'sales')")
    assert not history.update(path, where="abs(id) >= 0").update.is_new


@pytest.mark.slow
def test_one_version_is_not_merged_with_itself(spark, tmp_path):
    append(spark, tmp_path / "t", 0)
    with pytest.raises(sp.RequestError, match=r"Version 0 of .* is there twice"):
        sp.merge([sp.profile(tmp_path / "t", sp.NullRatio("id")) for _ in range(2)])


@pytest.mark.slow
def test_a_history_of_the_first_release_takes_a_new_column_and_its_segments_serve(spark, tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/formats/stored-v1.zip", tmp_path)
    monkeypatch.setitem(store.SCHEMA, "later", "string")
    history, orders = sp.History(tmp_path / "profiles"), tmp_path / "orders"
    spark.sql("SELECT 'other' AS code, 7L AS n").write.format("delta").mode("append").save(str(orders))
    assert history.update(orders, name="orders").row_count == 10_101
    assert "later" in spark.read.format("delta").load(str(tmp_path / "profiles/history")).columns
    spark.sql(f"DELETE FROM delta.`{orders}` WHERE code = 'other'")
    profile = history.update(orders, name="orders")
    assert (profile.update.files_read, profile.row_count, profile["code"].pattern.is_exact) == (0, 10_100, True)


@pytest.mark.slow
def test_on_the_mixed_route_an_update_counts_the_files_that_spark_opened(spark, tmp_path):
    path, history = tmp_path / "t", sp.History(tmp_path / "history")
    mapping = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
    spark.sql(f"CREATE TABLE delta.`{path}` (id long, code char(2)) USING delta {mapping}")
    for number in range(2):
        spark.sql(f"INSERT INTO delta.`{path}` VALUES ({number}, 'ab')")
        profile = history.update(path, sp.NullRatio())
    assert "Spark opened 2 files to find the 1 to be profiled." in profile.update.reason
    runs = spark.read.format("delta").load(str(tmp_path / "history/history")).where("kind = 'run'")
    assert runs.select("route", "route_reason").collect() == [("mixed", profile.route.reason)] * 2
