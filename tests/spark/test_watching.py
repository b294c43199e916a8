"""Freshness, aggregates, and rules with a `where`."""

import os
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from msgspec.structs import replace

import spark_profiler as sp
from spark_profiler import expect

slow = pytest.mark.slow


def passes(verdict):
    return [outcome.passed for outcome in verdict]


def test_freshness_and_aggregates_share_a_scan(spark, tmp_path):
    now, path = datetime.now(UTC).replace(microsecond=0), str(tmp_path / "orders")
    spark.range(6, numPartitions=1).selectExpr(
        "id AS s0",
        "if(id < 4, 'EU', 'US') AS region",
        "cast(12345678901234567890.01 AS decimal(30, 2)) AS amount",
        f"if(id = 0, TIMESTAMP '9999-12-30', TIMESTAMP '{now.isoformat()}' - make_dt_interval(0, int(id) * 10)) AS at",
    ).write.parquet(path)
    total = Decimal("74074073407407407340.06")
    rules = [
        expect.Freshness("at", max="11 hours"),
        expect.Freshness("at", max="9 hours"),
        expect.Freshness("at", max="39 hours", where="region = 'US'"),
        expect.Freshness("at", max="100 weeks", where="s0 = 0"),
        expect.Aggregate("sum(amount)", min=total, max=total),
        expect.Aggregate("sum(amount) -- exactly", above=total),
        expect.Aggregate("sum(s0)", min=9, max=9, where="region = 'US'"),
        expect.Aggregate("count(*)", max=0, where="s0 > 9"),
        expect.Aggregate("sum(s0)", min=0, where="s0 > 9"),
        expect.Aggregate("max(at)", min="9999-01-01"),
        expect.Range("s0", max=4, where="region = 'US' AND at < current_timestamp()"),
    ]
    verdict = sp.check(path, rules)
    assert passes(verdict) == [True, False, False, False, True, False, True, True, False, True, False]
    assert verdict.outcomes[0].found.startswith("10 hours")
    assert verdict.outcomes[4].found == str(total)
    assert verdict.run.scans == 2  # The second finds the examples of the range, and the clock costs no copy.
    assert [row.s0 for row in verdict.quarantine.collect()] == [5]


@slow
def test_a_where_gives_what_a_filtered_table_would(spark, tmp_path):
    seeded = random.Random(5)
    rows = [(n, seeded.choice("aab") if n % 9 else None, seeded.randrange(30), n % 3, n % 7 or None) for n in range(60)]
    table = spark.createDataFrame(rows, "id int, kind string, code int, part int, n int").coalesce(1)
    table.write.format("delta").save(path := str(tmp_path / "table"))

    def rules(**where):
        return [
            expect.NotNull("n", **where),
            expect.Range("code", max=20, **where),
            expect.NullRatio("n", max="10%", by="part", **where),
            expect.Condition("code > n", **where),
            expect.RowCount(max=5, **where),
            expect.Mean("code", max=3, **where),
            expect.DistinctCount("code", max=3, by="part", **where),
            expect.Key("code", **where),
            expect.Aggregate("sum(code) / count(n)", max=1, **where),
            expect.MeanChange("code", max="1%", **where),
        ]

    def findings(verdict):
        bad = {row.id: len(row._reasons) for row in verdict.quarantine.collect()}
        return [(one.passed, one.found, one.examples) for one in verdict], bad

    before = table.selectExpr("kind", "code * id AS code")
    filtered = sp.check(path, rules(), where="kind = 'a'", baseline=before.where("kind = 'a'"))
    own = sp.check(path, rules(where="kind = 'a'"), baseline=before)
    assert findings(own) == findings(filtered)
    assert own.good.count() + own.quarantine.count() == 60
    copied = sp.check(table.where("id >= 0"), rules(where="kind = 'a'")[4:6], keep_rows=False)
    assert [one.found for one in copied] == [one.found for one in filtered.outcomes[4:6]]


@slow
def test_a_where_that_picks_nothing(spark):
    rules = [expect.NotNull("id", where="id < 0"), expect.Key("id", where="id < 0")]
    rules += [expect.Range("id", min=5, where="id < 0", by="id"), expect.RowCount(max=0, where="id < 0")]
    rules += [expect.Mean("id", min=0, where="id < 0"), expect.NullRatio("id", max=1, where="id < 0")]
    assert passes(sp.check(spark.range(3), rules, keep_rows=False)) == [True] * 4 + [False] * 2
    assert not sp.check(spark.range(0), rules[0], keep_rows=False)


@slow
def test_groups_against_another_table(spark):
    orders = spark.sql("VALUES ('a', 1.10), ('a', 2.20), ('b', 5.00), ('c', 1.00) AS t(shop, amount)")
    ledger = spark.sql("VALUES ('a', 3.3, 1), ('b', 5.1, 1), ('d', 7.0, 1), ('a', 9.9, 0) AS t(shop, total, booked)")
    beside = {"other": ledger, "other_sql": "sum(total)", "other_where": "booked = 1"}
    rules = [expect.Aggregate("sum(amount)", by="shop", tolerance=one, **beside) for one in (0, "2%")]
    verdict = sp.check(orders, [*rules, expect.Aggregate("count(*)", other=ledger)], keep_rows=False)
    assert [[one.value for one in outcome.examples] for outcome in verdict] == [["b", "c", "d"], ["c", "d"], []]
    assert "b: 5.00, against 5.1" in verdict.outcomes[0].found
    assert passes(verdict) == [False, False, True]


@slow
def test_no_other_rule_or_row_changes_an_aggregate(spark):
    table = spark.sql("VALUES (1e16D, 1, 1.00), (1D, 0, 2.50), (-1e16D, 1, 0.00), (-1D, 1, 2.50) AS t(v, b, part)")
    other = table.selectExpr("if(part = 0, -0D, double(part)) AS part", "7654321 AS pay")
    rules = [expect.Aggregate("sum(v)", min=0, max=0), expect.Aggregate("stddev(v)", min=0)]
    rules += [expect.Aggregate(f"{one}(1 / b)", min=1, where="b <> 0") for one in ("sum", "max")]
    rules += [expect.Aggregate("count(*)", by="part", other=other)]
    assert passes(sp.check(table.coalesce(1), rules, keep_rows=False)) == [True] * 5
    masked = sp.check(table, expect.Aggregate("count(*)", other=other, other_sql="max(pay)"), mask="*", keep_rows=False)
    assert masked.outcomes[0].found == "4, against ***"


@slow
def test_what_is_no_aggregate_is_refused(spark):
    table = spark.range(3).selectExpr("id", "'x' AS word")
    messages = dict.fromkeys(["id", "1", "id + sum(id)", "sum(id) OVER ()", "current_date()"], "is not an aggregate")
    messages |= dict.fromkeys(["sum(idd)", "sum(id)) + (1", "sum(id), 1", "explode(collect_list(id))"], "is not valid")
    messages |= {"max(word)": "gives string", "sum(id) > 0": "gives boolean", "(SELECT max(1))": "is not an aggregate"}
    for sql, message in messages.items():
        with pytest.raises(sp.RequestError, match=message):
            sp.check(table, [expect.Aggregate("count(*)", min=1), expect.Aggregate(sql, min=0)])
    with pytest.raises(sp.RequestError, match="gives bigint; write one that is true or false"):
        sp.check(table, expect.NotNull("id", where="id"))
    with pytest.raises(sp.RequestError, match="not of the filtered rows"):
        sp.check(table, expect.Freshness(max="1 day"), where="id > 0")
    with pytest.raises(sp.RequestError, match="does not tell when it last changed"):
        sp.check(table, expect.Freshness(max="1 day"))


@slow
def test_a_sum_never_wraps_around(spark, configure):
    configure("spark.sql.ansi.enabled", "false")
    table = spark.range(3, numPartitions=1).selectExpr("id", "9223372036854775807 AS large")
    assert sp.check(table, expect.Aggregate("sum(id)", min=0, by="large"), keep_rows=False)
    with pytest.raises(sp.SourceError, match=r"An aggregate.*OVERFLOW"):
        sp.check(table, expect.Aggregate("sum(large)", min=0), keep_rows=False)


@slow
def test_every_kind_of_time_in_any_session_zone(spark, configure):
    configure("spark.sql.session.timeZone", "Pacific/Kiritimati")
    then = datetime.now(UTC).replace(microsecond=0) - timedelta(days=3)
    clock, day = then.replace(tzinfo=None), then.date()
    table = spark.range(1).selectExpr(
        *(f"TIMESTAMP '{then}' AS instant", f"TIMESTAMP_NTZ '{clock}' AS clock", f"DATE '{day}' AS day"),
        *(f"'{then}' AS instant_text", f"'{clock}' AS clock_text", f"'{day}' AS day_text"),
    )
    rules = [expect.Freshness(name, max="1 day", time_zone="Etc/GMT-2") for name in table.columns]
    end_of_day = datetime.combine(day, datetime.max.time(), UTC)
    hours = [72, 74, 74 - (end_of_day - then) / timedelta(hours=1)]
    assert [one.figure for one in sp.check(table, rules, keep_rows=False)] == pytest.approx(hours * 2, abs=0.05)


@slow
@pytest.mark.parametrize("reads_log", [True, False])
def test_only_a_change_of_rows_makes_a_table_fresh(spark, tmp_path, monkeypatch, reads_log):
    path, rule = tmp_path / "table", expect.Freshness(max="1 day")
    spark.range(4, numPartitions=2).write.format("delta").save(str(path))
    then = (datetime.now(UTC) - timedelta(days=2)).timestamp()
    os.utime(path / "_delta_log" / f"{0:020}.json", (then, then))
    spark.sql(f"OPTIMIZE delta.`{path}`")
    spark.range(0).write.format("delta").mode("append").save(str(path))
    if not reads_log:
        monkeypatch.setattr("spark_profiler.sources.delta.log.DeltaLog.backwards", lambda *_: ())
    assert sp.check(path, rule).outcomes[0].figure == pytest.approx(48, abs=0.05)
    spark.range(1).write.format("delta").mode("append").save(str(path))
    assert sp.check(path, rule)
    assert not sp.check(path, rule, version=1)


@slow
def test_a_file_without_rows_makes_no_table_fresh(spark, tmp_path):
    path = tmp_path / "table"
    spark.range(4, numPartitions=1).write.parquet(str(path))
    then = (datetime.now(UTC) - timedelta(days=2)).timestamp()
    os.utime(next(path.glob("*.parquet")), (then, then))
    spark.range(0).write.mode("append").parquet(str(path))
    for source in (path, spark.read.parquet(str(path))):
        assert sp.check(source, expect.Freshness(max="1 day")).outcomes[0].figure == pytest.approx(48, abs=0.05)

    (folder := tmp_path / "typed").mkdir()
    (folder / "1.csv").write_text("id,at\n1,2026-01-31T09:00:00+09:00\n2,2020-01-01 00:00:00\n")
    os.utime(folder / "1.csv", (then, then))
    (folder / "2.csv").write_text("id,at\n")
    assert sp.check(folder, expect.Freshness(max="1 day")).outcomes[0].figure == pytest.approx(48, abs=0.05)
    assert sp.check(folder, expect.Freshness("at", max="1 day"), at="2026-01-31T08:00Z").outcomes[0].figure == 8


def test_plain_aggregates_are_the_same_on_both_routes(spark, tmp_path):
    spark.range(30_000, numPartitions=2).selectExpr(
        "if(id % 7 = 0, NULL, hash(id)) AS `whole number`",
        "cast(hash(id, 1) / 7 - 1e8 AS decimal(38, 9)) AS wide",
        "cast(hash(id, 2) / 1e7 AS decimal(5, 2)) AS money",
        "float(hash(id, 3) % 1000 / 8) + 0.5F AS eighths",
        "if(id = 5, double('nan'), id) AS with_nan",
        "int(NULL) AS nothing",
        "date_add(DATE '2020-01-01', int(id % 999)) AS day",
        "timestamp_micros(id * 1000003) AS instant",
        "cast(timestamp_micros(id * 1000003) AS timestamp_ntz) AS clock",
    ).write.parquet(path := str(tmp_path / "table"))
    numbers, times = ["`whole number`", "WIDE", "money", "eighths", "nothing"], ["day", "instant", "clock"]
    rules = [expect.Aggregate(f"{one}({name})", min=0) for one in ("sum", "avg", "min", "count") for name in numbers]
    rules += [expect.Aggregate(f"max({name})", max="2021-01-01") for name in times]
    rules += [expect.Freshness(name, max="1 day") for name in times] + [expect.Aggregate("count(*)", min=1)]

    def found(rules):
        verdict = sp.check(path, rules, keep_rows=False, at="2026-01-31")
        return verdict.route.name, verdict.run.scans, [(one.found, one.figure) for one in verdict]

    in_brackets = [replace(rule, sql=f"({rule.sql})") if isinstance(rule, expect.Aggregate) else rule for rule in rules]
    *route, by_spark = found([*in_brackets, expect.Aggregate("max(with_nan) + 0", min=0)])
    assert route == ["dataframe", 1]
    assert found(rules) == ("direct", 1, by_spark[:-1])
    assert found([expect.Aggregate("max(with_nan)", min=0)])[2] == by_spark[-1:] == [("NaN", None)]
