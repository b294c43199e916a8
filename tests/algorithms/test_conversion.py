import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from spark_profiler.parsing import readings
from spark_profiler.parsing.dates import LAYOUTS, SHORT_YEAR_LAYOUTS, read_dates
from spark_profiler.parsing.readings import MARKS, Evidence, Reading, convert


def converted(values, **formats):
    text = pa.array(values)
    best = Evidence.of(text, np.ones(len(values), np.int64), **formats).readings()[0]
    assert best.count == len(values)
    return convert(text, best).to_pylist()


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %B %Y %H:%M:%S", "%b %d, %Y %H:%M:%S.%f"],
)
def test_dates_read_back_as_python_wrote_them(spelling):
    chance = random.Random(spelling)
    moments = [datetime(1600, 1, 1) + timedelta(seconds=chance.randrange(2 * 10**10)) for _ in range(300)]
    assert converted([moment.strftime(spelling) for moment in moments]) == moments


def test_offsets_give_instants():
    spellings = ["2026-01-01T05:30:00+05:30", "2025-12-31 19:00-0500", "2026-01-01T00:00:00.0000000Z"]
    assert converted(spellings) == [datetime(2026, 1, 1, tzinfo=UTC)] * 3


@pytest.mark.parametrize("layout", ["yyyyMMdd'T'HHmm", "%Y%m%dT%H%M"])
def test_a_layout_may_be_spelled_as_in_spark_or_python(layout):
    assert converted(["20260102T0304"], layouts=[layout]) == [datetime(2026, 1, 2, 3, 4)]


def test_impossible_or_lossy_dates_are_not_dates():
    text = [
        "2023-02-29",
        "2023-13-01",
        "0000-01-01",
        "2023-01-01 24:00",
        "2023-01-01 13:00 PM",
        "2023-01-01 01:01:01.1234567",
    ]
    assert not read_dates(pa.array(text), "yyyy-MM-dd").valid.any()


@pytest.mark.parametrize(("mark", "grouping"), [(".", ""), (".", ","), (",", "."), (",", "\u00a0"), (".", "'")])
def test_numbers_read_back_exactly(mark, grouping):
    chance = random.Random(mark + grouping)
    numbers = [Decimal(chance.randrange(-(10**digits), 10**digits)) / 100 for digits in range(1, 26)]
    assert converted([f"{number:,.2f}".translate({44: grouping, 46: mark}) for number in numbers]) == numbers


def test_a_double_is_chosen_only_if_it_keeps_every_digit():
    assert converted(["1e-5", "0.30000000000000004"]) == [1e-5, 0.30000000000000004]
    for lossy in ("9007199254740993", "1e+999", "1e-999"):
        assert Evidence.of(pa.array(["1e-5", lossy]), np.ones(2, np.int64)).readings()[0].count == 1


def test_a_value_that_does_not_fit_is_an_error():
    with pytest.raises(ValueError, match="convert to int"):
        convert(pa.array(["1", "x"]), Reading("int", ".", 2))


def test_the_quick_test_of_a_value_rules_out_nothing_that_converts(monkeypatch):
    dice, digits = random.Random(5), ["0", "1", "7", "03", "12", "28", "120", "456", "000", "2024", "12345"]

    def made_up():
        separators = dice.choice([".", ",", "-", "/", " ", "'", ".,", " ,", "\u202f.", "-/."])
        body = "".join(dice.choice(separators) + dice.choice(digits) for _ in range(dice.randint(1, 5)))
        before, after = dice.choice([*[""] * 5, "-", "(", " "]), dice.choice([*[""] * 5, ")", "-", " ", "e-3", " 9:30"])
        return before + dice.choice([*[""] * 9, ".", ","]) + body[1:] + after

    text = pa.array([made_up() for _ in range(60_000)], pa.large_string())
    arguments = text, np.arange(len(text)), MARKS, (*LAYOUTS, *SHORT_YEAR_LAYOUTS)
    found = Evidence.of(*arguments)
    monkeypatch.setattr(readings, "_MAYBE_USUAL", "")
    monkeypatch.setattr(readings, "_MAYBE_DATE", "")
    assert found == Evidence.of(*arguments)
    assert {"double .", "int ,", "date dd.MM.yyyy", "date MM/dd/yy", "timestamp_ntz yyyy-MM-dd"} <= set(found.counts)


def test_addresses_and_versions_are_not_tried_as_numbers_or_dates():
    assert not readings.may_convert(pa.array(["10.20.30.40", "1.2.3", "555.123.4567", "10-20-30-40"]))
