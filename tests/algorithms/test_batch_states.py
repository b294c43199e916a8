"""What a history of batches asks of states: that masked ones hold no values, and that wider types may share them."""

from datetime import date
from decimal import Decimal
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest
from helpers import plan_for, profile_values, state_of
from msgspec.structs import replace
from pyspark.sql import types as T

import spark_profiler as sp
from spark_profiler.history.batch_store import is_compaction_due
from spark_profiler.history.fitting import in_stored_order, shared_type
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.provisional import provisional_result
from spark_profiler.profiling.state import ColumnState


def masked_plan(values):
    return replace(plan_for(values, masked=True), keeps_only_counts=True)


def texts(form, count):
    return pa.array([*(form.format(number) for number in range(count)), None, "", "  ", "N/A"])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (texts("ann{:05}", 3), pa.array([*["9-9-9-99"] * 3, None, "", "  ", "n/a"])),
        (texts("ann{:05}", 30_000), texts("{:05}-bo", 30_000)),
        (pa.array([1, 2, -999, None]), pa.array([7, 7, 7, None])),
        (pa.array([*np.arange(30_000.0), np.nan]), pa.array([*[2.5] * 30_000, np.nan])),
        (pa.array([date(1900, 1, 1)]), pa.array([date(2026, 6, 1)])),
        (pa.array([Decimal("1.5")], pa.decimal128(30, 1)), pa.array([Decimal("9.9")], pa.decimal128(30, 1))),
        (pa.array([True, True]), pa.array([False, True])),
    ],
)
def test_a_masked_state_is_the_same_whatever_the_values(one, other):
    plan = masked_plan(one)
    stored = state_of([[one]], plan).to_bytes()
    assert stored == state_of([[other]], plan).to_bytes()
    from_before_the_mask = state_of([[one]], plan_for(one)).for_storage()
    assert ColumnState().merge(from_before_the_mask, plan).to_bytes() == stored


@pytest.mark.parametrize("count", [5, 30_000])
def test_the_counts_of_a_masked_column_merge_exactly(count):
    values = texts("ann{}", count)
    plan = masked_plan(values)
    merged, questions = provisional_result(state_of([[values[:3]], [], [values[3:]]], plan), plan)
    whole = profile_values(values, masked=True)
    assert questions is None
    assert (merged.nulls, merged.length_distribution) == (whole.nulls.redact(True), whole.length_distribution)
    assert all(isinstance(result, Skipped) for result in merged.results[2:])


@pytest.mark.parametrize(
    ("stored", "own", "shared"),
    [
        (T.IntegerType(), T.LongType(), T.LongType()),
        (T.LongType(), T.ByteType(), T.LongType()),
        (T.DecimalType(4, 2), T.DecimalType(6, 1), T.DecimalType(7, 2)),
        (T.DecimalType(4, 2), T.IntegerType(), T.DecimalType(12, 2)),
        (T.NullType(), T.DateType(), T.DateType()),
        (T.DecimalType(4, 2), T.DecimalType(5, 3), T.DecimalType(4, 2)),
        (T.DecimalType(18, 2), T.DecimalType(19, 2), T.DecimalType(18, 2)),
        (T.IntegerType(), T.DoubleType(), T.IntegerType()),
        (T.FloatType(), T.DoubleType(), T.FloatType()),
        (T.DateType(), T.TimestampNTZType(), T.DateType()),
        (T.StringType(), T.IntegerType(), T.StringType()),
    ],
)
def test_a_type_widens_only_where_the_states_stay_the_same(stored, own, shared):
    assert shared_type(stored, own) == shared


@pytest.mark.parametrize("count", [50, 30_000])
@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (pa.int16(), pa.int64()),
        (pa.decimal128(7, 2), pa.decimal128(18, 2)),
        (pa.decimal128(19, 1), pa.decimal128(38, 1)),
    ],
)
def test_the_state_of_a_narrow_type_serves_for_the_wider_one(narrow, wide, count):
    numbers = range(-count // 2, count // 2)
    early = pa.array(numbers if narrow == pa.int16() else map(Decimal, numbers), narrow)
    late = pa.array([10**15, 3] if narrow == pa.int16() else [Decimal(10**15), Decimal(3)], wide)
    plan = plan_for(late)
    mixed = state_of([[early]], plan_for(early)).merge(state_of([[late]], plan), plan)
    alike = state_of([[early.cast(wide)], [late]], plan)
    assert provisional_result(mixed, plan).profile == provisional_result(alike, plan).profile


def test_columns_go_by_their_names():
    number, text = plan_for(pa.array([1]), name="number"), plan_for(pa.array(["a"]), name="text")
    stored, never_null = [number.column, text.column], replace(text, column=replace(text.column, nullable=False))
    assert list(in_stored_order({0: never_null, 1: number}, stored, "It").items()) == [(1, number), (0, text)]
    for plans, problem in [
        ([number], "lacks the column 'text'"),
        ([number, text, plan_for(pa.array([1]), name="new")], "has the column 'new'"),
        ([number, plan_for(pa.array([1]), name="text")], "has 'text' as bigint, and the earlier batches as string"),
    ]:
        with pytest.raises(sp.DataError, match=problem):
            in_stored_order(dict(enumerate(plans)), stored, "It")


def test_a_total_stops_growing_and_keeps_its_bound_over_many_batches():
    random = np.random.default_rng(0)
    batches = [pa.array(random.integers(0, 10**9, 200)) for _ in range(1000)]
    plan, total, sizes = plan_for(batches[0]), ColumnState(), []
    for batch in batches:
        stored = total.merge(ColumnState().update(batch, plan), plan).for_storage().to_bytes()
        total = ColumnState.from_bytes(stored)
        sizes.append(len(stored))
    assert max(sizes[500:]) < 1.25 * max(sizes[:250])
    found = provisional_result(total, plan).profile.statistics
    ordered = np.sort(reduce(np.append, batches))
    assert found.quantile_error < 0.005
    for quantile in found.quantiles:
        rank = np.searchsorted(ordered, quantile.value, "right") / len(ordered)
        assert abs(rank - quantile.probability) <= found.quantile_error


@pytest.mark.parametrize("batches", [1000, 10_000, 100_000])
def test_compactions_rewrite_a_bounded_number_of_runs_for_each_batch(batches):
    due = list(filter(is_compaction_due, range(batches)))
    assert sum(due) / batches < 13
    assert due[0] == 31
    assert due[-1] > 0.85 * batches
