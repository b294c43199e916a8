"""A comparison as rows, and as JSON."""

from msgspec.structs import asdict

from spark_profiler.drift.changes import ComparisonRun
from spark_profiler.formats.json import FORMAT_VERSION, json_text
from spark_profiler.formats.table_rows import Tables

FORMAT = "spark-profiler/comparison"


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
    return {"changes": changes, "shifts": shifts}


def comparison_json(run: ComparisonRun) -> str:
    """Without the profiles, which have a format of their own."""
    tables = [
        {
            "before": {"source": table.before.source, "row_count": table.before.row_count},
            "after": {"source": table.after.source, "row_count": table.after.row_count},
            "added_rows": table.added_rows,
            "shifts": table.shifts,
        }
        for table in run.tables
    ]
    return json_text({"format": FORMAT, "format_version": FORMAT_VERSION, "run": asdict(run) | {"tables": tables}})
