"""Reading and writing S3 with keys that only Spark has. `test_object_storage.py` runs these tests."""

import io
import logging
import os
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from object_store import KEYS, given_store, object_store
from servers import free_port
from sparks import IS_SPARK_3, QUICK_COMPILER

import spark_profiler as sp
from spark_profiler.engine.access import SCHEMES
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import environment, get_session
from spark_profiler.engine.storage import BucketStorage, SparkStorage, remote_storage
from spark_profiler.sources.listing import stat_files
from spark_profiler.sources.location import Location

store, CONNECT_PORT = given_store(), free_port()
TOKEN = "the/Token+OfARole"
SECRETS = [TOKEN, *KEYS["main"], *KEYS["other"]]
FILES, ROWS = 6, 1000


def put(location, content):
    path = location.removeprefix("s3a://")
    with store.client("other" if path.startswith("other/") else "main").open_output_stream(
        path, compression=None
    ) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return location


def put_table(location, rows=ROWS, first=0):
    table, content = (
        pa.table({"id": range(first, first + rows), "code": [f"c{n % 7}" for n in range(rows)]}),
        io.BytesIO(),
    )
    pq.write_table(table, content)
    return put(location, content.getvalue())


def assert_no_keys(text):
    assert [secret for secret in SECRETS if secret in str(text)] == []


@pytest.fixture(scope="module")
def spark():
    settings = store.spark_settings() | {"spark.sql.shuffle.partitions": "2", "spark.driver.memory": "2g"}
    if not IS_SPARK_3:
        settings["spark.plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"
        settings |= {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": CONNECT_PORT}
    with object_store(store) as wait, environment({"SPARK_SUBMIT_OPTS": QUICK_COMPILER}):
        session = get_session(NO_JARS, {name: str(value) for name, value in settings.items()})
        wait()
        store.client().create_dir("lake")
        store.client("other").create_dir("other")
        for number in range(FILES):
            put_table(f"s3a://lake/sales/orders/day={number % 2}/part-{number}.parquet", first=number * ROWS)
        put("s3a://lake/prices.csv", "name;price\nCafé;1,50\nThé;2,25\n")
        store.set_latency(0.002)
        yield session


@pytest.fixture(autouse=True)
def _only_as_spark(spark, caplog, capfd):
    """Each request has the identity that Spark has for its endpoint, and no key is logged, at any level."""
    caplog.set_level(logging.DEBUG)
    with store.counting() as requests:
        yield
    assert [one for one in requests if not one.is_allowed] == []
    assert_no_keys([record.getMessage() for record in caplog.get_records("call")])
    assert_no_keys(capfd.readouterr())
    for log in Path(spark.conf.get("spark.sql.warehouse.dir").removeprefix("file:")).parent.glob("spark.log"):
        assert_no_keys(log.read_text())


def results_of(profile):
    return profile.row_count, [column.results for column in profile]


def test_parquet_takes_the_direct_route_in_few_requests(configure):
    with store.counting() as requests:
        profile = sp.profile("s3a://lake/sales/orders")
    assert (profile.route.name, profile.row_count) == ("direct", FILES * ROWS)
    by_file = Counter(one.path for one in requests if one.client == "pyarrow" and one.path.endswith(".parquet"))
    # The driver asks for the size and the footer, and a task for the size and the whole of a small file.
    assert sorted(by_file.values())[:-1] == [4] * (FILES - 1), requests
    assert len(requests) - by_file.total() <= 40, requests
    assert_no_keys(profile.to_json() + profile.to_html())

    configure(SCHEMES, "none")
    with store.counting() as requests:
        by_spark = sp.profile("s3a://lake/sales/orders")
    assert (by_spark.route.name, {one.client for one in requests}) == ("dataframe", {"spark"})
    assert results_of(by_spark) == results_of(profile)
    assert by_spark.source.files_digest == profile.source.files_digest


def test_a_bucket_has_its_own_endpoint_and_keys(spark):
    put_table("s3a://other/t/a.parquet", 3)
    with store.counting() as requests:
        profile = sp.profile(spark.read.parquet("s3a://other/t"), sp.NullRatio())
    assert (profile.route.name, profile.row_count, {one.endpoint for one in requests}) == ("direct", 3, {"other"})


def test_our_listing_is_sparks(spark):
    for name in ("a b%20+é.csv", "_SUCCESS", ".hidden/a.csv", "k=1/_x=2/a.csv", "b.csv._COPYING_", "_tmp/c.csv"):
        put(f"s3a://lake/odd/{name}", "x")
    put("s3a://lake/odd/empty.csv", "")
    put("s3a://lake/odd_too/a.csv", "x")
    ours, theirs = remote_storage(spark, "s3a://lake/odd"), SparkStorage(spark)
    assert isinstance(ours, BucketStorage)
    for path in ("odd", "odd/", "odd/empty.csv", "odd/_SUCCESS", "odd/_tmp", "od", "odd/*.csv", "x/..//odd"):
        assert ours.files(f"s3a://lake/{path}") == theirs.files(f"s3a://lake/{path}"), path
    stats = [stat_files(spark, Location.listing(storage, "s3a://lake/odd")) for storage in (ours, theirs)]
    assert (sorted(stats[0].files), stats[0].digest) == (sorted(stats[1].files), stats[1].digest)


def test_a_setting_that_pyarrow_cannot_follow_leaves_all_to_spark(configure):
    configure("fs.s3a.impl.disable.cache", "true")
    configure("fs.s3a.bucket.lake.requester.pays.enabled", "true")
    with store.counting() as requests:
        profile = sp.profile("s3a://lake/sales/orders/day=0/part-0.parquet", sp.NullRatio())
        assert sp.read("s3a://lake/prices.csv").agg({"price": "max"}).first()[0] == Decimal("2.25")
    assert "fs.s3a.requester.pays.enabled" in profile.route.reason
    assert {one.client for one in requests} == {"spark"}


def test_temporary_keys_from_any_provider_serve_a_scan_but_no_lazy_frame(spark, configure):
    """Keys in Java's properties stand for a role's. Neither are among Spark's settings."""
    secret_name, provider = (
        "aws.secretAccessKey",
        "software.amazon.awssdk.auth.credentials.SystemPropertyCredentialsProvider",
    )
    if IS_SPARK_3:
        secret_name, provider = "aws.secretKey", "com.amazonaws.auth.SystemPropertiesCredentialsProvider"
    logging.disable()  # Or Py4J would log what this test sends.
    for name, value in zip(("aws.accessKeyId", secret_name, "aws.sessionToken"), (*KEYS["main"], TOKEN), strict=True):
        spark._jvm.System.setProperty(name, value)
    logging.disable(logging.NOTSET)
    configure("fs.s3a.impl.disable.cache", "true")
    configure("fs.s3a.bucket.lake.aws.credentials.provider", provider)
    rows = sp.read("s3a://lake/prices.csv")
    with store.counting() as requests:
        assert sp.profile("s3a://lake/sales/orders/day=0/part-0.parquet", sp.NullRatio()).route.name == "direct"
    assert {one.token for one in requests} == {TOKEN}
    with store.counting() as requests:
        assert rows.count() == 2
    assert {one.client for one in requests} == {"spark"}


def test_csv_and_excel_are_read_and_no_plan_holds_a_key(spark):
    with xlsxwriter.Workbook(book := io.BytesIO(), {"in_memory": True}) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["zip", "00501"])
    assert sp.read(put("s3a://lake/book.xlsx", book.getvalue())).collect() == [("00501",)]
    rows = sp.read("s3a://lake/prices.csv")
    assert rows.collect() == [("Café", Decimal("1.50")), ("Thé", Decimal("2.25"))]
    plan = rows._jdf.queryExecution()
    assert_no_keys(plan.toString())
    function = plan.analyzed()
    while function.nodeName() not in ("MapInArrow", "PythonMapInArrow"):
        function = function.children().head()
    serialise = spark._jvm.org.apache.commons.lang3.SerializationUtils.serialize
    pickled = bytes(serialise(function.functionExpr().func().command()))
    assert b"prices.csv" in pickled
    assert_no_keys(pickled)


def test_rules_knowledge_baselines_and_reports(spark):
    rows = spark.createDataFrame([("open",), ("shut",)], "state string")
    profile = sp.profile(rows)
    for name in ("p.json", "p.xml", "p.html"):
        profile.write(f"s3a://other/reports/{name}")
    with pytest.raises(sp.OutputError, match="exists"):
        profile.write("s3a://other/reports/p.json")
    assert sp.load("s3a://other/reports/p.json").columns == profile.columns
    listed = store.client("other").get_file_info(pa.fs.FileSelector("other/reports"))
    assert sorted(entry.base_name for entry in listed) == ["p.html", "p.json", "p.xml"]

    sp.Rules([sp.expect.RowCountChange(max="10%")]).write("s3a://lake/rules.yaml")
    assert not sp.check(rows.union(rows), "s3a://lake/rules.yaml", baseline="s3a://other/jobs/../reports/p.json").passed
    sp.KnowledgeBase([sp.Domain("State", values=["open", "shut"])]).save("s3a://lake/kb.yaml")
    assert list(sp.KnowledgeBase.load("s3a://lake/kb.yaml")["State"].values) == ["open", "shut"]


def test_a_job_and_its_retry():
    steps = [
        "{call: read, name: prices, source: 's3a://lake/prices.csv'}",
        "{call: profile, name: found, source: prices}",
        "{call: write, source: prices, to: 's3a://lake/out/prices.parquet'}",
        "{call: write, source: found, to: 's3a://lake/out/prices.html'}",
    ]
    job = put("s3a://lake/job.yaml", "steps:\n" + "".join(f"- {step}\n" for step in steps))
    assert [step.result.skipped for step in sp.run(job, run_id="one").steps[2:]] == [False, False]
    with pytest.warns(sp.ProfilerWarning):
        assert [step.result.skipped for step in sp.run(job, run_id="one").steps[2:]] == [True, True]


def test_a_delta_table_by_name_with_a_deletion_vector_is_read_directly(spark):
    writer = spark.range(0, 5, 1, 1).write.format("delta").option("delta.enableDeletionVectors", True)
    writer.option("path", "s3a://lake/delta").saveAsTable("on_s3")
    spark.sql("DELETE FROM on_s3 WHERE id = 0").collect()
    profile = sp.profile("on_s3", sp.Statistics())
    assert (profile.route.name, profile.row_count, profile["id"].minimum) == ("direct", 4, 1)
    for part in ("*.parquet", next(iter(spark.table("on_s3").inputFiles())).rpartition("/")[2]):
        with pytest.raises(sp.SourceError, match="Delta table"):
            sp.read(f"s3a://lake/delta/{part}")


def test_a_history_is_kept_there():
    history = sp.History("s3a://lake/history")
    profile = history.update("s3a://lake/jobs/..//sales/orders", sp.NullRatio("day"))
    assert (profile.row_count, profile["day"].null_ratio) == (FILES * ROWS, 0)


def test_an_update_reads_only_the_new_files_of_a_delta_table(spark, tmp_path):
    history = sp.History(tmp_path)
    for first in (0, 3):
        spark.range(first, first + 3, 1, 1).write.format("delta").mode("append").save("s3a://lake/growing")
        with store.counting() as requests:
            profile = history.update("s3a://lake/growing", sp.Statistics())
    assert (profile.update.files_read, profile.route.name, profile["id"].mean) == (1, "direct", 2.5)
    assert [one for one in requests if one.client == "spark" and "_delta_log" in one.path + one.query] == []


def test_a_refusal_is_clear_and_holds_no_key():
    for attempt in (sp.profile, sp.Rules.load, sp.Rules([sp.expect.NotNull("a")]).write):
        with pytest.raises(sp.ProfilerError, match=r"(?i)denied|permission") as refusal:
            attempt("s3a://lake/denied/a.yaml")
        assert_no_keys([refusal.value, refusal.value.__cause__])


_CLIENT = """
import spark_profiler as sp
for table in ("s3a://lake/sales/orders/day=1", "s3a://other/over_connect"):
    profile = sp.profile(table, sp.NullRatio())
    print(profile.route.name, profile.row_count, profile.route.reason)
profile.write("s3a://other/over_connect.json")
print(sp.load("s3a://other/over_connect.json").row_count)
rows = sp.read("s3a://lake/prices.csv")
print(rows.count())
print(rows._plan.to_proto(rows.sparkSession.client).SerializeToString())
rows.sparkSession.conf.set("fs.s3a.bucket.lake.signing-algorithm", "one that only Spark knows")
print(sp.read("s3a://lake/prices.csv").count())
"""


@pytest.mark.skipif(IS_SPARK_3, reason="its Connect server is a download of its own")
def test_over_connect_the_keys_stay_out_of_the_plan():
    put_table("s3a://other/over_connect/a.parquet", 4)
    variables = os.environ | {"SPARK_REMOTE": f"sc://127.0.0.1:{CONNECT_PORT}"}
    done = subprocess.run([sys.executable, "-c", _CLIENT], env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:] + done.stdout[:300]
    *lines, plan, by_spark = map(str.strip, done.stdout.splitlines())
    assert (lines, by_spark) == ([f"direct {3 * ROWS}", "direct 4", "4", "2"], "2")
    assert "prices.csv" in plan
    assert_no_keys(plan + done.stderr)
