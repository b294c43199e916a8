"""The options of a fuzzy grouping, and the rule that it used."""

from msgspec import Struct, field

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.matches import MatchOptions, describe_shared
from spark_profiler.model.value_kinds import ColumnKind, describe_kinds


class GroupingOptions(MatchOptions, frozen=True):
    key: ColumnName | None


class GroupingRule(Struct, frozen=True):
    """The rule that a grouping used: each row scores at least `threshold` against its canonical row, under `weights`.

    `identifiers` are the columns that `"auto"` found to differ in every row, and so required to be alike. `stand_ins`
    has, by column, the values that were taken for missing because many unlike rows share them. `column_kinds` has
    the kind of each fuzzy column, with the distances that count as close. `distinctions` names each column with
    a difference that `"auto"` found to make two rows different things, such as another `number`. `least_evidence` is
    the log odds against chance that it asked of a pair, which is higher in a table with few duplicates.
    `learnt_from` is the number of rows that the table had when `"auto"` chose the rule.
    """

    threshold: float
    weights: dict[str, float]
    identifiers: tuple[str, ...] = ()
    is_chosen: bool = False
    stand_ins: dict[str, list[str]] = field(default_factory=dict)
    column_kinds: tuple[ColumnKind, ...] = ()
    distinctions: tuple[tuple[str, str], ...] = ()
    least_evidence: float = 0.0
    learnt_from: int = 0

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of value that each fuzzy column was compared as."""
        return {column: kind.name for column, kind in zip(self.weights, self.column_kinds, strict=False)}

    def __str__(self) -> str:
        weights = ", ".join(f"{name} {weight:g}" for name, weight in self.weights.items())
        text = f"{'Chose' if self.is_chosen else 'Used'} the threshold {self.threshold:g} and the weights {weights}."
        if self.identifiers:
            text += (
                f" Rows that differ in {' or '.join(self.identifiers)} stay apart, since it looks like an identifier;"
                " leave it out of the match if it is not one."
            )
        if self.distinctions:
            differences = ", ".join(describe_distinction(*distinction) for distinction in self.distinctions)
            text += f" These keep similar rows apart: {differences}."
        return text + describe_kinds(self.kinds) + describe_shared(self.stand_ins)


def describe_distinction(column: str, difference: str) -> str:
    if difference.endswith(" alone"):
        return f"nothing but another {difference.removesuffix(' alone')} in {column}"
    return f"an added word in {column}" if difference == "addition" else f"another {difference} in {column}"
