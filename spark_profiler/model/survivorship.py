"""The rules that say which of a group's values survive."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, get_args

from msgspec.structs import force_setattr

from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import StandInOptions

Survivor = Literal["canonical", "most_frequent", "longest", "min", "max", "sum", "latest"]


class SurvivorshipOptions(StandInOptions, frozen=True):
    """Which value survives in each column.

    `latest_by` is the column that says which row is the latest. Each list in `together` comes from one row. `trusted`
    has values of the column `trusted_by`, the most trusted first. With `lineage`, the output names each value's row.
    """

    rules: dict[str, Survivor]
    latest_by: str | None
    together: Sequence[Sequence[str]] = ()
    trusted: Sequence[str] = ()
    trusted_by: str | None = None
    lineage: bool = False

    def __post_init__(self) -> None:
        choices = get_args(Survivor)
        if unknown := [rule for rule in self.rules.values() if rule not in choices]:
            raise RequestError(f"{unknown[0]!r} is not a rule for surviving; choose from {', '.join(choices)}.")
        if ("latest" in self.rules.values()) != (self.latest_by is not None):
            raise RequestError(
                "The rule latest and latest_by, the column that orders the rows, go together; pass both."
            )
        if bool(self.trusted) != (self.trusted_by is not None):
            raise RequestError(
                "trusted, the sources from best to worst, and trusted_by, their column, go together; pass both."
            )
        force_setattr(self, "together", _as_lists(self.together))
        super().__post_init__()
        if alone := [names for names in self.together if len(names) < 2]:
            raise RequestError(f"together has the list {list(alone[0])}; name at least two columns in each.")
        counts = Counter(name.casefold() for names in self.together for name in names)
        if twice := [name for name, count in counts.items() if count > 1]:
            raise RequestError(f"together names {twice[0]!r} twice; a column can come from only one row.")


def _as_lists(together: object) -> object:
    """A plain list of names is one list. A job or a command gives that as lists of one name each."""
    if not isinstance(together, list | tuple) or not together:
        return together
    lists = [[names] if isinstance(names, str) else names for names in together]
    if all(isinstance(names, list | tuple) and len(names) == 1 for names in lists):
        return [[names[0] for names in lists]]
    return lists
