"""What to match on. The options are those of the SSIS Fuzzy Lookup and Fuzzy Grouping."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import Ignored, Proportion, check_options

MATCH_DELIMITERS = ',.;:-"&/\\@!?()<>[]{}|#*^%_'

Numerals = Literal["neither", "leading", "trailing", "both"]
Survivor = Literal["canonical", "most_frequent", "longest", "min", "max", "sum", "latest"]


class Match(Struct, frozen=True):
    """A column to match on, and its name in the `reference` if that differs.

    An `exact` column must be equal. Any other must reach `min_similarity`, and has its similarity in the output
    under `alias`. `ignore` defaults to all the comparison options, or to none if the column is exact. `numerals`
    says at which end of a value the numbers must be equal. `weight` is the column's weight in a grouping.
    """

    column: ColumnName
    reference: ColumnName | None = None
    exact: bool = False
    min_similarity: Proportion = 0.0
    ignore: Ignored | None = None
    alias: str = ""
    numerals: Numerals = "neither"
    weight: Annotated[float, Meta(gt=0, le=1000)] | None = None

    def __post_init__(self) -> None:
        check_options(self)
        if self.exact and (self.min_similarity or self.alias or self.weight or self.numerals != "neither"):
            raise RequestError(f"Match: {self.column!r} is exact, so it has no similarity; drop one or the other.")


class StandInOptions(Struct, frozen=True):
    """The values that the user lists as missing, and whether to look for others."""

    stand_ins: Sequence[str]
    detect_stand_ins: bool

    def __post_init__(self) -> None:
        # One text stands for a list of one. Other types are refused, since 0 may mean `0`, `0.0` or `00000`.
        given: object = self.stand_ins
        values = [given] if isinstance(given, str) else given
        if not isinstance(values, list | tuple | set | frozenset) or not all(isinstance(one, str) for one in values):
            raise RequestError(
                "stand_ins needs a list of texts; write numbers and dates as text, such as '1970-01-01'."
            )
        force_setattr(self, "stand_ins", tuple(sorted(values)))
        check_options(self)


class MatchOptions(StandInOptions, frozen=True):
    """The checked options that a lookup and a grouping share. Their defaults are those of the operations."""

    threshold: Proportion | Literal["auto"]
    delimiters: str
    exhaustive: bool


class LookupOptions(MatchOptions, frozen=True):
    max_matches: Annotated[int, Meta(ge=1, le=1000)]


class GroupingOptions(MatchOptions, frozen=True):
    key: ColumnName | None


class SurvivorshipOptions(StandInOptions, frozen=True):
    """Which value survives in each column, and the column that says which row is the latest."""

    rules: dict[str, Survivor]
    latest_by: str | None

    def __post_init__(self) -> None:
        choices = get_args(Survivor)
        if unknown := [rule for rule in self.rules.values() if rule not in choices]:
            raise RequestError(f"{unknown[0]!r} is not a rule for surviving; choose from {', '.join(choices)}.")
        if ("latest" in self.rules.values()) != (self.latest_by is not None):
            raise RequestError(
                "The rule latest and latest_by, the column that orders the rows, go together; pass both."
            )
        super().__post_init__()


class GroupingRule(Struct, frozen=True):
    """The rule that a grouping used: each row scores at least `threshold` against its canonical row, under `weights`.

    `identifiers` are the columns that `"auto"` found to differ in every row, and so required to be alike. `stand_ins`
    has, by column, the values that were taken for missing because many unlike rows share them.
    """

    threshold: float
    weights: dict[str, float]
    identifiers: tuple[str, ...] = ()
    is_chosen: bool = False
    stand_ins: dict[str, list[str]] = field(default_factory=dict)

    def __str__(self) -> str:
        weights = ", ".join(f"{name} {weight:g}" for name, weight in self.weights.items())
        text = f"{'Chose' if self.is_chosen else 'Used'} the threshold {self.threshold:g} and the weights {weights}."
        if self.identifiers:
            text += (
                f" Rows that differ in {' or '.join(self.identifiers)} stay apart, since it looks like an identifier;"
                " leave it out of the match if it is not one."
            )
        return text + describe_shared(self.stand_ins)


def describe_shared(stand_ins: Mapping[str, Sequence[str]]) -> str:
    """Return a sentence to append to a summary. It quotes no values, since logs must not hold the data."""
    if not stand_ins:
        return ""
    counts = ", ".join(f"{len(values)} in {name}" for name, values in stand_ins.items())
    return f" Values that many unlike rows share were taken for missing: {counts}."
