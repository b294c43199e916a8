"""Samples."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F
from scipy.stats import chisquare

import spark_profiler as sp
from spark_profiler.transforms import distinct_rows, samples


def bag(frame):
    return Counter(map(str, frame.collect()))


@pytest.fixture(scope="module")
def table(spark):
    """With copies of rows, rows that Spark hashes alike, and a type that it cannot hash."""
    return spark.range(1000).selectExpr(
        "if(id < 600, id, id % 7) AS `a.b`",
        "if(id % 2 = 0, 1, NULL) AS hash",
        "if(id % 2 = 0, NULL, 1) AS stratum",
        "map('k', id % 2) AS m",
    )


@pytest.mark.parametrize(("draw", "size"), [(sp.sample_rows, 300), (sp.sample_percent, 30)])
def test_a_sample_of_a_shuffled_plan_is_a_repeatable_partition(table, draw, size):
    selected, unselected = draw(table.orderBy(F.rand()).repartition(7), size, seed=7)
    taken, left = bag(selected), bag(unselected)
    assert (bag(selected), bag(unselected), taken + left) == (taken, left, bag(table))
    assert taken.total() == 300 if draw is sp.sample_rows else 240 < taken.total() < 360
    assert any(taken[row] and left[row] for row in taken)
    assert bag(draw(table.coalesce(1), size, seed=7).selected) == taken


@pytest.mark.slow
def test_a_sample_is_uniform_and_holds_its_rows(spark, tmp_path):
    path = str(tmp_path / "numbers")
    spark.range(50_000).write.parquet(path)
    samples = [sp.sample_rows(path, 10_000, seed=seed).selected for seed in (1, 2)]
    spark.range(5).write.mode("overwrite").parquet(path)
    one, other = ({row.id for row in sample.collect()} for sample in samples)
    assert len(one) == len(other) == 10_000
    assert 1800 < len(one & other) < 2200
    for part in (lambda n: n // 1000, lambda n: n % 50):
        assert chisquare(list(Counter(map(part, one)).values())).pvalue > 0.001


def test_one_seed_can_split_a_table_and_then_its_parts(spark):
    test, rest = sp.sample_percent(spark.range(10_000), 20, seed=42)
    assert 1450 < sp.sample_percent(rest, 20, seed=42).selected.count() < 1750
    assert 850 < sp.sample_percent(test, 50, seed=42).selected.count() < 1150


def test_the_ends_and_a_drawn_seed(spark, caplog):
    table = spark.range(20)
    assert [frame.count() for n in (0, 99) for frame in sp.sample_rows(table, n, seed=1)] == [0, 20, 20, 0]
    assert sp.sample_percent(table, 100, seed=1).selected.count() == 20
    assert sp.sample_rows(table.limit(0), 5, seed=1).selected.count() == 0
    sample = sp.sample_rows(table, 5)
    assert f"seed {sample.seed}" in caplog.text
    assert bag(sp.sample_rows(table, 5, sample.seed).selected) == bag(sample.selected)


def test_strata_get_their_shares(spark):
    table = spark.range(1000).selectExpr("id % 300 AS n", "CASE WHEN id < 705 THEN 'a' WHEN id < 997 THEN 'b' END AS s")
    selected, unselected = sp.sample_rows(table, 100, seed=3, strata="s")
    shares = Counter(row.s for row in selected.collect())
    assert (shares.total(), bag(selected) + bag(unselected)) == (100, bag(table))
    assert all(abs(shares[s] - rows / 10) < 1 for s, rows in (("a", 705), ("b", 292), (None, 3)))
    each = sp.sample_rows(table, 5, seed=3, strata="s", per_stratum=True).selected
    assert Counter(row.s for row in each.collect()) == {"a": 5, "b": 5, None: 3}


def test_tables_sampled_by_key_still_join(spark):
    customers, orders = spark.range(200), spark.range(600).selectExpr("string(id % 200) AS customer")
    kept = {row.id for row in sp.sample_percent(customers, 25, seed=5, key="id").selected.collect()}
    theirs = Counter(
        int(row.customer) for row in sp.sample_percent(orders, 25, seed=5, key="customer").selected.collect()
    )
    assert 30 < len(kept) < 70
    assert theirs == dict.fromkeys(kept, 3)
    assert list(bag(sp.sample_rows(orders, 10, seed=5, key="customer").selected).values()) == [3] * 10


_MANY = np.arange(3000)
_LEADING_COLUMNS = {
    "an id": ({"id": _MANY, "note": pa.nulls(3000, pa.string())}, True),
    "a key of text and a number": ({"order": [f"é{n // 3}" for n in _MANY], "line": _MANY % 3}, True),
    "duplicates after the first rows": ({"id": np.minimum(_MANY, 2500), "line": _MANY * 0}, False),
    "rows that differ only in the place of a NULL": (
        {"a": [*_MANY, *_MANY[:200], *[None] * 200], "b": [*_MANY, *[None] * 200, *_MANY[:200]]},
        False,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", _LEADING_COLUMNS)
def test_the_proof_of_distinct_rows_changes_no_sample(spark, tmp_path, monkeypatch, case):
    columns, is_proved = _LEADING_COLUMNS[case]
    pq.write_table(pa.table(columns), path := str(tmp_path / "table.parquet"))
    expected, proofs = bag(sp.sample_percent(path, 30, seed=3).selected), []

    def recording(rows, count):
        proofs.append(distinct_rows.is_proved_distinct(rows, count))
        return proofs[-1]

    monkeypatch.setattr(distinct_rows, "_LEAST_ROWS", 0)
    monkeypatch.setattr(samples, "is_proved_distinct", recording)
    assert bag(sp.sample_percent(path, 30, seed=3).selected) == expected
    assert proofs == [is_proved]
