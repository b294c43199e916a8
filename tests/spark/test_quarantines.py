"""A table of rejected rows takes them, whatever their columns, and a failed gate replaces no good data."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app

REASONS = "array(named_struct('rule', 'r', 'expected', 'e')) AS _reasons"


@pytest.mark.slow
def test_a_changed_type_and_a_new_column_keep_the_rows_whole(tmp_path):
    nights = [
        "id,qty,price\n1,50,1.5\n2,5,2.5\n",
        "id,qty,price\n30,n/a,123.25\n4,6,1.25\n",
        "id,price,qty,sold at\n50,2,+70,2026-01-31 09:05:00\n6,3,7,\n",
    ]
    rules = [sp.expect.Range("id", min=2, max=9)]
    for night, text in enumerate(nights):
        (file := tmp_path / f"{night}.csv").write_text(text)
        rejected = sp.check(file, rules).quarantine
        assert not sp.write(rejected, tmp_path / "q", "append", run_id=str(night)).skipped
    kept = sp.read(tmp_path / "q").orderBy("id").collect()
    assert [(row.id, row.qty, row.price, row["sold at"], len(row._reasons)) for row in kept] == [
        (1, "50", Decimal("1.5"), None, 1),
        (30, "n/a", Decimal("123.25"), None, 1),
        (50, "+70", 2, datetime(2026, 1, 31, 9, 5), 1),
    ]


@pytest.mark.slow
def test_a_partitioned_table_of_the_catalog_gives_way_too(spark):
    first = spark.sql(f"SELECT 'a' AS day, TIMESTAMP '2026-01-01 12:00:00.5Z' AS at, array(1) AS list, {REASONS}")
    first.write.format("delta").partitionBy("day").saveAsTable("default.rejected_rows")
    second = spark.sql(f"SELECT 'b' AS day, 'soon' AS at, 7 AS list, NULL AS empty, {REASONS}")
    sp.write(second, "default.rejected_rows", "append")
    assert sorted(map(tuple, spark.table("default.rejected_rows").drop("_reasons").collect())) == [
        ("a", "2026-01-01 12:00:00.5Z", "[1]", None),
        ("b", "soon", "7", None),
    ]
    assert spark.sql("DESCRIBE DETAIL default.rejected_rows").head().partitionColumns == ["day"]
    spark.sql("DROP TABLE default.rejected_rows")


@pytest.mark.slow
def test_good_rows_load_whatever_types_each_nights_file_suggests(tmp_path):
    for night, rows in enumerate(["", "1;5,5;31.01.2026\n", "2;15,25;28.02.2026\n3;n/a;oops\n4;7;13.03.2026\n"]):
        (file := tmp_path / f"{night}.csv").write_text(f"id;qty;day\n{rows}")
        good = sp.check(file, sp.expect.Range("qty", min=0)).good if rows else file
        sp.write(good, tmp_path / "t", "append")
    assert sorted(map(tuple, sp.read(tmp_path / "t").collect())) == [
        (1, Decimal("5.5"), date(2026, 1, 31)),
        (2, Decimal("15.25"), date(2026, 2, 28)),
        (4, 7, date(2026, 3, 13)),
    ]


def test_mended_rows_do_not_reshape_a_good_table(spark, tmp_path):
    sp.write(spark.range(1), tmp_path / "t")
    with pytest.raises(sp.OutputError, match="no column '_reasons'"):
        sp.write(spark.sql(f"SELECT 'x' AS id, {REASONS}"), tmp_path / "t", "append")


def test_a_failed_gate_replaces_nothing_unless_asked(spark, tmp_path, monkeypatch):
    def check(rows, *options):
        (tmp_path / "in.csv").write_text(f"id,name\n{rows}")
        line = "check in.csv --rules rules.yaml --good good.csv --quarantine bad.csv --overwrite"
        done = CliRunner().invoke(app, [*line.split(), *options])
        assert ("Wrote good.csv" in done.stderr) != ("Left good.csv" in done.stderr)
        return done.exit_code, *((tmp_path / name).read_text().count("\n") - 1 for name in ("good.csv", "bad.csv"))

    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.yaml").write_text("- {rule: row_count, min: 1}\n- {rule: not_null, column: name, strength: 60%}")
    assert check("1,a\n2,b\n3,\n") == (0, 2, 1)
    assert check("") == (1, 2, 1)
    assert check("1,a\n2,\n3,\n") == (1, 2, 2)
    assert check("1,a\n2,\n3,\n", "--replace-on-failure") == (1, 1, 2)


@pytest.mark.parametrize(("name", "mode"), [("t", "create"), ("t.parquet", "overwrite")])
def test_a_quarantined_cell_leaves_no_trace_in_the_types_of_a_new_table(spark, tmp_path, name, mode):
    clean = "id;qty;day;code\n1;5,5;31.01.2026;7\n2; ;28.02.2026;8\n3;NULL;01.03.2026;x\n4;7;13.03.2026;9\n"
    (tmp_path / "clean.csv").write_text(clean)
    (tmp_path / "dirty.csv").write_text(f"{clean}5;oops;soon;9\n")
    sp.write(sp.check(tmp_path / "dirty.csv", sp.expect.Range("id", max=4)).good, tmp_path / name, mode)
    written, expected = sp.read(tmp_path / name), sp.read(tmp_path / "clean.csv")
    assert [kind for _, kind in written.dtypes[2:]] == ["date", "string"]
    assert (written.dtypes, sorted(written.collect())) == (expected.dtypes, sorted(expected.collect()))


def test_a_job_does_not_empty_its_quarantine_for_a_gate_that_fails_without_rows(spark, tmp_path, monkeypatch):
    def night(rows):
        (tmp_path / "in.csv").write_text(f"id,name\n{rows}")
        return sp.run("job.yaml").passed, (tmp_path / "bad.csv").read_text().count("\n") - 1

    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.yaml").write_text("""steps:
- {call: read, name: rows, source: in.csv}
- {call: check, name: gate, source: rows, rules: [{rule: row_count, min: 2}, {rule: not_null, column: name}]}
- {call: write, source: gate.quarantine, to: bad.csv, mode: overwrite}
""")
    assert night("1,a\n2,\n") == (False, 1)
    with pytest.warns(sp.ProfilerWarning, match="Left bad.csv as it was"):
        assert night("1,a\n") == (False, 1)
    assert night("1,a\n2,b\n") == (True, 0)
