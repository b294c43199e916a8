"""A retry neither skips a changed load nor doubles rows."""

import shutil
import uuid

import pytest

import spark_profiler as sp
from spark_profiler.sinks.retries.rows import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

# What release 0.1.0 stored for these rows under the run id monday.
OLD_ROWS = (
    "SELECT * FROM VALUES (1, 'a', array(1, NULL), map('k', 1)), (2, NULL, NULL, NULL) AS t(id, name, list, pairs)"
)
OLD_MARK = 'spark-profiler run ["monday", ""] e252bffaf5fca42eb52cf08ce6b6d8fb'
OLD_TRANSACTION = "spark-profiler-9fa715e3661bccc9ad3d2c5eb9870fe6"


def ids(place):
    return sorted(row.id for row in sp.read(place).collect())


def test_any_difference_between_rows_changes_the_fingerprint(spark):
    selects = [
        *("array(1, NULL) AS a", "array(NULL, 1) AS a", "array(1, NULL) AS b"),
        *("named_struct('x', 1, 'y', int(NULL)) AS a", "named_struct('x', int(NULL), 'y', 1) AS a"),
        *("array(array(1), array(2)) AS a", "array(array(1, 2)) AS a"),
        *("map('k', 'null') AS a", "map('k', string(NULL)) AS a", "1.5 AS a", "0.15 AS a"),
    ]
    assert len({fingerprint(spark.sql(f"SELECT {one}")).text for one in selects}) == len(selects)
    rows = spark.range(9).selectExpr("id", "array(id, NULL)")
    assert fingerprint(rows) == fingerprint(rows.repartition(3))


@pytest.mark.slow
def test_the_marks_of_the_first_release_still_count(spark, tmp_path):
    rows = spark.sql(OLD_ROWS)
    rows.write.format("delta").option("userMetadata", OLD_MARK).save(str(tmp_path / "shown"))
    rows.write.format("delta").options(txnAppId=OLD_TRANSACTION, txnVersion=0).save(str(tmp_path / "forgotten"))
    rows.write.parquet(str(tmp_path / "a.parquet"))
    (tmp_path / ".a.parquet.runs").write_text(f"{OLD_MARK}\n")
    for name, mode in (("shown", "append"), ("forgotten", "append"), ("a.parquet", "create")):
        assert sp.write(rows, tmp_path / name, mode, run_id="monday").skipped


@pytest.mark.slow
def test_a_load_that_was_undone_is_written_again(spark, configure, tmp_path):
    def is_skipped():
        return sp.write(spark.range(1, 2), to, "append", run_id="monday").skipped

    table = f"delta.`{(to := tmp_path / 't')}`"
    sp.write(spark.range(1), to)
    assert not is_skipped()
    spark.sql(f"RESTORE TABLE {table} TO VERSION AS OF 0")
    assert [is_skipped(), is_skipped(), ids(to)] == [False, True, [0, 1]]
    # Delta reads the time of a RESTORE rightly only in the zone of its JVM.
    zone = spark.sql("SELECT java_method('java.time.ZoneId', 'systemDefault')").head()[0]
    configure("spark.sql.session.timeZone", zone)
    first = spark.sql(f"DESCRIBE HISTORY {table}").where("version = 0").selectExpr("string(timestamp)").head()[0]
    spark.sql(f"RESTORE TABLE {table} TO TIMESTAMP AS OF '{first}'")
    assert not is_skipped()
    spark.sql(f"DELETE FROM {table}")
    assert [is_skipped(), ids(to)] == [False, [1]]


@pytest.mark.slow
def test_a_retry_that_reads_its_own_result_doubles_nothing(spark, tmp_path):
    def overwrite(rows):
        return sp.write(rows, to, "overwrite", run_id="monday").skipped

    to, new = tmp_path / "t", spark.range(2, 3)
    sp.write(spark.range(1, 2), to)
    assert [overwrite(sp.read(to).union(new)) for _ in range(2)] == [False, True]
    assert overwrite(sp.union(to, new))
    assert overwrite(spark.createDataFrame([(1,), (2,), (2,)], "id long"))  # A copy does not show its source.
    with pytest.raises(sp.OutputError, match="a change twice"):
        overwrite(sp.derive(to, {"id": "id + 1"}).rows)
    assert ids(to) == [1, 2]
    assert (overwrite(spark.createDataFrame([(1,), (1,), (2,)], "id long")), ids(to)) == (False, [1, 1, 2])


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.slow
def test_nor_does_one_that_reads_its_own_file(spark, tmp_path, name):
    sp.write(spark.range(1, 2), to := tmp_path / name)
    for _ in range(2):
        sp.write(sp.read(to).union(spark.range(2, 3)), to, "overwrite", run_id="monday")
    assert ids(to) == [1, 2]
    assert (sp.write(spark.range(3), to, "overwrite", run_id="monday").skipped, ids(to)) == (False, [0, 1, 2])


@pytest.mark.slow
def test_an_append_follows_an_overwrite_that_is_made_again(spark, tmp_path):
    for first in (1, 2):
        sp.write(spark.range(first), tmp_path / "t", "overwrite", run_id="monday", name="a")
        sp.write(spark.range(7, 8), tmp_path / "t", "append", run_id="monday", name="b")
    assert ids(tmp_path / "t") == [0, 1, 7]


@pytest.mark.slow
def test_a_merge_is_marked_in_its_own_commit(spark, tmp_path):
    sp.write(spark.range(1), tmp_path / "t")
    sp.write(spark.range(2), tmp_path / "t", "merge", key="id", run_id="monday")
    # This is the table as a kill leaves it just after the MERGE.
    shutil.copytree(tmp_path / "t", tmp_path / "killed", ignore=shutil.ignore_patterns("*0002.*"))
    assert sp.write(spark.range(2), tmp_path / "killed", "merge", key="id", run_id="monday").skipped


def test_a_changed_verdict_is_written_again(spark, tmp_path):
    verdicts = (sp.check(spark.range(rows), sp.expect.RowCount(min=2), keep_rows=False) for rows in (1, 1, 2))
    written = [sp.write(verdict, tmp_path / "gate.json", "overwrite", run_id="monday") for verdict in verdicts]
    assert [one.skipped for one in written] == [False, True, False]


def test_files_on_storage_that_only_spark_reaches(spark, configure, tmp_path):
    host = uuid.uuid4().hex  # Hadoop keeps the mounts of a host for as long as its JVM runs.
    configure(f"fs.viewfs.mounttable.{host}.link./lake", tmp_path.as_uri())
    to = f"viewfs://{host}/lake/a.parquet"
    assert [sp.write(spark.range(3), to, run_id="monday").skipped for _ in range(2)] == [False, True]
    # This is the folder as a kill leaves it between the rows and their mark.
    shutil.rmtree(tmp_path / "a.parquet/_spark_profiler_run/finished")
    assert [sp.write(spark.range(3), to, run_id="monday").skipped for _ in range(2)] == [False, True]
    assert ids(tmp_path / "a.parquet") == [0, 1, 2]
    with pytest.raises(sp.OutputError, match="exists"):
        sp.write(spark.range(3), to, run_id="tuesday")


def test_a_retry_is_refused_once_some_rows_were_deleted(spark, tmp_path):
    rows, table = spark.range(4).coalesce(1), tmp_path / "t"
    sp.write(rows, table, "append", run_id="monday")
    spark.sql(f"DELETE FROM delta.`{table}` WHERE id > 1")
    with pytest.raises(sp.OutputError, match="Rows were deleted"):
        sp.write(rows, table, "append", run_id="monday")
