"""Sources in a real PostgreSQL."""

import re
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import quote

import pytest
from helpers import listed
from servers import PASSWORD, postgres_server
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.cli import app
from spark_profiler.engine.databases import driver_of

LOGIN = {"user": "reader", "password": PASSWORD}


@pytest.fixture(scope="module")
def database(spark):
    with postgres_server() as server:
        server.sql("""
            CREATE TABLE "Order Details" ("Line ""No" int PRIMARY KEY, city text, amount numeric(9,2), at timestamp,
                zoned timestamptz, part int);
            INSERT INTO "Order Details" SELECT n, (ARRAY['Oslo', 'oslo', NULL])[n % 3 + 1], n / 4.0,
                '2026-03-29 02:30', '2026-03-29 02:30+02', nullif(n % 50, 0) FROM generate_series(1, 3000) n;
            CREATE TABLE moving (id bigint PRIMARY KEY); INSERT INTO moving SELECT generate_series(1, 100);
            CREATE TABLE hollow (id int PRIMARY KEY);
            CREATE TABLE exact (x numeric); INSERT INTO exact VALUES (1.5), (1.50000000000000000000001);
            CREATE TABLE timed AS SELECT timestamp '2026-03-29' + n * interval '1 minute' AS at,
                0.99::numeric(40,2) AS x, time '10:11:12.123456' AS clock FROM generate_series(1, 500) n;
            ALTER TABLE timed ADD PRIMARY KEY (at)""")
        yield server


@pytest.fixture(scope="module")
def url(spark, database):
    spark.sql(f"ADD JAR 'ivy://{driver_of(database.url).package}?transitive=false'")
    return database.url


def test_a_table_is_read_once_in_ranges_of_its_key(url, database, configure):
    configure("spark.sql.session.timeZone", "Europe/Oslo")  # where 02:30 of that day does not exist
    requests = [sp.NullRatio(), sp.Statistics(), sp.ValueDistribution("city"), sp.CandidateKey('Line "No')]
    before = len(database.log.read_text())
    profile = sp.profile(url, requests, table="public.Order Details", where="city = 'Oslo' OR city IS NULL", **LOGIN)
    assert len(re.findall(r'"amount".*WHERE "Line ""No" [<>]', database.log.read_text()[before:])) == 8
    assert (profile.row_count, listed(profile["city"]), profile["amount"].maximum) == (
        2000,
        {"Oslo": 1000},
        Decimal(750),
    )
    assert (profile["at"].minimum, profile["zoned"].minimum) == (
        datetime(2026, 3, 29, 2, 30),
        datetime(2026, 3, 29, 0, 30, tzinfo=UTC),
    )
    assert (str(profile.source.table), profile.candidate_keys[0].holds) == ("public.Order Details", True)


def test_queries_other_columns_and_empty_tables(url):
    for column in ("part", "amount", "at"):
        rows = sp.read(url, query='SELECT * FROM "Order Details"; ', partition_column=column, partitions=3, **LOGIN)
        assert (rows.count(), rows.distinct().count()) == (3000, 3000)
    timed = sp.read(url, table="timed", **LOGIN)
    assert (timed.count(), timed.distinct().count(), timed.rdd.getNumPartitions()) == (500, 500, 8)
    assert (timed.head().x, timed.head().clock) == (Decimal("0.99"), "10:11:12.123456")
    assert sp.read(url, table="hollow", **LOGIN).count() == 0
    assert [row.x for row in sp.read(url, table="exact", **LOGIN).collect()] == [1.5, Decimal(f"1.5{1:022}")]


def test_the_command(url, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    done = CliRunner().invoke(app, ["profile", url, "--table=moving", "--user=reader", "--password-env=DB_PASSWORD"])
    assert (done.exit_code, "100 rows" in done.stdout) == (0, True)


def test_the_rows_are_those_judged(url, database):
    verdict = sp.check(url, [expect.Range("id", max=90), expect.Key("id")], table="moving", **LOGIN)
    database.sql("UPDATE moving SET id = id + 1000")
    assert (verdict.good.count(), verdict.quarantine.agg({"id": "max"}).head()[0]) == (90, 100)


def test_errors_name_the_cause_and_no_secret(url):
    refusals = {
        "password authentication failed": (f"{url}?password=wr0ng", {"user": "reader", "table": "moving"}),
        "does not exist": (url, {"table": "moving; DROP TABLE moving", **LOGIN}),
        "no driver": ("jdbc:unknown://127.0.0.1?password=wr0ng", {"table": "t"}),
        "closest is 'id'": (url, {"table": "moving", "partition_column": "ids", **LOGIN}),
        "is infinity": (url, {"query": "SELECT date '-infinity' AS day", **LOGIN}),
        "more digits": (url, {"query": "SELECT x + 1e20 AS x FROM exact", **LOGIN}),
    }
    for message, (source, options) in refusals.items():
        with pytest.raises(sp.UsageError, match=message) as caught:
            sp.profile(source, **options)
        assert "wr0ng" not in f"{caught.value} {caught.value.__cause__}"


@pytest.mark.slow
def test_a_job_fetches_the_driver_and_logs_no_secret(database, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE", f"{database.url}?user=reader&password={quote(PASSWORD)}")
    (tmp_path / "job.yaml").write_text("""steps:
- {call: read, name: rows, source: "${env:DATABASE}", options: {table: moving}}
- {call: profile, name: profile, source: rows}
- {call: write, source: profile, to: profile.json}
""")
    command = [
        sys.executable,
        "-m",
        "spark_profiler",
        "run",
        "job.yaml",
        "--verbose",
        "--conf",
        "spark.log.level=INFO",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, sp.load(tmp_path / "profile.json").row_count) == (0, 100)
    assert "p4ss" not in done.stdout + done.stderr + (tmp_path / "profile.json").read_text()
