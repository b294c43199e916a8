"""The SQL that is sent to databases. SQL Server and Oracle are not run, so theirs is held to their grammar."""

import random
import sqlite3

import pytest
import sqlglot
from sqlglot import exp

import spark_profiler as sp
from spark_profiler.model.columns import Kind
from spark_profiler.sources.jdbc.dialects import ORACLE, SQL_SERVER, DatabaseDialect, split_query
from spark_profiler.sources.jdbc.reading import advice_on, cuts_between, ranges_between


@pytest.mark.parametrize(
    ("query", "clause", "select"),
    [
        ("SELECT a FROM t WITH (NOLOCK); -- done", "", "SELECT a FROM t WITH (NOLOCK)"),
        (";WITH c AS (SELECT ')' AS a) SELECT a FROM c", "WITH c AS (SELECT ')' AS a) ", "SELECT a FROM c"),
        (
            "/* select */ with [select](a) as (select 1), d as (select a from [select]) select * from d order by a",
            "with [select](a) as (select 1), d as (select a from [select]) ",
            "select * from d order by a OFFSET 0 ROWS",
        ),
        ("SELECT a FROM t ORDER BY a DESC -- last", "", "SELECT a FROM t ORDER BY a DESC OFFSET 0 ROWS"),
        ("SELECT TOP (5) a FROM t ORDER BY a", "", "SELECT TOP (5) a FROM t ORDER BY a"),
        ("SELECT a FROM t ORDER BY a OFFSET 5 ROWS", "", "SELECT a FROM t ORDER BY a OFFSET 5 ROWS"),
        ("SELECT RANK() OVER (ORDER BY a) AS [r] FROM [t]", "", "SELECT RANK() OVER (ORDER BY a) AS [r] FROM [t]"),
        ("SELECT a FROM t WHERE b = N'order by'", "", "SELECT a FROM t WHERE b = N'order by'"),
    ],
)
def test_a_query_for_sql_server_fits_into_a_subquery(query, clause, select):
    assert split_query(query) == (clause, select)
    whole = sqlglot.parse_one(f"{clause} SELECT * FROM ({select}) q WHERE 1 = 0", "tsql")
    assert whole.find(exp.Subquery).find(exp.With) is None


def test_a_procedure_is_refused_with_the_way_out():
    with pytest.raises(sp.RequestError, match="result of a procedure; pass its SELECT"):
        split_query("exec dbo.report 2026")


@pytest.mark.parametrize(("dialect", "name"), [(SQL_SERVER, "tsql"), (ORACLE, "oracle")])
def test_each_kind_of_moment_is_selected_as_text(dialect, name):
    odd = 'a]"b{0}'
    for kind in (Kind.DATE, Kind.TIMESTAMP_NTZ, Kind.TIMESTAMP):
        parsed = sqlglot.parse_one(dialect.as_text[kind].format(dialect.quote(odd)), name)
        assert isinstance(parsed, exp.Convert | exp.ToChar | exp.TimeToStr)
        assert [column.name for column in parsed.find_all(exp.Column)] == [odd]


def test_an_untrusted_certificate_and_a_full_heap_are_named():
    assert "trustServerCertificate" in advice_on("could not establish a secure connection. Error: PKIX path building")
    assert "spark.driver.memory" in advice_on("java.lang.OutOfMemoryError: Java heap space")


def test_every_row_is_in_exactly_one_range():
    seeded, database = random.Random(1), sqlite3.connect(":memory:")
    for _ in range(100):
        low, high = sorted(seeded.choice([seeded.randint(-9, 9), seeded.uniform(-1e30, 1e30)]) for _ in "ab")
        cuts = cuts_between(str(low), str(high), Kind.DECIMAL, seeded.randint(2, 9), DatabaseDialect())
        hits = " + ".join(f"coalesce(({one}), 0)" for one in ranges_between("x", cuts) or ["1"])
        for value in (None, low, high, low - 1, high + 1, *map(int, cuts)):
            assert database.execute(f"SELECT {hits} FROM (SELECT ? AS x)", [value]).fetchone() == (1,)
    database.close()


def test_cuts_of_dates_and_of_ends_that_are_none():
    assert cuts_between("0001-01-01", "0001-01-03", Kind.DATE, 2, DatabaseDialect()) == ["{d '0001-01-02'}"]
    ends = "0001-01-01 00:00:00.0000000 +01:00", "9999-12-31 23:59:59.9999999 +01:00"
    assert cuts_between(*ends, Kind.TIMESTAMP, 8, SQL_SERVER)[0] == "CAST('1250-11-16 08:59:59' AS datetime2)"
    assert cuts_between("0000-00-00", "2026-01-01", Kind.DATE, 8, DatabaseDialect()) == []
    assert cuts_between("1", "$2.00", Kind.FLOAT, 8, DatabaseDialect()) == []
