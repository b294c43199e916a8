"""How freshness, aggregates and a rule's labels are read and judged, without Spark."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from lxml import etree

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.checks.evaluation import evaluate
from spark_profiler.checks.rules.base import Measurements, with_names
from spark_profiler.engine.sql import is_repeatable, with_fixed_clock
from spark_profiler.formats.table_rows import verdict_rows
from spark_profiler.formats.verdicts import notice, read_verdict, verdict_json, verdict_junit
from spark_profiler.model.columns import Column, ColumnType, Kind
from spark_profiler.model.durations import duration_in, format_duration, to_micros
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.verdicts import CheckRun

NOON = datetime(2026, 10, 25, 12, tzinfo=UTC)  # Europe's summer time ended that night.


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("26 hours", 26),
        ("26h", 26),
        (" 1 Day, 2 HRS ", 26),
        ("1d2h", 26),
        ("1 day and 2 hours", 26),
        ("PT26H", 26),
        ("90 min", 1.5),
        ("90m", 1.5),
        ("1.5 hours", 1.5),
        ("2 weeks", 336),
        ("3600 secs", 1),
        ("P1D", 24),
    ],
)
def test_durations(text, hours):
    assert expect.Freshness("t", max=text).max_age == timedelta(hours=hours)


@pytest.mark.parametrize(
    "given",
    [
        26,
        "26",
        "",
        "soon",
        "1 month",
        "2 years",
        "P1M",
        "-1 day",
        "-PT1H",
        "0 hours",
        "500 ms",
        "1,5 hours",
        None,
        "1 day ago",
        "999999999 weeks",
        timedelta(hours=-1),
    ],
)
def test_a_bad_duration_is_refused(given):
    with pytest.raises(sp.RequestError, match="is not a duration"):
        expect.Freshness("t", max=given)


def test_a_written_duration_is_read_back():
    seeded = random.Random(21)
    for _ in range(300):
        duration = timedelta(seconds=seeded.randrange(1, 10 ** seeded.randint(1, 9)))
        assert duration_in(format_duration(duration)) == duration == expect.Freshness(max=duration).max_age


def age_of(zone, instant=None, clock_time=None, day=None):
    micros = [one and to_micros(one.replace(tzinfo=UTC)) for one in (instant, clock_time, day)]
    outcome = expect.Freshness("t", max="1 day", time_zone=zone).evaluate(Measurements(1, aggregates=micros, at=NOON))
    return round(outcome.figure, 3), outcome.passed


def test_ages_in_time_zones():
    assert age_of("Asia/Tokyo", instant=NOON - timedelta(days=1)) == (24, True)
    assert age_of("UTC", instant=NOON - timedelta(days=1, seconds=4)) == (24.001, False)
    assert age_of("Europe/Paris", clock_time=datetime(2026, 10, 24, 13)) == (25, False)
    assert age_of("Europe/Paris", clock_time=datetime(2026, 10, 25, 2, 30)) == (11.5, True)
    assert age_of("UTC", day=datetime(2026, 10, 25)) == (0, True)
    assert age_of("UTC", day=datetime(2026, 10, 24)) == (12, True)
    assert age_of("America/Los_Angeles", day=datetime(2026, 10, 23)) == (29, False)
    assert age_of("UTC", instant=NOON - timedelta(hours=13), day=datetime(2026, 10, 24)) == (12, True)
    assert not age_of("Asia/Tokyo", clock_time=datetime.min)[1]


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance", "agrees"),
    [
        (Decimal("12345678901234567890.01"), Decimal("12345678901234567890.02"), 0, False),
        (Decimal("12345678901234567890.01"), Decimal("12345678901234567890.02"), 0.01, True),
        (2**60, 2**60 + 1, 0, False),
        (Decimal("100.00"), 100, 0, True),
        (0.1 + 0.2, 0.3, 0, True),
        (1e9, 1e9 + 0.01, 0, False),
        (-99, -100, "1%", True),
        (-100, -99, "1%", False),
        (1, 0, "100%", False),
        (float("nan"), 1.0, 5, False),
        (1.0, float("inf"), "5%", False),
        (None, None, 0, False),
        (1, None, 5, False),
        (date(2026, 1, 31), date(2026, 1, 31), 0, True),
        (date(2026, 1, 31), date(2026, 1, 30), 0, False),
    ],
)
def test_agreement_with_another_table(ours, theirs, tolerance, agrees):
    rule = expect.Aggregate("sum(x)", other="ledger", tolerance=tolerance)
    assert rule.evaluate(Measurements(1, aggregates=[ours], other_aggregates=[theirs])).passed is agrees


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: expect.Aggregate("sum(x)"), "no limit"),
        (lambda: expect.Aggregate("sum(x)", min=0, tolerance=1), "name it in other"),
        (lambda: expect.Aggregate("sum(x)", other="t", tolerance="-1"), "not understood"),
        (lambda: expect.Freshness("t", max="1h", time_zone="Paris"), "not a time zone"),
        (lambda: expect.Freshness(max="1h", by="region"), "name a column"),
        (lambda: expect.NotNull("x", where=True), "must be SQL text"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(sp.RequestError, match=message):
        make()


def test_rules_come_back_from_their_file(tmp_path):
    rules = sp.Rules(
        [
            expect.Freshness(max=timedelta(hours=26), tags="late"),
            expect.Aggregate("sum(a * 0.5)", other="lake/ledger", tolerance="0.1%", by="day", where="a > '${x}'"),
            expect.NotNull("a", description="Two\nlines: #1", owner="@team", tags=["no", "007"]),
        ]
    )
    rules.write(tmp_path / "rules.yaml")
    assert sp.Rules.load(tmp_path / "rules.yaml") == rules


def test_a_fixed_clock_leaves_texts_and_names_alone():
    instant = f"timestamp_micros({to_micros(NOON)})"
    untouched = "'now()' = `current_date` AND s.current_date = now AND current_dates > 1 -- now()"
    fixed = with_fixed_clock(f"a > CURRENT_DATE ( ) - 1 AND now() < current_timestamp AND {untouched}", NOON, ["a"])
    assert fixed == f"a > date({instant}) - 1 AND {instant} < {instant} AND {untouched}"
    assert is_repeatable(with_fixed_clock("a > current_date - INTERVAL 1 DAY", NOON, ["a"]))
    assert with_fixed_clock("current_date > 1", NOON, ["Current_Date"]) == "current_date > 1"


def run_of(rule, masked=()):
    (named,) = with_names([rule])
    outcome = evaluate(named, [Measurements(4, hits=1, total=4)], masked, 9)
    return CheckRun("id", SourceInfo(TableName("orders"), "delta"), 9, 2, (outcome,), NOON, 1, 1, "")


def test_labels_reach_every_output():
    run = run_of(expect.NotNull("a", where="b\n> 1", description="<Billing> needs it", owner="Ops", tags=["x", "y"]))
    assert run.outcomes[0].name == "not_null(a) where b > 1"
    assert read_verdict(verdict_json(run).encode(), "file") == run

    properties = etree.fromstring(verdict_junit(run).encode()).findall(".//testcase/properties/property")
    assert [one.get("value") for one in properties] == ["b > 1", "<Billing> needs it", "Ops", "x", "y"]
    (row,) = verdict_rows(run)["verdicts"]
    assert (row["rule_filter"], row["description"], row["owner"]) == ("b > 1", "<Billing> needs it", "Ops")
    told = notice(run)
    assert "where b > 1; found 1 of 4 break it (25%).\n  Description: <Billing> needs it\n  Owner: Ops" in told.text
    assert (row["tags"], told.fields["outcomes"][0]["tags"]) == (("x", "y"), ("x", "y"))


def test_a_filter_on_a_masked_column_is_hidden():
    masked = [Column("who", ("who",), ColumnType("string", Kind.TEXT))]
    run = run_of(expect.NotNull("a", where="who = 'SECRET'", name="filled"), masked)
    assert "SECRET" not in verdict_json(run)
