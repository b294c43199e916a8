"""A cell that leaves a CSV column as text changes nothing for the other cells, and a gate overlooks no NULL."""

from datetime import date
from decimal import Decimal

import pytest

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.checks.columns import CheckedColumn, text_columns
from spark_profiler.sources.source import source_of

GERMAN = "id;price;day\n1;1,50;31.01.2026\n2;12,25;01.02.2026\n3;oops;soon\n4; ;15.01.2026\n"


@pytest.fixture
def csv(spark, tmp_path):
    def written(text, name="a.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


def reasons(verdict):
    broken = {outcome.name: set() for outcome in verdict}
    for row in verdict.quarantine.collect():
        for reason in row["_reasons"]:
            broken[reason.rule].add(row.id)
    return broken


@pytest.mark.slow
def test_the_files_notation_holds_in_every_rule(spark, csv):
    known = spark.createDataFrame(
        [(date(2026, 1, 31), Decimal("1.5")), (date(2026, 2, 1), None)], "d date, p decimal(4,3)"
    )
    rules = [
        expect.Range("price", max=10, name="price"),
        expect.Range("day", max="2026-01-31", name="day"),
        expect.Values("price", [1.5, 12.25], name="values"),
        expect.NotNull("price", name="blank"),
        expect.Condition("(price) < (id * 5)", allow_null=True, name="brackets"),
        expect.Condition("price = 'oops' OR price > 2", name="guarded"),
        expect.Inclusion(["day"], known, ["d"], name="days"),
        expect.Inclusion(["price"], known, ["p"], name="prices"),
    ]
    verdict = sp.check(csv(GERMAN), rules)
    expected = {"price": {2, 3}, "day": {2, 3}, "values": {3}, "blank": {4}, "brackets": {2, 3}, "guarded": {1, 4}}
    assert reasons(verdict) == expected | {"days": {3, 4}, "prices": {2, 3}}
    assert (verdict["days"].violations, verdict["prices"].violations) == (2, 2)
    assert sp.check(known, [expect.Inclusion(["d"], csv(GERMAN), ["day"])], keep_rows=False).passed


def test_options_hold_in_every_rule_and_after_a_step(csv):
    file = csv("id,day,low,high\n1,01/02/2026,4,30\n2,03/04/2026,30,4\n3,oops,?,?\n")
    rules = [
        expect.Condition("month(day) = 1", name="january"),
        expect.Range("day", max="2026-01-31", name="range"),
        expect.Condition("(low) < (high)", name="order"),
    ]
    rows = sp.derive(file, {"twice": "id * 2"}, date_format="MM/dd/yyyy").rows
    assert reasons(sp.check(rows, rules)) == {"january": {2, 3}, "range": {2, 3}, "order": {2, 3}}
    unsettled = sp.read(file)
    for rule in rules[:2]:
        with pytest.raises(sp.SourceError, match="date_format"):
            sp.check(unsettled, [rule])


def test_a_bad_cell_hides_no_duplicate(csv):
    file = csv("id,day\n1,31.1.2026\n2,31.01.2026\n3,15.01.2026\n4,soon\n")
    rules = [expect.Key("day", name="key"), expect.Values("day", ["2026-01-31", "15.01.2026"], name="values")]
    assert reasons(sp.check(file, rules)) == {"key": {1, 2}, "values": {4}}


def test_steps_and_filters_read_the_other_cells_too(csv):
    rows = sp.read(csv(GERMAN))
    typed, bad = sp.convert(rows, {"price": "decimal(9,2)", "day": "date"}, on_error="redirect")
    assert (typed.where("id = 1").first()[1:], bad.first().id) == ((Decimal("1.5"), date(2026, 1, 31)), 3)
    branches = sp.split(rows, {"january": "day < '2026-02-01'"}, on_error="redirect")
    assert [sorted(row.id for row in part.collect()) for part in (*branches.values(), branches.errors)] == [
        [1, 4],
        [2],
        [3],
    ]
    assert [row.id for row in sp.read(rows, where="try_cast(price AS double) > 2").collect()] == [2]
    with pytest.raises(sp.ProfilerError, match="'price' has a cell that is not a number"):
        sp.check(rows, [expect.RowCount(min=1)], where="price > 2")


def test_a_gate_on_nulls_asks_about_a_word_that_only_text_has(csv):
    file = csv("id,name\n1,Ann\n2,NULL\n3,Bo\n")
    rows = sp.read(file)
    for rule in (
        expect.NotNull("name"),
        expect.NullRatio("name", max=0),
        expect.NullCount("name", max=0),
        expect.Condition("name IS NOT NULL"),
    ):
        with pytest.raises(sp.SourceError, match=r"'name'.*null_values"):
            sp.check(rows, [rule])
    assert sp.check(rows, [expect.NotNull("id")], keep_rows=False).passed
    assert not sp.check(file, [expect.NotNull("name")], null_values=["NULL"], keep_rows=False).passed
    assert sp.check(file, [expect.NotNull("name")], null_values=[""], keep_rows=False).passed


def test_so_does_every_step_that_depends_on_which_cells_are_null(csv):
    file = csv("id,name\n1,Ann\n2,NULL\n3,Bo\n")
    rows = sp.read(file)
    for step in (
        lambda: sp.fill_nulls(rows, {"name": "nobody"}),
        lambda: sp.read(rows, where="name is null"),
        lambda: sp.derive(rows, {"shown": "coalesce(name, 'nobody')"}),
        lambda: sp.split(rows, {"named": "isnotnull(name)"}),
    ):
        with pytest.raises(sp.SourceError, match=r"'name'.*null_values"):
            step()
    assert sp.read(file, where="name is null", null_values=["NULL"]).collect() == [(2, None)]


def test_an_ambiguous_column_stops_only_what_reads_it(csv):
    file = csv("id,day\n1,01/02/2026\n2,03/04/2026\n")
    assert sp.check(file, [expect.Key("id"), expect.NotNull("day")], keep_rows=False).passed
    assert [key.columns for key in sp.find_keys(file, columns=["id"])] == [("id",)]
    with pytest.raises(sp.SourceError, match="date_format"):
        sp.find_keys(file)


@pytest.mark.parametrize("keep_rows", [True, False])
def test_a_gate_counts_rows_of_nulls(csv, keep_rows):
    verdict = sp.check(csv("a,b\n1,2\n,\n\n3,4\n,\n"), [expect.NotNull("a")], keep_rows=keep_rows)
    assert (verdict.row_count, verdict.outcomes[0].violations) == (3, 1)


def test_a_bad_key_unmatches_only_its_own_row(csv):
    clean = csv("day;ver;name\n31.01.2026;9;old\n31.01.2026;10;new\n01.02.2026;n/a;other\n", "clean.csv")
    spoiled = sp.read(csv(GERMAN))
    matched, _ = sp.exact_lookup(spoiled, clean, "day", "name", prefer="ver", no_match="ignore")
    assert {row.id: row.name for row in matched.collect()} == {1: "new", 2: "other", 3: None, 4: None}
    filled = sp.fill_nulls(spoiled, {"price": sp.LookedUp(spoiled, "day", otherwise="0.5")}, blanks=True)
    assert filled.where("id = 4").first().price == "0,5"


def test_quotes_blanks_and_codes_do_not_make_numbers_text(csv):
    rows = sp.read(csv("id,qty,low,high\n1,2,1.1,2.5\n2,10,1.10,2.5\n3,n/a,1.2,2.5\n4, ,30.5,2.5\n5, 2,1.3,2.5\n"))
    assert [row.id for row in sp.read(rows, where="id <> 3 AND qty > '3'").collect()] == [2]
    rules = [expect.Condition("qty IS NOT NULL", name="filled"), expect.Key("qty", name="key")]
    assert reasons(sp.check(rows, rules)) == {"filled": {4}, "key": {1, 5}}
    with pytest.raises(sp.SourceError, match="'low'"):
        sp.check(rows, [expect.Condition("low < high")])


def test_many_stand_ins_do_not_make_numbers_compare_as_text(spark, tmp_path):
    (file := tmp_path / "t.csv").write_text("low,high\n30,4\nn/a,n/a\nn/a,N/A\n4,30\n-,-\n")
    assert sp.check(file, expect.Condition("low <= high")).good.collect() == [("4", "30")]


def test_a_bad_cell_does_not_make_survivors_sort_as_text(spark, tmp_path):
    lines = [
        "name,seen,paid",
        "Ann Lee,31.01.2026,9",
        "Ann Lee,01.02.2026,10",
        "Bo Ray,oops,x",
        "Cy Young,02.02.2026,1",
    ]
    (file := tmp_path / "t.csv").write_text("\n".join(lines))
    merged = sp.deduplicate(sp.fuzzy_group(file, "name"), {"seen": "max", "paid": "min"})
    assert merged.where("_rows = 2").select("seen", "paid").collect() == [("01.02.2026", "9")]


def test_a_gate_on_nulls_asks_about_the_na_of_r_but_not_about_namibia(spark, tmp_path):
    (file := tmp_path / "t.csv").write_text("land,qty\nDE,5\nNA,NA\nFR,7\n")
    with pytest.raises(sp.SourceError, match=r"null_values=\['NA'\]"):
        sp.check(file, expect.NotNull("qty"))
    assert sp.check(file, expect.NotNull("land")).passed


def test_a_merge_does_not_take_one_code_for_another(spark, tmp_path):
    (tmp_path / "1.csv").write_text("item,qty\n1.1,5\n1.2,6\n")
    (tmp_path / "2.csv").write_text("item,qty\n1.10,7\n")
    sp.write(tmp_path / "1.csv", tmp_path / "t", "merge", key="item")
    with pytest.raises(sp.DataError, match=r"1\.10 would match 1\.1"):
        sp.write(tmp_path / "2.csv", tmp_path / "t", "merge", key="item")


@pytest.mark.parametrize("mark", [".", ","])
def test_a_rule_gets_the_numbers_around_a_bad_cell(spark, tmp_path, mark):
    (tmp_path / "a.csv").write_text("id;price\n" + "".join(f"{n};{n}{mark}25\n" for n in range(60)) + "60;oops\n")
    source = source_of(sp.read(tmp_path / "a.csv"))
    price = CheckedColumn("a rule", "c1", source.columns[1], text_columns(source)[1])
    numbers = [row[0] for row in source.frame.toDF("c0", "c1").orderBy("c0").select(price.number).collect()]
    assert numbers == [*(n + 0.25 for n in range(60)), None]
