"""The functional dependency."""

from msgspec import Struct

from spark_profiler.model.columns import Column, ColumnName
from spark_profiler.model.requests import WILDCARD, ColumnNames, Ignored, Proportion, Threshold, Violations
from spark_profiler.model.results import ValueCount
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.base import BaseRequest, BaseResult, subset_property


class FunctionalDependency(BaseRequest, frozen=True, tag="functional_dependency"):
    """How nearly the `determinant` columns decide the `dependent` one. The options are those of CandidateKey."""

    title = "Functional Dependency"
    usual_id = "FDReq"

    determinant: ColumnNames = (WILDCARD,)
    dependent: ColumnName = WILDCARD
    strength: Proportion = 0.95
    threshold: Threshold = "Specified"
    max_violations: Violations = 100
    ignore: Ignored = ()


class DependencyViolation(Struct, frozen=True):
    """A determinant value with several dependent values.

    `dependent` is the most common of them, on `support_count` rows. The other `violation_count` rows have
    `offending` values, of which the ten most common are listed.
    """

    determinant: tuple[Value, ...]
    dependent: Value
    support_count: int
    violation_count: int
    offending: tuple[ValueCount, ...] = ()

    supporting = subset_property("supporting", "support_count")
    violating = subset_property("violating", "violation_count")


class DependencyResult(BaseResult, frozen=True, tag="functional_dependency"):
    """`strength` is the share of rows that have their determinant's most common dependent value."""

    determinant: tuple[Column, ...]
    dependent: Column
    strength: float
    holds: bool
    violations: tuple[DependencyViolation, ...] = ()
    violating_values: int | None = None
    meets_threshold: bool = True

    def offending_rows(self, rows: int | None) -> int | None:
        """Of so many rows, those without their determinant's most common dependent value."""
        is_rounded = self.violating_values is None  # as in the XML, whose seven digits give the count of few rows only
        if rows is None or (is_rounded and rows > 2_000_000):
            return 0 if self.holds else None
        return round(rows * (1 - self.strength))
