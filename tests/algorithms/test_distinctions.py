"""Neighbours, twins and the sizes of a product look alike, and stay apart. Their duplicates are still found."""

import random
from collections import defaultdict

import pyarrow.parquet as pq
import pytest
from matching import grouped, grouped_columns, invented_words, mistyped

from spark_profiler.fuzzy.grouping.roles import roles_of
from spark_profiler.fuzzy.grouping.scorer import stored_rule
from spark_profiler.model.matches import Match

PERSON = ["first_name", "last_name", "date_of_birth", "address", "city", "phone"]
HOME = ("12 Mill Road", "Leeds", "0113 496 0123")


def products(dice, count=60):
    lines = [" ".join(invented_words(dice, 3)) for _ in range(count)]
    variants = [(colour, size) for colour in ("black", "green") for size in ("250ml", "500ml")]
    return [(f"{line} shampoo {colour} {size}", line.split()[0]) for line in lines for colour, size in variants]


def addresses(dice, count=60):
    streets = zip(invented_words(dice, count), invented_words(dice, count), strict=True)
    return [(f"{10_401 + 2 * n} {street} Road", town) for street, town in streets for n in range(4)]


def branches(dice, count=120):
    chains = [(" ".join(invented_words(dice, 3)), *invented_words(dice, 1)) for _ in range(count)]
    return [(name, f"1 {street} Road", town) for name, town in chains for street in invented_words(dice, 2)]


TABLES = [(products, ["title", "brand"]), (addresses, ["address", "city"]), (branches, ["shop", "address", "city"])]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("copied", [0, 40])
@pytest.mark.parametrize(("make", "names"), TABLES)
def test_look_alikes_stay_apart_and_their_typos_join_them(make, names, copied, seed):
    dice = random.Random(seed)
    rows = make(dice)
    originals = dice.sample(range(len(rows)), copied)
    copies = [(*rows[n][:-1], mistyped(dice, rows[n][-1])) for n in originals]
    canonical = grouped([*rows, *copies], names=names)[0]
    assert len(set(canonical[: len(rows)])) == len(rows)
    assert (
        sum(canonical[n] == leader for n, leader in zip(originals, canonical[len(rows) :], strict=True)) >= 0.9 * copied
    )


@pytest.mark.parametrize(
    ("names", "one", "other"),
    [
        (PERSON, ("Mario", "Rossi", "1990-04-23", *HOME), ("Maria", "Rossi", "1990-04-23", *HOME)),
        (PERSON, ("Daniel", "Hart", "1990-04-23", *HOME), ("Danielle", "Hart", "1990-04-23", *HOME)),
        (PERSON, ("Amy", "Hart", "1990-04-23", *HOME), ("May", "Hart", "1990-04-23", *HOME)),
        (PERSON, ("Priya", "Thomas", "1990-04-23", *HOME), ("Anika", "Thomas", "1990-04-23", *HOME)),
        (PERSON, ("Ethan", "Miller", "1961-04-23", *HOME), ("Ethan", "Miller", "1990-11-02", *HOME)),
        (["full_name", *PERSON[2:]], ("Hart, Emma", "1990-04-23", *HOME), ("Hart, Sarah", "1990-04-23", *HOME)),
        (["full_name", *PERSON[3:]], ("Mr J Hart", *HOME), ("Mrs J Hart", *HOME)),
        (["full_name", *PERSON[3:]], ("Amir Haddad", *HOME), ("Amira Haddad", *HOME)),
        (["full_name", *PERSON[3:]], ("王明勇", *HOME), ("王明杰", *HOME)),
        (["address", "city", "zip"], ("10401 Mill Road", "Salem", "97301"), ("10403 Mill Road", "Salem", "97301")),
        (["address", "city"], ("1 Mill Road Flat 3", "Salem"), ("3 Mill Road Flat 1", "Salem")),
        (["no", "street", "city"], ("1", "Longmeadow Road Flat 1", "Salem"), ("3", "Longmeadow Road Flat 1", "Salem")),
        (["title", "brand"], ("Steel Shelf Mount CCH1P", "Northwind"), ("Steel Shelf Mount CCH1B", "Northwind")),
        (["title", "brand"], ("Oxford Cotton Shirt XL", "Northwind"), ("Oxford Cotton Shirt XXL", "Northwind")),
        (["title", "brand"], ("Laser Printer LP-10450", "Northwind"), ("Laser Printer LP-10460", "Northwind")),
        (["title", "size"], ("Oxford Cotton Shirt with Pocket", "15"), ("Oxford Cotton Shirt with Pocket", "16")),
    ],
)
def test_some_differences_count_in_a_table_too_small_to_learn_from(names, one, other):
    assert grouped([one, other], names=names)[0] == [0, 1]


@pytest.mark.parametrize(
    "other",
    [
        ("Bob", "Hart", "1990-04-23", *HOME),
        ("R", "Hart", "1990-04-23", *HOME),
        ("Robret", "Hart", "1990-04-23", *HOME),
        ("Tborer", "Hart", "1990-04-23", *HOME),
        ("Hart", "Robert", "1990-04-23", *HOME),
        ("Robert", "Hart", "1990-04-28", *HOME),
        ("Robert", "Hart", "1990-04-19", *HOME),
        ("Robert", "Hart", "1970-01-01", *HOME),
        ("Dr Robert", "Hart", "1990-04-23", *HOME),
        ("Robert", "Hart", "1990-04-23", "14 Mill Road", *HOME[1:]),
    ],
)
def test_a_nickname_or_a_slip_makes_no_other_person(other):
    assert len(set(grouped([("Robert", "Hart", "1990-04-23", *HOME), other], names=PERSON)[0])) == 1


@pytest.mark.parametrize("other", ["Flat 3, 12 Longmeadow Road", "012 Longmeadow Rd, Apt 3"])
def test_an_address_in_another_order_is_the_same(other):
    rows = [(address, "Salem", "97301") for address in ("12 Longmeadow Road, Flat 3", other)]
    assert len(set(grouped(rows, names=["address", "city", "zip"])[0])) == 1


def test_names_in_a_list_without_duplicates_need_more_evidence(shared):
    table = pq.read_table(shared / "grouping" / "historical_50k" / "table.parquet").sort_by([("id", "descending")])
    of_people = dict(zip(table["cluster"].to_pylist(), table["full_name"].to_pylist(), strict=True))
    names = sorted(filter(None, set(of_people.values())))
    canonical, _, rule = grouped(names, names=["full_name"])
    assert rule.least_evidence > 0
    assert len(set(canonical)) >= 0.995 * len(names)


@pytest.mark.parametrize("is_joined", [False, True], ids=["nine columns", "whole names and addresses"])
def test_each_planted_trap_is_nearly_always_judged_right(shared, is_joined):
    folder = shared / "grouping" / "planted_customers"
    columns = pq.read_table(folder / "table.parquet").drop(["cluster"]).to_pydict()
    ids = columns.pop("id")
    if is_joined:
        for name, parts in (("name", ["first", "last"]), ("address", ["address", "city", "state", "zip"])):
            columns[name] = [" ".join(filter(None, row)) for row in zip(*map(columns.pop, parts), strict=True)]
    groups, _ = grouped_columns(list(columns.values()), list(map(Match, columns)))
    group, outcomes = dict(zip(ids, groups.canonical, strict=True)), defaultdict(list)
    for trap in pq.read_table(folder / "traps.parquet").to_pylist():
        outcomes[trap["trap"]].append((group[trap["id"]] == group[trap["original_id"]]) == trap["same"])
    assert len(outcomes) == 17
    assert [name for name, are_right in outcomes.items() if sum(are_right) < 0.9 * len(are_right)] == []


def test_a_short_rare_name_is_no_slip_of_a_common_one():
    others = [("Mark", surname, f"1 {surname} Road", "York") for surname in invented_words(random.Random(0), 5)]
    rows = [("Mark", "Hart", *HOME[:2]), ("Mia", "Hart", *HOME[:2]), *others]
    assert grouped(rows, names=["first_name", "last_name", "address", "city"])[0][:2] == [0, 1]


@pytest.mark.parametrize(
    ("names", "row", "copy"),
    [
        (["full_name", "zip"], ("Anthony {0}", "{1}"), ("Anthony John {0}", "{1}")),
        (["address", "city", "country"], ("7 {0} Road", "{0}ham", "Germany"), ("7 {0} Road", "{0}ham", "DE")),
        (["shop", "address"], ("{0} Medical Centre", "7 {0} Road"), ("{0} Medical Center", "7 {0} Road")),
        (["address", "zip"], ("7 {0} Avenue", "{1}"), ("7 {0}", "{1}")),
        (["title", "category"], ("{0} kettle {1}", "Kitchen"), ("{0} kettle {1}", "Appliances")),
    ],
)
def test_copies_that_all_differ_in_one_harmless_way_are_joined(names, row, copy):
    values = list(zip(invented_words(random.Random(0), 300), range(10_000, 99_000, 37), strict=False))
    rows = [tuple(text.format(*one) for text in row) for one in values]
    rows += [tuple(text.format(*one) for text in copy) for one in values[:40]]
    canonical = grouped(rows, names=names)[0]
    assert canonical[300:] == canonical[:40]


def test_spouses_without_a_date_of_birth_stay_apart():
    rows = []
    for n, word in enumerate(invented_words(random.Random(0), 200)):
        home = f"{n + 1} {word} Road", "Leeds", f"0113 {496 + n} {1000 + 37 * n}"
        rows.append(("Michelle", word, f"{1950 + n % 50}-04-{n % 28 + 1:02}", *home))
        rows += [("Timothy", word, None, *home)] if n < 25 else []
    assert len(set(grouped(rows, names=PERSON)[0])) == len(rows)


def test_a_shared_id_outweighs_another_given_name():
    rows = [(given, "Garcia", "1990-04-23", *HOME, "QX4471923") for given in ("Jose", "Pepe")]
    assert len(set(grouped(rows, names=[*PERSON, "passport"])[0])) == 1


def test_a_table_whose_duplicates_have_other_numbers_among_their_slips_joins_them():
    dice = random.Random(0)
    titles = [" ".join(invented_words(dice, 6)) for _ in range(200)]
    rows = [
        (f"{title} vol {n % 9 + 1}", author)
        for n, (title, author) in enumerate(zip(titles, invented_words(dice, 200), strict=True))
    ]
    copies = [(title[:-1] + "12", mistyped(dice, author)) for title, author in rows[:50]]
    canonical = grouped([*rows, *copies], names=["title", "publisher"])[0]
    assert canonical[200:] == canonical[:50]


def titles_with_siblings(dice):
    """A list in which a few titles have a sibling with another word, and twice as many one with an added word."""
    titles = [" ".join(invented_words(dice, 4)) for _ in range(300)]
    replaced = [f"{side} {title}" for title in titles[:10] for side in ("upper", "eastern")]
    return [*replaced, *titles[10:], *(f"grand {title}" for title in titles[10:30])]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("copied", [0, 100])
def test_an_added_word_makes_another_title_in_a_list_with_siblings(copied, seed):
    dice = random.Random(seed)
    titles = titles_with_siblings(dice)
    originals = dice.sample(range(len(titles)), copied)
    canonical = grouped([*titles, *(mistyped(dice, titles[n]) for n in originals)], names=["title"])[0]
    assert len(set(canonical[: len(titles)])) == len(titles)
    found = [canonical[n] == leader for n, leader in zip(originals, canonical[len(titles) :], strict=True)]
    assert sum(found) >= 0.9 * copied


def test_added_words_that_far_outnumber_the_siblings_are_duplicates():
    titles = titles_with_siblings(random.Random(0))
    canonical = grouped([*titles, *(title.rsplit(" ", 1)[0] for title in titles[100:250])], names=["title"])[0]
    assert canonical[len(titles) :] == canonical[100:250]


@pytest.mark.parametrize(("copied", "is_joined"), [(0, False), (60, True)])
def test_two_slips_in_a_word_make_a_duplicate_only_where_single_slips_are_commoner(copied, is_joined):
    dice = random.Random(0)
    titles = [" ".join(invented_words(dice, 3, (8, 9))) for _ in range(200)]
    respelt = [f"{title[:2]}жш{title[4:]}" for title in titles[:10]]
    on = [Match("title")]
    groups, _ = grouped_columns([[*titles, *respelt, *(mistyped(dice, title) for title in titles[10:][:copied])]], on)
    assert (groups.canonical[:10] == groups.canonical[200:210]).tolist() == [is_joined] * 10
    assert stored_rule(groups.scorer.reported_rule(on, ["title"], {}), on) == groups.scorer.rule


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("lookup/autofj_country/reference", "title"),
        ("lookup/abt_buy/reference", "name"),
        ("lakes/nycflights13/airports", "name"),
    ],
)
def test_at_most_one_title_in_200_of_a_clean_list_is_merged(shared, table, column):
    titles = pq.read_table(shared / f"{table}.parquet")[column].unique().to_pylist()
    assert len(set(grouped(titles, names=[column])[0])) >= 0.995 * len(titles)


def test_a_row_without_a_size_does_not_join_two_sizes():
    rows = [(f"Oxford Cotton Shirt with Pocket {size}", "Northwind") for size in ("", "XL", "XXL")]
    plain, large, larger = grouped(rows, names=["title", "brand"])[0]
    assert (large != larger, plain in (large, larger)) == (True, True)


def test_the_rule_says_what_it_learnt_and_can_be_restored():
    names = ["title", "brand"]
    on = list(map(Match, names))
    scorer = grouped_columns(list(zip(*products(random.Random(0)), strict=True)), on)[0].scorer
    reported = scorer.reported_rule(on, names, {})
    assert "another number in title, another word in title" in str(reported)
    assert stored_rule(reported, on) == scorer.rule


def test_headings_give_roles_however_they_are_written():
    on = list(map(Match, ["Straße", "Nr.", "postalCode", "STATE", "shirt-size"]))
    assert [role.name for role in roles_of(on, ())] == ["STREET", "STREET", "AREA", "REGION", "VARIANT"]
