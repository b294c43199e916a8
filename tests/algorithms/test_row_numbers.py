"""A grouping's rows are numbered by their hashes alone, however they arrive."""

from functools import reduce
from operator import xor

import numpy as np
import pyarrow as pa
import pytest

from spark_profiler.fuzzy import flows
from spark_profiler.fuzzy.flows import LocalFlow
from spark_profiler.fuzzy.grouping.numbered import number


def numbered(hashes, keys):
    columns = {
        "hash": hashes,
        "entry": hashes // 3,
        "key": pa.array(keys, pa.binary()),
        "gaps": np.zeros(len(keys), int),
    }
    return number(LocalFlow.of(pa.RecordBatch.from_pydict(columns | {"m0": columns["key"]})), len(keys), 0)


@pytest.mark.parametrize("seed", range(4))
def test_rows_are_numbered_from_one_in_the_order_of_their_hashes(monkeypatch, seed):
    monkeypatch.setattr(flows, "_SMALL_BUCKET_ROWS", 10 ** (seed + 1))
    hashes = np.random.default_rng(seed).integers(-(2**63), 2**63 - 1, 3000)
    rows = numbered(hashes, [str(one) for one in hashes])
    in_order = [str(one).encode() for one in sorted(hashes, key=lambda one: int(one) % 2**64)]
    for flow, column in (rows.keys, "key"), (rows.flow, "m0"):
        found = flow.collect().sort_by("row")
        assert (found["row"].to_pylist(), found[column].to_pylist()) == (list(range(1, 3001)), in_order)
    assert (rows.checksum, rows.has_plain_keys) == (reduce(xor, (hashes // 3).tolist()), True)


@pytest.mark.parametrize(("hashes", "keys"), [([5, 5], ["a", "b"]), ([5, 6], ["a", None])])
def test_equal_hashes_and_missing_keys_are_noticed(hashes, keys):
    rows = numbered(np.array(hashes), keys)
    assert (rows.has_plain_keys, sorted(rows.keys.collect()["row"].to_pylist())) == (False, [1, 2])


def test_no_task_holds_the_many_rows_of_one_hash(monkeypatch):
    monkeypatch.setattr(flows, "_SMALL_BUCKET_ROWS", 100)
    assert numbered(np.zeros(2000, np.int64), list(map(str, range(2000)))) is None
