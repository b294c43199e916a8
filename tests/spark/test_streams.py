"""Batches count once each, whatever order they come in and wherever their stream is stopped."""

import pyarrow.parquet as pq
import pytest
from helpers import ROOT, code_blocks
from pyspark.errors import StreamingQueryException

import spark_profiler as sp
from spark_profiler.engine.control import has_jvm
from spark_profiler.history import batch_store
from spark_profiler.history.batch_store import BatchStore


def rows(spark, start, end=None):
    columns = "id", "concat('secret', id % 4) AS code", "if(id % 3 = 0, NULL, array(id, 7)) AS tags"
    return spark.range(start, start + 5 if end is None else end, 1, 1).selectExpr(*columns)


def results(profile):
    return [(column.name, column.count, column.results) for column in profile.columns]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"batch_id": -1}, "whole number"),
        ({"batch_id": "7"}, "whole number"),
        ({"batch_id": True}, "whole number"),
        ({"name": None}, "no name"),
        ({"requests": sp.CandidateKey("id")}, "CandidateKey needs the rows of all batches"),
        ({"requests": sp.ValueDistribution("code", ignore="case")}, "with ignore needs the rows"),
    ],
)
def test_what_cannot_be_appended_is_refused_before_any_work(options, problem):
    with pytest.raises(sp.RequestError, match=problem):
        sp.History("nowhere").append("nothing", **{"name": "t", "batch_id": 0} | options)


def test_a_batch_counts_once_and_other_rows_are_no_replay(spark, tmp_path):
    history = sp.History(tmp_path)
    with pytest.raises(sp.SourceError, match="foreachBatch"):
        history.append(spark.readStream.format("rate").load(), name="t", batch_id=0)
    history.append(rows(spark, 0), name="t", batch_id=0)
    total = history.append(rows(spark, 5).select("tags", "id", "code"), name="t", batch_id=7)
    assert results(total) == results(sp.profile(rows(spark, 0, 10)))
    replayed = history.append(rows(spark, 5).select("tags", "id", "code"), name="t", batch_id=7)
    assert (replayed.columns, replayed.update.is_new) == (total.columns, False)
    with pytest.raises(sp.DataError, match="no replay"):
        history.append(rows(spark, 10).select("tags", "id", "code"), name="t", batch_id=7)
    with pytest.raises(sp.RequestError, match="other requests"):
        history.append(rows(spark, 10), sp.NullRatio(), name="t", batch_id=8)
    with pytest.raises(sp.RequestError, match="series of batches"):
        history.update(rows(spark, 0), name="t")


@pytest.mark.slow
def test_batches_that_overtake_each_other_and_a_total_that_is_lost(spark, tmp_path, monkeypatch):
    history, add_batch = sp.History(tmp_path), BatchStore.add_batch

    def overtaken_by(start, batch_id):
        def overtaken(*arguments):
            monkeypatch.setattr(BatchStore, "add_batch", add_batch)
            history.append(rows(spark, start), name="t", batch_id=batch_id)
            return add_batch(*arguments)

        monkeypatch.setattr(BatchStore, "add_batch", overtaken)

    monkeypatch.setattr(batch_store, "TIDY_EVERY", 4)
    assert history.append(rows(spark, 0, 0), name="t", batch_id=9).row_count == 0
    overtaken_by(0, 5)
    assert history.append(rows(spark, 5), name="t", batch_id=2).row_count == 10
    overtaken_by(10, 10)
    assert not history.append(rows(spark, 10), name="t", batch_id=10).update.is_new
    assert history.append(rows(spark, 0), name="t", batch_id=5).row_count == 15

    with pytest.warns(sp.ProfilerWarning, match="purge"):
        total = history.append(rows(spark, 15), name="t", batch_id=5, stream="another", mask="code")
    whole = sp.profile(rows(spark, 0, 20))
    assert (total["id"].results, total["code"].results[:2]) == (whole["id"].results, whole["code"].results[:2])
    assert "secret" not in total.to_json()
    with pytest.raises(sp.RequestError, match="cannot be lifted"):
        history.append(rows(spark, 20), name="t", batch_id=11, mask=False)

    (stored,) = spark.read.format("delta").load(str(tmp_path / "history")).where("kind = 'batch_total'").inputFiles()
    file = next(tmp_path.rglob(stored.rpartition("/")[2]))
    assert not any(b"secret" in state for state in pq.ParquetFile(file).read()["state"].to_pylist())
    file.unlink()
    with pytest.raises(sp.SourceError, match="damaged or lost"):
        history.append(rows(spark, 20), name="t", batch_id=11)


@pytest.mark.slow
def test_csv_files_share_their_types_in_a_series_that_was_started_anew(spark, tmp_path):
    history, file = sp.History(tmp_path / "profiles"), tmp_path / "batch.csv"

    def append(batch_id, line):
        file.write_text(f"count,price,code\n{line}\n")
        return history.append(file, name="t", batch_id=batch_id)

    history.append(rows(spark, 0), name="t", batch_id=0)
    spark.sql(f"DELETE FROM delta.`{tmp_path}/profiles/history`").collect()  # Delta still remembers its transaction.
    append(0, "1,1.50,x")
    total = append(1, "9999999999,123.5,007")
    found = [[str(one.value) for one in column.value_distribution.values] for column in total.columns]
    assert found == [["1", "9999999999"], ["1.50", "123.50"], ["007", "x"]]
    with pytest.raises(sp.DataError, match="1 of its values do not fit"):
        append(2, "1,1.555,x")


@pytest.mark.slow
def test_the_guide_survives_being_stopped_before_its_checkpoint(spark, tmp_path, monkeypatch):
    """benchmarks/stream_kills.py does the same to a process of its own, with SIGKILL."""
    if not has_jvm(spark):
        pytest.skip("over Spark Connect the function runs on the server, where this test cannot stop it")
    monkeypatch.chdir(tmp_path)
    status = "if(id % 100 = 0, 'lost', 'shipped') AS status"
    spark.range(0, 400, 1, 2).selectExpr("id AS order_id", status).write.format("delta").save(f"{tmp_path}/demo/orders")
    (guide,) = code_blocks(ROOT / "docs/streams.md", "python")
    for place in ('"demo/', '"lake/'):  # Spark's own working folder is not this one.
        guide = guide.replace(place, f'"{tmp_path}/{place[1:]}')
    append, stops = sp.History.append, ["before the first append", "", "after the last append"]

    def stopping(*arguments, **options):
        stop = stops.pop(0) if stops else ""
        if not stop.startswith("before"):
            append(*arguments, **options)
        assert not stop, stop

    monkeypatch.setattr(sp.History, "append", stopping)
    with pytest.raises(StreamingQueryException, match="before the first append"):
        exec(guide, {})
    with pytest.warns(sp.ProfilerWarning), pytest.raises(StreamingQueryException, match="after the last append"):
        exec(guide, {})
    with pytest.warns(sp.ProfilerWarning):
        exec(guide, names := {})

    loaded = sp.profile(tmp_path / "lake/orders")
    assert names["profile"].columns == loaded.columns
    assert (loaded.row_count, loaded["order_id"].distinct_count) == (396, 396)
    assert sp.read(tmp_path / "lake/rejected").count() == 4
