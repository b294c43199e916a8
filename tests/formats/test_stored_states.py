"""The states that 0.1.0 stored merge as they did, and a state can gain fields. Never make the samples again."""

import shutil
import zlib

import msgspec
import pytest
from helpers import ROOT

import spark_profiler as sp
from spark_profiler.profiling.state import ColumnState


@pytest.fixture
def stored(tmp_path):
    """Two mergeable profiles, in one of which a text and a number overflowed, and what 0.1.0 merged them into."""
    shutil.unpack_archive(ROOT / "tests/formats/stored-v1-states.zip", tmp_path)
    return tmp_path


def states_in(path):
    columns = msgspec.msgpack.decode(zlib.decompress(sp.load(path).only_table.states[1:]))
    return [state for state, _ in columns]


def is_within(old, new):
    if isinstance(old, dict):
        return all(name in new and is_within(value, new[name]) for name, value in old.items())
    return old == new


def test_overflowed_states_merge_as_they_did(stored):
    merged = sp.merge([stored / "overflowed.json", stored / "small.json"])
    assert (merged.row_count, merged["n"].null_count, merged["code"].pattern.patterns[0].count) == (11_100, 111, 10_878)
    assert not merged["code"].value_distribution.is_exact
    assert repr(merged.columns) == repr(sp.load(stored / "merged.json").columns)  # As text, NaN equals itself.


def test_every_stored_field_keeps_its_name(stored):
    states = [msgspec.msgpack.decode(state[1:]) for state in states_in(stored / "overflowed.json")]
    assert [state["values"]["type"] for state in states] == ["Summary", "Summary", *["KeyCounts"] * 3]
    for state in states_in(stored / "overflowed.json") + states_in(stored / "small.json"):
        again = ColumnState.from_bytes(state).to_bytes()
        assert again[0] == state[0]
        assert is_within(msgspec.msgpack.decode(state[1:]), msgspec.msgpack.decode(again[1:]))


def test_the_fields_of_a_later_release_are_skipped(stored):
    state = states_in(stored / "overflowed.json")[0]
    later = msgspec.msgpack.decode(state[1:])
    later["new"] = later["values"]["new"] = later["values"]["figures"]["new"] = [1, 2]
    read = ColumnState.from_bytes(state[:1] + msgspec.msgpack.encode(later))
    assert read.to_bytes() == ColumnState.from_bytes(state).to_bytes()
