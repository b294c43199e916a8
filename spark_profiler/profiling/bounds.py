"""One column's results from the states of its parts, without the rows. What overflowed gets bounds."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import as_mask, as_text
from spark_profiler.model.results import DISTINCT_ERROR
from spark_profiler.profiling.analyzers.patterns import Pattern, PatternResult
from spark_profiler.profiling.analyzers.values import ValueDistribution, ValueResult, ranked_values
from spark_profiler.profiling.counts import TextCounts
from spark_profiler.profiling.pattern_states import MatchCounts, PatternState, count_patterns, unique_candidates
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import choose, count_matches, rows_needed
from spark_profiler.profiling.patterns.syntax import is_one_class
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.profiling.provisional import Provisional
from spark_profiler.profiling.sketches.frequent import LONG_BYTES
from spark_profiler.profiling.sketches.summaries import Summary
from spark_profiler.profiling.state import ColumnState
from spark_profiler.profiling.verification import MAX_LISTED

_RISK = 1e-6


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
    elif isinstance(values, Summary) and values.alphabets and (examples := values.alphabets.examples()):
        known = [candidate for candidate in candidates if is_one_class(candidate.regex)]
        matches, _ = count_matches(*examples, known)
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
