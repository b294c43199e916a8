"""The rule on any SQL aggregate, by itself or beside that of another table."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec.structs import replace

from spark_profiler.checks.rules.base import Measurements, SqlAggregate
from spark_profiler.checks.rules.metrics import LimitedRule
from spark_profiler.engine.sql import counts_values_of
from spark_profiler.model.columns import Column
from spark_profiler.model.fields import Scalar, Sql
from spark_profiler.model.limits import Unit, as_ticks, number_in
from spark_profiler.model.masks import mentions
from spark_profiler.model.values import MASK, Value, literal_text, to_text
from spark_profiler.model.verdicts import Outcome

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn

_ESTIMATE = re.compile(r"\b(approx_\w+|\w+_approx|\w+_sketch_\w+)\s*\(", re.IGNORECASE)
_FLOAT_NOISE = Fraction(1, 10**12)
"""The same floats, added in another order, may give sums that differ by this share."""


class Aggregate(LimitedRule, frozen=True, tag="aggregate"):
    """A rule that a SQL aggregate is within the limits, or within a `tolerance` of that of an `other` table.

    `other` is a DataFrame, a path or a table. Its aggregate is `other_sql`, by default the same, of the rows that meet
    `other_where`. The tolerance is an amount, or a percentage of the other's aggregate. With `by`, both tables must
    have those columns and the same groups.
    """

    sql: Sql
    other: Any = None
    other_sql: Sql | None = None
    other_where: Sql | None = None
    tolerance: Scalar = 0

    column_names = ()
    unit = Unit.VALUE
    needs_limits = False
    needs_rows = False  # No rows have a count of 0. Their sum is NULL, which is no data.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.other is None and (self.other_sql or self.other_where or self.tolerance):
            raise self.refusal("other_sql, other_where and tolerance are about another table; name it in other")
        if self.other is None and not self.limits:
            raise self.refusal("it has no limit; give min, max, above or below, or an other table")
        if isinstance(self.other, str) and self.other.lower().startswith("jdbc:"):
            raise self.refusal("a database needs options; give as the other what sp.read or a read step gives")
        tolerance = number_in(literal_text(self.tolerance))
        if tolerance is None or tolerance < 0:
            raise self.refusal(f"tolerance {self.tolerance!r:.60} is not understood; write one such as 0.01 or 0.5%")

    @property
    def default_name(self) -> str:
        return " ".join(self.sql.split())

    @property
    def expressions(self) -> list[str]:
        return [self.sql, *super().expressions]

    def of_other(self) -> "Aggregate":
        """The rule that measures the other table."""
        return replace(self, sql=self.other_sql or self.sql, where=self.other_where)

    def aggregates(self, columns: "Sequence[CheckedColumn]", at: datetime) -> list[SqlAggregate]:
        return [SqlAggregate(self.sql)]

    def evaluate(self, measured: Measurements) -> Outcome:
        (value,) = measured.aggregates or (None,)
        if value is None:
            return self.no_data("the aggregate is NULL" if measured.row_count else "there are no rows")
        if not _is_finite(value):
            return self.outcome(False, to_text(value), shows_data=False)
        outcome = self.outcome_for(value)
        if _ESTIMATE.search(self.sql):
            outcome = replace(outcome, found=f"{outcome.found} (an estimate)")
        if self.other is None:
            return outcome
        (theirs,) = measured.other_aggregates or (None,)
        if theirs is None:
            return self.no_data("the other table has no such rows, or its aggregate is NULL")
        agrees = _is_finite(theirs) and self._agrees(value, theirs)
        shown = MASK if measured.hides_other else to_text(theirs)
        return replace(outcome, passed=outcome.passed and agrees, found=f"{outcome.found}, against {shown}")

    def describe(self) -> str:
        parts = [super().describe()]
        if self.other is not None:
            tolerance = literal_text(self.tolerance)
            nearness = f"within {tolerance} of" if number_in(tolerance) else "equal to"
            parts.append(f"{nearness} that of the other table")
        return " and ".join(filter(None, parts))

    def describe_without_values(self) -> str:
        return self.describe()

    def redact(self, masked: Sequence[str]) -> Self:
        """Any constant in it may be a value, so only the masked columns that it names are told."""
        return replace(self, sql=f"aggregate({', '.join(masked[:5])})")

    def reads(self, column: Column) -> bool:
        return mentions(self.sql, [column.name]) or mentions(self.other_sql or "", [column.name])

    def needs_type_of(self, name: str) -> bool:
        return mentions(self.sql, [name])

    def counts_nulls_of(self, name: str) -> bool:
        return counts_values_of(self.sql, name)

    def _agrees(self, ours: Value, theirs: Value) -> bool:
        text = literal_text(self.tolerance)
        allowed = Fraction(number_in(text) or 0)
        if _is_time(ours) != _is_time(theirs):
            raise self.refusal("one aggregate is a number and the other a date or time; make them alike")
        if _is_time(ours):
            if allowed:
                raise self.refusal("a tolerance is for numbers; turn the times into those with unix_seconds")
            return bool(as_ticks(ours) == as_ticks(theirs))
        first, second = Fraction(to_text(ours)), Fraction(to_text(theirs))
        if text.strip().endswith("%"):
            allowed *= abs(second)
        if isinstance(ours, float) or isinstance(theirs, float):
            allowed += _FLOAT_NOISE * abs(second)
        return abs(first - second) <= allowed


def _is_finite(value: Value) -> bool:
    return not isinstance(value, float) or math.isfinite(value)


def _is_time(value: Value) -> bool:
    return isinstance(value, date | np.datetime64)
