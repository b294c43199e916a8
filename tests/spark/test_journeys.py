"""One journey for each feature. They also run on the Sparks on which CI does not run every test."""

import re
from collections import Counter
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, assert_valid, listed, regexes

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.cli import main
from spark_profiler.engine.run import SCRATCH_VARIABLE
from spark_profiler.fuzzy.grouping import numbered

ROWS = 30_000
STATES = ["pending", "shipped", "delivered"]


@pytest.fixture(scope="module")
def frame(spark):
    return spark.range(0, ROWS, 1, 3).selectExpr(
        "id",
        "format_string('ORD-%06d', id) AS code",
        "format_string('%05d', id % 50) AS zip",
        "if(id = 77, 'ZZ', concat('S', id % 50 div 10)) AS state",
        "if(id % 1000 = 1, 'shiped', array('pending', 'shipped', 'delivered')[int(id % 3)]) AS status",
        "if(id % 10 = 0, NULL, CAST(id / 4 AS decimal(9, 2))) AS amount",
        "timestamp_seconds(1767225600 + id) AS at",
    )


@pytest.fixture(scope="module")
def orders(frame, tmp_path_factory):
    sp.write(frame, path := tmp_path_factory.mktemp("lake") / "orders")
    return str(path)


@pytest.fixture(autouse=True)
def place(request, monkeypatch, tmp_path):
    """The keyword that a Spark without localCheckpoint needs. Nothing may be left there."""
    monkeypatch.delenv(SCRATCH_VARIABLE, raising=False)
    yield {"scratch": tmp_path / "scratch"} if request.config.getoption("spark") == "serverless" else {}
    sp.release()
    assert not list(tmp_path.glob("scratch/*"))


@pytest.fixture(scope="module", autouse=True)
def _started(spark):
    """Or a journey on paths alone would start a local Spark."""


@pytest.fixture
def people(spark):
    rows = [
        (1, "Jonathan Smith", "12 Mill Road", None),
        (2, "Smith, Jonathon", "12 Mill Rd", "js@example.com"),
        (3, "Jonathan Smith", "12 Mill Road", None),
        (4, "Maria Garcia", "14 Mill Road", None),
    ]
    return spark.createDataFrame(rows, "id int, name string, address string, email string")


def test_column_profiles_and_their_outputs(spark, frame, orders, place, tmp_path):
    profile, steps = sp.profile(orders, exact=True), []
    other = sp.profile(frame, exact=True, timeout=600, progress=lambda *at: steps.append(at))
    assert [column.results for column in profile] == [column.results for column in other]
    assert (profile.route.name, profile.row_count, profile["amount"].null_ratio) == ("direct", ROWS, 0.1)
    assert (profile["code"].distinct_count, regexes(profile["code"])) == (ROWS, [r"^ORD-\d{6}$"])
    assert (profile["amount"].maximum, steps[0][0]) == (Decimal("7499.75"), "Opening")
    assert_valid(profile.to_xml())
    profile.write(tmp_path / "p.json")
    assert sp.load(tmp_path / "p.json").columns == profile.columns

    whole = sp.profile(frame, sp.ValueDistribution("code", all_values=True), **place)
    whole.to_delta(tmp_path / "profiles")
    assert sp.read(tmp_path / "profiles/distributions").count() == ROWS


def test_a_timeout_cancels(spark):
    with pytest.raises(sp.ProfileTimeoutError):
        sp.profile(spark.range(10**12), timeout=2)


def test_files_and_tables(spark, frame, tmp_path):
    (tmp_path / "a.csv").write_bytes("Export\n\nname;price\nCafé;1,50\nThé;2,25\n".encode("cp1252"))
    (tmp_path / "a.jsonl").write_text('{"a": {"b": [1, 2]}}\n{"a": {"b": [3]}}\n')
    assert sp.profile(tmp_path / "a.csv")["price"].maximum == Decimal("2.25")
    assert sp.profile(tmp_path / "a.jsonl").columns[-1].maximum == 3
    for to in (tmp_path / "out.parquet", tmp_path / "out.csv", "default.journey"):
        sp.write(frame.select("id", "state"), to)
        assert listed(sp.profile(to, sp.ValueDistribution("state"))["state"])["S0"] == 6000
    spark.sql("DROP TABLE default.journey").collect()


def test_keys_dependencies_and_inclusions(spark, frame, place):
    states = spark.createDataFrame([(f"S{n}",) for n in range(5)], "state string")
    asked = [sp.CandidateKey(["code"]), sp.FunctionalDependency("zip", "state"), sp.ValueInclusion("state", states)]
    found = sp.profile(frame, [sp.NullRatio("id"), *asked], **place)
    assert found.candidate_keys[0].strength == 1
    assert found.dependencies[0].strength == found.inclusions[0].strength == (ROWS - 1) / ROWS


def test_discovery(spark, frame, orders, place):
    keys = sp.find_keys(frame, max_size=2, sample_rows=1000, **place)
    assert {key.columns for key in keys} == {("id",), ("code",), ("at",)}
    dependencies = sp.find_dependencies(orders, max_size=1, strength=0.99, columns=["zip", "state"], sample_rows=1000)
    assert list(dependencies) == [sp.Dependency(("zip",), "state", (ROWS - 1) / ROWS)]
    items = spark.range(1, 2001).selectExpr("id AS item", "format_string('ORD-%06d', id % 500) AS order_code")
    (link,) = sp.find_relationships({"orders": orders, "items": items.select("order_code")}, **place)
    assert (link.columns, link.referenced_columns, link.strength) == (("order_code",), ("code",), 1)


def test_fuzzy_lookup(spark, people, place, tmp_path):
    typed = spark.createDataFrame([("Maria Garsia",), ("Initech",)], "who string")
    on, more = sp.Match("who", "name"), {"index": tmp_path / "index", **place}
    found = sp.fuzzy_lookup(typed, people, on, select=["id"], threshold=0.4, **more)
    assert {row.who: row.id for row in found.collect()} == {"Maria Garsia": 4, "Initech": None}


@pytest.mark.parametrize("small_rows", [numbered.SMALL_ROWS, pytest.param(0, marks=pytest.mark.slow)])
def test_fuzzy_grouping(people, place, monkeypatch, small_rows):
    monkeypatch.setattr(numbered, "SMALL_ROWS", small_rows)
    groups = sp.fuzzy_group(people, on=["name", "address"], key="id", **place)
    merged = sorted((row.name, row.email, row["_rows"]) for row in sp.deduplicate(groups).collect())
    assert merged == [("Jonathan Smith", "js@example.com", 3), ("Maria Garcia", None, 1)]
    assert sp.review(groups, **place).to_dataframe().agg({"matches": "max"}).first()[0] == 2


def test_a_customer_master(spark, people, place):
    ids = spark.createDataFrame([(2, "A"), (3, "A"), (4, "B")], "_key_in int, _group_id string")
    pairs = spark.createDataFrame([(1, 4, True)], "left int, right int, same boolean")
    groups = sp.fuzzy_group(people, ["name", "address"], key="id", previous=ids, decisions=pairs, **place)
    assert [tuple(row) for row in sp.group_changes(groups).collect()] == [("merge", "B", "A", 1)]
    why = sp.explain(groups, 1, 4, **place)
    assert (why.same_group, why.score < why.threshold, len(why.decisions)) == (True, True, 1)


def test_cleansing(frame, place):
    kb = sp.discover_knowledge(frame, ["status"], **place)
    assert kb["status"].misspelt == {"shiped": "shipped"}
    cleansed = sp.cleanse(frame, sp.KnowledgeBase([sp.Domain("Status", values=STATES)]), {"status": "Status"}, **place)
    assert Counter(row[0] for row in cleansed.select("Record_Status").collect())["Corrected"] == 30
    assert sp.suggestions(cleansed, **place).count() == 1


def test_repair(frame, place):
    table, changes = sp.repair(frame.select("id", "zip", "state"), key="id", **place)
    assert [(row.old_value, row.new_value) for row in changes.collect()] == [("ZZ", "S2")]
    assert table.where("id = 77").first().state == "S2"


def test_everyday_steps(spark, place):
    rows = spark.createDataFrame([("1200", None), ("two", "DE"), ("0", "DE")], "quantity string, land string")
    names = spark.createDataFrame([("DE", "Germany"), ("GB", "Britain")], "land string, name string")
    good, bad = sp.convert(
        sp.fill_nulls(rows, {"land": "GB"}, **place), {"quantity": "int"}, on_error="redirect", **place
    )
    good, worse = sp.derive(good, {"share": "2400 / quantity"}, on_error="redirect", **place)
    good = sp.exact_lookup(good, names, "land", **place)[0]
    branches = sp.split(good, {"bulk": "quantity > 6"}, default="retail", **place)
    assert [tuple(row) for row in sp.union(branches, label="kind").collect()] == [(1200, "GB", 2.0, "Britain", "bulk")]
    assert (bad.first().ErrorValue, worse.first().quantity) == ("two", 0)


def test_sampling(frame, orders, place):
    selected, unselected = sp.sample_rows(frame, 1000, seed=7, **place)
    assert (selected.count(), unselected.count()) == (1000, ROWS - 1000)
    assert selected.exceptAll(sp.sample_rows(orders, 1000, seed=7, **place).selected).isEmpty()
    assert sp.sample_percent(orders, 10, seed=7, strata="zip", **place).selected.count() == 3000


def test_checks(frame, orders, place):
    rules = [expect.Values("status", STATES), expect.Dependency("zip", "state"), expect.Condition("id / (id - 5) < 9")]
    verdict = sp.check(frame, rules, **place)
    assert [outcome.violations for outcome in verdict] == [30, 1, 1]
    assert (verdict.good.count(), verdict.quarantine.count()) == (ROWS - 32, 32)
    assert sp.check(orders, sp.suggest(orders, **place), **place).passed


def test_a_watched_load(frame, place, tmp_path):
    load = frame.selectExpr("id", "state", "current_timestamp() - INTERVAL 150 MINUTES AS loaded_at")
    rules = [expect.Freshness("loaded_at", max="1 hour"), expect.Aggregate("sum(id)", max=77, where="state = 'ZZ'")]
    verdict = sp.check(load, [*rules, expect.Usual()], name="orders", history=tmp_path, run_id=1, **place)
    assert [(one.passed, one.found[:7]) for one in verdict] == [(False, "2 hours"), (True, "77"), (True, "still l")]
    assert sp.History(tmp_path).append(load, name="batches", batch_id=0, **place).row_count == ROWS


def test_a_job_and_its_retry(place, tmp_path):
    run = partial(sp.run, ROOT / "conf/state_from_zip/job.yaml", {"lake": tmp_path}, run_id="one", **place)
    loaded = run()["gate.good"].count()
    with pytest.warns(sp.ProfilerWarning):
        assert run().steps[-1].result.skipped
    assert sp.read(tmp_path / "customers").count() == loaded > 0


def test_reports_and_drill_down(frame, place):
    profile = sp.profile(frame.select("id", "state", "code"), mask="code")
    assert "ORD-0000" not in profile.to_html()
    line = profile["state"].value_distribution.values[0]
    assert profile.rows(line, **place).count() == line.count == 6000
    assert sp.preview(frame) is frame


def test_groups_histories_and_comparisons(frame, place, tmp_path):
    rows, history, table = frame.select("id", "status", "code"), sp.History(tmp_path / "history"), tmp_path / "t"
    sp.write(rows.where("id < 20000"), table)
    before = history.update(table, **place)
    sp.write(rows.where("id >= 20000").selectExpr("id", "string(NULL) AS status", "code").coalesce(1), table, "append")
    after = history.update(table, **place)
    assert (after.update.files_read, after["status"]) == (1, sp.profile(table)["status"])
    assert (sp.compare(before, after)[0].kind, len(history.profiles(table))) == ("nulls", 2)

    groups = sp.profile(table, sp.NullRatio(), by="status").groups
    assert (groups[None].row_count, groups["shiped"].row_count) == (10_000, 20)
    halves = [sp.profile(rows.where(f"id % 2 = {n}"), mergeable=True, **place) for n in (0, 1)]
    assert listed(sp.merge(halves)["status"]) == dict.fromkeys(STATES, 9990)


def test_a_lake_and_a_saved_request(tmp_path):
    (lake := tmp_path / "lake").mkdir()
    for name in "ab":
        pq.write_table(pa.table({"x": [1, None]}), lake / f"{name}.parquet")
    sp.profile_lake(lake, sp.NullRatio()).write(tmp_path / "lake.xml")
    assert sp.profile_tables(sp.load(tmp_path / "lake.xml"), lake=lake).xpath("//NullCount") == ["1", "1"]


def test_the_command(orders, place, tmp_path, capsys):
    options = [f"--{name}={value}" for name, value in place.items()]
    main(["sample", orders, "--rows", "5", "--seed", "1", "--out", str(tmp_path / "five.csv"), *options])
    main(["profile", str(tmp_path / "five.csv")])
    assert re.search(r"five.csv: 5 rows, 7 columns", capsys.readouterr().out)


def test_without_scratch_the_refusal_names_it(people, place):
    if not place:
        pytest.skip("this Spark allows localCheckpoint")
    with pytest.raises(sp.SetupError, match="scratch="):
        sp.fuzzy_group(people, on="name")
