"""Linking one to one."""

import random
from collections import Counter

import pyarrow as pa
import pytest
from matching import looked_up

import spark_profiler as sp
from spark_profiler.fuzzy.flows import LocalFlow
from spark_profiler.fuzzy.lookup import assignment
from spark_profiler.model.errors import RequestError


def random_pairs(seed):
    """Pairs of records with one to three rows each, and many ties."""
    dice = random.Random(seed)
    ours, theirs = ({dice.getrandbits(64) - 2**63: dice.randint(1, 3) for _ in range(12)} for _ in range(2))
    ends = dice.sample([(one, other) for one in ours for other in theirs], 60)
    return [
        {"input_id": one, "id": other, "input_rows": ours[one], "rows": theirs[other]}
        | {"similarity": dice.randint(1, 5) / 5, "edits": dice.randint(0, 1)}
        for one, other in ends
    ]


@pytest.mark.parametrize(("task_pairs", "buckets"), [(1000, 1), (20, 3), (0, 5)])
@pytest.mark.parametrize("seed", range(8))
def test_rounds_and_tasks_link_the_best_pair_of_free_rows_first(seed, task_pairs, buckets, monkeypatch):
    monkeypatch.setattr(assignment, "TASK_PAIRS", task_pairs)
    pairs, expected, used = random_pairs(seed), Counter(), Counter()
    while free := [p for p in pairs if used[p["input_id"]] < p["input_rows"] and used[p["id"]] < p["rows"]]:
        best = min(free, key=lambda pair: (-pair["similarity"], pair["edits"], pair["input_id"], pair["id"]))
        used.update([best["input_id"], best["id"]])
        expected[best["input_id"], best["id"]] += 1
    linked = assignment.link_pairs(LocalFlow.of(pa.RecordBatch.from_pylist(pairs)), buckets).collect()
    assert sorted((pair["input_id"], pair["id"], pair["links"]) for pair in linked.to_pylist()) == sorted(
        (*ends, links) for ends, links in expected.items()
    )


def test_a_row_whose_best_match_is_taken_gets_its_next():
    inputs, reference = ["Acme Tools", "Acme Toolz", "Acme Tolls"], ["Acme Tools", "Acme Tools Europe"]
    assert looked_up(inputs, reference)[0] == [0, 0, 0]
    assert looked_up(inputs, reference, one_to_one=True)[0] == [0, 1, None]


def test_a_rival_that_is_taken_casts_no_doubt_and_an_equal_rival_input_does():
    reference = ["Globex Shipping North", "Globex Shipping South"]
    inputs = ["Globex Shipping", "Globex Shipping South"]
    assert looked_up(inputs, reference)[1][0] < 0.6
    matches, confidences = looked_up(inputs, reference, one_to_one=True)
    assert (matches, min(confidences) > 0.8) == ([0, 1], True)
    _, confidences = looked_up(["Initech Ltd.", "INITECH LTD"], ["Initech Ltd"], one_to_one=True)
    assert sorted(confidences) == pytest.approx([0, 0.5], abs=0.02)


def test_one_to_one_with_several_matches_is_refused():
    with pytest.raises(RequestError, match="leave out either it or max_matches"):
        sp.fuzzy_lookup("leads.csv", "firms.csv", "name", max_matches=2, one_to_one=True)
