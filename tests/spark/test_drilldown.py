"""The rows behind a finding are as many as its figure says."""

import csv
import pickle
import threading
from collections import Counter
from functools import reduce

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from reports import drills_of

import spark_profiler as sp

TEXTS = "NULL, '', ' \\t', '\u3000', 'N/A', 'ab ', ' ab', 'Ab', 'ab', 'it''s 😀', 'a\\n', string(X'61E9')"
COLUMNS = {
    "id": "id",
    "`a.b`": f"array({TEXTS})[id % 12]",
    "n": "CASE WHEN id < 4 THEN array('two', '1,5', '2.25', '3000000000')[id] ELSE string(id % 7) END",
    "f": "array(float(0.1), float('NaN'), float('inf'), float('-0.0'), float(0), NULL, float(id))[id % 7]",
    "d": "CAST(if(id = 0, -9999, id / 8) AS decimal(38, 10))",
    "day": "if(id = 0, DATE '+12000-01-01', if(id < 3, DATE '1900-01-01', date_add(DATE '2026-01-01', int(id))))",
    "at": "timestamp_seconds(1792886400 + id % 9 * 1800)",  # across the end of summer time
    "ntz": "TIMESTAMP_NTZ '2026-03-29 02:30:00.5' + make_dt_interval(int(id % 3))",
    "flag": "if(id % 5 = 0, NULL, id % 2 = 0)",
    "bytes": "array(X'', X'00FF', NULL)[id % 3]",
    "items": "array(NULL, array(), array(struct(array(1, 1, NULL) AS q), NULL))[id % 3]",
    "by": "map('k', string(id % 2))",
    "zip": "if(id < 4, NULL, id % 10)",
    "state": "array('NY', 'ny', 'NJ', NULL)[if(id % 10 < 7, 0, id div 10 % 4)]",
}
LOOSE = {"threshold": "None", "ignore": ["case", "trailing_spaces"]}
REQUESTS = [
    *(sp.NullRatio(), sp.LengthDistribution(), sp.Statistics(), sp.ValueDistribution(), sp.Pattern(coverage=70)),
    sp.ValueDistribution("a.b", ignore=LOOSE["ignore"]),
    sp.CandidateKey(["a.b", "bytes"], **LOOSE),
    sp.FunctionalDependency("zip", "state", threshold="None"),
    sp.ValueInclusion("n", None, "zip", threshold="None", key_threshold="None"),
]


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("drill") / "t")
    rows = spark.range(60, numPartitions=1).selectExpr(*(f"{sql} AS {name}" for name, sql in COLUMNS.items()))
    rows.write.format("delta").save(path)
    return path


@pytest.fixture(scope="module")
def profile(table):
    return sp.profile(table, REQUESTS)


def assert_counts(profile, calls):
    """All in one job."""
    frames = (profile.rows(eval(path, {"profile": profile})).select(F.lit(path).alias("path")) for path in calls)
    assert Counter(row.path for row in reduce(DataFrame.union, frames).collect()) == Counter(calls)


@pytest.mark.slow
def test_every_kind_of_finding(profile, configure):
    configure("spark.sql.session.timeZone", "Europe/Berlin")
    calls = {
        "profile['a.b'].nulls": 5,
        "profile['a.b'].nulls.empty": 5,
        "profile['a.b'].nulls.blank": 10,
        "profile['day'].nulls.stand_ins[0]": 2,
        "profile['f'].nulls.nan": 9,
        "profile['f'].nulls.infinite": 9,
        "profile['f'].value_distribution.values[0]": 17,
        "profile['at'].statistics.lowest": 7,
        "profile['n'].pattern.conversion": 2,
        "profile['zip'].value_distribution.repeated": 56,
        "profile['items[].q[]'].value_distribution.values[0]": 40,
    }
    text, key, dependency, inclusion = (
        "profile['a.b']",
        *(f"profile.{n}[0]" for n in ("candidate_keys", "dependencies", "inclusions")),
    )
    lines = [f"{text}.length_distribution.lengths[2]", f"{text}.pattern.patterns[0]", "profile['n'].pattern.uncovered"]
    lines += ["profile['d'].statistics.histogram[-1]", f"{key}.violations[0]", f"{inclusion}.violations[0]"]
    lines += (f"{dependency}.violations[0].{part}" for part in ("supporting", "violating", "offending[0]"))
    calls |= {path: eval(path, {"profile": profile}).count for path in lines}
    calls |= {
        key: 60,
        dependency: round(60 * (1 - eval(dependency).strength)),
        inclusion: eval(inclusion).missing_count,
    }
    assert all(calls.values())
    assert_counts(profile, calls)


@pytest.mark.parametrize("mask", [(), "*"])
@pytest.mark.slow
def test_whatever_can_be_clicked_in_the_report(table, configure, mask):
    profile = sp.profile(table, REQUESTS, mask=mask)
    configure("spark.sql.session.timeZone", "Pacific/Chatham")
    configure("spark.sql.ansi.enabled", "false")
    by_list = {}
    for _, path, count in drills_of(profile):
        if count:
            by_list.setdefault(path.rpartition("[")[0] if path.endswith("]") else path, []).append((path, count))
    ends = [line for lines in by_list.values() for line in (lines[-1:] if mask else (lines[0], lines[-1]))]
    assert_counts(profile, dict(ends[::3] if mask else ends))


def test_a_delta_table_is_read_at_its_version_also_by_a_saved_profile(spark, tmp_path, configure):
    path = str(tmp_path / "t")
    spark.sql("SELECT id, nullif(id % 2, 0) AS odd, timestamp_seconds(id) AS at FROM range(10)").write.format(
        "delta"
    ).save(path)
    configure("spark.sql.session.timeZone", "UTC")
    live = sp.profile(path, sp.NullRatio("odd"), where="at < '1970-01-01 00:00:06'")
    live.write(tmp_path / "p.json")
    spark.sql("SELECT 1L AS id, bigint(NULL) AS odd").write.format("delta").mode("append").save(path)
    for profile in (live, sp.load(tmp_path / "p.json")):
        assert sorted(row.id for row in profile.rows(profile["odd"].nulls).collect()) == [0, 2, 4]
    configure("spark.sql.session.timeZone", "Asia/Tokyo")
    with pytest.raises(sp.RequestError, match="ran in UTC"):
        profile.rows(profile["odd"].nulls)


def test_files_that_changed_are_refused_and_rows_that_were_returned_stay(spark, tmp_path):
    (file := tmp_path / "t.csv").write_text("a;b\n1;x\n2;?\n3;?\n")
    profile = pickle.loads(pickle.dumps(sp.profile(file, null_values=["?"])))
    rows = profile.rows(profile["b"].nulls)
    file.write_text("a;b\n1;x\n2;y\n3;?\n")
    assert rows.collect() == [(2, None), (3, None)]
    with pytest.raises(sp.SourceError, match="it has 1 such rows, and the profile says 2"):
        profile.rows(profile["b"].nulls)
    file.write_text("a;b\n1;x\n1;y\n")
    with pytest.raises(sp.SourceError, match="it has 2 rows, and the profile says 3"):
        profile.rows(profile["a"].statistics.lowest)


def test_files_that_were_replaced_by_as_many_rows_are_refused(spark, tmp_path):
    pq.write_table(pa.table({"id": [1, 2], "zip": [None, "a"]}), file := tmp_path / "t.parquet")
    profile = sp.profile(file, sp.NullRatio())
    profile.write(tmp_path / "p.xml")
    pq.write_table(pa.table({"id": [7, 8], "zip": [None, "b"]}), file)
    for one in (profile, sp.load(tmp_path / "p.xml")):
        with pytest.raises(sp.SourceError, match="its files were added to, changed or replaced"):
            one.rows(one["zip"].nulls)

    pq.write_table(pa.table({"id": [7]}), known := tmp_path / "known.parquet")
    profile = sp.profile(file, sp.ValueInclusion("id", known))
    pq.write_table(pa.table({"id": [8]}), known)
    with pytest.raises(sp.SourceError, match=r"known\.parquet changed after it was profiled"):
        profile.rows(profile.inclusions[0])


def test_a_dataframe_whose_files_were_replaced_by_as_many_rows_is_refused(spark, tmp_path):
    pq.write_table(pa.table({"id": [1, 2], "zip": [None, "a"]}), file := tmp_path / "t.parquet")
    profile = sp.profile(spark.read.parquet(str(file)).select("id", "zip"), sp.NullRatio("zip"))
    pq.write_table(pa.table({"id": [7, 8], "zip": [None, "a"]}), file)
    with pytest.raises(sp.SourceError, match="its files were added to, changed or replaced"):
        profile.rows(profile["zip"].nulls)


@pytest.mark.parametrize(
    ("requests", "finding", "message"),
    [
        ([sp.NullRatio()], "profile['zip'].nulls", "its column 'id' has other values"),
        ([sp.NullRatio(), sp.CandidateKey("zip")], "profile['zip'].nulls", "its column 'id' has other values"),
        ([sp.CandidateKey("id")], "profile.candidate_keys[0]", "other values break this key"),
    ],
)
@pytest.mark.slow
def test_a_dataframe_that_gives_other_rows_with_the_same_counts_is_refused(spark, tmp_path, requests, finding, message):
    (file := tmp_path / "id.txt").write_text("1")
    outside = F.udf(lambda: file.read_text())  # As in a database, no file of the DataFrame shows the change.
    profile = sp.profile(
        spark.range(2, numPartitions=1).select(outside().alias("id"), F.lit(None).cast("int").alias("zip")), requests
    )
    assert profile.rows(eval(finding)).collect() == [("1", None)] * 2
    file.write_text("7")
    with pytest.raises(sp.SourceError, match=message):
        profile.rows(eval(finding))


def test_the_served_report_exports_all_rows_whole(spark, visit):
    rows = [(n, None, "=1+1" if n == 1 else "007" if n == 2 else f'"{n}",\n' + "x" * 3000, "ann") for n in range(620)]
    frame = spark.createDataFrame(rows, "id int, zip string, note string, name string")
    with sp.report(sp.profile(frame, sp.NullRatio(), mask="name")).server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            page = visit(server.url)
            page.get_by_role("listitem").filter(has_text="Every value is NULL").get_by_role("button").click()
            expect(page.get_by_role("dialog")).to_contain_text("500 rows of 620. Search and Copy", timeout=60_000)
            with page.expect_download() as download:
                page.get_by_role("dialog").get_by_role("button", name="CSV").click()
            with download.value.path().open(encoding="utf-8-sig", newline="") as file:
                header, *lines = csv.reader(file)
        finally:
            server.shutdown()
    assert (download.value.suggested_filename, header) == ("DataFrame-zip-nulls.csv", ["zip", "id", "note", "name"])
    assert sorted(lines) == sorted(["", str(n), f"'{note}" if n in (1, 2) else note, "***"] for n, _, note, _ in rows)


def test_what_has_no_rows_is_refused(profile, shared):
    for finding in (
        profile["n"],
        profile["n"].value_distribution,
        "n",
        None,
        pickle.loads(pickle.dumps(profile["n"].nulls)),
    ):
        with pytest.raises(sp.RequestError, match=r"such as profile\['zip'\].nulls"):
            profile.rows(finding)
    saved = sp.load(shared / "ssis/adventureworks_customers/profile.xml")
    with pytest.raises(sp.RequestError, match="pass it as source="):
        saved.rows(saved["MiddleName"].nulls)


def test_a_profile_by_ssis_leads_to_the_rows_of_its_table(spark, shared):
    folder = shared / "ssis/adventureworks_customers"
    profile, table = sp.load(folder / "profile.xml"), folder / "Chapter05Profiling.parquet"
    by_list = {path.rpartition("[")[0]: (path, count) for _, path, count in drills_of(profile) if count}
    for path, count in by_list.values():
        assert profile.rows(eval(path), table).count() == count
    for pattern in profile["EmailAddress"].pattern.patterns:
        assert profile.rows(pattern, table).count() / profile.row_count == pytest.approx(pattern.share, abs=0.01)


def test_the_rows_of_a_search(spark, tmp_path):
    spark.sql("SELECT id AS customer_id FROM range(50)").write.parquet(str(tmp_path / "lake/customers"))
    orders = (
        "SELECT least(id, 197) AS order_id, string(if(id < 3, 900 + id div 2, id % 50)) AS customer_id FROM range(200)"
    )
    spark.sql(orders).write.parquet(str(tmp_path / "lake/orders"))
    found = sp.find_relationships(tmp_path / "lake")
    found.write(tmp_path / "links.json")
    for links in (found, sp.report(tmp_path / "links.json").results[0]):
        assert [links.rows(line).count() for line in (links[0], *links[0].orphans)] == [3, 2, 1]
    keys = sp.find_keys(tmp_path / "lake/orders", 1, 0.98)
    assert [row.order_id for row in keys.rows(keys[0]).collect()] == [197] * 3


def test_a_click_in_the_served_report_shows_the_rows(profile, visit):
    with sp.report(profile).server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            page = visit(server.url)
            page.get_by_role("table").get_by_role("link", name="zip", exact=True).click()
            expect(page.get_by_role("heading", level=1)).to_have_text("zip")
            page.get_by_role("row", name="NULL").get_by_role("button").click()
            dialog = page.get_by_role("dialog")
            expect(dialog).to_contain_text("4 rows.", timeout=60_000)
            assert dialog.locator("th bdi").all_inner_texts()[:2] == ["zip", "id"]
            assert dialog.locator("td:nth-child(2)").all_inner_texts() == ["0", "1", "2", "3"]
        finally:
            server.shutdown()
