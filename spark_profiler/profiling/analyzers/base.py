"""What every analyzer defines. The methods are abstract, so that a new one cannot leave out its redaction."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import asdict

from spark_profiler.model.abstract import AbstractStruct
from spark_profiler.model.columns import NUMBERS, Column, ColumnName, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import WILDCARD, Ignored, check_options
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.values import MASK, Convert, Value, to_text
from spark_profiler.profiling.aggregates import Aggregate
from spark_profiler.profiling.analyzers.conditions import Selection

if TYPE_CHECKING:
    from spark_profiler.profiling.plan import ColumnPlan
    from spark_profiler.profiling.profiles import ColumnProfile
    from spark_profiler.profiling.sketches.summaries import ExactMetrics
    from spark_profiler.profiling.state import ColumnState

IS_MASKED = "the column is masked"

DeltaRows = Iterable[tuple[str, dict[str, Any]]]
"""Rows, each with the name of its Delta table. The keys that say whose row it is are added later."""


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
    """The rows that a metric `of` some result counts, for `Profile.rows`. `name` is the attribute that gives it."""

    of: object
    name: str
    count: int | None = None

    def is_same(self, other: object) -> bool:
        """Two results may be equal, so this asks for the very same one."""
        return isinstance(other, Subset) and other.of is self.of and other.name == self.name


class Remark(NamedTuple):
    """A few words about a result, after some `code` if it has any. A report links them to their `rows`.

    A terminal gives a "line" or an "aside" its own line. It joins neighbours that are "brief", and all warnings.
    """

    text: str
    role: Literal["line", "brief", "aside", "warning"] = "line"
    code: str = ""
    rows: Subset | None = None


class BaseResult(AbstractStruct, frozen=True, kw_only=True, tag_field="kind"):
    """A metric that a saved file does not hold is None. So give a default to any field that is added later."""

    request_id: str = ""

    @property
    def is_exact(self) -> bool:
        """False if a metric that SSIS also has is an estimate, or its list was cut."""
        return True

    @abstractmethod
    def selections(self, row_count: int | None) -> Iterable[Selection]:
        """Select the rows behind each part of this result that has any, in an order that depends only on the data."""


class ColumnResult(BaseResult, frozen=True):
    delta_columns: ClassVar[Mapping[str, str]] = {}
    """The types of the columns that it fills in the Delta table `columns`. An older store gets the new ones."""

    @abstractmethod
    def map_values(self, convert: Convert, column: Column) -> Self:
        """Return a copy with every data value converted, as JSON needs for the values that it has no type for."""

    @abstractmethod
    def redact(self, was_masked: bool) -> "ColumnResult":
        """Return what a masked column may show. `was_masked` says that the plan had the mask when this was made."""

    @abstractmethod
    def describe(self, profile: "ColumnProfile") -> Iterable[Remark]:
        """Word it for a terminal, and for a report that has no chart of its own for it."""

    @abstractmethod
    def delta_rows(self, profile: "ColumnProfile") -> DeltaRows:
        """Return its part of the column's row in `columns`, and its rows in `distributions` or `patterns`."""

    def _distribution_row(self, kind: str, value: Value, count: int | None, profile: "ColumnProfile") -> dict[str, Any]:
        fraction = count / profile.count if count is not None and profile.count else None
        number = self._as_number(value, profile.column)
        return {"kind": kind, "value": to_text(value), "number": number, "count": count, "share": fraction}

    def _as_number(self, value: Value, column: Column) -> float | None:
        return float(value) if column.type.kind in NUMBERS and value not in (None, MASK) else None


class BaseTableResult(BaseResult, frozen=True):
    """The result for one candidate of a request on several columns."""

    noun: ClassVar[str]

    @property
    @abstractmethod
    def all_columns(self) -> tuple[Column, ...]:
        """The columns of the profiled table that it is about."""

    @abstractmethod
    def offending_rows(self, rows: int | None) -> int | None:
        """Return how many of so many rows break it, or None if the result does not say."""

    @abstractmethod
    def map_values(self, convert: Convert) -> Self:
        """Return a copy with every data value converted."""

    @abstractmethod
    def redact(self, masked: Collection[str]) -> Self:
        """Return a copy without the values of the columns of these names."""

    @abstractmethod
    def describe(self) -> tuple[str, str]:
        """Word its columns, and its worst violations."""

    @abstractmethod
    def delta_rows(self) -> DeltaRows:
        """Return its own row, to which its strength is added, and its rows in `violations`."""

    @abstractmethod
    def request(self, ignore: Ignored) -> "BaseTableRequest":
        """Return a request for just this result, with as many violations."""


class UnshownResult(ColumnResult, frozen=True):
    """A result that adds nothing to a summary, to the Delta tables or to a drill-down."""

    def map_values(self, convert: Convert, column: Column) -> Self:
        return self

    def describe(self, profile: "ColumnProfile") -> Iterable[Remark]:
        return ()

    def delta_rows(self, profile: "ColumnProfile") -> DeltaRows:
        return ()

    def selections(self, row_count: int | None) -> Iterable[Selection]:
        return ()


class Skipped(UnshownResult, frozen=True, tag="skipped"):
    """A profile that was asked for and has no result, with the reason."""

    profile: str
    reason: str

    def redact(self, was_masked: bool) -> Self:
        return self


class BaseRequest(AbstractStruct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True):
    """`id` labels the request's results. `table` is the table that a saved request was made for."""

    title: ClassVar[str]
    usual_id: ClassVar[str]
    delta_tables: ClassVar[tuple[str, ...]]
    """The tables that it writes, even if it finds nothing."""

    id: str = ""
    table: TableName | None = None

    def __post_init__(self) -> None:
        check_options(self)

    @property
    @abstractmethod
    def column_names(self) -> Sequence[ColumnName]:
        """The columns of the profiled table as they were asked for, with any wildcards."""

    @property
    def named_columns(self) -> list[ColumnName]:
        return [name for name in self.column_names if name != WILDCARD]

    @property
    def used_columns(self) -> Sequence[ColumnName]:
        """The columns and wildcards whose values it may read in the profiled table."""
        return self.column_names

    @property
    def has_wildcard(self) -> bool:
        return WILDCARD in self.used_columns

    @property
    def ignored(self) -> Ignored:
        """The differences between texts that do not count, if it has the option `ignore`."""
        return asdict(self).get("ignore", ())

    def _refusal(self, problem: str) -> RequestError:
        return RequestError(f"{type(self).__name__}: {problem}.")


class ColumnRequest(BaseRequest, frozen=True):
    """A profile of one column, or of each that it applies to. All of them share one scan."""

    short_name: ClassVar[str]
    """Its name in the command's `--only`."""
    kinds: ClassVar[Collection[Kind]]
    """The kinds of column that it applies to."""
    result_type: ClassVar[type[ColumnResult]]
    needs_values: ClassVar[bool] = True
    """False if counts of rows give its result. A masked column of a stream keeps nothing else."""
    delta_tables = ("columns", "distributions", "patterns")

    column: ColumnName = WILDCARD

    @property
    def column_names(self) -> Sequence[ColumnName]:
        return (self.column,)

    @property
    def needs_sketches(self) -> bool:
        """False if the exact metrics give its result, however many values there are."""
        return self.needs_values

    def why_skipped(self, column: Column, is_masked: bool) -> str:
        """Return the reason not to run on a column, or an empty text."""
        type_name = column.type.name.partition("<")[0]
        return "" if column.type.kind in self.kinds else f"does not apply to {type_name} columns"

    @abstractmethod
    def needs(self) -> Needs:
        """Say what the scan must gather."""

    @abstractmethod
    def finish(self, state: "ColumnState", metrics: "ExactMetrics", plan: "ColumnPlan") -> ColumnResult:
        """Make the result from a column's merged state, and the exact `metrics` of that state."""

    @abstractmethod
    def redact(self) -> Self:
        """Return the request as it may be saved after it ran on a masked column."""

    def _without_values(self, state: "ColumnState") -> Skipped:
        return Skipped(self.title, "every value is NULL" if state.count else "there are no values")


class BaseTableRequest(BaseRequest, frozen=True):
    """A profile of how columns relate. It needs the rows, and has no state."""

    @abstractmethod
    def redact(self, source: SourceInfo, superset: SourceInfo | None) -> Self:
        """Return the request as it may be saved, given the masks of its table and of any other that it reads."""


def exact_names(columns: Iterable[Column]) -> list[ColumnName]:
    """Name some columns for a request. One that is itself called `*` goes by its path."""
    return [column.path if column.name == WILDCARD else column.name for column in columns]
