"""What can be checked of the manual without Spark. Its examples run in tests/spark/test_docs.py."""

import re
import runpy
import shutil
import subprocess
import sys
import tomllib

import pytest
from helpers import ROOT, code_blocks

import spark_profiler as sp
from spark_profiler.formats.delta import TABLES

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DESIGN, PACKAGE = ROOT / "docs/design.md", ROOT / "spark_profiler"


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links_of(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))


def anchors_of(page):
    """Each heading's anchor, as GitHub makes it."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links_of(ROOT / "README.md"))


def test_the_reference_is_current():
    generated = runpy.run_path(str(ROOT / "tools/reference.py"))["reference"]()
    assert (ROOT / "docs/reference.md").read_text() == generated, "Run: python3 dev.py reference"


def test_the_reference_has_every_public_name():
    assert set(sp.__all__) <= set(re.findall(r"\bsp\.(\w+)", (ROOT / "docs/reference.md").read_text()))


def test_every_delta_column_is_documented():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/formats.md").read_text()))
    assert {column for schema in TABLES.values() for column in schema} <= documented


def test_the_knowledge_base_example(tmp_path):
    (tmp_path / "kb.yaml").write_text(*code_blocks(ROOT / "docs/formats.md", "yaml"))
    assert sp.KnowledgeBase.load(tmp_path / "kb.yaml")["Place"].domains == ("City", "Country")


def test_the_design_page_names_real_files_and_functions():
    prose = prose_of(DESIGN)
    for path in re.findall(r"`([\w/]+\.py)`", prose):
        assert (PACKAGE / path).exists() or (ROOT / path).exists() or path.endswith("starts_with.py"), path
    for name, path in re.findall(r"`(\w+)`\s+in\s+`([\w/]+\.py)`", prose):
        assert re.search(rf"^\s*(def|class) {name}\b|^{name} =", (PACKAGE / path).read_text(), re.MULTILINE), name


def test_the_design_page_has_the_layers_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    section = DESIGN.read_text().partition("## Layers")[2].partition("\n## ")[0]
    layers = [" | ".join(re.findall(r"\w+", cell)) for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)]
    assert layers == contracts[0]["layers"]


def test_a_rule_is_registered_as_the_design_page_says(tmp_path):
    rule, registration, _ = code_blocks(DESIGN, "python")
    shutil.copytree(PACKAGE, tmp_path / "spark_profiler")
    rules = tmp_path / "spark_profiler/checks/rules"
    (rules / "starts_with.py").write_text(rule)
    (rules / "__init__.py").write_text(registration + (rules / "__init__.py").read_text())
    program = """
import spark_profiler as sp
(rule,) = sp.Rules([{"rule": "starts_with", "column": "a", "prefix": "b"}])
assert rule == sp.expect.StartsWith("a", "b")
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
