"""Defaults for NULL: constants, or values that are looked up."""

from collections.abc import Mapping
from datetime import date
from numbers import Number
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.steps.lookup import with_matches
from spark_profiler.conversion.notations import Notation
from spark_profiler.conversion.parsing import parse
from spark_profiler.engine.casts import converted, own_form
from spark_profiler.engine.materialise import Copies
from spark_profiler.engine.rows import Rows
from spark_profiler.engine.sources.snapshot import Snapshot
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import DataError, RequestError
from spark_profiler.model.steps import Join


class Found(NamedTuple):
    """A default that is looked up. The join selects one column."""

    reference: Rows
    join: Join
    otherwise: object


def fill(rows: Rows, defaults: Mapping[str, object], blanks: bool) -> DataFrame:
    frame, columns, misfits = rows.frame, [F.col(name) for name in rows.own], {}
    for number, (position, default) in enumerate(
        zip(rows.plain_positions(list(defaults)), defaults.values(), strict=True)
    ):
        own = F.col(rows.own[position])
        is_missing = ~rows.is_filled(position) if blanks else own.isNull()
        choices = []
        if isinstance(default, Found):
            frame, value, fitted = _looked_up(frame, rows, position, default, f"d{number}_")
            choices.append(fitted)
            misfits[rows.names[position]] = F.when(is_missing & fitted.isNull(), value.cast("string"))
            default = default.otherwise
        if default is not None:
            choices.append(_constant(rows, position, default))
        columns[position] = F.when(is_missing, F.coalesce(*choices, own)).otherwise(own)

    filled = (column.alias(name) for column, name in zip(columns, rows.own, strict=True))
    with Copies("Filling NULLs") as copies:
        result = copies.step(frame.select(*filled, F.array(*misfits.values()).alias("misfits")))
        if misfits:
            examples = result.agg(*(F.min(F.col("misfits")[n]) for n in range(len(misfits)))).collect()[0]
            if odd := [(name, value) for name, value in zip(misfits, examples, strict=True) if value is not None]:
                raise DataError(
                    f"The looked-up value {odd[0][1]!r} does not fit {odd[0][0]!r}; convert one of the columns."
                )
        return copies.keep(result).drop("misfits").toDF(*rows.names)


def _looked_up(
    frame: DataFrame, rows: Rows, target: int, found: Found, prefix: str
) -> tuple[DataFrame, Column, Column]:
    """The value as it is, and in the column's type.

    A NULL is no reason to take a value, and neither is a reference that contradicts itself.
    """
    reference, join = found.reference, found.join
    (position,) = reference.plain_positions(list(join.select or ()))
    usable = reference.frame
    for needed in (position, *reference.plain_positions(list(join.on.values()))):
        usable = usable.where(reference.is_filled(needed))
    filled = Rows(Snapshot(usable.toDF(*reference.names), reference.snapshot.source))
    is_sure, form = (
        F.col(f"{prefix}_choices") == 1,
        reference.type(position) if rows.type(target).name == "void" else rows.type(target),
    )
    fitted = F.expr(converted(f"{prefix}0", reference.type(position), own_form(form)))
    frame = with_matches(frame, rows, filled, join, [position], prefix)
    return frame, F.when(is_sure, F.col(f"{prefix}0")), F.when(is_sure, fitted)


def _constant(rows: Rows, position: int, constant: object) -> Column:
    """Spark would cut 1.5 to fit a column of integers, or with ANSI mode off leave NULL."""
    target = rows.type(position)
    if not isinstance(constant, str | Number | date):
        raise RequestError(
            f"A {type(constant).__name__} is not a constant; for an expression use derive with coalesce."
        )
    if target.kind is Kind.TEXT or target.name == "void":
        return F.lit(str(constant)) if target.kind is Kind.TEXT else F.lit(constant)
    (text,), (loss,) = (column.to_pylist() for column in parse(pa.array([str(constant)]), target, Notation()))
    if loss or text is None:
        raise RequestError(f"{constant!r} does not fit {rows.names[position]!r}, which is {target.name}; give another.")
    return F.lit(text).cast(target.name)
