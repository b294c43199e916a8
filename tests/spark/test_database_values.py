"""A database's values arrive as they are stored, though the JVM's time zone has daylight saving."""

import re
from decimal import Decimal

import pytest
from pyspark.sql import types as T
from servers import PASSWORD, mariadb_server, postgres_server

import spark_profiler as sp
from spark_profiler.engine.run import Run
from spark_profiler.sources.jdbc.dialects import ORACLE, SQL_SERVER
from spark_profiler.sources.jdbc.text_values import text_column, with_types

LOGIN = {"user": "reader", "password": PASSWORD}
# Winter, summer, the hour that Berlin skips, a day that the Julian calendar skips, and both ends.
MOMENTS = [
    "0001-01-01 00:00:00",
    "1582-10-10 12:00:00",
    "2026-01-15 12:00:00",
    "2026-03-29 02:30:00.000001",
    "2026-07-15 23:30:00",
    "9999-12-31 23:59:59.999999",
]
ROWS = " UNION ALL ".join(f"SELECT TIMESTAMP '{moment}' AS moment" for moment in MOMENTS)


@pytest.fixture(autouse=True)
def _in_utc(configure):
    configure("spark.sql.session.timeZone", "UTC")


@pytest.fixture(scope="module")
def mariadb():
    with mariadb_server() as server:
        server.sql(f"""
            SET sql_mode = '', time_zone = '+00:00';
            CREATE TABLE moments (moment datetime(6) PRIMARY KEY, day date);
            INSERT INTO moments SELECT moment, DATE(moment) FROM ({ROWS}) given;
            CREATE TABLE odd (zoned timestamp(6) PRIMARY KEY, wide decimal(65,30), flag tinyint(1), clock time(6),
                code char(5), size enum('s', 'large'), made year, ratio float, id uuid);
            INSERT INTO odd VALUES
                ('2026-10-25 00:30:00.000001', 1.000000000000000000000000000001, 9, '12:00:00.000001', 'ab', 's',
                    2026, 16777215, '123e4567-e89b-12d3-a456-426614174000'),
                ('2026-10-25 01:30:00.000001', 0, -1, '-100:00:00', NULL, NULL, NULL, NULL, NULL);
            CREATE TABLE zeros (day date, zoned timestamp NULL); INSERT INTO zeros VALUES ('0000-00-00', 0);
            CREATE TABLE keyless (id int); INSERT INTO keyless VALUES (1), (100);
            CREATE DATABASE other; CREATE TABLE other.keyless (id int PRIMARY KEY);
            INSERT INTO other.keyless VALUES (1), (100);""")
        yield server


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


def texts(rows):
    """As Spark writes them, since Python's own conversion has a time zone too."""
    found = rows.selectExpr(*(f"string(`{name}`)" for name in rows.columns)).collect()
    return sorted(map(tuple, found), key=lambda row: row[0] or "")


@pytest.mark.parametrize("scheme", ["mysql", "mariadb"])
def test_mysql_values_under_either_driver(mariadb, scheme):
    url = f"jdbc:{scheme}://{mariadb.address}/shop"
    moments = sp.read(url, table="moments", partitions=3, **LOGIN)
    assert moments.dtypes == [("moment", "timestamp_ntz"), ("day", "date")]
    assert texts(moments) == [(moment, moment[:10]) for moment in MOMENTS]
    assert texts(sp.read(url, table="odd", partitions=2, **LOGIN)) == [
        (
            *("2026-10-25 00:30:00.000001", "1.000000000000000000000000000001", "9", "12:00:00.000001", "ab", "s"),
            *("2026", "1.6777215E7", "123e4567-e89b-12d3-a456-426614174000"),
        ),
        ("2026-10-25 01:30:00.000001", f"0.{0:030}", "-1", "-100:00:00.000000", *[None] * 5),
    ]


def test_mysql_fetches_in_batches_and_splits_only_on_the_tables_own_key(mariadb):
    url, before = f"jdbc:mysql://{mariadb.address}/shop", len(mariadb.log.read_text())
    fetches = "SHOW GLOBAL STATUS LIKE 'Com_stmt_fetch'"
    fetched = mariadb.sql(fetches)
    sp.read(url, table="keyless", **LOGIN)
    assert mariadb.sql(fetches) != fetched
    assert "`id` <" not in mariadb.log.read_text()[before:]
    assert sp.read(url, table="other.keyless", partitions=2, **LOGIN).count() == 2
    assert "`id` < 50" in mariadb.log.read_text()[before:]


def test_mysql_refusals_and_the_users_own_settings(mariadb):
    url = f"jdbc:mysql://{mariadb.address}/shop"
    with pytest.raises(sp.SourceError, match=r"'zoned' of .* has the zero date"):
        sp.read(url, query="SELECT zoned FROM zeros", **LOGIN)
    with pytest.raises(sp.SourceError, match=re.escape("Table 'shop.true1' doesn't exist")):
        sp.read(url, table="true1", properties={"tcpKeepAlive": "true", "initialTimeout": "1"}, **LOGIN)
    query = "SELECT zeros.*, flag, wide FROM zeros, odd WHERE flag = 9"
    properties = {"tinyInt1isBit": "true", "customSchema": "wide double"}
    rows = sp.read(f"{url}?zeroDateTimeBehavior=CONVERT_TO_NULL", query=query, properties=properties, **LOGIN)
    assert texts(rows) == [(None, None, "true", "1.0")]


def test_postgres_values(postgres):
    query = f"SELECT moment, moment::date AS day, moment AT TIME ZONE 'UTC' AS zoned FROM ({ROWS}) given"
    rows = sp.read(postgres.url, query=query, partition_column="zoned", partitions=2, **LOGIN)
    assert rows.dtypes == [("moment", "timestamp_ntz"), ("day", "date"), ("zoned", "timestamp")]
    assert texts(rows) == [(moment, moment[:10], moment) for moment in MOMENTS]
    query = """SELECT timetz '12:00+03' AS clock, NULL::time AS none, 12000::numeric(2,-3) AS thousands,
        ARRAY[1.00000000000000000000001, NULL] AS numbers, ARRAY[timestamp '2026-03-29 02:30'] AS moments"""
    (row,) = texts(rows := sp.read(postgres.url, query=query, **LOGIN))
    assert (*row[:2], Decimal(row[2])) == ("12:00:00+03", None, 12000)
    assert row[3:] == ("[1.00000000000000000000001, null]", "[2026-03-29 02:30:00]")
    assert dict(rows.dtypes)["none"] == "string"


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_a_table_that_changes_between_two_ranges_is_read_again(postgres, mariadb, monkeypatch, kind):
    server = postgres if kind == "postgresql" else mariadb
    url = postgres.url if kind == "postgresql" else f"jdbc:mysql://{mariadb.address}/shop"
    server.sql("""CREATE TABLE accounts (id int PRIMARY KEY, balance int, token uuid, place point);
        INSERT INTO accounts VALUES (1, 100, NULL, point(1, 2)), (99, 0, NULL, NULL)""")
    assert "in ranges of id" in sp.profile(url, sp.NullRatio("id"), table="accounts", **LOGIN).source.notes[0]
    copy = Run.copy

    def with_a_transfer_halfway(run, rows):
        monkeypatch.undo()
        first = copy(run, rows.where("id = 1"))
        server.sql("UPDATE accounts SET balance = 100 - balance")
        return copy(run, first.union(rows.where("id > 1")))

    monkeypatch.setattr(Run, "copy", with_a_transfer_halfway)
    assert texts(sp.read(url, table="accounts", **LOGIN).select("id", "balance")) == [("1", "0"), ("99", "100")]


def test_a_database_that_we_know_nothing_about(spark):
    query = "SELECT TIMESTAMP('2026-07-15 23:30:00.000001') AS moment FROM SYSIBM.SYSDUMMY1"
    rows = sp.read("jdbc:derby:memory:values;create=true", query=query)
    assert (rows.dtypes, texts(rows)) == ([("MOMENT", "timestamp_ntz")], [("2026-07-15 23:30:00.000001",)])


@pytest.mark.parametrize(
    ("dialect", "cases"),
    [
        (
            SQL_SERVER,
            [
                (T.TimestampNTZType(), "2026-03-29 02:30:00.997", "timestamp_ntz", "2026-03-29 02:30:00.997"),
                (T.TimestampNTZType(), "0001-01-01 00:00:00.1234560", "timestamp_ntz", "0001-01-01 00:00:00.123456"),
                (T.TimestampNTZType(), "2026-01-15 12:00:00.1234567", "string", "2026-01-15 12:00:00.1234567"),
                (T.TimestampNTZType(), "12:00:00.1234567", "string", "12:00:00.1234567"),
                (T.TimestampType(), "2026-01-15 12:00:00.0000000 +05:30", "timestamp", "2026-01-15 06:30:00"),
            ],
        ),
        (
            ORACLE,
            [
                (T.TimestampNTZType(), " 2026-03-29 02:30:00.000000000", "timestamp_ntz", "2026-03-29 02:30:00"),
                (T.TimestampType(), " 2026-03-29 02:30:00.123456000Z", "timestamp", "2026-03-29 02:30:00.123456"),
                (T.TimestampType(), " 2026-03-29 02:30:00.123456789Z", "string", " 2026-03-29 02:30:00.123456789Z"),
                (T.DecimalType(38, 10), "-.000000000001", "decimal(38,12)", "-0.000000000001"),
                (T.DecimalType(38, 10), "1.5E+30", "decimal(38,7)", f"15{0:029}.0000000"),
            ],
        ),
    ],
    ids=["SQL Server", "Oracle"],
)
def test_the_texts_that_other_databases_document(spark, dialect, cases):
    columns = [text_column(T.StructField(f"c{place}", case[0]), dialect) for place, case in enumerate(cases)]
    fetched = spark.range(1).selectExpr(*(f"'{case[1]}' AS c{place}" for place, case in enumerate(cases)))
    rows, notes = with_types(fetched, columns, "a table")
    assert [kind for _, kind in rows.dtypes] == [case[2] for case in cases]
    assert texts(rows) == [tuple(case[3] for case in cases)]
    assert notes == ["c2 is read as text, since Spark's timestamps would lose its last digits."]
