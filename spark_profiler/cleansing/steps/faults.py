"""Error outputs: a row with a fault fails the step, goes on, or is redirected."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.materialise import Copies
from spark_profiler.engine.names import free_names
from spark_profiler.engine.rows import Rows
from spark_profiler.model.errors import DataError, RequestError
from spark_profiler.model.steps import Disposition

ERROR_COLUMNS = ("ErrorCode", "ErrorColumn", "ErrorValue", "ErrorReason", "ErrorDetails")
_FIELDS = ("code", "column", "value", "reason")
_SHOWN_CHARACTERS = 200


class Fault(NamedTuple):
    """`option` is the argument that gave the `disposition`. The `reason` reads on from the value: "is too long"."""

    is_there: Column
    code: Column
    column: str
    value: Column
    reason: Column
    option: str
    disposition: Disposition


Explain = Callable[[DataFrame, Row], str]
"""Gets the rows that fail the step and the first fault, and says more about it."""


def routed(
    rows: Rows,
    frame: DataFrame,
    kept: Sequence[Column],
    faults: Sequence[Fault],
    copies: Copies,
    explain: Explain | None = None,
) -> tuple[DataFrame, DataFrame]:
    """The rows that go on, with their own columns and those `kept`; and the error output, under its final names."""
    fatal, redirected = ([fault for fault in faults if fault.disposition == kind] for kind in ("fail", "redirect"))
    judged = copies.step(frame.select(*rows.own, *kept, _listed(fatal).alias("fatal"), _listed(redirected).alias("f")))
    if fatal:
        failing = judged.where("fatal IS NOT NULL")
        ((count, first),) = failing.agg(F.count("*"), F.min(F.col("fatal")[0])).collect()
        if count:
            value = "NULL" if first.value is None else repr(first.value[:_SHOWN_CHARACTERS])
            raise DataError(
                f"{count:,} {'row fails' if count == 1 else 'rows fail'}. In {first.column!r}, {value} {first.reason}"
                f"{explain(failing, first) if explain else ''}; mend that, or set {first.option} to redirect or ignore."
            )
    copies.keep(judged)
    details = F.transform("f", lambda fault: fault.dropFields("option"))
    errors = judged.where("f IS NOT NULL").select(*rows.own, *(F.col("f")[0][field] for field in _FIELDS), details)
    return judged.where("f IS NULL").drop("fatal", "f"), errors.toDF(
        *rows.names, *free_names(ERROR_COLUMNS, rows.names)
    )


def _listed(faults: Sequence[Fault]) -> Column:
    """NULL where there is none."""
    if not faults:
        return F.lit(None).cast("array<struct<code:int,column:string,value:string,reason:string,option:string>>")
    described = []
    for fault in faults:
        parts = fault.code, F.lit(fault.column), fault.value, fault.reason, F.lit(fault.option)
        named = (part.alias(name) for part, name in zip(parts, (*_FIELDS, "option"), strict=True))
        described.append(F.when(fault.is_there, F.struct(*named)))
    return F.when(any_of([fault.is_there for fault in faults]), F.array_compact(F.array(*described)))


def with_outputs(rows: Rows, good: DataFrame, outputs: dict[str, str]) -> DataFrame:
    """Under their final names. An output that is named like an input column takes its place."""
    columns, names = list(rows.own), list(rows.names)
    for name, column in outputs.items():
        if any(name.casefold() == own.casefold() for own in rows.names):
            columns[rows.positions([name])[0]] = column
        else:
            columns.append(column)
            names.append(name)
    return good.select(*columns).toDF(*names)


def check_distinct(names: Sequence[str]) -> None:
    folded = [name.casefold() for name in names]
    if twice := next((name for name in names if folded.count(name.casefold()) > 1), None):
        raise RequestError(f"Two outputs are named {twice!r}; give each a name of its own.")
