"""Rules bound to a table's columns. Whatever does not fit is refused here, before the first scan."""

from collections.abc import Sequence

from msgspec.structs import replace
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from spark_profiler.checks.figures import SharedRequests
from spark_profiler.checks.predicates import ColumnRule, counted
from spark_profiler.checks.questions import null_question, require_types
from spark_profiler.checks.supersets import Superset
from spark_profiler.checks.text_columns import text_columns
from spark_profiler.discovery.operands import is_comparable
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.expressions import type_of
from spark_profiler.engine.regexes import find_invalid_regex
from spark_profiler.engine.withholding import quotable
from spark_profiler.model import rules as expect
from spark_profiler.model.columns import (
    DATETIMES,
    NUMBERS,
    Column,
    ColumnName,
    column_finder,
    is_repeated,
    join_names,
    resolve_columns,
)
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.groups import by_positions
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.rules import Rule
from spark_profiler.profiling.analyzers.registry import named_columns
from spark_profiler.sources.source import Source
from spark_profiler.sources.user_sql import prepare_sql


class Plan:
    """`rules` are those that can be judged. `absent` has the others, by name, with the column that they miss.

    `compared` has the positions of the text columns with bad cells whose other cells are compared by value.
    """

    def __init__(self, snapshot: Source, rules: Sequence[Rule]) -> None:
        self.columns = Columns(snapshot.frame.schema).all
        if not self.columns:
            raise SourceError(f"{snapshot.info} has no columns; check the source.")
        # A column that a schema rule expects was not mistyped: the data lacks it, and that is for the gate to say.
        expected = (name for rule in rules if isinstance(rule, expect.Schema) for name in rule.types)
        find = column_finder(self.columns)
        missing = {name.casefold() for name in expected if not find(name)}
        self.absent = {
            rule.name: name
            for rule in rules
            for name in (join_names([name]) for name in rule.column_names)
            if name.casefold() in missing
        }
        self.rules = [rule for rule in rules if rule.name not in self.absent]
        self.grouped = {rule.by: [one for one in self.rules if one.by == rule.by] for rule in self.rules if rule.by}
        self.text_columns = text_columns(snapshot)
        self._positions = resolve_columns(
            self.columns, [n for rule in self.rules for n in rule.column_names], str(snapshot.info)
        )
        self.compared = self._compared_positions()
        self.rules = [self._with_comparable_superset(rule, snapshot) for rule in self.rules]
        self.requests = SharedRequests(rule for rule in self.rules if not rule.by)
        for by in self.grouped:
            by_positions(self.columns, by, snapshot.info.masked, str(snapshot.info))
        names = [name for rule in self.rules for name in rule.by]
        names += (name for request in self.requests.all for name in named_columns(request))
        self._positions |= resolve_columns(self.columns, dict.fromkeys(names), str(snapshot.info))
        require_types(snapshot, self.rules)
        for rule in self.rules:
            self._check_types(rule)
            if question := null_question(snapshot, rule):
                raise SourceError(question)
        self.conditions = [rule for rule in self.rules if isinstance(rule, expect.Condition)]
        rows, origins = (snapshot.raw or snapshot).frame, snapshot.inferences
        self.prepared = prepare_sql(rows, origins, [rule.sql for rule in self.conditions], always=True)
        for rule, sql in zip(self.conditions, self.prepared.expressions, strict=True):
            if not isinstance(kind := type_of(self.prepared.frame, sql, rule.sql), T.BooleanType):
                raise RequestError(
                    f"The condition {rule.name} gives {kind.simpleString()}; write one that is true or false."
                )
        _check_patterns(snapshot.frame, [rule for rule in self.rules if isinstance(rule, expect.Pattern)])
        self.counted: dict[str, Expression] = {
            rule.name: counted(
                rule,
                self.value_of(rule),
                self.columns_of(rule)[0][1],
                self.text_columns.get(self._positions[rule.column]),
            )
            for rule in self.rules
            if isinstance(rule, ColumnRule)
        }

    @property
    def positions(self) -> list[int]:
        """Of the columns that the rules name."""
        return list(self._positions.values())

    @property
    def needed(self) -> list[int]:
        """Of the columns that scans will read."""
        fields = ("column", "columns", "determinant", "dependent")
        asked = [getattr(request, field, None) for request in self.requests.all for field in fields]
        has_wildcard = any(WILDCARD in (one if isinstance(one, tuple) else (one,)) for one in asked)
        is_own_superset = any(getattr(request, "superset", "") is None for request in self.requests.all)
        return list(range(len(self.columns))) if has_wildcard or is_own_superset else self.positions

    def _compared_positions(self) -> set[int]:
        """A bad cell must not hide that 1.2.2026 repeats 01.02.2026."""
        rules = (rule for rule in self.rules if isinstance(rule, expect.TableRule | expect.DistinctCount))
        compared = {self._positions[name] for rule in rules for name in rule.column_names}
        return {
            position for position, column in self.text_columns.items() if position in compared and column.origin.reading
        }

    def _with_comparable_superset(self, rule: Rule, snapshot: Source) -> Rule:
        if not isinstance(rule, expect.Inclusion):
            return rule
        if rule.superset is None and not any(one.origin.has_bad_cells for one in self.text_columns.values()):
            return rule
        superset = rule.superset or Superset(snapshot, self.text_columns)
        subset = [(column, self.text_columns.get(position)) for position, column in self.columns_of(rule)]
        return replace(rule, superset=superset.comparable_with(subset, rule.superset_columns or rule.columns))

    def columns_of(self, rule: Rule) -> list[tuple[int, Column]]:
        return self.named(rule.column_names)

    def named(self, names: Sequence[ColumnName]) -> list[tuple[int, Column]]:
        return [(self._positions[name], self.columns[self._positions[name]]) for name in names]

    def value_of(self, rule: ColumnRule) -> str:
        return f"s{self._positions[rule.column]}"

    def _check_types(self, rule: Rule) -> None:
        for _, column in self.columns_of(rule):
            place, kind = f"{rule.name}: {column.name!r}", column.type.kind
            if is_repeated(column.path) and not isinstance(rule, expect.Figure | expect.Change):
                raise RequestError(f"{place} has many values in a row; use a condition with forall.")
            if isinstance(rule, expect.TableRule) and not is_comparable(column):
                raise RequestError(f"{place} is {column.type.name}, whose values cannot be compared; name its fields.")
            if isinstance(rule, expect.Figure) and rule.takes != "count":
                is_number = rule.limits[0].number is not None
                if kind in (DATETIMES if is_number else NUMBERS):
                    raise RequestError(f"{place} is {column.type.name}, and {rule.limits[0].text} is not; mend that.")


def _check_patterns(frame: DataFrame, rules: Sequence[expect.Pattern]) -> None:
    invalid = find_invalid_regex(frame.sparkSession, [regex for rule in rules for regex in rule.regex])
    if invalid is not None:
        name = next(rule.name for rule in rules if invalid in rule.regex)
        raise RequestError(f"{name}: Java does not take the regex {quotable(repr(invalid)):.200}; mend it.")
