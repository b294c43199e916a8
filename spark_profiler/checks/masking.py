"""A check of masked columns. Their values are in what was found, and may well be in the rules too."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from spark_profiler.model import rules as expect
from spark_profiler.model.masks import mentions
from spark_profiler.model.rules import Rule
from spark_profiler.model.values import MASK
from spark_profiler.model.verdicts import NO_DATA, Example, Outcome


def shown_sql(sql: str, masked: Collection[str]) -> str:
    """Any constant in it may be a value, so only the masked columns that it names are told."""
    named = [name for name in masked if mentions(sql, [name])] if mentions(sql, masked) else []
    return f"condition({', '.join(named[:5])})" if named else sql


def with_safe_names(rules: Iterable[Rule], masked: Collection[str]) -> Iterator[Rule]:
    """A condition is named by its SQL, unless it has a name."""
    taken: Counter[str] = Counter()
    for rule in rules:
        if isinstance(rule, expect.Condition) and not rule.name and (name := shown_sql(rule.sql, masked)) != rule.sql:
            taken[name] += 1
            rule = replace(rule, name=name + f" {taken[name]}" * (taken[name] > 1))
        yield rule


def shown_rule(rule: Rule, own: Collection[str], masked: Collection[str]) -> Rule:
    """The rule as it may be spelled out. `own` are the names of its columns."""
    if isinstance(rule, expect.Condition):
        return replace(rule, sql=shown_sql(rule.sql, masked))
    if any(name in masked for name in own):
        if isinstance(rule, expect.Values | expect.ValueShare):
            return replace(rule, one_of=[MASK])
        if isinstance(rule, expect.Pattern):
            return replace(rule, regex=[MASK])
    return rule


def masked_outcome(outcome: Outcome, rule: Rule, own: Collection[str], masked: Collection[str]) -> Outcome:
    """An XPath may select anything, so any mask covers it."""
    if not (masked if isinstance(rule, expect.XPath) else any(name in masked for name in own)):
        return outcome
    outcome = replace(outcome, examples=tuple(Example(MASK, example.count) for example in outcome.examples))
    is_value = outcome.shows_data or isinstance(rule, expect.Mean | expect.StdDev)
    return replace(outcome, found=MASK, figure=None) if is_value and not outcome.found.startswith(NO_DATA) else outcome
