"""An instance of every registered rule, so that a test covers a new rule without being told of it."""

from typing import get_args

import msgspec

from spark_profiler import expect
from spark_profiler.checks.rules.metrics import LimitedRule
from spark_profiler.model.columns import ColumnName

RULE_CLASSES = get_args(expect.Rule)
SECRET = "SECRET0"


def rule_on(kind, column, **fields):
    """A rule of this class on the column. Any text that is required and not known here gets `SECRET`."""
    known = {
        "column": column,
        "columns": [column],
        "determinant": [column],
        "types": {column: "date"},
        "sql": f"string({column}) = '{SECRET}'",
        "expression": f"//ColumnValueDistributionProfile[Column/@Name='{column}']//Value",
    }
    if kind is expect.Aggregate:
        known["sql"] = f"max(length(nullif(string({column}), '{SECRET}')))"
    if kind is expect.Freshness:
        known["max"] = "1 day"
    for field in msgspec.structs.fields(kind):
        if field.required:
            by_type = "id" if field.type == ColumnName else 1 if field.type in (int, float) else SECRET
            fields[field.name] = known.get(field.name, by_type)
    if issubclass(kind, LimitedRule):
        fields["max"] = "0"
    if kind in (expect.Usual, expect.Freshness):
        fields["column"] = column
    if kind is expect.Inclusion:
        fields["superset_columns"] = ["id"]
    return kind(**fields)
