"""Which files and rows a Delta table's log gives to the direct route."""

from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logged_tables import LoggedTable

from spark_profiler.sources.delta.deletion_vectors import DeletionVector, relative_path
from spark_profiler.sources.delta.log import DeltaLog, FileAction
from spark_profiler.sources.direct.files import DirectReadUnsupported


def files_of(table, version=None):
    return DeltaLog(str(table.root)).snapshot(version).parquet_files().files


def ids_in(files):
    found = []
    for file in files:
        kept_rows, first = file.row_mask.load() if file.row_mask else lambda *_: None, 0
        for batch in pq.ParquetFile(file.path).iter_batches(999):
            is_kept = kept_rows(first, batch.num_rows)
            found += (batch[0] if is_kept is None else batch[0].filter(pa.array(is_kept))).to_pylist()
            first += batch.num_rows
    return sorted(found)


@pytest.mark.parametrize(
    ("stats", "is_proved"),
    [
        ('{"numRecords": 2, "maxValues": {"n": 1, "other": 9}}', True),
        ('{"numRecords": 0}', True),
        ('{"numRecords": 2, "maxValues": {"n": 2}}', False),
        ('{"numRecords": 2, "maxValues": {"other": 1}}', False),
        (None, False),
    ],
)
def test_only_statistics_prove_that_no_value_is_above_a_limit(stats, is_proved):
    assert FileAction("a.parquet", stats=stats).is_at_most("n", 1) == is_proved


@pytest.mark.parametrize("seed", range(12))
def test_every_version_of_a_random_history_has_its_rows(tmp_path, seed):
    table = LoggedTable(tmp_path / "t", Random(seed))
    for _ in range(12):
        table.change_at_random()
    assert [ids_in(files_of(table, version)) for version in range(13)] == table.ids


@pytest.mark.parametrize("kind", ["classic", "json", "parquet"])
@pytest.mark.parametrize("seed", range(3))
def test_a_checkpoint_stands_for_the_commits_before_it(tmp_path, kind, seed):
    table = LoggedTable(tmp_path / "t", Random(seed))
    for storage in "iup":
        table.append(50)
        table.delete(storage)
    table.checkpoint(kind)
    table.delete("u")
    for version in range(6):
        (table.root / f"_delta_log/{version:020}.json").unlink()
    assert ids_in(files_of(table)) == table.ids[-1]
    with_stats = DeltaLog(str(table.root)).snapshot(with_stats=True).parquet_files().files
    assert all('"numRecords": 50' in file.stats for file in with_stats)
    assert not any(file.stats for file in files_of(table))


def test_the_vectors_that_other_readers_test_with():
    inline = DeletionVector(44, 6, "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L")
    assert np.flatnonzero(~inline.load()(0, 40)).tolist() == [3, 4, 7, 11, 18, 29]
    assert inline.load()(30, 2**20) is None
    assert relative_path("ab^-aqEH.-t@S}K{vb[*k^") == "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"
    with pytest.raises(DirectReadUnsupported, match="unknown format"):
        DeletionVector(40, 6, "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L").load()
    with pytest.raises(DirectReadUnsupported, match="other rows"):
        inline._replace(cardinality=5).load()


def test_a_damaged_vector_is_left_to_spark(tmp_path):
    table = LoggedTable(tmp_path / "t", Random(0))
    table.append(50)
    table.delete("u")
    (file,), (stored,) = files_of(table), table.root.rglob("*.bin")
    content = stored.read_bytes()
    for damaged in (content[:-1], content[:-5] + b"\xff" + content[-4:], b""):
        stored.write_bytes(damaged)
        with pytest.raises((DirectReadUnsupported, OSError)):
            file.row_mask.load()


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ({"add": {"path": "a%62.parquet"}}, "twice"),
        ({"remove": {"path": "a%62.parquet"}}, "does not hold"),
        ({"protocol": {"minReaderVersion": 3, "readerFeatures": ["catalogManaged"]}}, "catalogManaged"),
        ({"protocol": {"minReaderVersion": 1, "writerFeatures": ["coordinatedCommits-preview"]}}, "coordinated"),
        ({"protocol": {"minReaderVersion": 1}}, "maps its columns"),
    ],
)
def test_a_log_that_is_in_doubt_is_left_to_spark(tmp_path, action, reason):
    table = LoggedTable(tmp_path / "t", Random(0), mapping="name")
    table.commit([{"add": {"path": "ab.parquet"}}])
    table.commit([action])
    with pytest.raises(DirectReadUnsupported, match=reason):
        files_of(table)


def test_a_sidecar_that_is_gone_is_left_to_spark(tmp_path):
    table = LoggedTable(tmp_path / "t", Random(4))
    table.append(5)
    table.checkpoint("json")
    min((table.root / "_delta_log/_sidecars").iterdir()).unlink()
    with pytest.raises(DirectReadUnsupported):
        files_of(table)
