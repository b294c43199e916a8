"""`find_keys` and `find_dependencies`."""

import json
import pickle

import pytest
from brute_force import minimal, random_rows
from helpers import count_jobs
from pyspark.sql import functions as F

import spark_profiler as sp
from spark_profiler.discovery.partitions import KEY
from spark_profiler.discovery.scans import Scanner


@pytest.fixture
def orders(spark):
    return spark.range(300).selectExpr(
        "rand(1) AS amount",
        "concat('note ', id) AS note",
        "id + 1 AS order_id",
        "concat('z', id % 30) AS zip",
        "concat('s', if(id = 0, 1, id % 3)) AS state",
        "id % 30 div 10 AS zone",
        "'EUR' AS currency",
    )


@pytest.mark.parametrize(
    ("name", "sample_rows"),
    [
        *(
            (name, 250_000)
            for name in ("abalone", "adult", "balance_scale", "bridges", "chess", "flight", "hepatitis", "iris")
        ),
        ("abalone", 10),
        ("hepatitis", 10),
    ],
)
@pytest.mark.slow
def test_public_sets_give_their_truth(spark, shared, name, sample_rows):
    table, truth = (shared / "dependencies" / name / file for file in ("table.parquet", "truth.json"))
    truth = json.loads(truth.read_text())
    keys = sp.find_keys(table, truth.get("max_size"), sample_rows=sample_rows)
    assert sorted(sorted(key.columns) for key in keys) == sorted(map(sorted, truth["keys"]))
    found = sp.find_dependencies(table, truth.get("max_size"), sample_rows=sample_rows)
    assert sorted((sorted(d.determinant), d.dependent) for d in found) == sorted(
        (sorted(x), a) for x, a in truth["fds"]
    )


@pytest.mark.parametrize(("seed", "strength"), [(5, 1.0), (11, 0.9), (27, 0.8)])
@pytest.mark.slow
def test_tasks_agree_with_brute_force(spark, monkeypatch, seed, strength):
    monkeypatch.setattr("spark_profiler.discovery.scans.BUCKET_ROWS", 8)
    rows = random_rows(seed)
    types = ["binary" if any(isinstance(v, bytes) for v in values) else "bigint" for values in zip(*rows, strict=True)]
    frame = spark.createDataFrame(rows, ", ".join(f"`{i}` {name}" for i, name in enumerate(types))).repartition(3)

    def expected(dependents):
        return {
            pair: (len(rows) - errors) / len(rows) for pair, errors in minimal(rows, dependents, 2, strength).items()
        }

    keys = sp.find_keys(frame, 2, strength, sample_rows=20)
    assert {(tuple(map(int, key.columns)), KEY): key.strength for key in keys} == expected([KEY])
    found = sp.find_dependencies(frame, 2, strength, sample_rows=20)
    assert {(tuple(map(int, d.determinant)), int(d.dependent)): d.strength for d in found} == expected(
        range(len(types))
    )
    assert found.run.scans > 2


def test_the_likely_primary_key_comes_first(orders):
    keys = sp.find_keys(orders)
    assert keys == [sp.Key((name,), 1.0) for name in ("order_id", "note", "amount")]
    assert "likeliest primary key" in next(line for line in str(keys).splitlines() if "order_id" in line)
    assert pickle.loads(pickle.dumps(keys)) == keys


def test_what_follows_from_a_key_or_a_constant_is_returned_but_folded_away(orders):
    found = sp.find_dependencies(orders, max_size=1, strength=0.99)
    assert found.notable == [sp.Dependency(("zip",), "zone", 1.0), sp.Dependency(("zip",), "state", 299 / 300)]
    assert {sp.Dependency((), "currency", 1.0), sp.Dependency(("order_id",), "zip", 1.0)} < set(found)
    assert "zone, state (0.996666)" in str(found)
    assert "Constant: currency\nFolded away: 15 that follow from keys" in str(found)


@pytest.mark.parametrize("sample_rows", [2000, 500])
def test_near_keys_are_folded_away_whatever_the_sample(spark, sample_rows):
    frame = spark.range(2000).selectExpr("if(id = 1, 0, id) AS nearly", "id % 7 AS a", "if(id < 2, 0, id % 11) AS b")
    found = sp.find_dependencies(frame, 1, sample_rows=sample_rows)
    assert found.follows_from == {sp.Dependency(("nearly",), "b", 1.0): "key"}


def test_columns_filters_and_comparison_options_narrow_a_search(spark):
    frame = spark.sql(
        "SELECT * FROM VALUES (named_struct('a', 'x'), 1, array(1)), (named_struct('a', 'X'), 2, array(1)) t(s, n, l)"
    )
    with pytest.warns(sp.ProfilerWarning, match="'l'"):
        assert {key.columns for key in sp.find_keys(frame)} == {("s.a",), ("n",)}
    assert sp.find_keys(frame, columns="s.a", ignore="case") == []
    assert sp.find_keys(frame, columns=["s.a"], ignore="case", where="n = 1") == [sp.Key(("s.a",), 1.0)]
    with pytest.warns(sp.ProfilerWarning, match="no rows"):
        assert sp.find_dependencies(frame, columns=["n", "s.a"], where="n = 3") == []


@pytest.mark.slow
def test_a_table_larger_than_the_driver_takes_with_a_skewed_value(spark):
    frame = spark.range(600_000).selectExpr(
        "if(id % 2 = 0, -1, id) AS skewed", "repeat(string(if(id = 599999, 1, id)), 5) AS text", "id % 2 AS parity"
    )
    assert [key.columns for key in sp.find_keys(frame)] == [("skewed", "text")]
    found = {
        (d.determinant, d.dependent): d.strength
        for d in sp.find_dependencies(frame, 1, 0.5, columns=["skewed", "text"])
    }
    assert found == {((), "skewed"): 0.5, (("skewed",), "text"): 300_001 / 600_000}


def test_a_commit_during_a_search_is_not_seen(spark, tmp_path, monkeypatch):
    spark.range(100).write.format("delta").save(path := str(tmp_path / "ids"))
    exchange = Scanner.exchange

    def after_a_commit(*arguments):
        spark.range(5).write.format("delta").mode("append").save(path)
        return exchange(*arguments)

    monkeypatch.setattr(Scanner, "exchange", after_a_commit)
    keys = sp.find_keys(path, sample_rows=10)
    assert (keys, keys.run.tables[0].source.version, keys.run.scans) == ([sp.Key(("id",), 1.0)], 0, 2)


def test_too_large_a_search_is_refused_with_its_size_and_the_way_out(spark):
    wide = spark.range(5).selectExpr(*(f"id AS c{number}" for number in range(100)))

    def refused():
        with pytest.raises(sp.RequestError, match=r"about 10\^32 candidates.*pass max_size=5 \(--max-size 5\)"):
            sp.find_dependencies(wide, max_size=None)
        with pytest.raises(sp.RequestError, match=r"79,375,495 candidates.*max_size=4"):
            sp.find_keys(wide, max_size=5, strength=0.9)
        with pytest.raises(sp.RequestError, match=r"166,750 candidates.*fewer \*"):
            sp.profile(wide, sp.CandidateKey(["*"] * 3, threshold="None"))

    assert count_jobs(spark, refused)[0] == 0


@pytest.mark.parametrize("options", [{"max_size": 0}, {"strength": 95}, {"ignore": "colour"}, {"sample_rows": 0}])
def test_a_bad_option_is_named(orders, options):
    with pytest.raises(sp.RequestError, match=next(iter(options))):
        sp.find_keys(orders, **options)


def test_progress_goes_by_level_and_a_timeout_gives_no_results(spark, orders):
    steps = []
    sp.find_dependencies(orders, progress=lambda step, *_: steps.append(step.partition(":")[0]))
    assert [step for step in dict.fromkeys(steps) if "Level" in step] == ["Level 0", "Level 1", "Level 2"]
    # These take minutes on the driver, where there is no Spark job to cancel.
    noise = spark.range(300).select(*(F.floor(F.rand(seed) * 2).alias(f"c{seed}") for seed in range(25)))
    for max_size, strength in ((None, 1), (9, 0.99)):
        with pytest.raises(sp.ProfileTimeoutError, match="gives no results"):
            sp.find_keys(noise, max_size, strength, timeout=1.5)
