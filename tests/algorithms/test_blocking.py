"""Which records become candidates, and how much work that takes."""

import random
import zlib
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest
from matching import cleaned, count_frequencies, hits, invented_words, mistyped, postings

from spark_profiler.fuzzy import blocking
from spark_profiler.fuzzy.blocking import HIT, grouping_limits, lookup_limits, top_candidates
from spark_profiler.fuzzy.keys import BlockingLimits
from spark_profiler.fuzzy.lookup.index import FORMAT
from spark_profiler.fuzzy.lookup.search import candidates_in
from spark_profiler.fuzzy.records import normalise_records
from spark_profiler.fuzzy.stand_ins import StandIns
from spark_profiler.model.matches import Match

AS_IN_A_LARGE_TABLE = BlockingLimits(max_block=4, max_keys=64, max_hits=60, top_k=6)


def candidates_of(inputs, reference, limits):
    probes, references = cleaned(inputs), cleaned(reference)
    frequencies = count_frequencies(references)
    known = blocking.sort_postings(postings(references, frequencies, limits, "reference"))
    windows = blocking.find_windows(postings(probes, frequencies, limits, "probe"), known["key"], limits)
    return set(zip(*candidates_in(windows, known, limits), strict=True))


def test_a_hot_block_is_split_and_its_typo_pair_is_still_found():
    names = [f"{word} Ltd" for word in invented_words(random.Random(0), 5000, (8, 8))]
    names.append(names[77][:3] + names[77][4:])
    limits = grouping_limits(len(names))
    found_hits = hits(cleaned(names), limits)
    pairs = set(zip(*top_candidates(found_hits, limits), strict=True))
    assert (5000, 77) in pairs
    assert (len(found_hits) < 1_250_000, len(pairs) < 125_000) == (True, True)  # of 12.5 million pairs


def test_a_block_that_nothing_splits_costs_each_record_a_bounded_number_of_hits():
    rows = [("acme holdings", "london", word) for word in invented_words(random.Random(0), 4000)]
    found_hits = Counter(hits(cleaned(rows), AS_IN_A_LARGE_TABLE)["id"].tolist())
    assert (len(found_hits), max(found_hits.values()) < 300) == (4000, True)


@pytest.mark.parametrize("words", [1, 2, 3, 6])
def test_one_typo_is_found_though_every_trigram_and_word_is_hot(words):
    dice = random.Random(words)
    vocabulary = ["".join(dice.choices("abcdef", k=8)) for _ in range(3000 if words == 1 else 150)]
    reference = sorted({" ".join(sorted(dice.sample(vocabulary, words))) for _ in range(3000)})
    inputs = [mistyped(dice, text) for text in reference[::15]]
    found = candidates_of(inputs, reference, AS_IN_A_LARGE_TABLE)
    assert sum((number, number * 15) in found for number in range(len(inputs))) >= 0.98 * len(inputs)


def test_a_short_word_is_found_though_no_word_is_shared():
    assert candidates_of(["helo"], ["hello", "world"], lookup_limits(2, 5, 1)) == {(0, 0)}


def test_a_keyword_is_found_though_many_terms_have_its_word():
    terms = ["steel", *(f"steel {word}" for word in invented_words(random.Random(0), 500))]
    assert (0, 0) in candidates_of(["the gate is made of steel and it rusts"], terms, lookup_limits(501, 12, 1))


@pytest.mark.parametrize("rest", ["branch", "branch of the chain at 5 Mill Road in the north"])
def test_an_input_whose_only_word_is_hot_has_candidates(rest):
    stores = [f"Acme {rest} {number}" for number in range(1200)] + [f"Other {rest} {number}" for number in range(300)]
    assert len(candidates_of(["Acme"], stores, lookup_limits(1500, 20, 500))) == 1000


@pytest.mark.parametrize(
    ("end", "values", "kinds"),
    [
        (
            "leading",
            ["12A Main St", "12a High St", "12B Main St", "12 Main St", "012 Main", "12Main", "Main"],
            "aabcccd",
        ),
        ("trailing", ["Unit 7", "Flat 07", "Unit 17", "Unit7", "Unit 7b", "Unit 100", "Unit 10", "Unit"], "aabacdef"),
    ],
)
def test_numerals_are_kept_apart_like_an_exact_column(end, values, kinds):
    (batch,) = normalise_records([Match("a", numerals=end)], [""], [StandIns()], [pa.record_batch([values], ["a"])])
    assert ["abcdef"[code] for code in batch[0].dictionary_encode().indices.to_pylist()] == list(kinds)


@pytest.mark.parametrize("seed", range(10))
def test_the_most_votes_win_in_any_order(seed):
    dice, totals = np.random.default_rng(seed), defaultdict(Counter)
    found_hits = np.empty(500, HIT)
    found_hits["id"], found_hits["other"] = (
        dice.choice(dice.integers(-(2**63), 2**63, size), 500) for size in (10, 30)
    )
    found_hits["vote"] = dice.integers(1, 8, 500)
    for one, other, vote in found_hits.tolist():
        totals[one][other] += vote
    best = [
        (one, other) for one in sorted(totals) for other in sorted(totals[one], key=lambda o: (-totals[one][o], o))[:6]
    ]
    assert list(zip(*top_candidates(dice.permutation(found_hits), AS_IN_A_LARGE_TABLE), strict=True)) == best


def test_a_huge_block_keeps_the_same_sample_however_it_arrives(monkeypatch):
    monkeypatch.setattr(blocking, "MAX_BLOCK_POSTINGS", 50)
    records = cleaned([f"sales order {number}" for number in range(2000)])
    all_postings = postings(records, count_frequencies(records), AS_IN_A_LARGE_TABLE, "self")
    whole = blocking.cap_blocks(all_postings)
    in_parts = blocking.cap_blocks(np.concatenate([blocking.cap_blocks(all_postings[1::2]), all_postings[::2]]))
    assert sorted(whole.tolist()) == sorted(in_parts.tolist())
    assert (max(Counter(blocking.blocks_of(whole).tolist()).values()), len(set(whole["id"]))) == (50, 2000)


def test_hits_do_not_depend_on_the_order_of_postings():
    records = cleaned([f"depot {number % 7} north {number}" for number in range(300)])
    all_postings = postings(records, count_frequencies(records), AS_IN_A_LARGE_TABLE, "self")
    first, second = (
        np.concatenate(list(blocking.probe_own_blocks(some, AS_IN_A_LARGE_TABLE)))
        for some in (all_postings, all_postings[::-1])
    )
    assert sorted(first.tolist()) == sorted(second.tolist())


def test_saved_indexes_of_this_format_still_have_the_keys_that_inputs_look_for():
    """If this fails, raise the index's FORMAT, so that saved ones are built anew, and note the new checksum."""
    records = cleaned(
        [(f"Dépôt {number % 7} North-East", f"{number} Mill Rd") for number in range(50)] + [("Acme", "")]
    )
    keys = np.sort(postings(records, count_frequencies(records), AS_IN_A_LARGE_TABLE, "reference")["key"])
    assert (FORMAT, zlib.crc32(keys.tobytes())) == (1, 1890320982)
