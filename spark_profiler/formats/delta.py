"""A run as rows of Delta tables.

No transaction spans tables, so `runs` is written last, and a run counts only once it is there. Each append
is made once per run, so a retry finishes a failed write and duplicates nothing.
"""

from collections.abc import Container, Iterable, Mapping

import msgspec
from msgspec.structs import asdict
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.drift.changes import ComparisonRun
from spark_profiler.engine.files import PathLike
from spark_profiler.formats.comparisons import comparison_rows
from spark_profiler.formats.table_rows import GROUP_TABLES, SCHEMAS, Row, Tables, profile_rows, profile_tables
from spark_profiler.model.columns import NUMBERS
from spark_profiler.model.errors import OutputError
from spark_profiler.model.groups import group_label
from spark_profiler.model.searches import SearchRun
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import text_or_null
from spark_profiler.model.verdicts import CheckRun
from spark_profiler.profiling.analyzers.registry import COLUMN_ANALYZERS
from spark_profiler.profiling.profiles import ColumnProfile, ProfileRun, TableProfile
from spark_profiler.sinks.delta_store import DeltaStore, frame_of

FORMAT_VERSION = 1

Frames = dict[str, DataFrame]
"""A run's rows by their table, with `runs` last."""

_KEY = {"run_id": "string", "column_name": "string"}
_FIRST_METRICS = """null_count null_ratio empty_count blank_count nan_count infinite_count distinct_count distinct_error
    min_value max_value min_number max_number mean std_dev quantile_error min_length max_length pattern_coverage
    uncovered_count converts_to conversion_format conversion_failures skipped value_count_error pattern_count_error"""
_METRICS = {"skipped": "string"} | {
    name: sql_type for kind in COLUMN_ANALYZERS.values() for name, sql_type in kind.result_type.delta_columns.items()
}

FIRST_TABLES: dict[str, dict[str, str]] = {
    "columns": _KEY
    | {"position": "bigint", "data_type": "string", "count": "bigint"}
    | {name: _METRICS[name] for name in _FIRST_METRICS.split()},
    "distributions": _KEY
    | {
        "request_id": "string",
        "kind": "string",
        "value": "string",
        "upper_value": "string",
        "number": "double",
        "count": "bigint",
        "share": "double",
    },
    "patterns": _KEY
    | {
        "request_id": "string",
        "position": "bigint",
        "regex": "string",
        "count": "bigint",
        "share": "double",
        "tags": "string",
    },
    **SCHEMAS,
    "verdicts": {
        "run_id": "string",
        "position": "bigint",
        "name": "string",
        "rule": "string",
        "columns": "array<string>",
        "severity": "string",
        "status": "string",
        "expected": "string",
        "found": "string",
        "figure": "double",
        "violations": "bigint",
        "count": "bigint",
    },
    "changes": _KEY
    | {"position": "bigint", "table_name": "string", "kind": "string", "summary": "string", "importance": "double"},
    "shifts": _KEY | {"table_name": "string", "psi": "double", "ks": "double"},
    "runs": {
        "run_id": "string",
        "started_at": "timestamp",
        "table_name": "string",
        "source": "string",
        "source_format": "string",
        "source_version": "bigint",
        "source_id": "string",
        "row_filter": "string",
        "row_count": "bigint",
        "column_count": "bigint",
        "exact": "boolean",
        "scans": "bigint",
        "seconds": "double",
        "notes": "string",
        "requests": "string",
        "profiler_version": "string",
        "format_version": "bigint",
    },
}
"""Each table as it was first released. A store is recognised by these columns, so never add one here."""

_GROUP = {"group_by": "array<string>", "group_values": "array<string>"}
FIRST_TABLES |= {grouped: _GROUP | FIRST_TABLES[name] for name, grouped in GROUP_TABLES.items()}

_ADDED_COLUMNS = {"columns": _METRICS, "group_columns": _METRICS}
"""An older store gets these with the next run that is added to it."""

TABLES = {name: columns | _ADDED_COLUMNS.get(name, {}) for name, columns in FIRST_TABLES.items()}


def open_store(spark: SparkSession, location: PathLike, tables: Iterable[str]) -> DeltaStore:
    store = DeltaStore.at(spark, location)
    for table in (*tables, "runs"):
        store.check(table, list(FIRST_TABLES[table]))
    newest = store.read("runs").agg(F.max("format_version")).collect()[0][0] if store.has("runs") else None
    if newest and newest > FORMAT_VERSION:
        raise OutputError(
            f"The tables in {location} have format version {newest}; upgrade spark_profiler to add to them."
        )
    return store


def profile_frames(spark: SparkSession, run: ProfileRun, whole_lists: Mapping[tuple[str, str], DataFrame]) -> Frames:
    """Return the rows of a run that covers one table."""
    (table,) = run.tables
    rows = profile_rows(table)
    notes = [f"{item.profile} was skipped: {item.reason}." for item in table.skipped]
    if table.update:
        notes.append(str(table.update))
    if table.group:
        notes.append(f"The group {group_label(table.group)}.")
    sizes = {"row_count": table.row_count, "column_count": len(table.columns), "exact": run.exact}
    rows["runs"] = [_run_row(run, run.requests, run.scans) | _source_row(table.source, notes) | sizes]
    rows |= _column_tables(table, whole_lists)
    for group in table.groups:
        own = {"group_by": [column.name for column in group.by], "group_values": list(map(text_or_null, group.group))}
        for name, lines in _column_tables(group, {}).items():
            rows[GROUP_TABLES[name]] += (own | line for line in lines)
    names = profile_tables(run.requests, bool(table.groups))
    frames = _frames(spark, {name: rows[name] for name in (*names, "runs")}, run.run_id)
    for (column_name, request_id), values in whole_lists.items():
        whole = _whole_list(values, table[column_name], run.run_id, request_id)
        frames["distributions"] = frames["distributions"].unionByName(whole, allowMissingColumns=True)
    return frames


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


def search_frames(spark: SparkSession, run: SearchRun, found: Tables) -> Frames:
    row = _run_row(run, [run.search], run.scans) | {"exact": run.search.exact}
    if run.search.kind == "relationships":
        row["source"] = ", ".join(_with_version(table.source) for table in run.tables)
    else:
        (table,) = run.tables
        row |= _source_row(table.source, []) | {"row_count": table.row_count, "column_count": len(table.types)}
    return _frames(spark, found | {"runs": [row]}, run.run_id)


def verdict_frames(spark: SparkSession, run: CheckRun) -> Frames:
    sizes = {"row_count": run.row_count, "column_count": run.column_count, "exact": True}
    row = _run_row(run, [{"kind": "check"}], run.scans) | _source_row(run.source, []) | sizes
    outcomes = [asdict(one) | {"position": n, "status": one.status} for n, one in enumerate(run.outcomes, 1)]
    return _frames(spark, {"verdicts": outcomes, "runs": [row]}, run.run_id)


def comparison_frames(spark: SparkSession, run: ComparisonRun) -> Frames:
    row = _run_row(run, [{"kind": "compare"}], None)
    if len(run.tables) == 1:
        before, after = run.tables[0].before, run.tables[0].after
        row |= _source_row(after.source, [f"Compared with {_with_version(before.source)}."]) | {
            "row_count": after.row_count
        }
    return _frames(spark, comparison_rows(run) | {"runs": [row]}, run.run_id)


def union_runs(runs: Mapping[str, Frames]) -> Frames:
    """Put the runs of several tables together. Each row gets the name of its table."""
    if len(runs) == 1:
        return next(iter(runs.values()))
    whole: Frames = {}
    for table, frames in runs.items():
        for name, frame in frames.items():
            named = frame.withColumn("table_name", F.lit(table))
            whole[name] = whole[name].unionByName(named) if name in whole else named
    return whole


def append_run(store: DeltaStore, frames: Frames, run_id: str) -> None:
    for name, frame in frames.items():
        store.append(name, frame, once_per=f"spark-profiler-{run_id}")


def _frames(spark: SparkSession, tables: Tables, run_id: str) -> Frames:
    return {
        name: frame_of(spark, [row | {"run_id": run_id} for row in rows], TABLES[name]) for name, rows in tables.items()
    }


def _run_row(run: ProfileRun | SearchRun | CheckRun | ComparisonRun, requests: object, scans: int | None) -> Row:
    return {
        "started_at": run.started_at,
        "scans": scans,
        "seconds": run.seconds,
        "requests": msgspec.json.encode(requests).decode(),
        "profiler_version": run.profiler_version or None,
        "format_version": FORMAT_VERSION,
    }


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


def _whole_list(values: DataFrame, column: ColumnProfile, run_id: str, request_id: str) -> DataFrame:
    key = {"run_id": run_id, "column_name": column.name, "request_id": request_id, "kind": "value"}
    number = F.col("value") if column.column.type.kind in NUMBERS else F.lit(None)
    derived = {"number": number.cast("double"), "share": F.col("count") / F.lit(column.count)}
    return values.withColumns({name: F.lit(text) for name, text in key.items()} | derived)
