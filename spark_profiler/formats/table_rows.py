"""Keys, dependencies, inclusions and relationships as rows. Profiles and searches share these tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from spark_profiler.model.columns import Column
from spark_profiler.model.results import KeyViolation
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship
from spark_profiler.model.values import Value, to_text
from spark_profiler.profiling.analyzers.dependencies import DependencyResult, DependencyViolation, FunctionalDependency
from spark_profiler.profiling.analyzers.inclusions import InclusionResult, ValueInclusion
from spark_profiler.profiling.analyzers.keys import CandidateKey, KeyResult
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import TableProfile

Row = dict[str, Any]
Tables = dict[str, list[Row]]

_NAMES = "array<string>"
_PLACE = {"run_id": "string", "position": "bigint", "table_name": "string"}
_VERDICT = {"strength": "double", "holds": "boolean", "request_id": "string", "violating_values": "bigint"}
SCHEMAS: dict[str, dict[str, str]] = {
    "keys": _PLACE | {"columns": _NAMES} | _VERDICT,
    "dependencies": _PLACE | {"determinant": _NAMES, "dependent": "string"} | _VERDICT | {"follows_from": "string"},
    "inclusions": _PLACE
    | {"columns": _NAMES, "superset": "string", "superset_version": "bigint", "superset_columns": _NAMES}
    | _VERDICT
    | {"count": "bigint", "missing_count": "bigint", "key_strength": "double"},
    "relationships": _PLACE
    | {
        "columns": _NAMES,
        "referenced_table": "string",
        "referenced_columns": _NAMES,
        "strength": "double",
        "confidence": "double",
        "orphan_count": "bigint",
        "is_optional": "boolean",
        "is_one_to_one": "boolean",
    },
    "violations": {
        "run_id": "string",
        "result_table": "string",
        "position": "bigint",
        "values": _NAMES,
        "count": "bigint",
        "supported_value": "string",
        "support_count": "bigint",
        "offending_values": _NAMES,
        "offending_counts": "array<bigint>",
    },
}
SEARCH_TABLES = {
    "keys": ("keys",),
    "dependencies": ("dependencies",),
    "relationships": ("keys", "relationships", "violations"),
}
GROUP_TABLES = {name: f"group_{name}" for name in ("columns", "distributions", "patterns")}
_REQUEST_TABLES: dict[type, str] = {
    CandidateKey: "keys",
    FunctionalDependency: "dependencies",
    ValueInclusion: "inclusions",
}


def profile_tables(requests: Iterable[Request], is_grouped: bool = False) -> list[str]:
    """The tables that these requests write, even if they find nothing."""
    names: list[str] = []
    for request in requests:
        name = _REQUEST_TABLES.get(type(request))
        names += (name, "violations") if name else ("columns", "distributions", "patterns")
    return list(dict.fromkeys([*names, *GROUP_TABLES.values()] if is_grouped else names))


def profile_rows(table: TableProfile) -> Tables:
    tables: Tables = defaultdict(list)
    by_table: dict[str, Sequence[KeyResult | DependencyResult | InclusionResult]] = {
        "keys": table.keys,
        "dependencies": table.dependencies,
        "inclusions": table.inclusions,
    }
    for name, results in by_table.items():
        for position, result in enumerate(results, 1):
            row = {field: _plain(getattr(result, field)) for field in SCHEMAS[name] if hasattr(result, field)}
            if isinstance(result, InclusionResult):
                row |= {"superset": str(result.superset), "superset_version": result.superset.version}
            tables[name].append(row | {"position": position, "table_name": str(table.source.table)})
            tables["violations"] += (_violation_row(name, position, found) for found in result.violations)
    return tables


def key_rows(keys: Iterable[tuple[str, Key]]) -> Tables:
    """From pairs of a table's name and a key."""
    rows = (_found_row("keys", position, table, key) for position, (table, key) in enumerate(keys, 1))
    return {"keys": list(rows)}


def dependency_rows(table: str, dependencies: Mapping[Dependency, FollowsFrom | None]) -> Tables:
    rows = (
        _found_row("dependencies", position, table, dependency) | {"follows_from": follows_from}
        for position, (dependency, follows_from) in enumerate(dependencies.items(), 1)
    )
    return {"dependencies": list(rows)}


def relationship_rows(relationships: Iterable[Relationship]) -> Tables:
    tables: Tables = {"relationships": [], "violations": []}
    for position, found in enumerate(relationships, 1):
        tables["relationships"].append(_found_row("relationships", position, found.table, found))
        tables["violations"] += (_violation_row("relationships", position, orphan) for orphan in found.orphans)
    return tables


def _found_row(name: str, position: int, table: str, found: Key | Dependency | Relationship) -> Row:
    row = {field: getattr(found, field) for field in SCHEMAS[name] if hasattr(found, field)}
    holds = {"holds": found.strength == 1} if "holds" in SCHEMAS[name] else {}
    return {"position": position, "table_name": table} | row | holds


def _plain(figure: Any) -> Any:
    if isinstance(figure, tuple):
        return list(map(_plain, figure))
    return figure.name if isinstance(figure, Column) else figure


def _violation_row(name: str, position: int, found: KeyViolation | DependencyViolation) -> Row:
    place = {"result_table": name, "position": position}
    if isinstance(found, KeyViolation):
        return place | {"values": list(map(_text, found.values)), "count": found.count}
    return place | {
        "values": list(map(_text, found.determinant)),
        "count": found.violation_count,
        "supported_value": _text(found.dependent),
        "support_count": found.support_count,
        "offending_values": [_text(item.value) for item in found.offending],
        "offending_counts": [item.count for item in found.offending],
    }


def _text(value: Value) -> str | None:
    return None if value is None else to_text(value)
