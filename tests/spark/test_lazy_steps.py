"""What steps copy, and when a job frees it."""

import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from helpers import ROOT

import spark_profiler as sp
from spark_profiler.engine import scratch


@pytest.fixture
def copies(monkeypatch):
    """The columns of each copy that is made, and in `.live` those that are not yet freed."""

    class Made(list):
        live = 0

    made, copy = Made(), scratch.materialise

    def recording(frame, place):
        result, free = copy(frame, place)
        made.append(frame.columns)
        made.live += 1

        def freeing():
            made.live -= 1
            free()

        return result, freeing

    monkeypatch.setattr(scratch, "materialise", recording)
    return made


@pytest.fixture
def ansi(spark):
    before = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", "true")
    yield
    spark.conf.set("spark.sql.ansi.enabled", before)


@pytest.mark.slow
def test_deterministic_steps_on_delta_copy_nothing_and_outlast_a_write(spark, tmp_path, copies, ansi):
    table = str(tmp_path / "t")
    spark.sql("FROM VALUES (1, '7'), (2, NULL), (3, 'x') t(id, qty) SELECT *").write.format("delta").save(table)
    filled = sp.fill_nulls(table, {"qty": "0"})
    typed, errors = sp.convert(filled, {"qty": "int"}, on_error="redirect")
    derived = sp.derive(typed, {"more": "qty + id"}).rows
    found = sp.exact_lookup(derived, table, "id", {"qty": "typed"}).matched
    both = sp.union(sp.split(found, {"some": "qty > 0"}))
    assert copies == []
    spark.sql(f"DELETE FROM delta.`{table}`").collect()
    assert sorted(map(tuple, both.collect())) == [(1, 7, 8, "7"), (2, 0, 2, None)]
    assert [row.id for row in errors.collect()] == [3]


def test_a_random_expression_is_copied_once_and_its_result_is_not(spark, copies, ansi):
    rows = sp.read(spark.range(100))
    random = sp.derive(rows, {"r": "uuid()"}).rows
    again = sp.fill_nulls(random, {"r": "none"})
    assert (len(copies), sorted(again.collect())) == (2, sorted(random.collect()))


def test_a_job_frees_a_result_after_its_last_reader(spark, tmp_path, monkeypatch, copies, ansi):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("id,qty\n1,\n2,5\n")
    Path("job.yaml").write_text("""
        steps:
        - {call: read, name: rows, source: a.csv}
        - {call: fill_nulls, name: first, source: rows, defaults: {qty: 0}}
        - {call: derive, name: lazy, source: first, columns: {more: qty + 1}}
        - {call: write, name: one, source: lazy, to: one.parquet}
        - {call: fill_nulls, name: second, source: rows, defaults: {qty: 9}}
    """)
    live = {}
    done = sp.run("job.yaml", keep=["second"], progress=lambda step, *_: live.setdefault(step, copies.live))
    assert (live["write one"], live["fill_nulls second"], copies.live) == (1, 0, 1)
    assert sorted(row.qty for row in done["second"].collect()) == [5, 9]
    with pytest.raises(sp.RequestError, match="choose from second"):
        done["first"]
    sp.release()
    assert copies.live == 0


@pytest.mark.slow
def test_the_customers_job_copies_its_table_twice(spark, tmp_path, copies, ansi):
    sp.run(ROOT / "conf/customers/job.yaml", {"lake": tmp_path}, keep=[])
    width = len((ROOT / "conf/customers/customers.csv").read_text().splitlines()[0].split(","))
    wide = [columns for columns in copies if f"c{width - 1}" in columns or "credit" in columns]
    assert (len(wide), copies.live) == (2, 0)


@pytest.mark.parametrize("form", ["path", "DataFrame"])
def test_parquet_on_one_machine_is_copied_as_files(spark, tmp_path, copies, form):
    path = tmp_path / "a=b c"
    table = spark.sql("VALUES (1, NULL, 'x/y%'), (2, 'b', NULL), (3, 'c', '07') AS t(id, name, part)")
    table.write.partitionBy("part").parquet(str(path))
    source = str(path) if form == "path" else spark.read.parquet(str(path)).select("part", "name")
    filled = sp.fill_nulls(source, {"name": "none"})
    shutil.rmtree(path)
    assert {(row.name, row.part) for row in filled.collect()} == {("none", "x/y%"), ("b", None), ("c", "07")}
    assert not copies

    (folder,) = {unquote(file).removeprefix("file://").split("/part=")[0] for file in filled.inputFiles()}
    sp.release()
    assert not Path(folder).exists()
    with pytest.raises(sp.ProfilerError, match="was released"):
        sp.profile(filled)


def test_a_few_columns_of_a_wide_table_are_copied_as_rows(spark, tmp_path, copies):
    spark.sql("SELECT 1 AS a, 2 AS b, 3 AS c").write.parquet(path := str(tmp_path / "wide"))
    assert sp.fill_nulls(spark.read.parquet(path).select("a"), {"a": 0}).collect() == [(1,)]
    assert len(copies) == 1


def test_no_expression_learns_of_the_copied_files(spark, tmp_path):
    spark.range(1, numPartitions=1).write.parquet(path := str(tmp_path / "orders"))
    for sql in ("input_file_name()", "_metadata.file_path"):
        assert f"{path}/part-" in sp.derive(path, {"file": sql}).rows.head().file
    with pytest.raises(sp.RequestError, match="_metadata"):
        sp.derive(sp.derive(path, {"next": "id + 1"}).rows, {"file": "_metadata.file_path"})


def test_a_copy_of_files_keeps_the_checksums_that_show_damage(spark, tmp_path):
    spark.range(0, 1000, 1, 1).write.parquet(str(tmp_path / "t"), compression="none")
    (file,) = (tmp_path / "t").glob("*.parquet")
    file.write_bytes(file.read_bytes().replace((400).to_bytes(8, "little"), (401).to_bytes(8, "little"), 1))
    with pytest.raises(Exception, match="Checksum error"):
        sp.fill_nulls(tmp_path / "t", {"id": 0}).collect()


def test_a_step_keeps_the_timestamps_of_partitions_after_the_time_zone_has_changed(spark, configure, tmp_path):
    configure("spark.sql.session.timeZone", "UTC")
    spark.sql("SELECT 1 AS id, timestamp_seconds(60) AS at").write.partitionBy("at").parquet(str(tmp_path / "t"))
    table = sp.read(tmp_path / "t")
    configure("spark.sql.session.timeZone", "Asia/Tokyo")
    assert sp.fill_nulls(table, {"id": 0}).selectExpr("unix_seconds(at)").first()[0] == 60
