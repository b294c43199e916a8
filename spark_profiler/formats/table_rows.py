"""Results as the rows of their Delta tables, of which `runs` comes last. Making them needs no Spark."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict

from spark_profiler.drift.changes import ComparisonRun
from spark_profiler.model.groups import group_label
from spark_profiler.model.routes import Route
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship, SearchRun
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import text_or_null
from spark_profiler.model.verdicts import CheckRun, Outcome
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import ProfileRun, TableProfile

Row = dict[str, Any]
Tables = dict[str, list[Row]]

FORMAT_VERSION = 1

SEARCH_TABLES = {
    "keys": ("keys",),
    "dependencies": ("dependencies",),
    "relationships": ("keys", "relationships", "violations"),
}
GROUP_TABLES = {name: f"group_{name}" for name in ("columns", "distributions", "patterns")}
ROUTE_COLUMNS = {"route": "string", "route_reason": "string"}


def profile_tables(requests: Iterable[Request], is_grouped: bool = False) -> list[str]:
    """Return the tables that these requests write, even if they find nothing."""
    names = [name for request in requests for name in request.delta_tables]
    return list(dict.fromkeys([*names, *GROUP_TABLES.values()] if is_grouped else names))


def profile_rows(run: ProfileRun, whole_lists: Container[tuple[str, str]]) -> Tables:
    """Return the rows of a run that covers one table, but for the `whole_lists` of these columns and requests."""
    (table,) = run.tables
    rows = _table_result_rows(table) | _column_tables(table, whole_lists)
    for group in table.groups:
        own = {"group_by": [column.name for column in group.by], "group_values": list(map(text_or_null, group.group))}
        for name, lines in _column_tables(group, {}).items():
            rows[GROUP_TABLES[name]] += (own | line for line in lines)
    notes = [f"{item.profile} was skipped: {item.reason}." for item in table.skipped]
    if table.update:
        notes.append(str(table.update))
    if table.group:
        notes.append(f"The group {group_label(table.group)}.")
    sizes = {"row_count": table.row_count, "column_count": len(table.columns), "exact": run.exact}
    rows["runs"] = [
        _run_row(run, run.requests, run.scans) | _source_row(table.source, notes) | sizes | route_row(table.route)
    ]
    return {name: rows[name] for name in (*profile_tables(run.requests, bool(table.groups)), "runs")}


def _column_tables(table: TableProfile, whole_lists: Container[tuple[str, str]]) -> Tables:
    rows: Tables = {name: [] for name in GROUP_TABLES}
    for position, column in enumerate(table.columns, 1):
        metrics: Row = {}
        for result in column.results:
            for name, row in result.delta_rows(column):
                if name == "columns":
                    metrics = row | metrics  # Of several results of one kind, the first counts.
                elif (column.name, result.request_id) not in whole_lists:
                    rows[name].append(row | {"column_name": column.name, "request_id": result.request_id})
        metrics["skipped"] = "; ".join(f"{item.profile}: {item.reason}" for item in column.skipped) or None
        own = {"column_name": column.name, "position": position, "data_type": column.column.type.name}
        rows["columns"].append(own | {"count": column.count} | metrics)
    return rows


def _table_result_rows(table: TableProfile) -> Tables:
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
    return {"keys": [_found_row(position, table, key) for position, (table, key) in enumerate(keys, 1)]}


def dependency_rows(table: str, dependencies: Mapping[Dependency, FollowsFrom | None]) -> Tables:
    rows = (
        _found_row(position, table, dependency) | {"follows_from": follows_from}
        for position, (dependency, follows_from) in enumerate(dependencies.items(), 1)
    )
    return {"dependencies": list(rows)}


def _found_row(position: int, table: str, found: Key | Dependency) -> Row:
    return {"position": position, "table_name": table} | asdict(found) | {"holds": found.strength == 1}


def relationship_rows(relationships: Iterable[Relationship]) -> Tables:
    tables: Tables = {"relationships": [], "violations": []}
    for position, found in enumerate(relationships, 1):
        fields = asdict(found)
        table, orphans = fields.pop("table"), fields.pop("orphans")
        tables["relationships"].append({"position": position, "table_name": table} | fields)
        key = {"result_table": "relationships", "position": position}
        tables["violations"] += (key | orphan.delta_row() for orphan in orphans)
    return tables


def search_rows(run: SearchRun, found: Tables) -> Tables:
    row = _run_row(run, [run.search], run.scans) | {"exact": run.search.exact} | route_row(run.route)
    if run.search.kind == "relationships":
        row["source"] = ", ".join(_with_version(table.source) for table in run.tables)
    else:
        (table,) = run.tables
        row |= _source_row(table.source, []) | {"row_count": table.row_count, "column_count": len(table.types)}
    return found | {"runs": [row]}


def verdict_rows(run: CheckRun) -> Tables:
    sizes = {"row_count": run.row_count, "column_count": run.column_count, "exact": True}
    row = _run_row(run, [{"kind": "check"}], run.scans) | _source_row(run.source, []) | sizes | route_row(run.route)
    return {"verdicts": [_outcome_row(one) | {"position": n} for n, one in enumerate(run.outcomes, 1)], "runs": [row]}


def _outcome_row(outcome: Outcome) -> Row:
    labels = {"rule_filter": outcome.where, "description": outcome.description, "owner": outcome.owner}
    return asdict(outcome) | {name: text or None for name, text in labels.items()} | {"status": outcome.status}


def comparison_rows(run: ComparisonRun) -> Tables:
    changes = [
        asdict(change) | {"position": position, "table_name": change.table, "column_name": change.column or None}
        for position, change in enumerate(run.changes, 1)
    ]
    shifts = [
        {"table_name": str(table.after.source.table), "column_name": shift.column, "psi": shift.psi, "ks": shift.ks}
        for table in run.tables
        for shift in table.shifts
    ]
    row = _run_row(run, [{"kind": "compare"}], None)
    if len(run.tables) == 1:
        before, after = run.tables[0].before, run.tables[0].after
        row |= _source_row(after.source, [f"Compared with {_with_version(before.source)}."])
        row["row_count"] = after.row_count
    return {"changes": changes, "shifts": shifts, "runs": [row]}


def _run_row(run: ProfileRun | SearchRun | CheckRun | ComparisonRun, requests: object, scans: int | None) -> Row:
    return {
        "started_at": run.started_at,
        "scans": scans,
        "seconds": run.seconds,
        "requests": msgspec.json.encode(requests).decode(),
        "profiler_version": run.profiler_version or None,
        "format_version": FORMAT_VERSION,
    }


def route_row(route: Route | None) -> Row:
    """There is no route if no rows were scanned, as when profiles are merged."""
    return {"route": route.name, "route_reason": route.reason or None} if route else {}


def _with_version(source: SourceInfo) -> str:
    return str(source) if source.version is None else f"{source} at version {source.version}"


def _source_row(source: SourceInfo, notes: list[str]) -> Row:
    masked = [f"Masked: {', '.join(source.masked)}."] if source.masked else []
    return {
        "table_name": str(source.table),
        "source": str(source),
        "source_format": source.format or None,
        "source_version": source.version,
        "source_id": source.table_id or None,
        "row_filter": source.where or None,
        "notes": " ".join((*source.notes, *notes, *masked)) or None,
    }
