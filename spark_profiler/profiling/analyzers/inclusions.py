"""The value inclusion."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import field
from msgspec.structs import force_setattr

from spark_profiler.model.columns import Column, ColumnName
from spark_profiler.model.requests import WILDCARD, ColumnNames, Ignored, Proportion, Threshold, Violations
from spark_profiler.model.results import KeyViolation
from spark_profiler.model.sources import SourceInfo
from spark_profiler.profiling.analyzers.base import BaseRequest, BaseResult


class ValueInclusion(BaseRequest, frozen=True, tag="value_inclusion"):
    """How many rows have their values of `columns` among the `superset_columns` of another table.

    `superset` is a DataFrame, a path or a table's name; None means the profiled rows themselves. Without
    `superset_columns`, they are named as `columns` are. The superset columns must also be a key, as far as
    `key_strength` and `key_threshold` ask. In `superset_where` and `superset_options`, a saved request keeps how
    a superset from `sp.read` was read.
    """

    title = "Value Inclusion"
    usual_id = "InclusionReq"

    columns: ColumnNames = (WILDCARD,)
    superset: Any = None
    superset_columns: Sequence[ColumnName] = ()
    strength: Proportion = 0.95
    threshold: Threshold = "Specified"
    key_strength: Proportion = 0.95
    key_threshold: Threshold = "Specified"
    max_violations: Violations = 100
    ignore: Ignored = ()
    superset_where: str = ""
    superset_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        force_setattr(self, "superset_columns", self.superset_columns or self.columns)
        if len(self.columns) != len(self.superset_columns):
            raise self._refusal("columns and superset_columns are paired by position, so give as many of each")


class InclusionResult(BaseResult, frozen=True, tag="value_inclusion"):
    """`strength` is the share of the `count` rows without a NULL whose values the superset has."""

    columns: tuple[Column, ...]
    superset: SourceInfo
    superset_columns: tuple[Column, ...]
    strength: float
    holds: bool
    violations: tuple[KeyViolation, ...] = ()
    violating_values: int | None = None
    count: int | None = None
    missing_count: int | None = None
    key_strength: float | None = None
    meets_threshold: bool = True

    def offending_rows(self, rows: int | None) -> int | None:
        return 0 if self.holds else self.missing_count
