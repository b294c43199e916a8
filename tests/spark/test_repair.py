"""Repair."""

from collections import Counter
from datetime import datetime

import pyarrow.parquet as pq
import pytest

import spark_profiler as sp

STATES = ["NY", "CA", "TX", "WA", "FL", "OH", "NV", "GA"]


def addresses():
    """Forty ZIP codes of twenty rows each, two to a city."""
    return [
        {
            "id": n,
            "zip": f"{n % 40:05}",
            "city": f"Town {n % 20 * 111}",
            "state": STATES[n % 20 % 8],
            "shop": f"s{n % 7}",
        }
        for n in range(800)
    ]


def logged(changes, status):
    return {(row.id, row.column): row.new_value for row in changes.collect() if row.status == status}


def test_only_what_the_table_shows_to_be_wrong_is_changed(spark):
    clean, dirty = addresses(), addresses()
    errors = {
        (1, "state"): "NY",
        (42, "state"): "T",
        (83, "city"): "Twon 333",
        (124, "state"): "CA",
        (205, "zip"): "00006",
    }
    for (number, column), value in errors.items():
        dirty[number][column] = value
    for rows in (clean, dirty):
        rows[7]["state"] = None
        rows[8].update(zip="99999", city="Nome", state="AK")  # rare, and right
        for row in rows[10::40][:8]:  # a ZIP code that lies in two states
            row["state"] = "OK"
        for row in rows[771:775]:  # a shop that files its rows under its own state
            row.update(state="PR", shop="island")
    table, changes = sp.repair(spark.createDataFrame(dirty).repartition(3), key="id")
    assert logged(changes, "applied") == {cell: clean[cell[0]][cell[1]] for cell in errors if cell[1] != "zip"}
    assert {(205, "city"), (771, "state")} <= set(logged(changes, "suggested"))
    clean[205]["zip"] = "00006"  # two ZIP codes fit its city, so there is no saying which
    assert [row.asDict() for row in table.orderBy("id").collect()] == clean
    assert changes.where("id = 1").head().evidence in (
        "39 of 40 rows with city = Town 111 have this value",
        "19 of 20 rows with zip = 00001 have this value",
    )


@pytest.mark.slow
def test_rare_names_discounts_and_stand_ins_are_left_alone(spark):
    rare = dict(enumerate(["Michaela", "Daniela", "Christine", "Andrea", "Danieel"]))
    rows = addresses()
    for n, row in enumerate(rows):
        row.update(
            name=rare.get(n, ["Michael", "Daniel", "Christina", "Andrew"][n % 97 % 4]),
            price=n % 40 * 10 - (n % 83 == 0),
        )
        row["state"] = "N/A" if n % 40 == 9 and n > 9 else row["state"]
    changes = sp.repair(spark.createDataFrame(rows), key="id").changes
    assert logged(changes, "applied") == {}
    assert logged(changes, "suggested")[4, "name"] == "Daniel"


@pytest.mark.slow
def test_no_majority_outvotes_the_knowledge_base(spark):
    table = spark.createDataFrame([("A", "Texs")] * 19 + [("A", "Texas")], "zip string, state string")
    kb = sp.KnowledgeBase([sp.Domain("State", misspelt={"Texs": "Texas"})])
    mended = sp.repair(table, dependencies=[("zip", "state")], kb=kb, domains={"state": "State"}).table
    assert [row.state for row in mended.collect()] == ["Texas"] * 20


def test_given_knowledge_and_filling_keep_the_types(spark, configure):
    configure("spark.sql.session.timeZone", "America/New_York")
    times = ["timestamp '2024-11-03 01:30:00-05:00'"] * 3 + ["timestamp '2024-11-03 01:30:00-04:00'", "NULL"]
    rows = ", ".join(
        f"('a', 1, {time}, '{month}')" for time, month in zip(times, ["March", "Marhc", "Mar", "x", " "], strict=True)
    )
    table = spark.sql(f"SELECT * FROM VALUES {rows}, (NULL, 1, NULL, NULL) AS t(x, y, at, status)")
    kb = sp.KnowledgeBase([sp.Domain("Months", ["March"])])
    mended, changes = sp.repair(
        table, dependencies=[(["x", "y"], "at")], kb=kb, domains={"status": "Months"}, fill=True
    )
    assert mended.dtypes == table.dtypes
    assert Counter(row[0] for row in mended.selectExpr("unix_seconds(at)").collect()) == {
        datetime.fromisoformat("2024-11-03T06:30Z").timestamp(): 5,
        None: 1,
    }
    assert Counter((row.column, row.old_value, row.status) for row in changes.collect()) == {
        ("at", "2024-11-03 05:30:00", "applied"): 1,
        ("at", None, "applied"): 1,
        ("status", "Marhc", "applied"): 1,
        ("status", "Mar", "suggested"): 1,
    }


def test_a_key_must_be_unique_and_a_table_may_be_empty(spark):
    table = spark.createDataFrame([(1, "a"), (1, "b")], "id int, s string")
    with pytest.raises(sp.DataError, match="2 rows have the key"):
        sp.repair(table, key="id")
    with pytest.raises(sp.RequestError, match="is in the key"):
        sp.repair(table, key="s", kb=sp.KnowledgeBase([sp.Domain("D", ["a"])]), domains={"s": "D"})
    assert [frame.count() for frame in sp.repair(table.limit(0), key="id")] == [0, 0]


@pytest.mark.slow
def test_hospital(spark, shared):
    dirty, clean = (shared / f"cleansing/hospital/{name}.parquet" for name in ("dirty", "clean"))
    before, truth = (
        {(row["index"], name): value for row in pq.read_table(path).to_pylist() for name, value in row.items()}
        for path in (dirty, clean)
    )
    after = {
        (row["index"], name): value
        for row in sp.repair(dirty, key="index").table.collect()
        for name, value in row.asDict().items()
    }
    changed, wrong = ({cell for cell in before if before[cell] != other[cell]} for other in (after, truth))
    assert 2 * sum(after[cell] == truth[cell] for cell in changed) / (len(changed) + len(wrong)) >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cleansing/hospital/clean", "lakes/chinook/Track", "lakes/nycflights13/planes"])
def test_real_exceptions_are_left_alone(spark, shared, name):
    assert not sp.repair(shared / f"{name}.parquet").changes.where("status = 'applied'").collect()


def test_equal_rows_are_counted_and_changed_one_by_one(spark):
    rows = [("a", "x", None)] * 30 + [("a", "y", None)] * 2 + [("a", None, "y")]
    table, changes = sp.repair(spark.createDataFrame(rows, "k string, v string, w string"), dependencies=[("k", "v")])
    assert Counter(table.collect()) == {("a", "x", None): 32, ("a", None, "y"): 1}
    assert [row.evidence for row in changes.collect()] == ["30 of 32 rows with k = a have this value"] * 2
