"""A CSV file that is read in parts gives the rows, types, notes and errors that it gives when it is read whole."""

import csv
import dataclasses
import gzip
import io
import random

import pyarrow as pa
import pytest
from csv_files import read_csv, survey_in_two_tasks

import spark_profiler as sp
from spark_profiler.parsing import examples
from spark_profiler.sources import text_parts
from spark_profiler.sources.csv.dialect import CsvDialect
from spark_profiler.sources.csv.quotes import has_regular_quotes
from spark_profiler.sources.csv.survey import ColumnSurvey
from spark_profiler.sources.csv.table import CsvTable
from spark_profiler.sources.locate import locate_here
from spark_profiler.sources.options import ReadOptions

CELLS = {
    "qty": ["1", "20", "-3", ""],
    "price": ["1.5", "2.25", "1,234.50", "7"],
    "day": ["2026-01-31", "2026-02-01", ""],
    "born": ["31/01/2026", "01/02/2026"],
    "stock": ["5", "NULL", "17"],
    "name": ["Zoë Müller", "NULL", "Renée, Ann", "", " x "],
    "note": ["two\nlines", 'say "hi"', "a\r\n\r\n1,b,c\nd", "plain", '"', "x\n"],
    "code": ["007", "7", "n/a"],
}
ODD_LINES = ["", "   ", "{blank}", "{header}", "\ufeff{header}", "\ufeff{row}", '{row} 5"', '"{row}', "{row}\0", "1"]
ENDS = ["", "\n\n", "{blank}\n" * 3, "{blank}\n" * 300, "\n" * 900, "Total{blank}5\n", "(5 rows)\n", "\x1a", '"cut']
OPTIONS = [{}] * 5 + [
    {"empty_rows": "keep"},
    {"empty_rows": "nulls"},
    {"footer_rows": 1},
    {"footer_rows": 1, "empty_rows": "keep"},
    {"skip_rows": 2},
    {"header_row": 0},
    {"null_values": ["n/a"]},
    {"quote": ""},
]


def dirty_file(seed):
    """The bytes of a file as people might save it, and the options to read it with."""
    chance = random.Random(seed)
    names = ["id", *chance.sample(list(CELLS), chance.randrange(5))]
    delimiter, ending = chance.choice(",;\t"), chance.choice(["\n", "\n", "\r\n", "\r\n", "\r"])
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])

    def line(cells):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerow(cells)
        return text.getvalue().removesuffix("\r\n")

    rows = [line([1000 + n, *(chance.choice(CELLS[name]) for name in names[1:])]) for n in range(120)]
    fields = {"header": line(names), "blank": delimiter * (len(names) - 1), "row": rows[0]}
    for odd in chance.sample(ODD_LINES, chance.choice([0, 0, 1, 1, 2])):
        for _ in range(chance.choice([1, 1, 30])):
            rows.insert(chance.randrange(20, len(rows)), odd.format(**fields))
    title = chance.choice(["", "", 'Report of 5" nails\n\n'])
    end = chance.choice(ENDS).format(**fields) if chance.random() < 0.4 else ""
    text = title + ending.join([fields["header"], *rows, end])
    encoding = chance.choice(["utf-8"] * 4 + ["utf-8-sig", "cp1252", "cp1252", "utf-16"])
    options = {"delimiter": delimiter, **chance.choice(OPTIONS)}
    return text.encode(encoding, "ignore"), options | ({"encoding": encoding} if encoding == "cp1252" else {})


def outcome(path, options):
    try:
        found = read_csv(path, **options)
    except sp.SourceError as error:
        return str(error)
    return found.rows, found.table.schema, found.notes, found.schema


def surveyed(path, **options):
    return CsvTable.at(locate_here(str(path), None), ReadOptions.parse(options)).survey_all(survey_in_two_tasks)[0]


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(text_parts, "PART_BYTES", 400)


@pytest.mark.parametrize("seed", range(40))
def test_parts_give_what_the_whole_file_gives(tmp_path, monkeypatch, seed):
    content, options = dirty_file(seed)
    (path := tmp_path / "table.csv").write_bytes(content)
    whole = outcome(path, options)
    monkeypatch.setattr(text_parts, "PART_BYTES", len(content) // (3 + seed % 4))
    assert outcome(path, options) == whole


@pytest.mark.usefixtures("small_parts")
def test_a_file_is_cut_between_rows_although_its_values_hold_whole_lines(tmp_path):
    rows = [(n, f'first\n{n},"second"\n{n},third') for n in range(100)]
    with (path := tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "note"), *rows])
    table = surveyed(path)
    assert table.tidy == set(range(1, len(table.parts) - 1))
    assert len(table.parts) > 5
    assert read_csv(path).rows == rows


@pytest.mark.usefixtures("small_parts")
def test_a_quote_that_is_plain_text_does_not_keep_a_file_whole(tmp_path):
    (path := tmp_path / "table.csv").write_text("id,name\n" + '1,5" nail\n2,"bolt, é"\n3,x\n' * 100)
    assert len(surveyed(path, delimiter=",").parts) > 5
    assert read_csv(path, delimiter=",").rows == [(1, '5" nail'), (2, "bolt, é"), (3, "x")] * 100


@pytest.mark.parametrize("seed", range(3))
def test_quotes_are_regular_just_where_a_strict_parser_takes_them(seed):
    chance, dialect = random.Random(seed), CsvDialect("utf-8", "|", '"', "")
    for _ in range(300):
        text = "".join(chance.choices('aé|"""\r\n', k=chance.randint(1, 9)))
        try:
            is_valid = bool(list(dialect.records(io.StringIO(text, newline=""), strict=True)))
        except csv.Error:
            is_valid = False
        assert has_regular_quotes(text.encode(), dialect) == is_valid, text


@pytest.mark.usefixtures("small_parts")
def test_a_wrong_guess_of_where_a_row_begins_is_found_out(tmp_path):
    note = "\n" + "7,looks like a row\n" * 100
    (path := tmp_path / "table.csv").write_text(f'id,note\n1,x\n2,y\n3,"{note}"\n4,z\n')
    assert len(surveyed(path, header_row=1).parts) == 1
    assert read_csv(path, header_row=1).rows == [(1, "x"), (2, "y"), (3, note), (4, "z")]


@pytest.mark.usefixtures("small_parts")
def test_each_file_of_a_folder_is_split_if_it_can_be(tmp_path):
    lines = "".join(f"{n},x\n" for n in range(500))
    contents = {
        "k=a/1.csv": f"id,name\n{lines}".encode(),
        "k=b/2.csv": ("name,id\n" + "".join(f"x,{n}\n" for n in range(500))).encode(),
        "k=c/3.csv": f"id,name\n{lines}".encode("utf-16"),
        "k=d/4.csv.gz": gzip.compress(f"id,name\n{lines}".encode()),
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(content)
    table, found = surveyed(tmp_path), read_csv(tmp_path)
    assert [part.path for part in table.parts if part.is_whole] == [file.path for file in table.files[2:]]
    assert found.rows == [(n, "x", key) for key in "abcd" for n in range(500)]
    some = pa.Table.from_batches(table.batches(range(len(table.parts)), found.schema.select(["k", "id"])))
    assert some.columns == found.table.select(["k", "id"]).columns


@pytest.mark.usefixtures("small_parts")
def test_a_file_that_changes_after_its_survey_is_refused(tmp_path):
    (path := tmp_path / "table.csv").write_text("id,name\n" + "1,x\n" * 500)
    table, schema = surveyed(path), read_csv(path).schema
    path.write_text("id,name\n" + "1,x\n" * 600)
    with pytest.raises(sp.SourceError, match="changed while it was being read"):
        list(table.batches([2], schema))


def test_the_start_of_a_file_decides_that_a_column_is_plainly_text(tmp_path, monkeypatch):
    monkeypatch.setattr(text_parts, "PART_BYTES", 20_000)
    (path := tmp_path / "table.csv").write_text("early,late\n" + "word,1234\n" * 2500 + "1234,word\n" * 2500)
    with path.open("a") as file:
        file.write("1234,1234\n" * 3000)
    early, late = read_csv(path, header_row=1).schema.columns
    assert (early.inference.reading, late.inference.reading.type) == (None, "int")


@pytest.mark.parametrize("options", [{}, {"null_values": ["no value"]}])
def test_a_text_column_counts_its_missing_cells_as_any_column_does(options):
    missing = [None, "", "     ", "\u2003\u2003", "\t \t \t", "NULL", "NULL   ", "   null", r"\N", "no value"]
    cells = pa.array([*missing, "\uffffNULL", "NULLS", " long text ", "long text", "é"] * 2)
    tried, counted = (
        ColumnSurvey().with_cells(cells, ReadOptions.parse(options), is_text=flag) for flag in (False, True)
    )
    assert counted == dataclasses.replace(tried, stand_ins=0)


@pytest.mark.parametrize("seed", range(12))
def test_examples_show_what_all_values_show(monkeypatch, seed):
    chance = random.Random(seed)

    def digits(most):
        return "".join(chance.choices("0012459", k=chance.randint(1, most)))

    def number():
        return (
            chance.choice(["", "", "-"])
            + digits(chance.choice([3, 20]))
            + chance.choice(["", "." + digits(14), ",500"])
        )

    def timestamp():
        clock = ":".join(f"{chance.randrange(limit):02}" for limit in (26, 62, 62))
        return f"2026-02-{chance.randrange(31):02} {clock}" + chance.choice(
            ["", ".5", ".1234567", "Z", "+02", "-19:00"]
        )

    cells = pa.array([(timestamp if seed % 3 == 0 else number)() for _ in range(chance.choice([900, 6000]))])
    found, _ = examples.find_examples(cells)
    assert len(found) < len(cells.unique())
    by_examples = ColumnSurvey().with_cells(cells, ReadOptions())
    monkeypatch.setattr(examples, "_FEW_VALUES", len(cells))
    assert ColumnSurvey().with_cells(cells, ReadOptions()) == by_examples
