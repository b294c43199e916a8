"""A stored state or manifest that is damaged is known as such, and never crashes the process."""

import random
from contextlib import suppress

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from helpers import plan_for, state_of
from pyspark.sql.types import StructType

import spark_profiler as sp
from spark_profiler.history.manifest import Manifest, Segment, read_manifest
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.mergeable import StoredColumn, merge_tables, pack_states
from spark_profiler.profiling.patterns.matching import MatchCounts
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile
from spark_profiler.profiling.state import ColumnState
from spark_profiler.sources.listing import TableLayout

SOURCE = SourceInfo(TableName("t"), "delta")
TEXTS = pa.array(["ab", "cde", None])
STATE = state_of([[TEXTS]], plan_for(TEXTS)).to_bytes()
SEGMENT = Segment("123e4567-e89b-12d3-a456-426614174000", bytes(12), 3, {0: [MatchCounts(("^a$",), {"2": 3})]})
MANIFEST = Manifest(TableLayout(SOURCE, StructType().add("x", "string").json(), "UTC"), "", (SEGMENT,), {})


def test_a_state_that_is_cut_anywhere():
    for end in range(len(STATE)):
        with pytest.raises(sp.SourceError, match="is damaged"):
            ColumnState.from_bytes(STATE[:end])


def test_offsets_that_point_outside_the_text():
    offsets = [np.array(one, np.int64).tobytes() for one in ([0, 2, 5], [0, 1 << 40, 5])]
    assert offsets[0] in STATE
    with pytest.raises(sp.SourceError, match="is damaged"):
        ColumnState.from_bytes(STATE.replace(*offsets))


def test_a_changed_byte_gives_a_result_or_our_error():
    seeded, plan = random.Random(1), plan_for(TEXTS)
    for _ in range(200):
        state = bytearray(STATE)
        state[seeded.randrange(len(state))] = seeded.randrange(256)
        table = TableProfile(
            SOURCE, 3, (ColumnProfile(plan.column, 3, ()),), states=pack_states([StoredColumn(bytes(state))])
        )
        with suppress(sp.SourceError):
            assert merge_tables([table, table], [plan], SOURCE).row_count == 6


def test_a_manifest_that_is_cut_or_makes_no_sense_is_none():
    stored = msgspec.msgpack.encode(MANIFEST)
    assert read_manifest(stored) == MANIFEST
    assert not any(read_manifest(stored[:end]) for end in range(len(stored)))
    for old, new in [(b'"string"', b'"strinq"'), (b"123e4567", b"') OR ('"), (b"\xa12\x03", b"\xa1z\x03")]:
        assert old in stored
        assert read_manifest(stored.replace(old, new)) is None
