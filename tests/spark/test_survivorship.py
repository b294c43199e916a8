"""`deduplicate` with columns that go together, trusted sources and lineage."""

import logging

import pytest

import spark_profiler as sp

ADDRESS = ["street", "flat", "city"]
ROWS = [
    (1, "web", "1 Old Road", None, None, "a@example.com", 2024, 10, 1, 1, 1.0),
    (2, " CRM", "2 New Street", None, "Leeds", None, 2026, 20, 2, 1, 0.8),
    (3, "shop", "3 Long Acre Lane", "4b", "York", "c@example.com", 2025, 30, 3, 1, 0.9),
    (4, "erp", "N/A", None, "Hull", "d@example.com", 2027, None, 4, 1, 0.7),
    (5, "crm", None, None, None, None, 2027, 1, 5, 5, 1.0),
    (6, "web", None, None, "Bath", None, 2026, 2, 6, 5, 0.9),
]


@pytest.fixture(scope="module")
def groups(spark):
    own = "id int, source string, street string, flat string, city string, email string, seen int, spent int"
    return spark.createDataFrame(ROWS, f"{own}, _key_in int, _key_out int, _score double")


def survivors(groups, *names, **options):
    return [tuple(row) for row in sp.deduplicate(groups, **options).orderBy("_key_out").select(*names).collect()]


@pytest.mark.parametrize(
    ("options", "address"),
    [
        ({}, ("3 Long Acre Lane", "4b", "York")),
        ({"rules": {"street": "canonical"}}, ("1 Old Road", None, None)),
        ({"rules": {"street": "latest", "city": "latest"}, "latest_by": "seen"}, ("2 New Street", None, "Leeds")),
        ({"rules": {"city": "min"}}, ("N/A", None, "Hull")),
        ({"trusted": ["erp", "crm"], "trusted_by": "source"}, ("2 New Street", None, "Leeds")),
    ],
)
def test_columns_that_go_together_come_from_one_row(groups, options, address):
    assert survivors(groups, *ADDRESS, together=ADDRESS, **options) == [address, (None, None, "Bath")]


def test_a_trusted_source_wins_where_it_has_a_value_and_lineage_names_the_row(groups, caplog):
    options = {"trusted": ["crm", "Shpo", "erp"], "trusted_by": "source", "lineage": True}
    rules = {"spent": "sum", "id": "canonical"}
    names = ["id", "street", "_from_street", "email", "_from_email", "_from_flat", "spent", "_from_spent"]
    with caplog.at_level(logging.WARNING, "spark_profiler"):
        assert survivors(groups, *names, rules=rules, **options) == [
            (1, "2 New Street", 2, "d@example.com", 4, 3, 60, None),
            (5, None, None, None, None, None, 3, None),
        ]
    assert caplog.messages == ["No row has 'Shpo' in 'source'."]


def test_a_survivor_carries_the_id_of_its_group(groups):
    assert survivors(groups.selectExpr("*", "concat('g', _key_out) AS _group_id"), "_group_id") == [("g1",), ("g5",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"together": [ADDRESS, ["email"]]}, "at least two columns"),
        ({"together": [ADDRESS, ["City", "email"]]}, "names 'city' twice"),
        ({"together": "street"}, "is not valid"),
        ({"together": ["street", "_score"]}, "which the grouping added"),
        ({"together": ["street", "town"]}, "town"),
        ({"together": ADDRESS, "rules": {"street": "longest", "city": "max"}}, "longest and max cannot choose"),
        ({"together": ["seen", "spent"], "rules": {"spent": "sum"}}, "sum cannot choose"),
        ({"trusted": ["crm"]}, "pass both"),
        ({"trusted": [1], "trusted_by": "id"}, "is not valid"),
    ],
)
def test_options_that_cannot_be_followed_are_refused(groups, options, message):
    with pytest.raises(sp.RequestError, match=message):
        sp.deduplicate(groups, **options)
