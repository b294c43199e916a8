"""The tests of one value that Spark and the direct route can both make.

Spark's form quarantines the rows, and Arrow's counts them in a profile's scan, so the two must agree on every value.
Both take their limits and lists from `engine.predicates`. Where Arrow is in doubt, Spark counts the rows too.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column as Expression

from spark_profiler.engine import predicates, sort_keys
from spark_profiler.engine.arrays import Mask, as_mask, is_utf8
from spark_profiler.engine.arrow_regexes import ArrowRegex
from spark_profiler.engine.casts import INTEGER
from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.folding import fold
from spark_profiler.engine.functions import fold_text
from spark_profiler.engine.regexes import matches_whole
from spark_profiler.model.columns import ColumnType, Kind
from spark_profiler.model.limits import Limit
from spark_profiler.model.requests import Ignored
from spark_profiler.profiling.sketches.summaries import lengths_of


class ValueTest(ABC):
    @abstractmethod
    def in_spark(self, value: Expression) -> Expression:
        """Whether the value meets it."""

    @abstractmethod
    def in_arrow(self, values: pa.Array) -> Mask | None:
        """Which values meet it, or None if Spark might differ. They come as a `Picker` gets them."""

    @property
    def needs_spark(self) -> bool:
        """Whether Arrow would be in doubt of any values."""
        return False


@dataclass(frozen=True)
class IsWithin(ValueTest):
    """A number, a date or a timestamp is within the limits. NaN is not."""

    type: ColumnType
    limits: Sequence[Limit]

    def in_spark(self, value: Expression) -> Expression:
        return predicates.is_within(value, self.type, self.limits)

    def in_arrow(self, values: pa.Array) -> Mask:
        if self.type.kind is Kind.FLOAT:
            numbers = values.cast(pa.float64()).to_numpy()
            answers = [limit.compare(numbers, predicates.as_float(limit, self.type)) for limit in self.limits]
        else:
            keys = sort_keys.encode(values, self.type)
            answers = [_compare(keys, limit, predicates.in_units(limit, self.type)) for limit in self.limits]
        return np.logical_and.reduce(answers)


@dataclass(frozen=True)
class IsListed(ValueTest):
    """A boolean, a number, a date or a timestamp is one of those that the `literals` name."""

    type: ColumnType
    literals: Sequence[str]

    def in_spark(self, value: Expression) -> Expression:
        return predicates.is_among(value, self.type, self.literals)

    def in_arrow(self, values: pa.Array) -> Mask:
        keys = sort_keys.encode(values, self.type)
        if self.type.kind is Kind.FLOAT:
            return np.isin(keys, sort_keys.float_keys(np.array(self._listed, np.float64)))
        return np.isin(
            keys, sort_keys.from_integers([int(one) for one in self._listed if _fits(one, keys)], keys.dtype)
        )

    @cached_property
    def _listed(self) -> Sequence[float]:
        return predicates.listed_values(self.type, self.literals)


@dataclass(frozen=True)
class IsListedText(ValueTest):
    texts: Sequence[str]
    ignore: Ignored

    def in_spark(self, value: Expression) -> Expression:
        if not self.ignore:
            return value.isin(list(self.texts))
        return fold_text(value, self.ignore).isin(list(map(bytearray, self._forms.to_pylist())))

    def in_arrow(self, values: pa.Array) -> Mask:
        return as_mask(pc.is_in(fold(values, self.ignore), self._forms))

    @cached_property
    def _forms(self) -> pa.Array:
        return fold(pa.array([text.encode() for text in self.texts], pa.large_binary()), self.ignore)


@dataclass(frozen=True)
class HasLength(ValueTest):
    """A text's number of characters is within the limits."""

    limits: Sequence[Limit]
    ignore_trailing_spaces: bool

    def in_spark(self, value: Expression) -> Expression:
        return predicates.is_length_within(value, self.limits, self.ignore_trailing_spaces)

    def in_arrow(self, values: pa.Array) -> Mask | None:
        if (texts := _if_valid(values)) is None:
            return None
        lengths = lengths_of(texts, "trailing" if self.ignore_trailing_spaces else "")
        return IsWithin(INTEGER, self.limits).in_arrow(pa.array(lengths))


@dataclass
class MatchesAny(ValueTest):
    """All of a text matches one of some regexes in Java's syntax."""

    regexes: Sequence[str]
    _for_arrow: list[ArrowRegex] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._for_arrow = [one for one in map(ArrowRegex.of, self.regexes) if one]

    @property
    def needs_spark(self) -> bool:
        return len(self._for_arrow) < len(self.regexes)

    def in_spark(self, value: Expression) -> Expression:
        return any_of([matches_whole(value, regex) for regex in self.regexes])

    def in_arrow(self, values: pa.Array) -> Mask | None:
        if self.needs_spark or (texts := _if_valid(values)) is None:
            return None
        matches = np.zeros(len(texts), bool)
        for regex in self._for_arrow:  # Each is tried only on what the earlier ones have left.
            found = regex.match(texts.filter(pa.array(~matches)) if matches.any() else texts)
            if found is None:
                return None
            matches[~matches] = found
        return matches


@dataclass(frozen=True)
class Picking:
    """The `Picker` of the values that meet a test, or that fail it if it `is_negated`. Without a test, all fail."""

    test: ValueTest | None
    is_negated: bool

    def __call__(self, values: pa.Array) -> Mask | None:
        is_met = self.test.in_arrow(values) if self.test else np.zeros(len(values), bool)
        return ~is_met if self.is_negated and is_met is not None else is_met


def _compare(keys: sort_keys.Keys, limit: Limit, units: int) -> Mask:
    if not _fits(units, keys):
        return np.full(len(keys), limit.compare(0, units))
    return limit.compare(keys, sort_keys.from_integers([units], keys.dtype))


def _fits(units: float, keys: sort_keys.Keys) -> bool:
    """Whether a key of this width can hold the number."""
    past = 2**127 if keys.dtype == sort_keys.WIDE else 2**63
    return -past <= units < past


def _if_valid(values: pa.Array) -> pa.Array | None:
    """The bytes as text. In invalid UTF-8, Spark and Python count different characters."""
    return values.view(pa.large_string()) if is_utf8(values) else None
