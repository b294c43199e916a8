"""`fuzzy_group` and `deduplicate`."""

import random
from datetime import date

import pytest
from helpers import count_jobs
from matching import invented_words
from pyspark.sql import functions as F

import spark_profiler as sp
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.flows import SparkFlow
from spark_profiler.fuzzy.grouping import graph, tasks

CUSTOMERS = [
    ("a", "Jonathan Smith", "Leeds", None, 5, date(2026, 1, 1)),
    ("b", "Jonathan Smith", "Leeds", " ", 7, date(2026, 3, 1)),
    ("c", "JONATHON SMITH", "Leeds", "js@example.com", 7, date(2026, 2, 1)),
    ("d", "Jonathan Smith", None, "jonathan@example.com", None, None),
    ("e", "Maria Garcia", "York", None, 1, None),
    ("f", None, None, "x@example.com", 2, None),
    ("g", " - ", "", None, 3, None),
]


@pytest.fixture(scope="module")
def customers(spark):
    return spark.createDataFrame(
        CUSTOMERS, "id string, name string, `home.city` string, email string, n int, seen date"
    )


@pytest.fixture(scope="module")
def groups(customers):
    return sp.fuzzy_group(customers, ["name", sp.Match("home.city", alias="city alike")], key="id")


def sets_of(groups, column="id"):
    return sorted(sorted(row[1]) for row in groups.groupBy("_key_out").agg(F.collect_list(column)).collect())


def test_every_row_comes_out_once_with_the_columns_of_ssis(groups):
    added = ["_key_in", "_key_out", "_score", "name_clean", "home.city_clean", "_Similarity_name", "city alike"]
    rows = {row.id: row[6:-1] for row in groups.collect()}
    assert (groups.columns[6:], groups.count()) == ([*added, "_group_id"], 7)
    assert (rows["a"][1] in "ab", rows["a"][1:]) == (True, (rows["b"][1], 1, "Jonathan Smith", "Leeds", 1, 1))
    assert rows["c"][3:] == ("Jonathan Smith", "Leeds", pytest.approx(0.93, abs=0.03), 1)
    assert (rows["d"][5:], sp.grouping_rule(groups).threshold <= rows["d"][2] < 1) == ((1, 0), True)
    assert (rows["f"], rows["g"]) == (("f", "f", 1, None, None, 1, 1), ("g", "g", 1, " - ", "", 1, 1))
    assert sets_of(groups) == [["a", "b", "c", "d"], ["e"], ["f"], ["g"]]


def test_the_rule_is_reported_and_saved_with_the_rows(groups, tmp_path):
    groups.write.parquet(str(tmp_path / "groups"))
    rule = sp.grouping_rule(tmp_path / "groups")
    assert (rule, rule.is_chosen, list(rule.weights)) == (sp.grouping_rule(groups), True, ["name", "home.city"])
    assert str(rule).startswith(f"Chose the threshold {rule.threshold} and the weights name ")


@pytest.mark.parametrize(
    ("options", "survivor"),
    [
        ({}, {"name": "Jonathan Smith", "home.city": "Leeds", "email": "js@example.com"}),
        (
            {"rules": {"email": "longest", "n": "sum", "id": "min"}},
            {"email": "jonathan@example.com", "n": 19, "id": "a"},
        ),
        ({"rules": {"n": "most_frequent", "seen": "max"}}, {"n": 7, "seen": date(2026, 3, 1)}),
        ({"rules": {"id": "latest", "email": "latest"}, "latest_by": "seen"}, {"id": "b", "email": "js@example.com"}),
    ],
)
def test_a_value_survives_in_each_column(groups, customers, options, survivor):
    merged = sp.deduplicate(groups, **options)
    assert merged.columns == [*customers.columns, "_key_out", "_rows", "_group_id"]
    largest, *others = sorted(merged.collect(), key=lambda row: -row["_rows"])
    assert ({name: largest[name] for name in survivor}, largest["_rows"], len(others)) == (survivor, 4, 3)


@pytest.mark.slow
def test_exact_columns_numerals_and_signs_keep_rows_apart(spark):
    rows = [
        (1, "123 Main Street", "x", 5.5),
        (2, "123 Main Streat", "x", 5.5),
        (3, "456 Main Street", "x", 5.5),
        (4, "123 Main Street", "X", 5.5),
        (5, "123 Main Street", None, 5.5),
        (6, "123 Main St", None, 5.5),
        (7, "123 Main Street", "x", -5.5),
    ]
    on = [sp.Match("street", numerals="leading"), sp.Match("kind", exact=True), sp.Match("sum", min_similarity=0.9)]
    found = sp.fuzzy_group(spark.createDataFrame(rows, "id int, street string, kind string, sum double"), on, 0.08)
    assert sets_of(found) == [[1, 2], [3], [4], [5, 6], [7]]
    rule = sp.grouping_rule(found)
    assert rule == sp.GroupingRule(0.08, {"street": 1, "sum": 1}, column_kinds=rule.column_kinds)
    assert rule.kinds == {"street": "address", "sum": "number"}


@pytest.mark.slow
def test_ids_and_groups_depend_on_neither_partitions_nor_time_zone(spark, configure):
    names = ["Acme Widgets", "Acme Widgets", "Acme Widgts", "Globex", "Globax", None]
    rows = spark.createDataFrame([(name, {n % 2: n}) for n, name in enumerate(names)], "name string, m map<int, int>")
    rows = rows.withColumn("at", F.timestamp_seconds(F.length("name") * 5000))
    first = sp.fuzzy_group(rows.repartition(1), ["name", "at"], 0.5).collect()
    configure("spark.sql.session.timeZone", "Asia/Kolkata")
    second = sp.fuzzy_group(rows.orderBy(F.rand(1)).repartition(7), ["name", "at"], 0.5, exhaustive=True).collect()
    assert sorted(first, key=lambda row: row._key_in) == sorted(second, key=lambda row: row._key_in)
    assert (sorted(row._key_in for row in first), len({row._key_out for row in first})) == ([1, 2, 3, 4, 5, 6], 3)


@pytest.mark.slow
def test_equal_rows_with_nothing_but_a_common_value_stay_apart(spark):
    dice = random.Random(0)
    names = invented_words(dice, 3000)
    rows = [*((name, "London") for name in names), *[(None, "London")] * 3, *[("Zebedee Quux", None)] * 2]
    found = sp.fuzzy_group(spark.createDataFrame(rows, "name string, city string"), ["name", "city"])
    merged = found.where("_key_in != _key_out AND (name IS NULL OR city IS NULL)").select("name", "city")
    assert merged.collect() == [("Zebedee Quux", None)]


@pytest.mark.slow
def test_rounds_in_spark_give_the_clusters_of_one_task(spark, monkeypatch):
    dice = random.Random(0)
    pairs = {tuple(sorted((one, one + dice.randint(1, 4)))) for one in dice.choices(range(150), k=300)}
    edges = [
        (*pair, total := dice.randrange(3, 10) * 100_000, 1, int(total >= 700_000), 1, 1) for pair in sorted(pairs)
    ]

    def clusters():
        with Run(spark) as run:
            flow = SparkFlow.of(spark.createDataFrame(edges, tasks.EDGES.names), run).keep()
            return set(zip(*graph.find_clusters(flow, 0.7).collect().to_pydict().values(), strict=True))

    in_one_task = clusters()
    monkeypatch.setattr(graph, "TASK_EDGES", 10)
    assert clusters() == in_one_task
    assert 10 < len({cluster for _, cluster in in_one_task}) < len(in_one_task) / 2


@pytest.mark.slow
def test_the_fullest_row_of_a_wide_table_is_canonical(spark):
    others = (f"if(id = 1 OR {number} > 0, 'x', ' ') AS c{number}" for number in range(1500))
    rows = spark.range(3, numPartitions=1).selectExpr("id", "'Acme' AS name", *others)
    assert [row[0] for row in sp.fuzzy_group(rows, "name", key="id").select("_key_out").collect()] == [1, 1, 1]


def test_an_empty_table_and_what_stays_in_memory(spark, customers):
    def held():
        return set(spark.sparkContext._jsc.getPersistentRDDs())

    before = held()
    assert sp.fuzzy_group(customers.limit(0), "name").count() == 0
    rows, numbers, members = held() - before
    sp.release()
    assert held().isdisjoint({rows, numbers, members})


@pytest.mark.parametrize(("key", "message"), [("name", "has one value in 3 of"), ("seen", "is NULL in 1 of")])
def test_a_key_must_tell_the_rows_apart(customers, key, message):
    with pytest.raises(sp.RequestError, match=message):
        sp.fuzzy_group(customers.where("id < 'e'"), "name", key=key)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: sp.fuzzy_group(rows, "name", 80), "threshold=80"),
        (lambda rows: sp.fuzzy_group(rows, "name", key="di"), "closest is 'id'"),
        (lambda rows: sp.fuzzy_group(rows, ["name", "name"]), "two columns 'name_clean'"),
        (lambda rows: sp.fuzzy_group(rows.withColumnRenamed("n", "_SCORE"), "name"), "two columns '_score'"),
        (lambda rows: sp.deduplicate(rows), "no _key_in"),
        (lambda rows: sp.deduplicate(rows, {"n": "newest"}), "choose from canonical"),
        (lambda rows: sp.deduplicate(rows, {"n": "latest"}), "latest_by"),
    ],
)
def test_a_bad_request_is_refused_before_any_scan(spark, customers, call, message):
    def refused():
        with pytest.raises(sp.RequestError, match=message):
            call(customers)

    assert count_jobs(spark, refused)[0] == 0
