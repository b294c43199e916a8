"""What each export says, and what it lists. tests/dbt and tests/spark/test_exported_sql.py run the SQL."""

import re
import subprocess
import sys
import warnings

import pytest
import yaml
from every_rule import RULE_CLASSES, rule_on
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.cli import app
from spark_profiler.contracts.regexes import from_ecmascript, to_ecmascript
from spark_profiler.engine.java_regex import translate

FORMATS = ["odcs", "dbt", "delta", "lakeflow"]


def exported(rules, format, table="orders"):
    """The text, and the reason for each name that it lists. The warning must list the same."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sp.ProfilerWarning)
        text = sp.Rules(rules).export(format, table=table)
    listed = dict(re.findall(r"^(?:#|--)   (.+?): (.*)", text.replace(";", ","), re.MULTILINE))
    warned = [str(one.message) for one in caught if one.category is sp.ProfilerWarning]
    assert list(listed) == re.findall(r"^  (.+?): ", "".join(warned).replace(";", ","), re.MULTILINE)
    return text, listed


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", RULE_CLASSES)
def test_every_rule_is_exported_or_listed(kind, format):
    text, listed = exported([rule_on(kind, "amount", name="the_rule")], format)
    assert "the_rule" in listed or "the_rule" in re.sub(r"(?m)^(#|--).*", "", text)


def test_no_exported_rule_has_a_setting_that_the_exports_overlook():
    """If this fails, teach `spark_profiler/contracts` the new setting, or have it list the rules that use it."""
    known = """
        name severity by where description owner tags column columns strength min max above below ignore blanks regex
        one_of ignore_trailing_spaces sql allow_null determinant dependent superset superset_columns probability
        time_zone other other_sql other_where tolerance
    """
    for kind in RULE_CLASSES:
        if not exported([rule_on(kind, "amount")], "dbt")[1]:
            assert set(kind.__struct_fields__) <= set(known.split()), kind


def test_delta_gets_only_the_rules_that_no_row_may_break():
    rules = [
        expect.Schema({"amount": "decimal"}, name="types"),
        expect.NotNull("id"),
        expect.NullRatio("day", max=0, name="select"),
        expect.Range("amount", min=0, where="paid", by="shop"),
        expect.NotNull("id", severity="warn", name="warns"),
        expect.NotNull("id", strength=0.99, name="mostly"),
        expect.Key("id", name="key"),
        expect.Condition("id IN (SELECT id FROM others)", name="subquery"),
        expect.NotNull("id", where="rand() < 0.5", name="random"),
        expect.Condition("true) DROP TABLE orders --", name="broken"),
        expect.Values("city", ["Köln"], ignore=["case"], name="folded"),
        expect.Condition("forall(tags, tag -> tag <> '')", name="lambda"),
    ]
    text, listed = exported(rules, "delta", "shop.`my orders`")
    assert list(listed) == ["types", "warns", "mostly", "key", "subquery", "random", "broken", "folded", "lambda"]
    assert [line.removeprefix("ALTER TABLE shop.`my orders` ADD CONSTRAINT ") for line in text.splitlines()[-3:]] == [
        "not_null_id CHECK (id IS NOT NULL);",
        "select_rule CHECK (day IS NOT NULL);",
        "range_amount_where_paid_by_shop CHECK (CASE WHEN paid THEN amount IS NULL OR amount >= 0 ELSE true END);",
    ]


def test_a_word_of_deltas_parser_is_not_left_as_a_name():
    text, _ = exported([expect.NotNull("id", name="history")], "delta", "shop.history")
    assert text == "ALTER TABLE shop.`history` ADD CONSTRAINT history_rule CHECK (id IS NOT NULL);\n"


@pytest.mark.parametrize(
    ("types", "name", "sql"),
    [
        ({"Sepal.Length": "any"}, "Sepal.Length", "`Sepal.Length`"),
        ({"addr": "struct"}, "addr.zip code", "addr.`zip code`"),
        ({"addr": "any", "addr.zip": "text"}, "addr.zip", "addr.zip"),
        ({"addr": "struct"}, "addr.`a.b`", "addr.`a.b`"),
        ({"id": "any"}, "No. of items", "`No. of items`"),
    ],
)
def test_a_schema_rule_tells_a_dotted_column_from_a_field(types, name, sql):
    assert f"CHECK ({sql} IS NOT NULL)" in exported([expect.Schema(types), expect.NotNull(name)], "delta")[0]


def test_lakeflow_fails_drops_or_counts_a_bad_row():
    rules = [
        expect.NotNull("a", name="Ünique"),
        expect.NotNull("b", name="unique?", severity="warn"),
        expect.NotNull("c", name="mostly", strength=0.99),
        expect.NotNull("d", name="2nd", strength=0),
    ]
    text, listed = exported(rules, "lakeflow")
    assert listed == {"mostly": "its strength of 99%, although its bad rows are dropped"}
    assert text.splitlines()[2:] == [
        "CREATE OR REFRESH STREAMING TABLE orders (",
        "  CONSTRAINT unique_rule EXPECT (a IS NOT NULL) ON VIOLATION FAIL UPDATE,",
        "  CONSTRAINT unique_rule_2 EXPECT (b IS NOT NULL),",
        "  CONSTRAINT mostly EXPECT (c IS NOT NULL) ON VIOLATION DROP ROW,",
        "  CONSTRAINT rule_2nd EXPECT (d IS NOT NULL) ON VIOLATION DROP ROW",
        ")",
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_a_listed_name_cannot_leave_its_comment(format):
    text, _ = exported([expect.Psi("a", max=1, name="x\nDROP TABLE orders;\r\u2028y"), expect.NotNull("a")], format)
    assert not any(line.startswith(("DROP", "y")) for line in text.splitlines())
    assert format in ("odcs", "dbt") or text.count(";") <= 1


def test_dbt_gets_its_own_tests_where_they_mean_the_same():
    rules = [expect.NotNull("id"), expect.Key("id"), expect.Values("id", ["a", "NO"])]
    (model,) = yaml.safe_load(exported(rules, "dbt")[0])["models"]
    (column,) = model["columns"]
    assert [(macro, test.get("arguments")) for one in column["data_tests"] for macro, test in one.items()] == [
        ("not_null", None),
        ("unique", {"column_name": "(id, id)"}),
        ("accepted_values", {"values": ["a", "NO"]}),
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "crc32(a) > 0",
        "CAST(a AS int) = 1",
        r"a LIKE 'x\_'",
        "substr(a, 0, 1) = 'x'",
        "datediff(HOUR, a, b) > 1",
        "a / 3 * 3 = a",
    ],
)
def test_sql_that_duckdb_would_read_otherwise_runs_only_on_spark(sql):
    text, listed = exported([expect.Condition(sql, name="rule")], "dbt")
    assert listed["rule"].startswith("it runs on Spark, but not on DuckDB")
    assert "enabled" in yaml.safe_load(text)["models"][0]["data_tests"][0]["not_null"]["config"]


@pytest.mark.parametrize(
    ("format", "table", "problem"),
    [
        ("dtb", "a", "cannot be exported to 'dtb'"),
        ("delta", "", "needs the name"),
        ("dbt", "a') }}", "not the name"),
        ("lakeflow", "lake/orders", "takes no path"),
    ],
)
def test_a_bad_request_is_refused(format, table, problem):
    with pytest.raises(sp.RequestError, match=problem):
        sp.Rules([expect.NotNull("a")]).export(format, table=table)


@pytest.mark.parametrize(
    ("regex", "found_in", "not_in"),
    [
        (r"^\d{2}$", ["12"], ["123", "12\n", "١٢"]),
        ("ab", ["ab", "x\naby"], ["a b"]),
        ("^a|b$", ["ax", "xb"], ["xa", "bx", "b\n"]),
        ("^(a$|b)", ["a", "bc"], ["a\n", "ac"]),
        (r"^[^\s@]+\s.$", ["a\u00a0\x85"], ["\u2003 b", "a \n"]),
        (r"^\$[$]\\$", ["$$\\"], ["$$"]),
    ],
)
def test_a_contracts_regex_is_found_in_the_texts_that_ours_matches(regex, found_in, not_in):
    from regex import VERSION1, fullmatch

    ours = translate(from_ecmascript(regex)).text
    assert [text for text in found_in + not_in if fullmatch(ours, text, VERSION1)] == found_in


def test_only_a_regex_that_ecmascript_reads_alike_goes_into_a_contract():
    assert to_ecmascript([r"^\d+$|a", r"[A-Z\-]{2}?"]) == r"^(?:\d+|a|[A-Z\-]{2}?)$"
    for regex in (r"\s", "a.", r"\p{L}", "a++", "(?i)a", "[a&&b]", "(?<n>a)", r"a\z", "😀+"):
        assert to_ecmascript([regex]) is None, regex


def test_the_command_writes_the_text_and_lists_the_rest_without_spark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.yaml").write_text("- {rule: values, column: a, one_of: ['${v}']}\n- {rule: key, columns: a}\n")
    arguments = ["export", "rules.yaml", "--to", "delta", "--table", "orders", "--param", "v=x"]
    program = f"import sys; sys.modules['pyspark'] = None; from spark_profiler.cli import main; main({arguments})"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("CHECK (a IS NULL OR CAST(a AS STRING) IN ('x'));\n")
    assert "key(a): " in done.stderr
    assert [CliRunner().invoke(app, [*arguments, "--out", "a.sql"]).exit_code for _ in range(2)] == [0, 2]
    assert (tmp_path / "a.sql").read_text() == done.stdout
