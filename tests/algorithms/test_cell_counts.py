"""Rules' tests on Arrow arrays, and their tallies, which must not depend on how the rows are shared among tasks."""

import random
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest
from helpers import plan_for, profile_values, split, state_of

from spark_profiler.checks.value_tests import HasLength, IsListed, IsWithin, MatchesAny, Picking
from spark_profiler.engine.arrow_regexes import ArrowRegex
from spark_profiler.model.limits import LIMITS, Limit
from spark_profiler.profiling.analyzers.cell_counts import CellCount
from spark_profiler.profiling.analyzers.statistics import Statistics


def breaking(values, test, *others, **options):
    """The result for the values that fail the test."""
    request = CellCount(picker=Picking(test, is_negated=True), wants_examples=True)
    return profile_values(values, request, *others, **options).results[0]


@pytest.mark.parametrize("kind", [pa.int64(), pa.decimal128(5, 2), pa.decimal128(38, 2)])
def test_limits_and_lists_agree_with_fractions(kind):
    chance = random.Random(1)
    extreme = 2**63 - 1 if kind == pa.int64() else Decimal("9" * (kind.precision - 2) + ".99")
    pool = [0, 1, -1, 5, extreme, -1 - extreme if kind == pa.int64() else extreme.copy_negate()]
    texts = [*map(str, pool), "0.005", "-0.995", "1e40", "-1e40", str(2**63)]
    for _ in range(60):
        values = chance.choices(chance.sample(pool, 3), k=9)
        array = pa.array([*values, None], kind)
        column = plan_for(array).column.type
        limit, listed = Limit(chance.choice(list(LIMITS)), chance.choice(texts)), chance.sample(texts, 3)
        outside = sum(not limit.compare(Fraction(value), Fraction(limit.text)) for value in values)
        unlisted = sum(Fraction(value) not in map(Fraction, listed) for value in values)
        assert breaking(array, IsWithin(column, [limit])).picked == outside
        assert breaking(array, IsListed(column, listed)).picked == unlisted


@pytest.mark.parametrize("tasks", [1, 4])
@pytest.mark.parametrize("is_coded", [False, True])
def test_counts_and_examples_are_those_of_all_tasks(tasks, is_coded):
    texts = random.Random(1).choices(["ab", "é", "abc", "bbb", "ééé", "a  ", "x" * 101, "x" * 102, None], k=500)
    values = pa.array([text and text.encode() for text in texts], pa.large_binary())
    plan = plan_for(
        pa.array(texts), CellCount(picker=Picking(HasLength([Limit("max", "2")], True), True), wants_examples=True)
    )
    state = state_of(split(values.dictionary_encode() if is_coded else values, tasks, seed=1), plan)
    result = plan.requests[0].finish(state, state.metrics(plan), plan)
    long = Counter(text[:100] for text in texts if text and len(text.rstrip()) > 2)
    assert (result.picked, result.null_count, state.values) == (long.total(), texts.count(None), None)
    assert [(one.value, one.count) for one in result.examples] == sorted(long.items(), key=lambda n: (-n[1], n[0]))[:3]


def test_too_many_offenders_are_counted_but_give_no_examples():
    values = pa.array(range(30_000))
    result = breaking(values, IsWithin(plan_for(values).column.type, [Limit("below", "5")]), Statistics(), tasks=4)
    assert (result.picked, result.examples) == (29_995, None)


@pytest.mark.parametrize(("regex", "odd"), [(".", b"\xff"), (r"\p{L}", "α".encode()), ("(?!b$).*", b"b\n")])
def test_doubt_of_one_value_leaves_the_count_open(regex, odd):
    def texts(*values):
        return pa.array(values, pa.binary()).view(pa.string())

    assert breaking(texts(b"a", b"a"), MatchesAny([regex])).picked == 0
    assert breaking(texts(b"a", odd, b"a"), MatchesAny([regex]), tasks=2).picked is None


def test_only_java_runs_what_other_engines_may_read_otherwise():
    for regex in (
        r"(?iu)é",
        r"(?U)\w",
        r"a\R\n",
        "a{2}{3}",
        r"\bx",
        "(?m)a$",
        "[a&&b]",
        "(?!a$)b|c",
        "(?!a)b",
        "a{2000}",
    ):
        assert ArrowRegex.of(regex) is None, regex
    assert all(map(ArrowRegex.of, (r"^(?<year>\d{4})-(?i:a|b)$", r"^(?!a$)(?!(b|c)\z)[\p{L} ]{1,64}$", r"(\w|\s)*")))
