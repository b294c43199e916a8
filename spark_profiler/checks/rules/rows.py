"""The bases of rules that each row meets or breaks."""

from abc import abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from spark_profiler.checks.rules.base import BaseRule, ColumnRule, Measurements, Predicate, as_fraction
from spark_profiler.model.limits import format_percentage
from spark_profiler.model.verdicts import Outcome

if TYPE_CHECKING:
    from spark_profiler.checks.columns import CheckedColumn, RowTest


class RowRule(BaseRule, frozen=True):
    """It passes if at least `strength` of the rows meet it. The others are quarantined even then."""

    is_about_each_row = True

    @property
    @abstractmethod
    def strength(self) -> float:
        """A subclass declares this as its last field: `strength: Proportion = 1`."""

    @abstractmethod
    def predicate(self, columns: "Sequence[CheckedColumn]") -> Predicate:
        """The rows that break it."""

    @abstractmethod
    def requirement(self) -> str:
        """What each row should be like, such as "not NULL"."""

    def describe(self) -> str:
        if self.strength == 1:
            return self.requirement()
        return f"{self.requirement()} in {format_percentage(as_fraction(self.strength))} of rows"

    def evaluate(self, measured: Measurements) -> Outcome:
        broken, total = measured.hits, measured.total
        strength = Fraction(total - broken, total) if total else Fraction(1)
        if broken:
            found = f"{broken:,} of {total:,} break it ({format_percentage(1 - strength)})"
        else:
            found = f"all {total:,} meet it" if total else "only NULLs"
        return self.outcome(
            strength >= as_fraction(self.strength),
            found,
            shows_data=False,
            metric=float(strength),
            violations=broken,
            count=total,
            examples=measured.examples,
        )

    def quarantine_reason(self, measured: Measurements) -> str | None:
        return self.requirement() if measured.hits else None


class ValueRule(RowRule, ColumnRule, frozen=True):
    """A row rule on the values of one column. It leaves NULLs alone, and its outcome has examples."""

    @abstractmethod
    def is_met(self, column: "CheckedColumn") -> "RowTest":
        """Whether a value meets it. A value for which this is NULL breaks it."""

    def predicate(self, columns: "Sequence[CheckedColumn]") -> Predicate:
        (column,) = columns
        breaks = column.value.isNotNull() if column.is_void else column.breaks(self.is_met(column))
        return Predicate(breaks, values_of=column)
