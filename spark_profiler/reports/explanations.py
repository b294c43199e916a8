"""The facts about two rows in plain words, and as a terminal shows them."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from spark_profiler.model.decisions import describe_chain, quote_key
from spark_profiler.model.explanations import ColumnEvidence, PairFacts
from spark_profiler.model.wording import cut, format_score, printable
from spark_profiler.reports.text import grid

FIGURES = ("Similarity", "Weight", "Share", "Evidence")
_VALUE_WIDTH = 80


def verdict(facts: PairFacts) -> str:
    where = "one group" if facts.same_group else "different groups"
    return f"{quote_key(facts.left.key)} and {quote_key(facts.right.key)} are in {where}"


def reasons(facts: PairFacts) -> list[str]:
    """Say why the rows are in one group or are not. A decision comes first, and then what the scores would say."""
    if format_score(facts.current_score) == format_score(facts.score):
        return _main_reasons(facts)
    return [
        *_main_reasons(facts),
        "That score is from an earlier run. In the table as it is now they score"
        f" {format_score(facts.current_score)}, which the columns' figures add up to.",
    ]


def _main_reasons(facts: PairFacts) -> list[str]:
    obstacles = list(_obstacles(facts))
    if facts.decisions:
        decided = f"It was decided that {describe_chain(facts.decisions)}, and decisions always win."
        return [decided, *(obstacles or [_score_is_enough(facts)])]
    if facts.same_group:
        return [*(obstacles or [_score_is_enough(facts)]), *_why_together(facts, bool(obstacles))]
    return obstacles or [_score_is_enough(facts), _why_apart(facts)]


def headline_figures(facts: PairFacts) -> dict[str, str]:
    return {
        "Score": format_score(facts.score),
        "Threshold": f"{facts.threshold:g}",
        "Met in blocking": "yes" if facts.met_in_blocking else "no",
        "Decision": ("same" if all(one.same for one in facts.decisions) else "not the same")
        if facts.decisions
        else "none",
    }


def column_figures(column: ColumnEvidence) -> list[str]:
    """Return the texts under the headings in `FIGURES`."""
    if column.evidence is None:
        return ["equal" if column.similarity else "different", "", "", ""]
    return [format_score(column.similarity), f"{column.weight:g}", f"{column.share:.0%}", f"{column.evidence:+.3f}"]


def explanation_summary(facts: PairFacts) -> RenderableType:
    table = grid("Column", "Kind", "Left", "Right", *FIGURES, numeric=FIGURES)
    for column in facts.columns:
        values = (
            Text("NULL", "dim") if value is None else Text(printable(cut(value, _VALUE_WIDTH)))
            for value in (column.left, column.right)
        )
        table.add_row(Text(printable(column.column)), column.kind, *values, *column_figures(column))
    figures = " ".join(f"{label}: {figure}." for label, figure in headline_figures(facts).items())
    why = Text(printable(" ".join(reasons(facts))))
    return Group(Text(f"{verdict(facts)}.", "bold"), why, "", table, "", Text(figures))


def _score_is_enough(facts: PairFacts) -> str:
    if facts.is_equal:
        return "Their matched columns are equal after normalising."
    return f"Their score of {format_score(facts.score)} reaches the threshold of {facts.threshold:g}."


def _obstacles(facts: PairFacts) -> Iterator[str]:
    """Yield each reason for which the two rows do not match each other."""
    for key in facts.empty:
        yield f"{quote_key(key)} has nothing to match on, since its fuzzy columns are empty or hold stand-ins."
    if unequal := [column.column for column in facts.columns if column.evidence is None and not column.similarity]:
        yield f"They differ in {' and '.join(unequal)}, which must be equal."
    if facts.numerals_differ:
        yield "They differ in numbers that the option numerals requires to be equal."
    if facts.empty:
        return
    if facts.score < facts.threshold:
        yield f"Their score of {format_score(facts.score)} is below the threshold of {facts.threshold:g}."
        worst = min(facts.columns, key=lambda column: column.evidence or 0)
        if facts.is_distinct:
            marks = " and ".join(facts.distinctions) or "another word or number of a series"
            yield f"They have {marks}, which marks two different things and lowers the score."
        elif sum(column.evidence is not None for column in facts.columns) > 1:
            yield f"The column {worst.column} counts most against them."
    for name, least in facts.too_unlike:
        yield f"Their similarity in {name} is below the {least:g} that this column must reach."
    if facts.may_be_chance and facts.score >= facts.threshold and not facts.same_group:
        yield "Their score is high enough, but what they share is so common here that strangers could share it too."


def _why_together(facts: PairFacts, has_obstacles: bool) -> Iterator[str]:
    members = [row for row in (facts.left, facts.right) if row.key != row.canonical]
    are_matches = len(members) == 2 and min(row.score for row in members) >= facts.threshold
    if facts.has_other_decisions and has_obstacles:
        yield "Decisions on rows of this group have brought them together."
    elif are_matches and not facts.is_equal:
        scores = " and ".join(format_score(row.score) for row in members)
        opening = "Yet each" if has_obstacles else "Each"
        yield f"{opening} matches the group's canonical row, {quote_key(facts.left.canonical)}, with {scores}."


def _why_apart(facts: PairFacts) -> str:
    """Say what keeps apart two rows that do match each other."""
    if not facts.met_in_blocking:
        return (
            "But blocking did not pair them, so they were never compared. exhaustive=True compares all pairs, and a"
            " decision joins these two."
        )
    canonical = f"{quote_key(facts.left.canonical)} and {quote_key(facts.right.canonical)}"
    otherwise = ", or decisions on their other rows keep them apart" if facts.has_other_decisions else ""
    return (
        "But a group forms around a canonical row, which all its rows must match. Theirs are"
        f" {canonical}, and those two groups are not alike enough as a whole{otherwise}."
    )
