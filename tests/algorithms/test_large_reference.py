"""The joins that search a large reference find the pairs that a search in memory finds."""

import random

import numpy as np
import pytest
from matching import invented_words, lookup_options, lookup_records, mistyped

from spark_profiler.fuzzy import blocking, flows
from spark_profiler.fuzzy.flows import LocalFlow
from spark_profiler.fuzzy.keys import BlockingLimits
from spark_profiler.fuzzy.lookup import large_reference
from spark_profiler.fuzzy.lookup.in_process import score_records
from spark_profiler.fuzzy.lookup.pairs import rank_pairs
from spark_profiler.fuzzy.lookup.scoring import SCORED, score_pairs
from spark_profiler.fuzzy.lookup.search import ReferenceInMemory, covered_positions
from spark_profiler.fuzzy.postings import postings_of

LIMITS = BlockingLimits(max_block=10, max_keys=200, max_hits=100, top_k=5)


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_spans_are_covered_once(seed):
    dice = np.random.default_rng(seed)
    starts, counts = dice.integers(0, 60, seed), dice.integers(1, 9, seed)
    spans = [list(range(start, start + count)) for start, count in zip(starts, counts, strict=True)]
    covered, firsts = covered_positions(starts, counts)
    assert covered.tolist() == sorted(set().union(*spans))
    assert [covered[first : first + len(span)].tolist() for first, span in zip(firsts, spans, strict=True)] == spans


@pytest.mark.parametrize(("input_count", "reference_count"), [(150, 600), (300, 100), (1, 100)])
def test_joins_find_the_pairs_of_a_search_in_memory(monkeypatch, input_count, reference_count):
    for module, name, value in [
        (blocking, "_LOOKUP_WINDOW", 15),
        (blocking, "MAX_BLOCK_POSTINGS", 60),
        (flows, "_SMALL_BUCKET_ROWS", 100),
        (large_reference, "_TILE_INPUTS", 40),
        (large_reference, "PROBES_AT_ONCE", 16),
    ]:
        monkeypatch.setattr(module, name, value)
    dice = random.Random(input_count)
    words, towns = invented_words(dice, 60), invented_words(dice, 3)
    firms = [(" ".join(dice.sample(words, 2)), dice.choice(towns)) for _ in range(reference_count)]
    leads = [(mistyped(dice, name), town) for name, town in dice.choices(firms, k=input_count)]
    probes, references, _, on, kinds = lookup_records([*leads, (None, None)], firms)
    _, scoring = score_records(probes, references, kinds, on, lookup_options())
    ours, theirs = LocalFlow.of(probes), LocalFlow.of(references)

    postings = postings_of(theirs, scoring.frequencies, LIMITS, "reference", kinds)
    candidates = large_reference.join_candidates(ours, postings, scoring, LIMITS)
    pairs = large_reference.join_records(candidates, ours, theirs, scoring, LIMITS.top_k, 100)
    joined = pairs.map(lambda batches: score_pairs(scoring, batches), SCORED).collect()
    expected = ours.map(ReferenceInMemory(references, scoring, LIMITS).best_pairs, SCORED).collect()
    assert len(expected) > input_count
    assert rank_pairs(joined, LIMITS.top_k).equals(rank_pairs(expected, LIMITS.top_k))
