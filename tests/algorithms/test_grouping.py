"""Grouping's similarity, what "auto" learns, and which records end up together."""

import json
import random
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from matching import cleaned, count_frequencies, grouped, invented_words, mistyped

from spark_profiler.fuzzy.grouping import linkage
from spark_profiler.fuzzy.grouping.comparison import Comparer
from spark_profiler.fuzzy.text import Texts


def similarities(rows, left, right):
    records = cleaned(rows)
    texts = Texts(records)
    return (
        Comparer(texts, count_frequencies(records))
        .compare(np.array(left), np.array(right))
        .similarity(np.ones(texts.width))
    )


def f1(truth, found):
    def pairs(*labels):
        return sum(size * (size - 1) for size in Counter(zip(*labels, strict=True)).values())

    return 2 * pairs(truth, found) / (pairs(truth) + pairs(found))


def people(dice, count):
    """Every fifth lives with the one before, and has that surname."""
    firsts, cities, rows = invented_words(dice, 200), invented_words(dice, 30), []
    for number in range(count):
        surname, street = invented_words(dice, 2)
        home = (f"{dice.randrange(99)} {street} road", dice.choice(cities), str(dice.randrange(10**4, 10**5)))
        born = f"{dice.randrange(1940, 2005)}-{dice.randrange(1, 13):02}-{dice.randrange(1, 29):02}"
        rows.append((dice.choice(firsts), born, *(rows[-1][2:] if number % 5 == 4 else (surname, *home))))
    return rows


PEOPLE = ["first_name", "born", "surname", "address", "city", "zip"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("helo", "hello"),
        ("John Smith", "Jon Smith"),
        ("Jonhson Mary", "Mary Johnson"),
        ("Acme Corp.", "ACME Corporation"),
        ("12 Mill Rd", "12 Mill Road"),
        ("IBM Canada", "International Business Machines Canada"),
        ("Face Book Ltd", "Facebook Ltd"),
        ("0212-5498576", "02125498576"),
        ("北京大学医院", "北京大学第一医院"),
        ("राम कुमार", "राम कुमारी"),
        ("กรุงเทพมหานคร", "กรุงเทพมหานค"),
        (("Mary", "Johnson"), ("Johnson", "Mary")),
        (("Mary Johnson", "Leeds"), ("Mary Johnson", None)),
    ],
)
def test_variants_are_alike_but_not_equal(one, other):
    assert 0.75 <= similarities([one, other], [0], [1])[0] < 1


@pytest.mark.parametrize(
    ("one", "other"),
    [("hello", "world"), ("Route 66", "Route 68"), ("John Smith", "Mary Smith"), (("a", None), (None, "b"))],
)
def test_other_words_and_numbers_tell_apart(one, other):
    assert similarities([one, other], [0], [1])[0] < 0.5


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2020-01-02", "2020-02-01"),
        ("2020-01-02", "2020-02-02"),
        ("10.0.1.2", "10.0.2.1"),
        ("1.5 mg", "5.1 mg"),
        ("山本", "本山"),
    ],
)
def test_a_number_in_another_place_is_another_value(one, other):
    assert similarities([one, other], [0], [1])[0] < 0.7


def test_clusters_stop_growing_at_their_limit_and_chains_merge_in_few_rounds(monkeypatch):
    def linked(one, other, totals, most):
        ones, ids = np.ones(len(one), np.int64), np.arange(other.max() + 1)
        return Counter(
            linkage.link(linkage.Edges(one, other, totals, ones, ones), ids, ids * 0 + 1, 0.5, most).tolist()
        )

    spokes, rounds = np.arange(1, 3000), []
    assert max(linked(spokes * 0, spokes, spokes * 0 + 900_000, 50).values()) == 50
    contracted = linkage._contract
    monkeypatch.setattr(linkage, "_contract", lambda *given: rounds.append(1) or contracted(*given))
    assert (len(linked(spokes - 1, spokes, 600_000 + spokes * 100, 5000)), len(rounds) < 100) == (1, True)


@pytest.mark.parametrize("seed", range(20))
def test_a_pair_scores_the_same_both_ways_and_in_any_batch(seed):
    dice = random.Random(seed)

    def value():
        return " ".join("".join(dice.choices("abé1", k=dice.randint(1, 5))) for _ in range(dice.choice([0, 1, 2, 14])))

    records, (left, right) = cleaned([(value(), value()) for _ in range(16)]), np.arange(16).reshape(2, -1)
    frequencies, weights = count_frequencies(records), np.array([1, 0.3])
    together = Comparer(Texts(records), frequencies).compare(left, right).similarity(weights).tolist()
    alone = [
        Comparer(Texts(records.take([b, a])), frequencies).compare(left[:1], left[1:2])
        for a, b in zip(left, right, strict=True)
    ]
    assert together == [pair.similarity(weights)[0] for pair in alone]
    assert all(0 <= score <= 1 for score in together)


def test_a_chain_does_not_make_one_group():
    canonical, scores, _ = grouped(["aaaa", "aaab", "aabb", "abbb", "bbbb"], 0.7)
    assert (canonical[0] != canonical[4], len(set(canonical)) < 5, min(scores) >= 0.7) == (True, True, True)


@pytest.mark.parametrize("threshold", [0.08, 0.3, 0.6, 0.9, 1])
def test_every_member_meets_the_threshold_against_a_canonical_row_that_is_its_own(threshold):
    dice = random.Random(0)
    vocabulary = invented_words(dice, 25)
    rows = [" ".join(dice.sample(vocabulary, dice.randint(1, 4))) for _ in range(300)]
    rows += [mistyped(dice, row) for row in rows[:100]]
    canonical, scores, _ = grouped(rows, threshold)
    assert [canonical[leader] for leader in canonical] == canonical
    assert min(scores) >= threshold
    distinct = list(dict.fromkeys(rows))
    ends = ([distinct.index(row) for row in some] for some in (rows, [rows[leader] for leader in canonical]))
    assert scores == similarities(distinct, *ends).tolist()


@pytest.mark.parametrize("others", [0, 10_000])
@pytest.mark.parametrize("threshold", ["auto", 0.7])
@pytest.mark.parametrize(("name", "typo"), [("Jonathan Smith", "Jonathon Smith"), ("Globex Smith", "Globax Smith")])
def test_a_typo_joins_its_twins_however_many_rows_share_a_word(others, threshold, name, typo):
    crowd = [f"{word} Smith" for word in invented_words(random.Random(0), others)]
    assert grouped([name, name, typo, *crowd], threshold)[0][:3] == [0, 0, 0]


@pytest.mark.parametrize(
    ("rows", "canonical"),
    [
        (["Jonhson Controls", "Johnson Controls", "Johnson Contrls"], 1),
        (["Acme Corporation", "Acme Corporatoin", "Acme Corporatoin"], 1),
        (["Acme Corp", "Acme Corporation"], 1),
        ([("Mary Johnson", None), ("Mary Johnson", None), ("Mary Johnson", "Leeds")], 2),
    ],
)
def test_the_canonical_row_is_the_most_representative_and_complete(rows, canonical):
    assert grouped(rows)[0] == [canonical] * len(rows)


@pytest.mark.parametrize(
    "rows",
    [
        people(random.Random(0), 2000),
        [f"SKU-{number:06}" for number in range(2000)],
        [f"PRD{number:05}X" for number in range(40)],
        [f"Widget {number}" for number in range(5)],
        [(f"AB-{n:05}", f"Galvanised {word} bracket for walls", word) for n, word in enumerate(["oak", "steel"] * 300)],
        [(f"N{n:05}", *[word] * 3) for n, word in enumerate(invented_words(random.Random(0), 100) * 10)],
    ],
    ids=["households", "codes", "glued codes", "five rows", "described codes", "serial numbers"],
)
def test_auto_invents_no_groups(rows):
    assert len(set(grouped(rows)[0])) >= 0.998 * len(rows)


def test_codes_that_differ_only_in_a_delimiter_are_joined():
    rows = [f"SKU-{number:05}" for number in range(300)] + [f"SKU{number:05}" for number in range(50)]
    assert f1([*range(300), *range(50)], grouped(rows)[0]) == 1


def test_a_long_common_suffix_does_not_join_other_names():
    banks = ["中国工商银行股份有限公司", "中国建设银行股份有限公司", "中国农业银行股份有限公司", "中国工商银行"]
    assert len(set(grouped(banks)[0][:3])) == 3
    assert f1([0, 0, 1], grouped(["トヨタ株式会社", "株式会社トヨタ", "ソニー株式会社"])[0]) == 1


def test_auto_joins_those_who_moved_and_not_those_who_live_together():
    dice = random.Random(1)
    rows = people(dice, 1500)
    typos = [(mistyped(dice, row[0]), *row[1:]) for row in rows[:400]]
    moved = [(*row[:3], *home[3:]) for row, home in zip(rows[400:500], people(dice, 100), strict=True)]
    canonical, _, rule = grouped([*rows, *typos, *moved], names=PEOPLE)
    assert f1([*range(1500), *range(500)], canonical) > 0.97
    assert max(rule.weights[3:]) < min(rule.weights[:2])


@pytest.mark.parametrize("name", ["cora", "fake_1000", "febrl1", "febrl3", "patent_companies", "restaurants"])
def test_auto_is_level_with_tuned_peers_on_public_tables(shared, name):
    *columns, truth = (table := pq.read_table(shared / "grouping" / name / "table.parquet")).to_pydict().values()
    peers = json.loads((shared / "baselines.json").read_text())["grouping"][name]["scores"]
    canonical = grouped(list(zip(*columns[1:], strict=True)), names=table.column_names[1:-1])[0]
    assert f1(truth, canonical) >= max(peers["tfidf_3gram_best"] - 0.05, peers.get("splink_at_0.9", 0) - 0.03)
