"""Linking one to one, and that every route of a lookup gives the same rows."""

import random
import shlex
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import count_jobs
from matching import invented_words, mistyped
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.fuzzy.lookup import assignment, in_spark, runner


@pytest.fixture(scope="module")
def lists(spark):
    """Two lists with near relatives, typos, repeated rows and empty ones."""
    dice = random.Random(1)
    words, towns = invented_words(dice, 40), invented_words(dice, 5)
    firms = [
        (" ".join(dice.sample(words, 2)), f"{dice.randrange(1, 9)} {dice.choice(towns)} Road", dice.randrange(2))
        for _ in range(200)
    ]
    leads = [(mistyped(dice, name), *rest) for name, *rest in dice.choices(firms, k=120)]
    sides = [*leads, *leads[:10], *leads[:3], (None, None, 0)], [*firms[40:], *firms[40:70], (None, None, 0)]
    schema = "id int, name string, address string, region int"
    return [spark.createDataFrame([(number, *row) for number, row in enumerate(rows)], schema) for rows in sides]


def linked(lists, **options):
    on = ["name", "address", sp.Match("region", exact=True)]
    return sorted(map(tuple, sp.fuzzy_lookup(*lists, on, {"id": "match"}, **options).collect()), key=str)


def test_no_row_is_linked_twice_and_repeated_rows_each_get_a_link(spark):
    leads = spark.createDataFrame(
        [(1, "Acme"), (2, "Acme"), (3, "Acme"), (4, "Acmee"), (5, None)], "n int, name string"
    )
    firms = spark.createDataFrame([(7, "Acme"), (8, "Acme"), (9, "Globex")], "id int, name string")
    found = sp.fuzzy_lookup(leads, firms, "name", ["id"], one_to_one=True)
    assert sorted(found.select("n", "id").collect()) == [(1, 7), (2, 8), (3, None), (4, None), (5, None)]


def test_small_files_are_linked_in_a_few_jobs(spark, tmp_path):
    pq.write_table(pa.table({"name": ["Acme", "Globex"]}), path := tmp_path / "firms.parquet")
    jobs, found = count_jobs(spark, lambda: sp.fuzzy_lookup(path, path, "name", one_to_one=True))
    assert jobs <= 7  # Each side takes two jobs to be measured and one to be fetched, and one job joins the rows.
    assert sorted(row.reference_name for row in found.collect()) == ["Acme", "Globex"]


@pytest.mark.slow
def test_the_command_and_a_job_link_two_files(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "firms.csv").write_text("id,name\n1,Zeta Metals\n2,Globex\n")
    (tmp_path / "leads.csv").write_text("n,name\n1,Zeta Metlas\n2,Zeta Metals\n3,Globx\n")
    done = CliRunner().invoke(app, shlex.split("lookup leads.csv firms.csv --on name --one-to-one --out links.parquet"))
    assert "3 rows, 1 without a match. Chose the threshold" in done.stdout
    reads = "{call: read, name: leads, source: leads.csv}, {call: read, name: firms, source: firms.csv}"
    step = "{call: fuzzy_lookup, name: r, source: leads, reference: firms, on: name, one_to_one: true}"
    (tmp_path / "job.yaml").write_text(f"steps: [{reads}, {step}]")
    for found in sp.read("links.parquet"), sp.run("job.yaml")["r"]:
        assert sorted(found.select("n", "id").collect()) == [(1, None), (2, 1), (3, 2)]


@pytest.mark.slow
@pytest.mark.parametrize(("options", "in_a_task"), [({"one_to_one": True}, True), ({"max_matches": 2}, False)])
def test_spark_gives_the_rows_that_one_process_does(lists, monkeypatch, options, in_a_task):
    expected = linked(lists, **options)
    matches = Counter(row[4] for row in expected if row[4] is not None)
    assert (len(matches) > 60, max(matches.values()) == 1) == (True, "one_to_one" in options)
    monkeypatch.setattr(runner, "SMALL_INPUT", 0)
    monkeypatch.setattr(in_spark, "TASK_RECORDS", 1000 if in_a_task else 0)
    monkeypatch.setattr(in_spark, "_TILE_INPUTS", 50)
    monkeypatch.setattr(assignment, "TASK_PAIRS", 90)
    assert linked([rows.repartition(3) for rows in lists], **options) == expected
