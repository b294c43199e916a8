"""Rules on how a table has changed since its baseline."""

from fractions import Fraction

from spark_profiler.checks import outcomes
from spark_profiler.drift import tallies
from spark_profiler.drift.columns import shift_of
from spark_profiler.drift.tallies import Pair
from spark_profiler.model import rules as expect
from spark_profiler.model.errors import UnknownColumnError
from spark_profiler.model.limits import format_percentage
from spark_profiler.model.values import to_text
from spark_profiler.model.verdicts import EXAMPLES, Example, Outcome
from spark_profiler.profiling.profiles import TableProfile


def of_change(rule: expect.ChangeRule, before: TableProfile, after: TableProfile) -> Outcome:
    """`after` has this rule's results alone."""
    if isinstance(rule, expect.RowCountChange):
        return _relative(rule, before.row_count, after.row_count)
    try:
        pair = Pair(before[rule.column], after.columns[0])
    except UnknownColumnError:
        return outcomes.no_data(rule, "the baseline has no such column")
    if isinstance(rule, expect.MeanChange):
        return _relative(rule, pair.before.mean, pair.after.mean)
    if isinstance(rule, expect.NullRatioChange):
        if not (nulls := pair.tallies(tallies.nulls)):
            return outcomes.no_data(rule, "a side has no rows, or the baseline no null ratio")
        old, new = (Fraction(side.counts[True], side.total) for side in nulls)
        found = f"{_signed(new - old).removesuffix('%')} points ({format_percentage(old)} to {format_percentage(new)})"
        return outcomes.outcome(rule, outcomes.allowed(rule, new - old), found, figure=float(new - old))
    if isinstance(rule, expect.Psi | expect.Ks):
        if (figure := getattr(shift_of(pair), rule.kind)) is None:
            return outcomes.no_data(rule, "the two sides have no distributions that can be compared")
        return outcomes.outcome(rule, outcomes.allowed(rule, figure), f"{figure:.4g}", figure=figure)
    return _of_values(rule, pair)


def _relative(rule: expect.ChangeRule, old: float | None, new: float | None) -> Outcome:
    if old is None or new is None:
        return outcomes.no_data(
            rule, f"the {'baseline' if old is None else 'table'} has no such figure; text has no mean"
        )
    if not (old or old == new):
        return outcomes.no_data(rule, "the baseline's figure is 0")
    change = (Fraction(new) - Fraction(old)) / Fraction(abs(old) or 1)
    ends = f" ({old:,} to {new:,})" * isinstance(rule, expect.RowCountChange)
    return outcomes.outcome(rule, outcomes.allowed(rule, change), _signed(change) + ends, figure=float(change))


def _of_values(rule: expect.NewValues | expect.VanishedValues, pair: Pair) -> Outcome:
    sides = [tallies.values(column) for column in pair[:2]]
    if not (pair.is_alike and sides[0] and sides[1]) or sides[0].ceiling or sides[1].ceiling:
        return outcomes.no_data(
            rule, "a side does not list all its values; profile the baseline with all_values, unmasked"
        )
    lacking, having = (sides[0], sides[1]) if isinstance(rule, expect.NewValues) else (sides[1], sides[0])
    found = [Example(to_text(value), rows) for value, rows in having.counts.items() if value not in lacking.counts]
    figures = {"figure": len(found), "examples": tuple(found[:EXAMPLES])}
    return outcomes.outcome(rule, outcomes.allowed(rule, len(found)), f"{len(found):,}", **figures)


def _signed(share: Fraction) -> str:
    return "+-"[share < 0] + format_percentage(abs(share))
