"""What a state tells however its rows were split: an analyzer's own aggregate, and its checksum."""

import pyarrow as pa
import pytest
from helpers import plan_for, split, state_of

import spark_profiler as sp
from spark_profiler.profiling.aggregates import Aggregate
from spark_profiler.profiling.analyzers.base import Needs
from spark_profiler.profiling.sketches.summaries import Summary


class Negatives(Aggregate, frozen=True):
    name = "negatives"

    count: int

    @classmethod
    def of(cls, values, column):
        return cls(int(values.counts[values.keys < 0].sum()))

    def merge(self, other):
        return Negatives(self.count + other.count)


class CountsNegatives(sp.NullRatio, frozen=True, tag="negatives"):
    def needs(self):
        return Needs(aggregates=frozenset([Negatives]))


@pytest.mark.parametrize(("distinct", "overflows"), [(100, False), (30_000, True)])
def test_an_aggregate_is_stored_and_merged_with_the_state(distinct, overflows):
    values = pa.array([number % distinct - 10 for number in range(60_000)])
    plan = plan_for(values, CountsNegatives())
    state = state_of(split(values, 3, seed=1), plan)
    assert isinstance(state.values, Summary) is overflows
    assert state.metrics(plan).aggregate(Negatives) == Negatives(10 * 60_000 // distinct)


def test_an_aggregate_that_an_older_state_lacks_is_unknown():
    values = pa.array(range(-10, 20_000))
    plan = plan_for(values, CountsNegatives())
    older, newer = state_of([[values]], plan_for(values, sp.NullRatio())), state_of([[values]], plan)
    assert older.merge(newer, plan).metrics(plan).aggregate(Negatives) is None


@pytest.mark.parametrize("size", [50, 30_000])
@pytest.mark.parametrize("kind", [int, str])
def test_a_checksum_depends_on_the_values_alone(size, kind):
    def checksum(values, tasks, *requests):
        values = pa.array(values)
        return state_of(split(values, tasks, seed=tasks), plan_for(values, *requests)).checksum()

    values = [None, *map(kind, range(size))]
    assert checksum(values, 1) == checksum(values, 3, sp.NullRatio())
    assert len({checksum(own, 2) for own in (values, values[1:], [*values[:-1], kind(-1)])}) == 3
