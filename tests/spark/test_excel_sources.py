"""A workbook is a source like any other, for the API, the command and jobs."""

import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from typer.testing import CliRunner
from workbooks import write_workbook

import spark_profiler as sp
from spark_profiler.cli import app

SALES = [
    ["Sales, March"],
    [],
    ["id", "zip", "price", "day", "at", "qty"],
    [1, "00501", 19.99, date(2026, 1, 31), datetime(2026, 3, 29, 2, 30), 10],
    [],
    [2, "10115", 0.5, None, None, ("=NA()", "#N/A")],
    [3, None, 7, date(1999, 12, 31), None, 9],
]


@pytest.fixture(autouse=True)
def in_a_folder(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_workbook("book.xlsx", Notes=[["Read me"]], Sales=SALES)


def command(line):
    done = CliRunner().invoke(app, line.split())
    assert done.exit_code == 0, done.output


def test_the_api_reads_a_sheet_with_its_types():
    rows = sp.read("book.xlsx", sheet="Sales")
    assert [kind for _, kind in rows.dtypes] == ["int", "string", "decimal(4,2)", "date", "timestamp_ntz", "string"]
    assert rows.collect()[0] == (1, "00501", Decimal("19.99"), date(2026, 1, 31), datetime(2026, 3, 29, 2, 30), "10")
    # As text, 9 would be more than 10.
    assert sp.read(rows, where="id <> 2 AND qty > 9").select("id").collect() == [(1,)]
    with pytest.raises(sp.SourceError, match="'Notes', 'Sales'"):
        sp.profile("book.xlsx")


def test_the_command_profiles_a_sheet_whose_rows_can_be_found_again():
    command("profile book.xlsx --sheet Sales --json profile.json")
    profile = sp.load("profile.json")
    assert (profile.row_count, profile["price"].maximum, profile.source.format) == (3, Decimal("19.99"), "excel")
    assert profile.rows(profile["zip"].nulls).select("id").collect() == [(3,)]


def test_a_job_writes_the_cells_as_the_sheet_has_them(tmp_path):
    steps = [
        {"call": "read", "name": "sales", "source": str(tmp_path / "book.xlsx"), "options": {"sheet": "Sales"}},
        {"call": "write", "source": "sales", "to": str(tmp_path / "sales.csv")},
    ]
    Path("job.yaml").write_text(json.dumps({"steps": steps}))
    command("run job.yaml")
    assert Path("sales.csv").read_text().splitlines() == [
        "id,zip,price,day,at,qty",
        "1,00501,19.99,2026-01-31,2026-03-29 02:30:00,10",
        "2,10115,0.5,,,#N/A",
        "3,,7,1999-12-31,,9",
    ]


def test_each_workbook_in_a_lakes_folder_is_a_table(tmp_path):
    (lake := tmp_path / "lake").mkdir()
    write_workbook(lake / "sales.xlsx", SALES)
    write_workbook(lake / "returns.xlsx", [["id", "reason"]])
    (lake / "~$sales.xlsx").write_bytes(b"Ann")
    profile = sp.profile_lake(lake, sp.NullRatio("id"))
    assert {str(table.source.table): table.row_count for table in profile.tables} == {"sales": 3, "returns": 0}


def test_a_locale_or_format_does_not_change_true_numbers_and_dates():
    cells = [[1.234, 1.234, date(2026, 1, 2)], [12.125, "2,5", "03.02.2026"]]
    write_workbook("kg.xlsx", [["kg", "mixed", "day"], *cells])
    casts = [sp.Cast("kg", "decimal(9,3)", locale="de_DE"), sp.Cast("day", "date", format="dd.MM.yyyy")]
    converted = sp.convert("kg.xlsx", casts).rows.select("kg", "day").collect()
    assert sorted(converted) == [(Decimal("1.234"), date(2026, 1, 2)), (Decimal("12.125"), date(2026, 2, 3))]
    with pytest.raises(sp.RequestError, match="true numbers beside text"):
        sp.convert("kg.xlsx", {"mixed": "decimal(9,3)"}, locale="de_DE")
    kb = sp.KnowledgeBase([sp.Domain("Kg", type="decimal", locale="de_DE")])
    assert sorted(float(row.kg_Output) for row in sp.cleanse("kg.xlsx", kb, {"kg": "Kg"}).collect()) == [1.234, 12.125]
    with pytest.raises(sp.RequestError, match="true numbers beside text"):
        sp.cleanse("kg.xlsx", kb, {"mixed": "Kg"})


def test_text_stays_text_when_a_result_is_written():
    write_workbook("codes.xlsx", [["id", "zip", "flag"], [1, "10001", "TRUE"], [2, "10115", "FALSE"]])
    sp.write(sp.fill_nulls("codes.xlsx", {"id": 0}), "out.parquet")
    assert sp.read("out.parquet").dtypes == [("id", "int"), ("zip", "string"), ("flag", "string")]
