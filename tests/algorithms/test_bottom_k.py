"""A sample's draw, without Spark."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import chisquare, hypergeom

from spark_profiler.engine.batches import batch_of
from spark_profiler.engine.hashing import hash_words
from spark_profiler.transforms.bottom_k import draw_keys, pack_by_bucket, range_around


def winners(values, wanted, seed, tasks=1, buckets=1):
    """How many rows of each value are drawn."""
    hashes = hash_words(values + (seed << 32)).view(np.int64)
    blocks = [
        block for part in np.array_split(hashes, tasks) for block in pack_by_bucket(buckets, iter([batch_of(part)]))
    ]
    ordered = pa.Table.from_batches(blocks).sort_by("0").to_batches()
    sort_keys = pa.Table.from_batches(draw_keys(range_around(wanted, len(values)), iter(ordered))).sort_by("2")
    _, owners, numbers, weights, has_duplicates = (column.to_numpy() for column in sort_keys.columns)
    last = numbers[np.cumsum(weights).tolist().index(wanted)]
    shares = Counter()
    for owner, weight in zip(
        owners[has_duplicates & (numbers <= last)], weights[has_duplicates & (numbers <= last)], strict=True
    ):
        shares[owner] += weight
    return {
        value: shares[own] or 1
        for value, own in zip(values.tolist(), hashes, strict=True)
        if own <= last or shares[own]
    }


@pytest.mark.parametrize("wanted", [1, 40, 2500, 5000])
def test_exactly_n_rows_win_under_any_partitioning(wanted):
    random = np.random.default_rng(wanted)
    values = np.concatenate([np.arange(3000), random.integers(0, 50, 2000)])
    found = winners(values, wanted, 7)
    assert sum(found.values()) == wanted
    assert all(count <= np.sum(values == value) for value, count in found.items())
    assert winners(random.permutation(values), wanted, 7, tasks=5, buckets=3) == found


def test_every_row_has_the_same_chance_and_copies_are_drawn_independently():
    values = np.concatenate([np.arange(1, 31), np.zeros(10, np.int64)])
    samples = [winners(values, 10, seed) for seed in range(1000)]
    totals = [sum(sample.get(value, 0) for sample in samples) for value in range(31)]
    assert chisquare(totals, [2500] + [250] * 30).pvalue > 0.001
    copies = np.bincount([min(sample.get(0, 0), 5) for sample in samples])
    expected = [*hypergeom.pmf(range(5), 40, 10, 10), hypergeom.sf(4, 40, 10, 10)]
    assert chisquare(copies, 1000 * np.array(expected)).pvalue > 0.001


def test_the_buckets_of_a_trillion_rows_give_the_same_sample_in_full_blocks():
    buckets, values = 10**12 // 2_000_000, np.concatenate([np.arange(900), np.zeros(100, np.int64)])
    assert winners(values, 300, 7, tasks=2, buckets=buckets) == winners(values, 300, 7)
    hashes = hash_words(np.arange(4_000_000)).view(np.int64)
    blocks = pack_by_bucket(buckets, map(batch_of, np.array_split(hashes, 400)))
    assert sum(batch.num_rows for batch in blocks) <= buckets
