import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from helpers import lengths, listed, plan_for, profile_values, stand_ins, state_of
from pyspark.sql import types

import spark_profiler as sp
from spark_profiler.engine.hashing import hash_bytes, hash_words
from spark_profiler.profiling import batches
from spark_profiler.profiling.analyzers.patterns import Conversion
from spark_profiler.profiling.counts import KeyCounts
from spark_profiler.profiling.groups import GroupColumns
from spark_profiler.profiling.sketches.distinct import Distinct
from spark_profiler.profiling.sketches.moments import Moments
from spark_profiler.profiling.sketches.quantiles import Quantiles
from spark_profiler.profiling.state import ColumnState

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    ("leading", "trailing", "expected"),
    [
        (False, True, {0: 1, 3: 2, 4: 1}),
        (True, True, {0: 1, 2: 1, 3: 2}),
        (True, False, {0: 1, 3: 2, 4: 1}),
        (False, False, {2: 1, 3: 2, 6: 1}),
    ],
)
def test_lengths_count_characters_and_ignore_only_spaces(leading, trailing, expected):
    request = sp.LengthDistribution(ignore_leading_spaces=leading, ignore_trailing_spaces=trailing)
    assert lengths(profile_values(["  ab  ", "ab\t", "é😀x", "  ", None], request)) == expected


def test_a_value_is_frequent_above_the_threshold_and_nulls_count_as_rows():
    values = ["at"] * 29 + ["above"] * 30 + [None] * 41
    assert listed(profile_values(values, sp.ValueDistribution(threshold=0.29))) == {"above": 30}


def test_zeros_and_nans_are_each_one_value():
    odd_nan = np.array([0xFFF8000000000001], np.uint64).view(float)[0]
    found = profile_values([0.0, -0.0, NAN, odd_nan, INF, -INF, 4.0])
    assert found.distinct_count == 5
    assert (found.nulls.nan_count, found.nulls.infinite_count) == (2, 2)
    assert (found.minimum, found.maximum, found.mean) == (0, 4, 4 / 3)


def test_statistics_are_skipped_when_nothing_is_finite():
    found = profile_values([NAN, INF], sp.Statistics())
    assert [item.reason for item in found.skipped] == ["no value is finite"]


def test_extreme_floats_neither_overflow_nor_cancel():
    largest = np.finfo(float).max
    found = profile_values([largest, -largest, 3.0, 5e-324])
    assert (found.mean, found.std_dev) == (0.75, pytest.approx(largest / math.sqrt(2)))
    assert sum(bin.count for bin in found.statistics.histogram) == 4
    assert profile_values([5e-324, 1e-323]).maximum == 1e-323


def test_moments_hold_counts_past_32_bits():
    column = plan_for(pa.array([1])).column.type
    moments = Moments.of(KeyCounts(np.array([0, 2**40]), np.array([10**12, 10**12])), column)
    assert (moments.mean(column), moments.std_dev()) == (2**39, 2**39)


def test_histograms_have_round_edges():
    prices = profile_values([n / 10 for n in range(1, 40)]).statistics.histogram
    assert [(bin.lower, bin.count) for bin in prices] == [(n / 10, 1) for n in range(1, 40)]
    days = profile_values([date(2025, 1, 15), date(2025, 2, 28), date(2025, 6, 1)]).statistics.histogram
    assert [(bin.lower.month, bin.lower.day, bin.count) for bin in days[:3]] == [(1, 15, 1), (2, 1, 1), (3, 1, 0)]


def test_moments_in_time_keep_their_full_range():
    days = profile_values(pa.array([-800_000, 0, 3_000_000], pa.date32()))
    assert (days.minimum, days.maximum) == (np.datetime64(-800_000, "D"), np.datetime64(3_000_000, "D"))
    instants = profile_values(pa.array([-(2**63) + 1, 0, 2**63 - 1], pa.timestamp("us", "UTC")))
    assert instants.maximum == np.datetime64(2**63 - 1, "us")
    assert datetime(1970, 1, 1, tzinfo=UTC) in listed(instants)


@pytest.mark.skipif(not hasattr(types, "TimeType"), reason="Spark has times of day from 4.1")
def test_times_of_day():
    assert profile_values(pa.array([time(1, 2, 3), time(23, 0)], pa.time64("ns"))).minimum == time(1, 2, 3)


def test_invalid_utf8_values_stay_apart():
    found = profile_values(pa.array([b"caf\xe9", b"caf\xe8", "café".encode()]).view(pa.string()))
    assert listed(found) == {r"caf\xe9": 1, r"caf\xe8": 1, "café": 1}
    assert lengths(found) == {4: 3}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["N/A", "n/a ", "N/A", "Nantes", "-"], {"N/A": 2, "n/a ": 1, "-": 1}),
        (["N/A".ljust(30), "x"], {"N/A".ljust(30): 1}),
        ([-999, -999, 12, 40, 31], {-999: 2}),
        ([-1, 0, 5, 70], {-1: 1}),
        ([18.5, 20.0, 9999.0], {9999.0: 1}),
        ([Decimal("-9999.00"), Decimal("1.50"), Decimal("7.25")], {Decimal(-9999): 1}),
        ([-1, 0, 1], {}),
        ([-3, -1, 4], {}),
        (list(range(1000)), {}),
        ([date(1850, 5, 5), date(1900, 1, 1), date(2020, 1, 1)], {date(1900, 1, 1): 1}),
        ([date(1970, 1, 1), date(2019, 3, 1), date(2020, 1, 1)], {date(1970, 1, 1): 1}),
        ([date(1961, 2, 3), date(1970, 1, 1), date(1984, 1, 1)], {}),
        ([datetime(2020, 1, 1), datetime(9999, 12, 31, 23, 59, 59)], {datetime(9999, 12, 31, 23, 59, 59): 1}),
    ],
)
def test_stand_ins_for_null(values, expected):
    assert stand_ins(profile_values(values)) == expected


def test_stand_ins_are_counted_exactly_after_overflow():
    assert stand_ins(profile_values([*range(1, 30_001), *[-1] * 7], tasks=4)) == {-1: 7}
    assert stand_ins(profile_values([*map(str, range(30_000)), "NULL"], tasks=4)) == {"NULL": 1}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "-20", " 3 ", "x", None], Conversion("int", 1)),
        (["2147483647", "2147483648"], Conversion("bigint", 0)),
        (["1.5", "100", "-0.125"], Conversion("decimal(6,3)", 0)),
        (["1,5", "1.000,25"], Conversion("decimal(6,2)", 0, "decimal comma")),
        (["1e-5", "2.5", "NaN"], Conversion("double", 0)),
        (["TRUE", "false"], Conversion("boolean", 0)),
        (["2024-02-29", "2023-02-29", "2023-01-31"], Conversion("date", 1, "yyyy-MM-dd")),
        (["31/01/2024 10:00", "01/02/2024"], Conversion("timestamp_ntz", 0, "dd/MM/yyyy")),
        (["2024-01-01T10:00:00Z", "2024-01-01 10:00:00.5+05:30"], Conversion("timestamp", 0, "yyyy-MM-dd")),
        (["03/01/2024", "01/02/2024"], Conversion("date", 0, "dd/MM/yyyy", "MM/dd/yyyy")),
        (["007", "07", "7"], Conversion("string", 0)),
        (["+4420", "12E3", "9" * 39], Conversion("string", 0)),
    ],
)
def test_the_type_that_text_converts_to(values, expected):
    assert profile_values(values).pattern.conversion == expected


def test_the_distinct_count_is_exact_up_to_ten_thousand():
    assert profile_values(range(10_000), tasks=3).value_distribution.distinct_error == 0
    past = profile_values(range(10_001), tasks=3).value_distribution
    assert (past.distinct_count, past.is_exact) == (10_001, False)


@pytest.mark.parametrize("count", [12_000, 130_000, 400_000, 2_000_000])
def test_the_distinct_estimate_is_within_one_per_cent_at_two_standard_errors(count):
    starts = range(0, 20 * 10**9, 10**9)
    errors = [Distinct.of(hash_words(np.arange(start, start + count))).count() / count - 1 for start in starts]
    assert 2 * math.sqrt(np.mean(np.square(errors))) < 0.01


def test_quantile_sketches_stay_small_and_close_over_many_merges():
    sketch = Quantiles()
    for start in range(0, 3_000_000, 3000):
        sketch = sketch.merge(Quantiles.of(KeyCounts(np.arange(start, start + 3000), np.ones(3000, np.int64))))
    assert sum(map(len, sketch.runs)) < 25_000
    assert 0 <= sketch.at_ranks([1_500_000])[0] + 1 - 1_500_000 <= sketch.error < 0.006 * 3_000_000


def test_hashes_depend_on_the_value_alone():
    values = [b"", b"\0", b"\0\0", b"a" * 8, b"a" * 9, b"abcdefgh12345678", b"12345678abcdefgh", b"x" * 600_000, b""]
    together = hash_bytes(pa.array([b"before", *values], pa.large_binary())[1:]).tolist()
    assert together == [hash_bytes(pa.array([value], pa.large_binary()))[0] for value in values]
    assert len(set(together)) == len(set(values))


def test_hashes_never_change():
    assert hash_words(np.array([0])).tolist() == [0xE220A8397B1DCDAF]  # SplitMix64's first output
    assert hash_bytes(pa.array([b"spark_profiler"], pa.large_binary())).tolist() == [5053360660187707066]


def test_a_state_does_not_grow_with_the_rows():
    values = pa.array([f"{number:0300d}" for number in range(60_000)])
    assert len(state_of([[values]], plan_for(values)).to_bytes()) < 2 << 20


def test_a_state_of_another_version_is_refused():
    with pytest.raises(sp.SourceError, match="version 9"):
        ColumnState.from_bytes(b"\x09" + ColumnState().to_bytes()[1:])


def test_a_task_over_its_memory_budget_sends_states_early(monkeypatch):
    monkeypatch.setattr(batches, "_STATE_BYTES", 100)
    monkeypatch.setattr(batches, "gather", lambda some, most_rows: ([batch] for batch in some))
    table = pa.table({"x": range(200)})
    sent = list(batches.build_states(table.to_batches(50), [plan_for(pa.array([1]))], GroupColumns()))
    assert [(slot.column, state.count) for slot, state in sent] == [(0, 50)] * 4 + [(batches.ROWS, 200)]
