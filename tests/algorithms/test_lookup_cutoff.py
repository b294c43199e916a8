"""What a lookup's "auto" lets through."""

import random

import pyarrow.parquet as pq
import pytest
from matching import invented_words, looked_up, mistyped


@pytest.mark.parametrize("others", [[], ["Umbrella Foods"]])
@pytest.mark.parametrize(
    ("text", "stranger"),
    [
        ("Zebra Dental", "Zeta Metals"),
        ("Zebra Dental", "Smile Dental"),
        ("John Smith", "Jane Smith"),
        ("John Smith", "John Brown"),
        ("Acme Holdings Ltd", "Zenith Holdings Ltd"),
        ("Bank of Ireland", "Bank of America"),
        ("12 Mill Road", "14 Mill Road"),
        ("Vitamin C", "Vitamin D"),
        ("North Dakota", "South Dakota"),
        ("SKU-10001", "SKU-10002"),
    ],
)
def test_a_stranger_is_no_match_in_the_smallest_reference(text, stranger, others):
    assert looked_up([text], [stranger, *others])[0] == [None]
    assert looked_up([text], [stranger, *others], threshold=0)[1][0] <= 0.5


@pytest.mark.parametrize("others", [0, 200])
@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Globx", "Globex Ltd"),
        ("Acne", "Acme"),
        ("Jhon Smtih", "John Smith"),
        ("Amce Corp", "Acme Corporation"),
        ("Zeta Metlas", "Zeta Metals"),
        ("Bank fo America", "Bank of America"),
        ("Acme Widgets Inc", "Acme Widgets LLC"),
    ],
)
def test_a_typo_still_matches(text, meant, others):
    assert looked_up([text], [meant, *invented_words(random.Random(0), others)])[0] == [0]


@pytest.mark.parametrize("words", [130, 1000])
@pytest.mark.parametrize("matching", [0, 20, 150, 290])
def test_strangers_stay_unmatched_whatever_share_of_the_inputs_they_are(matching, words):
    dice = random.Random(matching)
    firsts, lasts = invented_words(dice, words), invented_words(dice, words)
    names = list(dict.fromkeys(f"{dice.choice(firsts)} {dice.choice(lasts)}" for _ in range(900)))
    inputs = [*(mistyped(dice, name) for name in names[:matching]), *names[500 : 800 - matching]]
    found = looked_up(inputs, names[:500])[0]
    assert sum(match == position for position, match in enumerate(found[:matching])) >= 0.98 * matching
    assert sum(match is not None for match in found[matching:]) <= 2


@pytest.mark.parametrize(("name", "least"), [("fodors_zagats", 0.95), ("abt_buy", 0.83)])
def test_the_cutoff_suits_a_list_with_few_matches_and_one_with_faint_ones(shared, name, least):
    (ids, *inputs), (known, *reference), truth = (
        pq.read_table(shared / "lookup" / name / f"{part}.parquet").to_pydict().values()
        for part in ("input", "reference", "truth")
    )
    matches = looked_up(list(zip(*inputs, strict=True)), list(zip(*reference, strict=True)))[0]
    found = {(one, known[match]) for one, match in zip(ids, matches, strict=True) if match is not None}
    right = set(zip(*truth, strict=True))
    assert 2 * len(found & right) / (len(found) + len(right)) >= least


def test_one_wrong_digit_of_a_long_number_is_a_typo_if_another_column_agrees():
    firms = [("Acme Corporation", "10001"), ("Acme Corporation", "94105"), ("Globex Ltd", "10001")]
    assert looked_up([("Acme Corporation", "94106"), ("Initech", "94106")], firms)[0] == [1, None]
    assert looked_up(["Order 94106"], ["Order 94105"])[0] == [None]
