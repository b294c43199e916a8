"""What to expect of a table. Users know this module as `sp.expect`.

A row rule is met or broken by each row, and passes if at least `strength` of the rows meet it. Any other rule
holds one figure to the limits `min`, `max`, `above` and `below`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr, replace

from spark_profiler.model.columns import ColumnName, join_names
from spark_profiler.model.errors import RequestError
from spark_profiler.model.fields import Scalar, Sql
from spark_profiler.model.limits import LIMITS, Limit, moment_in, number_in
from spark_profiler.model.requests import WILDCARD, ColumnNames, Ignored, Proportion, check_options
from spark_profiler.model.values import literal_text
from spark_profiler.profiling.analyzers.registry import Request

Severity = Literal["fail", "warn"]
Takes = Literal["share", "count", "number", "value", "change"]
Texts = Annotated[Sequence[str], Meta(min_length=1)]
Scalars = Annotated[Sequence[Scalar], Meta(min_length=1, max_length=10_000)]

_OTHER_NAMES = {"string": "text", "long": "bigint", "short": "smallint", "byte": "tinyint", "real": "float"}
_TYPE = re.compile(
    r"any|text|number|integer|(tiny|small|big)?int|float|double|decimal(\(\d+,\d+\))?|boolean|binary|date|time(\(\d\))?"
    r"|timestamp(_ntz)?|array|map|struct|variant|void|interval\w*|geo(metry|graphy)\(\w+\)"
)


class BaseRule(Struct, frozen=True, kw_only=True, tag_field="rule", forbid_unknown_fields=True, omit_defaults=True):
    """`name` labels the outcome and the rows' reasons. A rule whose `severity` is "warn" stops nothing.

    With `by`, it must hold among the rows of each value of those columns.
    """

    name: str = ""
    severity: Severity = "fail"
    by: Sequence[ColumnName] = ()

    def __post_init__(self) -> None:
        for field in ("one_of", "regex"):
            if isinstance(given := getattr(self, field, None), str | Real | date):
                force_setattr(self, field, [given])
        check_options(self)
        if self.by and isinstance(self, Strength | XPath | Schema | Change):
            raise self._refusal("this rule is of the whole table; leave out by, or add those columns to a key's own")
        if WILDCARD in self.column_names:
            raise self._refusal("a rule names its columns, so * stands for none; write a rule for each")

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def column_names(self) -> tuple[ColumnName, ...]:
        """Those of the checked table."""
        return (self.column,) if hasattr(self, "column") else tuple(getattr(self, "columns", ()))

    @property
    def usual_name(self) -> str:
        return f"{self.kind}({join_names(self.column_names)})" if self.column_names else self.kind

    def _refusal(self, fault: str) -> RequestError:
        return RequestError(f"{self.name or self.usual_name}: {fault}.")


class Limited(BaseRule, frozen=True, kw_only=True):
    """`min` and `max` are allowed themselves, and `above` and `below` are not."""

    takes: ClassVar[Takes] = "count"
    needs_limit: ClassVar[bool] = True

    min: Scalar = None
    max: Scalar = None
    above: Scalar = None
    below: Scalar = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.needs_limit and not self.limits:
            raise self._refusal("it has no limit; give min, max, above or below")
        for side in (("min", "above"), ("max", "below")):
            if all(getattr(self, name) is not None for name in side):
                raise self._refusal(f"{' and '.join(side)} are limits on one side; keep one")
        values = list(map(self._value_of, self.limits))
        if len({isinstance(value, Decimal) for value in values}) > 1:
            raise self._refusal("one limit is a number and the other a date; make them alike")
        ends = [limit.instant or value for limit, value in zip(self.limits, values, strict=True)]
        if len(ends) == 2 and ends[0] > ends[1]:
            raise self._refusal("the lower limit is above the upper one; swap them")

    @property
    def limits(self) -> tuple[Limit, ...]:
        """The lower one first."""
        given = ((name, getattr(self, name)) for name in LIMITS)
        return tuple(Limit(name, literal_text(value)) for name, value in given if value is not None)

    def _value_of(self, limit: Limit) -> Any:
        place, number = f"{limit.kind} {limit.text!r:.60}", number_in(limit.text)
        if number is None and self.takes == "value" and (moment := moment_in(limit.text)):
            return moment
        if number is None:
            dates = ", or a date such as 2026-01-31" * (self.takes == "value")
            raise self._refusal(f"{place} is not understood; write a number such as 1234.5{dates}")
        if self.takes == "share" and not 0 <= number <= 1:
            raise self._refusal(f"{place} is not a share; write one from 0 to 1, or a percentage such as 20%")
        if self.takes not in ("share", "change") and limit.text.strip().endswith("%"):
            raise self._refusal(f"{place} is a share, and this figure is not; write a plain number")
        if self.takes == "change" and abs(number) >= 1 and not limit.text.strip().endswith("%"):
            raise self._refusal(f"{place} could mean {limit.text}% or {100 * number:f}%; write the one that you mean")
        if self.takes == "count" and (number < 0 or "." in limit.text.removesuffix(".0")):
            raise self._refusal(f"{place} is not a count; write a whole number, without separators")
        return number


class RowCount(Limited, frozen=True, tag="row_count"):
    """The number of rows."""


class NullRatio(Limited, frozen=True, tag="null_ratio"):
    """NULLs over all rows. If there are too many, their rows are quarantined."""

    takes = "share"

    column: ColumnName


class ValueShare(Limited, frozen=True, tag="value_share"):
    """The rows that have one of these values, over all rows."""

    takes = "share"

    column: ColumnName
    one_of: Scalars
    ignore: Ignored = ()


class Figure(Limited, frozen=True):
    """A figure of a column's profile, under the name that it has there."""

    column: ColumnName


class NullCount(Figure, frozen=True, tag="null_count"):
    """The number of NULLs."""


class EmptyCount(Figure, frozen=True, tag="empty_count"):
    """The number of empty texts, arrays, maps or binary values."""


class BlankCount(Figure, frozen=True, tag="blank_count"):
    """The number of texts of white space only."""


class NanCount(Figure, frozen=True, tag="nan_count"):
    """The number of NaNs."""


class InfiniteCount(Figure, frozen=True, tag="infinite_count"):
    """The number of infinite values."""


class DistinctCount(Figure, frozen=True, tag="distinct_count"):
    """The exact number of values, without NULL."""


class Minimum(Figure, frozen=True, tag="minimum"):
    """The least finite value."""

    takes = "value"


class Maximum(Figure, frozen=True, tag="maximum"):
    """The greatest finite value."""

    takes = "value"


class Mean(Figure, frozen=True, tag="mean"):
    """The mean of the finite values."""

    takes = "number"


class StdDev(Figure, frozen=True, tag="std_dev"):
    """The population deviation of the finite values."""

    takes = "number"


class Quantile(Figure, frozen=True, tag="quantile"):
    """The exact quantile at `probability`, by default the median."""

    takes = "value"

    probability: Proportion = 0.5


class XPath(Limited, frozen=True, tag="xpath"):
    """An expression on the profile's XML. It must be true, or else each value that it selects within the limits.

    `requests` say what to profile. Without them, the column profiles that the expression mentions are made.
    """

    takes = "value"
    needs_limit = False

    expression: str
    requests: Sequence[Request] = ()


class Schema(BaseRule, frozen=True, tag="schema"):
    """The table has these columns, and with `only` no others.

    A type is Spark's name for it, or one of the families any, text, number, integer, decimal and timestamp.
    """

    types: Annotated[Mapping[str, str], Meta(min_length=1)]
    only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, kind in self.wanted.items():
            if not _TYPE.fullmatch(kind):
                nested = f"write array, map or struct, and name its parts as {name}[] or {name}.field"
                advice = nested if "<" in kind else "write one such as text, number, date or bigint"
                raise self._refusal(f"{self.types[name]!r:.60} is not a type; {advice}")

    @property
    def wanted(self) -> dict[str, str]:
        """Each type in one spelling."""
        plain = {name: "".join(kind.lower().split()) for name, kind in self.types.items()}
        return {name: _OTHER_NAMES.get(kind, kind) for name, kind in plain.items()}


class NotNull(BaseRule, frozen=True, tag="not_null"):
    """The value is there. With `blanks`, text that is empty or only spaces is missing too."""

    column: ColumnName
    blanks: bool = False
    strength: Proportion = 1


class Range(Limited, frozen=True, tag="range"):
    """The number or date is within the limits. NaN is not, and neither is text that reads as no such value."""

    takes = "value"

    column: ColumnName
    strength: Proportion = 1


class Length(Limited, frozen=True, tag="length"):
    """The length is within the limits: of text in characters, and of an array or map in elements."""

    column: ColumnName
    ignore_trailing_spaces: bool = True
    strength: Proportion = 1


class Values(BaseRule, frozen=True, tag="values"):
    """The value is one of these."""

    column: ColumnName
    one_of: Scalars
    ignore: Ignored = ()
    strength: Proportion = 1


class Pattern(BaseRule, frozen=True, tag="pattern"):
    """The whole text matches a Java regular expression, or one of several."""

    column: ColumnName
    regex: Texts
    strength: Proportion = 1


class Condition(BaseRule, frozen=True, tag="condition"):
    """A SQL condition is true. A row on which it fails breaks it, and without `allow_null` so does a NULL."""

    sql: Sql
    allow_null: bool = False
    strength: Proportion = 1

    @property
    def usual_name(self) -> str:
        return " ".join(self.sql.split())


class Strength(BaseRule, frozen=True, kw_only=True):
    """The profile's strength is at least `strength`, or instead more than `above`."""

    strength: Proportion = 1
    above: Proportion | None = None
    ignore: Ignored = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.above is not None and self.strength != 1:
            raise self._refusal("strength and above are both lower limits; keep one")


class Key(Strength, frozen=True, tag="key"):
    """The columns tell the rows apart. All the rows of a repeated value break it. NULL equals NULL."""

    columns: ColumnNames


class Dependency(Strength, frozen=True, tag="dependency"):
    """The `determinant` decides the `dependent`. Rows that lack its one most common value break it."""

    determinant: ColumnNames
    dependent: ColumnName

    @property
    def column_names(self) -> tuple[ColumnName, ...]:
        return (*self.determinant, self.dependent)

    @property
    def usual_name(self) -> str:
        return f"dependency({join_names(self.determinant)} -> {join_names([self.dependent])})"


class Inclusion(Strength, frozen=True, tag="inclusion"):
    """The values are among those of the `superset`: a DataFrame, a path, a table's name, or None for the same rows."""

    columns: ColumnNames
    superset: Any = None
    superset_columns: Sequence[ColumnName] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.superset, str) and self.superset.lower().startswith("jdbc:"):
            raise self._refusal("a database needs options; give as the superset what sp.read or a read step gives")
        if self.superset is None and not self.superset_columns:
            raise self._refusal("the columns would be compared with themselves; name the superset")
        if self.superset_columns and len(self.superset_columns) != len(self.columns):
            raise self._refusal("columns and superset_columns are paired by position, so give as many of each")


class Change(Limited, frozen=True):
    """A figure against that of the check's baseline. A fall is negative."""

    takes: ClassVar[Takes] = "change"


class RowCountChange(Change, frozen=True, tag="row_count_change"):
    """The growth of the rows, as a share of the baseline's."""


class NullRatioChange(Change, frozen=True, tag="null_ratio_change"):
    """The rise of the null ratio: 2% is two points."""

    column: ColumnName


class MeanChange(Change, frozen=True, tag="mean_change"):
    """The rise of the mean, as a share of the baseline's."""

    column: ColumnName


class Psi(Change, frozen=True, tag="psi"):
    """The population stability index, over categories or over the bins that both histograms have."""

    takes = "number"

    column: ColumnName


class Ks(Change, frozen=True, tag="ks"):
    """The Kolmogorov-Smirnov distance, as far as the baseline's histogram and quantiles prove it."""

    takes = "number"

    column: ColumnName


class NewValues(Change, frozen=True, tag="new_values"):
    """The number of values that the baseline lacks."""

    takes = "count"

    column: ColumnName


class VanishedValues(Change, frozen=True, tag="vanished_values"):
    """The number of the baseline's values that are gone."""

    takes = "count"

    column: ColumnName


ChangeRule = RowCountChange | NullRatioChange | MeanChange | Psi | Ks | NewValues | VanishedValues
ValueRule = Range | Length | Values | Pattern
RowRule = NotNull | ValueRule | Condition
TableRule = Key | Dependency | Inclusion
CountRule = NullCount | EmptyCount | BlankCount | NanCount | InfiniteCount | DistinctCount
FigureRule = CountRule | Minimum | Maximum | Mean | StdDev | Quantile
Rule = RowRule | TableRule | FigureRule | RowCount | NullRatio | ValueShare | XPath | Schema | ChangeRule


def with_names(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """The rules, each with a name of its own."""
    rules, taken = tuple(rules), set()
    for name in filter(None, (rule.name for rule in rules)):
        if name in taken:
            raise RequestError(f"Two rules are named {name!r}; rename one.")
        taken.add(name)

    def named() -> Iterator[Rule]:
        for rule in rules:
            usual = rule.usual_name + f" by {join_names(rule.by)}" * bool(rule.by)
            name, number = rule.name or usual, 1
            while not rule.name and name in taken:
                name = f"{usual} {(number := number + 1)}"
            taken.add(name)
            yield replace(rule, name=name)

    return tuple(named())


def texts_of(rules: Iterable[Rule]) -> list[str]:
    """The columns whose rules are about the text as it was typed, so that CSV must not give them a type."""
    names: list[ColumnName] = []
    types: dict[str, str] = {}
    for rule in rules:
        if isinstance(rule, Schema):
            types |= {name.casefold(): kind for name, kind in rule.wanted.items() if kind != "any"}
            names += (name for name, kind in rule.wanted.items() if kind == "text")
        has_codes = any(re.match(r"0\d|\+", literal_text(value)) for value in getattr(rule, "one_of", ()))
        if has_codes or isinstance(rule, Pattern | Length):
            names += rule.column_names
    return [name for name in names if isinstance(name, str) and types.get(name.casefold(), "text") == "text"]
