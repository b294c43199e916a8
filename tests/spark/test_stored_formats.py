"""What format 1 stored must open in every later release. Never make these samples again; add newer ones."""

import shutil
from collections import Counter

import pytest
from helpers import ROOT

import spark_profiler as sp
from spark_profiler.formats.delta import TABLES, open_store
from spark_profiler.profiling.analyzers.nulls import NullRatioResult


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/stored-v1.zip", tmp_path)
    return tmp_path


def test_saved_results_and_states(stored):
    verdict, keys = sp.report(stored / "verdict.json", stored / "keys.json").results
    assert (verdict["not_null(n)"].violations, keys) == (2525, [sp.Key(("code",), 1.0)])
    merged = sp.merge([stored / "mergeable.json"])
    assert (merged.row_count, merged["n"].null_count, merged["n"].mean) == (8, 2, 2)
    (newer := stored / "newer.json").write_text(
        (stored / "verdict.json").read_text().replace('version": 1', 'version": 2')
    )
    with pytest.raises(sp.SourceError, match="format version 2; upgrade"):
        sp.report(newer)


@pytest.mark.slow
def test_a_history_goes_on_and_its_tables_take_more_runs(spark, stored):
    spark.sql("SELECT 'ORD-99999' AS code, 7L AS n").write.format("delta").mode("append").save(str(stored / "orders"))
    profile = sp.History(stored / "profiles").update(stored / "orders", name="orders")
    assert (profile.update.files_read, profile.row_count, profile["code"].pattern.patterns[0].count) == (
        1,
        10_101,
        10_101,
    )
    assert profile["code"].distinct_count == sp.profile(stored / "orders")["code"].distinct_count
    profile.to_delta(stored / "profiles")
    runs = f"delta.`{stored}/profiles/runs`"
    assert sorted(row.row_count for row in spark.table(runs).collect()) == [10_100, 10_101]
    spark.sql(f"UPDATE {runs} SET format_version = 2")
    with pytest.raises(sp.OutputError, match="format version 2; upgrade"):
        profile.to_delta(stored / "profiles")


@pytest.mark.slow
def test_a_store_takes_the_columns_of_a_later_release_and_then_runs_of_an_earlier(spark, stored, monkeypatch):
    profile = sp.load(stored / "mergeable.json")
    earlier_rows = profile.to_dataframe("columns")
    monkeypatch.setitem(TABLES, "columns", TABLES["columns"] | {"entropy": "double"})
    monkeypatch.setattr(NullRatioResult, "delta_rows", lambda *_: [("columns", {"entropy": 1.5})])
    store = open_store(spark, stored / "profiles", ["columns"])
    store.append("columns", profile.to_dataframe("columns"))
    store.append("columns", earlier_rows)
    assert Counter(row.entropy for row in store.read("columns").collect()) == {
        1.5: len(profile.columns),
        None: 2 + len(profile.columns),
    }


@pytest.mark.slow
def test_a_fuzzy_index_is_used_as_it_is_for_text_and_built_anew_for_another_kind(spark, stored):
    typo = spark.sql("SELECT 'Globx' AS name")
    for on, commits in (sp.Match("name", kind="text"), 1), ("name", 2):  # The names are those of companies.
        assert sp.fuzzy_lookup(typo, stored / "firms", on, index=stored / "index").head().reference_name == "Globex"
        assert len(list((stored / "index/_delta_log").glob("*.json"))) == commits
