"""Provisional results: what an overflowed column asks of the verifying scan, and how the answers complete them."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import as_text
from spark_profiler.engine.sort_keys import decode_bytes
from spark_profiler.model.columns import ColumnType
from spark_profiler.model.results import PatternCount
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.patterns import Pattern, PatternResult, as_examples
from spark_profiler.profiling.analyzers.statistics import Quantile, Statistics, StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueDistribution, ValueResult, ranked_values
from spark_profiler.profiling.patterns.inference import Candidate, infer
from spark_profiler.profiling.patterns.matching import (
    LINE_END,
    Matches,
    choose,
    count_matches,
    extend,
    rows_needed,
    unmatched_rows,
)
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.profiling.sketches.alphabets import Alphabets
from spark_profiler.profiling.sketches.frequent import LONG_BYTES
from spark_profiler.profiling.sketches.quantiles import rank_of
from spark_profiler.profiling.sketches.shapes import DigitShapes
from spark_profiler.profiling.sketches.summaries import Summary
from spark_profiler.profiling.state import ColumnState
from spark_profiler.profiling.verification import (
    MAX_LISTED,
    MAX_LISTED_BYTES,
    Answers,
    Measure,
    PatternQuestion,
    Questions,
    RankInterval,
    as_answer,
)

_SPARE_PATTERNS = 2
LIST_UNMATCHED_FROM = 99  # From this coverage on, the formats that count are too rare for a sample to show.


class Provisional(NamedTuple):
    """A column's results, one for each request. If there are `questions`, `finalise` must complete them."""

    profile: ColumnProfile
    questions: Questions | None


def provisional_result(state: ColumnState, plan: ColumnPlan, is_final: bool = False) -> Provisional:
    """Unless it `is_final`, it also asks for matches that only a later merge of the state could need."""
    profile, summary = _finish_requests(state, plan), state.values
    if not isinstance(summary, Summary):
        return Provisional(profile, None)
    questions = _questions_about(summary, state, plan)
    if answers := _matches_without_scan(summary, questions, plan, is_final):
        only_patterns = Questions(questions.count, questions.checksum, patterns=questions.patterns)
        profile = finalise(profile, plan, only_patterns, answers)
        questions = replace(questions, patterns=())
    return Provisional(profile, questions.unless_empty())


def _matches_without_scan(summary: Summary, questions: Questions, plan: ColumnPlan, is_final: bool) -> Answers | None:
    """Return what the verifying scan would say of the candidate patterns, if the first scan already knows enough."""
    answers = {}
    for number, (request, question) in enumerate(zip(plan.asks(Pattern), questions.patterns, strict=False)):
        matches = _known_matches(summary.shapes, question, request) or _known_matches(
            summary.alphabets, question, request
        )
        if not matches and is_final and summary.alphabets:
            matches = _matches_that_count(summary.alphabets, question.candidates, request)
        if not matches:
            return None
        answers[int(Measure.MATCHES), number] = as_answer(matches)
    return answers


def _known_matches(
    sketch: DigitShapes | Alphabets | None, question: PatternQuestion, request: Pattern
) -> Matches | None:
    """Count the first candidates that the sketch decides. If those meet the coverage, the later ones go unused."""
    if not (sketch and (candidates := list(takewhile(lambda one: sketch.decides(one.regex), question.candidates)))):
        return None
    matches = sketch.matches(candidates)
    return matches if matches.total() - unmatched_rows(matches) >= rows_needed(request, matches.total()) else None


def _matches_that_count(alphabets: Alphabets, candidates: Sequence[Candidate], request: Pattern) -> Matches | None:
    """Count only the `sole_candidate`, under the bit that it has among all."""
    if not (sole := sole_candidate(alphabets, candidates, request)):
        return None
    matches, position = alphabets.matches([sole]), candidates.index(sole)
    return Counter({(bits & ~LINE_END) << position | bits & LINE_END: rows for bits, rows in matches.items()})


def sole_candidate(alphabets: Alphabets, candidates: Sequence[Candidate], request: Pattern) -> Candidate | None:
    """Return the first class that reaches the coverage by itself, if it is sure to be the only pattern.

    Free text often has narrower candidates before that class. `needed_candidates` drops those in its favour, unless
    they name a tag, have half of the rows, or reach the coverage together. Bounds on their rows can rule that out.
    """
    for position, candidate in enumerate(candidates):
        if not (position and alphabets.decides(candidate.regex)):
            continue
        matches, earlier = alphabets.matches([candidate]), candidates[:position]
        half, needed = Fraction(matches.total(), 2), rows_needed(request, matches.total())
        if matches.total() - unmatched_rows(matches) < max(half, needed):
            continue
        are_minor = all(not one.tags and alphabets.most_matching([one]) < half for one in earlier)
        return candidate if are_minor and alphabets.most_matching(earlier) < needed else None
    return None


def _probabilities(plan: ColumnPlan) -> list[float]:
    return sorted({probability for request in plan.asks(Statistics) for probability in request.quantiles})


def _questions_about(summary: Summary, state: ColumnState, plan: ColumnPlan) -> Questions:
    questions = _ask_for_values(summary, state, plan)
    return replace(questions, intervals=_ask_for_quantiles(summary, plan), patterns=_ask_for_patterns(summary, plan))


def _ask_for_values(summary: Summary, state: ColumnState, plan: ColumnPlan) -> Questions:
    """Ask for the counts of the values that may be listed, or of all values if the summary cannot tell which."""
    nothing = Questions(state.count, summary.checksum)
    floors = tuple(request.count_floor(state.count) for request in plan.asks(ValueDistribution))
    if not floors:
        return nothing
    candidates = summary.frequent.candidates(min(floors))
    if candidates is None:
        most = (state.count - state.nulls) // (min(floors) + 1)
        size = most * summary.longest
    else:
        sizes = pc.binary_length(candidates.values).to_numpy()
        most, size = len(sizes), np.where(sizes > LONG_BYTES, summary.longest, sizes).sum()
    if not (plan.exact or most):
        return nothing
    hashes = None if plan.exact or candidates is None else candidates.hashes
    return replace(nothing, floors=floors, hashes=hashes, may_be_cut=bool(most > MAX_LISTED or size > MAX_LISTED_BYTES))


def _ask_for_quantiles(summary: Summary, plan: ColumnPlan) -> tuple[RankInterval, ...]:
    sketch = summary.quantiles
    if not (plan.exact and sketch and sketch.error):
        return ()
    count = sum(int(run.counts.sum()) for run in sketch.runs)
    ranks = [rank_of(probability, count) for probability in _probabilities(plan)]
    size = min(2 * sketch.error + 2, 2 * summary.distinct.count())
    return tuple(RankInterval(rank, sketch.at_ranks([rank - sketch.error, rank]), size) for rank in ranks)


def _ask_for_patterns(summary: Summary, plan: ColumnPlan) -> tuple[PatternQuestion, ...]:
    if not summary.sample:
        return ()
    entries, weights = summary.sample.weighted(summary.frequent)
    examples = as_examples(entries.values, entries.counts, weights)
    return tuple(
        PatternQuestion(infer(examples, request, _SPARE_PATTERNS, plan.masked), request.coverage >= LIST_UNMATCHED_FROM)
        for request in plan.asks(Pattern)
    )


def finalise(profile: ColumnProfile, plan: ColumnPlan, questions: Questions, answers: Answers) -> ColumnProfile:
    """Put the verifying scan's exact counts into the provisional results."""
    column, results = plan.column.type, []
    for request, result in zip(plan.requests, profile.results, strict=True):
        if isinstance(request, ValueDistribution) and isinstance(result, ValueResult) and questions.floors:
            result = finalise_values(result, request.count_floor(questions.count), questions, answers, column)
        elif isinstance(result, StatisticsResult) and questions.intervals:
            keys = [next(iter(answers[Measure.INTERVAL, number])) for number in range(len(questions.intervals))]
            exact = dict(zip(_probabilities(plan), decode_bytes(keys, column), strict=True))
            quantiles = tuple(Quantile(q.probability, exact[q.probability]) for q in result.quantiles)
            result = replace(result, quantiles=quantiles, quantile_error=0.0)
        elif isinstance(request, Pattern) and isinstance(result, PatternResult) and questions.patterns:
            number = plan.asks(Pattern).index(request)
            patterns = _finalise_patterns(request, questions.patterns[number], number, answers, plan.masked)
            result = result.with_patterns(patterns)
        results.append(result)
    return replace(profile, results=tuple(results))


def finalise_values(
    result: ValueResult, floor: int, questions: Questions, answers: Answers, column: ColumnType
) -> ValueResult:
    above = answers.get((Measure.ABOVE_FLOOR, 0), {})
    listed = ranked_values((item for item in answers.get((Measure.VALUES, 0), {}).items() if item[1] > floor), column)
    result = replace(result, values=listed, values_cut=above.get(b"%d" % floor, 0) - len(listed))
    if questions.hashes is not None:  # Only the candidates were counted.
        return result
    return replace(result, distinct_count=above.get(b"0", 0), distinct_error=0.0)


def _finalise_patterns(
    request: Pattern, question: PatternQuestion, number: int, answers: Answers, masked: bool
) -> tuple[PatternCount, ...]:
    matches = Counter({int(bits, 16): count for bits, count in answers[Measure.MATCHES, number].items()})
    candidates, unmatched_values = question.candidates, answers.get((Measure.UNMATCHED, number), {})
    unmatched = unmatched_rows(matches)
    missing = rows_needed(request, matches.total()) - (matches.total() - unmatched)
    room = request.max_patterns - len(candidates)
    if missing > 0 and room and sum(unmatched_values.values()) == unmatched:
        # Every value that the candidates miss is at hand, so patterns for those need no further scan.
        values, counts = pa.array(list(unmatched_values), pa.large_binary()), np.array(list(unmatched_values.values()))
        coverage = min(100, max(1, math.ceil(100 * missing / unmatched)))
        extra = infer(
            as_examples(values, counts), replace(request, coverage=coverage, max_patterns=room), masked=masked
        )
        found, _ = count_matches(as_text(values), counts, extra)
        matches = extend(matches, len(candidates), found, len(extra))
        return choose([*candidates, *extra], matches, request, keep_all=True)
    return choose(candidates, matches, request)


def _finish_requests(state: ColumnState, plan: ColumnPlan) -> ColumnProfile:
    """Return one result for each request. After an overflow, the verifying scan must still complete some."""
    metrics, results = state.metrics(plan), []
    for request in plan.requests:
        reason = plan.why_skipped(request)
        result = Skipped(request.title, reason) if reason else request.finish(state, metrics, plan)
        results.append(replace(result, request_id=request.id))
    return ColumnProfile(plan.column, state.count, tuple(results))
