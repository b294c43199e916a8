"""Verdicts, and the rows behind them."""

import json
import random
import re
from collections import Counter, defaultdict
from datetime import date
from decimal import Decimal
from fractions import Fraction

import pytest
from helpers import count_jobs
from pyspark.sql import functions as F
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.cli import app


def reasons(verdict, column="_reasons"):
    """The ids of the rows that break each rule."""
    found = defaultdict(set)
    for row in verdict.rows.select("id", column).collect():
        for reason in row[column]:
            found[reason.rule].add(row.id)
    return dict(found)


def table(spark, **columns):
    """Each column is its type and its values as text. The ids count from 0."""
    size = len(next(iter(columns.values()))[1])
    cells = (
        F.get(F.array(*map(F.lit, texts)), F.col("id").cast("int")).cast(kind).alias(name)
        for name, (kind, texts) in columns.items()
    )
    return spark.range(size, numPartitions=1).select("id", *cells)


@pytest.mark.slow
def test_limits_are_exact_in_every_type_and_time_zone(spark, configure):
    configure("spark.sql.session.timeZone", "Asia/Tokyo")
    big = "9" * 38
    rows = table(
        spark,
        n=("bigint", ["9007199254740993", "9007199254740992", "-1", None]),
        d=("decimal(38,0)", [big, "1", "0", None]),
        f=("float", ["0.1", "NaN", "-0.0", "Infinity"]),
        day=("date", ["2026-01-31", "2026-02-01", "0001-01-01", None]),
        at=("timestamp", ["2026-01-31 23:59:59.999999Z", "2026-02-01 00:00:00Z", "2026-01-31 10:00:00Z", None]),
        ntz=("timestamp_ntz", ["2026-01-31 23:59:59", "2026-02-01 00:00:00", None, None]),
        text=("string", ["12", "two", " 1e1 ", "13\n"]),
        long=("string", ["9007199254740993", "9007199254740992", "0e999", None]),
        dated=("string", ["2026-01-31", "2026-02-01T08:59+09:00", "2026-02-01 00:00", "2026-02-30"]),
        word=("string collate UTF8_LCASE", ["Straße", "straße", "STRASSE ", " "]),
    )
    rules = {
        "n": (expect.Range("n", above=-1.5, max=2**53), {0}),
        "wide": (expect.Range("n", min="-1e30", below="1e30"), set()),
        "d": (expect.Range("d", min=0.5, below=big), {0, 2}),
        "f": (expect.Range("f", min=0, max=0.1), {1, 3}),
        "f from": (expect.Range("f", min=0), {1}),
        "day": (expect.Range("day", min="0001-01-01 00:01", max="2026-01-31"), {1, 2}),
        "at": (expect.Range("at", above="2026-01-31 10:00", max=date(2026, 1, 31)), {1, 2}),
        "ntz": (expect.Range("ntz", max="2026-01-31"), {1}),
        "text": (expect.Range("text", min=10, max=20), {1, 3}),
        "long": (expect.Range("long", min=0, max=2**53), {0}),
        "dated": (expect.Range("dated", max="2026-01-31"), {2, 3}),
        "n in": (expect.Values("n", [2**53, "-1.0", "x", 0.5]), {0}),
        "f in": (expect.Values("f", [0.1, 0, "NaN"]), {3}),
        "d in": (expect.Values("d", [Decimal(big)]), {1, 2}),
        "at in": (expect.Values("at", ["2026-02-01"]), {0, 2}),
        "exactly": (expect.Values("word", ["Straße"]), {1, 2, 3}),
        "loosely": (expect.Values("word", ["Straße"], ignore=["case", "trailing_spaces"]), {3}),
        "whole": (expect.Pattern("text", [r"^\d+$", "tw|o"]), {1, 2, 3}),
        "length": (expect.Length("word", min=1, max=6), {2, 3}),
        "filled": (expect.NotNull("word", blanks=True), {3}),
    }
    verdict = sp.check(
        rows, [type(r)(**{f: getattr(r, f) for f in r.__struct_fields__} | {"name": n}) for n, (r, _) in rules.items()]
    )
    assert reasons(verdict) == {name: ids for name, (_, ids) in rules.items() if ids}
    assert {one.name: one.violations for one in verdict} == {name: len(ids) for name, (_, ids) in rules.items()}


def test_tolerance_warnings_and_null_ratios(spark):
    rows = table(spark, a=("int", ["1", "2", "3", "-4", None]), b=("int", [None, None, "1", "1", "1"]))
    verdict = sp.check(
        rows.withColumn("_reasons", F.lit("ours")),
        [
            expect.Range("a", min=0, strength=0.75, name="tolerated"),
            expect.NullRatio("a", max=0.2, name="allowed"),
            expect.NullRatio("b", below=0.4, name="too many", severity="warn"),
        ],
    )
    assert (verdict.passed, [one.status for one in verdict]) == (True, ["passed", "passed", "warned"])
    assert (reasons(verdict, "_reasons2"), reasons(verdict, "_warnings2")) == ({"tolerated": {3}}, {"too many": {0, 1}})
    assert verdict.good.columns == ["id", "a", "b", "_reasons"]
    assert ([row.id for row in verdict.quarantine.collect()], verdict["tolerated"].examples[0].value) == ([3], "-4")


def test_what_does_not_fit_is_refused_before_any_scan(spark):
    rows = spark.range(1).selectExpr("raise_error('scanned') IS NULL AS flag", "id", "array(1) AS list", "'' AS text")
    refusals = {
        "closest is 'flag'": expect.NotNull("flags"),
        "cannot be compared with": expect.Range("id", min="2026-01-01"),
        "is bigint, and 2026": expect.Minimum("id", min="2026-01-01"),
        "many values in a row": expect.NotNull("list[]"),
        "gives bigint": expect.Condition("id + 1"),
        "not valid": expect.Condition("id > 0) OR (true"),
        r"pattern\(text\) 2: Java": expect.Pattern("text", "a)|(b"),
    }
    for message, rule in refusals.items():
        with pytest.raises(sp.RequestError, match=message):
            sp.check(rows, [expect.NotNull("flag"), expect.Pattern("text", "a"), rule])


@pytest.mark.parametrize("kind", ["delta", "parquet", "frame"])
@pytest.mark.slow
def test_the_rows_are_those_judged_whatever_is_written_afterwards(spark, tmp_path, kind):
    form = "parquet" if kind == "parquet" else "delta"
    source, known = str(tmp_path / "source"), str(tmp_path / "known")
    spark.range(6).write.format(form).save(source)
    spark.range(4).write.format(form).save(known)
    given = spark.read.format(form).load(source) if kind == "frame" else source
    verdict = sp.check(given, [expect.Range("id", min=1), expect.Inclusion("id", known)])
    reads_source = any(source in file for file in verdict.judged.inputFiles())
    assert reads_source == (kind == "delta")  # Only a durable source is not copied.
    by_chance = sp.check(given, expect.Condition("uuid() < '8'"))
    spark.range(-5, 50).write.format(form).mode("overwrite").save(source)
    spark.range(50).write.format(form).mode("overwrite").save(known)
    assert sorted(row.id for row in verdict.good.collect()) == [1, 2, 3]
    assert reasons(verdict) == {"range(id)": {0}, "inclusion(id)": {4, 5}}
    assert sorted(by_chance.good.union(by_chance.quarantine.select("id")).collect()) == spark.range(6).collect()
    assert by_chance.quarantine.count() == by_chance.outcomes[0].violations


@pytest.mark.parametrize(("seed", "ansi"), [(1, True), (2, False)])
@pytest.mark.slow
def test_random_tables_agree_with_plain_python(spark, configure, seed, ansi):
    configure("spark.sql.ansi.enabled", ansi)
    dice = random.Random(seed)
    texts = ["1", "2", "a", "A", "b ", "", "99999999999", None]
    data = [
        (n, dice.choice([*range(25), None]), dice.choice(texts), dice.choice([0.0, -0.0, 1.5, None])) for n in range(90)
    ]
    frame = spark.createDataFrame(data, "id int, k int, t string, x double").repartition(seed + 1)
    frame = frame.select("id", F.col("k").alias("a.k"), F.struct("t").alias("s"), "x")
    known = spark.createDataFrame([("1",), ("02",), ("3",), ("3",), (None,)], "code string")
    verdict = sp.check(
        frame,
        [
            expect.Key(["a.k", "s.t"], ignore="case", name="key"),
            expect.Dependency("a.k", "x", name="dependency"),
            expect.Inclusion("a.k", known, "code", name="inclusion"),
            expect.Inclusion("id", None, "a.k", name="own"),
            expect.Condition("int(s.t) > 1", name="cast"),
            expect.Condition("x > 0", allow_null=True, name="lenient"),
            expect.Pattern("s.t", r"\d+", name="pattern"),
            expect.DistinctCount("x", min=2, max=2, name="distinct"),
            expect.Mean("a.k", min=0, name="mean"),
        ],
    )
    keys, by_k = Counter((k, t and t.lower()) for _, k, t, _ in data), defaultdict(Counter)
    for _, k, _, x in data:
        by_k[k][x] += 1
    expected = {
        "key": {n for n, k, t, _ in data if keys[k, t and t.lower()] > 1},
        "dependency": {n for n, k, _, x in data if sum(count >= by_k[k][x] for count in by_k[k].values()) > 1},
        "inclusion": {n for n, k, _, _ in data if k not in (1, 3, None)},
        "own": {n for n, *_ in data if n not in by_k},
        "cast": {n for n, _, t, _ in data if t != "2"},
        "lenient": {n for n, *_, x in data if x == 0},
        "pattern": {n for n, _, t, _ in data if t is not None and not re.fullmatch(r"\d+", t)},
    }
    assert reasons(verdict) == expected
    violations = {name: len(ids) for name, ids in expected.items()}
    violations |= {"key": 90 - len(keys), "dependency": 90 - sum(max(counts.values()) for counts in by_k.values())}
    assert {name: verdict[name].violations for name in expected} == violations
    filled = [k for _, k, _, _ in data if k is not None]
    assert (verdict["distinct"].passed, verdict["mean"].figure) == (True, float(Fraction(sum(filled), len(filled))))


def test_figures_are_exact_where_a_profile_would_estimate(spark):
    nulls = "//ColumnNullRatioProfile[Column[@Name='id']]/NullCount"
    rows = spark.range(30_001).selectExpr("id", "float(0.1) AS f", "array('', 'a') AS list")
    verdict = sp.check(
        rows,
        [
            expect.DistinctCount("id", min=30_001, max=30_001),
            expect.Quantile("id", min=15_000, max=15_000),
            expect.Maximum("f", max=0.1),
            expect.EmptyCount("list[]", min=30_001, max=30_001),
            expect.XPath("//dp:ColumnValueDistributionProfile[dp:Column/@Name='id']/dp:NumberOfDistinctValues = 30001"),
            expect.XPath(nulls, max=0),
            expect.XPath("count(//ColumnNullRatioProfile[@ProfileRequestID='NullRatioReq']) = 4"),
            expect.XPath("//CandidateKeyProfile/IsExactKey = 'true'", [sp.CandidateKey("id")]),
            expect.XPath(nulls + "/Nothing", max=0, name="nothing"),
        ],
        keep_rows=False,
    )
    assert [one.name for one in verdict.failures] == ["nothing"]
    with pytest.raises(sp.RequestError, match="kept no rows"):
        _ = verdict.good


def test_no_data_does_not_pass(spark):
    rules = [
        expect.NullRatio("id", max=1),
        expect.NotNull("id"),
        expect.Key("id"),
        expect.Mean("id", min=0),
        expect.XPath("not(//ColumnNullRatioProfile/NullCount > 0)"),
        expect.RowCount(max=0),
        expect.DistinctCount("id", max=0),
    ]
    empty = sp.check(spark.range(3), rules, where="id < 0")
    assert [(one.passed, one.found[:7]) for one in empty] == [(False, "no data")] * 5 + [(True, "0")] * 2
    assert empty.good.count() == 0
    rules = [
        expect.Range("a", min=0),
        expect.Mean("a", min=0),
        expect.Mean("t", min=0),
        expect.Inclusion("a", None, "id"),
    ]
    rules += [expect.Schema({"gone": "any", "t": "number"}), expect.NotNull("Gone")]
    hollow = sp.check(spark.range(3).selectExpr("id", "int(NULL) AS a", "'x' AS t"), rules)
    assert [one.passed for one in hollow] == [True] + [False] * 5
    assert hollow["schema"].found == "gone is missing, t is string and not number"


@pytest.mark.slow
def test_many_rules_share_one_scan(spark, tmp_path):
    spark.range(9).selectExpr(*(f"id + {n} AS c{n}" for n in range(150))).write.parquet(path := str(tmp_path / "t"))
    rules = [rule for n in range(150) for rule in (expect.NotNull(f"c{n}"), expect.Range(f"c{n}", min=0))]
    few, _ = count_jobs(spark, lambda: sp.check(path, rules[:2], keep_rows=False))
    many, verdict = count_jobs(spark, lambda: sp.check(path, rules, keep_rows=False))
    assert (many, verdict.run.scans, verdict.passed) == (few, 1, True)


@pytest.mark.slow
def test_the_command(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOOK", "http://127.0.0.1:1/s3cret")
    (tmp_path / "a.csv").write_text("id;zip;born\n1;10001;31.01.1990\n2;2110;01.02.1990\n")
    (tmp_path / "to.yaml").write_text("webhook:\n  url: ${env:HOOK}\n")
    (tmp_path / "r.yaml").write_text(
        "- {rule: length, column: zip, min: '${least}'}\n- {rule: pattern, column: born, regex: '[0-9.]{10}'}"
    )

    def check(options):
        return CliRunner().invoke(app, ["check", "a.csv", "--rules", "r.yaml", *options.split()])

    done = check("--param least=5 --good good.csv --quarantine bad.csv --junit r.xml --delta gates --notify to.yaml")
    assert (done.exit_code, "failed 1 of 2 rules" in done.stdout) == (1, True)
    assert ("webhook was not sent" in done.stderr, "s3cret" in done.output) == (True, False)
    assert (tmp_path / "good.csv").read_text() == "id;zip;born\n1;10001;31.01.1990\n"
    assert "length at least 5" in (tmp_path / "bad.csv").read_text()
    assert 'failures="1"' in (tmp_path / "r.xml").read_text()
    verdicts, runs = (spark.read.format("delta").load(str(tmp_path / "gates" / name)) for name in ("verdicts", "runs"))
    stored = verdicts.join(runs, "run_id").orderBy("position").select("table_name", "status", "violations", "columns")
    assert list(map(tuple, stored.collect())) == [("a", "failed", 1, ["zip"]), ("a", "passed", 0, ["born"])]
    assert check("--param least=5 --good good.csv").exit_code == check("").exit_code == 2
    passed = check("--param least=4 --json -")
    assert (passed.exit_code, json.loads(passed.stdout)["passed"]) == (0, True)


def test_one_bad_cell_of_csv_does_not_turn_numbers_into_text(spark, tmp_path):
    (file := tmp_path / "a.csv").write_text(
        "id;lo;hi;day;zip\n0;9,50;10;31.01.2026;1\n1;30;4;01.02.2026;1\n2;n/a;7;soon;1\n3;;8;15.01.2026;1\n4;1;2;;9\n"
    )
    rules = [
        expect.Condition("lo <= hi", allow_null=True, name="order"),
        expect.Condition("day < DATE '2026-02-01'", name="day"),
        expect.Pattern("hi", r"\d", name="digit"),
        expect.Length("zip", max=1),
        expect.Schema({"hi": "text"}),
    ]
    for verdict in (sp.check(file, rules, where="zip < 5"), sp.check(sp.read(file, where="zip < 5"), rules)):
        assert (reasons(verdict), verdict["schema"].passed) == ({"order": {1, 2}, "day": {1, 2}, "digit": {0}}, True)
        assert [row.lo for row in verdict.quarantine.orderBy("id").collect()] == ["9,50", "30", "n/a"]


def test_rows_are_counted_in_a_copy_of_no_columns(spark):
    verdict = sp.check(spark.range(3), expect.RowCount(min=3, max=3), keep_rows=False)
    assert (verdict.passed, verdict.run.scans) == (True, 2)
