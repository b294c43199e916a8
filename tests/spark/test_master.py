"""Ids that last, decisions and `sp.explain`."""

import random
import re
import shlex
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from matching import invented_words, mistyped
from pyspark.sql import functions as F
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.fuzzy.master import decision_tables, ids

ON = ["name", "street", sp.Match("country", exact=True)]
COLUMNS = "id int, name string, street string, country string"
CUSTOMERS = {
    1: ("Jonathan Smith", "12 Mill Road", "UK"),
    2: ("Jonathan Smith", "12 Mill Road", "UK"),
    3: ("Jonathan Smiht", "12 Mill Road", "UK"),
    4: ("Maria Garcia", "3 Quay Lane", "UK"),
    5: ("Maria Garcia", "3 Quay Lane", "ES"),
    6: (None, None, "UK"),
    7: ("Wei Zhang", "80 Birch Avenue", "UK"),
    8: ("Wei Zhang", "80 Birch Avenue", "UK"),
    9: ("Olu Adeyemi", "5 Abbey Close", "UK"),
}
# Row 99 has left the table.
DECIDED = "LEFT;Right;same;note\r\n004;99;Yes;moved\r\n99;'5;TRUE;\r\n7;8;no;twins\r\n6;9.0;1;\r\n1;9;;open\r\n"


def table_of(spark, customers):
    return spark.createDataFrame([(key, *values) for key, values in customers.items()], COLUMNS)


def pairs_of(spark, *pairs):
    return spark.createDataFrame(pairs, "left string, right string, same string")


def regroup(spark, customers, **options):
    return sp.fuzzy_group(table_of(spark, customers), ON, 0.8, "id", **options)


def ids_of(groups):
    return {row["_key_in"]: row["_group_id"] for row in groups.collect()}


def sets_of(groups):
    members = {}
    for key, group_id in ids_of(groups).items():
        members.setdefault(group_id, []).append(key)
    return sorted(map(sorted, members.values()))


@pytest.fixture(scope="module")
def first(spark):
    return regroup(spark, CUSTOMERS)


@pytest.fixture(scope="module")
def decided(spark, first, tmp_path_factory):
    file = tmp_path_factory.mktemp("decisions") / "decisions.csv"
    file.write_text(DECIDED, "utf-8-sig")
    with pytest.warns(sp.ProfilerWarning, match="No row has 1 of the 7 keys .* the key '99'"):
        return regroup(spark, CUSTOMERS, previous=first, decisions=file)


def test_an_id_is_a_fixed_function_of_the_canonical_key(first):
    assert sets_of(first) == [[1, 2, 3], [4], [5], [6], [7, 8], [9]]
    assert ids_of(first)[4] == "g4b227777d4dd1fc61c6f"  # The SHA-256 of "4" begins so.


@pytest.mark.slow
def test_decisions_win_over_exact_columns_equal_rows_and_empty_ones(decided):
    assert sets_of(decided) == [[1, 2, 3], [4, 5], [6, 9], [7], [8]]
    rows = {row.id: row for row in decided.collect()}
    assert decided.columns[-3:] == ["_group_id", "_previous_group_id", "_decisions"]
    assert (rows[6]["_key_out"], rows[6]["name_clean"], rows[6]["_score"]) == (9, "Olu Adeyemi", 0)
    assert [(rows[key]["_key_out"], rows[key]["_score"]) for key in (7, 8)] == [(7, 1), (8, 1)]
    assert (rows[1]["_decisions"], rows[8]["_decisions"]) == (None, '[{"left":"7","right":"8","same":false}]')


@pytest.mark.slow
def test_merges_and_splits_are_listed_with_their_ids(first, decided):
    old, new = ids_of(first), ids_of(decided)
    assert new[8] not in old.values()
    expected = [("merge", old[5], old[4], 1), ("merge", old[9], old[6], 1), ("split", old[7], new[8], 1)]
    assert sorted(map(tuple, sp.group_changes(decided).collect())) == sorted(expected)


@pytest.mark.slow
def test_explain_gives_the_score_of_the_grouping_and_the_chain_of_decisions(decided):
    (row,) = decided.where("id = 3").collect()
    typo = sp.explain(decided, 3, row["_key_out"])
    assert (typo.same_group, typo.met_in_blocking, typo.threshold, typo.decisions) == (True, True, 0.8, [])
    assert typo.score == typo.facts.current_score == row["_score"] < 1
    assert [(one.column, one.left, one.similarity) for one in typo.columns] == [
        ("name", "Jonathan Smiht", row["_Similarity_name"]),
        ("street", "12 Mill Road", 1),
        ("country", "UK", 1),
    ]
    assert "Jonathan Smiht" in typo.to_html()
    text = " ".join(str(sp.explain(decided, "5", "4")).split())
    assert "It was decided that '5' is the same as '99', '99' is the same as '4'" in text
    assert "They differ in country, which must be equal." in text


def test_bad_requests_are_refused_before_any_rows_are_grouped(spark, first, monkeypatch):
    table, steps = table_of(spark, CUSTOMERS), []

    def refused(message, on=ON, key="id", **options):
        with pytest.raises(sp.RequestError, match=re.escape(message)):
            sp.fuzzy_group(table, on, key=key, progress=lambda step, *_: steps.append(step), **options)

    refused("previous needs key", key=None, previous=first)
    refused("decisions needs key", key=None, decisions="no such file.csv")
    refused("it matched on name, street, country, and this run matches on name.", on="name", previous=first)
    refused("made with the key 'id', and not 'name'", key="name", previous=first)
    with pytest.raises(sp.RequestError, match=r"has one value in 2 of the rows.* That value is '7'"):
        sp.fuzzy_group(table.union(table.where("id = 7")), ON, key="id", previous=first)
    refused("previous lacks _key_in", previous=table)
    refused("No column 'same'", decisions=table.selectExpr("id AS left", "id AS right"))
    refused("same is \"maybe\" for the pair '1' and '2'", decisions=pairs_of(spark, ("1", "2", "maybe")))
    refused("'C1' cannot be a value of 'id', which is int", decisions=pairs_of(spark, ("C1", "2", "y")))
    refused("'1,204' is a number as a spreadsheet shows it", decisions=pairs_of(spark, ("1,204", "2", "y")))
    refused("rounds keys", decisions=spark.sql("SELECT 9007199254740993D AS left, 1D AS right, true AS same"))
    chain = pairs_of(spark, ("1", "4", "y"), ("07", "4", "y"), ("1", "7", "n"))
    refused("'1' is the same as '4', '4' is the same as '7', but '1' is not the same as '7'.", decisions=chain)
    monkeypatch.setattr(decision_tables, "MOST_DECISIONS", 2)
    refused("more than 2 decisions", decisions=chain)
    assert set(steps) <= {"", "Reading"}


@pytest.mark.slow
def test_an_id_outlasts_its_first_rows_and_is_never_given_to_anyone_else(spark, first):
    old = ids_of(first)
    later = {key: CUSTOMERS[key] for key in (3, 4, 8)} | {7: ("Ana Lopez", "9 Dock Street", "UK"), 10: CUSTOMERS[1]}
    second = regroup(spark, later, previous=first)
    new = ids_of(second)
    assert [new[key] for key in (3, 10, 4, 8)] == [old[1], old[1], old[4], old[8]]
    # The key 9 has been free for a run, and now goes to someone else.
    third = ids_of(regroup(spark, later | {9: ("Ken Ito", "1 Park Row", "UK")}, previous=second))
    assert (third.items() > new.items(), {new[7], third[9]} & set(old.values())) == (True, set())


@pytest.mark.slow
def test_ids_that_were_edited_still_name_one_group_each(spark, first):
    edited = first.withColumn("_group_id", F.expr("if(id IN (3, 4, 5), 'mine', _group_id)"))
    groups = regroup(spark, CUSTOMERS, previous=edited)
    assert (sets_of(groups), ids_of(groups)[4], ids_of(groups)[3]) == (sets_of(first), "mine", ids_of(first)[1])


@pytest.mark.slow
def test_keys_that_were_numbered_anew_are_refused_and_lost_zeros_are_put_back(spark, tmp_path):
    (tmp_path / "saved.csv").write_text("_key_in;_group_id;name\n" + "".join(f"{n};id{n};{n}x\n" for n in range(30)))

    def regrouped(name):
        table = spark.range(30).selectExpr("lpad(string(id), 3, '0') AS id", f"{name} AS name")
        return sp.fuzzy_group(table, "name", 1, "id", previous=tmp_path / "saved.csv")

    with pytest.raises(sp.RequestError, match="29 rows have the values that previous had under another 'id'"):
        regrouped("concat(id + 1, 'x')")
    assert ids_of(regrouped("concat(id, 'y')")) == {f"{n:03}": f"id{n}" for n in range(30)}


@pytest.mark.slow
def test_a_decision_that_is_withdrawn_no_longer_holds(spark, first, decided):
    with pytest.warns(sp.ProfilerWarning, match="this run has none"):
        undone = regroup(spark, CUSTOMERS, previous=decided)
    old, new = ids_of(first), ids_of(undone)
    assert sets_of(undone) == sets_of(first)
    assert ([key for key in sorted(old) if old[key] == new[key]], new[5] in old.values()) == (
        [1, 2, 3, 4, 6, 7, 8],
        False,
    )


@pytest.mark.slow
def test_ids_do_not_depend_on_how_the_contests_are_spread_over_tasks(spark, monkeypatch):
    dice = random.Random(1)
    names = invented_words(dice, 40, (12, 14))
    table = spark.createDataFrame(
        [(key, mistyped(dice, dice.choice(names))) for key in range(90)], "id int, name string"
    )
    own_ids = spark.range(80).selectExpr("id AS _key_in", "if(id < 30, id + 100, id % 17) AS _group_id")
    whole = sp.fuzzy_group(table, "name", 0.6, "id", previous=own_ids)
    assert {row.change for row in sp.group_changes(whole).collect()} >= {"merge", "move"}
    monkeypatch.setattr(ids, "_TASK_ROWS", 15)
    assert ids_of(sp.fuzzy_group(table.repartition(3), "name", 0.6, "id", previous=own_ids)) == ids_of(whole)
    assert whole.select("_group_id").distinct().count() == whole.where("_key_in = _key_out").count()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "keys", "written", "found"),
    [
        ("string", ["007", "012", "=x", " a"], ["7", "'012", "'=x", " a", "12 "], ["007", "012", "=x", " a", "012"]),
        ("string", ["7", "07", "007"], ["07", " 007"], ["07", "007"]),
        ("string", ["007", "12"], ["7"], [None]),
        ("decimal(5,2)", [Decimal("1.50"), Decimal(2)], ["1.5", "02"], ["1.5", "2"]),
        ("date", [date(2026, 3, 1)], ["2026/03/01"], ["2026-03-01"]),
        ("timestamp", [datetime(2026, 3, 1, 9, tzinfo=UTC)], ["2026-03-01T10:00:00+01:00"], ["2026-03-01 09:00:00"]),
    ],
)
def test_keys_are_found_as_people_write_them(spark, kind, keys, written, found):
    from spark_profiler.fuzzy.master.keys import KeyColumn
    from spark_profiler.sources.rows import Rows
    from spark_profiler.sources.source import source_of

    rows = spark.createDataFrame([(key,) for key in keys], f"row_id {kind}")
    texts, present = KeyColumn(Rows(source_of(rows)), "row_id").look_up(rows, written)
    assert [texts[text] if texts[text] in present else None for text in written] == found


@pytest.mark.slow
def test_groups_saved_as_csv_or_without_ids_serve_as_previous(spark, first, tmp_path):
    sp.write(first, tmp_path / "groups.csv")
    rest = {key: values for key, values in CUSTOMERS.items() if key not in (1, 2, 7)}
    expected = {key: group_id for key, group_id in ids_of(first).items() if key in rest}
    assert ids_of(regroup(spark, rest, previous=tmp_path / "groups.csv")) == expected
    old_note = '{"rule":{"threshold":0.8,"weights":{}},"added":["name_clean","street_clean","country_clean"]}'
    as_of_old = first.drop("_group_id").withMetadata("_score", {"spark_profiler": old_note})
    assert ids_of(regroup(spark, rest, previous=as_of_old)) == expected

    with pytest.raises(sp.RequestError, match="was not made with the key 'id'"):
        regroup(spark, rest, previous=as_of_old.withColumn("_key_in", F.col("id") + 1))
    with pytest.raises(sp.RequestError, match="18 of the rows of previous share their _key_in"):
        regroup(spark, rest, previous=first.union(first))
    for groups, message in ((tmp_path / "groups.csv", "loses the rule"), (first.where("id < 9"), "These are 8 rows")):
        with pytest.raises(sp.RequestError, match=message):
            sp.explain(groups, 1, 2)


@pytest.mark.slow
def test_the_command_replaces_its_previous_result_and_the_note_with_it(spark, decided, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sp.write(decided, "./master")
    sp.write(table_of(spark, CUSTOMERS | {10: CUSTOMERS[9]}), "customers.parquet")
    Path("decisions").mkdir()
    Path("decisions/monday.csv").write_text("left,right,same\n4,5,true\n")
    Path("decisions/tuesday.csv").write_text("left,right,same\n6,9,true\n")

    def run(line, status=0):
        done = CliRunner().invoke(app, shlex.split(line))
        assert done.exit_code == status, done.stderr
        return " ".join((done.stderr if status else done.stdout).split())

    Path("new.csv").write_text("id,name,street,country\n1,Ken Ito,1 Park Row,UK\n")
    renewing = "--on name --on street --exact country --key id --previous ./master --out ./master --overwrite"
    assert "by 1 row, and lose the ids of 8." in run(f"group new.csv {renewing}", status=2)
    with pytest.raises(sp.OutputError, match="by 1 row, and lose the ids of 8"):
        sp.write(regroup(spark, {1: CUSTOMERS[1]}, previous="./master"), "./master", mode="overwrite")

    said = run(f"group customers.parquet {renewing} --threshold 0.75 --decisions ./decisions --changes changes.csv")
    assert "10 rows in 4 groups, after 1 merge, 0 splits and 0 moves." in said
    old = ids_of(decided)
    assert Path("changes.csv").read_text().split() == ["change,old_id,new_id,rows", f"merge,{old[8]},{old[7]},1"]
    assert ids_of(sp.read("./master")) == old | {8: old[7], 10: old[9]}
    assert "is below the threshold of 0.75." in run("explain ./master 1 4")


@pytest.mark.slow
def test_a_table_of_groups_without_ids_still_takes_loads(spark, first, tmp_path):
    sp.write(first.drop("_group_id").where("id < 3"), tmp_path / "groups")
    sp.write(first.where("id >= 3"), tmp_path / "groups", "append")
    stored = sp.read(tmp_path / "groups")
    assert (stored.columns, stored.count()) == (first.columns[:-1], 9)
