"""Matching and cleansing copy a table's whole rows at most once, and mostly not at all if it is durable."""

import pytest

import spark_profiler as sp
from spark_profiler.engine.run import Run
from spark_profiler.model.sources import Stability
from spark_profiler.sources.source import source_of

KB = sp.KnowledgeBase([sp.Domain("Name", ["Acme"])])
ROWS = "SELECT id, if(id < 8, 'Acme', 'Amce') AS name, 'x' AS zip, map(id, true) AS payload FROM range(0, 10, 1, 1)"


@pytest.fixture(scope="module")
def durable(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("copies") / "firms"
    spark.sql(ROWS).write.format("delta").save(str(path))
    return path


@pytest.fixture
def whole_copies(monkeypatch):
    """The copies that hold the column `payload`, which no step compares."""
    copies, copy = [], Run.copy

    def record(run, frame, *arguments, **options):
        if "map<bigint,boolean>" in dict(frame.dtypes).values():
            copies.append(frame)
        return copy(run, frame, *arguments, **options)

    monkeypatch.setattr(Run, "copy", record)
    return copies


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda table: sp.fuzzy_group(table, "name", 0.9, key="id"), 0),
        (lambda table: sp.fuzzy_lookup(table, table, "name", {"id": "match"}, 0.9), 1),
        (lambda table: sp.cleanse(table, KB, {"name": "Name"}), 0),
    ],
    ids=["group", "lookup", "cleanse"],
)
def test_a_durable_table_is_not_copied_as_an_input(durable, whole_copies, call, expected):
    result = call(durable)
    assert (len(whole_copies), source_of(result).stability) == (expected, Stability.DURABLE)
    assert sorted(row.payload.popitem()[0] for row in result.collect()) == list(range(10))


@pytest.mark.parametrize("key", ["id", None])
def test_a_grouping_copies_a_dataframe_once(spark, whole_copies, key):
    groups = sp.fuzzy_group(spark.sql(ROWS), "name", 0.9, key=key)
    assert len(whole_copies) == 1
    assert sorted(row["count"] for row in groups.groupBy("_key_out").count().collect()) == [2, 8]


def test_repair_copies_no_durable_table(durable, whole_copies):
    table, changes = sp.repair(durable, dependencies=[("zip", "name")])
    assert (len(whole_copies), source_of(changes).stability) == (0, Stability.DURABLE)
    assert [row.name for row in table.collect()] == ["Acme"] * 10
    assert [row.status for row in changes.collect()] == ["applied"] * 2
