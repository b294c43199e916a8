"""Which dependencies are worth counting, judged on a sample. Their evidence then comes from all rows.

Unlike a search for dependencies, this wants those whose determinant repeats and tells more than a guess would.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts, as_mask
from spark_profiler.engine.batches import Batches, batch_of, serialise
from spark_profiler.fuzzy.rows import firsts, ranked

MOST_NOISE = 0.2

_LEAST_REPEATS, _DETERMINANTS, _GLANCE = 8, 4, 2000
_LISTED_SHARE = 0.5


class Rule(NamedTuple):
    """A dependency among positions of columns."""

    determinant: tuple[int, ...]
    dependent: int


class Nominees(NamedTuple):
    """`repeating` are the columns whose values mostly do."""

    rules: list[Rule]
    repeating: list[int]


def nominated(determinants: Sequence[int], dependents: Sequence[int], max_size: int, batches: Batches) -> Batches:
    """From all rows of the sample, with a hash or NULL for each cell. Columns are named by their positions."""
    if held := list(batches):
        table = pa.Table.from_batches(held)
        codes = {int(name): _codes(table[name].combine_chunks()) for name in table.column_names}
        yield batch_of(pa.array([serialise(nominate(codes, determinants, dependents, max_size))]))


def _codes(hashes: pa.Array) -> Counts:
    return np.where(as_mask(hashes.is_valid()), ranked(hashes.fill_null(0).to_numpy())[1], -1)


def nominate(
    codes: dict[int, Counts], determinants: Sequence[int], dependents: Sequence[int], max_size: int
) -> Nominees:
    """Codes number each column's values from 0. A missing one is -1."""
    found: dict[int, list[tuple[float, Rule]]] = {dependent: [] for dependent in dependents}
    for size in range(1, max_size + 1):
        settled = {y: [rule.determinant for _, rule in rules] for y, rules in found.items()}
        for determinant in combinations(determinants, size):
            rows, groups = _repeating([codes[column] for column in determinant])
            for dependent in dependents if len(rows) > _LEAST_REPEATS else ():
                if dependent not in determinant and not any(set(one) < set(determinant) for one in settled[dependent]):
                    # Most pairs are far from it, which the first groups show.
                    is_hopeless = (
                        len(rows) > 4 * _GLANCE and _noise(groups[:_GLANCE], codes[dependent][rows[:_GLANCE]])[0] > 0.6
                    )
                    if not is_hopeless and (worth := _worth(groups, codes[dependent][rows])):
                        found[dependent].append((-worth, Rule(determinant, dependent)))
    rules = [rule for ranked_rules in found.values() for _, rule in sorted(ranked_rules)[:_DETERMINANTS]]
    return Nominees(rules, [column for column, own in codes.items() if _repeats_mostly(own[own >= 0])])


def _repeats_mostly(codes: Counts) -> bool:
    return len(codes) > 0 and float(np.mean(np.bincount(codes)[codes] > 1)) >= _LISTED_SHARE


def _repeating(columns: Sequence[Counts]) -> tuple[Counts, Counts]:
    """The rows that share their values with another, in the order of their groups."""
    rows = np.flatnonzero(np.min(columns, axis=0) >= 0)
    groups = np.zeros(len(rows), np.int64)
    for column in columns:
        groups = ranked(groups << 32 | column[rows])[1]
    kept = np.flatnonzero(np.bincount(groups)[groups] > 1)
    kept = kept[np.argsort(groups[kept], kind="stable")]
    return rows[kept], groups[kept]


def _noise(groups: Counts, values: Counts) -> tuple[float, int]:
    """Of the rows after the first of each group: the share that differ from its commonest value, and their number."""
    pairs = np.sort(groups[values >= 0] << 32 | values[values >= 0])
    starts = np.flatnonzero(firsts(pairs))
    counts, leaders = np.diff(starts, append=len(pairs)), np.flatnonzero(firsts(pairs[starts] >> 32))
    repeats = len(pairs) - len(leaders)
    return ((len(pairs) - np.maximum.reduceat(counts, leaders).sum()) / repeats if repeats else 0), repeats


def _worth(groups: Counts, values: Counts) -> float:
    noise, repeats = _noise(groups, values)
    if repeats < _LEAST_REPEATS or noise > MOST_NOISE:
        return 0
    guessing = 1 - np.bincount(values[values >= 0]).max() / (values >= 0).sum()
    return repeats * (1 - noise / guessing) ** 4 if guessing > 2 * noise else 0
