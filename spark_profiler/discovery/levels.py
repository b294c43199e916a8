"""The minimal candidates that reach a strength, found level by level (as TANE does; Huhtala et al., 1999)."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from spark_profiler.discovery.chunks import Chunk
from spark_profiler.discovery.column_sets import ColumnSet, members
from spark_profiler.discovery.partitions import Candidate, Candidates, count_errors, partitions_of
from spark_profiler.discovery.spaces import Space, Step, allowed_errors, refuse_many
from spark_profiler.discovery.tables import Exchange, Table
from spark_profiler.discovery.verification import each_candidate, measure

RISK = 1e-6
"""The greatest chance that pruning by a sample costs a search any result."""

_PILOT_ROWS, _BATCH = 2000, 100_000

Level = dict[ColumnSet, int]
"""For each determinant, the bits of the positions in `Space.dependents` that no subset has decided."""


def search_levels(
    table: Table, exchange: Exchange, space: Space, strength: float, exact: bool, step: Step
) -> dict[Candidate, int]:
    """The results, with their errors. If `exact`, a sample prunes only what it disproves."""
    allowed = allowed_errors(table.rows, strength)
    samples = [table.sample]
    if table.sample.rows > 4 * _PILOT_ROWS:
        samples.insert(0, table.sample.take(np.arange(_PILOT_ROWS)))
    risk = 0 if exact else RISK / len(samples) / max(space.size, 1)
    position = {dependent: place for place, dependent in enumerate(space.dependents)}
    found: dict[Candidate, int] = {}
    for level in _levels(space, step):
        title = f"Level {next(iter(level)).bit_count()}: {sum(map(int.bit_count, level.values())):,} candidates"
        errors: dict[Candidate, int] = {}
        for candidates in _batches(level, space):
            for sample in samples:
                most = allowed if sample.rows == table.rows else most_errors(sample.rows, table.rows, allowed, risk)
                kept = _with_few_errors(sample, table, candidates, most, step, title)
                candidates = _by_determinant(kept)
            errors |= kept
            refuse_many(len(found) + len(errors))
        if errors and not table.is_whole:
            step(f"{title}, verifying {len(errors):,}")
            errors = measure(table, exchange, _by_determinant(errors)).errors
        for (determinant, dependent), count in errors.items():
            if count <= allowed:
                found[determinant, dependent] = count
                level[determinant] &= ~(1 << position[dependent])
    return found


def every_candidate(space: Space, step: Step) -> Iterator[Candidate]:
    for level in _levels(space, step):
        for candidates in _batches(level, space):
            yield from each_candidate(candidates)


@lru_cache(maxsize=1024)
def most_errors(drawn: int, rows: int, allowed: int, risk: float) -> int:
    """The most errors that a sample may show of a candidate that has at most `allowed` in the table.

    Removing the table's bad rows repairs the sample too, so its errors are at most the bad rows that were drawn.
    Chernoff's bound on those holds without replacement as well (Hoeffding, 1963).
    """
    fraction = allowed / rows
    if not (risk and 0 < fraction < 1 and drawn > 1):
        return allowed
    seen = np.arange(math.floor(fraction * drawn) + 1, drawn) / drawn
    divergence = seen * np.log(seen / fraction) + (1 - seen) * np.log((1 - seen) / (1 - fraction))
    return min(allowed, math.floor(fraction * drawn) + int((drawn * divergence < -math.log(risk)).sum()))


def _with_few_errors(
    sample: Chunk, table: Table, candidates: Candidates, most: int, step: Step, title: str
) -> dict[Candidate, int]:
    kept = {}
    for determinant, groups in partitions_of(sample, candidates, table.order):
        step(title)
        dependents = candidates[determinant]
        for dependent, count in zip(dependents, count_errors(sample, groups, dependents), strict=True):
            if count <= most:
                kept[determinant, dependent] = count
    return kept


def _levels(space: Space, step: Step) -> Iterator[Level]:
    """The caller clears the bits of what it finds in each level, and so prunes the next."""
    without = {dependent: ~(1 << place) for place, dependent in enumerate(space.dependents)}
    level = {space.named: (1 << len(space.dependents)) - 1}
    if space.named or space.from_empty:
        yield level
    for size in range(1, space.most + 1):
        below, level = level, {}
        for determinant, undecided in below.items():
            step(f"Level {space.named.bit_count() + size}")
            added = determinant & space.free
            for column in members(space.free >> added.bit_length() << added.bit_length() if undecided else 0):
                larger, remaining = determinant | 1 << column, undecided & without.get(column, -1)
                for other in members(added):
                    remaining &= below.get(larger ^ 1 << other, 0)
                if remaining:
                    level[larger] = remaining
        if not level:
            return
        yield level


def _batches(level: Level, space: Space) -> Iterator[Candidates]:
    items = iter(level.items())
    while batch := list(islice(items, _BATCH // len(space.dependents) + 1)):
        yield {columns: [space.dependents[place] for place in members(bits)] for columns, bits in batch}


def _by_determinant(candidates: dict[Candidate, int]) -> Candidates:
    gathered = defaultdict(list)
    for determinant, dependent in candidates:
        gathered[determinant].append(dependent)
    return gathered
