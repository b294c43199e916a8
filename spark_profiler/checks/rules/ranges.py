"""The rules that each value, or its length, is within limits."""

from typing import TYPE_CHECKING

from spark_profiler.checks.rules.base import HoldsNoValues
from spark_profiler.checks.rules.metrics import LimitedRule
from spark_profiler.checks.rules.rows import ValueRule
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.limits import Unit, format_limits
from spark_profiler.model.requests import Proportion

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn, Expression


class Range(HoldsNoValues, ValueRule, LimitedRule, frozen=True, tag="range"):
    """The number or date is within the limits. NaN is not, and neither is text that reads as no such value."""

    column: ColumnName
    strength: Proportion = 1

    unit = Unit.VALUE

    def is_met(self, column: "CheckedColumn") -> "Expression":
        return column.is_within(self.limits)

    def requirement(self) -> str:
        return format_limits(self.limits)


class Length(HoldsNoValues, ValueRule, LimitedRule, frozen=True, tag="length"):
    """The length is within the limits: of text in characters, and of an array or map in elements."""

    column: ColumnName
    ignore_trailing_spaces: bool = True
    strength: Proportion = 1

    unit = Unit.COUNT
    reads_raw_text = True

    def is_met(self, column: "CheckedColumn") -> "Expression":
        return column.is_length_within(self.limits, self.ignore_trailing_spaces)

    def requirement(self) -> str:
        return f"length {format_limits(self.limits)}"
