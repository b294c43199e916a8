"""The everyday steps."""

import runpy
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest
from helpers import ROOT

import spark_profiler as sp

ANSI = "spark.sql.ansi.enabled"


def by_id(frame, *columns):
    return {row[0]: tuple(row[1:]) if len(columns) > 1 else row[1] for row in frame.select("id", *columns).collect()}


@pytest.mark.parametrize("ansi", ["true", "false"])
@pytest.mark.slow
def test_conversion_routes_each_fault_by_its_own_disposition(spark, configure, ansi):
    configure(ANSI, ansi)
    configure("spark.sql.session.timeZone", "Europe/Berlin")
    table = spark.createDataFrame(
        [
            (1, "1", "1.234,5", "abc", "31.03.2024 01:30", 0.1, 20240131),
            (2, "A", "0,125", "abcd", "31.03.2024 02:30", 2.5, 20240131),
            (3, "", "0,129", "abcd", None, 0.125, None),
            (4, "99999999999999999999", "x", None, None, None, None),
            (5, None, "x", None, None, None, 20240229),
        ],
        "id int, `a.b` string, price string, code string, at string, share double, day int",
    )
    casts = [
        sp.Cast("a.b", "int", output="n"),
        sp.Cast("price", "decimal(6,2)", on_error="ignore", on_truncation="ignore"),
        sp.Cast("code", "varchar(3)", on_truncation="ignore"),
        sp.Cast("at", "timestamp"),
        sp.Cast("share", "decimal(3,2)", round=True),
        sp.Cast("share", "string", output="written"),
        sp.Cast("day", "date"),
    ]
    rows, errors = sp.convert(table, casts, locale="de_DE", on_error="redirect", on_truncation="redirect")
    assert rows.columns == [*table.columns, "n", "written"]
    assert by_id(rows, "n", "price", "code", "share", "written", "day") == {
        1: (1, Decimal("1234.50"), "abc", Decimal("0.10"), "0,1", date(2024, 1, 31)),
        3: (None, Decimal("0.12"), "abc", Decimal("0.13"), "0,125", None),
        5: (None, None, None, None, None, date(2024, 2, 29)),
    }
    assert rows.where("id = 1").head().at.astimezone(UTC) == datetime(2024, 3, 31, 0, 30, tzinfo=UTC)
    assert by_id(errors, "price", "ErrorCode", "ErrorColumn", "ErrorValue", "ErrorReason") == {
        2: ("0,125", -1071607681, "a.b", "A", "cannot be read as int as de_DE writes it"),
        4: ("x", -1071607678, "a.b", "99999999999999999999", "is outside the range of int"),
    }
    assert [fault.reason for fault in by_id(errors, "ErrorDetails")[2]][1:] == ["is a time that the clocks skipped"]
    with pytest.raises(sp.DataError, match=r"2 rows fail. In 'code', 'abcd' is too long .* set on_truncation"):
        sp.convert(table, {"code": "varchar(3)"})
    tiny = spark.sql("SELECT explode(array(0, -0.00000015, 12.5)) AS n")
    assert [row.n for row in sp.convert(tiny, {"n": "string"}).rows.collect()] == [
        "0.00000000",
        "-0.00000015",
        "12.50000000",
    ]


def test_exact_numbers_convert_as_their_text_does(spark):
    edges = [None, 0, 127, 128, -128, -129, 999, -1000, 2**63 - 1, -(2**63)]
    table = spark.createDataFrame([(n, edge) for n, edge in enumerate(edges)], "id int, whole bigint")
    table = table.selectExpr("*", "CAST(whole AS decimal(20, 0)) * 2 AS wide")
    pairs = [("whole", "tinyint"), ("whole", "decimal(5,2)"), ("wide", "bigint"), ("wide", "decimal(38,19)")]
    casts = [sp.Cast(name, to, output=f"o{n}") for n, (name, to) in enumerate(pairs)]
    texts = table.selectExpr("id", "string(whole) AS whole", "string(wide) AS wide")
    outputs = [cast.output for cast in casts]
    kept = [by_id(sp.convert(one, casts, on_truncation="ignore").rows, *outputs) for one in (table, texts)]
    assert kept[0] == kept[1]
    assert kept[0][3] == (None, 128, 256, 256)
    redirected = [sp.convert(one, casts, on_truncation="redirect").errors for one in (table, texts)]
    assert by_id(redirected[0], "ErrorDetails") == by_id(redirected[1], "ErrorDetails")


def test_numbers_and_dates_are_written_as_people_expect(spark):
    table = spark.sql(
        "SELECT 2.665 AS a, -0.001D AS b, 12345678.9D AS c, 2e10 AS d, 0.00015D AS e, 12345 AS f, current_date() AS g"
    )
    casts = [
        sp.Cast("a", "string", "0.00"),
        sp.Cast("b", "string", "0.00"),
        *(sp.Cast(name, "varchar(13)") for name in "cde"),
    ]
    rows, _ = sp.convert(table, [*casts, sp.Cast("f", "varchar(3)", on_truncation="ignore")])
    assert rows.head()[:6] == ("2.67", "0.00", "12345678.9", "20000000000.0", "0.00015", None)
    for layout in ("dd/mm/yyyy", "yyyy-MM-DD", "YYYY-MM-dd", "HH:MM"):
        with pytest.raises(sp.RequestError, match="not a date format"):
            sp.convert(table, sp.Cast("g", "string", layout))


def test_a_csv_column_is_read_by_its_cast_and_not_by_a_guess(spark, tmp_path):
    (tmp_path / "in.csv").write_text("size;day;version\n1.234;01/02/2024;1.10\n2.500;03/04/2024;1.1\n")
    casts = [sp.Cast("size", "int", locale="de"), sp.Cast("day", "date", "dd/MM/yyyy"), sp.Cast("version", "string")]
    assert min(sp.convert(tmp_path / "in.csv", casts).rows.collect()) == (1234, date(2024, 2, 1), "1.10")


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_expressions_fail_row_by_row_in_either_mode(spark, configure, ansi):
    configure(ANSI, ansi)
    table = spark.createDataFrame(
        [(1, 4, 2, "7"), (2, 1, 0, "7"), (3, None, 1, "x"), (4, 2**31 - 1, 1, None), (5, 0, 1, None)],
        "id int, a int, b int, s string",
    )
    columns = {"twice": "a / b + a / b -- repeated", "s": "s + 1", "next": "a + 1", "none": "nullif(a, 0)"}
    rows, errors = sp.derive(table, columns, on_error="redirect")
    assert by_id(rows, "twice", "s", "next", "none") == {1: (4.0, 8, 5, 4), 5: (0.0, None, 1, None)}
    assert by_id(errors, "ErrorColumn", "ErrorValue") == {
        2: ("twice", "a=1, b=0"),
        3: ("s", "s=x"),
        4: ("next", "a=2147483647"),
    }
    ignored = by_id(sp.derive(table, {"q": "a div b", "n": "cast(s AS int)"}, on_error="ignore").rows, "q", "n")
    assert (ignored[2], ignored[3]) == ((None, 7), (None, None))
    with pytest.raises(sp.DataError, match=r"1 row fails. In 'q', 'a=1, b=0' makes a / b fail .*Division by zero"):
        sp.derive(table, {"q": "a / b"})
    assert spark.conf.get(ANSI) == ansi
    assert not spark.sql("SHOW VIEWS IN global_temp LIKE 'spark_profiler*'").collect()


@pytest.mark.parametrize("expression", ["nope + 1", "explode(array(1, 2))", "sum(id)", "id), (id", "*"])
def test_an_expression_must_be_one_value_for_each_row(spark, expression):
    with pytest.raises(sp.RequestError):
        sp.derive(spark.range(1).selectExpr("id", "id AS other"), {"x": expression})


@pytest.mark.parametrize("on_null", ["ignore", "redirect"])
def test_a_split_partitions_its_input_by_the_first_true_condition(spark, on_null):
    random = np.random.default_rng(3)
    values = [tuple(None if n == 3 else int(n) for n in random.integers(0, 4, 2)) for _ in range(200)]

    def expected(a, b):
        if a is None and on_null == "redirect":
            return "errors"
        if a == 0:
            return "zero"
        if b == 0 and a is not None:
            return "errors"
        if a is None or b is None:
            return "errors" if on_null == "redirect" else "default"
        return "large" if a / b >= 1 else "default"

    table = spark.createDataFrame(values, "a int, b int")
    branches = sp.split(table, {"zero": "a = 0", "large": "a / b >= 1"}, on_null=on_null, on_error="redirect")
    found = sp.union(branches, {"errors": branches.errors}, label="branch").select("a", "b", "branch").collect()
    assert Counter(map(tuple, found)) == Counter((a, b, expected(a, b)) for a, b in values)


def test_a_null_condition_fails_by_default(spark):
    with pytest.raises(sp.DataError, match=r"makes a > 0 NULL.*on_null"):
        sp.split(spark.createDataFrame([(None,)], "a int"), {"positive": "a > 0"})


def test_a_lookup_never_multiplies_rows(spark):
    table = spark.createDataFrame([(1, "7"), (2, "7"), (3, "8"), (4, None), (5, "07")], "id int, code string")
    codes = spark.createDataFrame(
        [(7, "old", 1), (7, "new", 2), (8, "b", 1), (8, "b", 1), (None, "none", 1)],
        "code int, name string, version int",
    )
    with pytest.raises(sp.DataError, match=r"2 rows fail.*'7' matches reference rows that differ.*prefer.*on_conflict"):
        sp.exact_lookup(table, codes, "code", no_match="redirect")
    matched, unmatched = sp.exact_lookup(table, codes, "code", no_match="ignore", on_conflict="redirect")
    assert (by_id(matched, "name"), by_id(unmatched, "ErrorValue")) == ({3: "b", 4: "none", 5: None}, {1: "7", 2: "7"})
    matched, unmatched = sp.exact_lookup(table, codes.repartition(3), "code", no_match="redirect", on_conflict="first")
    assert by_id(matched, "name") == {1: "new", 2: "new", 3: "b", 4: "none"}
    assert by_id(unmatched, "ErrorValue", "ErrorCode") == {5: ("07", -1071607778)}
    oldest = codes.selectExpr("code", "name", "-version AS age")
    replaced = sp.exact_lookup(table, oldest, "code", {"name": "code"}, no_match="ignore", prefer="age").matched
    assert by_id(replaced, "code") == {1: "old", 2: "old", 3: "b", 4: "none", 5: None}
    with pytest.raises(sp.DataError, match="'07' has no match"):
        sp.exact_lookup(table, codes, "code", on_conflict="first")


def test_defaults_keep_their_columns_types(spark):
    table = spark.createDataFrame(
        [
            (1, "a", None, None, None),
            (2, "B", " ", 5, None),
            (3, None, None, None, date(2020, 1, 1)),
            (4, "c", None, 1, None),
        ],
        "id int, zip string, state string, n int, day date",
    )
    zips = spark.createDataFrame(
        [("a", "NY"), ("a", None), ("b", "CA"), (None, "TX"), ("c", "WA"), ("c", "OR")], "zip string, state string"
    )
    defaults = {"state": sp.LookedUp(zips, "zip", otherwise="??", ignore="case"), "n": 0, "day": "1900-01-01"}
    filled = table.transform(sp.fill_nulls, defaults, blanks=True)
    assert filled.dtypes == table.dtypes
    assert by_id(filled, "state", "n") == {1: ("NY", 0), 2: ("CA", 5), 3: ("??", 0), 4: ("??", 1)}
    assert set(by_id(filled, "day").values()) == {date(1900, 1, 1), date(2020, 1, 1)}
    with pytest.raises(sp.RequestError, match=r"1.5 does not fit"):
        sp.fill_nulls(table, {"n": 1.5})
    with pytest.raises(sp.DataError, match="'NY' does not fit"):
        sp.fill_nulls(table, {"n": sp.LookedUp(zips, "zip", "state")})


def test_a_union_widens_types_only_without_loss(spark):
    one, other = spark.sql("SELECT 9007199254740993 AS n, 'x' AS s"), spark.sql("SELECT NULL AS S, 0.5 AS N, 1 AS more")
    assert sorted(map(tuple, sp.union(one, other).collect())) == [
        (Decimal("0.5"), None, 1),
        (9007199254740993, "x", None),
    ]
    for clash in ("0.5D", "'1'"):
        with pytest.raises(sp.RequestError, match="'n' is bigint and"):
            sp.union(one, spark.sql(f"SELECT {clash} AS n"))


@pytest.mark.slow
def test_the_customer_load(spark):
    names = runpy.run_path(str(ROOT / "conf/customers/load.py"))
    assert {name: by_id(rows, "kind", "account") for name, rows in names["outputs"].items()} == {
        "in_debt": {8: ("existing", 101)},
        "to_approve": {2: ("existing", 102)},
        "loaded": {1: ("existing", 101), 3: ("existing", 103), 7: ("new", None)},
    }
    assert by_id(names["outputs"]["to_approve"], "country_name", "joined") == {2: ("United States", date(2024, 2, 15))}
    assert by_id(names["unknown_country"], "ErrorValue") == {"4": "XX"}
    assert by_id(names["unconverted"], "ErrorColumn", "ErrorValue") == {
        "5": ("joined", "30/02/2024"),
        "6": ("credit", "12.345"),
    }
