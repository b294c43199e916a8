"""Keys, dependencies, inclusions and relationships as rows. Profiles and searches share these tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import asdict

from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import TableProfile

Row = dict[str, Any]
Tables = dict[str, list[Row]]

_NAMES = "array<string>"
_KEY = {"run_id": "string", "position": "bigint", "table_name": "string"}
_VERDICT = {"strength": "double", "holds": "boolean", "request_id": "string", "violating_values": "bigint"}
SCHEMAS: dict[str, dict[str, str]] = {
    "keys": _KEY | {"columns": _NAMES} | _VERDICT,
    "dependencies": _KEY | {"determinant": _NAMES, "dependent": "string"} | _VERDICT | {"follows_from": "string"},
    "inclusions": _KEY
    | {"columns": _NAMES, "superset": "string", "superset_version": "bigint", "superset_columns": _NAMES}
    | _VERDICT
    | {"count": "bigint", "missing_count": "bigint", "key_strength": "double"},
    "relationships": _KEY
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


def profile_tables(requests: Iterable[Request], is_grouped: bool = False) -> list[str]:
    """Return the tables that these requests write, even if they find nothing."""
    names = [name for request in requests for name in request.delta_tables]
    return list(dict.fromkeys([*names, *GROUP_TABLES.values()] if is_grouped else names))


def profile_rows(table: TableProfile) -> Tables:
    tables: Tables = defaultdict(list)
    for result in table.table_results:
        (name, row), *violations = result.delta_rows()
        position = len(tables[name]) + 1
        row |= {"strength": result.strength, "holds": result.holds, "violating_values": result.violating_values}
        tables[name].append(
            row | {"position": position, "table_name": str(table.source.table), "request_id": result.request_id}
        )
        tables["violations"] += (one | {"result_table": name, "position": position} for _, one in violations)
    return tables


def key_rows(keys: Iterable[tuple[str, Key]]) -> Tables:
    """Each key comes after the name of its table."""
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
        key = {"result_table": "relationships", "position": position}
        tables["violations"] += (key | orphan.delta_row() for orphan in found.orphans)
    return tables


def _found_row(name: str, position: int, table: str, found: Key | Dependency | Relationship) -> Row:
    row = {"position": position, "table_name": table} | asdict(found) | {"holds": found.strength == 1}
    return {column: value for column, value in row.items() if column in SCHEMAS[name]}
