import os
from pathlib import Path

import pytest
from helpers import ROOT
from reports import chromium, chromium_path
from sparks import QUICK_COMPILER, connect_session, refusing

from spark_profiler import release
from spark_profiler.engine.jars import DELTA, Jars
from spark_profiler.engine.run import SCRATCH_VARIABLE
from spark_profiler.engine.session import active_session, environment, get_session
from spark_profiler.sources.avro import AVRO
from spark_profiler.sources.jdbc.source import JdbcSource


def pytest_addoption(parser):
    parser.addoption(
        "--spark",
        choices=["local", "connect", "serverless"],
        default="local",
        help="connect refuses cache, persist and checkpoint. serverless refuses localCheckpoint and settings too.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """When tests run in several processes, all those with Spark go to one of them."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            if item.path.parent.name in ("spark", "platform"):
                item.add_marker(pytest.mark.xdist_group("spark"))


@pytest.fixture(autouse=True)
def _quick_java():
    """For every JVM that a test starts. The shared one starts before this, and lives long enough to optimise."""
    with environment({"SPARK_SUBMIT_OPTS": QUICK_COMPILER}):
        yield


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    """The one session that all tests share: by default the local Spark that users get, with the real Delta."""
    settings = {
        "spark.sql.shuffle.partitions": "2",
        "spark.driver.memory": "2g",
        "spark.sql.ui.retainedExecutions": "20",
        "spark.driver.maxResultSize": "4m",  # so that any collect which grows with the data fails
    }
    if (kind := request.config.getoption("spark")) == "local":
        # The tests repeat the same plans, whose generated classes Spark would otherwise compile again and again.
        settings |= {"spark.sql.codegen.cache.maxEntries": "1000", "spark.sql.artifact.isolation.enabled": "false"}
        # No figure may depend on the JVM's time zone, so it gets one with daylight saving.
        settings["spark.driver.defaultJavaOptions"] = "-Duser.timezone=Europe/Berlin -XX:ReservedCodeCacheSize=512m"
        settings["spark.sql.session.timeZone"] = "UTC"
        # In such a zone, Delta would rebuild a table's state after every commit, to verify its checksum.
        settings["spark.databricks.delta.allFilesInCrc.verificationMode.forceOnNonUTC.enabled"] = "false"
        jars = Jars((DELTA, AVRO))
        for database in ("postgresql", "mysql", "mariadb"):
            jars |= JdbcSource.required_jars(f"jdbc:{database}:")
        yield get_session(jars, settings)
        return
    is_serverless, folder = kind == "serverless", tmp_path_factory.mktemp("connect")
    refused = "cache", "persist", "checkpoint", *["localCheckpoint"] * is_serverless
    with (
        connect_session(
            folder, settings | {"spark.sql.ansi.enabled": "true"} if is_serverless else settings
        ) as session,
        refusing(session, *refused, hides_settings=is_serverless),
        environment({SCRATCH_VARIABLE: str(folder / "scratch")} if is_serverless else {}),
    ):
        yield session
        release()


@pytest.fixture(scope="module", autouse=True)
def _forget_delta_tables(request):
    """Delta keeps the state of every table that it has opened, and hundreds of them fill the heap."""
    yield
    if request.config.getoption("spark") == "local" and (session := active_session()):
        session._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
        session.catalog.clearCache()


@pytest.fixture
def configure(spark):
    """Sets Spark settings for one test."""
    before = {}

    def set_for_test(name, value):
        before.setdefault(name, spark.conf.get(name, None))
        spark.conf.set(name, value)

    yield set_for_test
    for name, value in before.items():
        spark.conf.unset(name) if value is None else spark.conf.set(name, value)


@pytest.fixture(scope="session")
def shared():
    """Public test data, which keeps its owners' licences and so is not in this repository."""
    folder = Path(os.environ.get("SPARK_PROFILER_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public test data is not at ../shared/data or SPARK_PROFILER_DATA")
    return folder


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        pytest.skip("Chromium is not installed")
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, or an address. The test fails on any script error, dialog or request for something else."""
    faults, contexts = [], []

    def open_page(report, **options):
        url = report
        if not isinstance(report, str):
            report.write(file := tmp_path / f"{len(contexts)}.html")
            url = file.as_uri()
        contexts.append(browser.new_context(permissions=["clipboard-read"], **options))
        page, own = contexts[-1].new_page(), (url.partition("?")[0], "blob:", "data:")
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
