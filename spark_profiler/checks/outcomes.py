"""Deciding a rule from its figure, and saying what was expected and found. Shares are compared as fractions."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from spark_profiler.formats.ssis.writer import to_xml
from spark_profiler.formats.xpath import Query
from spark_profiler.model import rules as expect
from spark_profiler.model.columns import NUMBERS, Column, Kind, column_finder, join_names
from spark_profiler.model.errors import RequestError
from spark_profiler.model.limits import Limit, format_percentage, moment_in, number_in, spelled_limits
from spark_profiler.model.rules import Rule
from spark_profiler.model.values import Value, literal_text, to_text
from spark_profiler.model.verdicts import NO_DATA, Example, Outcome
from spark_profiler.profiling.analyzers.dependencies import DependencyResult
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.profiles import ColumnProfile, ProfileRun, TableProfile

_LISTED = 5
_FAMILIES = {
    "any": set(Kind),
    "text": {Kind.TEXT},
    "number": NUMBERS,
    "integer": {Kind.INTEGER},
    "decimal": {Kind.DECIMAL},
    "timestamp": {Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ},
}


def reason_of(rule: Rule) -> str:
    """What a row should be, for its line in the quarantine."""
    match rule:
        case expect.NotNull() | expect.NullRatio():
            return "not NULL" + " or blank" * getattr(rule, "blanks", False)
        case expect.Range():
            return spelled_limits(rule.limits)
        case expect.Length():
            return f"length {spelled_limits(rule.limits)}"
        case expect.Values() | expect.ValueShare():
            return f"one of {_listed(list(map(literal_text, rule.one_of)))}"
        case expect.Pattern():
            return f"matches {' or '.join(rule.regex)}"
        case expect.Condition():
            return rule.usual_name
        case expect.Key():
            return f"no other row has this {join_names(rule.columns)}"
        case expect.Dependency():
            return f"the usual {join_names([rule.dependent])} of this {join_names(rule.determinant)}"
    return f"the superset has this {join_names(rule.column_names)}"


def expectation_of(rule: Rule) -> str:
    if isinstance(rule, expect.RowRule):
        return reason_of(rule) + f" in {format_percentage(_typed(rule.strength))} of rows" * (rule.strength < 1)
    if isinstance(rule, expect.Strength):
        return f"strength {_least(rule)}" if rule.strength < 1 or rule.above is not None else "strength 100%"
    if isinstance(rule, expect.Schema):
        return f"{len(rule.types):,} columns with their types" + ", and no others" * rule.only
    limits = rule.limits
    if rule.takes in ("share", "change"):
        limits = tuple(Limit(limit.kind, format_percentage(Fraction(limit.number or 0))) for limit in limits)
    what = f"{format_percentage(_typed(rule.probability))} quantile " if isinstance(rule, expect.Quantile) else ""
    return what + (spelled_limits(limits) or "true")


def outcome(rule: Rule, passed: bool, found: str, **figures: Any) -> Outcome:
    columns = tuple(join_names([name]) for name in rule.column_names)
    described = {"name": rule.name, "rule": rule.kind, "columns": columns, "expected": expectation_of(rule)}
    return Outcome(**described, severity=rule.severity, passed=passed, found=found, **figures)  # type: ignore[arg-type]


def no_data(rule: Rule, why: str) -> Outcome:
    return outcome(rule, False, f"{NO_DATA}: {why}")


def of_counts(rule: Rule, rows: int, count: tuple[int, int] | None, examples: Sequence[Example] = ()) -> Outcome:
    """`count` has the hits of the rule's condition, and the rows that it judged."""
    if isinstance(rule, expect.RowCount):
        return of_figure(rule, rows)
    assert count
    assert isinstance(rule, expect.NullRatio | expect.ValueShare | expect.RowRule)
    return of_rows(rule, *count, examples) if isinstance(rule, expect.RowRule) else of_share(rule, *count)


def of_rows(rule: expect.RowRule, broken: int, judged: int, examples: Sequence[Example]) -> Outcome:
    """A column of only NULLs has no value that could break its rule."""
    strength = Fraction(judged - broken, judged) if judged else Fraction(1)
    found = (
        f"{broken:,} of {judged:,} break it ({format_percentage(1 - strength)})"
        if broken
        else f"all {judged:,} meet it"
    )
    figures = {"figure": float(strength), "violations": broken, "count": judged, "examples": tuple(examples)}
    return outcome(rule, strength >= _typed(rule.strength), found if judged else "only NULLs", **figures)


def of_share(rule: expect.NullRatio | expect.ValueShare, hits: int, rows: int) -> Outcome:
    share = Fraction(hits, rows)
    found = f"{format_percentage(share)} ({hits:,} of {rows:,})"
    return outcome(rule, allowed(rule, share), found, figure=float(share), count=rows)


def of_figure(rule: expect.Limited, figure: Value) -> Outcome:
    is_number = isinstance(figure, int | float | Decimal)
    found = f"{figure:,}" if rule.takes == "count" else to_text(figure)
    figures = {"figure": float(figure) if is_number else None, "shows_data": rule.takes == "value"}
    return outcome(rule, allowed(rule, figure), found, **figures)  # type: ignore[arg-type]


def of_profile(rule: Rule, run: ProfileRun) -> Outcome:
    """`run` has this rule's requests alone."""
    (table,) = run.tables
    if isinstance(rule, expect.XPath):
        return _of_xpath(rule, run)
    if isinstance(rule, expect.TableRule):
        return _of_strength(rule, table)
    assert isinstance(rule, expect.FigureRule)
    (column,) = table.columns
    if (figure := _figure(rule, column)) is None:
        why = next((item.reason for item in column.skipped), f"it does not apply to {column.column.type.name}")
        return no_data(rule, why)
    is_single = column.column.type.name == "float" and rule.takes == "value"
    return of_figure(rule, float(str(np.float32(figure))) if is_single else figure)


def of_schema(rule: expect.Schema, columns: Sequence[Column]) -> Outcome:
    faults, named, find = [], set(), column_finder(columns)
    for name, wanted in rule.wanted.items():
        if not (positions := find(name)):
            faults.append(f"{name} is missing")
        for column in (columns[position] for position in positions):
            named.add(column.path[0])
            if wanted != column.type.name.replace(" ", "") and column.type.kind not in _FAMILIES.get(wanted, ()):
                faults.append(f"{name} is {column.type.name} and not {wanted}")
    if rule.only:
        faults += (f"{c.name} is new" for c in columns if len(c.path) == 1 and c.path[0] not in named)
    return outcome(rule, not faults, _listed(faults) or "all are there", violations=len(faults))


def _figure(rule: expect.FigureRule, column: ColumnProfile) -> Value:
    match rule:
        case expect.Quantile():
            return column.statistics.quantiles[0].value if column.statistics else None
        case expect.DistinctCount() if not column.count:
            return 0
        case expect.EmptyCount() | expect.BlankCount() | expect.NanCount() | expect.InfiniteCount():
            return getattr(column.nulls, rule.kind) or 0  # a type that has no such values has none
    return getattr(column, rule.kind)


def _of_strength(rule: expect.TableRule, table: TableProfile) -> Outcome:
    results: list[KeyResult | DependencyResult | InclusionResult] = [
        *table.keys,
        *table.dependencies,
        *table.inclusions,
    ]
    if not results:
        return no_data(rule, next((item.reason for item in table.skipped), "there are no rows"))
    (result,) = results
    count = (result.count if isinstance(result, InclusionResult) else table.row_count) or 0
    violations = round(count * (1 - Fraction(result.strength)))
    if isinstance(result, DependencyResult):
        shown = [(found.determinant, found.violation_count) for found in result.violations]
    else:
        shown = [(found.values, found.count) for found in result.violations]
    examples = (Example(", ".join("NULL" if v is None else to_text(v) for v in row), n) for row, n in shown)
    strength = Fraction(count - violations, count)
    what = {"key": "repeat another", "dependency": "differ", "inclusion": "have no match"}[rule.kind]
    found = f"strength {format_percentage(strength)}" + f" ({violations:,} of {count:,} {what})" * bool(violations)
    passed = strength >= _typed(rule.strength) if rule.above is None else strength > _typed(rule.above)
    return outcome(
        rule, passed, found, figure=float(strength), violations=violations, count=count, examples=(*examples,)
    )


def _of_xpath(rule: expect.XPath, run: ProfileRun) -> Outcome:
    if not run.tables[0].row_count:
        return no_data(rule, "there are no rows")
    answer = Query(rule.expression).on(to_xml(run))
    if isinstance(answer, bool):
        return outcome(rule, answer, to_text(answer))
    texts = answer if isinstance(answer, list) else [to_text(answer).removesuffix(".0")]
    if texts in ([], [""], ["NaN"]):
        return no_data(rule, "the expression selects nothing")
    values = [moment_in(text) if (number := number_in(text)) is None else number for text in texts]
    outside = [n for n, value in enumerate(values) if not all(limit.allows(value) for limit in rule.limits)]
    first = values[(outside or [0])[0]]
    found = _listed([texts[n][:100] for n in outside] or texts)
    return outcome(
        rule, not outside, found, figure=float(first) if isinstance(first, Decimal) else None, shows_data=True
    )


def allowed(rule: expect.Limited, figure: Value) -> bool:
    answers = [limit.allows(figure) for limit in rule.limits]
    if None in answers:
        raise RequestError(f"{rule.name}: {rule.limits[0].text} is not of the column's type; give a limit that is.")
    return all(answers)


def _least(rule: expect.Strength) -> Limit:
    kind, share = ("min", rule.strength) if rule.above is None else ("above", rule.above)
    return Limit(kind, format_percentage(_typed(share)))


def _typed(share: float) -> Fraction:
    """The decimal that was typed: 19 rows of 20 reach 0.95."""
    return Fraction(str(share))


def _listed(texts: Sequence[str]) -> str:
    return ", ".join(texts[:_LISTED]) + f" and {len(texts) - _LISTED:,} more" * (len(texts) > _LISTED)
