"""A report shows the worst first, and says what it left out or did not check."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from reports import alerts_of, document_of, parts_of, profile_of, text_of

import spark_profiler as sp
from spark_profiler.model.results import KeyViolation
from spark_profiler.model.searches import Key, Relationship, Search, SearchedTable, SearchRun
from spark_profiler.model.verdicts import CheckRun, Outcome
from spark_profiler.results.findings import Relationships
from spark_profiler.results.verdict import Verdict

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def page_of(report, title):
    return next(page for page in document_of(report)["pages"] if page["title"] == title)


def blocks_of(page, kind):
    return [part for part in parts_of(page) if part.get("block") == kind]


def notes_of(page):
    return " ".join(text_of(note["content"]) for note in blocks_of(page, "note"))


def test_the_violations_of_ssis_come_worst_first_and_say_how_many_rows_are_listed(shared):
    profile = sp.load(shared / "ssis/samples/uk_accidents_dependencies.xml")
    title = "Accident_Index → Pedestrian_Movement"
    page = page_of(profile, title)
    assert text_of(blocks_of(page, "grid")[0]["rows"][0][3]) == "34,082"
    assert "worst first. They have 34," in notes_of(page)
    assert "of the 36,687 rows" in notes_of(page)
    for found in (one for table in profile.tables for one in table.dependencies):
        counts = [violation.violation_count for violation in found.violations]
        assert counts == sorted(counts, reverse=True)


def test_each_share_names_its_base():
    page = page_of(profile_of({"code": ["A1"] * 5 + [None] * 4}), "code")
    assert {bars["heading"]: (bars["total"], bars["base"]) for bars in blocks_of(page, "bars")} == {
        "Value": (9, "all rows"),
        "Length": (5, "non-NULL"),
    }
    headings = {grid["headings"][0]["text"]: grid["headings"][-1]["text"] for grid in blocks_of(page, "grid")}
    assert headings == {"Regular expression": "Share of non-NULL", "Missing as": "Share of all rows"}


def test_an_identifier_with_an_estimated_count_is_said_to_be_unchecked():
    alerts = alerts_of(profile_of({"order_id": [*range(29_700), *range(300)], "amount": range(30_000)}))
    assert list(alerts["Not checked for duplicates"]) == ["order_id"]


def test_the_report_of_an_xml_file_says_which_alerts_it_cannot_have(tmp_path):
    profile = profile_of({"name": ["N/A", "", "Ann", "Bo"]})
    profile.write(tmp_path / "p.xml")
    assert "holds no stand-ins for NULL" in notes_of(document_of(sp.load(tmp_path / "p.xml"))["pages"][0])
    assert "holds no" not in notes_of(document_of(profile)["pages"][0])


def test_the_pages_of_a_table_and_of_its_columns_show_its_keys_orphans_and_failed_rules():
    orders, people = profile_of({"id": [1, 1], "person": [7, 9]}, "orders"), profile_of({"code": [7]}, "people")
    tables = tuple(SearchedTable(str(one.source), one.source, one.row_count, {}) for one in (orders, people))
    link = Relationship("orders", ("person",), "people", ("code",), 0.5, 0.9, 1, (KeyViolation((9,), 1),), False, False)
    run = SearchRun("run", Search("relationships", None, 0.5, (), (), False, 1000), tables, NOW, 0, 1, "0")
    links = Relationships([link], {"orders": Key(("id",), 0.5), "people": Key(("code",), 1)}, run, {})
    failed = Outcome(
        name="small", rule="range", columns=("person",), severity="fail", passed=False, expected="8", found="9"
    )
    verdict = Verdict(CheckRun("run", orders.source, 2, 2, (failed,), NOW, 0, 1, "0"), None, None)
    report = sp.report(orders, people, links, verdict)

    def shown(title):
        page = page_of(report, title)
        grids = [grid for grid in blocks_of(page, "grid") if grid["headings"][0]["text"] == "Kind"]
        alerts = {group["title"] for group in blocks_of(page, "alerts")} - {"Constant"}
        return alerts, [text_of(row[1]) for grid in grids for row in grid["rows"]]

    arrow = "person → people (code)"
    assert shown("orders") == ({"Failed rules", "Orphans", "Broken keys"}, ["id", arrow])
    assert shown("person") == ({"Failed rules", "Orphans"}, [arrow])
    assert shown("id") == ({"Broken keys"}, ["id"])
    assert shown("people") == shown("code") == (set(), ["code", f"orders › {arrow}"])
    assert len(alerts_of(report)["Orphans"]) == 1


def test_json_that_is_nested_too_deeply_is_refused(tmp_path):
    (file := tmp_path / "p.json").write_text('{"format": "spark-profiler/profile", "x": ' + "[" * 100_000)
    for open_it in (sp.load, sp.report):
        with pytest.raises(sp.SourceError, match="nested too deeply"):
            open_it(file)


def test_a_report_is_not_written_into_its_own_table(tmp_path):
    run = profile_of({"x": [1]}).run
    table = replace(run.tables[0], source=replace(run.tables[0].source, location=str(tmp_path)))
    with pytest.raises(sp.OutputError, match="lies in the path of the source"):
        sp.Profile(replace(run, tables=(table,))).write(tmp_path / "profile.json")
