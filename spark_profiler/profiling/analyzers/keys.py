"""The candidate key."""

from spark_profiler.model.columns import Column
from spark_profiler.model.requests import WILDCARD, ColumnNames, Ignored, Proportion, Threshold, Violations
from spark_profiler.model.results import KeyViolation
from spark_profiler.profiling.analyzers.base import BaseRequest, BaseResult


class CandidateKey(BaseRequest, frozen=True, tag="candidate_key"):
    """How nearly some columns tell the rows apart. Each `*` stands for one more column, or for none.

    `threshold` says which candidates of a `*` are reported: "Specified" those of at least `strength`, "Exact" those
    that hold on every row, and "None" all of them. Columns that are all named always get a result.
    """

    title = "Candidate Key"
    usual_id = "KeyReq"

    columns: ColumnNames = (WILDCARD,)
    strength: Proportion = 0.95
    threshold: Threshold = "Specified"
    max_violations: Violations = 100
    ignore: Ignored = ()


class KeyResult(BaseResult, frozen=True, tag="candidate_key"):
    """`strength` is distinct values over rows. `violations` are the first of `violating_values`.

    A request that names all its columns always has a result, and `meets_threshold` says whether SSIS would report it.
    """

    columns: tuple[Column, ...]
    strength: float
    holds: bool
    violations: tuple[KeyViolation, ...] = ()
    violating_values: int | None = None
    meets_threshold: bool = True

    def offending_rows(self, rows: int | None) -> int | None:
        """Of so many rows, those that share their value with another."""
        if rows is None or self.violating_values is None:
            return 0 if self.holds else None
        return round(rows * (1 - self.strength)) + self.violating_values
