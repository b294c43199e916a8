"""The report in Chromium. `visit` fails a test on any script error, dialog or network request."""

import csv
import io
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from msgspec.structs import replace
from past_runs import Runs
from playwright.sync_api import expect
from reports import HOSTILE, profile_of

import spark_profiler as sp
from spark_profiler.checks.usual.watching import Load, judge
from spark_profiler.model.columns import Column, ColumnType, Kind
from spark_profiler.model.excerpts import Field
from spark_profiler.model.results import KeyViolation, ValueCount
from spark_profiler.model.reviews import DoubtfulPair, ExampleRow, ReviewedMatch, ReviewSummary
from spark_profiler.model.searches import Search, SearchedTable, SearchRun
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.usual import Figure, PastRun
from spark_profiler.model.verdicts import CheckRun, Example, Outcome
from spark_profiler.profiling.analyzers.dependencies import DependencyResult, DependencyViolation
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.results.findings import Relationships
from spark_profiler.results.review import Review

TEXT, N = ColumnType("string", Kind.TEXT), range(100)
NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def orders():
    zip_code, state = Column("zip", ("zip",), TEXT), Column("state", ("state",), TEXT)
    broken = DependencyViolation(("10001",), "NY", 9, 1, (ValueCount("NJ", 1),))
    orphans = SourceInfo(TableName("states")), (state,), 0.99, False, (KeyViolation(("XX",), 1),), 1, 100, 1
    return profile_of(
        {
            "zip": [None if n < 5 else "N/A" if n < 7 else f"{10000 + n // 10}" for n in N],
            "state": [["NY", "NJ"][n % 2] for n in N],
            "amount": [None if n < 60 else n * n for n in N],
        },
        "orders",
        keys=(KeyResult((zip_code,), 0.98, False, (KeyViolation(("10001",), 3),), 1),),
        dependencies=(DependencyResult((zip_code,), state, 0.99, False, (broken,), 1),),
        inclusions=(InclusionResult((state,), *orphans),),
    )


def section(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, exact=True))


def rows(part):
    return [[cell.strip() for cell in row.split("\t")] for row in part.locator("tbody tr").all_inner_texts()]


def names(page):
    return section(page, "Columns").locator("a").all_inner_texts()


def test_search_and_sort_cover_the_columns_that_are_not_drawn(visit):
    page = visit(profile_of({f"c{n}": [None if n == 229 else 0, 1, n] for n in range(230)}))
    assert len(names(page)) == 100
    for expected in ("c229", "c0", "c0"):  # most first, least first, and as in the table
        page.get_by_role("button", name="Nulls").click()
        assert names(page)[0] == expected
    page.get_by_role("button", name="Column", exact=True).click()
    assert names(page)[9:12] == ["c9", "c10", "c11"]
    page.get_by_role("searchbox").fill("C22")
    assert names(page) == ["c22", *(f"c22{n}" for n in range(10))]
    expect(page.get_by_role("status")).to_have_text("11 of 230 columns")
    page.get_by_role("link", name="c225").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("c225")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("C22")
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Show 130 more").click()
    assert len(names(page)) == 230


def test_the_five_column_profiles(visit, orders):
    page = visit(orders)
    page.get_by_role("table").get_by_role("link", name="zip", exact=True).first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("zip")
    assert rows(section(page, "Nulls")) == [["NULL", "5", "5.0%"], ["N/A may stand for NULL", "2", "2.0%"]]
    assert rows(section(page, "Lengths")) == [["3", "2", "2.1%"], ["5", "93", "97.9%"]]
    assert rows(section(page, "Values"))[0] == ["10001", "10", "10.0%"]
    assert rows(section(page, "Patterns")) == [[r"^\d{5}$", "93", "97.9%"], ["No pattern", "2", "2.1%"]]
    for name in ("state", "amount"):
        page.get_by_role("link", name="Next").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
    statistics = section(page, "Statistics")
    assert statistics.locator("dd").all_inner_texts()[:3] == ["3600", "9801", "6,453.5"]
    statistics.get_by_text("As a table").click()
    assert rows(statistics)[0] == ["3600 to 3999", "4", "10.0%"]
    statistics.locator(".plot span").first.click()
    expect(page.locator("dialog code").first).to_have_text("profile.rows(profile['amount'].statistics.histogram[0])")


def test_keys_dependencies_and_inclusions_with_their_violations(visit, orders):
    page = visit(orders)
    assert rows(section(page, "Keys")) == [["zip", "98%", "3", "10001"]]
    for title, line in (
        ("Keys", ["10001", "3"]),
        ("Inclusions", ["XX", "1"]),
        ("Dependencies", ["10001", "NY", "9", "1", "90.0%", "NJ ×1"]),
    ):
        page.keyboard.press("Escape")
        section(page, title).get_by_role("link").click()
        expect(page.locator("nav").get_by_role("link", name="orders")).to_be_visible()
        assert rows(page) == [line]
    page.get_by_role("button", name="9", exact=True).click()
    page.get_by_role("button", name="Copy call").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "profile.rows(profile.dependencies[0].violations[0].supporting)"


def test_the_keyboard_alone_reaches_a_column_and_its_rows(visit, orders):
    page = visit(orders)
    page.keyboard.press("/")
    page.keyboard.type("amo")
    for key, target in (("Tab", "amount"), ("Tab", "3600")):
        for _ in range(20):
            page.keyboard.press(key)
            if page.evaluate("document.activeElement.textContent") == target:
                break
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("amount")
    expect(page.get_by_role("dialog")).to_contain_text("profile['amount'].statistics.lowest")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    page.keyboard.press("[")
    expect(page.get_by_role("heading", level=1)).to_have_text("state")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_themes_fit_a_narrow_screen(visit, orders, scheme):
    page = visit(orders, color_scheme=scheme, viewport={"width": 360, "height": 700})

    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 100")

    assert is_dark() == (scheme == "dark")
    page.get_by_role("button", name="Light or dark").click()
    assert is_dark() == (scheme == "light")
    for place in ("home", "homec0", "homec2", "homev1"):
        page.evaluate("(id) => show(id)", place)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_hostile_text_stays_text_on_every_page_and_in_every_export(visit):
    tables = tuple(
        SearchedTable(name, SourceInfo(TableName(name)), 7, dict.fromkeys(HOSTILE, "string")) for name in HOSTILE
    )
    orphans = tuple(KeyViolation((text,), 1) for text in HOSTILE)
    links = [sp.Relationship(text, (text,), HOSTILE[0], (text,), 0.9, 1, 7, orphans) for text in HOSTILE]
    lake = Relationships(links, {}, SearchRun("", Search("relationships", None, 0.8), tables, NOW, 1, 1, ""), {})
    failed = partial(Outcome, rule="values", columns=(), severity="fail", passed=False)
    outcomes = tuple(failed(name=text, expected=text, found=text, examples=(Example(text, 1),)) for text in HOSTILE)
    verdict = sp.Verdict(CheckRun("", tables[0].source, 7, 1, outcomes, NOW, 1, 1, ""), None, None)
    page = visit(sp.report(lake, verdict, profile_of(dict.fromkeys(HOSTILE, HOSTILE * 2), HOSTILE[1])))

    assert page.locator(".box .title").all_text_contents()[1] == HOSTILE[1]
    assert page.locator(".arrow.broken").count() == len(HOSTILE)
    for place in page.evaluate("[...pages.keys()]"):
        page.evaluate("(id) => show(id)", place)
        assert page.locator("body img, main script").count() == 0
        assert "\u202e" not in page.inner_text("body")
    page.evaluate("show('s0r0')")
    assert [row[0] for row in rows(page)] == [*HOSTILE[:5], "nulU+0000andU+202Ereversed", HOSTILE[6]]
    inert = [text if text != "=1+1" else "'=1+1" for text in HOSTILE]
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert [row[0] for row in csv.reader(io.StringIO(download.value.path().read_text("utf-8-sig")))][1:] == inert
    page.get_by_role("button", name="Copy").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert [row[0] for row in csv.reader(io.StringIO(copied), delimiter="\t")][1:6] == inert[:5]


def test_an_export_has_the_cells_without_their_tags_and_keeps_codes_whole(visit):
    page = visit(profile_of({"zip": [f"{n % 12:05}" for n in range(1200)], "n": range(-1, 1199)}))
    page.get_by_role("searchbox").fill("zip")
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()").splitlines()[1] == "1\tzip\tstring\t0%\t12\t00000 8.3%"
    page.evaluate("show('homec0')")
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()").splitlines()[1] == "'00000\t100\t8.3%"


def test_a_real_ssis_file_of_several_tables(visit, shared):
    page = visit(sp.load(shared / "ssis/samples/uk_accidents_dependencies.xml"))
    section(page, "Tables").get_by_role("link", name="dbo.Accidents2011_2014").click()
    section(page, "Dependencies").get_by_role("link", name="Local_Authority_District → Local_Authority_Highway").click()
    expect(page.get_by_role("heading", name="Violated values")).to_be_visible()
    assert rows(page)[0][0] == "596"


def test_in_a_notebook_it_leaves_the_page_alone(visit, orders, tmp_path):
    style = "<style>h1 { display: none } td { color: red }</style>"
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{style}<input autofocus>{orders._repr_html_() * 2}")
    page = visit((tmp_path / "notebook.html").as_uri())
    first, second = (page.frame_locator("iframe").nth(number) for number in (0, 1))
    expect(second.get_by_role("heading", level=1)).to_be_visible()
    assert page.evaluate("document.activeElement.tagName") == "INPUT"
    before = page.evaluate("[location.href, history.length, getComputedStyle(document.body).margin]")
    first.get_by_role("link", name="amount").first.click()
    expect(first.get_by_role("heading", level=1)).to_have_text("amount")
    first.get_by_role("button", name="3600").first.click()
    first.get_by_role("button", name="Copy call").click()
    expect(first.get_by_role("button", name="Copied")).to_be_visible()
    expect(second.get_by_role("heading", level=1)).to_have_text("orders")
    assert page.evaluate("[location.href, history.length, getComputedStyle(document.body).margin]") == before
    assert before[2] == "8px"


def test_a_comparison_leads_from_a_change_to_both_sides_and_the_trend(visit):
    days = [profile_of({"x": [None if n < nulls else n % 2 for n in N] * 10}) for nulls in (0, 2, 50)]
    page = visit(sp.Comparison.between(days[1], days[2], (), [day.run for day in days]))
    assert rows(section(page, "Changes"))[0][1:] == ["x", "NULLs rose from 2.0% to 50.0%"]
    section(page, "Changes").get_by_role("link").click()
    assert ["NULL", "2.0%", "50.0%"] in rows(section(page, "Figures"))
    assert page.get_by_role("img", name="0% to 50.0%, now 50.0%").locator("circle").count() == 3


def test_a_column_across_its_groups(visit):
    total, *parts = (profile_of({"zip": zips}) for zips in (["12345", "1 A", "2 B"], ["12345"], ["1 A", "2 B"]))
    by = (Column("country", ("country",), TEXT),)
    groups = tuple(
        replace(part.only_table, by=by, group=(name,)) for part, name in zip(parts, ("US", None), strict=True)
    )
    page = visit(sp.Profile(replace(total.run, tables=(replace(total.only_table, by=by, groups=groups),))))
    section(page, "Columns").get_by_role("link", name="zip").click()
    assert [row[:2] for row in rows(section(page, "By group"))] == [["US", "1"], ["NULL", "2"]]
    page.get_by_role("link", name="US").click()
    section(page, "Patterns").get_by_role("button", name="1").click()
    expect(page.get_by_role("dialog")).to_contain_text("profile.rows(profile.groups['US']['zip'].pattern.patterns[0])")


def test_moving_the_threshold_of_a_review(visit):
    examples = [
        ReviewedMatch(step, ["Acme Ltd"], [ExampleRow(step / 100, [text])])
        for step, text in ((60, "Acne"), (90, "Acme"))
    ]
    counts = [{60: 3, 90: 5, 100: 40}.get(step, 0) for step in range(101)]
    page = visit(Review(ReviewSummary(False, 50, 0.5, counts, [Field("name", TEXT)], ["both"], examples), None))
    page.get_by_role("slider").press("ArrowRight")
    expect(page.get_by_role("status")).to_have_text("Threshold 0.61: 45 of 48 matches reach it, and 3 do not.")
    below = section(page, "Examples just below it")
    assert (below.locator(".changed").inner_text(), below.locator(".absent").inner_text()) == ("n", "Ltd")
    assert rows(section(page, "Examples just above it"))[1][0] == "0.900"


def test_doubtful_pairs_are_decided_and_saved_with_their_keys_whole(visit):
    keys = [("007", "=1+1"), ('a,"b"', "-5"), *((f"{n}", f"{n + 100}") for n in range(10))]
    pairs = [DoubtfulPair(pair, (["Acme"], ["Acne"]), 0.6, is_merged=pair[0] == "007") for pair in keys]
    page = visit(Review(ReviewSummary(True, 24, 0.6, [0] * 101, [Field("name", TEXT)], ["both"], [], pairs), None))
    assert [row[:3] for row in rows(page)[:2]] == [["merged", "007", "Acme"], ["0.600", "=1+1", "Acne"]]
    expect(page.get_by_role("button", name="Save decisions")).to_be_disabled()
    page.get_by_role("button", name="Show more").click()
    for place, choice in ((0, "Same"), (0, "Different"), (1, "Same"), (2, "Same"), (2, "Same"), (11, "Same")):
        page.get_by_role("button", name=choice).nth(place).click()
    expect(page.get_by_role("status")).to_have_text("3 of 12 decided, not yet saved")
    assert page.get_by_role("button", pressed=True).all_inner_texts() == ["Different", "Same", "Same"]
    with page.expect_download() as download:
        page.get_by_role("button", name="Save decisions").click()
    assert list(csv.reader(io.StringIO(download.value.path().read_text("utf-8-sig")))) == [
        ["left", "right", "same"],
        ["'007", "'=1+1", "false"],
        ['a,"b"', "'-5", "true"],
        ["9", "109", "true"],
    ]
    expect(page.get_by_role("status")).to_have_text("3 of 12 decided")


def verdict_of(*outcomes):
    return sp.Verdict(CheckRun("", SourceInfo(TableName("t")), 7, 1, outcomes, NOW, 1, 1, ""), None, None)


def test_a_watched_figure_is_drawn_with_its_band_and_the_failed_runs(visit):
    runs = Runs(sp.expect.Usual(description=HOSTILE[1], owner="ops", tags=["nightly", "gold"]))
    for rows_loaded in [100] * 8 + [300]:
        runs.add({HOSTILE[0]: [5.0] * rows_loaded})
    runs.accept()
    runs.add({HOSTILE[0]: [5.0] * 300}, passed=False)
    outcome = replace(runs.add({HOSTILE[0]: [500.0] * 300}), name="all", where="a > 0")
    page = visit(sp.report(verdict_of(outcome)))

    assert rows(section(page, "Rules"))[0][2:] == [
        "a > 0",
        "as usual",
        outcome.found,
        HOSTILE[1],
        "ops",
        "nightly, gold",
    ]
    mean, volume = page.locator(".trend").all()[:2]
    assert mean.locator("strong").inner_text() == f"mean({HOSTILE[0]}) where a > 0"
    assert [mean.locator(part).count() for part in ("circle", ".band", ".unusual", ".failed")] == [11, 4, 1, 2]
    assert "300, expected 90 to 110, accepted as a new level" in volume.locator(".accepted").text_content()


def test_the_charts_of_a_wide_table_are_bounded_and_begin_with_the_unusual(visit):
    usual = {Figure("mean", f"c{number}"): 5.0 for number in range(1000)}
    past = [PastRun(at=NOW + timedelta(day - 100), figures=usual) for day in range(100)]
    watched, _ = judge(Load(NOW, usual | {Figure("mean", "c999"): 50.0}), list(usual), past, 0.01, is_broad=True)
    outcome = Outcome(
        name="", rule="", columns=(), severity="fail", passed=False, expected="", found="", watched=watched
    )
    report = sp.report(verdict_of(outcome))
    page = visit(report)
    assert page.locator(".trend").count() == 120
    assert page.locator(".trend strong").first.inner_text() == "mean(c999)"
    assert len(report.to_html()) < 500_000
