"""From a column's merged state to its results."""

import math
from collections.abc import Iterable
from fractions import Fraction

import pyarrow as pa
from msgspec.structs import replace

from spark_profiler.engine.arrays import Counts, as_text
from spark_profiler.engine.sort_keys import decode, decode_bytes
from spark_profiler.model.columns import ColumnType, Kind
from spark_profiler.model.results import DISTINCT_ERROR, PatternCount, ValueCount
from spark_profiler.parsing.readings import Evidence
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.lengths import LengthCount, LengthDistribution, LengthResult, trimming
from spark_profiler.profiling.analyzers.nulls import NullRatio, NullRatioResult
from spark_profiler.profiling.analyzers.patterns import Conversion, PatternResult
from spark_profiler.profiling.analyzers.registry import ColumnRequest, ColumnResult
from spark_profiler.profiling.analyzers.statistics import Quantile, Statistics, StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueDistribution, ValueResult
from spark_profiler.profiling.counts import KeyCounts, TextCounts, ValueCounts
from spark_profiler.profiling.patterns.inference import infer
from spark_profiler.profiling.patterns.matching import choose, count_matches
from spark_profiler.profiling.patterns.tokens import Example
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.profiling.sketches.alphabets import mixes_of
from spark_profiler.profiling.sketches.frequent import LONG_BYTES
from spark_profiler.profiling.sketches.quantiles import Quantiles, rank_of
from spark_profiler.profiling.sketches.stand_ins import stand_in_words
from spark_profiler.profiling.sketches.summaries import Figures, Summary, finite_part
from spark_profiler.profiling.state import ColumnState

NOTATIONS = {".": "", ",": "decimal comma"}
"""What a conversion's format calls each decimal mark."""


def findings(state: ColumnState, plan: ColumnPlan) -> ColumnProfile:
    """One result per request. After an overflow, lists and patterns are empty until `settle` fills them."""
    values = state.values
    if isinstance(values, Summary):
        figures = values.figures
    else:
        figures = Figures.of(values, plan) if values else Figures(empty=state.empty)
    results = tuple(replace(_result(request, state, figures, plan), request_id=request.id) for request in plan.requests)
    return ColumnProfile(plan.column, state.count, results)


def _result(request: ColumnRequest, state: ColumnState, figures: Figures, plan: ColumnPlan) -> ColumnResult:
    column, values = plan.column.type, state.values
    if reason := plan.why_skipped(request):
        return Skipped(request.title, reason)
    if isinstance(request, NullRatio):
        return _nulls(state, figures, column)
    if values is None:
        if isinstance(request, ValueDistribution):
            return ValueResult(0)
        return Skipped(request.title, "every value is NULL" if state.count else "there are no values")
    match request:
        case LengthDistribution():
            counted = figures.lengths[trimming(request)]
            lengths = tuple(map(LengthCount, counted.keys.tolist(), counted.counts.tolist()))
            options = request.ignore_leading_spaces, request.ignore_trailing_spaces
            return LengthResult(lengths[0].length, lengths[-1].length, lengths, *options)
        case Statistics():
            return _statistics(request, values, figures, plan)
        case ValueDistribution() if isinstance(values, Summary):
            distinct = min(values.distinct.count(), state.count - state.nulls)
            return ValueResult(distinct, distinct_error=0.0 if values.distinct.is_exact else DISTINCT_ERROR)
        case ValueDistribution():
            assert not isinstance(values, Summary)
            listed = values.take(values.counts > floor_of(request, state.count))
            return ValueResult(
                len(values),
                ranked_values(zip(listed.as_bytes().to_pylist(), listed.counts.tolist(), strict=True), column),
            )
    assert figures.evidence is not None
    assert not isinstance(values, KeyCounts)
    mixes = mixes_of(values.alphabets if isinstance(values, Summary) else values)
    shown = tuple(mix for mix in mixes if not plan.masked or mix.characters[:1].isalnum())  # marks alone are a value
    result = PatternResult((), state.count - state.nulls, _conversion(figures.evidence), mixes=shown)
    if isinstance(values, TextCounts):
        candidates = infer(as_examples(values.values, values.counts), request, masked=plan.masked)
        matches, _ = count_matches(as_text(values.values), values.counts, candidates)
        return with_patterns(result, choose(candidates, matches, request))
    return result


def _nulls(state: ColumnState, figures: Figures, column: ColumnType) -> NullRatioResult:
    is_text, is_float = column.kind is Kind.TEXT, column.kind is Kind.FLOAT
    return NullRatioResult(
        null_count=state.nulls,
        empty_count=figures.empty if is_text or column.kind is Kind.SIZED else None,
        blank_count=figures.blank if is_text else None,
        nan_count=figures.nan if is_float else None,
        infinite_count=figures.infinite if is_float else None,
        stand_ins=figures.landmarks.stand_ins(column) if figures.landmarks else stand_in_words(figures.words),
    )


def _statistics(request: Statistics, values: ValueCounts | Summary, figures: Figures, plan: ColumnPlan) -> ColumnResult:
    if figures.histogram is None:
        return Skipped(request.title, "no value is finite")
    column, moments = plan.column.type, figures.moments
    bins = figures.histogram.result(column)
    count = sum(bin.count for bin in bins)
    sketch = values.quantiles if isinstance(values, Summary) else None
    if sketch is None:
        assert isinstance(values, KeyCounts)
        sketch = Quantiles((finite_part(values, plan),))
    # The sketch's ranks only ever fall short, so aiming half its error lower halves the error.
    lead = sketch.error // 2
    ranks = [rank_of(probability, count) for probability in request.quantiles]
    found = decode(sketch.at_ranks([rank - lead if rank < count else rank for rank in ranks]), column)
    return StatisticsResult(
        minimum=bins[0].lower,
        maximum=bins[-1].upper,
        mean=moments.mean(column) if moments else None,
        std_dev=moments.std_dev() if moments else None,
        quantiles=tuple(map(Quantile, request.quantiles, found)),
        quantile_error=(sketch.error - lead + 1) / count if sketch.error and ranks else 0.0,
        histogram=bins,
    )


def floor_of(request: ValueDistribution, rows: int) -> int:
    """The count that a listed value exceeds. In floats, 0.29 * 100 would be just under 29."""
    return 0 if request.all_values else math.floor(Fraction(repr(request.threshold)) * rows)


def ranked_values(counts: Iterable[tuple[bytes, int]], column: ColumnType) -> tuple[ValueCount, ...]:
    ranked = sorted(counts, key=lambda item: (-item[1], item[0]))
    return tuple(map(ValueCount, decode_bytes([key for key, _ in ranked], column), [count for _, count in ranked]))


def _conversion(evidence: Evidence) -> Conversion:
    """The type that most values convert to, or text if no type takes half of them."""
    best, second, *_ = *evidence.readings(), None, None
    if best is None or 2 * best.count < evidence.total:
        return Conversion("string", 0)
    spelling = NOTATIONS.get(best.format, best.format)
    is_tied = (
        second and best.type.startswith(("date", "time")) and (second.type, second.count) == (best.type, best.count)
    )
    return Conversion(best.type, evidence.total - best.count, spelling, second.format if second and is_tied else "")


def as_examples(values: pa.Array, counts: Counts, weights: list[float] | None = None) -> list[Example]:
    rows = counts.tolist()
    return [
        Example(
            value.decode(errors="ignore" if len(value) > LONG_BYTES else "replace"),
            weight,
            seen,
            len(value) > LONG_BYTES,
        )
        for value, weight, seen in zip(values.to_pylist(), weights or rows, rows, strict=True)
    ]


def with_patterns(result: PatternResult, patterns: tuple[PatternCount, ...]) -> PatternResult:
    """Complete a result whose values are all still uncovered."""
    covered = sum(pattern.count or 0 for pattern in patterns)
    return replace(result, patterns=patterns, uncovered_count=(result.uncovered_count or 0) - covered)
