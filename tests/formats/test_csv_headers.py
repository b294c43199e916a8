"""Only titles and a tool's decoration are left out of a CSV file, and only names are taken for its header."""

import pytest
from csv_files import read_csv

import spark_profiler as sp

ITEMS = [("bolt", 5), ("nut", None), ("pin", 12)]
WIDER = "item,qty,bin\nwasher,7,A\nscrew,8,B\npin,9,C\nrod,1,D\nnail,2,E\n"


@pytest.mark.parametrize(
    "above",
    [
        "item,qty\nbolt,5\nnut,6\n\n",
        "item,qty,\nbolt,5,\nnut,6,\n,,\n",
        "name,city\nAnn,Oslo\n\n",
        "item,qty\n\n",
        "bolt,5\n\n",
        "Stock\n\nitem,qty\nbolt,5\n\nBy bin\n\n",
        "item, qty\nbolt, 5\n\n",
        "date,total\n2026-01-01,5\n\n",
        "item\nbolt\n\n",
        "colour\nred\ngreen\n\n",
        "id\n101\n102\n",
        "#1,bolt\n#2,nut\n\n",
    ],
)
def test_rows_above_a_wider_table_are_not_a_title(read, above):
    with pytest.raises(sp.SourceError, match="header_row"):
        read(above + WIDER)
    assert len(read(above + WIDER, header_row=above.count("\n") + 1).rows) == 5


@pytest.mark.parametrize(
    "above",
    [
        "Acme Ltd\nStock report\n31 January 2026\n\n",
        "Stock, as of Jan 31, 2026\n\n",
        "Report:,Stock\nGenerated on,2026-01-31\nRows:,5\n\n",
        "# made by a script, on a Monday, at noon, by Ann\n# second line\n",
        "#TYPE System.Management.Automation.PSCustomObject\n",
        "Changed database context to 'shop'.\n",
        "Stock\n=====\n\n",
    ],
)
def test_titles_are_left_out_with_a_note(read, above):
    found = read(above + WIDER)
    assert (found.table.column_names, len(found.rows)) == (["item", "qty", "bin"], 5)
    assert found.notes[-1] == f"Left out: lines above the header ({above.count(chr(10))})."


@pytest.mark.parametrize(
    "content",
    [
        "00101,bolt\n00102,nut\n00103,washer\n",
        "00101,bolt\n10102,nut\n10103,washer\n",
        "bolt,01\nnut,02\nwasher,03\n",
        "00101\n00102\n00103\n",
        "00101,bolt\n",
        "A-101,bolt\nB-102,nut\nC-103,washer\n",
        "#ffffff,white\n#000000,black\n#ff0000,red\n",
        "bolt,NULL\nnut,5\npin,6\n",
        "bolt,,red\nnut,5,blue\npin,6,green\n",
        "P1,bolt\nP2,nut\nP3,washer\n",
        "Ann,ann@example.com\nBob,bob@example.org\n",
        "Ann,+44 20 7946 0001\nBob,+44 20 7946 0002\n",
        "bolt,$5.00\nnut,$12.50\n",
        "bolt,09:30\nnut,10:15\n",
        "Ann,12 Main St\nBob,7 Oak Avenue\n",
        "bolt,2019,2020\nnut,2018,2021\npin,2017,2022\n",
        "Ann,open\nBob,closed\nCy,open\nDi,open\n",
        "9E,Endeavor Air Inc.\nAA,American Airlines Inc.\nAS,Alaska Airlines Inc.\nB6,JetBlue Airways\n",
        "AD,Andorra\nAE,United Arab Emirates\nAF,Afghanistan\n",
        "Ann,Acme Ltd\nBob,Brown and Sons Ltd\nCy,Cole Ltd\n",
        "Ann,Rome\nBob,Pisa\nCy,Rome\n",
    ],
)
def test_a_first_row_like_the_others_is_not_taken_for_names(read, content):
    with pytest.raises(sp.SourceError, match=r"looks like data.*header_row"):
        read(content)
    assert len(read(content, header_row=0).rows) == content.count("\n")


@pytest.mark.parametrize(
    "content",
    [
        "col1,col2\nval1,val2\nval3,val4\n",
        "region,01,02\nnorth,5,6\nsouth,150,7\n",
        "town,0-4,5-9\nOslo,5,6\nRome,7,8\n",
        "id,address1,ICD10\n1,Main St,A123\n2,Oak Ave,B456\n",
        "# name, city\nAnn, Oslo\nBob, Rome\n",
        "name,a,b\nx,#N/A,#DIV/0!\ny,1,2\n",
        "name,a,b\nx,pending,pending\ny,1,2\n",
        "column,missing\nx,5\ny,0\n",
        "#,name\n1,Ann\n2,Bob\n",
        "#id,name\n1,Ann\n2,Bob\n",
        ",a,b\n0,x,y\n1,z,w\n",
        "date,amount\n2026-01-01,5\n2026-01-02,6\n",
        "name,type\nAnn,name\nBob,other\n",
        "item,qty\nbolt,oops\nnut,5\n",
        "# of items\n5\n6\n",
        "a,b\n-,x\n-,y\n",
        "name,city\n-,-\nAnn,Oslo\n",
        "country,2020\nPeru,5\nChile,6\n",
        "Country Name,2020,note\nPeru,1.5,x\nChile,2.5,y\n",
        "Report,Sales,\nBy,Ann,\n,,\ncountry,note,2026\nPeru,x,1\nChile,y,2\n",
        "ID,Name\nAA,American\nAS,Alaska\n",
        "ST,POP\nWA,7\nOR,4\n",
        "Rep,Sales Region\nAnn,North Region\nBob,South Region\n",
        "Staff,,\nName,City,Age\nAnn,Rome,5\nBob,Pisa,6\n",
    ],
)
def test_an_unusual_header_is_read(read, content):
    assert len(read(content).rows) == 2


@pytest.mark.parametrize(
    "content",
    [
        "item,qty\n----,---\nbolt,5\nnut,NULL\npin,12\n\n(3 rows affected)\n",
        "item;qty\r\n----;---\r\nbolt;5\r\nnut;NULL\r\npin;12\r\n\r\n(3 row(s) affected)\r\nCompletion time: 2026\r\n",
        "item    ,qty   \n--------,------\nbolt    ,     5\nnut     ,  NULL\npin     ,    12\n",
        "item,qty\n----,---\nbolt,5\nnut,\nitem,qty\n----,---\npin,12\n\n3 rows selected.\n",
        " item | qty \n------+-----\n bolt |   5\n nut  |    \n pin  |  12\n(3 rows)\n\n",
        "+------+------+\n| item | qty  |\n+------+------+\n| bolt |    5 |\n| nut  | NULL |\n| pin  |   12 |\n"
        "+------+------+\n3 rows in set (0.00 sec)\n",
        "```csv\nitem,qty\nbolt,5\nnut,\npin,12\n```\n",
        "| item | qty |\n|---|--:|\n| bolt | 5 |\n| nut | |\n| pin | 12 |\n",
    ],
)
def test_a_clients_decoration_is_left_out_with_a_note(read, content):
    found = read(content)
    assert (found.table.column_names, found.rows) == (["item", "qty"], ITEMS)
    assert "lines of decoration" in found.notes[-1]


@pytest.mark.parametrize(
    "content",
    [
        "Ann,,\nBob,Rome,x\nCy,Pisa,5\n",
        "ann,,\nBob Lee,Rome,x\nCy,Pisa,5\n",
        "Ann Lee,\nBob Fox,soon\nCy Dee,5\nDi,6\n",
    ],
)
def test_a_first_row_with_gaps_is_not_taken_for_a_title(read, content):
    with pytest.raises(sp.SourceError, match=r"Line 1 .* header_row"):
        read(content)
    assert len(read(content, header_row=0).rows) == content.count("\n")


def test_a_bad_cell_after_an_empty_line_starts_no_table(read):
    assert read("name,qty\nbolt,5\n\nnut,none yet\nx,3\n").rows == [("bolt", "5"), ("nut", "none yet"), ("x", "3")]
    assert len(read("name,qty\nbolt,5\n\nNut,out of stock\nx,3\n").rows) == 3
    for second_header in ("tool,stock", "Werkzeug,Menge"):
        with pytest.raises(sp.SourceError, match=r"Line 4 .* looks like a header"):
            read(f"name,qty\nbolt,5\n\n{second_header}\nx,3\n")


def test_decoration_around_one_column_or_no_rows(read):
    assert read("qty\n---\n5\nNULL\n\n(2 rows affected)\n").rows == [(5,), (None,)]
    assert read("a,b\n-,-\n1,2\n\n(1 rows affected)\n").rows == [(1, 2)]
    assert read("item,qty\n----,---\n\n(0 rows affected)\n").table.to_pydict() == {"item": [], "qty": []}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item\nbolt\nnut\n(2 rows)\n", "footer_rows"),
        ("item,qty\nbolt,5\n(1 row affected),\n", "footer_rows"),
        ("a,b\n-,-\nx,y\n", "skip_rows"),
        ("Staff, by town\n\nname,city\nAnn,Oslo\n", "header_row"),
        ("Report,Sales,\nBy,Ann,\n,,\nzone,memo,2026\nPeru,x,1\n", "header_row"),
        ("item,qty\n,-\nbolt,5\n", "row of units"),
        ("day,x,y\n,-,-\n2026-01-01,1,2\n", "row of units"),
        ("item,qty\nbolt,5\nnut,6\n\ncity,country\nOslo,NO\n", "Line 5 .* looks like a header"),
        ("item,qty\n" + "bolt,5\n" * 50 + "\nname,born\nAnn,1990\n", "Line 53 .* looks like a header"),
        ("item,weight\n,kg\nbolt,5\n", "row of units"),
        ("Details,Values\nx,y\nbolt,5\n", "looks like a header"),
        ("Stock,Today\nitem,qty\nbolt,5\n", "looks like a header"),
        ("# Exported today\ncode\nA17\n", "header_row"),
        ('Stock report\n""\ncode\nA17\n', "header_row"),
        ("item qty\n---- ---\nbolt   5\n", "fixed width"),
        ("Stock,,Place,\nitem,qty,shelf,bin\nbolt,5,x,y\n", "header_row"),
    ],
)
def test_what_may_be_decoration_is_a_question(read, content, message):
    with pytest.raises(sp.SourceError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "names", "last_row"),
    [
        ("item,qty,\nbolt,5,\nnut,6,check\n", ["item", "qty", "_c2"], ("nut", 6, "check")),
        ("item,qty,\nnut,6,check\n", ["item", "qty", "_c2"], ("nut", 6, "check")),
        ("Stock,,\n,,\nitem,qty,\nbolt,5,\n\nnut,6,check\n", ["item", "qty", "_c2"], ("nut", 6, "check")),
        ("date,qty,,\nmon,5,,\ntue,6,,check\n", ["date", "qty", "_c3"], ("tue", 6, "check")),
        ("name,city,\nAnn,Oslo,\nBob,Rome,moved\n", ["name", "city", "_c2"], ("Bob", "Rome", "moved")),
        ("name,city,\nBob,Rome,moved\nAnn,Oslo,\n", ["name", "city", "_c2"], ("Ann", "Oslo", None)),
        ("qty,\n5,\n6,check\n", ["qty", "_c1"], (6, "check")),
        ("a,,c\n1,2,3\n", ["a", "_c1", "c"], (1, 2, 3)),
        ("a,b,c,\n1,2,3\n", ["a", "b", "c"], (1, 2, 3)),
        ("a,b,c,,\n1,2,3\n4,5,6\n", ["a", "b", "c"], (4, 5, 6)),
        ("a,b\n1,2,,\n3,4,,\n", ["a", "b"], (3, 4)),
    ],
)
def test_a_header_with_a_gap_is_read(read, content, names, last_row):
    found = read(content)
    assert (found.table.column_names, found.rows[-1]) == (names, last_row)


def test_a_header_repeated_with_its_byte_order_mark_is_left_out(read):
    assert read("\ufeffid,name\n1,x\n\ufeffid,name\n2,y\n\x1a").rows == [(1, "x"), (2, "y")]


def test_one_needlessly_quoted_name_marks_a_file_that_ends_in_nulls(read):
    for header in ('"id",name', '"id","a,b"'):
        assert read(f"{header}\n1,a\n,\n").rows == [(1, "a"), (None, None)]
    for header in ("id,name", '"id","name"', '"id, old",name'):
        assert read(f"{header}\n1,a\n,\n").rows == [(1, "a")]


def test_a_backslash_before_a_closing_quote_is_text(read):
    assert read('a,b\n"C:\\temp\\",1\n"D:\\x,y\\",2\n').rows == [("C:\\temp\\", 1), ("D:\\x,y\\", 2)]


def test_files_are_matched_by_column_name(tmp_path):
    for number, content in enumerate(["low,high,x,x\n1,2,a,b\n", "x,High,x,low,\nc,4,d,3,\n"]):
        (tmp_path / f"{number}.csv").write_text(content)
    assert read_csv(tmp_path).rows == [(1, 2, "a", "b"), (3, 4, "c", "d")]
    (tmp_path / "2.csv").write_text("low,high,x,x,\n5,6,e,f,remark\n")
    with pytest.raises(sp.SourceError, match=r"2\.csv has other columns"):
        read_csv(tmp_path)
