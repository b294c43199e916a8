"""A lookup's similarity."""

import random

import pytest
from matching import cleaned, count_frequencies

from spark_profiler.fuzzy.lookup.comparison import Comparison


def similarity(inputs, references, frequencies):
    return Comparison(inputs, references, frequencies).similarity


def scores(text, reference):
    return similarity(
        cleaned([text] * len(reference)), cleaned(reference), count_frequencies(cleaned(reference))
    ).tolist()


def words(dice, count):
    return " ".join("".join(dice.choices("abcdeé01", k=dice.randint(1, 7))) for _ in range(count))


@pytest.mark.parametrize(
    ("text", "meant", "other"),
    [
        ("helo", "hello", "world"),
        ("Jonhson Mary", "Mary Johnson", "Mary Jackson"),
        ("Acme Corp", "Acme Corporation", "Acme Coal"),
        ("Acme Mfg Ltd", "Acme Manufacturing Limited", "Acme Mining Lodge"),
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


def test_numbers_in_another_order_are_another_value():
    assert max(scores("2020-01-02", ["2020-02-01"]) + scores("Flat 3, 12 Mill Rd", ["Flat 12, 3 Mill Rd"])) < 0.8


def test_voiced_kana_are_other_letters():
    assert scores("ガス", ["カス"])[0] < 1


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
    frequencies = count_frequencies(cleaned(right))
    together = similarity(cleaned(left), cleaned(right), frequencies).tolist()
    assert together == [
        similarity(cleaned([a]), cleaned([b]), frequencies)[0] for a, b in zip(left, right, strict=True)
    ]
    assert all(0 <= score <= 1 for score in together)
