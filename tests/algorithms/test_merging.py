"""States that merge without their rows: exact where nothing overflowed, and within their stated bounds elsewhere."""

import string
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
import regex
from helpers import plan_for, profile_values, state_of

from spark_profiler.engine.sql import names_only
from spark_profiler.profiling.batches import ROWS, build_states
from spark_profiler.profiling.bounds import PatternState, bound_column
from spark_profiler.profiling.groups import TOTAL, GroupColumns
from spark_profiler.profiling.patterns.matching import MatchCounts, count_matches
from spark_profiler.profiling.provisional import provisional_result
from spark_profiler.profiling.state import merge_states

FORMATS = ["ORD-{:06}", "{}@x.org", "é{}/b", "{} {{}}", "ORD-{:08}"]


def combine(parts, plan, earlier):
    parts = {name: state.for_storage() for name, state in parts.items()}
    total = merge_states(parts.values(), plan).for_storage()
    return total, bound_column(provisional_result(total, plan), total, parts, plan, earlier)


def appended(batches):
    """As a history does it: each batch is matched against the candidates of its day, and then forgotten."""
    plan = plan_for(pa.array(batches[0]))
    parts, patterns = {}, PatternState()
    for batch in map(pa.array, batches):
        total, bounded = combine(parts | {"new": state_of([[batch]], plan)}, plan, [patterns.chosen])
        known = {"old": [patterns]}
        for request in bounded.open_patterns:
            matches, _ = count_matches(batch.cast(pa.large_string()), np.ones(len(batch), np.int64), request.candidates)
            known["new"] = [PatternState(matches=(MatchCounts.of((c.regex for c in request.candidates), matches),))]
        profile, kept = bounded.with_patterns(plan, known)
        parts, patterns = {"old": total}, kept[0] if kept else PatternState()
    return profile


def assert_within_bounds(profile, values):
    counts, listed = Counter(values), profile.value_distribution
    assert all(0 <= counts[item.value] - item.count <= listed.count_error for item in listed.values)
    assert {value for value, count in counts.items() if count > len(values) / 1000} <= {
        item.value for item in listed.values
    }
    for pattern in profile.pattern.patterns:
        matches = regex.compile(pattern.regex).match
        assert (
            abs(sum(n for value, n in counts.items() if matches(value)) - pattern.count) <= profile.pattern.count_error
        )


def test_appended_free_text_is_not_read_again_for_narrower_patterns_that_cannot_stay():
    random, characters = np.random.default_rng(8), np.array(list(f"{string.ascii_letters}{string.digits} ,"))
    values = ["".join(characters[random.integers(0, 64, size)]) for size in random.integers(10, 50, 24_000)]
    plan = plan_for(pa.array(values))
    _, bounded = combine({"new": state_of([[pa.array(values)]], plan)}, plan, [])
    assert [patterns.is_unknown_in("new") for patterns in bounded.open_patterns] == [False]
    assert appended([values[:12_000], values[12_000:]]).pattern == profile_values(values).pattern


@pytest.mark.parametrize("seed", range(8))
def test_appended_batches_stay_within_their_bounds(seed):
    random, batches = np.random.default_rng(seed), []
    for size in random.choice([300, 6000, 14_000], 4):
        numbers = np.where(random.random(size) < 0.2, random.zipf(1.5, size) % 50, random.integers(0, 10**6, size))
        kinds = random.choice(len(FORMATS), size, p=random.dirichlet([3, 0.3, 0.1, 0.1, 0.3]))
        batches.append([FORMATS[kind].format(number) for kind, number in zip(kinds, numbers, strict=True)])
    values = [value for batch in batches for value in batch]
    profile, fresh = appended(batches), profile_values(values)
    assert_within_bounds(profile, values)
    assert (profile.nulls, profile.length_distribution, profile.distinct_count) == (
        fresh.nulls,
        fresh.length_distribution,
        fresh.distinct_count,
    )
    assert profile.pattern.count_error <= 0.05 * len(values)
    assert not profile.pattern.is_exact or profile.pattern == fresh.pattern


def test_a_steady_format_stays_exact_and_a_new_one_is_found():
    orders = [[f"ORD-{n:06}" for n in range(start, stop)] for start, stop in pairwise([0, 20_000, 21_000, 40_000])]
    assert appended(orders).pattern == profile_values([value for batch in orders for value in batch]).pattern
    found = appended([*orders, [f"{n}/x" for n in range(10_000, 20_000)]]).pattern
    assert ([pattern.count for pattern in found.patterns], found.count_error) == ([40_000, 10_000], 0)


def test_parts_that_never_saw_each_others_patterns_fall_back_on_the_sample():
    batches = [[f"{prefix}-{n:06}" for n in range(15_000)] for prefix in ("ORD", "1/2")]
    plan = plan_for(pa.array(batches[0]))
    _, bounded = combine({str(n): state_of([[pa.array(batch)]], plan) for n, batch in enumerate(batches)}, plan, ())
    profile, _ = bounded.with_patterns(plan, {})
    assert_within_bounds(profile, batches[0] + batches[1])
    assert 0 < profile.pattern.count_error < 0.06 * 30_000


@pytest.mark.parametrize("seed", range(5))
def test_one_pass_gives_each_group_and_the_total(seed):
    random = np.random.default_rng(seed)
    table = pa.table(
        {"x": random.integers(0, 50, 900), "by": random.choice([None, 0.0, -0.0, float("nan"), 2.5], 900).tolist()}
    )
    plan, grouping = plan_for(table["x"].chunk(0)), GroupColumns([plan_for(table["by"].chunk(0)).column], 4)
    states = dict(build_states(table.to_batches(100), [plan], grouping))
    assert provisional_result(states[TOTAL, 0], plan).profile == profile_values(table["x"].chunk(0))
    groups = {repr(grouping.values(key.group)[0]): key.group for key in states if key.group != TOTAL}
    assert groups.keys() == {"None", "0.0", "nan", "2.5"}
    for label, key in groups.items():
        own = [row["x"] for row in table.to_pylist() if repr(row["by"]).lstrip("-") == label]
        assert (states[key, ROWS].count, provisional_result(states[key, 0], plan).profile) == (
            len(own),
            profile_values(own),
        )


@pytest.mark.parametrize(
    ("condition", "is_closed"),
    [
        ("X > 1e3 AND s.`a b`.c IS NOT NULL AND `a``b` LIKE 'cutoff\\' x'", True),
        ("cast(x AS timestamp) < DATE '2026-01-01' + INTERVAL 2 DAYS", True),
        ("x > cutoff", False),
        ("x > `cutoff`", False),
        ("x > session.x", False),
    ],
)
def test_a_filter_with_a_variable_is_not_followed(condition, is_closed):
    assert names_only(condition, ["x", "s", "a`b"]) is is_closed
