"""A grouping's pipeline: its records, its pairs and its near misses, in any number of buckets."""

import random
from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from matching import grouped_columns, invented_words, planned
from stand_in_tables import COLUMNS, patients

from spark_profiler.fuzzy.flows import LocalFlow
from spark_profiler.fuzzy.grouping import merging, pairs, screening, tasks
from spark_profiler.fuzzy.grouping.near_misses import find_near_misses
from spark_profiler.fuzzy.grouping.neighbours import find_neighbours
from spark_profiler.fuzzy.grouping.pipeline import find_groups, have_met
from spark_profiler.fuzzy.ragged import top_k
from spark_profiler.model.matches import Match

ON = list(map(Match, COLUMNS))


def rows_of(flow_or_batch):
    batch = flow_or_batch if isinstance(flow_or_batch, pa.RecordBatch) else flow_or_batch.collect()
    return list(zip(*batch.to_pydict().values(), strict=True))


def columns_of(seed):
    rows, _ = patients(seed, 150, 20)
    return list(zip(*rows, *rows[:30], strict=True))


@pytest.mark.parametrize("seed", range(2))
def test_groups_do_not_depend_on_the_buckets(seed):
    one, many = (grouped_columns(columns_of(seed), ON, buckets=buckets)[0] for buckets in (1, 7))
    assert (one.canonical.tolist(), one.by_column.tolist()) == (many.canonical.tolist(), many.by_column.tolist())
    assert (one.scorer.rule, len(set(one.canonical))) == (many.scorer.rule, 170)


@pytest.mark.parametrize("batch_bytes", [1, 100, 1 << 20])
def test_a_record_is_named_after_its_commonest_spelling_however_the_rows_are_batched(monkeypatch, batch_bytes):
    monkeypatch.setattr(merging, "NORMALISED_BYTES", batch_bytes)
    plan, rows = planned([["ACME", "Acme", "Globex", "acme", "Acme", " - ", None, "Globex"]], [Match("c")])
    records = merging.find_records(plan, rows, 3)
    assert sorted((row[0], row[2], row[-1]) for row in rows_of(records.distinct)) == [(2, 4, "acme"), (3, 2, "globex")]
    assert sorted(rows_of(records.copies)) == [(1, 2), (4, 2), (5, 2), (8, 3)]


@pytest.mark.parametrize("buckets", [1, 4])
def test_all_pairs_are_those_whose_exact_columns_agree(buckets):
    exact = random.Random(0).choices([b"", b"a", b"b"], k=40)
    records = pa.record_batch([np.arange(40), exact, [f"text {n}" for n in range(40)]], ["id", "exact", "text"])
    expected = [(a, b, f"text {a}", f"text {b}") for a, b in combinations(range(40), 2) if exact[a] == exact[b]]
    assert sorted(rows_of(pairs.all_pairs(LocalFlow.of(records), 40, buckets))) == expected


@pytest.mark.parametrize("buckets", [1, 5])
def test_near_misses_are_the_best_pair_of_each_two_groups(buckets):
    groups = find_groups(*planned(columns_of(0), ON, 0.9999), buckets)
    canonical, best = {member: canonical for member, canonical, *_ in rows_of(groups.members)}, {}
    for one, other, total, *_ in sorted(rows_of(groups.edges), key=lambda edge: (-edge[2], *edge[:2])):
        ends = canonical.get(one, one), canonical.get(other, other)
        if ends[0] != ends[1] and total >= 849_900:
            best.setdefault(frozenset(ends), (one, other, *ends, total))
    assert len(best) > 10
    assert rows_of(find_near_misses(groups, 10, buckets)) == list(best.values())[:10]


@pytest.mark.parametrize(("pair", "expected"), [((1, 2), True), ((2, 5), True), ((1, 3), False), ((1, 4), False)])
def test_whether_two_rows_meet_in_blocking(pair, expected):
    names = ["Jonathan Smith", "Jonathon Smith", "Qu Vu", "Jonathan Smith", "Jonathan Smith"]
    plan, rows = planned([names, list("aaaba")], [Match("name"), Match("part", exact=True)], 0.8)
    assert have_met(plan, rows, 2, np.array(pair))[1] == expected


@pytest.mark.parametrize("kind", [np.float64, np.int64, bool])
def test_the_cheapest_items_of_many_owners_keep_their_order_in_ties(kind):
    dice = np.random.default_rng(0)
    owners, costs = dice.integers(0, 300, 3000), dice.integers(-3, 4, 3000).astype(kind)
    taken, expected = Counter(), []
    for position in sorted(range(3000), key=lambda at: (owners[at], costs[at])):
        taken[owners[position]] += 1
        if taken[owners[position]] <= 4:
            expected.append(position)
    assert top_k(owners, costs, 4).tolist() == expected


def test_a_screen_spares_most_comparisons_and_keeps_the_groups(monkeypatch):
    columns, compared = list(zip(*patients(0, 1500, 750)[0], strict=True)), []
    score_edges = tasks.score_edges

    def count_and_score(scorer, batches):
        return score_edges(scorer, (compared.append(len(batch)) or batch for batch in batches))

    monkeypatch.setattr(tasks, "score_edges", count_and_score)
    everything, all_candidates = grouped_columns(columns, ON, 0.6)[0], sum(compared)
    monkeypatch.setattr(screening, "SCREENED_FROM", 0)
    screened = grouped_columns(columns, ON, 0.6)[0]
    assert sum(compared) - all_candidates < all_candidates / 2
    assert np.mean(screened.canonical == everything.canonical) > 0.998


def test_rough_similarity_weighs_columns_and_forgives_a_missing_value():
    others = [
        "jonathan smith\tleeds",
        "jonathon smith\tleeds",
        "jonathan smith\t",
        "jonathan smith\tyork",
        "xu wu\tleeds",
    ]
    compared = pa.record_batch([others[:1] * 5, others], ["one_text", "other_text"])
    rough = screening.rough_similarity(compared, [3, 1])
    assert rough == pytest.approx([1, 0.9, 3 / 3.25, 0.75, 0.25], abs=0.08)


def test_rough_similarity_lets_swapped_and_long_values_pass():
    long = " ".join(invented_words(random.Random(0), 300))
    compared = pa.record_batch(
        [["jonathan\tsmith", f"{long}\tx"], ["smith\tjonathan", f"{long} z\tx"]], pairs.PAIRS.names[2:]
    )
    assert screening.rough_similarity(compared, [1, 1]).tolist() == [1, 1]


@pytest.mark.parametrize("buckets", [1, 3])
def test_new_rows_find_the_stored_rows_that_they_equal_or_match(buckets):
    rows, people = patients(0, 150, 20)
    stored, new = rows[:150], [rows[3], *rows[-10:], *rows[150:155]]
    columns = list(zip(*stored, *new, strict=True))
    plan, _ = planned(columns, ON)
    ids = np.arange(len(stored) + len(new))
    marked = pa.record_batch([ids, ids >= len(stored), *map(pa.array, columns)], ["id", "is_new", *COLUMNS])
    found = find_neighbours(plan, LocalFlow.of(marked), buckets)
    assert {number for (number,) in rows_of(found.rows) if number < len(stored)} == {3, *people[-10:]}
    assert found.frequencies.records == len(ids) - 1
