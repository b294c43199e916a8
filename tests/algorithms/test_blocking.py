"""Which records meet, and how much work that takes."""

import random
import zlib
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest
from matching import cleaned, invented_words, meetings, mistyped, postings, rarity_of

from spark_profiler.fuzzy import blocking
from spark_profiler.fuzzy.blocking import MEETING, elect, meet, reach_of_grouping, reach_of_lookup
from spark_profiler.fuzzy.keys import Reach
from spark_profiler.fuzzy.lookup.index import FORMAT
from spark_profiler.fuzzy.records import normalised
from spark_profiler.model.matches import Match

AS_IN_A_LARGE_TABLE = Reach(block=4, keys=64, meetings=60, candidates=6)


def candidates_of(inputs, reference, reach):
    wanted, offered = cleaned(inputs), cleaned(reference)
    rarity = rarity_of(offered)
    met = meet(postings(wanted, rarity, reach, "input"), postings(offered, rarity, reach, "reference"), reach)
    return set(zip(*elect(np.concatenate(list(met)), reach), strict=True))


def test_a_hot_block_is_split_and_its_typo_pair_still_meets():
    names = [f"{word} Ltd" for word in invented_words(random.Random(0), 5000, (8, 8))]
    names.append(names[77][:3] + names[77][4:])
    reach = reach_of_grouping(len(names))
    met = meetings(cleaned(names), reach)
    pairs = set(zip(*elect(met, reach), strict=True))
    assert (5000, 77) in pairs
    assert (len(met) < 1_250_000, len(pairs) < 125_000) == (True, True)  # of 12.5 million pairs


def test_a_block_that_nothing_splits_costs_each_record_a_bounded_number_of_meetings():
    rows = [("acme holdings", "london", word) for word in invented_words(random.Random(0), 4000)]
    met = Counter(meetings(cleaned(rows), AS_IN_A_LARGE_TABLE)["id"].tolist())
    assert (len(met), max(met.values()) < 300) == (4000, True)


@pytest.mark.parametrize("words", [1, 2, 3, 6])
def test_one_typo_is_found_though_every_trigram_and_word_is_hot(words):
    dice = random.Random(words)
    vocabulary = ["".join(dice.choices("abcdef", k=8)) for _ in range(3000 if words == 1 else 150)]
    reference = sorted({" ".join(sorted(dice.sample(vocabulary, words))) for _ in range(3000)})
    inputs = [mistyped(dice, text) for text in reference[::15]]
    found = candidates_of(inputs, reference, AS_IN_A_LARGE_TABLE)
    assert sum((number, number * 15) in found for number in range(len(inputs))) >= 0.98 * len(inputs)


def test_a_short_word_is_found_though_no_word_is_shared():
    assert candidates_of(["helo"], ["hello", "world"], reach_of_lookup(2, 5, 1)) == {(0, 0)}


def test_a_keyword_is_found_though_many_terms_have_its_word():
    terms = ["steel", *(f"steel {word}" for word in invented_words(random.Random(0), 500))]
    assert (0, 0) in candidates_of(["the gate is made of steel and it rusts"], terms, reach_of_lookup(501, 12, 1))


@pytest.mark.parametrize("rest", ["branch", "branch of the chain at 5 Mill Road in the north"])
def test_an_input_whose_only_word_is_hot_has_candidates(rest):
    stores = [f"Acme {rest} {number}" for number in range(1200)] + [f"Other {rest} {number}" for number in range(300)]
    assert len(candidates_of(["Acme"], stores, reach_of_lookup(1500, 20, 500))) == 1000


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
    (batch,) = normalised([Match("a", numerals=end)], [""], [pa.record_batch([values], ["a"])])
    assert ["abcdef"[code] for code in batch[0].dictionary_encode().indices.to_pylist()] == list(kinds)


@pytest.mark.parametrize("seed", range(10))
def test_the_most_votes_win_in_any_order(seed):
    dice, totals = np.random.default_rng(seed), defaultdict(Counter)
    met = np.empty(500, MEETING)
    met["id"], met["other"] = (dice.choice(dice.integers(-(2**63), 2**63, size), 500) for size in (10, 30))
    met["vote"] = dice.integers(1, 8, 500)
    for one, other, vote in met.tolist():
        totals[one][other] += vote
    best = [
        (one, other) for one in sorted(totals) for other in sorted(totals[one], key=lambda o: (-totals[one][o], o))[:6]
    ]
    assert list(zip(*elect(dice.permutation(met), AS_IN_A_LARGE_TABLE), strict=True)) == best


def test_a_huge_block_keeps_the_same_sample_however_it_arrives(monkeypatch):
    monkeypatch.setattr(blocking, "MOST_IN_BLOCK", 50)
    records = cleaned([f"sales order {number}" for number in range(2000)])
    posted = postings(records, rarity_of(records), AS_IN_A_LARGE_TABLE, "self")
    whole = blocking.capped(posted)
    in_parts = blocking.capped(np.concatenate([blocking.capped(posted[1::2]), posted[::2]]))
    assert sorted(whole.tolist()) == sorted(in_parts.tolist())
    assert (max(Counter(blocking.blocks_of(whole).tolist()).values()), len(set(whole["id"]))) == (50, 2000)


def test_meetings_do_not_depend_on_the_order_of_postings():
    records = cleaned([f"depot {number % 7} north {number}" for number in range(300)])
    posted = postings(records, rarity_of(records), AS_IN_A_LARGE_TABLE, "self")
    first, second = (np.concatenate(list(meet(some, None, AS_IN_A_LARGE_TABLE))) for some in (posted, posted[::-1]))
    assert sorted(first.tolist()) == sorted(second.tolist())


def test_saved_indexes_of_this_format_still_have_the_keys_that_inputs_look_for():
    """If this fails, raise the index's FORMAT, so that saved ones are built anew, and note the new checksum."""
    records = cleaned(
        [(f"Dépôt {number % 7} North-East", f"{number} Mill Rd") for number in range(50)] + [("Acme", "")]
    )
    keys = np.sort(postings(records, rarity_of(records), AS_IN_A_LARGE_TABLE, "reference")["key"])
    assert (FORMAT, zlib.crc32(keys.tobytes())) == (1, 1890320982)
