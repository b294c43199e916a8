"""Rules on rows as SQL conditions, which are true for a row that meets the rule and false otherwise, and never NULL."""

import re
from collections.abc import Mapping, Sequence

from spark_profiler.checks.rules import (
    Condition,
    Length,
    NotNull,
    NullCount,
    NullRatio,
    Pattern,
    Range,
    Rule,
    Schema,
    Values,
)
from spark_profiler.contracts.columns import SqlColumn, is_within_sql
from spark_profiler.contracts.dialects import Dialect
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.model.columns import ColumnName, is_repeated, join_names
from spark_profiler.model.values import literal_text

SqlRowRule = NotNull | Range | Length | Values | Pattern | Condition
"""The rules on rows that have a form in SQL."""


def path_of(name: ColumnName, types: Mapping[str, str]) -> tuple[str, ...]:
    """The steps to a column. `types` are those of `declared_types`."""
    has_many = re.search(r".(\[\]|\{key\}|\{value\})", name) if isinstance(name, str) else is_repeated(name)
    if has_many:
        raise InexpressibleError("it is about the elements of an array or a map")
    if not isinstance(name, str):
        return tuple(name)
    if not _leads_into_a_struct(name, types):
        return (name,)
    return tuple(quoted.replace("``", "`") or plain for quoted, plain in re.findall(r"`((?:[^`]|``)+)`|([^.]+)", name))


def _leads_into_a_struct(name: str, types: Mapping[str, str]) -> bool:
    """A schema rule tells by naming the struct, or else the whole. Without one, words joined by dots do."""
    head, dot, _ = name.casefold().partition(".")
    if dot and types.get(head.strip("`")) in ("struct", "any"):
        return True
    return name.casefold() not in types and bool(re.fullmatch(r"\w+(\.\w+)+", name))


def declared_types(rules: Sequence[Rule]) -> dict[str, str]:
    """The columns of schema rules by their names in lower case, each with the type that is insisted on, or "any"."""
    types: dict[str, str] = {}
    for rule in rules:
        if isinstance(rule, Schema):
            for name, kind in rule.expected_types.items():
                if types.get(name.casefold(), "any") == "any":
                    types[name.casefold()] = kind if rule.severity == "fail" else "any"
    return types


def allows_no_nulls(rule: NotNull) -> bool:
    """Whether it fails on any NULL, and on nothing else."""
    return rule.strength == 1 and rule.severity == "fail" and not rule.blanks and not rule.where


def never_null(rules: Sequence[Rule]) -> set[ColumnName]:
    """The columns that have no NULLs in a table that passes."""
    return {rule.column for rule in rules if isinstance(rule, NotNull) and allows_no_nulls(rule)}


def as_row_rule(rule: Rule) -> SqlRowRule | None:
    """The rule itself if it is on rows. One that allows no NULLs is such a rule too."""
    if isinstance(rule, NullCount | NullRatio) and all(one.kind == "max" and one.number == 0 for one in rule.limits):
        return NotNull(rule.column, where=rule.where, severity=rule.severity)
    return rule if isinstance(rule, SqlRowRule) else None


class Conditions:
    """Writes conditions on one table in one dialect. `types` are those of `declared_types`."""

    def __init__(self, dialect: Dialect, types: dict[str, str]) -> None:
        self.dialect, self._types = dialect, types

    def column(self, name: ColumnName) -> SqlColumn:
        kind = self._types.get(join_names([name]).casefold(), "any")
        return SqlColumn(self.dialect, self.dialect.name(path_of(name, self._types)), kind)

    def is_allowed(self, rule: SqlRowRule) -> str:
        """Whether a row meets the rule, or is not judged by it."""
        if not rule.where:
            return self.is_met(rule)
        return f"CASE WHEN {self.dialect.expression(rule.where)} THEN {self.is_met(rule)} ELSE true END"

    def is_met(self, rule: SqlRowRule) -> str:
        """The same without regard to the rule's `where`."""
        if isinstance(rule, Condition):
            return f"coalesce({self.dialect.expression(rule.sql)}, {literal_text(rule.allow_null)})"
        column = self.column(rule.column)
        match rule:
            case NotNull(blanks=True):
                return f"{column.sql} IS NOT NULL AND NOT {column.is_blank(or_empty=True)}"
            case NotNull():
                return f"{column.sql} IS NOT NULL"
            case Range():
                test = column.is_within(rule.limits)
            case Length():
                test = is_within_sql(column.length(rule.ignore_trailing_spaces), rule.limits)
            case Values():
                test = column.is_among([literal_text(value) for value in rule.one_of], rule.ignore)
            case Pattern():
                test = column.matches(rule.regex)
        return f"{column.sql} IS NULL OR {test}"
