"""What follows from decisions, how they change groups, and which group inherits an id."""

import random
from itertools import combinations, pairwise

import numpy as np
import pytest

from spark_profiler.fuzzy.master.decisions import DecidedGroups, Decisions
from spark_profiler.fuzzy.master.settling import NO_ENTITY, Units, settle
from spark_profiler.fuzzy.master.succession import pair_off
from spark_profiler.model.decisions import Decision, describe_chain


def decided(text):
    """Decisions from words such as a=b and b/c, which says that b is not c."""
    return Decisions(Decision(word[0], word[2], word[1] == "=") for word in text.split())


def true_decisions(dice, keys, count):
    """Decisions that agree with each other, since they tell of a hidden truth."""
    truth = {key: dice.randrange(len(keys) // 3 + 1) for key in keys}
    pairs = [dice.sample(keys, 2) for _ in range(count)]
    return Decisions(Decision(left, right, truth[left] == truth[right]) for left, right in pairs)


def test_a_chain_settles_rows_that_no_decision_names_together():
    decisions = decided("a=b c=b d/c d=e x=y")
    assert describe_chain(decisions.chain("a", "c")) == "'a' is the same as 'b', 'b' is the same as 'c'"
    assert [(one.left, one.same) for one in decisions.chain("e", "b")] == [("e", True), ("d", False), ("c", True)]
    assert (decisions.chain("a", "x"), decisions.chain("a", "z"), decisions.contradictions()) == ([], [], [])


@pytest.mark.parametrize(
    ("text", "found"), [("a=b b/a", "ab"), ("a=b b=c c=d d/a", "ad"), ("a/a", "aa"), ("a=a a/b b/c a/c", "")]
)
def test_contradictions_are_found_through_chains(text, found):
    assert "".join(one.left + one.right for one in decided(text).contradictions()) == found


def test_a_long_chain_is_followed_without_recursion_and_shown_by_its_ends():
    decisions = Decisions(Decision(str(one), str(other), True) for one, other in pairwise(range(5001)))
    told = describe_chain(decisions.chain("0", "5000"))
    assert told.startswith("'0' is the same as '1', ")
    assert ("4,988 more decisions" in told, told.endswith("'5000'"), len(told) < 500) == (True, True, True)


@pytest.mark.parametrize("seed", range(20))
def test_what_the_rows_store_settles_each_pair_of_them_as_all_decisions_do(seed):
    dice, keys = random.Random(seed), list("abcdefghijkl")
    decisions = true_decisions(dice, keys, 30)
    present = dice.sample(sorted(decisions.entities), 5)
    stored = Decisions(one for some in decisions.by_row(present).values() for one in some)
    for left, right in combinations(present, 2):
        chain, whole = stored.chain(left, right), decisions.chain(left, right)
        assert sum(not one.same for one in chain) == sum(not one.same for one in whole)
        assert [one.left for one in chain] + [right] * bool(whole) == [left] * bool(whole) + [o.right for o in chain]


def test_only_groups_that_must_change_are_settled():
    decisions = decided("a=b c/d e=f g/h")
    rows = dict(zip("abcdefgh", "PQRRSSTU", strict=True))
    groups = DecidedGroups(decisions, [(decisions.entities[key], group.encode()) for key, group in rows.items()])
    assert groups.to_settle.keys() == {b"P", b"Q", b"R"}
    assert groups.conflicts == [(decisions.entities["c"], decisions.entities["d"])]
    assert [groups.are_decided(*map(str.encode, pair)) for pair in ("PQ", "UT", "PT", "XY")] == [
        True,
        True,
        False,
        False,
    ]


def settled(groups, places, decisions, filled=None):
    """Settle rows that are named by letters and lie on a line. Each group's first row is its canonical one."""
    keys, places = "".join(groups), np.array(places, float)
    units = Units(
        np.repeat(np.arange(len(groups)), list(map(len, groups))),
        np.array([decisions.entities.get(key, NO_ENTITY) for key in keys]),
        np.array([key in (group[0] for group in groups) for key in keys]),
        np.ones(len(keys), np.int64),
        np.array(filled or [1] * len(keys)),
    )

    def compare(ones, others):
        scores = 1 - np.abs(places[ones] - places[others]) / 100
        return scores, scores >= 0.7

    return {key: keys[position] for key, position in zip(keys, settle(units, decisions.apart, compare), strict=True)}


@pytest.mark.parametrize(
    ("groups", "places", "text", "canonical"),
    [
        (["ab", "cde"], [0, 1, 90, 91, 92], "b=e", "ccccc"),  # The larger group gives the canonical row.
        (["abcd"], [0, 1, 20, 21], "a/c", "aacc"),  # The other rows follow the one that they are more like.
        (["abcd"], [0, 1, 20, 21], "a/c d/z", "aacc"),
        (["abc"], [0, 0, 0], "a/b", "aba"),
        (["abc"], [0, 5, -3], "b/c", "aba"),
        (["abc"], [0, 25, -25], "a/b a/c", "abc"),  # b and c were only together through a.
        (["ab", "cd"], [0, 1, 90, 99], "a=c b/d", "aaad"),  # The weaker link breaks.
        (["ab", "c"], [0, 1, 90], "b=z z=c a/y y=c", "acc"),  # z and y have left the table.
    ],
)
def test_groups_merge_whole_and_break_where_they_are_weakest(groups, places, text, canonical):
    assert "".join(settled(groups, places, decided(text)).values()) == canonical


def test_a_row_without_values_does_not_become_canonical():
    assert settled(["a", "b"], [0, 90], decided("a=b"), filled=[0, 1]) == {"a": "b", "b": "b"}


@pytest.mark.parametrize("seed", range(100))
def test_decisions_always_win_and_change_no_more_than_they_must(seed):
    dice, keys = random.Random(seed), [chr(0x100 + number) for number in range(40)]
    cuts = [0, *sorted(dice.sample(range(1, 36), dice.randint(1, 14))), 36]  # The last four keys have no row.
    groups = ["".join(keys[start:end]) for start, end in pairwise(cuts)]
    decisions = true_decisions(dice, keys, dice.choice([5, 30, 150]))
    canonical = settled(groups, [dice.randrange(40) for _ in range(36)], decisions)

    for left, right in combinations(canonical, 2):
        if chain := decisions.chain(left, right):
            assert (canonical[left] == canonical[right]) == all(one.same for one in chain)
    assert all(canonical[key] == key for key in canonical.values())
    for group in groups:
        for key in group:
            if canonical[key] != canonical[group[0]]:
                ours, theirs = ([k for k in canonical if canonical[k] == canonical[end]] for end in (key, group[0]))
                assert any(decisions.chain(one, other) for one in ours for other in theirs)
    for one, other in combinations(groups, 2):
        if canonical[one[0]] == canonical[other[0]]:
            assert not decisions.entities.keys().isdisjoint(one)


@pytest.mark.parametrize("seed", range(30))
def test_each_overlap_in_turn_passes_on_its_id_unless_one_side_is_taken(seed):
    dice = random.Random(seed)
    overlaps = list(dict.fromkeys((dice.randrange(25), dice.randrange(25)) for _ in range(dice.randint(1, 80))))
    heirs = {}
    for group, old_id in overlaps:
        if group not in heirs and old_id not in heirs.values():
            heirs[group] = old_id
    assert sorted(overlaps[position] for position in pair_off(*np.array(overlaps).T)) == sorted(heirs.items())
