"""Rules that are counted on the direct route must give the outcomes, and so the rows, that Spark gives."""

import random
from collections import Counter
from datetime import date, timedelta

import pyarrow as pa
import pytest
from both_routes import write
from generated_tables import PLAIN_COLUMNS, plain_values
from pyspark.sql import functions as F

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.checks.measuring import Measurer
from spark_profiler.engine.access import SCHEMES
from spark_profiler.sources.direct.filters.binding import cannot_fail

NUMBERS = ["0", "-0.0", "5", "5.005", "-1.5", "0.1", "127", "999.99", "16777217", "9007199254740993", "1e-4", "-1e25"]
NUMBERS += ["9223372036854775807", "9223372036854775808", "-9223372036854775809", "1e39", "-1e400"]
TIMES = ["2026-01-01", "2026-03-29 02:30", "2026-10-25T02:30+01:00", "1969-12-31 23:59:59.999", "9999-12-31"]
TEXTS = ["", " ", "a", "A ", "É", "\U0001f600", "5", "a\nb", "it's"]
REGEXES = [r"\p{L}*", "(?i)a.?", r"\S+", ".", "(?s).*b", r"^(?!a$)\w+$", r"(\w|\s)*", "[^a]?", r"(?U)\w"]


def both(spark, source, rules, **options):
    """The verdict, whose outcomes must be those of Spark's own counts."""
    ours = sp.check(source, rules, **options)
    spark.conf.set(SCHEMES, "none")
    try:
        theirs = sp.check(source, rules, **options | {"keep_rows": False})
    finally:
        spark.conf.unset(SCHEMES)
    assert theirs.route.name == "dataframe"
    assert [(one, other) for one, other in zip(ours, theirs, strict=True) if one != other] == []
    return ours


def rules_for(chance, name):
    kind = PLAIN_COLUMNS[name][0]
    if name == "text":
        yield from (expect.Pattern(name, chance.sample(REGEXES, chance.randint(1, 2))) for _ in range(5))
        yield from (expect.Length(name, min=1, max=1, ignore_trailing_spaces=trims) for trims in (True, False))
        yield from (expect.Values(name, chance.sample(TEXTS, 4), ignore) for ignore in ((), ["case", "accents"]))
        yield expect.NotNull(name, blanks=True)
    elif name == "bytes":
        yield expect.NotNull(name)
    elif name == "flag":
        yield from (expect.Values(name, [True]), expect.NullRatio(name, max=0))
    else:
        constants = TIMES if pa.types.is_temporal(kind) else NUMBERS
        yield expect.Range(name, **{chance.choice(["min", "above", "max", "below"]): chance.choice(constants)})
        listed = [*chance.sample(constants, 4), "NaN"]
        yield chance.choice([expect.Values(name, listed), expect.ValueShare(name, listed, max=0.1)])


@pytest.mark.parametrize("seed", [1])
@pytest.mark.slow
def test_generated_rules_agree_with_spark(spark, tmp_path, configure, seed):
    configure("spark.sql.session.timeZone", "Europe/Berlin")
    chance = random.Random(seed)
    for name in "ab":
        columns = {name: plain_values(chance, name, 80) for name in PLAIN_COLUMNS}
        nested = pa.StructArray.from_arrays([columns["whole"]], ["n"], mask=columns["flag"].is_null())
        write(tmp_path, name, **columns, inner=nested, list=[[1] * (row % 3) or None for row in range(80)])
    rules = [rule for name in PLAIN_COLUMNS for rule in rules_for(chance, name)]
    rules += [expect.Range("inner.n", min=0), expect.NotNull("inner"), expect.Length("list", max=1)]
    verdict = both(spark, tmp_path, [*rules, expect.Mean("cents", min=0)], where="tiny != 5")
    assert verdict.route.name == "mixed"
    reasons = Counter(reason.rule for row in verdict.rows.select("_reasons").collect() for reason in row[0])
    assert {one.name: one.violations for one in verdict if one.violations}.items() <= reasons.items()


def test_what_arrow_cannot_be_sure_of_goes_to_spark(spark, tmp_path, configure):
    configure("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")
    damaged = pa.array([b"a", b"\xf0\x9f", b"\xe2a", None], pa.binary()).view(pa.string())
    days = [date(1, 1, 1), date(2026, 1, 1), date(2026, 1, 2), None]
    write(tmp_path, damaged=damaged, greek=["α", "b", "1", "b\n"], day=days, n=[1, 2, 2, None])
    rules = [expect.Length("damaged", max=1), expect.Pattern("greek", r"\p{L}"), expect.Values("damaged", ["a"])]
    rules += [expect.Range("day", max="2026-01-01"), expect.Range("n", max=1)]
    route = both(spark, tmp_path, rules, keep_rows=False).route
    assert "the column 'day' has dates before 1582" in route.reason
    assert "only Spark can test length(damaged) and 1 more rule" in route.reason
    assert route.reason.endswith("Spark found the examples of values(damaged) and 1 more rule")


def test_counts_figures_and_examples_take_one_scan_and_every_output_names_the_route(spark, tmp_path):
    write(tmp_path, n=[1, 2, 2, None], word=["a", "b" * 101, "b" * 102, "c"])
    rules = [expect.Range("n", max=1), expect.Values("word", ["a"]), expect.Mean("n", min=1)]
    verdict = sp.check(spark.read.parquet(str(tmp_path)), rules)
    assert (str(verdict.route), verdict.run.scans, verdict.quarantine.count()) == ("direct", 1, 3)
    examples = [[(example.value, example.count) for example in outcome.examples] for outcome in verdict]
    assert examples == [[("2", 2)], [("b" * 100, 2), ("c", 1)], []]
    assert all("Route: direct." in text for text in (str(verdict), verdict.to_html()))
    assert all('"direct"' in text for text in (verdict.to_json(), verdict.to_junit()))
    computed = sp.check(spark.range(3), expect.NotNull("id"), keep_rows=False)
    assert str(computed.route).startswith("dataframe, since the rows are computed")


@pytest.mark.slow
def test_a_table_that_changes_while_it_is_checked_is_checked_again_on_a_copy(spark, tmp_path, monkeypatch):
    write(tmp_path / "part=a", n=[1, 2])
    spark.sql(f"CREATE TABLE growing (n bigint, part string) USING parquet PARTITIONED BY (part) LOCATION '{tmp_path}'")
    try:
        spark.sql("MSCK REPAIR TABLE growing")
        rules = [expect.Range("n", max=1), expect.Condition("n + 1 < 3")]
        assert sp.check("growing", rules[:1], keep_rows=False).route.name == "direct"
        count = Measurer._counting_meanwhile

        def count_after_an_append(measurer, rules):
            monkeypatch.undo()
            spark.sql("INSERT INTO growing VALUES (3, 'b')")
            return count(measurer, rules)

        monkeypatch.setattr(Measurer, "_counting_meanwhile", count_after_an_append)
        verdict = sp.check("growing", rules, keep_rows=False)
    finally:
        spark.sql("DROP TABLE growing")
    assert ([one.violations for one in verdict], str(verdict.route)) == ([2, 2], "dataframe, since the source changed")


@pytest.mark.slow
def test_rows_from_a_delta_dataframe_are_scanned_in_place_and_outlast_the_table(spark, tmp_path):
    spark.range(4).write.format("delta").save(path := str(tmp_path / "table"))
    given = spark.read.format("delta").load(path)
    verdict, rows = sp.check(given, expect.Range("id", min=1)), sp.read(given, where="id > 1")
    assert sp.check(given.alias("own"), expect.Condition("own.id > 0"), keep_rows=False).outcomes[0].violations == 1
    spark.range(9).write.format("delta").mode("overwrite").save(path)
    profile = sp.profile(rows)
    assert (verdict.route.name, profile.route.name, profile.row_count) == ("direct", "direct", 2)
    assert sp.profile(rows, where=F.col("id") > 2).row_count == 1
    (tmp_path / "table").rename(tmp_path / "gone")
    assert (verdict.good.count(), verdict.quarantine.count(), sp.profile(rows).row_count) == (3, 1, 2)


def test_trends_are_found_on_both_routes(spark, tmp_path):
    chance, rows = random.Random(1), range(200)
    write(
        tmp_path,
        at=pa.array([86_400 * 10**6 * row for row in rows], pa.timestamp("us", "UTC")),
        rising=[10**15 + 100 * row + chance.randrange(2000) if row % 7 else None for row in rows],
        falling=pa.array([900 - row // 2 for row in rows], pa.int32()).cast(pa.decimal128(30, 2)),
        level=pa.array([chance.randrange(100) for _ in rows], pa.int32()).cast(pa.decimal128(12, 2)),
        noise=[chance.random() for _ in rows],
        born=[date(1970, 1, 1) + timedelta(chance.randrange(9000)) for _ in rows],
    )
    direct, computed = sp.suggest(tmp_path), sp.suggest(spark.read.parquet(str(tmp_path)).repartition(2))
    assert list(direct) == list(computed)
    bounded = [rule.column for rule in direct if isinstance(rule, expect.Range) and rule.max]
    assert bounded == ["at", "level", "noise", "born"]


def test_a_plain_comparison_needs_no_copy_without_ansi_mode(spark, tmp_path, configure):
    configure("spark.sql.ansi.enabled", False)
    write(tmp_path, n=[1, 2, None], x=[float("nan"), -0.0, 1.0], text=["1", "b", None])
    plain = [expect.Condition("x > 5 OR n IN (2, 3)"), expect.Condition("n <= 1 AND text LIKE '1%'", allow_null=True)]
    verdict = sp.check(tmp_path, plain, keep_rows=False)
    assert ([one.violations for one in verdict], verdict.run.scans) == ([1, 1], 1)
    frame = spark.read.parquet(str(tmp_path))
    assert not any(cannot_fail(frame, sql) for sql in ("text > 0", "n > int('a')", "n < 1 / 0", "n + 1 > 0", "n = 'a'"))


def test_a_condition_sees_the_files_themselves_and_not_their_copy(tmp_path, configure):
    configure("spark.sql.ansi.enabled", True)  # Otherwise a view hides the column `_metadata`.
    write(tmp_path, n=[1])
    assert sp.check(tmp_path, expect.Condition(f"contains(_metadata.file_path, '{tmp_path.name}')")).good.count() == 1


def test_examples_among_very_many_offenders_are_exact(spark, tmp_path):
    words = [f"é{number}" for number in range(12_000)] + ["x" * 101, "x" * 102, "é7", "", None]
    write(tmp_path, word=words)
    verdict = sp.check(tmp_path, [expect.Pattern("word", "é1.*"), expect.Length("word", max=0)], keep_rows=False)
    assert (str(verdict.route), verdict.run.scans) == ("direct", 2)
    examples = [[(example.value, example.count) for example in outcome.examples] for outcome in verdict]
    assert examples == [[("x" * 100, 2), ("é7", 2), ("", 1)], [("x" * 100, 2), ("é7", 2), ("é0", 1)]]


@pytest.mark.slow
def test_examples_and_quarantine_of_many_broken_columns_do_not_hang_the_optimiser(spark, tmp_path):
    names = [f"x{number}" for number in range(40)]
    write(tmp_path, **{name: [0.5, number + 2.0, None] for number, name in enumerate(names)})
    verdict = sp.check(tmp_path, [expect.Range(name, max=1) for name in names])
    examples = [[(example.value, example.count) for example in outcome.examples] for outcome in verdict]
    assert examples == [[(f"{number + 2}.0", 1)] for number in range(40)]
    assert (verdict.good.count(), verdict.quarantine.count()) == (2, 1)
    halves = spark.sql("SELECT 0.5D AS x0")
    assert [len(rows.join(halves, "x0").collect()) for rows in (verdict.good, verdict.quarantine)] == [1, 0]
