"""`Usual` on histories in memory: what it learns, what it catches, and what it says."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import pyarrow as pa
import pytest
from helpers import profile_values
from past_runs import MONDAY, Runs

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.checks.usual.forecast import _LOG_PRIORS, Forecaster, Past, _covariances
from spark_profiler.checks.usual.timeline import Timeline
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.usual import Figure, PastRun
from spark_profiler.model.verdicts import CheckRun

WEEK = np.array([1.1, 1.0, 1.05, 0.95, 1.2, 0.6, 0.4])
DAYS = np.arange(35)
SHAPES = {
    "steady": np.full(35, 5000),
    "weekly": 5000 * WEEK[DAYS % 7],
    "growing": 1000 + 100 * DAYS,
    "compounding": 1000 * 1.1**DAYS,
    "weekly and growing": (2000 + 50 * DAYS) * WEEK[DAYS % 7],
}


def noisy(counts, noise=0.03, seed=0):
    return np.rint(counts * np.exp(np.random.default_rng(seed).normal(0, noise, len(counts))))


def orders(seed, rows=500, **columns):
    rng = np.random.default_rng(seed)
    emails = [None if draw < 0.02 else "x" * int(10 + 10 * draw) for draw in rng.random(rows)]
    return {"amount": rng.lognormal(3, 0.5, rows), "change": rng.normal(0, 5, rows), "email": emails} | columns


def after_orders(rule=None, masked=(), runs=12):
    history = Runs(rule or expect.Usual(), masked)
    assert history.alarms(map(orders, range(runs))) == []
    return history


def unusual(outcome):
    return {str(one.figure) for one in outcome.watched if not one.is_usual}


def test_it_passes_while_it_is_learning_and_then_says_its_band():
    runs = Runs()
    learning = [runs.add(rows) for rows in (1000, 1020, 990, 1010, 980, 1000)]
    assert all(one.passed and one.found.startswith("still learning") for one in [*learning, runs.peek(0)])
    runs.add(1005)
    outcome = runs.peek(500)
    (watched,) = outcome.watched
    assert 700 < watched.low < 980
    assert 1020 < watched.high < 1400
    assert (outcome.passed, outcome.found, outcome.figure) == (False, "500", 500)
    assert outcome.expected == f"{watched.low:,.0f} to {watched.high:,.0f}, as usual"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("is_dated", [True, False])
def test_half_and_double_are_caught_on_each_day_of_the_week(shape, is_dated):
    seconds = np.random.default_rng(1).uniform(1, 20, 35).cumsum()
    times = [MONDAY + (timedelta(int(day)) if is_dated else timedelta(seconds=seconds[day])) for day in DAYS]
    runs, counts = Runs(), noisy(SHAPES[shape])
    assert runs.alarms(counts[:21], times) == []
    for count, at in zip(counts[21:28], times[21:], strict=False):
        assert runs.peek(count / 2, at).failed
        assert runs.peek(count * 2, at).failed
        assert runs.add(count, at).passed


def test_false_alarms_are_rare_even_with_heavy_tails():
    rng = np.random.default_rng(2)
    series = 5000 * np.exp(0.03 * rng.standard_t(4, (30, 22)))
    assert sum(len(Runs().alarms(counts)) for counts in series) <= 0.01 * 30 * 15


def test_a_greater_chance_of_a_false_alarm_gives_a_narrower_band():
    runs = Runs()
    runs.alarms(noisy(SHAPES["steady"][:15], 0.06))
    wide = runs.peek(5000).watched[0]
    runs.rule = expect.Usual("row_count", chance=0.2)
    narrow = runs.peek(5000).watched[0]
    assert wide.low < narrow.low < narrow.high < wide.high


@pytest.mark.parametrize(("shape", "factor"), [("steady", 0.5), ("growing", 0.5), ("weekly", 2), ("steady", 0.75)])
def test_a_failure_does_not_become_usual_by_repetition(shape, factor):
    runs, counts = Runs(), noisy(SHAPES[shape])
    assert runs.alarms(counts[:15]) == []
    assert len(runs.alarms(counts[15:34] * factor)) == 19
    assert runs.add(counts[34]).passed


def test_a_band_outlasts_the_runs_that_it_was_learnt_from():
    runs = Runs()
    runs.alarms(noisy(np.full(10, 5000)))
    assert len(runs.alarms(noisy(np.full(210, 2500), seed=1))) == 210
    assert runs.peek(5000).passed
    assert runs.peek(10_000).failed


def test_a_good_load_passes_after_failures_of_all_kinds():
    runs, counts = Runs(), noisy(SHAPES["growing"])
    runs.alarms(counts[:20])
    assert len(runs.alarms([0, 9000, 1500, 0, 0, 20_000])) == 6
    assert runs.add(counts[26]).passed


def test_an_accepted_level_counts_at_once_and_keeps_the_weekdays():
    runs, counts = Runs(), noisy(SHAPES["weekly"])
    runs.alarms(counts[:21])
    assert runs.alarms(3 * counts[21:24]) == [0, 1, 2]
    runs.accept()
    for count in counts[24:32]:
        assert runs.peek(count).failed
        assert runs.peek(1.5 * count).failed
        assert runs.add(3 * count).passed


def test_accepting_a_change_of_one_weekday_leaves_the_others_alone():
    runs, counts = Runs(), noisy(SHAPES["weekly"])
    counts[[19, 26, 33]] /= 2
    assert runs.alarms(counts[:27]) == [19, 26]
    runs.accept()
    assert runs.alarms(counts[27:]) == []


@pytest.mark.parametrize("bad", [[0], [3], [6], [1, 4]])
def test_a_bad_load_among_the_first_does_not_blunt_the_band(bad):
    runs, counts = Runs(), noisy(SHAPES["steady"][:17])
    counts[bad] = 0
    assert runs.alarms(counts) == []
    assert runs.peek(2500).failed
    assert runs.peek(10_000).failed


def test_runs_that_other_rules_failed_teach_nothing():
    runs = Runs()
    for count in noisy(np.full(5, 5000)):
        runs.add(count)
    for _ in range(10):
        runs.add(10_000, passed=False)
    assert "5 of the 7 runs that it needs; 10 other runs failed" in runs.peek(5000).found
    assert runs.alarms([5100, 4900, 5000, 10_000]) == [3]


def test_a_running_total_shows_a_missing_or_doubled_load():
    runs, totals = Runs(), noisy(np.full(30, 10_000)).cumsum()
    assert runs.alarms(totals) == []
    assert [runs.peek(totals[-1] + added).passed for added in (0, 10_000, 20_000)] == [False, True, False]


def test_one_slight_alarm_does_not_lock_a_running_total_out():
    runs, added = Runs(), noisy(np.full(45, 100_000), 0.05)
    runs.alarms(added[:30].cumsum())
    added[30] = runs.peek(0).watched[0].high + 2000 - added[:30].sum()
    alarms = runs.alarms(added.cumsum()[30:])
    assert alarms[0] == 0
    assert max(alarms) < 5


def test_a_constant_count_may_vary_a_little():
    runs = Runs()
    runs.alarms([200] * 10)
    assert [runs.peek(rows).passed for rows in (0, 100, 200, 205, 400)] == [False, False, True, True, False]


@pytest.mark.parametrize(
    "days",
    [[day for day in range(45) if day % 7 < 5], [day for day in range(45) if day % 5], range(0, 140, 7)],
    ids=["weekdays only", "missing days", "weekly runs"],
)
def test_it_goes_by_the_calendar(days):
    days, runs = np.array(days), Runs()
    counts, times = noisy((3000 + 40 * days) * WEEK[days % 7]), [MONDAY + timedelta(int(day)) for day in days]
    assert runs.alarms(counts[:-1], times) == []
    assert runs.peek(counts[-1], times[-1]).passed
    assert runs.peek(counts[-1] / 2, times[-1]).failed


def test_several_runs_a_day_each_have_their_own_level():
    runs, steps = Runs(), np.arange(4 * 16)
    counts = noisy(np.array([500, 3000, 4000, 1500])[steps % 4] * np.where((steps + 1) // 4 % 7 >= 5, 0.5, 1))
    times = [MONDAY + timedelta(hours=6 * int(step)) for step in steps]
    assert runs.alarms(counts[:-1], times) == []
    assert runs.peek(counts[-1], times[-1]).passed
    assert runs.peek(2 * counts[-1], times[-1]).failed


@pytest.mark.parametrize("hour", [0.1, 2, 23.9])
def test_a_run_has_the_weekday_of_the_dates_that_were_filled_in(hour):
    filled_in = [datetime.combine(MONDAY + timedelta(day), time.max, UTC) for day in range(14)]
    weekdays = Timeline.of([*filled_in, MONDAY + timedelta(14, hours=hour - 6)]).weekdays
    assert weekdays[-1] == weekdays[0]


def test_a_run_at_midnight_keeps_its_weekday_when_it_is_a_little_early():
    times = [MONDAY + timedelta(day, hours=-6, minutes=-3 if day % 3 == 0 else 8) for day in range(15)]
    assert set(np.diff(Timeline.of(times).weekdays) % 7) == {1}


def test_the_faults_of_a_column_are_caught_and_named():
    runs, good = after_orders(), orders(99)
    with_nulls = [None if row % 10 == 0 else email for row, email in enumerate(good["email"])]
    assert runs.peek(good).found == "9 figures as usual"
    assert unusual(runs.peek(good | {"email": with_nulls})) == {"null_ratio(email)"}
    assert unusual(runs.peek(good | {"email": [email and "" for email in good["email"]]})) == {"mean_length(email)"}
    assert unusual(runs.peek(good | {"amount": good["amount"] * 100})) == {"mean(amount)", "std_dev(amount)"}
    assert unusual(runs.peek(good | {"change": good["change"] / 100})) == {"std_dev(change)"}
    assert unusual(runs.peek(good | {"amount": pa.nulls(500, pa.float64())})) == {"null_ratio(amount)"}
    assert unusual(runs.peek(good | {"amount": np.full(500, np.nan)})) >= {"mean(amount)", "nan_ratio(amount)"}


def test_a_notification_may_name_a_mean_but_not_give_it():
    good = orders(99)
    outcome = after_orders().peek(good | {"amount": np.full(500, 987_654.0)})
    assert outcome.shows_data
    assert "mean(amount) is 987,654 (expected" in outcome.found
    assert outcome.found_without_values == "2 of 9 figures unusual: mean(amount), std_dev(amount)"
    single = after_orders(expect.Usual("mean", "amount")).peek(good | {"amount": np.full(500, 987_654.0)})
    assert (single.found_without_values, single.expected_without_values) == ("an unusual mean(amount)", "as usual")


def test_a_masked_column_gives_no_data_value():
    runs = after_orders()
    runs.masked = ["amount"]
    outcome = runs.peek(orders(99))
    assert outcome.passed
    assert [one.figure for one in outcome.watched if one.figure.column == "amount"] == [Figure("null_ratio", "amount")]
    named = Runs(expect.Usual("mean", "amount"), ["amount"]).peek(orders(0))
    assert named.failed
    assert "masked" in named.found
    assert not named.watched
    filtered = Runs(expect.Usual("row_count", where="email = 'ann@example.com'"), ["email"]).peek(5)
    assert "ann@" not in str(filtered.watched)


def test_a_filter_has_a_past_of_its_own():
    runs = after_orders(expect.Usual("mean", "amount", where="change > 0"))
    assert {figure.where for figure in runs.past[-1].figures} == {"change > 0"}
    assert runs.peek(orders(99, amount=np.full(500, 100.0))).failed
    assert runs.peek(orders(3, rows=3)).passed


def test_a_column_that_is_gone_fails_until_that_is_accepted_and_a_new_one_is_learnt():
    runs = after_orders()
    for seed in range(20, 24):
        load = orders(seed, tax=np.ones(500))
        del load["amount"]
        assert runs.add(load).found == "1 of 7 figures unusual: null_ratio(amount) is missing"
    runs.accept()
    assert runs.add(load).found == "6 figures as usual, and 3 too new to judge"


@pytest.mark.parametrize("rule", [expect.Usual(), expect.Usual("null_ratio"), expect.Usual("mean", "amount")])
def test_an_empty_load_fails_unless_it_is_usual(rule):
    empty = {name: pa.array(values)[:0] for name, values in orders(0).items()}
    assert unusual(after_orders(rule).peek(empty)) == {"row_count"}
    assert Runs(rule).alarms(empty if day % 7 == 6 else orders(day) for day in range(23)) == []


def test_a_few_nulls_are_chance_and_a_tenth_is_not():
    runs = Runs(expect.Usual("null_ratio", "a"))
    runs.alarms([{"a": [1] * 100}] * 10)
    assert [runs.peek({"a": [None] * nulls + [1] * (100 - nulls)}).passed for nulls in (0, 1, 10)] == [
        True,
        True,
        False,
    ]


def test_a_tiny_load_has_a_wider_band():
    runs = after_orders(expect.Usual("mean", "amount"))
    assert runs.peek({"amount": [30.0, 40.0]}).passed
    assert runs.peek({"amount": [30.0, 40.0] * 250}).failed


def test_ids_and_parts_of_the_date_raise_no_alarm():
    def load(day):
        today = datetime(2025, 12, 12) + timedelta(day)
        parts = {"jahr": today.year, "monat": today.month, "tag": today.day, "month_name": f"{today:%B}", "fee": 5}
        numbers = {
            "serial": np.arange(100) + 100 * day + 5000 * (day > 25),
            "shop_id": np.arange(100) * (1 + day // 20),
        }
        return numbers | {name: [value] * 100 for name, value in parts.items()}

    runs = Runs(expect.Usual())
    assert runs.alarms(map(load, range(30))) == []
    assert unusual(runs.peek(load(30) | {"fee": [500] * 100})) == {"mean(fee)"}


@pytest.mark.parametrize("size", [0, 1e-300, -3.0, 1e300])
@pytest.mark.parametrize("figure", ["mean", "std_dev", "minimum", "maximum"])
def test_numbers_of_any_size(figure, size):
    runs = Runs(expect.Usual(figure, "a"))
    assert runs.alarms([{"a": [size, size * 2.0] * 500}] * 9) == []
    assert runs.peek({"a": [100.0 * (size or 1), 200.0 * (size or 1)] * 500}).failed


@pytest.mark.parametrize(("figure", "odd"), [("distinct_count", [1, 2] * 50), ("null_count", [None, 1, 2, 3] * 25)])
def test_other_counts(figure, odd):
    runs = Runs(expect.Usual(figure, "a"))
    assert runs.alarms([{"a": [1, 2, 3, 4] * 25}] * 9 + [{"a": odd}]) == [9]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"figure": "average"}, "'average' is not a figure; choose from row_count, null_ratio"),
        ({"figure": "row_count", "column": "a"}, "leave out the column"),
        ({"by": "a"}, "write a rule with a where"),
        ({"chance": 0}, "chance must be"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(RequestError, match=message):
        expect.Usual(**arguments)


def test_regressors_give_the_forecast_of_a_plain_fit_without_those_runs():
    timeline, values = Timeline.of([MONDAY + timedelta(day) for day in range(20)]), noisy(SHAPES["weekly"][:20]) / 1000
    weekend, used, starts = timeline.weekend(values), ~np.isin(DAYS[:20], [0, 4, 5, 19]), DAYS[:20] == 12
    levels = np.column_stack([np.ones(20), starts.cumsum()])
    centres, scores = [], []
    for covariance in _covariances(timeline, weekend):
        inverse = np.linalg.inv(covariance[used][:, used])
        between = levels[used].T @ inverse @ levels[used]
        fitted = levels @ np.linalg.solve(between, levels[used].T @ inverse @ values[used])
        rest = (values - fitted)[used]
        centres.append(fitted[-1] + covariance[-1, used] @ inverse @ rest)
        sizes = np.linalg.slogdet(between)[1] - np.linalg.slogdet(inverse)[1]
        scores.append(-(sizes + (used.sum() - 2) * np.log(rest @ inverse @ rest)) / 2)
    forecast = Forecaster(timeline, weekend).forecast(Past(values[None], used[None], starts[None], np.array([1e-9])))
    assert forecast.centre[0] == pytest.approx(np.average(centres, weights=np.exp(scores + _LOG_PRIORS)))


def test_one_large_amount_is_no_change_of_a_column_but_a_wild_one_is():
    runs, amounts = after_orders(), orders(99)["amount"]
    assert runs.peek(orders(99, amount=np.append(amounts[1:], 2000))).passed
    assert runs.peek(orders(99, amount=np.append(amounts[1:], 999_999))).failed


def test_the_summary_says_whom_to_ask_about_a_broken_rule():
    runs = Runs(expect.Usual("row_count", name="volume", description="Orders\nof a day", owner="ops"))
    runs.alarms([200] * 8)

    def summary(rows):
        return str(
            sp.Verdict(CheckRun("", SourceInfo(TableName("t")), 7, 1, (runs.peek(rows),), MONDAY, 1, 1, ""), None, None)
        )

    assert "Orders of a day" in summary(50)
    assert "Owner: ops" in summary(50)
    assert "Owner" not in summary(200)


def test_a_trend_that_begins_with_slight_alarms_is_followed_in_the_end():
    runs = Runs()
    runs.alarms(noisy(np.full(20, 5000), 0.02))
    alarms = runs.alarms(noisy(1.02 * runs.peek(0).watched[0].high * 1.015 ** DAYS[:25], 0.005))
    assert alarms[:2] == [0, 1]
    assert max(alarms) < 12


@pytest.mark.parametrize(
    ("name", "values", "factor"),
    [
        ("revenue_month", lambda day, draws: 2000 + draws, 0.01),
        ("sales_day", lambda day, draws: 20 + draws % 40, 0),
        ("event_time", lambda day, draws: 1_700_000_000 + 86_400 * day + 20 * draws, 1000),
        ("event_time", lambda day, draws: 1_700_000_000 + 86_400 * day + 20 * draws, 0.001),
        ("amount", lambda day, draws: 1.5 * (300 * day + np.arange(300)), 100),
        ("stock", lambda day, draws: np.full(300, 500 + day), 0.01),
    ],
)
def test_another_unit_is_caught_in_a_column_that_looks_like_a_label(name, values, factor):
    rng, runs = np.random.default_rng(0), Runs(expect.Usual())
    *loads, today = (values(day, rng.integers(4000, size=300)) for day in range(15))
    assert runs.alarms({name: load} for load in loads) == []
    assert runs.peek({name: today}).passed
    assert f"mean({name})" in unusual(runs.peek({name: (today * factor).astype(today.dtype)}))


@pytest.mark.parametrize("rule", [expect.Usual(), expect.Usual(column="a"), expect.Usual("nan_ratio", "a")])
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_new_nans_and_infinities_are_caught_also_among_integers(rule, odd):
    runs, values = Runs(rule), np.arange(500) % 7
    assert runs.alarms([{"a": values}] * 8) == []
    outcome = runs.peek({"a": np.where(np.arange(500) % 10, values, odd)})
    assert unusual(outcome) == {"nan_ratio(a)"}
    assert outcome.watched[0].value == 0.1


def test_a_column_that_has_turned_into_text_fails_the_gate():
    runs, text = Runs(expect.Usual("mean", "a")), ["1.5", "oops"]
    runs.rule.check_column(profile_values(pa.array(text), name="a").column)
    assert runs.peek({"a": text}).failed
    assert "'a' is string, which has no mean" in runs.peek({"a": text}).found
    with pytest.raises(RequestError, match="has no mean"):
        runs.rule.check_column(profile_values(pa.array([MONDAY.date()]), name="a").column)


@pytest.mark.parametrize("passed_first", [0, 1, 4])
@pytest.mark.parametrize("shape", ["steady", "weekly", "growing"])
def test_it_learns_in_spite_of_a_standing_failure_of_another_rule(shape, passed_first):
    runs, counts = Runs(), noisy(SHAPES[shape])
    for day, count in enumerate(counts[:21]):
        assert runs.add(count, passed=day < passed_first).passed
    assert runs.peek(counts[21]).passed
    assert runs.peek(counts[21] / 2).failed


@pytest.mark.parametrize(
    ("minutes", "first_day", "quiet_days", "night"),
    [(60, 0, (), 0.3), (180, 4, (5, 6), 1), (180, 0, (6, 0), 0.3), (360, 5, (4, 5), 1)],
)
def test_frequent_loads_learn_their_nights_and_weekends(minutes, first_day, quiet_days, night):
    days = 16 if quiet_days else 3
    times = [MONDAY + timedelta(first_day, minutes=minutes * step) for step in range(days * 1440 // minutes)]
    shape = [(0.5 if at.weekday() in quiet_days else 1) * (1 if 8 <= at.hour < 20 else night) for at in times]
    runs, counts = Runs(), noisy(1000 * np.array(shape))
    assert len(runs.alarms(counts[:-1], times)) <= 1
    assert runs.peek(counts[-1] / 2, times[-1]).failed


@pytest.mark.parametrize(("day", "usual", "odd"), [(12, 500, 1000), (14, 1000, 500)])
def test_a_load_every_15_minutes_knows_the_week_before(day, usual, odd):
    runs = Runs()
    *times, now = (MONDAY + timedelta(hours=step / 4 - 6) for step in range(96 * day + 1))
    counts = noisy(np.array([500 if at.weekday() > 4 else 1000 for at in times]))
    runs.past = [PastRun(at=at, figures={Figure("row_count"): rows}) for at, rows in zip(times, counts, strict=True)]
    assert [runs.peek(rows, now).passed for rows in (usual, odd, 0)] == [True, False, False]


@pytest.mark.parametrize("day", range(15, 22))
@pytest.mark.parametrize("is_reloaded", [True, False])
def test_an_undated_week_keeps_its_days_whether_or_not_a_fault_is_reloaded(day, is_reloaded):
    counts = noisy(SHAPES["weekly"]).tolist()
    counts[day : day + (not is_reloaded)] = [counts[day] / 2]
    assert Runs().alarms(counts, [MONDAY + timedelta(seconds=5 * run) for run in range(36)]) == [day]


@pytest.mark.parametrize("lag", [0, 1])
def test_nightly_checks_may_be_a_day_after_the_dates_that_were_filled_in(lag):
    filled_in = [datetime.combine(MONDAY + timedelta(day), time.max, UTC) for day in range(17)]
    nightly = [MONDAY + timedelta(day + lag, hours=-3) for day in range(17, 35)]
    assert Runs().alarms(noisy(SHAPES["weekly"]), filled_in + nightly) == []
