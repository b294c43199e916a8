"""What CSV holds, and what an overwrite keeps."""

import csv
import stat

import pytest
from delta import DeltaTable
from formula_texts import HARMLESS, RUNNABLE_TEXTS
from pyspark.sql.types import StructType
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.engine.formulas import FOR_SPREADSHEET
from spark_profiler.engine.run import Run
from spark_profiler.sinks.rows import RowSink

NULLS = (None, None)


def cells(file):
    with file.open(newline="", encoding="utf-8") as lines:
        return list(csv.reader(lines))


def command(line):
    done = CliRunner().invoke(app, line.split())
    assert done.exit_code == 0, done.stderr
    return done.stderr


@pytest.fixture(autouse=True)
def in_a_folder(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_only_formulas_are_guarded_and_they_are_counted(spark, tmp_path):
    rows = spark.createDataFrame(list(enumerate(RUNNABLE_TEXTS + HARMLESS)), "id int, text string")
    with pytest.warns(sp.ProfilerWarning, match=f" {len(RUNNABLE_TEXTS)} cells"):
        sp.write(rows, "a.csv")
    written = sorted(cells(tmp_path / "a.csv")[1:], key=lambda row: int(row[0]))
    assert [text for _, text in written] == [f"'{text}" for text in RUNNABLE_TEXTS] + HARMLESS


def test_the_guard_has_a_switch_but_a_review_keeps_all_of_it(spark, tmp_path):
    (tmp_path / "in.csv").write_text("id,=h\n1,=1+1\n")
    assert "apostrophe" not in command("union in.csv --out off.csv --no-guard-formulas")
    assert "2 cells" in command("union in.csv --out on.csv")
    assert [cells(tmp_path / name)[1][1] for name in ("off.csv", "on.csv")] == ["=1+1", "'=1+1"]
    review = spark.sql("SELECT 'd' AS domain, '+44 20' AS value, '@a' AS suggestion, '' AS decision")
    sp.write(review, "data.csv", guard_formulas=False)
    assert cells(tmp_path / "data.csv")[1] == ["d", "+44 20", "@a", ""]
    sp.write(review.withMetadata("decision", {FOR_SPREADSHEET: True}), "review.csv", guard_formulas=False)
    assert cells(tmp_path / "review.csv")[1] == ["d", "'+44 20", "'@a", ""]


@pytest.mark.parametrize("values", [["a", None, 'b,"c'], [None, "", "a", None], [1, None], ["a", " "], [None], []])
def test_the_nulls_of_a_single_column_are_rows(spark, values):
    rows = spark.createDataFrame([(value,) for value in values], "`a b` int" if 1 in values else "`a b` string")
    sp.write(rows, "a.csv")
    back = sp.read("a.csv")
    assert (back.columns, sorted((row[0] for row in back.collect()), key=repr)) == (["a b"], sorted(values, key=repr))


def test_csv_keeps_the_separator_and_the_byte_order_mark_of_its_source(configure, tmp_path):
    configure("spark.sql.files.maxRecordsPerFile", "1")
    (tmp_path / "in.csv").write_text(text := "\ufeffid;price\n1;1,5\n2;2,25\n", encoding="utf-8")
    sp.write("in.csv", "out.csv")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == text


@pytest.mark.slow
def test_an_overwrite_keeps_partitions_comments_modes_and_links(spark, tmp_path):
    (tmp_path / "in.csv").write_text("i.d,day\n1,mon\n2,tue\n")
    table = f"delta.`{tmp_path}/t`"
    spark.sql(f"CREATE TABLE {table} (`i.d` string COMMENT 'kept', day string) USING delta PARTITIONED BY (day)")
    command("derive in.csv --column a,b=1 --out t --overwrite")
    assert spark.sql(f"DESCRIBE DETAIL {table}").head().partitionColumns == ["day"]
    assert (sp.read("t").count(), spark.table(table).schema["i.d"].metadata["comment"]) == (2, "kept")

    spark.sql(f"CREATE TABLE delta.`{tmp_path}/c` (day string) USING delta CLUSTER BY (day)")
    sp.write("in.csv", "c", "overwrite")
    assert spark.sql(f"DESCRIBE DETAIL delta.`{tmp_path}/c`").head().clusteringColumns == ["day"]

    spark.sql("SELECT 0 AS id, 'sun' AS day").write.partitionBy("day").parquet(str(folder := tmp_path / "p.parquet"))
    folder.chmod(0o700)
    (tmp_path / "link.parquet").symlink_to(folder)
    sp.write("in.csv", "link.parquet", "overwrite")
    assert sorted(path.name for path in folder.glob("day=*")) == ["day=mon", "day=tue"]
    assert ((tmp_path / "link.parquet").is_symlink(), stat.S_IMODE(folder.stat().st_mode)) == (True, 0o700)


@pytest.mark.slow
def test_a_new_note_does_not_cost_a_table_its_constraints(spark, tmp_path):
    def noted(note):
        return StructType().add("id", "integer", nullable=False, metadata={"spark_profiler": note})

    DeltaTable.create(spark).location(path := str(tmp_path / "t")).addColumns(noted("old")).execute()
    sp.write(spark.createDataFrame([(1,)], noted("new")), path, "overwrite")
    table = spark.read.load(path, "delta")
    assert (table.collect(), table.schema["id"].nullable) == ([(1,)], False)


def test_rows_are_not_written_into_the_folder_that_they_came_from(tmp_path):
    (tmp_path / "landing").mkdir()
    (tmp_path / "landing/a.csv").write_text("id,name\n1,a\n")
    for source in ("landing", sp.derive("landing", {"one": "1"}).rows):
        with pytest.raises(sp.OutputError, match="path of the source"):
            sp.write(source, "landing/out.csv")


def test_the_text_null_keeps_its_quotes_beside_the_word_for_null(spark, tmp_path):
    text = 'id,name,qty\n1,"NULL",5\n2,NULL,NULL\n3,"a, ""b""",\n4,"",7.50\n'
    (tmp_path / "in.csv").write_text(text)
    sp.write(sp.read(tmp_path / "in.csv"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text


def test_the_text_null_keeps_its_quotes_in_partitioned_files(spark, tmp_path):
    (tmp_path / "in.csv").write_text('name,qty,day\n"NULL",5,mon\nNULL,NULL,mon\n"NULL",7,tue\n')
    spark.sql("SELECT 0 AS id, 'sun' AS day").write.partitionBy("day").csv(str(tmp_path / "out.csv"))
    sp.write("in.csv", "out.csv", "overwrite")
    assert sorted(sp.read("out.csv").collect(), key=repr) == sorted(sp.read("in.csv").collect(), key=repr)
    assert spark.read.csv(str(tmp_path / "out.csv"), header=True).count() == 3


@pytest.mark.parametrize("values", [[("a", ""), NULLS, ("", None), NULLS, NULLS], [NULLS]])
def test_a_last_row_of_nulls_reads_back(spark, tmp_path, values):
    sp.write(spark.createDataFrame(values, "`a,b` string, c string").coalesce(1), "a.csv")
    assert cells(tmp_path / "a.csv") == [["a,b", "c"], *([cell or "" for cell in row] for row in values)]
    back = sp.read("a.csv")
    assert (back.columns, back.collect()) == (["a,b", "c"], values)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["new folder/out", "out.parquet", "default.written_rows"])
def test_rows_are_written_once_and_replaced_when_asked(spark, name):
    sink = RowSink(name)
    with Run(spark) as run:
        assert not sink.exists(run)
        sp.write(spark.range(2).toDF("a b"), name)
        with pytest.raises(sp.OutputError):
            sp.write(spark.range(5), name)
        sp.write(spark.range(3).toDF("other, name"), name, "overwrite")
        assert (sink.exists(run), sp.read(name).columns, sp.read(name).count()) == (True, ["other, name"], 3)
    spark.sql("DROP TABLE IF EXISTS default.written_rows")


@pytest.mark.filterwarnings("ignore:In .* a spreadsheet could run")
def test_csv_is_one_file_that_a_spreadsheet_will_not_run(spark, tmp_path):
    texts = ["=1+1", "-5.5", "@x", ' a "b",\nc ', "-1+cmd|x"]
    sp.write(
        spark.createDataFrame([(t, [1], b"\xff") for t in texts], "`=h` string, a array<int>, b binary"), "out.csv"
    )
    header, *lines = cells(tmp_path / "out.csv")
    assert header == ["'=h", "a", "b"]
    assert sorted(lines) == sorted([text, "[1]", "FF"] for text in ["'=1+1", "-5.5", "@x", texts[3], "'-1+cmd|x"])
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]
