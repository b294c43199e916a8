"""Previews, reviews, and results as DataFrames."""

import pytest
from reports import document_of, parts_of, text_of

import spark_profiler as sp
from spark_profiler.engine.excerpts import excerpt_of
from spark_profiler.fuzzy.outputs import GroupingNote, NearMiss, with_note
from spark_profiler.model.grouping import GroupingRule


def test_a_preview_prints_a_bounded_table_and_returns_its_dataframe(spark, capsys):
    rows = spark.range(10**12).selectExpr("id", "'[red]x\\u001b' AS `a.b`", "'hush' AS secret")
    assert rows.transform(sp.preview, 2, mask="secret") is rows
    printed = capsys.readouterr().out.splitlines()
    assert printed[0] == "Preview: The first 2 rows; there are more."
    assert [line.split() for line in printed[3:]] == [[str(n), r"[red]x\x1b", "***"] for n in range(2)]


def test_an_excerpt_spells_every_type_and_stays_small(spark, configure):
    configure("spark.sql.session.timeZone", "Asia/Kolkata")
    cells = {
        "timestamp_seconds(0)": "1970-01-01 05:30:00 +05:30",
        "X'00FF'": "00FF",
        "string(X'61E9')": r"a\xe9",
        "struct(1 AS a, NULL AS b)": '{"a":1,"b":null}',
        "map(1, array(2))": "{1 -> [2]}",
        "INTERVAL 2 DAYS": "INTERVAL '2' DAY",
        "DATE '+12000-01-01'": "+12000-01-01",
        "0.00000001BD": "0.00000001",
        "struct(TIMESTAMP_NTZ '2026-01-01 00:00:00.123456' AS at)": '{"at":"2026-01-01 00:00:00.123456"}',
        "NULL": None,
        "repeat('x', 10000000)": "x" * 1000 + "…",
    }
    assert excerpt_of(spark.range(1).selectExpr(*(f"{sql} AS same" for sql in cells)), 5).rows == [list(cells.values())]
    wide = excerpt_of(spark.range(9999).selectExpr(*["repeat(uuid(), 30)"] * 250), 10_000)
    assert wide.extent == "The first 250 rows; there are more, with 200 of the 250 columns."


def test_a_review_of_groups_counts_every_score_and_starts_with_the_weakest(spark):
    members = [(1, 1, 1.0, "Acme Ltd"), (2, 1, 0.57, "Acne Ltd"), *((n, 1, 0.9, f"Acme {n}") for n in range(3, 10))]
    rows = [(*row, "Acme Ltd") for row in members] + [(10, 10, 1.0, "Zed", "Zed"), (11, 10, 1.0, "Zed", "Zed")]
    groups = spark.createDataFrame(rows, "_key_in int, _key_out int, _score double, name string, name_clean string")
    review = sp.review(groups)
    reached = dict(review.to_dataframe().collect())
    assert [reached[threshold] for threshold in (0.57, 0.58, 0.91)] == [9, 8, 1]
    weakest, exact = review.found.examples
    assert (weakest.members[0].texts, len(weakest.members), weakest.more, exact.step) == (["Acne Ltd"], 6, 2, 100)
    assert "Acme" not in sp.review(groups, mask="name").to_html()
    with pytest.raises(sp.RequestError, match="pass the result of fuzzy_group or fuzzy_lookup"):
        sp.review(groups.drop("_score"))


def test_a_review_offers_the_undecided_pairs_nearest_the_threshold_unless_their_keys_are_masked(spark):
    rows = [
        ("a", "Acme", "a", "a", 1.0, "Acme", "g1", None),
        ("b", "Acne", "b", "a", 0.7, "Acme", "g1", None),
        ("c", "Acne", "c", "a", 0.7, "Acme", "g1", None),
        ("d", "Akme", "d", "a", 0.62, "Acme", "g1", None),
        ("e", "Apex", "e", "a", 0.1, "Acme", "g1", "[]"),
        ("f", "Acre", "f", "f", 1.0, "Acre", "g2", None),
    ]
    added = "_key_in string, _key_out string, _score double, name_clean string, _group_id string, _decisions string"
    groups = spark.createDataFrame(rows, f"id string, name string, {added}")
    misses = [NearMiss("a", "f", 0.55), NearMiss("a", "gone", 0.59)]
    note = GroupingNote(GroupingRule(0.6, {"name": 1}), groups.columns[2:], key="id", near_misses=misses)
    groups = with_note(groups, "_score", note)
    assert [(pair.keys, pair.texts[1], pair.is_merged) for pair in sp.review(groups).found.doubtful] == [
        (("a", "d"), ["Akme"], True),
        (("a", "f"), ["Acre"], False),
        (("a", "b"), ["Acne"], True),
    ]
    assert not sp.review(groups, mask="id").found.doubtful


@pytest.mark.slow
def test_a_review_of_a_lookup_knows_which_columns_were_compared(spark):
    leads = spark.createDataFrame([("Acne Corporation",), ("Qqq",)], "company string")
    firms = spark.createDataFrame([(7, "Acme Corporation")], "id int, name string")
    review = sp.review(sp.fuzzy_lookup(leads, firms, sp.Match("company", "name"), threshold=0.3))
    (scores,) = (part for part in parts_of(document_of(review)) if part.get("block") == "scores")
    ((_, (model, member)),) = scores["examples"]
    assert (review.found.rows, list(map(text_of, model))) == (2, ["reference", "Acme Corporation", "7"])
    assert [part["text"] for part in member[1]["parts"]] == ["Ac", "n", "e Corporation"]


def test_a_profile_of_several_tables_as_a_dataframe(spark, shared):
    profile = sp.load(shared / "ssis/samples/system_tables.xml")
    rows = profile.to_dataframe().where("column_name = 'name' AND null_count > 0").select("table_name", "null_count")
    assert rows.collect() == [("dbo.spt_values", 2048)]
    with pytest.raises(sp.RequestError, match=r"choose from .*patterns"):
        profile.to_dataframe("colums")
