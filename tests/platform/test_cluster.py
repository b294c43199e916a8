"""A standalone master and two workers, which get the package as `docs/platforms.md` says."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, code_blocks
from sparks import HOME, IS_SPARK_3, LOOPBACK, flags, quick_java, standalone_cluster, started, wait_for

import spark_profiler as sp
from spark_profiler.cli import main
from spark_profiler.engine.jars import DELTA

pytestmark = pytest.mark.slow

# Each job's arguments. {in} holds the tables, and {out} is compared with a local run's.
JOBS = {
    "profile": "{in}/delta --exact --by state --json {out}/a.json --xml {out}/a.xml",
    "keys": "{in}/orders.parquet --max-size 2 --sample-rows 1000 --json {out}/a.json",
    "dependencies": "{in}/orders.parquet --max-size 1 --strength 0.99 --sample-rows 1000 --json {out}/a.json",
    "relationships": "{in}/lake --mermaid {out}/a.mmd",
    "lookup": "{in}/typed.csv {in}/lake/people.parquet --on name --out {out}/a.parquet",
    "group": "{in}/typed.csv --on name --out {out}/a.parquet",
    "cleanse": "{root}/conf/months/months.csv --kb {root}/conf/months/knowledge.yaml --domain month=Months"
    " --out {out}/a.parquet",
    "convert": "{root}/conf/customers/customers.csv --text-columns * --to joined=date --locale en_GB"
    " --on-error redirect --out {out}/a.parquet --errors {out}/b.parquet",
    "repair": "{in}/orders.parquet --key id --column state --out {out}/a.parquet",
    "sample": "{in}/orders.parquet --rows 100 --seed 7 --out {out}/a.parquet --scratch {out}/scratch",
    "suggest": "{in}/lake/people.parquet --out {out}/a.yaml",
    "check": "{in}/orders.parquet --rules {in}/rules.yaml --quarantine {out}/a.parquet",
    "compare": "{in}/lake/people.parquet {in}/typed.csv --json {out}/a.json",
    "run": "{root}/conf/state_from_zip/job.yaml --param lake={out}",
}


@pytest.fixture(scope="module")
def tables(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    orders = spark.range(0, 30_000, 1, 4).selectExpr(
        "id",
        "format_string('ORD-%06d', id) AS code",
        "format_string('%05d', id % 50) AS zip",
        "if(id = 77, 'ZZ', concat('S', id % 50 div 10)) AS state",
        "id % 300 + 1 AS person_id",
    )
    people = spark.range(1, 301).selectExpr(
        "id AS person_id", "translate(hex(xxhash64(id)), '0123456789', 'ghi lmnop ') name"
    )
    sp.write(orders, folder / "delta", partition_by="state")
    for rows, name in ((orders, "orders"), (orders, "lake/orders"), (people, "lake/people")):
        sp.write(rows, folder / f"{name}.parquet")
    sp.write(people.selectExpr("explode(array(name, substr(name, 2))) AS name"), folder / "typed.csv")
    sp.Rules([sp.expect.Dependency("zip", "state", strength=0.9), sp.expect.Key("code")]).write(folder / "rules.yaml")
    return folder


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A clone in which the docs' packing was done. `nodes` is a Python with only the dependencies."""
    home = tmp_path_factory.mktemp("cluster")
    shutil.copytree(ROOT / "spark_profiler", home / "spark_profiler", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, home)
    lock = ROOT / "requirements" / ("oldest.txt" if IS_SPARK_3 else "newest.txt")
    variables = {"PIP_CONSTRAINT": str(lock), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for block in code_blocks(ROOT / "docs/platforms.md", "sh"):
        packing = block.partition("spark-submit")[0]
        subprocess.run(["sh", "-ec", packing], cwd=home, env=os.environ | variables, check=True)
    shutil.rmtree(home / "spark_profiler")
    subprocess.run(["cp", "-al", home / "environment", home / "nodes"], check=True)
    shutil.rmtree(next(home.glob("nodes/lib/*/site-packages/spark_profiler")))
    (home / "daemons").mkdir()
    with standalone_cluster(home / "daemons") as url:
        yield Cluster(home, url)
    shutil.rmtree(home)


class Cluster:
    def __init__(self, home, url):
        self.home, self.url, self.log = home, url, home / "driver.log"

    def start(self, program, *arguments, shipped="zip", delta=False):
        settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": 4, "spark.driver.host": "127.0.0.1"}
        settings |= dict.fromkeys(("spark.driver.extraJavaOptions", "spark.executor.extraJavaOptions"), quick_java())
        options = ["--master", self.url]
        if delta or shipped == "environment":
            options += ["--properties-file", ROOT / "conf/standalone.conf"]
            settings |= {"spark.jars.packages": DELTA.package(), "spark.databricks.delta.snapshotPartitions": 2}
        if shipped != "environment":
            settings |= {"spark.archives": "", "spark.pyspark.python": self.home / "nodes/bin/python"}
            options += ["--py-files", "spark_profiler.zip"] if shipped == "zip" else []
            settings |= {} if shipped else {"spark.pyspark.driver.python": self.home / "environment/bin/python"}
        variables = {name: value for name, value in os.environ.items() if "PYTHON" not in name} | LOOPBACK
        return started(
            [HOME / "bin/spark-submit", *options, *flags(settings), program, *arguments], self.log, variables
        )

    def submit(self, *command, status=0, **how):
        with self.start(*command, **how) as driver:
            assert driver.wait() == status, self.log.read_text()[-4000:]
        return self.log.read_text()


def results(folder):
    """By file or table, without what differs from run to run."""
    found = {}
    for path in folder.iterdir():
        if path.suffix == ".parquet" or (path / "_delta_log").exists():
            found[path.name] = sorted(map(repr, sp.read(path).collect()))
        elif path.is_file():
            found[path.name] = re.sub(r'"(run_id|started_at|seconds)": ?[^,}]*', "", path.read_text())
        else:
            assert not list(path.iterdir())
    return found


def test_every_job_has_a_case():
    assert JOBS.keys() == {path.stem for path in (ROOT / "jobs").glob("*.py")}


def arguments(job, tables, out):
    return [word.format(**{"in": tables, "out": out, "root": ROOT}) for word in JOBS[job].split()]


@pytest.fixture(scope="module")
def cluster_outputs(cluster, tables, tmp_path_factory):
    """A folder for each job. The profile gets the packed environment, and the others the zip."""
    import several_jobs

    folder = tmp_path_factory.mktemp("outputs")
    commands = {job: [str(ROOT / f"jobs/{job}.py"), *arguments(job, tables, folder / job)] for job in JOBS}
    cluster.submit(*commands.pop("profile"), shipped="environment", delta=True)
    cluster.submit(several_jobs.__file__, json.dumps(list(commands.values())), delta=True)
    return folder


@pytest.mark.parametrize("job", JOBS)
def test_a_job_gives_what_it_gives_locally(cluster_outputs, tables, job, tmp_path):
    main([job, *arguments(job, tables, tmp_path)])
    sp.release()  # as an exit would
    assert results(cluster_outputs / job) == results(tmp_path)
    assert any(results(tmp_path).values())


def test_the_workers_have_no_other_way_to_the_package(cluster, tables):
    log = cluster.submit(ROOT / "jobs/profile.py", tables / "orders.parquet", shipped=None, status=2)
    assert "workers cannot import spark_profiler" in log


def test_losing_executors_changes_no_figure(cluster, spark, tmp_path):
    import losing_executors

    spark.range(0, 1_000_000, 1, 6).selectExpr("id", "concat('A', id % 50000) AS code").write.parquet(
        str(tmp_path / "t")
    )
    cluster.submit(losing_executors.__file__, tmp_path)
    found = json.loads((tmp_path / "found.json").read_text())
    assert found.pop("killed") == len(found)
    assert found == losing_executors.figures(spark, tmp_path, lambda _: None)


@pytest.mark.parametrize("name", ["out.parquet", "out"])
def test_a_killed_driver_leaves_no_part_of_an_output(cluster, spark, tmp_path, name):
    spark.range(0, 2_000_000, 1, 8).selectExpr("id", "md5(string(id)) AS text").write.parquet(str(tmp_path / "t"))
    out, scratch = tmp_path / "outputs" / name, tmp_path / "scratch"
    command = "sample", tmp_path / "t", "--percent", "100", "--seed", "1", "--out", out, "--scratch", scratch
    with cluster.start(ROOT / "jobs/sample.py", *command[1:], delta=name == "out") as driver:
        wait_for(lambda: any(name.startswith("part-") for *_, names in os.walk(out.parent) for name in names), driver)
    with pytest.raises(sp.SourceError):
        sp.read(out)
    assert (sp.clean(scratch), bool(sp.clean(scratch, 0)), list(scratch.iterdir())) == ([], True, [])

    sp.write(spark.range(3), out)  # a second attempt needs no --overwrite
    assert sp.read(out).count() == 3
