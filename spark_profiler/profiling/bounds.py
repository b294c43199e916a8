"""One column's results from the states of its parts, without the rows. What overflowed gets bounds.

The counts of patterns outlive the rows too. Each part of a table remembers how its rows matched the candidates of its
day. A candidate that came later is unknown there. But a pattern only counts the rows that no earlier one matches, so as
long as the old ones stay in front, the error is limited to the rows that those left uncovered.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.engine.arrays import as_mask, as_text
from spark_profiler.model.results import DISTINCT_ERROR
from spark_profiler.profiling.analyzers.patterns import Pattern, PatternResult
from spark_profiler.profiling.analyzers.values import ValueDistribution, ValueResult, ranked_values
from spark_profiler.profiling.counts import TextCounts
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import (
    LINE_END,
    MatchCounts,
    Matches,
    choose,
    count_matches,
    needed_candidates,
    rows_needed,
    write_patterns,
)
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.profiling.provisional import LIST_UNMATCHED_FROM, Provisional, sole_candidate
from spark_profiler.profiling.sketches.frequent import LONG_BYTES
from spark_profiler.profiling.sketches.summaries import Summary
from spark_profiler.profiling.state import ColumnState
from spark_profiler.profiling.verification import MAX_LISTED

_RISK = 1e-6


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


class OpenPatterns(NamedTuple):
    """A pattern request that the merged state does not answer.

    `earlier` candidates were chosen before, and `fresh` ones are those that a profile of all rows would try. `matches`
    has, for each part, what its state alone can tell of them. `estimate` is the result from the sample.
    """

    earlier: Sequence[Candidate]
    fresh: list[Candidate]
    matches: dict[str, MatchCounts]
    estimate: PatternResult

    @property
    def candidates(self) -> list[Candidate]:
        return unique_candidates(self.earlier, self.fresh)

    def is_unknown_in(self, part: str) -> bool:
        """Whether the state of this part cannot tell how its rows match all the candidates."""
        return part in self.matches and len(self.matches[part].regexes) < len(self.candidates)


class BoundedColumn(NamedTuple):
    """A column's results without a verifying scan. They are complete but for the `open_patterns`."""

    profile: ColumnProfile
    open_patterns: list[OpenPatterns]

    def with_patterns(
        self, plan: ColumnPlan, known: Mapping[str, Sequence[PatternState]]
    ) -> tuple[ColumnProfile, list[PatternState]]:
        """Return the complete results, and the pattern states to store.

        `known` has, by part and then by request, how the part's rows matched. It serves where the state cannot tell.
        """
        results, states = list(self.profile.results), []
        for number, (request, patterns) in enumerate(zip(plan.asks(Pattern), self.open_patterns, strict=False)):
            matches: list[MatchCounts] = []
            for part, from_state in patterns.matches.items():
                stored = known[part][number].matches if known.get(part) else ()
                matches += stored if stored and patterns.is_unknown_in(part) else [from_state]
            position = plan.requests.index(request)
            provisional = results[position]
            assert isinstance(provisional, PatternResult)
            before = PatternState(tuple(patterns.earlier), tuple(matches))
            counted, state = count_patterns(provisional, request, patterns.fresh, before)
            results[position] = min(counted, patterns.estimate, key=partial(_uncertainty, request))
            states.append(state)
        return replace(self.profile, results=tuple(results)), states


def bound_column(
    provisional: Provisional,
    total: ColumnState,
    parts: Mapping[str, ColumnState],
    plan: ColumnPlan,
    earlier: Sequence[Sequence[Candidate]] = (),
) -> BoundedColumn:
    """Answer the questions of a provisional result as far as the states can, which merge into `total`.

    `earlier` are the candidates that each pattern request had before, if any.
    """
    (profile, questions), summary = provisional, total.values
    if not (questions and isinstance(summary, Summary)):
        return BoundedColumn(profile, [])
    results, open_patterns = list(profile.results), list[OpenPatterns]()
    for position, (request, result) in enumerate(zip(plan.requests, results, strict=True)):
        if isinstance(request, ValueDistribution) and isinstance(result, ValueResult):
            results[position] = _bound_values(result, summary, request.count_floor(total.count), plan)
        elif isinstance(request, Pattern) and isinstance(result, PatternResult) and questions.patterns:
            number = len(open_patterns)
            before, fresh = earlier[number] if earlier else (), questions.patterns[number].candidates
            if summary.alphabets and (sole := sole_candidate(summary.alphabets, fresh, request)):
                fresh = [sole]  # The states can count it, so no rows need be read again.
            candidates = unique_candidates(before, fresh)
            matches = {part: _matches_in(state, candidates) for part, state in parts.items()}
            open_patterns.append(OpenPatterns(before, fresh, matches, _estimate(result, request, fresh, summary)))
    return BoundedColumn(replace(profile, results=tuple(results)), open_patterns)


def _uncertainty(request: Pattern, result: PatternResult) -> float:
    """Patterns that no part has tried count no rows, and leave the coverage short."""
    covered = sum(pattern.count or 0 for pattern in result.patterns)
    return result.count_error + max(0, float(rows_needed(request, covered + (result.uncovered_count or 0))) - covered)


def _bound_values(result: ValueResult, summary: Summary, floor: int, plan: ColumnPlan) -> ValueResult:
    """List the known values that may pass the threshold. A long one has only an outline, so it counts as cut."""
    error, known = summary.frequent.error, summary.frequent.entries
    likely = known.take(known.counts + error > floor)
    whole = likely.take(as_mask(pc.less_equal(pc.binary_length(likely.values), LONG_BYTES)))
    listed = ranked_values(zip(whole.values.to_pylist(), whole.counts.tolist(), strict=True), plan.column.type)
    listed, is_uncertain = listed[:MAX_LISTED], bool(len(likely.counts)) or error > floor
    passing = max(len(likely.counts), 0 if floor else result.distinct_count)
    return replace(result, values=listed, values_cut=passing - len(listed), count_error=error if is_uncertain else 0)


def _matches_in(state: ColumnState, candidates: Sequence[Candidate]) -> MatchCounts:
    values, known = state.values, list[Candidate]()
    matches = +Counter({0: state.count - state.nulls})
    if values is None or isinstance(values, TextCounts):
        known = list(candidates)
        matches = count_matches(as_text(values.values), values.counts, known)[0] if values else matches
    elif isinstance(values, Summary) and values.alphabets and values.alphabets.cells is not None:
        known = [candidate for candidate in candidates if values.alphabets.decides(candidate.regex)]
        matches = values.alphabets.matches(known)
    return MatchCounts.of((candidate.regex for candidate in known), matches)


def _estimate(result: PatternResult, request: Pattern, fresh: Sequence[Candidate], summary: Summary) -> PatternResult:
    """The sample is of distinct values, so it bounds the counts (Hoeffding) only as far as values do not repeat."""
    assert summary.sample
    sample, rows = summary.sample.entries, result.uncovered_count or 0
    size = len(sample.counts)
    found, _ = count_matches(as_text(sample.values), np.ones(size, np.int64), fresh)
    matches = Counter({bits: count * rows // size for bits, count in found.items()})
    matches[found.most_common(1)[0][0]] += rows - matches.total()
    long = pc.sum(pc.greater(pc.binary_length(sample.values), LONG_BYTES)).as_py() / size
    repeats = max(0, rows - summary.distinct.count() * (1 - DISTINCT_ERROR))
    error = min(rows, math.ceil(rows * (math.sqrt(math.log(2 / _RISK) / (2 * size)) + long) + repeats))
    return replace(result.with_patterns(choose(fresh, +matches, request)), count_error=error)
