"""Each test starts processes of its own: installs, the command, and spark-submit."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, assert_valid, code_blocks
from sparks import quick_java

import spark_profiler as sp
from spark_profiler.cli import main

pytestmark = pytest.mark.slow

BIN = Path(sys.executable).parent
SUBMIT = ["spark-submit", "--properties-file", ROOT / "conf/local.conf", ROOT / "jobs/profile.py"]


def run(*command, cwd, status=0, **variables):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def delta_rows(table):
    """Our tables are only ever appended to, so their files are their rows."""
    return pa.concat_tables(map(pq.read_table, table.glob("*.parquet"))).to_pylist()


@pytest.fixture
def small(tmp_path):
    pq.write_table(pa.table({"a": [1, None]}), tmp_path / "t.parquet")
    return tmp_path


def test_an_install_outside_the_checkout_runs_the_main_job(tmp_path):
    """From a wheel, and then from git, which must bring the same files."""
    source, home = tmp_path / "source", tmp_path / "home"
    shutil.copytree(ROOT / "spark_profiler", source / "spark_profiler", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    commit = "git init && git add . && git -c user.name=test -c user.email=test@example.com commit -m test"
    run("sh", "-c", commit, cwd=source)
    run(sys.executable, "-m", "venv", home, cwd=tmp_path)
    run(home / "bin/pip", "wheel", "--no-deps", source, cwd=tmp_path)

    def installed(requirement):
        run(home / "bin/pip", "uninstall", "--yes", "spark-profiler", cwd=tmp_path)
        run(home / "bin/pip", "install", "--no-compile", requirement, cwd=tmp_path)
        return {path: path.read_bytes() for path in home.glob("lib/*/*/spark_profiler/**/*") if path.is_file()}

    files = installed(f"{next(tmp_path.glob('*.whl'))}[local]")
    assert {"py.typed", "data-profile.xsd", "report.css"} <= {path.name for path in files}
    assert installed(f"spark-profiler[local] @ git+file://localhost{source}") == files
    shutil.rmtree(source)

    run(home / "bin/spark-profiler", "demo", cwd=tmp_path, PATH=os.environ["PATH"])
    assert sp.load(tmp_path / "demo/orders.xml").row_count == 20_000
    assert len(delta_rows(tmp_path / "demo/profiles/runs")) == 1
    shutil.rmtree(home)


@pytest.mark.timeout(900)
def test_the_docs_shell_commands(spark, tmp_path, monkeypatch):
    """The README's and spark-submit's start processes. The others share our Spark, which saves minutes."""
    monkeypatch.chdir(tmp_path)
    for folder in ("conf", "jobs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    main(["demo"])
    pages = ("tutorial", "profiling", "keys", "checks", "contracts", "matching", "cleansing", "jobs", "history")
    for page in (ROOT / "README.md", *(ROOT / f"docs/{name}.md" for name in pages)):
        for line in (line for block in code_blocks(page, "sh") for line in block.splitlines()):
            if line.startswith("spark-profiler") and page.name != "README.md":
                main(shlex.split(line)[1:])
            elif "dev.py" not in line:  # CI itself starts with that one
                run("sh", "-ec", line, cwd=tmp_path, SPARK_SUBMIT_OPTS=quick_java())
    assert len(delta_rows(tmp_path / "profiles/runs")) == 2
    assert sp.load(tmp_path / "submitted.xml").columns == sp.load(tmp_path / "orders.xml").columns


def test_flights_as_delta_through_the_command_and_spark_submit(shared, tmp_path):
    flights = shared / "lakes/nycflights13/flights.parquet"
    program = (
        "from spark_profiler.engine.session import get_session\n"
        f"get_session().read.parquet({str(flights)!r}).write.format('delta').partitionBy('origin').save('flights')"
    )
    quickly = partial(run, cwd=tmp_path, SPARK_SUBMIT_OPTS=quick_java())
    quickly(sys.executable, "-c", program)
    done = quickly("spark-profiler", "profile", "flights", "--xml", "a.xml", "--delta", "profiles")
    assert done.stderr == "Wrote a.xml\nWrote profiles\n"
    quickly(*SUBMIT, "flights", "--xml", "b.xml", "--delta", "profiles")

    assert_valid((tmp_path / "a.xml").read_bytes())
    assert (tmp_path / "a.xml").read_text() == (tmp_path / "b.xml").read_text()
    table, profile = pq.read_table(flights), sp.load(tmp_path / "a.xml")
    assert {column.name: column.null_count for column in profile} == {
        n: table[n].null_count for n in table.column_names
    }
    assert [row["row_count"] for row in delta_rows(tmp_path / "profiles/runs")] == [336_776] * 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.xml", "b.xml", "flights", "profiles"]


def test_parquet_needs_no_delta_jars(small):
    offline = {
        "XDG_CACHE_HOME": str(small / "cache"),
        "DEFAULT_ARTIFACT_REPOSITORY": (small / "no-maven").as_uri(),
        "JAVA_TOOL_OPTIONS": f"-Duser.home={small}",
    }
    run("spark-profiler", "profile", "t.parquet", "--xml", "t.xml", cwd=small, **offline)
    assert sp.load(small / "t.xml")["a"].null_ratio == 0.5
    program = "import spark_profiler as sp; print(sp.profile('t.parquet').row_count)"
    assert run(sys.executable, "-c", program, cwd=small, **offline).stdout == "2\n"
    refused = run("spark-profiler", "profile", "t.parquet", "--delta", "out", cwd=small, status=2, **offline)
    assert (refused.stderr.count("\n"), "DEFAULT_ARTIFACT_REPOSITORY" in refused.stderr) == (1, True)


def test_spark_submit_without_delta_names_the_flags(small):
    refused = run("spark-submit", SUBMIT[-1], "t.parquet", "--delta", "out", cwd=small, status=2)
    assert "--packages io.delta:" in refused.stdout + refused.stderr


def test_the_local_spark_listens_on_loopback_and_uses_our_python(small):
    program = """
import json, psutil, spark_profiler as sp
sp.profile("t.parquet")
started = [p for p in psutil.Process().children(recursive=True) if p.status() != psutil.STATUS_ZOMBIE]
print(json.dumps({
    "addresses": [c.laddr.ip for p in started for c in p.net_connections() if c.status == "LISTEN"],
    "pythons": [p.cmdline()[0] for p in started if "pyspark.daemon" in p.cmdline()],
}))
"""
    found = json.loads(run(sys.executable, "-c", program, cwd=small, PYSPARK_PYTHON="/no/python").stdout)
    assert {address.removeprefix("::ffff:") for address in found["addresses"]} == {"127.0.0.1"}
    assert set(found["pythons"]) == {sys.executable}
    assert [path.name for path in small.iterdir()] == ["t.parquet"]


def test_a_prepared_spark_maps_its_classes_from_the_archive(small):
    archive = run("spark-profiler", "prepare", cwd=small).stderr.split()[-1]
    program = """
import psutil, spark_profiler as sp
sp.session()
print(*(part.path for child in psutil.Process().children() for part in child.memory_maps()))
"""
    assert archive in run(sys.executable, "-c", program, cwd=small).stdout.split()


def test_a_corrupt_file_gets_one_line(small):
    (small / "t.parquet").write_text("not Parquet")
    refused = run("spark-profiler", "profile", "t.parquet", cwd=small, status=2)
    assert (refused.stdout, refused.stderr.count("\n")) == ("", 1)


def test_a_saved_profile_opens_without_spark(tmp_path):
    saved = ROOT / "tests/formats/profile-v1.json"
    program = f"import sys; sys.modules['pyspark'] = None; import spark_profiler as sp; print(sp.load({str(saved)!r}))"
    assert "3 rows" in run(sys.executable, "-c", program, cwd=tmp_path, JAVA_HOME="/nowhere").stdout
