"""The condition that a finding's rows meet. Where Spark would count otherwise, it runs the profile's own function."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import and_

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column as Expression
from pyspark.sql import functions as F

from spark_profiler.drilldown.values import Constants, compared
from spark_profiler.engine.arrays import Mask, as_mask, as_text
from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.functions import on_text
from spark_profiler.engine.regexes import matches_whole
from spark_profiler.model.columns import Column, Kind
from spark_profiler.model.requests import Ignored
from spark_profiler.model.results import Bin, KeyViolation, PatternCount, ValueCount
from spark_profiler.model.values import Value
from spark_profiler.parsing.readings import Reading, converts
from spark_profiler.profiling.analyzers.dependencies import DependencyViolation
from spark_profiler.profiling.analyzers.lengths import LengthCount, LengthDistribution, LengthResult
from spark_profiler.profiling.analyzers.nulls import NullRatioResult
from spark_profiler.profiling.analyzers.patterns import Conversion, PatternResult
from spark_profiler.profiling.analyzers.statistics import StatisticsResult
from spark_profiler.profiling.findings import NOTATIONS
from spark_profiler.profiling.locations import FindingPath

Named = tuple[str, Column]
"""The plain name of a column's value, and the column as the source has it."""


def condition_of(place: FindingPath, columns: Sequence[Named], ignore: Ignored, constants: Constants) -> Expression:
    def having(values: Sequence[Value], some: Sequence[Named] = columns) -> Expression:
        each = (constants.equals(*named, value, ignore) for named, value in zip(some, values, strict=False))
        return reduce(and_, each, F.lit(True))

    line, (name, column) = place.at(), columns[-1]
    match line:
        case KeyViolation():
            return having(line.values)
        case DependencyViolation():
            supports = having([line.dependent], columns[-1:])
            return having(line.determinant) & (supports if place.part == "supporting" else ~supports)
        case ValueCount():
            return having([*getattr(place.at(-2), "determinant", ()), line.value])
        case StatisticsResult():
            return having([line.minimum if place.part == "lowest" else line.maximum])
        case Bin():
            value, upper = compared(name, column), constants.of(line.upper, column)
            is_last = line is place.at(-1)[-1]
            return (value >= constants.of(line.lower, column)) & (value <= upper if is_last else value < upper)
        case NullRatioResult():
            return _missing(name, column, place.part)
    return _of_text(
        line, place.result, compared(name, column) if column.type.kind is Kind.TEXT else F.col(name).cast("string")
    )


def _missing(name: str, column: Column, part: str) -> Expression:
    value = F.col(name)
    match part, column.type.kind:
        case "", _:
            return value.isNull()
        case "empty", Kind.SIZED:  # it arrives as its size
            return value == 0
        case "empty", Kind.TEXT:
            return F.octet_length(value) == 0
        case "blank", Kind.TEXT:
            return _where(value, _is_blank)
        case "nan", Kind.FLOAT:
            return F.isnan(value)
        case "infinite", Kind.FLOAT:
            return F.abs(value) == float("inf")
    return F.lit(False)


def _of_text(line: object, result: object, text: Expression) -> Expression:
    match line, result:
        case LengthCount(length=length), LengthResult(ignore_leading_spaces=leading, ignore_trailing_spaces=trailing):
            request = LengthDistribution(ignore_leading_spaces=leading, ignore_trailing_spaces=trailing)
            return (F.octet_length(text) >= length) & _where(text, partial(_has_length, request, length))
        case PatternCount() as pattern, _:
            return _matches(text, pattern)
        case PatternResult(patterns=patterns), _:
            return text.isNotNull() & ~any_of([F.lit(False), *(_matches(text, pattern) for pattern in patterns)])
        case Conversion(type=kind, format=spelling), _ if kind != "string":
            mark = next((mark for mark, word in NOTATIONS.items() if word == spelling), spelling)
            return _where(text, partial(_fails, Reading(kind, mark, 0)))
    return F.lit(False)


def _matches(text: Expression, pattern: PatternCount) -> Expression:
    """SSIS's patterns have no anchors, ignore case, and take \\w as .NET does."""
    is_ours = pattern.regex.startswith("^")
    return matches_whole(text, pattern.regex if is_ours else f"(?iU){pattern.regex}")


def _where(text: Expression, test: Callable[[pa.Array], Mask]) -> Expression:
    return on_text(partial(_marked, test), "mark string", text)["mark"].isNotNull()


def _marked(test: Callable[[pa.Array], Mask], values: pa.Array) -> list[pa.Array]:
    return [pc.if_else(pa.array(test(as_text(values)), pa.bool_()), "", pa.scalar(None, pa.string()))]


def _is_blank(text: pa.Array) -> Mask:
    return as_mask(pc.utf8_is_space(text))


def _has_length(request: LengthDistribution, length: int, text: pa.Array) -> Mask:
    text = pc.ascii_ltrim(text, " ") if request.ignore_leading_spaces else text
    text = pc.ascii_rtrim(text, " ") if request.ignore_trailing_spaces else text
    return as_mask(pc.equal(pc.utf8_length(text), length))


def _fails(reading: Reading, text: pa.Array) -> Mask:
    return ~converts(text, reading)
