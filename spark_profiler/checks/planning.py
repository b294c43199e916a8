"""Rules bound to a table's columns. Whatever does not fit is refused here, before the first scan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pyspark.sql import types as T

from spark_profiler.checks.columns import CheckedColumn, CsvTextColumn, text_columns
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import Predicate, SqlCondition
from spark_profiler.engine.expressions import type_of
from spark_profiler.engine.regexes import find_invalid_regex
from spark_profiler.engine.withholding import quotable
from spark_profiler.model.columns import Column, ColumnName, column_finder, join_names, resolve_columns
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.groups import by_positions
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.usage import is_among
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import columns_in_use
from spark_profiler.sources.source import Source
from spark_profiler.sources.user_sql import PreparedSql, prepare_sql


@dataclass(frozen=True)
class CheckPlan:
    """The rules that can be evaluated on a table, and what their scans need.

    Attributes:
        missing_columns: For each other rule, by its name, the column that the table lacks.
        positions: The position among the `columns` of each name that the rules use.
        predicates: Those of the rules that have one, by the rule's name.
    """

    rules: Sequence[Rule]
    missing_columns: Mapping[str, str]
    columns: Sequence[Column]
    positions: Mapping[ColumnName, int]
    text_columns: Mapping[int, CsvTextColumn]
    predicates: Mapping[str, Predicate] = field(default_factory=dict)

    def resolve(self, names: Iterable[ColumnName]) -> list[tuple[int, Column]]:
        return [(self.positions[name], self.columns[self.positions[name]]) for name in names]

    def checked_columns(self, rule: Rule) -> list[CheckedColumn]:
        return [
            CheckedColumn(rule.name, f"s{position}", column, self.text_columns.get(position))
            for position, column in self.resolve(rule.column_names)
        ]

    @property
    def sql_conditions(self) -> dict[str, SqlCondition]:
        conditions = {name: predicate.condition for name, predicate in self.predicates.items()}
        return {name: one for name, one in conditions.items() if isinstance(one, SqlCondition)}

    @property
    def scanned_positions(self) -> Iterable[int]:
        """The positions of the columns that the scans will read."""
        requests = [request for rule in self.rules for request in rule.profile_requests()]
        is_own_superset = any(isinstance(one, ValueInclusion) and one.superset is None for one in requests)
        if is_own_superset or WILDCARD in columns_in_use(requests):
            return range(len(self.columns))
        return self.positions.values()


def plan_check(source: Source, rules: Sequence[Rule]) -> CheckPlan:
    """The plan for rules that each have a name."""
    columns, title = source.columns, str(source.info)
    if not columns:
        raise SourceError(f"{title} has no columns; check the source.")
    missing = _missing_columns(rules, columns)
    rules = [rule for rule in rules if rule.name not in missing]
    names = [name for rule in rules for name in (*rule.column_names, *rule.by)]
    names += (name for rule in rules for request in rule.profile_requests() for name in request.named_columns)
    positions = resolve_columns(columns, dict.fromkeys(names), title)
    plan = CheckPlan(rules, missing, columns, positions, text_columns(source))
    for by in dict.fromkeys(rule.by for rule in rules if rule.by):
        by_positions(columns, by, source.info.masked, title)
    require_types(source, rules)
    for rule in rules:
        for _, column in plan.resolve(rule.column_names):
            rule.check_column(column)
        if question := null_question(source, rule):
            raise SourceError(f"{rule.name}: {question}")
    _check_regexes(source, rules)
    predicates = {rule.name: rule.predicate(plan.checked_columns(rule)) for rule in rules}
    return replace(plan, predicates={name: predicate for name, predicate in predicates.items() if predicate})


def prepare_conditions(source: Source, conditions: Mapping[str, SqlCondition]) -> PreparedSql:
    """The users' SQL as it is to be run. Each must be true or false."""
    expressions = [condition.sql for condition in conditions.values()]
    prepared = prepare_sql((source.raw or source).frame, source.inferences, expressions, always=True)
    for name, sql, as_given in zip(conditions, prepared.expressions, expressions, strict=True):
        kind = type_of(prepared.frame, sql, as_given)
        if not isinstance(kind, T.BooleanType):
            raise RequestError(f"The condition {name} gives {kind.simpleString()}; write one that is true or false.")
    return prepared


def raw_text_columns(rules: Sequence[Rule]) -> list[str]:
    """The columns whose rules are about the text as it was typed, unless a rule expects another type of them."""
    expected = [(name, kind) for rule in rules for name, kind in rule.expected_types.items() if kind != "any"]
    names: list[ColumnName] = [name for name, kind in expected if kind == "text"]
    names += (name for rule in rules if rule.reads_raw_text for name in rule.column_names)
    types = {name.casefold(): kind for name, kind in expected}
    return [name for name in names if isinstance(name, str) and types.get(name.casefold(), "text") == "text"]


def require_types(source: Source, rules: Sequence[Rule]) -> None:
    """Refuse a column whose format is in question, if some rule needs its values."""
    source.require_types(lambda name: any(is_among(rule.by, name) or rule.needs_type_of(name) for rule in rules))


def null_question(source: Source, rule: Rule) -> str:
    """Why the rule cannot count NULLs, if its column has a word that exports write for NULL but that may be text."""
    if source.raw:
        for name, inference in zip(source.frame.columns, source.inferences, strict=True):
            if inference and inference.null_words and rule.counts_nulls_of(name):
                return inference.null_question(name)
    return ""


def _missing_columns(rules: Sequence[Rule], columns: Sequence[Column]) -> dict[str, str]:
    """A column that a schema rule expects was not mistyped: the data lacks it, and that is for the gate to say."""
    find = column_finder(columns)
    missing = {name.casefold() for rule in rules for name in rule.expected_types if not find(name)}
    named = ((rule, join_names([name])) for rule in rules for name in rule.column_names)
    return {rule.name: name for rule, name in named if name.casefold() in missing}


def _check_regexes(source: Source, rules: Sequence[Rule]) -> None:
    invalid = find_invalid_regex(source.frame.sparkSession, [regex for rule in rules for regex in rule.regexes])
    if invalid is not None:
        name = next(rule.name for rule in rules if invalid in rule.regexes)
        raise RequestError(f"{name}: Java does not take the regex {quotable(repr(invalid)):.200}; fix it.")
