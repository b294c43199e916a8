"""The count of a column's cells that a test picks, such as those that break a rule.

Only a check asks for it, so that its rules share the scan of its figures. It is no part of any user's profile.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.engine.arrays import Mask
from spark_profiler.engine.sort_keys import decode
from spark_profiler.model.columns import ColumnType, Kind
from spark_profiler.model.verdicts import EXAMPLE_CHARACTERS, EXAMPLES, Example
from spark_profiler.profiling.analyzers.base import ColumnRequest, Needs, UnshownResult
from spark_profiler.profiling.counts import KeyCounts, TextCounts, ValueCounts, count_values, is_too_large

if TYPE_CHECKING:
    from spark_profiler.profiling.plan import ColumnPlan
    from spark_profiler.profiling.sketches.summaries import ExactMetrics
    from spark_profiler.profiling.state import ColumnState

Picker = Callable[[pa.Array], Mask | None]
"""Tells which values it picks, or gives None if it is in doubt. It gets no NULLs, and texts as bytes."""


class Tally(Struct, frozen=True):
    """How many values were picked, and which, while they are few. It is not `is_decided` if the test was in doubt."""

    count: int = 0
    values: KeyCounts | TextCounts | None = None
    is_decided: bool = True

    def merge(self, other: Self) -> Self:
        if not (self.count and other.count):
            values = self.values if self.count else other.values
        elif self.values is None or other.values is None:
            values = None
        else:
            values = _unless_too_large(self.values.merge(other.values))  # type: ignore[arg-type]
        return type(self)(self.count + other.count, values, self.is_decided and other.is_decided)


def merge_tallies(left: Sequence[Tally], right: Sequence[Tally]) -> tuple[Tally, ...]:
    """A state that has seen no batch has no tallies."""
    if not (left and right):
        return tuple(left or right)
    return tuple(one.merge(other) for one, other in zip(left, right, strict=True))


class CellCountResult(UnshownResult, frozen=True):
    """`picked` is None if the test was in doubt.

    `examples` are the most frequent of the picked values. They are None if those were too many to keep, or if only
    Spark knows their text.
    """

    picked: int | None
    null_count: int
    examples: Sequence[Example] | None = None

    def redact(self, was_masked: bool) -> Self:
        return replace(self, examples=None)


class CellCount(ColumnRequest, frozen=True):
    """Counts the NULLs, and the values that a `Picker` picks."""

    picker: Any = None
    wants_examples: bool = False

    title = "Cell count"
    usual_id = "CellCountReq"
    kinds = frozenset(Kind)
    result_type = CellCountResult
    needs_sketches = False

    def needs(self) -> Needs:
        return Needs()

    def pick(self, values: pa.Array, column: ColumnType) -> pa.Array | None:
        """Return the picked ones of some values, none of which is NULL. It is None if the test is in doubt."""
        if self.picker is None or not len(values):
            return values[:0]
        is_coded = pa.types.is_dictionary(values.type)
        tested = values.dictionary if is_coded else values
        is_picked = self.picker(tested.cast(pa.large_binary()) if column.kind is Kind.TEXT else tested)
        if is_picked is None:
            return None
        if not is_picked.any():
            return values[:0]
        return values.filter(pa.array(is_picked.take(values.indices.to_numpy()) if is_coded else is_picked))

    def tally(self, values: pa.Array, column: ColumnType) -> Tally:
        if (picked := self.pick(values, column)) is None:
            return Tally(is_decided=False)
        if not (len(picked) and self.wants_examples):
            return Tally(len(picked))
        return Tally(len(picked), _unless_too_large(count_values(picked, column)))

    def finish(self, state: "ColumnState", metrics: "ExactMetrics", plan: "ColumnPlan") -> CellCountResult:
        tally = state.tallies[plan.cell_counts.index(self)] if state.tallies else Tally()
        examples = _most_frequent(tally.values, plan.column.type) if tally.values else None
        return CellCountResult(tally.count if tally.is_decided else None, state.nulls, examples)

    def redact(self) -> Self:
        return replace(self, picker=None)


def _unless_too_large(values: ValueCounts) -> ValueCounts | None:
    return None if is_too_large(values) else values


def _most_frequent(values: ValueCounts, column: ColumnType) -> list[Example] | None:
    """Values that begin alike are one example, and ties go to the least text."""
    if (texts := _as_spark_writes(values, column)) is None:
        return None
    counts: Counter[str] = Counter()
    for text, count in zip(texts, values.counts.tolist(), strict=True):
        counts[text[:EXAMPLE_CHARACTERS]] += count
    return [Example(*pair) for pair in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:EXAMPLES]]


def _as_spark_writes(values: ValueCounts, column: ColumnType) -> list[str] | None:
    """It is None where the text depends on Java's version or the session's time zone, or is not valid."""
    if isinstance(values, TextCounts):
        try:
            return [value.decode() for value in values.values.to_pylist()]
        except UnicodeDecodeError:
            return None
    if column.kind not in (Kind.BOOLEAN, Kind.INTEGER, Kind.DECIMAL, Kind.DATE):
        return None
    decoded = decode(values.keys, column)
    if column.kind is Kind.DATE and not all(isinstance(day, date) for day in decoded):
        return None
    return [format(value, "f") if column.kind is Kind.DECIMAL else str(value).lower() for value in decoded]
