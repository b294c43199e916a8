"""Rules as an ODCS contract. Each takes the first of these forms that means the same:

1. a setting of its property, such as `required`, or a relationship, or a service level;
2. a metric of the standard's library;
3. a query in Spark SQL;
4. a custom rule, which no other engine runs, and which is therefore listed.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from spark_profiler.checks import rules as expect
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import with_names
from spark_profiler.contracts.conditions import Conditions, allows_no_nulls, declared_types, never_null
from spark_profiler.contracts.dialects import Spark
from spark_profiler.contracts.documents import without_empty, write_document
from spark_profiler.contracts.odcs import vocabulary as odcs
from spark_profiler.contracts.omissions import NOT_EXPORTED, InexpressibleError, Omission, Omissions, comment_lines
from spark_profiler.contracts.queries import Queries, table_name
from spark_profiler.contracts.regexes import to_ecmascript
from spark_profiler.formats.typed.writer import settings_of
from spark_profiler.model.limits import Limit, number_in
from spark_profiler.model.sources import is_dataframe
from spark_profiler.model.values import literal_text

Entry = dict[str, Any]

_HEADING = "A data contract in the Open Data Contract Standard. Its queries are in Spark SQL."
_UNTYPED = "A column is a property only if a schema rule gives its type. The rules of other columns are queries."
_REFERENCE_PART = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SECONDS = {"d": 86_400, "h": 3_600, "min": 60, "s": 1}


def write_odcs(rules: Sequence[Rule], table: str, omissions: Omissions) -> str:
    contract = _Contract(rules, table, omissions)
    for rule, named in zip(rules, with_names(rules), strict=True):
        with omissions.noting(named.name):
            contract.add(rule, named.name)
    has_untyped = any(contract.property_of(name) is None for rule in rules for name in rule.column_names)
    heading = [_HEADING, *([_UNTYPED] if has_untyped else []), *comment_lines(NOT_EXPORTED, omissions)]
    return write_document(heading, contract.tree())


class _Contract:
    def __init__(self, rules: Sequence[Rule], table: str, omissions: Omissions) -> None:
        self._table, self._omissions, self._types = table, omissions, declared_types(rules)
        self._queries = Queries(Conditions(Spark(), self._types), "{object}", Spark().name)
        self._never_null = never_null(rules)
        # The standard's JSON schema of version 3.2 refuses a property without a logical type.
        self._properties: dict[str, Entry] = {}
        for rule in rules:
            if isinstance(rule, expect.Schema) and rule.severity == "fail":
                self._properties |= _properties_of(rule)
        self._object: Entry = {}
        self._service_levels: list[Entry] = []

    def tree(self) -> Entry:
        table = {"name": self._table, "physicalType": "table", "properties": list(self._properties.values())}
        contract = {
            "apiVersion": "v3.1.0",
            "kind": "DataContract",
            "id": self._table,
            "name": self._table,
            "version": "1.0.0",
            "status": "draft",
            "schema": [without_empty(table | self._object)],
            "slaProperties": self._service_levels,
        }
        return without_empty(contract)

    def property_of(self, name: object) -> Entry | None:
        return self._properties.get(name.casefold()) if isinstance(name, str) else None

    def add(self, rule: Rule, name: str) -> None:
        is_plain = not rule.where and not rule.by
        if is_plain and not _labels(rule) and self._add_as_setting(rule):
            return
        properties = [self.property_of(column) for column in rule.column_names]
        owner = (properties[0] if len(properties) == 1 else None) or self._object
        metrics = self._metrics(rule) if is_plain and all(properties) else []
        for entry in metrics or [self._query_or_custom(rule, name)]:
            labels = _labels(rule)
            extras = [*labels.pop("customProperties", ()), *entry.pop("customProperties", ())]
            owner.setdefault("quality", []).append(without_empty(labels | entry | {"customProperties": extras}))

    def _add_as_setting(self, rule: Rule) -> bool:
        """Return whether the contract now has it."""
        if isinstance(rule, expect.Schema):
            written = {one["name"]: odcs.TYPES.get(one["logicalType"]) for one in self._properties.values()}
            return not rule.only and written == rule.expected_types
        if isinstance(rule, expect.Freshness):
            return self._add_latency(rule)
        properties = [found for name in rule.column_names if (found := self.property_of(name))]
        if not properties or len(properties) < len(rule.column_names):
            return False
        match rule:
            case expect.NotNull() if allows_no_nulls(rule):
                properties[0]["required"] = True
            case expect.Key() if self._is_primary(rule) and len(properties) == 1:
                properties[0]["unique"] = True
            case expect.Key() if self._is_primary(rule) and not any(
                "primaryKey" in p for p in self._properties.values()
            ):
                for position, one in enumerate(properties, 1):
                    one |= {"primaryKey": True, "primaryKeyPosition": position}
            case expect.Inclusion(strength=1, above=None) if not rule.ignore:
                return self._add_relationship(rule)
            case _:
                options, given = (
                    _options(rule, properties[0]["logicalType"]),
                    properties[0].get("logicalTypeOptions", {}),
                )
                if not options or options.keys() & given.keys():
                    return False
                properties[0]["logicalTypeOptions"] = given | options
        return True

    def _is_primary(self, key: expect.Key) -> bool:
        """To other engines no NULL equals another, so their keys are ours only in columns that have none."""
        return key.strength == 1 and key.above is None and not key.ignore and self._never_null.issuperset(key.columns)

    def _add_relationship(self, rule: expect.Inclusion) -> bool:
        try:
            superset = [self._table] if rule.superset is None else table_name(rule.superset)
        except InexpressibleError:
            return False
        words = [self._table, *superset, *rule.columns, *rule.superset_names]
        if len(superset) > 1 or not all(isinstance(word, str) and _REFERENCE_PART.fullmatch(word) for word in words):
            return False
        ends = {
            "from": [f"{self._table}.{name}" for name in rule.columns],
            "to": [f"{superset[0]}.{name}" for name in rule.superset_names],
        }
        self._object.setdefault("relationships", []).append({"type": "foreignKey", **ends})
        return True

    def _add_latency(self, rule: expect.Freshness) -> bool:
        seconds = rule.max_age.total_seconds()
        words = [self._table, *rule.column_names]
        are_words = all(isinstance(word, str) and _REFERENCE_PART.fullmatch(word) for word in words)
        if rule.time_zone != "UTC" or not seconds.is_integer() or not are_words:
            return False
        unit = next(unit for unit, length in _SECONDS.items() if seconds % length == 0)
        level = {"property": "latency", "value": int(seconds) // _SECONDS[unit], "unit": unit}
        self._service_levels.append(level | {"element": ".".join(map(str, words))})
        return True

    def _metrics(self, rule: Rule) -> list[Entry]:
        """A metric has one operator, so two limits make two entries."""
        match rule:
            case expect.NotNull(blanks=False, strength=1):
                return [{"metric": "nullValues", "mustBe": 0}]
            case expect.NullCount():
                return _with_limits({"metric": "nullValues"}, rule.limits)
            case expect.NullRatio():
                percentages = [Limit(one.kind, f"{100 * (one.number or Decimal(0)):f}") for one in rule.limits]
                return _with_limits({"metric": "nullValues", "unit": "percent"}, percentages)
            case expect.RowCount():
                return _with_limits({"metric": "rowCount"}, rule.limits)
            case expect.Values(strength=1) if not rule.ignore and (values := self._valid_values(rule)):
                return [{"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}]
            case expect.Pattern(strength=1) if pattern := to_ecmascript(rule.regex):
                return [{"metric": "invalidValues", "arguments": {"pattern": pattern}, "mustBe": 0}]
            case expect.Key() if self._is_primary(rule):
                arguments = {"properties": list(rule.columns)} if len(rule.columns) > 1 else {}
                return [{"metric": "duplicateValues", "arguments": arguments, "mustBe": 0}]
        return []

    def _valid_values(self, rule: expect.Values) -> list[Any] | None:
        """The values in the property's own type, if all of them have it."""
        texts = [literal_text(value) for value in rule.one_of]
        kind = (self.property_of(rule.column) or {}).get("logicalType")
        numbers = [_as_number(text) for text in texts]
        if kind in ("integer", "number") and None not in numbers:
            return numbers
        return texts if kind == "string" else None

    def _query_or_custom(self, rule: Rule, name: str) -> Entry:
        unlabelled = _plain(settings_of(replace(rule, name="", severity="fail", description="", owner="", tags=())))
        try:
            query = self._queries.failures(rule)
        except InexpressibleError as reason:
            if not self._has_types_of(rule):
                self._omissions.append(Omission(name, f"{reason}, so it is a custom rule that only {odcs.ENGINE} runs"))
            return {"type": "custom", "engine": odcs.ENGINE, "implementation": unlabelled}
        ours = {odcs.RULE_PROPERTY: unlabelled, odcs.CHECKSUM_PROPERTY: odcs.checksum(query)}
        return {"type": "sql", "query": query, "mustBe": 0, "customProperties": _custom_properties(ours)}

    def _has_types_of(self, rule: Rule) -> bool:
        """Whether it is a schema rule of which the properties tell other engines everything."""
        is_schema = isinstance(rule, expect.Schema) and rule.severity == "fail" and not rule.only
        return is_schema and all(map(self.property_of, getattr(rule, "types", ())))


def _properties_of(rule: expect.Schema) -> dict[str, Entry]:
    """The columns at the top level that have a logical type, by their names in lower case."""
    properties = {}
    for name, kind in rule.expected_types.items():
        if (logical := odcs.logical_type(kind)) and not re.search(r"\w\.\w|\[\]|\{(key|value)\}", name):
            physical = None if kind in odcs.TYPES.values() else kind
            properties[name.casefold()] = without_empty(
                {"name": name, "logicalType": logical, "physicalType": physical}
            )
    return properties


def _options(rule: Rule, logical_type: str) -> Entry:
    """The logical type's options that say the same, or none."""
    options: Entry = {}
    match rule:
        case expect.Range(strength=1):
            options = {odcs.BOUNDS[limit.kind]: _bound(limit, logical_type) for limit in rule.limits}
        case expect.Length(strength=1, above=None, below=None):
            if logical_type == "array" or (logical_type == "string" and not rule.ignore_trailing_spaces):
                noun = "Items" if logical_type == "array" else "Length"
                options = {limit.kind + noun: _as_number(limit.text) for limit in rule.limits}
        case expect.Pattern(strength=1) if logical_type == "string":
            options = {"pattern": to_ecmascript(rule.regex)}
    return {} if None in options.values() else options


def _bound(limit: Limit, logical_type: str) -> object:
    """A limit as a value of this type, or None if it is none."""
    if logical_type in ("integer", "number"):
        return _as_number(limit.text)
    if logical_type == "timestamp" and limit.instant:
        return f"{limit.instant.isoformat()}Z"
    return limit.text if logical_type == "date" and limit.instant and ":" not in limit.text else None


def _with_limits(metric: Entry, limits: Sequence[Limit]) -> list[Entry]:
    numbers = {odcs.OPERATORS[limit.kind]: _as_number(limit.text) for limit in limits}
    return [] if None in numbers.values() else [metric | {operator: number} for operator, number in numbers.items()]


def _as_number(text: str) -> int | float | None:
    """None if it is no number that every reader of YAML gets back exactly."""
    number = number_in(text)
    if number is None:
        return None
    if number == int(number):
        return int(number)
    printed = repr(float(number))
    return float(number) if Decimal(printed) == number and "e" not in printed else None


def _labels(rule: Rule) -> Entry:
    labels = {
        "name": rule.name,
        "description": rule.description,
        "severity": "warning" if rule.severity == "warn" else None,
        "tags": list(rule.tags),
        "customProperties": _custom_properties(without_empty({odcs.OWNER_PROPERTY: rule.owner})),
    }
    return without_empty(labels)


def _custom_properties(values: Entry) -> list[Entry]:
    return [{"property": name, "value": value} for name, value in values.items()]


def _plain(value: Any) -> Any:
    """A rule's settings in the types that YAML has."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if is_dataframe(value):
        raise InexpressibleError("a file cannot keep a DataFrame, so name the other table")
    return value if isinstance(value, bool | int) else literal_text(value)
