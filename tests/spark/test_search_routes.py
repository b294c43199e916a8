"""Keys, dependencies, inclusions and relationships on the direct route, which must give what Spark's reading does."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from both_routes import write
from helpers import count_jobs

import spark_profiler as sp
from spark_profiler.discovery.conversions import can_convert, convert
from spark_profiler.discovery.operands import Operand
from spark_profiler.discovery.scans import Scanner
from spark_profiler.engine.access import SCHEMES
from spark_profiler.engine.casts import INTEGER, TEXT, lossless_cast_sql
from spark_profiler.engine.columns import Columns
from spark_profiler.model.columns import ColumnType, Kind
from spark_profiler.results.findings import saved_findings

EDGES = {
    "long": pa.array([0, -1, 127, 128, -129, 2**31, 2**63 - 1, -(2**63), None]),
    "double": pa.array([0.0, -0.0, 1.5, 7.0, float("nan"), float("inf"), 2.0**63, -(2.0**63), 2.0**62, None]),
    "float": pa.array([0.0, -0.0, 0.1, 2.0**24, 2.0**63, -(2.0**63), float("nan"), None], pa.float32()),
    "cents": pa.array([Decimal(text) for text in ("0", "-3", "-3.5", "0.01", "7")] + [None], pa.decimal128(9, 2)),
    "wide": pa.array([0, -1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 2**64 + 7, None], pa.decimal128(38, 0)),
    "text": pa.array(
        ["", "0", "-0", "7", "07", "+7", "7 ", " 7", "7\n", "7.0", "-7", "128", "\u0667", "a", "A", "é", None]
        + [str(number) for number in (2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 10**19)]
    ),
    "flag": pa.array([True, False, None]),
    "day": pa.array([date(1969, 12, 31), date(2024, 2, 29), None]),
    "time": pa.array([datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(2024, 3, 31, 2, 30), None]),
    "point": pa.array([{"x": 1}, {"x": None}, {"x": 2}, None]),
}


def edges(seed, rows):
    dice = np.random.default_rng(seed)
    return {name: values.take(dice.integers(0, len(values), rows)) for name, values in EDGES.items()}


def both(spark, work):
    """What the work gives on the direct route, and through Spark."""
    ours = work()
    spark.conf.set(SCHEMES, "none")
    try:
        theirs = work()
    finally:
        spark.conf.unset(SCHEMES)
    assert (str(ours.route), theirs.route.name) == ("direct", "dataframe")
    return ours, theirs


def test_tasks_convert_values_as_spark_does(spark, tmp_path):
    table = {name: values.take(np.arange(22) % len(values)) for name, values in list(EDGES.items())[:6]}
    frame = spark.read.parquet(str(write(tmp_path, **table)))
    cases = [
        (column, Operand(0, form, ignore))
        for column in Columns(frame.schema).all
        for form in (INTEGER, TEXT, ColumnType("tinyint", Kind.INTEGER), ColumnType("int", Kind.INTEGER))
        for ignore in ((), ("trailing_spaces",))
        if can_convert(column.type, form)
    ]
    rows = frame.selectExpr(*(lossless_cast_sql(c.name, c.type, one.form, one.ignore) for c, one in cases)).collect()
    assert len(cases) == 24
    for (column, operand), expected in zip(cases, zip(*rows, strict=True), strict=True):
        assert convert(table[column.name], column.type, operand).to_pylist() == list(expected), (column.name, operand)


@pytest.mark.slow
def test_a_search_in_tasks_finds_the_same_on_both_routes(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("spark_profiler.discovery.scans.BUCKET_ROWS", 40)
    for seed in (1, 2):
        write(tmp_path / f"part={seed}", **edges(seed, 60))
    options = {"where": "long IS NOT NULL", "ignore": "case", "sample_rows": 30}
    ours, theirs = both(spark, lambda: sp.find_dependencies(tmp_path, 1, 0.6, **options))
    assert set(ours) == set(theirs)
    assert len(ours) == 5


@pytest.mark.slow
def test_profiles_of_a_table_are_the_same_on_both_routes(spark, tmp_path):
    path, other = (str(write(tmp_path / str(seed), **edges(seed, rows))) for seed, rows in ((1, 60), (2, 9)))
    requests = [
        sp.CandidateKey(["*"], threshold=None),
        sp.CandidateKey(["double", "float"]),
        sp.FunctionalDependency("text", "*", threshold=None, ignore="case"),
        *(
            sp.ValueInclusion(one, other, theirs, key_threshold=None)
            for one, theirs in (("long", "text"), ("text", "long"))
        ),
    ]
    ours, theirs = (profile.only_table for profile in both(spark, lambda: sp.profile(path, requests)))
    assert len(ours.table_results) == 18
    assert repr(ours.table_results) == repr(theirs.table_results)


@pytest.mark.slow
def test_relationships_are_the_same_on_both_routes(spark, tmp_path):
    ids = [3 * number + 100 for number in range(40)]
    write(tmp_path, "customers", customer_id=pa.array(ids, pa.decimal128(38, 0)), name=[f"n{n}" for n in ids])
    write(tmp_path, "orders", order_id=np.arange(42.0), customer_id=[*map(str, ids), "none", "0100"])
    ours, theirs = both(spark, lambda: sp.find_relationships(tmp_path))
    assert (ours, ours.primary_keys) == (theirs, theirs.primary_keys)
    assert [(link.table, link.referenced_table, link.orphan_count) for link in ours] == [("orders", "customers", 2)]


@pytest.mark.slow
def test_dictionaries_of_any_size_and_rows_of_many_columns_are_read_whole(spark, tmp_path):
    for seed in (1, 2):
        dice = np.random.default_rng(seed)
        texts = {
            "short": [None, "", "a", "A", str(seed)],
            "long": ["x" * 20_000, "y", None, *"abcdefghijklmnopqrstuvw"],
        }
        columns = {name: pa.array(own).take(dice.integers(0, len(own), 2500)) for name, own in texts.items()}
        write(tmp_path, str(seed), **columns, **{f"c{n}": dice.choice(["p", "q"], 2500) for n in range(70)})
    requests = [
        sp.FunctionalDependency(["short", "c69"], "long"),
        sp.CandidateKey(["*"], strength=0.003),
        sp.CandidateKey("short", ignore="case"),
    ]
    ours, theirs = (profile.only_table for profile in both(spark, lambda: sp.profile(tmp_path, requests)))
    assert (ours.row_count, [key.strength for key in ours.keys]) == (5000, [26 / 5000, 5 / 5000])
    assert ours.table_results == theirs.table_results


@pytest.mark.slow
def test_a_name_and_a_bare_dataframe_are_read_directly(spark, tmp_path):
    write(tmp_path, id=np.arange(50), half=np.arange(50) // 2)
    spark.sql(f"CREATE TABLE searched_directly USING parquet LOCATION '{tmp_path}'")
    try:
        for source in ("searched_directly", spark.read.parquet(str(tmp_path))):
            keys = sp.find_keys(source, sample_rows=10)
            assert (keys, str(keys.route)) == ([sp.Key(("id",), 1.0)], "direct")
        profile = sp.profile("searched_directly", [sp.NullRatio("id"), sp.CandidateKey("half")])
        assert (profile.candidate_keys[0].strength, str(profile.route)) == (0.5, "direct")
        lake = sp.find_relationships({"one": "searched_directly"})
        assert (lake.primary_keys, str(lake.route)) == ({"one": sp.Key(("id",), 1.0)}, "direct")
    finally:
        spark.sql("DROP TABLE searched_directly")


def test_binary_values_are_left_to_spark_since_the_direct_route_has_only_their_sizes(spark, tmp_path):
    keys = sp.find_keys(write(tmp_path, digest=[b"ab", b"cd"]))
    assert keys == [sp.Key(("digest",), 1.0)]
    assert str(keys.route).startswith("dataframe, since the column 'digest' is compared as string")
    assert saved_findings(keys.to_json().encode(), "keys.json").route == keys.route


def test_many_columns_of_a_large_file_are_left_to_spark(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("spark_profiler.discovery.rows._MOST_COLUMNS", 1)
    path = write(tmp_path, id=[1, 2], same=[0, 0])
    assert sp.find_keys(path).route.name == "direct"
    monkeypatch.setattr("spark_profiler.discovery.rows._SMALL_FILE_BYTES", 0)
    keys = sp.find_keys(path)
    assert (keys, keys.route.name, "no room" in keys.route.reason) == ([sp.Key(("id",), 1.0)], "dataframe", True)


def test_a_small_table_is_read_by_one_job(spark, tmp_path):
    table = sp.read(write(tmp_path, id=np.arange(1000)))
    assert count_jobs(spark, lambda: sp.find_keys(table)) == (1, [sp.Key(("id",), 1.0)])


def test_on_a_cluster_samples_are_merged_in_stages(spark, monkeypatch):
    monkeypatch.setattr("spark_profiler.discovery.summaries.is_local", lambda spark: False)
    monkeypatch.setattr("spark_profiler.discovery.summaries._FAN_IN", 2)
    keys = sp.find_keys(spark.range(0, 100, 1, 5).selectExpr("id", "id % 99 AS nearly"))
    assert (keys, keys.run.tables[0].row_count, keys.run.scans) == ([sp.Key(("id",), 1.0)], 100, 1)


def test_a_file_that_the_tasks_refuse_is_read_by_spark(spark, tmp_path):
    write(tmp_path, "a", id=np.arange(500), n=np.arange(500))
    write(tmp_path, "b", id=[500], N=[7])
    keys = sp.find_keys(tmp_path, sample_rows=10)
    assert (keys, keys.run.tables[0].row_count, keys.route.name) == ([sp.Key(("id",), 1.0)], 501, "mixed")


def test_a_file_that_changes_during_a_search_gives_no_answer(spark, tmp_path, monkeypatch):
    write(tmp_path, id=np.arange(50))
    exchange = Scanner.exchange

    def after_a_change(*arguments):
        write(tmp_path, id=np.arange(49))
        return exchange(*arguments)

    monkeypatch.setattr(Scanner, "exchange", after_a_change)
    with pytest.raises(sp.SourceError):
        sp.find_keys(tmp_path, sample_rows=10)
