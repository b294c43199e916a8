"""The rule that text matches a regular expression."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from spark_profiler.checks.rules.rows import ValueRule
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import Proportion
from spark_profiler.model.values import MASK

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn, RowTest


class Pattern(ValueRule, frozen=True, tag="pattern"):
    """A rule that the whole text matches a Java regular expression, or one of several."""

    column: ColumnName
    regex: Annotated[Sequence[str], Meta(min_length=1)]
    strength: Proportion = 1

    reads_raw_text = True

    @property
    def regexes(self) -> Sequence[str]:
        return self.regex

    def is_met(self, column: "CheckedColumn") -> "RowTest":
        return column.matches(self.regex)

    def requirement(self) -> str:
        return f"matches {' or '.join(self.regex)}"

    def describe_without_values(self) -> str:
        return "the pattern"

    def redact(self, masked: Sequence[str]) -> Self:
        return replace(self, regex=[MASK])
