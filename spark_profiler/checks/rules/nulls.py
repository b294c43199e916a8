"""The rules on missing values that quarantine rows."""

from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from spark_profiler.checks.rules.base import ColumnRule, HoldsNoValues, Measurements, Predicate
from spark_profiler.checks.rules.metrics import FractionRule
from spark_profiler.checks.rules.rows import RowRule
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import Proportion

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn


class NotNull(HoldsNoValues, RowRule, ColumnRule, frozen=True, tag="not_null"):
    """A rule that each row has a value. With `blanks`, text that is empty or only spaces is missing too."""

    column: ColumnName
    blanks: bool = False
    strength: Proportion = 1

    is_about_nulls = True

    def predicate(self, columns: "Sequence[CheckedColumn]") -> Predicate:
        return Predicate(columns[0].is_null(or_blank=self.blanks))

    def requirement(self) -> str:
        return "not NULL or blank" if self.blanks else "not NULL"


class NullRatio(HoldsNoValues, FractionRule, ColumnRule, frozen=True, tag="null_ratio"):
    """A rule on the fraction of all rows that are NULL. If there are too many, they are quarantined."""

    column: ColumnName

    is_about_nulls = True

    def predicate(self, columns: "Sequence[CheckedColumn]") -> Predicate:
        return Predicate(columns[0].is_null())

    def quarantine_reason(self, measured: Measurements) -> str | None:
        ratio = Fraction(measured.hits, measured.total or 1)
        has_too_many = not all(limit.is_lower or limit.allows(ratio) for limit in self.limits)
        return "not NULL" if measured.hits and has_too_many else None
