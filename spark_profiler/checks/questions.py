"""What a check must ask about a CSV file before it can judge it."""

from collections.abc import Sequence

from spark_profiler.checks.figures import requests_of
from spark_profiler.model import rules as expect
from spark_profiler.model.masks import mentions
from spark_profiler.model.rules import Rule
from spark_profiler.model.sql import parse_expression
from spark_profiler.model.usage import is_among
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.registry import columns_in_use
from spark_profiler.sources.source import Source

_ON_NULLS = expect.NotNull | expect.NullRatio | expect.NullCount | expect.NullRatioChange
_NULL_TESTS = ("is", "nullsafeeq", "nullsafeneq", "coalesce", "nvl2")


def require_types(snapshot: Source, rules: Sequence[Rule]) -> None:
    """Refuse a column whose format is in question, if some rule needs its values."""
    snapshot.require_types(lambda name: any(_needs_values(rule, name) for rule in rules))


def null_question(snapshot: Source, rule: Rule) -> str | None:
    """Why a rule on NULLs cannot be judged: its column has a word that exports write for NULL, but that may be text."""
    for name, origin in zip(snapshot.frame.columns, snapshot.inferences, strict=True) if snapshot.raw else ():
        if origin and origin.null_words and _counts_nulls(rule, name):
            return (
                f"{rule.name or rule.usual_name}: column {name!r} has cells that say {' or '.join(origin.null_words)},"
                f" which may be text or a missing value; pass null_values={list(origin.null_words)} if they are"
                " missing, or null_values=[''] if they are text."
            )
    return None


def _needs_values(rule: Rule, name: str) -> bool:
    if isinstance(rule, expect.Schema):
        return any(is_among([one], name) and kind != "any" for one, kind in rule.wanted.items())
    if is_among(rule.by, name):
        return True
    if isinstance(rule, expect.Condition):
        return mentions(rule.sql, [name])
    if isinstance(rule, expect.XPath):
        return is_among(columns_in_use(one for one in requests_of(rule) if not isinstance(one, NullRatio)), name)
    return not isinstance(rule, _ON_NULLS) and is_among(rule.column_names, name)


def _counts_nulls(rule: Rule, name: str) -> bool:
    if isinstance(rule, expect.Condition):
        return _tests_for_null(rule.sql, name)
    if isinstance(rule, expect.XPath):
        return any(
            is_among(columns_in_use([request]), name) for request in requests_of(rule) if isinstance(request, NullRatio)
        )
    return isinstance(rule, _ON_NULLS) and is_among(rule.column_names, name)


def _tests_for_null(sql: str, name: str) -> bool:
    if not (tree := parse_expression(sql)):
        return mentions(sql, [name]) and "null" in sql.lower()
    tests = (node for node in tree.walk() if node.key in _NULL_TESTS or node.name.lower() in ("isnull", "isnotnull"))
    return any(mentions(test.sql("spark"), [name]) for test in tests)
