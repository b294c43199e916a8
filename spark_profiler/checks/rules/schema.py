"""The rule on a table's columns and their types."""

import re
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from spark_profiler.checks.rules.base import HoldsNoValues, Measurements, list_some
from spark_profiler.model.columns import DATETIMES, NUMBERS, Kind, column_finder
from spark_profiler.model.usage import is_among
from spark_profiler.model.verdicts import Outcome

_OTHER_NAMES = {"string": "text", "long": "bigint", "short": "smallint", "byte": "tinyint", "real": "float"}
_TYPE = re.compile(
    r"any|text|temporal|number|integer|(tiny|small|big)?int|float|double|decimal(\(\d+,\d+\))?|boolean|binary|date|time(\(\d\))?"
    r"|timestamp(_ntz)?|array|map|struct|variant|void|interval\w*|geo(metry|graphy)\(\w+\)"
)
_FAMILIES = {
    "any": set(Kind),
    "text": {Kind.TEXT},
    "number": NUMBERS,
    "integer": {Kind.INTEGER},
    "decimal": {Kind.DECIMAL},
    "temporal": DATETIMES,
    "timestamp": {Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ},
}


class Schema(HoldsNoValues, frozen=True, tag="schema"):
    """A rule that the table has these columns, and with `only` no others.

    A type is Spark's name for it, or one of the families any, text, number, integer, decimal and timestamp. The
    family temporal has dates and timestamps.
    """

    types: Annotated[Mapping[str, str], Meta(min_length=1)]
    only: bool = False

    column_names = ()
    allows_groups = False
    needs_rows = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, kind in self.expected_types.items():
            if not _TYPE.fullmatch(kind):
                nested = f"write array, map or struct, and name its parts as {name}[] or {name}.field"
                advice = nested if "<" in kind else "write one such as text, number, date or bigint"
                raise self.refusal(f"{self.types[name]!r:.60} is not a type; {advice}")

    @property
    def expected_types(self) -> dict[str, str]:
        plain = {name: "".join(kind.lower().split()) for name, kind in self.types.items()}
        return {name: _OTHER_NAMES.get(kind, kind) for name, kind in plain.items()}

    def needs_type_of(self, name: str) -> bool:
        return is_among([one for one, kind in self.expected_types.items() if kind != "any"], name)

    def evaluate(self, measured: Measurements) -> Outcome:
        problems, named, find = [], set(), column_finder(measured.columns)
        for name, expected in self.expected_types.items():
            columns = [measured.columns[position] for position in find(name)]
            if not columns:
                problems.append(f"{name} is missing")
            for column in columns:
                named.add(column.path[0])
                is_in_family = column.type.kind in _FAMILIES.get(expected, ())
                if expected != column.type.name.replace(" ", "") and not is_in_family:
                    problems.append(f"{name} is {column.type.name} and not {expected}")
        if self.only:
            problems += (f"{c.name} is new" for c in measured.columns if len(c.path) == 1 and c.path[0] not in named)
        found = list_some(problems) or "all are there"
        return self.outcome(not problems, found, shows_data=False, violations=len(problems))

    def describe(self) -> str:
        columns = f"{len(self.types):,} columns with their types"
        return f"{columns}, and no others" if self.only else columns
