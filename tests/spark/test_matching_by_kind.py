"""Kinds of value through Spark: what is inferred from typed columns, and what it changes in groups and matches."""

from datetime import date

import pytest

import spark_profiler as sp


def groups_of(groups):
    members = {}
    for row in groups.orderBy("id").collect():
        members.setdefault(row["_key_out"], []).append(row.id)
    return sorted(members.values())


def test_a_grouping_compares_typed_columns_as_their_kinds(spark):
    towns = spark.createDataFrame(
        [
            (1, "Springfield", 39.7817, -89.6501, "+1 217 555 0169"),
            (2, "Springfield", 39.7821, -89.6498, "(217) 555-0169"),
            (3, "Springfield", 42.1015, -72.5898, None),
            (4, "Salem", 44.9429, -123.0351, "(503) 555-0144"),
        ],
        "id int, town string, lat double, lon double, phone string",
    )
    groups = sp.fuzzy_group(towns, ["town", "lat", "lon", "phone"], key="id")
    assert groups_of(groups) == [[1, 2], [3], [4]]
    assert sp.grouping_rule(groups).kinds == {
        "town": "text",
        "lat": "coordinate",
        "lon": "coordinate",
        "phone": "phone",
    }
    assert sorted(groups.select(towns.columns).collect()) == towns.collect()


@pytest.mark.slow
def test_an_exact_column_of_a_named_kind_is_equal_in_any_spelling(spark):
    rows = [(1, "Ann Okafor", "415.555.0169"), (2, "Ann Okafor", "+1 (415) 555-0169"), (3, "Ann Okafor", "4155550168")]
    people = spark.createDataFrame(rows, "id int, name string, phone string")
    on = ["name", sp.Match("phone", exact=True, kind="phone")]
    assert groups_of(sp.fuzzy_group(people, on, threshold=0.9, key="id")) == [[1, 2], [3]]


@pytest.mark.slow
def test_a_lookup_reads_its_input_as_the_kinds_of_its_reference(spark):
    rows = [
        (1, "Robert Okafor", date(1980, 4, 3)),
        (2, "Robert Okafor", date(1980, 3, 4)),
        (3, "Ann Li", date(1975, 1, 30)),
    ]
    known = spark.createDataFrame(rows, "id int, name string, born date")
    typed = spark.createDataFrame([("Bob Okafor", "03/04/1980"), ("Ann Li", "30/01/1975")], "name string, born string")
    found = sp.fuzzy_lookup(typed, known, ["name", "born"], select={"id": "match"})
    assert {row.name: (row.match, row["_Similarity_born"]) for row in found.collect()} == {
        "Bob Okafor": (1, 1),
        "Ann Li": (3, 1),
    }
