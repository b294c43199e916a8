"""Agglomerative clustering of scored pairs by average linkage. The best pairs merge first, and a low mean stops it.

It works in rounds, so that Spark can do the first rounds of a large graph with the same result.
"""

from typing import NamedTuple

import numpy as np

from spark_profiler.engine.arrays import Counts
from spark_profiler.fuzzy.ragged import run_starts, running_sums

SCALE = 1_000_000
"""Similarities are whole millionths here, which add up alike in any order."""

MEAN_SLACK, PAIR_SLACK = 0.1, 0.3
"""How far below the threshold two clusters' mean may be, and how far below it a pair still counts towards a mean."""

MAX_CLUSTER_SIZE = 20_000
"""Clusters stop growing at this size, so that one always fits in a task."""

# Means are ranked in hundredths, and ties go by a scramble of the ids. In a strict order a chain of pairs might
# merge only one of them in each round.
RANK_STEP, TIE_FACTOR, TIE_MODULUS = SCALE // 100, 48_271, 2_147_483_647


class Edges(NamedTuple):
    """Edges between clusters, with `one` < `other`.

    Each sums the similarities of its `pairs`, of which some are `links`.
    """

    one: Counts
    other: Counts
    total: Counts
    pairs: Counts
    links: Counts

    def take(self, positions: Counts) -> "Edges":
        return Edges(*(field[positions] for field in self))


def least_mean(threshold: float) -> int:
    return round((threshold - MEAN_SLACK) * SCALE)


def link(edges: Edges, ids: Counts, sizes: Counts, threshold: float, most: int = MAX_CLUSTER_SIZE) -> Counts:
    """Merge clusters that are numbered in the order of their `ids`, and return each one's final cluster."""
    labels, sizes = np.arange(len(ids)), sizes.copy()
    while True:
        means = edges.total // edges.pairs
        may_merge = (
            (edges.links > 0) & (means >= least_mean(threshold)) & (sizes[edges.one] + sizes[edges.other] <= most)
        )
        if not may_merge.any():
            break
        movers, targets = _choose_merges(edges.take(np.flatnonzero(may_merge)), means[may_merge], ids, sizes, most)
        labels[movers] = targets
        np.add.at(sizes, targets, sizes[movers])
        edges = _contract(edges, labels)
    while (labels != labels[labels]).any():
        labels = labels[labels]
    return labels


def _choose_merges(edges: Edges, means: Counts, ids: Counts, sizes: Counts, most: int) -> tuple[Counts, Counts]:
    """Merge two clusters that are each other's best, and those whose best is one of the two, while they fit."""
    ties = (ids[edges.one] % TIE_MODULUS * TIE_FACTOR ^ ids[edges.other]) % TIE_MODULUS * TIE_FACTOR % TIE_MODULUS
    order = np.lexsort((edges.other, edges.one, ties, means // RANK_STEP))
    ends = np.column_stack([edges.one[order], edges.other[order]])
    nodes, compact = np.unique(ends, return_inverse=True)
    compact, best = compact.reshape(-1, 2), np.zeros(len(nodes), np.int64)
    np.maximum.at(best, compact.ravel(), np.repeat(np.arange(len(ends)), 2))
    own = np.arange(len(nodes))
    parent = compact[best].sum(axis=1) - own
    second, merging = parent[parent], np.flatnonzero(parent[parent[parent]] == parent)
    target = np.minimum(parent, second)
    merging = merging[np.lexsort((second[merging] != merging, target[merging]))]
    merging = merging[(running_sums(target[merging], sizes[nodes[merging]]) <= most) & (target[merging] != merging)]
    return nodes[merging], nodes[target[merging]]


def _contract(edges: Edges, labels: Counts) -> Edges:
    one, other = labels[edges.one], labels[edges.other]
    is_linked = np.zeros(len(labels), bool)
    is_live = (one != other) & (edges.links > 0)
    is_linked[one[is_live]] = is_linked[other[is_live]] = True
    kept = np.flatnonzero((one != other) & is_linked[one] & is_linked[other])
    keys = np.minimum(one, other)[kept] * len(labels) + np.maximum(one, other)[kept]
    order = np.argsort(keys)
    starts = np.flatnonzero(run_starts(keys[order]))
    sums = (np.add.reduceat(field[kept[order]], starts) for field in edges[2:])
    return Edges(*np.divmod(keys[order[starts]], len(labels)), *sums)
