"""What every analyzer has: a request, and a result."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

from msgspec import Struct

from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import check_options
from spark_profiler.model.results import ValueCount
from spark_profiler.model.sources import TableName
from spark_profiler.model.values import Value
from spark_profiler.profiling.aggregates import Aggregate


class BaseRequest(Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True):
    """`id` labels the request's results. `table` is the table that a saved request was made for."""

    title: ClassVar[str]
    usual_id: ClassVar[str]

    id: str = ""
    table: TableName | None = None

    def __post_init__(self) -> None:
        check_options(self)

    def _refusal(self, fault: str) -> RequestError:
        return RequestError(f"{type(self).__name__}: {fault}.")


Convert = Callable[[Value], Value]


class Needs(NamedTuple):
    """What a request needs of the scan, besides the counts of rows, NULLs and values that every state has.

    `frequency` is the least fraction of the rows at which a value must be found. `lengths` has each way of trimming
    text before it is measured. A new analyzer brings `aggregates` of its own.
    """

    missing_values: bool = False
    statistics: bool = False
    patterns: bool = False
    frequency: float = 1.0
    lengths: frozenset[str] = frozenset()
    aggregates: frozenset[type[Aggregate]] = frozenset()

    def merge(self, other: "Needs") -> "Needs":
        return Needs(
            self.missing_values or other.missing_values,
            self.statistics or other.statistics,
            self.patterns or other.patterns,
            min(self.frequency, other.frequency),
            self.lengths | other.lengths,
            self.aggregates | other.aggregates,
        )


class Subset(Struct, frozen=True):
    """Rows that a figure `of` some result counts, for `Profile.rows`. `count` is None if the profile does not say."""

    of: object
    name: str
    count: int | None


def subset_property(name: str, figure: str = "") -> property:
    return property(lambda self: Subset(self, name, getattr(self, figure) if figure else None))


class BaseResult(Struct, frozen=True, kw_only=True, tag_field="kind"):
    request_id: str = ""

    @property
    def is_exact(self) -> bool:
        """False if a figure that SSIS also has is an estimate, or its list was cut."""
        return True

    def map_values(self, convert: Convert) -> Self:
        """A copy with every data value converted."""
        return self


class Skipped(BaseResult, frozen=True, tag="skipped"):
    """A profile that was asked for and has no result, with the reason."""

    profile: str
    reason: str


def map_counts(counts: tuple[ValueCount, ...], convert: Convert) -> tuple[ValueCount, ...]:
    return tuple(ValueCount(convert(item.value), item.count) for item in counts)
