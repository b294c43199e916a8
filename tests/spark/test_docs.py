"""The docs' Python and SQL run as written."""

import shutil

import pytest
from helpers import ROOT, code_blocks

import spark_profiler as sp
from spark_profiler.cli import main

DESIGN = ROOT / "docs/design.md"
STREAMS = ROOT / "docs/streams.md"  # test_streams.py runs it, with stops and restarts.
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if code_blocks(page, "python") and page not in (DESIGN, STREAMS)
]


@pytest.fixture(scope="module")
def demo(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    main(["demo", str(folder)])
    return folder


@pytest.fixture
def in_a_copy(demo, tmp_path, monkeypatch, spark):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_python_examples(page, in_a_copy):
    exec(compile("\n".join(code_blocks(page, "python")), page.name, "exec"), names := {})
    assert code_blocks(page, "mermaid") == ([names["diagram"]] if "diagram" in names else [])


@pytest.mark.slow
def test_the_rule_that_the_design_page_adds(in_a_copy, monkeypatch):
    """tests/formats/test_manual.py registers it as the page says, in a copy of the package."""
    rule, _, usage = code_blocks(DESIGN, "python")
    exec(compile(rule, DESIGN.name, "exec"), names := {})
    monkeypatch.setattr(sp.expect, "StartsWith", names["StartsWith"], raising=False)
    monkeypatch.setattr(f"{sp.Rules.__module__}.Rule", sp.expect.Rule | names["StartsWith"])
    exec(compile(usage, DESIGN.name, "exec"), {})


@pytest.mark.slow
def test_sql_examples_show_only_whole_runs(spark, demo):
    sp.profile(demo / "orders", sp.CandidateKey("status", threshold="None")).to_delta(demo / "profiles")
    for name in (table.name for table in (demo / "profiles").iterdir()):
        table = spark.read.format("delta").load(str(demo / "profiles" / name))
        half_a_run = table.replace(table.head().run_id, "unfinished")
        (table if name == "runs" else table.union(half_a_run)).createOrReplaceTempView(name)
    nulls, values, conversions, repeats = (
        spark.sql(query).collect() for query in code_blocks(ROOT / "docs/formats.md", "sql")
    )
    assert len(nulls) == 10
    assert [row["values"][0] for row in repeats] == [row.value for row in values]
    assert [row.value for row in values] == ["delivered", "shipped", "returned", "pending", "shiped"]
    assert {(row.column_name, row.converts_to) for row in conversions} == {("zip", "int"), ("quantity", "int")}
