"""A run as rows of Delta tables.

No transaction spans tables, so `runs` is written last, and a run counts only once it is there. Each append
is made once per run, so a retry finishes a failed write and duplicates nothing.
"""

from collections.abc import Container, Iterable, Iterator, Mapping

import msgspec
from msgspec.structs import asdict
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.drift.changes import Compared
from spark_profiler.engine.files import PathLike
from spark_profiler.formats.comparisons import comparison_rows
from spark_profiler.formats.table_rows import GROUP_TABLES, SCHEMAS, Row, Tables, profile_rows, profile_tables
from spark_profiler.model.columns import NUMBERS
from spark_profiler.model.errors import OutputError
from spark_profiler.model.groups import group_label
from spark_profiler.model.searches import SearchRun
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import MASK, Value, to_text
from spark_profiler.model.verdicts import CheckRun
from spark_profiler.profiling.analyzers.lengths import LengthResult
from spark_profiler.profiling.analyzers.nulls import NullRatioResult
from spark_profiler.profiling.analyzers.patterns import PatternResult
from spark_profiler.profiling.analyzers.registry import ColumnResult
from spark_profiler.profiling.analyzers.statistics import StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueResult
from spark_profiler.profiling.profiles import ColumnProfile, ProfileRun, TableProfile
from spark_profiler.sinks.delta_store import DeltaStore, frame_of

FORMAT_VERSION = 1

Frames = dict[str, DataFrame]
"""A run's rows by their table, with `runs` last."""

_KEY = {"run_id": "string", "column_name": "string"}
TABLES: dict[str, dict[str, str]] = {
    "columns": _KEY
    | {
        "position": "bigint",
        "data_type": "string",
        "count": "bigint",
        "null_count": "bigint",
        "null_ratio": "double",
        "empty_count": "bigint",
        "blank_count": "bigint",
        "nan_count": "bigint",
        "infinite_count": "bigint",
        "distinct_count": "bigint",
        "distinct_error": "double",
        "min_value": "string",
        "max_value": "string",
        "min_number": "double",
        "max_number": "double",
        "mean": "double",
        "std_dev": "double",
        "quantile_error": "double",
        "min_length": "bigint",
        "max_length": "bigint",
        "pattern_coverage": "double",
        "uncovered_count": "bigint",
        "converts_to": "string",
        "conversion_format": "string",
        "conversion_failures": "bigint",
        "skipped": "string",
        "value_count_error": "bigint",
        "pattern_count_error": "bigint",
    },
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
_GROUP = {"group_by": "array<string>", "group_values": "array<string>"}
TABLES |= {grouped: _GROUP | TABLES[name] for name, grouped in GROUP_TABLES.items()}


def open_store(spark: SparkSession, location: PathLike, tables: Iterable[str]) -> DeltaStore:
    store = DeltaStore.at(spark, location)
    for table in (*tables, "runs"):
        store.check(table, list(TABLES[table]))
    if (
        store.has("runs")
        and (newest := store.read("runs").agg(F.max("format_version")).collect()[0][0] or 0) > FORMAT_VERSION
    ):
        raise OutputError(
            f"The tables in {location} have format version {newest}; upgrade spark_profiler to add to them."
        )
    return store


def profile_frames(spark: SparkSession, run: ProfileRun, whole_lists: Mapping[tuple[str, str], DataFrame]) -> Frames:
    """`run` covers one table."""
    (table,) = run.tables
    rows = profile_rows(table)
    notes = [f"{item.profile} was skipped: {item.reason}." for item in table.skipped] + [str(table.update)] * bool(
        table.update
    )
    notes += [f"The group {group_label(table.group)}."] * bool(table.group)
    figures = {"row_count": table.row_count, "column_count": len(table.columns), "exact": run.exact}
    rows["runs"] = [_run_row(run, run.requests) | _source_row(table.source, notes) | figures]
    rows |= _column_tables(table, whole_lists)
    for group in table.groups:
        texts = [None if value is None else to_text(value) for value in group.group]
        own = {"group_by": [column.name for column in group.by], "group_values": texts}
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
        rows["columns"].append({"column_name": column.name, "position": position} | _column_row(column))
        for result in column.results:
            key = {"column_name": column.name, "request_id": result.request_id}
            if isinstance(result, PatternResult):
                rows["patterns"] += (key | row for row in _pattern_rows(result))
            elif (column.name, result.request_id) not in whole_lists:
                rows["distributions"] += (key | row for row in _distribution_rows(result, column))
    return rows


def search_frames(spark: SparkSession, run: SearchRun, found: Tables) -> Frames:
    row = _run_row(run, [run.search]) | {"exact": run.search.exact}
    if run.search.kind == "relationships":
        versions = (
            (t.source, "" if t.source.version is None else f" at version {t.source.version}") for t in run.tables
        )
        row["source"] = ", ".join(f"{source}{version}" for source, version in versions)
    else:
        (table,) = run.tables
        row |= _source_row(table.source, []) | {"row_count": table.row_count, "column_count": len(table.types)}
    return _frames(spark, found | {"runs": [row]}, run.run_id)


def verdict_frames(spark: SparkSession, run: CheckRun) -> Frames:
    figures = {"row_count": run.row_count, "column_count": run.column_count, "exact": True}
    row = _run_row(run, [{"kind": "check"}]) | _source_row(run.source, []) | figures
    outcomes = [asdict(one) | {"position": n, "status": one.status} for n, one in enumerate(run.outcomes, 1)]
    return _frames(spark, {"verdicts": outcomes, "runs": [row]}, run.run_id)


def comparison_frames(spark: SparkSession, run: Compared) -> Frames:
    row = _run_row(run, [{"kind": "compare"}])
    if len(run.tables) == 1:
        before, after = run.tables[0].before, run.tables[0].after
        version = f" at version {before.source.version}" * (before.source.version is not None)
        row |= _source_row(after.source, [f"Compared with {before.source}{version}."]) | {"row_count": after.row_count}
    return _frames(spark, comparison_rows(run) | {"runs": [row]}, run.run_id)


def united(runs: Mapping[str, Frames]) -> Frames:
    """The runs of several tables by their names, which each row then gets."""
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


def _run_row(run: ProfileRun | SearchRun | CheckRun | Compared, requests: object) -> Row:
    return {
        "started_at": run.started_at,
        "scans": getattr(run, "scans", None),
        "seconds": run.seconds,
        "requests": msgspec.json.encode(requests).decode(),
        "profiler_version": run.profiler_version or None,
        "format_version": FORMAT_VERSION,
    }


def _source_row(source: SourceInfo, notes: list[str]) -> Row:
    return {
        "table_name": str(source.table),
        "source": str(source),
        "source_format": source.format or None,
        "source_version": source.version,
        "source_id": source.table_id or None,
        "row_filter": source.where or None,
        "notes": " ".join((*source.notes, *notes, *[f"Masked: {', '.join(source.masked)}."] * bool(source.masked)))
        or None,
    }


def _number(value: Value, column: ColumnProfile) -> float | None:
    return float(value) if column.column.type.kind in NUMBERS and value not in (None, MASK) else None


def _column_row(column: ColumnProfile) -> Row:
    row = {
        "data_type": column.column.type.name,
        "count": column.count,
        "null_ratio": column.null_ratio,
        "min_length": column.min_length,
        "max_length": column.max_length,
        "skipped": "; ".join(f"{item.profile}: {item.reason}" for item in column.skipped) or None,
    }
    if nulls := column.nulls:
        row |= {name: getattr(nulls, name) for name in nulls.__struct_fields__ if name.endswith("_count")}
    if values := column.value_distribution:
        row |= {
            "distinct_count": values.distinct_count,
            "distinct_error": values.distinct_error,
            "value_count_error": values.count_error,
        }
    if statistics := column.statistics:
        row |= {
            "min_value": to_text(statistics.minimum),
            "max_value": to_text(statistics.maximum),
            "min_number": _number(statistics.minimum, column),
            "max_number": _number(statistics.maximum, column),
            "mean": _number(statistics.mean, column),
            "std_dev": statistics.std_dev,
            "quantile_error": statistics.quantile_error,
        }
    if pattern := column.pattern:
        row |= {
            "pattern_coverage": pattern.coverage,
            "uncovered_count": pattern.uncovered_count,
            "pattern_count_error": pattern.count_error,
        }
        if conversion := pattern.conversion:
            row |= {
                "converts_to": conversion.type,
                "conversion_format": conversion.format or None,
                "conversion_failures": conversion.failures,
            }
    return row


def _distribution_rows(result: ColumnResult, column: ColumnProfile) -> Iterator[Row]:
    def item(kind: str, value: Value, count: int | None) -> Row:
        share = count / column.count if count is not None and column.count else None
        return {
            "kind": kind,
            "value": to_text(value),
            "number": _number(value, column),
            "count": count,
            "share": share,
        }

    match result:
        case NullRatioResult():
            yield from (item("stand_in", found.value, found.count) for found in result.stand_ins)
        case ValueResult():
            kind = "value_cut" if result.values_cut else "value"
            yield from (item(kind, found.value, found.count) for found in result.values)
        case LengthResult():
            yield from (
                item("length", found.length, found.count) | {"number": found.length} for found in result.lengths
            )
        case StatisticsResult():
            yield from (
                item("quantile", found.value, None) | {"share": found.probability} for found in result.quantiles
            )
            yield from (
                item("bin", bin.lower, bin.count) | {"upper_value": to_text(bin.upper)} for bin in result.histogram
            )


def _pattern_rows(result: PatternResult) -> Iterator[Row]:
    for position, pattern in enumerate(result.patterns, 1):
        tags = ", ".join(pattern.tags) or None
        yield {
            "position": position,
            "regex": pattern.regex,
            "count": pattern.count,
            "share": pattern.share,
            "tags": tags,
        }


def _whole_list(values: DataFrame, column: ColumnProfile, run_id: str, request_id: str) -> DataFrame:
    key = {"run_id": run_id, "column_name": column.name, "request_id": request_id, "kind": "value"}
    number = F.col("value") if column.column.type.kind in NUMBERS else F.lit(None)
    derived = {"number": number.cast("double"), "share": F.col("count") / F.lit(column.count)}
    return values.withColumns({name: F.lit(text) for name, text in key.items()} | derived)
