"""Spark and Delta run what is exported. Lakeflow cannot be run here, so Spark runs its conditions."""

import re

import pyarrow.parquet as pq
import pytest
from contract_cases import BAD_IDS, ODD_NAME, PASSES, ROW_RULES, TABLE, TABLE_RULES, TYPES
from ruamel.yaml import YAML
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::spark_profiler.ProfilerWarning")


@pytest.fixture(scope="module")
def orders(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "orders.parquet"
    pq.write_table(TABLE, path)
    spark.read.parquet(str(path)).createOrReplaceTempView("others")
    yield path
    spark.catalog.dropTempView("others")


@pytest.fixture
def far_east(spark):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    yield
    spark.conf.set("spark.sql.session.timeZone", before)


@pytest.mark.slow
def test_the_cases_have_the_verdicts_of_a_check(orders):
    by_row = sp.check(orders, ROW_RULES)
    found = {rule.name: set() for rule in ROW_RULES}
    for row in by_row.quarantine.select("id", "_reasons").collect():
        for reason in row["_reasons"]:
            found[reason.rule].add(row.id)
    assert found == BAD_IDS
    whole = sp.check(orders, TABLE_RULES, keep_rows=False)
    assert {name: (by_row if name in BAD_IDS else whole)[name].passed for name in PASSES} == PASSES


@pytest.mark.parametrize("types", [[], [TYPES]], ids=["untyped", "typed"])
def test_lakeflows_conditions_are_false_for_the_rows_that_a_check_quarantines(spark, orders, far_east, types):
    text = sp.Rules([*types, *ROW_RULES]).export("lakeflow", table="orders")
    conditions = re.findall(r"^  CONSTRAINT (\w+) EXPECT (.*) ON VIOLATION FAIL UPDATE,?$", text, re.MULTILINE)
    rows = spark.sql(f"SELECT id, {', '.join(f'{sql} AS {name}' for name, sql in conditions)} FROM others").collect()
    assert {name: {row.id for row in rows if row[name] is False} for name, _ in conditions} == BAD_IDS
    assert not any(None in row for row in rows)


@pytest.mark.slow
def test_the_queries_of_a_contract_give_the_verdicts_of_a_check(spark, orders, far_east):
    (table,) = YAML().load(sp.Rules(TABLE_RULES).export("odcs", table="orders"))["schema"]
    queries = {one["name"]: one["query"].replace("{object}", "others") for one in table["quality"] if "query" in one}
    rows = spark.sql(" UNION ALL ".join(f"SELECT '{name}', failures FROM ({sql})" for name, sql in queries.items()))
    assert len(queries) == len(TABLE_RULES) - 1  # The plain row count is a metric.
    assert {name: failures == 0 for name, failures in rows.collect()} == {name: PASSES[name] for name in queries}


@pytest.mark.slow
def test_delta_accepts_the_constraints_and_refuses_each_bad_row(spark, orders, tmp_path):
    rules = [
        expect.Range("instant", max="2026-01-31", name="january"),
        expect.Range(ODD_NAME, min=0, max=1, where="id <> 3 AND word NOT RLIKE r'\\d{9}' -- a comment", name="odd"),
        expect.Pattern("zip", r"\d+\s*|[x${;'].*|\P{ASCII}+", where="shop = 'a' OR id = 6", name="zip"),
        expect.Condition("once < 6", name="known"),
        expect.NotNull("paid", severity="warn"),
    ]
    rows, path = spark.table("others"), str(tmp_path / "orders")
    rows.limit(0).write.format("delta").option("delta.columnMapping.mode", "name").save(path)
    for statement in filter(str.strip, sp.Rules(rules).export("delta", table=path).split(";")):
        spark.sql(statement)
    good = rows.where("id IN (0, 1, 2, 4)")  # They have NULLs, also in a where, and one has only a warning.
    good.write.format("delta").mode("append").save(path)
    one = rows.where("id = 0")
    for name, bad in {
        "january": rows.where("id = 3"),
        "odd": one.withColumn(ODD_NAME, one.id + 2),
        "zip": one.withColumn("zip", one.word),
        "known": one.withColumn("once", one.once + None),
    }.items():
        with pytest.raises(Exception, match=f"CHECK constraint {name} "):
            bad.write.format("delta").mode("append").save(path)
    assert spark.read.format("delta").load(path).count() == 4


CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
schema:
  - name: shops
  - name: orders
    properties:
      - {name: id, logicalType: integer, primaryKey: true}
      - {name: once, logicalType: integer, unique: true}
      - name: price
        logicalType: number
        quality: [{name: sum, type: sql, query: "SELECT sum({property}) FROM {object} WHERE id > 1", mustBe: 21}]
      - name: zip
        logicalType: string
        quality:
          - {name: some, metric: invalidValues, arguments: {pattern: '\\d{5}$'}, mustBe: 50, unit: percent}
          - {name: none, metric: missingValues, arguments: {missingValues: ["123456"]}, mustBe: 0}
      - name: shop
        quality: [{name: repeats, metric: duplicateValues, mustNotBe: 4}]
      - {name: small, logicalType: number, logicalTypeOptions: {multipleOf: 0.1}}
      - {name: sizes, items: {items: {logicalType: integer, logicalTypeOptions: {minimum: 1}}}}
"""


@pytest.mark.slow
def test_a_contract_gates_a_load_in_python_the_command_and_a_job(orders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lake.odcs.yaml").write_text(CONTRACT)
    verdict = sp.check(orders, "lake.odcs.yaml#orders", keep_rows=False)
    failed = {outcome.name[:13]: outcome.violations for outcome in verdict.failures}
    assert failed == {"none": 1, "repeats": None, "small IS NULL": 3, "sizes IS NULL": 2}

    (tmp_path / "id.odcs.yaml").write_text(sp.Rules([expect.NotNull("once")]).export("odcs", table="orders"))
    (tmp_path / "job.yaml").write_text(
        f"steps:\n- {{call: read, name: rows, source: '{orders}'}}\n"
        "- {call: check, name: gate, source: rows, rules_file: id.odcs.yaml, keep_rows: false}\n"
    )
    for command in (["check", str(orders), "--rules", "id.odcs.yaml"], ["run", "job.yaml"]):
        done = CliRunner().invoke(app, command)
        assert (done.exit_code, "not_null(once)" in done.output) == (1, True)
