"""Relatives and neighbours share most of a record and stay apart. One person's record changes, and stays one."""

import random
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matching import grouped, grouped_columns, invented_words, mistyped

from spark_profiler.fuzzy.grouping.scorer import stored_rule
from spark_profiler.fuzzy.kinds.inference import infer_kinds
from spark_profiler.model.matches import Match

GIVEN = ["Margaret", "Robert", "Patricia", "Michael", "Dorothy", "Timothy", "Barbara", "Kenneth", "Sandra", "Donald"]
PLANTED = 12


def people(count=200):
    dice = random.Random(0)
    words = zip(invented_words(dice, count), invented_words(dice, count), strict=True)
    return [
        {
            "first_name": dice.choice(GIVEN),
            "last_name": surname,
            "address": f"{dice.randint(1, 99)} {street} Road",
            "phone": f"(415) {dice.randint(200, 999)}-{dice.randint(1000, 9999)}",
            "email": f"{surname}{dice.randint(1, 99)}@example.com",
            "year": str(year := dice.randint(1940, 1990)),
            "date": f"{year}-{dice.randint(2, 12):02}-{dice.randint(13, 28)}",
        }
        for surname, street in words
    ]


def count_joined(columns, change, headings=None, base=lambda person: {}):
    """How many of the `PLANTED` changed rows join their originals, in a table that has mistyped duplicates too."""
    dice, rows = random.Random(1), [person | base(person) for person in people()]
    planted = [person | change(person) for person in rows[:PLANTED]]
    copies = [person | {"last_name": mistyped(dice, person["last_name"])} for person in rows[-30:]]
    rows = [{"name": f"{one['first_name']} {one['last_name']}", **one} for one in (*rows, *copies, *planted)]
    canonical = grouped([tuple(row[name] for name in columns) for row in rows], names=headings or columns)[0]
    assert canonical[170:200] == canonical[200:230]
    return sum(one == other for one, other in zip(canonical[:PLANTED], canonical[-PLANTED:], strict=True))


@pytest.mark.parametrize(("column", "heading"), [("date", "bday"), ("date", "GBDAT"), ("year", "jahrgang")])
def test_a_child_of_the_same_name_is_told_by_its_birth_under_any_heading(column, heading):
    def child(parent):
        return {"year": str(int(parent["year"]) + 28), "date": f"{int(parent['year']) + 28}-07-11"}

    assert count_joined(["name", "address", column], child, ["name", "address", heading]) == 0


@pytest.mark.parametrize(("years", "joined"), [(-28, 0), (1, PLANTED)])
def test_an_age_tells_a_child_of_the_same_name_from_a_birthday(years, joined):
    def with_age(person, added=0):
        return {"age": str(35 + int(person["year"]) % 50 + added)}

    assert count_joined(["name", "address", "phone", "age"], partial(with_age, added=years), base=with_age) == joined


@pytest.mark.parametrize(
    ("other", "first_year", "is_birth"),
    [("12 Mill Road", 1940, True), ("12 Mill Road", 1995, False), ("The History of Mills", 1940, False)],
)
def test_dates_are_births_if_they_are_old_and_spread_in_a_table_of_people(other, first_year, is_birth):
    rows = [(f"{GIVEN[n % 10]} {n * 'a'}x", other, f"{first_year + n}-03-14") for n in range(30)]
    kinds = infer_kinds([Match("name"), Match("b"), Match("c")], list(map(pa.array, zip(*rows, strict=True))))
    assert [kind.is_birth for kind in kinds] == [False, False, is_birth]


@pytest.mark.parametrize("name", [["name"], ["first_name", "last_name"]])
@pytest.mark.parametrize(
    ("suffix", "other", "joined"),
    [("Jr", "phone", 0), ("III", "phone", 0), ("Sr", "phone", PLANTED), ("Jr", "date", PLANTED)],
)
def test_a_junior_is_another_person_unless_born_on_the_same_day(name, suffix, other, joined):
    assert count_joined([*name, "address", other], lambda one: {"last_name": f"{one['last_name']} {suffix}"}) == joined


@pytest.mark.parametrize(("other", "joined"), [("address", 0), ("phone", PLANTED), ("email", PLANTED)])
def test_another_surname_is_a_neighbour_s_at_one_address_and_a_new_one_beside_one_phone(other, joined):
    def renamed(person):
        return {"last_name": random.Random(person["phone"]).choice(["Okafor", "Lindqvist", "Nakamura", "Brzezinski"])}

    assert count_joined(["first_name", "last_name", other], renamed) == joined


@pytest.mark.parametrize(("number", "joined"), [("", PLANTED), ("1", 0)])
def test_another_phone_and_mailbox_count_for_little_at_the_same_address(number, joined):
    def at_work(person):
        phone = f"(212) 555-{person['phone'][:-5:-1]}"
        return {"phone": phone, "email": f"desk{phone[-4:]}@firm.example", "address": number + person["address"]}

    assert count_joined(["name", "address", "phone", "email"], at_work) == joined


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [("Jayden", "Kayden", False), ("Ravi", "Kavi", False), ("Mark", "Nark", True), ("Kathryn", "Catherine", True)],
)
def test_names_that_rhyme_are_twins_and_other_spellings_are_not(one, other, is_same):
    rows = [(given, "Hart", "12 Mill Road", "1990-04-23") for given in (one, other)]
    canonical = grouped(rows, names=["first_name", "last_name", "address", "born"])[0]
    assert (canonical[0] == canonical[1]) == is_same


def test_twins_stay_apart_in_a_table_whose_duplicates_often_have_another_given_name():
    dice, names = random.Random(0), ["first_name", "last_name", "address", "date", "phone"]
    rows = people()
    dirty = [one | {"first_name": "Zoe", "last_name": mistyped(dice, one["last_name"])} for one in rows[-60:]]
    twins = [one | {"first_name": "Zoe"} for one in rows[:5]]
    on = list(map(Match, names))
    groups, _ = grouped_columns([[one[name] for one in (*rows, *dirty, *twins)] for name in names], on)
    assert groups.canonical[140:200].tolist() == groups.canonical[200:260].tolist()
    assert (groups.canonical[:5] != groups.canonical[-5:]).all()
    reported = groups.scorer.reported_rule(on, names, {})
    assert "nothing but another given name in first_name" in str(reported)
    assert stored_rule(reported, on) == groups.scorer.rule


@pytest.mark.parametrize(("mailbox", "groups"), [("info", 2), ("annlee", 1)])
def test_a_mailbox_that_every_firm_has_bears_out_no_typo_in_the_domain(mailbox, groups):
    rows = [f"{mailbox}@{domain}motors.example" for domain in ("redton", "radton")]
    assert len(set(grouped(rows, 0.6, names=["email"])[0])) == groups


@pytest.mark.parametrize(
    ("other", "groups"),
    [
        (("Blackby Supply Ltd", "2023-04-08", "318.72"), 2),
        (("Blackby Supply Ltd", "2023-05-08", "317.06"), 2),
        (("Blakby Supply", "8 April 2023", "$317.06"), 1),
    ],
)
def test_an_invoice_is_its_date_and_its_amount(other, groups):
    rows = [("Blackby Supply Ltd", "2023-04-08", "317.06"), other]
    assert len(set(grouped(rows, names=["vendor", "date", "amount"])[0])) == groups


def test_a_firm_s_short_name_does_not_take_the_rows_that_are_closer_to_its_subsidiary(shared):
    table = pq.read_table(shared / "grouping" / "patent_companies" / "table.parquet").to_pydict()
    canonical = grouped(table["name"], names=["name"])[0]
    wrong = sum(table["cluster"][row] != table["cluster"][leader] for row, leader in enumerate(canonical))
    assert wrong < 0.01 * len(canonical)


def test_a_member_does_not_move_to_a_closer_group_that_has_another_of_its_series():
    fund = "growth equity income capital global partners"
    rows = [
        *[fund] * 3,
        "northern growth equity income capital global II",
        "equity income capital global partners trust",
    ]
    rows += [*["northern growth equity income"] * 4, f"{fund} III", *[f"{fund} II"] * 3]
    rows += ["income capital global partners III"] * 3
    group = dict(zip(rows, grouped(rows, 0.7)[0], strict=True))
    assert group[fund] == group[f"{fund} III"] != group[f"{fund} II"]


@pytest.mark.parametrize(
    ("names", "one", "other", "is_same"),
    [
        ("name email", "Amy Hart|ronald.hart77@example.com", "Ronald Hart|ronald.hart77@example.com", False),
        ("first last email", "Amy|Hart|ronald.hart77@example.com", "Ronald|Hart|ronald.hart77@example.com", False),
        ("first last email", "Amy|Hart|ronald.hart77@example.com", "Ronald|Hart|", False),
        ("first middle_name last", "Michael|Brian|Hart", "Anthony|Michael|Hart", False),
        ("name emergency_contact", "Amy Hart|Ronald Hart", "Ronald Hart|Amy Hart", False),
        ("name emergency_contact", "Amy Okafor|Ronald Hart", "Ronald Hart|Amy Okafor", False),
        ("first last", "Ronald|Hart", "Hart|Ronald", True),
        ("first last", "Ronald|Hart", "Hart|Ronlad", True),
        ("first last", "Robert|Hart", "Hart|Bob", True),
        ("first last", "Maria Jose|Garcia Lopez", "Garcia Lopez|Maria Jose", True),
    ],
)
def test_a_relative_s_name_in_another_column_is_no_swap(names, one, other, is_same):
    rows = [(*row.split("|"), "280 Oakwood Road", "(215) 965-9955") for row in (one, other)]
    canonical = grouped(rows, names=[*names.split(), "address", "phone"])[0]
    assert (canonical[0] == canonical[1]) == is_same


@pytest.mark.parametrize(("sizes", "copied"), [([1, 1, 2, 3], 20), ([1, 1, 2, 3], 60), ([1] * 20 + [2], 45)])
@pytest.mark.parametrize("are_branches", [True, False])
def test_branches_and_sister_firms_that_share_a_phone_stay_apart_among_duplicates(are_branches, sizes, copied):
    dice, rows = random.Random(0), []
    for owner in people(150):
        trades = dice.sample(["Holdings", "Logistics", "Trading", "Finance"], dice.choice(sizes))
        for trade, street in zip(trades, invented_words(dice, 3), strict=False):
            branch = trades[0], f"{dice.randint(1, 999)} {street} Lane"
            word, address = branch if are_branches else (trade, owner["address"])
            rows.append((f"{owner['last_name']} {word} Ltd", address, owner["phone"]))
    copies = [(mistyped(dice, name[:5]) + name[5:], *rest) for name, *rest in rows[:copied]]
    canonical = grouped([*rows, *copies], names=["company", "address", "phone"])[0]
    assert len(set(canonical[: len(rows)])) == len(rows)
    assert canonical[:copied] == canonical[len(rows) :]
