"""dbt itself runs the exported tests on DuckDB. `python3 dev.py dbt` installs it."""

import json
import os
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contract_cases import BAD_IDS, PASSES, ROW_RULES, TABLE, TABLE_RULES, TYPES
from helpers import ROOT
from msgspec.structs import replace

import spark_profiler as sp
from spark_profiler import expect

DBT = ROOT / ".venv-dbt" / Path(sys.executable).parent.name / "dbt"
RULES = [*ROW_RULES, *TABLE_RULES]

# DuckDB would judge each of these otherwise than Spark, or refuse it, if its SQL were only translated word for word.
SUBTLE_TABLE = pa.table(
    {
        "single": pa.array([0.1, 0], pa.float32()),
        "wide": [1.005, 0.285],
        "money": pa.array([Decimal("0.30"), Decimal("0.07")], pa.decimal128(10, 2)),
        "code": ["02", "7"],
        "n": [2, 7],
        "since": [date(2026, 1, 31), date(2026, 1, 30)],
        "until": [date(2026, 2, 1)] * 2,
        "tags": [["a", None], None],
        "pairs": pa.array([[("a", 1), ("b", None)], None], pa.map_(pa.string(), pa.int32())),
        "raw": [b"\xff\x00", None],
    }
)
SUBTLE = [
    (expect.Condition("single <= 0.1"), False),
    (expect.Condition("single BETWEEN -0.5 AND 0.2 AND money IN (0.3, 0.07)"), True),
    (expect.Condition("money / 0.01 = floor(money / 0.01)"), True),
    (expect.Condition("n = 2 OR money / 1 * 100 <= 7"), True),
    (expect.Condition("cast(wide AS decimal) = round(wide)"), True),
    (expect.Condition("round(wide, 2) IN (1.01, 0.29) AND round(money / n, 2) > 0"), True),
    (expect.Condition("until - since <= INTERVAL 2 DAYS"), True),
    (expect.Condition("until - since < INTERVAL 2 DAYS"), False),
    (expect.Aggregate("round(sum(money) / count(*), 2)", min=0.19, max=0.19), True),
    (expect.Inclusion("code", superset_columns="n"), False),
    (expect.Inclusion("n", "others", "id"), True),
    (expect.Inclusion("n", superset_columns="code"), False),
    (expect.Inclusion("n", superset_columns="code", strength=0.5), True),
    *((expect.Length(name, min=2, max=2), True) for name in ("tags", "pairs", "raw")),
    (expect.Length("n", max=1), True),
    (expect.EmptyCount("tags", max=0), True),
]
SUBTLE_RULES = [replace(rule, name=f"subtle_{number}") for number, (rule, _) in enumerate(SUBTLE)]

pytestmark = pytest.mark.skipif(not DBT.exists(), reason="Run: python3 dev.py dbt")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """By the model's name and then the rule's, each test's result and its settings."""
    project = tmp_path_factory.mktemp("dbt")
    pq.write_table(TABLE, data := project / "table.parquet")
    pq.write_table(SUBTLE_TABLE, subtle := project / "subtle.parquet")
    output = {"type": "duckdb", "path": str(project / "lake.duckdb"), "settings": {"TimeZone": "Asia/Tokyo"}}
    with pytest.warns(sp.ProfilerWarning):
        typed = sp.Rules([TYPES, *ROW_RULES, expect.Pattern("zip", "(?!1).*", name="java")]).export("dbt", "typed")
    files = {
        "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
        "profiles.yml": json.dumps({"shop": {"target": "test", "outputs": {"test": output}}}),
        **{f"models/{name}.sql": f"select * from '{data}'" for name in ("orders", "others", "typed")},
        "models/nothing.sql": f"select * from '{data}' where false",
        "models/orders.yml": sp.Rules(RULES).export("dbt", table="orders"),
        "models/subtle.sql": f"select * from '{subtle}'",
        "models/subtle.yml": sp.Rules([*SUBTLE_RULES, expect.Inclusion("n", "missing")]).export("dbt", table="subtle"),
        "models/typed.yml": typed,
        "models/nothing.yml": sp.Rules([expect.NotNull("id", name="id")]).export("dbt", table="nothing"),
    }
    (project / "models").mkdir()
    for name, text in files.items():
        (project / name).write_text(text, encoding="utf-8")
    command = [DBT, "--no-send-anonymous-usage-stats", "build"]
    done = subprocess.run(command, cwd=project, env=os.environ | {"DO_NOT_TRACK": "1"}, capture_output=True, text=True)
    assert "ERROR=" in done.stdout, done.stdout + done.stderr
    assert "deprecat" not in done.stdout.lower()
    nodes = json.loads((project / "target/manifest.json").read_text())["nodes"]
    tests = {}
    for result in json.loads((project / "target/run_results.json").read_text())["results"]:
        if (node := nodes[result["unique_id"]])["resource_type"] == "test":
            tests.setdefault(node["name"].partition("_")[0], {})[node["config"]["meta"]["rule"]] = node | result
    return tests


def statuses(tests):
    return {name: test["status"] for name, test in tests.items()}


def test_dbt_fails_the_rules_that_a_check_fails(built):
    expected = {rule.name: "pass" if PASSES[rule.name] else rule.severity for rule in RULES}
    assert statuses(built["orders"]) == expected | {"others is a model": "pass"}


def test_duckdb_calculates_as_spark_does_and_a_missing_model_fails(built):
    expected = {f"subtle_{number}": "pass" if passes else "fail" for number, (_, passes) in enumerate(SUBTLE)}
    guards = {"has rows": "pass", "others is a model": "pass", "missing is a model": "fail"}
    assert statuses(built["subtle"]) == expected | guards


def test_it_does_so_too_when_a_schema_rule_gives_the_types(built):
    expected = {name: "fail" if ids else "pass" for name, ids in BAD_IDS.items()}
    assert statuses(built["typed"]) == expected | {"has rows": "pass"}  # The test that needs Java is turned off.


def test_it_counts_the_offending_rows(built):
    counted = {name: test for name, test in built["orders"].items() if test["config"]["where"]}
    assert len(counted) > 25
    assert {name: test["failures"] for name, test in counted.items()} == {name: len(BAD_IDS[name]) for name in counted}


def test_labels_stay_text(built):
    (rule,) = (rule for rule in RULES if rule.owner)
    test = built["orders"][rule.name]
    assert (test["description"], test["config"]["meta"]["owner"], test["tags"]) == (
        rule.description,
        rule.owner,
        ["core"],
    )


def test_an_empty_table_does_not_pass(built):
    assert statuses(built["nothing"]) == {"id": "pass", "has rows": "fail"}
