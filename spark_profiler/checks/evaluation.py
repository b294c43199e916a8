"""From a rule's measurements to its outcome, by group and without the values of masked columns. It needs no Spark."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.model.columns import Column
from spark_profiler.model.masks import mentions
from spark_profiler.model.values import MASK
from spark_profiler.model.verdicts import EXAMPLES, Example, Outcome
from spark_profiler.model.wording import pluralise


def evaluate(rule: Rule, groups: Sequence[Measurements], masked: Sequence[Column], table_rows: int = 0) -> Outcome:
    """The rule's outcome, in a table that has `table_rows` before the rule's `where`. No rows make no groups."""
    shown = redact_rule(rule, masked)
    if groups and (groups[0].row_count or not rule.needs_rows):
        outcome = _evaluate_groups(rule, shown, groups, masked)
    elif not table_rows:
        outcome = shown.no_data("there are no rows")
    elif rule.is_about_each_row:
        outcome = shown.outcome(True, "no row meets its where", shows_data=False, violations=0, count=0)
    else:
        outcome = shown.no_data("no row meets its where")
    if not rule.where:
        return outcome
    return replace(
        outcome,
        where=shown.filter_text,
        expected=f"{outcome.expected}, where {shown.filter_text}",
        expected_without_values=f"{outcome.expected_without_values}, where {shown.filter_text}",
    )


def _evaluate_groups(rule: Rule, shown: Rule, groups: Sequence[Measurements], masked: Sequence[Column]) -> Outcome:
    outcomes = [rule.evaluate(group) for group in groups]
    if any(rule.reads(column) for column in masked):
        outcomes = [_redact_outcome(outcome, shown) for outcome in outcomes]
    return _combine_groups(groups, outcomes) if rule.by else outcomes[0]


def redact_rule(rule: Rule, masked: Sequence[Column]) -> Rule:
    """The rule as it may be described. The values of masked columns may well be in its fields."""
    names = [column.name for column in masked if rule.reads(column)]
    shown = rule.redact(names) if names else rule
    if rule.where and mentions(rule.where, (column.name for column in masked)):
        return replace(shown, where=MASK)
    return shown


def with_safe_names(rules: Iterable[Rule], masked: Sequence[Column]) -> Iterator[Rule]:
    """A rule whose default name would show masked values, as a condition's SQL would, gets that of its redaction."""
    taken: Counter[str] = Counter()
    for rule in rules:
        name = redact_rule(rule, masked).filtered_name
        if rule.name or name == rule.filtered_name:
            yield rule
        else:
            taken[name] += 1
            yield replace(rule, name=name if taken[name] == 1 else f"{name} {taken[name]}")


def _redact_outcome(outcome: Outcome, shown: Rule) -> Outcome:
    outcome = replace(
        outcome,
        expected=shown.describe(),
        expected_without_values=shown.describe_without_values(),
        examples=tuple(Example(MASK, example.count) for example in outcome.examples),
    )
    return replace(outcome, found=MASK, figure=None) if outcome.shows_data else outcome


def _combine_groups(groups: Sequence[Measurements], outcomes: Sequence[Outcome]) -> Outcome:
    """The outcome names the largest groups that fail, and its `figure` is the number of those that do."""
    failed = [(group, outcome) for group, outcome in zip(groups, outcomes, strict=True) if outcome.failed]
    failed.sort(key=lambda pair: (-pair[0].row_count, pair[0].label))
    first, all_groups = outcomes[0], pluralise(len(groups), "group")
    details = [f"{group.label}: {outcome.found}" for group, outcome in failed[:EXAMPLES]]
    if len(failed) > EXAMPLES:
        details.append("...")
    return replace(
        first,
        passed=not failed,
        expected=f"{first.expected}, in each group",
        expected_without_values=f"{first.expected_without_values}, in each group",
        found=f"{len(failed):,} of {all_groups} fail. {'; '.join(details)}" if failed else f"met in all {all_groups}",
        figure=len(failed),
        violations=None if first.violations is None else sum(outcome.violations or 0 for outcome in outcomes),
        count=None if first.count is None else sum(outcome.count or 0 for outcome in outcomes),
        examples=tuple(Example(group.label, group.row_count) for group, _ in failed[:EXAMPLES]),
        shows_data=bool(failed),  # A group is named by its value.
    )
