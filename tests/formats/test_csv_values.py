"""Typing a CSV column loses no difference between its values, and NULL is told from text."""

import csv
import io
import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from csv_files import read_csv

import spark_profiler as sp
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.conversion import parse
from spark_profiler.parsing.notations import notation_for
from spark_profiler.parsing.number_forms import NumberForms
from spark_profiler.sources.csv import reader as csv_reader


def table_of(delimiter=",", **columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(delimiter.join(f'"{c}"' if delimiter in c else c for c in row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("section", ["1.1", "1.2", "1.10"]),
        ("x", ["1.1", "1.2", "1.10"]),
        ("release", ["2", "2.0", "2.1"]),
        ("price_list", ["1.1", "1.10"]),
        ("python_version", ["3.9", "3.10"]),
        ("icd9", ["250.0", "250.00", "250.01"]),
        ("rooms", ["101", "101,102", "204,205,206"]),
        ("x", ["101", "101,102", "204,205,206"]),
        ("productIds", ["7", "12,345,678"]),
        ("x", ["101 102", "560 121"]),
        ("x", ["101.102.103", "204.205.206"]),
    ],
)
def test_codes_that_look_like_numbers_stay_as_typed_with_a_note(read, name, values):
    found = read(table_of(**{name: values}))
    assert found.table[name].to_pylist() == values
    assert any(note.startswith("Left as text") and name in note for note in found.notes)
    assert "look like codes" in found.schema.columns[0].inference.code_question


@pytest.mark.parametrize(
    ("name", "values", "note"),
    [
        ("unit_price", ["1.5", "1.50", "2.25"], "are one value"),
        ("x", ["1.5", "1.50", "-2.25"], "are one value"),
        ("list_price", ["1.1", "1.10", "2"], "are one value"),
        ("x", ["1.5", "2.0", "2"], "are one value"),
        ("no_of_days", ["1.50", "2", "2.25"], None),
        ("x", ["1.5", "2.50", "3"], None),
        ("section", ["1.1", "1.2", "2.1"], None),
        ("x", ["1,234.50", "7.25"], "thousands"),
        ("x", ["1,234,567", "950"], "thousands"),
        ("x", ["120,000,000", "950"], "thousands"),
        ("population", ["123,456,789", "950"], "thousands"),
    ],
)
def test_amounts_are_numbers(read, name, values, note):
    found = read(table_of(**{name: values}))
    assert found.table[name].to_pylist() == [Decimal(value.replace(",", "")) for value in values]
    assert [note in other and name in other for other in found.notes[1:]] == ([True] if note else [])


def test_two_spellings_of_what_may_be_an_amount_are_a_question(read):
    content = table_of(x=["1.5", "1.50", "2.05"])
    with pytest.raises(sp.SourceError, match=r"decimal='\.' if they are one amount.*text_columns"):
        read(content)
    assert read(content, decimal=".").rows == [(Decimal("1.5"),), (Decimal("1.5"),), (Decimal("2.05"),)]
    assert read(content, text_columns=["x"]).rows == [("1.5",), ("1.50",), ("2.05",)]


def test_spellings_are_compared_across_files_and_among_many_values(tmp_path):
    (tmp_path / "1.csv").write_text(table_of(x=[f"{n}.1" for n in range(3000)]))
    (tmp_path / "2.csv").write_text(table_of(x=["7.10"]))
    assert len(set(read_csv(tmp_path).rows)) == 3001


@pytest.mark.parametrize("seed", range(5))
def test_twins_are_found_however_the_values_are_split(seed):
    chance = random.Random(seed)
    for _ in range(20):
        texts = list({f"{chance.randrange(9) / 4:.{chance.randrange(4)}f}" for _ in range(4)})
        parts = [NumberForms.of(pa.array(part, pa.string()), ".") for part in (texts[:1], texts[1:])]
        assert parts[0].merge(parts[1]).has_twins(".") == (len(set(map(Decimal, texts))) < len(texts))


def test_another_column_shows_thousands_separators(read):
    found = read(table_of(x=["101,102", "5"], rooms=["101,102", "5"], cost=["1,234.50", "2.00"]))
    assert found.rows[0] == (101102, "101,102", Decimal("1234.50"))
    assert read(table_of(x=["101,102", "5"], y=["1.5", "2.25"])).rows[0] == ("101,102", Decimal("1.5"))


@pytest.mark.parametrize(
    ("delimiter", "columns", "first_row"),
    [
        (",", {"choices": ["1,3", "2,4"], "score": ["1.5", "2.25"]}, ("1,3", Decimal("1.5"))),
        (",", {"a": ["1,3", "2,4"], "b": ["1.5", "2.25"]}, ("1,3", Decimal("1.5"))),
        (",", {"a": ["1,3", "2,4", "1,2"], "b": ["1.5", "2.25", "n/a"]}, ("1,3", "1.5")),
        ("\t", {"a": ["1,3", "2,4"], "b": ["1.5", "2.25"]}, ("1,3", Decimal("1.5"))),
        (";", {"a": ["1,3", "2,4"], "b": ["1.5", "2.25"]}, (Decimal("1.3"), "1.5")),
        (";", {"choices": ["1,3", "2,4"], "score": ["1.5", "2.25"]}, ("1,3", Decimal("1.5"))),
        (",", {"price": ["1,30", "2,45"], "version": ["1.5", "2.2"]}, (Decimal("1.3"), "1.5")),
        (",", {"choices": ["1,3", "2,4"], "n": ["1", "2"]}, ("1,3", 1)),
    ],
)
def test_a_file_has_one_decimal_mark(read, delimiter, columns, first_row):
    assert read(table_of(delimiter, **columns)).rows[0] == first_row


@pytest.mark.parametrize("word", ["NULL", r"\N", "null"])
@pytest.mark.parametrize("value", ["5", "2026-01-31", "true"])
def test_a_bare_word_is_null_everywhere_once_a_typed_column_has_it(read, word, value):
    found = read(f'a,b,c\n{value},{word},{word}\n{word},"{word}",{word}\n{value},"x,""{word}"",y",{word}\n')
    assert found.table["a"].is_null().to_pylist() == [False, True, False]
    assert found.table["a"].type != pa.string()
    assert found.table["b"].to_pylist() == [None, word, f'x,"{word}",y']
    assert found.table["c"].null_count == 3
    assert f"unquoted {word} as NULL" in found.notes[0]


def test_a_word_that_only_text_has_stays_text_and_is_reported(read):
    found = read('id,name,other\n1,NULL,"NULL"\n2,Ann,x\n')
    assert found.rows[0] == (1, "NULL", "NULL")
    assert [column.inference.null_words for column in found.schema.columns] == [(), ("NULL",), ()]


def test_the_callers_null_values_replace_the_guess(read):
    content = 'id,qty,name\n1,NULL,"NULL"\n2,5,NA\n'
    assert read(content, null_values=["NULL", "NA"]).rows == [(1, None, None), (2, 5, None)]
    assert read(content, null_values=[]).rows == [(1, "NULL", "NULL"), (2, "5", "NA")]
    assert read(content, text_columns=["qty"]).rows == [(1, None, "NULL"), (2, "5", "NA")]


def test_one_file_shows_the_word_for_the_others(tmp_path):
    (tmp_path / "1.csv").write_text("qty,name\n1,NULL\n")
    (tmp_path / "2.csv").write_text("qty,name\nNULL,Ann\n")
    assert read_csv(tmp_path).rows == [(1, None), (None, "Ann")]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ('"id","b"\n"1",""\n"2",\n"3","x"\n', ["", None, "x"]),
        ('"id","b","c"\n1,"",\n2,"x","y"\n', ["", "x"]),
        ('"id","b"\n1,""\nNULL,"x"\n', ["", "x"]),
        ('"id","b"\n"1",""\n"2","x"\n', [None, "x"]),
        ('"id","b",\n"1","",\n\n"2","x",\n', [None, "x"]),
        ('id, b\n1, ""\n2, \n3, " x"\n', ["", None, " x"]),
        ('id,b\n1,x\n"",""\n2,y\n', ["x", "", "y"]),
        ('"b"\nx\n""\ny\n""\n', ["x", None, "y", None]),
        ('b\nx\n\n""\ny\n\n', ["x", None, "", "y", None]),
        ('b\n""\n\n', ["", None]),
    ],
)
def test_empty_text_is_null_only_where_the_writer_has_no_other_way(read, content, values):
    assert read(content).table["b"].to_pylist() == values


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_rows_of_nulls_are_counted_and_kept_when_asked_but_not_at_the_end(read, monkeypatch, block):
    monkeypatch.setattr(csv_reader, "_BLOCK_CHARACTERS", block)
    content = 'a,b\r\n1,"x\r\n\r\ny"\r\n,\r\n\r\n , \r\n3,z\r\n' + ",\r\n" * 9 + "\r\n"
    skipped, kept = read(content), read(content, empty_rows="nulls")
    assert (len(skipped.rows), skipped.schema.null_rows) == (2, 2)
    assert skipped.notes[-1] == "Left out: empty rows (13)."
    assert kept.rows == [(1, "x\r\n\r\ny"), (None, None), (None, " "), (3, "z")]
    assert kept.notes[-1] == "Left out: empty rows (11)."


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        ("id,x\n1,01/02/2026\n2,03/04/2026\n3,oops\n", {"date_format": "dd/MM/yyyy"}, date(2026, 2, 1)),
        ("id,x\n1,01/02/2026\n2,bad\n3,oops\n", {"date_format": "MM/dd/yyyy"}, date(2026, 1, 2)),
        ("d,x\n13/01/2026,01/02/2026\n14/01/2026,oops\n", {}, date(2026, 2, 1)),
        ("id;x\n1;1,50\n2;1.234,5\n3;oops\n", {}, Decimal("1.5")),
    ],
)
def test_a_column_with_a_bad_cell_keeps_the_files_notation(read, content, options, first):
    found = read(content, **options)
    likely = found.schema.columns[1].inference.reading
    values, losses = parse(found.table["x"].combine_chunks(), type_named(likely.type), notation_for(likely))
    assert (date.fromisoformat if isinstance(first, date) else Decimal)(values[0].as_py()) == first
    assert losses[-1].as_py() == "unreadable"


@pytest.mark.parametrize("values", [["1.1", "1.10", "n/a"], ["101", "101,102", "204,205,206", "none yet"]])
def test_a_bad_cell_does_not_make_numbers_of_codes(read, values):
    (column,) = read(table_of(x=values)).schema.columns
    assert (column.reading.type, column.inference.reading, column.inference.question) == ("string", None, "")


_KINDS_OF_CELL = [
    ["1.1", "1.10", "1.2", "2", "2.20"],
    ["101", "101,102", "204,205,206"],
    ["1,3", "2,4", "1,30"],
    ["1.5", "2.25", "7"],
    ["007", "7", "07"],
    ["x", "NULL", 'say "hi"', "two\nlines", " x", "a;b"],
    ["2026-01-31", "2026-02-01"],
]


@pytest.mark.parametrize("seed", range(40))
def test_no_two_values_become_one_and_no_row_is_lost(read, seed):
    chance = random.Random(seed)
    kinds = chance.choices(_KINDS_OF_CELL, k=chance.randint(1, 4))
    rows = [[str(number), *map(chance.choice, kinds)] for number in range(chance.randint(2, 12))]
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=chance.choice(",;\t|"), quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    writer.writerows([list("abcde"[: len(rows[0])]), *rows])
    assert read(text.getvalue(), text_columns=["*"]).rows == list(map(tuple, rows))
    try:
        typed = read(text.getvalue()).rows
    except sp.SourceError as question:
        assert "text_columns" in str(question)  # noqa: PT017 (a question is as right as an answer)
    else:
        assert [len(set(cells)) for cells in zip(*typed, strict=True)] == [len(set(c)) for c in zip(*rows, strict=True)]
