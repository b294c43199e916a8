"""An entry of a contract's `quality`, as rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from spark_profiler.checks import rules as expect
from spark_profiler.checks.rules import Rule
from spark_profiler.contracts.columns import is_within_sql
from spark_profiler.contracts.conditions import Conditions, SqlRowRule
from spark_profiler.contracts.odcs import vocabulary as odcs
from spark_profiler.contracts.odcs.nodes import Node
from spark_profiler.contracts.odcs.servers import Servers
from spark_profiler.contracts.odcs.sql import read_query
from spark_profiler.contracts.odcs.tables import Table
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.contracts.regexes import from_ecmascript
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.limits import Limit, datetime_in

_OPERATORS = (*odcs.OPERATORS.values(), "mustBe", "mustNotBe", "mustBeBetween", "mustNotBeBetween")
_OTHER_KEYS = """
    id name description type metric rule arguments validValues unit query engine implementation dimension method
    severity businessImpact customProperties tags authoritativeDefinitions scheduler schedule
"""
_KEYS_OF_A_TYPE = {
    "library": ("metric", "rule", "arguments", "validValues"),
    "sql": ("query",),
    "custom": ("engine", "implementation"),
}
_WARNINGS = ("warn", "warning", "info")
_FORMER_METRICS = {"duplicateCount": "duplicateValues", "validValues": "invalidValues"}  # as in version 3.0
_ARGUMENTS = {
    "rowCount": (),
    "nullValues": (),
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
}


def title_of(entry: Node) -> str:
    """What a listing calls the entry."""
    words = (entry[key].text() for key in ("name", "id", "metric", "rule", "description", "type"))
    return " ".join(next(filter(None, words), "quality").split())


@dataclass(frozen=True)
class Quality:
    """One entry, of the `table` or of its `column`."""

    entry: Node
    table: Table
    column: ColumnName | None
    conditions: Conditions
    servers: Servers

    def rules(self) -> list[Rule]:
        entry = self.entry
        entry.check_keys([*_OPERATORS, *_OTHER_KEYS.split()])
        labels: dict[str, Any] = {
            "name": entry["name"].text() or entry["id"].text(),
            "description": entry["description"].text().strip(),
            "severity": "warn" if entry["severity"].text().lower() in _WARNINGS else "fail",
            "owner": ", ".join(_label_texts(self._custom_property(odcs.OWNER_PROPERTY))),
            "tags": tuple(_label_texts(entry["tags"])),
        }
        given = {key: value for key, value in labels.items() if value and (key, value) != ("severity", "fail")}
        return [replace(rule, **given) for rule in self._unlabelled()]

    def _custom_property(self, name: str) -> Node:
        values = (one["value"] for one in self.entry["customProperties"].items() if one["property"].text() == name)
        return next(values, Node(None, ""))

    def _unlabelled(self) -> Sequence[Rule]:
        entry = self.entry
        kind = entry["type"].text().lower() or ("sql" if entry["query"] and not entry["metric"] else "library")
        foreign = [key for other, keys in _KEYS_OF_A_TYPE.items() if other != kind for key in keys if entry[key]]
        if foreign and kind in ("library", "sql"):
            raise InexpressibleError(f"a rule of the type {kind} has no setting {foreign[0]!r}")
        if entry["metric"] and entry["rule"] and entry["metric"].text() != entry["rule"].text():
            raise InexpressibleError("it names both a metric and a rule")
        if kind == "custom" and entry["engine"].text() == odcs.ENGINE:
            return [entry["implementation"].read(Rule)]
        if kind == "custom":
            raise InexpressibleError(f"it is for the engine {entry['engine'].text()}")
        if kind == "sql":
            return self._query()
        if kind == "library" and (name := entry["metric"].text() or entry["rule"].text()):
            return self._metric(_FORMER_METRICS.get(name, name))
        raise InexpressibleError("it is only described in words")

    def _query(self) -> Sequence[Rule]:
        query, ours = self.entry["query"].required_text(), self._custom_property(odcs.RULE_PROPERTY)
        if ours and self._custom_property(odcs.CHECKSUM_PROPERTY).text() == odcs.checksum(query) and self._is_zero():
            return [ours.read(Rule)]
        column = self.conditions.column(self.column).sql if self.column else None
        if self.entry["mustBe"] and not isinstance(self.entry["mustBe"].value, str):
            raise InexpressibleError("its query must give several values")
        found = read_query(query, self.servers, self.table, column)
        if found.counts_rows and found.where:
            if self._is_zero():  # As a condition, it also quarantines those rows.
                return [expect.Condition(f"NOT ({found.where})", allow_null=True)]
            return self._aggregates(f"count_if({found.where})")
        return self._aggregates(found.aggregate, found.where)

    def _metric(self, name: str) -> Sequence[Rule]:
        arguments = self.entry["arguments"]
        if name not in _ARGUMENTS:
            raise InexpressibleError("the standard's library has no such metric")
        if unknown := arguments.keys_except(_ARGUMENTS[name]):
            raise InexpressibleError(f"the metric has no argument {unknown[0]!r:.60}")
        if self.entry["validValues"] and (name != "invalidValues" or arguments["validValues"]):
            raise InexpressibleError("the metric has no use for the validValues beside it")
        if name == "rowCount":
            return self._counts(expect.RowCount, "count(*)") if not self._in_percent() else self._share_of("count(*)")
        if name == "duplicateValues":
            return self._duplicates([self.table.column([one.text()]) for one in arguments["properties"].items()])
        if self.column is None:
            raise InexpressibleError("the metric is for a property, and not for a table")
        if name == "nullValues":
            return self._nulls(self.column)
        if name == "missingValues":
            return self._offenders(self._missing(self.column))
        return self._offenders(self._valid(self.column))

    def _nulls(self, column: ColumnName) -> Sequence[Rule]:
        if self._is_zero():
            return [expect.NotNull(column)]
        count = f"count_if({self.conditions.column(column).sql} IS NULL)"
        if not self._in_percent():
            return self._counts(expect.NullCount, count, column)
        if self._exclusions():
            return self._share_of(count)
        return [expect.NullRatio(column, **{limit.kind: f"{limit.text}%"}) for limit in self._limits()]  # type: ignore[arg-type]

    def _missing(self, column: ColumnName) -> list[SqlRowRule]:
        listed = self.entry["arguments"]["missingValues"]
        texts = [one.text() for one in listed.items() if one] if listed else [""]
        rules: list[SqlRowRule] = [] if listed and all(listed.items()) else [expect.NotNull(column)]
        if texts:
            value = self.conditions.column(column)
            rules.append(expect.Condition(f"{value.sql} IS NULL OR NOT {value.is_among(texts, ())}"))
        return rules

    def _valid(self, column: ColumnName) -> list[SqlRowRule]:
        arguments = self.entry["arguments"]
        rules: list[SqlRowRule] = []
        if listed := arguments["validValues"] or self.entry["validValues"]:
            rules.append(expect.Values(column, [one.text() for one in listed.items() if one]))
        if arguments["pattern"]:
            rules.append(expect.Pattern(column, [from_ecmascript(arguments["pattern"].text())]))
        return rules

    def _offenders(self, rules: Sequence[SqlRowRule]) -> Sequence[Rule]:
        """The metric counts the rows that break any of these."""
        if not rules:
            raise InexpressibleError("the metric has no arguments")
        if self._allows_none():
            return rules
        is_met = " AND ".join(f"({self.conditions.is_met(rule)})" for rule in rules)
        return self._share_of(f"count_if(NOT ({is_met}))")

    def _duplicates(self, named: Sequence[ColumnName]) -> Sequence[Rule]:
        """Each row after the first of its value is a duplicate."""
        columns = named or ([self.column] if self.column else [])
        if not columns:
            raise InexpressibleError("the metric names no properties")
        values = ", ".join(self.conditions.column(name).sql for name in columns)
        if len(columns) > 1:
            key, count = expect.Key(columns), f"count(*) - count(DISTINCT struct({values}))"
        else:
            key, count = unique_values(columns[0], self.conditions), f"count({values}) - count(DISTINCT {values})"
        return [key] if self._allows_none() else self._share_of(f"({count})")

    def _counts(self, kind: Any, count: str, *column: ColumnName) -> Sequence[Rule]:
        """Rules of this kind if they can take the limits, and otherwise rules on the SQL of the count."""
        limits = self._limits()
        if self._exclusions() or not all(limit.text.isdigit() for limit in limits):
            return self._aggregates(count)
        return [kind(*column, **{limit.kind: limit.text}) for limit in limits]

    def _share_of(self, count: str) -> Sequence[Rule]:
        """Rules on a number of rows, in the entry's unit."""
        return self._aggregates(f"try_divide(100 * {count}, count(*))" if self._in_percent() else count)

    def _aggregates(self, sql: str, where: str | None = None) -> Sequence[Rule]:
        if (truth := self.entry["mustBe"].text().lower()) in ("true", "false") and len(self._operators()) == 1:
            return [expect.Aggregate(f"int({sql})", min=int(truth == "true"), max=int(truth == "true"), where=where)]
        if any(limit.number is None for excluded in self._exclusions() for limit in excluded):
            raise InexpressibleError("only a number can be excluded")
        rules = [expect.Aggregate(sql, where=where, **{limit.kind: limit.text}) for limit in self._limits()]  # type: ignore[arg-type]
        for excluded in self._exclusions():
            rules.append(expect.Aggregate(f"int({is_within_sql(f'({sql})', excluded)})", max=0, where=where))
        return rules

    def _operators(self) -> list[str]:
        return [operator for operator in _OPERATORS if self.entry[operator]]

    def _limits(self) -> list[Limit]:
        """The limits that the figure must be within."""
        if not self._operators():
            raise InexpressibleError("it has no operator, such as mustBe")
        given = {kind: self.entry[operator] for kind, operator in odcs.OPERATORS.items()}
        limits = [Limit(kind, self._value(node)) for kind, node in given.items() if node]
        return [*limits, *self._equal_to(self.entry["mustBe"]), *self._between(self.entry["mustBeBetween"])]

    def _exclusions(self) -> list[list[Limit]]:
        """The ranges that it must not be in."""
        ranges = self._equal_to(self.entry["mustNotBe"]), self._between(self.entry["mustNotBeBetween"])
        return [limits for limits in ranges if limits]

    def _equal_to(self, node: Node) -> list[Limit]:
        return [Limit("min", self._value(node)), Limit("max", self._value(node))] if node else []

    def _between(self, node: Node) -> list[Limit]:
        """The standard defines this as greater than the one number and less than the other."""
        values = [self._value(one) for one in node.items()]
        limits = [Limit(kind, value) for kind, value in zip(("above", "below"), values, strict=False)]
        numbers = [limit.number for limit in limits if limit.number is not None]
        if node and (len(values) != 2 or (len(numbers) == 2 and numbers[0] >= numbers[1])):
            raise node.error("it is not a range; write two numbers, the smaller one first")
        return limits

    def _value(self, node: Node) -> str:
        """An operator's value. A metric is a number, but a query may give anything."""
        if self.entry["query"] and Limit("min", node.text()).number is None:
            if not datetime_in(node.text()):
                raise InexpressibleError(f"{node.text()!r:.60} is neither a number, nor a date or a timestamp")
            return node.text()
        return node.number()

    def _in_percent(self) -> bool:
        unit = self.entry["unit"].text().lower()
        if unit not in ("", "rows", "row", "percent", "%"):
            raise InexpressibleError(f"its unit {unit!r:.60} is neither rows nor percent")
        return unit in ("percent", "%")

    def _is_zero(self) -> bool:
        text = self.entry["mustBe"].text()
        return self._operators() == ["mustBe"] and Limit("max", text).number == 0

    def _allows_none(self) -> bool:
        """Whether a metric that counts bad rows must be 0. In version 3.0, a list of values has no operator."""
        if self._is_zero() or (self.entry["validValues"] and not self._operators()):
            return True
        limits = [(limit.kind, limit.number) for limit in self._limits()]
        is_under_one_row = limits == [("below", Decimal(1))] and not self._in_percent()
        return not self._exclusions() and (limits == [("max", Decimal(0))] or is_under_one_row)


def unique_values(column: ColumnName, conditions: Conditions) -> expect.Key:
    """As in SQL, a unique column may have any number of NULLs."""
    return expect.Key([column], where=f"{conditions.column(column).sql} IS NOT NULL")


def _label_texts(node: Node) -> list[str]:
    """A custom property may have any form, and from version 3.2 on, a tag may be a key with a value."""
    if isinstance(node.value, Mapping):
        return [f"{key}:{text}" for key in node.keys_except(()) for text in _label_texts(node[key]) or [""]]
    if isinstance(node.value, list):
        return [text for item in node.items() for text in _label_texts(item)]
    return [node.text()] if node else []
