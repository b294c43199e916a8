"""The rule that a SQL condition is true."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from spark_profiler.checks.rules.base import Predicate, SqlCondition
from spark_profiler.checks.rules.rows import RowRule
from spark_profiler.engine.sql import tests_for_null
from spark_profiler.model.columns import Column
from spark_profiler.model.fields import Sql
from spark_profiler.model.masks import mentions
from spark_profiler.model.requests import Proportion

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn


class Condition(RowRule, frozen=True, tag="condition"):
    """A rule that a SQL condition is true. An error in it breaks the rule, as does a NULL without `allow_null`."""

    sql: Sql
    allow_null: bool = False
    strength: Proportion = 1

    column_names = ()

    @property
    def default_name(self) -> str:
        return self.requirement()

    @property
    def expressions(self) -> list[str]:
        return [self.sql, *super().expressions]

    def predicate(self, columns: "Sequence[CheckedColumn]") -> Predicate:
        return Predicate(SqlCondition(self.sql, self.allow_null))

    def requirement(self) -> str:
        return " ".join(self.sql.split())

    def describe_without_values(self) -> str:
        return self.describe()  # No condition is ever suggested, so its constants are the user's own.

    def redact(self, masked: Sequence[str]) -> Self:
        """Any constant in it may be a value, so only the masked columns that it names are told."""
        return replace(self, sql=f"condition({', '.join(masked[:5])})")

    def reads(self, column: Column) -> bool:
        return mentions(self.sql, [column.name])

    def needs_type_of(self, name: str) -> bool:
        return mentions(self.sql, [name])

    def counts_nulls_of(self, name: str) -> bool:
        return tests_for_null(self.sql, name)
