"""What each request finds. A figure that a saved file does not hold is None."""

from collections.abc import Callable
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.model.columns import Column
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import Value

DISTINCT_ERROR = 0.01
"""The relative bound of an estimated distinct count. It is about 3.5 standard errors."""

MOST_MIXES = 12

Convert = Callable[[Value], Value]


class ValueCount(Struct, frozen=True):
    value: Value
    count: int


class LengthCount(Struct, frozen=True):
    length: int
    count: int


class Quantile(Struct, frozen=True):
    """The smallest value that at least `probability` of the values do not exceed."""

    probability: float
    value: Value


class Bin(Struct, frozen=True):
    """Values from `lower` up to `upper`. Only a histogram's last bin includes its `upper`."""

    lower: Value
    upper: Value
    count: int


class PatternCount(Struct, frozen=True):
    """A regular expression, and the share of the non-NULL values that it matches."""

    regex: str
    share: float
    count: int | None = None
    tags: tuple[str, ...] = ()


class Mix(Struct, frozen=True):
    """The values that have just these kinds of characters: A, a and 9 for ASCII's letters and digits, each mark
    for itself, and é for all others. Unlike patterns, mixes can be compared between profiles.
    """

    characters: str
    count: int


class Conversion(Struct, frozen=True):
    """The Spark type that a text column's values convert to, and how many non-NULL values do not.

    `other_format` reads as many dates, as where no day is past the 12th.
    """

    type: str
    failures: int
    format: str = ""
    other_format: str = ""

    @property
    def formats(self) -> list[str]:
        return list(filter(None, (self.format, self.other_format)))


class Part(Struct, frozen=True):
    """Rows that a figure `of` some result counts, for `Profile.rows`. `count` is None if the profile does not say."""

    of: object
    name: str
    count: int | None


def _part(name: str, figure: str = "") -> property:
    return property(lambda self: Part(self, name, getattr(self, figure) if figure else None))


class BaseResult(Struct, frozen=True, kw_only=True, tag_field="kind"):
    request_id: str = ""

    @property
    def is_exact(self) -> bool:
        """False if a figure that SSIS also has is an estimate, or its list was cut."""
        return True

    def map_values(self, convert: Convert) -> Self:
        """A copy with every data value converted."""
        return self


class NullRatioResult(BaseResult, frozen=True, tag="null_ratio"):
    null_count: int
    empty_count: int | None = None
    blank_count: int | None = None
    nan_count: int | None = None
    infinite_count: int | None = None
    stand_ins: tuple[ValueCount, ...] = ()

    empty = _part("empty", "empty_count")
    blank = _part("blank", "blank_count")
    nan = _part("nan", "nan_count")
    infinite = _part("infinite", "infinite_count")

    def map_values(self, convert: Convert) -> Self:
        return replace(self, stand_ins=_map_counts(self.stand_ins, convert))


class LengthResult(BaseResult, frozen=True, tag="length_distribution"):
    min_length: int
    max_length: int
    lengths: tuple[LengthCount, ...]
    ignore_leading_spaces: bool = False
    ignore_trailing_spaces: bool = True


class StatisticsResult(BaseResult, frozen=True, tag="statistics"):
    """Figures of the finite values. `std_dev` is the population form, as in SSIS.

    Each quantile is a real value whose rank is within `quantile_error` (a share of the values) of the rank
    asked for. The mean is a float, or a Decimal for decimals and for integers that a float would round.
    """

    minimum: Value
    maximum: Value
    mean: Value = None
    std_dev: float | None = None
    quantiles: tuple[Quantile, ...] = ()
    quantile_error: float = 0.0
    histogram: tuple[Bin, ...] = ()

    lowest = _part("lowest")
    highest = _part("highest")

    def map_values(self, convert: Convert) -> Self:
        return replace(
            self,
            minimum=convert(self.minimum),
            maximum=convert(self.maximum),
            quantiles=tuple(Quantile(q.probability, convert(q.value)) for q in self.quantiles),
            histogram=tuple(Bin(convert(b.lower), convert(b.upper), b.count) for b in self.histogram),
        )


class ValueResult(BaseResult, frozen=True, tag="value_distribution"):
    """Values with their exact counts, most frequent first. `values_cut` more met the request.

    `distinct_error` is the relative bound of `distinct_count`, and 0 when that is exact. Only in a merged or
    incremental profile may a value have up to `count_error` more rows than it is listed with, or than 0 if it is not.
    """

    distinct_count: int
    values: tuple[ValueCount, ...] = ()
    distinct_error: float = 0.0
    values_cut: int = 0
    count_error: int = 0

    repeated = _part("repeated")

    @property
    def is_exact(self) -> bool:
        return not (self.distinct_error or self.values_cut or self.count_error)

    def map_values(self, convert: Convert) -> Self:
        return replace(self, values=_map_counts(self.values, convert))


class PatternResult(BaseResult, frozen=True, tag="pattern"):
    """`sampled` is true only of SSIS's own results. `mixes` are the most common.

    In a merged or incremental profile, counts may be off by `count_error`, and the patterns may be `carried` over
    from the parts: a fresh profile might word them otherwise.
    """

    patterns: tuple[PatternCount, ...]
    uncovered_count: int | None = None
    conversion: Conversion | None = None
    sampled: bool = False
    mixes: tuple[Mix, ...] = ()
    count_error: int = 0
    carried: bool = False

    uncovered = _part("uncovered", "uncovered_count")

    @property
    def is_exact(self) -> bool:
        return not (self.sampled or self.count_error or self.carried)

    @property
    def coverage(self) -> float:
        """The share of the non-NULL values that match a pattern."""
        if self.uncovered_count is None:
            return min(1.0, sum(pattern.share for pattern in self.patterns))
        covered = sum(pattern.count or 0 for pattern in self.patterns)
        return covered / (covered + self.uncovered_count)


class Skipped(BaseResult, frozen=True, tag="skipped"):
    """A profile that was asked for and has no result, with the reason."""

    profile: str
    reason: str


ColumnResult = NullRatioResult | LengthResult | StatisticsResult | ValueResult | PatternResult | Skipped


class KeyViolation(Struct, frozen=True):
    """Values that repeat in a key, or are missing from a superset, and all the rows that have them."""

    values: tuple[Value, ...]
    count: int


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

    supporting = _part("supporting", "support_count")
    violating = _part("violating", "violation_count")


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


TableResult = KeyResult | DependencyResult | InclusionResult


def _map_counts(counts: tuple[ValueCount, ...], convert: Convert) -> tuple[ValueCount, ...]:
    return tuple(ValueCount(convert(item.value), item.count) for item in counts)
