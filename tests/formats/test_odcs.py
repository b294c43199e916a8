"""ODCS contracts, written and read."""

import json
import re
from importlib.resources import files

import jsonschema
import msgspec
import pytest
import yaml
from contract_cases import ROW_RULES, TABLE_RULES, TYPES
from every_rule import RULE_CLASSES, rule_on
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.cli import app
from spark_profiler.model.values import literal_text

pytestmark = pytest.mark.filterwarnings("ignore::spark_profiler.ProfilerWarning")

STANDARD = json.loads((files("open_data_contract_standard") / "schema.json").read_text(encoding="utf-8"))
START = "apiVersion: v3.1.0\nkind: DataContract\n"
UNNAMED = [msgspec.structs.replace(rule, name="") for rule in (*ROW_RULES, *TABLE_RULES)]


@pytest.fixture
def load(tmp_path):
    def load_text(text, **options):
        (tmp_path / "contract.yaml").write_text(text, encoding="utf-8")
        return sp.Rules.load(tmp_path / "contract.yaml", **options)

    return load_text


@pytest.fixture
def of_column(load):
    """What a contract gives beside its schema rule, if its table `t` has one column `a` with these settings."""

    def load_column(settings, rest=""):
        rules = load(f"{START}{rest}\nschema:\n- name: t\n  properties:\n  - {{name: a, {settings}}}\n")
        return list(rules[1:]), [omission.reason for omission in rules.omissions]

    return load_column


def meaning(rule):
    """Its settings as text, in which 1 and "1" are alike, and so are 0.25 and 25%, and two forms of one duration."""
    settings = msgspec.structs.asdict(rule) | {"rule": rule.kind}
    if hasattr(rule, "limits"):
        settings |= {one.kind: one.instant or one.number.normalize() for one in rule.limits}
    if hasattr(rule, "one_of"):
        settings["one_of"] = [*map(literal_text, rule.one_of)]
    if hasattr(rule, "max_age"):
        settings["max"] = rule.max_age
    return repr({key: [*value] if isinstance(value, tuple) else str(value) for key, value in settings.items()})


@pytest.mark.parametrize(
    "rules",
    [
        UNNAMED,
        [TYPES, *UNNAMED],
        [TYPES, *ROW_RULES, *TABLE_RULES],
        [rule_on(kind, "amount", owner="me", tags=["a b", "1"]) for kind in RULE_CLASSES],
    ],
    ids=["untyped", "typed", "named", "every kind"],
)
def test_a_contract_passes_the_standards_schema_and_is_read_back(load, rules):
    text = sp.Rules(rules).export("odcs", table="orders")
    jsonschema.validate(yaml.safe_load(text), STANDARD)
    loaded = load(text)
    assert (sorted(map(meaning, loaded)), loaded.omissions) == (sorted(map(meaning, rules)), [])


def test_rules_take_the_standards_own_forms(load):
    rules = [
        expect.Schema({"shop": "text", "id": "integer", "code": "text", "tags": "array"}),
        *(expect.NotNull(name) for name in ("shop", "id")),
        expect.Key(["id", "shop"]),
        expect.Key("id"),
        expect.Range("id", above=0),
        expect.Pattern("code", "[A-Z]+"),
        expect.Length("tags", max=3),
        expect.NullRatio("code", below="0.5%", severity="warn"),
        expect.Inclusion("shop", "shops", "name"),
        expect.Freshness("day", max="2 days"),
    ]
    text = sp.Rules(rules).export("odcs", table="orders")
    jsonschema.validate(contract := yaml.safe_load(text), STANDARD)
    assert sorted(map(meaning, load(text))) == sorted(map(meaning, rules))
    expected = """
        name: orders
        physicalType: table
        properties:
        - {name: shop, logicalType: string, required: true, primaryKey: true, primaryKeyPosition: 2}
        - {name: id, logicalType: integer, required: true, primaryKey: true, primaryKeyPosition: 1, unique: true,
           logicalTypeOptions: {exclusiveMinimum: 0}}
        - {name: code, logicalType: string, logicalTypeOptions: {pattern: "^[A-Z]+$"},
           quality: [{severity: warning, metric: nullValues, unit: percent, mustBeLessThan: 0.5}]}
        - {name: tags, logicalType: array, logicalTypeOptions: {maxItems: 3}}
        relationships: [{type: foreignKey, from: [orders.shop], to: [shops.name]}]
    """
    assert contract["schema"] == [yaml.safe_load(expected)]
    assert contract["slaProperties"] == [{"property": "latency", "value": 2, "unit": "d", "element": "orders.day"}]


def test_a_key_that_may_have_nulls_is_not_called_unique():
    text = sp.Rules([expect.Schema({"id": "integer"}), expect.Key("id")]).export("odcs", table="orders")
    assert "unique" not in text
    assert "GROUP BY id" in text


def test_an_edited_query_is_read_as_it_now_is(load):
    text = sp.Rules([expect.NotNull("id")]).export("odcs", table="orders")
    assert load(text.replace("mustBe: 0", "mustBeLessThan: 9")) == [
        expect.Aggregate("count_if(NOT (NOT id IS NULL))", below="9")
    ]
    (edited,) = load(text.replace("(id IS NOT NULL)", "(id > 0)"))
    assert edited.sql == "NOT (NOT (id > 0))"


@pytest.mark.parametrize(
    ("settings", "rules"),
    [
        ("required: false, unique: null, description: 'Apt #4'", []),
        ("primaryKey: true, required: true, unique: true", [expect.Key("a"), expect.NotNull("a")]),
        ("physicalName: b, unique: true", [expect.Key("b", where="b IS NOT NULL")]),
        ("enum: [{value: NO}, {value: 007}, {value: '${x}'}]", [expect.Values("a", ["NO", "007", "${x}"])]),
        ("logicalTypeOptions: {minimum: 1, exclusiveMaximum: 5}", [expect.Range("a", min="1", below="5")]),
        ("logicalTypeOptions: {minimum: 1, exclusiveMinimum: true}", [expect.Range("a", above="1")]),
        (
            "map: {value: {items: {properties: [{name: b, logicalType: integer, enum: [1]}]}}}",
            [
                expect.Condition(
                    "map_values(a) IS NULL OR forall(map_values(a), item -> "
                    "item IS NULL OR forall(item, item -> item.b IS NULL OR item.b IN (1)))"
                )
            ],
        ),
        ("physicalType: VARCHAR(10)", [expect.Length("a", max="10")]),
        ("physicalType: 'varchar[2147483647]'", []),
        (
            "logicalType: number, physicalType: 'numeric(5, 2)'",
            [expect.Condition("a IS NULL OR (abs(a) < 1000 AND round(a, 2) = a)")],
        ),
        (
            "properties: [{name: zip code, unique: true}]",
            [expect.Key("a.zip code", where="a.`zip code` IS NOT NULL")],
        ),
        (
            "quality: [{query: 'SELECT max(a) FROM t', mustBeGreaterThan: 2026-01-01, "
            "customProperties: [{property: owner, value: [Ann, Bo]}]}]",
            [expect.Aggregate("MAX(a)", above="2026-01-01", owner="Ann, Bo")],
        ),
        ("logicalTypeOptions: {format: u8}", [expect.Range("a", min=0, max=255)]),
        ("logicalTypeOptions: {maxLength: 2}", [expect.Length("a", False, max="2")]),
        ("logicalTypeOptions: {pattern: 'a+$'}", [expect.Pattern("a", "(?s:.*)a+")]),
        (
            "relationships: [{to: u.id}, {to: t.b}]",
            [expect.Inclusion("a", "u", "id"), expect.Inclusion("a", None, "b")],
        ),
        ("quality: [{rule: validValues, validValues: [x, null, 'null']}]", [expect.Values("a", ["x", "null"])]),
        ("quality: [{metric: nullValues, mustBeLessThan: 1, unit: percent}]", [expect.NullRatio("a", below="1%")]),
        ("quality: [{metric: rowCount, mustBeBetween: [1, 9]}]", [expect.RowCount(above="1", below="9")]),
        (
            "quality: [{metric: rowCount, mustNotBe: 5}]",
            [expect.Aggregate("int((count(*)) >= 5 AND (count(*)) <= 5)", max=0)],
        ),
        (
            "quality: [{metric: duplicateValues, mustBeLessThan: 3}]",
            [expect.Aggregate("(count(a) - count(DISTINCT a))", below="3")],
        ),
        (
            "quality: [{id: x, severity: Warning, tags: [y, k: v], metric: nullValues, mustBe: 0}, "
            "{name: x, metric: rowCount, mustBe: 2}]",
            [
                expect.NotNull("a", name="x", severity="warn", tags=["y", "k:v"]),
                expect.RowCount(name="x 2", min="2", max="2"),
            ],
        ),
        (
            "quality: [{type: sql, query: 'SELECT COUNT(*) FROM ${table} WHERE ${column} < 0;', mustBe: 0}]",
            [expect.Condition("NOT (a < 0)", allow_null=True)],
        ),
        (
            "quality: [{type: sql, query: 'select avg(o.a) as m from t o where b', mustBeGreaterThan: 2.5}]",
            [expect.Aggregate("AVG(a)", above="2.5", where="b")],
        ),
    ],
)
def test_a_property_as_rules(of_column, settings, rules):
    assert of_column(settings) == (rules, [])


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("requried: true", "no such setting"),
        ("logicalType: time", "no type of Spark's"),
        ("logicalTypeOptions: {format: email}", "does not define the format"),
        ("logicalTypeOptions: {maxProperties: 2}", "no rule checks"),
        ("logicalTypeOptions: {pattern: '[^]'}", "Java reads"),
        ("logicalTypeOptions: {minimum: 2026-01-01, defaultTimezone: Asia/Tokyo}", "without an offset"),
        ("items: {unique: true}", "elements of arrays"),
        ("items: {quality: [{metric: nullValues, mustBe: 0}]}", "elements of an array"),
        ("relationships: [{to: 'other.yaml#/schema/u/properties/id'}]", "another contract"),
        ("relationships: [{to: u.id, type: hierarchy}]", "not foreignKey"),
        ("quality: [{description: It was verified.}]", "only described in words"),
        ("quality: [{type: custom, engine: soda, implementation: x}]", "engine soda"),
        ("relationships: [{to: u.id, were: b}]", "no setting 'were'"),
        ("relationships: [{from: u.a, to: u.id}]", "from another table"),
        ("quality: [{metric: nullValues, mustBe: 0, validValues: [x]}]", "no use for the validValues"),
        ("quality: [{metric: nullValues, mustBe: 0, query: SELECT 1}]", "no setting 'query'"),
        ("quality: [{query: 'SELECT count(*) FROM archive.t', mustBe: 0}]", "not one aggregate of this table"),
        ("quality: [{query: 'SELECT max(a) FROM t', mustBe: done}]", "neither a number"),
        ("quality: [{rule: nullCheck}]", "no such metric"),
        ("quality: [{metric: nullValues}]", "no operator"),
        ("quality: [{metric: nullValues, mustBe: 0, mustBeOver: 1}]", "no setting 'mustBeOver'"),
        ("quality: [{metric: nullValues, mustBe: 1, unit: promille}]", "neither rows nor percent"),
        ("quality: [{metric: invalidValues, arguments: {min: 1}, mustBe: 0}]", "no argument 'min'"),
        ("quality: [{query: 'SELECT count(*) FROM t WHERE a > ${cutoff}', mustBe: 0}]", "a variable"),
        ("quality: [{query: 'SELECT count(*) FROM u', mustBe: 0}]", "not one aggregate of this table"),
        ("quality: [{query: 'SELECT count(*) FROM t GROUP BY a', mustBe: 0}]", "not one aggregate"),
        ("quality: [{query: 'SELECT count(*) FROM t TABLESAMPLE (5 PERCENT)', mustBe: 0}]", "not one aggregate"),
        ("quality: [{query: 'SELECT count(*) FROM t; DROP TABLE t', mustBe: 0}]", "one statement"),
        ("""quality: [{query: 'SELECT count("a") FROM t', mustBe: 0}]""", "text to Spark"),
    ],
)
def test_what_no_rule_checks_is_listed(of_column, settings, reason):
    rules, (listed,) = of_column(settings)
    assert rules == []
    assert reason in listed


def test_a_query_is_read_in_its_servers_dialect(of_column):
    quality = """quality: [{query: 'SELECT max("My a") FROM {object}', mustBeLessThan: 1}]"""
    assert of_column(quality, "servers: [{type: postgres}]") == ([expect.Aggregate("MAX(`My a`)", below="1")], [])


def counting(where, source="{object}"):
    return f"quality: [{{query: {json.dumps(f'SELECT count() FROM {source} WHERE {where}')}, mustBe: 0}}]"


@pytest.mark.parametrize(
    ("server", "source", "where", "in_spark"),
    [
        ("s3", "t", "a = 'O''Brien' -- it's \"him\"\n OR a = ''", r"a = 'O\'Brien' OR a = ''"),
        ("postgres", "t", "a = 'O''Brien'", r"a = 'O\'Brien'"),
        ("s3", "{object} o", "o.addr.zip IS NULL OR o.b.c.d.e = o.f", "addr.zip IS NULL OR b.c.d.e = f"),
        ("postgres", "shop.t", "shop.t.a < t.b", "a < b"),
        ("postgres", "t", "100.0 * a / b > 5", "100.0 * a / b > 5"),
        ("sqlserver", "t", "[a] LIKE 'x%'", "`a` LIKE 'x%'"),
    ],
)
def test_a_querys_condition_keeps_its_meaning(of_column, server, source, where, in_spark):
    found = of_column(counting(where, source), f"servers: [{{type: {server}, schema: shop}}]")
    assert found == ([expect.Condition(f"NOT ({in_spark})", allow_null=True)], [])


@pytest.mark.parametrize(
    ("servers", "where"),
    [
        ("sqlserver", "a LIKE '%[^0-9]%'"),
        ("sqlserver", "a / 2 = 1"),
        ("sqlserver", "a + b = '12'"),
        ("postgres", "a / 2 = 1"),
        ("postgres mysql", "a / 2 = 1"),
        ("postgres s3", "a / 2 = 1"),
        ("db2", "a / 2 = 1"),
        ("mysql", "length(a) > 2"),
        ("oracle", "a = ''"),
        ("snowflake", "regexp_like(a, 'x')"),
        ("snowflake", "datediff(day, a, b) > 1"),
    ],
)
def test_a_query_that_spark_would_read_otherwise_is_listed(of_column, servers, where):
    rest = "servers: " + json.dumps([{"type": kind} for kind in servers.split()])
    rules, (reason,) = of_column(counting(where), rest)
    assert (rules, "surely means the same" in reason) == ([], True)


def test_what_was_left_out_on_loading_is_in_an_exports_comments(load):
    levels = "slaProperties: [{property: latency, value: 1, unit: d, elemnt: t.a}]"
    rules = load(f"{START}schema: [{{name: t, properties: [{{name: a}}]}}]\n{levels}")
    assert len(rules) == 1
    for format in ("odcs", "dbt", "delta", "lakeflow"):
        assert "no setting 'elemnt'" in sp.Rules(rules).export(format, table="t")


def test_the_listing_is_in_a_warning_on_the_rules_and_in_their_yaml(load):
    with pytest.warns(sp.ProfilerWarning, match=r"retention \(line 5\)") as caught:
        rules = load(f"{START}schema: [{{name: t, properties: [{{name: a}}]}}]\nslaProperties:\n- property: retention")
    assert caught[0].filename == __file__
    assert [omission.name for omission in rules.omissions] == ["the service level retention (line 5)"]
    assert f"#   {rules.omissions[0]}\n" in rules.to_yaml()
    assert load(rules.to_yaml()) == rules


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("required: maybe", "required: 'maybe' is not true or false"),
        ("logicalTypeOptions: {maxLength: -1}", "is not a count"),
        ("quality: [{metric: rowCount, mustBe: many}]", "'many' is not a number"),
        ("quality: [{metric: rowCount, mustBeBetween: [9, 1]}]", "the smaller one first"),
        ("quality: [nullValues]", "wrong form"),
        ("quality: [{type: custom, engine: spark-profiler, implementation: {rule: nul}}]", "'nul' is no rule"),
    ],
)
def test_a_malformed_contract_is_refused_with_its_line(of_column, settings, problem):
    with pytest.raises(sp.RequestError, match=f"contract.yaml:7: .*{re.escape(problem)}"):
        of_column(settings)


def test_only_version_3_is_read(load):
    with pytest.raises(sp.RequestError, match="only version 3"):
        load("apiVersion: v2.2.2\nkind: DataContract\n")


LAKE = f"""{START}
schema:
- {{name: shops, id: s, physicalName: shops_v2, properties: [{{name: id, id: i, physicalName: shop_id}}]}}
- name: orders
  properties:
  - {{name: shop, relationships: [{{to: schema/s/properties/i}}]}}
  - {{name: to, logicalType: object, properties: [{{name: zip, logicalType: string, required: true}}]}}
slaProperties:
- {{property: latency, value: 4, unit: d, element: shops.id}}
- {{property: latency, value: 90, unit: min}}
"""


def test_one_of_several_tables(load):
    assert load(LAKE, table="Orders") == [
        expect.Schema({"shop": "any", "to": "any", "to.zip": "text"}),
        expect.Inclusion("shop", "shops_v2", "shop_id"),
        expect.NotNull("to.zip", where="`to` IS NOT NULL"),
        expect.Freshness(max="90 min"),
    ]
    assert expect.Freshness("shop_id", max="4 d") in load(LAKE, table="shops_v2")
    with pytest.raises(sp.RequestError, match="no table 'order'; closest is 'orders'"):
        load(LAKE, table="order")


def test_the_rules_of_several_tables_are_neither_checked_nor_exported(load, tmp_path, monkeypatch):
    rules = load(LAKE)
    for copy in (sp.Rules(rules), load(rules.to_yaml()), load(LAKE)):
        with pytest.raises(sp.RequestError, match="2 tables: shops, orders; name one"):
            copy.export("dbt", table="orders")
    with pytest.raises(sp.RequestError, match="name one"):
        sp.check("orders", rules)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("a\n1\n")
    assert "name one" in CliRunner().invoke(app, ["check", "a.csv", "--rules", "contract.yaml"]).stderr


def test_the_command_exports_the_table_that_it_is_given(tmp_path):
    (tmp_path / "lake.yaml").write_text(LAKE)
    done = CliRunner().invoke(app, ["export", str(tmp_path / "lake.yaml"), "--to", "delta", "--table", "shop.orders"])
    assert (done.exit_code, "`to`.zip IS NOT NULL" in done.stdout, "shop_id" in done.stdout) == (0, True, False)


@pytest.mark.parametrize(
    ("name", "status"),
    [("lake.yaml#shops", 0), ("lake.yaml", 2)],
)
def test_a_job_names_one_of_several_tables(tmp_path, monkeypatch, name, status):
    monkeypatch.chdir(tmp_path)
    steps = f"- {{call: read, name: a, source: a.csv}}\n- {{call: check, name: gate, source: a, rules_file: '{name}'}}"
    for file, text in {"a.csv": "a\n1\n", "lake.yaml": LAKE, "job.yaml": f"steps:\n{steps}"}.items():
        (tmp_path / file).write_text(text)
    assert CliRunner().invoke(app, ["run", "job.yaml", "--validate"]).exit_code == status


def test_a_contract_without_tables_loads_and_passes_nothing(load):
    rules = load(f"{START}schema: []\n")
    with pytest.raises(sp.RequestError, match="no rules"):
        sp.check("orders", rules)
