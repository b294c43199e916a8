"""Error outputs: a row with an error fails the step, goes on, or is redirected."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_profiler.engine.expressions import any_of, opaque
from spark_profiler.engine.names import free_names
from spark_profiler.engine.run import Run
from spark_profiler.engine.withholding import is_withheld
from spark_profiler.model.errors import DataError, RequestError
from spark_profiler.model.sources import Stability
from spark_profiler.model.steps import Disposition
from spark_profiler.sources.inference import Inference, raw_columns_of
from spark_profiler.sources.rows import Rows

ERROR_COLUMNS = ("ErrorCode", "ErrorColumn", "ErrorValue", "ErrorReason", "ErrorDetails")
_FIELDS = ("code", "column", "value", "reason")
_SHOWN_CHARACTERS = 200


class RowError(NamedTuple):
    """An error that a row may have. The `reason` follows the value in a sentence, as "is too long" does.

    `option` is the name of the argument that gave the `disposition`.
    """

    occurs: Column
    code: Column
    column: str
    value: Column
    reason: Column
    option: str
    disposition: Disposition


Explain = Callable[[DataFrame, Row], str]
"""Gets the rows that fail the step and the first error, and says more about it."""


def route_errors(
    run: Run,
    rows: Rows,
    frame: DataFrame,
    stability: Stability,
    kept: Sequence[str],
    errors: Sequence[RowError],
    explain: Explain | None = None,
) -> tuple[DataFrame, DataFrame]:
    """The rows that go on, with their own columns and those `kept`; and the error output, under its final names.

    Both are lazy if `frame` has the `stability` for that. Then only an error that fails the step costs a scan.
    """
    fatal = [error for error in errors if error.disposition == "fail"]
    redirecting = [error for error in errors if error.disposition == "redirect"]
    # Making a Column object of each name would take seconds on a wide table, so names go to Spark as SQL.
    unused = set(frame.columns) - {*rows.aliases, *rows.raw_columns(), *kept}
    judged = frame.withColumns({"fatal": _errors_of_row(fatal), "f": _errors_of_row(redirecting)}).drop(*unused)
    judged = run.stabilise(judged, stability, Stability.DURABLE)
    if fatal:
        _refuse_failing(judged.where("fatal IS NOT NULL"), explain)
    details = F.transform("f", lambda error: error.dropFields("option"))
    first_error = (f"f[0].`{field}`" for field in _FIELDS)
    redirected = judged.where("f IS NOT NULL").withColumn("f", details)
    redirected = redirected.selectExpr(*rows.aliases, *first_error, "f", *rows.raw_columns())
    redirected = redirected.toDF(*rows.names, *free_names(ERROR_COLUMNS, rows.names), *rows.raw_columns())
    return judged.where("f IS NULL").drop("fatal", "f"), rows.to_result(redirected, stability=Stability.DURABLE)


def _refuse_failing(failing: DataFrame, explain: Explain | None) -> None:
    ((count, first),) = failing.agg(F.count("*"), F.min(F.col("fatal")[0])).collect()
    if not count:
        return
    if is_withheld():
        value, more = "a value that mask withholds", ""
    else:
        value = "NULL" if first.value is None else repr(first.value[:_SHOWN_CHARACTERS])
        more = explain(failing, first) if explain else ""
    lenient = "first" if first.option == "on_conflict" else "ignore"
    raise DataError(
        f"{count:,} {'row fails' if count == 1 else 'rows fail'}. In {first.column!r}, {value} {first.reason}"
        f"{more}; mend that, or set {first.option} to redirect or {lenient}."
    )


def _errors_of_row(errors: Sequence[RowError]) -> Column:
    """An array of the errors that a row has, or NULL if it has none."""
    if not errors:
        return F.lit(None).cast("array<struct<code:int,column:string,value:string,reason:string,option:string>>")
    described = []
    for error in errors:
        parts = error.code, F.lit(error.column), error.value, error.reason, F.lit(error.option)
        named = (part.alias(name) for part, name in zip(parts, (*_FIELDS, "option"), strict=True))
        described.append(F.when(error.occurs, F.struct(*named)))
    # Spark would push a filter on this array down, and so compute the step's values once more for each use of them.
    has_any = opaque(any_of([error.occurs for error in errors]))
    return F.when(has_any, F.array_compact(F.array(*described)))


def with_outputs(
    rows: Rows,
    good: DataFrame,
    outputs: Mapping[str, str],
    copied: Mapping[str, Inference | None] | None = None,
    dropped: Collection[str] = (),
) -> DataFrame:
    """The step's result, under its final names. An output that is named like an input column takes its place.

    Args:
        outputs: The columns of `good`, by their names in the result.
        copied: The inferences of those outputs that are copies of another table's columns.
        dropped: The input's columns to leave out.
    """
    result = list(zip(rows.names, rows.aliases, rows.inferences(), strict=True))
    for name, column in outputs.items():
        inference = copied.get(name) if copied else None
        if any(name.casefold() == own.casefold() for own in rows.names):
            (position,) = rows.positions([name])
            result[position] = rows.names[position], column, inference
        else:
            result.append((name, column, inference))
    names, columns, inferences = zip(*(one for one in result if one[0] not in dropped), strict=True)
    raw_columns = dict.fromkeys(raw_columns_of(inferences))
    return rows.to_result(
        good.selectExpr(*columns, *raw_columns).toDF(*names, *raw_columns), inferences, stability=Stability.DURABLE
    )


def check_distinct(names: Sequence[str]) -> None:
    folded = [name.casefold() for name in names]
    if twice := next((name for name in names if folded.count(name.casefold()) > 1), None):
        raise RequestError(f"Two outputs are named {twice!r}; give each a name of its own.")
