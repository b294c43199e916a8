"""A column's state: all its values while they are few, and a summary after that."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import astuple, replace

from spark_profiler.engine.arrays import as_text
from spark_profiler.model.columns import COUNTABLE, Kind
from spark_profiler.model.errors import ProfilerError, SourceError
from spark_profiler.profiling.analyzers.cell_counts import Tally, merge_tallies
from spark_profiler.profiling.counts import KeyCounts, TextCounts, ValueCounts, count_values, is_too_large
from spark_profiler.profiling.encoding import decode, encode
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import MatchCounts, count_matches
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.sketches.summaries import ExactMetrics, Summary, checksum, merge_optional

STATE_VERSION = 1
UNUSABLE_STATE = "A column state"
"""How the messages about a state that cannot be used begin, by which a history knows them in a worker's error."""


class ColumnState(Struct, frozen=True):
    """Merging is associative and commutative, and whether a state overflows depends only on its values.

    `empty` counts empty arrays, maps and binary values, which have no `values`. The `tallies` are those of the plan's
    `cell_counts`, and the `matches` those of its `likely_regexes`.
    """

    count: int = 0
    nulls: int = 0
    empty: int = 0
    values: KeyCounts | TextCounts | Summary | None = None
    tallies: tuple[Tally, ...] = ()
    matches: MatchCounts | None = None

    def update(self, batch: pa.Array, plan: ColumnPlan) -> Self:
        """Return this state with one more batch. Arrays, maps and binary values arrive as their sizes."""
        column, present = plan.column.type, pc.drop_null(batch) if batch.null_count else batch
        empty, values, matches = 0, None, None
        if column.kind is Kind.SIZED:
            empty = int((present.to_numpy() == 0).sum())
        elif column.kind in COUNTABLE and len(present) and plan.counts_values:
            overflowed = self.values if isinstance(self.values, Summary) else None
            counted = count_values(present, column, has_overflowed=overflowed is not None)
            values = Summary.of(counted, plan, overflowed) if overflowed else _summarise_if_large(counted, plan)
            if plan.likely_regexes and isinstance(counted, TextCounts):
                found, _ = count_matches(
                    as_text(counted.values), counted.counts, [*map(Candidate, plan.likely_regexes)]
                )
                matches = MatchCounts.of(plan.likely_regexes, found)
        tallies = tuple(request.tally(present, column) for request in plan.cell_counts)
        return self.merge(type(self)(len(batch), batch.null_count, empty, values, tallies, matches), plan)

    def merge(self, other: Self, plan: ColumnPlan) -> Self:
        values = merge_optional(self.values, other.values, partial(_merge_values, plan))
        if plan.keeps_only_counts and values is not None:
            values = Summary.of_counts(values.metrics if isinstance(values, Summary) else ExactMetrics.of(values, plan))
        tallies = merge_tallies(self.tallies, other.tallies)
        matches = merge_optional(self.matches, other.matches, MatchCounts.merge)
        count, nulls, empty = self.count + other.count, self.nulls + other.nulls, self.empty + other.empty
        return type(self)(count, nulls, empty, values, tallies, matches)

    def metrics(self, plan: ColumnPlan) -> ExactMetrics:
        """Return what is exact whether or not the column has overflowed."""
        if isinstance(self.values, Summary):
            return self.values.metrics
        return ExactMetrics.of(self.values, plan) if self.values else ExactMetrics(empty=self.empty)

    def for_storage(self) -> Self:
        """Return the state without what only serves to spare a profile its verifying scan."""
        values = self.values.for_storage() if isinstance(self.values, Summary) else self.values
        return replace(self, values=values, matches=None)

    def checksum(self) -> int:
        """Return a hash of the values, which depends neither on their order nor on whether they overflowed."""
        if isinstance(self.values, Summary):
            of_values = self.values.checksum
        else:
            of_values = checksum(self.values.hashes(), self.values.counts) if self.values else 0
        return hash((self.count, self.nulls, self.empty, of_values))

    @property
    def nbytes(self) -> int:
        return _array_bytes((self.values, self.tallies))

    def to_bytes(self) -> bytes:
        """Return a version byte, and then MessagePack. A new field with a default needs no new version."""
        return bytes([STATE_VERSION]) + encode(self)

    @staticmethod
    def from_bytes(data: bytes) -> "ColumnState":
        with using_stored_states():
            if data[0] != STATE_VERSION:
                raise SourceError(f"{UNUSABLE_STATE} has version {data[0]}; install one spark_profiler everywhere.")
            return decode(memoryview(data)[1:], ColumnState)


def merge_states(states: Iterable[ColumnState], plan: ColumnPlan) -> ColumnState:
    merged = ColumnState()
    for state in states:
        merged = merged.merge(state, plan)
    return merged


@contextmanager
def using_stored_states() -> Iterator[None]:
    """Damage may leave a state that decodes, but whose parts do not fit. That shows as an error of any kind."""
    try:
        yield
    except (ProfilerError, MemoryError):
        raise
    except Exception as error:
        raise SourceError(f"{UNUSABLE_STATE} is damaged ({type(error).__name__}); profile its rows again.") from error


def _summarise_if_large(values: ValueCounts, plan: ColumnPlan) -> ValueCounts | Summary:
    return Summary.of(values, plan) if is_too_large(values) else values


def _merge_values(plan: ColumnPlan, left: ValueCounts | Summary, right: ValueCounts | Summary) -> ValueCounts | Summary:
    if not (isinstance(left, Summary) or isinstance(right, Summary)):
        return _summarise_if_large(left.merge(right), plan)  # type: ignore[arg-type]
    left, right = (part if isinstance(part, Summary) else Summary.of(part, plan) for part in (left, right))
    return left.merge(right, plan)


def _array_bytes(part: object) -> int:
    if isinstance(part, Struct):
        part = astuple(part)
    if isinstance(part, tuple):
        return sum(map(_array_bytes, part))
    return part.nbytes if isinstance(part, np.ndarray | pa.Array) else 0
