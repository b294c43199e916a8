"""What every rule defines, and what the runner gives it.

A rule describes, and the runner executes. The rule names the rows to count (`predicate`), the profiles to make
(`profile_requests`) or its `aggregates`. The runner shares the scans among all rules, and hands each its
`Measurements`, of the table or of one group, to `evaluate`. The runner also applies `where` and `by`. Most rules derive
from a base in `rows.py` or `metrics.py`, which does most of this.

No rule file imports pyspark, since rules are read and validated without it.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from fractions import Fraction
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import asdict, force_setattr, replace

from spark_profiler.model.abstract import AbstractStruct
from spark_profiler.model.columns import Column, ColumnName, is_repeated, join_names
from spark_profiler.model.errors import RequestError
from spark_profiler.model.fields import Sql
from spark_profiler.model.masks import is_named
from spark_profiler.model.requests import WILDCARD, check_options
from spark_profiler.model.usage import is_among
from spark_profiler.model.usual import PastRun
from spark_profiler.model.values import Value
from spark_profiler.model.verdicts import Example, Outcome, Severity
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import ProfileRun, TableProfile

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from spark_profiler.checks.columns import CheckedColumn, Expression, RowTest
    from spark_profiler.profiling.offenders import OffenderFinder

_MOST_LISTED = 5


class SqlCondition(NamedTuple):
    """The rows on which a user's SQL is false or fails, or is NULL unless that is allowed."""

    sql: str
    allows_null: bool


class Predicate(NamedTuple):
    """The rows to count for a rule. The same condition quarantines them, so the counts and the rows agree.

    With `values_of`, they are counted among the rows that have a value in that column, which also gives the examples.
    """

    condition: "RowTest | SqlCondition"
    values_of: "CheckedColumn | None" = None


class SqlAggregate(NamedTuple):
    """A user's SQL that gives one number or time for all rows."""

    sql: str


class Largest(NamedTuple):
    """The largest of some integers, among those `up_to` a limit. There is none if `values` is None."""

    values: "Expression | None"
    up_to: int


class Measurements(Struct, frozen=True):
    """What the scans found for one rule, in the table or in one group of its rows.

    Attributes:
        row_count: The rows that meet the rule's `where`.
        hits: The rule's predicate is true on so many of `total` rows.
        profile: It answers the rule's requests and no others.
        label: How the group is shown. The rows of a counted group are found again by its `key`.
        at: The time at which the run counts as made. `past` has the runs before that, the oldest first.
        aggregates: The value of each that the rule asked for. `other_aggregates` are those of its other table.
        hides_other: Whether a mask covers those of the other table.
        changed_at: When the table's data last changed.
        masked: The names of the masked `columns`.
    """

    row_count: int
    hits: int = 0
    total: int = 0
    examples: Sequence[Example] = ()
    profile: ProfileRun = ProfileRun("", (), ())
    columns: Sequence[Column] = ()
    baseline: TableProfile | None = None
    label: str = ""
    key: str = ""
    at: datetime = datetime.min
    past: Sequence[PastRun] = ()
    aggregates: Sequence[Value] = ()
    other_aggregates: Sequence[Value] = ()
    hides_other: bool = False
    changed_at: datetime | None = None
    masked: Sequence[str] = ()

    @property
    def table(self) -> TableProfile:
        return self.profile.tables[0]


class BaseRule(
    AbstractStruct, frozen=True, kw_only=True, tag_field="rule", forbid_unknown_fields=True, omit_defaults=True
):
    """`name` labels the outcome and the rows' reasons. A rule whose `severity` is "warn" stops nothing.

    With `where`, it judges only the rows that meet that SQL condition. With `by`, it must hold among the rows of each
    value of those columns. `description`, `owner` and `tags` go with its outcome, and a check can pick rules by tag.
    """

    allows_groups: ClassVar[bool] = True
    allows_array_elements: ClassVar[bool] = False
    needs_rows: ClassVar[bool] = True
    """Whether an empty table gives it no data."""
    is_about_each_row: ClassVar[bool] = False
    """Whether only rows can break it, so that it holds if its `where` picks none of a table's rows."""
    needs_baseline: ClassVar[bool] = False
    needs_history: ClassVar[bool] = False
    is_about_nulls: ClassVar[bool] = False
    """Whether it only asks if values are there. In CSV it then needs no type, but must know which words mean NULL."""
    compares_rows: ClassVar[bool] = False
    """Whether it asks if values equal each other. A bad cell of CSV must not hide that 1.2.2026 is 01.02.2026."""

    name: str = ""
    severity: Severity = "fail"
    by: Sequence[ColumnName] = ()
    where: Sql | None = None
    description: str = ""
    owner: str = ""
    tags: Sequence[str] = ()

    def __init_subclass__(cls) -> None:
        """Refuse a class whose methods the runner could not use together."""
        has_predicate = cls.predicate is not BaseRule.predicate
        if cls.profile_requests is not BaseRule.profile_requests:
            if has_predicate:
                raise TypeError(f"{cls.__name__} has both predicate and profile_requests; make a rule of each.")
            if cls.aggregates is not BaseRule.aggregates:
                raise TypeError(f"{cls.__name__} has both aggregates and profile_requests; make a rule of each.")
        quarantines = cls.quarantine_reason is not BaseRule.quarantine_reason
        if quarantines and not (has_predicate or issubclass(cls, FlaggingRule)):
            raise TypeError(f"{cls.__name__} cannot find the rows to quarantine; give it a predicate, or FlaggingRule.")

    def __post_init__(self) -> None:
        for field in _list_fields(type(self)):
            value = asdict(self)[field]
            if isinstance(value, str | Real | date):  # One value stands for a list of one.
                force_setattr(self, field, [value])
        if not isinstance(self.where, str | None):
            raise self.refusal("its where must be SQL text, so that it can be saved; write it so")
        if self.where is not None and not self.where.strip():
            force_setattr(self, "where", None)
        check_options(self)
        if self.by and not self.allows_groups:
            raise self.refusal("this rule is of the whole table; leave out by, or add those columns to a key's own")
        if WILDCARD in self.column_names:
            raise self.refusal("a rule names its columns, so * stands for none; write a rule for each")

    # Every rule defines these, itself or through a base. Only `HoldsNoValues` defines the last two.

    @property
    @abstractmethod
    def column_names(self) -> tuple[ColumnName, ...]:
        """The columns of the checked table that it names."""

    @abstractmethod
    def evaluate(self, measured: Measurements) -> Outcome:
        """Decide whether it holds, and say what was found."""

    @abstractmethod
    def describe(self) -> str:
        """What it expects, such as "at most 20%"."""

    @abstractmethod
    def describe_without_values(self) -> str:
        """What a notification may say that it expects. Suggested rules copy data values into their fields."""

    @abstractmethod
    def redact(self, masked: Sequence[str]) -> Self:
        """The rule as it may be described when it reads these masked columns, with `MASK` for each data value."""

    # A rule asks for its measurements through one of these three.

    def predicate(self, columns: "Sequence[CheckedColumn]") -> Predicate | None:
        """The rows to count in the scan that all rules share. `columns` are those of `column_names`."""
        return None

    def profile_requests(self) -> tuple[Request, ...]:
        """The profiles to make."""
        return ()

    def aggregates(self, columns: "Sequence[CheckedColumn]", at: datetime) -> Sequence[SqlAggregate | Largest]:
        """What to work out in the scan that all rules share, for a run that counts as made `at` this time."""
        return ()

    # A rule that quarantines rows defines this. Unless it has a predicate, it must be a `FlaggingRule`.

    def quarantine_reason(self, measured: Measurements) -> str | None:
        """What its offending rows should be like, or None if no row is at fault."""
        return None

    # These tell the planner how to read the columns. Their defaults suit most rules.

    @property
    def reads_raw_text(self) -> bool:
        """Whether it is about the text as it was typed, so that CSV must not give its columns a type."""
        return False

    @property
    def regexes(self) -> Sequence[str]:
        """Its regular expressions, which Java checks for all rules at once."""
        return ()

    @property
    def expressions(self) -> list[str]:
        """The user's SQL that it runs on the table."""
        return [self.where] if self.where else []

    @property
    def needs_last_change(self) -> bool:
        """Whether it asks when the table's data last changed."""
        return False

    def check_column(self, column: Column) -> None:
        """Refuse one of its columns, before any scan, if the type does not suit the rule."""
        if is_repeated(column.path) and not self.allows_array_elements:
            raise self.refusal(f"{column.name!r} has many values in a row; use a condition with forall")

    def reads(self, column: Column) -> bool:
        """Whether it sees this column's values, and so is redacted if the column is masked."""
        return any(is_named(column, name) for name in self.column_names)

    def needs_type_of(self, name: str) -> bool:
        """Whether it cannot be evaluated while the format of this column of CSV is in question."""
        return not self.is_about_nulls and is_among(self.column_names, name)

    def counts_nulls_of(self, name: str) -> bool:
        """Whether it cannot be evaluated while a word in this column of CSV may or may not mean NULL."""
        return self.is_about_nulls and is_among(self.column_names, name)

    # The rest is the same for all rules, or nearly so.

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def default_name(self) -> str:
        return f"{self.kind}({join_names(self.column_names)})" if self.column_names else self.kind

    @property
    def filter_text(self) -> str:
        """Its `where` on one line."""
        return " ".join((self.where or "").split())

    @property
    def filtered_name(self) -> str:
        return f"{self.default_name} where {self.filter_text}" if self.where else self.default_name

    def outcome(
        self,
        passed: bool,
        found: str,
        *,
        shows_data: bool,
        metric: float | None = None,
        violations: int | None = None,
        count: int | None = None,
        examples: Iterable[Example] = (),
    ) -> Outcome:
        """`shows_data` says whether `found` or `metric` may be a data value, which masks and notifications hide."""
        return Outcome(
            name=self.name,
            rule=self.kind,
            columns=tuple(join_names([name]) for name in self.column_names),
            severity=self.severity,
            passed=passed,
            expected=self.describe(),
            found=found,
            figure=metric,
            violations=violations,
            count=count,
            examples=tuple(examples),
            shows_data=shows_data,
            expected_without_values=self.describe_without_values(),
            where=self.filter_text,
            description=self.description,
            owner=self.owner,
            tags=tuple(self.tags),
        )

    def no_data(self, why: str) -> Outcome:
        """The outcome when its metric does not exist, which is not a pass."""
        return self.outcome(False, f"no data: {why}", shows_data=False)

    def refusal(self, problem: str) -> RequestError:
        return RequestError(f"{self.name or self.default_name}: {problem}.")


class ColumnRule(BaseRule, frozen=True):
    """A rule on one column. Its subclass declares the field `column`, and so decides the order of its arguments."""

    @property
    @abstractmethod
    def column(self) -> ColumnName: ...

    @property
    def column_names(self) -> tuple[ColumnName, ...]:
        return (self.column,)


class FlaggingRule(BaseRule, frozen=True):
    """A rule whose offending rows no predicate can find, because it compares the rows with each other."""

    allows_groups = False
    is_about_each_row = True
    compares_rows = True

    @abstractmethod
    def flag_rows(self, offenders: "OffenderFinder", table: "DataFrame") -> "DataFrame":
        """The rows, with a flag on those that break it. `table` has the checked rows under their own names."""


class HoldsNoValues(BaseRule, frozen=True):
    """A rule takes this as its first base to say that its description has no data values, and needs no redaction.

    Limits are not such values: a user typed them, and none are suggested for a masked column.
    """

    def describe_without_values(self) -> str:
        return self.describe()

    def redact(self, masked: Sequence[str]) -> Self:
        return self


def with_names(rules: Iterable[BaseRule]) -> tuple[BaseRule, ...]:
    """The rules, each with a name of its own."""
    rules, taken = tuple(rules), set()
    for name in filter(None, (rule.name for rule in rules)):
        if name in taken:
            raise RequestError(f"Two rules are named {name!r}; rename one.")
        taken.add(name)
    named = []
    for rule in rules:
        stem = f"{rule.filtered_name} by {join_names(rule.by)}" if rule.by else rule.filtered_name
        name, number = rule.name or stem, 1
        while not rule.name and name in taken:
            number += 1
            name = f"{stem} {number}"
        taken.add(name)
        named.append(replace(rule, name=name))
    return tuple(named)


def as_fraction(number: float) -> Fraction:
    """The decimal that was typed, so that 19 rows of 20 reach 0.95."""
    return Fraction(str(number))


def list_some(texts: Sequence[str]) -> str:
    listed = ", ".join(texts[:_MOST_LISTED])
    return f"{listed} and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else listed


@cache
def _list_fields(rule: type[BaseRule]) -> list[str]:
    return [name for name, kind in get_type_hints(rule).items() if get_origin(kind) is Sequence]
