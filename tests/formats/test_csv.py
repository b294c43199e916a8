"""CSV as people save it gives the rows of the clean file, or a message that names the cause."""

import csv
import gzip
import io
import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from csv_files import read_csv

import spark_profiler as sp
from spark_profiler.sources.csv import reader as csv_reader

HEADER = ["id", "name", "amount", "day", "zip"]
ROWS = [
    (1, "Zoë Müller", Decimal("1234.50"), date(2026, 1, 31), "01234"),
    (2, 'Café "Renée", Zürich', Decimal("-7.25"), date(2026, 2, 3), "10115"),
    (3, "two\nlines; one cell", None, None, None),
    (4, None, Decimal("0.10"), date(2025, 12, 25), "75001"),
]


def saved(delimiter=",", amount=str, day="%Y-%m-%d", ending="\n", **dialect):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, **dialect)
    writer.writerow(HEADER)
    writer.writerows(
        (i, name, cost and amount(cost), when and when.strftime(day), code) for i, name, cost, when, code in ROWS
    )
    return text.getvalue()


def with_comma(amount):
    return f"{amount:,}".translate({44: ".", 46: ","})


CLEAN = saved()
AS_SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": saved(";", with_comma, "%d.%m.%Y"),
    "quoted decimal commas": saved(",", with_comma),
    "tabs": saved("\t"),
    "pipes": saved("|"),
    "thousands": saved(amount="{:,}".format),
    "negatives in brackets": CLEAN.replace("-7.25", "(7.25)"),
    "trailing minus": CLEAN.replace("-7.25", "7.25-"),
    "CRLF": saved(ending="\r\n"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "backslash escapes": saved(doublequote=False, escapechar="\\"),
    "day first": saved(day="%d/%m/%Y"),
    "month first": saved(day="%m/%d/%Y"),
    "month names": saved(day="%d %b %Y"),
    "no last line break": CLEAN.rstrip(),
    "title": "Orders, as of today\n\n" + CLEAN,
    "padded title": "Orders,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2026-01-01,,,\nBy,finance,,,\n,,,,\n" + CLEAN,
    "comment": "# orders\n" + CLEAN,
    "separator hint": "sep=;\n" + saved(";"),
    "empty rows": CLEAN.replace("\n2,", "\n\n,,,,\n   \n2,") + "\n,,,,\n\n",
    "separator at each end": saved(ending=",\n"),
    "spaces in the header": CLEAN.replace("id,name", " id ,name "),
    "header repeated": CLEAN.replace("\n2,", "\nid,name,amount,day,zip\n2,"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
}


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_csv(tmp_path / name, **options)[0]

    return read_content


def rows_of(table):
    return list(zip(*table.to_pydict().values(), strict=True))


@pytest.mark.parametrize("how", AS_SAVED)
def test_a_file_as_saved_gives_the_clean_rows(read, how):
    table = read(AS_SAVED[how])
    assert (table.column_names, rows_of(table)) == (HEADER, ROWS)
    assert table.schema.types == [pa.int32(), pa.string(), pa.decimal128(6, 2), pa.date32(), pa.string()]


def test_a_nul_character_is_text(read):
    assert rows_of(read("a,b\n" + "1,plain text\n" * 50 + "2,x\0y\n"))[-1] == (2, "x\0y")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Núñez", "cp1252"), ("Петров Сергей", "cp1251"), ("山田太郎さくら①", "cp932"), ("Zoë", "utf-32"), ("é", "utf-8")],
)
def test_an_encoding_is_found(read, text, encoding):
    assert rows_of(read(f"a,b\n1,{text}\n".encode(encoding))) == [(1, text)]


def test_compressed(read):
    assert rows_of(read(gzip.compress(CLEAN.encode()), "TABLE.CSV.gz")) == ROWS


def test_what_is_left_out_is_told(tmp_path):
    (tmp_path / "t.csv").write_text("Title\n\na;b\n1,5;x\n;\n\n2;y\n")
    assert read_csv(tmp_path / "t.csv")[1] == (
        "Read with utf-8, delimiter ';', decimal comma.",
        "Left out: lines above the header (2), empty rows (2).",
    )


@pytest.mark.parametrize(
    ("content", "message", "options", "rows"),
    [
        ("a,b\nx,01/02/2026\n", "date_format", {"date_format": "MM/dd/yyyy"}, [("x", date(2026, 1, 2))]),
        ("a,b\nx,31/01/26\n", "any century", {"date_format": "%d/%m/%y"}, [("x", date(2026, 1, 31))]),
        ("a,b\nx,01/02/2026\n", "text_columns", {"text_columns": ["B"]}, [("x", "01/02/2026")]),
        ("a;b\nx;1.234\n", "decimal=", {"decimal": ","}, [("x", 1234)]),
        ('a,b\nx,"1,234"\n', "decimal=", {"decimal": ","}, [("x", Decimal("1.234"))]),
        ("1,x\n2,y\n", "header_row", {"header_row": 0}, [(1, "x"), (2, "y")]),
        ("Made,today\na,b,c\n1,2,3\n", "header_row", {"header_row": 2}, [(1, 2, 3)]),
        ("a,b\nkg,m\n1,2\n3,4\n", "skip_rows", {"skip_rows": 1}, [(1, 2), (3, 4)]),
        ("a,b\nx,1\ny,2\nTotal,3\n", "footer_rows", {"footer_rows": 1}, [("x", 1), ("y", 2)]),
        ("a,b\nx,1\ny,2\n\n(2 rows)\n", "Line 5 .* 1 fields, not 2", {"footer_rows": 1}, [("x", 1), ("y", 2)]),
        ("a,b\nx,1\nTotal,1\n,\n", "footer_rows", {"footer_rows": 1}, [("x", 1)]),
        ("who\nLee, Ann\nFox, Dan\n", "header_row", {"delimiter": ";"}, [("Lee, Ann",), ("Fox, Dan",)]),
        ("name,\nann,\nbob,note\n", "header_row", {"header_row": 1}, [("ann", None), ("bob", "note")]),
        ("Account;Main\nOwner;Ann\n\nwho;paid\nx;5\n", "Line 4 .* header_row", {"header_row": 4}, [("x", 5)]),
        ("a,b\n1,20°C\n2,5µm\n".encode("cp1252"), "encoding", {"encoding": "cp1252"}, [(1, "20°C"), (2, "5µm")]),
        ("a\n1\n\n2\n", "empty_rows", {"empty_rows": "keep"}, [(1,), (None,), (2,)]),
        ('a,b\n1,"x\n2,y\n', "Line 2 .* quote", {"quote": ""}, [(1, '"x'), (2, "y")]),
        ("a,b\nMálaga,Peña\n".encode("cp1252"), "encoding", {"encoding": "cp1252"}, [("Málaga", "Peña")]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(read, content, message, options, rows):
    with pytest.raises(sp.SourceError, match=message):
        read(content)
    assert rows_of(read(content, **options)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* has 2 fields, not 3"),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', "Line 4 .* has 3 fields, not 2"),
        ('a,b\n1,"x\n2,y\n3,"z"\n4,w\n', "Line 2 .* quote"),
        ('a,b\n1,"Big" Joe\n', "Line 2 .* quote"),
        ('a,b\n1,x\n2,""abc\n', "Line 3 .* quote"),
        ('a,b\n1,"Rome,"Italy\n', "Line 2 .* quote"),
        ('a,b\n1,x\n2,"cut sho', "Line 3 .* quote"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        (bytes(range(256)) * 9, "does not look like text"),
    ],
)
def test_no_row_is_dropped_or_padded(read, content, message):
    with pytest.raises(sp.SourceError, match=message):
        read(content)


def test_empty_rows_at_the_end_are_kept_when_asked(read):
    assert rows_of(read("x\n1\n\n2\n\n\n", empty_rows="keep")) == [(1,), (None,), (2,), (None,), (None,)]
    assert len(read("a\tb\n1\t2\n\t\n\t\n", empty_rows="keep")) == 3
    assert rows_of(read("x\n1\n\n")) == [(1,)]


def test_a_footer_may_not_cut_a_row_in_two(read):
    with pytest.raises(sp.SourceError, match="Line 3"):
        read('a,b\n1,x\n2,"y\nz"\n', footer_rows=1)


def test_many_lines_skipped_without_a_header(read):
    assert rows_of(read("".join(f"{n},x\n" for n in range(251)), header_row=0, skip_rows=250)) == [(250, "x")]


def test_a_glob_keeps_partitions_and_leaves_unfinished_files_out(tmp_path):
    for folder in ("k=1", "_temporary"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "part.csv").write_text("a\n5\n")
    assert read_csv(tmp_path / "*")[0].to_pydict() == {"a": [5], "k": [1]}


def test_backslashes_escape_only_as_spark_writes_them(read):
    lines = ["a,b", r'1,"say \"hi\", \\"', r"2,C:\new\table", r"3,\N", r"4,C:\\"[:-1]]
    expected = ['say "hi", \\', r"C:\new\table", r"\N", "C:\\"]
    assert read("\n".join(lines) + "\n", escape="\\")["b"].to_pylist() == expected


def test_a_date_format_is_never_turned_round(read):
    table = read("a,b\n01/13/2026,2026-01-13\n", date_format="dd/MM/yyyy")
    assert rows_of(table) == [("01/13/2026", date(2026, 1, 13))]


def test_one_late_value_keeps_a_column_text(read):
    table = read("a,b\n" + "".join(f"{n},{n}\n" for n in range(50_000)) + "007,1.5\n")
    assert table.schema.types == [pa.string(), pa.decimal128(6, 1)]


def test_another_column_settles_the_day_and_the_mark(read):
    table = read("a;b;c;d\n01/02/2026;13/02/2026;1,234;0,5\n")
    assert rows_of(table) == [(date(2026, 2, 1), date(2026, 2, 13), Decimal("1.234"), Decimal("0.5"))]


def test_empty_text_and_null_stay_apart(read):
    assert rows_of(read('a,b\n1,""\n2,\n3,NA\n')) == [(1, ""), (2, None), (3, "NA")]
    assert rows_of(read("a,b\n1,5\n2,NA\n", null_values=["NA"])) == [(1, 5), (2, None)]


def test_spaces_after_separators(read):
    assert read('a, b, c\n1, "x, v", y z\n2, , w\n').to_pydict() == {
        "a": [1, 2],
        "b": ["x, v", None],
        "c": ["y z", "w"],
    }


def test_a_header_alone_and_a_header_of_years(read):
    assert read("a,b\n").to_pydict() == {"a": [], "b": []}
    assert read("country,2025,2026\nPeru,1,2\n").column_names == ["country", "2025", "2026"]


def test_a_folder_with_partitions(tmp_path):
    for month, content in (("01", "a\n1\n".encode("utf-16")), ("02", b""), ("03", b"A\n2\n")):
        (tmp_path / f"month={month}").mkdir()
        (tmp_path / f"month={month}" / "part.csv").write_bytes(content)
    assert rows_of(read_csv(tmp_path)[0]) == [(1, "01"), (2, "03")]
    (tmp_path / "month=02" / "part.csv").write_text("b\n3\n")
    with pytest.raises(sp.SourceError, match="other columns"):
        read_csv(tmp_path)


@pytest.mark.parametrize("seed", range(10))
def test_any_text_reads_back_across_block_boundaries(read, monkeypatch, seed):
    monkeypatch.setattr(csv_reader, "_BLOCK_CHARACTERS", 1 + 30 * seed)
    chance = random.Random(seed)
    rows = [(n, "x" + "".join(chance.choices('ab,;" \n\r\té😀', k=chance.randrange(9)))) for n in range(400)]
    text = io.StringIO()
    csv.writer(text).writerows([("n", "text"), *rows])
    assert rows_of(read(text.getvalue())) == rows
