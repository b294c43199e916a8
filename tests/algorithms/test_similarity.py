"""The similarity of texts, and the keys under which they meet."""

import random
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest

from spark_profiler.fuzzy.blocking import BLOCK_ROWS, feature_counts, keys_of
from spark_profiler.fuzzy.rarity import Rarity, to_levels
from spark_profiler.fuzzy.similarity import similarity
from spark_profiler.fuzzy.text import Texts, normalise
from spark_profiler.model.matches import MATCH_DELIMITERS
from spark_profiler.model.requests import Ignorable


def cleaned(texts):
    return normalise(pa.array(texts, pa.string()), get_args(Ignorable), MATCH_DELIMITERS)


def rarity_of(reference):
    return Rarity(len(reference), to_levels(feature_counts(Texts(cleaned(reference)), np.zeros(len(reference), "u8"))))


def scores(text, reference):
    return similarity(cleaned([text] * len(reference)), cleaned(reference), rarity_of(reference)).tolist()


def words(dice, count):
    return " ".join("".join(dice.choices("abcdeé01", k=dice.randint(1, 7))) for _ in range(count))


@pytest.mark.parametrize(
    ("text", "meant", "other"),
    [
        ("helo", "hello", "world"),
        ("Jonhson Mary", "Mary Johnson", "Mary Jackson"),
        ("Acme Corp", "Acme Corporation", "Acme Coal"),
        ("IBM Canada", "International Business Machines Canada", "Ibex Canada"),
        ("Face Book", "Facebook", "Cook Book"),
        ("Facebook", "Face Book", "Fatbook Inc"),
        ("Route 66 Diner", "Diner, Route 66", "Route 68 Diner"),
        ("北京大学医院", "北京大学第一医院", "上海大学"),
        ("राम कुमार", "राम कुमारी", "रीमा कमर"),
        ("กรุงเทพมหานคร", "กรุงเทพ", "เชียงใหม่"),
    ],
)
def test_the_meant_text_scores_higher(text, meant, other):
    first, second = scores(text, [meant, other])
    assert second < first < 1
    assert first > 0.4


def test_one_means_equal_after_normalising():
    assert [score == 1 for score in scores("O'Neil-CAFÉ ", ["oneil cafe", "cafe oneil", "oneil cafe 2"])] == [
        True,
        False,
        False,
    ]


def test_absence_is_no_evidence():
    assert scores(None, [None, "", " - ", "a"]) == [0, 0, 0, 0]


def test_rare_words_weigh_more():
    common, rare = scores("Zyx Holdings", ["Abc Holdings", "Zyx Partners", *(f"Firm{n} Holdings" for n in range(200))])[
        :2
    ]
    assert rare > common


@pytest.mark.parametrize("seed", range(20))
def test_a_pair_scores_the_same_in_any_batch(seed):
    dice = random.Random(seed)
    left, right = ([words(dice, dice.randint(0, 14)) for _ in range(12)] for _ in range(2))
    rarity = rarity_of(right)
    together = similarity(cleaned(left), cleaned(right), rarity).tolist()
    assert together == [similarity(cleaned([a]), cleaned([b]), rarity)[0] for a, b in zip(left, right, strict=True)]
    assert all(0 <= score <= 1 for score in together)


def test_a_hot_block_is_split_and_its_typo_pair_still_meets():
    dice = random.Random(0)
    names = [f"{''.join(dice.choices('abcdefghijklmnopqrstuvwxyz', k=8))} Ltd" for _ in range(5000)]
    typo, salts, rarity = names[77][:3] + names[77][4:], np.zeros(5000, "u8"), rarity_of(names)
    offered = keys_of(Texts(cleaned(names)), salts, rarity, is_reference=True)
    wanted = keys_of(Texts(cleaned([typo])), salts[:1], rarity, is_reference=False)
    met = offered.owners[np.isin(offered.keys, wanted.keys)]
    assert 77 in met
    assert len(met) < 200
    assert np.unique(offered.keys, return_counts=True)[1].max() <= BLOCK_ROWS
