"""The rules that compare each value with limits or with a list."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from spark_profiler.checks.rules.base import ColumnRule, HoldsNoValues, Predicate, list_some
from spark_profiler.checks.rules.metrics import FractionRule, LimitedRule
from spark_profiler.checks.rules.rows import ValueRule
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.fields import Scalar
from spark_profiler.model.limits import Unit, format_limits
from spark_profiler.model.requests import Ignored, Proportion
from spark_profiler.model.values import MASK, literal_text

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn, RowTest


Scalars = Annotated[Sequence[Scalar], Meta(min_length=1, max_length=10_000)]


class Range(HoldsNoValues, ValueRule, LimitedRule, frozen=True, tag="range"):
    """A rule that each number or date is within the limits. NaN is not, nor is text that reads as no such value."""

    column: ColumnName
    strength: Proportion = 1

    unit = Unit.VALUE

    def is_met(self, column: "CheckedColumn") -> "RowTest":
        return column.is_within(self.limits)

    def requirement(self) -> str:
        return format_limits(self.limits)


class Length(HoldsNoValues, ValueRule, LimitedRule, frozen=True, tag="length"):
    """A rule that each length is within the limits: of text in characters, and of an array or map in elements."""

    column: ColumnName
    ignore_trailing_spaces: bool = True
    strength: Proportion = 1

    unit = Unit.COUNT
    reads_raw_text = True

    def is_met(self, column: "CheckedColumn") -> "RowTest":
        return column.is_length_within(self.limits, self.ignore_trailing_spaces)

    def requirement(self) -> str:
        return f"length {format_limits(self.limits)}"


class Values(ValueRule, frozen=True, tag="values"):
    """A rule that each value is one of these."""

    column: ColumnName
    one_of: Scalars
    ignore: Ignored = ()
    strength: Proportion = 1

    @property
    def reads_raw_text(self) -> bool:
        return _has_codes(self.one_of)

    def is_met(self, column: "CheckedColumn") -> "RowTest":
        return column.is_among(self.one_of, self.ignore)

    def requirement(self) -> str:
        return f"one of {list_some([literal_text(value) for value in self.one_of])}"

    def describe_without_values(self) -> str:
        return "the allowed values"

    def redact(self, masked: Sequence[str]) -> Self:
        return replace(self, one_of=[MASK])


class ValueShare(FractionRule, ColumnRule, frozen=True, tag="value_share"):
    """A rule on the fraction of all rows that have one of these values."""

    column: ColumnName
    one_of: Scalars
    ignore: Ignored = ()

    @property
    def reads_raw_text(self) -> bool:
        return _has_codes(self.one_of)

    def predicate(self, columns: "Sequence[CheckedColumn]") -> Predicate:
        return Predicate(columns[0].is_among(self.one_of, self.ignore))

    def describe_without_values(self) -> str:
        return "a share within the limits"

    def redact(self, masked: Sequence[str]) -> Self:
        return replace(self, one_of=[MASK])


def _has_codes(values: Sequence[object]) -> bool:
    """A code such as 007 or +49 would lose its form as a number."""
    return any(re.match(r"0\d|\+", literal_text(value)) for value in values)
