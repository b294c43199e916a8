"""Pattern counts that outlive the rows, for columns with too many values to keep.

Each part of a table remembers how its rows matched the candidates of its day. A candidate that came later is unknown
there. But a pattern only counts the rows that no earlier one matches, so as long as the old ones stay in front, the
error is limited to the rows that those left uncovered.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.profiling.analyzers.patterns import Pattern, PatternResult
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import LINE_END, Matches, needed_candidates, write_patterns
from spark_profiler.profiling.provisional import LIST_UNMATCHED_FROM


class MatchCounts(Struct, frozen=True, array_like=True):
    """The numbers of some rows by the `regexes` that they match. The keys are the bits of `Matches`, in hexadecimal."""

    regexes: tuple[str, ...]
    rows: dict[str, int]

    @classmethod
    def of(cls, regexes: Iterable[str], matches: Matches) -> Self:
        return cls(tuple(regexes), {f"{bits:x}": rows for bits, rows in matches.items()})

    def on(self, regexes: Sequence[str]) -> tuple[Matches, int]:
        """Return the matches of these regexes, and the bits of those that were not tried."""
        bits = {2 << place: 2 << self.regexes.index(r) for place, r in enumerate(regexes) if r in self.regexes}
        matches: Matches = Counter()
        for key, rows in self.rows.items():
            own = int(key, 16)
            matches[own & LINE_END | sum(bit for bit, its in bits.items() if own & its)] += rows
        return matches, (2 << len(regexes)) - 2 - sum(bits)


class PatternState(Struct, frozen=True, array_like=True):
    """What is known for one pattern request: the candidates last `chosen`, and how all parts matched.

    Like `MatchCounts`, it is stored as an array, so a new field goes last and has a default.
    """

    chosen: tuple[Candidate, ...] = ()
    matches: tuple[MatchCounts, ...] = ()


def unique_candidates(*lists: Iterable[Candidate]) -> list[Candidate]:
    return list({candidate.regex: candidate for some in lists for candidate in some}.values())


def earlier_candidates(parts: Iterable[Sequence[PatternState]]) -> list[list[Candidate]]:
    """Return for each pattern request the candidates that some part of a column has chosen."""
    by_request = zip(*filter(None, parts), strict=False)
    return [unique_candidates(*(state.chosen for state in states)) for states in by_request]


def count_patterns(
    result: PatternResult, request: Pattern, fresh: Sequence[Candidate], known: PatternState
) -> tuple[PatternResult, PatternState]:
    """Complete a provisional result. `fresh` are the candidates that a profile of all rows would try."""
    every = unique_candidates(known.chosen, fresh)
    is_carried = any(part.on([one.regex for one in fresh])[1] for part in known.matches)
    candidates = every if is_carried else list(fresh)
    parts = [part.on([one.regex for one in candidates]) for part in known.matches]
    matches: Matches = Counter()
    for own, unknown in parts:
        for bits, rows in own.items():
            # After a sure match the unknown count as matching, which gets them their guards.
            matches[bits | unknown & -_first_candidate(bits) if bits > LINE_END else bits] += rows
    chosen = needed_candidates(candidates, matches, request, keep_all=is_carried)
    error = 0
    for own, unknown in parts:
        uncertain = unknown & max(accumulate([0, *chosen], lambda _, bit: 2 * bit - 1))
        error += sum(rows for bits, rows in own.items() if uncertain & (_first_candidate(bits & sum(chosen)) - 1))
    counted = result.with_patterns(write_patterns(chosen, matches))
    # With the rows at hand, a profile would have found further patterns among the unmatched values.
    is_short = request.coverage >= LIST_UNMATCHED_FROM and 100 * counted.coverage < request.coverage
    counted = replace(counted, count_error=error, carried=is_carried or is_short)
    return counted, PatternState(tuple(chosen.values()), _keep_only(known.matches, [one.regex for one in every]))


def _first_candidate(bits: int) -> int:
    """Return the lowest bit of a candidate, or 0."""
    return (bits & ~LINE_END) & -(bits & ~LINE_END)


def _keep_only(parts: Iterable[MatchCounts], regexes: Sequence[str]) -> tuple[MatchCounts, ...]:
    """Drop the candidates that are out of use, so that what is kept does not grow with the parts."""
    alike: dict[tuple[str, ...], Matches] = {}
    for part in parts:
        own = tuple(regex for regex in regexes if regex in part.regexes)
        alike[own] = alike.get(own, Counter()) + part.on(own)[0]
    return tuple(MatchCounts.of(own, matches) for own, matches in alike.items())
