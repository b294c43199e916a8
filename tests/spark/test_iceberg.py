"""Iceberg tables in the real runtime. That needs a Spark of its own, so this file is run by itself, on Spark 3.5."""

import json
from datetime import UTC, datetime

import pytest
from sparks import IS_SPARK_3, QUICK_COMPILER
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.engine.jars import DELTA, Jars, Library
from spark_profiler.engine.session import active_session, get_session
from spark_profiler.sources.iceberg import IcebergSource

ICEBERG = Library("Iceberg", "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.1")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not IS_SPARK_3, reason="the runtime is that for Spark 3.5")]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    assert not active_session(), "jars cannot be added to a running Spark, so run this file by itself"
    settings = {
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(tmp_path_factory.mktemp("iceberg")),
        "spark.sql.shuffle.partitions": "1",
        "spark.driver.defaultJavaOptions": QUICK_COMPILER,
    }
    return get_session(Jars((DELTA, ICEBERG)), settings)


@pytest.fixture
def table(spark, request):
    name = f"ice.db.{request.node.originalname}"
    spark.sql(f"CREATE OR REPLACE TABLE {name} (id int, city string) USING iceberg")
    return name


def insert(spark, table, values="(1, 'Oslo'), (2, NULL)"):
    """Returns the id of the new snapshot."""
    spark.sql(f"INSERT INTO {table} SELECT /*+ COALESCE(1) */ * FROM VALUES {values}")
    return spark.table(f"{table}.refs").where("name = 'main'").head().snapshot_id


def ids(rows):
    return sorted(row.id for row in rows.collect())


def test_later_writes_change_neither_the_rows_nor_a_drill_down(spark, table, tmp_path):
    first = insert(spark, table)
    rows, profile = sp.read(table), sp.profile(table, sp.NullRatio())
    assert (profile.source.format, profile.source.version, profile.row_count) == ("iceberg", first, 2)
    assert "ExistingRDD" not in rows._jdf.queryExecution().toString(), "a snapshot needs no copy"
    (tmp_path / "profile.json").write_text(profile.to_json())
    spark.sql(f"INSERT OVERWRITE {table} VALUES (7, 'Oslo'), (8, NULL)")
    assert (ids(rows), ids(sp.read(table))) == ([1, 2], [7, 8])
    for one in (profile, sp.load(tmp_path / "profile.json")):
        assert ids(one.rows(one["city"].nulls)) == [2]
    spark.sql(f"DROP TABLE {table}")
    spark.sql(f"CREATE TABLE {table} USING iceberg AS SELECT 9 AS id, string(NULL) AS city")
    with pytest.raises(sp.SourceError, match="made anew"):
        one.rows(one["city"].nulls)


def test_freshness_goes_by_the_last_snapshot_that_changed_rows(spark, table):
    def age():
        (outcome,) = sp.check(table, sp.expect.Freshness(max="1 hour"), keep_rows=False, at=now)
        return outcome.figure

    insert(spark, table)
    spark.sql(f"INSERT INTO {table} SELECT * FROM {table} WHERE id < 0")
    now, first = datetime.now(UTC), spark.sql(f"SELECT unix_micros(min(committed_at)) FROM {table}.snapshots").head()[0]
    assert age() == pytest.approx((now.timestamp() - first / 1e6) / 3600, abs=1e-6)


def test_a_version_or_a_time_picks_a_snapshot_in_the_api_the_command_and_a_job(spark, table, tmp_path):
    first = insert(spark, table)
    (then,) = spark.sql("SELECT string(current_timestamp())").head()
    insert(spark, table, "(3, 'Rome')")
    assert ids(sp.read(table, version=first)) == ids(sp.read(table, timestamp=then)) == [1, 2]
    for options, message in (
        ({"version": 5}, "has no snapshot 5"),
        ({"timestamp": "2001-01-01"}, "no version as old as"),
        ({"timestamp": "soon"}, "not a time"),
        ({"delimiter": ";"}, "read as iceberg, so leave out delimiter"),
    ):
        with pytest.raises(sp.UsageError, match=message):
            sp.read(table, **options)

    done = CliRunner().invoke(app, ["profile", table, f"--version={first}", "--json", str(tmp_path / "profile.json")])
    assert done.exit_code == 0, done.output
    assert sp.load(tmp_path / "profile.json").row_count == 2
    steps = [
        {"call": "read", "name": "old", "source": table, "options": {"version": first}},
        {"call": "write", "source": "old", "to": str(tmp_path / "copy.parquet")},
    ]
    (tmp_path / "job.yaml").write_text(json.dumps({"steps": steps}))
    done = CliRunner().invoke(app, ["run", str(tmp_path / "job.yaml")])
    assert done.exit_code == 0, done.output
    assert ids(sp.read(tmp_path / "copy.parquet")) == [1, 2]


def test_an_empty_table_stays_empty_for_its_reader(spark, table):
    rows, profile = sp.read(table), sp.profile(table, sp.NullRatio())
    insert(spark, table)
    assert (rows.columns, ids(rows), profile.row_count, profile.source.version) == (["id", "city"], [], 0, None)


def test_an_altered_table_shows_todays_columns(spark, table):
    first = insert(spark, table)
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('owner-team' = 'sales')")
    assert sp.profile(table, sp.NullRatio()).source.version == first
    spark.sql(f"ALTER TABLE {table} DROP COLUMN city")
    assert sp.read(table).columns == ["id"]
    spark.sql(f"ALTER TABLE {table} ADD COLUMN city string")
    profile = sp.profile(table, sp.NullRatio())
    assert (profile["city"].null_count, profile.source.version) == (2, None)
    assert "altered" in profile.source.notes[0]


def test_each_kind_of_name_gives_the_rows_that_spark_means(spark, table):
    first = insert(spark, table)
    second = insert(spark, table, "(3, 'Rome')")
    assert ids(sp.read(f"{table}.snapshot_id_{first}")) == [1, 2]
    assert sp.read(f"{table}.snapshots").count() == 2
    spark.sql("USE ice.db")
    try:
        assert sp.profile(table.rpartition(".")[2], sp.NullRatio()).source.version == second
    finally:
        spark.sql("USE spark_catalog.default")


def test_a_history_follows_the_snapshots(spark, table, tmp_path):
    history, first = sp.History(tmp_path), insert(spark, table)
    before = history.update(table, sp.NullRatio())
    assert not history.update(table, sp.NullRatio()).update.is_new
    second = insert(spark, table, "(3, NULL)")
    after = history.update(table, sp.NullRatio())
    assert [(one.source.version, one["city"].null_count) for one in history.profiles(table)] == [
        (first, 1),
        (second, 2),
    ]
    assert IcebergSource.has_only_grown(spark, before.source, after.source)
    spark.sql(f"DELETE FROM {table} WHERE id = 3")
    assert not IcebergSource.has_only_grown(spark, before.source, sp.profile(table, sp.NullRatio()).source)


def test_this_spark_lacks_avro_and_says_how_to_get_it(spark, tmp_path):
    (tmp_path / "a.avro").write_bytes(b'Obj\1\2\26avro.schema\14"long"\0' + bytes(16))
    with pytest.raises(sp.SetupError, match=r"needs Avro.*--packages org\.apache\.spark:spark-avro_2\.12:3\.5"):
        sp.read(tmp_path / "a.avro")
