"""The sample, the filter of small groups, and the short forms in which texts travel."""

import pickle
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from brute_force import chunk_of, errors_of, minimal, random_rows, spread

from spark_profiler.discovery import chunks, suspects
from spark_profiler.discovery.chunks import Chunk
from spark_profiler.discovery.column_sets import column_set, members
from spark_profiler.discovery.covers import cheapest_key, search_covers
from spark_profiler.discovery.domains import Domain
from spark_profiler.discovery.partitions import KEY, StrippedPartition
from spark_profiler.discovery.row_layouts import RowLayout
from spark_profiler.discovery.samples import Sampler
from spark_profiler.discovery.spaces import Space
from spark_profiler.discovery.tables import RowsChanged
from spark_profiler.discovery.verification import Widening, measure


def silent(step):
    pass


def sample_of(tasks, sampler):
    parts = (sampler.merge(sampler.of_chunks(own, task)) for task, own in enumerate(tasks))
    return sampler.merge(pickle.loads(pickle.dumps(part)) for part in parts)


def numbered(start, stop, length=0):
    return Chunk.of([pa.array(np.arange(start, stop)), pa.array([b"x" * length] * (stop - start), pa.large_binary())])


def test_a_sample_is_uniform_however_unequal_its_tasks_and_its_rows_are():
    many = [numbered(start, start + 5000) for start in range(1000, 91_000, 5000)]
    drawn = sample_of([[numbered(0, 1000, 900)], many, [numbered(91_000, 100_000)]], Sampler(10**6, 250_000))
    assert (drawn.rows, drawn.size) == (100_000, 2_500_000)
    assert drawn.domains == [
        (100_000, 0, 99_999, None),
        (100_000, 0, 900, pa.array([b"x" * 900, b""], pa.large_binary())),
    ]
    numbers = drawn.in_random_order().arrays[0].to_numpy()
    assert len(set(numbers)) == len(numbers) == pytest.approx(10_000, rel=0.03)
    assert np.bincount(numbers // 1000) == pytest.approx(100, abs=40)
    assert numbers[:1000].mean() == pytest.approx(50_000, rel=0.06)


def test_a_table_within_the_limits_is_its_own_sample():
    drawn = sample_of([[numbered(0, 30), numbered(30, 60)], [numbered(60, 100)]], Sampler(100, 1600))
    assert sorted(drawn.in_random_order().arrays[0].to_pylist()) == list(range(100))
    assert sample_of([[numbered(0, 30)]], Sampler(100, 0)).in_random_order().rows == 0


@pytest.mark.parametrize("seed", range(60))
def test_the_suspects_are_the_large_groups_and_those_that_break_a_candidate(monkeypatch, seed):
    monkeypatch.setattr(suspects, "_LARGEST_GROUP", largest := [3, 12, 64][seed % 3])
    rows = random_rows(seed, 200)
    chunk, last = chunk_of(rows), len(rows[0]) - 1
    candidates = {column_set(range(1, last)): [last], column_set(range(1, last + 1)): [KEY]}
    kept = suspects.suspect_groups(chunk, StrippedPartition.of(chunk, [0]), candidates)
    expected = set()
    for value in {row[0] for row in rows}:
        numbers = [number for number, row in enumerate(rows) if row[0] == value]
        group = [rows[number] for number in numbers]
        if len(group) > largest or any(errors_of(group, list(members(c)), d) for c, (d,) in candidates.items()):
            expected.add(frozenset(numbers))
    assert {frozenset(kept.rows[kept.labels == label].tolist()) for label in range(kept.size)} == expected


@pytest.mark.parametrize("seed", range(40))
def test_a_layout_keeps_just_the_equal_values_equal(seed):
    dice = np.random.default_rng(seed)
    spans = [(0, 0), (-1, 0), (5, 260), (-128, 127), (0, 2**31), (-(2**62), 2**62 - 1), (1, 2**63 - 1), (-(2**63), -2)]
    choices = [[low, (low + high) // 2, high] for low, high in [*spans, (-(2**63), 2**63 - 1)]]
    choices += [[b"", b"a", b"b"], [b"x" * 20_000, b"", b"y"], [None] * 3]
    columns = [[[*own, None][n] for n in dice.integers(0, dice.integers(3, 5), 30)] for own in choices]
    chunk = chunk_of(list(zip(*columns, strict=True)))
    (table,), _ = spread([chunk], seed)
    layout = RowLayout(table, chunk.arrays)
    halves = [layout.encode(chunk.take(rows)) for rows in (np.arange(10), np.arange(10, 30))]
    decoded = layout.decode(chunks.concatenate(halves))
    assert len(halves[0]) < len(columns)
    for number, values in enumerate(columns):
        codes = decoded.codes(number).codes.tolist()
        assert list(map(codes.index, codes)) == list(map(values.index, values))


def test_dictionary_encoded_texts_count_as_the_texts_themselves():
    entries = pa.array([b"a", b"never used", b"", b"a"], pa.large_binary())
    encoded = pa.DictionaryArray.from_arrays(pa.array([0, 0, None, 2, 3, None], pa.int32()), entries)[1:]
    short, plain = Chunk.of([encoded]), Chunk.of([chunks.decoded(encoded)])
    codes = short.labels([0]).codes.tolist()
    assert list(map(codes.index, codes)) == [0, 1, 2, 0, 1]
    assert (short.hashes(0).tolist(), short.width(0)) == (plain.hashes(0).tolist(), plain.width(0))
    assert short.places_in(0, entries[2:]).tolist() == [1, -1, 0, 1, -1]
    assert Domain.of(encoded) == Domain.of(plain.arrays[0])
    assert chunks.concatenate([[encoded], [entries]])[0].to_pylist() == encoded.to_pylist() + entries.to_pylist()


@pytest.mark.parametrize("row", [(-1, b"a"), (4, b"a"), (None, b"a"), (0, b"c"), (0, None)])
def test_a_value_that_is_not_in_its_domain_is_not_encoded(row):
    (table,), _ = spread([chunk_of([(0, b"a"), (3, b"b")])], 0)
    with pytest.raises(RowsChanged):
        RowLayout(table, [0, 1]).encode(chunk_of([(0, b"a"), row]))


@pytest.mark.parametrize("collides", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_a_text_that_travels_as_a_hash_changes_no_key(monkeypatch, seed, collides):
    if collides:
        monkeypatch.setattr(chunks, "_hash", lambda values: np.zeros(len(values), np.uint64))
    numbers = np.random.default_rng(seed).integers(0, [30, 30, 30, 120], (90, 4)).tolist()
    rows = [(a, b, c, b"%d" % text) for a, b, c, text in numbers]
    (table,), exchange = spread([chunk_of(rows)], seed, sample_rows=25, bucket_rows=45)
    found = search_covers(table, exchange, Space(0b1111, 4), silent)
    assert sorted((tuple(members(key)), KEY) for key, _ in found) == sorted(minimal(rows, [KEY], 4, 1))


@pytest.mark.parametrize(("text", "is_exhausted"), [(b"other", True), (b"0", False)])
def test_equal_hashes_prove_nothing(text, is_exhausted):
    rows = [(number, b"%d" % number) for number in range(100)] + [(0, text)]
    (table,), exchange = spread([chunk_of(rows)], 0, sample_rows=20)
    found = measure(table, exchange, {0b01: [KEY]}, Widening(0b11, 2, 3, may_hash=True))
    assert exchange.shuffles[0].hashed == 0b10
    assert ([one.agree for one in found.counterexamples], bool(found.exhausted)) == ([0b01], is_exhausted)


@pytest.mark.parametrize("seed", range(30))
def test_a_text_that_travels_as_a_short_hash_changes_no_dependency(monkeypatch, seed):
    monkeypatch.setattr("spark_profiler.discovery.row_layouts._HASH_BITS", 2)
    numbers = np.random.default_rng(seed).integers(0, [60, 60, 25, 200], (50, 4)).tolist()
    rows = [(a, b, (a + c // 24) % 5, b"%d" % text) for a, b, c, text in numbers]
    (table,), exchange = spread([chunk_of(rows)], seed, sample_rows=12, bucket_rows=25)
    found = search_covers(table, exchange, Space(0b1111, 3, (0, 1, 2), from_empty=True), silent)
    assert sorted((tuple(members(columns)), d) for columns, d in found) == sorted(minimal(rows, range(3), 3, 1))


@pytest.mark.parametrize("seed", range(60))
def test_the_cheapest_key_is_the_cheapest_of_all_keys(seed):
    rows = random_rows(seed, 30)
    width, costs = len(rows[0]), np.random.default_rng(seed).integers(1, 4, 6)
    (table,), exchange = spread([chunk_of(rows)], seed)

    def cost(key):
        return sum(costs[column] for column in members(key))

    sets = (columns for size in (1, 2, 3) for columns in combinations(range(width), size))
    keys = [column_set(columns) for columns in sets if not errors_of(rows, columns, KEY)]
    found = cheapest_key(table, exchange, Space(2**width - 1, 3), silent, cost)
    assert found == min(keys, key=lambda key: (cost(key), key), default=None)
