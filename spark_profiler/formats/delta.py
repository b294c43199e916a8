"""A run as rows of Delta tables.

No transaction spans tables, so `runs` is written last, and a run counts only once it is there. Each append
is made once per run, so a retry finishes a failed write and duplicates nothing.
"""

from collections.abc import Iterable, Mapping

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.files import PathLike
from spark_profiler.formats.table_rows import FORMAT_VERSION, GROUP_TABLES, ROUTE_COLUMNS, Tables
from spark_profiler.model.columns import NUMBERS
from spark_profiler.model.errors import OutputError
from spark_profiler.profiling.analyzers.registry import COLUMN_ANALYZERS
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.sinks.delta_store import DeltaStore, frame_of

Frames = dict[str, DataFrame]
"""A run's rows by their table, with `runs` last."""

_STRENGTH = "strength double, holds boolean, request_id string, violating_values bigint"
_FIRST_SCHEMAS = {
    "columns": """column_name string, position bigint, data_type string, count bigint,
        null_count bigint, null_ratio double, empty_count bigint, blank_count bigint, nan_count bigint,
        infinite_count bigint, distinct_count bigint, distinct_error double, min_value string, max_value string,
        min_number double, max_number double, mean double, std_dev double, quantile_error double, min_length bigint,
        max_length bigint, pattern_coverage double, uncovered_count bigint, converts_to string,
        conversion_format string, conversion_failures bigint, skipped string, value_count_error bigint,
        pattern_count_error bigint""",
    "distributions": """column_name string, request_id string, kind string, value string, upper_value string,
        number double, count bigint, share double""",
    "patterns": """column_name string, request_id string, position bigint, regex string, count bigint, share double,
        tags string""",
    "keys": f"position bigint, table_name string, columns array<string>, {_STRENGTH}",
    "dependencies": f"""position bigint, table_name string, determinant array<string>, dependent string,
        {_STRENGTH}, follows_from string""",
    "inclusions": f"""position bigint, table_name string, columns array<string>,
        superset string, superset_version bigint, superset_columns array<string>,
        {_STRENGTH}, count bigint, missing_count bigint, key_strength double""",
    "relationships": """position bigint, table_name string, columns array<string>,
        referenced_table string, referenced_columns array<string>,
        strength double, confidence double, orphan_count bigint, is_optional boolean, is_one_to_one boolean""",
    "violations": """result_table string, position bigint, values array<string>, count bigint,
        supported_value string, support_count bigint, offending_values array<string>, offending_counts array<bigint>""",
    "verdicts": """position bigint, name string, rule string, columns array<string>, severity string, status string,
        expected string, found string, figure double, violations bigint, count bigint""",
    "changes": "column_name string, position bigint, table_name string, kind string, summary string, importance double",
    "shifts": "column_name string, table_name string, psi double, ks double",
    "runs": """started_at timestamp, table_name string,
        source string, source_format string, source_version bigint, source_id string, row_filter string,
        row_count bigint, column_count bigint, exact boolean, scans bigint, seconds double, notes string,
        requests string, profiler_version string, format_version bigint""",
}
"""Each table's columns after `run_id`, as first released. A store is recognised by these, so never add one here."""

FIRST_TABLES = {
    table: {"run_id": "string"} | dict(column.split() for column in schema.split(","))
    for table, schema in _FIRST_SCHEMAS.items()
}
_GROUP = {"group_by": "array<string>", "group_values": "array<string>"}
FIRST_TABLES |= {grouped: _GROUP | FIRST_TABLES[name] for name, grouped in GROUP_TABLES.items()}

_METRICS = {
    name: sql_type for kind in COLUMN_ANALYZERS.values() for name, sql_type in kind.result_type.delta_columns.items()
}
_RULE_LABELS = {"rule_filter": "string", "description": "string", "owner": "string", "tags": "array<string>"}
_ADDED_COLUMNS = {"columns": _METRICS, "group_columns": _METRICS, "runs": ROUTE_COLUMNS, "verdicts": _RULE_LABELS}
"""An older store gets these with the next run that is added to it."""

TABLES = {name: columns | _ADDED_COLUMNS.get(name, {}) for name, columns in FIRST_TABLES.items()}


def open_store(spark: SparkSession, location: PathLike, tables: Iterable[str]) -> DeltaStore:
    store = DeltaStore.at(spark, location)
    for table in (*tables, "runs"):
        store.check(table, list(FIRST_TABLES[table]))
    if store.has("runs") and (newest := store.largest_above("runs", "format_version", FORMAT_VERSION)):
        raise OutputError(
            f"The tables in {location} have format version {newest}; upgrade spark_profiler to add to them."
        )
    return store


def to_frames(spark: SparkSession, tables: Tables, run_id: str) -> Frames:
    return {
        name: frame_of(spark, [row | {"run_id": run_id} for row in rows], TABLES[name]) for name, rows in tables.items()
    }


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


def whole_list_rows(values: DataFrame, column: ColumnProfile, run_id: str, request_id: str) -> DataFrame:
    """Return the rows of `distributions` for a list of all values, which may be too long for the driver."""
    key = {"run_id": run_id, "column_name": column.name, "request_id": request_id, "kind": "value"}
    number = F.col("value") if column.column.type.kind in NUMBERS else F.lit(None)
    derived = {"number": number.cast("double"), "share": F.col("count") / F.lit(column.count)}
    return values.withColumns({name: F.lit(text) for name, text in key.items()} | derived)
