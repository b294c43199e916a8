"""Which words of a value go to which domain of a composite, given the runs of words that each domain knows."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    length: int
    part: int


def parts_of_words(words: int, parts: int, known: Iterable[Span]) -> list[int]:
    """Each word's part. A part's words are next to each other, and no word is left out."""
    owners = [-1] * words

    def out_of_place(run: Span) -> float:
        return abs((run.start + run.length / 2) / words - (run.part + 0.5) / parts)

    for run in sorted(known, key=lambda run: (-run.length, out_of_place(run), run)):
        span = slice(run.start, run.start + run.length)
        if run.part not in owners and set(owners[span]) == {-1}:
            owners[span] = [run.part] * run.length
    taken = [part for part in owners if part >= 0]
    is_in_order = taken == sorted(taken)

    gaps = [list(gap) for is_free, gap in groupby(range(words), key=lambda position: owners[position] < 0) if is_free]
    for gap in gaps:
        before = owners[gap[0] - 1] if gap[0] else -1
        after = owners[gap[-1] + 1] if gap[-1] + 1 < words else parts
        free = [part for part in (range(before + 1, after) if is_in_order else range(parts)) if part not in owners]
        free = free or [before if before >= 0 else after]
        for number, position in enumerate(gap):
            owners[position] = free[min(number, len(free) - 1)]
    return owners
