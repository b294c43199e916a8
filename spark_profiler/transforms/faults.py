"""Error outputs: a row with a fault fails the step, goes on, or is redirected."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.names import free_names
from spark_profiler.engine.run import Run
from spark_profiler.engine.withholding import is_withheld
from spark_profiler.model.errors import DataError, RequestError
from spark_profiler.model.sources import Stability
from spark_profiler.model.steps import Disposition
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.spellings import Origin, spellings_of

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
    run: Run,
    explain: Explain | None = None,
) -> tuple[DataFrame, DataFrame]:
    """The rows that go on, with their own columns and those `kept`; and the error output, under its final names."""
    fatal, redirected = ([fault for fault in faults if fault.disposition == kind] for kind in ("fail", "redirect"))
    found = _listed(fatal).alias("fatal"), _listed(redirected).alias("f")
    judged = run.copy(frame.select(*rows.own, *rows.spellings(), *kept, *found))
    if fatal:
        failing = judged.where("fatal IS NOT NULL")
        ((count, first),) = failing.agg(F.count("*"), F.min(F.col("fatal")[0])).collect()
        if count:
            value = "NULL" if first.value is None else repr(first.value[:_SHOWN_CHARACTERS])
            more = explain(failing, first) if explain and not is_withheld() else ""
            value = "a value that mask withholds" if is_withheld() else value
            lenient = "first" if first.option == "on_conflict" else "ignore"
            raise DataError(
                f"{count:,} {'row fails' if count == 1 else 'rows fail'}. In {first.column!r}, {value} {first.reason}"
                f"{more}; mend that, or set {first.option} to redirect or {lenient}."
            )
    run.keep(judged)
    details = F.transform("f", lambda fault: fault.dropFields("option"))
    first_fault = (F.col("f")[0][field] for field in _FIELDS)
    errors = judged.where("f IS NOT NULL").select(*rows.own, *first_fault, details, *rows.spellings())
    errors = errors.toDF(*rows.names, *free_names(ERROR_COLUMNS, rows.names), *rows.spellings())
    return judged.where("f IS NULL").drop("fatal", "f"), rows.to_result(errors, stability=Stability.DURABLE)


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


def with_outputs(
    rows: Rows,
    good: DataFrame,
    outputs: Mapping[str, str],
    copied: Mapping[str, Origin | None] | None = None,
    dropped: Collection[str] = (),
) -> DataFrame:
    """The step's result, under its final names. An output that is named like an input column takes its place.

    Args:
        outputs: The columns of `good`, by their names in the result.
        copied: The origins of those outputs that are copies of another table's columns.
        dropped: The input's columns to leave out.
    """
    result = list(zip(rows.names, rows.own, rows.origins(), strict=True))
    for name, column in outputs.items():
        origin = copied.get(name) if copied else None
        if any(name.casefold() == own.casefold() for own in rows.names):
            (position,) = rows.positions([name])
            result[position] = rows.names[position], column, origin
        else:
            result.append((name, column, origin))
    names, columns, origins = zip(*(one for one in result if one[0] not in dropped), strict=True)
    spellings = dict.fromkeys(spellings_of(origins))
    return rows.to_result(
        good.select(*columns, *spellings).toDF(*names, *spellings), origins, stability=Stability.DURABLE
    )


def check_distinct(names: Sequence[str]) -> None:
    folded = [name.casefold() for name in names]
    if twice := next((name for name in names if folded.count(name.casefold()) > 1), None):
        raise RequestError(f"Two outputs are named {twice!r}; give each a name of its own.")
