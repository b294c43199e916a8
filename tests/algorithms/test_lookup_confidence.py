"""What a lookup's confidence promises, and that a different thing does not get a high one."""

import random

import numpy as np
import pyarrow.parquet as pq
import pytest
from matching import invented_words, looked_up, lookup_options, lookup_records, mistyped

from spark_profiler.fuzzy.lookup.in_process import score_records

STREETS = [f"{word.title()} Road" for word in invented_words(random.Random(0), 300)]
HOMES = [(f"{number % 90 + 10} {street}", f"Town{'abc'[number % 3]}") for number, street in enumerate(STREETS)]


def public_lists(shared, name):
    """The inputs, the reference's rows, and the positions of the true pairs."""
    (ids, *inputs), (known, *reference), truth = (
        pq.read_table(shared / "lookup" / name / f"{part}.parquet").to_pydict().values()
        for part in ("input", "reference", "truth")
    )
    pairs = {(ids.index(one), known.index(other)) for one, other in zip(*truth, strict=True)}
    return list(zip(*inputs, strict=True)), list(zip(*reference, strict=True)), pairs


@pytest.mark.parametrize("others", [0, len(HOMES)])
@pytest.mark.parametrize(
    ("row", "neighbour"),
    [
        (("14 Mill Road", "Leeds"), ("12 Mill Road", "Leeds")),
        (("10403 Mill Rd", "Leeds"), ("10401 Mill Road", "Leeds")),
        (("12 Mill Road Apt 2", "Leeds"), ("12 Mill Road Apt 1", "Leeds")),
        (("12 Mill Road Flat B", "Leeds"), ("12 Mill Road Flat A", "Leeds")),
        (("14 Mlil Road", "Leeds"), ("12 Mill Road", "Leeds")),
    ],
)
def test_the_house_next_door_is_no_match_and_has_a_low_confidence(row, neighbour, others):
    rows, reference, names = [row, *HOMES[:others]], [neighbour, *HOMES[:others]], ["address", "city"]
    assert looked_up(rows, reference, names=names)[0][0] is None
    matches, confidences = looked_up(rows, reference, threshold=0, names=names)
    assert (matches[0], confidences[0] < 0.3) == (0, True)


@pytest.mark.parametrize(("size", "other"), [("250ml", "500ml"), ("XL", "XXL"), ("X200", "X210")])
def test_another_size_or_model_is_no_match(size, other):
    assert looked_up([f"Organic Cotton Shirt Navy {size}"], [f"Organic Cotton Shirt Navy {other}"])[0] == [None]


def test_a_name_shows_that_a_house_number_is_only_mistyped():
    row, meant = ("Jonathan Smithson", "13 Mill Road"), ("Jonathan Smithson", "12 Mill Road")
    assert looked_up([row], [meant], names=["full_name", "address"])[0] == [0]


@pytest.mark.parametrize("others", [0, len(HOMES)])
def test_someone_who_moved_matches_and_a_child_with_the_same_name_does_not(others):
    names, words = ["full_name", "address", "phone", "dob"], invented_words(random.Random(1), others)
    people = [
        (f"Ann {word}", HOMES[n][0], f"(212) 555-{n:04}", f"{1930 + n % 70}-03-15") for n, word in enumerate(words)
    ]
    known = ("Jessica Hartby", "739 Marworth Road", "(497) 376-2739", "1965-09-10")
    moved, child = (known[0], "53 Brookfield Avenue", *known[2:]), (*known[:3], "1993-07-11")
    assert looked_up([moved, child, *people], [known, *people], names=names)[0][:2] == [0, None]


@pytest.mark.parametrize(
    ("given", "email", "differ"), [("Mario", "", True), ("Maira", "", False), ("Mario", "m@b.example", False)]
)
def test_a_twins_name_speaks_against_a_match_unless_an_email_address_is_equal(given, email, differ):
    twins = [(f"{given} Hartby", "12 Mill Road", email)], [("Maria Hartby", "12 Mill Road", "m@b.example")]
    probes, references, _, on, kinds = lookup_records(*twins, ["full_name", "address", "email"])
    scored, _ = score_records(probes, references, kinds, on, lookup_options(threshold=0))
    assert scored.collect()["given_names_differ"].to_pylist() == [differ]


def test_values_compare_as_their_kinds():
    people = [("Robert Smithson", "(212) 555-0101"), ("Maria Garcia", "(212) 555-0188")]
    rows = [("Bob Smithson", "+1 212 555 0101"), ("Maria Garcia", "(646) 731-4422")]
    matches, confidences = looked_up(rows, people, names=["full_name", "phone"])
    assert (matches, confidences[0] > 0.9) == ([0, None], True)
    places = [("Springfield", "39.7817, -89.6501"), ("Springfield", "42.1015, -72.5898")]
    rows = [("Springfield", "42.1021, -72.5903"), ("Springfield", "37.2090, -93.2923")]
    assert looked_up(rows, places, names=["place", "location"])[0] == [1, None]


@pytest.mark.parametrize("share", [1, 0.5, 0.1])
def test_the_confidences_add_up_to_the_right_matches_whatever_share_of_the_inputs_has_one(share):
    dice = random.Random(4)
    firsts, lasts = invented_words(dice, 60, (4, 6)), invented_words(dice, 150, (4, 7))
    names = list(dict.fromkeys(f"{dice.choice(firsts)} {dice.choice(lasts)}" for _ in range(1300)))
    matching = int(400 * share)
    inputs = [mistyped(dice, name) for name in [*names[:matching], *names[700 : 1100 - matching]]]
    matches, confidences = map(np.array, looked_up(inputs, names[:700], threshold=0))
    is_right = (matches == np.arange(400)) & (np.arange(400) < matching)
    assert abs(confidences.sum() - is_right.sum()) < 0.1 * 400
    assert is_right[confidences >= 0.9].sum() >= 0.9 * np.count_nonzero(confidences >= 0.9)


@pytest.mark.parametrize("size", [10, 40])
def test_the_confidences_add_up_to_the_right_matches_in_short_references(size):
    dice, stated, right = random.Random(size), 0, 0
    for _ in range(200 // size):
        words = invented_words(dice, 3 * size, (3, 6))
        names = list(dict.fromkeys(" ".join(dice.sample(words, 2)) for _ in range(2 * size)))
        inputs = [mistyped(dice, name) for name in names[size // 2 : size // 2 + size]]
        matches, confidences = looked_up(inputs, names[:size], threshold=0)
        stated += sum(confidences)
        right += sum(match == position for position, match in enumerate(matches, size // 2))
    assert stated == pytest.approx(right, rel=0.1)


@pytest.mark.parametrize(("name", "least"), [("fodors_zagats", 0.96), ("abt_buy", 0.94)])
def test_linking_public_lists(shared, name, least):
    inputs, reference, truth = public_lists(shared, name)
    found = {pair for pair in enumerate(looked_up(inputs, reference, one_to_one=True)[0]) if pair[1] is not None}
    assert 2 * len(found & truth) / (len(found) + len(truth)) >= least


@pytest.mark.parametrize(
    ("name", "is_match"),
    [("Laura Millridge", False), ("Marc Millridge", True), ("Laura Mark Millridge", True), ("Millridge, Mark", True)],
)
def test_a_wife_is_not_her_husband_though_she_uses_his_email_address(name, is_match):
    surnames = invented_words(random.Random(0), 80)
    others = [(f"John {one}", f"{n} {one} Road", f"john.{one}@example.com") for n, one in enumerate(surnames)]
    shared = "12 Oakwood Road", "mark.millridge@example.com"
    (match,), _ = looked_up(
        [(name, *shared)], [("Mark Millridge", *shared), *others], names=["name", "address", "email"]
    )
    assert match == (0 if is_match else None)
