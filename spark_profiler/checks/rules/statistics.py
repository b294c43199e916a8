"""The rules on the statistics of a column."""

from spark_profiler.checks.rules.base import HoldsNoValues, as_fraction
from spark_profiler.checks.rules.metrics import ProfileRule
from spark_profiler.model.columns import DATETIMES, NUMBERS, Column, ColumnName
from spark_profiler.model.limits import Unit, format_percentage
from spark_profiler.model.requests import Proportion
from spark_profiler.model.values import Value, as_printed
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.profiles import ColumnProfile


class _StatisticRule(HoldsNoValues, ProfileRule, frozen=True):
    column: ColumnName

    def profile_requests(self) -> tuple[Request, ...]:
        return (Statistics(self.column, quantiles=()),)

    def check_column(self, column: Column) -> None:
        limit = self.limits[0]
        if column.type.kind in (NUMBERS if limit.number is None else DATETIMES):
            raise self.refusal(f"{column.name!r} is {column.type.name}, and {limit.text} is not; fix that")


class Minimum(_StatisticRule, frozen=True, tag="minimum"):
    """A rule on the least finite value."""

    unit = Unit.VALUE

    def metric(self, profile: ColumnProfile) -> Value:
        return as_printed(profile.minimum, profile.column)


class Maximum(_StatisticRule, frozen=True, tag="maximum"):
    """A rule on the greatest finite value."""

    unit = Unit.VALUE

    def metric(self, profile: ColumnProfile) -> Value:
        return as_printed(profile.maximum, profile.column)


class Mean(_StatisticRule, frozen=True, tag="mean"):
    """A rule on the mean of the finite values."""

    unit = Unit.NUMBER

    def metric(self, profile: ColumnProfile) -> Value:
        return profile.mean


class StdDev(_StatisticRule, frozen=True, tag="std_dev"):
    """A rule on the population standard deviation of the finite values."""

    unit = Unit.NUMBER

    def metric(self, profile: ColumnProfile) -> Value:
        return profile.std_dev


class Quantile(_StatisticRule, frozen=True, tag="quantile"):
    """A rule on the exact quantile at `probability`, by default the median."""

    probability: Proportion = 0.5

    unit = Unit.VALUE

    def profile_requests(self) -> tuple[Request, ...]:
        return (Statistics(self.column, quantiles=(self.probability,)),)

    def metric(self, profile: ColumnProfile) -> Value:
        return as_printed(profile.statistics.quantiles[0].value, profile.column) if profile.statistics else None

    def describe(self) -> str:
        return f"{format_percentage(as_fraction(self.probability))} quantile {super().describe()}"
