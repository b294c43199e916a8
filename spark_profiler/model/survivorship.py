"""The rules that say which of a group's values survive."""

from typing import Literal, get_args

from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import StandInOptions

Survivor = Literal["canonical", "most_frequent", "longest", "min", "max", "sum", "latest"]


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
