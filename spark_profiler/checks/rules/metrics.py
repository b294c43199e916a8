"""The bases of rules that hold a metric to limits. Nothing is rounded: fractions are compared as fractions."""

from abc import abstractmethod
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, ClassVar

from spark_profiler.checks.rules.base import BaseRule, ColumnRule, Measurements, Predicate
from spark_profiler.model.fields import Scalar
from spark_profiler.model.limits import LIMITS, Limit, Unit, datetime_in, format_limits, format_percentage
from spark_profiler.model.values import Value, literal_text, to_text
from spark_profiler.model.verdicts import Outcome
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import ColumnProfile

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn


class LimitedRule(BaseRule, frozen=True, kw_only=True):
    """`min` and `max` are allowed themselves, and `above` and `below` are not."""

    needs_limits: ClassVar[bool] = True

    min: Scalar = None
    max: Scalar = None
    above: Scalar = None
    below: Scalar = None

    @property
    @abstractmethod
    def unit(self) -> Unit:
        """What the limits are in. A subclass sets it, as in `unit = Unit.COUNT`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.needs_limits and not self.limits:
            raise self.refusal("it has no limit; give min, max, above or below")
        for side in (("min", "above"), ("max", "below")):
            if {limit.kind for limit in self.limits}.issuperset(side):
                raise self.refusal(f"{' and '.join(side)} are limits on one side; keep one")
        for limit in self.limits:
            self._check_unit(limit)
        if len(self.limits) == 2:
            lower, upper = (limit.instant or limit.number for limit in self.limits)
            if isinstance(lower, date) != isinstance(upper, date):
                raise self.refusal("one limit is a number and the other a date; make them alike")
            if lower > upper:  # type: ignore[operator]
                raise self.refusal("the lower limit is above the upper one; swap them")

    @property
    def limits(self) -> tuple[Limit, ...]:
        """Those that were given, with the lower one first."""
        given = zip(LIMITS, (self.min, self.above, self.max, self.below), strict=True)
        return tuple(Limit(kind, literal_text(value)) for kind, value in given if value is not None)

    def describe(self) -> str:
        limits = self.limits
        if self.unit in (Unit.FRACTION, Unit.CHANGE):
            limits = tuple(Limit(limit.kind, format_percentage(Fraction(limit.number or 0))) for limit in limits)
        return format_limits(limits)

    def allows(self, metric: Value) -> bool:
        answers = [limit.allows(metric) for limit in self.limits]
        if None in answers:
            raise self.refusal(f"{self.limits[0].text} is not of the type of what it limits; give a limit that is")
        return all(answers)

    def outcome_for(self, metric: Value) -> Outcome:
        """The outcome for this value of its metric."""
        # Any metric but a count may be a data value. A mean is one in a constant column or a small table, and a
        # deviation gives away a lone value among zeros.
        is_count = self.unit is Unit.COUNT
        number = float(metric) if isinstance(metric, int | float | Decimal | Fraction) else None
        if self.unit is Unit.FRACTION:
            found = format_percentage(metric)
        else:
            found = f"{metric:,}" if is_count else to_text(metric)
        return self.outcome(self.allows(metric), found, shows_data=not is_count, metric=number)

    def _check_unit(self, limit: Limit) -> None:
        given, number = f"{limit.kind} {limit.text!r:.60}", limit.number
        if number is None:
            if self.unit is Unit.VALUE and datetime_in(limit.text):
                return
            dates = ", or a date such as 2026-01-31" if self.unit is Unit.VALUE else ""
            raise self.refusal(f"{given} is not understood; write a number such as 1234.5{dates}")
        is_percentage = limit.text.strip().endswith("%")
        if self.unit is Unit.FRACTION and not 0 <= number <= 1:
            raise self.refusal(f"{given} is not a share; write one from 0 to 1, or a percentage such as 20%")
        if self.unit not in (Unit.FRACTION, Unit.CHANGE) and is_percentage:
            raise self.refusal(f"{given} is a share, and this metric is not; write a plain number")
        if self.unit is Unit.CHANGE and abs(number) >= 1 and not is_percentage:
            raise self.refusal(f"{given} could mean {limit.text}% or {100 * number:f}%; write the one that you mean")
        if self.unit is Unit.COUNT and (number < 0 or "." in limit.text.removesuffix(".0")):
            raise self.refusal(f"{given} is not a count; write a whole number, without separators")


class FractionRule(LimitedRule, frozen=True):
    """Its metric is the fraction of all rows on which its predicate is true."""

    unit = Unit.FRACTION

    @abstractmethod
    def predicate(self, columns: "Sequence[CheckedColumn]") -> Predicate: ...

    def evaluate(self, measured: Measurements) -> Outcome:
        fraction = Fraction(measured.hits, measured.total)
        found = f"{format_percentage(fraction)} ({measured.hits:,} of {measured.total:,})"
        return self.outcome(
            self.allows(fraction), found, shows_data=False, metric=float(fraction), count=measured.total
        )


class ProfileRule(LimitedRule, ColumnRule, frozen=True):
    """Its metric is in the profile of one column."""

    allows_array_elements = True

    @abstractmethod
    def profile_requests(self) -> tuple[Request, ...]: ...

    @abstractmethod
    def metric(self, profile: ColumnProfile) -> Value:
        """The metric, or None if the column has none."""

    def evaluate(self, measured: Measurements) -> Outcome:
        (profile,) = measured.table.columns
        metric = self.metric(profile)
        if metric is not None:
            return self.outcome_for(metric)
        reasons = (skipped.reason for skipped in profile.skipped)
        return self.no_data(next(reasons, f"it does not apply to {profile.column.type.name}"))
