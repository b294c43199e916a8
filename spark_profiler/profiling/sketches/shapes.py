"""A column's values with every digit made 0.

Ids, amounts, dates and telephone numbers have few such shapes, however many values they have. The shapes decide any
pattern that names no digit, so such a column needs no verifying scan.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
from msgspec import Struct

from spark_profiler.engine.arrays import Counts, byte_lengths, byte_spans, translate
from spark_profiler.profiling.counts import TextCounts
from spark_profiler.profiling.patterns import syntax
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import Matches, count_matches
from spark_profiler.profiling.patterns.tokens import DIGITS_TO_ZERO

_MAX_SHAPES = 1024
_PROBE_ROWS = 512


class DigitShapes(Struct, frozen=True):
    """Rows by their shape, which is valid UTF-8."""

    shapes: TextCounts

    @classmethod
    def of(cls, text: pa.Array, counts: Counts) -> Self | None:
        """Return None if there are many shapes, or if the first rows suggest so."""
        if len(_count_shapes(text[:_PROBE_ROWS], counts[:_PROBE_ROWS])) > _PROBE_ROWS // 2:
            return None
        return cls._bounded(_count_shapes(text, counts))

    def merge(self, other: Self) -> Self | None:
        return self._bounded(self.shapes.merge(other.shapes))

    @classmethod
    def _bounded(cls, shapes: TextCounts) -> Self | None:
        return cls(shapes) if len(shapes) <= _MAX_SHAPES else None

    def decides(self, regex: str) -> bool:
        """Tell whether all the rows of a shape match this regex alike."""
        return syntax.names_no_digit(regex)

    def matches(self, candidates: Sequence[Candidate]) -> Matches:
        """Count the rows that match candidates which it `decides`."""
        return count_matches(*self.examples(), candidates)[0]

    def examples(self) -> tuple[pa.Array, Counts]:
        return self.shapes.values.view(pa.large_string()), self.shapes.counts


def _count_shapes(text: pa.Array, counts: Counts) -> TextCounts:
    shapes = translate(text, DIGITS_TO_ZERO).view(pa.large_binary())
    sizes, (_, data) = byte_lengths(shapes), byte_spans(shapes)
    # Many columns have one shape. Their bytes then equal themselves, moved by the length of a value.
    if len(data) and (sizes == sizes[0]).all() and np.array_equal(data[sizes[0] :], data[: -sizes[0]]):
        return TextCounts(shapes.take([0]), counts.sum(keepdims=True))
    return TextCounts(shapes, counts).distinct()
