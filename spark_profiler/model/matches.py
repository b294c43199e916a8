"""What to match on. The options are those of the SSIS Fuzzy Lookup and Fuzzy Grouping."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import Ignored, Proportion, check_options
from spark_profiler.model.value_kinds import kind_named

MATCH_DELIMITERS = ',.;:-"&/\\@!?()<>[]{}|#*^%_'
Numerals = Literal["neither", "leading", "trailing", "both"]


class Match(Struct, frozen=True):
    """A column to match on, and its name in the `reference` if that differs.

    An `exact` column must be equal. Any other must reach `min_similarity`, and has its similarity in the output
    under `alias`. `ignore` defaults to all the comparison options, or to none if the column is exact. `numerals`
    says at which end of a value the numbers must be equal. `weight` is the column's weight in a grouping.
    `kind` is one of name, company, address, phone, email, date, number, coordinate, code and text. By default it is
    inferred.
    """

    column: ColumnName
    reference: ColumnName | None = None
    exact: bool = False
    min_similarity: Proportion = 0.0
    ignore: Ignored | None = None
    alias: str = ""
    numerals: Numerals = "neither"
    weight: Annotated[float, Meta(gt=0, le=1000)] | None = None
    kind: str | None = None

    def __post_init__(self) -> None:
        check_options(self)
        if self.kind is not None:
            force_setattr(self, "kind", kind_named(self.kind))
        if self.exact and (self.min_similarity or self.alias or self.weight or self.numerals != "neither"):
            raise RequestError(f"Match: {self.column!r} is exact, so it has no similarity; drop one or the other.")

    def __repr__(self) -> str:
        """Leave out a kind that is not set, since jobs' stored retry marks hold a hash of this text."""
        shown = (name for name in self.__struct_fields__ if name != "kind" or self.kind)
        return f"Match({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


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


def describe_shared(stand_ins: Mapping[str, Sequence[str]]) -> str:
    """Return a sentence to append to a summary. It quotes no values, since logs must not hold the data."""
    if not stand_ins:
        return ""
    counts = ", ".join(f"{len(values)} in {name}" for name, values in stand_ins.items())
    return f" Values that many unlike rows share were taken for missing: {counts}."
