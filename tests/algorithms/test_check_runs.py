"""Which attempts at a check are one run, and which runs are the past of another."""

import random
import uuid
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from msgspec.structs import replace

import spark_profiler as sp
from spark_profiler.history.attempts import Attempt, PackedFigures, RuleResult, deserialise, serialise
from spark_profiler.history.check_runs import CheckRuns, adds_nothing, key_of
from spark_profiler.model.run_times import end_of, parse_run_time, time_of_judging
from spark_profiler.model.usual import MOST_PAST_RUNS, Band, Figure

START = datetime(2026, 6, 1, 3, tzinfo=UTC)
LATER = START + timedelta(days=1000)
ROWS, MEAN = Figure("row_count"), Figure("mean", "pay")
UNUSUAL = (RuleResult("usual", "failed", (ROWS,)),)


def attempt(hours, rows, **fields):
    """A first attempt, as each of two that run at once takes itself for."""
    own, now = str(uuid.uuid4()), START + timedelta(hours=hours)
    usual = {"id": own, "run_id": own, "profile_id": own, "time": now, "made_at": now, "data": f"{rows} rows"}
    packed = {"packed_figures": PackedFigures.of({ROWS: rows}), "packed_bands": PackedFigures.of({ROWS: Band(9, 11)})}
    return Attempt(**usual | packed | fields)


def counts(*attempts):
    return [run.figures[ROWS] for run in CheckRuns(attempts).before(LATER)]


def test_the_same_data_is_a_retry_for_twelve_hours_from_its_first_attempt():
    assert counts(attempt(0, 10), attempt(6, 10), attempt(12, 10)) == [10]
    assert counts(attempt(0, 10), attempt(8, 10), attempt(16, 10), attempt(20, 10)) == [10, 10]
    assert counts(attempt(0, 10), attempt(0.001, 11), attempt(1, 10, time=START)) == [10, 11]


def test_rows_without_dates_may_come_again_after_another_load():
    empty = {"rows": 0, "can_recur": True}
    assert counts(attempt(0, **empty), attempt(1, **empty), attempt(2, 5), attempt(3, **empty)) == [0, 5, 0]


def test_a_key_outlasts_the_window_and_tells_equal_data_apart():
    assert counts(attempt(0, 10, key="id 1"), attempt(99, 10, key="id 1")) == [10]
    assert counts(attempt(0, 10, key="id 1"), attempt(1, 10, key="id 2")) == [10, 10]


def test_a_corrected_load_replaces_the_figures_the_verdict_and_the_acceptance():
    bad = attempt(0, 5, key="id 1", results=UNUSUAL, accepted=frozenset({ROWS}))
    runs = CheckRuns([bad, attempt(1, 10, key="id 1")])
    (run,) = runs.before(LATER)
    assert (run.figures, run.passed, run.unusual, run.accepted) == ({ROWS: 10}, True, set(), set())
    assert runs.find("", bad.data, bad.made_at) is None


def test_an_acceptance_that_a_corrected_load_has_overtaken_brings_nothing_back():
    bad = attempt(0, 5, key="id 1", results=UNUSUAL)
    accepting = replace(bad, id="x", profile_id="", made_at=LATER, accepted=bad.unusual)
    assert counts(bad, attempt(1, 10, key="id 1"), accepting) == [10]


def test_other_rules_on_the_same_data_do_not_hide_a_failure():
    failed, other = attempt(0, 5, results=UNUSUAL), attempt(1, 5, results=(RuleResult("key", "passed"),))
    (run,) = CheckRuns([failed, other]).before(LATER)
    assert (run.passed, run.unusual) == (False, {ROWS})
    assert not adds_nothing(failed, replace(other, time=failed.time))
    assert adds_nothing(failed, attempt(1, 5, results=UNUSUAL, time=failed.time))


def test_a_run_is_judged_only_by_other_runs_before_it():
    days = [attempt(order, day, key=f"at {day}", time=START + timedelta(day)) for order, day in enumerate([3, 1, 4, 2])]
    runs = CheckRuns(days)
    assert [run.figures[ROWS] for run in runs.before(days[0].time)] == [1, 2]
    moved = runs.before(LATER, runs.find("at 3", "", LATER))
    assert [run.figures[ROWS] for run in moved] == [1, 2, 4]
    many = CheckRuns(attempt(hour, hour) for hour in range(MOST_PAST_RUNS + 5)).before(LATER)
    assert [run.figures[ROWS] for run in many] == list(range(5, MOST_PAST_RUNS + 5))


@pytest.mark.parametrize("seed", range(20))
def test_each_load_counts_once_whatever_its_attempts_and_their_stored_order(seed):
    draw, attempts = random.Random(seed), []
    for day in range(12):
        key = draw.choice(["", f"id {day}"])
        first = attempt(24 * day, day, key=key)
        attempts += [first, *(attempt(24 * day + draw.random(), day, key=key) for _ in range(draw.randrange(3)))]
        if draw.random() < 0.5:  # An acceptance may come days later, and may name any of the attempts at once.
            attempts.append(replace(attempts[-1], id=f"accepts {day}", made_at=LATER, profile_id=""))
    draw.shuffle(attempts)
    assert counts(*(deserialise(serialise(one)) for one in attempts)) == list(range(12))


def test_the_run_to_accept_is_the_last_unusual_one_unless_its_figures_are_usual_again():
    good, first, second = attempt(0, 10), attempt(24, 5, results=UNUSUAL), attempt(48, 6, results=UNUSUAL)
    assert CheckRuns([good, first, second]).to_accept(None, "t").id == second.id
    recovered = CheckRuns([first, second, attempt(72, 10)])
    with pytest.raises(sp.RequestError, match=r"usual again.*at='2026-06-03T03:00:00\+00:00'"):
        recovered.to_accept(None, "t")
    assert recovered.to_accept(date(2026, 6, 2), "t").id == first.id
    with pytest.raises(sp.RequestError, match="nothing to accept"):
        CheckRuns([good]).to_accept(None, "t")


def test_a_stored_attempt_keeps_its_zone_and_shows_any_damage():
    one = attempt(0, 10, utc_offset=-5 * 3600, results=UNUSUAL, accepted=frozenset({ROWS}))
    stored = serialise(one)
    assert deserialise(stored) == one
    assert (one.at.isoformat(), one.bands) == ("2026-05-31T22:00:00-05:00", {ROWS: (9, 11)})
    for index in range(len(stored)):
        assert deserialise(stored[:index] + bytes([stored[index] ^ 4]) + stored[index + 1 :]) in (None, one)
    assert deserialise(None) is None


def test_a_mask_removes_values_and_the_filters_and_names_that_may_quote_them():
    nulls, filtered = Figure("null_ratio", "pay"), Figure("row_count", "", "PAY = 4711")
    one = attempt(
        0,
        10,
        packed_figures=PackedFigures.of({ROWS: 10, MEAN: 4711, nulls: 0, filtered: 1}),
        packed_bands=PackedFigures.of({MEAN: Band(4710, 4712)}),
        results=(RuleResult("condition(pay <> 4711)", "failed", (MEAN, filtered)),),
        accepted=frozenset({filtered}),
    )
    masked = one.without_values_of(["pay"]).without_names_that_mention(["pay"])
    assert (masked.figures, masked.bands, masked.passed) == ({ROWS: 10, nulls: 0}, {}, False)
    assert "4711" not in repr((masked.results, masked.accepted))


def test_a_date_is_a_whole_day_that_ends_no_later_than_now():
    day, noon = parse_run_time(" 2026-06-01"), START.replace(hour=12)
    assert end_of(day) == datetime(2026, 6, 1, 23, 59, 59, 999_999, UTC) == time_of_judging(day, LATER)
    assert time_of_judging(day, noon) == noon == time_of_judging(None, noon)
    assert parse_run_time("2026-06-01 03:00") == START == parse_run_time(START.replace(tzinfo=None))
    elsewhere = START.astimezone(timezone(timedelta(hours=9)))
    assert key_of(None, elsewhere) == key_of(None, START) != key_of(None, day)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history": "h", "at": "yesterday"}, "no date or time"),
        ({"history": "h", "at": "2026-02-30"}, "no date or time"),
        ({"history": "h", "at": 20260601}, "no date or time"),
        ({"history": "h", "name": " "}, "no name for the table"),
        ({"history": "h", "run_id": ""}, "run_id='' is not valid"),
        ({"history": "h", "accept": "no"}, "pass True or False"),
        ({"history": True}, "is no place"),
        ({"accept": True}, "pass history="),
        ({"run_id": 0}, "pass history="),
        ({"tags": "finanse"}, "No rule has the tag 'finanse'.*finance"),
        ({"tags": ["finance", "sales"]}, "No rule has the tag 'sales'"),
        ({"tags": [1]}, "is no tag"),
    ],
)
def test_bad_options_are_refused_before_spark_starts(options, message):
    with pytest.raises(sp.RequestError, match=message):
        sp.check("nowhere", sp.expect.NotNull("id", tags="finance"), **options)
