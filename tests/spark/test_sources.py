import time
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import listed

import spark_profiler as sp
from spark_profiler.engine.storage import SparkStorage
from spark_profiler.sources.locate import locate
from spark_profiler.sources.source import source_of


@pytest.fixture(scope="module")
def rows(spark):
    return spark.createDataFrame([(1, "a", "x"), (2, None, "x"), (3, "c", "y")], "id int, name string, part string")


@pytest.fixture(scope="module")
def history(spark, rows, tmp_path_factory):
    """A Delta table whose folder holds a deleted row, and the time between its two versions."""
    path = tmp_path_factory.mktemp("lake") / "it's `odd` table"
    rows.write.format("delta").partitionBy("part").save(str(path))
    time.sleep(0.05)
    between = datetime.now(UTC)
    rows.where("id > 1").write.format("delta").mode("overwrite").save(str(path))
    return path, between


@pytest.mark.parametrize("kind", ["parquet", "orc", "json", "csv"])
@pytest.mark.slow
def test_partitioned_folders_give_the_dataframes_figures(rows, tmp_path, kind):
    path = tmp_path / "t [1] é"
    rows.write.format(kind).option("header", True).partitionBy("part").save(str(path))
    profile = sp.profile(path)
    assert (profile.source.format, profile.source.table.name) == (kind, "t [1] é")
    expected = sp.profile(rows.withColumn("id", rows.id.cast("bigint" if kind == "json" else "int")))
    assert [column.results for column in profile] == [column.results for column in expected]


def test_delta_versions(history):
    path, between = history
    for options, expected in (({}, (1, 2)), ({"version": 0}, (0, 3)), ({"timestamp": between}, (0, 3))):
        profile = sp.profile(path, sp.NullRatio(), **options)
        assert (profile.source.version, profile.row_count) == expected
    assert profile.source.table_id
    for options, message in (({"version": 7}, "newest is 1"), ({"timestamp": "2001-01-01"}, "history starts")):
        with pytest.raises(sp.SourceError, match=message):
            sp.profile(path, **options)
    with pytest.raises(sp.RequestError, match="not a time"):
        sp.profile(path, timestamp="last week")


def test_delta_is_never_read_as_parquet(spark, history):
    path, _ = history
    parts = [path / "part=x", next(path.glob("part=x/*.parquet")), f"{path}/*/*.parquet", path.parent]
    for part in parts:
        with pytest.raises(sp.SourceError, match="Delta table"):
            sp.profile(part)
        with pytest.raises(sp.SourceError, match="Delta table"):
            locate(SparkStorage(spark), f"file:{part}", None)
    with pytest.raises(sp.SourceError, match="is a Delta table"):
        sp.profile(path, format="parquet")
    assert locate(SparkStorage(spark), f"file:{path}", None).format == "delta"


def test_deletion_vectors_and_renamed_columns(spark):
    properties = "'delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name'"
    spark.sql(f"CREATE TABLE mapped USING delta TBLPROPERTIES ({properties}) AS SELECT id AS `my id` FROM range(9)")
    spark.sql("DELETE FROM mapped WHERE `my id` > 4")
    profile = sp.profile("default.mapped")
    assert (profile.source.version, profile.row_count, profile["my id"].maximum) == (1, 5, 4)


def test_views_and_plain_tables(spark, rows, tmp_path, monkeypatch):
    rows.createOrReplaceTempView("a_view")
    rows.write.saveAsTable("plain")
    assert sp.profile("a_view").row_count == sp.profile("spark_catalog.default.plain").row_count == 3
    with pytest.raises(sp.RequestError, match="leave out version"):
        sp.profile("plain", version=0)
    monkeypatch.chdir(tmp_path)
    rows.limit(1).write.parquet(str(tmp_path / "plain"))
    assert sp.profile("plain").row_count == 1  # an existing path wins


def test_a_column_of_only_some_files_is_profiled(spark, tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"a": [2], "b": ["new"]}), tmp_path / "1.parquet")
    assert sp.profile(tmp_path)["b"].null_ratio == 0.5
    assert sp.profile(f"{tmp_path}/1*.parquet").row_count == 1


def test_a_folder_of_different_tables_is_refused(spark, tmp_path):
    pq.write_table(pa.table({"id": [1], "name": ["x"], "city": ["y"]}), tmp_path / "customers.parquet")
    pq.write_table(pa.table({"id": [1], "total": [2], "tax": [3]}), tmp_path / "orders.parquet")
    with pytest.raises(sp.SourceError, match="few columns in common"):
        sp.profile(tmp_path)


def test_two_tables_that_share_most_columns_are_refused_unless_a_pattern_joins_them(spark, tmp_path):
    for name, own in (("customers", "email"), ("suppliers", "phone")):
        pq.write_table(pa.table({"id": [1], "name": ["a"], "city": ["b"], own: ["c"]}), tmp_path / f"{name}.parquet")
    with pytest.raises(sp.SourceError, match="differ in their names and their columns"):
        sp.read(tmp_path)
    assert sp.read(f"{tmp_path}/*").count() == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_a_dataframes_files_show_a_write_that_changes_no_count(spark, tmp_path, kind):
    spark.range(0, 3, 1, 1).write.format(kind).save(path := str(tmp_path / "t"))
    source = source_of(spark.read.format(kind).load(path)).with_files_digest().where("id > 0")
    assert not source.has_changed_since(source.info)
    spark.range(5, 8, 1, 1).write.format(kind).mode("overwrite").save(path)
    assert source.has_changed_since(source.info)


def test_a_glob_reads_the_files_that_it_names(rows, tmp_path):
    rows.write.partitionBy("part").parquet(str(tmp_path / "t"))
    assert listed(sp.profile(f"{tmp_path}/t/*/*.parquet")["part"]) == {"x": 2, "y": 1}
    assert sp.profile(f"{tmp_path}/**/*.parquet").row_count == 3


def test_a_european_csv(spark, tmp_path):
    text = "Umsätze für März\r\n\r\nOrt;Betrag;Zeit\r\nKöln;1.234,50;31.03.2026 08:00\r\nMünchen;-2,25;\r\n"
    (tmp_path / "t.csv").write_bytes(text.encode("cp1252"))
    profile = sp.profile(tmp_path / "t.csv", where="Betrag > 0")
    assert listed(profile["Ort"]) == {"Köln": 1}
    assert (profile["Betrag"].maximum, profile["Zeit"].minimum) == (Decimal("1234.50"), datetime(2026, 3, 31, 8))


@pytest.mark.parametrize(
    "content", ['\ufeff{"a": 1}\r\n\r\n{"a": 3, "b": {"c": "x"}}', '[\n {"a": 1},\n {"a": 3, "b": {"c": "x"}}\n]\n']
)
def test_json(spark, tmp_path, content):
    (tmp_path / "t.json").write_text(content)
    profile = sp.profile(tmp_path / "t.json")
    assert (profile.row_count, profile["a"].mean, profile["b.c"].null_count) == (2, 2, 1)


def test_json_with_empty_text_among_numbers(spark, tmp_path):
    (tmp_path / "t.jsonl").write_text('{"a": 1, "b": NaN}\n{"a": "", "b": 2}\n')
    profile = sp.profile(tmp_path / "t.jsonl")
    assert (listed(profile["a"]), profile["b"].nulls.nan_count) == ({"1": 1, "": 1}, 1)


def test_partition_values_keep_their_zeros_and_stray_files_are_refused(spark, tmp_path):
    for folder in ("zip=007/n=1", "zip=7/n=2"):
        (tmp_path / folder).mkdir(parents=True)
        pq.write_table(pa.table({"a": [1]}), tmp_path / folder / "0.parquet")
    profile = sp.profile(tmp_path)
    assert (listed(profile["zip"]), profile["n"].maximum) == ({"007": 1, "7": 1}, 2)
    pq.write_table(pa.table({"a": [1]}), tmp_path / "0.parquet")
    with pytest.raises(sp.SourceError, match="not partitioned alike"):
        sp.profile(tmp_path)


def test_a_csv_that_spark_wrote(spark, tmp_path):
    values = ['say "hi"', r"C:\new\table", r'a "\" b, c']
    spark.createDataFrame(enumerate(values), "a int, A_ string").coalesce(1).write.csv(str(tmp_path / "t"), header=True)
    assert set(listed(sp.profile(tmp_path / "t")["A_"])) == set(values)


def test_a_csv_column_with_anothers_name(spark, tmp_path):
    (tmp_path / "t.csv").write_text("id,id\n1,2\n")
    assert sp.profile(tmp_path / "t.csv", sp.Statistics("id (2)"))["id (2)"].minimum == 2


def damaged_parquet(path):
    pq.write_table(pa.table({"a": list(map(str, range(9000)))}), path)
    content = path.read_bytes()
    path.write_bytes(content[:200] + b"\xff" * 4000 + content[4200:])


BAD_SOURCES = {
    "missing.parquet": (lambda path: None, "does not exist"),
    "text.parquet": (lambda path: path.write_text("a,b\n1,2\n"), r"text\.parquet is corrupt"),
    "damaged.parquet": (damaged_parquet, r"damaged\.parquet is corrupt"),
    "text.orc": (lambda path: path.write_text("a,b\n1,2\n"), "corrupt"),
    "broken.jsonl": (lambda path: path.write_text('{"a": 1}\n{"a": \n{"a": 3}\n'), "one JSON object per line"),
    "joined.jsonl": (lambda path: path.write_text('{"a": 1}\n{"a": 2}{"a": 3}\n'), "one JSON object per line"),
    "arrays.json": (lambda path: path.write_text('[\n{"a": 1}]\n[{"a": 3}]\n'), "one JSON object per line"),
    "cases.jsonl": (lambda path: path.write_text('{"Mail": 1}\n{"mail": 2}\n'), "both the keys"),
    "ragged.csv": (lambda path: path.write_text("a,b\n1,2\n3\n4,5\n"), "Line 3 .* 1 fields"),
    "book.docx": (lambda path: path.write_bytes(b"PK\3\4"), "pass format"),
    "empty": (lambda path: path.mkdir(), "no data files"),
}


@pytest.mark.parametrize("name", BAD_SOURCES)
@pytest.mark.slow
def test_a_bad_source_gets_one_line(spark, configure, tmp_path, name):
    configure("spark.sql.files.ignoreCorruptFiles", "true")  # no file may be skipped, whatever the session says
    make, message = BAD_SOURCES[name]
    make(tmp_path / name)
    with pytest.raises(sp.SourceError, match=message) as refusal:
        sp.profile(tmp_path / name)
    assert "\n" not in str(refusal.value)


def test_other_bad_sources(spark, tmp_path):
    (tmp_path / "2026").mkdir()
    pq.write_table(pa.table({"a": [1]}), tmp_path / "2026" / "0.parquet")
    pq.write_table(pa.table({"a": ["x"]}), tmp_path / "2026" / "1.parquet")
    bad = {"no_such_table": "No file, folder or table", tmp_path: "not a partition", tmp_path / "2026": "disagree"}
    for source, message in bad.items():
        with pytest.raises(sp.SourceError, match=message):
            sp.profile(source)
    with pytest.raises(sp.SourceError, match="not a source"):
        sp.profile(pa.table({"a": [1]}))
