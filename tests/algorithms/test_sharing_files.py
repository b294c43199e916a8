"""How files are cut among the tasks of the direct route."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.direct.reading import SplitReader
from spark_profiler.sources.direct.schema import FileColumn
from spark_profiler.sources.direct.tasks import assign_splits


@pytest.mark.parametrize("seed", range(8))
def test_every_row_is_read_once(seed, tmp_path):
    random, files, rows = np.random.default_rng(seed), [], 0
    for number in range(random.integers(1, 6)):
        size, path = int(random.integers(0, 300)), tmp_path / f"{number}.parquet"
        pq.write_table(
            pa.table({"n": np.arange(rows, rows := rows + size)}), path, row_group_size=random.integers(1, 90)
        )
        files.append(DataFile(str(path), int(random.integers(1, 10**7)), {}))
    tasks = int(random.integers(1, 40))
    shares = list(assign_splits(files, tasks))
    found = [
        n
        for share in shares
        for batch in SplitReader([FileColumn("n", "long")], 1).read(share)
        for n in batch[0].tolist()
    ]
    assert (found, len(shares)) == (list(range(rows)), tasks)


def read(path, kind):
    (share,) = assign_splits([DataFile(str(path), 1, {})], 1)
    return list(SplitReader([FileColumn("value", kind)], 1).read(share))


@pytest.mark.parametrize(("kind", "rows"), [("string", 100_000), ("string", 1500), ("binary", 4000)])
def test_a_long_value_that_repeats_is_never_decoded(tmp_path, kind, rows):
    coded = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.array(["x" * 100_000], kind))
    pq.write_table(pa.table({"value": coded}), path := tmp_path / "t.parquet", store_schema=False)
    before = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(before))
    try:
        assert sum(map(len, read(path, kind))) == rows
    finally:
        pa.set_memory_pool(before)
    assert 100_000 < pool.max_memory() < 10 << 20


def test_unique_texts_after_a_coded_row_group_build_no_dictionary(tmp_path, monkeypatch):
    # With so few rows in a batch, only a dictionary that has grown could make it large.
    monkeypatch.setattr("spark_profiler.sources.direct.parquet._BATCH_ROWS", 1 << 14)
    texts = ["same"] * 400_000 + [f"customer {n:010}" for n in range(400_000)]
    pq.write_table(
        pa.table({"value": texts}), path := tmp_path / "t.parquet", row_group_size=400_000, compression="zstd"
    )
    batches = read(path, "string")
    assert (pa.types.is_dictionary(batches[0][0].type), max(batch.nbytes for batch in batches) < 1 << 20) == (
        True,
        True,
    )
