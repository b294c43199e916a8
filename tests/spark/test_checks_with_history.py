"""`sp.check` with a history: each load is added once, and later loads are judged by the earlier ones."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, code_blocks
from msgspec.structs import replace
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.cli import app
from spark_profiler.history.attempts import deserialise
from spark_profiler.history.check_store import CheckStore, StoredCheck
from spark_profiler.history.series import series_named
from spark_profiler.history.store import Store

VOLUME = expect.Usual("row_count", name="volume")


def load(folder, rows, pay=1):
    """A file of its own for each number of rows."""
    if not (file := folder / f"{rows}.parquet").exists():
        pq.write_table(pa.table({"id": range(rows), "pay": [pay] * rows}), file)
    return file


def store_of(spark, history):
    return CheckStore(Store(spark, history, series_named("orders")))


def learn(spark, history, source):
    """Check a load on 1 June, and store that check again for the nine days before, which is quicker."""
    verdict = sp.check(source, expect.NotNull("id"), name="orders", history=history, at="2026-06-01", keep_rows=False)
    (first,) = (store := store_of(spark, history)).every_check()
    ids = {day: str(uuid.uuid4()) for day in range(1, 10)}
    earlier = (
        replace(first.attempt, id=own, run_id=own, key=own, time=first.attempt.time - timedelta(day), profile_id="")
        for day, own in ids.items()
    )
    store.add([StoredCheck(attempt, "") for attempt in earlier])
    return verdict


def row_counts(history, name="orders"):
    return [profile.row_count for profile in sp.History(history).profiles(name)]


def test_a_failed_load_stays_unusual_until_it_is_accepted(spark, tmp_path):
    history = sp.History(tmp_path / "profiles")
    assert learn(spark, history.location, load(tmp_path, 1000)).source.table.name == "orders"

    def check(rows, **options):
        return sp.check(load(tmp_path, rows), VOLUME, name="orders", history=history, keep_rows=False, **options)

    assert [check(500, at=at).passed for at in ("2026-06-02", "2026-06-02", "2026-06-03")] == [False] * 3
    assert history.accept("orders") == ["row_count"]
    assert check(500, at="2026-06-03")["volume"].found.startswith("accepted")
    assert check(501, at="2026-06-04").passed
    assert "learning" in check(7, at="2026-01-01")["volume"].found
    assert row_counts(history.location) == [7, 1000, 500, 500, 501]
    assert history.compare("orders", back=3)[0].kind == "row_count"


def test_rules_are_chosen_by_tag(spark, tmp_path):
    rules = [expect.RowCount(min=9, tags="Finance"), expect.NotNull("id", tags=["ops", "finance"]), VOLUME]
    verdict = sp.check(load(tmp_path, 3), rules, tags=["FINANCE"], keep_rows=False)
    assert [outcome.rule for outcome in verdict] == ["row_count", "not_null"]
    with pytest.raises(sp.RequestError, match="pass history="):
        sp.check(load(tmp_path, 3), rules)


@pytest.mark.slow
def test_a_dataframe_is_added_once_also_by_attempts_at_once_and_in_a_schema(spark):
    spark.sql("CREATE SCHEMA watched")

    def check(first):
        rows = spark.range(first, first + 5).selectExpr("string(id) AS id")  # Only the values tell these loads apart.
        return sp.check(rows, VOLUME, name="orders", history="watched")

    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(check, [10, 10]))
        found = [check(first)["volume"].found for first in (10, 20, 20)]
        assert [text.partition(" of")[0] for text in found] == [f"still learning: it has {n}" for n in (0, 1, 1)]
        assert row_counts("watched") == [5, 5]
    finally:
        spark.sql("DROP SCHEMA watched CASCADE")


@pytest.mark.slow
def test_updates_are_the_past_of_checks_and_share_their_mask(spark, tmp_path):
    history, table = sp.History(tmp_path / "profiles"), tmp_path / "orders"
    table.mkdir()

    def check(**options):
        return sp.check(table, expect.Usual(), history=history, keep_rows=False, **options)

    def stored():
        files = history.location.glob("history/series=checks*/*/*.parquet")
        rows = [row for file in files for row in pq.ParquetFile(file).read().to_pylist()]
        return repr([(row["profile"], deserialise(row["state"]).figures) for row in rows])

    load(table, 10, pay=987_654)
    history.update(table, sp.Statistics())
    assert "it has 0 of" in check()["usual"].found  # The update was of these very rows.
    load(table, 11, pay=987_654)
    with pytest.warns(sp.ProfilerWarning, match="now masked"):
        assert "it has 1 of" in check(mask="pay")["usual"].found
    load(table, 12, pay=987_654)
    assert check().source.masked == ("pay",)
    assert [(one.row_count, one["pay"].mean) for one in history.profiles(table)] == [(10, None), (21, None), (33, None)]
    assert "987654" in stored()
    assert history.purge(table) == 1  # That update and the first check are one run.
    assert "987654" not in stored()
    assert history.update(table, sp.Statistics()).source.masked == ("pay",)


@pytest.mark.slow
def test_a_damaged_history_is_never_taken_for_a_new_one(spark, tmp_path):
    history = tmp_path / "profiles"
    learn(spark, history, load(tmp_path, 10))
    log = history / "history" / "_delta_log"

    def check():
        return sp.check(load(tmp_path, 1), VOLUME, name="orders", history=history)

    for pattern, message in (("series=*/*/*.parquet", "cannot be read"), ("_delta_log/*1.json", "log .* is damaged")):
        file = next((history / "history").glob(pattern))
        content = file.read_bytes()
        file.write_bytes(b"damaged " * 9)
        with pytest.raises(sp.SourceError, match=message):
            check()
        file.write_bytes(content)
    for file in log.glob("0*"):
        file.unlink()
    with pytest.raises(sp.SourceError, match="is damaged"):
        check()
    log.rename(tmp_path / "elsewhere")
    with pytest.raises(sp.OutputError, match="not a profile table"):
        check()


@pytest.mark.slow
def test_a_job_and_the_commands_judge_by_the_history_and_accept_a_level(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    learn(spark, "profiles", load(tmp_path, 1000))
    (tmp_path / "rules.yaml").write_text(
        "rules: [{rule: usual, figure: row_count, tags: [load]}, {rule: row_count, max: 1}]"
    )
    job = f"""
        steps:
          - {{call: read, name: raw, source: {load(tmp_path, 500)}}}
          - {{call: check, name: orders, source: raw, rules_file: rules.yaml, tags: [load], history: profiles}}
          - {{call: write, source: orders, to: verdict.json, mode: overwrite}}
    """
    for name in ("nightly.yaml", "other.yaml"):
        (tmp_path / name).write_text(job)

    def status(line):
        return CliRunner().invoke(app, line.split()).exit_code

    assert not sp.run("nightly.yaml", run_id="7").passed
    retry = sp.run("nightly.yaml", run_id="7")
    assert (retry.passed, retry.steps[-1].result.skipped) == (False, True)
    assert status("accept orders --history profiles") == 0
    retry = sp.run("nightly.yaml", run_id="7")
    assert (retry.passed, retry.steps[-1].result.skipped) == (True, False)
    with pytest.raises(sp.RequestError, match="history_name"):
        sp.run("other.yaml")

    check = (
        f"check {load(tmp_path, 100)} --rules rules.yaml --tag load --name orders --history profiles --at 2026-06-02"
    )
    assert [status(check), status(f"{check} --accept")] == [1, 0]
    assert row_counts("profiles") == [1000, 100, 500]


@pytest.mark.slow
def test_the_job_of_the_manual_counts_each_day_once(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = spark.sql("SELECT timestamp(concat('2026-06-0', col1)) AS ordered_at FROM VALUES 1, 2, 2")
    days.write.parquet(str(tmp_path / "demo/orders"))
    (tmp_path / "job.yaml").write_text(code_blocks(ROOT / "docs/jobs.md", "yaml")[1])
    for run_id, params in enumerate([{"day": "2026-06-02", "accept": True}, {}, {}]):
        assert sp.run("job.yaml", params, run_id=str(run_id))
    assert row_counts("lake/profiles") == [1, 2]
