"""A workbook's cells keep their values and types, wherever on its sheet the table stands."""

import re
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest
from workbooks import edit_sheet, write_workbook

import spark_profiler as sp
from spark_profiler.sources import workbooks
from spark_profiler.sources.locate import locate_here
from spark_profiler.sources.options import ReadOptions

HEADER = ["id", "zip", "price", "day"]
CELLS = [[1, "00501", 19.99, date(2026, 1, 31)], [2, "10115", 0.1, date(2026, 2, 3)], [3, None, -5, None]]
TABLE = {
    "id": [1, 2, 3],
    "zip": ["00501", "10115", None],
    "price": [Decimal("19.99"), Decimal("0.1"), -5],
    "day": [date(2026, 1, 31), date(2026, 2, 3), None],
}
ABC = {"a": [1], "b": [2], "c": [3]}


@pytest.fixture
def book(tmp_path):
    return tmp_path / "book.xlsx"


def read(path, **options):
    """The values by column, their types, and the notes."""
    columns, schema, notes = workbooks.read_workbooks(locate_here(str(path), None), ReadOptions.parse(options))
    table = schema.convert(columns).rename_columns(schema.names)
    return table.to_pydict(), [column.reading.type for column in schema.columns], notes


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ([HEADER, *CELLS], {}),
        ([HEADER, *CELLS], {"at": (300, 30)}),
        ([HEADER, *CELLS], {"options": {"date_1904": True}}),
        ([HEADER, *CELLS], {"options": {"constant_memory": True}}),
        ([["Sales"], HEADER, *CELLS], {}),
        ([[None, "Sales, March"], [], ["Exported", date(2026, 4, 1)], [], HEADER, *CELLS], {}),
        ([["Sales"], [], *([None, None, *row] for row in [HEADER, *CELLS])], {}),
        ([[*row[:2], None, *row[2:]] for row in [HEADER, *CELLS]], {}),
        ([HEADER, [], CELLS[0], [], [" "], CELLS[1], HEADER, CELLS[2], [" "]], {}),
    ],
    ids=["plain", "far", "1904", "inline", "title", "details", "title aside", "empty column", "empty rows"],
)
def test_the_layout_changes_nothing(book, rows, settings):
    assert read(write_workbook(book, rows, **settings))[:2] == (TABLE, ["int", "string", "decimal(4,2)", "date"])


def test_a_title_over_text_is_left_out_with_a_note(book):
    values, _, notes = read(write_workbook(book, [["Our staff"], ["name", "city"], ["Ann", "Oslo"], [], ["Bo", "Rio"]]))
    assert values == {"name": ["Ann", "Bo"], "city": ["Oslo", "Rio"]}
    assert notes == ("Read the sheet 'Sheet1'.", "Left out: rows above the header (1), empty rows (1).")


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["12", "34"], "string", None),
        (["2026-01-31", "01/02/2026"], "string", None),
        ([" a ", "two\nlines", "=1+1"], "string", None),
        ([1234567890123456, -5], "bigint", None),
        ([1.234, 5.678], "decimal(4,3)", [Decimal("1.234"), Decimal("5.678")]),
        ([1e-7, 1e20], "decimal(28,7)", [Decimal("1e-7"), 10**20]),
        ([1e300, 0.5], "double", None),
        ([True, False], "boolean", None),
        ([datetime(2026, 3, 8, 2, 30, 0, 500_000), datetime(2026, 1, 2)], "timestamp_ntz", None),
        ([time(9, 5), timedelta(hours=36, seconds=1)], "string", ["09:05:00", "36:00:01"]),
        ([1.5, ("=1/0", "#DIV/0!"), ("=NA()", "#N/A")], "string", ["1.5", "#DIV/0!", "#N/A"]),
        ([5, "007", True, date(2026, 1, 2)], "string", ["5", "007", "TRUE", "2026-01-02"]),
        ([1.1, "1.10"], "string", ["1.1", "1.10"]),
        ([("=2*3", 6), " ", "NULL", 7], "int", [6, None, None, 7]),
    ],
)
def test_no_value_is_changed(book, cells, kind, values):
    found, types, _ = read(write_workbook(book, [["id", "x"], *enumerate(cells)]))
    assert (found["x"], types[1]) == (values or cells, kind)


def test_an_integer_keeps_the_digits_that_a_float_would_lose(book):
    write_workbook(book, [["id"], [777], [1]], at=(2, 1))
    assert read(edit_sheet(book, lambda xml: xml.replace(b">777<", b">9007199254740993<")))[0] == {"id": [2**53 + 1, 1]}


@pytest.mark.parametrize(("cells", "is_certain"), [(["5", 6], True), (["1,5", "2,25"], False), (["1,234", 6], False)])
def test_numbers_stored_as_text_get_a_note_and_no_guessed_notation(book, cells, is_certain):
    write_workbook(book, [["id", "qty"], *enumerate(cells)])
    _, schema, notes = workbooks.read_workbooks(locate_here(str(book), None), ReadOptions())
    assert notes[1].endswith("stored as text: qty.")
    assert bool(schema.columns[1].inference.reading) == is_certain


@pytest.mark.parametrize(
    ("rows", "message", "options", "values"),
    [
        ([[1, "x"], [2, "y"]], "header_row", {"header_row": 0}, {"_c0": [1, 2], "_c1": ["x", "y"]}),
        ([[], ["Made", "today"], ["a", "b", "c"], [1, 2, 3]], "Line 2", {"header_row": 3}, ABC),
        ([["a", "b"], ["kg", "m"], [1, 2]], "skip_rows", {"skip_rows": 1}, {"a": [1], "b": [2]}),
        ([["a", "b"], ["x", 1], ["Total", 1]], "footer_rows", {"footer_rows": 1}, {"a": ["x"], "b": [1]}),
        (
            [["a", "b"], ["x", 1], ["Total", 1], [], ["Source: ERP"]],
            "footer_rows=2",
            {"footer_rows": 2},
            {"a": ["x"], "b": [1]},
        ),
        ([["a"], [1], [], [2]], "empty_rows", {"empty_rows": "keep"}, {"a": [1, None, 2]}),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(book, rows, message, options, values):
    with pytest.raises(sp.SourceError, match=message):
        read(write_workbook(book, rows))
    assert read(book, **options)[0] == values


def test_true_values_keep_their_meaning(book):
    write_workbook(book, [["v", "day"], [9000.5, date(2026, 1, 2)], [0.1 + 0.2 - 0.3, date(2026, 3, 4)]])
    values = {"v": [9000.5, 0.1 + 0.2 - 0.3], "day": [date(2026, 1, 2), date(2026, 3, 4)]}
    assert read(book, date_format="yyyy-dd-MM")[:2] == (values, ["double", "date"])


def test_the_options_for_cells_hold(book):
    write_workbook(book, [["a", "b"], [1, 1.5], [2, "n/a"]])
    assert read(book, null_values=["n/a"], text_columns=["a"])[0] == {"a": ["1", "2"], "b": [Decimal("1.5"), None]}


def test_the_sheet_must_be_named_if_several_have_data(book):
    assert read(write_workbook(book, Empty=[], Sales=[HEADER, *CELLS]))[0] == TABLE
    write_workbook(book, Notes=[["Read me"]], Empty=[], Sales=[HEADER, *CELLS])
    assert read(book, sheet="sales")[0] == TABLE
    for options, message in [
        ({}, r"several sheets; .* 'Notes', 'Sales'\."),
        ({"sheet": "Stock"}, "no sheet 'Stock'; .* 'Notes', 'Empty', 'Sales'"),
        ({"sheet": "Empty"}, "'Empty' .* is empty"),
    ]:
        with pytest.raises(sp.SourceError, match=message):
            read(book, **options)


def test_the_workbooks_of_a_folder_are_one_table(tmp_path):
    for year, rows in ((2025, [["a", "b"], [1, "x"]]), (2026, [["B", "a"], ["y", 2]])):
        (tmp_path / f"year={year}").mkdir()
        write_workbook(tmp_path / f"year={year}" / "book.xlsx", rows)
    (tmp_path / "year=2026" / "~$book.xlsx").write_bytes(b"Ann")
    assert read(tmp_path)[0] == {"a": [1, 2], "b": ["x", "y"], "year": [2025, 2026]}
    write_workbook(tmp_path / "year=2026" / "more.xlsx", [["a", "c"], [1, 2]])
    with pytest.raises(sp.SourceError, match=r"more\.xlsx has other columns"):
        read(tmp_path)


def with_far_cell(xml, cells):
    return xml.replace(b"</sheetData>", b'<row r="1048576">%b</row></sheetData>' % cells)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xml: with_far_cell(xml, b'<c r="XFD1048576"><v>1</v></c>'), "1,048,576 rows and 16,384 columns"),
        (lambda xml: with_far_cell(xml, b"<c><v>1</v></c>" * 100), "1,048,576 rows and 100 columns"),
        (lambda xml: xml + b" " * (2 << 20), "limit of 1 MiB for an unpacked workbook"),
        (lambda xml: xml.replace(b"<v>19.99</v>", b"<f>1+1</f><v/>"), "formula without a result in cell C2"),
        (lambda xml: xml.replace(b"<v>19.99</v>", b"<f>1+1</f><v>0</v>"), "formula without a result in cell C2"),
        (lambda xml: xml.replace(b"<v>-5</v>", b"<f>SUM(C2:C3)</f><v>20.09</v>"), "Row 4 .* looks like a total"),
        (lambda xml: xml.replace(b"<v>-5</v>", b"<f>SUBTOTAL(109,[price])</f><v>20.09</v>"), "looks like a total"),
        (lambda xml: xml.replace(b">46053<", b">-18260<"), "Cell D2 .* before 1900"),
        (lambda xml: xml[: xml.index(b"19.99")], "damaged"),
    ],
    ids=[
        "far cell",
        "far cells without addresses",
        "unpacked size",
        "formula",
        "placeholder",
        "sum",
        "total row",
        "early date",
        "cut short",
    ],
)
def test_what_cannot_be_read_whole_is_refused(book, monkeypatch, change, message):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_MIB", 1)
    with pytest.raises(sp.SourceError, match=message):
        read(edit_sheet(write_workbook(book, [HEADER, *CELLS]), change))


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: with_far_cell(xml, b'<c r="XFD1048576" s="1"/>'),
        lambda xml: re.sub(rb'<c r="(A\d)"', b"<c", xml),
        lambda xml: xml.replace(b"<v>19.99</v>", b'<f t="shared" si="0"></f><v>19.99</v>'),
        lambda xml: xml.replace(b"<v>-5</v>", b"<f>SUM(A4:B4)</f><v>-5</v>"),
        lambda xml: re.sub(rb"<(/?)(?=[a-z])", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
    ],
    ids=["far style", "no addresses", "shared formula", "sum of a row", "prefixes"],
)
def test_other_writers_forms_are_read(book, change):
    assert read(edit_sheet(write_workbook(book, [HEADER, *CELLS]), change))[0] == TABLE


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"\xd0\xcf\x11\xe0" + bytes(600), b"PK\x05\x06" + bytes(18)])
def test_another_kind_of_file_is_refused(book, content):
    book.write_bytes(content)
    with pytest.raises(sp.SourceError, match=r"not an \.xlsx workbook"):
        read(book)


def test_a_missing_extra_is_named(book, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(sp.SetupError, match=r"spark-profiler\[excel\]"):
        read(write_workbook(book, [HEADER]))
