"""An ODCS contract as rules. Whatever it promises of the data and no rule checks is listed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from spark_profiler.checks import rules as expect
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.metrics import LimitedRule
from spark_profiler.contracts.conditions import Conditions, declared_types, never_null
from spark_profiler.contracts.dialects import Spark
from spark_profiler.contracts.odcs.elements import for_each_item, seen_from_its_item
from spark_profiler.contracts.odcs.nodes import Node
from spark_profiler.contracts.odcs.options import rules_of_option, rules_of_size, type_of
from spark_profiler.contracts.odcs.quality import Quality, title_of, unique_values
from spark_profiler.contracts.odcs.servers import Servers
from spark_profiler.contracts.odcs.tables import Property, Table, physical_name, resolve
from spark_profiler.contracts.odcs.vocabulary import logical_type
from spark_profiler.contracts.omissions import InexpressibleError, Omission, Omissions
from spark_profiler.formats.typed.reader import advice
from spark_profiler.model.columns import ColumnName, is_repeated
from spark_profiler.model.durations import duration_in
from spark_profiler.model.errors import FileError, RequestError

# These are the settings that the standard has. Any other may be a misspelt promise, and is listed.
_OF_A_CONTRACT = """
    apiVersion kind id name version status tenant domain dataProduct description context tags servers schema
    support price team roles slaDefaultElement slaProperties authoritativeDefinitions customProperties contractCreatedTs
"""
_OF_AN_ELEMENT = """
    id name physicalName physicalType logicalType description businessName deprecated synonyms tags context
    authoritativeDefinitions customProperties properties quality relationships
"""
_OF_A_TABLE = f"{_OF_AN_ELEMENT} dataGranularityDescription"
_OF_A_PROPERTY = f"""
    {_OF_AN_ELEMENT} required unique primaryKey primaryKeyPosition logicalTypeOptions enum items map semanticType
    partitioned partitionKeyPosition classification encryptedName criticalDataElement examples
    transformSourceObjects transformLogic transformDescription
"""
_OF_ANY_ENTRY = "id description tags customProperties authoritativeDefinitions"
_OF_A_RELATIONSHIP = f"{_OF_ANY_ENTRY} name type from to"
_OF_A_LATENCY = f"{_OF_ANY_ENTRY} property value unit element driver scheduler schedule"
_LATENCIES = ("latency", "ly", "freshness")


class Imported(NamedTuple):
    """The `rules` of these `tables`."""

    rules: Sequence[Rule]
    omissions: Sequence[Omission]
    tables: Sequence[str]


def is_contract(tree: object) -> bool:
    return isinstance(tree, Mapping) and "rules" not in tree and ("apiVersion" in tree or "kind" in tree)


def read_contract(tree: object, file: str, table: str | None) -> Imported:
    """The rules of the `table`, or else those of all its tables."""
    contract = Node(tree, file)
    if contract["kind"].text().lower() not in ("datacontract", ""):
        raise contract["kind"].error("it is not DataContract, so this is neither a contract nor a file of rules")
    if not re.match(r"v?3\b", version := contract["apiVersion"].required_text()):
        raise contract["apiVersion"].error(f"it is {version:.20}, and only version 3 of ODCS is read")
    tables = [Table(node) for node in contract["schema"].items()]
    chosen = [one for one in tables if table is None or one.is_called(table)]
    if table is not None and not chosen:
        names = [one.name for one in tables]
        raise RequestError(f"{file} has no table {table!r}; {advice(table, names) if names else 'it describes none'}.")
    reader = _ContractReader(contract, tables)
    for one in chosen:
        reader.read_table(one)
    reader.read_service_levels(chosen)
    return Imported(_with_own_names(reader.rules), reader.omissions, [one.name for one in chosen])


class _ContractReader:
    def __init__(self, contract: Node, tables: Sequence[Table]) -> None:
        self._contract, self._tables = contract, tables
        self._servers = Servers.of(contract)
        self._has_timestamps = not re.match(r"v?3\.0", contract["apiVersion"].text())
        self.rules: list[Rule] = []
        self.omissions = Omissions()
        self._list_unknown(contract, _OF_A_CONTRACT, "the contract")

    @contextmanager
    def _reading(self, title: str, node: Node) -> Iterator[None]:
        """What has no rule is listed. What makes no sense, such as a length below 0, is an error."""
        try:
            with self.omissions.noting(f"{title} (line {node.line})"):
                yield
        except FileError:
            raise
        except RequestError as error:
            raise node.error(str(error).removesuffix(".")) from None

    def _list_unknown(self, node: Node, known: str, title: str) -> None:
        for key in node.keys_except(known.split()):
            with self._reading(f"{key} of {title}", node[key]):
                raise InexpressibleError("the standard has no such setting there")

    def read_table(self, table: Table) -> None:
        self._list_unknown(table.node, _OF_A_TABLE, table.name)
        properties = [one for one in table.properties() if self._is_stored(one)]
        types = self._types(properties)
        # Where a type is as promised, simpler SQL means the same.
        conditions = Conditions(Spark(), {name.casefold(): kind for name, kind in types.items()})
        rules = self._primary_key(properties)
        for one in properties:
            rules += self._constraints(one, types[one.name], conditions)
            rules += self._quality(one.node, table, one, conditions)
            rules += self._relationships(one.node, table, one)
        rules += self._quality(table.node, table, None, conditions)
        rules += self._relationships(table.node, table, None)
        exact_types = declared_types(rules)  # A schema rule that we wrote into the contract checks these already.
        for one in properties:
            if exact_types.get(one.name.casefold()) != one.node["physicalType"].text():
                with self._reading(f"physicalType of {one.name}", one.node["physicalType"]):
                    kind = types[one.name]
                    rules += _on_the_table(one, rules_of_size(seen_from_its_item(one), kind), kind)
        self.rules += [*_schema_beside(rules, types), *_simplified(rules, conditions)]

    def _is_stored(self, found: Property) -> bool:
        self._list_unknown(found.node, _OF_A_PROPERTY, found.name)
        with self._reading(found.name, found.node):
            if (role := found.node["semanticType"].text()) in ("measure", "dimension"):
                raise InexpressibleError(f"it is a {role}, which is computed and not stored")
            return True
        return False

    def _types(self, properties: Sequence[Property]) -> dict[str, str]:
        types = dict.fromkeys((one.name for one in properties), "any")
        for one in properties:
            with self._reading(f"logicalType of {one.name}", one.node["logicalType"]):
                types[one.name] = type_of(one.node, self._has_timestamps)
        return types

    def _primary_key(self, properties: Sequence[Property]) -> list[Rule]:
        parts = [one for one in properties if one.node["primaryKey"].is_true() and not is_repeated(one.path)]
        parts.sort(key=lambda one: one.node["primaryKeyPosition"].read(int) if one.node["primaryKeyPosition"] else 0)
        return [expect.Key([one.column for one in parts])] if parts else []

    def _constraints(self, found: Property, kind: str, conditions: Conditions) -> list[Rule]:
        node, subject = found.node, seen_from_its_item(found)
        rules: list[Rule] = []

        def add(*new: Rule) -> None:
            rules.extend(_on_the_table(found, new, kind))

        for key in ("primaryKey", "required", "unique"):
            if node[key].is_true():
                with self._reading(f"{key} of {found.name}", node[key]):
                    if key == "primaryKey":
                        found.check_is_single()
                    add(unique_values(subject.column, conditions) if key == "unique" else _required(subject))
        if node["enum"]:
            with self._reading(f"enum of {found.name}", node["enum"]):
                values = [one["value"] if isinstance(one.value, Mapping) else one for one in node["enum"].items()]
                add(expect.Values(subject.column, [value.text() for value in values if value]))
        for key in node["logicalTypeOptions"].keys_except(()):
            with self._reading(f"{key} of {found.name}", node["logicalTypeOptions"][key]):
                add(*rules_of_option(subject, key))
        return rules

    def _quality(self, node: Node, table: Table, found: Property | None, conditions: Conditions) -> list[Rule]:
        rules: list[Rule] = []
        for entry in node["quality"].items():
            with self._reading(f"{title_of(entry):.60} of {(found or table).name}", entry):
                if found:
                    found.check_is_single()
                rules += Quality(entry, table, found.column if found else None, conditions, self._servers).rules()
        return rules

    def _relationships(self, node: Node, table: Table, found: Property | None) -> list[Rule]:
        rules: list[Rule] = []
        for entry in node["relationships"].items():
            with self._reading(f"a relationship of {(found or table).name}", entry):
                entry.check_keys(_OF_A_RELATIONSHIP.split())
                if (kind := entry["type"].text()) not in ("foreignKey", ""):
                    raise InexpressibleError(f"its type is {kind}, and not foreignKey")
                if found:
                    found.check_is_single()
                own, columns = (table, [found.column]) if found and not entry["from"] else self._end(entry["from"])
                if own is not table:
                    raise InexpressibleError("it leads from another table")
                other, keys = self._end(entry["to"])
                superset = None if other is table else other if isinstance(other, str) else physical_name(other.node)
                rules.append(expect.Inclusion(columns, superset, keys))
        return rules

    def _end(self, node: Node) -> tuple[Table | str, list[ColumnName]]:
        """The table and the columns at one end of a relationship."""
        ends = [resolve(one.text(), self._tables) for one in node.items()]
        if not ends or any(table != ends[0][0] for table, _ in ends):
            raise InexpressibleError(f"its {node.key!r} does not name the columns of one table")
        return ends[0][0], [column for _, column in ends]

    def read_service_levels(self, chosen: Sequence[Table]) -> None:
        for level in self._contract["slaProperties"].items():
            elements = level["element"].text() or self._contract["slaDefaultElement"].text()
            for element in map(str.strip, elements.split(",")):
                name = level["property"].required_text()
                with self._reading(f"the service level {name}", level):
                    if name.lower() not in _LATENCIES:
                        raise InexpressibleError("it is not about the rows of a load")
                    level.check_keys(_OF_A_LATENCY.split())
                    table, column = self._element(element)
                    if chosen and (table is None or any(table is one for one in chosen)):
                        description = level["description"].text().strip()
                        self.rules.append(expect.Freshness(column, max=_duration(level), description=description))
                    elif not chosen:
                        raise InexpressibleError("the contract describes no table")

    def _element(self, element: str) -> tuple[Table | None, ColumnName | None]:
        """Without an element, a service level is of every table. With one table, its name may be left out."""
        whole = next((table for table in self._tables if table.is_called(element)), None)
        if whole or not element:
            return whole, None
        if len(self._tables) == 1 and not re.search("[./]", element):
            return self._tables[0], self._tables[0].column([element])
        table, column = resolve(element, self._tables)
        if isinstance(table, str):
            raise InexpressibleError(f"the contract has no table {table}")
        return table, column


def _on_the_table(found: Property, rules: Sequence[Rule], kind: str) -> Sequence[Rule]:
    """`rules` are on the property as `seen_from_its_item`."""
    return [for_each_item(found, rule, kind) for rule in rules] if is_repeated(found.path) else rules


def _duration(level: Node) -> str:
    text = f"{level['value'].required_text()} {level['unit'].text()}".strip()
    # A lone m may mean months as well as minutes.
    if not duration_in(text) or re.fullmatch(r"(?i)[\d.]+ *m", text):
        raise InexpressibleError(f"{text!r:.60} is not a fixed length of time, such as 90 min, 26 h or 4 d")
    return text


def _required(found: Property) -> Rule:
    """A struct's field is required only where the struct is there."""
    parent = found.path[:-1]
    return expect.NotNull(found.column, where=f"{Spark().name(parent)} IS NOT NULL" if parent else None)


def _schema_beside(rules: Sequence[Rule], types: dict[str, str]) -> list[Rule]:
    """The rule on the properties' types. It leaves out what a schema rule that we wrote into the contract says."""
    schemas = [rule for rule in rules if isinstance(rule, expect.Schema) and rule.severity == "fail"]
    stated = {(name, logical_type(kind)) for rule in schemas for name, kind in rule.expected_types.items()}
    rest = {
        name: kind
        for name, kind in types.items()
        if (name, "object" if kind == "any" else logical_type(kind)) not in stated
    }
    return [expect.Schema(rest)] if rest else []


def _simplified(rules: Sequence[Rule], conditions: Conditions) -> list[Rule]:
    """Each rule once, with two limits on one figure as one rule, and with a plain key where there are no NULLs."""
    kept: list[Rule] = []
    required = never_null(rules)
    for rule in rules:
        if isinstance(rule, expect.Key) and (column := rule.columns[0]) in required:
            is_unique = rule.where == unique_values(column, conditions).where
            rule = replace(rule, where=None) if is_unique else rule
        if kept and (joined := _joined(kept[-1], rule)):
            kept[-1] = joined
        elif rule not in kept:
            kept.append(rule)
    return kept


def _joined(one: Rule, other: Rule) -> Rule | None:
    """One rule for a lower and an upper limit, if they differ in nothing else."""
    if not (isinstance(one, LimitedRule) and isinstance(other, LimitedRule) and type(one) is type(other)):
        return None
    limits = [*one.limits, *other.limits]
    if sorted(limit.is_lower for limit in limits) != [False, True]:
        return None
    both: dict[str, Any] = {limit.kind: limit.text for limit in limits}
    try:
        joined = type(one)(**asdict(one) | both)
        return joined if joined == replace(other, **both) else None
    except RequestError:  # No figure meets both, and the check will say which one it misses.
        return None


def _with_own_names(rules: Sequence[Rule]) -> list[Rule]:
    """A contract's names need not differ, and those of rules must."""
    taken: set[str] = set()
    named = []
    for rule in rules:
        name, number = rule.name, 1
        while name and name in taken:
            number += 1
            name = f"{rule.name} {number}"
        taken.add(name)
        named.append(replace(rule, name=name))
    return named
