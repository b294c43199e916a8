"""After whatever is done to a table, its incremental profile equals a fresh one."""

import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyspark.sql import functions as F
from reports import document_of, parts_of

import spark_profiler as sp
from spark_profiler.cli import main
from spark_profiler.engine.storage import SparkStorage
from spark_profiler.history.store import Store
from spark_profiler.sinks.delta_store import DeltaStore

ROWS = """SELECT id, nullif(id % 7, 0) AS n, concat('c', id % 11) AS code, array(id % 2) AS tags,
    array('a b%', 'é/=', NULL)[id % 3] AS part FROM range({}, {}, 1, 1)"""


def assert_fresh(history, source, **options):
    profile, fresh = history.update(source, **options), sp.profile(source, **options)
    assert (profile.row_count, profile.source.version, profile.columns) == (
        fresh.row_count,
        fresh.source.version,
        fresh.columns,
    )
    return profile.update


@pytest.mark.slow
def test_increments(spark, tmp_path):
    path, history = str(tmp_path / "t"), sp.History(tmp_path / "history")

    def add(values):
        spark.sql(f"SELECT * FROM VALUES {values} AS t(day, x)").coalesce(1).write.format("delta").partitionBy(
            "day"
        ).mode("append").save(path)

    add("(1, 1), (1, 2), (1, NULL)")
    history.update(path)
    add("(2, 2), (2, 7)")
    (tmp_path / "t/day=1").rename(tmp_path / "aside")  # so that reading it would fail
    second, again = history.update(path), history.update(path)
    (tmp_path / "aside").rename(tmp_path / "t/day=1")
    assert (second.row_count, second["x"].null_count, second["x"].distinct_count, second["x"].mean) == (5, 1, 3, 3)
    assert str(second.update) == "Read 1 of 2 files. Only those are new."
    assert history.compare(path).run.tables[0].added_rows == 2
    assert (again.run.run_id, again.columns, again.update.is_new) == (second.run.run_id, second.columns, False)
    assert len(list((tmp_path / "history/history/_delta_log").glob("*.json"))) == 2

    spark.sql(f"DELETE FROM delta.`{path}` WHERE day = 1")
    third = history.update(path)
    assert (third.row_count, third["x"].mean, third.update.files_read) == (2, 4.5, 0)
    assert "DELETE in version 2" in third.update.reason
    (rows, *_) = (part for part in parts_of(document_of(history.compare(path))) if part.get("block") == "trend")
    assert rows["points"] == [3, 5, 2]


class Table:
    """Real operations on a Delta table."""

    def __init__(self, spark, path, seeded, features):
        self.spark, self.path, self.name, self.random = spark, path, f"delta.`{path}`", seeded
        self.features, self.rows = features, 0
        self.create()

    def create(self):
        shutil.rmtree(self.path, ignore_errors=True)
        options, partition = self.features
        self._more().write.format("delta").options(**options).partitionBy(*partition).save(self.path)

    def append(self):
        self._more().write.format("delta").mode("append").option("mergeSchema", True).save(self.path)

    def delete(self):
        self.spark.sql(f"DELETE FROM {self.name} WHERE id % 6 = {self.random.randrange(6)}")

    def update(self):
        self.spark.sql(f"UPDATE {self.name} SET code = 'new' WHERE id % 12 = {self.random.randrange(12)}")

    def merge(self):
        self.spark.range(2, 9, 3).createOrReplaceTempView("changed")
        self.spark.sql(
            f"MERGE INTO {self.name} t USING changed c ON t.id = c.id"
            " WHEN MATCHED THEN UPDATE SET n = 99 WHEN NOT MATCHED THEN INSERT (id) VALUES (c.id)"
        )

    def compact(self):
        self.spark.sql(f"OPTIMIZE {self.name}")

    def restore(self):
        newest = self.spark.sql(f"DESCRIBE HISTORY {self.name} LIMIT 1").head().version
        self.spark.sql(f"RESTORE TABLE {self.name} TO VERSION AS OF {self.random.randint(max(0, newest - 2), newest)}")

    def alter(self):
        if "delta.columnMapping.mode" in self.features[0]:  # the schema ends as it was, and the values do not
            self.spark.sql(f"ALTER TABLE {self.name} DROP COLUMN code")
            self.spark.sql(f"ALTER TABLE {self.name} ADD COLUMN code string AFTER n")
        else:
            self.spark.sql(f"ALTER TABLE {self.name} ADD COLUMN extra{self.random.randrange(10**6)} int")

    def _more(self):
        self.rows += 30
        return self.spark.sql(ROWS.format(self.rows - 30, self.rows))


@pytest.mark.parametrize(
    ("seed", "features"),
    list(
        enumerate(
            [
                ({}, ()),
                ({"delta.enableDeletionVectors": "true"}, ["part"]),
                ({"delta.columnMapping.mode": "name"}, ["part"]),
            ]
        )
    ),
    ids=["plain", "deletion vectors", "column mapping"],
)
@pytest.mark.slow
def test_random_operations(spark, tmp_path, seed, features):
    seeded, history = random.Random(seed), sp.History(tmp_path / "history")
    table = Table(spark, str(tmp_path / "a b"), seeded, features)
    operations = [
        table.append,
        table.append,
        table.delete,
        table.update,
        table.merge,
        table.compact,
        table.restore,
        table.alter,
        table.create,
    ]
    assert_fresh(history, table.path)
    for operation in seeded.sample(operations, len(operations)):
        operation()
        update = assert_fresh(history, table.path)
        if operation == table.append:
            assert update.files_read <= 3


@pytest.mark.slow
def test_one_partition_and_a_log_that_has_expired(spark, tmp_path):
    table = Table(
        spark,
        str(tmp_path / "t"),
        random.Random(1),
        ({"delta.enableDeletionVectors": "true", "delta.checkpointInterval": "2"}, ["part"]),
    )
    history = sp.History(tmp_path / "history")
    history.update(table.path, where="id > 1")
    spark.sql(f"DELETE FROM {table.name} WHERE id = 3")
    update = assert_fresh(history, table.path, where="id > 1")
    assert (update.files_read, update.files) == (1, 3)
    for number in (4, 5, 6):
        spark.sql(f"DELETE FROM {table.name} WHERE id = {number}")
    for version in range(4):
        for file in (tmp_path / "t/_delta_log").glob(f"{version:020}.*"):
            file.unlink()
    assert "has expired" in assert_fresh(history, table.path, where="id > 1").reason


@pytest.mark.slow
def test_parquet_files_that_are_added_replaced_and_removed(spark, tmp_path):
    path, history = tmp_path / "t é", sp.History(tmp_path / "history")
    spark.sql(ROWS.format(0, 30)).write.partitionBy("part").parquet(str(path))
    assert_fresh(history, path)
    spark.sql(ROWS.format(30, 31)).write.partitionBy("part").mode("append").parquet(str(path))
    assert assert_fresh(history, path).files_read == 1
    first, second = sorted(path.glob("part=a*/*.parquet"))
    shutil.copy(first, second)
    for checksum in path.rglob("*.crc"):
        checksum.unlink()
    assert assert_fresh(history, path).files_read <= 2
    shutil.rmtree(first.parent)
    assert assert_fresh(history, path).files_read == 0
    assert not history.update(path).update.is_new


@pytest.mark.slow
def test_what_overflowed_has_bounds_unless_it_is_read_again(spark, tmp_path):
    spark.sql("CREATE SCHEMA followed")
    rows = "SELECT if(id % 50 = 0, 'hot', format_string('ORD-%06d', id)) AS code, id % 3 AS secret FROM range({}, {})"
    spark.sql(rows.format(0, 30_000)).write.format("delta").saveAsTable("followed.orders")
    history = sp.History("followed")
    assert_fresh(history, "followed.orders")
    spark.sql(rows.format(30_000, 45_000)).coalesce(1).write.format("delta").mode("append").saveAsTable(
        "followed.orders"
    )
    profile, fresh = history.update("followed.orders"), sp.profile("followed.orders", exact=True)
    values = profile["code"].value_distribution
    assert (profile.update.files_read, values.is_exact, profile["code"].pattern) == (1, False, fresh["code"].pattern)
    assert 0 <= 900 - values.values[0].count <= values.count_error > 0
    assert profile.rows(values.values[0]).count() == 900
    assert history.update("followed.orders", exact=True).columns == fresh.columns

    history.update("followed.orders", mask="code")
    spark.sql("INSERT INTO followed.orders VALUES ('Zqxjk', 1)")
    assert history.update("followed.orders").source.masked == ("code",)
    states = b"".join(row.state for row in spark.table("followed.history").where("state IS NOT NULL").collect())
    assert b"hot" not in states
    assert b"Zqxjk" not in states
    assert "hot" not in "".join(one.to_json() for one in history.profiles("followed.orders"))


@pytest.mark.slow
def test_an_update_scans_once_while_the_patterns_stay(spark, tmp_path):
    path, history = str(tmp_path / "people"), sp.History(tmp_path / "history")
    word = "translate(string(abs(xxhash64(id))), '0123456789', 'abcdefghij')"
    updates = []
    for number, ending in enumerate(["@example.com", "@example.com", " & sons"]):
        mails = f"if(id % 9 = 0, NULL, concat(left({word}, 9), if(id % 40 = 0, '?', '{ending}'))) AS mail"
        rows = spark.range(20_000 * number, 20_000 * (number + 1), numPartitions=1).selectExpr(mails)
        rows.write.format("delta").mode("append").save(path)
        updates.append(history.update(path))
        if number == 1:
            assert updates[-1]["mail"].pattern == sp.profile(path)["mail"].pattern
    assert [update.run.scans for update in updates] == [2, 1, 2]
    last = updates[-1]["mail"].pattern
    for one in last.patterns:
        found = sp.read(path).where(F.col("mail").rlike(one.regex)).count()
        assert abs(found - one.count) <= last.count_error


@pytest.mark.slow
def test_a_mask_outlasts_changes_of_the_schema_and_a_slower_update(spark, tmp_path, monkeypatch):
    path, history = tmp_path / "t.csv", sp.History(tmp_path / "history")
    path.write_text("n,name\n1,Zqx\n")
    history.update(path)
    add = Store.add

    def overtaken(*arguments):
        monkeypatch.undo()
        history.update(path, mask="name")
        add(*arguments)

    path.write_text("n,name\n2,Zqx\n")
    monkeypatch.setattr(Store, "add", overtaken)
    history.update(path)
    assert history.update(path).source.masked == ("name",)

    path.write_text("n,renamed\n3,Wvk\n")
    with pytest.raises(sp.RequestError, match="'name' is gone"):
        history.update(path)
    history.update(path, mask="*")
    path.write_text("n,renamed,more\n4,Wvk,Jjq\n")
    assert history.update(path).source.masked == ("n", "renamed", "more")
    assert not re.search("Zqx|Wvk|Jjq", "".join(one.to_json() for one in history.profiles(path)))


@pytest.mark.slow
def test_what_only_seems_unchanged(spark, tmp_path, monkeypatch):
    features = {"delta.enableDeletionVectors": "true"}, ()
    table, history = Table(spark, str(tmp_path / "t"), random.Random(1), features), sp.History(tmp_path / "history")
    shutil.copytree(table.path, tmp_path / "copy")
    for folder, row in ((table.path, 1), (tmp_path / "copy", 2)):
        spark.sql(f"DELETE FROM delta.`{folder}` WHERE id = {row}")
        assert history.update(folder, name="t").columns == sp.profile(folder).columns

    for cutoff in (10, 20):
        spark.sql(f"DECLARE OR REPLACE VARIABLE cutoff = {cutoff}")
        assert history.update(table.path, where="id >= cutoff").row_count == 30 - cutoff

    assert len(history.profiles(table.path, where=" id  >=\ncutoff")) == 2
    history.update(table.path, where="part = 'a b%'")
    assert history.profiles(table.path, where="part = 'a  b%'") == []

    (tmp_path / "t.csv").write_text("n\n1\n")
    history.update(tmp_path / "t.csv")
    monkeypatch.delattr("spark_profiler.history.updating.open_source")  # which reads a CSV file for its types
    assert not history.update(tmp_path / "t.csv").update.is_new


@pytest.mark.slow
def test_updates_that_die_or_run_at_once_and_states_that_are_lost(spark, tmp_path, monkeypatch):
    table, history = Table(spark, str(tmp_path / "t"), random.Random(1), ({}, ())), sp.History(tmp_path / "history")
    with ThreadPoolExecutor() as pool:
        assert [one.row_count for one in pool.map(history.update, [table.path] * 2)] == [30, 30]
    table.append()
    with monkeypatch.context() as patch:  # its files are written, and its commit is not
        append = DeltaStore.append
        patch.setattr(
            DeltaStore,
            "append",
            lambda store, name, rows, **how: append(
                store, name, rows.where("kind <> 'run' OR raise_error('died') IS NULL"), **how
            ),
        )
        with pytest.raises(sp.ProfilerError, match="died"):
            history.update(table.path)
    assert assert_fresh(history, table.path).files_read == 1
    assert [one.row_count for one in history.profiles(table.path)] == [30, 60]

    stored = f"delta.`{tmp_path}/history/history`"
    spark.sql(f"DELETE FROM {stored} WHERE kind = 'total' AND position = 1")
    table.append()
    assert assert_fresh(history, table.path).files_read == 3
    spark.sql(f"UPDATE {stored} SET format_version = 2")
    with pytest.raises(sp.SourceError, match="format version 2; upgrade"):
        history.update(table.path)


@pytest.mark.slow
def test_a_lake_in_one_command(spark, tmp_path, capsys):
    lake = tmp_path / "lake"
    Table(spark, str(lake / "orders"), random.Random(1), ({}, ()))
    spark.sql(f"CREATE TABLE delta.`{lake}/empty` (x int) USING delta")
    assert SparkStorage(spark).delta_tables(str(lake)) == {"empty", "orders"}
    (lake / "people.csv").write_text("name,age\nAda,36\n")
    (lake / "broken.parquet").write_text("PAR1 and no more")
    command = ["profile", "--lake", str(lake), "--incremental", "--delta", str(lake / "profiles"), "--overwrite"]
    for expected in ("no stored states", "Nothing has changed"):
        with pytest.raises(SystemExit) as stop:
            main([*command, "--json", str(tmp_path / "lake.json"), "--mask", "people.name"])
        printed = capsys.readouterr()
        assert (stop.value.code, expected in printed.out, "broken was left out" in printed.err) == (2, True, True)
    saved = sp.load(tmp_path / "lake.json")
    assert [(one.row_count, one.update.files_read) for one in saved.tables] == [(0, 0), (30, 0), (1, 0)]
    assert ([one.table for one in saved.failures], "Ada" in saved.to_json()) == (["broken"], False)
    assert spark.read.format("delta").load(str(lake / "profiles/runs")).count() == 3
