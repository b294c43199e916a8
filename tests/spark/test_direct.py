"""The direct route gives what the DataFrame route gives, or it is not taken."""

import datetime as dt
import io
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from both_routes import both, figures, write
from helpers import count_jobs, listed
from rich.console import Console

import spark_profiler as sp
from spark_profiler.engine.access import SCHEMES
from spark_profiler.profiling import scanning
from spark_profiler.reports.terminal import summary
from spark_profiler.sources.direct import tasks

ROWS = 12_000  # enough to overflow, and to be read as a dictionary

TYPED = [
    "id % 3 = 0 AS flag",
    "tinyint(id % 200 - 100) AS tiny",
    "smallint(id - 6000) AS small",
    "int(id * 7 % 13) AS `a b.c`",
    "9223372036854775807 - id AS big",
    "float(array(double('nan'), double('-inf'), -0.0D, 0.1D, id / 7)[int(id % 5)]) AS single",
    "if(id % 9 = 0, double('nan'), id / 3D - 99) AS `double`",
    "CAST(id / 8 - 70 AS decimal(9, 3)) AS cents",
    "CAST(id * 1234567.891 AS decimal(18, 3)) AS long_decimal",
    "CAST(concat(id - 5000, '123456789012345678901.5') AS decimal(38, 4)) AS wide",
    "date_add(DATE '0001-01-01', int(id * 300)) AS day",
    "timestamp_micros((id - 6000) * 9876543219876) AS moment",
    "to_timestamp_ntz(concat('2026-03-29 02:30:', format_string('%02d', id % 60))) AS wall",
    "array('', ' ', 'N/A', 'é', string(X'FF'))[int(id % 5)] AS few",
    "concat('ORD-', id) AS code",
    "binary(repeat('x', int(id % 3))) AS bytes",
]


def delta(spark, path, rows, *partitions, **properties):
    options = {f"delta.{name.replace('_', '.')}": value for name, value in properties.items()}
    rows.write.format("delta").options(**options).partitionBy(*partitions).save(str(path))
    return f"delta.`{path}`"


@pytest.mark.parametrize("timestamps", ["INT96", "TIMESTAMP_MILLIS"])
@pytest.mark.slow
def test_every_plain_type_as_spark_writes_it(spark, configure, tmp_path, timestamps):
    configure("spark.sql.parquet.outputTimestampType", timestamps)
    configure("spark.sql.parquet.writeLegacyFormat", str(timestamps == "INT96"))
    configure("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED")
    configure("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED")
    configure("spark.sql.session.timeZone", "Europe/Berlin")
    rows = spark.range(0, ROWS, 1, 2).selectExpr(*TYPED)
    rows.union(spark.range(1).selectExpr(*["NULL"] * len(TYPED))).write.parquet(str(tmp_path / "t"))
    profile = both(spark, tmp_path / "t")
    assert (profile.row_count, profile["day"].minimum, profile["few"].distinct_count) == (ROWS + 1, dt.date.min, 5)


def test_what_pyarrow_and_pandas_write(spark, tmp_path):
    numbers = np.arange(ROWS)
    words = pa.array(["b", None, "a", "unused"]).take(numbers % 3)
    table = pa.table(
        {
            "unsigned": pa.array(2**32 - 1 - numbers, pa.uint32()),
            "ordered": pa.DictionaryArray.from_arrays(pa.array(numbers % 2, pa.int8()), ["y", "x", "z"], ordered=True),
            "large": words.cast(pa.large_string()),
            "seconds": pa.array(numbers * 86_400, pa.timestamp("s", "Asia/Tokyo")),
            "naive": pa.array(numbers, pa.timestamp("us")),
            "money": pa.array([Decimal(int(n)) / 100 for n in numbers], pa.decimal128(7, 2)),
            "a": [{"b": 1}] * ROWS,
            "a.b": numbers % 7,
        }
    )
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=5000)
    pq.write_table(table, tmp_path / "b.parquet", use_dictionary=False, data_page_version="2.0", compression="zstd")
    pq.write_table(table[:0], tmp_path / "c.parquet")
    flat = [(name,) for name in table.column_names if name != "a"]
    asked = [kind(name) for name in flat for kind in (sp.NullRatio, sp.ValueDistribution)]
    assert listed(both(spark, tmp_path, asked, by="large")["ordered"]) == {"x": ROWS, "y": ROWS}
    assert both(spark, tmp_path, sp.NullRatio())["a"].null_count == 0


def test_tasks_share_row_groups_and_columns_and_merge_in_two_steps(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "_COLUMNS_PER_TASK", 2)
    monkeypatch.setattr(tasks, "_MOST_BYTES", 20_000)
    monkeypatch.setattr(tasks, "_LEAST_BYTES", 1)
    monkeypatch.setattr(scanning, "_FAN_IN", 4)
    monkeypatch.setattr(scanning, "is_local", lambda _: False)
    numbers = np.arange(ROWS)
    columns = {"n": numbers, "g": numbers % 2, "text": [f"A{n}" for n in numbers], "half": numbers // 2}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", row_group_size=777)
    profile = both(spark, tmp_path, by="g")
    assert (profile["n"].mean, profile.groups[1].row_count) == ((ROWS - 1) / 2, ROWS // 2)


def test_partitions_and_a_column_that_only_some_files_have(spark, tmp_path):
    root = tmp_path / "a b%20ü"
    write(root / "city=São Paulo%2F%25/day=2026-01-31/n=-1/zip=007", x=[1, 2], city=["stale", "stale"])
    write(root / "city=__HIVE_DEFAULT_PARTITION__/day=2026-02-01/n=2/zip=7", x=[3], added=["new"])
    profile = both(spark, root, by="n")
    assert (listed(profile["city"]), profile["added"].null_count) == ({"São Paulo/%": 2}, 2)
    assert listed(profile["zip"]) == {"007": 2, "7": 1}
    both(spark, root / "*" / "day=2026-01-*" / "*" / "*" / "*.parquet")


@pytest.mark.parametrize(
    ("folders", "reason"), [(("t=2026-01-01 10%3A00%3A00",), "only Spark reads"), (("c=S%C3%A3o",), "escape")]
)
def test_partition_values_with_several_readings(spark, tmp_path, folders, reason):
    write(tmp_path.joinpath(*folders), x=[1])
    both(spark, tmp_path, route=reason)


def test_partitions_under_paths_that_spark_spells_otherwise(spark, tmp_path):
    write(tmp_path / "real/t/k=1", x=[1])
    write(tmp_path / "t/k=2", x=[2])
    (tmp_path / "link").symlink_to(tmp_path / "real/t")
    assert both(spark, tmp_path / "link/../t", sp.Statistics())["k"].maximum == 1

    rows = spark.readStream.schema("x long, k int").parquet(str(tmp_path / "t"))
    sink = rows.writeStream.partitionBy("k").option("checkpointLocation", str(tmp_path / "progress"))
    sink.trigger(availableNow=True).start(str(tmp_path / "sink")).awaitTermination()
    (tmp_path / "real/deeper").symlink_to(tmp_path / "sink")
    assert both(spark, tmp_path / "real/deeper", sp.Statistics(), route="not under")["k"].maximum == 2


def test_one_odd_file_among_good_ones(spark, configure, tmp_path):
    configure("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    configure("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
    write(tmp_path / "t", day=[dt.date(2026, 1, 1)])
    old = spark.sql("SELECT DATE '1000-01-01' AS day, TIMESTAMP '1753-01-01 00:00:00' AS at")
    old.write.mode("append").parquet(str(tmp_path / "t"))
    assert both(spark, tmp_path / "t", sp.Statistics("day"), route="calendar")["day"].minimum == dt.date(1000, 1, 1)
    both(spark, tmp_path / "t", sp.Statistics("at"), route="calendar")


def test_odd_columns_go_through_spark_beside_the_others(spark, configure, tmp_path):
    """The footer gives one of them away at once, and only the rows of a later file the other."""
    configure("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")
    numbers = np.arange(ROWS)
    for name, day in (("a", dt.date(2026, 1, 1)), ("b", dt.date(1000, 1, 1))):
        fine = pa.array(numbers * 1000, pa.timestamp("ns"))
        write(tmp_path / "t", name, fine=fine, n=numbers, g=numbers % 2, s=[{"day": day, "k": 1}] * ROWS)
    route = "mixed, since the column 'fine' has timestamp[ns] in a file where the table has timestamp_ntz"
    profile = both(spark, tmp_path / "t", route=f"{route}, so Spark read 2 such columns", by="g", where="n > 9")
    assert (profile.row_count, profile["s.day"].minimum.year, profile.run.scans) == (2 * ROWS - 20, 1000, 2)

    profile.write(tmp_path / "p.json")
    assert sp.load(tmp_path / "p.json").route == profile.route
    assert "Route: mixed, since the column" in profile.to_html()
    Console(file=(terminal := io.StringIO()), width=500).print(summary(profile.run))
    assert f"Route: {profile.route}." in terminal.getvalue()
    assert sp.profile(tmp_path / "t", sp.NullRatio("n"), by="s.day").route.name == "dataframe"


def test_a_column_that_is_odd_in_one_small_file_costs_only_that_file(spark, configure, tmp_path):
    configure("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")
    write(tmp_path, "a", n=[1, 2], day=[dt.date(1000, 1, 1)] * 2)
    write(tmp_path, "b", n=np.arange(ROWS), day=[dt.date(2026, 1, 1)] * ROWS)
    profile = both(spark, tmp_path, route="so Spark read 1 of 2 files", where="n > 1")
    assert (profile.route.name, profile.row_count, profile["day"].minimum.year) == ("mixed", ROWS - 1, 1000)


def test_int96_of_other_writers(spark, tmp_path):
    table = pa.table({"at": [dt.datetime(1965, 6, 1, 12, 30, tzinfo=dt.UTC)]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    assert both(spark, tmp_path, route="INT96")["at"].minimum.year == 1965


def test_files_whose_structs_differ_only_in_name_are_merged(spark, tmp_path):
    write(tmp_path, "a", id=[1], one=[{"x": 1}])
    write(tmp_path, "b", id=[2], two=[{"x": 1}])
    assert sp.read(tmp_path).columns == ["id", "one", "two"]


@pytest.mark.slow
def test_a_file_that_spells_a_name_otherwise(spark, tmp_path):
    write(tmp_path / "t", "a", name=["a"])
    write(tmp_path / "t", "b", NAME=["b"])
    spark.sql(f"CONVERT TO DELTA parquet.`{tmp_path / 't'}` NO STATISTICS").collect()
    assert listed(both(spark, tmp_path / "t", route="spells").columns[0]) == {"a": 1, "b": 1}


@pytest.mark.slow
def test_delta_through_checkpoints_deletes_and_time_travel(spark, tmp_path):
    rows = spark.range(0, 40, 1, 1).selectExpr(
        "id", "array('a b', 'x=%/é', NULL)[int(id % 3)] AS kind", "date_add(DATE '2026-01-01', int(id % 2)) AS day"
    )
    name = delta(spark, tmp_path / "t", rows, "kind", "day", checkpointInterval="2", randomizeFilePrefixes="true")
    spark.sql(f"DELETE FROM {name} WHERE id < 5").collect()
    spark.sql(f"ALTER TABLE {name} ADD COLUMN late string").collect()
    spark.sql(f"UPDATE {name} SET late = 'x' WHERE id = 7").collect()
    assert list((tmp_path / "t/_delta_log").glob("*.checkpoint.parquet"))
    profile = both(spark, tmp_path / "t")
    assert (profile.row_count, profile.source.version, profile["late"].null_count) == (35, 3, 34)
    assert profile.source.table_id == spark.sql(f"DESCRIBE DETAIL {name}").first().id
    assert both(spark, tmp_path / "t", sp.NullRatio(), version=0).row_count == 40
    assert both(spark, tmp_path / "t", sp.NullRatio(), where="id < 9 AND kind = 'a b'").row_count == 1


@pytest.mark.slow
def test_delta_with_mapped_columns_and_deletion_vectors(spark, tmp_path):
    rows = spark.range(0, 20, 1, 1).selectExpr("id AS a", "-id AS b", "id % 2 AS part")
    name = delta(spark, tmp_path / "t", rows, "part", enableDeletionVectors="true", columnMapping_mode="name")
    for change in ("DROP COLUMN a", "RENAME COLUMN b TO a", "ADD COLUMN b bigint", "RENAME COLUMN part TO p"):
        spark.sql(f"ALTER TABLE {name} {change}").collect()
    profile = both(spark, tmp_path / "t")
    assert (profile["a"].minimum, profile["b"].null_count, profile["p"].mean) == (-19, 20, 0.5)
    spark.sql(f"DELETE FROM {name} WHERE a = -3").collect()
    assert both(spark, tmp_path / "t", sp.NullRatio()).row_count == 19


def test_what_only_spark_may_read(spark, configure, tmp_path):
    spark.sql(f"CREATE TABLE padded (c char(4), v varchar(4)) USING delta LOCATION '{tmp_path / 't'}'").collect()
    spark.sql("INSERT INTO padded VALUES ('a', 'b')").collect()
    assert sp.profile(tmp_path / "t", sp.LengthDistribution("v")).route.name == "direct"
    assert "'c'" in sp.profile(tmp_path / "t", sp.LengthDistribution("c")).route.reason
    assert both(spark, "padded", sp.LengthDistribution(), route="Spark read that").row_count == 1
    spark.sql("DROP TABLE padded").collect()
    configure(SCHEMES, "none")
    assert SCHEMES in sp.profile(tmp_path / "t", sp.NullRatio("v")).route.reason


@pytest.mark.skipif(pa.__version__ < "15", reason="pyarrow 14 does not verify checksums")
def test_a_file_that_pyarrow_cannot_read_is_left_to_spark(spark, tmp_path):
    spark.range(0, 50_000, 1, 1).selectExpr("xxhash64(id) AS n").write.parquet(str(tmp_path / "t"))
    (file,) = (tmp_path / "t").glob("*.parquet")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    with pytest.raises(sp.ProfilerError, match="Checksum"):
        sp.profile(file)


@pytest.mark.slow
def test_histories_and_mergeable_profiles_take_the_route_too(spark, configure, tmp_path):
    path, history = tmp_path / "a b%", sp.History(tmp_path / "history")
    rows = spark.range(0, 2 * ROWS, 1, 1).selectExpr("concat('A-', id) AS code", "int(id % 3) AS n", "id % 2 AS p")

    def assert_updated(files_read):
        profile = history.update(str(path))
        theirs = sp.profile(sp.read(str(path)).coalesce(1))
        assert (str(profile.route), profile.update.files_read) == ("direct", files_read)
        assert (profile.row_count, profile["n"], profile["p"]) == (theirs.row_count, theirs["n"], theirs["p"])
        assert profile["code"].pattern.patterns == theirs["code"].pattern.patterns

    table = delta(spark, path, rows, "p")
    assert_updated(2)
    spark.sql(f"INSERT INTO {table} VALUES ('A-1', 7, NULL)")
    assert_updated(1)
    spark.sql(f"DELETE FROM {table} WHERE code = 'A-2'")
    assert_updated(1)

    kept = sp.profile(str(path), mergeable=True)
    assert (kept.route.name, figures(kept)) == ("direct", figures(sp.profile(sp.read(str(path)).coalesce(1))))

    old = write(tmp_path / "old", day=[dt.date(1, 1, 1)]).parent
    configure("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")
    for profile in (history.update(str(old)), sp.profile(str(old), mergeable=True)):
        assert ("calendar" in profile.route.reason, profile["day"].minimum) == (True, dt.date.min)


def test_a_small_table_takes_one_job_and_a_divided_one_two(spark, tmp_path, monkeypatch):
    files = [write(tmp_path, str(n), x=[n]) for n in range(3)]
    jobs, profile = count_jobs(spark, lambda: sp.profile(tmp_path))
    assert (jobs, profile.row_count) == (1, len(files))
    monkeypatch.setattr(tasks, "_LEAST_BYTES", 1)
    jobs, divided = count_jobs(spark, lambda: sp.profile(tmp_path))
    assert (jobs, divided.columns) == (2, profile.columns)
    profile.write(tmp_path.with_suffix(".json"))
    assert sp.load(tmp_path.with_suffix(".json")).route == profile.route
