"""The sketches that one column's requests need, gathered so that they are made and merged together."""

from collections import Counter
from collections.abc import Callable
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field
from msgspec.structs import replace

from spark_profiler.engine.arrays import (
    Counts,
    PrefixFilter,
    as_mask,
    as_text,
    byte_lengths,
    count_characters,
    first_bytes,
    last_bytes,
)
from spark_profiler.engine.hashing import Hashes
from spark_profiler.engine.sort_keys import float_keys
from spark_profiler.model.columns import NUMBERS, Kind
from spark_profiler.model.values import MASK
from spark_profiler.parsing.dates import MONTHS
from spark_profiler.parsing.examples import find_examples
from spark_profiler.parsing.readings import Evidence, may_convert
from spark_profiler.profiling.aggregates import Aggregate
from spark_profiler.profiling.counts import KeyCounts, TextCounts, ValueCounts
from spark_profiler.profiling.encoding import decode, encode
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.sketches.alphabets import Alphabets
from spark_profiler.profiling.sketches.distinct import Distinct
from spark_profiler.profiling.sketches.frequent import (
    LONG_BYTES,
    SAMPLE_SIZE,
    Entries,
    Frequent,
    HashSample,
    group_by_hash,
    most_frequent,
)
from spark_profiler.profiling.sketches.histogram import Histogram
from spark_profiler.profiling.sketches.moments import Moments
from spark_profiler.profiling.sketches.quantiles import Quantiles
from spark_profiler.profiling.sketches.shapes import DigitShapes
from spark_profiler.profiling.sketches.stand_ins import ExtremeValues, count_stand_in_words

T = TypeVar("T")
A = TypeVar("A", bound=Aggregate)

_LEAST_CAPACITY, _MOST_CAPACITY = 2048, 20_000
_NOT_FINITE = float_keys(np.array([-np.finfo(float).max, np.inf, np.nan]))
# A text that begins with any other word is no number, date or boolean.
_TYPED_WORDS = [word.encode() for word in (*MONTHS, "true", "false", "nan", "inf")]
_MAY_CONVERT = PrefixFilter([*_TYPED_WORDS, *(bytes([byte]) for byte in range(256) if not bytes([byte]).isalpha())])


class ExactMetrics(Struct, frozen=True):
    """What stays exact however many values there are. `lengths` is keyed by how the text was trimmed.

    `aggregates` holds those that analyzers add, each encoded under its name.
    """

    empty: int = 0
    blank: int = 0
    nan: int = 0
    infinite: int = 0
    words: dict[str, int] = field(default_factory=dict)
    lengths: dict[str, KeyCounts] = field(default_factory=dict)
    evidence: Evidence | None = None
    extremes: ExtremeValues | None = field(default=None, name="landmarks")
    moments: Moments | None = None
    histogram: Histogram | None = None
    aggregates: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def of(
        cls, values: ValueCounts, plan: ColumnPlan, text: pa.Array | None = None, shapes: DigitShapes | None = None
    ) -> Self:
        """The caller may already have the `text` that `as_text` makes of the values, and its `shapes`."""
        if isinstance(values, TextCounts):
            metrics = cls._of_text(as_text(values.values) if text is None else text, values.counts, plan, shapes)
        else:
            metrics = cls._of_keys(values, plan)
        aggregates = {kind.name: encode(kind.of(values, plan.column.type)) for kind in plan.needs.aggregates}
        return replace(metrics, aggregates=aggregates)

    def aggregate(self, kind: type[A]) -> A | None:
        """Return an analyzer's aggregate. It is None if there are no values, or if some stored state lacked it."""
        return decode(self.aggregates[kind.name], kind) if kind.name in self.aggregates else None

    @classmethod
    def _of_text(cls, text: pa.Array, counts: Counts, plan: ColumnPlan, shapes: DigitShapes | None) -> Self:
        needs = plan.needs
        # A shape is as long and as blank as its values.
        alike, rows = shapes.examples() if shapes else (text, counts)
        return cls(
            empty=int(rows[byte_lengths(alike) == 0].sum()),
            blank=_count_blanks(alike, rows) if needs.missing_values else 0,
            words=count_stand_in_words(text, counts) if needs.missing_values else {},
            lengths={trimming: KeyCounts.of(lengths_of(alike, trimming), rows) for trimming in needs.lengths},
            evidence=_evidence(text, counts, shapes) if needs.patterns else None,
        )

    @classmethod
    def _of_keys(cls, values: KeyCounts, plan: ColumnPlan) -> Self:
        column = plan.column.type
        finite = finite_part(values, plan)
        nan = int(values.counts[values.keys == _NOT_FINITE[2]].sum()) if column.kind is Kind.FLOAT else 0
        wants_statistics = plan.needs.statistics and len(finite)
        return cls(
            nan=nan,
            infinite=int(values.counts.sum() - finite.counts.sum()) - nan,
            extremes=ExtremeValues.of(finite, column),
            moments=Moments.of(finite, column) if wants_statistics and column.kind in NUMBERS else None,
            histogram=Histogram.of(finite, column) if wants_statistics else None,
        )

    def merge(self, other: Self, plan: ColumnPlan) -> Self:
        column, aggregates = plan.column.type, {}
        for kind in plan.needs.aggregates:
            ours, theirs = self.aggregate(kind), other.aggregate(kind)
            if ours is not None and theirs is not None:
                aggregates[kind.name] = encode(ours.merge(theirs))
        return type(self)(
            empty=self.empty + other.empty,
            blank=self.blank + other.blank,
            nan=self.nan + other.nan,
            infinite=self.infinite + other.infinite,
            words=dict(Counter(self.words) + Counter(other.words)),
            lengths={label: counts.merge(other.lengths[label]) for label, counts in self.lengths.items()},
            evidence=merge_optional(self.evidence, other.evidence, Evidence.merge),
            extremes=merge_optional(self.extremes, other.extremes, lambda a, b: a.merge(b, column)),
            moments=merge_optional(self.moments, other.moments, Moments.merge),
            histogram=merge_optional(self.histogram, other.histogram, lambda a, b: a.merge(b, column)),
            aggregates=aggregates,
        )


class Summary(Struct, frozen=True, tag="Summary", omit_defaults=True):
    """What is kept of a column with too many values to keep.

    `checksum` does not depend on row order. It tells the verifying scan whether it saw the same values.
    `shapes`, and `alphabets` beyond ASCII, only serve to spare that scan, and are not stored.
    """

    metrics: ExactMetrics = field(name="figures")
    checksum: int
    longest: int
    distinct: Distinct
    frequent: Frequent
    quantiles: Quantiles | None
    sample: HashSample | None
    alphabets: Alphabets | None
    shapes: DigitShapes | None = None

    @classmethod
    def of(cls, values: ValueCounts, plan: ColumnPlan, joining: "Summary | None" = None) -> Self:
        """Summarise some values. If it is `joining` another summary, it leaves out what their merge would drop."""
        if plan.skips_sketches:
            return cls.of_metrics(ExactMetrics.of(values, plan))
        hashes, counts, rows = values.hashes(), values.counts, None
        longest, text, quantiles, sample, alphabets, shapes = 16, None, None, None, None, None

        def entries(chosen: Counts | slice, less: int = 0) -> Entries:
            own = values.take(chosen if rows is None else rows[chosen])
            return Entries.of(hashes[chosen].copy(), counts[chosen] - less, own.as_bytes())

        if isinstance(values, TextCounts):
            hashes, counts, rows = group_by_hash(hashes, counts)
            longest = int(byte_lengths(values.values).max(initial=0))
        elif plan.needs.statistics:
            quantiles = Quantiles.of(finite_part(values, plan))
        # Twice what the lowest threshold needs leaves few values to verify.
        capacity = int(min(max(_LEAST_CAPACITY, 2 / plan.needs.frequency), _MOST_CAPACITY))
        kept, cut = most_frequent(counts, capacity)
        frequent = Frequent(entries(kept, cut), cut, capacity)
        if isinstance(values, TextCounts) and plan.needs.patterns:
            wanted = joining.sample.takes(hashes) if joining and joining.sample else SAMPLE_SIZE
            sample = HashSample(entries(slice(wanted)), HashSample.count(hashes, counts))
            text = as_text(values.values)  # It comes last, since it may be a large copy.
            shapes, alphabets = _pattern_sketches(text, values.counts, longest, joining)
        return cls(
            metrics=ExactMetrics.of(values, plan, text, shapes),
            checksum=checksum(hashes, counts),
            longest=longest,
            distinct=Distinct.of(hashes),
            frequent=frequent,
            quantiles=quantiles,
            sample=sample,
            alphabets=alphabets,
            shapes=shapes,
        )

    @classmethod
    def of_counts(cls, metrics: ExactMetrics) -> Self:
        """Return a summary that has only numbers of rows, from which no value can be told or tested."""
        words = {MASK: sum(metrics.words.values())} if metrics.words else {}
        counts = ExactMetrics(metrics.empty, metrics.blank, metrics.nan, metrics.infinite, words, metrics.lengths)
        return cls.of_metrics(counts)

    @classmethod
    def of_metrics(cls, metrics: ExactMetrics) -> Self:
        """Return a summary whose sketches are empty."""
        nothing = Entries(np.zeros(0, np.uint64), np.zeros(0, np.int64), pa.array([], pa.large_binary()))
        return cls(metrics, 0, 0, Distinct(nothing.hashes), Frequent(nothing, 0, _LEAST_CAPACITY), None, None, None)

    def for_storage(self) -> Self:
        return replace(self, alphabets=self.alphabets.of_ascii_only() if self.alphabets else None, shapes=None)

    def merge(self, other: Self, plan: ColumnPlan) -> Self:
        return type(self)(
            self.metrics.merge(other.metrics, plan),
            (self.checksum + other.checksum) % 2**64,
            max(self.longest, other.longest),
            self.distinct.merge(other.distinct),
            self.frequent.merge(other.frequent),
            merge_optional(self.quantiles, other.quantiles, Quantiles.merge),
            merge_optional(self.sample, other.sample, HashSample.merge),
            merge_optional(self.alphabets, other.alphabets, Alphabets.merge),
            self.shapes.merge(other.shapes) if self.shapes and other.shapes else None,
        )


def _pattern_sketches(
    text: pa.Array, counts: Counts, longest: int, joining: Summary | None
) -> tuple[DigitShapes | None, Alphabets]:
    """A sketch that has given up on a column is not made again."""
    wants_shapes = longest <= LONG_BYTES and (joining is None or joining.shapes is not None)
    shapes = DigitShapes.of(text, counts) if wants_shapes else None
    if joining and joining.alphabets and joining.alphabets.cells is None:
        return shapes, joining.alphabets
    # A shape has the same alphabet as its values.
    return shapes, Alphabets.of(*shapes.examples()) if shapes else Alphabets.of(text, counts)


def checksum(hashes: Hashes, counts: Counts) -> int:
    return int((hashes * counts.view(np.uint64)).sum())


def finite_part(values: KeyCounts, plan: ColumnPlan) -> KeyCounts:
    if plan.column.type.kind is not Kind.FLOAT:
        return values
    return values.take(slice(*np.searchsorted(values.keys, _NOT_FINITE[:2])))


def lengths_of(text: pa.Array, trimming: str) -> Counts:
    """Count characters, without the spaces at the ends that `trimming` names."""
    if "leading" in trimming:
        text = pc.ascii_ltrim(text, " ")
    lengths = count_characters(text)
    if "trailing" in trimming and len(rows := np.flatnonzero(last_bytes(text) == ord(" "))):
        lengths = lengths.copy()
        lengths[rows] = count_characters(pc.ascii_rtrim(text.take(rows), " "))
    return lengths


def _count_blanks(text: pa.Array, counts: Counts) -> int:
    first = first_bytes(text)
    rows = np.flatnonzero((first <= ord(" ")) | (first > 127))
    return int(counts.take(rows)[as_mask(pc.utf8_is_space(text.take(rows)))].sum())


def _evidence(text: pa.Array, counts: Counts, shapes: DigitShapes | None) -> Evidence:
    total = int(counts.sum())
    if shapes and not may_convert(shapes.examples()[0]):
        return Evidence(total)
    rows = _MAY_CONVERT.rows(text)
    examples, positions = find_examples(text.take(rows))
    weights = np.bincount(positions, counts.take(rows), len(examples)).astype(np.int64)
    return replace(Evidence.of(examples, weights), total=total)


def merge_optional(left: T | None, right: T | None, merge: Callable[[T, T], T]) -> T | None:
    if left is None or right is None:
        return right if left is None else left
    return merge(left, right)
