"""The commands `lookup` and `group`, and the places that rows are written to."""

import csv
import shlex

import pytest
from helpers import count_jobs
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app


@pytest.fixture
def run(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "firms.csv").write_text("id;name;zip\n1;Acme Corporation;01\n2;Acme Corporation;02\n3;Globex Ltd;01\n")
    (tmp_path / "leads.csv").write_text(
        "company,zip,note\nACME Corp.,02,[b]\nAcme Corporation,02,call back\nInitech,01,\n"
    )
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/thesis.txt").write_text("Years of work")
    (tmp_path / "old.parquet/_archive").mkdir(parents=True)
    return lambda line: CliRunner().invoke(app, shlex.split(line))


def test_lookup(run):
    asked = "--on company=name --exact zip --select id=firm --threshold 0.4 --alias company=alike"
    done = run(f"lookup leads.csv firms.csv {asked} --reference-option header-row=1")
    assert (done.exit_code, done.stderr) == (0, "")
    lines = [line.split() for line in done.stdout.splitlines()]
    assert lines[0] == ["company", "zip", "note", "firm", "_Similarity", "_Confidence", "alike"]
    assert ["ACME", "Corp.", "02", "[b]", "2"] in [line[:5] for line in lines]
    assert done.stdout.endswith("3 rows, 1 without a match. Compared company as company. --out writes all rows.\n")


def test_group(run, tmp_path):
    asked = "--on company --exact zip --threshold 0.7 --weight company=2 --survivor note=Longest"
    done = run(f"group leads.csv {asked} --out groups --deduplicated merged.csv")
    assert (
        done.stdout
        == "3 rows in 2 groups. Used the threshold 0.7 and the weights company 2. Compared company as company.\n"
    )
    assert (done.exit_code, done.stderr) == (0, "Wrote groups\nWrote merged.csv\n")
    merged = sorted(csv.reader((tmp_path / "merged.csv").read_text().splitlines()[1:]))
    assert [(*row[:3], row[4]) for row in merged] == [
        ("Acme Corporation", "02", "call back", "2"),
        ("Initech", "01", "", "1"),
    ]
    assert sp.grouping_rule("groups").threshold == 0.7


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("group leads.csv --on company --threshold high", "not a number"),
        ("group leads.csv --on company --numerals leading", "NAME=VALUE"),
        ("group leads.csv --on company --weight zip=2", "no --on"),
        ("group leads.csv --on company --survivor note=longest", "--deduplicated"),
        ("group leads.csv --on company --out firms.csv", "--overwrite"),
        ("group leads.csv --on company --out leads.csv --overwrite", "path of a source"),
        ("group leads.csv --on company --out papers --overwrite", "not a delta table"),
        ("group leads.csv --on company --out old.parquet --overwrite", "not a parquet table"),
        ("group leads.csv --on company --out groups.json", "not written as .json"),
        ("lookup leads.csv firms.csv --on company=name --index a --out a/b", "path of a source or of another"),
        ("lookup leads.csv firms.csv --on company=name --reference-option colour=red", "colour"),
        ("lookup missing.csv firms.csv --on company", "does not exist"),
    ],
)
def test_a_bad_request_is_one_line_and_no_scan(run, spark, line, message):
    jobs, done = count_jobs(spark, lambda: run(line))
    assert (done.exit_code, done.stdout, done.stderr.count("\n"), jobs) == (2, "", 1, 0)
    assert message in done.stderr


def test_a_source_is_not_replaced_under_another_name_and_rules_are_checked_first(run, spark):
    spark.range(3).write.format("delta").saveAsTable("own_source")
    assert "is a source" in run("group own_source --on id --out default.OWN_SOURCE --overwrite").stderr
    jobs, done = count_jobs(spark, lambda: run("group leads.csv --on company --deduplicated a.csv --survivor nte=min"))
    assert ("closest is 'note'" in done.stderr, jobs < 4) == (True, True)
    spark.sql("DROP TABLE own_source")
