"""Flows in one process, and the packets in which Spark carries them."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from spark_profiler.engine.batches import batch_of
from spark_profiler.fuzzy import flows, packets
from spark_profiler.fuzzy.flows import LocalFlow, cogroup

NAMES = pa.record_batch([np.arange(50), pa.array([f"name {n}" for n in range(50)])], ["id", "name"])
VISITS = pa.record_batch([np.random.default_rng(0).integers(20, 70, 400)], ["id"])
COUNTED = pa.schema({"name": pa.string(), "visits": pa.int64()})
EXPECTED = sorted((f"name {n}", Counter(VISITS["id"].to_pylist())[n]) for n in range(50))


def count_visits(names, batches):
    visits = Counter(number for batch in batches for number in batch["id"].to_pylist())
    yield batch_of(names["name"], pa.array([visits[number] for number in names["id"].to_pylist()]))


def rows_of(batches):
    return sorted(row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))


@pytest.mark.parametrize("buckets", [1, 3, 300])
def test_rows_with_equal_numbers_meet(buckets):
    sides = LocalFlow.of(NAMES).by("id"), LocalFlow.of(VISITS).by("id", is_streamed=True)
    assert rows_of([cogroup(count_visits, COUNTED, buckets, *sides).collect()]) == EXPECTED


@pytest.mark.parametrize(("buckets", "batch_rows"), [(1, 1), (3, 2), (300, 1000)])
def test_packets_give_the_same_however_they_are_cut(monkeypatch, buckets, batch_rows):
    monkeypatch.setattr(packets, "_PACKET_BYTES", 100)
    sent = [
        packet
        for side, batch in enumerate((NAMES, VISITS))
        for packet in packets.pack_buckets(side, packets.deal(lambda rows: rows["id"].to_numpy(), buckets, [batch]))
    ]
    shuffled = pa.Table.from_batches(sent).sort_by([("bucket", "ascending"), ("side", "ascending")])
    schemas = [NAMES.schema, VISITS.schema]
    found = packets.read_buckets(count_visits, schemas, [iter, iter], True, shuffled.to_batches(batch_rows))
    assert rows_of(found) == EXPECTED


def test_packets_that_were_sent_leave_no_memory_behind():
    batch, before = pa.record_batch([pa.array(range(100_000))], ["id"]), pa.total_allocated_bytes()
    assert sum(map(len, packets.pack_buckets(0, ((0, batch) for _ in range(20))))) == 20
    assert pa.total_allocated_bytes() - before < 2 * batch.nbytes


def test_a_flow_without_rows_keeps_its_columns():
    nothing = LocalFlow.of(NAMES.slice(0, 0))
    assert (nothing.keep().collect().schema, nothing.count(), nothing.in_one_task(len)) == (NAMES.schema, 0, None)


@pytest.mark.parametrize("buckets", [1, 7])
def test_a_number_that_a_lookup_table_lacks_stays(buckets):
    doubles = LocalFlow.of(pa.record_batch([np.arange(50), 2 * np.arange(50)], ["number", "double"]))
    found = flows.look_up(LocalFlow.of(VISITS), "id", doubles, buckets).collect()["id"].to_pylist()
    assert sorted(found) == sorted(n * 2 if n < 50 else n for n in VISITS["id"].to_pylist())
