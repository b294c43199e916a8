"""How decisions change the groups that they touch: single linkage under constraints (Wagstaff and Cardie, 2000).

The rows of each entity are joined first. Then each row joins the rows of its own group that it is most like, unless
that would join two entities that must stay apart. So without such a conflict whole groups merge, and with one a group
breaks where its rows are least alike.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.engine.batches import Batches, as_one, batch_of
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.packets import Task
from spark_profiler.fuzzy.ragged import Weights, codes_of, cross_join, run_starts, sums, top_k
from spark_profiler.fuzzy.text import Texts

NO_ENTITY = -1
_MOST_SEEDS = 16  # A group's rows are compared with no more of its rows than this, which bounds the work.

Compare = Callable[[Counts, Counts], tuple[Weights, Mask]]
"""It gives the scores of some pairs of units, and whether they meet the rule."""


class Units(NamedTuple):
    """Rows that move together, in the order of their keys.

    A canonical row is a unit, as is a row that a decision names, which has an entity. The other `rows` of a group make
    one unit for each distinct list of values. `filled` counts a unit's fuzzy columns that have a value.
    """

    groups: Counts
    entities: Counts
    is_canonical: Mask
    rows: Counts
    filled: Counts


def settle_units(normalise: Task, scorer: Scorer, apart: Collection[tuple[int, int]], batches: Batches) -> Batches:
    """Take the sorted units of whole clusters, and yield each one's key with its canonical one's, and its scores."""
    if not (normalised := list(normalise(batch for batch in batches if len(batch)))):
        return
    keys, groups, entities, is_canonical, rows, _, texts = as_one(normalised).columns

    def compare(ones: Counts, others: Counts) -> tuple[Weights, Mask]:
        compared = scorer.compare_many(texts.take(ones), texts.take(others))
        return scorer.rule.similarity(compared), scorer.rule.is_met(compared)

    values = (Texts(texts).cell_sizes > 0).reshape(len(texts), -1).sum(axis=1)
    units = Units(codes_of(groups), entities.to_numpy(), as_mask(is_canonical), rows.to_numpy(), values)
    canonical = settle(units, apart, compare)
    compared = scorer.compare_many(texts, texts.take(canonical))
    by_column = map(np.ascontiguousarray, compared.own.T)
    yield batch_of(keys, keys.take(canonical), scorer.rule.similarity(compared), *by_column)


def settle(units: Units, apart: Collection[tuple[int, int]], compare: Compare) -> Counts:
    """Return the position of each unit's canonical unit, so that no two entities that are `apart` have the same."""
    is_seed = units.is_canonical | np.isin(units.entities, list(apart))
    parts = _Parts(units.entities, apart)
    for one, other in zip(*(ends.tolist() for ends in _links(units, is_seed, compare)), strict=True):
        parts.join_if_allowed(one, other)
    return _choose_canonical(units, parts.labels(), is_seed)


def _links(units: Units, is_seed: Mask, compare: Compare) -> tuple[Counts, Counts]:
    """Pair each unit with its canonical unit, and with the other seeds of its group that it matches, best first."""
    seeds = np.flatnonzero(is_seed)
    seeds = seeds[top_k(units.groups[seeds], ~units.is_canonical[seeds], _MOST_SEEDS)]
    members, chosen = cross_join(units.groups, units.groups[seeds])
    seeds = seeds[chosen]
    scores, is_met = compare(members, seeds)
    order = np.lexsort((seeds, members, ~units.is_canonical[seeds], -scores))
    order = order[(is_met | units.is_canonical[seeds])[order]]
    return members[order], seeds[order]


class _Parts:
    """Sets of units. Each knows the entities in it that have a conflict, and their `rivals`."""

    def __init__(self, entities: Counts, apart: Collection[tuple[int, int]]) -> None:
        self._sets = DisjointSet(range(len(entities)))
        first_units: dict[int, int] = {}
        for unit in np.flatnonzero(entities != NO_ENTITY).tolist():
            self._sets.merge(first_units.setdefault(int(entities[unit]), unit), unit)
        self._own: dict[int, set[int]] = defaultdict(set)
        self._rivals: dict[int, set[int]] = defaultdict(set)
        for pair in apart:
            for entity, rival in (pair, pair[::-1]):
                if entity in first_units:
                    self._own[self._sets[first_units[entity]]].add(entity)
                    self._rivals[self._sets[first_units[entity]]].add(rival)

    def join_if_allowed(self, one: int, other: int) -> None:
        roots = self._sets[one], self._sets[other]
        if self._own[roots[0]].isdisjoint(self._rivals[roots[1]]) and self._sets.merge(one, other):
            for entities in (self._own, self._rivals):
                fewer, more = sorted((entities.pop(root, set()) for root in roots), key=len)
                more |= fewer
                entities[self._sets[one]] = more

    def labels(self) -> Counts:
        return np.array([self._sets[unit] for unit in range(len(self._sets))], np.int64)


def _choose_canonical(units: Units, parts: Counts, is_seed: Mask) -> Counts:
    """Prefer a row that has values, and then the canonical row of the group that gave the most rows."""
    _, shares = np.unique(parts * (units.groups.max() + 1) + units.groups, return_inverse=True)
    brought = sums(shares, units.rows)[shares]
    order = np.lexsort((-units.filled, -brought, ~is_seed, ~units.is_canonical, units.filled == 0, parts))
    best = order[run_starts(parts[order])]
    return best[np.searchsorted(parts[best], parts)]
