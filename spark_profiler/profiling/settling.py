"""What an overflowed column asks of the verifying scan, and how the answers complete its results."""

import math
from collections import Counter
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
from spark_profiler.profiling.analyzers.patterns import Pattern, PatternResult
from spark_profiler.profiling.analyzers.statistics import Quantile, Statistics, StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueDistribution, ValueResult
from spark_profiler.profiling.findings import as_examples, findings, floor_of, ranked_values, with_patterns
from spark_profiler.profiling.patterns.inference import infer
from spark_profiler.profiling.patterns.matching import choose, count_matches, extend, rows_needed, unmatched_rows
from spark_profiler.profiling.patterns.syntax import is_one_class
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.profiling.sketches.frequent import LONG_BYTES
from spark_profiler.profiling.sketches.quantiles import rank_of
from spark_profiler.profiling.sketches.summaries import Summary
from spark_profiler.profiling.state import ColumnState
from spark_profiler.profiling.verification import (
    MAX_LISTED,
    MAX_LISTED_BYTES,
    Answers,
    Bracket,
    Check,
    Part,
    Trial,
    as_answer,
)

_SPARE_PATTERNS = 2
STRAYS_FROM_COVERAGE = 99  # past this, the formats that count are too rare for a sample to show


class Draft(NamedTuple):
    """A column's results, one per request. With a `check`, `settle` must complete them."""

    profile: ColumnProfile
    check: Check | None


def draft(state: ColumnState, plan: ColumnPlan) -> Draft:
    profile, summary = findings(state, plan), state.values
    if not isinstance(summary, Summary):
        return Draft(profile, None)
    check = _check(summary, state, plan)
    if answers := _matches_from_alphabets(summary, check, plan):
        profile = settle(profile, plan, Check(check.count, check.checksum, trials=check.trials), answers)
        check = replace(check, trials=())
    return Draft(profile, check if check.floors or check.brackets or check.trials else None)


def _matches_from_alphabets(summary: Summary, check: Check, plan: ColumnPlan) -> Answers | None:
    """What the verifying scan would say of the candidate patterns, if the first scan already knows enough."""
    free_text = [list(takewhile(lambda c: is_one_class(c.regex), trial.candidates)) for trial in check.trials]
    if not (all(free_text) and summary.alphabets and (likenesses := summary.alphabets.likenesses())):
        return None
    answers = {}
    for slot, (request, candidates) in enumerate(zip(plan.asks(Pattern), free_text, strict=True)):
        matches, _ = count_matches(*likenesses, candidates)
        if matches.total() - unmatched_rows(matches) < rows_needed(request, matches.total()):
            return None
        answers[int(Part.MATCHES), slot] = as_answer(matches)  # once the coverage is met, later candidates go unused
    return answers


def _probabilities(plan: ColumnPlan) -> list[float]:
    return sorted({probability for request in plan.asks(Statistics) for probability in request.quantiles})


def _check(summary: Summary, state: ColumnState, plan: ColumnPlan) -> Check:
    check = Check(state.count, summary.checksum)
    if floors := tuple(floor_of(request, state.count) for request in plan.asks(ValueDistribution)):
        candidates = summary.frequent.candidates(min(floors))
        if candidates is None:
            most = (state.count - state.nulls) // (min(floors) + 1)
            hashes, size = None, most * summary.longest
        else:
            sizes = pc.binary_length(candidates.values).to_numpy()
            hashes, most, size = (
                candidates.hashes,
                len(sizes),
                np.where(sizes > LONG_BYTES, summary.longest, sizes).sum(),
            )
        if plan.exact or most:
            may_be_cut = bool(most > MAX_LISTED or size > MAX_LISTED_BYTES)
            check = replace(check, floors=floors, hashes=None if plan.exact else hashes, may_be_cut=may_be_cut)
    if plan.exact and (sketch := summary.quantiles) and sketch.error:
        count = sum(int(run.counts.sum()) for run in sketch.runs)
        ranks = [rank_of(probability, count) for probability in _probabilities(plan)]
        size = min(2 * sketch.error + 2, 2 * summary.distinct.count())
        brackets = (Bracket(rank, sketch.at_ranks([rank - sketch.error, rank]), size) for rank in ranks)
        check = replace(check, brackets=tuple(brackets))
    if summary.sample:
        entries, weights = summary.sample.weighted(summary.frequent)
        examples = as_examples(entries.values, entries.counts, weights)
        trials = (
            Trial(infer(examples, request, _SPARE_PATTERNS, plan.masked), request.coverage >= STRAYS_FROM_COVERAGE)
            for request in plan.asks(Pattern)
        )
        check = replace(check, trials=tuple(trials))
    return check


def settle(profile: ColumnProfile, plan: ColumnPlan, check: Check, answers: Answers) -> ColumnProfile:
    """Put the verifying scan's exact figures into a draft's results."""
    column, results = plan.column.type, []
    for request, result in zip(plan.requests, profile.results, strict=True):
        if isinstance(request, ValueDistribution) and isinstance(result, ValueResult) and check.floors:
            result = settle_values(result, floor_of(request, check.count), check, answers, column)
        elif isinstance(result, StatisticsResult) and check.brackets:
            keys = [next(iter(answers[Part.BRACKET, slot])) for slot in range(len(check.brackets))]
            exact = dict(zip(_probabilities(plan), decode_bytes(keys, column), strict=True))
            quantiles = tuple(Quantile(q.probability, exact[q.probability]) for q in result.quantiles)
            result = replace(result, quantiles=quantiles, quantile_error=0.0)
        elif isinstance(request, Pattern) and isinstance(result, PatternResult) and check.trials:
            slot = plan.asks(Pattern).index(request)
            result = with_patterns(result, _settle_patterns(request, check.trials[slot], slot, answers, plan.masked))
        results.append(result)
    return replace(profile, results=tuple(results))


def settle_values(result: ValueResult, floor: int, check: Check, answers: Answers, column: ColumnType) -> ValueResult:
    above = answers.get((Part.ABOVE, 0), {})
    listed = ranked_values((item for item in answers.get((Part.VALUES, 0), {}).items() if item[1] > floor), column)
    result = replace(result, values=listed, values_cut=above.get(b"%d" % floor, 0) - len(listed))
    return (
        result if check.hashes is not None else replace(result, distinct_count=above.get(b"0", 0), distinct_error=0.0)
    )


def _settle_patterns(
    request: Pattern, trial: Trial, slot: int, answers: Answers, masked: bool
) -> tuple[PatternCount, ...]:
    matches = Counter({int(bits, 16): count for bits, count in answers[Part.MATCHES, slot].items()})
    candidates, strays = trial.candidates, answers.get((Part.STRAYS, slot), {})
    unmatched = unmatched_rows(matches)
    missing = rows_needed(request, matches.total()) - (matches.total() - unmatched)
    room = request.max_patterns - len(candidates)
    if missing > 0 and room and sum(strays.values()) == unmatched:
        # Every value that the candidates miss is at hand, so patterns for those need no further scan.
        values, counts = pa.array(list(strays), pa.large_binary()), np.array(list(strays.values()))
        share = min(100, max(1, math.ceil(100 * missing / unmatched)))
        extra = infer(as_examples(values, counts), replace(request, coverage=share, max_patterns=room), masked=masked)
        found, _ = count_matches(as_text(values), counts, extra)
        matches = extend(matches, len(candidates), found, len(extra))
        return choose([*candidates, *extra], matches, request, keep_all=True)
    return choose(candidates, matches, request)
