"""Rules bound to a table's columns. Whatever does not fit is refused here, before the first scan."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property

from pyspark.sql import Column as Expression

from spark_profiler.checks.aggregates import result_forms
from spark_profiler.checks.columns import CheckedColumn, text_columns
from spark_profiler.checks.rules import Rule, Schema
from spark_profiler.checks.rules.base import SqlAggregate
from spark_profiler.engine.regexes import find_invalid_regex
from spark_profiler.engine.withholding import quotable
from spark_profiler.model.columns import Column, ColumnName, column_finder, join_names, resolve_columns
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.groups import by_positions
from spark_profiler.model.masks import mentions
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.usage import is_among
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import columns_in_use
from spark_profiler.sources.source import Source


class CheckPlan:
    """The rules that can be evaluated on a table, and what their scans need. Each rule must have a name.

    Attributes:
        missing_columns: For each other rule, by its name, the column that the table lacks.
        positions: The position among the `columns` of each name that the rules use.
        predicates: Those of the rules that have one, by the rule's name.
        at: The time at which the run counts as made.
        aggregates: Those that each rule asks for, by its name.
        result_forms: How each SQL aggregate is collected, by its rule's name.
        filters: Each `where` of the rules, once.
    """

    def __init__(self, source: Source, rules: Sequence[Rule], at: datetime) -> None:
        self.columns, self.text_columns, title = source.columns, text_columns(source), str(source.info)
        if not self.columns:
            raise SourceError(f"{title} has no columns; check the source.")
        self.missing_columns = _missing_columns(rules, self.columns)
        self.at = at
        self.rules = rules = [rule for rule in rules if rule.name not in self.missing_columns]
        names = [name for rule in rules for name in (*rule.column_names, *rule.by)]
        names += (name for rule in rules for request in rule.profile_requests() for name in request.named_columns)
        self.positions = resolve_columns(self.columns, dict.fromkeys(names), title)

        for by in dict.fromkeys(rule.by for rule in rules if rule.by):
            by_positions(self.columns, by, source.info.masked, title)
        require_types(source, rules)
        for rule in rules:
            for _, column in self.resolve(rule.column_names):
                rule.check_column(column)
            if question := null_question(source, rule):
                raise SourceError(f"{rule.name}: {question}")
        _check_regexes(source, rules)
        predicates = {rule.name: rule.predicate(self.checked_columns(rule)) for rule in rules}
        self.predicates = {name: predicate for name, predicate in predicates.items() if predicate}
        self.aggregates = {rule.name: rule.aggregates(self.checked_columns(rule), at) for rule in rules}
        self._sql_aggregates = {
            name: one.sql for name, own in self.aggregates.items() for one in own if isinstance(one, SqlAggregate)
        }
        self.result_forms = result_forms(source, self._sql_aggregates)
        self.filters = list(dict.fromkeys(rule.where for rule in rules if rule.where))

    def resolve(self, names: Iterable[ColumnName]) -> list[tuple[int, Column]]:
        return [(self.positions[name], self.columns[self.positions[name]]) for name in names]

    def checked_columns(self, rule: Rule) -> list[CheckedColumn]:
        return [
            CheckedColumn(rule.name, f"s{position}", column, self.text_columns.get(position))
            for position, column in self.resolve(rule.column_names)
        ]

    @property
    def scanned_positions(self) -> Iterable[int]:
        """The positions of the columns that the scans will read."""
        requests = [request for rule in self.rules for request in rule.profile_requests()]
        is_own_superset = any(isinstance(one, ValueInclusion) and one.superset is None for one in requests)
        if is_own_superset or WILDCARD in columns_in_use(requests):
            return range(len(self.columns))
        return self.named_positions

    @cached_property
    def named_positions(self) -> list[int]:
        """The positions of the columns that the rules name, also in their aggregates."""
        sql = self._sql_aggregates.values()
        aggregated = (p for p, column in enumerate(self.columns) if any(mentions(one, [column.name]) for one in sql))
        return list(dict.fromkeys([*self.positions.values(), *aggregated]))


def raw_text_columns(rules: Sequence[Rule], where: str | Expression | None) -> list[str]:
    """The columns whose rules are about the text as it was typed, unless a rule expects another type of them."""
    expected = [(name, kind) for name, kind in _expected_types(rules) if kind != "any"]
    names: list[ColumnName] = [name for name, kind in expected if kind == "text"]
    names += (name for rule in rules if rule.reads_raw_text for name in rule.column_names)
    types = {name.casefold(): kind for name, kind in expected}
    as_text = [name for name in names if isinstance(name, str) and types.get(name.casefold(), "text") == "text"]
    if isinstance(where, str | None):
        return as_text
    # Unlike SQL, a Column cannot be made to see the values behind a text.
    return [name for name in as_text if name.casefold() not in str(where).casefold()]


def require_types(source: Source, rules: Sequence[Rule]) -> None:
    """Refuse a column whose format is in question, if some rule needs its values."""

    def needs_type(rule: Rule, name: str) -> bool:
        return is_among(rule.by, name) or mentions(rule.where or "", [name]) or rule.needs_type_of(name)

    source.require_types(lambda name: any(needs_type(rule, name) for rule in rules))


def null_question(source: Source, rule: Rule) -> str:
    """Why the rule cannot count NULLs, if its column has a word that exports write for NULL but that may be text."""
    if source.raw:
        for name, inference in zip(source.frame.columns, source.inferences, strict=True):
            if inference and inference.null_words and rule.counts_nulls_of(name):
                return inference.null_question(name)
    return ""


def _expected_types(rules: Sequence[Rule]) -> list[tuple[str, str]]:
    return [column for rule in rules if isinstance(rule, Schema) for column in rule.expected_types.items()]


def _missing_columns(rules: Sequence[Rule], columns: Sequence[Column]) -> dict[str, str]:
    """A column that a schema rule expects was not mistyped: the data lacks it, and that is for the gate to say."""
    find = column_finder(columns)
    missing = {name.casefold() for name, _ in _expected_types(rules) if not find(name)}
    named = ((rule, join_names([name])) for rule in rules for name in rule.column_names)
    return {rule.name: name for rule, name in named if name.casefold() in missing}


def _check_regexes(source: Source, rules: Sequence[Rule]) -> None:
    invalid = find_invalid_regex(source.frame.sparkSession, [regex for rule in rules for regex in rule.regexes])
    if invalid is not None:
        name = next(rule.name for rule in rules if invalid in rule.regexes)
        raise RequestError(f"{name}: Java does not take the regex {quotable(repr(invalid)):.200}; fix it.")
