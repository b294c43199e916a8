"""One column's results from the states of its parts, without the rows. What overflowed gets bounds."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import as_mask, as_text
from spark_profiler.history.formats import Formats, Tried, counted, joined
from spark_profiler.model.results import DISTINCT_ERROR
from spark_profiler.profiling.analyzers.patterns import Pattern, PatternResult
from spark_profiler.profiling.analyzers.values import ValueDistribution, ValueResult
from spark_profiler.profiling.counts import TextCounts
from spark_profiler.profiling.findings import floor_of, ranked_values, with_patterns
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import choose, count_matches, rows_needed
from spark_profiler.profiling.patterns.syntax import is_one_class
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.profiling.settling import Draft, draft
from spark_profiler.profiling.sketches.frequent import LONG_BYTES
from spark_profiler.profiling.sketches.summaries import Summary
from spark_profiler.profiling.state import ColumnState
from spark_profiler.profiling.verification import MAX_LISTED

_RISK = 1e-6


class Open(NamedTuple):
    """A pattern request that the merged state does not settle.

    `tried` has, by part, what its state alone can tell of the `candidates`. `guess` is the result from the sample.
    """

    fresh: list[Candidate]
    candidates: list[Candidate]
    tried: dict[str, Tried]
    guess: PatternResult


class Combined(NamedTuple):
    """`draft` is for a verifying scan to settle. `bounded` does without one, but for the patterns that are `open`."""

    draft: Draft
    bounded: ColumnProfile
    open: list[Open]

    def finished(
        self, plan: ColumnPlan, earlier: Sequence[Sequence[Candidate]], matched: Mapping[str, Sequence[Sequence[Tried]]]
    ) -> tuple[ColumnProfile, list[Formats]]:
        """`matched` has, by part and open request, how its rows matched. It serves where the state cannot tell."""
        results, kept = list(self.bounded.results), []
        for slot, (request, one) in enumerate(zip(plan.asks(Pattern), self.open, strict=False)):
            tried: list[Tried] = []
            for part, from_state in one.tried.items():
                stored = matched[part][slot] if matched.get(part) else ()
                tried += stored if stored and len(from_state.regexes) < len(one.candidates) else [from_state]
            formats = Formats(tuple(earlier[slot]) if earlier else (), tuple(tried))
            place = plan.requests.index(request)
            drafted = results[place]
            assert isinstance(drafted, PatternResult)
            result, formats = counted(drafted, request, one.fresh, formats)
            results[place] = min(result, one.guess, key=partial(_doubt, request))
            kept.append(formats)
        return replace(self.bounded, results=tuple(results)), kept


def combine(
    parts: Mapping[str, ColumnState], plan: ColumnPlan, earlier: Sequence[Sequence[Candidate]]
) -> tuple[ColumnState, Combined]:
    """`earlier` are the candidates that each pattern request had before, if any."""
    total = reduce(partial(ColumnState.merge, plan=plan), parts.values(), ColumnState())
    drafted = draft(total, plan)
    if not (drafted.check and isinstance(summary := total.values, Summary)):
        return total, Combined(drafted, drafted.profile, [])
    results, opened = list(drafted.profile.results), list[Open]()
    for place, (request, result) in enumerate(zip(plan.requests, results, strict=True)):
        if isinstance(request, ValueDistribution) and isinstance(result, ValueResult):
            results[place] = _bounded_values(result, summary, floor_of(request, total.count), plan)
        elif isinstance(request, Pattern) and isinstance(result, PatternResult) and drafted.check.trials:
            fresh = drafted.check.trials[len(opened)].candidates
            candidates = joined(earlier[len(opened)] if earlier else (), fresh)
            tried = {label: _tried(state, candidates) for label, state in parts.items()}
            opened.append(Open(fresh, candidates, tried, _guess(result, request, fresh, summary)))
    return total, Combined(drafted, replace(drafted.profile, results=tuple(results)), opened)


def _doubt(request: Pattern, result: PatternResult) -> float:
    """Patterns that no part has tried count no rows, and leave the coverage short."""
    covered = sum(pattern.count or 0 for pattern in result.patterns)
    return result.count_error + max(0, float(rows_needed(request, covered + (result.uncovered_count or 0))) - covered)


def _bounded_values(result: ValueResult, summary: Summary, floor: int, plan: ColumnPlan) -> ValueResult:
    """The known values that may pass the threshold. Of a long one there is only an outline, so it counts as cut."""
    error, known = summary.frequent.error, summary.frequent.entries
    likely = known.take(known.counts + error > floor)
    whole = likely.take(as_mask(pc.less_equal(pc.binary_length(likely.values), LONG_BYTES)))
    listed = ranked_values(zip(whole.values.to_pylist(), whole.counts.tolist(), strict=True), plan.column.type)
    listed, is_doubtful = listed[:MAX_LISTED], bool(len(likely.counts)) or error > floor
    passing = max(len(likely.counts), 0 if floor else result.distinct_count)
    return replace(result, values=listed, values_cut=passing - len(listed), count_error=error * is_doubtful)


def _tried(state: ColumnState, candidates: Sequence[Candidate]) -> Tried:
    values, known = state.values, list[Candidate]()
    matches = +Counter({0: state.count - state.nulls})
    if values is None or isinstance(values, TextCounts):
        known = list(candidates)
        matches = count_matches(as_text(values.values), values.counts, known)[0] if values else matches
    elif isinstance(values, Summary) and values.alphabets and (likenesses := values.alphabets.likenesses()):
        known = [candidate for candidate in candidates if is_one_class(candidate.regex)]
        matches, _ = count_matches(*likenesses, known)
    return Tried.of((candidate.regex for candidate in known), matches)


def _guess(result: PatternResult, request: Pattern, fresh: Sequence[Candidate], summary: Summary) -> PatternResult:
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
    return replace(with_patterns(result, choose(fresh, +matches, request)), count_error=error)
