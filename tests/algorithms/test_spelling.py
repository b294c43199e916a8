"""Near matches, without Spark."""

import calendar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rapidfuzz.distance import OSA

from spark_profiler.cleansing.near import match_tiles, merge_candidates
from spark_profiler.engine.batches import batch_of
from spark_profiler.fuzzy.spelling.speller import Speller, best_matches

MONTHS = list(calendar.month_name)[1:]


def near(texts, known):
    """Each text's best value, its confidence and its rival."""
    best = best_matches(Speller(pa.array(known), np.arange(len(known)), len(known)).candidates(pa.array(texts)))
    found = {texts[o]: (known[m], c, known[r] if r >= 0 else None) for o, m, c, r in zip(*best, strict=True)}
    return [found.get(text, (None, 0, None)) for text in texts]


@pytest.mark.parametrize(
    ("text", "right"),
    [
        *zip(["Janury", "Febuary", "Marhc", "Aprill", "Mya", "Jnue", "Jully", "Agust"], MONTHS, strict=False),
        ("0ctober", "October"),
        ("décember", "December"),
        ("NewYork", "New York"),
        ("Nrth Dakotta", "North Dakota"),
        ("St. Louis", "St Louis"),
        ("Москав", "Москва"),
    ],
)
def test_slips_are_corrected(text, right):
    ((found, confidence, rival),) = near([text], [*MONTHS, "New York", "North Dakota", "St Louis", "Москва"])
    assert (found, rival) == (right, None)
    assert 0.8 <= confidence < 1


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("South Dakota", "North Dakota"),
        ("Female", "Male"),
        ("Model B", "Model A"),
        ("Henry VII", "Henry VIII"),
        ("10002", "10001"),
        ("12 Main Street", "21 Main Street"),
        ("Windows 7", "Windows"),
        ("1.5 litres", "15 litres"),
        ("A-", "A+"),
        ("C#", "C"),
        ("C", "C#"),
        ("Visual C#", "Visual CS"),
        (".NET", "NET"),
        ("1/2 inch", "1.2 inch"),
        ("Banana", "January"),
        ("", "May"),
        ("...", "May"),
        ("x" * 600 + "a", "x" * 600 + "b"),
    ],
)
def test_other_things_are_not_near(text, known):
    assert near([text], [known])[0][1] < 0.7


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("Sept", "September"),
        ("Acme Corp", "Acme Corporation"),
        ("Smith John", "John Smith"),
        ("Iran", "Iraq"),
        ("Austria", "Australia"),
        ("XXXL", "XXL"),
        ("ODR", "ORD"),
        ("SW1A 1BA", "SW1A 1AB"),
        ("3595x", "35957"),
    ],
)
def test_abbreviations_and_codes_are_only_suggested(text, known):
    assert 0.7 <= near([text], [known])[0][1] < 0.8


@pytest.mark.parametrize(("text", "known"), [("Juny", ["June", "July"]), ("Austrlia", ["Austria", "Australia"])])
def test_values_that_are_as_near_are_rivals(text, known):
    ((found, confidence, rival),) = near([text], known)
    assert {found, rival} == set(known)
    assert 0.7 <= confidence < 0.8


@pytest.mark.parametrize(
    ("text", "known"),
    [("Ireland", "Iceland"), ("Gambia", "Zambia"), ("Rodgers", "Rogers"), ("Free trail", "Free trial")],
)
def test_a_real_word_is_only_suggested(text, known):
    assert 0.7 <= near([text], [known])[0][1] < 0.8


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("Belton", "Bolton"),
        ("BELTON", "BOLTON"),
        ("Greeneville", "Greenville"),
        ("Loudon", "London"),
        ("Port Barron", "Port Barton"),
        ("Johanson", "Johansson"),
    ],
)
def test_a_name_that_no_dictionary_has_is_only_suggested(text, known):
    assert 0.7 <= near([text], [known])[0][1] < 0.8


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("Botlon", "Bolton"),
        ("Boltn", "Bolton"),
        ("Grenvlle", "Grenville"),
        ("Seatle", "Seattle"),
        ("Shiped", "Shipped"),
    ],
)
def test_a_plain_typo_of_a_name_is_corrected(text, known):
    assert near([text], [known])[0][1] >= 0.8


def test_synonyms_do_not_compete():
    speller = Speller(pa.array(["colour", "color"]), np.array([0, 0]), 2)
    best = best_matches(speller.candidates(pa.array(["coloor"])))
    assert (best.rivals[0], best.confidence[0] >= 0.8) == (-1, True)


@pytest.mark.parametrize("seed", range(3))
def test_a_match_depends_on_neither_the_batch_nor_the_parts_of_the_domain(seed):
    random = np.random.default_rng(seed)
    words = sorted(
        {"".join(random.choice(list("aeinrstl "), random.integers(3, 14))).strip() or "a" for _ in range(300)}
    )
    texts = sorted(
        {word[:at] + random.choice(list("aeix")) + word[at + 1 :] for word in words for at in (1, 4)} - set(words)
    )
    whole = near(texts, words)
    assert whole[::40] == [near([text], words)[0] for text in texts[::40]]

    def tile(number, side, values):
        return batch_of(
            *(np.full(len(values), n, np.int32) for n in (number, side, 0)), pa.array(values), pa.array(values)
        )

    tiles = [tile(part, side, values) for part in range(2) for side, values in enumerate((words[part::2], texts))]
    named = (pa.RecordBatch.from_arrays(one.columns, ["tile", "side", "list", "text", "meaning"]) for one in tiles)
    candidates = {text: [] for text in texts}
    for row in (table := pa.Table.from_batches(match_tiles({0: len(words)}, False, named))).to_pylist():
        candidates[row["1"]] += row["3"]
    gathered = batch_of(
        np.zeros(len(texts)), pa.array(texts), pa.array(texts), pa.array(candidates.values(), table["3"].type)
    )
    parted = {row["1"]: row["3"] for row in next(merge_candidates(iter([gathered]))).to_pylist()}
    sure = {text: found for text, (found, confidence, _) in zip(texts, whole, strict=True) if confidence >= 0.8}
    assert len(sure) > 50
    assert {text: parted[text] for text in sure} == sure


def test_accuracy_on_real_misspellings(shared):
    folder = shared / "cleansing/misspellings"
    wrong, right = (column.to_pylist() for column in pq.read_table(folder / "pairs.parquet").columns)
    found, confidence, _ = map(
        np.array, zip(*near(wrong, pq.read_table(folder / "domain.parquet")[0].to_pylist()), strict=True)
    )
    is_right, is_corrected = found == np.array(right), confidence >= 0.8
    is_far = np.array(list(map(OSA.distance, wrong, right))) > 1
    assert np.mean(is_right & (confidence >= 0.7)) >= 0.95
    assert is_right[is_corrected].mean() >= 0.98
    assert is_right[is_corrected & is_far].mean() >= 0.9
    assert is_corrected[is_far].mean() >= 0.2
