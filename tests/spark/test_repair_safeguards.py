"""Repair leaves right values alone, however rare they are."""

import pytest

import spark_profiler as sp
from spark_profiler.sources.source import source_of

TOWNS = [
    ("Portland", "OR"),
    ("Boston", "MA"),
    ("Bangor", "ME"),
    ("Dayton", "OH"),
    ("Walden", "NY"),
    ("Springfield", "IL"),
    ("Austin", "TX"),
    ("Denver", "CO"),
]
SURNAMES = ["Sanchez", "Rogers", "Mueller", "Nguyen", "Okafor"]


def orders():
    """Each town has two ZIP codes and one depot, and each customer has one surname. A birth town has no ZIP code."""
    return [
        {
            "id": n,
            "zip": f"{n % 16 * 1111:05}",
            "city": TOWNS[n % 8][0],
            "state": TOWNS[n % 8][1],
            "birth_town": TOWNS[n % 7][0],
            "birth_state": TOWNS[n % 7][1],
            "depot": f"D{n % 4 + 10}",
            "rep_id": ["ALFKI", "BONAP"][n % 2],
            "customer": f"C{n % 25:03}",
            "surname": SURNAMES[n % 5],
            "heir": SURNAMES[n % 13 % 5],
            "skill": ["C", "C#", "Python"][n % 3],
            "status": ["shipped", "trial", "pending"][n % 11 % 3],
        }
        for n in range(960)
    ]


def first(rows, used, **wanted):
    row = next(row for row in rows if row["id"] not in used and wanted.items() <= row.items())
    used.add(row["id"])
    return row


@pytest.mark.slow
def test_rare_right_values_stay_while_errors_beside_them_are_mended(spark):
    rows, used = orders(), set()
    for wanted, right in [
        ({"surname": "Sanchez"}, {"surname": "Sánchez"}),
        ({"surname": "Rogers"}, {"surname": "Rodgers"}),
        ({"surname": "Mueller"}, {"surname": "Mueler"}),
        ({"heir": "Sanchez"}, {"heir": "Sánchez"}),
        ({"heir": "Okafor"}, {"heir": "Okaffor"}),
        ({"city": "Portland"}, {"state": "ME", "zip": "04101"}),
        ({"city": "Springfield"}, {"state": "MO", "zip": "65801"}),
        ({"birth_town": "Portland"}, {"birth_state": "ME"}),
        ({"birth_town": "Springfield"}, {"birth_state": "MO"}),
        ({"birth_town": "Walden"}, {"birth_town": "Malden"}),
        ({"city": "Boston"}, {"city": "Bolton"}),
        ({"city": "Walden"}, {"city": "Malden", "zip": "12453"}),
        ({"city": "Denver"}, {"city": "Dennver", "zip": "80999"}),
        ({"depot": "D10"}, {"depot": "D11"}),
        ({"depot": "D12"}, {"depot": "D19"}),
        ({"rep_id": "ALFKI"}, {"rep_id": "BONAP"}),
        ({"skill": "C"}, {"skill": "C++"}),
        ({"status": "trial"}, {"status": "trail"}),
    ]:
        first(rows, used, **wanted).update(right)
    errors = {}
    for column, right, wrong in [("city", "Austin", "Autsin"), ("state", "OH", "TX"), ("status", "shipped", "shiped")]:
        row = first(rows, used, **{column: right})
        row[column], errors[row["id"], column] = wrong, right

    changes = sp.repair(spark.createDataFrame(rows).coalesce(1), key="id").changes.collect()
    assert {(row.id, row.column): row.new_value for row in changes if row.status == "applied"} == errors
    reasons = {row.old_value: row.evidence for row in changes if row.status == "suggested"}
    assert reasons["Rodgers"].endswith("but names differ in such ways")


@pytest.mark.slow
def test_clean_customers_keep_their_names(spark, shared):
    changes = sp.repair(shared / "ssis/adventureworks_customers/Chapter05Profiling.parquet").changes
    assert not changes.where("status = 'applied'").collect()


@pytest.mark.slow
def test_only_the_changed_cell_of_a_csv_file_loses_its_spelling(spark, tmp_path):
    (tmp_path / "in.csv").write_text("id,item,price\n1,a,4.50\n2,a,4.50\n3,a,4.50\n4,a,9.125\n5,b,(20.25)\n")
    table = sp.repair(tmp_path / "in.csv", key="id", dependencies=[("item", "price")]).table
    prices = [row.price for row in sorted(source_of(table).for_csv().collect())]
    assert (prices[:3], float(prices[3]), prices[4]) == (["4.50"] * 3, 4.5, "(20.25)")


@pytest.mark.slow
def test_what_looks_like_a_name_under_an_unknown_heading_needs_two_witnesses(spark):
    owners = ["Johansson", "Okonkwo", "Fernandez", "Whitaker"]
    rows = [(n, f"P{n % 4}", "Johanson" if n == 0 else owners[n % 4]) for n in range(200)]
    changes = sp.repair(spark.createDataFrame(rows, ["id", "plot", "owner"]), key="id").changes
    assert changes.select("old_value", "status").collect() == [("Johanson", "suggested")]


@pytest.mark.slow
def test_a_town_that_may_be_another_is_not_changed_on_the_word_of_one_cell(spark):
    towns, odd = ["Greenville", "Knoxville", "Memphis", "Nashville"], {0: "Greeneville", 1: "Knoxvlile"}
    rows = [(n, f"R{n % 4}", odd.get(n, towns[n % 4])) for n in range(200)]
    changes = sp.repair(spark.createDataFrame(rows, ["id", "route", "city"]).coalesce(1), key="id").changes
    assert dict(changes.select("old_value", "status").collect()) == {"Greeneville": "suggested", "Knoxvlile": "applied"}
